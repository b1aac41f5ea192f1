"""What users of other tools ran into, each case from the files to the outputs."""

import json
import warnings

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from harness import cellarbor, read_table
from sample_files import GENE, ids_for
from scipy import sparse
from studies import gene_names, normalized, save, scaled_to, study

GENES = 200
SYMBOLS = gene_names(GENES)
RATES = np.exp(np.random.default_rng(0).normal(0, 1.0, (9, GENES)))


def draw(kinds, seed, **obs):
    """A study with a batch effect, whose labels are its kinds unless others are given."""
    random = np.random.default_rng(seed)
    values = random.poisson(RATES[kinds] * random.lognormal(0, 0.2, GENES)).astype("f4")
    return study(values, **{"type": [f"t{kind}" for kind in kinds], **obs})


def kinds_of(types, each=60):
    return np.tile(np.arange(types), each)


def save_all(folder, studies):
    with warnings.catch_warnings(action="ignore"):
        return [save(cells, folder / f"s{at}.h5ad") for at, cells in enumerate(studies)]


def train(folder, *studies, options=(), **how):
    common = ("--label-key", "type", "--members", 12, "--threads", 1, "-o", folder / "model.h5")
    return cellarbor("train", *save_all(folder, studies), *common, *options, **how)


def annotate(folder, model, *studies, **how):
    """The probabilities of each study's cells, their rows of labels.tsv, and the messages."""
    options = ("--model", model, "--threads", 1, "-o", folder / "labelled")
    done = cellarbor("annotate", *save_all(folder, studies), *options, **how)
    if done.returncode:
        return done.stderr
    found = anndata.read_h5ad(folder / "labelled" / "cells.h5ad").obsm["probabilities"]
    ends = np.cumsum([len(cells) for cells in studies])[:-1]
    return np.split(found, ends), read_table(folder / "labelled" / "labels.tsv"), done.stderr


def harmonize(out, paths, *options, **how):
    return cellarbor("harmonize", *paths, "--label-key", "type", "-o", out, *options, **how)


def groups(out):
    """Each annotation, with those of its node and of its parent."""
    rows = read_table(out / "tree.tsv")

    def members(node):
        return {(row["batch"], row["label"]) for row in rows if row["node"] == node}

    return {(r["batch"], r["label"]): (members(r["node"]), members(r["parent"])) for r in rows}


def assert_all_alike(probabilities):
    for found in probabilities[1:]:
        np.testing.assert_allclose(found, probabilities[0], atol=1e-3)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    train(folder, draw(kinds_of(4), 1))
    return folder / "model.h5"


@pytest.fixture
def query():
    return draw(kinds_of(4, 20), 2)


def test_ensembl_ids_against_symbols(tmp_path, model, query):
    by_ids = study(query.X.toarray(), [f"{name}.3" for name in ids_for(SYMBOLS)])
    message = annotate(tmp_path, model, by_ids, status=1)
    assert "'ENSG00000000000'" in message
    assert "'G0'" in message
    by_ids.var["feature_name"] = SYMBOLS
    found, _, messages = annotate(tmp_path, model, query, by_ids)
    assert_all_alike(found)
    assert "by the column 'feature_name'" in messages


def test_a_gene_name_twice(tmp_path, model, query):
    values = query.X.toarray()
    halves, names = np.c_[values // 2, values - values // 2], np.array(SYMBOLS * 2)
    order = np.random.default_rng(0).permutation(2 * GENES)
    twice = study(halves, names), study(normalized(halves)[:, order], names[order])
    assert_all_alike(annotate(tmp_path, model, query, *twice)[0])


def test_counts_cpm_and_logarithms(tmp_path, model, query):
    values = query.X.toarray()
    forms = [scaled_to(values, 1e6), *(np.log1p(scaled_to(values, total)) for total in (500, 1e6))]
    found, _, messages = annotate(tmp_path, model, query, *map(study, forms))
    assert_all_alike(found)
    record = json.loads((tmp_path / "labelled" / "run.json").read_text())
    assert sorted(each["kind"] for each in record["values"]) == ["counts", "linear", *["log1p"] * 2]
    assert messages.count("cells with log1p values") == 2


def test_x_is_scaled_or_cut(tmp_path, model, query):
    values = normalized(query.X.toarray())
    scaled, cut = study(values - values.mean(0), layout=np.array), study(values[:, :50])
    assert "counts, CPM or log1p values in X" in annotate(tmp_path, model, scaled, status=1)
    scaled.layers["counts"], cut.raw = query.X, query
    assert_all_alike(annotate(tmp_path, model, query, scaled, cut)[0])


def test_antibodies_named_like_genes(tmp_path, model, query):
    mixed = study(np.c_[np.full((80, 9), 5000), query.X.toarray()], SYMBOLS[:9] + SYMBOLS)
    mixed.var["feature_types"] = ["Antibody Capture"] * 9 + [GENE] * GENES
    assert_all_alike(annotate(tmp_path, model, query, mixed)[0])


def test_small_panels(tmp_path, model, query):
    _, rows, messages = annotate(tmp_path, model, query[:, ::3].copy())
    assert [row["best_label"] for row in rows] == list(query.obs["type"])
    assert f"has 67 of the model's {GENES} genes" in messages
    paths = save_all(tmp_path, [draw(kinds_of(3), 3), draw(kinds_of(3), 4)[:, :60].copy()])
    assert "'s1' has 60 genes" in harmonize(tmp_path / "out", paths).stderr
    assert all(len(node) == 2 for node, _ in groups(tmp_path / "out").values())


def test_a_type_that_the_reference_lacks(tmp_path, model):
    kinds = kinds_of(5, 40)
    _, rows, _ = annotate(tmp_path, model, draw(kinds, 2))
    is_unknown = np.array([row["label"] == "unknown" for row in rows])
    assert is_unknown[kinds == 4].mean() > 0.9
    assert is_unknown[kinds < 4].mean() < 0.1


def test_a_query_of_one_type(tmp_path, model):
    mixture = draw(kinds_of(4, 80), 2)
    paths = save_all(tmp_path, [mixture, mixture[::4].copy()])
    right = {}
    for flags in (["--no-adapt"], []):
        out = tmp_path / f"out{len(flags)}"
        cellarbor("annotate", *paths, "--model", model, "-o", out, *flags)
        labels = [row["label"] for row in read_table(out / "labels.tsv")]
        assert not flags or labels[320:] == labels[:320:4]
        right[bool(flags)] = labels[320:].count("t0")
    assert right[False] >= right[True] > 70


def test_a_batch_of_one_cell_and_a_last_minibatch_of_one(tmp_path):
    paths = save_all(tmp_path, [draw(kinds_of(2, 32), 3), draw(kinds_of(2, 32), 4), draw([1], 5)])
    scvi = ("--integrate", "scvi", "--scvi-epochs", 2, "--scvi-held-out", 0)
    for options in ((), scvi):
        out = tmp_path / f"out{len(options)}"
        assert "'t1' of s2 has 1 usable cells" in harmonize(out, paths, *options).stderr
        assert np.isfinite(anndata.read_h5ad(out / "cells.h5ad").obsm["X_cellarbor"]).all()
        assert len(read_table(out / "labels.tsv")) == 129


def test_missing_labels_and_unused_categories(tmp_path):
    kinds = kinds_of(3)
    labels = [None if cell % 7 == 0 else f"t{kind}" for cell, kind in enumerate(kinds)]
    labels[1] = "unknown"
    partial = draw(kinds, 3, type=pd.Categorical(labels, ["unused", "t2", "t1", "t0", "unknown"]))
    harmonize(tmp_path / "out", save_all(tmp_path, [partial, draw(kinds, 4)]))
    assert {label for _, label in groups(tmp_path / "out")} == {"t0", "t1", "t2"}
    rows = read_table(tmp_path / "out" / "labels.tsv")
    assert [bool(row["label"]) for row in rows[:180]] == [str(x)[0] == "t" for x in labels]


def test_one_of_each_on_more_ranks_than_cells(tmp_path):
    reference = draw([*kinds_of(2, 128), 2, 0], 3)
    reference.X = sparse.csr_matrix(reference.X.toarray() * (np.arange(258) < 257)[:, None])
    done = train(tmp_path, reference, draw([1], 4), ranks=3)
    assert "weak labels" in done.stderr
    assert "1 without counts" in done.stderr
    _, rows, _ = annotate(tmp_path, tmp_path / "model.h5", reference[[0, 257]].copy(), ranks=3)
    assert [row["cell"] for row in rows] == ["c0", "c257"]
    assert rows[0]["best_label"] == "t0"


def test_odd_labels_stay_text_from_tree_to_query(tmp_path):
    odd = np.array(["T/NK", "γδ T", "A&B", 'a,"b"', "NULL", "root", "=1+1", "<b>"])
    kinds = kinds_of(8, 40)
    studies = [draw(kinds, 3, type=odd[kinds], donor=7), draw(kinds, 4, type=kinds, donor=-2)]
    harmonize(tmp_path / "out", save_all(tmp_path, studies), "--batch-key", "donor")
    guarded = np.where(odd == "=1+1", "'=1+1", odd)
    expected = {*(("7", label) for label in guarded), *(("'-2", str(at)) for at in range(8))}
    assert set(groups(tmp_path / "out")) == expected
    obs = anndata.read_h5ad(tmp_path / "out" / "cells.h5ad").obs
    assert list(obs["label"]) == [*odd[kinds], *map(str, kinds)]
    train(tmp_path, *studies, options=("--batch-key", "donor", "--tree", tmp_path / "out/tree.tsv"))
    (tmp_path / "model.h5").unlink()
    train(tmp_path, studies[0])
    _, rows, _ = annotate(tmp_path, tmp_path / "model.h5", studies[1])
    assert [row["best_label"] for row in rows] == list(guarded[kinds])


@pytest.mark.parametrize(
    ("options", "valid"),
    [
        (["--batch-key", "doner"], "'type', 'donor'"),
        (["--layer", "count"], "'X'"),
        (["--tree-method", "grow", "--batch-order", "s0,s2"], "'s1'"),
    ],
)
def test_misspelt_names(tmp_path, options, valid):
    paths = save_all(tmp_path, [draw(kinds_of(2), seed, donor=seed) for seed in (3, 4)])
    assert valid in harmonize(tmp_path / "out", paths, "-q", *options, status=1).stderr


def test_constraints_as_they_are_typed(tmp_path):
    paths = save_all(tmp_path, [draw(kinds_of(2), seed) for seed in (3, 4)])
    rules = tmp_path / "rules.csv"
    rules.write_text("Ours\nBatch A;Label A;Relation;Batch B;Label B\ns0 ; t0 ;Apart\xa0;s1;t0\n")
    harmonize(tmp_path / "out", paths, "--constraints", rules)
    assert ("s1", "t0") not in groups(tmp_path / "out")["s0", "t0"][0]


@pytest.fixture(scope="module")
def harmonized(tmp_path_factory):
    """Three studies with the same barcodes, of which the last has a type of its own."""
    folder = tmp_path_factory.mktemp("studies")
    paths = save_all(folder, [draw(kinds_of(3 + (seed == 5)), seed) for seed in (3, 4, 5)])
    harmonize(folder / "out", paths, "--threads", 1)
    return paths, folder / "out"


def test_the_same_barcode_in_two_studies(harmonized):
    rows = read_table(harmonized[1] / "labels.tsv")
    assert [row["batch"] for row in rows if row["cell"] == "c0"] == ["s0", "s1", "s2"]
    assert len(rows) == 600


def test_another_order_and_other_counts_of_ranks_and_threads(tmp_path, harmonized):
    paths, out = harmonized
    harmonize(tmp_path / "out", paths[::-1], "--threads", 2, ranks=2)
    assert groups(tmp_path / "out") == groups(out)


def test_a_type_of_one_study_stays_apart(harmonized):
    out = harmonized[1]
    assert groups(out)["s2", "t3"] == ({("s2", "t3")}, set())
    cells = anndata.read_h5ad(out / "cells.h5ad")
    points, is_own = cells.obsm["X_cellarbor"], (cells.obs["label"] == "t3").to_numpy()
    distances = np.linalg.norm(points[is_own, None] - points, axis=2)
    assert is_own[np.argsort(distances)[:, :10]].mean() > 0.99


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [("indptr", -5, "overflowed"), ("indices", GENES, "out of range"), ("data", np.nan, "NaN")],
)
def test_a_damaged_query(tmp_path, model, query, name, value, cause):
    path = save(query, tmp_path / "query.h5ad")
    with h5py.File(path, "r+") as file:
        file["X"][name][-1] = value
    for expected in (cause, "truncated"):
        done = cellarbor("annotate", path, "--model", model, "-q", "-o", tmp_path / "out", status=1)
        assert str(path) in done.stderr
        assert expected in done.stderr
        path.write_bytes(path.read_bytes()[:9000])


def test_a_tree_past_the_limit_of_depth(tmp_path):
    def write(depth):
        rows = [f"n{at}\t{f'n{at - 1}' if at else 'root'}\tb\tl{at}" for at in range(depth)]
        (tmp_path / "tree.tsv").write_text("\n".join(["node\tparent\tbatch\tlabel", *rows]))
        return tmp_path / "tree.tsv"

    assert json.loads(cellarbor("score", write(1000), write(1000), "--json").stdout)["teds"] == 1
    assert "limit of 1000 levels" in cellarbor("score", write(1001), write(1001), status=1).stderr
