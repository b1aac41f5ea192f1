"""The command line of `tools/bench types`, and its table."""

import argparse
import csv
import os
import subprocess
import tempfile
from pathlib import Path

from validation.program import BUILD, PROGRAM, ROOT

from benchmarks.timing import UNSET, Command, cache, measure

ROW = "{:>7}{:>10}{:>7}{:>13}{:>7}{:>10}{:>13}"
BATCHES, QUERY_CELLS = 4, 10_000

DESCRIPTION = """Times train and annotate on as many simulated cells of few types and of many. It
then labels a new batch, and compares the accuracy with that of correlation with each type's mean.
The files take about 12 kB a cell, and are removed afterwards."""


def parse_arguments(words: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/bench types", description=DESCRIPTION)
    parser.add_argument("--types", type=int, nargs="+", default=[50, 500, 5000])
    parser.add_argument("--cells", type=int, default=500_000)
    parser.add_argument("--genes", type=int, default=20_000)
    parser.add_argument("--depth", type=float, default=0.5, help="as for `simulate`")
    parser.add_argument("--work", type=Path, help="a folder with room; by default TMPDIR")
    return parser.parse_args(words)


def column_of(table: Path, name: str) -> list[str]:
    with table.open(newline="") as file:
        return [row[name] for row in csv.DictReader(file, delimiter="\t")]


def time_types(arguments: argparse.Namespace, types: int, folder: Path) -> None:
    shape = (
        f"simulate atlas --types {types} --genes {arguments.genes} --depth {arguments.depth} "
        f"--batches {BATCHES} --cells {arguments.cells // BATCHES} --query-cells {QUERY_CELLS}"
    )
    measure([PROGRAM, *shape.split(), "-o", folder / "in"])
    os.sync()
    cache(folder / "in")
    cells, query, model = folder / "in/cells.h5ad", folder / "in/query.h5ad", folder / "model.h5"
    annotate: Command = [PROGRAM, "annotate", "--model", model, "-o", folder / "out", "--force"]
    train = measure([PROGRAM, "train", cells, "--batch-key=batch", "--label-key=type", "-o", model])
    label = measure([*annotate, cells, "--batch-key=batch"])
    measure([*annotate, query])
    truth = folder / "in/query.tsv"
    pairs = zip(
        column_of(folder / "out/labels.tsv", "best_label"), column_of(truth, "type"), strict=True
    )
    script = BUILD / "venv/bin/python", Path(__file__).parent / "peers/run_correlation.py"
    baseline = subprocess.check_output([*script, cells, query, "type", truth])
    accuracies = sum(ours == true for ours, true in pairs) / QUERY_CELLS, float(baseline)
    usages = [x for own in (train, label) for x in (f"{own.seconds:.1f}", own.peak_bytes >> 20)]
    print(ROW.format(types, *usages, *(f"{share:.3f}" for share in accuracies)), flush=True)


def measure_types(arguments: argparse.Namespace) -> None:
    for name in UNSET:
        os.environ.pop(name, None)
    subprocess.run([ROOT / "tools/setup", "tests"], check=True)
    print(ROW.format("types", "train, s", "MiB", "annotate, s", "MiB", "accuracy", "correlation"))
    for types in arguments.types:
        with tempfile.TemporaryDirectory(prefix="cellarbor-types-", dir=arguments.work) as work:
            time_types(arguments, types, Path(work))
