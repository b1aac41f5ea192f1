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
