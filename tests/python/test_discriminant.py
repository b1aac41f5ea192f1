"""The default model: its file, adapting, novelty and calibration."""

import json
import shutil

import h5py
import numpy as np
import pytest
from harness import append_checksum
from scipy import spatial, special
from studies import study
from test_annotate import accuracy, annotate, replace, train

GENES = 200
RANDOM = np.random.default_rng(0)
BASE = RANDOM.gamma(0.8, 2, GENES) + 0.05
TYPES = RANDOM.normal(0, 0.35, (6, GENES))
PLATFORMS = RANDOM.normal(0, 0.3, (2, GENES))


def draw(log_folds, labels, seed, **obs):
    counts = np.random.default_rng(seed).poisson(BASE * np.exp(log_folds))
    return study(counts.astype(np.float32), label=[f"t{label}" for label in labels], **obs)


def cells_of(kinds, each, seed, shift=0, apart=1.0):
    labels = np.repeat(kinds, each)
    return draw(apart * TYPES[labels] + shift, labels, seed)


def biased_towards(kind):
    """A platform on which every cell looks somewhat like that type."""
    return 0.7 * TYPES[kind] + PLATFORMS[0]


def strengths(folder):
    record = json.loads((folder / "out" / "run.json").read_text())
    return {batch["batch"]: batch["strength"] for batch in record["adapted"]}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("discriminant")
    train(folder, cells_of(range(5), 120, 1))
    return folder / "model.h5"


def predict_from_file(model, query):
    """What docs/formats.md says that a model file means, with a dense covariance."""
    with h5py.File(model) as file:
        part = {name: data[()].astype(float) for name, data in file["discriminant"].items()}
        genes, shares = file["genes"].asstr()[()], file["gene_shares"][()]
        own = file["screened"][()][file["discriminant/genes"][()]]
    counts = query.to_df().reindex(columns=genes).to_numpy(float)
    total = 1e4 * shares[~np.isnan(counts[0])].sum()
    values = np.log1p(counts / np.nansum(counts, axis=1, keepdims=True) * total)[:, own]
    has = ~np.isnan(values[0])
    cells = values[:, has] / np.linalg.norm(values[:, has], axis=1, keepdims=True)
    squares = part["means"] ** 2 + part["variances"]
    growths = (squares.sum(axis=1) + 1e-3) / (squares[:, has].sum(axis=1) + 1e-3)
    means = part["means"][:, has] * np.sqrt(growths)[:, None]
    growth = np.average(growths, weights=part["counts"])
    variances, factors = growth * part["variances"][has], part["factors"][:, has]
    covariance = 0.3 * (growth * factors.T @ factors + np.diag(variances))
    covariance += 0.7 * np.diag(0.7 * variances + 0.3 * variances.mean())
    distances = spatial.distance.cdist(cells, means, "mahalanobis", VI=np.linalg.inv(covariance))
    scores = (variances / covariance.diagonal()).sum() / (4 * part["counts"]) - distances**2 / 2
    head = part["heads"][int(has.mean() >= 0.95)]
    places = cells @ part["axes"][:, has].T
    votes = np.exp(-(spatial.distance.cdist(places, part["landmarks"]) ** 2)) @ part["votes"].T
    return special.softmax(head[0] * scores + head[1] * votes + has.mean() * head[2:], axis=1)


def test_each_file_is_labelled_exactly_on_its_own_genes(tmp_path):
    train(tmp_path, cells_of(range(5), 60, 2, apart=0.4))
    whole = cells_of(range(5), 20, 3, apart=0.4)
    queries = [whole, whole[:, ::-2], whole[:1, 3:]]
    found = annotate(tmp_path, tmp_path / "model.h5", *queries, options=["--no-adapt"])
    want = np.vstack([predict_from_file(tmp_path / "model.h5", query) for query in queries])
    assert np.median(want.max(axis=1)) < 0.99
    np.testing.assert_allclose(found.obsm["probabilities"], want, atol=1e-3)


def test_each_batch_that_differs_is_adapted_to(tmp_path, model):
    shifts = (biased_towards(0), 0, biased_towards(1))
    queries = [cells_of(range(5), 80, 4 + at, shift) for at, shift in enumerate(shifts)]
    alone = annotate(tmp_path, model, *queries, options=["--no-adapt"])
    found = annotate(tmp_path, model, *queries)
    assert strengths(tmp_path) == pytest.approx({"query0": 0.8, "query1": 0, "query2": 0.8})
    assert accuracy(alone[:400], queries[0]) < 0.9
    for at, query in enumerate(queries):
        assert accuracy(found[400 * at : 400 * (at + 1)], query) > 0.97


def test_one_type_is_not_adapted_to_and_one_cell_is_labelled_alone(tmp_path, model):
    query = cells_of([2], 300, 7, 0.9 * TYPES[0] + PLATFORMS[0])
    alone = annotate(tmp_path, model, query, query[:1], options=["--no-adapt"])
    found = annotate(tmp_path, model, query, query[:1])
    assert strengths(tmp_path) == {"query0": 0, "query1": 0}
    assert 0.2 < accuracy(alone[:300], query) <= accuracy(found[:300], query) + 0.02
    last = [cells.obsm["probabilities"][-1] for cells in (found, alone)]
    np.testing.assert_allclose(*last, atol=1e-5)


@pytest.mark.parametrize("shift", [0, PLATFORMS[1]], ids=["same platform", "other platform"])
def test_a_new_type_is_unknown(tmp_path, model, shift):
    query = cells_of(range(6), 80, 8, shift)
    found = annotate(tmp_path, model, query).obs
    is_new = (query.obs["label"] == "t5").to_numpy()
    assert np.mean(found["label"][is_new] == "unknown") > 0.85
    assert np.mean(found["label"][~is_new] == "unknown") < 0.05


def test_confidence_is_the_chance_of_being_right(tmp_path):
    train(tmp_path, cells_of(range(5), 200, 9, apart=0.35))
    query = cells_of(range(5), 600, 10, apart=0.35)
    found = annotate(tmp_path, tmp_path / "model.h5", query)
    cells = found.obs.assign(probability=found.obsm["probabilities"].max(axis=1))
    hits = cells["best_label"].to_numpy(str) == query.obs["label"].values
    assert 0.5 < cells["confidence"].mean() < 0.9
    # Confidence also allows for new types, which no evidence could rule out among types so alike.
    for name, most in ("probability", 0.04), ("confidence", 0.08):
        excess = cells[name] - hits
        assert excess.groupby(cells[name] // 0.1).sum().abs().sum() / len(cells) < most


def test_types_that_no_plane_parts(tmp_path):
    """The best plane gets three corners of the four."""
    corners = np.random.default_rng(11).choice([-1, 1], (900, 2))
    cells = draw(corners @ TYPES[:2], corners.prod(axis=1), 12)
    train(tmp_path, cells[:600])
    assert accuracy(annotate(tmp_path, tmp_path / "model.h5", cells[600:]), cells[600:]) > 0.75


def two_studies(seed):
    """Each alone has one of two types that differ less than the studies do."""
    labels, batches = np.repeat([0, 1, 2, 0, 1, 3], 150), np.repeat([0, 1], 450)
    folds = np.array([*TYPES[:3], TYPES[2] + 0.5 * TYPES[3]])
    return draw(folds[labels] + 2 * PLATFORMS[batches], labels, seed, study=batches.astype(str))


def test_a_type_of_one_study_does_not_keep_that_studys_effect(tmp_path):
    train(tmp_path, two_studies(13), "--batch-key", "study")
    with h5py.File(tmp_path / "model.h5") as file:
        means = dict(zip(file["labels"].asstr(), file["discriminant/means"], strict=True))
        platforms = (PLATFORMS[0] - PLATFORMS[1])[file["screened"]]
    assert abs(np.corrcoef(means["t2"] - means["t3"], platforms)[0, 1]) < 0.4


def test_ranks_and_threads_agree(tmp_path):
    reference, results = two_studies(14), []
    queries = cells_of(range(3), 110, 15, PLATFORMS[0]), cells_of(range(3), 90, 16)[:, ::2]
    for ranks, threads in [(0, 1), (0, 2), (3, 1)]:
        train(tmp_path, reference, "--batch-key", "study", "--threads", threads, ranks=ranks)
        how = {"options": ("--threads", threads), "ranks": ranks}
        results.append(annotate(tmp_path, tmp_path / "model.h5", *queries, **how))
        assert strengths(tmp_path)["query0"] > 0
    for other in results[1:]:
        assert list(other.obs["label"]) == list(results[0].obs["label"])
        np.testing.assert_allclose(other.obs["novelty"], results[0].obs["novelty"], rtol=1e-4)
        np.testing.assert_allclose(
            other.obsm["probabilities"], results[0].obsm["probabilities"], atol=1e-5
        )


def test_ranks_agree_on_batches_that_they_all_have_cells_of(tmp_path, model):
    """Two batches are adapted to, one is all of a new type, and one is too small."""
    batch = np.random.default_rng(18).permutation(np.repeat(range(4), [300, 300, 150, 18]))
    labels = np.where(batch == 2, 5, np.arange(len(batch)) % 4)
    shifts = np.array([*PLATFORMS, 0 * BASE, 0 * BASE])
    query = draw(TYPES[labels] + shifts[batch], labels, 19, batch=[f"b{at}" for at in batch])
    results = []
    for ranks in 0, 3:
        how = {"options": ("--batch-key", "batch"), "ranks": ranks}
        results.append(annotate(tmp_path, model, query, **how))
        assert {name for name, found in strengths(tmp_path).items() if found} == {"b0", "b1"}
    one, three = results
    assert list(three.obs["label"]) == list(one.obs["label"])
    np.testing.assert_allclose(three.obs["novelty"], one.obs["novelty"], rtol=1e-4)
    np.testing.assert_allclose(three.obsm["probabilities"], one.obsm["probabilities"], atol=1e-5)


def test_ranks_agree_when_some_have_no_genes_or_cells(tmp_path):
    reference, models = cells_of(range(3), 20, 17), []
    for ranks in 0, 3:
        train(tmp_path, reference, "--discriminant-genes", 2, ranks=ranks)
        with h5py.File(tmp_path / "model.h5") as file:
            models.append({name: part[()] for name, part in file["discriminant"].items()})
    assert models[0]["means"].shape == (3, 2)
    for name, expected in models[0].items():
        np.testing.assert_allclose(models[1][name], expected, rtol=1e-4, atol=1e-5, err_msg=name)


def test_cells_that_do_not_vary_within_their_types(tmp_path):
    cells = cells_of(range(3), 1, 17)[np.repeat(range(3), 60)].copy()
    cells.obs_names_make_unique()
    train(tmp_path, cells)
    found = annotate(tmp_path, tmp_path / "model.h5", cells)
    assert list(found.obs["label"]) == list(cells.obs["label"])


@pytest.mark.parametrize("name", ["variances", "factors", "axes", "landmarks", "votes", "heads"])
@pytest.mark.parametrize("change", [lambda old: old[1:], lambda old: old * np.nan])
def test_a_damaged_part_is_refused(tmp_path, model, name, change):
    damaged = shutil.copy(model, tmp_path / "bad.h5")
    with h5py.File(damaged, "r+") as file:
        replace(file, f"discriminant/{name}", change)
    append_checksum(damaged)
    assert "bad.h5" in annotate(tmp_path, damaged, cells_of([0], 5, 18), status=1).stderr
