"""Counting, for each cluster, which other clusters its rows lie nearest to."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spark_clustereval.worker.arrays import Array, run_starts

# Past this many pairs of clusters, each cluster keeps only its most frequent neighbours.
MAX_PAIRS = 2**21
_WAITING_ROWS = 2**20


class NearestClusters(NamedTuple):
    """The total weight of the rows, for each pair of a row's cluster and its nearest other one."""

    # The number of clusters.
    clusters: int
    # A pair is coded as (the row's cluster) * clusters + (the nearest other cluster).
    pairs: Array
    weights: Array

    def most_frequent(self) -> Array:
        """Return, for each cluster, the other cluster that is nearest to most of its rows' weight.

        Among equals, the lowest number counts.
        """
        clusters, nearest = np.divmod(self._heaviest(1).pairs, self.clusters)
        neighbours = np.zeros(self.clusters, np.intp)
        neighbours[clusters] = nearest
        return neighbours

    def _heaviest(self, count: int) -> NearestClusters:
        """Keep for each cluster only its `count` pairs of greatest weight."""
        clusters = self.pairs // self.clusters
        order = np.lexsort((self.pairs, -self.weights, clusters))
        starts = run_starts(clusters[order])
        ranks = np.arange(len(order)) - np.repeat(starts, np.diff(starts, append=len(order)))
        kept = order[ranks < count]
        return NearestClusters(self.clusters, self.pairs[kept], self.weights[kept])


def nearest_clusters(clusters: int, own: Array, nearest: Array, weights: Array) -> NearestClusters:
    """Add up the weights of rows by their cluster, `own`, and their nearest other cluster."""
    return merged([NearestClusters(clusters, own.astype(np.int64) * clusters + nearest, weights)])


def merged(parts: Sequence[NearestClusters]) -> NearestClusters:
    """Add up the weights of the parts, by pair of clusters.

    Past `MAX_PAIRS` pairs, each cluster keeps only its pairs of greatest weight.
    """
    pairs, places = np.unique(np.concatenate([part.pairs for part in parts]), return_inverse=True)
    weights = np.bincount(places, np.concatenate([part.weights for part in parts]))
    whole = NearestClusters(parts[0].clusters, pairs, weights)
    if len(pairs) <= MAX_PAIRS:
        return whole
    return whole._heaviest(MAX_PAIRS // whole.clusters)


class NearestCounter:
    """Builds `NearestClusters` from one block of rows at a time."""

    def __init__(self, clusters: int) -> None:
        self._clusters = clusters
        self._parts = [NearestClusters(clusters, np.zeros(0, np.int64), np.zeros(0))]

    def add(self, own: Array, nearest: Array, weights: Array) -> None:
        self._parts.append(nearest_clusters(self._clusters, own, nearest, weights))
        # Merging each block at once would sort all that is held every time.
        if sum(len(part.pairs) for part in self._parts[1:]) > _WAITING_ROWS:
            self._parts = [self.counted()]

    def counted(self) -> NearestClusters:
        return merged(self._parts)
