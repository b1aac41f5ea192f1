"""evaluate, inspect on a model, and annotate's consensus for clusters."""

import json

import h5py
import numpy as np
import pandas as pd
import pytest
from harness import cellarbor, read_table
from scipy import sparse, special
from sklearn import metrics
from test_annotate import LABELS, annotate, make_study, save, train

# So few genes that some cells are labelled wrongly.
WEAK = ("--members", 4, "--member-genes", 5, "--genes-per-type", 10, "--epochs", 2)


def evaluate(folder, study, *options, **how):
    path = save(study, folder / "reference.h5ad")
    return cellarbor("evaluate", path, "--label-key", "label", *WEAK, *options, **how)


def table_of(path):
    return pd.DataFrame(read_table(path))


def check_metrics(said, cells):
    scored = cells[cells["best_label"] != ""]
    pair = scored["true_label"], scored["best_label"]
    labels = [own["label"] for own in said["types"]]
    assert said["cells"] == len(scored)
    assert 0.3 < said["accuracy"] < 1
    assert said["accuracy"] == pytest.approx(metrics.accuracy_score(*pair))
    assert said["balanced_accuracy"] == pytest.approx(metrics.balanced_accuracy_score(*pair))
    assert said["macro_f1"] == pytest.approx(metrics.f1_score(*pair, average="macro"))
    assert said["confusion"] == metrics.confusion_matrix(*pair, labels=labels).tolist()
    want = metrics.precision_recall_fscore_support(*pair, labels=labels, zero_division=0)
    found = pd.DataFrame(said["types"])[["precision", "recall", "f1", "cells"]]
    np.testing.assert_allclose(found.T, want)


def test_cross_validation_is_stratified_and_scored_as_by_scikit_learn(tmp_path):
    study, out = make_study(600, 1), tmp_path / "out"
    study.obs.iloc[0, 0] = np.nan
    said = json.loads(evaluate(tmp_path, study, "--json", "-o", out).stdout)
    cells = table_of(out / "labels.tsv")
    check_metrics(said, cells)
    assert list(cells["true_label"]) == ["", *study.obs["label"][1:]]
    assert list(cells.loc[0, ["best_label", "confidence", "fold"]]) == [""] * 3
    dealt = pd.crosstab(cells["true_label"][1:], cells["fold"][1:])
    assert dealt.shape == (5, 5)
    assert np.ptp(dealt.to_numpy(), axis=1).max() <= 1
    assert (
        table_of(out / "confusion.tsv").iloc[:, 1:].astype(int).values.tolist() == said["confusion"]
    )
    f1s = table_of(out / "types.tsv")["f1"].astype(float)
    np.testing.assert_allclose(f1s, [own["f1"] for own in said["types"]], atol=1e-4)
    assert json.loads(evaluate(tmp_path, study, "--json", ranks=3).stdout) == said
    assert f"\naccuracy: {said['accuracy']:.4f}\n" in evaluate(tmp_path, study).stdout


def test_a_fold_learns_nothing_from_its_own_labels(tmp_path):
    study = make_study(300, 2)
    study.obs["label"] = np.random.default_rng(0).permutation(study.obs["label"])
    done = evaluate(tmp_path, study, "--json", "--member-genes", 200, "--genes-per-type", 100)
    assert json.loads(done.stdout)["accuracy"] < 0.3


def test_groups_stay_whole(tmp_path):
    study, out = make_study(400, 3), tmp_path / "out"
    study.obs["donor"] = np.repeat(list("abcd"), [50, 200, 100, 50])
    for folds, want in [(2, [2, 1, 2, 2]), (5, [3, 1, 2, 4])]:
        evaluate(tmp_path, study, "--group-key", "donor", "--folds", folds, "-o", out, "--force")
        found = table_of(out / "labels.tsv")["fold"].astype(int)
        assert list(found) == list(np.repeat(want, [50, 200, 100, 50]))
    study.obs["donor"] = np.repeat(list("dabcd"), [1, 50, 200, 99, 50])
    study.obs["use"] = np.arange(400) > 0
    evaluate(tmp_path, study, "--group-key", "donor", "--where", "use=True", "-o", out, "--force")
    assert list(table_of(out / "labels.tsv")["fold"][[0, 1, 399]]) == ["", "3", "4"]
    study.obs["donor"] = "a"
    assert "two or more" in evaluate(tmp_path, study, "--group-key", "donor", status=1).stderr
    assert "donor" in evaluate(tmp_path, study, "--group-key", "absent", status=1).stderr
    evaluate(tmp_path, study, "--group-key", "donor", "--query", "other.h5ad", status=2)


@pytest.mark.filterwarnings("ignore:y_pred contains classes")
def test_a_query_is_labelled_as_by_train_and_annotate(tmp_path):
    study, query, out = make_study(500, 4), make_study(200, 5), tmp_path / "tested"
    query.obs["own"] = query.obs["label"].cat.rename_categories({"NULL": "new"})
    path = save(query, tmp_path / "query.h5ad")
    done = evaluate(tmp_path, study, "--query", f"{path}:own", "--json", "-o", out)
    assert "count as wrong: 'new'" in done.stderr
    cells = table_of(out / "labels.tsv")
    check_metrics(json.loads(done.stdout), cells)
    train(tmp_path, study, *WEAK)
    found = annotate(tmp_path, tmp_path / "model.h5", query)
    assert list(cells["best_label"]) == list(found.obs["best_label"])


def test_a_finer_type_is_right_for_a_coarse_label(tmp_path):
    study, tree = make_study(600, 6, types=3), tmp_path / "tree.tsv"
    labels = study.obs["label"].astype(str)
    study.obs["label"] = labels.mask((labels != "type 2") & (np.arange(600) % 2 == 0), "both")
    rows = [
        "node,parent,batch,label",
        "a,root,,both",
        "b,a,,type 0",
        "c,a,,type 1",
        "d,root,,type 2",
    ]
    tree.write_text("\n".join(rows).replace(",", "\t"))
    done = evaluate(tmp_path, study, "--tree", tree, "--json", "--members", 30)
    recalls = {own["label"]: own["recall"] for own in json.loads(done.stdout)["types"]}
    assert recalls["both"] > 0.9


@pytest.mark.parametrize("discriminant", ["lda", "qda"])
def test_inspect_finds_the_genes_that_decide(tmp_path, discriminant):
    study = make_study(600, 7)
    counts = study.X.toarray()
    for gene, label in enumerate(LABELS):
        counts[:, gene] = 40 * ((study.obs["label"] == label) != (gene == 0))
    study.X = sparse.csr_matrix(counts)
    sizes = ("--members", 30, "--member-genes", 25, "--genes-per-type", 20, "--held-out", 0)
    train(tmp_path, study, *sizes, "--epochs", 3, "--discriminant", discriminant)
    model = tmp_path / "model.h5"
    said = json.loads(cellarbor("inspect", model, "--json", ranks=2).stdout)
    with h5py.File(model) as file:
        genes, heads = file["members/genes"][()], file["members/heads"][()]
    shared = [len(np.intersect1d(a, b)) for at, a in enumerate(genes) for b in genes[:at]]
    assert said["members"]["gene_overlap"] == pytest.approx(np.mean(shared) / 25)
    assert said["members"]["genes_used"] == len(np.unique(genes))
    assert said["training"]["files"][0]["cells"] == said["cells"] == 600
    votes = special.softmax(heads.reshape(30, 5, -1)[:, :, 0].astype(float), axis=0)
    np.testing.assert_allclose([own["votes"] for own in said["types"]], votes.T)
    for own in said["types"]:
        gene, top = list(LABELS).index(own["label"]), own["genes"][0]
        assert own["cells"] == np.sum(study.obs["label"] == own["label"])
        assert (top["gene"], top["direction"]) == (f"gene{gene}", "high" if gene else "low")
    assert "\n    gene0 (low), " in cellarbor("inspect", model).stdout
    model.write_bytes(model.read_bytes().replace(b"gene7", b"gene8"))
    assert "damaged" in cellarbor("inspect", model, status=1).stderr


@pytest.mark.parametrize("method", ["discriminant", "swarm"])
def test_inspect_prints_members_only_for_a_swarm(tmp_path, method):
    train(tmp_path, make_study(300, 7), "--method", method, "--members", 4, "--epochs", 0)
    said = json.loads(cellarbor("inspect", tmp_path / "model.h5", "--json").stdout)
    text = cellarbor("inspect", tmp_path / "model.h5").stdout.split("\n", 1)[1]
    assert said["method"] == method
    assert said["members"]["count"] == len(said["types"][0]["votes"]) == 1 + 3 * (method == "swarm")
    assert ("member" in text) == (method == "swarm")


def test_each_files_clusters_get_their_commonest_label(tmp_path):
    train(tmp_path, make_study(500, 8), *WEAK)
    queries = [make_study(300, 9), make_study(200, 10)]
    for shift, query in enumerate(queries):
        query.obs["leiden"] = pd.Categorical((query.obs["label"].cat.codes + shift) % 5)
    queries[0].obs.iloc[0, 1] = np.nan
    model, options = tmp_path / "model.h5", ("--cluster-key", "leiden")
    annotate(tmp_path, model, *queries, options=options, ranks=2)
    cells, clusters = (table_of(tmp_path / "out" / name) for name in ("labels.tsv", "clusters.tsv"))
    assert list(cells.loc[0, ["cluster", "cluster_label"]]) == ["", ""]
    assert len(clusters) == 10
    for row in clusters.itertuples():
        own = cells[(cells["cluster"] == row.cluster) & (cells["batch"] == row.file[-11:-5])]
        shares = own["label"].value_counts(normalize=True)
        assert (int(row.cells), set(own["cluster_label"])) == (len(own), {row.label})
        assert float(row.share) == pytest.approx(shares.max(), abs=1e-4)
        assert shares[row.label] == shares.max()
    absent = ("--cluster-key", "absent")
    assert "leiden" in annotate(tmp_path, model, *queries, options=absent, status=1).stderr


def test_a_cluster_descends_while_most_of_it_agrees(tmp_path):
    study, tree = make_study(900, 11, types=4), tmp_path / "tree.tsv"
    study.obs["label"] = study.obs["label"].astype(str)
    study.obs.iloc[:1, 0] = "three"
    rows = ["node,parent,batch,label", "a,root,,three", "e,root,,type 3"]
    rows += [f"n{at},a,,type {at}" for at in range(3)]
    tree.write_text("\n".join(rows).replace(",", "\t"))
    train(tmp_path, study, "--tree", tree, "--members", 8)
    query = make_study(400, 12, types=4)
    ranks = query.obs.groupby("label", observed=True).cumcount()
    codes = query.obs["label"].cat.codes.to_numpy()
    split = ranks < np.array([20, 20, 20, 40])[codes]
    query.obs["cluster"] = np.where(split, "split", np.where(codes == 1, "pure", "rest"))
    annotate(tmp_path, tmp_path / "model.h5", query, options=("--cluster-key", "cluster"))
    found = table_of(tmp_path / "out" / "clusters.tsv").set_index("cluster")
    assert list(found.loc[["split", "pure"], "label"]) == ["three", "type 1"]
    assert float(found.loc["split", "share"]) == pytest.approx(0.6, abs=0.03)
