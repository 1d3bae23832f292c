"""Drawing rows of the first pass's sample: for the mean, for the clusters and for a plot."""

from __future__ import annotations

from typing import NamedTuple

from spark_clustereval.features.limits import MAX_STRATIFIED_CLUSTERS
from spark_clustereval.worker.arrays import Array
from spark_clustereval.worker.passes.first_pass import FeatureSummary
from spark_clustereval.worker.sampling.priority_sample import pooled_draw, stratified_draw

ROWS_A_STRATUM = 4


class Draw(NamedTuple):
    # The positions of the rows in their block, and each row's chance of having been drawn.
    rows: Array
    chances: Array


class Draws:
    """Draws rows of the priority sample. `index` is the position of a clustering."""

    def __init__(self, summary: FeatureSummary) -> None:
        self.sample = summary.priority_sample
        # Empty where the centroids were too many to keep. No draw is stratified then.
        self.moments = summary.moments or []
        self.own = self.sample.block.codes
        if self.moments:
            self.own = self.sample.block.recoded([each.keys for each in self.moments])

    def stratifies(self, index: int, size: int) -> bool:
        if not (self.moments and self.sample.holds_every_cluster):
            return False
        return ROWS_A_STRATUM * len(self.moments[index].keys) <= size

    def for_the_mean(self, index: int, size: int) -> Draw:
        if self.stratifies(index, size):
            return self.by_cluster(size, index)
        boosts = self.moments[index].boosts[self.own[index]] if self.moments else 1.0
        return Draw(*pooled_draw(self.sample, size, boosts))

    def by_cluster(self, size: int, index: int = 0) -> Draw:
        return Draw(*stratified_draw(self.sample, self.own[index], self.moments[index].rows, size))

    @property
    def shows_every_cluster(self) -> bool:
        """Whether the clusters are so few that a plot draws rows of each."""
        is_few = bool(self.moments) and len(self.moments[0].keys) <= MAX_STRATIFIED_CLUSTERS
        return is_few and self.sample.holds_every_cluster

    def for_a_plot(self, size: int) -> Draw:
        if self.shows_every_cluster:
            return self.by_cluster(size)
        return Draw(*pooled_draw(self.sample, size))

    def stands_for(self, draw: Draw) -> Array:
        """Return the weight of the table that each drawn row stands for."""
        return self.sample.block.weights[draw.rows] / draw.chances
