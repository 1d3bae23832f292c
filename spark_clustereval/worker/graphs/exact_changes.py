"""What a merge of two clusters changes, where the class of every item is known.

Below, n is the size of a cell, a that of its cluster and b that of its class.
"""

from __future__ import annotations

from array import array
from typing import Any

import numpy as np

from spark_clustereval.worker.arrays import Array
from spark_clustereval.worker.graphs.graph import Graph, sizes_of_classes

_NO_CLASS = -1
_MIXED = -2


class LabelledClusters:
    """A union-find that keeps each cluster's size, sum of squared cell sizes and class counts.

    They are held under the cluster's root, in typed arrays, so that millions of items fit.
    """

    def __init__(self, forest: Graph) -> None:
        def compact(values: Array, kind: str = "i") -> Any:
            packed = array(kind)
            packed.frombytes(np.ascontiguousarray(values, kind).data.cast("B"))
            return packed

        items = len(forest.keys)
        self._keys = forest.keys
        self._parents = array("i", range(items))
        self._sizes = array("i", [1]) * items
        self._counted = compact(forest.class_sizes >= 0)
        self._squares = compact(forest.class_sizes > 0, "q")
        # A cluster of one class has that and its count here. Only the others need a dictionary.
        self._classes = compact(forest.classes)
        self._counts = array("i", [1]) * items
        self._mixed: list[dict[int, int] | None] = [None] * items
        self._shares = compact(1 / sizes_of_classes(forest), "d")
        # The root that each merge put under another.
        self._absorbed = array("i")

    def merge_all(self, lefts: list[int], rights: list[int]) -> list[Any]:
        """Merge the clusters of items `lefts[i]` and `rights[i]` for each i in turn.

        The two must be in different clusters. Return what each merge changed, as the columns of
        `kruskal.MERGES` from `largest` on.
        """
        parents = self._parents
        sizes = self._sizes
        counted = self._counted
        squares = self._squares
        classes = self._classes
        counts = self._counts
        shares = self._shares
        absorbed = self._absorbed
        rows: list[float] = []
        # This loop takes most of a curve's time, so it calls nothing where it can help it.
        for one, other in zip(lefts, rights, strict=True):
            above = parents[one]
            while above != one:
                one = above
                above = parents[one]
            above = parents[other]
            while above != other:
                other = above
                above = parents[other]
            size = sizes[one]
            other_size = sizes[other]
            if size < other_size:
                one, other = other, one
                size, other_size = other_size, size
            label = classes[one]
            if label == classes[other] and label >= 0:
                shared = counts[one] * counts[other]
                weighted = shared * shares[label]
                counts[one] += counts[other]
            else:
                shared, weighted = self._mix(one, other)
            a = counted[one]
            other_a = counted[other]
            one_squares = squares[one]
            other_squares = squares[other]
            parents[other] = one
            sizes[one] = size + other_size
            counted[one] = a + other_a
            squares[one] = one_squares + other_squares + 2 * shared
            absorbed.append(other)
            rows += size, other_size, a, other_a, one_squares, other_squares, shared, weighted
        return _changes_from(*np.array(rows, float).reshape(-1, 8).T)

    def _mix(self, one: int, other: int) -> tuple[int, float]:
        """Add the class counts of the cluster `other` to those of `one`.

        Return how many pairs of one class this joins, and the same count with each pair divided by
        the size of its class.
        """
        classes = self._classes
        counts = self._counts
        mixed = self._mixed
        if classes[other] == _NO_CLASS:
            return 0, 0.0
        smaller = mixed[other]
        if not smaller:
            smaller = {classes[other]: counts[other]}
        mixed[other] = None
        larger = mixed[one]
        if not larger:
            larger = {classes[one]: counts[one]} if classes[one] >= 0 else {}
        if len(larger) < len(smaller):
            larger, smaller = smaller, larger
        pairs = 0
        weighted = 0.0
        for label, count in smaller.items():
            present = larger.get(label, 0)
            larger[label] = present + count
            if present:
                pairs += present * count
                weighted += present * count * self._shares[label]
        classes[one] = _MIXED
        mixed[one] = larger
        return pairs, weighted

    def joining(self, left_keys: Array, right_keys: Array, is_match: Array) -> tuple[Array, Array]:
        """Count, for each merge made so far, the given pairs of items that it put into one cluster.

        Pair i is the items with the keys `left_keys[i]` and `right_keys[i]`. The second result
        counts only the pairs for which `is_match` holds.
        """
        keys = self._keys
        count = len(self._absorbed)
        one = np.minimum(keys.searchsorted(left_keys), len(keys) - 1)
        other = np.minimum(keys.searchsorted(right_keys), len(keys) - 1)
        in_forest = (keys[one] == left_keys) & (keys[other] == right_keys)
        one = one[in_forest]
        other = other[in_forest]
        is_match = is_match[in_forest]
        parents = np.asarray(self._parents)
        times = np.full(len(keys), count)
        times[np.asarray(self._absorbed)] = np.arange(count)
        # Both ends climb, the one that was absorbed earlier first, until they meet or are roots.
        last = np.zeros(len(one), int)
        apart = (one != other) & (last < count)
        while apart.any():
            first = times[one] < times[other]
            last = np.where(apart, np.minimum(times[one], times[other]), last)
            one = np.where(apart & first, parents[one], one)
            other = np.where(apart & ~first, parents[other], other)
            apart = (one != other) & (last < count)
        joined = np.bincount(last, minlength=count + 1)[:count]
        matches = np.bincount(last[is_match], minlength=count + 1)[:count]
        return joined, matches


def _changes_from(*columns: Array) -> list[Any]:
    """Return the columns of `kruskal.MERGES` from `largest` on, with a value for each merge.

    `columns` are the sizes and sums of the two clusters that `merge_all` recorded at each merge.
    """
    size, other_size, a, other_a, squares, other_squares, shared, weighted = columns
    before = squares / np.maximum(a, 1) + other_squares / np.maximum(other_a, 1)
    precision = (squares + other_squares + 2 * shared) / np.maximum(a + other_a, 1) - before
    singletons = (size == 1).astype(int) + (other_size == 1)
    recall = 2 * weighted
    predicted = a * other_a
    return [size + other_size, singletons, precision, recall, predicted, shared]
