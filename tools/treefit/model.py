"""The networks that turn the clues about two labels into odds: their fit, and their C source.

A network sees a pair from each side in turn, and gives two numbers each time. The first ones add
up to the log odds that the labels are equal; the second is those of the seen label being inside.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from program import read_table
from scipy.optimize import minimize

from treefit.trees import APART, Tree

Floats = NDArray[np.float64]

HIDDEN = 8  # as in src/align/pair_model.c
RIDGE, STEPS = 5e-3, 150
MOST_PAIRS = 300  # of a task, for each network

FROM_CELLS = "share chosen rival owned reach plenty purity farthest nearest guide shortfall"
# Each kind of meeting: the kinds that its network is fitted on, and its clues.
NETWORKS = {
    "without_genes": (["without_genes", "with_genes", "two_labels"], f"{FROM_CELLS} along"),
    "with_genes": (["with_genes", "two_labels"], f"{FROM_CELLS} markers contrast foil alike"),
    "in_one_batch": (["in_one_batch"], "chosen purity cells reach gap width margin along"),
}

OF_A_PAIR = "excess unique drift"
AMONG_OTHERS = "labels clade versus strayed lacked nearer misfit"
# The same for batches of few labels, which have tasks of their own.
FEW_NETWORKS = {
    "two_labels": (["two_labels"], f"{NETWORKS['with_genes'][1]} {OF_A_PAIR} {AMONG_OTHERS}"),
    "one_lone": (["one_lone"], f"{OF_A_PAIR} {AMONG_OTHERS}"),
    "both_lone": (["both_lone"], OF_A_PAIR),
    "lone_embedded": (["lone_embedded"], "labels chosen moved reach gap"),
}
SAY = {"one_lone": 3, "both_lone": 3}  # of their tasks against the ridge, as they have fewer clues


@dataclass
class Task:
    kinds: NDArray[np.str_]  # of each pair
    clues: dict[str, Floats]  # pairs by sides
    relations: NDArray[np.int_]
    weight: float  # of a pair: a task has the same say however many related pairs it has


def read_task(clues: Path, truth: Tree, weight: float) -> Task:
    rows = read_table(clues)
    names = [name.removesuffix("_a") for name in rows[0] if name.endswith("_a")][2:]
    labels = [[(row[f"batch_{x}"], row[f"label_{x}"]) for x in "ab"] for row in rows]
    related = sum(truth.relation(a, b) != APART for a in truth.rows for b in truth.rows) / 2
    return Task(
        np.array([row["kind"] for row in rows]),
        {n: np.array([[float(row[f"{n}_{x}"]) for x in "ab"] for row in rows]) for n in names},
        np.array([truth.relation(*pair) for pair in labels]),
        weight / max(5, related),
    )


@dataclass
class Network:
    """The first layer has a row for each side's clues, then the bias. Its last two columns skip
    the hidden units."""

    first: Floats
    second: Floats

    def run(self, views: Floats) -> tuple[Floats, Floats]:
        """Each pair's log odds of equal, inside and around; and the hidden units."""
        sums = views @ self.first
        hidden = np.tanh(sums[:, :HIDDEN])
        forth, back = np.split(hidden @ self.second + sums[:, HIDDEN:], 2)
        return np.stack([forth[:, 0] + back[:, 0], forth[:, 1], back[:, 1]], 1), hidden


def views_of(clues: Floats) -> Floats:
    """From pairs by sides by clues: a row for each pair, and then for each pair turned round."""
    rows = np.concatenate([clues, clues[:, ::-1]]).reshape(2 * len(clues), -1)
    return np.hstack([rows, np.ones((len(rows), 1))])


def fit_network(clues: Floats, relations: NDArray[np.int_], weights: Floats) -> Network:
    """Least cross-entropy and ridge, by L-BFGS on standardized clues."""
    mean, spread = clues.mean((0, 1)), clues.std((0, 1)) + 1e-6
    views, wanted = views_of((clues - mean) / spread), np.eye(APART + 1)[relations, :APART]
    shape = views.shape[1], HIDDEN + 2
    ridges = np.full(shape, RIDGE)
    ridges[-1] = [RIDGE / 10] * HIDDEN + [0, 0]
    ridge = np.append(ridges, np.full(2 * HIDDEN, RIDGE))

    def unpack(values: Floats) -> Network:
        return Network(values[: ridges.size].reshape(shape), values[ridges.size :].reshape(-1, 2))

    def loss(values: Floats) -> tuple[float, Floats]:
        network = unpack(values)
        odds, hidden = network.run(views)
        raised = np.exp(np.minimum(odds, 50))
        total = 1 + raised.sum(1)
        slopes = (raised / total[:, None] - wanted) * weights[:, None]
        outer = np.concatenate([slopes[:, :2], slopes[:, ::2]])
        inner = np.hstack([outer @ network.second.T * (1 - hidden**2), outer])
        value = weights @ (np.log(total) - (odds * wanted).sum(1)) + ridge @ values**2 / 2
        return float(value), np.append(views.T @ inner, hidden.T @ outer) + ridge * values

    start = np.random.default_rng(0).normal(0, 0.2, len(ridge))
    found = unpack(minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": STEPS}).x)
    found.first[:-1] /= np.tile(spread, 2)[:, None]
    found.first[-1] -= np.tile(mean, 2) @ found.first[:-1]
    return found


def fit_kind(tasks: list[Task], kinds: list[str], names: str) -> Network:
    rng, pieces = np.random.default_rng(0), []
    for task in tasks:
        pairs = np.flatnonzero(np.isin(task.kinds, kinds))
        taken = rng.permutation(pairs)[:MOST_PAIRS]
        clues = np.stack([task.clues[name][taken] for name in names.split()], 2)
        weight = SAY.get(kinds[0], 1) * task.weight * len(pairs) / max(1, len(taken))
        pieces.append((clues, task.relations[taken], np.full(len(taken), weight)))
    return fit_network(*map(np.concatenate, zip(*pieces)))


def source(tasks: list[Task], networks: dict[str, tuple[list[str], str]]) -> str:
    """The text of a file of weights in src/align."""

    def braces(values: Floats) -> str:
        return "{" + ", ".join(f"{value:.3f}" for value in values) + "}"

    lines = ["/* Written by `tools/tree-check fit`. docs/tree.md says on what. */"]
    for kind, (kinds, names) in networks.items():
        network = fit_kind(tasks, kinds, names)
        lines += [f"[CA_{kind.upper()}] = {{", "    .clues = {"]
        for name, own, other in zip(names.split(), *np.split(network.first[:-1], 2)):
            lines += [f"        [CA_CLUE_{name.upper()}] = {{", f"            {braces(own)},"]
            lines += [f"            {braces(other)}}},"]
        lines += ["    },", f"    .biases = {braces(network.first[-1])},"]
        lines += [f"    .same = {braces(network.second[:, 0])},"]
        lines += [f"    .inside = {braces(network.second[:, 1])},", "},"]
    return "\n".join(lines) + "\n"
