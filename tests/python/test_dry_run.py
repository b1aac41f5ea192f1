"""--dry-run checks a job, estimates its memory, and leaves nothing behind."""

import json

import h5py
import numpy as np
import pytest
from harness import cellarbor
from studies import counts, gene_names, save, study

KEYS = ("--batch-key", "batch", "--label-key", "label")


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("made")
    size = ("--batches", 3, "--cells", 600, "--genes", 2500, "--types", 8, "--query-cells", 300)
    cellarbor("simulate", "atlas", *size, "-o", folder / "data")
    cellarbor("atlas", folder / "data/cells.h5ad", *KEYS, "-o", folder / "atlas")
    return folder


def estimates(*arguments, **options):
    header, *rows = cellarbor(*arguments, "--dry-run", **options).stdout.splitlines()
    assert header == "ranks\tmib_for_each_rank"
    return dict(map(int, row.split("\t")) for row in rows)


def jobs(made):
    cells, query = made / "data/cells.h5ad", made / "data/query.h5ad"
    return {
        **dict.fromkeys(("harmonize", "atlas", "integrate", "train", "evaluate"), (cells, *KEYS)),
        "annotate": (cells, "--model", made / "atlas/model.h5"),
        "graft": (query, "--label-key", "type", "--atlas", made / "atlas"),
    }


def test_every_command_estimates_and_writes_nothing(tmp_path, made):
    for command, arguments in jobs(made).items():
        found = estimates(command, *arguments, "-o", tmp_path / "new/out", "--device", "cuda")
        assert list(found)[:3] == [1, 2, 4]
        assert found[4] <= found[2]
        assert not any(tmp_path.iterdir()), command
    assert estimates("inspect", made / "data/cells.h5ad")


def test_ranks_give_one_estimate(tmp_path, made):
    job = ("harmonize", *jobs(made)["harmonize"], "-o", tmp_path / "out")
    assert estimates(*job, ranks=2) == estimates(*job)


def test_evaluate_counts_its_fit(tmp_path, made):
    found = [
        estimates(name, *jobs(made)[name], "-o", tmp_path / "out") for name in ("train", "evaluate")
    ]
    assert found[1][1] >= found[0][1]


def test_the_budget_bounds_the_estimate(tmp_path, made):
    job = ("annotate", *jobs(made)["annotate"], "-o", tmp_path / "out")
    assert estimates(*job, "--memory", 1e-6)[1] < estimates(*job)[1]


def test_it_finds_what_a_run_would_fail_on(tmp_path, made):
    cells, out = made / "data/cells.h5ad", tmp_path / "out"
    few = save(study(counts(30, 12), gene_names(12, "gene")), tmp_path / "few.h5ad")
    for arguments, cause in [
        (("harmonize", cells, *KEYS, "-o", made / "atlas"), "holds a result of 'atlas'"),
        (("harmonize", cells, "--label-key", "typo", "-o", out), "typo"),
        (("harmonize", cells, *KEYS, "--embedding", "X_none", "-o", out), "X_none"),
        (("annotate", few, "--model", made / "atlas/model.h5", "-o", out), "genes"),
    ]:
        done = cellarbor(*arguments, "--dry-run", status=1)
        assert cause in done.stderr
        assert not done.stdout


@pytest.fixture(scope="module")
def slips(made):
    """Commands that only a late stage cannot take, and the cause of each."""
    cells, folder = made / "data/cells.h5ad", made / "slips"
    folder.mkdir()

    def saved(name, labels, width=2, **columns):
        obs = {"label": labels, "batch": ["a", "b"] * (len(labels) // 2), **columns}
        data = study(counts(len(labels), 30), gene_names(30, "other"), **obs)
        data.obsm["X"] = np.ones((len(labels), width), np.float32)
        return save(data, folder / f"{name}.h5ad")

    names = [f"type{cell}" for cell in range(5002)]
    many = saved("many", names, donor=names)
    donors = saved("donors", ["x", "y"] * 40040, donor=[f"d{at // 80}" for at in range(80080)])
    one, two = saved("one", ["x"] * 40), saved("two", ["x", "x", "y", "y"] * 10)
    wider = saved("wider", ["x", "x", "y", "y"] * 10, 3)
    cellarbor("train", two, *KEYS, "-o", folder / "model.h5")
    model = "--model", folder / "model.h5"
    (folder / "weights.tsv").write_text("no\tweights\n")
    weights = "--novelty-weights", folder / "weights.tsv"
    qda = "--discriminant=qda", "--members=1000"
    scvi = "--integrate=scvi", "--scvi-patience=2", "--scvi-held-out=0"
    return [
        (("atlas", many, *KEYS, "--method=swarm"), "2 to 1000 finest labels"),
        (("train", many, *KEYS, "--method=swarm"), "2 to 1000 finest labels"),
        (("train", one, *KEYS), "2 to 50000 finest labels"),
        (("train", two, *KEYS, "--cell-sampler=split"), "needs 4 labels or more"),
        (("atlas", one, *KEYS, "--cell-sampler=split"), "needs 4 labels or more"),
        (("atlas", cells, *KEYS, *qda), "QDA's covariances"),
        (("evaluate", cells, *KEYS, *qda), "QDA's covariances"),
        (("evaluate", cells, *KEYS, "--query", two), "genes"),
        (("evaluate", cells, *KEYS, *weights), "weights.tsv"),
        (("annotate", two, *model, *weights), "weights.tsv"),
        (("annotate", many, *model, "--truth-key=label"), "more than 3000 values"),
        (("harmonize", donors, *KEYS, "--covariates=donor"), "the limit is 2000"),
        (("harmonize", many, "--label-key=label", "--batch-key=donor"), "more than 5000 batches"),
        (("harmonize", two, wider, *KEYS, "--embedding=X"), "has 3 columns, but 2"),
        (("harmonize", cells, *KEYS, *scvi), "--scvi-patience needs"),
        (("integrate", cells, *KEYS, *scvi), "--scvi-patience needs"),
    ]


def test_both_runs_refuse_alike_before_any_matrix_is_read(tmp_path, slips):
    for arguments, cause in slips:
        job = (*arguments, "-o", tmp_path / "out")
        status = 2 if "patience" in cause else 1
        dry, real = (cellarbor(*job, *more, status=status).stderr for more in (["--dry-run"], []))
        assert cause in dry, arguments
        assert real == dry
        assert not any(tmp_path.iterdir())


def test_earlier_results_stay_even_with_force(made):
    before = (made / "atlas/run.json").read_bytes()
    estimates("atlas", *jobs(made)["atlas"], "-o", made / "atlas", "--force")
    assert (made / "atlas/run.json").read_bytes() == before
    assert json.loads(before)["options"]["dry-run"] is False


def test_an_embedding_alone_is_enough(tmp_path):
    cells = study(counts(40, 0), batch=["a", "b"] * 20, label=["x", "x", "y", "y"] * 10)
    cells.obsm["X"] = np.ones((40, 3), np.float32)
    job = ("harmonize", save(cells, tmp_path / "cells.h5ad"), *KEYS, "--embedding", "X")
    assert list(estimates(*job, "-o", tmp_path / "out")) == [1]
    assert not (tmp_path / "out").exists()


def test_a_damaged_matrix_fails_a_dry_inspection(tmp_path):
    path = save(study(counts(30, 12)), tmp_path / "cells.h5ad")
    with h5py.File(path, "r+") as file:
        file["X/indices"][0] = 99
    done = cellarbor("inspect", path, "--dry-run", status=1)
    assert str(path) in done.stderr
    assert not done.stdout
