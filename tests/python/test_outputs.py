"""Outputs keep users' text, appear whole or not at all, and destroy nothing."""

import resource
import signal
import subprocess
import sys

import anndata
import pytest
from harness import BUILD, cellarbor, read_table
from studies import RANK, counts, run, save, study

ODD = ["T/NK", "γδ T", "A&B", 'a,"b"', "NULL", "root", "=1+1", "<b>", "'x", "a\tb", "a\nb", " a "]


@pytest.fixture
def source(tmp_path):
    return save(study(counts()), tmp_path / "a.h5ad")


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def test_odd_text_and_repeated_barcodes(tmp_path):
    cells = study(counts(12), label=ODD)
    cells.obs_names = ["c0-1", *ODD[1:-1], "c0"]
    paths = [save(study(counts(1), label=[""]), tmp_path / "=a.h5ad"), save(cells, tmp_path / "b")]
    run(*paths, label_key="label", output=tmp_path / "out")
    obs = anndata.read_h5ad(tmp_path / "out" / "cells.h5ad").obs
    assert list(obs) == ["cell", "batch", "label", "number", "one_count"]
    assert list(obs["cell"]) == ["c0", *cells.obs_names]
    assert list(obs.index) == ["c0", *cells.obs_names[:-1], "c0-2"]
    assert list(obs["label"][1:]) == ODD
    rows = read_table(tmp_path / "out" / "labels.tsv")
    assert rows[0] == {"cell": "c0", "batch": "'=a", "label": "", "number": "12"}
    assert [row["label"] for row in rows[1:]] == ["'" * (x[0] in "='") + x for x in ODD]


def test_parents_are_made_and_an_empty_folder_is_taken(tmp_path, source, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run(source, output="x/y/out/")
    (tmp_path / "empty").mkdir()
    monkeypatch.chdir(tmp_path / "empty")
    run(source, output=".")
    assert names_in(tmp_path / "x" / "y") == ["out"]
    for folder in ("x/y/out", "empty"):
        assert names_in(tmp_path / folder) == ["cells.h5ad", "labels.tsv", "run.json"]


def test_force_replaces_only_results(tmp_path, source):
    out = tmp_path / "out"
    out.mkdir()
    (out / "notes.txt").write_text("mine")
    with pytest.raises(RuntimeError, match="give --force"):
        run(source, output=out)
    with pytest.raises(RuntimeError, match="no column"):
        run(source, output=out, force="true", label_key="absent")
    assert {path.read_text() for path in out.iterdir()} == {"mine"}
    run(source, output=out, force="true")
    assert names_in(out) == ["cells.h5ad", "labels.tsv", "notes.txt", "run.json"]
    assert ((out / "notes.txt").read_text(), len(read_table(out / "labels.tsv"))) == ("mine", 300)


def test_an_input_is_never_replaced(tmp_path, source):
    inside = save(study(counts(), type=["B"] * 300), tmp_path / "out" / "cells.h5ad")
    before = inside.read_bytes()
    (tmp_path / "link.h5ad").symlink_to(inside)
    for given in (inside, f"{inside}:type", tmp_path / "link.h5ad"):
        with pytest.raises(RuntimeError, match="it is an input"):
            run(given, output=inside.parent, force="true")
    model = inside.rename(inside.with_name("labels.tsv"))
    with pytest.raises(RuntimeError, match="it is an input"):
        run(source, model=model, output=inside.parent, force="true")
    assert (names_in(inside.parent), model.read_bytes()) == (["labels.tsv"], before)


def test_a_bad_output_is_refused_before_any_input_is_opened(source):
    with pytest.raises(RuntimeError, match="it is a file, but the output is a folder"):
        run("absent.h5ad", output=source, force="true")
    with pytest.raises(RuntimeError, match=r"cannot write there \(Not a directory"):
        run("absent.h5ad", output=source / "out")


def test_a_full_disk_is_an_error_wherever_it_strikes(tmp_path, source):
    run(source, output=tmp_path / "whole")
    size = (tmp_path / "whole" / "cells.h5ad").stat().st_size
    request = f"input={source}\noutput={tmp_path}/out"
    for limit in [0, *range(1000, size, size // 12), size - 1]:

        def limit_files(limit=limit):
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

        command = [sys.executable, "-Sc", RANK, BUILD / "tests" / "libprobe.so", request]
        done = subprocess.run(command, capture_output=True, text=True, preexec_fn=limit_files)
        assert done.returncode == 1, (limit, done.stderr)
        assert done.stderr.endswith("(File too large)\n"), (limit, done.stderr)
        assert names_in(tmp_path) == ["a.h5ad", "whole"]


def test_an_output_of_one_file(tmp_path):
    source = save(study(counts(), type=["B", "T"] * 150), tmp_path / "a.h5ad")
    model, before = tmp_path / "new" / "model.h5", source.read_bytes()

    def train(output, *options, status=0):
        return cellarbor("train", f"{source}:type", "-o", output, *options, status=status).stderr

    train(model)
    assert "give --force" in train(model, status=1)
    assert "it is an input" in train(source, "--force", status=1)
    assert "it is a folder" in train(model.parent, "--force", status=1)
    model.write_text("")
    train(model, "--force")
    assert model.read_bytes().startswith(b"\x89HDF")
    assert (names_in(model.parent), source.read_bytes()) == (["model.h5"], before)
    assert "needs --label-key" in cellarbor("train", source, "-o", tmp_path / "m", status=2).stderr
