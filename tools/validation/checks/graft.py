"""What a graft loses against a tree of all studies."""

import sys
from pathlib import Path
from statistics import fmean

from validation import program
from validation.subcommands import Arguments, Subcommands, add_names, by_task, positive, print_tasks
from validation.tasks import tree_tasks


def compare(task: Path, scratch: Path, seed: int) -> list[float]:
    *first, last = program.studies_of(task)
    whole = program.harmonize(task, scratch / "whole", "--seed", seed)
    old = program.write("atlas", scratch / "old", *first, *program.KEYS, "--seed", seed)
    grafted = program.write("graft", scratch / "grafted", last, "--atlas", old) / "tree.tsv"
    return [program.score(tree, task / "truth.tsv")["ah_f1"] for tree in (whole, grafted)]


def check(given: Arguments, scratch: Path) -> None:
    """Graft each task's last study, and compare AH-F1 with that of the tree of all.

    Tasks without genes, or with fewer than three studies, are left out.
    """
    scores = {}
    for task in tree_tasks(given.studies, given.names):
        if not task.embedding and len(task.batches) >= 3:
            folder = task.write(scratch)
            whole, grafted = zip(*(compare(folder, scratch, seed) for seed in range(given.seeds)))
            scores[task.group, task.name] = {"whole": fmean(whole), "grafted": fmean(grafted)}
    if not scores:
        sys.exit("None of these tasks has genes and three studies.")
    print_tasks(by_task(scores))


def register(subcommands: Subcommands) -> None:
    parser = subcommands.add("graft", check)
    add_names(parser, "real", "simulated")
    parser.add_argument("--seeds", type=positive, default=3, help="to take the mean of")
