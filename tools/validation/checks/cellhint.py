"""The trees of CellHint, a peer."""

from pathlib import Path

from validation.program import settings_of, studies_of
from validation.scores import score_tree
from validation.subcommands import Arguments, Subcommands, add_names, by_task, print_tasks
from validation.tasks import tree_tasks
from validation.trees import Label, Lineage, write_tree


def cellhint_spans(task: Path) -> dict[Label, frozenset[int]]:
    """The rows of CellHint's table that each label spans. One that it dropped has its own."""
    import cellhint
    from benchmarks.peers.run_integration import read_studies, with_scanpy

    cells = read_studies([str(study) for study in studies_of(task)])
    embedding = settings_of(task).get("embedding")
    if not embedding:
        cells.obsm["X_harmony"] = with_scanpy(cells)
    table = cellhint.harmonize(cells, "batch", "label", use_rep=embedding or "X_harmony")
    spans: dict[Label, frozenset[int]] = {}
    for batch, label in cells.obs[["batch", "label"]].drop_duplicates().values:
        rows = frozenset(n for n, name in enumerate(table.relation[batch]) if name == label)
        spans[batch, label] = rows or frozenset([-1 - len(spans)])
    return spans


def nest(spans: dict[Label, frozenset[int]]) -> dict[Label, Lineage]:
    ordered = sorted(set(spans.values()), key=lambda rows: (-len(rows), sorted(rows)))
    lineages: dict[frozenset[int], Lineage] = {}
    for number, rows in enumerate(ordered):
        above = [lineages[other] for other in ordered[:number] if rows < other]
        lineages[rows] = (*(above[-1] if above else ()), str(number))
    return {label: lineages[rows] for label, rows in spans.items()}


def check(given: Arguments, scratch: Path) -> None:
    """Score CellHint's tree of each task. It needs `tools/setup peers`.

    CellHint runs with its defaults on Harmony, or on the task's own embedding. Labels nest as the
    rows of its table that they span do.
    """
    scores = {}
    for task in tree_tasks(given.studies, given.names):
        folder = task.write(scratch)
        tree = write_tree(nest(cellhint_spans(folder)), scratch / "tree.tsv")
        scores[task.group, task.name] = score_tree(tree, task, folder)
    print_tasks(by_task(scores))


def register(subcommands: Subcommands) -> None:
    add_names(subcommands.add("cellhint", check))
