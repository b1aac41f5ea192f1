"""The command line of `tools/bench scale`, and its three tables."""

import argparse
import os
import shlex
import statistics
import tempfile
from pathlib import Path

from validation.program import PROGRAM

from benchmarks.scale_jobs import Result, Runner
from benchmarks.timing import UNSET, Command, cache

MIB = 2**20

CELLS = {"cells": 1_200_000, "efficiency": 200_000, "ranks": 200_000}
# With a margin for the error of a small pilot, 1.2 million cells then pass 2^31 non-zeros.
NONZEROS_A_CELL = 1.03 * 2**31 / CELLS["cells"]

DESCRIPTION = """Measures how time, memory and traffic go with the cells and with the ranks, on
simulated studies that it removes afterwards. 'cells' times each step of atlas and annotate on 1.2
million cells (an 18 GB file) and on a tenth. 'efficiency' times two ranks of one thread against
one. 'ranks' counts each rank's memory and traffic, which a busy machine does not change."""


def mpirun(ranks: int) -> Command:
    words = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-np", str(ranks)]
    if ranks > len(os.sched_getaffinity(0)):
        words += ["--mca", "mpi_yield_when_idle", "1"]
    # On one machine, Open MPI need not spend a third of a second looking for networks.
    return [*words, "--mca", "pml", "ob1", "--mca", "btl", "self,vader", "--bind-to", "none"]


def steps_of(result: Result) -> dict[str, tuple[float, float]]:
    """Each step's seconds, and the peak memory up to its end."""
    seconds: dict[str, float] = {}
    peaks: dict[str, float] = {}
    for stage in result.record["stages"]:
        seconds[stage["name"]] = seconds.get(stage["name"], 0) + stage["seconds"]
        peaks[stage["name"]] = stage["peak_memory_bytes"]
    steps = {name: (seconds[name], peaks[name]) for name in seconds}
    reading = sum(seconds[name] for name in seconds if name.startswith("Reading"))
    return {
        **steps,
        "Whole process, without reading": (result.seconds - reading, result.peak_bytes),
        "Whole process": (result.seconds, result.peak_bytes),
        "Its CPU seconds, and the estimate of --dry-run": (
            result.cpu_seconds,
            result.estimates[1] * MIB,
        ),
    }


def compare_sizes(runner: Runner, cells: int) -> None:
    found: dict[str, list[Result]] = {"atlas": [], "annotate": []}
    for size in (cells // 10, cells):
        study = runner.simulate(size)
        os.sync()  # or the first job would wait for the disk to take the study
        nonzeros = runner.nonzeros(study)
        print(f"{size:,} cells: {nonzeros:,} non-zeros, {nonzeros / 2**31:.3f} times 2^31")
        for job, results in found.items():
            results.append(runner.run(job, study))
    row = "{:<52}{:>9}{:>9}{:>7}{:>11}{:>10}"
    for job, results in found.items():
        print("\n" + row.format(job, "tenth, s", "all, s", "ratio", "tenth, MiB", "all, MiB"))
        small, large = map(steps_of, results)
        for name, (seconds, peak) in large.items():
            before, small_peak = small.get(name, (0, 0))
            ratio = f"{seconds / before:.1f}" if before >= 0.01 else ""
            memory = f"{small_peak / MIB:.0f}", f"{peak / MIB:.0f}"
            print(row.format(f"  {name[:48]}", f"{before:.2f}", f"{seconds:.2f}", ratio, *memory))


def compare_two_ranks(runner: Runner, cells: int, repeats: int) -> None:
    """Both sides start through mpirun, and take turns."""
    study = runner.simulate(cells)
    os.sync()
    cache(study.parent)
    row = "{:<12}{:>11}{:>12}{:>12}"
    print(row.format("job", "1 rank, s", "2 ranks, s", "efficiency"))
    for job in ("harmonize", "train", "annotate"):
        rounds = [
            [runner.run(job, study, mpirun(ranks), ["--threads", "1"]).seconds for ranks in (1, 2)]
            for _ in range(repeats)
        ]
        one, two = (statistics.median(times) for times in zip(*rounds))
        print(row.format(job, f"{one:.2f}", f"{two:.2f}", f"{one / two / 2:.0%}"))


def count_ranks(runner: Runner, cells: int, counts: list[int]) -> None:
    study = runner.simulate(cells)
    row = "{:<10}{:>6}" + "{:>18}" * 4
    print("MiB for each rank: the median, and the most")
    print(row.format("job", "ranks", "peak memory", "sent", "received", "--dry-run"))
    for job in ("harmonize", "atlas", "train", "annotate"):
        for ranks in counts:
            result = runner.run(job, study, mpirun(ranks), ["--threads", "1"])
            each = result.record["each_rank"]
            columns = [
                [rank[key] / MIB for rank in each]
                for key in ("peak_memory_bytes", "sent_bytes", "received_bytes")
            ]
            pairs = (f"{statistics.median(column):.0f} / {max(column):.0f}" for column in columns)
            print(row.format(job, ranks, *pairs, result.estimates.get(ranks, "")), flush=True)


def parse_arguments(words: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/bench scale", description=DESCRIPTION)
    parser.add_argument("measure", choices=CELLS)
    parser.add_argument("--cells", type=int, help="instead of 1,200,000 or 200,000")
    parser.add_argument("--genes", type=int, default=20_000)
    parser.add_argument(
        "--nonzeros", type=float, default=NONZEROS_A_CELL, help="in a cell; by default 1,843"
    )
    parser.add_argument("--ranks", type=int, nargs="+", default=[2, 4, 8, 16], help="for 'ranks'")
    parser.add_argument("--repeats", type=int, default=3, help="for 'efficiency', of the median")
    parser.add_argument("--options", type=shlex.split, default=[], help="for every job")
    parser.add_argument("--work", type=Path, help="a folder with room; by default TMPDIR")
    arguments = parser.parse_args(words)
    if arguments.cells is None:
        arguments.cells = CELLS[arguments.measure]
    if min(arguments.repeats, *arguments.ranks) < 1 or arguments.cells < 1000:
        parser.error("--repeats and --ranks must be at least 1, and --cells at least 1000")
    if not 0 < arguments.nonzeros < arguments.genes:
        parser.error("--nonzeros must be between 0 and --genes")
    if arguments.work and not arguments.work.is_dir():
        parser.error(f"{arguments.work} is not a folder")
    return arguments


def measure(arguments: argparse.Namespace) -> None:
    for name in UNSET:
        os.environ.pop(name, None)
    with tempfile.TemporaryDirectory(prefix="cellarbor-scale-", dir=arguments.work) as work:
        runner = Runner(PROGRAM, Path(work), arguments.genes, options=arguments.options)
        runner = runner.with_density(arguments.nonzeros)
        if arguments.measure == "cells":
            compare_sizes(runner, arguments.cells)
        elif arguments.measure == "efficiency":
            compare_two_ranks(runner, arguments.cells, arguments.repeats)
        else:
            count_ranks(runner, arguments.cells, arguments.ranks)
