"""The check that CI runs: the shipped weights against stored floors."""

import sys
from pathlib import Path

import pandas as pd

from validation import program
from validation.scores import score_labels, score_tree
from validation.studies import DATA, Studies
from validation.subcommands import Arguments, Subcommands, by_task, group_means, print_table
from validation.tasks import label_tasks, tree_tasks

FLOORS = DATA / "floors.tsv"
TREE_GROUPS = ["studies", "real", "dealt"]
# Another machine rounds otherwise, which may turn a close call in a tree.
MARGIN = 0.02


def measure(studies: Studies, scratch: Path) -> pd.Series:
    """Each group's mean of each score that is better when higher."""
    scores = {}
    for task in tree_tasks(studies, TREE_GROUPS):
        folder = task.write(scratch)
        tree = program.harmonize(folder, scratch / "tree")
        scores[task.group, task.name] = score_tree(tree, task, folder)
    for pair in (task.train(scratch) for task in label_tasks(studies, [])):
        scores[pair.kind, pair.name] = score_labels(pair.annotate(scratch / "labels"))
    means = group_means(by_task(scores)).drop(columns="calibration")
    return means.rename_axis(columns="score").stack(future_stack=True).dropna()


def hold_to_floors(found: pd.Series, floors: Path) -> None:
    """A score that is missing has fallen too."""
    table = pd.read_csv(floors, sep="\t", index_col=["group", "score"]).assign(found=found)
    fallen = ~(table["found"] >= table["floor"])
    print_table(table.assign(result=fallen.map({True: "FELL", False: "holds"})))
    if fallen.any():
        names = ", ".join(" ".join(key) for key in table.index[fallen])
        sys.exit(f"These are below their floors in {floors}: {names}")


def check(given: Arguments, scratch: Path) -> None:
    """Score the trees and labels of the real tasks, and fail if a mean is below its floor.

    It takes under a minute. The shipped weights have seen these tissues, so its figures show a
    fall, and not how a new tissue fares.
    """
    found = measure(given.studies, scratch)
    if given.store:
        (found - MARGIN).rename("floor").to_csv(FLOORS, sep="\t", float_format="%.3f")
    hold_to_floors(found, FLOORS)


def register(subcommands: Subcommands) -> None:
    about = f"first set the floors to {MARGIN} below these scores"
    subcommands.add("quick", check).add_argument("--store", action="store_true", help=about)
