"""Models of so many types that they form families."""

import json
import shutil

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from fault_check import Job, contents
from harness import append_checksum, cellarbor, read_table
from report_page import Page
from scipy import sparse
from studies import save, study
from test_interruption import stop_again_and_again

GENES, LINEAGES = 700, 12


class World:
    """Types in lineages. Each type raises a few genes of its own."""

    def __init__(self, types, rise=1.6):
        random = np.random.default_rng(types)
        self.types = types
        self.lineage_of = np.arange(types) % LINEAGES
        lineages = random.normal(0, 1.5, (LINEAGES, GENES)) * (
            random.random((LINEAGES, GENES)) < 0.2
        )
        own = rise * (random.random((types, GENES)) < 0.03)
        self.logs = random.normal(-0.5, 0.8, GENES) + lineages[self.lineage_of] + own

    def draw(self, kinds, seed, shift=0):
        counts = np.random.default_rng(seed).poisson(np.exp(self.logs[kinds] + shift))
        return study(
            counts.astype(np.float32),
            type=[f"t{kind}" for kind in kinds],
            lineage=[f"l{lineage}" for lineage in self.lineage_of[kinds]],
        )

    def each(self, count, seed, **more):
        return self.draw(np.repeat(np.arange(self.types), count), seed, **more)


WORLD = World(300)


def train(cells, folder, *options, **how):
    path = save(cells, folder / "reference.h5ad")
    options = options or ("--label-key", "type")
    return cellarbor("train", path, *options, "-o", folder / "model.h5", "--force", **how)


def annotate(cells, model, folder, *options, **how):
    path = save(cells, folder / "query.h5ad")
    cellarbor("annotate", path, "--model", model, *options, "-o", folder / "out", "--force", **how)
    return anndata.read_h5ad(folder / "out/cells.h5ad")


def right(found, query, column="best_label"):
    return (found.obs[column].astype(str).to_numpy() == query.obs["type"].to_numpy()).mean()


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("families")
    assert "families" in train(WORLD.each(21, 1), folder).stderr
    return folder / "model.h5"


def test_cells_of_another_platform_get_their_types(model, tmp_path):
    query = WORLD.each(4, 2, shift=np.random.default_rng(5).normal(0, 0.3, GENES))
    found = annotate(query, model, tmp_path)
    assert right(found, query) > 0.97 and right(found, query, "label") > 0.93
    probabilities = found.obsm["probabilities"]
    assert probabilities.shape == (query.n_obs, WORLD.types)
    np.testing.assert_allclose(probabilities.sum(1), 1, atol=1e-5)
    likeliest = found.uns["probabilities_columns"][probabilities.argmax(1)]
    assert list(likeliest) == list(found.obs["best_label"])
    counts = pd.DataFrame(read_table(tmp_path / "out/counts.tsv")).astype({"cells": int})
    assert {*counts.groupby("level")["cells"].sum()} == {query.n_obs}


def test_a_query_of_one_lineage_or_of_half_the_genes_is_labelled(model, tmp_path):
    query = WORLD.draw(np.repeat(np.flatnonzero(WORLD.lineage_of == 3), 20), 3)
    assert right(annotate(query, model, tmp_path), query, "label") > 0.93
    query = WORLD.each(2, 4)[:, ::2].copy()
    assert right(annotate(query, model, tmp_path, "--no-adapt"), query) > 0.85


def test_a_new_lineage_is_unknown(model, tmp_path):
    other = World(24).draw(np.zeros(150, int), 5)
    query = anndata.concat([WORLD.each(3, 6), other], index_unique="-")
    unknown = annotate(query, model, tmp_path).obs["label"] == "unknown"
    assert unknown[-150:].mean() > 0.95 and unknown[:-150].mean() < 0.03


def test_ranks_change_neither_the_model_nor_the_labels(model, tmp_path):
    train(WORLD.each(21, 1), tmp_path, ranks=3)
    with h5py.File(model) as one, h5py.File(tmp_path / "model.h5") as three:
        for name in "screened", "families/family_of", "families/7/types", "families/7/genes":
            np.testing.assert_array_equal(one[name], three[name])
    query = WORLD.each(3, 7)
    alone = annotate(query, model, tmp_path)
    together = annotate(query, tmp_path / "model.h5", tmp_path, ranks=2)
    assert list(alone.obs["label"]) == list(together.obs["label"])
    np.testing.assert_allclose(
        alone.obsm["probabilities"], together.obsm["probabilities"], atol=1e-3
    )


def test_types_that_do_not_differ_share_their_probability(tmp_path):
    reference = WORLD.each(1, 8)
    twins = anndata.concat([reference[:1]] * 40, index_unique="-")
    twins.obs["type"] = [f"twin{n}" for n in range(40)]
    train(anndata.concat([reference[1:], twins]), tmp_path)
    found = annotate(reference[:1].copy(), tmp_path / "model.h5", tmp_path)
    is_twin = np.char.startswith(found.uns["probabilities_columns"].astype(str), "twin")
    probabilities = found.obsm["probabilities"][0]
    assert probabilities[is_twin].sum() > 0.9 and probabilities.max() < 0.3


@pytest.mark.parametrize("types", [250, 300])
def test_small_types_do_not_take_the_cells_of_large_ones(tmp_path, types):
    world, random = World(types, rise=1), np.random.default_rng(0)
    shares = random.lognormal(0, 1.2, world.types)
    kinds = random.choice(world.types, 14000, p=shares / shares.sum())
    train(world.draw(np.r_[np.arange(world.types), kinds[:12000]], 1), tmp_path)
    query = world.draw(kinds[12000:], 2)
    assert right(annotate(query, tmp_path / "model.h5", tmp_path, "--no-report"), query) > 0.78


def test_types_of_one_cell_do_not_make_wrong_labels_certain(tmp_path):
    train(WORLD.each(1, 1), tmp_path)
    query = WORLD.each(2, 2)
    cells = annotate(query, tmp_path / "model.h5", tmp_path, "--no-report").obs
    is_wrong = cells["best_label"].astype(str).to_numpy() != query.obs["type"].to_numpy()
    assert is_wrong.any() and (cells["confidence"][is_wrong] > 0.95).mean() < 0.2


def test_a_cell_without_counts_has_probabilities_that_add_up(model, tmp_path):
    query = WORLD.each(1, 11)[:60].copy()
    query.X = sparse.vstack([query.X[:-1], sparse.csr_matrix((1, GENES), dtype="f")], "csr")
    found = annotate(query, model, tmp_path, "--no-report")
    assert found.obs["reason"].iloc[-1] == "empty"
    np.testing.assert_allclose(found.obsm["probabilities"].sum(1), 1, atol=1e-5)


def test_labelling_resumes_with_the_same_result(model, tmp_path):
    query = WORLD.each(1, 12)
    files = [str(save(query[:, at:].copy(), tmp_path / f"q{at}.h5ad")) for at in range(3)]
    job = Job(["annotate", *files, f"--model={model}"], tmp_path / "place" / "result")
    unbroken = job.unbroken()
    assert "labelling" in stop_again_and_again(job)
    assert contents(job.output) == unbroken


def test_coarse_cells_get_leaves_and_swapped_ones_are_doubted(tmp_path):
    fine, coarse = WORLD.each(12, 9), WORLD.each(2, 10)
    fine.obs["label"], coarse.obs["label"] = fine.obs["type"], coarse.obs["lineage"]
    swapped = np.arange(0, fine.n_obs, 97)
    fine.obs.loc[fine.obs_names[swapped], "label"] = [f"t{(n // 12 + 5) % 300}" for n in swapped]
    rows = [(f"l{n}", "root", "coarse", f"l{n}") for n in range(LINEAGES)]
    rows += [(f"t{n}", f"l{WORLD.lineage_of[n]}", "fine", f"t{n}") for n in range(WORLD.types)]
    tree = pd.DataFrame(rows, columns=["node", "parent", "batch", "label"])
    tree.to_csv(tmp_path / "tree.tsv", sep="\t", index=False)
    files = save(fine, tmp_path / "fine.h5ad"), save(coarse, tmp_path / "coarse.h5ad")
    options = "--label-key", "label", "--tree", tmp_path / "tree.tsv"
    cellarbor("atlas", *files, *options, "-o", tmp_path / "out")
    cells = pd.DataFrame(read_table(tmp_path / "out/labels.tsv"))
    assert (cells["leaf"][fine.n_obs :].to_numpy() == coarse.obs["type"].to_numpy()).mean() > 0.9
    doubted = cells["doubted"][: fine.n_obs].to_numpy() == "yes"
    assert doubted[swapped].mean() > 0.8 and np.delete(doubted, swapped).mean() < 0.02


def test_inspect_names_a_types_own_genes(model):
    types = json.loads(cellarbor("inspect", model, "--json").stdout)["types"]
    raised = WORLD.logs[:, None] - WORLD.logs[None, :LINEAGES] > 1.5
    hits = [
        raised[kind, WORLD.lineage_of[kind], int(own["genes"][0]["gene"][1:])]
        for own in types
        if (kind := int(own["label"][1:])) >= LINEAGES
    ]
    assert len(types) == WORLD.types and np.mean(hits) > 0.8


@pytest.mark.parametrize(
    ("name", "value"),
    [("family_of", -1), ("family_of", 299), ("3/types", 300), ("3/genes", GENES), ("3/means", 9)],
)
def test_damaged_families_are_refused(model, tmp_path, name, value):
    damaged = shutil.copy(model, tmp_path / "model.h5")
    with h5py.File(damaged, "r+") as file:
        file["families"][name][-1] = value
    append_checksum(damaged)
    assert str(damaged) in cellarbor("inspect", damaged, status=1).stderr


def test_families_of_fewer_types_than_a_cell_lists_are_refused(tmp_path):
    train(WORLD.draw(np.repeat([0, 1], 20), 1), tmp_path)
    with h5py.File(tmp_path / "model.h5", "r+") as file:
        file["families/family_of"] = np.int32([0, 1])
        file["families/0/types"], file["families/1/types"] = np.int32([0]), np.int32([1])
    append_checksum(tmp_path / "model.h5")
    options = "--model", tmp_path / "model.h5", "-o", tmp_path / "out"
    assert (
        "damaged" in cellarbor("annotate", tmp_path / "reference.h5ad", *options, status=1).stderr
    )


@pytest.fixture(scope="module")
def thousands(tmp_path_factory):
    folder, world = tmp_path_factory.mktemp("thousands"), World(3200, rise=3)
    return folder, world, save(world.each(4, 1), folder / "reference.h5ad")


@pytest.mark.parametrize("ranks", [0, 2])
def test_thousands_of_types_have_sparse_probabilities(thousands, tmp_path, ranks):
    folder, world, reference = thousands
    if not (folder / "model.h5").exists():
        cellarbor("train", reference, "--label-key", "type", "-o", folder / "model.h5")
    query = world.draw(np.arange(0, world.types, 4), 2)
    found = annotate(query, folder / "model.h5", tmp_path, "--truth-key", "type", ranks=ranks)
    probabilities = found.obsm["probabilities"]
    assert sparse.issparse(probabilities) and probabilities.has_canonical_format
    assert probabilities.shape == (query.n_obs, world.types) and right(found, query) > 0.85
    likeliest = found.uns["probabilities_columns"][np.ravel(probabilities.argmax(1))]
    assert list(likeliest) == list(found.obs["best_label"])


def test_thousands_of_types_are_evaluated_and_reported(browser, thousands, tmp_path):
    _, world, reference = thousands
    done = cellarbor(
        "evaluate", reference, "--label-key", "type", "--folds", 2, "-o", tmp_path / "out"
    )
    cells = pd.DataFrame(read_table(tmp_path / "out/labels.tsv"))
    wrong = cells[cells["true_label"] != cells["best_label"]].value_counts(
        ["true_label", "best_label"]
    )
    mistakes = read_table(tmp_path / "out/mistakes.tsv")
    assert {(r["true_label"], r["best_label"]): int(r["cells"]) for r in mistakes} == dict(wrong)
    assert int(mistakes[0]["cells"]) == wrong.max() and "commonest mistakes" in done.stdout
    assert f"accuracy: {1 - wrong.sum() / len(cells):.4f}" in done.stdout
    assert len(read_table(tmp_path / "out/types.tsv")) == world.types
    assert not (tmp_path / "out/confusion.tsv").exists()
    with Page(browser, tmp_path / "out") as page:
        assert page.texts("#truth h2")


@pytest.mark.parametrize("dry", [(), ("--dry-run",)])
def test_a_swarm_of_too_many_types_is_refused_before_any_count_is_read(thousands, tmp_path, dry):
    options = "--label-key", "type", "--method", "swarm", "-o", tmp_path / "model.h5"
    said = cellarbor("train", thousands[2], *options, *dry, status=1).stderr
    assert "from 2 to 1000 finest labels" in said and "with counts\n" not in said
