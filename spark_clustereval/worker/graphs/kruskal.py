"""What each merge changes, as the threshold falls through the links in Kruskal's order.

Below, n is the size of a cell, a that of its cluster and b that of its class.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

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
    whole_groups,
)

# The merged cluster's size, the singletons that it took in, and the changes in Σ n²/a, in Σ n²/b,
# in the pairs of one cluster, and in those of them that are of one class.
MERGES = (
    "score double, size long, singletons long, precision double, recall double, predicted long, "
    "shared long"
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
    for graph in map(read_graph, whole_groups(batches)):
        links, clusters = merging_links(graph), _Clusters(graph)
        for part in (links[each] for each in slices(len(links), _ROWS_A_BATCH)):
            changes = map(clusters.merge, graph.left[part].tolist(), graph.right[part].tolist())
            columns = [pa.array(column) for column in zip(*changes, strict=True)]
            yield pa.record_batch([pa.array(graph.scores[part]), *columns], list("abcdefg"))


class _Clusters:
    """A union-find structure that keeps each cluster's size, its a and its Σ n²."""

    def __init__(self, graph: Graph) -> None:
        self._classes = ClassCounts(graph)
        self._parents, self._sizes = list(range(len(graph.ids))), [1] * len(graph.ids)
        self._counted = (graph.class_sizes >= 0).astype(int).tolist()
        self._squares = (graph.class_sizes > 0).astype(int).tolist()

    def _root(self, item: int) -> int:
        parents = self._parents
        while parents[item] != item:
            parents[item] = parents[parents[item]]
            item = parents[item]
        return item

    def merge(self, left: int, right: int) -> tuple[int, int, float, float, int, int]:
        sizes, counted, squares = self._sizes, self._counted, self._squares
        one, other = self._root(left), self._root(right)
        if sizes[one] < sizes[other]:
            one, other = other, one
        shared, weighted = self._classes.merge(one, other)
        singletons = (sizes[one] == 1) + (sizes[other] == 1)
        predicted = counted[one] * counted[other]
        before = squares[one] / (counted[one] or 1) + squares[other] / (counted[other] or 1)
        self._parents[other] = one
        sizes[one] += sizes[other]
        counted[one] += counted[other]
        squares[one] += squares[other] + 2 * shared
        precision = squares[one] / (counted[one] or 1) - before
        return sizes[one], singletons, precision, 2 * weighted, predicted, shared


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
