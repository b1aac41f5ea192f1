"""Our scVI against scvi-tools, with the same model, minibatch and epochs."""

from functools import partial
from pathlib import Path

from validation.program import studies_and_options

from benchmarks.cases import OURS, PEERS, Case, Programs
from benchmarks.timing import Command


def ours(epochs: int, programs: Programs, task: Path, out: Path) -> list[Command]:
    options = "--batch-key", "batch", "--integrate", "scvi", "--scvi-epochs", str(epochs)
    return [
        [
            programs.cellarbor,
            "integrate",
            *studies_and_options(task),
            *options,
            "-o",
            out / "result",
        ]
    ]


def scvi_tools(epochs: int, programs: Programs, task: Path, out: Path) -> list[Command]:
    script = programs.python, PEERS / "run_scvi.py"
    return [[*script, *studies_and_options(task), "--epochs", str(epochs), "-o", out]]


def scvi_case(epochs: int) -> Case:
    contestants = {OURS: ours, f"scvi-tools, {epochs} epochs": scvi_tools}
    steps = {name: partial(contestant, epochs) for name, contestant in contestants.items()}
    return Case("scvi", dict(steps), environment="scvi", by_default=False)
