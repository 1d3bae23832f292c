"""The links whose removal splits a component, and what that does to BCubed.

Below, n is the size of a cell, a that of its cluster and b that of its class.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from spark_clustereval.worker.arrays import Array, slices
from spark_clustereval.worker.graphs.links import (
    ClassCounts,
    Graph,
    adjacency,
    components,
    first_of_each,
    whole_graph,
)
from spark_clustereval.worker.graphs.parts import parts_of

# The last two are the changes in Σ n²/a and in Σ n²/b.
BRIDGES = (
    "key_l long, key_r long, score double, size_l long, size_r long, precision double, "
    "recall double"
)
_ROWS_A_BATCH = 100_000


def bridges(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for graph in map(whole_graph, parts_of(batches)):
        if not len(graph.left):
            continue
        below, above, scores, *numbers = bridges_of(graph)
        for part in slices(len(below), _ROWS_A_BATCH):
            ends = (pa.array(graph.keys[each[part]]) for each in (below, above))
            values = (pa.array(each[part], from_pandas=True) for each in (scores, *numbers))
            yield pa.record_batch([*ends, *values], list("abcdefg"))


def bridges_of(graph: Graph) -> tuple[Array, ...]:
    """Return the columns of `BRIDGES`, with the items by their numbers.

    Each link outside a spanning tree marks both of its ends with one random number. The marks of a
    subtree cancel if no such link leaves it, and otherwise once in 2^63 times.
    """
    items = len(graph.keys)
    left = graph.left
    right = graph.right
    component = components(items, left, right)
    roots = first_of_each(component)
    order, parents = _spanning_forest(graph, roots)
    in_tree = (parents[left] == right) | (parents[right] == left)
    marks = np.zeros(items, np.int64)
    drawn = np.random.default_rng(0).integers(0, 2**63, len(left))
    for ends in (left, right):
        np.bitwise_xor.at(marks, ends[~in_tree], drawn[~in_tree])

    # Each of these is a sum over an item's subtree: its items, its a, Σ n² and Σ n²/b of the
    # subtree as a cluster, and over its items the n and n/b that they have in the whole component.
    credited = graph.class_sizes > 0
    shares = np.divide(1, graph.class_sizes, out=np.zeros(items), where=credited)
    keys = component.astype(np.int64) * (len(graph.labels) + 1) + graph.classes + 1
    _, cell, counts = np.unique(keys, return_inverse=True, return_counts=True)
    n = np.where(graph.classes >= 0, counts[cell], credited)
    starts = marks, np.ones(items, int), graph.class_sizes >= 0, credited, shares, n, n * shares
    mark, *sums = (each.tolist() for each in starts)
    classes = ClassCounts(graph)
    for item, parent in zip(order[::-1].tolist(), parents[order[::-1]].tolist(), strict=True):
        mark[parent] ^= mark[item]
        for each in sums:
            each[parent] += each[item]
        pairs, weighted = classes.merge(parent, item)
        sums[2][parent] += 2 * pairs
        sums[3][parent] += 2 * weighted

    links = np.flatnonzero(in_tree)
    below = np.where(parents[left[links]] == right[links], left[links], right[links])
    is_bridge = np.array(mark)[below] == 0
    links = links[is_bridge]
    below = below[is_bridge]
    size, a, squares, recall, overlap, weighted_overlap = (np.array(s, float) for s in sums)
    whole = roots[component[below]]
    rest = squares[whole] - 2 * overlap[below] + squares[below]
    precision = rest / np.maximum(a[whole] - a[below], 1) + squares[below] / np.maximum(a[below], 1)
    precision -= squares[whole] / np.maximum(a[whole], 1)
    sizes = size[below].astype(np.int64), (size[whole] - size[below]).astype(np.int64)
    lost = 2 * (recall[below] - weighted_overlap[below])
    return below, parents[below], graph.scores[links], *sizes, precision, lost


def _spanning_forest(graph: Graph, roots: Array) -> tuple[Array, Array]:
    """Return the items other than the roots, parents first, and every item's parent."""
    from scipy.sparse.csgraph import breadth_first_order

    # One further item ties the components together, so that one search visits them all.
    top = len(graph.keys)
    left = np.append(graph.left, roots)
    right = np.append(graph.right, np.full(len(roots), top))
    order, parents = breadth_first_order(adjacency(top + 1, left, right), top, directed=False)
    return order[1 + len(roots) :], parents[:top]
