"""Writes the cells of an h5ad file in another form, as the usual writer of that form would."""

import argparse
import gzip
from pathlib import Path
from typing import Any

import anndata
import h5py
import numpy as np
import scipy.io


def gzipped(cells: Any, path: Path) -> None:
    cells.write_h5ad(path, compression="gzip")


def by_column(cells: Any, path: Path) -> None:
    cells.X = cells.X.tocsc()
    cells.write_h5ad(path)


def by_column_gzipped(cells: Any, path: Path) -> None:
    cells.X = cells.X.tocsc()
    gzipped(cells, path)


def as_bytes(names: Any) -> Any:
    return np.array(list(names), dtype="S")


def loom(cells: Any, path: Path) -> None:
    """With the chunks and the compression of loompy."""
    with h5py.File(path, "w") as file:
        matrix = file.create_dataset(
            "matrix", cells.shape[::-1], "f4", chunks=(64, 64), compression=2
        )
        for first in range(0, cells.n_obs, 1024):
            matrix[:, first : first + 1024] = cells.X[first : first + 1024].toarray().T
        file["row_attrs/Gene"] = as_bytes(cells.var_names)
        file["col_attrs/CellID"] = as_bytes(cells.obs_names)


def tenx_h5(cells: Any, path: Path) -> None:
    """With the types, the chunks and the filters of Cell Ranger 3."""
    arrays = {
        "data": cells.X.data.astype("i4"),
        "indices": cells.X.indices.astype("i8"),
        "indptr": cells.X.indptr.astype("i8"),
        "shape": np.array(cells.shape[::-1], "i4"),
        "barcodes": as_bytes(cells.obs_names),
        "features/id": as_bytes(cells.var_names),
        "features/name": as_bytes(cells.var_names),
        "features/feature_type": as_bytes(["Gene Expression"] * cells.n_vars),
    }
    with h5py.File(path, "w") as file:
        for name, values in arrays.items():
            chunks = (min(len(values), 80000),)
            file.create_dataset(
                f"matrix/{name}", data=values, chunks=chunks, compression=4, shuffle=True
            )


def tenx_folder(cells: Any, path: Path) -> None:
    path.mkdir()
    with gzip.open(path / "matrix.mtx.gz", "wb", compresslevel=4) as file:
        scipy.io.mmwrite(file, cells.X.T.astype("i4"))
    with gzip.open(path / "barcodes.tsv.gz", "wt") as text:
        text.writelines(f"{name}\n" for name in cells.obs_names)
    with gzip.open(path / "features.tsv.gz", "wt") as text:
        text.writelines(f"{name}\t{name}\tGene Expression\n" for name in cells.var_names)


def text_table(cells: Any, path: Path) -> None:
    """Genes by cells, as on GEO."""
    by_gene = cells.X.T.tocsr().astype("i4")
    words = np.array([str(count) for count in range(by_gene.max() + 1)], dtype=object)
    with gzip.open(path, "wt", compresslevel=4) as text:
        print("gene", *cells.obs_names, sep="\t", file=text)
        for gene, row in zip(cells.var_names, by_gene, strict=True):
            print(gene, "\t".join(words[row.toarray()[0]]), sep="\t", file=text)


WRITERS = {
    "gzip.h5ad": gzipped,
    "csc.h5ad": by_column,
    "csc-gzip.h5ad": by_column_gzipped,
    "loom": loom,
    "10x.h5": tenx_h5,
    "mtx": tenx_folder,
    "tsv.gz": text_table,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source")
    parser.add_argument("target", type=Path, help=f"NAME.FORM, with one of {', '.join(WRITERS)}")
    arguments = parser.parse_args()
    write = WRITERS[arguments.target.name.partition(".")[2]]
    write(anndata.read_h5ad(arguments.source), arguments.target)


if __name__ == "__main__":
    main()
