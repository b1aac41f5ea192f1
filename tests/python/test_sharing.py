"""What models and reports keep to themselves, and what an atlas hands on."""

import csv
import json
import re
import shutil

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from harness import cellarbor, read_table
from test_harmonize import make_cells

SECRETS = re.compile(rb"secret|donor-?\d|record\d|pytest-")
FLAGS = ("--label-key", "type", "--group-cells", 40)


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    """Files of one name. The first two call different cells X, so two nodes need a batch."""
    folder = tmp_path_factory.mktemp("secret")
    studies = {"1": ["ab", "g", "e"], "2": ["a", "b", "g", "f", "h"], "3": ["ab", "g", "h"]}
    for number, cells in make_cells(studies, 40).items():
        rows = np.arange(cells.n_obs)
        cells.obs["type"] = cells.obs["type"].replace({"e": "X", "h": "X"})
        cells.obs["donor"] = f"donor-{number}"
        cells.obs["patient"] = [f"record{row % 7}" for row in rows]
        cells.obs["age"] = rows + 1000 * int(number)
        cells.obs["label"] = pd.Categorical(
            np.where(rows % 2, "low", "high"), ["low", "high"], True
        )
        cells.obs[f"only{number}"] = rows / 2
        cells.obs_names = [f"{number}:{row}" for row in rows]
        (folder / f"secret{number}").mkdir()
        cells.write_h5ad(folder / f"secret{number}" / "cells.h5ad")
    return [folder / f"secret{number}" / "cells.h5ad" for number in studies]


@pytest.fixture(scope="module")
def by_donor(cohort, tmp_path_factory):
    out = tmp_path_factory.mktemp("secret") / "atlas"
    choices = ("--batch-key", "donor", "--where", "patient!=record3", "--covariates", "patient")
    rules = out.with_name("rules.csv")
    rules.write_text("batch_a,label_a,relation,batch_b,label_b\ndonor-1,X,apart,donor-2,X\n")
    cellarbor("atlas", *cohort[:2], *FLAGS, *choices, "--constraints", rules, "-o", out)
    assert "X (donor-1)" in {row["name"] for row in read_table(out / "tree.tsv")}
    return out


def leaks(path):
    return set(SECRETS.findall(path.read_bytes()))


def best_labels(query, model, out):
    cellarbor("annotate", query, "--model", model, "-o", out, "--force")
    return [row["best_label"] for row in read_table(out / "labels.tsv")]


def test_a_model_names_no_folder_condition_or_donor(cohort, by_donor, tmp_path):
    (tmp_path / "secret.ini").write_text("batch-key = donor\nignore-label = record9\n")
    named = shutil.copy(cohort[0], tmp_path / "donor7.h5ad")
    models = [by_donor / "model.h5"]
    for tree in ("tree.tsv", "tree.txt"):
        models.append(tmp_path / f"{tree}.h5")
        options = ("--config", tmp_path / "secret.ini", "--tree", by_donor / tree)
        cellarbor("train", named, cohort[1], *FLAGS[:2], *options, "-o", models[-1])
    cellarbor("graft", cohort[2], "--atlas", by_donor, "-o", tmp_path / "grafted")
    for model in (*models, tmp_path / "grafted" / "model.h5"):
        assert not leaks(model)
        with h5py.File(model) as file:
            labels = {re.sub(r" \(n\d+\)$", "", label) for label in file["labels"].asstr()}
        assert labels == {"a", "b", "g", "f", "X"}
    grafted = json.loads((tmp_path / "grafted" / "run.json").read_text())
    assert grafted["options"]["where"] == "patient!=record3"


def test_a_model_in_its_atlas_labels_with_the_trees_names(cohort, by_donor, tmp_path):
    inside = best_labels(cohort[0], by_donor, tmp_path / "out")
    alone = best_labels(cohort[0], shutil.copy(by_donor / "model.h5", tmp_path), tmp_path / "out")
    node = next(row["node"] for row in read_table(by_donor / "tree.tsv") if "-1)" in row["name"])
    assert "X (donor-1)" in inside
    assert alone == [label.replace("donor-1", node) for label in inside]


def test_a_report_names_no_folder_and_its_batches_serve_in_constraints(cohort, tmp_path):
    atlas, grafted = tmp_path / "secret_atlas", tmp_path / "secret_graft"
    cellarbor("atlas", *cohort[:2], *FLAGS, "-o", atlas)
    cellarbor("graft", cohort[2], "--atlas", atlas, "-o", grafted)
    cellarbor("annotate", *cohort, "--model", grafted, "-o", tmp_path / "labels")
    test = ("--tree", atlas / "tree.tsv", "--query", cohort[2], "-o", tmp_path / "tested")
    cellarbor("evaluate", *cohort[:2], *FLAGS[:2], *test)
    for folder in (atlas, grafted, tmp_path / "labels", tmp_path / "tested"):
        assert not leaks(folder / "report.html")
    assert not leaks(grafted / "model.h5")
    names = ["cells.h5ad (file 1, 160 cells)", "cells.h5ad (file 2, 200 cells)"]
    assert all(name in (atlas / "report.html").read_text() for name in names)
    rules = tmp_path / "rules.tsv"
    rules.write_text(
        f"batch_a\tlabel_a\trelation\tbatch_b\tlabel_b\n{names[0]}\tg\tapart\t{names[1]}\tg\n"
    )
    cellarbor("harmonize", *cohort[:2], *FLAGS, "--constraints", rules, "-o", tmp_path / "tree")
    rows = read_table(tmp_path / "tree" / "tree.tsv")
    assert len({row["node"] for row in rows if row["label"] == "g"}) == 2
    assert not leaks(tmp_path / "tree" / "report.html")


def test_users_columns_last_from_graft_to_graft(cohort, by_donor, tmp_path):
    again = anndata.read_h5ad(cohort[2])
    again.obs["donor"], again.obs_names = "donor-4", "4" + again.obs_names
    again.write_h5ad(tmp_path / "again.h5ad")
    files = [*cohort, tmp_path / "again.h5ad"]
    cellarbor("graft", files[2], "--atlas", by_donor, "-o", tmp_path / "one", ranks=2)
    cellarbor("graft", files[3], "--atlas", tmp_path / "one", "-o", tmp_path / "two")
    cellarbor("harmonize", *files[:2], *FLAGS, "-o", tmp_path / "tree")
    for folder, count in ((tmp_path / "tree", 2), (by_donor, 2), (tmp_path / "two", 4)):
        given = pd.concat(
            anndata.read_h5ad(path).obs.assign(file=str(path)) for path in files[:count]
        ).rename(columns={"label": "input_label"})
        found = anndata.read_h5ad(folder / "cells.h5ad").obs.loc[given.index]
        assert "kept" not in found and found["input_label"].cat.ordered
        assert found["age"].dtype == np.int64
        pd.testing.assert_frame_equal(found[given.columns].astype(object), given.astype(object))


def edit_tree(atlas, tmp_path, change):
    copy = shutil.copytree(atlas, tmp_path / "edited")
    rows = read_table(copy / "tree.tsv")
    change({(row["batch"][-1:], row["label"]): row for row in rows})
    with open(copy / "tree.tsv", "w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter=";")
        writer.writeheader()
        writer.writerows(reversed(rows))
    return copy


def test_annotate_takes_new_names_from_an_edited_tree(cohort, by_donor, tmp_path):
    edited = edit_tree(by_donor, tmp_path, lambda rows: rows["2", "a"].update(name="alpha"))
    before = best_labels(cohort[1], by_donor, tmp_path / "out")
    after = best_labels(cohort[1], edited / "model.h5", tmp_path / "out")
    assert "alpha" in after and after == [{"a": "alpha"}.get(label, label) for label in before]


def test_a_type_renamed_to_unknown_is_told_from_no_type(cohort, by_donor, tmp_path):
    edited = edit_tree(by_donor, tmp_path, lambda rows: rows["2", "a"].update(name="unknown"))
    cells = anndata.read_h5ad(cohort[1])
    empty = cells[:1].copy()
    empty.X, empty.obs_names = empty.X * 0, ["empty"]
    anndata.concat([cells, empty]).write_h5ad(tmp_path / "query.h5ad")
    labels = []
    for name, atlas in (("before", by_donor), ("after", edited)):
        options = ["--model", atlas, "-o", tmp_path / name]
        said = cellarbor("annotate", tmp_path / "query.h5ad", *options).stderr
        labels.append([row["label"] for row in read_table(tmp_path / name / "labels.tsv")])
    renamed = {"a": "unknown", "unknown": "unknown (new)"}
    assert set(renamed) <= set(labels[0]) and "are 'unknown (new)'" in said
    assert labels[1] == [renamed.get(label, label) for label in labels[0]]


EDITS = {
    "parent": lambda rows: rows["2", "f"].update(parent=rows["2", "g"]["node"]),
    "label": lambda rows: rows["1", "g"].update(
        {key: rows["2", "f"][key] for key in ("node", "parent", "name")}
    ),
    "split": lambda rows: rows["1", "g"].update(node="new", name="g2"),
    "one name twice": lambda rows: [rows["2", label].update(name="same") for label in "ab"],
}


@pytest.mark.parametrize("edit", EDITS)
def test_annotate_refuses_any_other_edit(cohort, by_donor, tmp_path, edit):
    edited = edit_tree(by_donor, tmp_path, EDITS[edit])
    (tmp_path / "link.h5").symlink_to(edited / "model.h5")
    for model in (edited, tmp_path / "link.h5"):
        done = cellarbor("annotate", cohort[1], "--model", model, "-o", tmp_path / "out", status=1)
        assert "edited/tree.tsv" in done.stderr
