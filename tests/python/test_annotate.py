"""The train and annotate commands."""

import json
import shutil

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from harness import append_checksum, cellarbor, read_table
from scipy import sparse, special

LABELS = np.array(["T/NK", "γδ T", 'a,"b"', "NULL", "root"])
GENES = 400
SMALL = ("--members", 40, "--member-genes", 30, "--genes-per-type", 60)


def make_study(cells, seed, types=None):
    random = np.random.default_rng(0)
    labels = LABELS if types is None else np.array([f"type {at}" for at in range(types)])
    rates = random.gamma(0.7, 1.5, GENES) * random.lognormal(0, 0.4, (len(labels), GENES))
    random = np.random.default_rng(seed)
    kinds = random.integers(0, len(labels), cells)
    counts = random.poisson(rates[kinds] * random.lognormal(0, 0.3, (cells, 1)))
    return anndata.AnnData(
        sparse.csr_matrix(counts.astype(np.float32)),
        obs=pd.DataFrame(
            {"label": pd.Categorical(labels[kinds])}, index=[f"cell{at}" for at in range(cells)]
        ),
        var=pd.DataFrame(index=[f"gene{at}" for at in range(GENES)]),
    )


def save(study, path):
    study.copy().write_h5ad(path)
    return path


def train(folder, study, *options, **how):
    path = save(study, folder / "reference.h5ad")
    model = folder / "model.h5"
    return cellarbor("train", path, "--label-key", "label", "-o", model, "--force", *options, **how)


def annotate(folder, model, *studies, options=(), **how):
    paths = [save(study, folder / f"query{at}.h5ad") for at, study in enumerate(studies)]
    out = folder / "out"
    done = cellarbor("annotate", *paths, "--model", model, "-o", out, "--force", *options, **how)
    return done if how.get("status") else anndata.read_h5ad(out / "cells.h5ad")


def accuracy(found, study):
    return np.mean(found.obs["best_label"].to_numpy(str) == study.obs["label"].to_numpy(str))


def record_of(model):
    with h5py.File(model) as file:
        return json.loads(file["record"][0])


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """Its heads are trained far from where they start."""
    folder = tmp_path_factory.mktemp("model")
    train(folder, make_study(900, 1), *SMALL, "--learning-rate", 0.5, "--patience", 0)
    return folder / "model.h5"


def test_outputs(tmp_path, model):
    query = make_study(300, 2)
    query.X = sparse.csr_matrix(query.X.toarray() * (np.arange(300) != 5)[:, None])
    found = annotate(tmp_path, model, query)
    assert accuracy(found, query) > 0.97
    rows = read_table(tmp_path / "out" / "labels.tsv")
    columns = ["label", "best_label", "confidence", "novelty", "reason", "group", "shift"]
    assert list(rows[0]) == ["cell", "batch", *columns]
    assert [row["cell"] for row in rows] == list(query.obs_names)
    probabilities, labels = found.obsm["probabilities"], found.uns["probabilities_columns"]
    assert sorted(labels) == sorted(LABELS)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-5)
    np.testing.assert_allclose(probabilities[5], 0.2)
    for row, own in zip(rows, probabilities, strict=True):
        assert row["best_label"] == labels[own.argmax()]
        is_sure = own.max() >= 1 / 3 and float(row["novelty"]) <= 1
        assert row["label"] == (row["best_label"] if is_sure else "unknown")
        assert 0 <= float(row["confidence"]) <= own.max() + 1e-4
    assert (rows[5]["reason"], rows[5]["confidence"], rows[5]["shift"]) == ("empty", "0", "")
    assert json.loads((tmp_path / "out" / "run.json").read_text())["cells_without_counts"] == 1


def predict_from_file(model, query):
    """What docs/formats.md says that a model file means."""
    with h5py.File(model) as file:
        part = {name: data[()] for name, data in file["members"].items()}
        shrinkage = file["members"].attrs["shrinkage"]
        genes, shares = file["genes"].asstr()[()], file["gene_shares"][()]
        screened = file["screened"][()]
    counts = query.to_df().reindex(columns=genes).to_numpy(float)
    has = ~np.isnan(counts[0])
    values = np.log1p(counts / np.nansum(counts, axis=1, keepdims=True) * 1e4 * shares[has].sum())
    types = part["counts"].shape[1]
    votes, weights = np.zeros((len(counts), types)), np.zeros(types)
    for member, own in enumerate(screened[part["genes"]]):
        kept = has[own]
        if not kept.any():
            continue
        lower = np.zeros((len(own), len(own)))
        lower[np.tril_indices(len(own))] = part["covariances"][member]
        pooled = (lower + np.tril(lower, -1).T)[np.ix_(kept, kept)]
        sphere = np.eye(kept.sum()) * pooled.diagonal().mean()
        priors = part["counts"][member] / part["counts"][member].sum()
        means = part["means"][member].reshape(types, -1)[:, kept]
        apart = means - priors @ means
        slopes = np.linalg.solve((1 - shrinkage) * pooled + shrinkage * sphere, apart.T)
        scores = (values[:, own[kept]] - priors @ means) @ slopes / part["spreads"][member]
        head = part["heads"][member].reshape(types, -1)
        offsets = np.log(priors) - np.diag(apart @ slopes) / 2
        logits = scores @ head[:, 2:].T + head[:, 1] + offsets
        votes += np.exp(head[:, 0]) * special.softmax(logits, axis=1)
        weights += np.exp(head[:, 0])
    return votes / weights / np.sum(votes / weights, axis=1, keepdims=True)


def test_each_file_gets_exact_members_on_its_own_genes(tmp_path, model):
    with h5py.File(model) as file:
        first_member = file["screened"][()][file["members/genes"][0]]
    whole = make_study(100, 3)
    queries = [whole, make_study(90, 4)[:, ::-2], whole[:1, np.delete(range(GENES), first_member)]]
    found = annotate(tmp_path, model, *queries)
    want = np.vstack([predict_from_file(model, query) for query in queries])
    np.testing.assert_allclose(found.obsm["probabilities"], want, atol=1e-4)


@pytest.mark.parametrize("step", [2, 5])
def test_trained_heads_cope_with_missing_genes(tmp_path, model, step):
    query = make_study(1000, 5)[:, ::step]
    train(tmp_path, make_study(900, 1), *SMALL, "--epochs", 0)
    untrained = accuracy(annotate(tmp_path, tmp_path / "model.h5", query), query)
    assert accuracy(annotate(tmp_path, model, query), query) >= max(0.85, untrained - 0.02)


def test_training_lowers_the_loss_and_keeps_the_best_epoch(tmp_path, model):
    swarm = record_of(model)["swarm"]
    losses = [epoch["held_out_loss"] for epoch in swarm["epochs"]]
    assert len(losses) == 101
    assert losses[swarm["kept_epoch"]] == min(losses) < losses[0]
    assert swarm["epochs"][-1]["training_loss"] < swarm["epochs"][1]["training_loss"]

    train(tmp_path, make_study(900, 1), *SMALL, "--learning-rate", 1000, "--patience", 2)
    swarm = record_of(tmp_path / "model.h5")["swarm"]
    assert (swarm["kept_epoch"], len(swarm["epochs"])) == (0, 3)
    with h5py.File(tmp_path / "model.h5") as file:
        assert not file["members/heads"][()].reshape(-1, 2 + len(LABELS))[:, :2].any()


@pytest.mark.parametrize("options", [SMALL, ("--preset", "scsorterdl", "--epochs", 5)])
def test_ranks_and_threads_agree(tmp_path, options):
    reference, queries = make_study(1100, 6), (make_study(300, 7), make_study(300, 8)[:, ::2])
    results = []
    for ranks, threads in [(0, 1), (0, 2), (2, 1), (3, 1)]:
        train(tmp_path, reference, *options, "--threads", threads, ranks=ranks)
        how = {"options": ("--threads", threads), "ranks": ranks}
        results.append(annotate(tmp_path, tmp_path / "model.h5", *queries, **how))
    for other in results[1:]:
        assert list(other.obs["label"]) == list(results[0].obs["label"])
        np.testing.assert_allclose(
            other.obsm["probabilities"], results[0].obsm["probabilities"], atol=1e-6
        )


def test_unusable_cells_take_no_part_and_weak_labels_are_flagged(tmp_path):
    study = make_study(300, 9)
    labels = study.obs["label"].cat.add_categories(["alone", "empty", "unused"])
    labels.iloc[:3] = [np.nan, "alone", "empty"]
    study.obs["label"] = labels
    study.X = sparse.csr_matrix(study.X.toarray() * (np.arange(300) != 2)[:, None])
    done = train(tmp_path, study, *SMALL, "--held-out", 0, "--minibatch", 297, "--epochs", 3)
    assert "weak labels, with fewer than 20 cells: 'alone'" in done.stderr
    assert "'empty' is left out" in done.stderr
    record = record_of(tmp_path / "model.h5")
    assert record["unused_cells"] == {"without_label": 1, "without_counts": 1}
    assert record["swarm"]["head_cells"] == 298
    found = annotate(tmp_path, tmp_path / "model.h5", study)
    assert sorted(found.uns["probabilities_columns"]) == sorted([*LABELS, "alone"])
    assert np.isfinite(found.obsm["probabilities"]).all()
    assert accuracy(found, study) > 0.95


def test_fewer_cells_and_members_than_ranks(tmp_path):
    study = make_study(2, 10)
    study.obs["label"] = pd.Categorical(["a", "b"])
    train(tmp_path, study, "--members", 2, "--member-folds", 1, ranks=3)
    assert accuracy(annotate(tmp_path, tmp_path / "model.h5", study, ranks=3), study) == 1
    train(tmp_path, study)
    assert accuracy(annotate(tmp_path, tmp_path / "model.h5", study), study) == 1


def test_many_labels_get_diagonal_heads(tmp_path):
    train(tmp_path, make_study(3000, 11, types=120), "--members", 32, "--head-cells", 1000)
    with h5py.File(tmp_path / "model.h5") as file:
        assert file["members/heads"].shape == (32, 120 * 3)
    query = make_study(300, 12, types=120)
    assert accuracy(annotate(tmp_path, tmp_path / "model.h5", query), query) > 0.9


def test_references_that_teach_nothing_are_refused(tmp_path):
    study = make_study(40, 13)
    same = study.copy()
    same.X = sparse.csr_matrix(np.tile(study.X[0].toarray(), (40, 1)))
    assert "no gene differs" in train(tmp_path, same, status=1).stderr
    study.obs["label"] = pd.Categorical(["only"] * 40)
    assert "finds 1 ('only')" in train(tmp_path, study, status=1, ranks=2).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["reference.h5ad"]


def test_a_query_with_too_few_genes_is_refused(tmp_path, model):
    done = annotate(tmp_path, model, make_study(30, 14), make_study(30, 15)[:, :15], status=1)
    assert "query1.h5ad: has only" in done.stderr
    assert not (tmp_path / "out").exists()


def replace(file, name, change):
    values = change(file[name][()])
    del file[name]
    file[name] = values


DAMAGE = {
    "not a cellarbor model": lambda file: file.attrs.pop("format"),
    "format version 3": lambda file: file.attrs.modify("format_version", 3),
    "profiles": lambda file: replace(file, "profiles/means", lambda old: old[1:]),
    "'errors' is out": lambda file: replace(file, "profiles/errors", lambda old: old * np.nan),
    "depth": lambda file: file["profiles"].attrs.modify("depth", 0.0),
    "means": lambda file: file.pop("members/means"),
    "wrong shape": lambda file: replace(file, "members/covariances", lambda old: old[:, 1:]),
    "sizes disagree": lambda file: replace(file, "members/heads", lambda old: old[1:]),
    "screened gene is out": lambda file: replace(file, "screened", lambda old: old + GENES),
    "member's gene is out": lambda file: replace(file, "members/genes", lambda old: old - 5),
    "value is out of range": lambda file: replace(file, "members/heads", lambda old: old * np.nan),
    "count or spread": lambda file: replace(file, "members/spreads", lambda old: old * 0),
    "shrinkage": lambda file: file["members"].attrs.modify("shrinkage", 3.0),
    "number of cells": lambda file: replace(file, "label_cells", lambda old: old + 2**62),
    "label_cells": lambda file: replace(file, "labels", lambda old: old[1:]),
}


@pytest.mark.parametrize("message", DAMAGE)
def test_a_damaged_model_is_refused(tmp_path, model, message):
    damaged = shutil.copy(model, tmp_path / "bad.h5")
    with h5py.File(damaged, "r+") as file:
        DAMAGE[message](file)
    append_checksum(damaged)
    said = annotate(tmp_path, damaged, make_study(5, 16), status=1).stderr
    assert "bad.h5" in said
    assert message in said.replace(str(tmp_path), "")


@pytest.mark.parametrize("kept", [0, 100, 100000])
def test_a_truncated_model_is_refused(tmp_path, model, kept):
    (tmp_path / "cut.h5").write_bytes(model.read_bytes()[:kept])
    done = annotate(tmp_path, tmp_path / "cut.h5", make_study(5, 17), status=1, ranks=2)
    assert done.stderr.count("cut.h5") == 1


def test_members_cover_many_genes_evenly(tmp_path):
    counts = np.random.default_rng(18).poisson(2, (60, 3300)).astype(np.float32)
    study = anndata.AnnData(counts, obs=make_study(60, 18).obs)
    train(tmp_path, study, "--genes-per-type", 3300, "--epochs", 0)
    with h5py.File(tmp_path / "model.h5") as file:
        genes = file["members/genes"][()]
    assert (np.diff(genes) > 0).all()
    assert len(np.unique(genes)) > 0.99 * 3300
    assert np.abs(genes.mean(axis=1) - 1650).max() < 300
    assert accuracy(annotate(tmp_path, tmp_path / "model.h5", study), study) == 1
