"""What --covariates donor gains."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import anndata
import numpy as np
import pandas as pd
from sklearn.metrics import silhouette_score
from sklearn.neighbors import KNeighborsClassifier

from validation import program
from validation.subcommands import Arguments, Subcommands, positive, print_table

SCENARIOS = ["atlas --batches 4 --cells 2000 --types 20", "composition --cells 1500"]
DONORS = "--genes 1000 --donors 8 --donor-strength 2"
FIRST_SEED, NEIGHBOURS = 11, 15
WAYS = {"no": [], "yes": ["--covariates", "donor"]}
Rows = Iterator[dict[str, object]]


def width(points: Any, groups: Any) -> float:
    return float(silhouette_score(points, groups, sample_size=3000, random_state=0))


def embedding_in(folder: Path) -> Any:
    return anndata.read_h5ad(folder / "cells.h5ad").obsm["X_cellarbor"]


def on_simulations(seeds: int, scratch: Path) -> Rows:
    for scenario in SCENARIOS:
        for seed in range(FIRST_SEED, FIRST_SEED + seeds):
            recipe = f"{scenario} {DONORS} --seed {seed}".split()
            made = program.write("simulate", scratch / "made", *recipe)
            donors = anndata.read_h5ad(made / "cells.h5ad", backed="r").obs["donor"]
            for way, options in WAYS.items():
                words = made / "cells.h5ad", *program.KEYS, *options
                out = program.write("harmonize", scratch / "out", *words)
                yield {
                    "case": recipe[0],
                    "--covariates": way,
                    "ah_f1": program.score(out / "tree.tsv", made / "truth.tsv")["ah_f1"],
                    "donor ASW": width(embedding_in(out), donors),
                }


def on_study(study: Path, methods: list[str], scratch: Path) -> Rows:
    for method in methods:
        for way, options in WAYS.items():
            out = program.write(
                "integrate", scratch / "out", study, "--integrate", method, *options
            )
            obs, points = anndata.read_h5ad(study, backed="r").obs, embedding_in(out)
            donor, kind = obs["donor"].to_numpy(), obs["cell_type"].to_numpy()
            first = donor == donor[0]
            voters = KNeighborsClassifier(NEIGHBOURS).fit(points[first], kind[first])
            near = KNeighborsClassifier(NEIGHBOURS).fit(points, donor).kneighbors()[1]
            yield {
                "case": method,
                "--covariates": way,
                "donor ASW": width(points, donor),
                "neighbours of other donors": np.mean(donor[near] != donor[:, None]),
                "type ASW": width(points, kind),
                "types carried across": voters.score(points[~first], kind[~first]),
            }


def check(given: Arguments, scratch: Path) -> None:
    """Measure what --covariates donor gains, on simulations with strong donor effects or on a file.

    The file is one batch with the obs columns donor and cell_type. Silhouettes are scikit-learn's.
    """
    if given.file:
        rows = on_study(given.file, given.methods, scratch)
    else:
        rows = on_simulations(given.seeds, scratch)
    print_table(pd.DataFrame(rows).groupby(["case", "--covariates"], sort=False).mean())


def register(subcommands: Subcommands) -> None:
    parser = subcommands.add("covariates", check, studies=False)
    parser.add_argument("file", type=Path, nargs="?", metavar="FILE")
    parser.add_argument("--methods", nargs="+", default=["auto", "scvi"], help="for the file")
    parser.add_argument("--seeds", type=positive, default=5, help="of each simulation")
