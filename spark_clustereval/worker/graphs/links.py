"""Reading links from Arrow as a graph of numbered items, whole groups at a time."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from spark_clustereval.worker.arrays import Array, run_starts, slices

# Small groups are solved together, about this many links at a time.
_LINKS_AT_ONCE = 250_000


class Graph(NamedTuple):
    """Holds each link once, highest score first, and what is known of each linked item."""

    ids: pa.Array
    left: Array
    right: Array
    scores: Array
    # A position in `labels`, or -1 for an item that shares its class with no other.
    classes: Array
    labels: pa.Array
    # 0 for an item that counts in no class, and -1 if it does not count in its cluster either.
    class_sizes: Array


def whole_groups(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    """Gather batches that are sorted by `group` into tables that cut no group."""
    held: list[pa.RecordBatch] = []
    rows = 0
    for batch in batches:
        rows += len(batch)
        if rows >= _LINKS_AT_ONCE and len(batch):
            cut = int(run_starts(batch["group"].to_numpy(zero_copy_only=False))[-1])
            if cut:
                yield pa.Table.from_batches([*held, batch[:cut]])
                held, batch, rows = [], batch[cut:], len(batch) - cut
        held.append(batch)
    if rows:
        yield pa.Table.from_batches(held)


def numbered(*columns: pa.ChunkedArray) -> tuple[Array, pa.Array]:
    """Number the values of the columns, one column after the other. A null gets -1."""
    joined = pa.chunked_array([chunk for column in columns for chunk in column.chunks])
    if pa.types.is_string(joined.type):
        joined = joined.cast(pa.large_string())
    encoded = joined.combine_chunks().dictionary_encode()
    return encoded.indices.fill_null(-1).to_numpy(), encoded.dictionary


def read_graph(table: pa.Table) -> Graph:
    ends, ids = numbered(table["id_l"], table["id_r"])
    classes, sizes, labels = np.full(len(ids), -1), np.zeros(len(ids)), pa.array([])
    if "label_l" in table.column_names:
        classes[ends], labels = numbered(table["label_l"], table["label_r"])
        sizes[ends] = np.concatenate([table[f"size_{end}"].to_numpy() for end in "lr"])
    left, right = np.sort(ends.reshape(2, -1), axis=0)
    scores = table["score"].to_numpy()
    order = np.argsort(-scores, kind="stable")
    _, firsts = np.unique((left.astype(np.int64) * len(ids) + right)[order], return_index=True)
    kept = order[np.sort(firsts)]
    return Graph(ids, left[kept], right[kept], scores[kept], classes, labels, sizes)


def adjacency(items: int, left: Array, right: Array) -> Any:
    """Return a sparse matrix in which each link holds its position, counted from 1."""
    from scipy.sparse import csr_matrix

    return csr_matrix((np.arange(1.0, len(left) + 1), (left, right)), shape=(items, items))


def components(items: int, left: Array, right: Array) -> Array:
    from scipy.sparse.csgraph import connected_components

    return connected_components(adjacency(items, left, right), directed=False)[1]


def first_of_each(groups: Array) -> Array:
    """Return the first item of each group, for groups that are numbered from 0."""
    return np.unique(groups, return_index=True)[1]


def ids_at(ids: pa.Array, positions: Array) -> pa.Array:
    """Return ids or labels as text, the one type in which they travel back."""
    return ids.take(pa.array(positions)).cast(pa.string())


def component_roots(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Yield each linked item with one item of its connected component."""
    for graph in map(read_graph, whole_groups(batches)):
        found = components(len(graph.ids), graph.left, graph.right)
        items, roots = np.arange(len(found)), first_of_each(found)[found]
        for part in slices(len(found), _LINKS_AT_ONCE):
            yield pa.record_batch(
                [ids_at(graph.ids, items[part]), ids_at(graph.ids, roots[part])], ["id", "root"]
            )


def sizes_of_classes(graph: Graph) -> Array:
    labelled, sizes = graph.classes >= 0, np.ones(len(graph.labels))
    sizes[graph.classes[labelled]] = graph.class_sizes[labelled]
    return sizes


class ClassCounts:
    """Counts the items of each class in clusters that grow by merging.

    A cluster goes by the number of one of its items, and begins as that item alone.
    """

    def __init__(self, graph: Graph, weights: Sequence[Any] | None = None) -> None:
        """Take what a pair of each class weighs: by default, 1 over the size of the class."""
        self._classes = graph.classes.tolist()
        self._weights = (1 / sizes_of_classes(graph)).tolist() if weights is None else weights
        self._counts: dict[int, dict[int, int]] = {}

    def _take(self, cluster: int) -> dict[int, int]:
        counts, own = self._counts.pop(cluster, None), self._classes[cluster]
        return counts if counts is not None else {own: 1} if own >= 0 else {}

    def merge(self, cluster: int, other: int) -> tuple[int, Any]:
        """Put `other` into `cluster`, and count the pairs of one class that this joins.

        The second result is the total weight of those pairs.
        """
        larger, smaller = self._take(cluster), self._take(other)
        if len(larger) < len(smaller):
            larger, smaller = smaller, larger
        pairs, weighted = 0, 0.0
        for label, count in smaller.items():
            there = larger.get(label, 0)
            larger[label] = there + count
            pairs += there * count
            weighted += there * count * self._weights[label]
        self._counts[cluster] = larger
        return pairs, weighted
