"""Folders and models say what they hold, and a newer or damaged one is refused by name."""

import json
import shutil
import zlib

import h5py
import numpy as np
import pytest
from harness import cellarbor, probe


def simulate(folder, *options):
    sizes = ["--cells", 150, "--genes", 60]
    return cellarbor("simulate", "mixed", *sizes, "-o", folder, *options).stderr


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("made")
    simulate(folder / "data", "--split")
    cells = [folder / "data" / "cells.h5ad", "--batch-key", "batch", "--label-key", "label"]
    cellarbor("harmonize", *cells, "-o", folder / "tree")
    cellarbor("train", *cells, "--members", 2, "-o", folder / "model.h5")
    return folder


@pytest.fixture
def tree(made, tmp_path):
    return shutil.copytree(made / "tree", tmp_path / "tree")


def verify(folder):
    probe("verify", np.frombuffer(bytes(folder) + b"\0", np.uint8))


def edit_record(folder, **changes):
    record = json.loads((folder / "run.json").read_text())
    (folder / "run.json").write_text(json.dumps(record | changes))


def flip(path, at):
    contents = bytearray(path.read_bytes())
    contents[at] ^= 1
    path.write_bytes(contents)


def test_the_record_lists_every_file(tree):
    record = json.loads((tree / "run.json").read_text())
    files = {path.name: path.read_bytes() for path in tree.iterdir() if path.name != "run.json"}
    assert record["format_version"] == 1
    assert record["outputs"] == {
        name: {"bytes": len(contents), "crc32": f"{zlib.crc32(contents):08x}"}
        for name, contents in files.items()
    }


def test_the_tree_may_be_edited_and_files_added(tree):
    (tree / "tree.tsv").write_text("edited")
    (tree / "notes.txt").write_text("mine")
    edit_record(tree)
    verify(tree)


DAMAGE = {
    "cells.h5ad: is damaged": lambda tree: flip(tree / "cells.h5ad", 5000),
    "tree.tsv: is missing": lambda tree: (tree / "tree.tsv").unlink(),
    "run.json: is missing": lambda tree: (tree / "run.json").unlink(),
    "run.json: is damaged": lambda tree: edit_record(tree, ranks=7),
    "run.json: .* not cellarbor's": lambda tree: (tree / "run.json").write_text("[1"),
    "run.json: has format version 2": lambda tree: edit_record(tree, format_version=2),
}


@pytest.mark.parametrize("message", DAMAGE)
def test_a_damaged_or_newer_folder_is_refused(tree, message):
    DAMAGE[message](tree)
    with pytest.raises(RuntimeError, match=message):
        verify(tree)


def test_force_removes_stale_results_but_not_what_is_the_users(made, tmp_path):
    data = shutil.copytree(made / "data", tmp_path / "data")
    (data / "study1.h5ad").write_text("edited")
    (data / "notes.txt").write_text("mine")
    assert "study1.h5ad is no part of this result" in simulate(data, "--force")
    names = sorted(path.name for path in data.iterdir())
    assert names == ["cells.h5ad", "notes.txt", "run.json", "study1.h5ad", "truth.tsv"]
    verify(data)


def test_force_keeps_a_stale_result_that_is_an_input(made, tmp_path):
    out = tmp_path / "out"
    command = ["annotate", made / "data" / "study1.h5ad", "--model", made / "model.h5", "-o", out]
    cellarbor(*command, "--cluster-key", "label")
    shutil.copy(out / "labels.tsv", out / "clusters.tsv")
    said = cellarbor(*command, "--obs", out / "clusters.tsv", "--force").stderr
    assert "stays because it is an input" in said and (out / "clusters.tsv").exists()


def refusal(made, model):
    arguments = [made / "data" / "study1.h5ad", "--model", model, "-o", model.parent / "out"]
    return cellarbor("annotate", *arguments, status=1).stderr


@pytest.mark.parametrize("share", [0, 0.01, 0.1, 0.5, 1])
def test_a_changed_bit_anywhere_in_a_model_is_found(made, tmp_path, share):
    model = shutil.copy(made / "model.h5", tmp_path / "bad.h5")
    flip(model, round(share * (model.stat().st_size - 1)))
    assert "bad.h5: the model is damaged: its checksum is wrong" in refusal(made, model)


def test_a_model_that_another_program_changed_is_refused(made, tmp_path):
    model = shutil.copy(made / "model.h5", tmp_path / "bad.h5")
    with h5py.File(model, "r+") as file:
        file["labels"][0] = "another"
    assert "bad.h5: the model is damaged" in refusal(made, model)
