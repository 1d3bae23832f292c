"""Packing the voters into fewer bytes, where they would be too large to send with a task.

The voters are the sampled rows among which a row's nearest neighbours are looked for.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from spark_clustereval.worker.advice.cluster_rows import References
from spark_clustereval.worker.arrays import Array, quotient, slices
from spark_clustereval.worker.geometry import moments
from spark_clustereval.worker.rows.blocks import Block, is_sparse

_STEPS = 127
_VALUES_AT_ONCE = 2**20


class RoundedRows:
    """Dense rows, stored as their offsets from their centroids in one byte a value.

    The rounding moves a row by about a hundredth of its offset. Slicing gives the rows as an array.
    """

    def __init__(self, points: Array, centroids: Array, clusters: Array) -> None:
        self.dtype = points.dtype
        self._centroids = centroids
        self._clusters = clusters
        self._steps = np.empty(points.shape, np.int8)
        self._units = np.empty((len(points), 1))
        for part in slices(len(points), _VALUES_AT_ONCE // points.shape[1]):
            offsets = points[part] - centroids[clusters[part]]
            self._units[part] = abs(offsets).max(axis=1, keepdims=True) / _STEPS
            self._steps[part] = np.rint(quotient(offsets, self._units[part], 0))

    def __getitem__(self, rows: slice) -> Any:
        offsets = self._steps[rows] * self._units[rows]
        return (self._centroids[self._clusters[rows]] + offsets).astype(self.dtype, copy=False)


class SparseVoters(NamedTuple):
    """Holds sparse sampled rows in float32, and without centroids, which `unpacked` recomputes."""

    voters: References
    # The values are shares of the largest, so that they are within the range of float32.
    largest: float


def packed(voters: References) -> References | SparseVoters:
    """Return the sampled rows in fewer bytes and at a lower precision, for sending to tasks.

    Dense rows take one byte a value, and sparse ones float32. `unpacked` makes them ready for use.
    """
    points = voters.points
    if not is_sparse(points):
        return voters._replace(
            points=RoundedRows(points, voters.moments.centroids, voters.clusters)
        )
    largest = float(abs(points.data).max(initial=0))
    if largest == 0:
        largest = 1.0
    shares = (points / largest).astype(np.float32)
    bare = voters.moments._replace(centroids=None)
    return SparseVoters(voters._replace(moments=bare, points=shares), largest)


def unpacked(sent: References | SparseVoters) -> References:
    """Restore sparse voters and their centroids. Dense voters can be used as they were sent."""
    if not isinstance(sent, SparseVoters):
        return sent
    voters = sent.voters
    points = voters.points.astype(np.float64) * sent.largest
    priorities = np.zeros(len(voters.weights))
    block = Block([voters.moments.keys], voters.clusters[None], points, voters.weights, priorities)
    return voters._replace(moments=moments.of_block(block)[0], points=points)


def rounded_alike(block: Block, voters: References) -> Block:
    """Round the block's rows as `packed` rounded `voters`, if it stored them in one byte a value.

    A row that is among `voters` then still lies at distance 0 from its copy there.
    """
    if not isinstance(voters.points, RoundedRows):
        return block
    clusters = block.recoded([voters.moments.keys])[0]
    return block._replace(points=RoundedRows(block.points, voters.moments.centroids, clusters)[:])
