"""The leaves and the flags that `atlas` gives its own cells."""

import itertools
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from validation import program
from validation.studies import read_studies, save
from validation.subcommands import Arguments, Subcommands, add_options, positive, print_table
from validation.tasks import simulate
from validation.trees import Lineage, Tree, are_related, is_within

SWAPPED = 0.05
PARTS = 3
Labels = dict[str, list[Lineage]]  # of each study's cells; the program sees them as paths
Rows = Iterator[dict[str, object]]


def lineage_of(path: str) -> Lineage:
    return tuple(path.split("/"))


def cells_in(result: Path) -> pd.DataFrame:
    return pd.DataFrame(program.read_table(result / "labels.tsv"))


@dataclass
class Check:
    given: Arguments
    folder: Path

    def cut(self, lineage: Lineage) -> Lineage:
        return lineage[: self.given.depth]

    def fit(self, command: str, labels: Labels, name: str) -> Path:
        rows = [(f"{s}-{n}", "/".join(x)) for s, own in labels.items() for n, x in enumerate(own)]
        table = self.folder / "labels.csv"
        pd.DataFrame(rows, columns=["cell", "given"]).to_csv(table, index=False)
        files = [self.folder / f"{study}.h5ad" for study in labels]
        options = "--obs", table, "--label-key", "given", *self.given.options
        return program.write(command, self.folder / name, *files, *options)

    def keep(self, cells: anndata.AnnData, study: str) -> None:
        obs = pd.DataFrame(index=[f"{study}-{n}" for n in range(cells.n_obs)])
        save(anndata.AnnData(cells.X, obs, cells.var), self.folder / f"{study}.h5ad")


def simulated(check: Check) -> Labels:
    """A type's lineage goes through the sets of types that some study's labels cover."""
    cells, _ = simulate(check.given.simulate)
    obs = cells.obs.astype(str)
    clades = {tuple(sorted(set(types))) for _, types in obs.groupby(["batch", "label"])["type"]}
    widest = sorted(clades, key=lambda clade: (-len(clade), clade))
    tops: dict[str, str] = {}
    for number, clade in enumerate(widest):
        top = next((tops[name] for name in clade if name in tops), f"lineage{number}")
        tops = dict.fromkeys(clade, top) | tops
    labels: Labels = {}
    for study, own in obs.groupby("batch"):
        check.keep(cells[own.index], study)
        labels[study] = [(tops[name], name) for name in own["type"]]
    return labels


def published(check: Check) -> Labels:
    labels = {}
    for study in (check.given.studies[name] for name in check.given.names):
        parts = {study.name: study.cells}
        if check.given.split:
            part = pd.factorize(study.column(check.given.split))[0] % PARTS
            parts = {f"part{n + 1}": study.cells[part == n] for n in range(PARTS)}
        for name, own in parts.items():
            check.keep(own, name)
            labels[name] = [study.lineages[label] for label in own.obs["label"]]
    return labels


def held(tree: Tree, but: str) -> dict[str, list[Lineage]]:
    """For each node's name, the other studies' labels in it."""
    found: dict[str, list[Lineage]] = {}
    for (study, label), row in tree.rows.items():
        if study != but:
            found.setdefault(row["name"], []).append(lineage_of(label))
    return found


def nested(tree: Tree, study: str) -> dict[Lineage, list[Lineage]]:
    """For each of a study's labels, the other studies' labels at or below it."""
    others = [(label, own) for (batch, label), own in tree.lineages.items() if batch != study]
    return {
        lineage_of(label): [lineage_of(x) for x, own in others if is_within(own, clade)]
        for (batch, label), clade in tree.lineages.items()
        if batch == study
    }


def score_leaves(check: Check, labels: Labels, study: str) -> Rows:
    others = {name: own for name, own in labels.items() if name != study}
    known = sorted(set(itertools.chain(*others.values())))

    def holds(lists: Iterable[list[Lineage]]) -> NDArray[np.bool_]:
        return np.array(
            [any(is_within(x, true) for x in xs) for true, xs in zip(labels[study], lists)]
        )

    coarse = list(map(check.cut, labels[study]))
    counted = holds(itertools.repeat(known)) & differ(coarse, labels[study])
    if not counted.any():
        return
    atlas = check.fit("atlas", labels | {study: coarse}, "atlas")
    cells, tree = cells_in(atlas), Tree(atlas / "tree.tsv")
    inside, below = held(tree, study), nested(tree, study)
    leaves = holds(inside.get(name, []) for name in cells["leaf"][cells["batch"] == study])
    if len(others) > 1:
        model = check.fit("atlas", others, "others") / "model.h5"
        inside = held(Tree(model.with_name("tree.tsv")), study)
    else:
        model, inside = check.fit("train", others, "other.h5"), {"/".join(x): [x] for x in known}
    query = check.folder / f"{study}.h5ad"
    out = program.write("annotate", check.folder / "annotated", query, "--model", model)
    annotated = holds(inside.get(name, []) for name in cells_in(out)["best_label"])
    for name, some in ("all", counted), ("nested", counted & holds(below[x] for x in coarse)):
        shares = {"atlas": leaves[some].mean(), "annotate": annotated[some].mean()}
        yield {"coarsened": study, "which": name, "cells": some.sum(), **shares}


def differ(these: list[Lineage], those: list[Lineage]) -> NDArray[np.bool_]:
    return np.array([a != b for a, b in zip(these, those, strict=True)])


def swap(check: Check, labels: list[Lineage], far: bool, rng: np.random.Generator) -> list[Lineage]:
    def suit(a: Lineage, b: Lineage) -> bool:
        return not (are_related(check.cut(a), check.cut(b)) if far else are_related(a, b))

    choices = {label: [other for other in labels if suit(label, other)] for label in set(labels)}
    swapped = list(labels)
    for cell in rng.choice(len(labels), round(SWAPPED * len(labels)), replace=False):
        others = choices[labels[cell]] or [labels[cell]]
        swapped[cell] = others[rng.integers(len(others))]
    return swapped


def score_flags(check: Check, labels: Labels) -> Rows:
    def flags(given: Labels) -> NDArray[np.bool_]:
        return np.asarray(cells_in(check.fit("atlas", given, "atlas"))["doubted"] == "yes")

    yield {"swaps": "none", "flagged": f"{flags(labels).mean():.2%}"}
    rng = np.random.default_rng(0)
    for name, far in ("any types", False), ("distant types", True):
        given = {study: swap(check, own, far, rng) for study, own in labels.items()}
        is_swap = np.concatenate([differ(given[study], labels[study]) for study in labels])
        flagged = flags(given)
        shares = {"recall": flagged[is_swap].mean(), "precision": is_swap[flagged].mean()}
        yield {"swaps": name, "flagged": f"{flagged.mean():.2%}", **shares}


def measure(given: Arguments, scratch: Path) -> None:
    """Measure the leaves and the flags that `atlas` gives its own cells.

    Leaves: each study in turn has its labels cut to --depth in the taxonomy. A cell counts if that
    hid something, and another study has a label at or below its true one. It is right if its leaf
    holds such a label. `annotate` gives the same cells their best labels, by a model of the other
    studies alone. The nested cells are those whose true leaf the tree put under their coarse label.

    Flags: 1 in 20 of a study's cells take the label of a random other cell of it: of any type that
    is not nested with their own, and then of one that differs within --depth.
    """
    count = len(given.names)
    if not (count == 0 if given.simulate else count == 1 if given.split else count > 1):
        sys.exit("Give STUDIES and either several studies or one with --split; or else --simulate.")
    check = Check(given, scratch)
    labels = simulated(check) if given.simulate else published(check)
    if rows := [row for study in labels for row in score_leaves(check, labels, study)]:
        print_table(pd.DataFrame(rows).set_index("coarsened"))
    print_table(pd.DataFrame(score_flags(check, labels)).set_index("swaps"))


def register(subcommands: Subcommands) -> None:
    parser = subcommands.add("leaves", measure, studies=False)
    parser.add_argument("studies", type=read_studies, nargs="?", metavar="STUDIES")
    parser.add_argument("names", nargs="*", metavar="STUDY")
    parser.add_argument("--split", help="deal one study into three, by this column")
    parser.add_argument("--simulate", help="in place of studies, that command's arguments")
    parser.add_argument("--depth", type=positive, default=1)
    add_options(parser, "atlas")
