"""Each cluster's weight, centroid and centred sum of squares, which merge across partitions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spark_clustereval.worker.arrays import Array, Points, run_starts
from spark_clustereval.worker.rows.blocks import (
    ALONE,
    Block,
    is_sparse,
    positions,
    squared_norms,
    stack,
)

# From this many values a group, a loop that stays in the cache beats whole-array operations.
_LARGE_GROUP = 2000


class Moments(NamedTuple):
    """The moments of some clusters. Every field has an entry for each key.

    `rows` counts a cluster's rows and `weights` adds up their weights. `centroids` has the shape
    (keys, features). `squares` is the weighted sum of squared distances to the centroid.
    """

    keys: list[str]
    rows: Array
    weights: Array
    centroids: Points
    squares: Array

    @property
    def variances(self) -> Array:
        return self.squares / self.weights

    @property
    def sizes(self) -> Array:
        """Return the size of each key's cluster, which is usually the weight of the key's rows.

        If rows without a cluster count as singletons, equal ones share a key, but each has size 1.
        """
        return np.where([key[0] == ALONE for key in self.keys], 1.0, self.weights)

    @property
    def copies(self) -> Array:
        """Return how many clusters each key stands for.

        That is 1, except for a key that equal rows share when rows without a cluster count as
        singletons.
        """
        return np.where([key[0] == ALONE for key in self.keys], np.ceil(self.weights), 1.0)

    @property
    def boosts(self) -> Array:
        """Return the factor by which each cluster's rows are sampled more often than others.

        It keeps small clusters in sight, which the mean over clusters needs.
        """
        return np.maximum(1, 0.5 * self.weights.mean() / self.weights)

    def take(self, index: Array) -> Moments:
        return Moments(
            keys=[self.keys[i] for i in index],
            rows=self.rows[index],
            weights=self.weights[index],
            centroids=self.centroids[index],
            squares=self.squares[index],
        )


def of_block(block: Block) -> list[Moments]:
    """Return the block's moments for each clustering, reading its features only once.

    The block must be sorted with `Block.grouped`.
    """
    # A cell is a run of rows that share their cluster in every clustering.
    starts = np.unique(np.concatenate([run_starts(codes) for codes in block.codes]))
    rows = np.diff(starts, append=block.rows)
    cells = Moments([], rows, *_pool(block.coordinates, block.weights, starts))
    return [
        _pooled(cells, keys, codes[starts])
        for keys, codes in zip(block.keys, block.codes, strict=True)
    ]


def merge(parts: Sequence[Moments]) -> Moments:
    """Combine moments whose keys may overlap, into one entry for each key in sorted order."""
    keys = [key for part in parts for key in part.keys]
    distinct = sorted(set(keys))
    return _pooled(chain(parts), distinct, positions(keys, distinct))


def chain(parts: Sequence[Moments]) -> Moments:
    """List the clusters of all parts one after the other, without combining equal keys."""
    return Moments(
        [key for part in parts for key in part.keys],
        np.concatenate([part.rows for part in parts]),
        np.concatenate([part.weights for part in parts]),
        stack([part.centroids for part in parts]),
        np.concatenate([part.squares for part in parts]),
    )


def of_centroids(moments: Moments, owners: Array | None = None) -> Moments:
    """Pool the centroids, so that `squares` of the result is the sum of squares between clusters.

    If the clusters belong to several separate clusterings, `owners` gives the number of each
    cluster's clustering, and the result has an entry for each. Otherwise it has one entry.
    """
    bare = moments._replace(squares=np.zeros(len(moments.keys)))
    owners = np.zeros(len(moments.keys), dtype=int) if owners is None else owners
    return _pooled(bare, ["all"] * (owners.max() + 1), owners)


def _pooled(parts: Moments, keys: list[str], codes: Array) -> Moments:
    """Combine the entries of `parts` that have the same code. A code is a position in `keys`."""
    order = np.argsort(codes, kind="stable")
    starts = run_starts(codes[order])
    weights, centroids, between = _pool(parts.centroids[order], parts.weights[order], starts)
    return Moments(
        [keys[code] for code in codes[order][starts]],
        np.add.reduceat(parts.rows[order], starts),
        weights,
        centroids,
        between + np.add.reduceat(parts.squares[order], starts),
    )


def _pool(points: Points, weights: Array, starts: Array) -> tuple[Array, Points, Array]:
    """Return the weight, centroid and centred sum of squares of each stretch of consecutive rows.

    The stretches begin at the positions `starts`.
    """
    totals = np.add.reduceat(weights, starts)
    if len(starts) == len(weights):
        return totals, points.astype(np.float64), np.zeros(len(starts))
    pool = _pool_sparse if is_sparse(points) else _pool_dense
    centroids, squares = pool(points, weights, starts, totals)
    return totals, centroids, squares


def _pool_dense(points: Array, weights: Array, starts: Array, totals: Array) -> tuple[Array, Array]:
    # Measured from each group's first row, sums do not cancel far from the origin, and equal
    # rows have a spread of exactly zero.
    anchors = points[starts].astype(np.float64)
    ends = np.append(starts[1:], len(weights))
    if points.size < _LARGE_GROUP * len(starts):
        offsets = points - np.repeat(anchors, ends - starts, axis=0)
        squares = np.add.reduceat(squared_norms(offsets) * weights, starts)
        sums = np.add.reduceat(offsets * weights[:, None], starts, axis=0)
    else:
        squares = np.empty(len(starts))
        sums = np.empty(anchors.shape)
        for group, rows in enumerate(map(slice, starts.tolist(), ends.tolist())):
            offsets = points[rows].astype(np.float64)
            offsets -= anchors[group]
            squares[group] = weights[rows] @ squared_norms(offsets)
            sums[group] = weights[rows] @ offsets
    means = sums / totals[:, None]
    return anchors + means, np.maximum(squares - totals * squared_norms(means), 0)


def _pool_sparse(
    points: Points, weights: Array, starts: Array, totals: Array
) -> tuple[Points, Array]:
    from scipy import sparse

    bounds = np.append(starts, len(weights))
    shares = weights / np.repeat(totals, np.diff(bounds))
    centroids = sparse.csr_matrix((shares, np.arange(len(weights)), bounds)) @ points
    raw = np.add.reduceat(squared_norms(points) * weights, starts)
    squares = raw - totals * squared_norms(centroids)
    # Sparse rows cannot be centred, so what is left of equal rows is rounding.
    return centroids, np.where(squares > 1e-13 * raw, squares, 0)
