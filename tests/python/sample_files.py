"""Writes a matrix of cells by genes in each format that cellarbor reads, as its makers do."""

import gzip
import io
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
import scipy.io
import scipy.sparse

GENE = "Gene Expression"


def ids_for(genes: Sequence[str]) -> list[str]:
    return [f"ENSG{at:011}" for at in range(len(genes))]


def _fixed(texts: Sequence[str]) -> Any:
    return np.array([text.encode("ascii", "xmlcharrefreplace") for text in texts])


def _write_sparse(group: Any, table: Any) -> None:
    matrix = scipy.sparse.csc_matrix(table.to_numpy().T)
    for name in ("data", "indices", "indptr"):
        group.create_dataset(name, data=getattr(matrix, name), compression="gzip", shuffle=True)
    group["shape"] = np.array(matrix.shape, np.int32)
    group["barcodes"] = _fixed(table.index)


def tenx_v2(path: Path, genomes: Mapping[str, Any]) -> Path:
    with h5py.File(path, "w") as file:
        for genome, table in genomes.items():
            group = file.create_group(genome)
            _write_sparse(group, table)
            group["gene_names"] = _fixed(table.columns)
            group["genes"] = _fixed(ids_for(table.columns))
    return path


def tenx_v3(path: Path, table: Any, types: Sequence[str] = ()) -> Path:
    with h5py.File(path, "w") as file:
        group = file.create_group("matrix")
        _write_sparse(group, table)
        group["features/name"] = _fixed(table.columns)
        group["features/id"] = _fixed(ids_for(table.columns))
        group["features/feature_type"] = _fixed(types or [GENE] * table.shape[1])
        group["features/genome"] = _fixed(["GRCh38"] * table.shape[1])
    return path


def write_bytes(path: Path, content: bytes) -> Path:
    path.write_bytes(gzip.compress(content, 1) if path.suffix == ".gz" else content)
    return path


def matrix_market(values: Any) -> bytes:
    matrix = io.BytesIO()
    scipy.io.mmwrite(matrix, scipy.sparse.coo_matrix(values), symmetry="general")
    return matrix.getvalue()


def _lines(texts: Iterable[str]) -> bytes:
    return "".join(f"{text}\n" for text in texts).encode()


def _write_folder(folder: Path, name: str, files: Mapping[str, bytes]) -> Path:
    """`name` is the pattern of the files' names, such as "GSM1_{}.gz"."""
    folder.mkdir(parents=True, exist_ok=True)
    for plain, content in files.items():
        write_bytes(folder / name.format(plain), content)
    return folder


def states_of(table: Any) -> list[Any]:
    """Parts counts into spliced, unspliced and ambiguous ones."""
    values, random = table.to_numpy(), np.random.default_rng(0)
    unspliced = random.binomial(values.astype(int), 0.3)
    ambiguous = random.binomial(values.astype(int) - unspliced, 0.3)
    return [values - unspliced - ambiguous, unspliced, ambiguous]


def tenx_folder(
    folder: Path, table: Any, types: Sequence[str] = (), name: str = "{}", columns: int = 3
) -> Path:
    rows = zip(ids_for(table.columns), table.columns, types or [GENE] * table.shape[1])
    features = _lines("\t".join(row[columns == 1 :][:columns]) for row in rows)
    files = {
        "matrix.mtx": matrix_market(table.to_numpy().T),
        "barcodes.tsv": _lines(table.index),
        "features.tsv" if columns == 3 else "genes.tsv": features,
    }
    return _write_folder(folder, name, files)


def starsolo_folder(folder: Path, table: Any, matrices: Mapping[str, Any]) -> Path:
    (tenx_folder(folder, table) / "matrix.mtx").unlink()
    files = {name: matrix_market(values.T) for name, values in matrices.items()}
    return _write_folder(folder, "{}.mtx", files)


def parse_folder(folder: Path, table: Any, obs: Mapping[str, Any], name: str = "{}") -> Path:
    genes = {"gene_id": ids_for(table.columns), "gene_name": table.columns, "genome": "hg38"}
    cells = {"bc_wells": table.index, **obs}
    files = {
        "count_matrix.mtx": matrix_market(table.to_numpy()),
        "all_genes.csv": pd.DataFrame(genes).to_csv(index=False).encode(),
        "cell_metadata.csv": pd.DataFrame(cells).to_csv(index=False).encode(),
    }
    return _write_folder(folder, name, files)


def kallisto_folder(folder: Path, table: Any, by_state: bool = False) -> Path:
    matrices = dict(zip(["mature.mtx", "nascent.mtx", "ambiguous.mtx"], states_of(table)))
    matrices = matrices if by_state else {"mtx": table.to_numpy()}
    files = {
        **{name: matrix_market(values) for name, values in matrices.items()},
        "barcodes.txt": _lines(table.index),
        "genes.txt": _lines(ids_for(table.columns)),
        "genes.names.txt": _lines(table.columns),
    }
    return _write_folder(folder, "cells_x_genes.{}", files)


def alevin_folder(folder: Path, table: Any, by_state: bool = False) -> Path:
    """With the table of symbols that simpleaf adds."""
    ids, endings = ids_for(table.columns), ["", "-U", "-A"] if by_state else [""]
    files = {
        ".mtx": matrix_market(np.hstack(states_of(table)) if by_state else table.to_numpy()),
        "_rows.txt": _lines(table.index),
        "_cols.txt": _lines(gene + ending for ending in endings for gene in ids),
    }
    _write_folder(folder / "alevin", "quants_mat{}", files)
    symbols = _lines(reversed(list(map("\t".join, zip(ids, table.columns)))))
    return _write_folder(folder, "{}", {"gene_id_to_name.tsv": symbols})


def cosmx(path: Path, table: Any, fovs: Sequence[int]) -> Path:
    """Cells count from 1 in each field of view, where 0 has the transcripts outside cells."""
    rows = table.assign(Negative1=1, SystemControl12=2).set_axis(pd.Index(fovs, name="fov"))
    rows = pd.concat([rows.groupby("fov").sum(), rows]).sort_index(kind="stable")
    rows.insert(0, "cell_ID", rows.groupby("fov").cumcount())
    return write_bytes(path, rows.to_csv().encode())


def loom(path: Path, table: Any, obs: Mapping[str, Sequence[str]], chunks: Any = (16, 16)) -> Path:
    with h5py.File(path, "w") as file:
        storage = {"chunks": chunks, "compression": "gzip"} if chunks else {}
        file.create_dataset("matrix", data=table.to_numpy().T, **storage)
        file["row_attrs/Gene"] = _fixed(table.columns)
        file["row_attrs/Accession"] = _fixed(ids_for(table.columns))
        for name, column in {"CellID": table.index, **obs}.items():
            file[f"col_attrs/{name}"] = _fixed(column)
        file.create_group("layers")
    return path


def table_of(values: Any, genes: Sequence[str] = ()) -> Any:
    """Names the cells with barcodes."""
    cells, width = values.shape
    barcodes = [
        np.base_repr(cell, 4).zfill(16).translate(str.maketrans("0123", "ACGT")) + "-1"
        for cell in range(cells)
    ]
    return pd.DataFrame(values, barcodes, list(genes) or [f"G{at}" for at in range(width)])
