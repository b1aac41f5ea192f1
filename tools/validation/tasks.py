"""The tasks of data/tasks.toml: studies whose true tree is known, and queries whose labels are."""

import json
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import anndata
import numpy as np

from validation import program
from validation.dealing import deal, relabel
from validation.labelling import Pair, is_far_from, related_labels, train
from validation.studies import DATA, Studies, Study, read_toml, save, with_columns
from validation.trees import Label, Lineage, Tree, write_tree

SEED = 1
FEWEST_CELLS = 5  # of a type in a part
MERGING = 0.2  # how readily a part's types become clades
QUERY_PARTS = 4  # of which one is the query
SIMULATED = "simulated"  # the tissue of simulations

Entry = dict[str, Any]


@dataclass(frozen=True)
class TreeTask:
    name: str
    group: str
    tissues: frozenset[str]
    batches: dict[str, anndata.AnnData]  # each with obs["label"]
    lineages: dict[Label, Lineage]
    embedding: str | None = None
    has_names: bool = True

    def renamed(self, names: dict[Label, str]) -> "TreeTask":
        batches = {
            batch: with_columns(own, label=[names.get((batch, x), x) for x in own.obs["label"]])
            for batch, own in self.batches.items()
        }
        lineages = {(x[0], names.get(x, x[1])): own for x, own in self.lineages.items()}
        return replace(self, batches=batches, lineages=lineages)

    def without_names(self) -> "TreeTask":
        """Each batch numbers its labels at random."""
        rng, names = np.random.default_rng(SEED), {}
        for batch, cells in self.batches.items():
            for number, label in enumerate(rng.permutation(sorted(set(cells.obs["label"])))):
                names[batch, str(label)] = f"cluster {number}"
        return replace(self.renamed(names), has_names=False)

    def write(self, parent: Path) -> Path:
        """A folder of study_BATCH.h5ad, truth.tsv and task.json."""
        folder = parent / self.name
        folder.mkdir(parents=True, exist_ok=True)
        for batch, cells in self.batches.items():
            cells = with_columns(cells, batch=batch, label=cells.obs["label"])
            save(cells, folder / f"study_{batch}.h5ad")
        write_tree(self.lineages, folder / "truth.tsv")
        about = {"embedding": self.embedding} if self.embedding else {}
        (folder / "task.json").write_text(json.dumps(about), encoding="utf-8")
        return folder


@dataclass(frozen=True)
class LabelTask:
    name: str
    group: str
    tissues: tuple[str, str]  # the reference's and the query's
    reference: anndata.AnnData  # both have obs["label"]
    query: anndata.AnnData
    right: dict[
        str, list[str]
    ]  # the reference's labels, for each of the query's; none if it is new

    def write(self, parent: Path) -> Path:
        """A folder of reference.h5ad, and query.h5ad without its labels."""
        folder = parent / self.name
        folder.mkdir(parents=True, exist_ok=True)
        reference = with_columns(self.reference, label=self.reference.obs["label"])
        save(reference, folder / "reference.h5ad")
        save(with_columns(self.query), folder / "query.h5ad")
        return folder

    def train(self, parent: Path, *options: object) -> Pair:
        folder = self.write(parent)
        model = train(folder / "reference.h5ad", folder / "model.h5", *options)
        query, types = folder / "query.h5ad", list(self.query.obs["label"])
        return Pair(self.name, self.group, self.tissues, model, query, types, self.right)


def listed(kind: str, names: list[str]) -> list[tuple[str, str, Entry]]:
    """The name, group and entry of each task that is named, or whose group is; or of all."""
    groups = read_toml(DATA / "tasks.toml")[kind]
    tasks = [(name, group, entry) for group in groups for name, entry in groups[group].items()]
    known = [*groups, *(task[0] for task in tasks)]
    if unknown := [name for name in names if name not in known]:
        sys.exit(f"There is no '{unknown[0]}' among: {', '.join(known)}")
    return [task for task in tasks if not names or task[0] in names or task[1] in names]


def parts_of(study: Study, by: str | None, parts: int, rng: np.random.Generator) -> Any:
    return deal(study.column(by) if by else np.arange(study.cells.n_obs), parts, rng)


def simulate(recipe: str) -> tuple[anndata.AnnData, Tree]:
    """The cells have the obs columns batch, label and type."""
    with tempfile.TemporaryDirectory() as scratch:
        made = program.write("simulate", Path(scratch, "made"), *recipe.split())
        return anndata.read_h5ad(made / "cells.h5ad"), Tree(made / "truth.tsv")


def simulated_task(name: str, group: str, recipe: str) -> TreeTask:
    cells, truth = simulate(recipe)
    batches = {x: cells[cells.obs["batch"] == x] for x in sorted(set(cells.obs["batch"]))}
    return TreeTask(name, group, frozenset([SIMULATED]), batches, truth.lineages, has_names=False)


def whole_task(name: str, group: str, studies: list[Study], by: str | None = None) -> TreeTask:
    """Each study is a batch, or each value of its column `by` is."""
    batches = {}
    lineages: dict[Label, Lineage] = {}
    for study in studies:
        for batch in sorted(set(study.column(by))) if by else [study.name]:
            batches[batch] = study.cells[study.column(by) == batch] if by else study.cells
            lineages |= {
                (batch, x): study.lineages[x] for x in batches[batch].obs["label"].unique()
            }
    return TreeTask(name, group, frozenset(study.tissue for study in studies), batches, lineages)


def dealt_task(name: str, group: str, study: Study, entry: Entry) -> TreeTask:
    rng, batches = np.random.default_rng(SEED), {}
    lineages: dict[Label, Lineage] = {}
    part_of = parts_of(study, entry.get("by"), entry["parts"], rng)
    for part in range(entry["parts"]):
        batch, cells = f"part{part + 1}", study.cells[part_of == part]
        types, sizes = np.unique(cells.obs["label"], return_counts=True)
        is_kept = (sizes >= FEWEST_CELLS) & (rng.random(len(types)) < entry["present"])
        cells = cells[cells.obs["label"].isin(types[is_kept])]
        clades = relabel([study.lineages[x] for x in cells.obs["label"]], MERGING, rng)
        batches[batch] = with_columns(cells, label=["/".join(clade) for clade in clades])
        lineages |= {(batch, "/".join(clade)): clade for clade in clades}
    return TreeTask(name, group, frozenset([study.tissue]), batches, lineages).without_names()


def tree_tasks(studies: Studies, names: list[str]) -> Iterator[TreeTask]:
    for name, group, entry in listed("trees", names):
        if "simulate" in entry:
            yield simulated_task(name, group, f"{entry['simulate']} --seed {SEED}")
        elif "split" in entry:
            yield dealt_task(name, group, studies[entry["split"]], entry)
        else:
            task = whole_task(name, group, [studies[x] for x in entry["studies"]], entry.get("by"))
            task = replace(task, embedding=entry.get("embedding"))
            yield task.without_names() if entry.get("hide_names") else task


def split_task(name: str, group: str, study: Study, is_query: Any) -> LabelTask:
    reference, query = study.cells[~is_query], study.cells[is_query]
    labels = set(reference.obs["label"])
    right = {kind: [kind] if kind in labels else [] for kind in query.obs["label"].unique()}
    return LabelTask(name, group, (study.tissue, study.tissue), reference, query, right)


def transfer_task(name: str, group: str, reference: Study, query: Study) -> LabelTask:
    known = {x: reference.lineages[x] for x in reference.cells.obs["label"].unique()}
    right = {kind: related_labels(own, known) for kind, own in query.lineages.items()}
    tissues = reference.tissue, query.tissue
    return LabelTask(name, group, tissues, reference.cells, query.cells, right)


def label_tasks(studies: Studies, names: list[str]) -> Iterator[LabelTask]:
    for name, group, entry in listed("labels", names):
        if "split" in entry:
            reference = query = studies[entry["split"]]
            parts = parts_of(query, entry.get("by"), QUERY_PARTS, np.random.default_rng(SEED))
            task = split_task(name, group, query, parts == 0)
        else:
            reference, query = studies[entry["reference"]], studies[entry["query"]]
            task = transfer_task(name, group, reference, query)
        if group != "annotate":
            known = [reference.lineages[x] for x in task.reference.obs["label"].unique()]
            plain = [
                x for x, own in task.right.items() if own or is_far_from(query.lineages[x], known)
            ]
            task = replace(task, query=task.query[task.query.obs["label"].isin(plain)])
        yield task
