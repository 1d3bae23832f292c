"""The two-phase estimate of the mean silhouette.

The first phase takes the centroid-based silhouette of every row, or of a large sample. The second
scores a small sample exactly, and corrects the first. Either grows until the interval is narrow
enough.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from spark_clustereval.features.costs import Shape
from spark_clustereval.features.silhouette.centroid_based import CentroidBasedMean, importances
from spark_clustereval.features.silhouette.scorer import ROWS_A_STRATUM, SampleScorer
from spark_clustereval.worker.arrays import Array
from spark_clustereval.worker.sampling.intervals import (
    Estimate,
    Sample,
    control_slope,
    estimate_mean,
    in_strata,
)

# In seconds of one core. Less work than this would not make a pass noticeably faster.
_CHEAP_EXACT, _CHEAP_CONTROL = 0.6, 0.2
MIN_FIRST_ROUND = 256
_MIN_FIRST_PHASE = 4096
# The share of the tolerance that the first phase aims at. It leaves 0.6 to the second.
_FIRST_PHASE_SHARE = 0.8
# Without centroids there is no first phase, to find the rare rows that a small sample misses.
# Prefix sums cost little more for more rows, while every further set meets all others.
_FIRST_ROUND_ALONE = {"gower": 20_000, "hamming": 20_000, "jaccard": 4000}


class SampledSilhouette(NamedTuple):
    mean: Estimate
    macro: Estimate
    # The rows that were scored exactly, and the first phase's part of the mean's interval.
    size: int
    first_phase_half_width: float


def first_round_size(shape: Shape, distance: str) -> int:
    if distance in _FIRST_ROUND_ALONE:
        return _FIRST_ROUND_ALONE[distance]
    size = max(MIN_FIRST_ROUND, int(_CHEAP_EXACT / shape.against_rows))
    stratified = int(ROWS_A_STRATUM * shape.clusters)
    return max(size, stratified) if stratified <= 2 * size else size


class TwoPhaseSampler:
    def __init__(self, scorer: SampleScorer, shape: Shape, cap: int, tolerance: float) -> None:
        self.scorer, self.shape, self.cap, self.tolerance = scorer, shape, cap, tolerance
        self.control = CentroidBasedMean(scorer.passes)

    def begin(self, size: int) -> Array:
        """Make the next pass gather the first phase, and return the first round's rows."""
        rows = self._rows([min(size, self.cap)] * len(self.scorer.moments))
        if not self.control.size and self.scorer.sample.block.coded:
            self.control.expect(math.inf)
        if not self.control.size:
            self.scorer.passes.expect(spreads=True)
            spread = self.scorer.centroid_based(rows[:1024]).std(axis=1).max(initial=0)
            needed = min(2.1 * spread / (_FIRST_PHASE_SHARE * self.tolerance), 1e9) ** 2
            cheap = _CHEAP_CONTROL / self.shape.against_centroids
            self._expect_first_phase(max(needed, cheap, _MIN_FIRST_PHASE))
        return rows

    def _expect_first_phase(self, size: float) -> None:
        whole = self.scorer.sample.complete or 2 * size >= self.shape.rows
        self.control.expect(math.inf if whole else size)

    def run(self, size: int) -> list[SampledSilhouette]:
        """Return each clustering's estimate, from `size` rows or from as many more as it needs."""
        self.begin(size)
        sizes = [min(size, self.cap)] * len(self.scorer.moments)
        while True:
            self.scorer.score(self._rows(sizes))
            results = [self._estimate(index, wanted) for index, wanted in enumerate(sizes)]
            larger = list(map(self._next_size, results, sizes))
            short = [
                r.first_phase_half_width for r in results if r.mean.half_width > self.tolerance
            ]
            excess = max(short, default=0) / (_FIRST_PHASE_SHARE * self.tolerance)
            if excess > 1:
                self._expect_first_phase(self.control.size * max(2, 1.5 * excess**2))
            elif larger == sizes:
                return results
            sizes = larger

    def _next_size(self, result: SampledSilhouette, size: int) -> int:
        first_phase, total = result.first_phase_half_width, result.mean.half_width
        allowed = self.tolerance**2 - min(first_phase, _FIRST_PHASE_SHARE * self.tolerance) ** 2
        excess = (total**2 - first_phase**2) / allowed
        exhausted = result.size < size
        if exhausted or total <= self.tolerance or excess <= 1:
            return size
        # Overshoot: one more pass costs more than the extra rows do.
        return math.ceil(min(self.cap, size * max(2, 1.5 * excess)))

    def _rows(self, sizes: list[int]) -> Array:
        return np.unique(np.concatenate([self.scorer.draw(*each)[0] for each in enumerate(sizes)]))

    def _estimate(self, index: int, size: int) -> SampledSilhouette:
        scorer, (drawn, chances) = self.scorer, self.scorer.draw(index, size)
        moments, controls, found = scorer.moments[index], self.control.estimates(index), []
        sample = scored_sample(scorer, index, drawn, chances)
        for shares, control in zip(importances(moments), controls, strict=True):
            weights = sample.weights * (shares / moments.weights)[sample.strata]
            unseen = self._unseen_variance(index, shares, sample._replace(weights=weights))
            own, strata = in_strata(sample, shares, moments.weights, scorer.stratifies(index, size))
            found.append(estimate_mean(own, strata, control, unseen))
            if len(found) == 1:
                first_phase = control_slope(own, strata) * control.half_width
        return SampledSilhouette(found[0], found[1], len(drawn), first_phase)

    def _unseen_variance(self, index: int, shares: Array, sample: Sample) -> float:
        """Return the variance to allow for outliers, which a small sample is likely to miss.

        An outlier swells its cluster's variance far more than its mean distance to the centroid.
        The control variate of that cluster's rows is then wrong, by about the gap between the two,
        and the outlier's own is wrong in another way.
        """
        passes, moments = self.scorer.passes, self.scorer.moments[index]
        weights = sample.weights / sample.weights.sum()
        if self.scorer.sample.block.coded:
            # The rule of three: rows that make up 3 / n of the table may not have been drawn.
            return float(2 * weights**2 @ (1 - sample.chances)) ** 2
        spreads, remote = passes.cluster_means(passes.spreads, index)
        deviations = np.sqrt(moments.variances)
        gaps = 1 - np.divide(spreads, deviations, out=np.ones(len(spreads)), where=deviations > 0)
        usual = np.median(gaps[sample.strata])
        risks = np.maximum(gaps - 2 * usual, 0) ** 2
        # A sample with half of its due share of such rows shows their variance by itself.
        missed = max(0, shares @ risks - 2 * weights @ risks[sample.strata])
        return float((missed + shares @ (remote * gaps**2)) * (weights**2 @ (1 - sample.chances)))


def scored_sample(scorer: SampleScorer, index: int, drawn: Array, chances: Array) -> Sample:
    """Return rows that have been scored, with their clusters as strata."""
    return Sample(
        scorer.exact[index, drawn],
        scorer.centroid_based(drawn)[index],
        scorer.own[index, drawn],
        scorer.sample.block.weights[drawn] / chances,
        chances,
    )
