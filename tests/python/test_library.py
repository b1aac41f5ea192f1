"""The library in memory gives what the program gives. Run as a script, this is one rank."""

import ctypes
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import anndata
import library as lib
import numpy as np
import pytest
import test_many_types as many
from harness import MPIRUN, cellarbor, read_table

KEYS = ["--label-key", "type"]
SWARM = {"method": "swarm", "members": 6}


def make_results(folder, out, *launch):
    """Write the program's results for the studies of a folder."""
    files, query = sorted(folder.glob("study*.h5ad")), folder / "query.h5ad"
    ranks = {"ranks": launch[0]} if launch else {}
    cellarbor("harmonize", *files, *KEYS, "-o", out / "tree", **ranks)
    cellarbor("train", *files, *KEYS, "--tree", out / "tree", "-o", out / "model.h5", **ranks)
    swarm = [word for key, value in SWARM.items() for word in (f"--{key}", value)]
    cellarbor("train", files[0], *KEYS, *swarm, "-o", out / "swarm.h5", **ranks)
    for name in ("model", "swarm"):
        cellarbor(
            "annotate", query, files[0], "--model", out / f"{name}.h5", "-o", out / name, **ranks
        )


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Three studies, whose order by size is not that of their names; a query; and results."""
    folder = tmp_path_factory.mktemp("library")
    size = ["--cells", 400, "--genes", 300, "--query-cells", 300]
    cellarbor("simulate", "mixed", *size, "-o", folder / "all")
    cells = anndata.read_h5ad(folder / "all/cells.h5ad")
    for at, batch in enumerate(cells.obs["batch"].cat.categories):
        study = cells[cells.obs["batch"] == batch][: 300 + 50 * at].copy()
        study.obs = study.obs[["type"]]
        study.obsm["given"] = np.log1p(study.X[:, :40].toarray())
        study.write_h5ad(folder / f"study{at}.h5ad")
    shutil.copy(folder / "all/query.h5ad", folder)
    make_results(folder, folder)
    return folder


def studies_in(folder, pattern="study*.h5ad", **settings):
    paths = sorted(folder.glob(pattern))
    return [lib.in_memory(path.stem, anndata.read_h5ad(path), **settings) for path in paths]


def queries_in(folder):
    return studies_in(folder, "query.h5ad") + studies_in(folder, "study0.h5ad")


def check_tree(tree, out):
    ids, names = (
        lib.words(texts, tree.nodes.count) for texts in (tree.nodes.ids, tree.nodes.names)
    )
    rows = {
        (row["batch"], row["label"]): row for row in read_table(out / "tree.tsv") if row["label"]
    }
    labels = [lib.words(texts, tree.labels) for texts in (tree.label_batches, tree.label_names)]
    assert tree.labels == len(rows) > 10
    for at, label in enumerate(zip(*labels, strict=True)):
        node, row = tree.label_nodes[at], rows[label]
        found = ids[node], names[node], ids[tree.nodes.parents[node]]
        assert found == (row["node"], row["name"], row["parent"])
        assert tree.label_supports[at] == pytest.approx(float(row["support"]), abs=5e-3)
    cells = anndata.read_h5ad(out / "cells.h5ad")
    assert [ids[node] for node in tree.cell_nodes[: tree.cells]] == list(cells.obs["node"])
    embedding = lib.array(tree.embedding, tree.cells, tree.dimensions)
    np.testing.assert_array_equal(embedding, cells.obsm["X_cellarbor"])


def check_labels(labels, model, out):
    cells, count = anndata.read_h5ad(out / "cells.h5ad"), labels.cells
    names = ["unknown", *lib.words(model.nodes.names, model.nodes.count)[1:]]
    assert [names[node] for node in labels.nodes[:count]] == list(cells.obs["label"])
    assert [names[node] for node in labels.best_nodes[:count]] == list(cells.obs["best_label"])
    rows = read_table(out / "labels.tsv")
    assert [[*lib.REASONS, ""][at] for at in labels.reasons[:count]] == [r["reason"] for r in rows]
    groups = [f"new{group + 1}" * (group >= 0) for group in labels.groups[:count]]
    assert groups == [row["group"] for row in rows]
    for name in ("confidence", "novelty"):
        np.testing.assert_array_equal(lib.array(getattr(labels, name), count), cells.obs[name])
    types = [names[node] for node in model.type_nodes[: model.types]]
    assert types == list(cells.uns["probabilities_columns"])
    probabilities = lib.array(labels.probabilities, count, model.types)
    np.testing.assert_array_equal(probabilities, cells.obsm["probabilities"])


def check_all(folder, out, context=None):
    studies, queries = studies_in(folder), queries_in(folder)
    tree = lib.harmonize(studies, context, label_key="type")
    check_tree(tree, out / "tree")
    models = {
        "model": lib.train(studies, tree, context, label_key="type"),
        "swarm": lib.train(studies[:1], None, context, label_key="type", **SWARM),
    }
    lib.free(tree)
    for study in studies:
        ctypes.memset(study.values, 0, 4 * study.offsets[study.cells])
        for name in study.gene_names, study.columns[0].texts:
            name[0] = b"overwritten"
    for name, model in models.items():
        for _ in range(2):
            labels = lib.annotate(queries, model, context)
            check_labels(labels, model, out / name)
            lib.free(labels)
    return models


def test_one_rank_gives_the_programs_results_in_silence(folder, capfd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    check_all(folder, folder)
    assert capfd.readouterr() == ("", "") and not list(tmp_path.iterdir())


def on_two_ranks(*arguments, temporary):
    command = [*MPIRUN, "-np", "2", sys.executable, __file__, *map(str, arguments)]
    environment = os.environ | {"OMP_WAIT_POLICY": "passive", "TMPDIR": str(temporary)}
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, env=environment)
    assert done.returncode == 0, done.stderr
    assert not list(temporary.glob("cellarbor*"))
    return done.stdout


def test_two_ranks_give_the_programs_results(folder, tmp_path):
    make_results(folder, tmp_path, 2)
    assert on_two_ranks("together", folder, tmp_path, temporary=tmp_path).count("checked") == 2
    assert json.loads(cellarbor("inspect", tmp_path / "saved.h5", "--json").stdout)


def test_ranks_of_two_communicators_work_apart(folder, tmp_path):
    assert on_two_ranks("apart", folder, folder, temporary=tmp_path).count("checked") == 2


def be_a_rank(way, folder, out):
    rank = lib.library.cellarbor_rank()
    if way == "together":
        lib.save(check_all(folder, out)["swarm"], out / "saved.h5")
        model = lib.load(out / "saved.h5")
        check_labels(lib.annotate(queries_in(folder), model), model, out / "swarm")
        studies = studies_in(folder)
        studies[0].indices[studies[0].offsets[290]] = 10**6  # which only the last rank reads
        with pytest.raises(lib.Failure, match="study0"):
            lib.harmonize(studies, label_key="type")
    else:
        alone = ctypes.c_void_p(
            ctypes.addressof(ctypes.c_int.in_dll(lib.library, "ompi_mpi_comm_self"))
        )
        context = lib.Context(ctypes.addressof(alone))
        if rank:
            lib.harmonize(studies_in(folder)[:2], context, label_key="type")
        model = check_all(folder, out, context)["swarm"]
        with pytest.raises(lib.Failure, match="made on other ranks"):
            lib.annotate(queries_in(folder), model)
    print("checked")
    lib.library.cellarbor_stop()


def test_files_arrays_and_either_kind_of_column_mix(folder):
    studies = studies_in(folder, as_codes=False)
    studies[1] = lib.on_file(folder / "study1.h5ad")
    check_tree(lib.harmonize(studies, label_key="type", memory=1e-4), folder / "tree")


def test_a_model_of_many_types_lists_each_cells_likeliest(tmp_path):
    many.train(many.WORLD.each(3, 1), tmp_path)
    query, model = many.WORLD.each(1, 2), tmp_path / "model.h5"
    expected = many.annotate(query, model, tmp_path, "--no-report").obsm["probabilities"]
    labels = lib.annotate([lib.in_memory("query", query)], lib.load(model))
    shape, found = (labels.cells, labels.listed), np.zeros_like(expected)
    types, values = lib.array(labels.listed_types, *shape), lib.array(labels.probabilities, *shape)
    np.put_along_axis(found, types, values, 1)
    assert labels.listed == 16 and (np.diff(types) > 0).all()
    np.testing.assert_array_equal(found, expected)


def test_an_embedding_is_enough_for_a_tree(folder, tmp_path):
    files = [tmp_path / f"study{at}.h5ad" for at in range(3)]
    for path in files:
        cells = anndata.read_h5ad(folder / path.name)
        anndata.AnnData(obs=cells.obs, obsm=dict(cells.obsm)).write_h5ad(path)
    cellarbor("harmonize", *files, *KEYS, "--embedding", "given", "-o", tmp_path / "tree")
    studies = studies_in(folder, embedding="given")
    for study in studies:
        study.offsets = None
    check_tree(lib.harmonize(studies, label_key="type", embedding="given"), tmp_path / "tree")


def test_a_table_of_cells_and_a_scaled_matrix_leave_the_embedding_usable(folder, tmp_path):
    studies, rows = [], ["cell\tkind"]
    for at in range(3):
        cells = anndata.read_h5ad(folder / f"study{at}.h5ad")
        cells.X = cells.X.astype(np.float32)
        cells.X.data -= 1.5
        rows += [f"{name}\t{kind}" for name, kind in cells.obs["type"].items()]
        cells.write_h5ad(tmp_path / f"study{at}.h5ad")
        studies.append(lib.in_memory(f"study{at}", cells, embedding="given"))
        studies[-1].cell_names = lib.texts(cells.obs_names)
    (tmp_path / "obs.tsv").write_text("\n".join(rows))
    options = ["--embedding", "given", "--obs", tmp_path / "obs.tsv", "--label-key", "kind"]
    cellarbor("harmonize", *sorted(tmp_path.glob("*.h5ad")), *options, "-o", tmp_path / "tree")
    tree = lib.harmonize(studies, label_key="kind", embedding="given", obs=tmp_path / "obs.tsv")
    check_tree(tree, tmp_path / "tree")
    with pytest.raises(lib.Failure, match=r"study.*scaled"):
        lib.train(studies, label_key="type")


def test_the_program_and_the_library_read_each_others_files(folder, tmp_path):
    tree = lib.harmonize(studies_in(folder), label_key="type")
    lib.save(tree, tmp_path / "tree.tsv")
    assert (tmp_path / "tree.tsv").read_bytes() == (folder / "tree/tree.tsv").read_bytes()
    lib.save(lib.train(studies_in(folder), tree, label_key="type"), tmp_path / "model.h5")
    queries = folder / "query.h5ad", folder / "study0.h5ad"
    cellarbor("annotate", *queries, "--model", tmp_path / "model.h5", "-o", tmp_path / "out")
    assert read_table(tmp_path / "out/labels.tsv") == read_table(folder / "model/labels.tsv")
    model = lib.load(folder / "model.h5")
    check_labels(lib.annotate(queries_in(folder), model), model, folder / "model")
    with pytest.raises(lib.Failure, match="not a regular file"):
        lib.save(model, tmp_path)
    with pytest.raises(lib.Failure, match="absent"):
        lib.load(tmp_path / "absent.h5")


def test_saving_keeps_a_private_file_private_and_follows_a_link(folder, tmp_path):
    private, link = tmp_path / "private.h5", tmp_path / "link.h5"
    private.touch(mode=0o600)
    link.symlink_to(private)
    lib.save(lib.load(folder / "model.h5"), link)
    assert link.is_symlink() and private.read_bytes() == (folder / "model.h5").read_bytes()
    assert private.stat().st_mode & 0o777 == 0o600


def test_a_tree_in_memory_gives_a_subtree_as_its_file_does(folder):
    studies, rows = studies_in(folder), read_table(folder / "tree/tree.tsv")
    options = {"label_key": "type", "subtree": rows[0]["node"]}
    by_file = lib.train(studies, tree=folder / "tree", **options)
    in_memory = lib.train(studies, lib.harmonize(studies, label_key="type"), **options)
    assert 0 < in_memory.types == by_file.types < lib.load(folder / "model.h5").types


def test_a_callback_hears_the_progress_and_can_cancel(folder):
    heard, last = [], None

    def listen(_, stage, note, share):
        heard.append((stage.decode(), note and note.decode(), share))
        if stage == last:
            lib.library.cellarbor_request_stop()

    context, studies = lib.Context(progress=lib.PROGRESS(listen)), studies_in(folder)
    lib.harmonize(studies, context, label_key="type")
    stages = json.loads((folder / "tree/run.json").read_text())["stages"]
    started = [stage for stage, note, share in heard if not note and not share]
    assert started == [stage["name"] for stage in stages if "Writing" not in stage["name"]]
    assert ("Reading the studies", "study0: 300 cells with counts", 0) in heard
    assert any(0 < share < 1 for *_, share in heard)

    heard.clear()
    last = b"Finding principal components"
    with pytest.raises(lib.Failure, match=r"^stopped on request$") as failure:
        lib.harmonize(studies, context, label_key="type")
    assert failure.value.status == lib.STOPPED and heard[-1][0] == last.decode()
    check_tree(lib.harmonize(studies, label_key="type"), folder / "tree")


def assign(pointer, at, value):
    pointer[at] = value


LONG_NAME = b"x" * 70000
FLAWS = {
    "neither a path nor a name": lambda study: setattr(study, "name", None),
    "from 1 to .* cells": lambda study: setattr(study, "cells", 0),
    "from 1 to .* genes": lambda study: setattr(study, "genes", -1),
    "gene_names: text 5 is NULL": lambda study: assign(study.gene_names, 5, None),
    "type: text 0 is not UTF-8": lambda study: assign(study.columns[0].texts, 0, b"\xff"),
    "text 2 is .* longer than": lambda study: assign(study.gene_names, 2, LONG_NAME),
    "type: code 7 is 99": lambda study: assign(study.columns[0].codes, 7, 99),
    "offset 9 is out of order": lambda study: assign(study.offsets, 9, 0),
    "no indices or no values": lambda study: setattr(study, "values", None),
    "study1.*(range|column)": lambda study: assign(study.indices, 3, 300),
    "study1.*infinite": lambda study: assign(study.values, 3, np.inf),
}


@pytest.mark.parametrize("message", FLAWS)
def test_flawed_arrays_are_refused(folder, message):
    studies = studies_in(folder)
    FLAWS[message](studies[1])
    with pytest.raises(lib.Failure, match=message):
        lib.harmonize(studies, label_key="type")


def test_mistaken_calls_are_refused(folder):
    studies = studies_in(folder)
    for message, mistake in {
        "no studies": lambda: lib.harmonize([], label_key="type"),
        "needs --label-key": lambda: lib.train(studies),
        "has no option --colour": lambda: lib.train(studies, colour="red"),
        "--output is for a job": lambda: lib.train(studies, label_key="type", output="a"),
        "--dry-run is for a job": lambda: lib.harmonize(studies, dry_run="true"),
        "model is NULL": lambda: lib.annotate(studies, None),
    }.items():
        with pytest.raises(lib.Failure, match=message) as failure:
            mistake()
        assert failure.value.status == lib.USAGE


if __name__ == "__main__":
    be_a_rank(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))


def test_a_call_needs_no_context(tmp_path):
    path, model = str(tmp_path / "none.h5").encode(), ctypes.c_void_p(1)
    assert lib.library.cellarbor_model_load(None, path, ctypes.byref(model)) == lib.FAILED
    assert not model
