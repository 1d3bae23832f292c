"""The one loop that grows a sample until the interval of its mean is narrow enough."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from spark_clustereval.worker.arrays import Array
from spark_clustereval.worker.sampling.intervals import Estimate


class Interval(NamedTuple):
    """Holds an estimate with the parts of its half-width, which more rows narrow differently."""

    value: float
    # This part falls with the square root of the scored rows, and the next with their number.
    sampling: float
    unseen: float = 0.0
    # These do not fall. The first comes from another sample, and the second bounds a bias.
    fixed: float = 0.0
    bias: float = 0.0

    @classmethod
    def of(cls, estimate: Estimate, fixed: float = 0.0) -> Interval:
        """Split an estimate's half-width into the given `fixed` part and a sampling part."""
        sampling = math.sqrt(max(0, estimate.half_width**2 - fixed**2))
        return cls(estimate.value, sampling, fixed=fixed)

    @property
    def half_width(self) -> float:
        return math.hypot(self.sampling, self.unseen, self.fixed) + self.bias

    @property
    def estimate(self) -> Estimate:
        return Estimate(self.value, self.half_width)


class Round(NamedTuple):
    """Holds the mean silhouettes over rows and over clusters, from a sample of `size` rows."""

    mean: Interval
    macro: Estimate
    size: int


class Growth(NamedTuple):
    """The target and the limits for growing a sample. `tolerance` is the half-width to reach."""

    tolerance: float
    # The most rows that may be scored, and the rows of the whole table.
    most: int
    rows: float
    # A round aims at this share of the tolerance. The dearer a round is, the lower it should aim.
    aim: float = 0.8

    def falling_part(self, last: Round, sizes: Array | int) -> Array:
        """Predict, at these sample sizes, the part of the half-width that more rows narrow."""
        now = max(1 / last.size - 1 / self.rows, 1e-300)
        shrinking = np.maximum(1 / sizes - 1 / self.rows, 0) / now
        return np.hypot(last.mean.sampling * np.sqrt(shrinking), last.mean.unseen * shrinking)

    def next_size(self, last: Round, size: int) -> int:
        """Return how many rows to score next, given the estimate `last` from asking for `size`.

        It returns `size` itself if the tolerance is met or no more rows can be drawn.
        """
        mean = last.mean
        is_exhausted = last.size < size or size >= self.most
        if mean.half_width <= self.tolerance or is_exhausted:
            return size
        room = math.sqrt(max(0, max(0, self.tolerance - mean.bias) ** 2 - mean.fixed**2))
        # More rows often lower the bound on the bias too, so some room is always assumed.
        room = max(room, self.tolerance / 4)
        sizes = np.geomspace(min(1.5 * size, self.most), self.most, 60)
        enough = sizes[self.falling_part(last, sizes) <= self.aim * room]
        return min(self.most, math.ceil(enough[0])) if len(enough) else self.most


def grow(
    score: Callable[[list[int]], list[Round]], first_sizes: list[int], growth: Growth
) -> list[Round]:
    """Score ever larger samples until each meets the tolerance or cannot grow, and return the last.

    `score` takes a sample size for each clustering, and returns an estimate for each. Every
    clustering's sample grows separately, but one call of `score` serves them all.
    """
    sizes = [min(size, growth.most) for size in first_sizes]
    while True:
        rounds = score(sizes)
        larger = list(map(growth.next_size, rounds, sizes))
        if larger == sizes:
            return rounds
        sizes = larger
