"""Overlapping BCubed (Amigó et al., 2009), for items with sets of clusters and of classes.

Let two items share c clusters and l classes. An item's precision is the sum of min(c, l) / c over
all items, divided by the number with c > 0; recall swaps c and l.
"""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from math import comb

import numpy as np

from spark_clustereval.worker.arrays import Array, Points, slices


def subset_coefficients(most: int) -> list[list[float]]:
    """Return the coefficients g that turn min(c, l) / c into a sum over subsets.

    The sum is of g[s][t], over all subsets of s of the c clusters and t of the l classes.

    With it, a sum over other items becomes a sum over an item's own subsets, each times the
    number of items that have that subset. Where s + t > most, it is left zero.
    """

    def coefficient(s: int, t: int) -> Fraction:
        terms = (
            (-1) ** (s - c + t - k) * comb(s, c) * comb(t, k) * Fraction(min(c, k), c)
            for c in range(1, s + 1)
            for k in range(1, t + 1)
        )
        return sum(terms, Fraction())

    sizes = range(most + 1)
    return [[float(coefficient(s, t)) if s + t <= most else 0.0 for t in sizes] for s in sizes]


def pair_sums(
    clusters: Sequence[Sequence[str]], classes: Sequence[Sequence[str]], weights: Array
) -> Array:
    """Return the numerator and denominator of precision, and then of recall, for each set of items.

    Row i is for the items that have the clusters `clusters[i]` and the classes `classes[i]`, whose
    total weight is `weights[i]`. The result has four columns.
    """
    from scipy import sparse

    of_clusters = _incidence(clusters)
    of_classes = _incidence(classes)
    # One sparse product counts both: c in the low 32 bits and l in the high ones.
    left = sparse.hstack([of_clusters, of_classes * 2**32], format="csr")
    right = sparse.hstack([of_clusters, of_classes]).T.tocsr()
    sums = np.empty((len(weights), 4))
    for part in slices(len(weights), 2**21 // len(weights)):
        pairs = left[part] @ right
        shared = pairs.data & (2**32 - 1), pairs.data >> 32
        both = np.minimum(*shared)
        terms = (term for count in shared for term in (both / np.maximum(count, 1), np.sign(count)))
        for index, term in enumerate(terms):
            pairs.data = term.astype(float, copy=False)
            sums[part, index] = pairs @ weights
    return sums


def _incidence(sets: Sequence[Sequence[str]]) -> Points:
    """Return a sparse matrix with a row for each set, and a 1 in the column of each member."""
    from scipy import sparse

    numbers: dict[str, int] = {}
    columns = [numbers.setdefault(member, len(numbers)) for members in sets for member in members]
    offsets = np.cumsum([0, *map(len, sets)])
    shape = (len(sets), len(numbers) + 1)
    return sparse.csr_matrix((np.ones(len(columns), np.int64), columns, offsets), shape)
