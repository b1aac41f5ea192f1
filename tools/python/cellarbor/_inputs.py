"""Turns Python values into arguments, and objects into files that the program can read."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

import h5py
import numpy as np
import pandas as pd
from anndata import AnnData
from anndata.io import write_elem

from ._tables import write_table

File: TypeAlias = str | os.PathLike[str]
Data: TypeAlias = AnnData | File | Sequence[AnnData | File] | Mapping[str, AnnData]
Options: TypeAlias = Mapping[str, object]


def name_studies(data: Data) -> dict[str, AnnData | File]:
    """Name each input. Without a batch key, an object's name is that of its batch."""
    if isinstance(data, Mapping):
        for name, study in data.items():
            if not isinstance(study, AnnData):
                raise TypeError(f"study '{name}' is no AnnData object; give paths in a list")
            if not str(name) or "/" in str(name):
                raise ValueError(f"a study's name must not be empty or hold a slash: '{name}'")
        return dict(data)
    studies = [data] if isinstance(data, AnnData | str | os.PathLike) else data
    return {f"study{number}": study for number, study in enumerate(studies, 1)}


def _storable(frame: pd.DataFrame) -> pd.DataFrame:
    """An h5ad file takes no mixed or dated column, and no slash in a name; an object does."""
    columns = {}
    for name, column in frame.items():
        if not isinstance(name, str) or name in ("", ".", "_index") or "/" in name:
            continue
        if column.dtype.kind not in "biuf":
            try:
                codes, values = pd.factorize(column)
            except TypeError:
                continue  # lists and the like, which name nothing
            merged, names = pd.factorize(np.array([str(value) for value in values], dtype=object))
            codes = np.append(merged, -1)[codes]
            columns[name] = pd.Categorical.from_codes(codes, pd.Index(names, dtype=object))
        else:
            columns[name] = column.array
    return pd.DataFrame(columns, index=pd.Index(frame.index.astype(str).to_numpy(), dtype=object))


def _write_matrix(group: h5py.Group, name: str, matrix: object) -> None:
    on_disk = getattr(matrix, "group", matrix)
    if isinstance(on_disk, h5py.Group | h5py.Dataset):
        group.copy(on_disk, name)
    elif isinstance(matrix, pd.DataFrame):
        write_elem(group, name, matrix.to_numpy())
    elif matrix is not None:
        write_elem(group, name, matrix)


def _write_study(study: AnnData, path: Path, options: Options) -> None:
    """Write what the options can reach. AnnData's own writer would change the object's columns."""
    layer, embedding = options.get("layer") or "auto", options.get("embedding")
    layers = [name for name in study.layers if name is not None]  # None is X, in later anndata
    with h5py.File(path, "x") as file:
        file.attrs.update({"encoding-type": "anndata", "encoding-version": "0.1.0"})
        write_elem(file, "obs", _storable(study.obs))
        write_elem(file, "var", _storable(study.var))
        # For a name that is not there, the program's message lists all that are.
        everything = layer not in ("X", "raw", *layers)
        if (everything or layer == "X") and not (study.isbacked and "X" not in study.file):
            _write_matrix(file, "X", study.X)
        if (everything or layer == "raw") and study.raw is not None:
            _write_matrix(file.create_group("raw"), "X", study.raw.X)
            write_elem(file["raw"], "var", _storable(study.raw.var))
        for name in layers:
            if everything or layer == name:
                _write_matrix(file.require_group("layers"), name, study.layers[name])
        for name in study.obsm if embedding else ():
            if name == embedding or embedding not in study.obsm:
                _write_matrix(file.require_group("obsm"), name, study.obsm[name])


def _as_text(name: str, value: object, folder: Path, options: Options) -> str:
    if isinstance(value, AnnData):
        path = folder / f"{name}.h5ad"
        _write_study(value, path, options)
        return str(path)
    if isinstance(value, pd.DataFrame):
        path = folder / f"{name}.tsv"
        write_table(value, path)
        return str(path)
    if isinstance(value, list | tuple):
        return ",".join(map(str, value))
    return os.path.expanduser(value) if isinstance(value, os.PathLike) else str(value)


def as_arguments(inputs: Mapping[str, object], options: Options, scratch: Path) -> list[str]:
    """Objects and data frames, as inputs or as the values of options, go to files in `scratch`."""
    arguments = []
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        if isinstance(value, bool | np.bool_):
            arguments += [flag] if value else []
        elif name in ("where", "ignore_label") and isinstance(value, list | tuple):
            arguments += [f"{flag}={item}" for item in value]
        elif value is not None:
            folder = scratch / flag
            folder.mkdir()
            arguments.append(f"{flag}={_as_text(name, value, folder, options)}")
    for name, value in inputs.items():
        if not isinstance(value, AnnData | pd.DataFrame | str | os.PathLike):
            raise TypeError(f"an input must be an AnnData object or a path, not {type(value)}")
        path = os.path.expanduser(_as_text(name, value, scratch, options))
        arguments.append(f"./{path}" if path.startswith("-") else path)
    return arguments
