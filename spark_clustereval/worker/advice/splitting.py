"""Whether a cluster falls into two.

2-means proposes a cut, which must pass three tests, because each alone can be fooled. The cut must
be cleaner than that of a Gaussian, but any flag or flat column passes that. It must be cleaner than
that of shuffled columns, but correlated ratings pass that. And it must run through a valley of the
density, but values that come in steps have a valley between any two of them.

Below, `shares` are the rows' weights scaled to add up to 1, and `smaller` is the mask of the rows
in the smaller half.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from spark_clustereval.worker.advice.cluster_rows import References, compacted
from spark_clustereval.worker.advice.quotas import MIN_ROWS
from spark_clustereval.worker.arrays import Array, Points, quotient
from spark_clustereval.worker.chance.null_rows import ColumnNull

# A smaller half is a few outliers, and no cluster.
MIN_SHARE = 0.05
_MIN_HALF = 4
# A cut is looked for along this many principal components, and starts from the first few.
_COMPONENTS = 6
_STARTS = 2
_STEPS = 8
# The Gaussians that are drawn, and how many of their deviations a real cut must lie above them.
_GAUSSIANS = 24
_DEVIATIONS = 4.5
# The same for the tables that are drawn from the cluster's columns, and the most that they hold.
_SHUFFLES = 12
_SHUFFLED_DEVIATIONS = 2
_SHUFFLED_ROWS = 500
_SHUFFLED_COLUMNS = 32
_COMMON_SHARE = 0.15
# With the halves' centres at 0 and 1: where a valley is looked for, and how far a window reaches.
_VALLEYS = np.linspace(0.35, 0.65, 5)
_WINDOW = 1 / 6
_VALLEY_DEVIATIONS = 2


class Split(NamedTuple):
    """A cut of one cluster's sampled rows into two parts, which need not be of equal size."""

    # The share of the variance that the cut removes, less that of one Gaussian's best cut.
    gain: float
    # Whether each row is in the smaller half.
    smaller: Array


def splits_of(references: References, seed: int) -> dict[int, Split]:
    """Return the cut of each cluster that seems to hold two groups, by the cluster's position."""
    splits = {}
    for cluster in range(len(references.moments.keys)):
        rows = references.rows_of(cluster)
        (points,) = compacted(references.points[rows])
        split = best_split(points, references.weights[rows], np.random.default_rng(seed))
        if split is not None:
            splits[cluster] = split
    return splits


def best_split(points: Array, weights: Array, random: np.random.Generator) -> Split | None:
    """Cut the rows in two by 2-means, or return None if the cut does not show two real groups.

    The cut must leave enough rows on each side, pass through a dip in the density, and remove more
    variance than cuts of random tables without groups, which `random` draws.
    """
    if len(points) < MIN_ROWS:
        return None
    shares = weights / weights.sum()
    centred = points - shares @ points
    if (points == points[0]).all():
        return None
    placed = _principal_components(centred, shares, random)
    (between,), (side,) = _two_means(placed[None], shares)
    smaller = side if shares @ side <= 0.5 else ~side
    spreads = np.sqrt(shares @ placed**2)
    if shares @ smaller < MIN_SHARE or smaller.sum() < _MIN_HALF:
        return None
    # Far below what any Gaussian gives by chance, so there is no need to draw them.
    if between < 0.67 * spreads[0] ** 2:
        return None
    if not _has_valley(placed, weights / weights.max(), smaller):
        return None
    # Given its covariance, a Gaussian's sample is any rotation of the rows, so this test is exact.
    drawn = random.standard_normal((_GAUSSIANS, *placed.shape))
    roots = np.sqrt(shares)[:, None]
    turned = np.linalg.qr((drawn - (shares @ drawn)[:, None]) * roots)[0] / roots
    chance = _two_means(turned * spreads, shares)[0]
    if between <= chance.mean() + _DEVIATIONS * chance.std(ddof=1):
        return None
    if not _beats_its_columns(centred, shares, smaller, random):
        return None
    return Split(float((between - chance.mean()) / (shares @ (centred**2).sum(axis=1))), smaller)


def leanings(points: Points, cut_points: Points, weights: Array, smaller: Array) -> Array:
    """Return where `points` lie along the line between the centres of a cut's halves.

    The larger half's centre is at -1 and the smaller's at 1, so the sign tells the nearer one.
    `cut_points` are the rows that were cut, and `weights` and `smaller` belong to them.
    """
    points, cut_points = compacted(points, cut_points)
    start, end = _centres(cut_points, weights, smaller)
    return 2 * (points - start) @ (end - start) / ((end - start) ** 2).sum() - 1


def _has_valley(points: Array, weights: Array, smaller: Array) -> bool:
    """Tell whether clearly fewer rows lie between the halves than around either's centre."""
    start, end = _centres(points, weights, smaller)
    along = (points - start) @ (end - start) / ((end - start) ** 2).sum()
    windows = abs(along - np.append([0, 1], _VALLEYS)[:, None]) <= _WINDOW
    masses = windows @ weights
    variances = windows @ weights**2
    peak = masses[:2].argmin()
    valley = 2 + masses[2:].argmin()
    error = np.sqrt(variances[peak] + variances[valley])
    return bool(masses[peak] - masses[valley] >= _VALLEY_DEVIATIONS * error > 0)


def _beats_its_columns(
    centred: Array, shares: Array, smaller: Array, random: np.random.Generator
) -> bool:
    """Tell whether 2-means removes more variance from these rows than from random look-alikes.

    The look-alikes are tables from `ColumnNull`, which have no groups. They copy the columns in
    which the two halves differ most. If those columns carry under half of the squared gap between
    the halves, the answer is True without a test.
    """
    start, end = _centres(centred, shares, smaller)
    gaps = (end - start) ** 2
    columns = np.argsort(-gaps, kind="stable")[:_SHUFFLED_COLUMNS]
    # A sum of many columns is Gaussian whatever their shapes, so the Gaussians have judged it.
    if gaps[columns].sum() < gaps.sum() / 2:
        return True
    table = centred[:, columns]
    # Unequal weights make a sample as noisy as fewer rows.
    rows = int(np.clip(np.rint(1 / (shares @ shares)), MIN_ROWS, _SHUFFLED_ROWS))
    null = ColumnNull(table, shares, rows)
    drawn = np.array([null.draw(random) for _ in range(_SHUFFLES)])
    chance = _shares_removed(drawn, np.full(rows, 1 / rows))
    lead = _shares_removed(table[None], shares)[0] - chance.mean()
    # The borders of a cluster tie its flags together: it may hold the rows that have either of two.
    # That adds at most the variance of one flag, to the part of the cut that two columns carry.
    heights = np.array([_height_as_a_flag(column, shares) for column in table.T[:2]])
    one_flag = heights**2 / 4 @ gaps[columns[:2]] / gaps[columns].sum()
    least = max(_SHUFFLED_DEVIATIONS * chance.std(ddof=1), one_flag / (shares @ table**2).sum())
    return bool(lead > least)


def _height_as_a_flag(column: Array, shares: Array) -> float:
    """Return the mean distance from a column's most common value to its other values.

    It is 0 if that value has under `_COMMON_SHARE` of the weight. A rating, a small count and an
    amount that is mostly 0 all have such a common value, and so act like a yes/no flag.
    """
    values, codes = np.unique(column, return_inverse=True)
    masses = np.bincount(codes, shares)
    if len(values) == 1 or masses.max() < _COMMON_SHARE:
        return 0.0
    others = np.arange(len(values)) != masses.argmax()
    return float(np.average(abs(values - values[masses.argmax()])[others], weights=masses[others]))


def _centres(points: Array, weights: Array, smaller: Array) -> list[Array]:
    """Return the centroids of the larger half and of the smaller half."""
    return [np.average(points[half], 0, weights[half]) for half in (~smaller, smaller)]


def _shares_removed(tables: Array, shares: Array) -> Array:
    """Return the share of each table's variance that 2-means removes.

    `tables` has the shape (tables, rows, a few columns).
    """
    centred = tables - (shares @ tables)[:, None]
    variances, axes = np.linalg.eigh((centred.transpose(0, 2, 1) * shares) @ centred)
    placed = centred @ axes[:, :, ::-1][:, :, :_COMPONENTS]
    # Independent flags have no principal axes to speak of, and are best cut along a column.
    widest = centred[:, :, np.argsort(-(shares @ centred[0] ** 2), kind="stable")]
    between = np.maximum(_two_means(placed, shares)[0], _two_means(widest, shares)[0])
    return quotient(between, variances.sum(axis=1), 0)


def _principal_components(centred: Array, shares: Array, random: np.random.Generator) -> Array:
    """Return the rows' approximate coordinates on their first `_COMPONENTS` principal axes.

    The axes come from a few steps of subspace iteration, from a random start.
    """
    weighed = centred * np.sqrt(shares)[:, None]
    axes = random.standard_normal((centred.shape[1], min(2 * _COMPONENTS, *centred.shape)))
    for _ in range(3):
        axes = np.linalg.qr(weighed.T @ (weighed @ axes))[0]
    axes = axes @ np.linalg.svd(weighed @ axes, full_matrices=False)[2].T
    return centred @ axes[:, :_COMPONENTS]


def _two_means(tables: Array, shares: Array) -> tuple[Array, Array]:
    """Cut each table in two, and return the variance between its halves and the mask of one half.

    `tables` holds centred rows, with the shape (tables, rows, columns). A cut starts from the sign
    of each of the first `_STARTS` columns, and the best cut counts.
    """
    sides = (tables[:, :, :_STARTS] > 0).transpose(0, 2, 1)
    for step in range(_STEPS + 1):
        share = np.clip(sides @ shares, 1e-12, 1 - 1e-12)[..., None]
        sums = (sides * shares) @ tables
        if step < _STEPS:
            gap = sums / (share * (1 - share))
            middle = (gap * gap).sum(axis=2, keepdims=True) * (0.5 - share)
            sides = gap @ tables.transpose(0, 2, 1) > middle
    between = (sums**2 / (share * (1 - share))).sum(axis=2)
    return between.max(axis=1), sides[np.arange(len(tables)), between.argmax(axis=1)]
