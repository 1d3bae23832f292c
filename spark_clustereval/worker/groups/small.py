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
    """Scores all the groups of one block exactly.

    `block` is sorted by group and then by cluster, and `owners` numbers its rows' groups from 0.
    """

    def __init__(self, block: Block, owners: Array, plan: GroupPlan) -> None:
        begins = (np.diff(block.codes[0], prepend=-1) != 0) | (np.diff(owners, prepend=-1) != 0)
        # Two groups may use one key, so clusters are told apart by their position alone.
        keys = [block.keys[0][code] for code in block.codes[0][begins]]
        self._codes = np.cumsum(begins) - 1
        self._owners = owners
        # The group of each cluster.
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
        davies_bouldin = zeros
        by_row = zeros
        by_cluster = zeros
        if self._plan.with_davies_bouldin:
            _, terms = self._shapes()
            davies_bouldin = np.bincount(homes, copies * terms) / clusters
        if self._plan.with_silhouette:
            sums = np.bincount(self._codes, self._block.weights * self._neighbours().silhouette)
            by_row = np.bincount(homes, sums)
            by_cluster = np.bincount(homes, sums / sizes)
        return GroupGeometry(
            clusters=clusters,
            singletons=np.bincount(homes, moments.weights * (sizes == 1)),
            largest=np.maximum.reduceat(sizes, run_starts(homes)),
            weight=weight,
            within=np.bincount(homes, moments.squares),
            between=cluster_moments.of_centroids(moments, homes).squares,
            davies_bouldin=davies_bouldin,
            silhouette=by_row / weight,
            silhouette_macro=by_cluster / clusters,
            half_width=zeros,
            macro_half_width=zeros,
            sampled_rows=zeros,
        )

    def scored_rows(self, references: int) -> Iterator[ScoredRows]:
        """Yield every row with its exact scores. `references` matters only to `LargeGroup`."""
        neighbours = self._neighbours()
        keys = np.array(self._moments.keys, dtype=object)
        spreads, terms = (by_cluster[self._codes] for by_cluster in self._shapes())
        neighbours = neighbours._replace(nearest=keys[neighbours.nearest])
        yield ScoredRows(self._block, self._owners, spreads, terms, neighbours, exact=True)

    def _around_own_rows(self, block: Block) -> Block:
        """Subtract each group's first row from its rows, so that distances lose no digits.

        Sparse rows and category codes are returned unchanged.
        """
        if block.sparse or block.coded:
            return block
        anchors = block.points[run_starts(self._owners)].astype(np.float64)
        return block._replace(points=block.points - anchors[self._owners])

    def _rivals(self, owners: Array) -> tuple[Array, Array]:
        """Pair each entry of `owners` with every cluster of the group that the entry names.

        Return each pair's cluster, and its position in `owners`.
        """
        bounds = np.append(run_starts(self._homes), len(self._homes))
        lengths = np.diff(bounds)[owners]
        return joined_ranges(bounds[owners], lengths), np.repeat(np.arange(len(owners)), lengths)

    def _shapes(self) -> tuple[Array, Array]:
        """Return each cluster's mean distance to its centroid, and its Davies-Bouldin term."""
        moments = self._moments
        spreads = ClusterGroup(moments, lambda: [self._centred]).spreads()
        others, clusters = self._rivals(self._homes)
        gaps = _squared_distances(moments.centroids, moments.centroids, others, clusters)
        ratios = np.where(
            others == clusters, 0, overlap_ratios(spreads[others] + spreads[clusters], gaps)
        )
        worst = np.maximum.reduceat(ratios, run_starts(clusters))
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
        to_own, separation, nearest = from_pair_means(means, clusters, rows, self._codes)
        return Neighbours(to_own, moments.sizes[self._codes], separation, nearest)

    def _euclidean_sums(self, block: Block, clusters: Array, rows: Array) -> Array:
        """Return the weighted sum of distances from the row `rows[i]` to the cluster `clusters[i]`.

        The sums come from the square matrix of distances of a few whole groups at a time.
        """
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
    """Return the squared distance from `references[left[i]]` to `queries[right[i]]`.

    `right` must be sorted.
    """
    squares = np.empty(len(left))
    for part, tile in squared_tiles(references, queries):
        pairs = slice(*right.searchsorted([part.start, part.stop]))
        squares[pairs] = tile[left[pairs], right[pairs] - part.start]
    return squares
