"""Our scVI against scvi-tools."""

import ctypes
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from validation import program
from validation.studies import save
from validation.subcommands import Arguments, Subcommands, positive, print_table

SAMPLES = 5  # of the latents, over which the peer's ELBO is averaged
MOST_DIFFERENCE = 0.01


def our_held_out_cells(count: int) -> Any:
    held_out = np.zeros(count, dtype=np.bool_)
    probe = ctypes.CDLL(str(program.BUILD / "tests/libprobe.so"))
    if probe.probe_scvi_held_out(ctypes.c_int64(count), ctypes.c_void_p(held_out.ctypes.data)):
        sys.exit("The probe failed.")
    return held_out


def check(given: Arguments, scratch: Path) -> None:
    """Compare our held-out ELBO with scvi-tools'. It needs `tools/setup scvi`.

    Both have the same genes and the same held-out cells. The files hold counts and the obs column
    batch. Our time is of the whole process, and theirs of training alone. It fails if the two ELBOs
    differ by more than 1%.
    """
    from benchmarks.peers.run_scvi import read_variable_genes, train

    cells = read_variable_genes(given.files)
    cells = cells[cells.X.getnnz(axis=1) > 0, cells.X.getnnz(axis=0) > 0].copy()
    held_out, before = our_held_out_cells(cells.n_obs), program.processor_seconds()
    options = "--batch-key", "batch", "--integrate", "scvi", "--scvi-epochs", given.epochs
    out = program.write("integrate", scratch / "out", save(cells, scratch / "cells.h5ad"), *options)
    record, seconds = program.read_json(out / "run.json"), [program.processor_seconds() - before]
    found = record["integration"]
    if (record["variable_genes"], found["held_out_cells"]) != (cells.n_vars, held_out.sum()):
        sys.exit("cellarbor chose other genes or cells.")

    parts = [np.flatnonzero(~held_out), np.flatnonzero(held_out), np.zeros(0, dtype=np.int64)]
    start = time.process_time()
    model = train(cells, given.epochs, external_indexing=parts)
    seconds.append(time.process_time() - start)
    ours = -found["held_out_loss"][-1]
    theirs = np.mean([float(model.get_elbo(indices=parts[1])) for _ in range(SAMPLES)])
    table = {
        "cells": cells.n_obs,
        "genes": cells.n_vars,
        "ELBO": [ours, theirs],
        "CPU seconds": seconds,
    }
    print_table(pd.DataFrame(table, pd.Index(["cellarbor", "scvi-tools"], name="program")))
    if not abs(ours / theirs - 1) <= MOST_DIFFERENCE:
        sys.exit(f"They differ by more than {MOST_DIFFERENCE:.0%}.")


def register(subcommands: Subcommands) -> None:
    parser = subcommands.add("scvi", check, studies=False)
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE")
    parser.add_argument("--epochs", type=positive, default=80)
