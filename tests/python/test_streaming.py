"""Results do not depend on how much of the matrix stays in memory."""

import json

import anndata
import numpy as np
import pytest
from harness import cellarbor
from scipy import io, sparse
from studies import assert_values, counts, gene_names, normalized, read, save, scaled_to, study

BUDGETS = [1e-6, 0.004]  # nothing, and some of the slabs


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Files that end inside tiles: counts by row, logarithms by column, and repeated genes."""
    folder, random = tmp_path_factory.mktemp("studies"), np.random.default_rng(0)
    rates = counts(4, 120) + 0.1
    names = gene_names(120)
    forms = [
        (9000, sparse.csr_matrix, names, lambda x: x),
        (700, sparse.csc_matrix, names[:110] + gene_names(10, "other"), np.log1p),
        (900, np.asarray, names[:115] + names[:5], lambda x: np.log2(1 + scaled_to(x, 1e4))),
    ]
    paths = []
    for cells, layout, genes, transform in forms:
        kinds = random.integers(0, 4, cells)
        values = transform(random.poisson(rates[kinds]).astype(np.float32))
        labels = np.array(["a", "b", "c", "d"])[kinds]
        paths.append(save(study(values, genes, layout, label=labels), folder / f"{cells}.h5ad"))
    return paths


def cells_from(folder, *arguments, **how):
    cellarbor(*arguments, "-o", folder, "--force", "--threads", 1, **how)
    return anndata.read_h5ad(folder / "cells.h5ad")


def assert_same(found, want):
    assert found.obs.equals(want.obs)
    for key in want.obsm:
        np.testing.assert_array_equal(found.obsm[key], want.obsm[key])


@pytest.mark.parametrize("ranks", [0, 2])
def test_harmonize(tmp_path, files, ranks):
    arguments = ("harmonize", *files, "--label-key", "label", "--variable-genes", 40)
    want = cells_from(tmp_path, *arguments, ranks=ranks)
    markers = (tmp_path / "markers.tsv").read_text()
    for budget in BUDGETS:
        assert_same(cells_from(tmp_path, *arguments, "--memory", budget, ranks=ranks), want)
        assert (tmp_path / "markers.tsv").read_text() == markers


def test_train_and_annotate(tmp_path, files):
    model, results = tmp_path / "model.h5", []
    for budget in (0, *BUDGETS):
        options = ("--memory", budget, "--threads", 1, "--members", 20, "--genes-per-type", 10)
        cellarbor("train", *files, "--label-key", "label", "-o", model, "--force", *options)
        arguments = ("annotate", *files, "--model", model, "--memory", budget)
        results.append(cells_from(tmp_path / "out", *arguments))
        assert_same(results[-1], results[0])


def test_a_matrix_by_columns_needs_room_on_disk_only_if_it_does_not_fit(
    tmp_path, files, monkeypatch
):
    monkeypatch.setenv("TMPDIR", str(tmp_path / "absent"))
    arguments = ("harmonize", *files, "--label-key", "label", "-o", tmp_path / "out")
    message = cellarbor(*arguments, "--memory", 1e-6, status=1).stderr
    assert str(files[1]) in message and "TMPDIR" in message
    cellarbor(*arguments)


def test_a_folder_of_entries_waits_on_disk_in_its_order(tmp_path):
    values = counts(700, 90)
    (folder := tmp_path / "tenx").mkdir()
    io.mmwrite(folder / "matrix.mtx", sparse.coo_matrix(values.T))
    (folder / "barcodes.tsv").write_text("".join(f"c{cell}\n" for cell in range(700)))
    (folder / "genes.tsv").write_text("".join(f"{gene}\n" for gene in gene_names(90)))
    assert_values(read(folder), normalized(values))  # the probe gives slabs no room


def test_a_sample_is_the_same_on_any_ranks_and_budget(tmp_path, files):
    arguments = ("harmonize", *files, "--label-key", "label", "--fit-cells", 1500)
    want = cells_from(tmp_path, *arguments)
    assert 1400 < json.loads((tmp_path / "run.json").read_text())["sampled_cells"] < 2200
    for budget in BUDGETS:
        assert_same(cells_from(tmp_path, *arguments, "--memory", budget), want)
    split = cells_from(tmp_path, *arguments, "--memory", BUDGETS[1], ranks=3)
    assert split.obs.equals(want.obs)
    np.testing.assert_allclose(split.obsm["X_cellarbor"], want.obsm["X_cellarbor"], atol=1e-3)
    # These four types are about equally alike, so a lineage among them is a close call.
    sampled, whole = (cells_from(tmp_path, *arguments[:-1], n, "--no-lineages") for n in (1500, 0))
    assert sampled.obs.equals(whole.obs)


@pytest.mark.parametrize("ranks", [0, 2])
def test_a_sample_keeps_a_rare_label(tmp_path, ranks):
    kinds = np.where(np.arange(6000) % 200 == 7, 2, np.arange(6000) % 2)
    values = np.random.default_rng(0).poisson((counts(3, 120) + 0.1)[kinds]).astype(np.float32)
    path = save(study(values, label=kinds.astype(str)), tmp_path / "a.h5ad")
    model, options = tmp_path / "model.h5", ("--label-key", "label", "--members", 20)
    done = cellarbor("train", path, *options, "-o", model, "--fit-cells", 300, ranks=ranks)
    assert "fitting on 3" in done.stderr and "weak" not in done.stderr
    found = cells_from(tmp_path / "out", "annotate", path, "--model", model)
    assert (found.obs["best_label"].to_numpy(str) == kinds.astype(str)).all()
