"""The mean of the centroid-based silhouette, from every row or from a large random sample.

That silhouette takes a row's mean distance to a cluster from the cluster's centroid and variance.
It is exact for "sqeuclidean" and "cosine", and corrects a smaller, exactly scored sample for the
other distances. The executors draw and score the rows, so the driver's memory is no limit.
"""

from __future__ import annotations

import math

import numpy as np

from spark_clustereval.features.silhouette.scorer import Request, Scorer
from spark_clustereval.options import DEFAULT_SAMPLE_SIZE, SilhouetteOptions
from spark_clustereval.worker.arrays import Array
from spark_clustereval.worker.geometry.centroids import Centroids
from spark_clustereval.worker.geometry.moments import Moments
from spark_clustereval.worker.passes.distance_sums import DistanceSums, Wanted, points_for
from spark_clustereval.worker.rows.blocks import Block
from spark_clustereval.worker.sampling.growing import Growth, Interval, Round, grow
from spark_clustereval.worker.sampling.intervals import Estimate, rows_for_any_spread
from spark_clustereval.worker.sampling.quantiles import student_95


def importances(moments: Moments) -> list[Array]:
    """Return each cluster's weight in the mean over rows, and in the mean over clusters.

    Each of the two arrays adds up to 1.
    """
    return [sizes / sizes.sum() for sizes in (moments.weights, moments.copies)]


def centroid_based(centroids: Centroids, block: Block, distance: str) -> Array:
    """Return the centroid-based silhouettes of some rows in each clustering. It takes no pass."""
    return centroids.silhouettes(points_for(block, distance), centroids.codes_of(block), distance)


def first_closed_form_size(options: SilhouetteOptions) -> int:
    """Return the size of the executors' first sample, for "sqeuclidean" or "cosine"."""
    return min(_most_drawn(options), DEFAULT_SAMPLE_SIZE, rows_for_any_spread(options.tolerance))


def _most_drawn(options: SilhouetteOptions) -> int:
    """Return the most rows to aim for, so that a random count stays within `max_sample_size`."""
    most = options.max_sample_size
    return int(most - min(most / 2, 4 * math.sqrt(most)))


class CentroidBasedMeans:
    """Holds each clustering's mean centroid-based silhouettes, which further passes can refine.

    It starts from `sums`, the result of a pass over a table of `rows` rows.

    Args:
        drawn: About how many rows that pass drew, or 0 if it scored every row.
    """

    def __init__(self, scorer: Scorer, sums: DistanceSums, drawn: float, rows: int) -> None:
        self._scorer = scorer
        self._sums = sums
        self._drawn = int(drawn)
        self._rows = rows

    @property
    def rounds(self) -> list[Round]:
        """Each clustering's means over rows and over clusters, from the latest pass."""
        centroids = self._scorer.centroids
        rounds = []
        for moments, span in zip(centroids.moments, centroids.ranges, strict=True):
            scales = [shares / moments.weights for shares in importances(moments)]
            if self._drawn:
                sums = self._sums.drawn[:, span]
                mean, macro = (_from_drawn(sums, scale) for scale in scales)
                size = int(sums[0].sum())
            else:
                totals = self._sums.every_row[0, span]
                mean, macro = (Estimate(float(scale @ totals), 0.0) for scale in scales)
                size = self._rows
            rounds.append(Round(Interval.of(mean), macro, size))
        return rounds

    def narrow_to(self, tolerance: float, options: SilhouetteOptions | None = None) -> None:
        """Run passes that draw more rows, until each mean over rows is within ±`tolerance`.

        With `options`, the passes stop at `max_sample_size` rows even if the interval is still
        wider. Without, the last pass may score every row.
        """

        def score(sizes: list[int]) -> list[Round]:
            if max(sizes) > self._drawn > 0:
                takes_all = options is None and 2 * max(sizes) >= self._rows
                self._drawn = 0 if takes_all else max(sizes)
                wanted = Wanted(every_row=takes_all, drawn=self._drawn)
                sums = self._scorer.run(Request(wanted)).sums
                if sums is not None:
                    self._sums = sums
            return [latest._replace(size=max(sizes)) for latest in self.rounds]

        if self._drawn:
            most = self._rows if options is None else _most_drawn(options)
            # Weights and small clusters change the chances, so no number of rows is surely all.
            grow(score, [self._drawn] * len(self.rounds), Growth(tolerance, most, math.inf))


def _from_drawn(drawn: Array, scale: Array) -> Estimate:
    """Return Hájek's ratio estimate of the mean, in which each cluster's rows count `scale` times.

    `drawn` has a column for each cluster. Its rows are the count of drawn rows, their weight, their
    weighted sum of silhouettes, and the three coefficients of the variance as a quadratic in the
    mean.
    """
    count = drawn[0].sum()
    if count < 2:
        return Estimate(0.0, 1.0)
    weight, total = drawn[1:3] @ scale
    constant, linear, square = drawn[3:] @ np.square(scale)
    mean = total / weight
    variance = max(0, square - 2 * mean * linear + mean**2 * constant) / weight**2
    # The rule of three: a kind of row that makes up 3 / n of the table may not have been drawn.
    unseen = 3 * constant / weight**2
    return Estimate(float(mean), math.hypot(student_95(count - 1) * math.sqrt(variance), unseen))
