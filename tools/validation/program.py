"""Runs cellarbor and reads its tables. tools/bench uses this too, so it needs no package."""

import csv
import json
import os
import resource
import shlex
import subprocess
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("CELLARBOR_BUILD", ROOT / "build")).resolve()
PROGRAM = BUILD / "cellarbor"
KEYS = ["--batch-key", "batch", "--label-key", "label"]


class Refusal(Exception):
    """The program failed. The message has what it said."""


def run(*words: object, program: Path = PROGRAM, folder: Path | None = None) -> str:
    """What a quiet run prints."""
    command = [str(word) for word in (program, *words, "--quiet")]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise Refusal(f"{done.stderr}This failed: {shlex.join(command)}")
    return done.stdout


def write(command: str, out: Path, *words: object, program: Path = PROGRAM) -> Path:
    """Runs a command whose result replaces `out`."""
    run(command, *words, "--force", "-o", out, program=program)
    return out


def harmonize(task: Path, out: Path, *options: object, program: Path = PROGRAM) -> Path:
    """The tree.tsv of a task's folder."""
    words = *studies_and_options(task), *KEYS, "--no-report", *options
    return write("harmonize", out, *words, program=program) / "tree.tsv"


def score(tree: Path, truth: Path) -> dict[str, float]:
    """ah_f1, teds and pcbs."""
    scores: dict[str, float] = json.loads(run("score", tree, truth, "--json"))
    return scores


def settings_of(task: Path) -> Any:
    return read_json(task / "task.json") if (task / "task.json").exists() else {}


def studies_of(task: Path) -> list[Path]:
    return sorted(task.glob("study_*.h5ad"))


def studies_and_options(task: Path) -> list[str | Path]:
    """The task's files, and the embedding to use if its task.json names one."""
    embedding = settings_of(task).get("embedding")
    return [*studies_of(task), *(["--embedding", embedding] if embedding else [])]


def processor_seconds() -> float:
    """Of all runs so far."""
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def read_json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))


def read_table(path: Path) -> list[dict[str, str]]:
    with open(path, newline="", encoding="utf-8") as table:
        return list(csv.DictReader(table, delimiter="\t"))
