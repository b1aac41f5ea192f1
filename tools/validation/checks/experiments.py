"""The papers' experiments, as the files of configs/experiments describe them."""

import json
import shlex
import sys
import tempfile
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from validation import program
from validation.checks import downloads
from validation.studies import read_toml
from validation.subcommands import Arguments, Subcommands, add_options, positive, print_table

CONFIGS = program.ROOT / "configs/experiments"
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
        return Experiment(**read_toml(path))
    except (OSError, TypeError, tomllib.TOMLDecodeError) as error:
        sys.exit(f"{path}: {error}")


@dataclass
class Runner:
    experiment: Experiment
    downloaded: Path
    options: list[str]
    sizes: list[str]

    def measure(self, folder: Path, truth: str, words: list[str]) -> dict[str, float]:
        if self.experiment.command == "evaluate":
            found = json.loads(program.run("evaluate", *words, "--json", folder=folder))
            return {key: found[key] for key in ("accuracy", "balanced_accuracy", "macro_f1")}
        with tempfile.TemporaryDirectory() as scratch:
            result = Path(scratch) / "result"
            program.run(self.experiment.command, *words, "-o", result, folder=folder)
            record = program.read_json(result / "run.json")
            if self.experiment.levels:
                truth = str(Path(scratch) / "truth.tsv")
                downloads.write_truth(folder, result, self.experiment.levels, Path(truth))
            found = program.score(result / "tree.tsv", folder / truth)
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
                program.write("simulate", folder, *scenario)
            files = [word for word in words if word.endswith((".h5ad", ".obo"))]
            if missing := [file for file in files if not downloads.provide(folder, file)]:
                print(f"{name}: skipped, as {folder} has no {missing[0]}", file=sys.stderr)
                return
            for variant, options in self.experiment.variants.items():
                print(f"{name}, {variant}, seed {seed}", file=sys.stderr)
                own = [*words, *shlex.split(options), *self.options, *seeding]
                scores = self.measure(folder, data.get("truth", self.experiment.truth), own)
                yield {"data": name, "variant": variant, "seed": seed, **scores}


def report(runs: pd.DataFrame, against: list[str]) -> None:
    scores = runs.drop(columns="seed")
    if scores["data"].nunique() > 1:
        scores = pd.concat([scores, scores.assign(data="all")])
    print_table(scores.groupby(["data", "variant"], sort=False).mean())
    if against:
        ranked = runs[TREE_SCORES + against].corr(method="spearman").loc[against, TREE_SCORES]
        print_table(ranked.rename_axis("Spearman's correlation over all runs"))


def repeat(given: Arguments, _: Path) -> None:
    """Repeat an experiment of the papers: each of its variants on each of its data sets."""
    asked = load(given.experiment)
    experiment = load(given.on) if given.on else asked
    if experiment.command != asked.command:
        sys.exit(f"{given.on} is for {experiment.command}, not {asked.command}")
    experiment.variants, experiment.against = asked.variants, asked.against
    if unknown := set(given.only or ()) - set(experiment.data):
        sys.exit(f"There is no '{unknown.pop()}' among: {', '.join(experiment.data)}")
    sizes = ["--cells", str(given.cells)] if given.cells else []
    runner = Runner(experiment, given.data.resolve(), given.options, sizes)
    runs = []
    for name in given.only or experiment.data:
        for seed in range(given.seeds or experiment.seeds):
            for run in runner.run(name, seed):
                runs.append(run)
                if given.output:
                    pd.DataFrame(runs).to_csv(given.output, sep="\t", index=False)
    if not runs:
        sys.exit("Nothing was run. The config says what to download; give that folder as --data.")
    report(pd.DataFrame(runs), experiment.against)


def register(subcommands: Subcommands) -> None:
    names = ", ".join(sorted(path.stem for path in CONFIGS.glob("*.toml")))
    parser = subcommands.add("experiments", repeat, studies=False)
    parser.add_argument("experiment", help=f"{names}, or a .toml file")
    parser.add_argument("--on", help="take the data sets of this other experiment")
    parser.add_argument("--only", action="append", help="a data set to run; by default all")
    parser.add_argument("--data", type=Path, default=Path(), help="the folder of downloaded files")
    parser.add_argument("--cells", type=positive, help="in each simulated batch")
    parser.add_argument("--seeds", type=positive, help="runs of each variant on each data set")
    parser.add_argument("-o", "--output", type=Path, help="a table to write each run's scores to")
    add_options(parser, "every run")
