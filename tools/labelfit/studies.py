"""Labelled studies, and which of one study's labels are right for another's cells."""

import tomllib
from dataclasses import dataclass
from pathlib import Path

import anndata
from program import read_table

RECIPES = tomllib.loads(Path(__file__).with_name("studies.toml").read_text(encoding="utf-8"))
Place = tuple[str, ...]

# Studies part T cells in ways that no classifier could tell from one another.
T_CELLS = ("immune", "lymphoid", "T")


def rewrite(path: str, rules: dict[str, str]) -> str:
    for old, new in rules.items():
        if not old or f"{path}/".startswith(f"{old}/"):
            return new + (path[len(old) :] if old else f"/{path}")
    return path


def shared_depth(one: Place, other: Place) -> int:
    return max(n for n in range(min(len(one), len(other)) + 1) if one[:n] == other[:n])


@dataclass
class Study:
    file: Path
    places: dict[str, Place]
    tissue: str
    family: str
    is_fine: bool
    is_reference: bool
    has_pairs: bool
    is_one_study: bool

    @property
    def name(self) -> str:
        return self.file.stem

    def load(self) -> anndata.AnnData:
        """Genes are named in capitals, so that most of a mouse's meet a human's."""
        cells = anndata.read_h5ad(self.file)
        cells.obs = cells.obs["cell_type"].astype(str).str.strip().to_frame("label")
        cells.var = cells.var[[]].set_axis(cells.var_names.str.upper())
        kept = cells[cells.obs["label"].isin(self.places), ~cells.var_names.duplicated()]
        return anndata.AnnData(kept.X.copy(), obs=kept.obs.copy(), var=kept.var.copy())


def read_studies(folder: Path) -> dict[str, Study]:
    studies: dict[str, Study] = {}
    for row in read_table(folder / "taxonomy.tsv"):
        name = row["file"]
        recipe = next((r for r in RECIPES["studies"] if name.startswith(tuple(r["starts"]))), None)
        if not recipe or not row["path"]:
            continue
        study = Study(
            folder / f"{name}.h5ad",
            {},
            recipe["tissue"],
            recipe.get("family", recipe["tissue"]),
            recipe.get("fine", False),
            recipe.get("is_reference", True),
            name.startswith(tuple(recipe.get("has_pairs", [""]))),
            recipe.get("is_one_study", False),
        )
        path = rewrite(rewrite(row["path"], recipe.get("paths", {})), RECIPES["paths"])
        studies.setdefault(name, study).places[row["label"].strip()] = tuple(path.split("/"))
    return studies


def right_labels(reference: Study, labels: list[str], query: Study) -> dict[str, list[str]]:
    """For each of the query's types; none if it is new. A type that may be either is left out."""
    answers = {}
    for kind, place in query.places.items():
        known = {label: reference.places[label] for label in labels}
        right = [x for x, own in known.items() if own[: len(place)] == place[: len(own)]]
        shared = max(shared_depth(place, own) for own in known.values())
        if reference.family != query.family:
            is_vague = shared == 1 and place[0] in ("immune", "epithelial")
            is_plain = not is_vague if right else shared < 2
        elif query.is_fine:
            is_plain = bool(right) or place[:3] != T_CELLS or shared < len(T_CELLS)
        else:
            is_plain = bool(right) or shared < min(3, max(1, len(place) - 1))
        if is_plain:
            answers[kind] = right
    return answers
