"""The centroid-based silhouette: exact for the closed forms, and otherwise a control variate."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from spark_clustereval.worker.arrays import Array, slices
from spark_clustereval.worker.geometry.distances import References
from spark_clustereval.worker.geometry.moments import Moments
from spark_clustereval.worker.geometry.silhouette import from_squares, silhouettes
from spark_clustereval.worker.rows.blocks import Block, squared_norms, stack


def cluster_ranges(moments: Sequence[Moments]) -> list[slice]:
    ends = np.cumsum([len(each.keys) for each in moments])
    return [slice(end - len(each.keys), end) for end, each in zip(ends, moments, strict=True)]


class Centroids:
    """The clusters of one or more clusterings, numbered in one sequence and prepared once."""

    def __init__(self, moments: Sequence[Moments], float32: bool = False) -> None:
        self.moments, self.ranges, self.float32 = moments, cluster_ranges(moments), float32
        self.count = self.ranges[-1].stop
        self.variances = np.concatenate([each.variances for each in moments])
        self.points = stack([m.centroids for m in moments]) if moments[1:] else moments[0].centroids
        self.sizes = np.concatenate([each.sizes for each in moments])
        self._numbers = [
            dict(zip(each.keys, range(span.start, span.stop), strict=True))
            for each, span in zip(moments, self.ranges, strict=True)
        ]
        self._prepared: References | None = None

    @property
    def _references(self) -> References:
        # Not a cached_property, whose lock cannot be pickled for the executors.
        self._prepared = self._prepared or References(self.points, self.float32)
        return self._prepared

    def codes_of(self, block: Block) -> Array:
        """Return the number of each row's cluster in each clustering, or -1 if it is unknown."""
        return np.array(
            [
                np.array([numbers.get(key, -1) for key in keys], dtype=np.intp)[codes]
                for numbers, keys, codes in zip(self._numbers, block.keys, block.codes, strict=True)
            ]
        )

    def own_squares(self, points: Array, codes: Array) -> Array:
        """Return each row's squared distance to its own centroid, in each clustering."""
        squares = np.empty(codes.shape)
        if len(codes) > 2 and self.count < 16 * len(codes) and not self.float32:
            # One product with a few centroids beats a subtraction for each clustering.
            for part, tile in self._references.squared_tiles(points):
                squares[:, part] = tile[codes[:, part], np.arange(tile.shape[1])]
            return squares
        for part in slices(len(points), 2**16 // points.shape[1]):
            for index, own in enumerate(codes[:, part]):
                offsets = self.points.take(own, axis=0)
                offsets -= points[part]
                squares[index, part] = squared_norms(offsets)
        return squares

    def silhouettes(
        self, points: Array, codes: Array, distance: str, which: Array | None = None
    ) -> Array:
        """Return each row's centroid-based silhouette in each clustering.

        `which`, if given, is filled with the position of the nearest other cluster.
        """
        own, nearest = np.empty(codes.shape), np.empty(codes.shape)
        variances = self.variances.astype(self._references.kind)[:, None]
        for part, tile in self._references.squared_tiles(points):
            home = (codes[:, part], np.arange(tile.shape[1]))
            tile += variances
            own[:, part], tile[home] = tile[home], np.inf
            for index, span in enumerate(self.ranges):
                nearest[index, part] = tile[span].min(axis=0)
                if which is not None:
                    which[index, part] = tile[span].argmin(axis=0)
        own, nearest = (from_squares(each.ravel(), distance) for each in (own, nearest))
        return silhouettes(own, nearest, self.sizes[codes.ravel()]).reshape(codes.shape)
