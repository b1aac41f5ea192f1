"""The labelled studies, and where the taxonomy places their labels."""

import sys
import tomllib
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import anndata
import pandas as pd

from validation.program import read_table
from validation.trees import Lineage

DATA = Path(__file__).with_name("data")
anndata.settings.allow_write_nullable_strings = True


def read_toml(path: Path) -> dict[str, Any]:
    return tomllib.loads(path.read_text(encoding="utf-8"))


@dataclass(eq=False)
class Study:
    """data/studies.toml explains the fields."""

    file: Path
    tissue: str
    family: str
    is_fine: bool = False
    is_fitted: bool = True
    is_reference: bool = True
    has_pairs: bool = True
    is_one_study: bool = False
    lineages: dict[str, Lineage] = field(default_factory=dict)  # they agree within a family
    places: dict[str, Lineage] = field(default_factory=dict)  # in one tree of all families

    @property
    def name(self) -> str:
        return self.file.stem

    @cached_property
    def cells(self) -> anndata.AnnData:
        """Those whose label, which is in obs["label"], has a lineage. Callers share them."""
        if not self.file.is_file():
            sys.exit(f"There is no {self.file}. {DATA / 'sources.tsv'} says where it comes from.")
        cells = anndata.read_h5ad(self.file)
        cells.obs["label"] = cells.obs["cell_type"].astype(str).str.strip()
        return cells[cells.obs["label"].isin(self.lineages)].copy()

    def column(self, name: str) -> pd.Series:
        if name not in self.cells.obs:
            sys.exit(f"{self.file} has no column '{name}'.")
        return self.cells.obs[name].astype(str)


class Studies(dict[str, Study]):
    def __missing__(self, name: str) -> Study:
        sys.exit(f"There is no study '{name}' among: {', '.join(sorted(self))}")

    def fitted(self) -> dict[str, Study]:
        return {name: study for name, study in self.items() if study.is_fitted}


def rewrite(path: str, rules: dict[str, str]) -> str:
    for old, new in rules.items():
        if not old or f"{path}/".startswith(f"{old}/"):
            return new + (path[len(old) :] if old else f"/{path}")
    return path


def read_studies(folder: str | Path) -> Studies:
    """All that the taxonomy has. A study's file is read when its cells are first needed."""
    listed, studies = read_toml(DATA / "studies.toml"), Studies()
    for row in read_table(DATA / "taxonomy.tsv"):
        name, label, path = row["file"], row["label"].strip(), row["path"]
        about = next(own for own in listed["studies"] if name.startswith(tuple(own["starts"])))
        if name not in studies:
            studies[name] = Study(
                Path(folder, f"{name}.h5ad").resolve(),
                about["tissue"],
                about.get("family", about["tissue"]),
                has_pairs=name.startswith(tuple(about.get("has_pairs", [""]))),
                **{key: value for key, value in about.items() if key.startswith("is_")},
            )
        if path:
            place = rewrite(rewrite(path, about.get("paths", {})), listed["paths"])
            studies[name].lineages[label] = tuple(path.split("/"))
            studies[name].places[label] = tuple(place.split("/"))
    return studies


def with_columns(cells: anndata.AnnData, **columns: object) -> anndata.AnnData:
    """The cells, with only these columns in obs."""
    obs = pd.DataFrame(columns, cells.obs_names)
    return anndata.AnnData(cells.X, obs, cells.var[[]], obsm=dict(cells.obsm))


def in_capitals(cells: anndata.AnnData) -> anndata.AnnData:
    """With genes named so, most of a mouse's meet a human's."""
    genes = cells.var_names.str.upper()
    single = ~genes.duplicated()
    return anndata.AnnData(cells.X[:, single], cells.obs.copy(), pd.DataFrame(index=genes[single]))


def save(cells: anndata.AnnData, path: Path) -> Path:
    """Writing would turn the caller's columns of text into categories, so it writes a copy."""
    cells.copy().write_h5ad(path)
    return path
