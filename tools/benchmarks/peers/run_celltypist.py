"""CellTypist, from counts to a model file, or from that file to labels.tsv beside it.

`dense` is its default logistic regression. `sparse` leaves the matrix uncentred, which its manual
offers to save memory, and `sgd` does that with stochastic descent. `sampled` is `sgd` on at most
500 cells of each type, as its guide to large references has it. `selected` adds feature selection,
which takes longer to train and makes a model that labels sooner. All run on every core, and none
takes a majority vote.
"""

import argparse
from pathlib import Path
from typing import Any

import celltypist
import pandas as pd
import scanpy as sc

# CellTypist makes the cells that it labels dense, so a large query goes in parts.
PART_CELLS = 5000
TYPE_CELLS = 500


def label(cells: Any, model: Any) -> Any:
    part = cells.copy()
    if not model.scaler.with_mean and hasattr(part.X, "toarray"):
        part.X = part.X.toarray()  # with such a model, it fails on a sparse matrix
    return celltypist.annotate(part, model).predicted_labels


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "step", choices=["dense", "sparse", "sgd", "sampled", "selected", "annotate"]
    )
    parser.add_argument("cells")
    parser.add_argument("model", type=Path)
    parser.add_argument("--label-key", default="label")
    arguments = parser.parse_args()
    cells = sc.read_h5ad(arguments.cells)
    if arguments.step in ("sampled", "selected"):
        sample = celltypist.samples.downsample_adata(cells, "each", TYPE_CELLS, arguments.label_key)
        cells = cells[sample].copy()
    if hasattr(cells.X, "indptr") and cells.X.nnz < 2**31:
        # scikit-learn takes a sparse matrix only with 32-bit indices.
        cells.X.indptr = cells.X.indptr.astype("int32", copy=False)
        cells.X.indices = cells.X.indices.astype("int32", copy=False)
    sc.pp.normalize_total(cells, target_sum=1e4)
    sc.pp.log1p(cells)
    if arguments.step == "annotate":
        model = celltypist.Model.load(str(arguments.model))
        starts = range(0, cells.n_obs, PART_CELLS)
        labels = pd.concat(label(cells[first : first + PART_CELLS], model) for first in starts)
        labels.to_csv(arguments.model.with_name("labels.tsv"), sep="\t", header=["best_label"])
        return
    # The default solver for many cells, SAG, is the slower one.
    is_exact = arguments.step in ("dense", "sparse")
    options = {"solver": "lbfgs"} if is_exact else {"use_SGD": True, "n_jobs": -1}
    model = celltypist.train(
        cells,
        arguments.label_key,
        check_expression=False,
        with_mean=arguments.step == "dense",
        feature_selection=arguments.step == "selected",
        **options,
    )
    model.write(str(arguments.model))


if __name__ == "__main__":
    main()
