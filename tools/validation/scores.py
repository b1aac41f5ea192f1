"""The scores of a tree and of labels, beside those that `cellarbor score` gives."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from validation import program
from validation.tasks import SIMULATED, TreeTask
from validation.trees import INSIDE, SAME, Label, Lineage, Tree, shared_depth

FEWEST_NEW_CELLS, BINS = 20, 10
LABEL_SCORES = ["accuracy", "balanced", "exact", "kept", "caught", "novelty", "calibration"]


def shared_triples(found: dict[Label, Lineage], truth: dict[Label, Lineage]) -> float:
    """Of the triples in which the truth has two labels closer, the share that the tree has so."""
    depths = np.array(
        [[[shared_depth(own[a], own[b]) for b in truth] for a in truth] for own in (found, truth)]
    )
    agreed = counted = 0
    for first in range(len(truth)):
        others = np.delete(depths[:, first], first, axis=1)
        in_tree, in_truth = others[:, :, None] > others[:, None, :]
        agreed += int((in_tree & in_truth).sum())
        counted += int(in_truth.sum())
    return agreed / counted if counted else math.nan


def score_tree(tree: Path, task: TreeTask, folder: Path) -> dict[str, float]:
    """A simulation's truth has no lineages."""
    scores = program.score(tree, folder / "truth.tsv")
    if SIMULATED not in task.tissues:
        scores["lineages"] = shared_triples(Tree(tree).lineages, task.lineages)
    return scores


def placements(tree: Tree, truth: Tree) -> Iterator[tuple[float, bool]]:
    """Each label's support, and whether it is rightly related to its node's and parent's labels.

    One that is alone at the top is right if no label should be equal to it or above it.
    """
    labelled = {lineage[-1] for lineage in tree.lineages.values()}
    for label, lineage in tree.lineages.items():
        nodes = [node for node in lineage if node in labelled][-2:]
        near = [x for x, own in tree.lineages.items() if own[-1] in nodes and x != label]
        right = all(tree.relation(label, x) == truth.relation(label, x) for x in near)
        held = any(truth.relation(label, x) in (SAME, INSIDE) for x in tree.rows if x != label)
        yield float(tree.rows[label]["support"] or "nan"), right and bool(near or not held)


def calibration_error(cells: pd.DataFrame) -> float:
    bins = np.minimum(cells["confidence"] * BINS, BINS - 1).astype(int)
    return float((cells["confidence"] - cells["hit"]).groupby(bins).sum().abs().sum() / len(cells))


def score_labels(cells: pd.DataFrame) -> dict[str, float]:
    """Of what Pair.annotate gives. A score is NaN if it lacks the cells."""
    known, new = cells[cells["known"]], cells[~cells["known"]]
    scores = dict.fromkeys(LABEL_SCORES, math.nan) | {"calibration": calibration_error(cells)}
    if len(known):
        scores["accuracy"] = known["hit"].mean()
        scores["balanced"] = known.groupby("type")["hit"].mean().mean()
        scores["exact"] = known["exact"].mean()
        scores["kept"] = (known["label"] != "unknown").mean()
    if len(new) >= FEWEST_NEW_CELLS:
        scores["caught"] = (new["label"] == "unknown").mean()
        if len(known):
            scores["novelty"] = roc_auc_score(~cells["known"], cells["novelty"])
    return scores
