"""Trains and annotates, and says which labels are right."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import anndata
import pandas as pd

from validation import program
from validation.trees import Lineage, are_related, shared_depth


def related_labels(lineage: Lineage, known: dict[str, Lineage]) -> list[str]:
    """A label of another study is right if it is of the same type, or a coarser or a finer one."""
    return [label for label, own in known.items() if are_related(own, lineage)]


def is_far_from(lineage: Lineage, known: Iterable[Lineage]) -> bool:
    """Whether a type is surely new. A near one may be a known cluster under another name."""
    return max(shared_depth(lineage, own) for own in known) < min(3, max(1, len(lineage) - 1))


def train(reference: Path, model: Path, *options: object) -> Path:
    return program.write("train", model, reference, "--label-key", "label", *options)


@dataclass
class Pair:
    """A model, and a query with its answers."""

    name: str
    kind: str  # a task's group, or how the pair was drawn
    tissues: tuple[str, str]  # the reference's and the query's
    model: Path
    query: Path
    types: list[str]
    right: dict[str, list[str]]  # lacks the types that are not scored
    is_natural: bool = True

    def annotate(self, out: Path, *options: object) -> pd.DataFrame:
        """The scored cells' results, with `known`, `hit`, `exact` and the best `probability`."""
        program.write("annotate", out, self.query, "--model", self.model, "--no-report", *options)
        found = anndata.read_h5ad(out / "cells.h5ad")
        cells = found.obs.assign(type=self.types, probability=found.obsm["probabilities"].max(1))
        cells = cells[cells["type"].isin(self.right)]
        right = [self.right[kind] for kind in cells["type"]]
        return cells.assign(
            known=[bool(own) for own in right],
            hit=[x in own for x, own in zip(cells["best_label"], right, strict=True)],
            exact=[x in own for x, own in zip(cells["label"], right, strict=True)],
        )
