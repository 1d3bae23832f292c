"""Sums of distances from query rows to all the rows of the clusters that each is paired with."""

from __future__ import annotations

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
    bounds = np.concatenate([[0], np.cumsum(np.bincount(clusters, minlength=cluster_count))])
    return Pairs(bounds, queries[stable_order(clusters)].astype(np.int32))


class PairSums:
    """Adds up, in `sums`, each pair's weighted distances from its query to its cluster's rows."""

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
        """Add a block that is sorted by cluster.

        `codes` gives each row its cluster in each clustering, numbered as in the pairs. One tile of
        distances serves every clustering.
        """
        if block.coded:
            self._add_coded(block, codes)
            return
        # A product of wide rows is efficient only if it has many.
        wide = self._by_products and self.queries.shape[1] >= 256
        for span in _spans(codes, _MIN_SPAN_ROWS * (1 + wide)):
            rows = block.points[span]
            weights = block.weights[span]
            cluster = codes[0, span.start]
            alone = len(codes) == 1 and (codes[0, span] == cluster).all()
            if alone and self._by_products and self.lengths[cluster] <= _FEW_QUERIES:
                self._add_one_cluster(rows, weights, int(cluster))
            else:
                self._add_several(rows, weights, codes[:, span])

    def _add_coded(self, block: Block, codes: Array) -> None:
        queries = self._coded = self._coded or prepared(self.queries)
        for own in codes:
            order = stable_order(own)
            for rows in np.split(order, run_starts(own[order])[1:]):
                listed = slice(*self.pairs.bounds[own[rows[0]] :][:2])
                sums = queries.sums(block.points[rows], block.weights[rows])
                self.sums[listed] += sums[self.pairs.queries[listed]]

    def _add_one_cluster(self, rows: Array, weights: Array, cluster: int) -> None:
        listed = slice(self.pairs.bounds[cluster], self.pairs.bounds[cluster + 1])
        if listed.stop > listed.start:
            references = self._references(cluster, self.pairs.queries[listed])
            for part, tile in references.squared_tiles(rows):
                self.sums[listed] += np.sqrt(tile, out=tile) @ weights[part].astype(tile.dtype)

    def _references(self, key: int | None, queries: Array | slice) -> References:
        found = self._prepared.get(key) or References(self.queries[queries], self.float32)
        if key not in self._prepared and self._room > 0:
            self._prepared[key], self._room = found, self._room - found.points.size
        return found

    def _add_several(self, rows: Points, weights: Array, codes: Array) -> None:
        present, local = np.unique(codes, return_inverse=True)
        listed = joined_ranges(self.pairs.bounds[present], self.lengths[present])
        if not len(listed):
            return
        wanted = self.pairs.queries[listed]
        count = self.queries.shape[0]
        size = len(weights)
        active = np.zeros(count, dtype=bool)
        active[wanted] = True
        membership = np.zeros((len(present), size), np.float32 if self.float32 else np.float64)
        membership[local.reshape(-1, size), np.arange(size)] = weights
        if self._by_products and count <= _FEW_QUERIES and 2 * np.count_nonzero(active) > count:
            tiles = self._references(None, slice(None)).squared_tiles(rows)
            found: Array | int = sum(
                membership[:, part] @ np.sqrt(tile, out=tile).T for part, tile in tiles
            )
        else:
            found = self._by_query(rows, membership, active)
            wanted = (np.cumsum(active) - 1)[wanted]
        cluster = np.repeat(np.arange(len(present)), self.lengths[present])
        self.sums[listed] += np.asarray(found)[cluster, wanted]

    def _by_query(self, rows: Points, membership: Array, active: Array) -> Array:
        some = self.queries if active.all() else self.queries[active]
        found = np.empty((len(membership), some.shape[0]))
        if self.manhattan:
            for part, tile in manhattan_tiles(rows, some):
                found[:, part] = membership @ tile
        else:
            for part, tile in squared_tiles(rows, some, self.float32):
                found[:, part] = membership @ np.sqrt(tile, out=tile)
        return found


def _spans(codes: Array, shortest: int) -> Iterator[slice]:
    """Yield short slices of rows that end at cluster boundaries where they can.

    A slice then holds few clusters, so few queries need it.
    """
    count = codes.shape[1]
    ends = np.append(np.flatnonzero((codes[:, 1:] != codes[:, :-1]).any(axis=0)) + 1, count)
    start = 0
    while start < count:
        end = int(ends[ends.searchsorted(min(start + shortest, count))])
        pieces = -(-(end - start) // _SPAN_ROWS)
        for part in slices(end - start, -(-(end - start) // pieces)):
            yield slice(start + part.start, start + part.stop)
        start = end
