"""Runs each variant of an experiment on each of its data sets. docs/experiments.md has the keys."""

import argparse
import json
import shlex
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import pandas
from program import BUILD

from benchmarks import downloads

CONFIGS = Path(__file__).resolve().parents[2] / "configs" / "experiments"
TREE_SCORES = ["ah_f1", "teds", "pcbs"]


@dataclass
class Experiment:
    command: str
    variants: dict[str, str]
    data: dict[str, dict[str, str]]
    arguments: str = ""
    seeds: int = 1
    truth: str = ""
    levels: list[str] = field(default_factory=list)
    against: list[str] = field(default_factory=list)


def load(name: str) -> Experiment:
    path = Path(name) if name.endswith(".toml") else CONFIGS / f"{name}.toml"
    try:
        return Experiment(**tomllib.loads(path.read_text(encoding="utf-8")))
    except (OSError, TypeError, tomllib.TOMLDecodeError) as error:
        sys.exit(f"{path}: {error}")


@dataclass
class Runner:
    experiment: Experiment
    program: Path
    downloaded: Path
    options: list[str]
    sizes: list[str]

    def call(self, folder: Path, *words: str | Path) -> str:
        command = [str(word) for word in (self.program, *words, "--quiet")]
        done = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, text=True)
        if done.returncode:
            sys.exit(f"This failed in {folder}: {shlex.join(command)}")
        return done.stdout

    def measure(self, folder: Path, truth: str, words: list[str]) -> dict[str, float]:
        if self.experiment.command == "evaluate":
            found = json.loads(self.call(folder, "evaluate", *words, "--json"))
            return {key: found[key] for key in ("accuracy", "balanced_accuracy", "macro_f1")}
        with tempfile.TemporaryDirectory() as scratch:
            result = Path(scratch) / "result"
            self.call(folder, self.experiment.command, *words, "-o", result)
            record = json.loads((result / "run.json").read_text(encoding="utf-8"))
            if self.experiment.levels:
                truth = str(Path(scratch) / "truth.tsv")
                downloads.write_truth(folder, result, self.experiment.levels, Path(truth))
            found = json.loads(self.call(folder, "score", result / "tree.tsv", truth, "--json"))
        widths = {key: record["silhouettes"][key] for key in self.experiment.against}
        return {key: found[key] for key in TREE_SCORES} | widths

    def run(self, name: str, seed: int) -> Iterator[dict[str, object]]:
        """Yields nothing if the data set lacks a file."""
        data, seeding = self.experiment.data[name], ["--seed", str(seed)]
        words = shlex.split(f"{self.experiment.arguments} {data.get('arguments', '')}")
        with tempfile.TemporaryDirectory() as scratch:
            folder = self.downloaded
            if "simulate" in data:
                folder = Path(scratch) / "simulated"
                scenario = [*shlex.split(data["simulate"]), *self.sizes, *seeding]
                self.call(Path(scratch), "simulate", *scenario, "-o", folder)
            files = [word for word in words if word.endswith((".h5ad", ".obo"))]
            if missing := [file for file in files if not downloads.provide(folder, file)]:
                print(f"{name}: skipped, as {folder} has no {missing[0]}", file=sys.stderr)
                return
            for variant, options in self.experiment.variants.items():
                print(f"{name}, {variant}, seed {seed}", file=sys.stderr)
                own = [*words, *shlex.split(options), *self.options, *seeding]
                scores = self.measure(folder, data.get("truth", self.experiment.truth), own)
                yield {"data": name, "variant": variant, "seed": seed, **scores}


def print_table(table: pandas.DataFrame) -> None:
    print("|", " | ".join(table.columns), "|\n" + "|---" * len(table.columns) + "|")
    for row in table.itertuples(index=False):
        cells = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row)
        print("|", " | ".join(cells), "|")


def report(runs: pandas.DataFrame, against: list[str]) -> None:
    scores = runs.drop(columns="seed")
    if scores["data"].nunique() > 1:
        scores = pandas.concat([scores, scores.assign(data="all")])
    print_table(scores.groupby(["data", "variant"], sort=False, as_index=False).mean())
    if against:
        print()
        ranked = runs[TREE_SCORES + against].corr(method="spearman").loc[against, TREE_SCORES]
        print_table(ranked.reset_index(names="Spearman's correlation over all runs"))


def main() -> None:
    names = ", ".join(sorted(path.stem for path in CONFIGS.glob("*.toml")))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiment", help=f"{names}, or a .toml file")
    parser.add_argument("--on", help="take the data sets of this other experiment")
    parser.add_argument("--only", action="append", help="a data set to run; by default all")
    parser.add_argument("--data", type=Path, default=Path(), help="the folder of downloaded files")
    parser.add_argument("--cells", type=int, help="in each simulated batch")
    parser.add_argument("--seeds", type=int, help="runs of each variant on each data set")
    parser.add_argument("--options", default="", help="more options for every run")
    parser.add_argument("--program", type=Path, default=BUILD / "cellarbor")
    parser.add_argument("-o", "--output", type=Path, help="a table to write each run's scores to")
    given = parser.parse_args()
    asked = load(given.experiment)
    experiment = load(given.on) if given.on else asked
    if experiment.command != asked.command:
        parser.error(f"{given.on} is for {experiment.command}, not {asked.command}")
    experiment.variants, experiment.against = asked.variants, asked.against
    if unknown := set(given.only or ()) - set(experiment.data):
        parser.error(f"there is no '{unknown.pop()}' among: {', '.join(experiment.data)}")
    if not given.program.is_file():
        parser.error(f"{given.program} is missing; build it, or give --program")
    sizes = ["--cells", str(given.cells)] if given.cells else []
    options = shlex.split(given.options)
    runner = Runner(experiment, given.program.resolve(), given.data.resolve(), options, sizes)
    runs = []
    for name in given.only or experiment.data:
        for seed in range(given.seeds or experiment.seeds):
            for run in runner.run(name, seed):
                runs.append(run)
                if given.output:
                    pandas.DataFrame(runs).to_csv(given.output, sep="\t", index=False)
    if not runs:
        sys.exit("Nothing was run. The config says what to download; give that folder as --data.")
    report(pandas.DataFrame(runs), experiment.against)
