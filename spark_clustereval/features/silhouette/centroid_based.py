"""The mean of the centroid-based silhouette, from every row or from a large sample of rows."""

from __future__ import annotations

import math

import numpy as np

from spark_clustereval.features.centroid_passes import CentroidPasses
from spark_clustereval.worker.arrays import Array
from spark_clustereval.worker.geometry.moments import Moments
from spark_clustereval.worker.sampling.intervals import Estimate
from spark_clustereval.worker.sampling.quantiles import student_95


class CentroidBasedMean:
    """Estimates each clustering's mean over rows and over clusters.

    The executors draw and score the sample, so its size is not bounded by the driver's memory.
    """

    def __init__(self, passes: CentroidPasses) -> None:
        self.passes = passes
        # About how many rows are scored: infinite for all, and 0 until `expect` is called.
        self.size = 0.0

    def expect(self, size: float) -> None:
        self.size = size
        if size == math.inf:
            self.passes.expect(every_row=True)
        else:
            rates = [_rates(moments, size) for moments in self.passes.plan.moments]
            self.passes.expect(rates=np.concatenate(rates))

    def rows_drawn(self, index: int) -> int:
        return int(self.passes.drawn[0, self.passes.centroids.ranges[index]].sum())

    def estimates(self, index: int) -> list[Estimate]:
        passes, moments = self.passes, self.passes.plan.moments[index]
        if self.size == math.inf:
            means = passes.cluster_means(passes.every_row.every_row[0], index)
            return [Estimate(float(each @ means), 0.0) for each in importances(moments)]
        drawn = passes.drawn[:, passes.centroids.ranges[index]]
        return [_from_drawn(drawn, each / moments.weights) for each in importances(moments)]


def importances(moments: Moments) -> list[Array]:
    """Return each cluster's share of the mean over rows, and of the mean over clusters."""
    return [each / each.sum() for each in (moments.weights, moments.copies)]


def _rates(moments: Moments, size: float) -> Array:
    """Return the chance of a row of weight 1 in each cluster, so that about `size` are drawn."""
    boosts = moments.boosts
    return size * boosts / (boosts @ moments.weights)


def _from_drawn(drawn: Array, scale: Array) -> Estimate:
    """Return Hájek's ratio estimate, in which each cluster's rows count `scale` times."""
    count = drawn[0].sum()
    if count < 2:
        return Estimate(0.0, 1.0)
    (weight, total), (constant, linear, square) = drawn[1:3] @ scale, drawn[3:] @ scale**2
    mean = total / weight
    variance = max(0, square - 2 * mean * linear + mean**2 * constant) / weight**2
    # The rule of three: a kind of row that makes up 3 / n of the table may not have been drawn.
    unseen = 3 * constant / weight**2
    return Estimate(float(mean), math.hypot(student_95(count - 1) * math.sqrt(variance), unseen))
