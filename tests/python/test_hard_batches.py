"""Batches that mislead pools: of many types, of one, of shallow cells, or with a mixed new type."""

import numpy as np
import pytest
from harness import read_table
from studies import study
from test_annotate import annotate, train
from test_unknown import OWN, RATES, draw, each, record


def cells_of(rates, kinds, seed):
    counts = np.random.default_rng(seed).poisson(rates[kinds]).astype(np.float32)
    return study(counts, label=[f"t{kind}" for kind in kinds])


def reasons(folder):
    return np.array([row["reason"] for row in read_table(folder / "out" / "labels.tsv")])


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hard")
    train(folder, draw(each(range(4), 100), 0))
    return folder / "model.h5"


def test_new_types_are_caught_among_many_known_ones(tmp_path):
    random = np.random.default_rng(0)
    rates = np.tile(random.gamma(0.5, 0.3, 800), (80, 1))
    for row in rates:
        row[random.choice(len(row), 25)] += 3
    train(tmp_path, cells_of(rates, each(range(72), 30), 1))
    kinds = each(range(80), 6)
    annotate(tmp_path, tmp_path / "model.h5", cells_of(rates, kinds, 2))
    assert np.mean(reasons(tmp_path)[kinds < 72] == "") > 0.98
    assert np.mean(reasons(tmp_path)[kinds >= 72] == "new") > 0.95


@pytest.mark.parametrize("cells", [40, 600])
def test_a_close_relative_is_caught_however_abundant(tmp_path, cells):
    random = np.random.default_rng(0)
    rates = random.gamma(0.5, 0.6, 800) * random.lognormal(0, 0.9, (4, 800))
    rates = np.vstack([rates, rates[0] * random.lognormal(0, 0.65, 800)])
    train(tmp_path, cells_of(rates, each(range(4), 100), 1))
    kinds = np.r_[each(range(1, 4), 60), np.full(cells, 4)]
    annotate(tmp_path, tmp_path / "model.h5", cells_of(rates, kinds, 2))
    assert np.mean(reasons(tmp_path)[kinds < 4] == "") > 0.98
    assert np.mean(reasons(tmp_path)[kinds == 4] == "new") > 0.95


def test_markers_of_two_types_are_no_doublet_beside_markers_of_neither(tmp_path, model):
    mixed = RATES[0] + RATES[1]
    rates = np.vstack([RATES[:4], mixed, mixed + 4 * (np.arange(len(mixed)) // OWN == 5)])
    for kind, reason in (4, "doublet"), (5, "new"):
        kinds = np.r_[each(range(4), 100), np.full(40, kind)]
        folder = tmp_path / reason
        folder.mkdir()
        annotate(folder, model, cells_of(rates, kinds, 1))
        assert np.mean(reasons(folder)[kinds == kind] == reason) > 0.9


def test_shallow_cells_of_one_type_are_one_group(tmp_path):
    random = np.random.default_rng(0)
    rates = random.gamma(0.2, 1, (5, 3000))
    rates *= np.array([1500] * 4 + [150])[:, None] / rates.sum(1, keepdims=True)
    train(tmp_path, cells_of(rates, each(range(4), 50), 1))
    annotate(tmp_path, tmp_path / "model.h5", cells_of(rates, np.full(600, 4), 2))
    assert [row["cells"] for row in read_table(tmp_path / "out" / "groups.tsv")] == ["600"]


def test_a_new_type_is_not_grouped_with_the_ambient_rna_that_it_leaks(tmp_path):
    random = np.random.default_rng(0)
    rates = random.gamma(0.2, 1, (5, 3000))
    rates *= 1500 / rates.sum(1, keepdims=True)
    rates = np.vstack([rates, rates[4]]) * np.c_[[1, 1, 1, 1, 0.2, 0.2]]
    rates[5, np.flatnonzero((rates[0] > 0.2) & (rates[4] < 0.01))[:12]] = 15
    train(tmp_path, cells_of(rates, each(range(4), 50), 1))
    annotate(tmp_path, tmp_path / "model.h5", cells_of(rates, np.repeat([4, 5], [600, 40]), 2))
    groups = read_table(tmp_path / "out" / "groups.tsv")
    np.testing.assert_allclose([int(row["cells"]) for row in groups], [600, 40], atol=3)
    np.testing.assert_allclose([int(row["counts"]) for row in groups], rates[4:].sum(1), rtol=0.05)


@pytest.mark.parametrize(
    ("known", "options", "reason"),
    [(-1, [], ""), (-2, [], "unsure"), (-2, ["--sure", 0], ""), (-2, ["--most-novelty", 2], "")],
)
def test_no_cell_gets_a_label_that_is_probably_wrong(tmp_path, model, known, options, reason):
    """By these weights no cell is new, and confidence is 0.27 or 0.12."""
    ones = {"foreign": -9, "relative": -9, "alone": -9, "known": known, "right": 9}
    lines = [f"{formula}\tone\t{weight}\n" for formula, weight in ones.items()]
    (tmp_path / "weights.tsv").write_text("".join(["formula\tfeature\tweight\n", *lines]))
    options = [*options, "--novelty-weights", tmp_path / "weights.tsv"]
    annotate(tmp_path, model, draw(each(range(4), 50), 1), options=options)
    assert np.mean(reasons(tmp_path) == reason) > 0.97


@pytest.mark.parametrize(
    ("kinds", "fold", "verdict"), [([0], 0, "fits"), ([0], 0.6, "may fit"), (range(4), 0.6, "fits")]
)
def test_one_type_that_differs_from_the_reference_only_may_fit(
    tmp_path, model, kinds, fold, verdict
):
    rates = RATES * np.random.default_rng(3).lognormal(0, fold, RATES.shape[1])
    annotate(tmp_path, model, cells_of(rates, each(kinds, 100), 1))
    assert record(tmp_path)["verdicts"][0]["verdict"] == verdict
