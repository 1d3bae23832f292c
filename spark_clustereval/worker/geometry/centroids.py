"""The centroid-based silhouette, which needs only each cluster's moments.

The mean squared distance from a row to a cluster is its squared distance to the centroid plus the
cluster's variance. That gives the exact silhouette for "sqeuclidean" and "cosine". For other
distances it is a close and cheap stand-in, which corrects a sample as a control variate.

Below, `points` has the shape (rows, features). `codes` has the shape (clusterings, rows), and holds
the number of each row's cluster.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from spark_clustereval.worker.arrays import Array, slices
from spark_clustereval.worker.geometry.distances import References, in_chunks
from spark_clustereval.worker.geometry.moments import Moments
from spark_clustereval.worker.geometry.silhouette import from_pair_means, from_squares, silhouettes
from spark_clustereval.worker.rows.blocks import Block, squared_norms, stack

# From this many clusters and dimensions the nearest cluster is sought in float32 first, while that
# leaves no more than this many clusters a row.
_SCREENED_FROM = 256
_MAX_CLOSE = 4


def cluster_ranges(moments: Sequence[Moments]) -> list[slice]:
    """Return the numbers of each clustering's clusters, when all are numbered in one sequence."""
    ends = np.cumsum([len(clustering.keys) for clustering in moments])
    return [
        slice(end - len(clustering.keys), end)
        for end, clustering in zip(ends, moments, strict=True)
    ]


class Centroids:
    """The centroids of one or more clusterings, prepared for scoring many blocks of rows.

    The clusters of all clusterings are numbered in one sequence. With `float32`, distances are
    faster and rounded.
    """

    def __init__(self, moments: Sequence[Moments], float32: bool = False) -> None:
        self.moments = moments
        self.ranges = cluster_ranges(moments)
        self.float32 = float32
        self.count = self.ranges[-1].stop
        self.variances = np.concatenate([clustering.variances for clustering in moments])
        if len(moments) > 1:
            self.points = stack([clustering.centroids for clustering in moments])
        else:
            self.points = moments[0].centroids
        self.sizes = np.concatenate([clustering.sizes for clustering in moments])
        self._numbers = [
            dict(zip(clustering.keys, range(span.start, span.stop), strict=True))
            for clustering, span in zip(moments, self.ranges, strict=True)
        ]
        self._prepared: dict[bool, References] = {}
        self._chunks: list[tuple[slice, References]] = []

    def _references(self, float32: bool) -> References:
        if float32 not in self._prepared:
            self._prepared[float32] = References(self.points, float32)
        return self._prepared[float32]

    def codes_of(self, block: Block) -> Array:
        """Return the number of each row's cluster in each clustering, or -1 if it is unknown."""
        by_clustering = []
        for numbers, keys, codes in zip(self._numbers, block.keys, block.codes, strict=True):
            number_of_key = np.array([numbers.get(key, -1) for key in keys], dtype=np.intp)
            by_clustering.append(number_of_key[codes])
        return np.array(by_clustering)

    def own_squares(self, points: Array, codes: Array) -> Array:
        """Return each row's squared distance to its own centroid, in each clustering."""
        squares = np.empty(codes.shape)
        if len(codes) > 2 and self.count < 16 * len(codes) and not self.float32:
            # One product with a few centroids beats a subtraction for each clustering.
            for part, tile in self._references(False).squared_tiles(points):
                squares[:, part] = tile[codes[:, part], np.arange(tile.shape[1])]
            return squares
        for part in slices(len(points), 2**16 // points.shape[1]):
            for index, clusters in enumerate(codes[:, part]):
                offsets = self.points.take(clusters, axis=0)
                offsets -= points[part]
                squares[index, part] = squared_norms(offsets)
        return squares

    def silhouettes(
        self, points: Array, codes: Array, distance: str, which: Array | None = None
    ) -> Array:
        """Return the centroid-based silhouettes, with the shape (clusterings, rows).

        `which`, if given, has the same shape. It is filled with the position of each row's nearest
        other cluster within its clustering.
        """
        large = len(codes) == 1 and min(self.points.shape) >= _SCREENED_FROM and not self.float32
        screened = self._screened(points, codes[0]) if large else None
        if screened is None:
            to_own, to_nearest = self._by_tiles(points, codes, which)
        else:
            to_own = self.own_squares(points, codes) + self.variances[codes]
            to_nearest, nearest = screened
            if which is not None:
                which[0] = nearest
        to_own = from_squares(to_own.ravel(), distance)
        to_nearest = from_squares(to_nearest.ravel(), distance)
        return silhouettes(to_own, to_nearest, self.sizes[codes.ravel()]).reshape(codes.shape)

    def _by_tiles(self, points: Array, codes: Array, which: Array | None) -> tuple[Array, Array]:
        """Return each row's mean squared distance to its own cluster and to the nearest other."""
        if len(codes) == 1:
            return self._by_chunks(points, codes[0], which)
        to_own = np.empty(codes.shape)
        to_nearest = np.empty(codes.shape)
        references = self._references(self.float32)
        variances = self.variances.astype(references.kind)[:, None]
        for part, tile in references.squared_tiles(points):
            own_cells = (codes[:, part], np.arange(tile.shape[1]))
            tile += variances
            to_own[:, part] = tile[own_cells]
            tile[own_cells] = np.inf
            for index, span in enumerate(self.ranges):
                to_nearest[index, part] = tile[span].min(axis=0)
                if which is not None:
                    which[index, part] = tile[span].argmin(axis=0)
        return to_own, to_nearest

    def _by_chunks(self, points: Array, codes: Array, which: Array | None) -> tuple[Array, Array]:
        """Return each row's mean squared distance to its cluster and to the nearest other.

        This serves one clustering, so `codes` has the shape (rows,). The clusters are taken in
        chunks, since they may be more than fit a tile.
        """
        if not self._chunks:
            self._chunks = in_chunks(self.points, self.float32)
        to_own = np.empty(len(codes))
        to_nearest = np.full(len(codes), np.inf)
        if which is not None:
            which[:] = 0
        for span, references in self._chunks:
            variances = self.variances[span].astype(references.kind)[:, None]
            inside = (codes >= span.start) & (codes < span.stop)
            for part, tile in references.squared_tiles(points):
                rows = np.flatnonzero(inside[part])
                own_cells = (codes[part][rows] - span.start, rows)
                tile += variances
                to_own[part][rows] = tile[own_cells]
                tile[own_cells] = np.inf
                lowest = tile.min(axis=0)
                if which is not None:
                    closer = lowest < to_nearest[part]
                    which[0, part][closer] = tile.argmin(axis=0)[closer] + span.start
                np.minimum(to_nearest[part], lowest, out=to_nearest[part])
        return to_own, to_nearest

    def _screened(self, points: Array, own_codes: Array) -> tuple[Array, Array] | None:
        """Return each row's mean squared distance to the nearest other cluster, and that cluster.

        A product in float32, which is twice as fast, rules out every cluster that is further than
        its rounding can explain. The few that remain are measured in float64, so the result is
        exact. The whole result is None if the values are out of float32's range, or too many
        clusters remain.
        """
        close_pairs = []
        with np.errstate(all="ignore"):
            references = self._references(True)
            reach = float(references.left[:, -1].max()) + self.variances.max()
            scales = reach + squared_norms(points - references.centre)
            if not (reach > 1e-20 and scales.max() < 1e30):
                return None
        # The worst case of a sum of this many rounded terms, for both of two distances.
        slack = ((points.shape[1] + 8) * 2.0**-22 * scales).astype(np.float32)
        variances = self.variances.astype(np.float32)[:, None]
        for part, tile in references.squared_tiles(points):
            tile += variances
            tile[own_codes[part], np.arange(tile.shape[1])] = np.inf
            close = np.flatnonzero((tile <= tile.min(axis=0) + slack[part]).T)
            if len(close) > _MAX_CLOSE * tile.shape[1]:
                return None
            close_pairs.append(close + part.start * self.count)
        rows, clusters = np.divmod(np.concatenate(close_pairs), self.count)
        means = self.variances[clusters]
        for part in slices(len(rows), 2**16 // points.shape[1]):
            means[part] += squared_norms(self.points[clusters[part]] - points[rows[part]])
        _, to_nearest, nearest = from_pair_means(means, clusters, rows, own_codes)
        return to_nearest, nearest
