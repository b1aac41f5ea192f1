"""The command line of `tools/bench memory`, and its table."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from validation.program import BUILD, PROGRAM, ROOT

from benchmarks.scale import mpirun
from benchmarks.tasks import converted
from benchmarks.timing import Command, measure

ROW = "{:<10}{:<20}{:>6}{:>10}{:>10}{:>7}"
MOST_RATIO = 4 / 3
GZIPPED = "gzip"
SMALL = "--batches 4 --cells 2500 --genes 12000 --types 30"
SHAPES = {
    "tiny": "--batches 3 --cells 600 --genes 2500 --types 8",
    "small": SMALL,
    GZIPPED: SMALL,
    "wide": "--batches 8 --cells 7500 --genes 12000 --types 40",
    "long": "--batches 4 --cells 75000 --genes 300 --types 12",
    "batches": "--batches 200 --cells 150 --genes 4000 --types 12",
    "types": "--batches 2 --cells 15000 --genes 6000 --types 1000",
}
WITH_SWARM = "tiny", "small"

DESCRIPTION = """Runs each command on simulated cells of several shapes, on one rank of two threads
and on two ranks of one, and compares the estimate of --dry-run with the peak memory of the largest
rank. It fails if an estimate is under its peak, or over it by more than a third."""


def parse_arguments(words: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/bench memory", description=DESCRIPTION)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--ranks", type=int, nargs="+", default=[1, 2], choices=[1, 2, 4])
    parser.add_argument("--work", type=Path, help="a folder with 2 GB of room; by default TMPDIR")
    return parser.parse_args(words)


def python_with_anndata() -> Path:
    subprocess.run([ROOT / "tools/setup", "tests"], check=True)
    return BUILD / "venv/bin/python"


def jobs_on(shape: str, folder: Path) -> dict[str, Command]:
    """Each `annotate` takes the model of the job before it."""
    data, model = folder / "in", folder / "model.h5"
    sizes = [*SHAPES[shape].split(), "--query-cells=2000"]
    measure([PROGRAM, "simulate", "atlas", *sizes, "-o", data])
    cells = data / "cells.h5ad"
    if shape == GZIPPED:
        cells = converted(cells, "gzip.h5ad", python_with_anndata)
    batches: Command = [cells, "--batch-key=batch"]
    types: Command = [cells, "--label-key=type"]
    jobs: dict[str, Command] = {
        "integrate": ["integrate", *batches, "-o", folder / "embedding"],
        "harmonize": ["harmonize", *batches, "--label-key=label", "-o", folder / "tree"],
        "atlas": ["atlas", *batches, "--label-key=label", "-o", folder / "atlas"],
        "evaluate": ["evaluate", *types, "--folds=2", "-o", folder / "tested"],
        "evaluate --query": ["evaluate", *types, "--query", data / "query.h5ad"],
        "train": ["train", *types, "-o", model],
        "annotate": ["annotate", *batches, "--model", model, "-o", folder / "labels"],
    }
    if shape in WITH_SWARM:
        jobs["train, swarm"] = [*jobs["train"], "--method=swarm"]
        jobs["annotate, swarm"] = jobs["annotate"]
    return jobs


def estimate_and_peak(job: Command, ranks: int) -> tuple[int, float]:
    """In MiB."""
    command: Command = [PROGRAM, *job, "--force", f"--threads={max(1, 2 // ranks)}"]
    table = subprocess.check_output([*command, "--dry-run", "--quiet"], text=True)
    estimates = dict(row.split() for row in table.splitlines())
    usage = measure([*(mpirun(ranks) if ranks > 1 else []), *command])
    return int(estimates[str(ranks)]), usage.peak_bytes / 2**20


def measure_memory(arguments: argparse.Namespace) -> None:
    print(ROW.format("shape", "job", "ranks", "peak MiB", "estimate", "ratio"))
    ratios = []
    for shape in arguments.shapes:
        with tempfile.TemporaryDirectory(dir=arguments.work) as folder:
            for name, job in jobs_on(shape, Path(folder)).items():
                for ranks in arguments.ranks:
                    estimate, peak = estimate_and_peak(job, ranks)
                    ratios.append(estimate / peak)
                    row = ROW.format(shape, name, ranks, round(peak), estimate, f"{ratios[-1]:.2f}")
                    print(row, flush=True)
    print(f"\nThe estimates are {min(ratios):.2f} to {max(ratios):.2f} times the peaks.")
    if min(ratios) < 1 or max(ratios) > MOST_RATIO:
        sys.exit(1)
