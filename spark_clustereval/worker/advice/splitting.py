"""Whether a cluster falls into two, beyond what one Gaussian of its shape would."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from spark_clustereval.worker.arrays import Array

MIN_ROWS = 12
# A smaller half is a few outliers, and no cluster.
MIN_SHARE, _MIN_HALF = 0.05, 4
# A cut is looked for along this many principal components, and starts from the first few.
_COMPONENTS, _STARTS, _STEPS = 6, 2, 8
# The Gaussians that are drawn, and how many of their deviations a real cut must lie above them.
_GAUSSIANS, _DEVIATIONS = 24, 4.5


class Split(NamedTuple):
    # The share of the variance that the cut removes, less that of one Gaussian's best cut.
    gain: float
    # Whether each row is in the smaller half.
    smaller: Array


def best_split(points: Array, weights: Array, random: np.random.Generator) -> Split | None:
    """Cut the rows in two by 2-means, or return None if one Gaussian explains that cut."""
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
    # Far below what any Gaussian gives by chance, so there is no need to draw them.
    if (
        shares @ smaller < MIN_SHARE
        or smaller.sum() < _MIN_HALF
        or between < 0.67 * spreads[0] ** 2
    ):
        return None
    # Given its covariance, a Gaussian's sample is any rotation of the rows, so this test is exact.
    drawn = random.standard_normal((_GAUSSIANS, *placed.shape))
    roots = np.sqrt(shares)[:, None]
    turned = np.linalg.qr((drawn - (shares @ drawn)[:, None]) * roots)[0] / roots
    chance = _two_means(turned * spreads, shares)[0]
    if between <= chance.mean() + _DEVIATIONS * chance.std(ddof=1):
        return None
    return Split(float((between - chance.mean()) / (shares @ (centred**2).sum(axis=1))), smaller)


def _principal_components(centred: Array, shares: Array, random: np.random.Generator) -> Array:
    """Return the rows' first coordinates, found by a few steps of subspace iteration."""
    weighed = centred * np.sqrt(shares)[:, None]
    axes = random.standard_normal((centred.shape[1], min(2 * _COMPONENTS, *centred.shape)))
    for _ in range(3):
        axes = np.linalg.qr(weighed.T @ (weighed @ axes))[0]
    axes = axes @ np.linalg.svd(weighed @ axes, full_matrices=False)[2].T
    return centred @ axes[:, :_COMPONENTS]


def _two_means(tables: Array, shares: Array) -> tuple[Array, Array]:
    """For each table of centred rows, return the variance between its halves, and one half."""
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
