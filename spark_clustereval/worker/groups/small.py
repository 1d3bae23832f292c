"""Scoring several small groups at once, exactly. No distance across two groups counts."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from spark_clustereval.worker.arrays import Array, Points, joined_ranges, run_starts
from spark_clustereval.worker.geometry import moments as cluster_moments
from spark_clustereval.worker.geometry.dispersion import overlap_ratios
from spark_clustereval.worker.geometry.distances import own_distances, squared_tiles
from spark_clustereval.worker.geometry.pair_sums import PairSums, pairs_of
from spark_clustereval.worker.geometry.silhouette import Neighbours, from_pair_means, from_squares
from spark_clustereval.worker.groups.geometry import GroupGeometry, GroupPlan, ScoredRows
from spark_clustereval.worker.rows.blocks import Block
from spark_clustereval.worker.rows.cluster_groups import ClusterGroup

_SPAN_ROWS = 48


class SmallGroups:
    """`block` is sorted by group and cluster, and `owners` numbers its rows' groups from 0."""

    def __init__(self, block: Block, owners: Array, plan: GroupPlan) -> None:
        begins = (np.diff(block.codes[0], prepend=-1) != 0) | (np.diff(owners, prepend=-1) != 0)
        # Two groups may use one key, so clusters are told apart by their position alone.
        keys = [block.keys[0][code] for code in block.codes[0][begins]]
        self._codes = np.cumsum(begins) - 1
        self._owners = owners
        self._homes = owners[begins]
        self._block = block._replace(keys=[keys], codes=self._codes[None])
        self._plan = plan
        self._centred = self._around_own_rows(self._block)
        self._moments = cluster_moments.of_block(self._centred)[0]

    def geometry(self) -> GroupGeometry:
        moments = self._moments
        homes = self._homes
        sizes = moments.sizes
        copies = moments.copies
        clusters = np.bincount(homes, copies)
        weight = np.bincount(homes, moments.weights)
        zeros: Array = np.zeros(len(weight))
        index = by_row = by_cluster = zeros
        if self._plan.with_davies_bouldin:
            index = np.bincount(homes, copies * self._shapes()[1]) / clusters
        if self._plan.with_silhouette:
            sums = np.bincount(self._codes, self._block.weights * self._neighbours().silhouette)
            by_row = np.bincount(homes, sums)
            by_cluster = np.bincount(homes, sums / sizes)
        return GroupGeometry(
            clusters,
            np.bincount(homes, moments.weights * (sizes == 1)),
            np.maximum.reduceat(sizes, run_starts(homes)),
            weight,
            np.bincount(homes, moments.squares),
            cluster_moments.of_centroids(moments, homes).squares,
            index,
            by_row / weight,
            by_cluster / clusters,
            *[zeros] * 3,
        )

    def scored_rows(self, references: int) -> Iterator[ScoredRows]:
        found = self._neighbours()
        keys = np.array(self._moments.keys, dtype=object)
        spreads, terms = (each[self._codes] for each in self._shapes())
        found = found._replace(nearest=keys[found.nearest])
        yield ScoredRows(self._block, self._owners, spreads, terms, found, exact=True)

    def _around_own_rows(self, block: Block) -> Block:
        """Move every group to the origin, so that no digits are lost to the gaps between them."""
        if block.sparse or block.coded:
            return block
        anchors = block.points[run_starts(self._owners)].astype(np.float64)
        return block._replace(points=block.points - anchors[self._owners])

    def _rivals(self, owners: Array) -> tuple[Array, Array]:
        """Pair each position in `owners` with every cluster of that group."""
        bounds = np.append(run_starts(self._homes), len(self._homes))
        lengths = np.diff(bounds)[owners]
        return joined_ranges(bounds[owners], lengths), np.repeat(np.arange(len(owners)), lengths)

    def _shapes(self) -> tuple[Array, Array]:
        """Return each cluster's spread and its Davies-Bouldin term."""
        moments = self._moments
        spreads = ClusterGroup(moments, lambda: [self._centred]).spreads()
        others, own = self._rivals(self._homes)
        gaps = _squared_distances(moments.centroids, moments.centroids, others, own)
        ratios = np.where(others == own, 0, overlap_ratios(spreads[others] + spreads[own], gaps))
        worst = np.maximum.reduceat(ratios, run_starts(own))
        return spreads, np.where(moments.copies > 1, np.inf, worst)

    def _neighbours(self) -> Neighbours:
        block = self._centred
        moments = self._moments
        distance = self._plan.distance
        if distance.on_unit_sphere:
            block = self._around_own_rows(self._block.on_unit_sphere())
            moments = cluster_moments.of_block(block)[0]
        clusters, rows = self._rivals(self._owners)
        if distance.closed_form:
            squares = _squared_distances(moments.centroids, block.points, clusters, rows)
            means = from_squares(squares + moments.variances[clusters], distance.name)
        elif distance.name == "euclidean" and not block.sparse:
            means = self._euclidean_sums(block, clusters, rows) / moments.weights[clusters]
        else:
            pairs = pairs_of(clusters, rows, len(moments.keys))
            sums = PairSums(pairs, block.points, distance.name)
            sums.add(block, block.codes)
            clusters = pairs.clusters
            rows = pairs.queries
            means = sums.sums / moments.weights[clusters]
        own, separation, nearest = from_pair_means(means, clusters, rows, self._codes)
        return Neighbours(own, moments.sizes[self._codes], separation, nearest)

    def _euclidean_sums(self, block: Block, clusters: Array, rows: Array) -> Array:
        """Sum each pair's distances, from the square matrix of a few whole groups at a time."""
        starts = run_starts(self._owners)
        sums = np.empty(len(rows))
        bounds = np.append(starts[run_starts(starts // _SPAN_ROWS)], block.rows)
        firsts = run_starts(self._codes)
        listed = rows.searchsorted(bounds)
        for (start, end), (low, high) in zip(pairwise(bounds), pairwise(listed), strict=True):
            distances = own_distances(block.points[start:end])
            first = self._codes[start]
            last = self._codes[end - 1]
            distances *= block.weights[start:end]
            totals = np.add.reduceat(distances, firsts[first : last + 1] - start, axis=1)
            sums[low:high] = totals[rows[low:high] - start, clusters[low:high] - first]
        return sums


def _squared_distances(references: Points, queries: Points, left: Array, right: Array) -> Array:
    """Return the squared distances of some pairs, whose queries in `right` come in order."""
    found = np.empty(len(left))
    for part, tile in squared_tiles(references, queries):
        own = slice(*right.searchsorted([part.start, part.stop]))
        found[own] = tile[left[own], right[own] - part.start]
    return found
