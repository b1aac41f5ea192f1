"""One run of each variation on each task. A task's answers.json has each query cell's type under
"types", and under "right" the reference's labels that are right for each type."""

import argparse
import csv
import json
import math
import resource
import shlex
import subprocess
import tempfile
import tomllib
from pathlib import Path
from statistics import fmean

from program import BUILD

from benchmarks.tasks import find

CONFIG = Path(__file__).resolve().parents[2] / "configs" / "experiments" / "ablations.toml"


def accuracies(labels: Path, task: Path) -> tuple[float, float]:
    """Over the cells of types that the reference has: by cell, and by type."""
    answers = json.loads((task / "answers.json").read_text())
    hits: dict[str, list[bool]] = {}
    with labels.open(newline="", encoding="utf-8") as table:
        for kind, row in zip(answers["types"], csv.DictReader(table, delimiter="\t"), strict=True):
            if right := answers["right"][kind]:
                hits.setdefault(kind, []).append(row["best_label"] in right)
    return fmean(hit for own in hits.values() for hit in own), fmean(map(fmean, hits.values()))


def run(program: Path, options: list[str], task: Path) -> tuple[float, float]:
    """NaN if the program refuses the task, as a split does one of three labels. It says why."""
    with tempfile.TemporaryDirectory() as scratch:
        model, out = Path(scratch) / "model.h5", Path(scratch) / "out"
        common = ("--quiet", "--threads", "1", "-o")
        reference = (task / "reference.h5ad", "--label-key", "label")
        if subprocess.call([program, "train", *reference, *options, *common, model]):
            return math.nan, math.nan
        query = (task / "query.h5ad", "--model", model)
        subprocess.check_call([program, "annotate", *query, *common, out])
        return accuracies(out / "labels.tsv", task)


def processor_seconds() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds the tasks as annotate/NAME/")
    parser.add_argument("names", nargs="*", help="tasks to run; by default all")
    parser.add_argument("--program", type=Path, default=BUILD / "cellarbor")
    parser.add_argument("--options", default="", help="more options of train, for every run")
    given = parser.parse_args()
    tasks = find(given.folder, "annotate", given.names or ["annotate"])
    if not tasks:
        parser.error(f"{given.folder} has no such tasks")
    columns = ["Change", *(f"`{task.name}`" for task in tasks), "Mean", "Balanced", "Seconds"]
    print("|", " | ".join(columns), "|\n" + "|---" * len(columns) + "|")
    for name, variation in tomllib.loads(CONFIG.read_text())["variants"].items():
        before, options = processor_seconds(), shlex.split(f"{given.options} {variation}")
        plain, balanced = zip(*(run(given.program, options, task) for task in tasks), strict=True)
        scores = " | ".join(f"{score:.3f}" for score in (*plain, fmean(plain), fmean(balanced)))
        print(f"| {name} | {scores} | {processor_seconds() - before:.1f} |", flush=True)
