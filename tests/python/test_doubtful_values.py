"""Matrices whose values mislead, and the counts that a file has beside them."""

import json

import anndata
import numpy as np
import pytest
import scanpy
from harness import cellarbor
from scipy import sparse
from studies import assert_values, normalized, read, save, study

LAYOUTS = [sparse.csr_matrix, sparse.csc_matrix, np.array]


def draw(cells=400, genes=300, depth=-2.0, seed=0):
    random = np.random.default_rng(seed)
    rates = random.lognormal(depth, 1.4, genes) * random.lognormal(0, 0.5, (4, genes))
    rates = rates[np.arange(cells) * 4 // cells] * random.lognormal(0, 0.3, (cells, 1))
    return random.poisson(rates).astype(np.float32)


COUNTS = draw()
LOGS = normalized(COUNTS).astype(np.float32)
# Per kilobase, and then cut to fewer genes: neither sign of a logarithm is left.
UNCLEAR = normalized(np.hstack([COUNTS, draw(seed=1)]) / np.linspace(0.5, 5, 600))[:, :300]
SCALED = {
    "scanpy": scanpy.pp.scale(LOGS.copy(), zero_center=False),
    "clipped": scanpy.pp.scale(LOGS.copy(), zero_center=False, max_value=10),
    "R": LOGS / np.maximum(np.sqrt((LOGS**2).mean(0)), 1e-9),
    "counts": scanpy.pp.scale(COUNTS.copy(), zero_center=False),
    "range": LOGS / np.maximum(LOGS.max(0), 1e-9),
}


def chosen(cells):
    return cells.uns["run"]["files"][0]["layer"]


@pytest.mark.parametrize("name", ["counts", "raw", "soupx_counts", "original"])
@pytest.mark.parametrize("values", [UNCLEAR, *SCALED.values()], ids=["unclear", *SCALED])
def test_counts_go_before_a_guess(tmp_path, values, name):
    cells = study(values)
    cells.layers["ambiguous"] = draw(seed=2)
    if name == "raw":
        cells.raw = study(COUNTS)
    else:
        cells.layers[name] = COUNTS
    found = read(save(cells, tmp_path / "a.h5ad"))
    assert chosen(found) == name
    assert_values(found, LOGS)


def test_plain_logarithms_stay_unless_a_later_batch_is_unclear(tmp_path):
    for values, layer in ((LOGS, "X"), (np.vstack([LOGS[:300], UNCLEAR[300:]]), "counts")):
        cells = study(values)
        cells.layers["counts"] = COUNTS
        assert chosen(read(save(cells, tmp_path / "a.h5ad"))) == layer


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("name", SCALED)
def test_scaling_without_centring_is_refused(tmp_path, name, layout):
    with pytest.raises(RuntimeError, match="so it is scaled"):
        read(save(study(SCALED[name], layout=layout), tmp_path / "a.h5ad"))


@pytest.mark.parametrize("cells", [20, 400])
@pytest.mark.parametrize("ceiling", [1.5, 2, 3, 5])
def test_however_low_it_is_clipped(tmp_path, ceiling, cells):
    logs = normalized(draw(genes=1500, depth=-3))
    values = scanpy.pp.scale(logs, zero_center=False, max_value=ceiling)[:cells]
    with pytest.raises(RuntimeError, match="so it is scaled"):
        read(save(study(values.astype(np.float32)), tmp_path / "a.h5ad"))


def test_logarithms_may_share_their_greatest_value(tmp_path):
    lone = np.vstack([UNCLEAR, np.eye(300)[:40] * np.log1p(1e4)])
    for values in (lone, lone.round(1), np.minimum(UNCLEAR, 6)):
        assert (values.max(0) == values.max()).sum() >= 10
        found = read(save(study(values.astype(np.float32)), tmp_path / "a.h5ad"))
        assert found.uns["run"]["values"][0]["kind"] == "log1p"


def test_so_is_a_scaled_panel_and_one_scaled_batch(tmp_path):
    panel = scanpy.pp.scale(normalized(draw(genes=40, depth=2)), zero_center=False)
    with pytest.raises(RuntimeError, match="so it is scaled"):
        read(save(study(panel), tmp_path / "a.h5ad"))
    mixed = np.stack([COUNTS, SCALED["clipped"], LOGS], 1).reshape(1200, -1)
    path = save(study(mixed, batch=list("abc") * 400), tmp_path / "b.h5ad")
    with pytest.raises(RuntimeError, match="so it is scaled"):
        read(path, batch_key="batch")


@pytest.mark.parametrize("depth", [-3, -2, 0, 2])
@pytest.mark.parametrize("total", [1e2, 1e4, 1e6])
def test_logarithms_without_a_sign_are_not_taken_for_scaled(tmp_path, depth, total):
    linear = draw(genes=600, depth=depth) / np.linspace(0.5, 5, 600)
    values = np.log1p(linear / linear.sum(1, keepdims=True) * total)[:, :300]
    found = read(save(study(values), tmp_path / "a.h5ad"))
    assert_values(found, normalized(linear[:, :300]))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_antibodies_have_no_say_in_the_values(tmp_path, layout):
    proteins = np.random.default_rng(0).normal(size=(400, 5))
    cells = study(np.hstack([proteins, LOGS]).astype(np.float32), layout=layout)
    cells.var["feature_types"] = ["Antibody Capture"] * 5 + ["Gene Expression"] * 300
    path = save(cells, tmp_path / "a.h5ad")
    assert_values(read(path), LOGS)
    assert json.loads(cellarbor("inspect", path, "--json").stdout)["values"][0]["kind"] == "log1p"
    cells.X = layout(np.hstack([proteins, scanpy.pp.scale(LOGS.copy())]))
    cells.layers["counts"] = np.hstack([proteins, COUNTS])
    assert_values(read(save(cells, path)), LOGS)


def test_raw_has_the_genes_that_are_filtered_in_x(tmp_path):
    for filtered, layer in ((np.arange(300) == 7, "raw"), (np.zeros(300, bool), "X")):
        cells = study(LOGS * ~filtered)
        cells.var["feature_is_filtered"] = filtered
        cells.raw = anndata.AnnData(COUNTS, var=cells.var[[]])
        found = read(save(cells, tmp_path / "a.h5ad"))
        assert chosen(found) == layer
        assert_values(found, LOGS)
