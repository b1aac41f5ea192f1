"""Checks of train and annotate beyond plain accuracy. Each prints a table and its means.

A task is a folder annotate/NAME/ with reference.h5ad (obs: label), query.h5ad, answers.json and
task.json, which has the key "split" if both files come from one study."""

import argparse
import logging
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from program import BUILD

from benchmarks.labelling_runs import Program, Task
from benchmarks.labelling_trees import check_trees
from benchmarks.tasks import find

FEWEST_CELLS, SEPARATED, FEW_CELLS, BINS = 20, 0.95, 10, 10
Rows = Iterator[tuple[str, dict[str, float]]]


def unknown(program: Program, task: Task) -> Rows:
    """Leaves out each well-separated label in turn: one that the whole model finds with a recall
    and a precision of 0.95, in at least 20 cells that no other label is right for."""
    best = program.annotate(program.train(task.reference), task.query)["best_label"]
    known, hits = task.known, task.hits(best)
    for label in best.unique() if len(best.cat.categories) > 2 else []:
        own = np.array([task.right[kind] == [label] for kind in task.types])
        called = known & (best == label).to_numpy()
        if own.sum() < FEWEST_CELLS or min(hits[own].mean(), own[called].mean()) < SEPARATED:
            continue
        model = program.train(task.reference, "--ignore-label", label)
        is_unknown = (program.annotate(model, task.query)["label"] == "unknown").to_numpy()
        found, kept = is_unknown[own].mean(), 1 - is_unknown[known & ~own].mean()
        yield label, {"unknown": found, "others kept": kept, "both": found >= 0.8 and kept >= 0.9}


def adapting(program: Program, task: Task) -> Rows:
    """Accuracy when each type is a batch, when each cell is, and on a random half of the genes."""
    model, cells = program.train(task.reference), anndata.read_h5ad(task.query)
    cells.obs["type"], cells.obs["own"] = task.types, np.arange(cells.n_obs).astype(str)
    query = program.save(cells, "query")
    half = np.random.default_rng(0).permutation(cells.n_vars)[::2]
    runs = {
        "default": (query,),
        "no adapt": (query, "--no-adapt"),
        "one type": (query, "--batch-key", "type"),
        "one cell": (query, "--batch-key", "own"),
        "half the genes": (program.save(cells[:, np.sort(half)], "half"),),
    }
    found = {name: program.annotate(model, *words)["best_label"] for name, words in runs.items()}
    gains = pd.Series(task.hits(found["one type"]) * 1.0 - task.hits(found["no adapt"]))
    worst = gains.groupby(task.types).mean().min()
    yield "", {**{name: task.accuracy(own) for name, own in found.items()}, "worst type": worst}


def celltypist_labels(reference: anndata.AnnData, query: anndata.AnnData) -> pd.Series:
    """With its defaults. A matrix that already holds logarithms is given as it is."""
    import celltypist
    import scanpy

    logging.disable(logging.WARNING)
    for cells in (reference, query):
        cells.X = cells.X.astype(np.float64)
        if cells.X.max() < np.log1p(1e4) and (cells.X.data % 1).any():
            cells.X = cells.X.expm1()
        scanpy.pp.normalize_total(cells, target_sum=1e4)
        scanpy.pp.log1p(cells)
    model = celltypist.train(reference, "label", check_expression=False)
    return celltypist.annotate(query, model=model).predicted_labels["predicted_labels"]


def small(program: Program, task: Task) -> Rows:
    """Accuracy from 10 cells of each label."""
    cells = anndata.read_h5ad(task.reference)
    cells = cells[np.random.default_rng(0).permutation(cells.n_obs)]
    cells = cells[cells.obs.groupby("label", observed=True).cumcount() < FEW_CELLS].copy()
    ours = program.annotate(program.train(program.save(cells, "few")), task.query)["best_label"]
    theirs = celltypist_labels(cells, anndata.read_h5ad(task.query))
    yield "", {"cellarbor": task.accuracy(ours), "CellTypist": task.accuracy(theirs)}


def calibration_error(cells: pd.DataFrame) -> float:
    bins = np.minimum(cells["confidence"] * BINS, BINS - 1).astype(int)
    return float((cells["confidence"] - cells["hit"]).groupby(bins).sum().abs().sum() / len(cells))


def calibration(program: Program, tasks: list[Task]) -> pd.DataFrame:
    """Expected calibration error, with cells pooled over tasks. Those of new types are wrong."""
    parts = []
    for task in tasks:
        found = program.annotate(program.train(task.reference), task.query)
        where = "one study" if task.is_one_study else "across studies"
        parts.append(
            found.assign(hit=task.hits(found["best_label"]), known=task.known, where=where)
        )
    errors = {
        where: (calibration_error(own[own["known"]]), calibration_error(own))
        for where, own in pd.concat(parts, ignore_index=True).groupby("where")
    }
    return pd.DataFrame.from_dict(errors, orient="index", columns=["known types", "all cells"])


def for_each(check: Callable[[Program, Task], Rows]) -> Callable[..., pd.DataFrame]:
    def tabulate(program: Program, tasks: list[Task]) -> pd.DataFrame:
        rows = {
            f"{task.folder.name} {case}": row
            for task in tasks
            for case, row in check(program, task)
        }
        return pd.DataFrame.from_dict(rows, orient="index", dtype=float)

    return tabulate


CHECKS = {
    "unknown": for_each(unknown),
    "calibration": calibration,
    "adapting": for_each(adapting),
    "small": for_each(small),
}


def show(name: str, table: pd.DataFrame) -> None:
    table = pd.concat([table, table.mean().to_frame("mean").T]) if name != "calibration" else table
    print(name, table.to_string(float_format="%.3f"), "", sep="\n", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds the tasks")
    parser.add_argument("names", nargs="*", help="tasks to run; by default all")
    parser.add_argument("--program", type=Path, default=BUILD / "cellarbor")
    parser.add_argument("--checks", nargs="*", choices=CHECKS, default=list(CHECKS))
    trees = parser.add_argument_group("trees", "Studies have their labels in obs['cell_type'].")
    trees.add_argument("--taxonomy", type=Path, help="a table of file, label and path (a/b/c)")
    trees.add_argument("--pool", type=Path, nargs="+", default=[], help="each is held out in turn")
    trees.add_argument("--deal", type=Path, nargs="+", default=[], help="each is cut into studies")
    given = parser.parse_args()
    tasks = [
        Task.read(task) for task in find(given.folder, "annotate", given.names or ["annotate"])
    ]
    if not tasks:
        parser.error(f"{given.folder} has no such tasks")
    if bool(given.taxonomy) != bool(given.pool or given.deal):
        parser.error("--taxonomy goes with --pool or --deal")
    with tempfile.TemporaryDirectory() as scratch:
        program = Program(given.program, Path(scratch))
        for name in given.checks:
            show(name, CHECKS[name](program, tasks))
        if given.taxonomy:
            show("trees", check_trees(program, given.taxonomy, given.pool, given.deal))
