"""The exact silhouettes of sampled rows, each computed once, against all rows."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from spark_clustereval.features.centroid_passes import CentroidPasses
from spark_clustereval.worker.arrays import Array
from spark_clustereval.worker.geometry.moments import Moments
from spark_clustereval.worker.geometry.pair_sums import pairs_of
from spark_clustereval.worker.geometry.silhouette import (
    Neighbours,
    candidates,
    from_pair_means,
    joined,
    silhouettes,
)
from spark_clustereval.worker.passes.distance_sums import points_for
from spark_clustereval.worker.rows.blocks import Block, positions
from spark_clustereval.worker.sampling.priority_sample import (
    PrioritySample,
    pooled_draw,
    stratified_draw,
)

# Each task of a pass returns one sum for each pair of a sampled row and a cluster near it.
MAX_PAIRS_A_PASS = 2**22
# One shuffle of the rows costs about as much as this many passes.
_MAX_PASSES = 4
ROWS_A_STRATUM = 4


class Draws:
    """Draws rows of the priority sample. Each method returns their positions and their chances."""

    def __init__(self, sample: PrioritySample, moments: list[Moments]) -> None:
        self.sample, self.moments = sample, moments
        self.own = sample.block.recoded([each.keys for each in moments])

    def stratifies(self, index: int, size: int) -> bool:
        enough = ROWS_A_STRATUM * len(self.moments[index].keys) <= size
        return enough and self.sample.holds_every_cluster

    def draw(self, index: int, size: int) -> tuple[Array, Array]:
        if self.stratifies(index, size):
            return self.stratified_draw(index, size)
        return pooled_draw(self.sample, size, self.moments[index].boosts[self.own[index]])

    def stratified_draw(self, index: int, size: int) -> tuple[Array, Array]:
        return stratified_draw(self.sample, self.own[index], self.moments[index].rows, size)


class SampleScorer(Draws):
    """Holds, for each clustering, the scores of the rows of the priority sample.

    Args:
        by_shuffle: Scores rows in a pass that shuffles the table by cluster. It serves where the
            rows are near so many clusters that the pairs would take many passes.
    """

    def __init__(
        self,
        passes: CentroidPasses,
        sample: PrioritySample,
        by_shuffle: Callable[[Block], Neighbours] | None = None,
    ) -> None:
        super().__init__(sample, passes.plan.moments)
        self.passes, self.distance, self.by_shuffle = passes, passes.plan.distance, by_shuffle
        self.exact, self._controls = np.full((2, *self.own.shape), np.nan)
        self.nearest = np.empty(self.own.shape, dtype=np.intp)
        self._offsets = np.array([[span.start] for span in passes.centroids.ranges])

    def centroid_based(self, rows: Array) -> Array:
        """Return the centroid-based silhouettes of some rows, which takes no pass."""
        new = rows[np.isnan(self._controls[0, rows])]
        if len(new):
            points = points_for(self.sample.block.take(new), self.distance)
            codes = self.own[:, new] + self._offsets
            self._controls[:, new] = self.passes.centroids.silhouettes(points, codes, self.distance)
        return self._controls[:, rows]

    def score(self, rows: Array) -> None:
        """Fill in `exact` and `nearest` for these rows."""
        rows = rows[np.isnan(self.exact[0, rows])]
        while len(rows):
            found = self._pairs_of_one_pass(rows)
            count = int(found[0][1][-1]) + 1
            if self.by_shuffle and count * _MAX_PASSES < len(rows):
                neighbours = self.by_shuffle(self.sample.block.take(rows).trimmed())
                self.exact[0, rows] = neighbours.silhouette
                self.nearest[0, rows] = positions(list(neighbours.nearest), self.moments[0].keys)
                return
            self._score_in_one_pass(rows[:count], found)
            rows = rows[count:]

    def _pairs_of_one_pass(self, rows: Array) -> list[tuple[Array, Array]]:
        """Return each clustering's candidate pairs, for as many of the first rows as fit."""
        points, unbounded = self.sample.block.points[rows], np.full(len(rows), np.inf)
        limit = MAX_PAIRS_A_PASS // len(self.moments)
        found = [
            joined(_up_to(limit, candidates(moments, points, own, self.distance, unbounded)))
            for moments, own in zip(self.moments, self.own[:, rows], strict=True)
        ]
        last = min(queries[-1] for _, queries in found)
        return [
            (clusters[queries <= last], queries[queries <= last]) for clusters, queries in found
        ]

    def _score_in_one_pass(self, rows: Array, found: list[tuple[Array, Array]]) -> None:
        centroids = self.passes.centroids
        numbered = (
            (clusters + span.start, queries)
            for (clusters, queries), span in zip(found, centroids.ranges, strict=True)
        )
        pairs = pairs_of(*joined(numbered), centroids.count)
        sums = self.passes.run(queries=self.sample.block.points[rows], pairs=pairs).distances
        all_clusters = pairs.clusters
        for index, (moments, span) in enumerate(zip(self.moments, centroids.ranges, strict=True)):
            part, own = slice(*pairs.bounds[[span.start, span.stop]]), self.own[index, rows]
            clusters = all_clusters[part] - span.start
            means = sums[part] / moments.weights[clusters]
            to_own, separation, nearest = from_pair_means(means, clusters, pairs.queries[part], own)
            self.exact[index, rows] = silhouettes(to_own, separation, centroids.sizes[span][own])
            self.nearest[index, rows] = nearest


def _up_to(limit: int, found: Iterator[tuple[Array, Array]]) -> Iterator[tuple[Array, Array]]:
    """Yield the pairs of whole rows, until there are about `limit`."""
    for clusters, rows in found:
        yield clusters, rows
        limit -= len(rows)
        if limit <= 0:
            return
