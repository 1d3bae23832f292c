"""Components and spanning forests in memory that grows with the items, and not with the links."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from spark_clustereval.worker.arrays import Array, slices
from spark_clustereval.worker.graphs.graph import (
    adjacency,
    components,
    first_of_each,
    firsts_of_pairs,
)
from spark_clustereval.worker.graphs.parts import parts_of

ROOTS = "key long, root long"
_AT_ONCE = 2**19
# Links are sorted in memory up to this many. After that, only their forest is kept.
_SORTED_LINKS = 11_000_000


class Clusters:
    """A union-find that joins many links at a time. A cluster's root is its lowest item number."""

    def __init__(self, items: int) -> None:
        self._parents = np.arange(items, dtype=np.int32)
        self._numbers = np.empty(items, np.int32)

    def roots(self, items: Array | slice) -> Array:
        """Return the root of each item's cluster, and point these items straight at their roots."""
        roots = self._parents[items]
        above = self._parents[roots]
        while (above != roots).any():
            roots = above
            above = self._parents[roots]
        self._parents[items] = roots
        return roots

    def link(self, left: Array, right: Array, in_order: bool = False) -> Array:
        """Join the clusters at the ends of each link, and return the joining links' positions.

        With `in_order`, these are the links that join two clusters when taken one by one, and so
        form a spanning forest. Otherwise they are all links whose ends were apart before the call.
        """
        from scipy.sparse.csgraph import minimum_spanning_tree

        left = self.roots(left)
        right = self.roots(right)
        places = np.flatnonzero(left != right)
        if not len(places):
            return places
        # A graph of only the clusters that these links touch.
        ends = np.sort(np.concatenate([left[places], right[places]]))
        touched = ends[np.diff(ends, prepend=-1) > 0]
        self._numbers[touched] = np.arange(len(touched))
        left = self._numbers[left[places]]
        right = self._numbers[right[places]]
        if in_order:
            firsts = firsts_of_pairs(left, right)
            forest = minimum_spanning_tree(adjacency(len(touched), left[firsts], right[firsts]))
            firsts = firsts[np.sort(forest.data).astype(np.int64) - 1]
            places = places[firsts]
            left = left[firsts]
            right = right[firsts]
        component = components(len(touched), left, right)
        self._parents[touched] = touched[first_of_each(component)][component]
        return places


def spanning_forest(
    items: int, links: Iterable[tuple[Array, Array, Array]]
) -> tuple[Array, Array, Array, Array]:
    """Return `left`, `right` and `scores` of a maximum spanning forest, and each item's root.

    The forest's links come with the highest score first. `links` yields batches of the same three
    arrays. Whenever too many links are held, all but their forest are dropped.
    """
    held = [bytearray() for _ in range(3)]
    kinds = (np.int32, np.int32, np.float64)

    def reduced() -> tuple[Array, Array, Array, Array]:
        left, right, scores = map(np.frombuffer, held, kinds)
        order = np.argsort(scores)[::-1]
        clusters = Clusters(items)
        kept = [np.empty(0, np.int32)]
        for part in slices(len(order), _AT_ONCE):
            batch = order[part]
            joining = clusters.link(left[batch], right[batch], in_order=True)
            kept.append(batch[joining].astype(np.int32))
        order = np.concatenate(kept)
        return left[order], right[order], scores[order], clusters.roots(slice(None))

    for columns in links:
        for buffer, column in zip(held, columns, strict=True):
            buffer.extend(column.data)
        # The first buffer has 4 bytes for each link.
        if len(held[0]) > 4 * max(_SORTED_LINKS, 1.5 * items):
            held[:] = [bytearray(column.data) for column in reduced()[:3]]
    return reduced()


def component_roots(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Yield the `key` of each item that is linked to another, and its component's `root`.

    The root is the smallest key in the component. The batches are as the module `parts` describes.
    """
    for part in parts_of(batches):
        clusters = Clusters(len(part.keys))
        linked = np.zeros(len(part.keys), bool)
        for left, right, _ in part.links():
            clusters.link(left, right)
            linked[left] = True
            linked[right] = True
        for span in slices(len(linked), _AT_ONCE):
            items = np.flatnonzero(linked[span]) + span.start
            columns = part.keys[items], part.keys[clusters.roots(items)]
            yield pa.record_batch(list(map(pa.array, columns)), ["key", "root"])
