"""Fits the tree's weights, and builds programs whose weights have not seen a tissue."""

import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from threadpoolctl import threadpool_limits

from validation import program
from validation.fit import keeping, tree_model, tree_tasks
from validation.subcommands import Arguments, Subcommands

WEIGHTS = Path("align/weights.inc")  # as the source includes it
FEATURES = "clues.tsv"


def with_features(task: Path) -> tree_model.Task:
    if not (task / FEATURES).exists():
        with tempfile.TemporaryDirectory(dir=task) as scratch:
            out = Path(scratch, "out")
            program.harmonize(task, out, "--write-clues", "--no-lineages", "--threads", 1)
            (out / FEATURES).rename(task / FEATURES)
    return tree_model.read_task(task)


def gather(given: Arguments) -> list[tree_model.Task]:
    folder = given.keep / "tree"
    print(f"Gathering the features of the drawn tasks in {folder}", file=sys.stderr)
    keeping.clear_stale(folder, [f"*/{FEATURES}"], given.same_features)
    drawn = list(tree_tasks.draw_all(given.studies, folder))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return list(pool.map(with_features, drawn))


def fit_without(tasks: list[tree_model.Task], tissues: frozenset[str]) -> str:
    """The text of the weights. On one thread, it does not depend on the machine's cores."""
    kept = [task for task in tasks if tissues.isdisjoint(task.tissues)]
    without = f", without {' and '.join(sorted(tissues))}" if tissues else ""
    print(f"Fitting on {len(kept)} of {len(tasks)} tasks{without}", file=sys.stderr)
    with threadpool_limits(1):
        return tree_model.source(tree_model.fit(kept))


def build_with(weights: str, path: Path) -> Path:
    """Links the program with these weights. It writes only in the build folder, and to `path`."""
    included = program.BUILD / "refitted" / WEIGHTS
    included.parent.mkdir(parents=True, exist_ok=True)
    included.write_text(weights, encoding="utf-8")
    command = ["cmake", "--build", str(program.BUILD), "--target", "cellarbor_refitted"]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode:
        sys.exit(f"{done.stdout}This needs a build with the tests, as tools/test makes.")
    shutil.copy(program.BUILD / "tests/cellarbor_refitted", path)
    return path


class Programs(dict[frozenset[str], Path]):
    """For a task's tissues, the program to score: with --left-out, one that has not seen them."""

    def __init__(self, given: Arguments, scratch: Path) -> None:
        self.given, self.scratch = given, scratch
        self.tasks: list[tree_model.Task] = []

    def __missing__(self, tissues: frozenset[str]) -> Path:
        if not self.given.left_out:
            return program.PROGRAM
        self.tasks = self.tasks or gather(self.given)
        path = self.scratch / f"cellarbor{len(self)}"
        self[tissues] = build_with(fit_without(self.tasks, tissues), path)
        return path


def fit(given: Arguments, _: Path) -> None:
    """Fit the tree's weights, and replace those in the source.

    The tasks are drawn as tools/validation/data/recipes.toml says.
    """
    tissues = keeping.known_tissues(given.without, given.studies)
    given.output.write_text(fit_without(gather(given), tissues), encoding="utf-8")


def register(subcommands: Subcommands) -> None:
    parser = subcommands.add("fit-tree", fit)
    source = program.ROOT / "src" / WEIGHTS
    parser.add_argument("-o", "--output", type=Path, default=source, help="write them here instead")
    keeping.add_without(parser)
    keeping.add_keep(parser)
