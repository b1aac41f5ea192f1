"""Reads the program's output folder into `obs`, `obsm` and `uns`."""

import json
from collections.abc import Collection
from pathlib import Path
from typing import Any

import anndata
import pandas as pd
from anndata import AnnData

from ._tables import read_table


def _read_summary(folder: Path, written: Collection[str]) -> dict[str, Any]:
    """Every table of the result but that of the cells, in forms that an h5ad file can hold."""
    tables = [folder / name for name in written if name.endswith(".tsv") and name != "labels.tsv"]
    summary: dict[str, Any] = {path.stem: read_table(path) for path in tables}
    for name, file in ("run", "run.json"), ("tree_text", "tree.txt"):
        if file in (*written, "run.json"):
            summary[name] = (folder / file).read_text(encoding="utf-8")
    return summary


def read_cells(folder: Path, key: str, main: str, inputs: tuple[str, ...]) -> AnnData:
    """The column `main` is named `key`. Those in `inputs` only repeat what was given."""
    cells = anndata.read_h5ad(folder / "cells.h5ad")
    record = json.loads((folder / "run.json").read_text(encoding="utf-8"))
    inputs += tuple(record.get("carried", {}).values())
    names = {
        name: key if name == main else f"{key}_{name}" for name in cells.obs if name not in inputs
    }
    arrays = {
        f"X_{key}" if name == "X_cellarbor" else f"{key}_{name}": array
        for name, array in cells.obsm.items()
    }
    keys = {"obs_keys": list(names.values()), "obsm_keys": list(arrays)}
    summary = {**cells.uns, **_read_summary(folder, record["outputs"]), **keys}
    outdated = [name for name in names.values() if name in inputs]  # from an earlier call
    obs = cells.obs.drop(columns=outdated, errors="ignore").rename(columns=names)
    return AnnData(obs=obs, obsm=arrays, uns={key: summary})


def put_results(study: AnnData, cells: AnnData, key: str) -> None:
    """Match rows by position, since names may repeat, and drop what an earlier run put there."""
    earlier = study.uns.get(key)
    earlier = earlier if isinstance(earlier, dict) else {}
    summary = cells.uns[key]
    if study.is_view:
        study.obs = study.obs.copy()  # which parts it from the object that it views
    for name in study.obs.columns.intersection(list(earlier.get("obs_keys", ()))):
        del study.obs[name]
    for name in earlier.get("obsm_keys", ()):
        study.obsm.pop(name, None)
    for name in summary["obs_keys"]:
        study.obs[name] = cells.obs[name].array.copy()
    for name in summary["obsm_keys"]:
        study.obsm[name] = cells.obsm[name].copy()
    study.uns[key] = {
        name: value.copy() if isinstance(value, pd.DataFrame) else value
        for name, value in summary.items()
    }
