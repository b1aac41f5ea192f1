"""The default model on an emulated GPU."""

import json

import anndata
import numpy as np
from harness import cellarbor
from test_many_types import WORLD, annotate, train

anndata.settings.allow_write_nullable_strings = True


def test_an_adapted_model_matches_the_cpu(tmp_path):
    data, results = tmp_path / "data", []
    sizes = "--cells 70 --batches 2 --types 4 --genes 150 --query-cells 120"
    cellarbor("simulate", "atlas", *sizes.split(), "--device", "cpu", "-o", data)
    query = anndata.read_h5ad(data / "query.h5ad")
    query.X = query.X.toarray() * np.random.default_rng(0).integers(1, 5, query.n_vars)
    query.write_h5ad(data / "query.h5ad")
    for device in ("cpu", "cuda"):
        model, out = tmp_path / f"{device}.h5", tmp_path / device
        common = ("--device", device, "--threads", 1, "-o")
        keys = ("--label-key", "type", "--batch-key", "batch")
        cellarbor("train", data / "cells.h5ad", *keys, *common, model)
        cellarbor("annotate", data / "query.h5ad", "--model", model, *common, out)
        assert json.loads((out / "run.json").read_text())["adapted"][0]["strength"] > 0
        found = anndata.read_h5ad(out / "cells.h5ad")
        results.append(np.c_[found.obsm["probabilities"], found.obs["novelty"]])
    np.testing.assert_allclose(*results, atol=1e-3)


def test_a_model_with_families_matches_the_cpu(tmp_path):
    reference, query = WORLD.each(3, 1)[:, :120].copy(), WORLD.each(1, 2)[:70, :120].copy()
    results = []
    for device in ("cpu", "cuda"):
        common = ("--device", device, "--threads", 1)
        train(reference, tmp_path, "--label-key", "type", "--discriminant-genes", 48, *common)
        found = annotate(query, tmp_path / "model.h5", tmp_path, "--no-report", *common)
        results.append(found.obsm["probabilities"])
    np.testing.assert_allclose(*results, atol=1e-3)
