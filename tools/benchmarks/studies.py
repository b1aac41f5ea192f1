"""The command line of `tools/bench studies`, and its table."""

import argparse
import os
import shlex
import tempfile
from pathlib import Path

from validation.program import KEYS, PROGRAM, read_table, run, score

from benchmarks.scale import mpirun
from benchmarks.timing import UNSET, Command, cache, measure

ROW = "{:<28}{:<18}{:>8}{:>9}{:>9}{:>10}{:>8}"

DESCRIPTION = """Times harmonize on simulated trees of many studies (each of 400 cells and 500
genes, of 40 types in all) and of many types (in three studies, each of 20 cells a type and 1,000
genes), and scores them against the truth. The files are removed afterwards."""


def parse_arguments(words: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/bench studies", description=DESCRIPTION)
    parser.add_argument("--studies", type=int, nargs="*", default=[10, 100, 1000])
    parser.add_argument("--types", type=int, nargs="*", default=[50, 500, 5000])
    parser.add_argument(
        "--all-pairs", type=int, default=100, help="also compare all pairs, up to so many studies"
    )
    parser.add_argument("--ranks", action="store_true", help="also time two ranks of one thread")
    parser.add_argument("--options", type=shlex.split, default=[], help="for every job")
    parser.add_argument("--work", type=Path, help="a folder with room; by default TMPDIR")
    arguments = parser.parse_args(words)
    if any(count < 2 for count in arguments.studies + arguments.types):
        parser.error("--studies and --types must be at least 2")
    return arguments


def time_shape(arguments: argparse.Namespace, name: str, shape: str, all_pairs: bool) -> None:
    with tempfile.TemporaryDirectory(prefix="cellarbor-studies-", dir=arguments.work) as work:
        task, out = Path(work, "task"), Path(work, "out")
        run("simulate", "atlas", *shape.split(), "-o", task)
        job: Command = [PROGRAM, "harmonize", task / "cells.h5ad", *KEYS, "-o", out, "--force"]
        jobs: dict[str, Command] = {"one thread": [*job, "--threads=1"], "all threads": job}
        if arguments.ranks:
            jobs["two ranks of one"] = [*mpirun(2), *job, "--threads=1"]
        if all_pairs:
            jobs["all pairs, one"] = [*job, "--threads=1", "--partners=0"]
        cache(task)
        labels = sum(bool(row["label"]) for row in read_table(task / "truth.tsv"))
        for how, command in jobs.items():
            usage = measure([*command, *arguments.options])
            times = f"{usage.seconds:.1f}", f"{usage.cpu_seconds:.1f}"
            ah_f1 = score(out / "tree.tsv", task / "truth.tsv")["ah_f1"]
            row = ROW.format(name, how, labels, *times, usage.peak_bytes >> 20, f"{ah_f1:.3f}")
            print(row, flush=True)


def measure_studies(arguments: argparse.Namespace) -> None:
    for name in UNSET:
        os.environ.pop(name, None)
    print(ROW.format("harmonize", "", "labels", "seconds", "of CPU", "peak MiB", "AH-F1"))
    for count in arguments.studies:
        shape = f"--batches {count} --cells 400 --genes 500 --types 40"
        time_shape(arguments, f"{count} studies", shape, count <= arguments.all_pairs)
    for count in arguments.types:
        shape = f"--batches 3 --cells {20 * count} --genes 1000 --types {count}"
        time_shape(arguments, f"3 studies of {count} types", shape, False)
