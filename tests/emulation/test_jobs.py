"""The program on emulated GPUs: its results, its choice of device, and its failures."""

import json
import os
import subprocess

import anndata
import numpy as np
import pytest
from harness import BUILD, ROOT, cellarbor, read_table

HARMONIZE = "--batch-key batch --label-key label --components 8 --harmony-rounds 2 --group-cells 60"
TRAIN = "--label-key type --members 18 --member-genes 20 --epochs 3 --head linear --threads 1"


@pytest.fixture
def emulate(monkeypatch):
    """Set variables that devices.cpp lists."""

    def set_all(**settings):
        for name, value in settings.items():
            monkeypatch.setenv(f"EMULATED_{name.upper()}", str(value))

    return set_all


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Both ranks get cells, since there are more than 256."""
    folder = tmp_path_factory.mktemp("data") / "atlas"
    sizes = "--cells 200 --batches 3 --types 4 --genes 150 --query-cells 300"
    cellarbor("simulate", "atlas", *sizes.split(), "--device", "cpu", "-o", folder)
    return folder


def train(data, model, *options, **launch):
    return cellarbor("train", data / "cells.h5ad", *TRAIN.split(), "-o", model, *options, **launch)


def whole_job(data, folder, device, ranks=0):
    """Return what the program said."""
    common = ["--device", device, "--threads", 1]
    tree = ["harmonize", data / "cells.h5ad", *HARMONIZE.split(), "-o", folder / "tree"]
    labels = ["annotate", data / "query.h5ad", "--model", folder / "model", "-o", folder / "labels"]
    said = cellarbor(*tree, *common, ranks=ranks).stderr
    train(data, folder / "model", "--device", device, ranks=ranks)
    cellarbor(*labels, *common, ranks=ranks)
    return said


@pytest.fixture(scope="module")
def on_cpu(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cpu")
    whole_job(data, folder, "cpu")
    return folder


def assert_same_table(expected, found, tolerance):
    for want, got in zip(read_table(expected), read_table(found), strict=True):
        for column, text in want.items():
            if got[column] != text:
                assert float(got[column]) == pytest.approx(float(text), abs=tolerance), column


@pytest.mark.parametrize(
    ("ranks", "gpus", "matrix_mib", "message"),
    [
        (0, 1, 64, "running on cuda (emulated)\n"),
        (2, 2, 64, "with sums over NCCL"),
        (2, 1, 0, "with sums over MPI: ranks share a GPU"),
    ],
)
def test_matches_the_cpu(data, on_cpu, tmp_path, monkeypatch, ranks, gpus, matrix_mib, message):
    monkeypatch.setenv("EMULATED_GPUS", str(gpus))
    monkeypatch.setenv("CELLARBOR_GPU_MATRIX_MIB", str(matrix_mib))
    assert message in whole_job(data, tmp_path, "auto", ranks)
    assert json.loads((tmp_path / "tree/run.json").read_text())["device"] == "cuda (emulated)"
    assert_same_table(on_cpu / "tree/tree.tsv", tmp_path / "tree/tree.tsv", 2e-3)
    assert_same_table(on_cpu / "tree/labels.tsv", tmp_path / "tree/labels.tsv", 0)
    assert_same_table(on_cpu / "labels/labels.tsv", tmp_path / "labels/labels.tsv", 2e-4)
    want, got = (anndata.read_h5ad(run / "tree/cells.h5ad") for run in (on_cpu, tmp_path))
    np.testing.assert_allclose(got.obsm["X_cellarbor"], want.obsm["X_cellarbor"], atol=1e-3)


def test_an_atlas_of_studies_with_different_genes(data, tmp_path):
    cells = anndata.read_h5ad(data / "cells.h5ad")
    paths = [tmp_path / f"{name}.h5ad" for name in "abc"]
    kept = [slice(0, 140), slice(10, 150), slice(0, 150, 4)]
    for path, batch, genes in zip(paths, cells.obs["batch"].unique(), kept, strict=True):
        cells[cells.obs["batch"] == batch].copy()[:, genes].copy().write_h5ad(path)
    for device in ("cpu", "cuda"):
        options = ("-o", tmp_path / device, "--device", device, "--threads", 1, "--no-report")
        cellarbor("atlas", *paths, *HARMONIZE.split(), *options)
    for table in ("tree.tsv", "labels.tsv"):
        assert_same_table(tmp_path / "cpu" / table, tmp_path / "cuda" / table, 0.02)
    want, got = (anndata.read_h5ad(tmp_path / run / "cells.h5ad") for run in ("cpu", "cuda"))
    np.testing.assert_allclose(got.obsm["X_cellarbor"], want.obsm["X_cellarbor"], atol=0.01)


def test_shapes_that_need_several_blocks_and_batches(tmp_path):
    """Each size here passes a limit of some kernel that the suites of operations stay below."""
    sizes = "--cells 2200 --batches 2 --types 18 --genes 270 --query-cells 400"
    cellarbor("simulate", "atlas", *sizes.split(), "--device", "cpu", "-o", tmp_path / "data")
    cells, query = tmp_path / "data/cells.h5ad", tmp_path / "data/query.h5ad"
    commands = [
        f"harmonize {cells} -o @/tree --batch-key batch --label-key label --components 66"
        " --harmony-clusters 130 --harmony-rounds 1 --transport-sweeps 2 --order-cells 200",
        f"train {cells} -o @/wide --label-key type --members 2 --member-genes 260 --epochs 0",
        f"train {cells} -o @/many --label-key type --members 530 --member-genes 3 --epochs 1"
        " --head diagonal --head-cells 600 --minibatch 500",
        f"annotate {query} --model @/wide -o @/by_wide",
        f"annotate {query} --model @/many -o @/by_many",
    ]
    for device in ("cpu", "cuda"):
        (tmp_path / device).mkdir()
        for command in commands:
            words = command.replace("@", str(tmp_path / device)).split()
            cellarbor(*words, "--device", device, "--threads", 1)
    for table in ("tree/relations.tsv", "by_wide/labels.tsv", "by_many/labels.tsv"):
        assert_same_table(tmp_path / "cpu" / table, tmp_path / "cuda" / table, 2e-3)


@pytest.mark.parametrize(
    ("settings", "reason", "is_present"),
    [
        ({"driver": 0}, "no NVIDIA driver", False),
        ({"gpus": 0}, "no GPU is visible", False),
        ({"driver": 12040}, "the driver supports CUDA 12.4", True),
        ({"capability": 7}, "compute capability 7.0", True),
        ({"missing": "libcusolver"}, "libcusolver.so.12 to LD_LIBRARY_PATH", True),
        ({"mib": 8}, "out of memory", True),
        ({"fault": "kernel"}, "launch failure", True),
    ],
)
def test_without_a_usable_gpu(data, tmp_path, emulate, settings, reason, is_present):
    emulate(**settings)
    assert reason in train(data, tmp_path / "model", "--device", "cuda", status=1).stderr
    said = train(data, tmp_path / "model").stderr
    assert ("running on cpu" in said and reason in said) == is_present


def test_all_ranks_take_the_same_kind(data, tmp_path, emulate):
    emulate(gpus_on_1=0)
    assert "not on a GPU: rank 1: no GPU" in train(data, tmp_path / "model", ranks=2).stderr


def test_without_nccl(data, tmp_path, emulate):
    emulate(gpus=2, missing_on_1="libnccl")
    said = train(data, tmp_path / "model", ranks=2).stderr
    assert "with sums over MPI" in said
    assert "libnccl" in said


@pytest.mark.parametrize(
    ("rank", "place"),
    [(0, "ncclGetUniqueId"), (1, "ncclCommInitRankConfig"), (1, "ncclAllReduce"), (0, "network")],
)
def test_when_nccl_cannot_start(data, tmp_path, emulate, rank, place):
    emulate(gpus=2, **{f"fault_on_{rank}": place})
    said = train(data, tmp_path / "model", ranks=2).stderr
    assert f"with sums over MPI: NCCL failed on rank {rank}" in said


def test_light_commands_leave_the_gpu_alone(data, tmp_path):
    truth, sizes = data / "truth.tsv", ["--cells", "40", "--genes", "100"]
    for words in (
        ["simulate", "coarse", *sizes, "-o", tmp_path / "out"],
        ["score", truth, truth],
        ["inspect", data / "cells.h5ad"],
    ):
        assert "cuda" not in cellarbor(*words).stderr


@pytest.mark.parametrize(
    ("rank", "place", "after", "message"),
    [
        (1, "ncclAllReduce", 3, "NCCL failed on rank 1"),
        (0, "network", 4, "NCCL failed on rank 0"),
        (1, "kernel", 3, "launch failure"),
        (1, "kernel", 70, "launch failure"),
        (0, "cudaMallocFromPoolAsync", 30, "cannot allocate"),
        (1, "cublasDsyrk", 0, "cuBLAS failed in cublasDsyrk"),
        (1, "cudaGraphLaunch", 1, "CUDA failed in cudaGraphLaunch"),
    ],
)
def test_a_fault_ends_every_rank_once(data, tmp_path, emulate, rank, place, after, message):
    emulate(gpus=2, fault_after=after, **{f"fault_on_{rank}": place})
    said = train(data, tmp_path / "model", "--quiet", ranks=2, status=1).stderr
    assert len(said.splitlines()) == 1, said
    assert message in said
    assert not list(tmp_path.iterdir())


def gpu_check(folder):
    """The real sanitizer would find no GPU, so a stand-in runs its last argument."""
    sanitizer = folder / "compute-sanitizer"
    sanitizer.write_text('#!/bin/bash\nexec "${@: -1}"\n')
    sanitizer.chmod(0o755)
    environment = {**os.environ, "PATH": f"{folder}:{os.environ['PATH']}"}
    command = [ROOT / "tools" / "gpu-check", "--small", BUILD]
    return subprocess.run(command, capture_output=True, text=True, timeout=500, env=environment)


def test_gpu_check_passes(tmp_path):
    done = gpu_check(tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    for part in ("operations: transport", "members score", "with scVI", "device stages"):
        assert part in done.stdout


def test_gpu_check_fails(tmp_path, emulate):
    emulate(fault="kernel", fault_after=1)
    done = gpu_check(tmp_path)
    assert done.returncode == 1
    assert "FAILED  the whole job matches the CPU" in done.stdout
    assert "FAILED  compute-sanitizer memcheck" in done.stdout
