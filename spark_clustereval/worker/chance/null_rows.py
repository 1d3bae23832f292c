"""Random rows that have no clusters, but whose columns are distributed like a table's.

Each column keeps its distribution, made unimodal, and the columns are joined by the Gaussian copula
of their normal scores, after Helgeson, Vock and Bair. A plain shuffle would not do: it keeps two
blobs that lie along one axis, and loses the correlations, which k-means also profits from.
"""

from __future__ import annotations

from functools import cache

import numpy as np

from spark_clustereval.worker.arrays import Array, run_starts
from spark_clustereval.worker.chance.unimodal import unimodal
from spark_clustereval.worker.sampling.priority_sample import ranks_within

# A column with no more values than this, such as a flag or a rating, is shuffled on its own.
FEW_VALUES = 12
# Normal scores are looked up at this many levels. It is odd, so no row of equal weights lies on the
# edge of two levels, where rounding would decide.
_LEVELS = 2**16 + 1


class ColumnNull:
    """Draws random tables of `rows` rows that have no clusters, modelled on a weighted sample.

    Every table has each column's extremes. A column with few distinct values is shuffled, and keeps
    the share of each value. A missing value is NaN, and is missing in the same combinations of
    columns as in the sample.

    `categorical` marks the columns of category codes, which are shuffled however many values they
    have.
    """

    def __init__(
        self, points: Array, weights: Array, rows: int, categorical: Array | None = None
    ) -> None:
        columns = np.ascontiguousarray(points.T, np.float64)
        shares = weights / weights.sum()
        self._values = np.zeros((len(columns), rows))
        known = ~np.isnan(columns)
        scores = np.zeros(columns.shape)
        joined: list[int] = []
        flag_columns = []
        for place, column in enumerate(columns):
            order = np.argsort(column)[: np.count_nonzero(known[place])]
            if not len(order):
                continue
            ordered = column[order]
            totals = np.cumsum(shares[order])
            self._values[place] = ordered[_evenly_among(totals, rows)]
            # One outlier can be a cluster of k-means, so no draw goes without the extremes.
            self._values[place, [0, -1]] = ordered[[0, -1]]
            starts = run_starts(ordered)
            if categorical is not None and categorical[place]:
                continue
            if len(starts) > FEW_VALUES:
                self._values[place] = unimodal(self._values[place])
                scores[len(joined)][order] = _normal_scores(totals, starts)
                joined.append(place)
            elif len(starts) == 2 and len(order) == len(column):
                flag_columns.append(place)
        self._joined = np.array(joined, int)
        self._factors = _factors(scores[: len(joined)], known[joined], shares) if joined else None
        resampled = evenly_drawn(shares, rows)
        self._nulls = np.isnan(points[resampled]).T
        self._has_empty_rows = not points.any(axis=1).all()
        # The flags of a one-hot category are one column, so they take the shuffle of the first.
        leaders = np.arange(len(columns))
        for places in _one_hot_categories(columns, np.array(flag_columns, int)):
            self._values[places] = columns[np.ix_(places, resampled)]
            leaders[places] = places[0]
        self._shuffled = np.setdiff1d(np.arange(len(columns)), self._joined)
        self._shuffles = np.unique(leaders[self._shuffled], return_inverse=True)[1]

    def draw(self, random: np.random.Generator) -> Array:
        """Return a new table of rows by columns, whose rows are in random order."""
        rows = self._values.shape[1]
        drawn = np.empty(self._values.shape)
        in_order = np.tile(np.arange(rows), (self._shuffles.max(initial=-1) + 1, 1))
        orders = random.permuted(in_order, axis=1)
        for place, shuffle in zip(self._shuffled, self._shuffles, strict=True):
            drawn[place] = self._values[place][orders[shuffle]]
        if self._factors is not None:
            normal = random.standard_normal((self._factors.shape[1], rows), np.float32)
            # NumPy sorts 16-bit integers by radix, several times as fast.
            steps = (self._factors @ normal * 4096).clip(-32767, 32767).astype(np.int16)
            orders = np.argsort(steps, axis=1, kind="stable")
            ranks = _random_ranks(rows, random)
            for place, order in zip(self._joined, orders, strict=True):
                drawn[place][order] = np.interp(ranks, np.arange(rows), self._values[place])
        if not self._has_empty_rows:
            _fill_empty_rows(drawn.T, random)
        if self._nulls.any():
            drawn[self._nulls[:, random.permutation(rows)]] = np.nan
        return np.ascontiguousarray(drawn.T)


def evenly_drawn(weights: Array, count: int) -> Array:
    """Return `count` positions in order, each about as often as its share of the weight."""
    return _evenly_among(np.cumsum(weights), count)


def _evenly_among(totals: Array, count: int) -> Array:
    """Return the positions at which `count` evenly spaced levels fall in a running total."""
    return np.searchsorted(totals, (np.arange(count) + 0.5) * (totals[-1] / count))


def _random_ranks(count: int, random: np.random.Generator) -> Array:
    """Return sorted, fractional ranks at which to read a column's sorted values.

    Evenly spaced ranks would lack the clumps that a sample has by chance, which k-means profits
    from. Ranks 0, 1, 2, 4 and so on from either end stay, so that the tails keep their weight.
    """
    steps = np.append(0, 2 ** np.arange((count // 8).bit_length()))
    fixed = np.union1d(steps, count - 1 - steps)
    above = np.searchsorted(fixed, np.arange(count))
    ranks = random.uniform(fixed[(above - 1).clip(0)], fixed[above])
    ranks[fixed] = fixed
    return np.sort(ranks)


def _fill_empty_rows(points: Array, random: np.random.Generator) -> None:
    """Move a random nonzero value into each row of zeros, in place, from rows that have several.

    A table of baskets, or any table under cosine distance, holds no such row. A shuffle that made
    some would crowd the values into the other rows, which then cluster worse than the table's.
    """
    empty = np.flatnonzero(~points.any(axis=1))
    if not len(empty):
        return
    rows, columns = random.permutation(np.argwhere(points)).T
    spare = np.flatnonzero(ranks_within(rows) > 0)
    moved = random.permutation(spare)[: len(empty)]
    points[empty[: len(moved)], columns[moved]] = points[rows[moved], columns[moved]]
    points[rows[moved], columns[moved]] = 0


def _normal_scores(totals: Array, starts: Array) -> Array:
    """Return the normal scores of sorted rows: the standard normal quantiles of their ranks.

    Equal values share the score of their middle rank.

    Args:
        totals: The running total of the rows' weights.
        starts: Where each run of equal values begins.
    """
    bounds = np.append(0, totals)[np.append(starts, len(totals))]
    middles = (bounds[:-1] + bounds[1:]) * (_LEVELS / 2 / totals[-1])
    scores = _normal_quantiles().take(middles.astype(np.intp), mode="clip")
    tied = len(starts) < len(totals)
    return np.repeat(scores, np.diff(starts, append=len(totals))) if tied else scores


@cache
def _normal_quantiles() -> Array:
    from scipy.special import ndtri

    return ndtri((np.arange(_LEVELS) + 0.5) / _LEVELS)


def _factors(scores: Array, known: Array, shares: Array) -> Array:
    """Return the matrix that gives independent normal values the correlations of some columns.

    `scores` has the columns' normal scores as (columns, rows), and is altered in place. A score is
    0 where the mask `known` is false. `shares` are the rows' weights, which add up to 1.
    """
    complete = known.all()
    masses = np.ones(len(scores)) if complete else known @ shares
    means = scores @ shares / masses
    if complete:
        scores -= means[:, None]
    else:
        np.subtract(scores, means[:, None], out=scores, where=known)
    scores *= np.sqrt(shares)
    scores /= np.sqrt(np.einsum("ij,ij->i", scores, scores) / masses).clip(1e-300)[:, None]
    if complete and len(scores) >= len(shares):
        return scores.astype(np.float32)
    correlations = scores @ scores.T
    if not complete:
        correlations /= ((known * shares) @ known.T).clip(1e-300)
    variances, axes = np.linalg.eigh(correlations.clip(-1, 1))
    return (axes * np.sqrt(variances.clip(0))).astype(np.float32)


def _one_hot_categories(columns: Array, flags: Array) -> list[Array]:
    """Return the sets of columns that look like one category in one-hot encoding.

    `columns` has the shape (features, rows), and `flags` lists the columns that have two values.
    Within a set, no row has more than one flag raised.
    """
    higher = (columns[flags] == columns[flags].max(axis=1, keepdims=True)).astype(np.float32)
    # Where the values are hashes, a raised flag may have either of the two.
    categories = _exclusive_sets(higher)
    taken = [flag for category in categories for flag in category]
    remaining = np.setdiff1d(np.arange(len(flags)), taken)
    categories += [remaining[category] for category in _exclusive_sets(1 - higher[remaining])]
    return [flags[category] for category in categories]


def _exclusive_sets(raised: Array) -> list[Array]:
    """Greedily gather sets of several flags that are never raised in the same row.

    `raised` holds 0 or 1, with the shape (flags, rows).
    """
    exclusive = raised @ raised.T == 0
    free = np.ones(len(raised), bool)
    sets = []
    while free.any():
        members = []
        candidates = free.copy()
        while candidates.any():
            members.append(candidates.argmax())
            candidates &= exclusive[members[-1]]
        free[members] = False
        if len(members) > 1:
            sets.append(np.array(members))
    return sets
