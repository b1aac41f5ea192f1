"""Fits the weights behind novelty and confidence, on the evidence that the program gives."""

import sys
from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import pandas as pd

from validation.fit import keeping, novelty_model
from validation.fit.novelty_pairs import QUERY_CELLS, Drawer
from validation.labelling import Pair
from validation.program import ROOT, Refusal
from validation.subcommands import Arguments, Subcommands
from validation.tasks import label_tasks

EVIDENCE = "evidence.tsv"


def evidence_of(pairs: Iterable[Pair], out: Path) -> pd.DataFrame:
    """A sample of each pair's scored cells, unless it shares too few genes."""
    parts = []
    for pair in pairs:
        try:
            cells = pair.annotate(out, "--evidence")
        except Refusal as refusal:
            if "genes that the model uses" not in str(refusal):
                raise
            continue
        cells = cells[cells["reason"] != "empty"]
        if cells.empty:
            continue
        cells = cells.sample(min(len(cells), QUERY_CELLS), random_state=0)
        about = {"reference": pair.tissues[0], "tissue": pair.tissues[1]}
        parts.append(
            cells.assign(pair=pair.name, kind=pair.kind, is_natural=pair.is_natural, **about)
        )
    return pd.concat(parts, ignore_index=True).rename(columns=lambda x: x.removeprefix("evidence_"))


def gather(given: Arguments, scratch: Path) -> pd.DataFrame:
    folder = given.keep / "novelty"
    print(f"Gathering the evidence on the drawn pairs in {folder}", file=sys.stderr)
    keeping.clear_stale(folder, ["*.h5", EVIDENCE], given.same_features)
    if not (folder / EVIDENCE).exists():
        drawer = Drawer(folder, given.studies.fitted())
        tasks = (task.train(scratch) for task in label_tasks(given.studies, []))
        evidence = evidence_of(chain(tasks, drawer.draw(), drawer.simulate()), scratch / "out")
        evidence.to_csv(partial := folder / f"{EVIDENCE}.part", sep="\t", index=False)
        partial.rename(folder / EVIDENCE)
    return pd.read_csv(folder / EVIDENCE, sep="\t", low_memory=False)


def fit_without(evidence: pd.DataFrame, tissues: frozenset[str]) -> novelty_model.Weights:
    kept = evidence[~evidence[["reference", "tissue"]].isin(tissues).any(axis=1)]
    pairs = f"{kept['pair'].nunique()} of {evidence['pair'].nunique()} pairs"
    without = f", without {' and '.join(sorted(tissues))}" if tissues else ""
    print(f"Fitting on {pairs}{without}", file=sys.stderr)
    return novelty_model.fit(kept)


class WeightOptions(dict[frozenset[str], list[object]]):
    """For a task's tissues, the options of annotate: with --left-out, weights that saw neither."""

    def __init__(self, given: Arguments, scratch: Path) -> None:
        self.given, self.scratch = given, scratch
        self.evidence: pd.DataFrame | None = None

    def __missing__(self, tissues: frozenset[str]) -> list[object]:
        if not self.given.left_out:
            return []
        if self.evidence is None:
            self.evidence = gather(self.given, self.scratch / "evidence")
        path = self.scratch / f"weights{len(self)}.tsv"
        novelty_model.write_table(fit_without(self.evidence, tissues), path)
        self[tissues] = ["--novelty-weights", path]
        return self[tissues]


def fit(given: Arguments, scratch: Path) -> None:
    """Fit the weights of novelty and confidence, and replace those in the source.

    The pairs are the tasks of `labels`, others that are drawn from the studies, and simulations.
    """
    tissues = keeping.known_tissues(given.without, given.studies)
    weights = fit_without(gather(given, scratch), tissues)
    if given.table:
        novelty_model.write_table(weights, given.table)
    else:
        novelty_model.write_source(weights, ROOT / "src/classify/weights.c")


def register(subcommands: Subcommands) -> None:
    parser = subcommands.add("fit-novelty", fit)
    parser.add_argument("--table", type=Path, help="write one for --novelty-weights instead")
    keeping.add_without(parser)
    keeping.add_keep(parser)
