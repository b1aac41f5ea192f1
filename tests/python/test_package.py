"""The Python package, against the program run by hand on files that anndata wrote."""

import json
import os
import signal
import sys
import tomllib

import anndata
import numpy as np
import pandas as pd
import pytest
from harness import BUILD, MPIRUN, ROOT, read_table
from harness import cellarbor as by_hand

sys.path.insert(0, str(ROOT / "tools" / "python"))
import cellarbor

pytestmark = pytest.mark.filterwarnings("ignore:Observation names are not unique")
KEYS = {"batch_key": "batch", "label_key": "label"}
SMALL = {"members": 4, "epochs": 0}


@pytest.fixture(autouse=True)
def program(monkeypatch, tmp_path):
    monkeypatch.setenv("CELLARBOR", str(BUILD / "cellarbor"))
    monkeypatch.setenv("OMP_WAIT_POLICY", "passive")
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "scratch"))
    yield
    assert not list((tmp_path / "scratch").iterdir())


@pytest.fixture(scope="module")
def task(tmp_path_factory):
    folder = tmp_path_factory.mktemp("package")
    cells = folder / "cells.h5ad"
    by_hand("simulate", "mixed", "--cells", 300, "--genes", 400, "-o", folder)
    by_hand("harmonize", cells, "--batch-key=batch", "--label-key=label", "-o", folder / "tree")
    by_hand("train", cells, "--label-key=type", "--members=4", "--epochs=0", "-o", folder / "m.h5")
    by_hand("annotate", cells, "--model", folder / "m.h5", "-o", folder / "labels")
    return folder


@pytest.fixture
def cells(task):
    return anndata.read_h5ad(task / "cells.h5ad")


def column(path, name):
    return [row[name] for row in read_table(path)]


def split(cells):
    return {name: cells[cells.obs["batch"] == name].copy() for name in cells.obs["batch"].unique()}


def test_its_version_is_the_programs():
    project = tomllib.loads((ROOT / "tools/python/pyproject.toml").read_text())["project"]
    assert by_hand("--version").stdout.split() == ["cellarbor", project["version"]]


def test_harmonize_in_place(task, cells, tmp_path):
    cells.obs_names = ["same"] * cells.n_obs
    cells.obs["label"] = cells.obs["label"].astype(str)
    before = cells.obs.copy()
    assert cellarbor.harmonize(cells, **KEYS) is None
    expected = anndata.read_h5ad(task / "tree/cells.h5ad")
    pd.testing.assert_frame_equal(cells.obs[before.columns], before)
    assert list(cells.obs["harmonized"]) == list(expected.obs["harmonized"])
    assert list(cells.obs["harmonized_level1"]) == list(expected.obs["level1"])
    np.testing.assert_array_equal(cells.obsm["X_harmonized"], expected.obsm["X_cellarbor"])
    assert json.loads(cells.uns["harmonized"]["run"])["command"] == "harmonize"
    cells.write_h5ad(tmp_path / "saved.h5ad")
    tree = anndata.read_h5ad(tmp_path / "saved.h5ad").uns["harmonized"]["tree"]
    assert tree["cells"].sum() == cells.n_obs
    assert cellarbor.score(tree, task / "tree/tree.tsv") == {"ah_f1": 1, "teds": 1, "pcbs": 1}


def test_named_studies_are_copied_with_their_own_rows(cells):
    studies = dict(zip(["a b", "c:d.1", "-e"], split(cells).values()))
    copies = cellarbor.harmonize(studies, label_key="label", copy=True, key_added="k")
    for name, study in copies.items():
        assert "k" not in studies[name].obs
        tree = study.uns["k"]["tree"].set_index(["batch", "label"])
        assert list(study.obs["k_node"]) == list(tree["node"][name][study.obs["label"]])


def test_labels_stay_text_through_a_tree_table(cells, tmp_path):
    odd = ["=1+1", "NULL", "007", "'q", 'a"b\tc', "NK/T", "-3", "é\nf"]
    names = dict(zip(cells.obs["label"].cat.categories, odd))
    cells.obs["label"] = cells.obs["label"].cat.rename_categories(names)
    cellarbor.harmonize(cells, **KEYS)
    tree = cells.uns["harmonized"]["tree"]
    assert set(tree["label"]) - {""} == set(cells.obs["label"])
    model = cellarbor.train(cells, **KEYS, **SMALL, tree=tree, output=tmp_path / "model.h5")
    cellarbor.annotate(cells, model=model)
    by_node = tree["label"] + " (" + tree["node"] + ")"
    assert set(cells.obs["predicted_best_label"]) <= {*tree["name"], *by_node}
    edited = tree.assign(name="=" + tree["node"].astype(str))
    cellarbor.atlas(cells, **KEYS, **SMALL, tree=edited, output=tmp_path / "atlas")
    assert list(cells.obs["harmonized"]) == ["=" + node for node in cells.obs["harmonized_node"]]
    cells.write_h5ad(tmp_path / "saved.h5ad")


def test_graft_gives_each_study_its_own_rows(cells, tmp_path):
    *old, (name, new) = split(cells).items()
    old = dict(old)
    cellarbor.atlas(old, label_key="label", **SMALL, output=tmp_path / "old")
    cellarbor.graft({name: new}, atlas=tmp_path / "old", output=tmp_path / "new")
    for folder, studies in ("old", old), ("new", {name: new}):
        rows = read_table(tmp_path / folder / "labels.tsv")
        for batch, study in studies.items():
            expected = [row["harmonized"] for row in rows if row["batch"] == batch]
            assert list(study.obs["harmonized"]) == expected
    assert name in set(new.uns["harmonized"]["changes"]["batch"])
    new.write_h5ad(tmp_path / "saved.h5ad")


def test_evaluate_on_a_query_object(cells):
    reference, query = cells[:600], cells[600:]
    found = cellarbor.evaluate(reference, query=query, label_key="type", **SMALL)
    counts = query.obs["type"].value_counts()
    assert found["confusion"].sum(axis=1)[counts.index].to_dict() == counts.to_dict()
    assert found["accuracy"] == pytest.approx(np.trace(found["confusion"]) / query.n_obs)


def test_a_data_frame_of_cells_keeps_their_names(cells):
    obs = cells.obs[["type"]].rename(columns={"type": "given"})[::-2]
    found = cellarbor.evaluate(cells, obs=obs, label_key="given", folds=2)
    assert found["types"]["cells"].to_dict() == obs["given"].value_counts().to_dict()
    assert found["accuracy"] > 0.8


def view(cells, path):
    return cells[:]


def backed(cells, path):
    cells.write_h5ad(path)
    return anndata.read_h5ad(path, backed="r")


def backed_dense(cells, path):
    cells.X = cells.X.toarray()
    return backed(cells, path)


def scaled_with_raw(cells, path):
    cells.raw = cells.copy()
    cells.X = cells.X.toarray() - 1.0
    return cells


def backed_with_raw(cells, path):
    return backed(scaled_with_raw(cells, path), path)


def only_a_layer(cells, path):
    cells.layers["counts"] = cells.X.tocsc()
    cells.X = None
    return cells


def awkward_columns(cells, path):
    cells.obs["mixed"] = [1, "1", None] * (cells.n_obs // 3)
    cells.obs["lists"] = [[1]] * cells.n_obs
    cells.obs["a/b"] = cells.obs[3] = 1
    cells.obs["day"] = pd.Timestamp("2020-01-01")
    cells.obs["nullable"] = pd.array([1, None, 2] * (cells.n_obs // 3), dtype="Int64")
    cells.obs.index.name = "label"
    cells.uns["anything"] = object()
    return cells


@pytest.mark.parametrize(
    "form",
    [view, backed, backed_dense, scaled_with_raw, backed_with_raw, only_a_layer, awkward_columns],
)
def test_annotate_takes_any_object(task, cells, tmp_path, form):
    query = form(cells, tmp_path / "query.h5ad")
    cellarbor.annotate(query, model=task / "m.h5")
    assert list(query.obs["predicted"]) == column(task / "labels/labels.tsv", "label")
    names = np.array(query.uns["predicted"]["probabilities_columns"])
    best = names[query.obsm["predicted_probabilities"].argmax(axis=1)]
    assert list(best) == list(query.obs["predicted_best_label"])
    assert query is cells or "predicted" not in cells.obs


def test_a_backed_view_needs_a_copy(task, cells):
    query = anndata.read_h5ad(task / "cells.h5ad", backed="r")[100:500]
    with pytest.raises(ValueError, match="copy=True"):
        cellarbor.annotate(query, model=task / "m.h5")
    found, expected = (
        cellarbor.annotate(data, model=task / "m.h5", copy=True) for data in (query, cells[100:500])
    )
    pd.testing.assert_frame_equal(found.obs, expected.obs)


def test_a_second_run_drops_the_first_ones_columns(task, cells):
    cells.obs["predicted_by_me"] = 1
    cellarbor.harmonize(cells, **KEYS, key_added="predicted")
    cells.obs["predicted_level9"] = 1
    cells.uns["predicted"]["obs_keys"].append("predicted_level9")
    cellarbor.annotate(cells, model=task / "m.h5")
    assert "predicted_level9" not in cells.obs and "X_predicted" not in cells.obsm
    assert "predicted_by_me" in cells.obs


def test_paths_and_a_launcher(task, tmp_path):
    launcher = " ".join([*MPIRUN, "-np 2"])
    options = {"model": task / "m.h5", "launcher": launcher, "output": tmp_path / "kept"}
    found = cellarbor.annotate(task / "cells.h5ad", **options)
    assert list(found.obs["predicted"]) == column(task / "labels/labels.tsv", "label")
    assert json.loads((tmp_path / "kept/run.json").read_text())["ranks"] == 2
    with pytest.raises(cellarbor.CellarborError, match=r"\A[^\n]*--force[^\n]*\Z"):
        cellarbor.annotate(task / "cells.h5ad", **options)


def test_failures_carry_the_programs_message(cells, monkeypatch):
    with pytest.raises(cellarbor.CellarborError, match=r"\Astudy1\.h5ad: .*'absent'"):
        cellarbor.harmonize(cells, batch_key="batch", label_key="absent")
    with pytest.raises(cellarbor.UsageError, match=r"--no-such\S*\Z"):
        cellarbor.harmonize(cells, **KEYS, no_such=1)
    with pytest.raises(cellarbor.CellarborError, match="killed by signal 9"):
        cellarbor.harmonize(cells, **KEYS, launcher=["sh", "-c", "kill -9 $$"])
    monkeypatch.setenv("CELLARBOR", "no-such-program")
    with pytest.raises(cellarbor.CellarborError, match="set CELLARBOR"):
        cellarbor.harmonize(cells, **KEYS)
    assert "harmonized" not in cells.obs


def test_an_interrupt_ends_the_program(cells, tmp_path, monkeypatch):
    class Interrupting:
        def write(self, text):
            signal.raise_signal(signal.SIGINT)

    endless = {"epochs": 100000, "patience": 0, "output": tmp_path / "m.h5"}
    monkeypatch.setattr("sys.stderr", Interrupting())
    with pytest.raises(KeyboardInterrupt):
        cellarbor.train(cells, label_key="type", **endless)
    assert os.listdir(tmp_path) == ["scratch"]


def test_force_keeps_to_a_result_of_the_same_call(cells, tmp_path):
    out = tmp_path / "out"
    cellarbor.harmonize(cells, **KEYS, output=out)
    (out / "mine.tsv").write_text('a\tb\n"never closed')
    cellarbor.harmonize(cells, **KEYS, output=out, force=True)
    assert (out / "mine.tsv").exists() and "mine" not in cells.uns["harmonized"]
    assert cells.obs.columns.is_unique
    with pytest.raises(cellarbor.CellarborError, match="a result of 'harmonize'"):
        cellarbor.integrate(cells, batch_key="batch", output=out, force=True)
    with pytest.raises(cellarbor.CellarborError, match="it is no model"):
        cellarbor.train(cells, **KEYS, output=out / "mine.tsv", force=True)
