"""Compares our held-out ELBO with scvi-tools', on the same genes and the same held-out cells.

Run it with the Python that `tools/setup scvi` installs, after a build with the tests. The studies
hold counts and the obs column batch. Exits with 1 if the two differ by more than 1%.
"""

import argparse
import ctypes
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import anndata
import numpy as np
from benchmarks.peers.run_scvi import read_variable_genes, train
from program import BUILD

SAMPLES = 5  # of the latents, over which the peer's ELBO is averaged


def our_held_out_cells(count: int) -> Any:
    held_out = np.zeros(count, dtype=np.bool_)
    probe = ctypes.CDLL(str(BUILD / "tests/libprobe.so"))
    if probe.probe_scvi_held_out(ctypes.c_int64(count), ctypes.c_void_p(held_out.ctypes.data)):
        sys.exit("the probe failed")
    return held_out


def train_ours(cells: anndata.AnnData, epochs: int) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        path, out = Path(folder, "cells.h5ad"), Path(folder, "out")
        cells.write_h5ad(path)
        options = f"--batch-key batch --integrate scvi --scvi-epochs {epochs} --quiet".split()
        subprocess.run([BUILD / "cellarbor", "integrate", path, *options, "-o", out], check=True)
        return json.loads((out / "run.json").read_text(encoding="utf-8"))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="+", type=Path)
    parser.add_argument("--epochs", type=int, default=80)
    arguments = parser.parse_args()
    cells = read_variable_genes(arguments.studies)
    cells = cells[cells.X.getnnz(axis=1) > 0, cells.X.getnnz(axis=0) > 0].copy()
    held_out = our_held_out_cells(cells.n_obs)
    record = train_ours(cells, arguments.epochs)
    our_seconds = sum(os.times()[2:4])
    found = record["integration"]
    if (record["variable_genes"], found["held_out_cells"]) != (cells.n_vars, held_out.sum()):
        sys.exit("cellarbor chose other genes or cells")

    parts = [np.flatnonzero(~held_out), np.flatnonzero(held_out), np.zeros(0, dtype=np.int64)]
    start = time.process_time()
    model = train(cells, arguments.epochs, external_indexing=parts)
    their_seconds = time.process_time() - start
    theirs = np.mean([float(model.get_elbo(indices=parts[1])) for _ in range(SAMPLES)])
    ours = -found["held_out_loss"][-1]
    print(f"{cells.n_obs} cells, {cells.n_vars} genes, {arguments.epochs} epochs")
    print(f"{'':12}{'ELBO':>10}{'CPU seconds':>14}")
    print(f"{'cellarbor':12}{ours:10.2f}{our_seconds:14.1f}  the whole process")
    print(f"{'scvi-tools':12}{theirs:10.2f}{their_seconds:14.1f}  training alone")
    return int(abs(ours / theirs - 1) > 0.01)


if __name__ == "__main__":
    sys.exit(main())
