"""The leaf that `atlas` and `graft` give each cell, and their doubts about its label."""

import json

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from harness import cellarbor
from scipy import sparse
from test_harmonize import STUDIES, make_cells, save

CELLS_A_LEAF = 60


def true_leaves(studies):
    return [leaf for study in studies for leaf in "".join(STUDIES[study]) * CELLS_A_LEAF]


@pytest.fixture(scope="module")
def parts():
    return make_cells(cells_a_leaf=CELLS_A_LEAF)


def read_cells(folder):
    return pd.read_csv(folder / "labels.tsv", sep="\t")


def atlas(parts, folder, *options, **how):
    folder.mkdir(exist_ok=True)
    common = ["--label-key", "type", "--embedding", "X_true", "-o", folder / "atlas"]
    cellarbor("atlas", *save(parts, folder), *common, *options, **how)
    return read_cells(folder / "atlas")


def with_swaps(parts):
    random = np.random.default_rng(1)
    parts = {study: part.copy() for study, part in parts.items()}
    for study, part in parts.items():
        labels = part.obs["type"].to_numpy(object).copy()
        for cell in random.choice(len(labels), len(labels) // 20, replace=False):
            labels[cell] = random.choice([x for x in STUDIES[study] if x != labels[cell]])
        part.obs["type"] = labels
    return parts


def test_coarse_cells_get_their_true_leaves(parts, tmp_path):
    cells = atlas(parts, tmp_path)
    assert (cells["leaf"] == true_leaves(STUDIES)).mean() > 0.99
    assert (cells["leaf_confidence"][cells["label"].str.len() == 1] == 1).all()
    assert cells["leaf_confidence"].median() > 0.9
    assert (cells["doubted"] == "no").all()


@pytest.mark.parametrize("fitted", [0, 600])
def test_swapped_labels_are_flagged(parts, tmp_path, fitted):
    cells = atlas(with_swaps(parts), tmp_path, "--fit-cells", fitted)
    truth = np.array(true_leaves(STUDIES))
    is_swap = np.array(
        [leaf not in label for leaf, label in zip(truth, cells["label"], strict=True)]
    )
    flagged = (cells["doubted"] == "yes").to_numpy()
    assert flagged[is_swap].mean() > 0.9 and is_swap[flagged].mean() > 0.9
    assert (flagged == (cells["doubt"] > 0.5)).all()
    assert (cells["best_label"] == truth).mean() > 0.98
    assert all(leaf in label for leaf, label in zip(cells["leaf"], cells["label"], strict=True))
    assert json.loads((tmp_path / "atlas/run.json").read_text())["doubted_cells"] == flagged.sum()


@pytest.mark.parametrize("count", [9, 18])
def test_cells_of_one_type_under_another_s_label_are_flagged(parts, tmp_path, count):
    fine = parts["fine"].copy()
    strays = np.flatnonzero(fine.obs["type"] == "g")[:count]
    fine.obs.loc[fine.obs_names[strays], "type"] = "h"
    cells = atlas({"fine": fine, "middle": parts["middle"]}, tmp_path)
    flagged = set(np.flatnonzero(cells["doubted"] == "yes"))
    assert flagged <= set(strays) and len(flagged) >= 0.8 * count


def test_ranks_change_no_leaf(parts, tmp_path):
    found = [
        atlas(with_swaps(parts), tmp_path / str(ranks), "--fit-cells", 600, ranks=ranks)
        for ranks in (0, 2)
    ]
    pd.testing.assert_frame_equal(*found, atol=1e-3)


def test_no_cell_vouches_for_itself(parts, tmp_path):
    """Only a model that has seen a cell can tell which of two arbitrary halves it is in."""
    fine = parts["fine"].copy()
    halves = (fine.obs["type"] == "h").to_numpy()
    labels = fine.obs["type"].to_numpy(object).copy()
    labels[halves] = ["h1", "h2"] * (CELLS_A_LEAF // 2)
    fine.obs["type"] = labels
    rules = tmp_path / "rules.csv"
    rules.write_text("batch_a,label_a,relation,batch_b,label_b\nfine,h1,apart,fine,h2\n")
    given = {"fine": fine, "middle": parts["middle"]}
    cells = atlas(given, tmp_path, "--constraints", rules)[: fine.n_obs][halves]
    model = ["--model", tmp_path / "atlas/model.h5", "--no-adapt"]
    cellarbor("annotate", tmp_path / "fine.h5ad", *model, "-o", tmp_path / "seen")
    assert (read_cells(tmp_path / "seen")["best_label"][halves] == labels[halves]).mean() > 0.8
    assert (cells["best_label"] == cells["label"]).mean() < 0.7
    assert (cells["doubted"] == "no").all()


def test_cells_that_take_no_part(parts, tmp_path):
    middle = parts["middle"].copy()
    middle.obs["type"] = [None, "doublet", *middle.obs["type"][2:]]
    middle.X = middle.X.multiply(np.arange(middle.n_obs)[:, None] != 2).tocsr()
    given = {"middle": middle, "fine": parts["fine"]}
    cells = atlas(given, tmp_path / "with", "--ignore-label", "doublet")
    assert cells["leaf"][0] == "a" and pd.isna(cells["doubted"][0])
    assert cells[["leaf", "doubt", "doubted", "best_label"]][1:3].isna().all(axis=None)
    assert "leaf" not in atlas(given, tmp_path / "none", "--no-leaves")


def test_a_graft_takes_its_new_cells_to_the_leaves(parts, tmp_path):
    old = atlas({study: parts[study] for study in ("middle", "fine")}, tmp_path)
    files = save({"coarse": parts["coarse"]}, tmp_path)
    cellarbor("graft", *files, "--atlas", tmp_path / "atlas", "-o", tmp_path / "new")
    leaves = read_cells(tmp_path / "new")["leaf"]
    assert leaves[: len(old)].isna().all()
    assert (leaves[len(old) :] == true_leaves(["coarse"])).mean() > 0.99


def test_cells_that_fit_no_leaf_stay_in_their_lineage(tmp_path):
    studies = {"wide": ["abh", "cd", "g"], "fine": ["a", "b", "c", "d", "g"]}
    rules = tmp_path / "rules.csv"
    rows = [f"fine,{leaf},nested,wide,abh" for leaf in "ab"]
    rules.write_text("\n".join(["batch_a,label_a,relation,batch_b,label_b", *rows]))
    cells = atlas(make_cells(studies, CELLS_A_LEAF), tmp_path, "--constraints", rules)
    strangers = cells[np.array(list("abhcdg" * CELLS_A_LEAF + "abcdg" * CELLS_A_LEAF)) == "h"]
    assert (strangers["leaf"] == "abh").mean() > 0.9 and (strangers["doubted"] == "no").all()
    assert strangers["leaf_confidence"].median() > 0.9
    assert (strangers["best_label"] == "abh").mean() > 0.9


def test_a_node_with_one_child_is_the_leaf_of_its_own_cells(parts, tmp_path):
    fine = parts["fine"].copy()
    kinds = fine.obs["type"].to_numpy(str)
    fine.obs["lineage"] = np.where(np.isin(kinds, ["a", "b"]), "B", kinds)
    fine.obs["type"] = np.where(kinds == "a", "B", kinds)
    options = ["--label-key", "lineage,type", "-o", tmp_path / "atlas"]
    cellarbor("atlas", *save({"fine": fine}, tmp_path), *options)
    cells = read_cells(tmp_path / "atlas")
    for column in "leaf", "best_label":
        assert np.mean(cells[column][kinds == "a"] == "B") > 0.95
        assert np.mean(cells[column][kinds == "b"] == "b") > 0.95


def test_cells_that_only_look_new_keep_their_leaves(tmp_path):
    """Half of a coarse label's cells have genes raised that tell no types apart."""
    parts = make_cells({"wide": ["ab", "cd", "g"], "fine": [*"abcdg"]}, 2 * CELLS_A_LEAF)
    truth = np.array(list("abcdg" * 2 * CELLS_A_LEAF))
    is_odd = np.isin(truth, ["a", "b"]) & (np.arange(len(truth)) % 2 == 0)
    counts = parts["wide"].X.toarray()
    counts[:, ::5] += np.random.default_rng(0).poisson(20 * is_odd[:, None], counts[:, ::5].shape)
    parts["wide"].X = sparse.csr_matrix(counts)
    leaves = atlas(parts, tmp_path)["leaf"][: len(truth)]
    with h5py.File(tmp_path / "atlas/model.h5") as model:
        assert "ab" in model["labels"].asstr()[()]
    assert np.mean(leaves[is_odd] == truth[is_odd]) > 0.9


def test_excluded_cells_change_no_doubt_in_a_large_study(tmp_path):
    """Only some of its cells serve as decoys."""
    parts = with_swaps(make_cells(cells_a_leaf=600))
    del parts["middle"]
    clean = atlas(parts, tmp_path / "clean")
    for study, part in parts.items():
        parts[study] = anndata.concat([part[:3000], part], index_unique="-")
        parts[study].obs["use"] = np.arange(parts[study].n_obs) >= 3000
    mixed = atlas(parts, tmp_path / "mixed", "--where", "use=True")
    assert clean["doubt"].between(0.01, 0.99).sum() > 20
    np.testing.assert_allclose(mixed["doubt"][mixed["excluded"].isna()], clean["doubt"], atol=2e-3)
