"""Draws tasks with known trees from labelled studies, real or simulated.

Each batch of a task is a sample of one study. It loses some types, merges others into their clades,
and seldom names some cells of a clade by the clade alone. Only labels of separate studies keep
their authors' names. All others are numbered, as a shared vocabulary would give the answer away.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import anndata
import numpy as np
import pandas as pd
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import sparse

from validation.dealing import relabel
from validation.studies import DATA, Studies, Study, in_capitals, read_toml
from validation.tasks import simulate
from validation.trees import Label, Lineage, are_related, write_tree

CUT_CELLS = 100  # of a type, in the tasks that are cut out of two studies
SORTED_CELLS = 60  # at least, of a type that may be a batch of its own, if the study has them
FEWEST_GENES = 50  # that paired studies share
FEWEST_TO_SPLIT = 700  # cells
FEWEST_MET = 2  # types that studies of two families both have
SEPARATE = "paired", "crossed"
OWN_TISSUE = 6  # times as likely a partner as a study of another
# Its matrix is an embedding of the studies in obs["study"].
EMBEDDED = "pancreas_6studies_embedding"
Indices = NDArray[np.intp]
Recipe = dict[str, Any]
# The labels that a study keeps, and what each adds to its batch's name.
Batches = dict[Lineage, str]


@dataclass
class Cells:
    values: Any  # a sparse row for each cell
    genes: Any
    types: Indices
    lineages: list[Lineage]  # of each type
    groups: Indices  # donors or the like, which are dealt to batches whole
    names: dict[Lineage, str] = field(default_factory=dict)  # its authors', if they may be shown

    def take(self, cells: Indices) -> "Cells":
        return replace(
            self, values=self.values[cells], types=self.types[cells], groups=self.groups[cells]
        )

    @property
    def cell_lineages(self) -> list[Lineage]:
        return [self.lineages[kind] for kind in self.types]

    @property
    def has_counts(self) -> bool:
        return bool(np.all(self.values.data[:1000] % 1 == 0))


def as_cells(cells: Any, key: str, lineages: dict[str, Lineage], by: list[str]) -> Cells:
    cells = in_capitals(cells)
    types, labels = pd.factorize(cells.obs[key])
    by = [column for column in by if column in cells.obs and cells.obs[column].nunique() >= 6]
    groups = pd.factorize(cells.obs[by[0]])[0] if by else np.arange(len(types))
    names = {lineages[label]: label for label in labels}
    values = sparse.csr_matrix(cells.X)
    return Cells(values, cells.var_names, types, [lineages[x] for x in labels], groups, names)


@dataclass(frozen=True)
class Sources:
    studies: Studies
    loaded: dict[str, Cells] = field(default_factory=dict)

    @cached_property
    def listed(self) -> dict[str, Study]:
        return self.studies.fitted()

    def tissue(self, name: str) -> str:
        return self.studies[name].tissue

    def real(self, name: str) -> Cells:
        """With the taxonomy's own paths, which agree within a family."""
        if name not in self.loaded:
            own = self.studies[name]
            self.loaded[name] = as_cells(
                own.cells, "label", own.lineages, ["study", "donor", "batch"]
            )
        return self.loaded[name]

    def placed(self, name: str) -> Cells:
        """With paths in the one tree that all families share."""
        study, places = self.real(name), self.listed[name].places
        lineages = [places[study.names[lineage]] for lineage in study.lineages]
        names = {new: study.names[old] for new, old in zip(lineages, study.lineages)}
        return replace(study, lineages=lineages, names=names)

    def partners(self, name: str, source: str) -> list[str]:
        own = self.listed[name]

        def suits(other: Study) -> bool:
            if source == "paired":
                return other.family == own.family
            met = set(own.places.values()) & set(other.places.values())
            return other.family != own.family and len(met) >= FEWEST_MET

        return [
            other.name
            for other in self.listed.values()
            if other is not own and other.has_pairs and own.has_pairs and suits(other)
            if len(self.real(name).genes.intersection(self.real(other.name).genes)) >= FEWEST_GENES
        ]

    def firsts(self, source: str) -> list[str]:
        """The studies that a recipe draws its tasks from."""
        if source == "simulated":
            return [source]
        if source in SEPARATE:
            return [name for name in self.listed if self.partners(name, source)]
        large = [name for name in self.listed if len(self.real(name).types) >= FEWEST_TO_SPLIT]
        large = [name for name in large if len(self.real(name).lineages) > 5]
        return large if source == "split" else large + [EMBEDDED] * (len(large) // 2)

    def simulated(self, rng: Generator) -> Cells:
        """A type's lineage is that of the finest label that any batch gives it."""
        options = {
            "--types": rng.integers(6, 30),
            "--genes": rng.choice([300, 600, 1000]),
            "--batch-strength": rng.uniform(0.5, 2),
            "--seed": rng.integers(1 << 30),
        }
        drawn = " ".join(f"{name} {value}" for name, value in options.items())
        cells, truth = simulate(f"atlas --batches 6 --cells 1200 {drawn}")
        lineages: dict[str, Lineage] = {}
        for batch, label, kind in cells.obs[["batch", "label", "type"]].drop_duplicates().values:
            lineage = (*truth.lineages[batch, label], kind)
            lineages[kind] = max(lineages.get(kind, ()), lineage, key=len)
        return as_cells(cells, "type", lineages, ["batch"])


def change_platform(study: Cells, misfit: float, rng: Generator) -> None:
    """Thins the counts: all of them, each gene's, and each gene's in each type."""
    values, strength = study.values.tocoo(), rng.uniform(0.3, 1)
    logs = rng.normal(0, strength, values.shape[1])
    logs = logs + rng.normal(0, strength * misfit, (len(study.lineages), values.shape[1]))
    kept = np.minimum(1, rng.uniform(0.3, 0.8) * np.exp(logs))[study.types[values.row], values.col]
    values.data = rng.binomial(values.data.astype(int), kept).astype(np.float32)
    study.values = values.tocsr()
    study.values.eliminate_zeros()


def embed(study: Cells, components: int) -> Cells:
    """Principal components of logs, which stand in for an embedding that integrates well."""
    values = study.values.toarray()
    if study.has_counts:
        values = np.log1p(1e4 * values / np.maximum(1, values.sum(1, keepdims=True)))
    logs = values[:, np.argsort(values.var(0))[-500:]]
    logs -= logs.mean(0)
    scores = logs @ np.linalg.eigh(logs.T @ logs)[1][:, -components:]
    return replace(study, values=sparse.csr_matrix(scores), genes=study.genes[:components])


def pair_up(sources: Sources, source: str, first: str, count: int, rng: Generator) -> list[str]:
    names, others = [first], sources.partners(first, source)
    genes = sources.real(first).genes
    odds = np.array(
        [OWN_TISSUE if sources.tissue(x) == sources.tissue(first) else 1 for x in others]
    )
    for name in rng.choice(others, len(others), replace=False, p=odds / odds.sum()):
        shared = genes.intersection(sources.real(name).genes)
        if len(names) < count and len(shared) >= FEWEST_GENES:
            names, genes = [*names, str(name)], shared
    return names


def degrade(study: Cells, rng: Generator) -> Cells:
    """Sometimes thins the counts, or cuts the genes."""
    if study.has_counts and study.values.data.mean() < 20 and rng.random() < 0.25:
        values = study.values.copy()
        values.data = rng.binomial(values.data.astype(int), rng.uniform(0.3, 0.7)).astype("f4")
        study = replace(study, values=values)
    if len(study.genes) > 10000 and rng.random() < 0.15:
        kept = np.flatnonzero(rng.random(len(study.genes)) < 0.5)
        study = replace(study, values=study.values[:, kept], genes=study.genes[kept])
    return study


def misname(study: Cells, others: list[Cells], share: float, rng: Generator) -> Cells:
    """Some labels take names that only other studies have."""
    spare = {name for other in others for name in other.names.values()} - set(study.names.values())
    wrong = [lineage for lineage in study.names if rng.random() < share]
    names = map(str, rng.permutation(sorted(spare)))
    return replace(study, names=study.names | dict(zip(wrong, names)))


def split(study: Cells, count: int, recipe: Recipe, rng: Generator) -> Iterator[Cells]:
    """If there are only six groups, they are studies, and each is a batch."""
    groups = study.groups.max() + 1
    part_of = rng.permutation(groups)[study.groups] % (groups if groups == 6 else count)
    platforms = rng.random() < recipe.get("platforms", 0) and study.has_counts
    for part in range(count):
        piece = replace(study.take(np.flatnonzero(part_of == part)), names={})
        if platforms:
            change_platform(piece, recipe.get("misfit", 0.25), rng)
        yield piece


def choose_studies(
    sources: Sources, recipe: Recipe, first: str, rng: Generator
) -> tuple[list[Cells], list[str]]:
    """And their tissues."""
    fewest, most = recipe["batches"]
    count = int(rng.integers(fewest, most, endpoint=True))
    if recipe["source"] == "simulated":
        return list(split(sources.simulated(rng), count, recipe, rng)), [first]
    if recipe["source"] not in SEPARATE:
        study = sources.real(first)
        if recipe["source"] == "embedded" and first != EMBEDDED:
            study = embed(study, rng.choice([10, 30, 50]))
        return list(split(study, count, recipe, rng)), [sources.tissue(first)]
    names = pair_up(sources, recipe["source"], first, count, rng)
    studies = list(map(sources.real if recipe["source"] == "paired" else sources.placed, names))
    if sum(sources.listed[x].is_one_study or sources.tissue(x) == "cell lines" for x in names) > 1:
        studies = [replace(study, names={}) for study in studies]
    return studies, [sources.tissue(name) for name in names]


def estrange(studies: list[Cells], rng: Generator) -> Iterator[Cells]:
    """Deals the clades to the studies, which then share one type or none."""
    lineages = studies[0].lineages
    depth = next(n for n in range(1, 9) if len({x[:n] for x in lineages}) >= 4)
    clades = sorted({x[:depth] for x in lineages})
    dealt = [clades[at] for at in rng.permutation(len(clades))]
    shared = lineages[rng.integers(len(lineages))] if rng.random() < 0.4 else None
    for number, study in enumerate(studies):
        own = [x == shared or x[:depth] in dealt[number :: len(studies)] for x in study.lineages]
        yield study.take(np.flatnonzero(np.array(own)[study.types]))


def narrow(studies: list[Cells], rng: Generator) -> Iterator[Cells]:
    """Cuts the first study to a few of its types."""
    first = studies[0]
    common = np.flatnonzero(np.bincount(first.types) >= 8)
    kept = rng.permutation(common)[: rng.integers(3, 6)]
    yield first.take(np.flatnonzero(np.isin(first.types, kept)))
    yield from studies[1:]


def sample(study: Cells, present: float, fewest: int, rng: Generator) -> Cells:
    """Types differ in how much of them is kept, and at least two remain."""
    sizes = np.bincount(study.types, minlength=len(study.lineages))
    kept = rng.random(len(sizes)) < present
    kept[rng.permutation(np.flatnonzero(sizes >= 2))[:2]] = True
    cells = np.exp(rng.uniform(np.log(400), np.log(2500)))
    shares = cells / sizes.sum() * rng.lognormal(0, 0.5, len(sizes))
    if rng.random() < 0.15:  # studies are often shared as the same few cells of every type
        shares = rng.uniform(12, 50) / np.maximum(sizes, 1)
    shares = np.maximum(shares, fewest / np.maximum(sizes, 1)) * kept
    return study.take(np.flatnonzero(rng.random(len(study.types)) < shares[study.types]))


def some_of(labels: list[Lineage], most: int, rng: Generator) -> list[Lineage]:
    return [labels[at] for at in rng.permutation(len(labels))[:most]]


def deal_singly(studies: list[list[Lineage]], rng: Generator) -> Iterator[Batches]:
    """Labels of the first study, and of some others, are each a batch. The rest lack some types."""
    first = some_of(studies[0], 8, rng)
    yield {label: f"_{n}" for n, label in enumerate(first)}
    for whole in studies[1:]:
        absent = first[: int(len(first) * rng.uniform(0, 0.6))]
        labels = [x for x in whole if not any(are_related(x, other) for other in absent)] or whole
        related = [x for x in labels if any(are_related(x, other) for other in first)]
        kept = dict.fromkeys(some_of(related, 10, rng) + some_of(labels, 3, rng))
        singly = rng.random() < 0.4
        yield {x: f"_{n}" for n, x in enumerate(kept)} if singly else dict.fromkeys(labels, "")


def deal_two(studies: list[list[Lineage]], rng: Generator) -> Iterator[Batches]:
    """The first study keeps two labels. Another may lack one or both types, or be as small."""
    first = some_of(studies[0], 2, rng)
    yield dict.fromkeys(first, "")
    for labels in studies[1:]:
        related = [x for x in labels if any(are_related(x, other) for other in first)]
        strangers = [x for x in labels if x not in related]
        lacking = [x for x in labels if not are_related(x, first[0])]
        small = some_of(related + some_of(strangers, 2, rng), 2, rng)
        kept = [labels, lacking, strangers, small][rng.choice(4, p=[0.4, 0.15, 0.3, 0.15])]
        yield dict.fromkeys(kept or labels, "")


def write_task(
    pieces: list[tuple[Cells, list[Lineage], Batches]], embedded: bool, task: Path
) -> None:
    """From studies, each with its cells' labels and with those that it keeps."""
    genes = pieces[0][0].genes
    for study, _, _ in pieces:
        genes = genes.intersection(study.genes)
    truth: dict[Label, Lineage] = {}
    task.mkdir(parents=True, exist_ok=True)
    for number, (study, labels, batches) in enumerate(pieces, 1):
        batch, kept = f"batch{number}", [cell for cell, x in enumerate(labels) if x in batches]
        pooled = {x for x, kind in zip(labels, study.types) if x != study.lineages[kind]}
        names = {x: f"cluster {n}" for n, x in enumerate(batches)}
        names |= {x: name for x, name in study.names.items() if x not in pooled}
        rows = [(batch + batches[labels[cell]], names[labels[cell]]) for cell in kept]
        truth |= {row: labels[cell] for row, cell in zip(rows, kept)}
        obs = pd.DataFrame(rows, columns=["batch", "label"])
        obs.index = pd.Index([f"{batch}_{cell}" for cell in obs.index], dtype=object)
        values = study.values[kept][:, study.genes.get_indexer(genes)]
        cells = anndata.AnnData(values, obs, pd.DataFrame(index=genes.astype(object)))
        if embedded:
            cells = anndata.AnnData(obs=obs, obsm={"X_given": values.toarray()})
        cells.write_h5ad(task / f"study_{batch}.h5ad")
    write_tree(truth, task / "truth.tsv")


def draw(sources: Sources, recipe: Recipe, first: str, rng: Generator, task: Path) -> list[str]:
    """Returns the task's tissues."""
    present = rng.choice([1, 0.85, 0.7])
    merging = rng.choice(recipe.get("merging", [0.05, 0.1, 0.2]))
    chosen, tissues = choose_studies(sources, recipe, first, rng)
    if "cut" in recipe:
        chosen = list({"strangers": estrange, "few types": narrow}[recipe["cut"]](chosen, rng))
    is_sorted = recipe.get("deal") == "singly"
    studies = [sample(study, present, SORTED_CELLS if is_sorted else 10, rng) for study in chosen]
    if recipe["source"] in SEPARATE:
        studies = [degrade(study, rng) for study in studies]
    if "misnamed" in recipe:
        studies = [misname(study, studies, recipe["misnamed"], rng) for study in studies]
    mergings = [rng.choice([0.05, 0.1, 0.2, 0.7]) if "deal" in recipe else merging for _ in studies]
    labels = [relabel(x.cell_lineages, merging, rng) for x, merging in zip(studies, mergings)]
    names = [sorted(set(own)) for own in labels]
    if is_sorted:
        ample = [
            [x for x in xs if own.count(x) >= SORTED_CELLS / 3] for xs, own in zip(names, labels)
        ]
        names = [some or every for some, every in zip(ample, names)]
    dealt: Iterator[Batches] = (dict.fromkeys(own, "") for own in names)
    if "deal" in recipe:
        dealt = {"singly": deal_singly, "two": deal_two}[recipe["deal"]](names, rng)
    write_task(list(zip(studies, labels, dealt)), recipe["source"] == "embedded", task)
    return tissues


def cut_out(sources: Sources, names: list[str], size: int, out: Path) -> Iterator[Path]:
    """One study's labels, `size` at a time, beside the other with and without their types."""
    rng, studies = np.random.default_rng(0), []
    for study in (sources.real(name) for name in names):
        chance = CUT_CELLS / np.bincount(study.types)[study.types]
        taken = study.take(np.flatnonzero(rng.random(len(chance)) < chance))
        studies.append(replace(taken, names={}))
    labels = [study.cell_lineages for study in studies]
    own, others = some_of(sorted(set(labels[0])), len(labels[0]), rng), sorted(set(labels[1]))
    for first in range(0, len(own) - size + 1, size):
        cut = own[first : first + size]
        strangers = [x for x in others if not any(are_related(x, label) for label in cut)]
        for kept in [others, strangers] if 0 < len(strangers) < len(others) else [others]:
            task = out / f"{'_'.join(names)}_{first}_{len(kept)}"
            dealt = dict.fromkeys(cut, ""), dict.fromkeys(kept, "")
            write_task(list(zip(studies, labels, dealt)), False, task)
            yield task


def draw_all(studies: Studies, out: Path) -> Iterator[Path]:
    """Tasks that are already in `out` are kept."""
    sources = Sources(studies)
    for name, recipe in read_toml(DATA / "recipes.toml").items():
        firsts = sources.firsts(recipe["source"]) * recipe["tasks"]
        for number, first in enumerate(firsts):
            task = out / f"{name}_{number}"
            if not (task / "task.json").exists():
                rng = np.random.default_rng([number, *name.encode()])
                about: Recipe = {"tissues": draw(sources, recipe, first, rng, task)}
                about |= {"recipe": name, "weight": recipe["weight"] / len(firsts)}
                about |= {"embedding": "X_given"} if recipe["source"] == "embedded" else {}
                (task / "task.json").write_text(json.dumps(about))
            yield task
