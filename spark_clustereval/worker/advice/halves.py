"""The distances from references to the clusters near their own, and to those clusters' halves.

They come in replicates, for a jackknife. The first replicate has all references, and each of the
others lacks one fold of them.

A fold is one of `FOLDS` equal shares of the sampled references. The spread of a result over the
replicates gives its standard error.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np

from spark_clustereval.worker.advice.cluster_rows import References
from spark_clustereval.worker.arrays import Array, joined_ranges, quotient, run_starts
from spark_clustereval.worker.geometry import moments
from spark_clustereval.worker.geometry.distances import squared_tiles
from spark_clustereval.worker.geometry.moments import Moments
from spark_clustereval.worker.rows.blocks import Block

FOLDS = 8
# A cluster is compared with so many clusters. In a sample, only the nearest of those are measured
# row by row, and the others by their moments.
_COMPARED = 128
_MEASURED = 16


class Halves:
    """Measures distances to the sampled rows of each cluster, and of each half of a split cluster.

    `splits` tells, for each cluster to split, which of its sampled rows are in the second half. Any
    other cluster has an empty second half. With `squared`, distances are squared.

    `sizes` has each cluster's weight, and `sides` each sampled row's half, as 0 or 1. `weights` has
    the shape (replicates, sampled rows), and `half_sizes` (replicates, clusters, 2). The first
    replicate has all sampled rows, and each other one lacks a part of them, for a jackknife.
    """

    def __init__(self, references: References, splits: Mapping[int, Array], squared: bool) -> None:
        self.references = references
        self.squared = squared
        self.sizes = references.by_cluster(references.weights)
        clusters = references.clusters
        self.sides = np.zeros(len(clusters), int)
        for cluster, is_second in splits.items():
            self.sides[references.rows_of(cluster)] = is_second
        halves = 2 * clusters + self.sides
        # A reference that stands for itself alone is no sample, and is in every replicate.
        is_drawn = references.votes > 1 + 1e-9
        self.replicates = 1 + FOLDS if is_drawn.any() else 1
        folds = np.where(is_drawn, 1 + np.cumsum(is_drawn) % FOLDS, 0)
        is_left_out = is_drawn & (folds == np.arange(self.replicates)[:, None])
        weights = np.where(is_left_out, 0, references.weights)
        # What a replicate keeps of a cluster stands for all of it.
        self._scales = quotient(self.sizes, np.add.reduceat(weights, references.bounds[:-1], 1), 0)
        self.weights = weights * self._scales[:, clusters]
        self.half_sizes = np.array(
            [np.bincount(halves, replicate, 2 * len(self.sizes)) for replicate in self.weights]
        ).reshape(self.replicates, -1, 2)
        codes, self._moments = self._pooled(halves)
        self._halves_a_cluster = np.bincount(codes // 2)
        self._first_halves = run_starts(codes // 2)
        # A cell is one fold of one half. Its moments give the sum of squared distances to its rows.
        self._cells = halves * self.replicates + folds
        if squared:
            self._cells, self._targets = self._pooled(self._cells)
        else:
            zeros = np.zeros(len(folds))
            self._targets = Moments([], zeros + 1, references.weights, references.points, zeros)
        self._counts = np.bincount(self._cells // (2 * self.replicates))
        self._starts = np.cumsum(self._counts) - self._counts

    def _pooled(self, codes: Array) -> tuple[Array, Moments]:
        """Return the distinct codes in order, and the moments of the references that have each."""
        distinct, places = np.unique(codes, return_inverse=True)
        points = self.references.points
        keys = [distinct.astype(str).tolist()]
        block = Block(keys, places[None], points, self.references.weights, np.zeros(len(codes)))
        return distinct, moments.of_block(block.grouped())[0]

    def neighbourhoods(self, pairs: Array) -> Iterator[tuple[Array, Array]]:
        """For each cluster, yield the near clusters and the farther ones to compare it with.

        The near clusters are measured row by row. They begin with the cluster itself, and include
        its partners in `pairs`, the possible merges, whose shape is (merges, 2).
        """
        count = len(self.sizes)
        measured = _COMPARED if self.replicates == 1 else _MEASURED
        halves = self._moments
        for part, tile in squared_tiles(halves.centroids, self.references.moments.centroids):
            # The mean squared distance from a centroid to the nearer half of each cluster.
            squares = np.minimum.reduceat(tile + halves.variances[:, None], self._first_halves).T
            for cluster, row in enumerate(squares, part.start):
                nearest = np.argpartition(row, min(count, _COMPARED) - 1)[:_COMPARED]
                nearest = nearest[np.argsort(row[nearest])]
                partners = pairs[(pairs == cluster).any(axis=1)]
                others = np.setdiff1d(np.append(nearest[:measured], partners), cluster)
                near = np.append(cluster, others)
                yield near, np.setdiff1d(nearest, near)

    def distance_sums(self, rows: Array, near: Array) -> Array:
        """Return the weighted sums of distances from `rows` to each half of the clusters `near`.

        `rows` are positions among the sampled rows. The shape is (replicates, rows, near clusters,
        2).
        """
        from scipy import sparse

        counts = self._counts[near]
        among = joined_ranges(self._starts[near], counts)
        cells_a_cluster = 2 * self.replicates
        cells = np.repeat(np.arange(len(near)), counts) * cells_a_cluster
        cells += self._cells[among] % cells_a_cluster
        adding = sparse.csr_matrix(
            (self._targets.weights[among], (cells, np.arange(len(among)))),
            (len(near) * cells_a_cluster, len(among)),
        )
        targets = self._targets.centroids[among]
        queries = self.references.points[rows]
        sums = np.empty((adding.shape[0], len(rows)))
        for part, tile in squared_tiles(targets, queries, targets.dtype == np.float32):
            squares = np.maximum(tile, 0, order="C")
            sums[:, part] = adding @ (squares if self.squared else np.sqrt(squares, out=squares))
        sums += (adding @ (self._targets.squares[among] / self._targets.weights[among]))[:, None]
        by_fold = sums.reshape(len(near), 2, self.replicates, len(rows)).transpose(2, 3, 0, 1)
        kept = by_fold.sum(axis=0) - by_fold
        kept[0] += by_fold[0]
        return kept * self._scales[:, None, near, None]

    def rough_distances(self, rows: Array, clusters: Array) -> tuple[Array, Array]:
        """Return each row's mean distance to the given clusters, and to the nearer half of each.

        Both have the shape (rows, clusters), and come from the moments alone. If distances are not
        squared, each is a root mean square, which is a little too large.
        """
        if not len(clusters):
            return np.empty((len(rows), 0)), np.empty((len(rows), 0))
        counts = self._halves_a_cluster[clusters]
        halves = self._moments.take(joined_ranges(self._first_halves[clusters], counts))
        means = np.empty((len(halves.keys), len(rows)))
        for part, tile in squared_tiles(halves.centroids, self.references.points[rows]):
            means[:, part] = tile + halves.variances[:, None]
        if not self.squared:
            means = np.sqrt(means.clip(0))
        starts = np.cumsum(counts) - counts
        sums = np.add.reduceat(means * halves.weights[:, None], starts)
        return sums.T / self.sizes[clusters], np.minimum.reduceat(means, starts).T
