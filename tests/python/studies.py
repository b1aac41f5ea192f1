"""Makes small studies, and reads them back through the library as the commands do."""

import json
import os
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import scanpy
from harness import BUILD, MPIRUN, probe
from scipy import sparse

anndata.settings.allow_write_nullable_strings = True

RANK = """import ctypes, sys
library, message = ctypes.CDLL(sys.argv[1]), ctypes.create_string_buffer(2048)
status = library.probe_studies(sys.argv[2].encode())
library.probe_message(message)
library.probe_stop()
sys.exit(message.value.decode() if status else 0)"""


def counts(cells=300, genes=80, seed=0):
    random = np.random.default_rng(seed)
    rates = random.lognormal(-0.7, 1.4, genes) * random.lognormal(0, 0.4, (cells, 1))
    return random.poisson(rates).astype(np.float32)


def scaled_to(values, total):
    return values / np.maximum(values.sum(1, keepdims=True), 1e-30) * np.float32(total)


def normalized(values):
    """What scanpy makes of counts."""
    cells = anndata.AnnData(np.array(values, dtype=np.float64))
    with warnings.catch_warnings(action="ignore"):
        scanpy.pp.normalize_total(cells, target_sum=1e4)
    return scanpy.pp.log1p(cells.X)


def gene_names(count, prefix="G"):
    return [f"{prefix}{gene}" for gene in range(count)]


def study(values, genes=None, layout=sparse.csr_matrix, **obs):
    cells, width = values.shape
    with warnings.catch_warnings(action="ignore"):
        return anndata.AnnData(
            layout(values),
            obs=pd.DataFrame(obs, index=[f"c{cell}" for cell in range(cells)]),
            var=pd.DataFrame(index=gene_names(width) if genes is None else genes),
        )


def save(cells, path, **options):
    path.parent.mkdir(exist_ok=True)
    cells.write_h5ad(path, **options)
    return path


def run(*inputs, ranks=0, **options):
    """Run tests/probe/inputs.c. A failure raises RuntimeError with the message."""
    lines = [f"input={path}" for path in inputs]
    request = "\n".join(lines + [f"{k.replace('_', '-')}={v}" for k, v in options.items()])
    if not ranks:
        probe("studies", np.frombuffer(request.encode() + b"\0", np.uint8))
        return
    launcher = [*MPIRUN, "-np", str(ranks)]
    command = [*launcher, sys.executable, "-Sc", RANK, BUILD / "tests" / "libprobe.so", request]
    environment = {**os.environ, "OMP_WAIT_POLICY": "passive", "OMP_NUM_THREADS": "1"}
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, env=environment)
    if done.returncode:
        assert done.returncode == 1, done.stderr
        raise RuntimeError(done.stderr)


def read(*inputs, **options):
    """The cells as the library has them, with run.json in uns["run"]."""
    with tempfile.TemporaryDirectory() as folder:
        run(*inputs, output=folder, **options)
        cells = anndata.read_h5ad(Path(folder, "cells.h5ad"))
        cells.uns["run"] = json.loads(Path(folder, "run.json").read_text())
    return cells


def as_list(column):
    """With None for whatever pandas takes as missing."""
    return [None if pd.isna(value) else value for value in column]


def assert_values(cells, expected):
    np.testing.assert_allclose(cells.obsm["values"], expected, rtol=2e-5, atol=1e-6)
