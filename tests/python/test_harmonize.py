"""The harmonize command, on studies whose tree is known."""

import itertools
import json

import anndata
import numpy as np
import pandas as pd
import pytest
from harness import cellarbor, read_table
from scipy import sparse

# A label is the set of leaves that it covers. The leaves a to d are one lineage, e and f another.
STUDIES = {
    "coarse": ["abcd", "ef", "g"],
    "middle": ["ab", "cd", "e", "f", "g"],
    "fine": ["a", "b", "c", "d", "ef", "g", "h"],
}
GENES = 300
# The paper's 40% of the mass leaves the most diffuse of these types unmoved.
GROW = ("--tree-method", "grow", "--integrate", "harmony", "--transport-mass", 0.8)


def make_cells(studies=STUDIES, cells_a_leaf=70):
    rng = np.random.default_rng(0)
    clades = ["abcdefgh", "abcd", "ef", "ab", "cd", *"abcdefgh"]
    shifts = {c: rng.normal(0, 1.2, GENES) * (rng.random(GENES) < 0.25) for c in clades}
    parts = {}
    for batch, labels in studies.items():
        pairs = [(leaf, label) for label in labels for leaf in label] * cells_a_leaf
        levels = np.array([sum(s for c, s in shifts.items() if leaf in c) for leaf, _ in pairs])
        counts = rng.poisson(np.exp(levels + rng.normal(0, 0.2, GENES)))
        obs = pd.DataFrame({"type": [label for _, label in pairs], "study": batch})
        obs.index = [f"cell{n}" for n in range(len(obs))]
        part = anndata.AnnData(sparse.csr_matrix(counts, dtype=np.float32), obs=obs)
        part.var_names = [f"gene{n}" for n in range(GENES)]
        part.obsm["X_true"] = 1000 + levels[:, :40] + rng.normal(0, 0.3, (len(obs), 40))
        parts[batch] = part
    return parts


def save(parts, folder):
    for name, part in parts.items():
        part.write_h5ad(folder / f"{name}.h5ad")
    return [folder / f"{name}.h5ad" for name in parts]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return save(make_cells(), tmp_path_factory.mktemp("studies"))


def harmonize(files, out, *options, **how):
    return cellarbor("harmonize", *files, "--label-key", "type", "-o", out, *options, **how)


def label_rows(out):
    """Those of tree.tsv, without the lineages."""
    return [row for row in read_table(out / "tree.tsv") if row["label"]]


def ancestors(out):
    """For each annotation, those at or above it."""
    parents = {row["node"]: row["parent"] for row in read_table(out / "tree.tsv")}
    rows = label_rows(out)

    def line(node):
        return set() if node == "root" else {node} | line(parents[node])

    keyed = {(row["batch"], row["label"]): row["node"] for row in rows}
    assert len(keyed) == len(rows)
    return {a: {b for b, above in keyed.items() if above in line(n)} for a, n in keyed.items()}


def true_ancestors(studies=STUDIES):
    every = [(batch, label) for batch, labels in studies.items() for label in labels]
    return {a: {b for b in every if set(a[1]) <= set(b[1])} for a in every}


@pytest.fixture(scope="module")
def result(files, tmp_path_factory):
    out = tmp_path_factory.mktemp("result") / "out"
    harmonize(files, out, "--threads", 1)
    return out


@pytest.fixture(scope="module")
def grown(files, tmp_path_factory):
    out = tmp_path_factory.mktemp("grown") / "out"
    harmonize(files, out, *GROW, "--threads", 1)
    return out


@pytest.fixture(params=["result", "grown"])
def either(request):
    """Each method's options and outputs."""
    return (GROW if request.param == "grown" else ()), request.getfixturevalue(request.param)


def test_the_tree_is_the_true_one(either):
    assert ancestors(either[1]) == true_ancestors()


@pytest.mark.parametrize("order", list(itertools.permutations(STUDIES)))
def test_the_growing_tree_is_right_in_any_order(files, tmp_path, order):
    harmonize(files, tmp_path, *GROW, "--embedding", "X_true", "--batch-order", ",".join(order))
    assert ancestors(tmp_path) == true_ancestors()
    record = json.loads((tmp_path / "run.json").read_text())
    assert tuple(row["batch"] for row in record["batch_order"]) == order


def test_batches_are_ordered_from_coarse_to_fine(files, grown, tmp_path):
    order = json.loads((grown / "run.json").read_text())["batch_order"]
    assert [row["batch"] for row in order] == list(STUDIES)
    assert all(row["ratio"] == pytest.approx(row["clusters"] / row["labels"]) for row in order)
    harmonize(files, tmp_path, *GROW, "--batch-order", "reverse")
    order = json.loads((tmp_path / "run.json").read_text())["batch_order"]
    assert [row["batch"] for row in order] == list(STUDIES)[::-1]


def test_cells_come_out_in_input_order(files, result):
    given = pd.concat([anndata.read_h5ad(path).obs for path in files])
    table = pd.DataFrame(read_table(result / "labels.tsv"))
    assert list(table) == ["cell", "batch", "label", "node", "harmonized"]
    assert list(table["cell"]) == list(given.index)
    assert list(table["label"]) == list(given["type"])
    nodes = {(row["batch"], row["label"]): row["node"] for row in read_table(result / "tree.tsv")}
    assert list(table["node"]) == [
        nodes[key] for key in zip(given["study"], given["type"], strict=True)
    ]
    cells = anndata.read_h5ad(result / "cells.h5ad")
    assert cells.obsm["X_cellarbor"].shape == (len(given), 50)
    levels = cells.obs.groupby("label", observed=True)[["level1", "level2", "level3"]].first()
    rows = {row["node"]: row for row in read_table(result / "tree.tsv")}
    lineage = rows[rows[nodes["fine", "ef"]]["parent"]]["name"]
    assert list(levels.loc["a"]) == ["abcd", "ab", "a"]
    assert list(levels.loc["ef"]) == [lineage, "ef", "ef"]


def test_relations_hold_shares_and_kinds(either):
    options, out = either
    rows = read_table(out / "relations.tsv")
    related = [row for row in rows if set(row["label_a"]) & set(row["label_b"])]
    assert len(related) == 18
    for row in related:
        a, b = set(row["label_a"]), set(row["label_b"])
        assert row["relation"] == ("equal" if a == b else "parent" if a > b else "child")
        assert float(row["share_a_in_b" if a <= b else "share_b_in_a"]) > (0.95 if options else 0.5)


def test_markers_are_the_genes_that_every_study_finds_raised(files, tmp_path):
    """The node `ef` hangs from the root, so each study compares it with all of its other cells."""
    effects = []
    for study in map(anndata.read_h5ad, files):
        counts = study.X.toarray()
        values = np.log1p(1e4 * counts / counts.sum(1, keepdims=True))
        inside = study.obs["type"].isin(["e", "f", "ef"]).to_numpy()
        high, low = values[inside], values[~inside]
        effects.append((high.mean(0) - low.mean(0)) / np.sqrt((high.var(0) + low.var(0)) / 2 + 0.1))
    mean, least = np.mean(effects, 0), np.min(effects, 0)
    best = np.argsort(-mean)[:10]
    harmonize(files, tmp_path, "--no-lineages")
    rows = [row for row in read_table(tmp_path / "markers.tsv") if row["name"] == "ef"]
    assert [row["gene"] for row in rows] == [f"gene{n}" for n in best]
    np.testing.assert_allclose([float(row["effect"]) for row in rows], mean[best], atol=1e-3)
    np.testing.assert_allclose([float(row["least_effect"]) for row in rows], least[best], atol=1e-3)
    assert {row["studies"] for row in rows} == {"3"}


def test_a_subtypes_markers_set_it_apart_from_its_sibling(files, result):
    study = anndata.read_h5ad(files[2])
    genes = [row["gene"] for row in read_table(result / "markers.tsv") if row["name"] == "a"]
    a, b = (study[study.obs["type"] == label, genes].X.toarray().mean(0) for label in "ab")
    assert len(genes) == 10
    assert (a > 1.5 * b).all()


def test_studies_with_an_embedding_need_no_gene_in_common(tmp_path):
    parts = make_cells()
    parts["fine"].var_names = [f"other{n}" for n in range(GENES)]
    harmonize(save(parts, tmp_path), tmp_path / "out", "--embedding", "X_true")
    assert ancestors(tmp_path / "out") == true_ancestors()
    assert not (tmp_path / "out" / "markers.tsv").exists()


@pytest.mark.parametrize(("ranks", "threads"), [(0, 2), (1, 1), (2, 1), (2, 2), (3, 1), (8, 1)])
def test_ranks_and_threads_change_nothing(files, either, tmp_path, ranks, threads):
    options, result = either
    harmonize(files, tmp_path, *options, "--threads", threads, ranks=ranks)
    for name in ("tree.tsv", "tree.txt", "tree.nwk", "labels.tsv", "markers.tsv"):
        assert (tmp_path / name).read_text() == (result / name).read_text()
    tables = [pd.read_csv(out / "relations.tsv", sep="\t") for out in (tmp_path, result)]
    pd.testing.assert_frame_equal(*tables, atol=1e-4)
    points = [anndata.read_h5ad(o / "cells.h5ad").obsm["X_cellarbor"] for o in (tmp_path, result)]
    np.testing.assert_allclose(*points, atol=1e-4)


def test_the_order_of_files_changes_nothing(files, either, tmp_path):
    options, result = either
    harmonize(files[::-1], tmp_path, *options)
    for name in ("tree.tsv", "relations.tsv"):
        assert (tmp_path / name).read_text() == (result / name).read_text()


def test_one_file_of_batches_needs_only_an_embedding(tmp_path):
    joined = anndata.concat(make_cells(), index_unique="-")
    anndata.AnnData(obs=joined.obs, obsm=joined.obsm).write_h5ad(tmp_path / "all.h5ad")
    harmonize(
        [tmp_path / "all.h5ad"], tmp_path / "out", "--batch-key", "study", "--embedding", "X_true"
    )
    assert ancestors(tmp_path / "out") == true_ancestors()


@pytest.mark.parametrize("options", [(), GROW])
def test_no_label_or_cell_vanishes(tmp_path, options):
    parts = make_cells()
    odd = ["T/NK", "γδ T", "A&B", 'a,"b"', "NULL", "root", "<b>", "no counts"]
    labels = [*odd, None, *parts["fine"].obs["type"][len(odd) + 1 :]]
    parts["fine"].obs["type"] = pd.Categorical(labels)
    parts["fine"].X.data[slice(*parts["fine"].X.indptr[7:9])] = 0
    parts["single"] = parts["coarse"][:1].copy()
    done = harmonize(save(parts, tmp_path), tmp_path / "out", *options, ranks=2)
    expected = {*true_ancestors(), ("single", "abcd"), *(("fine", label) for label in odd)}
    assert set(ancestors(tmp_path / "out")) == expected
    assert "uncertain" in done.stderr
    rows = [row for row in read_table(tmp_path / "out" / "labels.tsv") if row["batch"] == "fine"]
    assert [row["label"] for row in rows] == [label or "" for label in labels]
    assert np.isfinite(anndata.read_h5ad(tmp_path / "out" / "cells.h5ad").obsm["X_cellarbor"]).all()


@pytest.mark.parametrize("options", [(), GROW])
def test_fewer_cells_than_ranks(tmp_path, options):
    parts = {name: part[:1].copy() for name, part in make_cells().items() if name != "fine"}
    harmonize(save(parts, tmp_path), tmp_path / "out", *options, ranks=3)
    assert set(ancestors(tmp_path / "out")) == {("coarse", "abcd"), ("middle", "ab")}


@pytest.mark.parametrize("ranks", [0, 2])
@pytest.mark.parametrize(
    ("count", "options", "cause"),
    [
        (1, [], "coarse.h5ad: the labelled cells are all of one batch"),
        (3, ["--batch-key", "stdy"], "'study'"),
        (3, ["--embedding", "X_pca"], "'X_true'"),
        (3, [*GROW, "--batch-order", "fine,corse"], "no batch 'corse'"),
        (3, [*GROW, "--batch-order", "fine,coarse"], "leaves out 'middle'"),
    ],
)
def test_bad_input_gets_one_message(files, tmp_path, ranks, count, options, cause):
    done = harmonize(files[:count], tmp_path / "out", "--quiet", *options, ranks=ranks, status=1)
    assert done.stderr.count("cellarbor:") == 1
    assert cause in done.stderr
    assert not list(tmp_path.iterdir())
