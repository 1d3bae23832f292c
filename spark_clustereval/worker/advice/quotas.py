"""How many rows of each cluster the advice takes from a large table.

Below, `rows` holds each cluster's number of rows, and `width` is the values that a row stores.
"""

from __future__ import annotations

import numpy as np

from spark_clustereval.worker.arrays import Array

# Fewer rows of a cluster tell nothing about its shape, and cannot fill a row's neighbourhood.
MIN_ROWS = 12
# Many clusters give fewer rows each, to keep within this many feature values.
USUAL_VALUES = 2**23
ROWS_A_CLUSTER = 200
# Below so many rows a cluster, the advice gets weak enough to be worth twice the usual values.
_FEW = 50
_VOTERS_A_CLUSTER = 100
_VOTERS_IN_ALL = 8000
# With few clusters, a row on a border meets all voters. So a table takes fewer voters if its rows
# times its voters would exceed `_MEETINGS`, as long as the smallest cluster still gets
# `_VOTERS_OF_THE_SMALLEST` at the common rate.
_MEETINGS = 2e9
_VOTERS_OF_THE_SMALLEST = 10


def reference_quota(rows: Array, width: float) -> int:
    """Return the most rows to sample of one cluster for the advice on splits and merges."""
    return max(
        _rows_a_cluster(rows, USUAL_VALUES / width, ROWS_A_CLUSTER),
        _rows_a_cluster(rows, 2 * USUAL_VALUES / width, _FEW),
    )


def voter_quotas(rows: Array, width: float) -> Array:
    """Return how many rows of each cluster are sent to every task, as possible neighbours.

    They are drawn at one rate from all clusters. A small cluster gives more than that, because a
    handful of voters would be outvoted however well it holds together.
    """
    affordable = _MEETINGS / rows.sum()
    needed = _VOTERS_OF_THE_SMALLEST * rows.sum() / rows.min()
    total = max(min(_VOTERS_IN_ALL, max(affordable, needed)), _VOTERS_A_CLUSTER * len(rows))
    total = min(total, USUAL_VALUES / width)
    least = np.minimum(rows, _rows_a_cluster(rows, total / 2, _VOTERS_A_CLUSTER))
    # The clusters that the rate leaves under their least take that, and the others share the rest.
    is_small = np.zeros(len(rows), bool)
    while not is_small.all():
        rate = min(1, (total - least[is_small].sum()) / rows[~is_small].sum())
        falls_short = ~is_small & (rate * rows < least)
        if not falls_short.any():
            return np.where(is_small, least, np.ceil(rate * rows)).astype(int)
        is_small |= falls_short
    return least.astype(int)


def _rows_a_cluster(rows: Array, total: float, most: int) -> int:
    """Return how many rows, up to `most`, each cluster may give for `total` rows in all.

    `rows` holds the clusters' sizes. The result is never below `MIN_ROWS`, even if that exceeds the
    total.
    """
    for quota in range(most, MIN_ROWS, -1):
        if np.minimum(rows, quota).sum() <= total:
            return quota
    return MIN_ROWS
