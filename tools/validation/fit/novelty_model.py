"""Fits the formulas of src/classify/novelty.h to the evidence that the program gave."""

from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import optimize, special

FEATURES = {
    "foreign": ["shown", "own_shown", "correlation", "log_shift"],
    "relative": ["distance", "departure", "shifted_departure", "along", "spread", "depth"],
    "alone": [
        "cell_along",
        "cell_cosine",
        "cell_alien",
        "cell_genes",
        "cell_margin",
        "cell_residual",
    ],
    "known": ["log_novelty", "known_share", "difference"],
    "right": ["log_doubt"],
}

# How much a pair counts: the tasks most, and the pairs whose answers are least certain least.
KIND_WEIGHTS = {"annotate": 4, "transfer": 4, "foreign": 2, "within": 2, "self": 2, "near": 1.0}
KIND_WEIGHTS |= {"state": 0.7, "alien": 0.7, "far": 0.5, "one type": 0.4, "simulated": 0.7}
KIND_WEIGHTS |= {"abundant": 0.7}

# A pair's new cells count for this much beside its known ones. It is the prior odds of novelty.
NEW_WEIGHT = 0.5

# The share of cells whose answers are taken to be wrong, so that those cannot blunt the formulas.
WRONG_ANSWERS = 0.05
RIDGE, MOST_LOG_ODDS, FEW_CELLS = 3e-4, 9, 20

# It is not fitted: src/classify/novelty.c has the same.
STRAY_TEST = {"one": -6.0, "stray": 2.0}

Floats = NDArray[np.float64]
Weights = dict[str, dict[str, float]]


def weigh_cells(cells: pd.DataFrame, *within: str) -> Floats:
    """Tissues count as the roots of their pairs' number, and a pair's size plays little part."""
    pairs = cells.groupby("tissue")["pair"].transform("nunique")
    sizes = cells.groupby(["pair", *within])["pair"].transform("size")
    return np.asarray(cells["kind"].map(KIND_WEIGHTS) / np.sqrt(pairs) / (sizes + FEW_CELLS))


def fit_tests(
    cells: pd.DataFrame, names: list[str], truth: Floats, weights: Floats, wrong: float = 1e-9
) -> Weights:
    """Logistic tests, of which any one can make the answer true. One alone is plain regression."""
    features = sorted({feature for name in names for feature in FEATURES[name]})
    values = cells[features].to_numpy(float)
    means, scales = values.mean(0), values.std(0) + 1e-9
    values = np.c_[(values - means) / scales, np.ones(len(values))]
    uses = np.array([[*(x in FEATURES[name] for x in features), True] for name in names])
    weights = weights / weights.sum()
    ridge = RIDGE * np.r_[np.ones(len(features)), 0]

    def loss(flat: Floats) -> tuple[float, Floats]:
        own = flat.reshape(uses.shape)
        scores = own @ values.T
        surprise = np.logaddexp(0, scores).sum(0) + 1e-9
        passing = (1 - 2 * wrong) * np.exp(-surprise)
        chance = np.where(truth, 1 - wrong - passing, wrong + passing)
        slopes = weights * (1 - 2 * truth) * passing / chance * special.expit(scores)
        total = (ridge * own**2).sum() - weights @ np.log(chance)
        return total, ((slopes @ values + 2 * ridge * own) * uses).ravel()

    found = optimize.minimize(loss, np.zeros(uses.size), jac=True, method="L-BFGS-B").x
    return {
        name: {"one": own[-1] - own[:-1] @ (means / scales)}
        | {x: own[features.index(x)] / scales[features.index(x)] for x in FEATURES[name]}
        for name, own in zip(names, found.reshape(uses.shape), strict=True)
    }


def odds_of(cells: pd.DataFrame, weights: dict[str, float]) -> Floats:
    total = cells.assign(one=1)[list(weights)].to_numpy(float) @ list(weights.values())
    return np.asarray(np.exp(total.clip(-MOST_LOG_ODDS, MOST_LOG_ODDS)))


def novelty_of(cells: pd.DataFrame, weights: Weights) -> Floats:
    """As ca_novelty gives it for a cell in a batch."""
    tests = weights["foreign"], weights["relative"], STRAY_TEST
    return np.asarray(np.prod([1 + odds_of(cells, test) for test in tests], axis=0) - 1)


def fit(cells: pd.DataFrame) -> Weights:
    cells = cells[cells["shown"].notna()]
    is_new = 1 - cells["known"].to_numpy(float)
    counts = weigh_cells(cells, "known") * np.where(is_new, NEW_WEIGHT, 1)
    weights = fit_tests(cells, ["foreign", "relative"], is_new, counts, WRONG_ANSWERS)
    weights |= fit_tests(cells, ["alone"], is_new, counts, WRONG_ANSWERS)
    return weights | fit_confidence(cells.assign(novelty=novelty_of(cells, weights)))


def fit_confidence(cells: pd.DataFrame) -> Weights:
    """On the pairs that are as users have them: nothing was taken out of them or added."""
    cells = cells[cells["is_natural"]]
    cells = cells.assign(
        log_novelty=np.log(cells["novelty"]).clip(-MOST_LOG_ODDS, MOST_LOG_ODDS),
        known_share=(1 / (1 + cells["novelty"])).groupby(cells["pair"]).transform("mean"),
        log_doubt=np.log(1.01 - cells["probability"]),
    )
    counts, known = weigh_cells(cells), cells["known"].to_numpy(float)
    hit, difference = cells[["hit", "difference"]].to_numpy(float).T
    return fit_tests(cells, ["known"], known, counts) | fit_tests(
        cells, ["right"], hit, counts * known * difference
    )


def write_table(weights: Weights, path: Path) -> Path:
    rows = [(name, *item) for name, own in weights.items() for item in own.items()]
    table = pd.DataFrame(rows, columns=["formula", "feature", "weight"])
    table.to_csv(path, sep="\t", index=False, float_format="%.4f")
    return path


def write_source(weights: Weights, path: Path) -> None:
    lines = [
        f"    .of[CA_{name.upper()}][CA_{feature.upper()}] = {weight:.4f},\n"
        for name, own in weights.items()
        for feature, weight in own.items()
    ]
    head = '/* Written by `tools/validate fit-novelty`. */\n#include "classify/novelty.h"\n\n'
    path.write_text(f"{head}const ca_weights ca_fitted_weights = {{\n{''.join(lines)}}};\n")
