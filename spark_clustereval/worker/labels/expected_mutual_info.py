"""Expected mutual information of two random partitions with given group sizes.

Take a part of size a from one partition and a part of size b from the other. The number n of items
in both is hypergeometric, with the mean ab/total. The expected information is the sum of E[n
ln(n/mean)] over all such pairs of parts, divided by the total (Vinh et al., 2010). Each shortcut
below errs by less than 1e-11, at any size.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from spark_clustereval.worker.arrays import Array, joined_ranges, slices

_NODES = 20
# Above this mean, the first term of the expansion about the mean is exact to rounding.
_LARGE_MEAN = 1e6


class Histograms(NamedTuple):
    """The sizes of the parts of several partitions, as parallel arrays.

    The partition numbered `owners[i]` has `counts[i]` parts of size `sizes[i]`. `owners` is sorted.
    """

    owners: Array
    sizes: Array
    counts: Array


def expected_information(first: Histograms, second: Histograms, count: int) -> Array:
    """Return the expected mutual information of each of `count` pairs of partitions.

    Pair k is the partitions with the owner k in `first` and in `second`.
    """
    totals = np.bincount(first.owners, first.sizes * first.counts, count)
    first = _condensed(first)
    second = _condensed(second)
    bounds = second.owners.searchsorted(np.arange(count + 1))
    lengths = np.diff(bounds)[first.owners]
    left = np.repeat(np.arange(len(lengths)), lengths)
    right = joined_ranges(bounds[first.owners], lengths)
    owners = first.owners[left]
    # Small partitions have few different sizes, so the same term recurs in many of them.
    cases, places = _distinct(first.sizes[left], second.sizes[right], totals[owners])
    terms = _expected_terms(*cases)[places] * first.counts[left] * second.counts[right]
    return np.bincount(owners, terms, count) / np.maximum(totals, 1)


def _distinct(*columns: Array) -> tuple[list[Array], Array]:
    """Return the different rows of the columns in order, and each row's place among them."""
    order = np.lexsort(columns[::-1])
    is_new = np.any([np.diff(column[order], prepend=-1) != 0 for column in columns], axis=0)
    places = np.empty(len(order), np.intp)
    places[order] = np.cumsum(is_new) - 1
    return [column[order[is_new]] for column in columns], places


def _condensed(histograms: Histograms) -> Histograms:
    """Combine equal sizes, and shorten each long histogram with `_condense`."""
    (owners, sizes), places = _distinct(histograms.owners, histograms.sizes)
    counts = np.bincount(places, histograms.counts)
    lengths = np.bincount(owners)
    is_short = lengths[owners] <= 2 * _NODES
    parts = [(owners[is_short], sizes[is_short], counts[is_short])]
    for owner in np.flatnonzero(lengths > 2 * _NODES):
        nodes, weights = _condense(sizes[owners == owner], counts[owners == owner])
        parts.append((np.full(len(nodes), owner), nodes, weights))
    owners, sizes, counts = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(owners, kind="stable")
    return Histograms(owners[order], sizes[order], counts[order])


def _condense(sizes: Array, counts: Array) -> tuple[Array, Array]:
    """Return sizes and weights that stand for one histogram, with fewer sizes if it has many.

    The expected information varies smoothly with a part's size. So where many sizes lie between two
    powers of 2, a few Chebyshev nodes with interpolation weights replace them.
    """
    octaves = np.frexp(sizes)[1]
    kept = []
    for octave in np.unique(octaves):
        points = sizes[octaves == octave]
        weight = counts[octaves == octave]
        if len(points) > 2 * _NODES:
            share = (1 - np.cos(np.linspace(0, np.pi, _NODES))) / 2
            nodes = np.unique(np.round(points.min() + share * (points.max() - points.min())))
            others = [nodes[nodes != node] for node in nodes]
            basis = [
                np.prod((points[:, None] - rest) / (node - rest), axis=1)
                for node, rest in zip(nodes, others, strict=True)
            ]
            points = nodes
            weight = np.array(basis) @ weight
        kept.append((points, weight))
    return np.concatenate([points for points, _ in kept]), np.concatenate(
        [weight for _, weight in kept]
    )


def _expected_terms(a: Array, b: Array, total: Array) -> Array:
    """Return E[n ln(n/mean)] for parts of sizes a and b among `total` items.

    The sum runs over the values of n near the mean, beyond which the chances are negligible.
    """
    mean = a * b / total
    variance = mean * (total - a) / total * (total - b) / np.maximum(total - 1, 1)
    terms = variance / (2 * mean)
    reach = 10 * np.sqrt(variance) + 25
    low = np.maximum(np.maximum(0, a + b - total), np.floor(mean - reach))
    high = np.minimum(np.minimum(a, b), np.ceil(mean + reach))
    widths = np.where(mean > _LARGE_MEAN, 0, 2 ** np.frexp(high - low + 1)[1])
    for width in np.unique(widths[widths > 0]):
        pairs = np.flatnonzero(widths == width)
        for part in slices(len(pairs), 2**18 // width):
            batch = pairs[part, None]
            terms[pairs[part]] = _summed(
                a[batch], b[batch], total[batch], low[batch] + np.arange(width), high[batch]
            )
    return terms


def _summed(a: Array, b: Array, total: Array, n: Array, high: Array) -> Array:
    """Return E[n ln(n/mean)] by summing over consecutive values of n, up to `high`.

    `n` has the shape (pairs of parts, values), and the other arguments (pairs of parts, 1).
    """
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
