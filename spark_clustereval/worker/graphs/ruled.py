"""Clusters items by taking links one by one, and skipping each that would break a rule.

There are two rules. Two records that a decision calls no match (a "no") stay apart, and so do
records with the same value in the column `one_per`. Both are held as *marks*: numbers that such
records share, and of which no cluster may have one twice.

The rows are sorted by `group_id`, and no link leaves a group. A row is an item if its `other` is
null. It then has a `place` in the order of its group's ids, and a `value`, which is a number for
its value of `one_per`, or null. Any other row is a decision if it has a `match`, and otherwise a
scored link.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from spark_clustereval.worker.arrays import Array, slices
from spark_clustereval.worker.rows.group_chunks import group_chunks

TAKEN_LINKS = "key long, other long, score double"
_ROWS_A_CHUNK = 50_000
_AT_ONCE = 100_000
# Up to so many marks are held in a tuple, which takes a fraction of a set's memory.
_FEW_MARKS = 32
# The kinds of pair, in the order in which they are taken.
_NO = 0
_YES = 1
_SCORED = 2
_ITEM = np.dtype([("key", "i8"), ("place", "i4"), ("has_value", "?"), ("value", "i8")])
_PAIR = np.dtype([("key", "i8"), ("other", "i8"), ("score", "f8"), ("kind", "i1")])


class RuledClusters:
    """A union-find in which two clusters that share a mark stay apart.

    A mark is a number that is given to items which must not be in one cluster.
    """

    def __init__(self, items: int) -> None:
        self._parents = list(range(items))
        self._marks: dict[int, tuple[int, ...] | set[int]] = {}
        # Pairs of clusters with many marks that share one, so that they are compared only once.
        self._apart: set[tuple[int, int]] = set()

    def mark(self, items: Array, marks: Array) -> None:
        """Give each of these items a mark. All marks must be given before the first link."""
        for part in slices(len(items), _AT_ONCE):
            for item, mark in zip(items[part].tolist(), marks[part].tolist(), strict=True):
                self._add(item, (mark,))

    def root(self, item: int) -> int:
        parents = self._parents
        while parents[item] != item:
            parents[item] = parents[parents[item]]
            item = parents[item]
        return item

    def link(self, left: int, right: int) -> bool:
        """Join the clusters of two items unless they share a mark, and tell whether they merged."""
        larger = self.root(left)
        smaller = self.root(right)
        if larger == smaller:
            return False
        marks = self._marks
        if len(marks.get(larger, ())) < len(marks.get(smaller, ())):
            larger, smaller = smaller, larger
        if smaller in marks:
            if self._share_a_mark(larger, smaller):
                return False
            self._add(larger, marks.pop(smaller))
        self._parents[smaller] = larger
        return True

    def _add(self, cluster: int, more: Iterable[int]) -> None:
        marks = self._marks.get(cluster, ())
        if isinstance(marks, set):
            marks.update(more)
        else:
            marks = (*marks, *more)
            self._marks[cluster] = set(marks) if len(marks) > _FEW_MARKS else marks

    def _share_a_mark(self, larger: int, smaller: int) -> bool:
        if (larger, smaller) in self._apart:
            return True
        marks = self._marks[larger]
        if not isinstance(marks, set):
            marks = set(marks)
        if marks.isdisjoint(self._marks[smaller]):
            return False
        if len(self._marks[smaller]) > _FEW_MARKS:
            self._apart.add((larger, smaller))
        return True


class _Solution(NamedTuple):
    """The links that were taken. `left` and `right` are positions in `keys`."""

    keys: Array
    left: Array
    right: Array
    scores: Array
    clusters: RuledClusters


def taken_links(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Yield `TAKEN_LINKS` for each link that merges two clusters under the rules."""
    for chunk in group_chunks(batches, _ROWS_A_CHUNK):
        keys, left, right, scores, _ = _solved(chunk)
        for part in slices(len(left), _AT_ONCE):
            columns = keys[left[part]], keys[right[part]], scores[part]
            yield pa.record_batch(list(map(pa.array, columns)), ["key", "other", "score"])


def ruled_roots(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Cluster the items under the module's rules, and yield a row for each that is not left alone.

    The row has the item's `key`, and as `root` the key of the item that stands for its cluster.
    """
    for chunk in group_chunks(batches, _ROWS_A_CHUNK):
        keys, left, right, _, clusters = _solved(chunk)
        linked = np.union1d(left, right)
        for part in slices(len(linked), _AT_ONCE):
            roots = list(map(clusters.root, linked[part].tolist()))
            columns = keys[linked[part]], keys[roots]
            yield pa.record_batch(list(map(pa.array, columns)), ["key", "root"])


def _solved(pieces: Iterable[pa.RecordBatch]) -> _Solution:
    """Cluster the items in these batches, and return the links that merged two clusters.

    The pairs that were decided to match are taken first, and then the scored links from the highest
    score down, with ties in the order of their ids. A link that would break a rule is skipped.
    """
    items, left, right, scores, kinds = _numbered(*_read(pieces))
    order = np.lexsort((right, left, -scores, kinds)).astype(np.int32)
    noes, links = np.split(order, [np.count_nonzero(kinds == _NO)])
    clusters = RuledClusters(len(items))
    for ends in (left, right):
        clusters.mark(ends[noes], np.arange(len(noes)))
    valued = np.flatnonzero(items["has_value"])
    _, values = np.unique(items["value"][valued], return_inverse=True)
    clusters.mark(valued, values + len(noes))
    merged = np.zeros(len(links), bool)
    for part in slices(len(links), _AT_ONCE):
        batch = links[part]
        merged[part] = list(map(clusters.link, left[batch].tolist(), right[batch].tolist()))
    taken = links[merged]
    return _Solution(items["key"], left[taken], right[taken], scores[taken], clusters)


def _read(pieces: Iterable[pa.RecordBatch]) -> tuple[Array, Array]:
    """Return the items as `_ITEM`, and the decisions and the links as `_PAIR`."""
    all_items = bytearray()
    all_pairs = bytearray()
    for piece in pieces:
        rows = piece.filter(piece["other"].is_null())
        items = np.zeros(len(rows), _ITEM)
        items["key"] = np.asarray(rows["key"])
        items["place"] = np.asarray(rows["place"])
        items["has_value"] = np.asarray(rows["value"].is_valid())
        items["value"] = np.asarray(rows["value"].fill_null(0))
        all_items += items.tobytes()
        rows = piece.filter(piece["other"].is_valid())
        pairs = np.zeros(len(rows), _PAIR)
        pairs["key"] = np.asarray(rows["key"])
        pairs["other"] = np.asarray(rows["other"])
        pairs["score"] = np.asarray(rows["score"].fill_null(0))
        pairs["kind"] = np.asarray(rows["match"].cast(pa.int8()).fill_null(_SCORED))
        all_pairs += pairs.tobytes()
    return np.frombuffer(all_items, _ITEM), np.frombuffer(all_pairs, _PAIR)


def _numbered(items: Array, pairs: Array) -> tuple[Array, Array, Array, Array, Array]:
    """Return the items in the order of their ids, and the pairs' ends, scores and kinds.

    An end is a position among the items, and the smaller one is on the left. A "no" whose other
    record is in none of these groups is left out, since no link could break it.
    """
    items = items[np.argsort(items["place"])]
    by_key = np.argsort(items["key"]).astype(np.int32)
    keys = items["key"][by_key]
    is_known = np.ones(len(pairs), bool)
    ends = []
    for end in ("key", "other"):
        places = np.minimum(keys.searchsorted(pairs[end]), len(keys) - 1)
        is_known &= keys[places] == pairs[end]
        ends.append(by_key[places])
    left = np.minimum(*ends)[is_known]
    right = np.maximum(*ends)[is_known]
    return items, left, right, pairs["score"][is_known], pairs["kind"][is_known]
