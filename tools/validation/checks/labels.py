"""The accuracy of labels, and of finding new types."""

import math
import shlex
import sys
from dataclasses import replace
from pathlib import Path

import pandas as pd

from validation.checks import experiments
from validation.fit import keeping
from validation.fit.novelty import WeightOptions
from validation.labelling import train
from validation.program import Refusal, processor_seconds
from validation.scores import score_labels
from validation.subcommands import (
    Arguments,
    Subcommands,
    add_names,
    add_options,
    by_task,
    print_table,
    print_tasks,
)
from validation.tasks import label_tasks, split_task


def check_labels(given: Arguments, scratch: Path) -> None:
    """Train on each task's reference, and score the labels of its query.

    accuracy     of best_label, on cells of known types; balanced is its mean by type
    exact        the share of those cells whose label is right, and not a coarser node or unknown
    kept         the share of them that are not unknown
    caught       the share of the cells of new types that are
    novelty      the AUROC of that column
    calibration  the expected error of confidence in 10 bins, with new cells as wrong
    """
    weights, scores = WeightOptions(given, scratch), {}
    for task in label_tasks(given.studies, given.names):
        options = weights[frozenset(task.tissues)] + ["--no-adapt"] * given.no_adapt
        cells = task.train(scratch, *given.options).annotate(scratch / "out", *options)
        scores[task.group, task.name] = score_labels(cells)
    print_tasks(by_task(scores))


def check_missing_types(given: Arguments, scratch: Path) -> None:
    """Train on one sample of a study without each type in turn, and label the other samples."""
    study = given.studies[given.study]
    samples = study.column(given.by)
    if samples.nunique() < 2:
        sys.exit(f"The column '{given.by}' has only one value.")
    task = split_task(study.name, study.name, study, (samples != samples.iloc[0]).to_numpy())
    whole, scores = task.train(scratch), {}
    for kind in sorted(x for x, right in task.right.items() if right):
        train(scratch / task.name / "reference.h5ad", whole.model, "--ignore-label", kind)
        cells = replace(whole, right=task.right | {kind: []}).annotate(scratch / "out")
        scores[task.group, kind] = score_labels(cells)
    print_tasks(by_task(scores))


def check_swarm(given: Arguments, scratch: Path) -> None:
    """Score each variation of scSorterDL, one change at a time from its preset.

    The variations are those of configs/experiments/ablations.toml. A task's column is its accuracy,
    and is empty if the program refuses, as a split does with three labels.
    """
    tasks, rows = list(label_tasks(given.studies, given.names)), {}
    for name, variation in experiments.load("ablations").variants.items():
        before, scores = processor_seconds(), {}
        for task in tasks:
            try:
                pair = task.train(scratch, *given.options, *shlex.split(variation))
                scores[task.name] = score_labels(pair.annotate(scratch / "out"))
            except Refusal as refusal:
                print(refusal, file=sys.stderr)
                scores[task.name] = dict.fromkeys(["accuracy", "balanced"], math.nan)
        table = pd.DataFrame(scores).loc[["accuracy", "balanced"]]
        means = table.mean(axis=1, skipna=False).to_dict()
        rows[name] = {**table.loc["accuracy"], **means, "CPU seconds": processor_seconds() - before}
    print_table(pd.DataFrame.from_dict(rows, orient="index").rename_axis("variation"))


def register(subcommands: Subcommands) -> None:
    parser = subcommands.add("labels", check_labels)
    add_names(parser)
    add_options(parser, "train")
    parser.add_argument("--no-adapt", action="store_true", help="label each cell alone")
    keeping.add_left_out(parser)

    parser = subcommands.add("missing-types", check_missing_types)
    parser.add_argument("study", metavar="STUDY")
    parser.add_argument("--by", default="donor", help="the column of samples; by default donor")

    parser = subcommands.add("swarm", check_swarm)
    add_names(parser, "3k_to_kang", "mouse_to_muris", "tasic_split")
    add_options(parser, "train")
