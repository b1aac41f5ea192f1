"""Variable genes, PCA and Leiden against scanpy, and Harmony against harmonypy."""

import anndata
import harmonypy
import igraph
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from harness import probe


def expression(seed, cells=700, genes=600):
    rng = np.random.default_rng(seed)
    types, batches = rng.integers(6, size=cells), rng.integers(3, size=cells)
    levels = rng.normal(-1, 1.6, genes) + rng.normal(0, 0.7, (6, genes))[types]
    counts = rng.poisson(np.exp(levels + rng.normal(0, 0.3, (3, genes))[batches]))
    counts[:, :5] = 0
    counts[batches == 1, 5:25] = 0
    data = anndata.AnnData(counts.astype(np.float32))
    data.obs["batch"] = pd.Categorical(batches.astype(str))
    sc.pp.normalize_total(data, target_sum=1e4)
    sc.pp.log1p(data)
    return data, batches.astype(np.int32)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("wanted", [50, 200])
def test_variable_genes_are_scanpys(seed, wanted):
    data, batches = expression(seed)
    places = np.zeros(data.n_vars, np.int32)
    probe("variable_genes", data.X, *data.shape, batches, 3, wanted, places)
    sc.pp.highly_variable_genes(data, flavor="seurat", n_top_genes=wanted, batch_key="batch")
    np.testing.assert_array_equal(places >= 0, data.var["highly_variable"])
    np.testing.assert_array_equal(places[places >= 0], np.arange(wanted))


def test_genes_without_variance_are_never_chosen():
    data, batches = expression(0)
    places = np.zeros(data.n_vars, np.int32)
    probe("variable_genes", data.X, *data.shape, batches, 3, 2000, places)
    np.testing.assert_array_equal(places >= 0, data.X.var(0) > 0)


def our_pca(values, fitted, count):
    scores = np.zeros((len(values), count), np.float32)
    probe("pca", np.ascontiguousarray(values), *values.shape, fitted, count, scores)
    return scores


@pytest.mark.parametrize(("cells", "genes"), [(700, 600), (90, 900), (900, 40), (1200, 1500)])
def test_components_are_scanpys(cells, genes):
    data, batches = expression(1, cells, genes)
    scores = our_pca(data.X, batches, 20)
    data.X = data.X.astype(np.float64)
    sc.pp.scale(data, max_value=10)
    sc.pp.pca(data, n_comps=20, svd_solver="full", dtype="float64")
    expected = data.obsm["X_pca"]
    np.testing.assert_allclose(scores * np.sign((scores * expected).sum(0)), expected, atol=2e-3)


def test_a_cell_that_is_not_fitted_moves_no_other():
    data, batches = expression(2)
    fitted = np.where(np.arange(700) % 7 == 3, -1, batches).astype(np.int32)
    kept = fitted >= 0
    scores = our_pca(data.X, fitted, 5)
    np.testing.assert_allclose(scores[kept], our_pca(data.X[kept], fitted[kept], 5), atol=1e-5)
    together, alone = scores.copy(), scores[kept]
    probe("harmony", together, 700, 5, batches, 3, fitted)
    probe("harmony", alone, len(alone), 5, batches[kept], 3, fitted[kept])
    np.testing.assert_allclose(together[kept], alone, atol=1e-4)
    assert np.abs(together - scores)[~kept].mean() > 0.5 * np.abs(together - scores)[kept].mean()


def test_cells_that_are_not_fitted_move_no_other_among_too_many_to_copy():
    data, batches = expression(3, 160_000, 40)
    fitted = np.where(np.arange(len(batches)) % 7 == 3, -1, batches).astype(np.int32)
    kept = fitted >= 0
    data.X[~kept, 30] = 9
    scores = our_pca(data.X, fitted, 3)
    np.testing.assert_allclose(scores[kept], our_pca(data.X[kept], fitted[kept], 3), atol=1e-3)


def shifted_types(seed):
    """Five types in three batches, and a sixth in the last batch alone."""
    rng = np.random.default_rng(seed)
    batches = rng.integers(3, size=3000).astype(np.int32)
    types = rng.integers(5 + (batches == 2))
    clean = rng.normal(0, 3, (6, 20))[types] + rng.normal(size=(3000, 20))
    return (clean + rng.normal(0, 0.8, (3, 20))[batches]).astype(np.float32), batches, types


@pytest.mark.parametrize("seed", range(2))
def test_harmony_corrects_as_harmonypy_does(seed):
    given, batches, types = shifted_types(seed)
    ours = given.copy()
    probe("harmony", ours, *ours.shape, batches, 3, batches)
    theirs = harmonypy.run_harmony(given, {"batch": batches}, "batch", verbose=False).Z_corr
    assert np.linalg.norm(ours - theirs) < 0.15 * np.linalg.norm(theirs - given)
    moved = np.abs(ours - given).mean(1)
    assert moved[types == 5].mean() < 0.25 * moved[types < 5].mean()


def test_leiden_is_as_modular_as_scanpys_on_its_graph():
    points = shifted_types(3)[0]
    found = np.zeros(len(points), np.int32)
    probe("leiden", points, *points.shape, found)
    data = anndata.AnnData(points)
    sc.pp.neighbors(data, n_neighbors=15, use_rep="X", transformer="sklearn")
    sc.tl.leiden(data, flavor="igraph", n_iterations=2)
    graph = igraph.Graph.Weighted_Adjacency(data.obsp["connectivities"], mode="max")
    best = graph.modularity(data.obs["leiden"].cat.codes.tolist(), weights="weight")
    assert graph.modularity(found.tolist(), weights="weight") == pytest.approx(best, abs=0.003)
