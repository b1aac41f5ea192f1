"""Prints how often a cell's type is the one whose mean it correlates with best.

That is MapMyCells' flat method, on all genes and without its resampling: values are log2(CPM + 1).
Arguments: the reference, the query, the column of types, and a table with the query's.
"""

import sys

import anndata
import numpy as np
import pandas as pd
from scipy import sparse

BLOCK = 20_000


def logs(counts: sparse.csr_matrix) -> sparse.csr_matrix:
    totals = np.maximum(np.ravel(counts.sum(1)), 1)
    values = sparse.csr_matrix(sparse.diags(1e6 / totals) @ counts, dtype=np.float32)
    values.data = np.log2(1 + values.data)
    return values


def main() -> None:
    reference, query = (anndata.read_h5ad(path, backed="r") for path in sys.argv[1:3])
    codes, types = pd.factorize(reference.obs[sys.argv[3]])
    means = np.zeros((len(types), reference.n_vars), np.float32)
    for first in range(0, reference.n_obs, BLOCK):
        own = codes[first : first + BLOCK]
        shape = len(types), len(own)
        members = sparse.csr_matrix((np.ones(len(own), "f"), (own, np.arange(len(own)))), shape)
        means += (members @ logs(reference.X[first : first + BLOCK])).toarray()
    means -= means.mean(1, keepdims=True)
    means /= np.linalg.norm(means, axis=1, keepdims=True)
    truth = pd.read_table(sys.argv[4])[sys.argv[3]].to_numpy()
    best = [
        (logs(query.X[first : first + BLOCK // 10]).toarray() @ means.T).argmax(1)
        for first in range(0, query.n_obs, BLOCK // 10)
    ]
    print(np.mean(np.asarray(types)[np.concatenate(best)] == truth))


main()
