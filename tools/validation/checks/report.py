"""What a report costs, and how faithful its map is."""

from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from sklearn.manifold import trustworthiness

from validation import program
from validation.labelling import train
from validation.subcommands import Arguments, Subcommands, positive, print_table
from validation.tasks import tree_tasks

TASK, NEIGHBOURS = "pbmc", 15


def cost_of(command: str, out: Path, rounds: int, *words: object) -> dict[str, object]:
    """It leaves a result with a report."""

    def seconds(*options: str) -> float:
        before = program.processor_seconds()
        program.write(command, out, *words, *options, "--threads", 1)
        return program.processor_seconds() - before

    without, with_it = map(min, zip(*[(seconds("--no-report"), seconds()) for _ in range(rounds)]))
    return {"command": command, "CPU seconds": without, "added": f"{with_it / without - 1:+.1%}"}


def compare_maps(folder: Path) -> pd.DataFrame:
    import umap
    from browser import Browser

    with Browser() as browser:
        browser.open(folder / "report.html")
        browser.run("document.querySelector('#map .controls button').click()")
        rows = program.read_table(browser.downloaded())
    cells = anndata.read_h5ad(folder / "cells.h5ad")
    row_of = {key: at for at, key in enumerate(zip(cells.obs["batch"], cells.obs["cell"]))}
    points = cells.obsm["X_cellarbor"][[row_of[row["batch"], row["cell"]] for row in rows]]
    maps = {
        "the report": np.array([[row["x"], row["y"]] for row in rows], float),
        "umap-learn": umap.UMAP(random_state=0, n_jobs=1).fit_transform(points),
    }
    trust = [trustworthiness(points, own, n_neighbors=NEIGHBOURS) for own in maps.values()]
    return pd.DataFrame({"cells": len(rows), "trustworthiness": trust}, pd.Index(maps, name="map"))


def check(given: Arguments, scratch: Path) -> None:
    """Time the report of three blood studies, and compare its map with umap-learn's."""
    (task,) = tree_tasks(given.studies, [TASK])
    files = program.studies_of(task.write(scratch))
    model = train(files[-1], scratch / "model.h5")
    costs = [
        cost_of("harmonize", scratch / "tree", given.rounds, *files, *program.KEYS),
        cost_of("annotate", scratch / "labels", given.rounds, *files, "--model", model),
    ]
    print_table(pd.DataFrame(costs).set_index("command"))
    print_table(compare_maps(scratch / "tree"))


def register(subcommands: Subcommands) -> None:
    parser = subcommands.add("report", check)
    parser.add_argument("--rounds", type=positive, default=9, help="to take the least time of")
