"""The arguments that subcommands share, and the way they print tables."""

import argparse
import inspect
import shlex
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from validation.studies import read_studies

Arguments = argparse.Namespace
Parser = argparse.ArgumentParser
Run = Callable[[Arguments, Path], None]  # the path is of an empty folder


class Subcommands:
    def __init__(self, parser: Parser) -> None:
        self.parsers = parser.add_subparsers(required=True, metavar="SUBCOMMAND")

    def add(self, name: str, run: Run, *, studies: bool = True) -> Parser:
        """Its help is the docstring of `run`. With `studies`, it first takes their folder."""
        about = inspect.cleandoc(run.__doc__ or "")
        parser = self.parsers.add_parser(
            name,
            help=about.splitlines()[0],
            description=about,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        parser.set_defaults(run=run)
        if studies:
            parser.add_argument("studies", type=read_studies, metavar="STUDIES")
        return parser


def add_names(parser: Parser, *default: str) -> None:
    about = f"tasks, or groups of them; by default {', '.join(default) or 'all'}"
    parser.add_argument("names", nargs="*", metavar="NAME", default=list(default), help=about)


def add_options(parser: Parser, command: str) -> None:
    about = f"more options of {command}, as in --options='--seed 1'"
    parser.add_argument("--options", type=shlex.split, default=[], help=about)


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("it must be at least 1")
    return int(text)


def print_table(table: pd.DataFrame) -> None:
    """In Markdown, with the index as its first columns."""

    def text(value: object) -> str:
        if isinstance(value, float):
            return "" if pd.isna(value) else f"{value:.3f}"
        return str(value)

    table = table.reset_index()
    rows = [list(map(text, row)) for row in (table.columns, *table.itertuples(index=False))]
    widths = [max(map(len, column)) for column in zip(*rows)]
    rows.insert(1, ["-" * width for width in widths])
    for row in rows:
        print("|", " | ".join(map(str.ljust, row, widths)), "|")
    print(flush=True)


def by_task(scores: dict[tuple[str, str], dict[str, float]]) -> pd.DataFrame:
    return pd.DataFrame(scores.values(), pd.MultiIndex.from_tuples(scores, names=["group", "task"]))


def group_means(table: pd.DataFrame) -> pd.DataFrame:
    return table.groupby("group", sort=False).mean()


def print_tasks(table: pd.DataFrame) -> None:
    print_table(table)
    print_table(group_means(table))
