"""Runs cellarbor and reads its tables, for the scripts that measure it."""

import csv
import json
import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = Path(os.environ.get("CELLARBOR_BUILD", ROOT / "build"))
KEYS = ["--batch-key", "batch", "--label-key", "label"]


def run(program: str | Path, *words: object) -> str:
    """What a quiet run prints. A failure raises."""
    command = [str(program), *map(str, words), "--quiet"]
    return subprocess.check_output(command, text=True)


def score(program: str | Path, tree: Path, truth: Path) -> dict[str, float]:
    scores: dict[str, float] = json.loads(run(program, "score", tree, truth, "--json"))
    return scores


def read_table(path: Path) -> list[dict[str, str]]:
    with open(path, newline="", encoding="utf-8") as table:
        return list(csv.DictReader(table, delimiter="\t"))
