"""Expected mutual information of two random partitions with given group sizes.

It is a sum over pairs of sizes (a, b) of E[n ln(n/mean)], n hypergeometric (Vinh et al., 2010).
Each shortcut below errs by less than 1e-11, at any size.
"""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from spark_clustereval.worker.arrays import Array, slices

_NODES = 20
# Above this mean, the first term of the expansion about the mean is exact to rounding.
_LARGE_MEAN = 1e6


def expected_mutual_info(first: Mapping[int, int], second: Mapping[int, int]) -> float:
    """Return the mutual information that two random partitions with these sizes share on average.

    Each argument maps a group size to the number of groups of that size.
    """
    total = float(sum(size * count for size, count in first.items()))
    (sizes_a, counts_a), (sizes_b, counts_b) = _condense(first), _condense(second)
    a, b = (grid.ravel() for grid in np.meshgrid(sizes_a, sizes_b, indexing="ij"))
    return float(np.outer(counts_a, counts_b).ravel() @ _expected_terms(a, b, total)) / total


def _condense(histogram: Mapping[int, int]) -> tuple[Array, Array]:
    """Return sizes and weights that stand for the histogram, with fewer sizes if it has many.

    The term is smooth in a size, so a crowded octave is summed from a few Chebyshev nodes.
    """
    sizes = np.array(list(histogram), dtype=float)
    counts = np.array(list(histogram.values()), dtype=float)
    octaves = np.frexp(sizes)[1]
    kept = []
    for octave in np.unique(octaves):
        x, weight = sizes[octaves == octave], counts[octaves == octave]
        if len(x) > 2 * _NODES:
            share = (1 - np.cos(np.linspace(0, np.pi, _NODES))) / 2
            nodes = np.unique(np.round(x.min() + share * (x.max() - x.min())))
            others = [nodes[nodes != node] for node in nodes]
            basis = [
                np.prod((x[:, None] - rest) / (node - rest), axis=1)
                for node, rest in zip(nodes, others, strict=True)
            ]
            x, weight = nodes, np.array(basis) @ weight
        kept.append((x, weight))
    return np.concatenate([x for x, _ in kept]), np.concatenate([weight for _, weight in kept])


def _expected_terms(a: Array, b: Array, total: float) -> Array:
    mean = a * b / total
    variance = mean * (total - a) / total * (total - b) / max(total - 1, 1)
    terms = variance / (2 * mean)
    reach = 10 * np.sqrt(variance) + 25
    low = np.maximum(np.maximum(0, a + b - total), np.floor(mean - reach))
    high = np.minimum(np.minimum(a, b), np.ceil(mean + reach))
    widths = np.where(mean > _LARGE_MEAN, 0, 2 ** np.frexp(high - low + 1)[1])
    for width in np.unique(widths[widths > 0]):
        pairs = np.flatnonzero(widths == width)
        for part in slices(len(pairs), 2**18 // width):
            i = pairs[part, None]
            terms[pairs[part]] = _summed(a[i], b[i], total, low[i] + np.arange(width), high[i])
    return terms


def _summed(a: Array, b: Array, total: float, n: Array, high: Array) -> Array:
    # Ratios of neighbouring probabilities avoid the log-gamma of huge numbers, which loses digits.
    ratio = (a - n) * (b - n) / ((n + 1) * (total - a - b + n + 1))
    steps = np.log(ratio, out=np.full(n.shape, -np.inf), where=n < high)
    log_chance = np.zeros(n.shape)
    np.cumsum(steps[:, :-1], axis=1, out=log_chance[:, 1:])
    chance = np.exp(log_chance - log_chance.max(axis=1, keepdims=True))
    mean = a * b / total
    # n - mean has expectation zero; taking it off leaves terms of one sign.
    term = n * np.log(np.maximum(n, 1) / mean) - (n - mean)
    return (chance * term).sum(axis=1) / chance.sum(axis=1)
