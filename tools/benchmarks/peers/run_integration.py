"""From counts to 50 components with Harmony's correction, saved as an array.

scanpy keeps the matrix sparse and unscaled, and uses its covariance solver. brisc follows its own
quick start, without quality control, and normalizes in place.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np


def read_studies(paths: list[str]) -> Any:
    import anndata

    if len(paths) == 1:
        return anndata.read_h5ad(paths[0])
    return anndata.concat(list(map(anndata.read_h5ad, paths)), index_unique="-")


def with_scanpy(cells: Any) -> Any:
    import harmonypy
    import scanpy as sc

    sc.pp.normalize_total(cells, target_sum=1e4)
    sc.pp.log1p(cells)
    if cells.n_vars > 2000:
        sc.pp.highly_variable_genes(cells, n_top_genes=2000, batch_key="batch", subset=True)
    sc.pp.pca(cells, n_comps=min(50, cells.n_vars - 1), svd_solver="covariance_eigh")
    return harmonypy.run_harmony(cells.obsm["X_pca"], cells.obs, "batch", verbose=False).Z_corr


def with_brisc(paths: list[str]) -> Any:
    from brisc import SingleCell

    cells, *others = map(SingleCell, paths)
    cells = (cells.concat_obs(others, flexible=True) if others else cells).skip_qc()
    cells = cells.hvg(batch_column="batch").normalize(inplace=True).pca()
    return cells.harmonize(batch_column="batch")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=["scanpy", "brisc"])
    parser.add_argument("studies", nargs="+")
    parser.add_argument("-o", "--output", type=Path, required=True)
    arguments = parser.parse_args()
    if arguments.peer == "brisc":
        embedding = with_brisc(arguments.studies).obsm["harmony"]
    else:
        embedding = with_scanpy(read_studies(arguments.studies))
    np.save(arguments.output / "embedding.npy", embedding)


if __name__ == "__main__":
    main()
