"""The one place that chooses how a silhouette is computed."""

from __future__ import annotations

from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple

from spark_clustereval.options import MAX_AUTO_EXACT_ROWS, SilhouetteOptions
from spark_clustereval.registry import DISTANCES
from spark_clustereval.worker.passes.first_pass import FeatureSummary

# Work that grows with the square of the clusters, or with rows times clusters, stops here.
MAX_COMPARED_CLUSTERS = 20_000


class Strategy(Enum):
    # Every task holds all the centroids, so no row is shuffled.
    CLOSED_FORM = auto()
    ON_THE_DRIVER = auto()
    CONTROL_VARIATE = auto()
    # The rows are shuffled by cluster.
    CROSS_JOIN = auto()
    POOLED_SAMPLE = auto()

    @property
    def exact(self) -> bool:
        return self not in (Strategy.CONTROL_VARIATE, Strategy.POOLED_SAMPLE)

    @property
    def shuffles(self) -> bool:
        return self in (Strategy.CROSS_JOIN, Strategy.POOLED_SAMPLE)


class Choice(NamedTuple):
    strategy: Strategy
    reason: str


def choose_strategy(
    summary: FeatureSummary, options: SilhouetteOptions, count_clusters: Callable[[], float]
) -> Choice:
    """Choose from the first pass. `count_clusters` costs a pass, and is called only if need be."""
    moments = summary.moments
    if DISTANCES[options.distance].closed_form:
        if moments is not None:
            return Choice(Strategy.CLOSED_FORM, "the distance has a closed form")
        if count_clusters() <= MAX_COMPARED_CLUSTERS:
            return Choice(Strategy.CROSS_JOIN, "the centroids are too large to broadcast")
    if options.method == "exact" or (
        options.method == "auto" and summary.rows <= MAX_AUTO_EXACT_ROWS
    ):
        if moments is not None and summary.priority_sample.complete:
            return Choice(Strategy.ON_THE_DRIVER, "the first pass kept every row")
        return Choice(Strategy.CROSS_JOIN, "every pair is wanted, and the driver cannot hold them")
    if moments is None:
        return Choice(Strategy.POOLED_SAMPLE, "the centroids are too large to broadcast")
    if 2 * max(len(each.keys) for each in moments) > options.max_sample_size:
        return Choice(Strategy.POOLED_SAMPLE, "max_sample_size is under two rows a cluster")
    return Choice(
        Strategy.CONTROL_VARIATE, "a sample is enough, and every task can hold the centroids"
    )
