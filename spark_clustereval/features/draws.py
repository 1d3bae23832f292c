"""Drawing sampled rows: for the mean silhouette, for the clusters and for a plot."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from spark_clustereval.features.limits import MAX_STRATIFIED_CLUSTERS
from spark_clustereval.worker.advice.cluster_rows import Sizes
from spark_clustereval.worker.arrays import Array
from spark_clustereval.worker.geometry.moments import Moments
from spark_clustereval.worker.passes.first_pass import FeatureSummary
from spark_clustereval.worker.sampling.priority_sample import pooled_draw, stratified_draw

ROWS_A_STRATUM = 4


class Draw(NamedTuple):
    """Holds the rows that were drawn from a block."""

    # The positions of the rows in their block, and each row's chance of having been drawn.
    rows: Array
    chances: Array


class Draws:
    """Draws random rows from the sample that the first pass brought to the driver.

    The seed fixes every draw. In the methods, `index` is the position of a clustering.
    """

    def __init__(self, summary: FeatureSummary) -> None:
        self.sample = summary.priority_sample
        # Empty where the centroids were too many to keep. No draw is stratified then.
        self.moments = summary.moments or []
        # For each clustering, the position of each sampled row's cluster in the moments.
        self.codes = self.sample.block.codes
        if self.moments:
            self.codes = self.sample.block.recoded([moments.keys for moments in self.moments])

    def stratifies(self, index: int, size: int) -> bool:
        """Tell whether a draw of `size` rows has room for a few rows of every cluster."""
        if not (self.moments and self.sample.holds_every_cluster):
            return False
        return ROWS_A_STRATUM * len(self.moments[index].keys) <= size

    def for_the_mean(self, index: int, size: int) -> Draw:
        """Draw about `size` random rows for the mean silhouette.

        The draw is stratified by cluster if `size` allows a few rows of each. Otherwise it is one
        draw from all rows, which favours the rows of small clusters if the clusters' sizes are
        known.
        """
        if self.stratifies(index, size):
            return self.by_cluster(size, index)
        boosts = self.moments[index].boosts[self.codes[index]] if self.moments else 1.0
        return Draw(*pooled_draw(self.sample, size, boosts))

    def by_cluster(self, size: int, index: int = 0) -> Draw:
        """Draw about `size` rows in all, with some of every cluster."""
        cluster_rows = self.moments[index].rows
        return Draw(*stratified_draw(self.sample, self.codes[index], cluster_rows, size))

    @property
    def shows_every_cluster(self) -> bool:
        """Whether the clusters are so few that a plot draws rows of each."""
        is_few = bool(self.moments) and len(self.moments[0].keys) <= MAX_STRATIFIED_CLUSTERS
        return is_few and self.sample.holds_every_cluster

    def for_a_plot(self, size: int) -> Draw:
        """Draw about `size` rows, with some of every cluster unless the clusters are too many."""
        if self.shows_every_cluster:
            return self.by_cluster(size)
        return Draw(*pooled_draw(self.sample, size))

    def stands_for(self, draw: Draw) -> Array:
        """Return the weight of the table that each drawn row stands for."""
        return self.sample.block.weights[draw.rows] / draw.chances


def sizes_of(moments: Moments) -> Sizes:
    return Sizes(moments.keys, moments.rows, moments.weights)


def priority_limits(sizes: Sizes, expected_rows: Array | float) -> Array:
    """Return, for each cluster, the priority below which about `expected_rows` of its rows lie.

    The limit is infinite for a cluster that has no more rows than that.

    A row's priority is a seeded uniform number divided by its weight, so the rows of lowest
    priority are a random sample.
    """
    return np.where(sizes.rows > expected_rows, expected_rows / sizes.weights, np.inf)
