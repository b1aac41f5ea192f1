"""The comparisons: for each, the commands that take us and every peer from a task to a result."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from validation.program import read_table, settings_of, studies_and_options, studies_of

from benchmarks.tasks import FORMS
from benchmarks.timing import Command

PEERS = Path(__file__).parent / "peers"
OURS = "cellarbor"
# Made dense, a reference takes some 25 times its file's size.
MOST_BYTES_FOR_DENSE = 500e6


@dataclass(frozen=True)
class Programs:
    cellarbor: Path
    python: Path  # has the peers


# From the programs, a task's folder and an empty folder for the results. Without any, the
# contestant sits the task out. One that times itself leaves timed.json there.
Steps = Callable[[Programs, Path, Path], list[Command]]


@dataclass(frozen=True)
class Case:
    name: str  # also its folder among the tasks
    contestants: dict[str, Steps]  # ours is first
    environment: str = "peers"  # the part of tools/setup that installs the others
    by_default: bool = True  # or only when it, or a task of it, is named
    stand_in: str = ""  # the case whose tasks it takes from a folder that has none of its own
    before: dict[str, Steps] = field(default_factory=dict)  # untimed, in the same folder
    note: Callable[[Path, Path], str] | None = None  # on the results, from the task and that folder


def harmonize(programs: Programs, task: Path, out: Path) -> list[Command]:
    options: Command = ["--batch-key", "batch", "--label-key", "label", "-o", out / "result"]
    return [[programs.cellarbor, "harmonize", *studies_and_options(task), *options]]


def cellhint(integration: str, programs: Programs, task: Path, out: Path) -> list[Command]:
    script = programs.python, PEERS / "run_cellhint.py"
    return [[*script, integration, *studies_and_options(task), "-o", out]]


def integrate(programs: Programs, task: Path, out: Path) -> list[Command]:
    options: Command = ["--batch-key", "batch", "--integrate", "harmony", "-o", out / "result"]
    return [[programs.cellarbor, "integrate", *studies_of(task), *options]]


def integrate_with(peer: str, programs: Programs, task: Path, out: Path) -> list[Command]:
    return [[programs.python, PEERS / "run_integration.py", peer, *studies_of(task), "-o", out]]


def transport(method: str, programs: Programs, task: Path, out: Path) -> list[Command]:
    probe = programs.cellarbor.parent / "tests/libprobe.so"
    cells = out / "result/cells.h5ad"
    return [[programs.python, PEERS / "run_transport.py", method, probe, cells, "-o", out]]


def label_key(task: Path) -> Command:
    return ["--label-key", settings_of(task).get("label_key", "label")]


def train(programs: Programs, task: Path, out: Path) -> list[Command]:
    reference = task / "reference.h5ad"
    return [[programs.cellarbor, "train", reference, *label_key(task), "-o", out / "model.h5"]]


def annotate(programs: Programs, task: Path, out: Path, query: str = "query.h5ad") -> list[Command]:
    options: Command = ["--model", out / "model.h5", "-o", out / "result"]
    return [[programs.cellarbor, "annotate", task / query, *options]]


def train_and_annotate(programs: Programs, task: Path, out: Path) -> list[Command]:
    return [*train(programs, task, out), *annotate(programs, task, out)]


def annotate_form(form: str, programs: Programs, task: Path, out: Path) -> list[Command]:
    return (
        annotate(programs, task, out, f"query.{form}") if (task / f"query.{form}").exists() else []
    )


def celltypist(step: str, programs: Programs, task: Path, out: Path) -> list[Command]:
    cells = task / ("query.h5ad" if step == "annotate" else "reference.h5ad")
    if step == "dense" and cells.stat().st_size > MOST_BYTES_FOR_DENSE:
        return []
    script = programs.python, PEERS / "run_celltypist.py"
    return [[*script, step, cells, out / "model.pkl", *label_key(task)]]


def brisc_transfer(programs: Programs, task: Path, out: Path) -> list[Command]:
    files = task / "reference.h5ad", task / "query.h5ad"
    return [[programs.python, PEERS / "run_brisc.py", *files, *label_key(task), "-o", out]]


def accuracy(task: Path, out: Path) -> str:
    if not (task / "query.tsv").exists():
        return ""
    truth = [row["type"] for row in read_table(task / "query.tsv")]
    found = [row["best_label"] for row in read_table(next(out.rglob("labels.tsv")))]
    return f"accuracy {sum(map(str.__eq__, truth, found)) / len(truth):.3f}"


MODES = "dense", "sparse", "sgd", "sampled", "selected"
TRAINERS: dict[str, Steps] = {
    OURS: train,
    **{f"CellTypist, {mode}": partial(celltypist, mode) for mode in MODES},
}
SOLVERS: dict[str, Steps] = {
    OURS: partial(transport, OURS),
    "POT": partial(transport, "sinkhorn"),
    "POT, in logarithms": partial(transport, "sinkhorn_log"),
}
READERS: dict[str, Steps] = {
    OURS: annotate,
    **{f"{OURS}, on {form}": partial(annotate_form, form) for form in FORMS},
}
CASES = [
    Case(
        "harmonize",
        {
            OURS: harmonize,
            "scanpy + harmonypy + CellHint": partial(cellhint, "scanpy"),
            "brisc + CellHint": partial(cellhint, "brisc"),
        },
    ),
    Case(
        "integrate",
        {
            OURS: integrate,
            "scanpy + harmonypy": partial(integrate_with, "scanpy"),
            "brisc": partial(integrate_with, "brisc"),
        },
        stand_in="harmonize",
    ),
    Case("transport", SOLVERS, before=dict.fromkeys(SOLVERS, integrate)),
    Case("train", TRAINERS, stand_in="annotate"),
    Case(
        "annotate",
        {
            **dict.fromkeys(TRAINERS, partial(celltypist, "annotate")),
            OURS: annotate,
            "brisc, with no model": brisc_transfer,
        },
        before=TRAINERS,
        note=accuracy,
    ),
    Case(
        "transfer",
        {OURS: train_and_annotate, "brisc": brisc_transfer},
        stand_in="annotate",
        note=accuracy,
    ),
    Case("formats", READERS, before=dict.fromkeys(READERS, train), note=accuracy),
]
