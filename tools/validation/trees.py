"""Trees as tables, and how two of their labels are related."""

import csv
from pathlib import Path

from validation.program import read_table

Label = tuple[str, str]  # batch, label
Lineage = tuple[str, ...]  # the clades or nodes from the top down to one
SAME, INSIDE, AROUND, APART = range(4)


def shared_depth(a: Lineage, b: Lineage) -> int:
    return next((at for at, (x, y) in enumerate(zip(a, b)) if x != y), min(len(a), len(b)))


def is_within(lineage: Lineage, clade: Lineage) -> bool:
    return lineage[: len(clade)] == clade


def relation(a: Lineage, b: Lineage) -> int:
    if is_within(a, b):
        return SAME if a == b else INSIDE
    return AROUND if is_within(b, a) else APART


def are_related(a: Lineage, b: Lineage) -> bool:
    return relation(a, b) != APART


class Tree:
    """A tree.tsv: each label's row, and its lineage."""

    def __init__(self, path: Path) -> None:
        table = read_table(path)
        parents = {row["node"]: row["parent"] for row in table}

        def line(node: str) -> Lineage:
            return () if node == "root" else (*line(parents[node]), node)

        self.rows = {(row["batch"], row["label"]): row for row in table if row["label"]}
        self.lineages = {label: line(row["node"]) for label, row in self.rows.items()}

    def relation(self, a: Label, b: Label) -> int:
        return relation(self.lineages[a], self.lineages[b])


def write_tree(lineages: dict[Label, Lineage], path: Path) -> Path:
    """The tree that labels span, given the lineage of each in a taxonomy."""
    ids = {lineage: f"n{n}" for n, lineage in enumerate(sorted(set(lineages.values())), 1)}
    with open(path, "w", newline="", encoding="utf-8") as table:
        rows = csv.writer(table, delimiter="\t", lineterminator="\n")
        rows.writerow(["node", "parent", "batch", "label"])
        for label, lineage in lineages.items():
            above = [ids[lineage[:n]] for n in range(len(lineage)) if lineage[:n] in ids]
            rows.writerow([ids[lineage], above[-1] if above else "root", *label])
    return path
