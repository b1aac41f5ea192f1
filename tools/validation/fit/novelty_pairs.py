"""Draws the pairs of a reference and a query that the weights of novelty are fitted on."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from scipy import sparse

from validation.labelling import Pair, is_far_from, related_labels, train
from validation.studies import Study, in_capitals, save, with_columns
from validation.trees import shared_depth

QUERY_CELLS, ONE_TYPE_CELLS, FEWEST_CELLS, STATE_GENES = 800, 200, 50, 100
SIMULATIONS = 40
OTHERS = 0.5  # for each cell of an abundant type

# Studies part T cells in ways that no classifier could tell from one another.
T_CELLS = ("immune", "lymphoid", "T")


@dataclass(frozen=True)
class Part:
    """Which of a study's cells a query is drawn from."""

    is_half: bool = False  # those that are not in the reference
    is_stimulated: bool = False
    type: str = ""  # its cells, with `others` for each of them
    others: float = 0


def right_labels(reference: Study, labels: list[str], query: Study) -> dict[str, list[str]]:
    """For each of the query's types; none if it is new. A type that may be either is left out."""
    known, answers = {label: reference.places[label] for label in labels}, {}
    for kind, place in query.places.items():
        right = related_labels(place, known)
        shared = max(shared_depth(place, own) for own in known.values())
        if reference.family != query.family:
            is_vague = shared == 1 and place[0] in ("immune", "epithelial")
            is_plain = not is_vague if right else shared < 2
        elif query.is_fine:
            is_plain = bool(right) or place[:3] != T_CELLS or shared < len(T_CELLS)
        else:
            is_plain = bool(right) or is_far_from(place, known.values())
        if is_plain:
            answers[kind] = right
    return answers


def random_for(*key: str) -> np.random.Generator:
    return np.random.default_rng(zlib.crc32(" ".join(key).encode()))


def subsets(study: Study, labels: list[str]) -> dict[str, list[str]]:
    """All labels, those left when a third of the clades go, and those of the largest lineage."""

    def clades(depth: int) -> list[tuple[str, ...]]:
        return [study.places[label][:depth] for label in labels]

    found = {"whole": labels}
    fine = next((own for depth in (3, 4, 9) if len(set(own := clades(depth))) > 3), [])
    if fine:
        choices = sorted(set(fine))
        order = random_for(study.name).permutation(len(choices))[: len(choices) // 3]
        dropped = {choices[at] for at in order}
        found["holes"] = [x for x, own in zip(labels, fine, strict=True) if own not in dropped]
    coarse = next(own for depth in range(1, 9) if len(set(own := clades(depth))) > 1)
    largest = max(sorted(set(coarse)), key=coarse.count)
    found["lineage"] = [x for x, own in zip(labels, coarse, strict=True) if own == largest]
    return {name: own for name, own in found.items() if len(own) > 1}


def stimulate(cells: anndata.AnnData, random: np.random.Generator) -> anndata.AnnData:
    """A state adds the same genes to every type, and more of them to one, which responds most."""
    counts = sparse.csr_matrix(cells.X).toarray()
    labels, totals = cells.obs["label"].to_numpy(), counts.sum(1)
    for share, rows in (0.08, slice(None)), (0.15, labels == random.choice(labels)):
        genes = random.permutation(cells.n_vars)[: min(STATE_GENES, cells.n_vars // 10)]
        sizes = random.lognormal(size=len(genes))
        added = random.poisson(share * np.outer(totals[rows], sizes / sizes.sum()))
        counts[np.ix_(np.arange(cells.n_obs)[rows], genes)] += added.astype(counts.dtype)
    return anndata.AnnData(sparse.csr_matrix(counts), obs=cells.obs, var=cells.var)


@dataclass
class Drawer:
    """Files that are in the folder already are used again."""

    folder: Path
    studies: dict[str, Study]

    def __post_init__(self) -> None:
        self.cells = {
            name: in_capitals(with_columns(study.cells, label=study.column("label")))
            for name, study in self.studies.items()
        }

    def save(self, cells: anndata.AnnData, name: str) -> Path:
        path = self.folder / f"{name}.h5ad"
        return path if path.exists() else save(cells, path)

    def train(self, reference: anndata.AnnData, name: str) -> Path:
        model = self.folder / f"{name}.h5"
        return model if model.exists() else train(self.save(reference, name), model)

    def queries(self, study: Study, part: Part) -> tuple[Path, list[str]]:
        cells, most = self.cells[study.name], QUERY_CELLS
        if part.is_half:
            cells = cells[1::2]
        if part.type:
            is_own = (cells.obs["label"] == part.type).to_numpy()
            others = random_for(study.name, part.type).permutation(np.flatnonzero(~is_own))
            cells = cells[np.r_[np.flatnonzero(is_own), others[: int(part.others * is_own.sum())]]]
            most = int(ONE_TYPE_CELLS * (1 + part.others))
        cells = cells[np.sort(random_for(study.name).permutation(cells.n_obs)[:most])]
        if part.is_stimulated:
            cells = stimulate(cells, random_for(study.name, "stimulated"))
        name = f"query.{study.name}.{zlib.crc32(repr(part).encode()):x}"
        return self.save(cells, name), list(cells.obs["label"])

    def choose(
        self, study: Study, labels: list[str], variant: str
    ) -> Iterator[tuple[str, Study, Part]]:
        """Some studies of its family, one of another that shares types, and one with none."""
        random = random_for(study.name, variant)
        others = [x for x in self.studies.values() if x.has_pairs and x is not study]
        found: dict[str, list[Study]] = {"near": [], "far": [], "alien": []}
        for other in (others[at] for at in random.permutation(len(others))):
            known = [bool(own) for own in right_labels(study, labels, other).values()]
            if known and not any(known):
                found["alien"].append(other)
            elif other.family != study.family and known and np.mean(known) > 0.3:
                found["far"].append(other)
            elif (
                other.family == study.family
                and known
                and not (study.is_one_study and other.is_one_study)
            ):
                found["near"].append(other)
        found["near"].sort(key=lambda other: other.tissue != study.tissue)
        for kind, most in ("near", 2 if study.is_one_study else 4), ("far", 1), ("alien", 1):
            yield from ((kind, other, Part()) for other in found[kind][:most])
        for other in found["near"][: 0 if variant == "lineage" else 2]:
            if not (self.cells[other.name].X.data % 1).any():
                yield "state", other, Part(is_stimulated=True)
            kinds = self.common_types(other, random, FEWEST_CELLS)
            yield from (("one type", other, Part(type=kind)) for kind in kinds[:2])
            yield from (("abundant", other, Part(type=x, others=OTHERS)) for x in kinds[2:3])

    def common_types(self, study: Study, random: np.random.Generator, cells: int) -> list[str]:
        sizes = self.cells[study.name].obs["label"].value_counts().sort_index()
        return [str(kind) for kind in random.permutation(sizes.index[sizes >= cells])]

    def halves(self, study: Study, labels: list[str]) -> Iterator[tuple[str, Study, Part]]:
        """The other half of the study, as it is, and with a known type or a new one abundant."""
        yield "self", study, Part(is_half=True)
        kinds = self.common_types(study, random_for(study.name, *labels), 2 * FEWEST_CELLS)
        for is_known in True, False:
            for kind in [kind for kind in kinds if (kind in labels) == is_known][:1]:
                yield "abundant", study, Part(is_half=True, type=kind, others=OTHERS)

    def draw(self) -> Iterator[Pair]:
        for study in self.studies.values():
            cells = self.cells[study.name]
            for variant, labels in subsets(study, sorted(set(cells.obs["label"]))).items():
                kept, name = cells.obs["label"].isin(labels), f"{study.name}.{variant}"
                chosen = []
                if study.is_reference and study.has_pairs:
                    model = self.train(cells[kept], name)
                    chosen = [(model, *x) for x in self.choose(study, labels, variant)]
                if variant != "whole" and cells.n_obs >= 400:
                    half = cells[::2][kept.to_numpy()[::2]]
                    model = self.train(half, f"{name}.half")
                    chosen += [(model, *x) for x in self.halves(study, labels)]
                for model, kind, other, part in chosen:
                    yield Pair(
                        f"{name} > {other.name} {part}",
                        kind,
                        (study.tissue, other.tissue),
                        model,
                        *self.queries(other, part),
                        right_labels(study, labels, other),
                        variant == "whole" and kind in ("near", "alien"),
                    )

    def simulate(self) -> Iterator[Pair]:
        """Types that differ only by degree, in every gene, as fine clusters and cell lines do."""
        for number in range(SIMULATIONS):
            random, name = random_for(str(number)), f"simulated{number}"
            types, genes = random.choice([4, 8, 30]), random.choice([200, 400, 1500])
            rates = (random.gamma(0.8, 2, genes) + 0.05) * random.choice([0.3, 1])
            folds = random.normal(0, random.uniform(0.1, 0.8), (types + types // 4, genes))
            folds[types:] += random.normal(0, random.choice([0, 0, 1.5]), genes)
            platform = random.normal(0, random.choice([0, 0, 0.2, 0.4]), genes)
            parts = []
            for kinds, shift in (
                (np.arange(50 * types) % types, 0),
                (np.arange(600) % len(folds), platform),
            ):
                depths = random.lognormal(0, 0.3, (len(kinds), 1))
                counts = random.poisson(depths * rates * np.exp(folds[kinds] + shift))
                obs = pd.DataFrame({"label": kinds.astype(str)}).rename(index=str)
                var = pd.DataFrame(index=[f"gene{at}" for at in range(genes)])
                parts.append(
                    anndata.AnnData(sparse.csr_matrix(counts, dtype="f"), obs=obs, var=var)
                )
            yield Pair(
                name,
                "simulated",
                ("simulated", "simulated"),
                self.train(parts[0], name),
                self.save(parts[1], f"query.{name}"),
                list(parts[1].obs["label"]),
                {str(kind): [str(kind)] * int(kind < types) for kind in range(len(folds))},
            )
