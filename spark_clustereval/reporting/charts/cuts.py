"""Which links of a drawn cluster must be cut to part it where it is weakest."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from spark_clustereval.worker.arrays import Array


def weakest_side(count: int, links: Sequence[tuple[int, int, float]]) -> Array | None:
    """Return which of `count` records are on the smaller side of the cluster's weakest place.

    A link is the positions of two records, and their closeness. The weakest place is where the
    cluster first falls apart as the threshold rises. With tied scores there are several, and the
    one that the fewest links cross is taken. The result is None if the records are apart already.
    """
    parts = np.arange(count)
    for closeness in sorted({closeness for _, _, closeness in links}, reverse=True):
        joined = parts.copy()
        for one, other, its_closeness in links:
            if its_closeness == closeness:
                joined[joined == joined[other]] = joined[one]
        if len(set(joined)) == 1:
            side = _fewest_crossing(parts, links)
            return side if 2 * side.sum() <= count else ~side
        parts = joined
    return None


def _fewest_crossing(parts: Array, links: Sequence[tuple[int, int, float]]) -> Array:
    """Return the records of those parts that the fewest links tie to the other parts.

    This is Stoer and Wagner's minimum cut. Each round orders the parts by how tightly they are tied
    to the earlier ones, tries to cut off the last, and then merges the last two.
    """
    parts = parts.copy()
    sides = []
    while len(left := set(parts.tolist())) > 1:
        ties = np.zeros((len(parts), len(parts)))
        for one, other, _ in links:
            ties[parts[one], parts[other]] += 1
        ties += ties.T
        order: list[int] = []
        while left:
            to_earlier = ties[order].sum(axis=0)
            order.append(max(sorted(left), key=to_earlier.__getitem__))
            left.remove(order[-1])
        side = parts == order[-1]
        sides.append((ties[order[-1], order[:-1]].sum(), side))
        parts[side] = order[-2]
    _, side = min(sides, key=lambda cut: cut[0])
    return side
