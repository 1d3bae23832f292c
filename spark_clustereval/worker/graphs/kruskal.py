"""What each merge changes, as the threshold falls through the links in Kruskal's order.

Below, n is the size of a cell, a that of its cluster and b that of its class.
"""

from __future__ import annotations

from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from spark_clustereval.worker.arrays import Array, run_starts, slices
from spark_clustereval.worker.graphs.forests import spanning_forest
from spark_clustereval.worker.graphs.links import (
    ClassCounts,
    Graph,
    components,
    graph_of,
    label_texts,
    sizes_of_classes,
)
from spark_clustereval.worker.graphs.parts import Part, parts_of

# A row sums up some merges of one score: their number, the size of the largest merged cluster, the
# singletons that they took in, and the changes in Σ n²/a, in Σ n²/b, in the pairs of one cluster,
# and in those of them that are of one class.
# A row with `faults` has no merge: it says that a task met bad rows, and solved nothing.
MERGES = (
    "score double, faults long, merges long, largest long, singletons long, precision double, "
    "recall double, predicted long, shared long"
)
# The same with judged pairs: how many of them a merge joins, and how many of those are a match.
JUDGED_MERGES = f"{MERGES}, joined long, joined_matches long"
# The same for a truth that is a sample, where each class has a weight w: the changes in Σ wn²/a,
# Σ wn²/b, Σ wn(a - 1) and Σ wn(n - 1), and in the first two with w/b in place of w.
SAMPLE_MERGES = (
    "score double, faults long, merges long, largest long, singletons long, precision double, "
    "recall double, predicted double, shared double, precision_macro double, recall_macro double"
)
# At one threshold, how far a class's Σ n²/a, Σ n² and Σ n(a - 1) are from those of singletons.
CLASS_SUMS = "step long, label string, precision double, squares double, predicted double"
_ROWS_A_BATCH = 100_000
_NO_CLASS = -1
_MIXED = -2


class Judged(NamedTuple):
    left: Array
    right: Array
    is_match: Array


def merges(
    batches: Iterable[pa.RecordBatch], cutoff: float, judged: Judged | None = None
) -> Iterator[pa.RecordBatch]:
    schema = MERGES if judged is None else JUDGED_MERGES
    return _changes(batches, cutoff, lambda forest: _exact_changes(forest, judged), schema)


def sample_merges(
    batches: Iterable[pa.RecordBatch], cutoff: float, weights: Mapping[str, float]
) -> Iterator[pa.RecordBatch]:
    def changes(forest: Graph) -> Iterator[Sequence[Any]]:
        clusters = _SampledClusters(forest, weights)
        for part in slices(len(forest.left), _ROWS_A_BATCH):
            rows = map(clusters.merge, forest.left[part].tolist(), forest.right[part].tolist())
            yield list(zip(*rows, strict=True))

    return _changes(batches, cutoff, changes, SAMPLE_MERGES)


def _forests(batches: Iterable[pa.RecordBatch], cutoff: float) -> Iterator[Graph | None]:
    """Yield the spanning forests of a few components at a time, or None for a part with faults."""

    def split(part: Part) -> list[Graph | None]:
        left, right, scores, roots = spanning_forest(len(part.keys), part.links(cutoff))
        return [None] if part.faults else [*graph_of(part, left, right, scores).split(roots)]

    # In this way, the whole part is freed before the merges need their memory.
    for forests in map(split, parts_of(batches)):
        while forests:
            yield forests.pop()


def _changes(
    batches: Iterable[pa.RecordBatch],
    cutoff: float,
    changes: Callable[[Graph], Iterable[Sequence[Any]]],
    schema: str,
) -> Iterator[pa.RecordBatch]:
    """`changes` gives each merge's columns from `largest` on, for `_ROWS_A_BATCH` at a time."""
    kinds = [pa.int64() if "long" in field else pa.float64() for field in schema.split(",")]

    def batch(*columns: Any) -> pa.RecordBatch:
        arrays = [pa.array(np.asarray(c)).cast(k) for c, k in zip(columns, kinds, strict=True)]
        return pa.record_batch(arrays, list(map(str, range(len(kinds)))))

    for forest in _forests(batches, cutoff):
        if forest is None:
            yield batch([np.inf], [1], *[[0]] * (len(kinds) - 2))
            continue
        parts = slices(len(forest.left), _ROWS_A_BATCH)
        for part, columns in zip(parts, changes(forest), strict=True):
            yield batch(*_by_score(forest.scores[part], *map(np.asarray, columns)))


def _by_score(scores: Array, sizes: Array, *changes: Array) -> list[Array]:
    """Sum up the merges of each score, and return the columns of `MERGES`.

    The rows of one score later meet in one task, and a matcher of rules has only a few scores.
    """
    order = np.argsort(scores)
    starts = run_starts(scores[order])
    return [
        scores[order[starts]],
        np.zeros(len(starts), int),
        np.diff(starts, append=len(order)),
        np.maximum.reduceat(sizes[order], starts),
        *(np.add.reduceat(change[order], starts) for change in changes),
    ]


def _exact_changes(forest: Graph, judged: Judged | None) -> Iterator[Sequence[Any]]:
    clusters = _Clusters(forest)
    found: Iterable[Sequence[Any]] = (
        clusters.merge_all(forest.left[part].tolist(), forest.right[part].tolist())
        for part in slices(len(forest.left), _ROWS_A_BATCH)
    )
    if judged is None:
        yield from found
        return
    # Which merge joins a pair is known only once all of them are done.
    found = list(found)
    counts = clusters.joining(judged)
    for part, columns in zip(slices(len(forest.left), _ROWS_A_BATCH), found, strict=True):
        yield [*columns, *(each[part] for each in counts)]


class _UnionFind:
    def __init__(self, items: int) -> None:
        self._parents = array("i", range(items))
        self._sizes = array("i", [1]) * items

    def _root(self, item: int) -> int:
        parents = self._parents
        while parents[item] != item:
            parents[item] = parents[parents[item]]
            item = parents[item]
        return item

    def join(self, left: int, right: int) -> tuple[int, int, int, int]:
        """Return the root that stays, the other, the new size, and how many were singletons."""
        sizes = self._sizes
        one = self._root(left)
        other = self._root(right)
        if sizes[one] < sizes[other]:
            one, other = other, one
        singletons = (sizes[one] == 1) + (sizes[other] == 1)
        self._parents[other] = one
        sizes[one] += sizes[other]
        return one, other, sizes[one], singletons


class _Clusters:
    """Keeps each cluster's a, its Σ n² and its classes, in arrays that millions of items fit."""

    def __init__(self, forest: Graph) -> None:
        def compact(values: Array, kind: str = "i") -> Any:
            found = array(kind)
            found.frombytes(np.ascontiguousarray(values, kind).data.cast("B"))
            return found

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
        """Make the merges in order, and return the columns of `MERGES` from `largest` on."""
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
            while (above := parents[one]) != one:
                one = above
            while (above := parents[other]) != other:
                other = above
            size = sizes[one]
            other_size = sizes[other]
            if size < other_size:
                one, other, size, other_size = other, one, other_size, size
            label = classes[one]
            if label == classes[other] and label >= 0:
                shared = counts[one] * counts[other]
                weighted = shared * shares[label]
                counts[one] += counts[other]
            else:
                shared, weighted = self._mix(one, other)
            a = counted[one]
            b = counted[other]
            ours = squares[one]
            theirs = squares[other]
            parents[other] = one
            sizes[one] = size + other_size
            counted[one] = a + b
            squares[one] = ours + theirs + 2 * shared
            absorbed.append(other)
            rows += size, other_size, a, b, ours, theirs, shared, weighted
        return _changes_from(*np.array(rows, float).reshape(-1, 8).T)

    def _mix(self, one: int, other: int) -> tuple[int, float]:
        """Count the pairs of one class that a merge joins, plainly and by 1 over its size."""
        classes = self._classes
        counts = self._counts
        mixed = self._mixed
        if classes[other] == _NO_CLASS:
            return 0, 0.0
        smaller = mixed[other] or {classes[other]: counts[other]}
        mixed[other] = None
        larger = mixed[one] or ({classes[one]: counts[one]} if classes[one] >= 0 else {})
        if len(larger) < len(smaller):
            larger, smaller = smaller, larger
        pairs = 0
        weighted = 0.0
        for label, count in smaller.items():
            there = larger.get(label, 0)
            larger[label] = there + count
            if there:
                pairs += there * count
                weighted += there * count * self._shares[label]
        classes[one] = _MIXED
        mixed[one] = larger
        return pairs, weighted

    def joining(self, judged: Judged) -> tuple[Array, Array]:
        """Count the judged pairs that each merge joined, and the matches among them."""
        keys = self._keys
        count = len(self._absorbed)
        ends = [np.minimum(keys.searchsorted(each), len(keys) - 1) for each in judged[:2]]
        here = (keys[ends[0]] == judged.left) & (keys[ends[1]] == judged.right)
        one = ends[0][here]
        other = ends[1][here]
        is_match = judged.is_match[here]
        parents = np.asarray(self._parents)
        times = np.full(len(keys), count)
        times[np.asarray(self._absorbed)] = np.arange(count)
        # Both ends climb, the one that was absorbed earlier first, until they meet or are roots.
        last = np.zeros(len(one), int)
        while (apart := (one != other) & (last < count)).any():
            first = times[one] < times[other]
            last = np.where(apart, np.minimum(times[one], times[other]), last)
            one = np.where(apart & first, parents[one], one)
            other = np.where(apart & ~first, parents[other], other)
        joined, matches = (
            np.bincount(each, minlength=count + 1)[:count] for each in (last, last[is_match])
        )
        return joined, matches


def _changes_from(*columns: Array) -> list[Any]:
    size, other_size, a, b, ours, theirs, shared, weighted = columns
    before = ours / np.maximum(a, 1) + theirs / np.maximum(b, 1)
    precision = (ours + theirs + 2 * shared) / np.maximum(a + b, 1) - before
    return [
        size + other_size,
        1 * (size == 1) + (other_size == 1),
        precision,
        2 * weighted,
        a * b,
        shared,
    ]


class _SampledClusters:
    """Keeps each cluster's a, and its Σ wn, Σ wn² and Σ wn²/b if it has a labelled item."""

    def __init__(self, graph: Graph, weights: Mapping[str, float]) -> None:
        names = label_texts(graph).to_pylist()
        w = np.array([weights[name] for name in names])
        b = sizes_of_classes(graph)
        self._classes = ClassCounts(graph, list(np.column_stack([w, w / b, w / b**2])))
        self._forest = _UnionFind(len(graph.keys))
        self._counted = array("i", (graph.class_sizes >= 0).astype("i").tobytes())
        alone = np.column_stack([w, w, w / b])
        labelled = np.flatnonzero(graph.classes >= 0)
        self._sums = dict(zip(labelled.tolist(), alone[graph.classes[labelled]], strict=True))

    def merge(self, left: int, right: int) -> tuple[float, ...]:
        one, other, size, singletons = self._forest.join(left, right)
        a = self._counted[one]
        other_a = self._counted[other]
        self._counted[one] += other_a
        if one not in self._sums and other not in self._sums:
            return size, singletons, *[0.0] * 6
        ours, theirs = (self._sums.pop(root, np.zeros(3)) for root in (one, other))
        shared, recall, recall_macro = np.zeros(3) + 2 * self._classes.merge(one, other)[1]
        self._sums[one] = merged = ours + theirs + np.array([0, shared, recall])
        _, precision, precision_macro = (
            merged / (a + other_a) - ours / (a or 1) - theirs / (other_a or 1)
        )
        predicted = ours[0] * other_a + theirs[0] * a
        return size, singletons, precision, recall, predicted, shared, precision_macro, recall_macro


def class_sums(
    batches: Iterable[pa.RecordBatch], thresholds: Sequence[float]
) -> Iterator[pa.RecordBatch]:
    """Yield the sums of each labelled class at each threshold, for a truth that is a sample."""
    for graph in filter(None, _forests(batches, min(thresholds))):
        labelled = np.flatnonzero(graph.classes >= 0)
        kinds = len(graph.labels)
        if not len(labelled):
            continue
        # Only the components that hold a labelled item matter.
        loosest = components(len(graph.keys), graph.left, graph.right)
        kept = np.isin(loosest, loosest[labelled])
        links = np.flatnonzero(kept[graph.left])
        position = np.cumsum(kept) - 1
        counted = graph.class_sizes[kept] >= 0
        for step, threshold in enumerate(thresholds):
            active = links[graph.scores[links] >= threshold]
            found = components(
                kept.sum(), position[graph.left[active]], position[graph.right[active]]
            )
            keys = found[position[labelled]].astype(np.int64) * kinds + graph.classes[labelled]
            cells, n = np.unique(keys, return_counts=True)
            a = np.bincount(found, counted)[cells // kinds]
            classes = cells % kinds
            terms = n * n / a - n, n * n - n, n * (a - 1)
            present = np.unique(classes)
            sums = (pa.array(np.bincount(classes, term)[present]) for term in terms)
            steps = pa.array(np.full(len(present), step))
            labels = label_texts(graph).take(present)
            yield pa.record_batch([steps, labels, *sums], list("abcde"))
