"""What turns the features of two labels into odds: its fit, and its C source.

A network sees a pair from each side in turn, and gives two numbers each time. The first ones add
up to the log odds that the labels are equal; the second is those of the seen label being inside.
The networks are fitted without names. One more then says how far names shift their odds.
"""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.optimize import minimize

from validation.trees import APART, AROUND, INSIDE, SAME, Tree

Floats = NDArray[np.float64]
Integers = NDArray[np.int_]

HIDDEN = 8  # as in src/align/pair_model.c
STEPS = 100
MOST_PAIRS = 300  # of a task, for each network
NAME_RIDGE = 4e-3
SURE, MOST_BY_NAMES = 8, 3  # as in src/align/settings.c


@dataclass(frozen=True)
class Design:
    features: str
    ridge: float
    also: tuple[str, ...] = ()  # other kinds of pairs that it is fitted on


CELLS = "share contested owned moved rival purity plenty error labels reach width guide"
SUBCLUSTERS = "farthest nearest shortfall"
GENES = "broad sharp residual distance claimed crowded contrast markers present cosine excess"
DESIGNS = {
    "with_genes": Design(f"{CELLS} {SUBCLUSTERS} {GENES} alike beyond shown lead", 0.005),
    "without_genes": Design(f"{CELLS} {SUBCLUSTERS}", 0.004, ("with_genes",)),
    "in_one_batch": Design(f"chosen purity plenty error reach gap width {SUBCLUSTERS}", 0.002),
    "one_lone": Design(f"labels error {GENES}", 0.015),
    "both_lone": Design("error distance lead", 0.005),
    "lone_embedded": Design("labels chosen moved reach gap", 0.005),
}
NAMES = "equal inside overlap unrelated different elsewhere rival child sister"
NAME_FEATURES = [f"name_{name}" for name in NAMES.split()]


@dataclass
class Pairs:
    """The rows of a clues.tsv."""

    table: pd.DataFrame

    @classmethod
    def read(cls, path: Path) -> "Pairs":
        texts = {f"{column}_{side}": str for column in ("batch", "label") for side in "ab"}
        return cls(pd.read_csv(path, sep="\t", dtype=texts, keep_default_na=False))

    def of(self, *kinds: str) -> Integers:
        return np.flatnonzero(self.table["kind"].isin(kinds))

    def named(self) -> Integers:
        return np.flatnonzero(self.features(NAME_FEATURES).any((1, 2)))

    def features(self, names: list[str]) -> Floats:
        """Pairs by sides by features."""
        sides = [self.table[[f"{name}_{side}" for name in names]].to_numpy(float) for side in "ab"]
        return np.stack(sides, 1)


@dataclass
class Task:
    pairs: Pairs
    relations: Integers
    tissues: list[str]
    recipe: str
    say: float  # in the fit, however many related pairs it has
    related: float


def read_task(folder: Path) -> Task:
    pairs, truth = Pairs.read(folder / "clues.tsv"), Tree(folder / "truth.tsv")
    about = json.loads((folder / "task.json").read_text())
    labels = pairs.table[["batch_a", "label_a", "batch_b", "label_b"]].to_numpy()
    relations = np.array([truth.relation((p, a), (q, b)) for p, a, q, b in labels], int)
    related = max(5, int((relations != APART).sum()))
    return Task(pairs, relations, about["tissues"], about["recipe"], about["weight"], related)


@dataclass
class Network:
    """The first layer has a row for each side's features, then the bias. Its last two columns skip
    the hidden units."""

    first: Floats
    second: Floats

    def run(self, views: Floats) -> tuple[Floats, Floats]:
        """Each pair's log odds of equal, inside and around; and the hidden units."""
        sums = views @ self.first
        hidden = np.tanh(sums[:, :HIDDEN])
        forth, back = np.split(hidden @ self.second + sums[:, HIDDEN:], 2)
        return np.stack([forth[:, 0] + back[:, 0], forth[:, 1], back[:, 1]], 1), hidden


@dataclass
class Model:
    networks: dict[str, Network]
    names: Network

    def odds(self, pairs: Pairs) -> Floats:
        odds = odds_by_cells(self.networks, pairs)
        rows = pairs.named()
        shifts = self.names.run(views_of(name_inputs(pairs, odds)[rows]))[0]
        odds[rows] += np.minimum(shifts, MOST_BY_NAMES)
        return odds


def odds_by_cells(networks: dict[str, Network], pairs: Pairs) -> Floats:
    odds = np.zeros((len(pairs.table), APART))
    for kind, network in networks.items():
        features = pairs.features(DESIGNS[kind].features.split())[pairs.of(kind)]
        odds[pairs.of(kind)] = network.run(views_of(features))[0]
    return odds


def name_inputs(pairs: Pairs, odds: Floats) -> Floats:
    """Each side's features of names, and the cells' odds that it is equal, and inside."""
    by_side = np.clip(odds, -SURE, SURE)[:, [[SAME, INSIDE], [SAME, AROUND]]]
    return np.concatenate([pairs.features(NAME_FEATURES), by_side], 2)


def views_of(features: Floats) -> Floats:
    """From pairs by sides by features: a row for each pair, and then for each pair turned round."""
    rows = np.concatenate([features, features[:, ::-1]])
    return np.hstack([rows[:, 0], rows[:, 1], np.ones((len(rows), 1))])


def cross_entropy(odds: Floats, relations: Integers, weights: Floats) -> tuple[float, Floats]:
    """And its slopes."""
    raised, wanted = np.exp(np.minimum(odds, 50)), np.eye(APART + 1)[relations, :APART]
    total = 1 + raised.sum(1)
    value = weights @ (np.log(total) - (odds * wanted).sum(1))
    return float(value), (raised / total[:, None] - wanted) * weights[:, None]


def fit_network(
    features: Floats, relations: Integers, weights: Floats, ridge: float, prior: Floats | float = 0
) -> Network:
    """Least cross-entropy and ridge, on standardized features. Its odds add to the `prior` ones."""
    mean, spread = features.mean((0, 1)), features.std((0, 1)) + 1e-6
    views = views_of((features - mean) / spread)
    shape = views.shape[1], HIDDEN + 2
    firsts = np.full(shape, ridge)
    firsts[-1] = [ridge / 10] * HIDDEN + [0, 0]
    ridges = np.append(firsts, np.full(2 * HIDDEN, ridge))

    def unpack(values: Floats) -> Network:
        return Network(values[: firsts.size].reshape(shape), values[firsts.size :].reshape(-1, 2))

    def loss(values: Floats) -> tuple[float, Floats]:
        network = unpack(values)
        odds, hidden = network.run(views)
        value, slopes = cross_entropy(prior + odds, relations, weights)
        outer = np.concatenate([slopes[:, :2], slopes[:, ::2]])
        inner = np.hstack([outer @ network.second.T * (1 - hidden**2), outer])
        slopes = np.append(views.T @ inner, hidden.T @ outer) + ridges * values
        return value + float(ridges @ values**2) / 2, slopes

    start = np.random.default_rng(0).normal(0, 0.1, len(ridges))
    found = unpack(minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": STEPS}).x)
    found.first[:-1] /= np.tile(spread, 2)[:, None]
    found.first[-1] -= np.tile(mean, 2) @ found.first[:-1]
    return found


def fit_kind(tasks: list[Task], kind: str) -> Network:
    """Crossed studies' paths are too coarse to say how the labels of one study nest."""
    design, rng, pieces, says = DESIGNS[kind], np.random.default_rng(0), [], 0.0
    for task in tasks:
        rows = task.pairs.of(kind, *design.also)
        if not len(rows) or (kind == "in_one_batch" and task.recipe == "crossed"):
            continue
        chances = np.where(task.relations[rows] == APART, min(1, MOST_PAIRS / len(rows)), 1)
        taken = rng.random(len(rows)) < chances
        features = task.pairs.features(design.features.split())[rows[taken]]
        weights = task.say / task.related / chances[taken]
        pieces.append((features, task.relations[rows[taken]], weights))
        says += task.say
    features, relations, weights = map(np.concatenate, zip(*pieces))
    return fit_network(features, relations, weights / says, design.ridge)


def fit(tasks: list[Task]) -> Model:
    """Names are weighed only on whole, separate studies, under their authors' names."""
    networks, pieces, says = {kind: fit_kind(tasks, kind) for kind in DESIGNS}, [], 0.0
    for task in tasks:
        rows = np.intersect1d(task.pairs.named(), task.pairs.of("with_genes"))
        if len(rows):
            weights = np.full(len(rows), task.say / task.related)
            odds = odds_by_cells(networks, task.pairs)
            inputs = name_inputs(task.pairs, odds)
            pieces.append((inputs[rows], task.relations[rows], weights, odds[rows]))
            says += task.say
    inputs, relations, weights, odds = map(np.concatenate, zip(*pieces))
    return Model(networks, fit_network(inputs, relations, weights / says, NAME_RIDGE, odds))


def network_source(field: str, features: list[str], network: Network) -> list[str]:
    def braces(values: Floats) -> str:
        return "{" + ", ".join(f"{value:.3f}" for value in values) + "}"

    lines = [f".{field} = {{", "    .features = {"]
    for name, own, other in zip(features, *np.split(network.first[:-1], 2), strict=True):
        lines += [f"        [CA_{name.upper()}] = {{", f"            {braces(own)},"]
        lines += [f"            {braces(other)}}},"]
    lines += ["    },", f"    .biases = {braces(network.first[-1])},"]
    lines += [f"    .same = {braces(network.second[:, 0])},"]
    return [*lines, f"    .inside = {braces(network.second[:, 1])},", "},"]


def source(model: Model) -> str:
    """The text of src/align/weights.inc."""
    lines = ["/* Written by `tools/validate fit-tree`. docs/methods.md says on what. */"]
    for kind, network in model.networks.items():
        features = [f"pair_{name}" for name in DESIGNS[kind].features.split()]
        lines += network_source(f"networks[CA_{kind.upper()}]", features, network)
    lines += network_source("names", [*NAME_FEATURES, "cells_same", "cells_inside"], model.names)
    return "\n".join(lines) + "\n"
