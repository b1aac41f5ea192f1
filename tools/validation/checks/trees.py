"""The accuracy of the default tree."""

import csv
import resource
import sys
import time
from collections.abc import Iterator
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

from validation import program
from validation.fit import keeping
from validation.fit.tree import Programs
from validation.fit.tree_tasks import Sources, cut_out
from validation.scores import placements, score_tree
from validation.subcommands import (
    Arguments,
    Subcommands,
    add_names,
    add_options,
    by_task,
    positive,
    print_table,
    print_tasks,
)
from validation.tasks import TreeTask, tree_tasks
from validation.trees import APART, INSIDE, SAME, Label, Tree, relation

FIRM = 0.9
SUPPORT_BINS = {
    "under 0.5": 0,
    "0.5 to 0.7": 0.5,
    "0.7 to 0.8": 0.7,
    "0.8 to 0.9": 0.8,
    "0.9 to 1": FIRM,
}
LARGE = "atlas --batches 50 --types 75 --cells 8000"


def write_relations(task: TreeTask, path: Path) -> Path:
    """Constraints on every pair of labels. In their order, a clade comes before what it holds."""
    words = {SAME: "equal", INSIDE: "nested", APART: "apart"}
    with path.open("w", newline="", encoding="utf-8") as table:
        rows = csv.writer(table, delimiter="\t")
        rows.writerow(["batch_a", "label_a", "relation", "batch_b", "label_b"])
        for b, a in combinations(sorted(task.lineages, key=task.lineages.__getitem__), 2):
            rows.writerow([*a, words[relation(task.lineages[a], task.lineages[b])], *b])
    return path


def print_support(placed: list[tuple[str, float, bool]]) -> None:
    table = pd.DataFrame(placed, columns=["group", "support", "right"])
    edges = [*SUPPORT_BINS.values(), np.inf]
    table["support"] = pd.cut(table["support"], edges, right=False, labels=list(SUPPORT_BINS))
    bins = table.groupby(["group", "support"], observed=True)["right"]
    print_table(bins.agg(labels="size", right="mean"))


def check_trees(given: Arguments, scratch: Path) -> None:
    """Score the tree of each task, and say how often labels of each support are placed rightly.

    ah_f1, teds and pcbs are those of `cellarbor score`. Of the triples of labels in which the
    taxonomy has two closer than the third, lineages is the share that the tree has so.
    names_hidden is AH-F1 when the authors' names give way to numbers.
    """
    programs, scores, placed = Programs(given, scratch), {}, []

    def tree_of(task: TreeTask) -> tuple[Path, Path]:
        folder, options = task.write(scratch), list(given.options)
        if given.true_relations:
            options += ["--constraints", write_relations(task, scratch / "relations.tsv")]
        chosen = programs[task.tissues]
        return program.harmonize(folder, scratch / "out", *options, program=chosen), folder

    for task in tree_tasks(given.studies, given.names):
        tree, folder = tree_of(task)
        own = scores[task.group, task.name] = score_tree(tree, task, folder)
        placed += [(task.group, *x) for x in placements(Tree(tree), Tree(folder / "truth.tsv"))]
        if task.has_names:
            tree, folder = tree_of(task.without_names())
        own["names_hidden"] = program.score(tree, folder / "truth.tsv")["ah_f1"]
    print_tasks(by_task(scores))
    print_support(placed)


def distant_pair(task: TreeTask, rng: np.random.Generator) -> tuple[Label, Label]:
    """Two labels of one batch whose centred means correlate less than most of its pairs' do."""
    batch = sorted(task.batches)[rng.integers(len(task.batches))]
    cells = task.batches[batch]
    means = np.log1p(cells.to_df().groupby(cells.obs["label"].astype(str)).mean())
    cosines, pairs = np.corrcoef(means - means.mean()), np.triu_indices(len(means), 1)
    distant = np.flatnonzero(cosines[pairs] <= np.median(cosines[pairs]))
    one, other = means.index[np.transpose(pairs)[rng.choice(distant)]]
    return (batch, one), (batch, other)


def check_swaps(given: Arguments, scratch: Path) -> None:
    """Swap the names of two distant labels of a study, and see whether any relation changes."""
    programs, scores = Programs(given, scratch), {}

    def tree_of(task: TreeTask) -> Tree:
        chosen = programs[task.tissues]
        return Tree(program.harmonize(task.write(scratch), scratch / "out", program=chosen))

    for task in tree_tasks(given.studies, given.names):
        if not task.has_names:
            continue
        rng, before, unchanged = np.random.default_rng(0), tree_of(task), 0
        for _ in range(given.swaps):
            one, other = distant_pair(task, rng)
            after = tree_of(task.renamed({one: other[1], other: one[1]}))
            now = {x: x for x in before.rows} | {one: other, other: one}
            pairs = combinations(now, 2)
            unchanged += all(
                before.relation(a, b) == after.relation(now[a], now[b]) for a, b in pairs
            )
        scores[task.group, task.name] = {"unchanged": unchanged / given.swaps}
    if not scores:
        sys.exit("None of these tasks has its authors' names for labels.")
    print_tasks(by_task(scores))


def outcomes(tree: Tree, truth: Tree) -> Iterator[tuple[str, str, bool]]:
    """For each label of batch1: if the other has its type, its outcome, and if that is firm."""
    others = [x for x in tree.rows if x[0] != "batch1"]
    for label in (x for x in tree.rows if x[0] == "batch1"):
        pairs = [(tree.relation(label, x), truth.relation(label, x)) for x in others]
        outcome = "right" if all(found == true for found, true in pairs) else "missed"
        if outcome != "right" and any(found != APART for found, _ in pairs):
            near = any(APART not in pair for pair in pairs)
            outcome = "partly" if near else "false"
        present = any(true != APART for _, true in pairs)
        yield (
            "present" if present else "absent",
            outcome,
            float(tree.rows[label]["support"]) >= FIRM,
        )


def check_few_labels(given: Arguments, scratch: Path) -> None:
    """Cut labels out of one study, and set them beside another, with and without their types."""
    sources, rows = Sources(given.studies), []
    for pair in given.pairs:
        if pair.count(",") != 1:
            sys.exit(f"'{pair}' is not two studies, joined by a comma.")
        for task in cut_out(sources, pair.split(","), given.labels, scratch):
            rows += [
                *outcomes(Tree(program.harmonize(task, task / "out")), Tree(task / "truth.tsv"))
            ]
    table = pd.DataFrame(rows, columns=["its type", "outcome", "firm"])
    print_table(table.groupby(["its type", "outcome"])["firm"].agg(labels="size", firm="sum"))


def check_many_studies(given: Arguments, scratch: Path) -> None:
    """Score and time the tree of 50 simulated studies."""
    made = program.write("simulate", scratch / "made", *given.simulate.split())
    (made / "cells.h5ad").rename(made / "study_all.h5ad")
    start, before = time.perf_counter(), program.processor_seconds()
    tree = program.harmonize(made, scratch / "out", *given.options)
    used = {
        "seconds": time.perf_counter() - start,
        "CPU seconds": program.processor_seconds() - before,
        "GiB": resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20,
    }
    labels = pd.Index([len(Tree(tree).rows)], name="labels")
    print_table(pd.DataFrame(program.score(tree, made / "truth.tsv") | used, labels))


def register(subcommands: Subcommands) -> None:
    parser = subcommands.add("trees", check_trees)
    add_names(parser)
    add_options(parser, "harmonize")
    about = "give the taxonomy's relations as constraints, so that only lineages are tested"
    parser.add_argument("--true-relations", action="store_true", help=about)
    keeping.add_left_out(parser)

    parser = subcommands.add("swaps", check_swaps)
    add_names(parser, "studies")
    parser.add_argument("--swaps", type=positive, default=10, help="for each task")
    keeping.add_left_out(parser)

    parser = subcommands.add("few-labels", check_few_labels)
    parser.add_argument("pairs", nargs="+", metavar="CUT,WHOLE", help="the names of two studies")
    parser.add_argument("--labels", type=positive, default=1, help="to cut out at a time")

    parser = subcommands.add("many-studies", check_many_studies, studies=False)
    parser.add_argument("--simulate", default=LARGE, help=f"its arguments; by default {LARGE}")
    add_options(parser, "harmonize")
