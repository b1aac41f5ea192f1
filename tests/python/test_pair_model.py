"""The features and odds of pairs of labels: the program's against the fitter's and SciPy's."""

import re

import anndata
import numpy as np
import pytest
from harness import ROOT
from scipy.optimize import nnls
from test_harmonize import harmonize, make_cells, save
from validation.fit import tree_model as model

WEIGHTS = (ROOT / "src/align/weights.inc").read_text()
STUDIES = {"one": ["ab", "c", "d", "ef", "g"], "other": ["a", "b", "cd", "e", "h"], "lone": ["g"]}
NAMES = {"ab": "T cells", "a": "CD4 T", "b": "CD8 T", "c": "naive B", "d": "memory B"}
NAMES |= {"cd": "naive B cell", "ef": "Monocytes", "e": "monocyte", "g": "NK", "h": "Platelet"}


def studies():
    parts = make_cells(STUDIES, 40)
    for part in parts.values():
        part.obs["type"] = part.obs["type"].map(NAMES)
    return parts


def pairs_of(parts, folder, *options):
    harmonize(save(parts, folder), folder / "out", "--write-clues", "--no-report", *options)
    return model.Pairs.read(folder / "out/clues.tsv")


@pytest.fixture(scope="module")
def pairs(tmp_path_factory):
    return pairs_of(studies(), tmp_path_factory.mktemp("genes"))


def stored_model():
    def rows(text):
        found = re.findall(r"\{([-\d., ]+)\}", text)
        return [np.array(row.split(","), float) for row in found]

    stored = []
    for text in re.split(r"^\.n", WEIGHTS, flags=re.MULTILINE)[1:]:
        *features, biases, same, inside = rows(text)
        first = np.array([*features[::2], *features[1::2], biases])
        stored.append(model.Network(first, np.stack([same, inside], 1)))
    return model.Model(dict(zip(model.DESIGNS, stored[:-1], strict=True)), stored[-1])


def test_the_stored_weights_are_of_the_features_that_the_fitter_names():
    assert model.source(stored_model()) == WEIGHTS


def test_the_program_and_the_fitter_give_the_same_odds(pairs, tmp_path):
    bare = {name: anndata.AnnData(obs=x.obs, obsm=x.obsm) for name, x in studies().items()}
    kinds = set()
    for found in (pairs, pairs_of(bare, tmp_path, "--embedding", "X_true")):
        written = found.table[["odds_equal", "odds_child", "odds_parent"]]
        np.testing.assert_allclose(written, stored_model().odds(found), atol=0.01)
        kinds |= set(found.table["kind"])
    assert kinds >= set(model.DESIGNS) - {"in_one_batch", "both_lone"}


def sides(pairs, feature):
    """By (the label that is seen, the other)."""
    table = pairs.table[pairs.table["kind"] == "with_genes"]
    return {
        (row[f"label_{own}"], row[f"label_{other}"]): row[f"{feature}_{own}"]
        for _, row in table.iterrows()
        for own, other in ("ab", "ba")
    }


@pytest.mark.parametrize(("feature", "power"), [("broad", 1), ("sharp", 2)])
def test_a_label_is_a_mixture_of_the_other_studys(pairs, feature, power):
    means = []
    for name in ("one", "other"):
        part = studies()[name]
        logs = np.log1p(1e4 * part.to_df() / np.asarray(part.X.sum(1)))
        means.append(logs.groupby(part.obs["type"]).mean())
    levels = [(x / np.sqrt(x.mean() + 0.1)) ** power for x in means]
    levels = [x.div(np.linalg.norm(x, axis=1), axis=0) for x in levels]
    wanted = {
        (label, theirs): weight
        for own, other in (levels, levels[::-1])
        for label in own.index
        for theirs, weight in zip(other.index, nnls(other.T, own.loc[label])[0])
    }
    found = sides(pairs, feature)
    assert {pair for pair, weight in wanted.items() if weight > 0.3} <= set(found)
    np.testing.assert_allclose(
        [x**2 for x in found.values()], [wanted[x] for x in found], atol=0.03
    )


def test_names_are_seen_beside_their_neighbours(pairs):
    def held(*pair):
        return {name[5:] for name in model.NAME_FEATURES if sides(pairs, name)[pair]}

    assert held("monocyte", "Monocytes") == {"equal"}
    assert held("CD4 T", "T cells") == {"inside", "rival", "child", "sister"}
    assert held("T cells", "CD4 T") == set()
    assert held("memory B", "naive B cell") >= {"rival"}


def drawn(rng, odds):
    return (np.c_[odds, np.zeros(len(odds))] + rng.gumbel(size=(len(odds), 4))).argmax(1)


def test_the_fitted_network_recovers_known_odds():
    """Odds that are linear in two features, of which the fit sees only draws."""
    rng = np.random.default_rng(0)
    features = rng.normal(5, 2, (4000, 2, 2))
    a, b = features[:, 0] - 5, features[:, 1] - 5
    odds = np.stack([a[:, 0] + b[:, 0] - 1, a[:, 1] - b[:, 0], b[:, 1] - a[:, 0]], 1) / 2
    network = model.fit_network(features, drawn(rng, odds), np.full(4000, 1 / 4000), 0.005)
    assert np.abs(network.run(model.views_of(features))[0] - odds).mean() < 0.15


def test_the_fit_recovers_how_far_names_shift_the_odds():
    rng = np.random.default_rng(0)
    features, odds = rng.random((8000, 2, 1)) < 0.5, rng.normal(size=(8000, 3))
    a, b = features[:, 0, 0], features[:, 1, 0]
    shifts = np.stack([0.5 * a + 0.5 * b, 1.0 * a - 1.0 * b, 1.0 * b - 1.0 * a], 1)
    relations, weights = drawn(rng, odds + shifts), np.full(8000, 1 / 8000)
    network = model.fit_network(features * 1.0, relations, weights, model.NAME_RIDGE, odds)
    np.testing.assert_allclose(network.run(model.views_of(features))[0], shifts, atol=0.2)
