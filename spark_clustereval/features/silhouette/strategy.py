"""The one place that chooses how a silhouette is computed."""

from __future__ import annotations

from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple

from spark_clustereval.features.costs import Shape
from spark_clustereval.features.silhouette.one_pass import NeedsSecondPass, OnePass, one_pass
from spark_clustereval.options import DEFAULT_SAMPLE_SIZE, MAX_AUTO_EXACT_ROWS, SilhouetteOptions
from spark_clustereval.registry import DISTANCES
from spark_clustereval.worker.passes.first_pass import FeatureSummary

# Work that grows with the square of the clusters, or with rows times clusters, stops here.
MAX_COMPARED_CLUSTERS = 20_000
# The tables by row and by cluster refuse more clusters than this, unless the method is "exact".
MAX_TABLE_CLUSTERS = 100_000
# Past this, the driver's sample has too few rows of each cluster to describe it.
MAX_PROFILED_ON_THE_DRIVER = 2048
# The standard deviations that a cost assumes: of the rows' silhouettes, and of what the control
# variate leaves of them.
_USUAL_SPREAD, _USUAL_RESIDUAL = 0.2, 0.02
# In the seconds of `Shape`. A sample that saves less than this is not worth an interval.
_NEGLIGIBLE = 0.2


class Strategy(Enum):
    # The driver scores a sample against what the first pass gathered.
    ONE_PASS = auto()
    # Every task holds all the centroids, so no row is shuffled.
    CLOSED_FORM = auto()
    CLOSED_FORM_SAMPLE = auto()
    ON_THE_DRIVER = auto()
    CONTROL_VARIATE = auto()
    # The rows are shuffled by cluster.
    CROSS_JOIN = auto()
    POOLED_SAMPLE = auto()

    @property
    def exact(self) -> bool:
        return self in (Strategy.CLOSED_FORM, Strategy.ON_THE_DRIVER, Strategy.CROSS_JOIN)

    @property
    def shuffles(self) -> bool:
        return self in (Strategy.CROSS_JOIN, Strategy.POOLED_SAMPLE)


class Choice(NamedTuple):
    strategy: Strategy
    reason: str
    one_pass: OnePass | None = None


def estimated_seconds(strategy: Strategy, shape: Shape, options: SilhouetteOptions) -> float:
    """Return what a strategy costs after the first pass, in seconds of one core."""

    def sampled(spread: float) -> float:
        needed = min(2 * spread / options.tolerance, 1e6) ** 2
        return min(needed, options.max_sample_size, shape.rows)

    closed_form = DISTANCES[options.distance].closed_form
    a_row = shape.against_centroids if closed_form else shape.against_rows
    drawn = min(sampled(1), DEFAULT_SAMPLE_SIZE)
    return {
        Strategy.CLOSED_FORM: shape.scan + shape.rows * a_row,
        # The rows that are not drawn are read, but not moved to Python.
        Strategy.CLOSED_FORM_SAMPLE: shape.scan - shape.reading / 2 + drawn * a_row,
        Strategy.ON_THE_DRIVER: shape.rows * a_row,
        Strategy.CONTROL_VARIATE: sampled(_USUAL_RESIDUAL) * a_row
        + shape.scan
        + sampled(_USUAL_SPREAD) * shape.against_centroids,
        Strategy.CROSS_JOIN: shape.shuffle + shape.reading + shape.rows * a_row,
        Strategy.POOLED_SAMPLE: shape.shuffle + sampled(_USUAL_SPREAD) * a_row,
    }[strategy]


def choose_strategy(
    summary: FeatureSummary,
    options: SilhouetteOptions,
    count_clusters: Callable[[], float],
    alone: bool,
) -> Choice:
    """Choose from the first pass, and try to do with that `alone` if nothing else needs a second.

    `count_clusters` costs a pass, and is called only if need be.
    """
    small = options.method == "auto" and summary.rows <= MAX_AUTO_EXACT_ROWS
    # A table that is all on the driver is not scanned again anyway.
    if not alone or small or summary.priority_sample.complete or (summary.clusters or 0) < 2:
        return _with_more_passes(summary, options, count_clusters)
    try:
        found = one_pass(summary, Shape.of(summary), options.distance, options.tolerance)
    except NeedsSecondPass as why:
        strategy, reason, _ = _with_more_passes(summary, options, count_clusters)
        return Choice(strategy, f"one pass is not enough, as {why}; and {reason}")
    return Choice(Strategy.ONE_PASS, "the first pass alone meets the tolerance", found)


def may_take_one_pass(options: SilhouetteOptions) -> bool:
    if DISTANCES[options.distance].closed_form:
        return options.method == "sampled"
    return options.distance == "euclidean" and options.method != "exact"


def _with_more_passes(
    summary: FeatureSummary, options: SilhouetteOptions, count_clusters: Callable[[], float]
) -> Choice:
    closed_form, broadcast = DISTANCES[options.distance].closed_form, summary.moments is not None
    if not broadcast:
        exact, sampled = Strategy.CROSS_JOIN, Strategy.POOLED_SAMPLE
    elif closed_form:
        exact, sampled = Strategy.CLOSED_FORM, Strategy.CLOSED_FORM_SAMPLE
    else:
        exact = Strategy.ON_THE_DRIVER if summary.priority_sample.complete else Strategy.CROSS_JOIN
        sampled = Strategy.CONTROL_VARIATE
    if options.method == "exact":
        return Choice(exact, "the exact value was asked for")
    if options.method == "auto" and summary.rows <= MAX_AUTO_EXACT_ROWS:
        return Choice(exact, "the table is small")
    if options.method == "sampled" and not closed_form:
        return Choice(sampled, "a sample was asked for")
    shape = Shape.of(summary, count_clusters() if closed_form and not broadcast else None)
    if options.method == "auto" and closed_form and shape.clusters <= MAX_COMPARED_CLUSTERS:
        return Choice(exact, "the distance has a closed form")
    whole, part = (estimated_seconds(each, shape, options) for each in (exact, sampled))
    costs = f"the exact value takes about {whole:.2g} s of one core, and a sample {part:.2g} s"
    return Choice(exact if whole <= part + _NEGLIGIBLE else sampled, costs)
