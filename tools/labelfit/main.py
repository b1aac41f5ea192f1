"""Fits the weights behind novelty and confidence, and scores them on tissues that are left out.

DATA holds labelled studies (obs: cell_type) and taxonomy.tsv (file, label, path); studies.toml says
which are used. TASKS is as for tools/label-check, and each task.json names its studies. Every task
is labelled with weights that saw no study of its reference's tissue, nor of its query's."""

import argparse
import hashlib
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from benchmarks.labelling import calibration_error
from program import BUILD, ROOT
from sklearn.metrics import roc_auc_score

from labelfit import model
from labelfit.pairs import Drawer, Pair, gather_evidence
from labelfit.studies import read_studies

FEWEST_NEW_CELLS = 20


def scores_of(cells: pd.DataFrame) -> dict[str, float]:
    """`kept` and `caught` are the shares of known cells with a label, and of new ones without."""
    known, new = cells[cells["known"]], cells[~cells["known"]]
    scores = {"calibration": calibration_error(cells)}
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


def score_left_out(
    program: Path, tasks: list[Pair], evidence: pd.DataFrame, work: Path, options: list[str]
) -> None:
    tables: dict[frozenset[str], Path] = {}
    results = {}
    for task in tasks:
        tissues = frozenset(task.tissues)
        if tissues not in tables:
            others = evidence[~evidence[["reference", "tissue"]].isin(tissues).any(axis=1)]
            path = work / f"without {' and '.join(sorted(tissues))}.tsv"
            tables[tissues] = model.write_table(model.fit(others), path)
        words = ("--novelty-weights", tables[tissues], *options)
        results[task.kind, task.name] = task.annotate(program, work / "out", *words)
    order = ["accuracy", "balanced", "exact", "kept", "caught", "novelty", "calibration"]
    rows = {key: scores_of(cells) for key, cells in results.items()}
    table = pd.DataFrame.from_dict(rows, orient="index").reindex(columns=order).sort_index()
    means = table.groupby(level=0).mean()
    pooled = pd.concat(results).groupby(level=0)
    means["pooled calibration"] = pooled.apply(calibration_error)
    for part in table, means:
        print(part.to_string(float_format="%.3f", na_rep=""), end="\n\n")


def folder_for(keep: Path, program: Path, without: list[str]) -> Path:
    """Models and evidence hold only for the program that made them, and for the same tissues."""
    key = hashlib.sha256(program.read_bytes() + repr(sorted(set(without))).encode())
    return keep / key.hexdigest()[:12]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("tasks", type=Path)
    parser.add_argument("--program", type=Path, default=BUILD / "cellarbor")
    parser.add_argument("--without", nargs="+", default=[], metavar="TISSUE", help="use none of it")
    parser.add_argument("--keep", type=Path, help="a folder for models and evidence, to use again")
    parser.add_argument("--no-adapt", action="store_true", help="score cells labelled alone")
    parser.add_argument("--write", action="store_true", help="replace src/classify/weights.c")
    given = parser.parse_args()
    studies = {k: v for k, v in read_studies(given.data).items() if v.tissue not in given.without}
    with tempfile.TemporaryDirectory() as scratch:
        keep = given.keep or Path(scratch)
        work = folder_for(keep, given.program, given.without)
        work.mkdir(parents=True, exist_ok=True)
        drawer = Drawer(given.program, work, studies)
        tasks = list(drawer.read_tasks(given.tasks))
        kept = work / "evidence.tsv"
        if not kept.exists():
            pairs = [*tasks, *drawer.draw(), *drawer.simulate()]
            gather_evidence(given.program, pairs, work / "out").to_csv(kept, sep="\t", index=False)
        evidence = pd.read_csv(kept, sep="\t", low_memory=False)
        print(f"{evidence['pair'].nunique()} pairs, of {np.unique(evidence['tissue'])}\n")
        weights = model.fit(evidence)
        model.write_table(weights, keep / "weights.tsv")
        if given.write:
            model.write_source(weights, ROOT / "src" / "classify" / "weights.c")
        score_left_out(given.program, tasks, evidence, work, ["--no-adapt"] * given.no_adapt)
