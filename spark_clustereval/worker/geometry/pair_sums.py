"""Sums of distances from query rows to all the rows of the clusters that each is paired with."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from spark_clustereval.worker.arrays import (
    Array,
    Points,
    joined_ranges,
    run_starts,
    slices,
    stable_order,
)
from spark_clustereval.worker.geometry.distances import References, manhattan_tiles, squared_tiles
from spark_clustereval.worker.geometry.mismatches import ColumnQueries, SetQueries, prepared
from spark_clustereval.worker.rows.blocks import Block, is_sparse

_SPAN_ROWS = 512
_MIN_SPAN_ROWS = 64
# Up to this many queries are prepared once and kept, within this total of values.
_FEW_QUERIES = 1024
_KEPT_VALUES = 2**22


class Pairs(NamedTuple):
    """Lists pairs of a cluster and a query, cluster by cluster."""

    # Where each cluster's pairs begin, and where the last cluster's end.
    bounds: Array
    queries: Array

    @property
    def clusters(self) -> Array:
        return np.repeat(np.arange(len(self.bounds) - 1), np.diff(self.bounds))


def pairs_of(clusters: Array, queries: Array, cluster_count: int) -> Pairs:
    """Sort the pairs (`clusters[i]`, `queries[i]`) by their cluster."""
    bounds = np.concatenate([[0], np.cumsum(np.bincount(clusters, minlength=cluster_count))])
    return Pairs(bounds, queries[stable_order(clusters)].astype(np.int32))


class PairSums:
    """Adds up the weighted distances from each pair's query to the rows of the pair's cluster.

    The rows arrive through `add`, and `sums` has an entry for each pair. The distance is
    Manhattan's if so named, that of `mismatches` for coded blocks, and otherwise Euclidean.
    """

    def __init__(self, pairs: Pairs, queries: Points, distance: str, float32: bool = False) -> None:
        self.pairs = pairs
        self.queries = queries
        self.float32 = float32
        self.manhattan = distance == "manhattan"
        self.lengths = np.diff(pairs.bounds)
        self.sums = np.zeros(len(pairs.queries))
        self._by_products = not self.manhattan and not is_sparse(queries)
        # The prepared queries of each cluster; and under None, all of them.
        self._prepared: dict[int | None, References] = {}
        self._room = _KEPT_VALUES
        self._coded: ColumnQueries | SetQueries | None = None

    def add(self, block: Block, codes: Array) -> None:
        """Add the distances from the queries to a block's rows to `sums`.

        The block must be sorted by cluster. `codes` has the shape (clusterings, rows), and numbers
        the clusters as the pairs do. Each distance is computed once for all clusterings.
        """
        if block.coded:
            self._add_coded(block, codes)
            return
        # A product of wide rows is efficient only if it has many.
        wide = self._by_products and self.queries.shape[1] >= 256
        shortest = 2 * _MIN_SPAN_ROWS if wide else _MIN_SPAN_ROWS
        for span in _spans(codes, shortest):
            rows = block.points[span]
            weights = block.weights[span]
            cluster = codes[0, span.start]
            alone = len(codes) == 1 and (codes[0, span] == cluster).all()
            if alone and self._by_products and self.lengths[cluster] <= _FEW_QUERIES:
                self._add_one_cluster(rows, weights, int(cluster))
            else:
                self._add_several(rows, weights, codes[:, span])

    def _add_coded(self, block: Block, codes: Array) -> None:
        if self._coded is None:
            self._coded = prepared(self.queries)
        for clusters in codes:
            order = stable_order(clusters)
            for rows in np.split(order, run_starts(clusters[order])[1:]):
                cluster = clusters[rows[0]]
                listed = slice(self.pairs.bounds[cluster], self.pairs.bounds[cluster + 1])
                sums = self._coded.sums(block.points[rows], block.weights[rows])
                self.sums[listed] += sums[self.pairs.queries[listed]]

    def _add_one_cluster(self, rows: Array, weights: Array, cluster: int) -> None:
        listed = slice(self.pairs.bounds[cluster], self.pairs.bounds[cluster + 1])
        if listed.stop > listed.start:
            references = self._references(cluster, self.pairs.queries[listed])
            for part, tile in references.squared_tiles(rows):
                self.sums[listed] += np.sqrt(tile, out=tile) @ weights[part].astype(tile.dtype)

    def _references(self, key: int | None, queries: Array | slice) -> References:
        """Return `self.queries[queries]` prepared for matrix products, and cache them under `key`.

        Nothing more is cached once `_KEPT_VALUES` values are.
        """
        if key in self._prepared:
            return self._prepared[key]
        references = References(self.queries[queries], self.float32)
        if self._room > 0:
            self._prepared[key] = references
            self._room -= references.points.size
        return references

    def _add_several(self, rows: Points, weights: Array, codes: Array) -> None:
        """Add to each pair's sum the weighted distances from its query to its cluster's `rows`.

        The rows may be of several clusters, which `codes` gives. A matrix of their weights, by
        cluster and row, adds up the distances for all of these clusters at once.
        """
        present, local_codes = np.unique(codes, return_inverse=True)
        listed = joined_ranges(self.pairs.bounds[present], self.lengths[present])
        if not len(listed):
            return
        wanted = self.pairs.queries[listed]
        count = self.queries.shape[0]
        size = len(weights)
        active = np.zeros(count, dtype=bool)
        active[wanted] = True
        membership = np.zeros((len(present), size), np.float32 if self.float32 else np.float64)
        membership[local_codes.reshape(-1, size), np.arange(size)] = weights
        if self._by_products and count <= _FEW_QUERIES and 2 * np.count_nonzero(active) > count:
            tiles = self._references(None, slice(None)).squared_tiles(rows)
            sums: Array | int = sum(
                membership[:, part] @ np.sqrt(tile, out=tile).T for part, tile in tiles
            )
        else:
            sums = self._by_query(rows, membership, active)
            wanted = (np.cumsum(active) - 1)[wanted]
        cluster = np.repeat(np.arange(len(present)), self.lengths[present])
        self.sums[listed] += np.asarray(sums)[cluster, wanted]

    def _by_query(self, rows: Points, membership: Array, active: Array) -> Array:
        """Return the weighted sums of distances, with the shape (clusters, active queries).

        `membership` has the shape (clusters, rows), and holds each row's weight under its clusters.
        """
        queries = self.queries if active.all() else self.queries[active]
        sums = np.empty((len(membership), queries.shape[0]))
        if self.manhattan:
            for part, tile in manhattan_tiles(rows, queries):
                sums[:, part] = membership @ tile
        else:
            for part, tile in squared_tiles(rows, queries, self.float32):
                sums[:, part] = membership @ np.sqrt(tile, out=tile)
        return sums


def _spans(codes: Array, shortest: int) -> Iterator[slice]:
    """Yield short slices of rows that end at cluster boundaries where they can.

    A slice then holds few clusters, so few queries need it.
    """
    count = codes.shape[1]
    ends = np.append(np.flatnonzero((codes[:, 1:] != codes[:, :-1]).any(axis=0)) + 1, count)
    start = 0
    while start < count:
        end = int(ends[ends.searchsorted(min(start + shortest, count))])
        length = end - start
        pieces = math.ceil(length / _SPAN_ROWS)
        for part in slices(length, math.ceil(length / pieces)):
            yield slice(start + part.start, start + part.stop)
        start = end
