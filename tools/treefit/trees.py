"""Trees as tables, and how two of their labels are related."""

import csv
from pathlib import Path

from program import read_table

Label = tuple[str, str]  # batch, label
Lineage = tuple[str, ...]
SAME, INSIDE, AROUND, APART = range(4)


class Tree:
    """Without its lineages, which hold no label."""

    def __init__(self, path: Path) -> None:
        table = read_table(path)
        parents = {row["node"]: row["parent"] for row in table}
        self.rows = {(row["batch"], row["label"]): row for row in table if row["label"]}
        self.parents = {row["node"]: row["parent"] for row in self.rows.values()}
        for node, parent in self.parents.items():
            while parent != "root" and parent not in self.parents:
                parent = parents[parent]
            self.parents[node] = parent

    def line(self, node: str) -> Lineage:
        """The nodes from the top down to this one."""
        return () if node == "root" else (*self.line(self.parents[node]), node)

    def relation(self, a: Label, b: Label) -> int:
        first, second = self.rows[a]["node"], self.rows[b]["node"]
        if first == second:
            return SAME
        if second in self.line(first):
            return INSIDE
        return AROUND if first in self.line(second) else APART


def write_tree(lineages: dict[Label, Lineage], path: Path) -> None:
    """The tree that labels span, given the lineage of each in a taxonomy."""
    ids = {lineage: f"n{n}" for n, lineage in enumerate(sorted(set(lineages.values())), 1)}
    with open(path, "w", newline="", encoding="utf-8") as table:
        rows = csv.writer(table, delimiter="\t", lineterminator="\n")
        rows.writerow(["node", "parent", "batch", "label"])
        for label, lineage in lineages.items():
            above = [ids[lineage[:n]] for n in range(len(lineage)) if lineage[:n] in ids]
            rows.writerow([ids[lineage], above[-1] if above else "root", *label])
