"""Bridges, the links whose removal splits a component, and what removing one does to BCubed.

Below, n is the size of a cell, a that of its cluster and b that of its class. Summed over the
cells, n²/a is the items' total BCubed precision, and n²/b their total recall.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from spark_clustereval.worker.arrays import Array, slices
from spark_clustereval.worker.graphs.graph import (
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


class _SubtreeSums(NamedTuple):
    """Sums over the subtree under each item of a spanning forest, the item included."""

    # The items, and the items that count in a cluster's size.
    size: Array
    a: Array
    # Σ n² and Σ n²/b of the subtree, taken as a cluster.
    squares: Array
    recall: Array
    # The sums over its items of the n and the n/b that they have in the whole component.
    overlap: Array
    weighted_overlap: Array


def bridges(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Yield a row of the schema `BRIDGES` for each link whose removal would split its component.

    The batches hold items and links, as the module `parts` describes them.
    """
    for graph in map(whole_graph, parts_of(batches)):
        if not len(graph.left):
            continue
        below, above, *numbers = bridges_of(graph)
        for part in slices(len(below), _ROWS_A_BATCH):
            ends = [pa.array(graph.keys[items[part]]) for items in (below, above)]
            values = [pa.array(column[part], from_pandas=True) for column in numbers]
            yield pa.record_batch([*ends, *values], list("abcdefg"))


def bridges_of(graph: Graph) -> tuple[Array, ...]:
    """Return the columns of `BRIDGES`, with the items' positions in place of their keys.

    A link of a spanning tree is a bridge if no other link leaves the subtree below it. Each link
    outside the tree marks both of its ends with one random number. Combined by exclusive or, the
    marks of a subtree cancel if no such link leaves it, and otherwise once in 2^63 times.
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

    subtree_marks, sums = _subtree_sums(graph, component, order, parents, marks)
    links = np.flatnonzero(in_tree)
    below = np.where(parents[left[links]] == right[links], left[links], right[links])
    is_bridge = subtree_marks[below] == 0
    links = links[is_bridge]
    below = below[is_bridge]

    # Removing a bridge leaves the subtree below it, and the rest of its component.
    size, a, squares, recall, overlap, weighted_overlap = sums
    whole = roots[component[below]]
    rest = squares[whole] - 2 * overlap[below] + squares[below]
    precision = rest / np.maximum(a[whole] - a[below], 1) + squares[below] / np.maximum(a[below], 1)
    precision -= squares[whole] / np.maximum(a[whole], 1)
    size_below = size[below].astype(np.int64)
    size_above = (size[whole] - size[below]).astype(np.int64)
    lost = 2 * (recall[below] - weighted_overlap[below])
    return below, parents[below], graph.scores[links], size_below, size_above, precision, lost


def _subtree_sums(
    graph: Graph, component: Array, order: Array, parents: Array, marks: Array
) -> tuple[Array, _SubtreeSums]:
    """Return, for the subtree under each item, the exclusive or of its `marks` and its sums.

    `marks` are the random numbers of `bridges_of`. `order` and `parents` are the results of
    `_spanning_forest`.
    """
    items = len(graph.keys)
    credited = graph.class_sizes > 0
    shares = np.divide(1, graph.class_sizes, out=np.zeros(items), where=credited)
    keys = component.astype(np.int64) * (len(graph.labels) + 1) + graph.classes + 1
    _, cell, counts = np.unique(keys, return_inverse=True, return_counts=True)
    n = np.where(graph.classes >= 0, counts[cell], credited)
    # The loop below is much faster on lists than on arrays.
    subtree_marks = marks.tolist()
    size = [1] * items
    a = (graph.class_sizes >= 0).tolist()
    squares = credited.tolist()
    recall = shares.tolist()
    sums = [size, a, squares, recall, n.tolist(), (n * shares).tolist()]
    classes = ClassCounts(graph)
    for item, parent in zip(order[::-1].tolist(), parents[order[::-1]].tolist(), strict=True):
        subtree_marks[parent] ^= subtree_marks[item]
        for totals in sums:
            totals[parent] += totals[item]
        pairs, weighted = classes.merge(parent, item)
        squares[parent] += 2 * pairs
        recall[parent] += 2 * weighted
    arrays = [np.array(totals, float) for totals in sums]
    return np.array(subtree_marks), _SubtreeSums(*arrays)


def _spanning_forest(graph: Graph, roots: Array) -> tuple[Array, Array]:
    """Search the graph breadth first from `roots`, which has one item of each component.

    Return the other items in an order that puts parents first, and every item's parent.
    """
    from scipy.sparse.csgraph import breadth_first_order

    # One further item ties the components together, so that one search visits them all.
    top = len(graph.keys)
    left = np.append(graph.left, roots)
    right = np.append(graph.right, np.full(len(roots), top))
    order, parents = breadth_first_order(adjacency(top + 1, left, right), top, directed=False)
    return order[1 + len(roots) :], parents[:top]
