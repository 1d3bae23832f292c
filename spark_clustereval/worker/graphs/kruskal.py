"""What each merge changes, as the threshold falls through the links in Kruskal's order.

Below, n is the size of a cell, a that of its cluster and b that of its class.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa

from spark_clustereval.worker.arrays import Array, slices
from spark_clustereval.worker.graphs.links import (
    ClassCounts,
    Graph,
    adjacency,
    components,
    ids_at,
    read_graph,
    sizes_of_classes,
    whole_groups,
)

# The merged cluster's size, the singletons that it took in, and the changes in Σ n²/a, in Σ n²/b,
# in the pairs of one cluster, and in those of them that are of one class.
MERGES = (
    "score double, size long, singletons long, precision double, recall double, predicted long, "
    "shared long"
)
# The same for a truth that is a sample, where each class has a weight w: the changes in Σ wn²/a,
# Σ wn²/b, Σ wn(a - 1) and Σ wn(n - 1), and in the first two with w/b in place of w.
SAMPLE_MERGES = (
    "score double, size long, singletons long, precision double, recall double, predicted double, "
    "shared double, precision_macro double, recall_macro double"
)
# At one threshold, how far a class's Σ n²/a, Σ n² and Σ n(a - 1) are from those of singletons.
CLASS_SUMS = "step long, label string, precision double, squares double, predicted double"
_ROWS_A_BATCH = 100_000


def merging_links(graph: Graph) -> Array:
    """Return the positions of the links that join two clusters, highest score first."""
    from scipy.sparse.csgraph import minimum_spanning_tree

    forest = minimum_spanning_tree(adjacency(len(graph.ids), graph.left, graph.right))
    return np.sort(forest.data).astype(np.int64) - 1


def merges(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    return _changes(batches, _Clusters)


def sample_merges(
    batches: Iterable[pa.RecordBatch], weights: Mapping[str, float]
) -> Iterator[pa.RecordBatch]:
    return _changes(batches, lambda graph: _SampledClusters(graph, weights))


def _changes(
    batches: Iterable[pa.RecordBatch], singletons: Callable[[Graph], _Clusters | _SampledClusters]
) -> Iterator[pa.RecordBatch]:
    for graph in map(read_graph, whole_groups(batches)):
        links, clusters = merging_links(graph), singletons(graph)
        for part in (links[each] for each in slices(len(links), _ROWS_A_BATCH)):
            changes = map(clusters.merge, graph.left[part].tolist(), graph.right[part].tolist())
            columns = [pa.array(graph.scores[part]), *map(pa.array, zip(*changes, strict=True))]
            yield pa.record_batch(columns, [str(index) for index in range(len(columns))])


class _UnionFind:
    def __init__(self, items: int) -> None:
        self._parents, self._sizes = list(range(items)), [1] * items

    def _root(self, item: int) -> int:
        parents = self._parents
        while parents[item] != item:
            parents[item] = parents[parents[item]]
            item = parents[item]
        return item

    def join(self, left: int, right: int) -> tuple[int, int, int, int]:
        """Return the root that stays, the other, the new size, and how many were singletons."""
        sizes, one, other = self._sizes, self._root(left), self._root(right)
        if sizes[one] < sizes[other]:
            one, other = other, one
        singletons = (sizes[one] == 1) + (sizes[other] == 1)
        self._parents[other] = one
        sizes[one] += sizes[other]
        return one, other, sizes[one], singletons


class _Clusters:
    """Keeps each cluster's a and its Σ n²."""

    def __init__(self, graph: Graph) -> None:
        self._classes, self._forest = ClassCounts(graph), _UnionFind(len(graph.ids))
        self._counted = (graph.class_sizes >= 0).astype(int).tolist()
        self._squares = (graph.class_sizes > 0).astype(int).tolist()

    def merge(self, left: int, right: int) -> tuple[float, ...]:
        counted, squares = self._counted, self._squares
        one, other, size, singletons = self._forest.join(left, right)
        shared, weighted = self._classes.merge(one, other)
        predicted = counted[one] * counted[other]
        before = squares[one] / (counted[one] or 1) + squares[other] / (counted[other] or 1)
        counted[one] += counted[other]
        squares[one] += squares[other] + 2 * shared
        precision = squares[one] / (counted[one] or 1) - before
        return size, singletons, precision, 2 * weighted, predicted, shared


class _SampledClusters:
    """Keeps each cluster's a, and its Σ wn, Σ wn² and Σ wn²/b if it has a labelled item."""

    def __init__(self, graph: Graph, weights: Mapping[str, float]) -> None:
        names = ids_at(graph.labels, np.arange(len(graph.labels))).to_pylist()
        w, b = np.array([weights[name] for name in names]), sizes_of_classes(graph)
        self._classes = ClassCounts(graph, list(np.column_stack([w, w / b, w / b**2])))
        self._forest, self._sizes = _UnionFind(len(graph.ids)), [1] * len(graph.ids)
        alone = np.column_stack([w, w, w / b])
        labelled = np.flatnonzero(graph.classes >= 0)
        self._sums = dict(zip(labelled.tolist(), alone[graph.classes[labelled]], strict=True))

    def merge(self, left: int, right: int) -> tuple[float, ...]:
        one, other, size, singletons = self._forest.join(left, right)
        a, other_a, self._sizes[one] = self._sizes[one], self._sizes[other], size
        if one not in self._sums and other not in self._sums:
            return size, singletons, *[0.0] * 6
        ours, theirs = (self._sums.pop(root, np.zeros(3)) for root in (one, other))
        shared, recall, recall_macro = np.zeros(3) + 2 * self._classes.merge(one, other)[1]
        self._sums[one] = merged = ours + theirs + np.array([0, shared, recall])
        _, precision, precision_macro = merged / size - ours / a - theirs / other_a
        predicted = ours[0] * other_a + theirs[0] * a
        return size, singletons, precision, recall, predicted, shared, precision_macro, recall_macro


def class_sums(
    batches: Iterable[pa.RecordBatch], thresholds: Sequence[float]
) -> Iterator[pa.RecordBatch]:
    """Yield the sums of each labelled class at each threshold, for a truth that is a sample."""
    for graph in map(read_graph, whole_groups(batches)):
        labelled, kinds = np.flatnonzero(graph.classes >= 0), len(graph.labels)
        if not kinds:
            continue
        links = merging_links(graph)
        # Only the components that hold a labelled item matter.
        loosest = components(len(graph.ids), graph.left[links], graph.right[links])
        kept = np.isin(loosest, loosest[labelled])
        links, position = links[kept[graph.left[links]]], np.cumsum(kept) - 1
        for step, threshold in enumerate(thresholds):
            active = links[graph.scores[links] >= threshold]
            found = components(
                kept.sum(), position[graph.left[active]], position[graph.right[active]]
            )
            keys = found[position[labelled]].astype(np.int64) * kinds + graph.classes[labelled]
            cells, n = np.unique(keys, return_counts=True)
            a, classes = np.bincount(found)[cells // kinds], cells % kinds
            terms = n * n / a - n, n * n - n, n * (a - 1)
            sums = (pa.array(np.bincount(classes, term, kinds)) for term in terms)
            steps, labels = pa.array(np.full(kinds, step)), ids_at(graph.labels, np.arange(kinds))
            yield pa.record_batch([steps, labels, *sums], list("abcde"))
