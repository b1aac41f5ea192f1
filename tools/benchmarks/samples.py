"""The command line of `tools/bench samples`, and its table."""

import argparse
import os
import resource
import shlex
import tempfile
from pathlib import Path

from validation.program import PROGRAM

from benchmarks.scale import mpirun
from benchmarks.timing import UNSET, Command, cache, measure

ROW = "{:<40}{:>9}{:>9}{:>10}"
DESCRIPTORS = 1024
REFERENCE_CELLS = 10_000

DESCRIPTION = f"""Times the same simulated cells as one batch, as many samples in one file and as
many files, with at most {DESCRIPTORS} files open. The samples are donors of one new batch or, with
--unlike, batches with effects of their own. The files are removed afterwards."""


def parse_arguments(words: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/bench samples", description=DESCRIPTION)
    parser.add_argument("--samples", type=int, nargs="+", default=[60, 600])
    parser.add_argument("--cells", type=int, default=300, help="in a sample")
    parser.add_argument("--genes", type=int, default=20_000)
    parser.add_argument("--depth", type=float, default=0.4, help="as for `simulate`")
    parser.add_argument("--unlike", action="store_true")
    parser.add_argument("--fit", action="store_true", help="also time train and integrate")
    parser.add_argument("--options", type=shlex.split, default=[], help="for every job")
    parser.add_argument("--work", type=Path, help="a folder with room; by default TMPDIR")
    arguments = parser.parse_args(words)
    if min(arguments.cells, *arguments.samples) < 2:
        parser.error("--samples and --cells must be at least 2")
    return arguments


def simulate(arguments: argparse.Namespace, samples: int, folder: Path) -> Path:
    """Writes reference/cells.h5ad, and gives the file of all samples, whose own lie beside it."""
    common = f"simulate atlas --genes {arguments.genes} --depth {arguments.depth}"
    shapes = {"reference": f"--batches 8 --cells {REFERENCE_CELLS // 8}"}
    if arguments.unlike:
        shapes["samples"] = f"--batches {samples} --cells {arguments.cells} --split"
    else:
        shapes["samples"] = (
            f"--batches 1 --cells {max(samples, 40)} --donors {samples} "
            f"--query-cells {samples * arguments.cells} --split-query"
        )
    for name, shape in shapes.items():
        measure([PROGRAM, *common.split(), *shape.split(), "-o", folder / name])
    return folder / "samples" / ("cells.h5ad" if arguments.unlike else "query.h5ad")


def time_jobs(arguments: argparse.Namespace, samples: int, folder: Path) -> None:
    whole = simulate(arguments, samples, folder)
    key, stem = ("batch", "study") if arguments.unlike else ("donor", "query")
    files = [whole.with_name(f"{stem}{at + 1}.h5ad") for at in range(samples)]
    model, out = folder / "model.h5", folder / "out"
    measure([PROGRAM, "train", folder / "reference/cells.h5ad", "--label-key=type", "-o", model])
    annotate: Command = [PROGRAM, "annotate", "--model", model, "-o", out]
    by_key: Command = [*annotate, whole, "--batch-key", key]
    jobs: dict[str, Command] = {
        "annotate, one batch": [*annotate, whole],
        "annotate --batch-key": by_key,
        "annotate --sample-key": [*annotate, whole, "--sample-key", key],
        "annotate, files": [*annotate, *files],
        "annotate --batch-key, one thread": [*by_key, "--threads=1"],
        "annotate --batch-key, two ranks of one": [*mpirun(2), *by_key, "--threads=1"],
    }
    if arguments.fit:
        jobs["train, files"] = [PROGRAM, "train", *files, "--label-key=type", "-o", folder / "m.h5"]
        jobs["integrate, files"] = [PROGRAM, "integrate", *files, "-o", folder / "joined"]
    cache(whole.parent)
    print(ROW.format(f"{samples} samples of {arguments.cells}", "seconds", "of CPU", "peak MiB"))
    for name, command in jobs.items():
        usage = measure([*command, "--force", *arguments.options])
        times = f"{usage.seconds:.1f}", f"{usage.cpu_seconds:.1f}"
        print(ROW.format(name, *times, usage.peak_bytes >> 20), flush=True)
    print()


def measure_samples(arguments: argparse.Namespace) -> None:
    for name in UNSET:
        os.environ.pop(name, None)
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(DESCRIPTORS, most), most))
    for samples in arguments.samples:
        with tempfile.TemporaryDirectory(prefix="cellarbor-samples-", dir=arguments.work) as work:
            time_jobs(arguments, samples, Path(work))
