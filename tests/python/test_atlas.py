"""`atlas` and `graft`, on studies whose tree is known."""

import csv
import json
import shutil

import anndata
import numpy as np
import pytest
from harness import cellarbor, read_table
from test_harmonize import STUDIES, ancestors, label_rows, make_cells, save, true_ancestors


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return dict(zip(STUDIES, save(make_cells(), tmp_path_factory.mktemp("studies")), strict=True))


def make_atlas(files, names, out, *options, **how):
    cellarbor(
        "atlas", *(files[name] for name in names), "--label-key", "type", "-o", out, *options, **how
    )
    return out


@pytest.fixture(scope="module")
def atlas(files, tmp_path_factory):
    out = tmp_path_factory.mktemp("atlas") / "atlas"
    return make_atlas(files, ["coarse", "fine"], out, "--group-cells", 100)


def nodes(folder):
    return {(row["batch"], row["label"]): row["node"] for row in label_rows(folder)}


def test_an_atlas_is_the_tree_and_a_model_on_it(files, atlas, tmp_path):
    common = [files["coarse"], files["fine"], "--label-key", "type", "--group-cells", 100]
    cellarbor("harmonize", *common, "-o", tmp_path / "tree")
    assert (atlas / "tree.tsv").read_text() == (tmp_path / "tree/tree.tsv").read_text()
    cellarbor("annotate", files["middle"], "--model", atlas / "model.h5", "-o", tmp_path / "labels")
    given = anndata.read_h5ad(files["middle"]).obs["type"]
    found = [row["best_label"] for row in read_table(tmp_path / "labels/labels.tsv")]
    assert set(found) == {"a", "b", "c", "d", "ef", "g"}
    assert np.mean([bool(set(a) & set(b)) for a, b in zip(given, found, strict=True)]) > 0.99


def test_a_folder_stands_for_its_tree_and_its_model(files, atlas, tmp_path):
    assert cellarbor("score", atlas, atlas).stdout.count("1.000000") == 3
    assert cellarbor("inspect", atlas).stdout == cellarbor("inspect", atlas / "model.h5").stdout
    fine = [files["fine"], "--label-key", "type"]
    cellarbor("train", *fine, "--tree", atlas, "-o", tmp_path / "model.h5")
    cellarbor("annotate", files["fine"], "--model", atlas, "-o", tmp_path / "labels")
    assert "give its cells.h5ad" in cellarbor("inspect", tmp_path / "labels", status=1).stderr
    assert "labels/tree.tsv" in cellarbor("score", tmp_path / "labels", atlas, status=1).stderr


@pytest.mark.filterwarnings("ignore:Observation names")
def test_the_atlas_keeps_the_counts_of_a_sample(files, atlas):
    kept = anndata.read_h5ad(atlas / "reference.h5ad")
    coarse = kept[kept.obs["batch"] == "coarse"]
    chosen = (coarse.obs["kept"] == "yes").to_numpy()
    assert coarse.obs["label"][chosen].value_counts().to_dict() == {"abcd": 100, "ef": 100, "g": 70}
    expected = anndata.read_h5ad(files["coarse"]).X.toarray() * chosen[:, None]
    np.testing.assert_array_equal(coarse.X.toarray(), expected)


@pytest.mark.parametrize("last", STUDIES)
def test_a_graft_gives_the_whole_tree_and_keeps_the_ids(files, tmp_path, last):
    copies = {name: shutil.copy(path, tmp_path) for name, path in files.items() if name != last}
    old = make_atlas(copies, copies, tmp_path / "old")
    for name in copies:
        (tmp_path / f"{name}.h5ad").unlink()
    cellarbor("graft", files[last], "--atlas", old, "-o", tmp_path / "new")
    assert ancestors(tmp_path / "new") == true_ancestors()
    assert nodes(old).items() <= nodes(tmp_path / "new").items()


def test_a_graft_makes_no_old_label_surer(files, atlas, tmp_path):
    old = shutil.copytree(atlas, tmp_path / "old")
    rows = read_table(old / "tree.tsv")
    next(row for row in rows if row["label"] == "abcd")["support"] = "0.39"
    with open(old / "tree.tsv", "w", newline="") as file:
        table = csv.DictWriter(file, rows[0], delimiter="\t")
        table.writeheader()
        table.writerows(rows)
    cellarbor("graft", files["middle"], "--atlas", old, "-o", tmp_path / "new")
    before = {(row["batch"], row["label"]): float(row["support"]) for row in label_rows(old)}
    for row in label_rows(tmp_path / "new"):
        assert float(row["support"]) <= before.get((row["batch"], row["label"]), 1)
        assert bool(row["runner_up"]) == (row["batch"] == "middle")


def test_a_graft_lists_its_changes_and_every_cell(files, tmp_path_factory, tmp_path):
    options = ["--group-cells", 100, "--no-lineages"]
    atlas = make_atlas(files, ["coarse", "fine"], tmp_path_factory.mktemp("flat"), *options)
    cellarbor("graft", files["middle"], "--atlas", atlas, "-o", tmp_path)
    changes = read_table(tmp_path / "changes.tsv")
    assert {(row["change"], row["label"] or row["name"]) for row in changes} == {
        *(("added", label) for label in ("ab", "cd", "e", "f")),
        ("joined", "g"),
        *(("moved", name) for name in "abcd"),
    }
    placed = nodes(tmp_path)
    moved = next(row for row in changes if row["name"] == "a")
    assert (moved["old_parent"], moved["parent"]) == (
        placed["coarse", "abcd"],
        placed["middle", "ab"],
    )
    rows = read_table(tmp_path / "labels.tsv")
    assert len(rows) == len(read_table(atlas / "labels.tsv")) + 490
    assert all(row["node"] == placed[row["batch"], row["label"]] for row in rows)
    sizes = {
        (row["batch"], row["label"]): row["cells"] for row in read_table(tmp_path / "tree.tsv")
    }
    assert sizes["coarse", "abcd"] == "280"
    lost = np.isnan(anndata.read_h5ad(tmp_path / "cells.h5ad").obsm["X_cellarbor"]).any(axis=1)
    assert lost.sum() == 180 + 40 + 40
    assert json.loads((tmp_path / "run.json").read_text())["options"]["group-cells"] == 100


def test_ranks_change_nothing(files, atlas, tmp_path):
    shared = make_atlas(
        files, ["fine", "coarse"], tmp_path / "shared", "--group-cells", 100, ranks=3
    )
    cellarbor("graft", files["middle"], "--atlas", shared, "-o", tmp_path / "a", ranks=2)
    cellarbor("graft", files["middle"], "--atlas", atlas, "-o", tmp_path / "b")
    assert nodes(tmp_path / "a") == nodes(tmp_path / "b")


def test_a_curators_edits_survive(files, atlas, tmp_path):
    edited = shutil.copytree(atlas, tmp_path / "edited")
    rows = read_table(edited / "tree.tsv")
    lone = next(row for row in rows if row["label"] == "h")
    lone.update(node="mine", parent=nodes(atlas)["fine", "g"], name="Renamed")
    with open(edited / "tree.tsv", "w", newline="") as table:
        writer = csv.DictWriter(table, list(lone))
        writer.writeheader()
        writer.writerows(rows)
    cellarbor("graft", files["middle"], "--atlas", edited, "-o", tmp_path / "new")
    row = next(row for row in read_table(tmp_path / "new/tree.tsv") if row["label"] == "h")
    assert (row["node"], row["name"]) == ("mine", "Renamed")
    assert ("fine", "g") in ancestors(tmp_path / "new")["fine", "h"]


def test_an_atlas_of_embeddings_alone_takes_grafts(tmp_path):
    parts = {name: anndata.AnnData(obs=p.obs, obsm=p.obsm) for name, p in make_cells().items()}
    files = dict(zip(parts, save(parts, tmp_path), strict=True))
    old = make_atlas(
        files, ["coarse", "fine"], tmp_path / "old", "--embedding", "X_true", "--batch-key", "study"
    )
    assert not (old / "model.h5").exists()
    cellarbor("graft", files["middle"], "--atlas", old, "-o", tmp_path / "new")
    assert ancestors(tmp_path / "new") == true_ancestors()


def test_bad_grafts_are_refused(files, atlas, tmp_path):
    def refusal(study, folder, *options):
        return cellarbor("graft", files[study], "--atlas", folder, *options, status=1).stderr

    assert "a batch 'fine' already" in refusal("fine", atlas, "-o", tmp_path / "out")
    assert "is an input" in refusal("middle", atlas, "-o", atlas, "--force")
    damaged = shutil.copytree(atlas, tmp_path / "damaged")
    with open(damaged / "reference.h5ad", "r+b") as file:
        file.seek(5000)
        file.write(b"changed")
    assert "reference.h5ad" in refusal("middle", damaged, "-o", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_labels_do_not_replace_the_atlas_that_gives_them(files, atlas, tmp_path):
    copy = shutil.copytree(atlas, tmp_path / "atlas")
    done = cellarbor("annotate", files["middle"], "--model", copy, "-o", copy, "--force", status=1)
    assert "is an input" in done.stderr
    assert sorted(path.name for path in copy.iterdir()) == sorted(p.name for p in atlas.iterdir())


def test_the_record_has_both_the_trees_and_the_models_small_labels(files, tmp_path):
    cells = anndata.read_h5ad(files["fine"])
    cells.obs["type"] = ["tiny"] * 4 + list(cells.obs["type"][4:])
    cells.write_h5ad(tmp_path / "fine.h5ad")
    given = {**files, "fine": tmp_path / "fine.h5ad"}
    out = make_atlas(given, ["coarse", "fine"], tmp_path / "out", "--no-report", "--no-leaves")
    record = json.loads((out / "run.json").read_text())
    assert record["uncertain_labels"] == [{"batch": "fine", "label": "tiny", "cells": 4}]
    assert record["weak_labels"] == ["tiny"]


def test_a_graft_keeps_the_swarm(files, tmp_path):
    old = make_atlas(files, ["coarse", "fine"], tmp_path / "old", "--member-folds", 5)
    cellarbor("graft", files["middle"], "--atlas", old, "-o", tmp_path / "new")
    assert "swarm" in json.loads((tmp_path / "new/run.json").read_text())


def test_evaluate_knows_a_node_by_any_of_its_labels(files, atlas, tmp_path):
    with open(tmp_path / "tree.tsv", "w", newline="") as table:
        rows = [{**row, "name": "named " + row["node"]} for row in read_table(atlas / "tree.tsv")]
        writer = csv.DictWriter(table, rows[0], delimiter="\t")
        writer.writeheader()
        writer.writerows(rows)
    options = ["--label-key", "type", "--tree", tmp_path / "tree.tsv", "--json"]
    done = cellarbor("evaluate", files["fine"], "--query", files["coarse"], *options)
    assert json.loads(done.stdout)["accuracy"] > 0.99
