"""Simulates studies, runs jobs on them, and reads the records that the jobs leave."""

import json
import math
import shutil
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from benchmarks.timing import Command, measure

BATCHES = 8
PILOT_CELLS = 4000
BYTES_A_NONZERO = 8
STUDY = ("--batch-key", "batch", "--label-key", "label")


@dataclass(frozen=True)
class Result:
    seconds: float  # of the whole process, or of mpirun
    peak_bytes: int  # of the largest process
    cpu_seconds: float
    record: dict[str, Any]
    estimates: dict[int, int]  # of --dry-run: MiB by ranks


@dataclass(frozen=True)
class Runner:
    program: Path
    work: Path
    genes: int
    depth: float = 1
    options: Command = ()  # for every job

    def _simulate(self, cells: int, folder: Path) -> Path:
        size = ["--batches", BATCHES, "--cells", math.ceil(cells / BATCHES), "--genes", self.genes]
        settings = [*map(str, size), "--depth", f"{self.depth:.4f}"]
        usage = measure([self.program, "simulate", "atlas", *settings, "-o", folder, "--force"])
        if cells > PILOT_CELLS:
            seconds = f"{usage.seconds:.1f} s, {usage.cpu_seconds:.1f} of CPU time"
            print(f"simulate: {seconds}, {usage.peak_bytes >> 20} MiB", flush=True)
        return folder / "cells.h5ad"

    def _inspect(self, path: Path) -> Any:
        command: Command = [self.program, "inspect", path, "--json", "--quiet"]
        return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)

    def nonzeros(self, study: Path) -> int:
        return int(self._inspect(study)["nonzeros"])

    def _density(self) -> float:
        return self.nonzeros(self._simulate(PILOT_CELLS, self.work / "pilot")) / PILOT_CELLS

    def with_density(self, nonzeros_a_cell: float) -> "Runner":
        """A runner whose cells have about that many non-zeros, which rise as depth^0.7 or so."""
        runner = self
        for _ in range(4):
            change = (nonzeros_a_cell / runner._density()) ** (1 / 0.7)
            runner = replace(runner, depth=min(100, runner.depth * change))
        return runner

    def simulate(self, cells: int) -> Path:
        """Replaces the last study."""
        folder = self.work / "study"
        shutil.rmtree(folder, ignore_errors=True)
        # The results take 1 KB a cell, and an atlas keeps the counts of up to 60,000.
        counts = self._density() * BYTES_A_NONZERO
        needed = cells * (counts + 1000) + min(cells, 60_000) * counts
        free = shutil.disk_usage(self.work).free
        if free < 1.05 * needed:
            sys.exit(
                f"{cells:,} cells need {needed / 1e9:.1f} GB in {self.work.parent}, which has "
                f"{free / 1e9:.1f}; give --work another folder"
            )
        return self._simulate(cells, folder)

    def run(self, job: str, study: Path, launcher: Command = (), options: Command = ()) -> Result:
        """`annotate` takes the model that `train` or `atlas` made last."""
        model, out = self.work / "model.h5", self.work / "out"
        shutil.rmtree(out, ignore_errors=True)
        arguments: dict[str, Command] = {
            "harmonize": [*STUDY, "-o", out],
            "atlas": [*STUDY, "-o", out],
            "train": ["--label-key", "type", "-o", model, "--force"],
            "annotate": ["--batch-key", "batch", "--model", model, "-o", out],
        }
        command: Command = [self.program, job, study, *arguments[job], *options, *self.options]
        dry = subprocess.run([*command, "--dry-run", "-q"], check=True, stdout=subprocess.PIPE)
        rows = [line.split() for line in dry.stdout.splitlines()[1:]]
        usage = measure([*launcher, *command])
        if job == "atlas":
            (out / "model.h5").replace(model)
        if job == "train":
            record = self._inspect(model)["training"]
        else:
            record = json.loads((out / "run.json").read_bytes())
        return Result(
            usage.seconds,
            usage.peak_bytes,
            usage.cpu_seconds,
            record,
            {int(ranks): int(mib) for ranks, mib in rows},
        )
