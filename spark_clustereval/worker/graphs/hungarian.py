"""The heaviest matching of a large sparse graph, by the Hungarian method on many paths at once.

SciPy's sparse solver takes time for every node on each path that it finds, which is quadratic.

Each node has a price, and an edge's slack is its cost less the prices of its ends. An edge without
slack is tight. Each round finds a largest matching among the tight edges, and then changes the
prices so that more edges become tight, until every node is matched.
"""

from __future__ import annotations

import numpy as np

from spark_clustereval.worker.arrays import Array


def heaviest_partners(rows: Array, columns: Array, weights: Array) -> Array:
    """Return the column that each row is matched with, or a number past the columns for none.

    Edge i joins `rows[i]` with `columns[i]`, and has the whole number `weights[i]` as its weight.
    """
    height = int(rows.max()) + 1
    width = int(columns.max()) + 1
    size = height + width
    # Beside the graph stands its mirror image, and a node that stays unmatched takes its own image.
    # Every node then has a partner, so that prices alone prove a matching to be the best.
    left = np.concatenate([rows, height + columns, np.arange(size)])
    right = np.concatenate([columns, width + rows, width + np.arange(height), np.arange(width)])
    slack = np.concatenate([-weights, -weights, np.zeros(size)])
    cheapest = np.zeros(size)
    np.minimum.at(cheapest, left, slack)
    slack -= cheapest[left]
    turn = 0
    while True:
        tight = np.flatnonzero(slack == 0)
        matched = tight[_largest_matching(left[tight], right[tight], size)]
        if len(matched) == size:
            return right[matched[np.argsort(left[matched])]][:height]
        # From either side in turn, which takes fewer rounds than from one.
        tails, heads = (left, right) if turn % 2 else (right, left)
        slack += _price_changes(tails, heads, slack, matched, size)
        turn += 1


def _largest_matching(left: Array, right: Array, size: int) -> Array:
    """Tell for each edge whether it is in a largest matching of `size` nodes a side."""
    from scipy.sparse import csr_matrix
    from scipy.sparse.csgraph import maximum_flow

    nodes = np.arange(size)
    source = 2 * size
    sink = 2 * size + 1
    tails = np.concatenate([left, np.full(size, source), size + nodes]).astype(np.int32)
    heads = np.concatenate([size + right, nodes, np.full(size, sink)]).astype(np.int32)
    graph = csr_matrix((np.ones(len(tails), np.int32), (tails, heads)), (sink + 1, sink + 1))
    flow = maximum_flow(graph, source, sink, method="dinic").flow
    return np.asarray(flow[left, size + right]).ravel() > 0


def _price_changes(tails: Array, heads: Array, slack: Array, matched: Array, size: int) -> Array:
    """Return each edge's change of slack that makes the shortest paths from unmatched nodes tight.

    Edge i runs from `tails[i]` to `heads[i]`. `matched` holds the positions of the matched edges.
    """
    from scipy.sparse import csr_matrix
    from scipy.sparse.csgraph import dijkstra

    # A path that reaches a matched node goes on from its partner, so the two count as one.
    reached = size + np.arange(size)
    reached[heads[matched]] = tails[matched]
    ends = reached[heads]
    graph = csr_matrix((slack, (tails, ends)), (2 * size, 2 * size))
    free = np.setdiff1d(np.arange(size), tails[matched])
    lengths = dijkstra(graph, indices=free, min_only=True)
    lengths = np.minimum(lengths, lengths[np.isfinite(lengths)].max())
    return lengths[tails] - lengths[ends]
