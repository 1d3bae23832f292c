"""A graph of numbered items that is held in memory, and what is known of their classes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from spark_clustereval.worker.arrays import Array, run_starts
from spark_clustereval.worker.graphs.parts import Part

# Small components are solved together, about this many links at a time.
_LINKS_AT_ONCE = 100_000


class Graph(NamedTuple):
    """Items and the links between them. Each link is held once, and higher scores come first.

    `keys`, `classes` and `class_sizes` have an entry for each item. `left`, `right` and `scores`
    have one for each link, whose ends are positions in `keys`.
    """

    keys: Array
    left: Array
    right: Array
    scores: Array
    # A position in `labels`, or -1 for an item that shares its class with no other.
    classes: Array
    labels: pa.Array
    # 0 for an item that counts in no class, and -1 if it does not count in its cluster either.
    class_sizes: Array

    def split(self, roots: Array) -> Iterator[Graph]:
        """Yield graphs of a few whole components each, without the items that have no link.

        `roots` gives each item a number that names its component.
        """
        order = np.argsort(roots[self.left], kind="stable").astype(np.int32)
        starts = run_starts(roots[self.left[order]])
        numbers = np.empty(len(self.keys), np.int32)
        for links in np.split(order, starts[run_starts(starts // _LINKS_AT_ONCE)][1:]):
            if len(links):
                left = self.left[links]
                right = self.right[links]
                ends = np.sort(np.concatenate([left, right]))
                items = ends[np.diff(ends, prepend=-1) > 0]
                numbers[items] = np.arange(len(items))
                yield Graph(
                    keys=self.keys[items],
                    left=numbers[left],
                    right=numbers[right],
                    scores=self.scores[links],
                    classes=self.classes[items],
                    labels=self.labels,
                    class_sizes=self.class_sizes[items],
                )


def graph_of(part: Part, left: Array, right: Array, scores: Array) -> Graph:
    """Return the graph of the items in `part` and these links.

    If `part` has no labels, no item has a class.
    """
    if part.classes is None or part.class_sizes is None:
        zeros = np.zeros(len(part.keys), np.int32)
        return Graph(part.keys, left, right, scores, zeros - 1, pa.array([]), zeros)
    return Graph(part.keys, left, right, scores, part.classes, part.labels, part.class_sizes)


def whole_graph(part: Part) -> Graph:
    """Return the graph of all the links of a part. A repeated link keeps its highest score."""
    no_links = np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0)
    left, right, scores = map(np.concatenate, zip(no_links, *part.links(), strict=True))
    order = np.argsort(-scores, kind="stable")
    kept = order[firsts_of_pairs(left[order], right[order])]
    return graph_of(part, left[kept], right[kept], scores[kept])


def firsts_of_pairs(left: Array, right: Array) -> Array:
    """Return, in order, the position at which each pair first occurs, whichever way round."""
    pairs = np.minimum(left, right).astype(np.int64) << 32 | np.maximum(left, right)
    order = np.argsort(pairs)
    return np.sort(np.minimum.reduceat(order, run_starts(pairs[order])))


def adjacency(items: int, left: Array, right: Array) -> Any:
    """Return a sparse matrix in which each link holds its position, counted from 1."""
    from scipy.sparse import csr_matrix

    return csr_matrix((np.arange(1.0, len(left) + 1), (left, right)), shape=(items, items))


def components(items: int, left: Array, right: Array) -> Array:
    """Return the number of each item's connected component, counted from 0."""
    from scipy.sparse.csgraph import connected_components

    _, component = connected_components(adjacency(items, left, right), directed=False)
    return component


def first_of_each(groups: Array) -> Array:
    """Return the position at which each of the numbers 0, 1, 2, ... first occurs in `groups`."""
    firsts = np.empty(groups.max(initial=-1) + 1, np.intp)
    # Of several values for one place, the last is the one that stays.
    firsts[groups[::-1]] = np.arange(len(groups))[::-1]
    return firsts


def label_texts(graph: Graph) -> pa.Array:
    return graph.labels.cast(pa.string())


def sizes_of_classes(graph: Graph) -> Array:
    """Return the size of the class of each of `graph.labels`, or 1 if no item has the label."""
    labelled = graph.classes >= 0
    sizes = np.ones(len(graph.labels))
    sizes[graph.classes[labelled]] = graph.class_sizes[labelled]
    return sizes


class ClassCounts:
    """Counts the items of each class in clusters that grow by merging.

    A cluster goes by the number of one of its items, and begins as that item alone.
    """

    def __init__(self, graph: Graph, weights: Sequence[Any] | None = None) -> None:
        """Begin with each item in a cluster of its own.

        `weights` gives, for each class, the weight of a pair of its items. By default that is 1
        divided by the size of the class.
        """
        self._classes = graph.classes.tolist()
        self._weights = (1 / sizes_of_classes(graph)).tolist() if weights is None else weights
        self._counts: dict[int, dict[int, int]] = {}

    def _take(self, cluster: int) -> dict[int, int]:
        """Remove and return the number of items of each class in a cluster."""
        counts = self._counts.pop(cluster, None)
        if counts is not None:
            return counts
        label = self._classes[cluster]
        return {label: 1} if label >= 0 else {}

    def merge(self, cluster: int, other: int) -> tuple[int, Any]:
        """Merge `other` into `cluster`, and count the pairs of same-class items that this unites.

        The second result is the total weight of those pairs.
        """
        larger = self._take(cluster)
        smaller = self._take(other)
        if len(larger) < len(smaller):
            larger, smaller = smaller, larger
        pairs = 0
        weighted = 0.0
        for label, count in smaller.items():
            present = larger.get(label, 0)
            larger[label] = present + count
            pairs += present * count
            weighted += present * count * self._weights[label]
        self._counts[cluster] = larger
        return pairs, weighted
