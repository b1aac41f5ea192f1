"""The subcommand that writes the tasks, which the others build for themselves."""

from pathlib import Path

from validation.subcommands import Arguments, Subcommands
from validation.tasks import label_tasks, tree_tasks


def write_tasks(given: Arguments, _: Path) -> None:
    """Write all tasks as files, for `tools/bench --tasks` or another program."""
    for tree in tree_tasks(given.studies, []):
        tree.write(given.folder / "harmonize")
    for labels in label_tasks(given.studies, []):
        labels.write(given.folder / "annotate")


def register(subcommands: Subcommands) -> None:
    subcommands.add("tasks", write_tasks).add_argument("folder", type=Path, metavar="FOLDER")
