"""Makes several studies of one: deals its cells into parts, and labels each at random depths."""

from itertools import takewhile

import numpy as np
import pandas as pd
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

from validation.trees import Lineage, is_within


def deal(groups: ArrayLike, parts: int, rng: Generator) -> NDArray[np.intp]:
    """Each cell's part, given its donor or the like, which is dealt whole."""
    numbers, names = pd.factorize(np.asarray(groups))
    return np.asarray(rng.permutation(len(names))[numbers] % parts)


def relabel(types: list[Lineage], merging: float, rng: Generator) -> list[Lineage]:
    """Each cell's label, which stands for the smallest clade that holds its cells.

    Types merge into their clades, and seldom some cells of a clade are named by the clade alone.
    """
    lineages = set(types)
    clades = sorted({lineage[:n] for lineage in lineages for n in range(1, len(lineage))})

    def common(clade: Lineage) -> Lineage:
        levels = zip(*(x for x in lineages if is_within(x, clade)))
        return tuple(names[0] for names in takewhile(lambda names: len(set(names)) == 1, levels))

    deepest = max(map(len, lineages))
    stops = [c for c in clades if rng.random() < merging * len(c) * min(1, 3 / deepest)]
    named = {x: next((common(c) for c in stops if is_within(x, c)), x) for x in lineages}
    labels = [named[x] for x in types]
    forks = [c for c in clades if c == common(c) and c not in labels and len(c) > 1]
    forks = [c for c in forks if any(is_within(x, c) for x in named.values())]
    if not forks or rng.random() > min(0.2, 2 * merging):
        return labels
    vague, share = forks[rng.integers(len(forks))], rng.uniform(0.15, 0.4)
    return [vague if is_within(x, vague) and rng.random() < share else x for x in labels]
