"""Studies that have several levels of labels."""

import json

import anndata
import numpy as np
import pytest
from harness import cellarbor, read_table
from test_harmonize import STUDIES, ancestors, label_rows, make_cells, save, true_ancestors

LEVELS = {"top": ["abcd", "ef", "g", "h"], "half": ["ab", "cd", "ef", "g", "h"]}
EVERY = {**STUDIES, "fine": [*STUDIES["fine"], "abcd", "ab", "cd"]}


@pytest.fixture
def parts():
    parts = make_cells()
    obs = parts["fine"].obs
    for column, labels in LEVELS.items():
        obs[column] = [next(c for c in labels if own[0] in c) for own in obs["type"]]
    return parts


def run(command, parts, folder, key="top,half,type", *options, **how):
    out = folder / command
    done = cellarbor(command, *save(parts, folder), "--label-key", key, "-o", out, *options, **how)
    return out, done.stderr


@pytest.mark.parametrize("key, ranks", [("top,half,type", 0), ("type, top, half", 2)])
def test_every_level_is_in_the_tree(parts, tmp_path, key, ranks):
    out, _ = run("harmonize", parts, tmp_path, key, ranks=ranks)
    assert ancestors(out) == true_ancestors(EVERY)
    cells = {(r["batch"], r["label"]): int(r["cells"]) for r in label_rows(out)}
    assert cells == {(batch, label): 70 * len(label) for batch in EVERY for label in EVERY[batch]}
    labels = [row["label"] for row in read_table(out / "labels.tsv")]
    assert labels == [label for part in parts.values() for label in part.obs["type"]]


def test_two_names_for_the_same_cells_are_one_node(parts, tmp_path):
    parts["fine"].obs["top"] = parts["fine"].obs["top"].replace({"g": "all of g"})
    above = ancestors(run("harmonize", parts, tmp_path, "top,type")[0])
    assert above["fine", "all of g"] == above["fine", "g"] == above["coarse", "g"]


def test_a_coarse_label_is_not_held_back_by_a_part_that_others_lack(parts, tmp_path):
    obs = parts["fine"].obs
    rare = obs.index[obs["type"] == "h"]
    obs["top"] = obs["top"].replace({"ef": "ef and h", "h": "ef and h"})
    parts["fine"] = parts["fine"][~obs.index.isin(rare[20:])].copy()
    above = ancestors(run("harmonize", parts, tmp_path, "top,type")[0])
    assert above["coarse", "ef"] == above["fine", "ef"] >= {("fine", "ef and h")}


def test_a_nesting_that_the_cells_deny_is_kept(parts, tmp_path):
    obs = parts["fine"].obs
    obs["top"] = np.where(obs["type"].isin(["a", "h"]), "odd", "rest")
    above = ancestors(run("harmonize", parts, tmp_path, "top,type")[0])
    for label, top in zip(obs["type"], obs["top"], strict=True):
        assert {own for batch, own in above["fine", label] if batch == "fine"} == {label, top}


def test_levels_that_do_not_nest_are_reported(parts, tmp_path):
    obs = parts["fine"].obs
    obs.loc[obs.index[obs["type"] == "a"][:30], "top"] = "g"
    obs.loc[obs.index[obs["type"] == "b"][:2], "top"] = "h"
    out, log = run("harmonize", parts, tmp_path, "top,type")
    assert "'a' of fine does not nest: 30 of its 70 cells are not under 'abcd'" in log
    found = json.loads((out / "run.json").read_text())["unnested_labels"]
    assert {(f["label"], f["cells_under_it"], f["kept_under_it"]) for f in found} == {
        ("a", 40, False),
        ("b", 68, True),
    }
    assert ("fine", "abcd") in ancestors(out)["fine", "b"]


def test_cluster_numbers_and_missing_levels_in_one_study(parts, tmp_path):
    obs = parts["fine"].obs
    obs["top"] = obs["top"].map({"abcd": 0, "ef": 1, "g": 2, "h": 3})
    obs["type"] = obs["type"].map({"a": "0", "b": "1", "c": "4", "d": "5"}).fillna("None")
    out, _ = run("atlas", {"fine": parts["fine"]}, tmp_path, "top,type")
    above = {label: {b for _, b in up} - {label} for (_, label), up in ancestors(out).items()}
    assert above == {
        **{top: set() for top in "0123"},
        **{fine: {"0"} for fine in ("0 (type)", "1 (type)", "4", "5")},
    }


def test_a_model_learns_the_levels(parts, tmp_path):
    model, _ = run("train", {"fine": parts["fine"]}, tmp_path)
    cellarbor("annotate", tmp_path / "fine.h5ad", "--model", model, "-o", tmp_path / "labels")
    found = anndata.read_h5ad(tmp_path / "labels/cells.h5ad").obs
    for level, column in enumerate(["top", "half", "type"], 1):
        given = parts["fine"].obs[column]
        assert np.mean(found[f"level{level}"].astype(str) == given.astype(str)) > 0.95


@pytest.mark.parametrize("last", ["middle", "fine"])
def test_levels_go_through_a_graft(parts, tmp_path, last):
    new = save({last: parts.pop(last)}, tmp_path)
    old, _ = run("atlas", parts, tmp_path, "type" if last == "fine" else "top,half,type")
    key = ["--label-key", "top,half,type"] if last == "fine" else []
    cellarbor("graft", *new, "--atlas", old, *key, "-o", tmp_path / "new")
    assert ancestors(tmp_path / "new") == true_ancestors(EVERY)


def test_slips_are_named(parts, tmp_path):
    assert "no column 'tops'" in run("harmonize", parts, tmp_path, "tops,type", status=1)[1]
    rules = tmp_path / "rules.tsv"
    rules.write_text("batch_a\tlabel_a\trelation\tbatch_b\tlabel_b\nfine\ta\tapart\tfine\tabcd\n")
    _, log = run("harmonize", parts, tmp_path, "top,type", "--constraints", rules, status=1)
    assert "line 2 contradicts the levels" in log
