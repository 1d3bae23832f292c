"""Random sparse rows without clusters, modelled on a table's rows, such as documents or baskets."""

from __future__ import annotations

import numpy as np

from spark_clustereval.worker.arrays import Array, Points
from spark_clustereval.worker.chance.null_rows import ColumnNull, evenly_drawn

# A column is common if this share of the rows store it. Only so many are drawn as dense columns.
_COMMON = 0.05
_MAX_COMMON = 250


class SparseNull:
    """Draws random tables of `rows` sparse rows without clusters, modelled on a weighted sample.

    The common columns are drawn as dense ones are. The entries of the rare columns are dealt out
    at random, and each row gets as many as it had, so long and short documents stay so.

    Args:
        points: Rows from `most_common_first`. The draws have the same columns.
    """

    def __init__(self, points: Points, weights: Array, rows: int) -> None:
        stored = np.bincount(points.indices, minlength=points.shape[1])
        common = min(np.count_nonzero(stored >= _COMMON * len(weights)), _MAX_COMMON)
        self._common = ColumnNull(points[:, :common].toarray(), weights, rows)
        self._rare = points[evenly_drawn(weights, rows)][:, common:]

    def draw(self, random: np.random.Generator) -> Points:
        """Return a new table of rows by columns, whose rows are in random order."""
        from scipy import sparse

        rare = self._rare
        dealt = random.permutation(rare.nnz)
        bounds = np.append(0, random.permutation(np.diff(rare.indptr)).cumsum())
        drawn = sparse.csr_matrix((rare.data[dealt], rare.indices[dealt], bounds), rare.shape)
        drawn.sum_duplicates()
        return sparse.hstack([sparse.csr_matrix(self._common.draw(random)), drawn], format="csr")


def most_common_first(points: Points) -> Points:
    """Return sparse rows without their empty columns, and with the most often stored ones first."""
    from scipy import sparse

    _, columns, stored = np.unique(points.indices, return_inverse=True, return_counts=True)
    places = np.argsort(np.argsort(-stored, kind="stable"))
    values = points.data.astype(np.float64)
    shape = (points.shape[0], max(1, len(stored)))
    return sparse.csr_matrix((values, places[columns], points.indptr), shape)
