"""The one place that chooses how silhouettes are computed, from the first pass and the question.

The first pass counts the rows, gathers each cluster's moments (its weight, centroid and variance)
and brings a random sample to the driver. A distance has a *closed form* if the moments give a row's
exact mean distance to a cluster, as for "sqeuclidean" and "cosine".
"""

from __future__ import annotations

from collections.abc import Callable, Collection
from enum import Enum
from typing import NamedTuple

import numpy as np

from spark_clustereval.definitions import DISTANCES, SILHOUETTES
from spark_clustereval.features.costs import Shape
from spark_clustereval.features.draws import Draws
from spark_clustereval.features.limits import MAX_COMPARED_CLUSTERS
from spark_clustereval.features.precision import float32_suffices
from spark_clustereval.features.silhouette import against_all_rows, by_references
from spark_clustereval.features.silhouette.centroid_based import first_closed_form_size
from spark_clustereval.features.silhouette.cluster_sample import described_by_first_pass
from spark_clustereval.features.silhouette.mean_distances import SampledClusters
from spark_clustereval.features.silhouette.scorer import Request
from spark_clustereval.options import (
    DEFAULT_SAMPLE_SIZE,
    MAX_AUTO_EXACT_ROWS,
    PLOTTED_ROWS,
    SilhouetteOptions,
)
from spark_clustereval.worker.passes.distance_sums import Wanted
from spark_clustereval.worker.passes.first_pass import FeatureSummary
from spark_clustereval.worker.sampling.growing import Round

# The standard deviations that a cost assumes: of the rows' silhouettes, and of what the control
# variate leaves of them.
_USUAL_SPREAD = 0.2
_USUAL_RESIDUAL = 0.02
# In the seconds of `Shape`. A sample that saves less than this is not worth an interval.
_NEGLIGIBLE = 0.2


class Route(Enum):
    """Says what a row is compared with, to find its mean distance to a cluster."""

    # The cluster's centroid and variance, which is exact for a closed form.
    CENTROIDS = "centroids"
    # The same moments, and a few sampled rows of the cluster as a correction. The driver does this.
    REFERENCES = "references"
    # All rows of the cluster. The sampled rows are sent to them.
    ALL_ROWS = "all rows"
    # All rows of the cluster, for every row of a large table. That takes a shuffle.
    CROSS_JOIN = "cross join"


class Question(NamedTuple):
    """Says what the caller will ask of the features, so that each pass gathers all it can."""

    metrics: Collection[str] = ()
    # Whether tables, plots or a report may follow.
    allows_tables: bool = False
    # Whether the clusters' profiles are sure to follow, as in a report.
    wants_profiles: bool = False

    def wants(self, *metrics: str) -> bool:
        """Tell whether the caller asks for any of the given metrics."""
        return any(name in self.metrics for name in metrics)


class Plan(NamedTuple):
    """Says by which `Route` the silhouettes are computed, and what a second pass must gather.

    `mean` is the route for the whole table's mean. `clusters` is the route for each cluster's mean
    and for the rows of a plot. `reason` explains the choice of `mean`, for the log.
    """

    mean: Route
    clusters: Route
    # Whether the mean scores every row.
    exact: bool
    reason: str
    # What the scores and what the profiles need of a second pass. If both are the same request,
    # one pass serves both.
    for_scores: Request = Request()
    for_profiles: Request = Request()
    # The result of the first pass alone, where that is the route.
    estimate: Round | None = None
    references: SampledClusters | None = None


def is_small(summary: FeatureSummary, options: SilhouetteOptions) -> bool:
    """Tell whether the driver holds all rows, and they are few enough to compare all pairs."""
    most = max(MAX_AUTO_EXACT_ROWS, options.max_sample_size)
    return summary.priority_sample.complete and summary.rows <= most


def choose_plan(
    summary: FeatureSummary,
    draws: Draws,
    options: SilhouetteOptions,
    question: Question,
    count_clusters: Callable[[], float],
    require_sound_sample: Callable[[], object],
) -> Plan:
    """Choose how to compute the silhouettes, and what the second pass must gather for that.

    `count_clusters` costs a pass, and is called only where the centroids were too many to keep.
    `require_sound_sample` raises if repeated or null row ids spoil the first pass's sample, and is
    called only if the plan may draw from that sample.
    """
    plan = _with_later_passes(summary, options, count_clusters)
    may_use_references = _may_use_references(summary, options)
    samples = may_use_references or (plan.mean is Route.ALL_ROWS and not plan.exact)
    if samples and (question.allows_tables or question.wants(*SILHOUETTES)):
        require_sound_sample()
    if may_use_references:
        plan = _trying_references(plan, summary, draws, options, question)
    for_scores = _request_of_scores(plan, summary, draws, options, question)
    for_profiles = Request()
    if question.allows_tables:
        for_profiles = _request_of_profiles(plan, summary, draws, options)
    # The profiles add next to nothing to a pass that sets every row against the centroids.
    is_free = plan.mean is Route.CENTROIDS and for_scores.wanted.every_row
    if question.wants_profiles or is_free:
        for_scores = for_profiles = for_scores.together_with(for_profiles)
    return plan._replace(for_scores=for_scores, for_profiles=for_profiles)


def estimated_seconds(route: Route, exact: bool, shape: Shape, options: SilhouetteOptions) -> float:
    """Return what the mean silhouette costs after the first pass, in seconds of one core."""

    def sampled_rows(spread: float) -> float:
        needed = min(2 * spread / options.tolerance, 1e6) ** 2
        return min(needed, options.max_sample_size, shape.rows)

    closed_form = DISTANCES[options.distance].closed_form
    row_seconds = shape.against_centroids if closed_form else shape.against_rows
    if route is Route.CROSS_JOIN:
        return shape.shuffle + shape.reading + shape.rows * row_seconds
    if route is Route.CENTROIDS:
        if exact:
            return shape.scan + shape.rows * row_seconds
        # The rows that are not drawn are read, but not moved to Python.
        return (
            shape.scan - shape.reading / 2 + min(sampled_rows(1), DEFAULT_SAMPLE_SIZE) * row_seconds
        )
    if exact:
        return shape.rows * row_seconds
    if not shape.has_moments:
        return shape.shuffle + sampled_rows(_USUAL_SPREAD) * row_seconds
    control = sampled_rows(_USUAL_SPREAD) * shape.against_centroids
    return shape.scan + sampled_rows(_USUAL_RESIDUAL) * row_seconds + control


def _with_later_passes(
    summary: FeatureSummary, options: SilhouetteOptions, count_clusters: Callable[[], float]
) -> Plan:
    """Choose between the exact silhouette and a sample, by `options.method` and the cost of each.

    It never chooses `Route.REFERENCES`, which `_trying_references` may put in afterwards.
    """
    closed_form = DISTANCES[options.distance].closed_form
    has_moments = summary.moments is not None
    if has_moments and closed_form:
        exact_route = sampled_route = Route.CENTROIDS
    else:
        is_on_the_driver = has_moments and is_small(summary, options)
        exact_route = Route.ALL_ROWS if is_on_the_driver else Route.CROSS_JOIN
        sampled_route = Route.ALL_ROWS

    def exact(reason: str) -> Plan:
        return Plan(exact_route, exact_route, True, reason)

    def sampled(reason: str) -> Plan:
        # The clusters of a closed form are always scored exactly.
        return Plan(sampled_route, exact_route if closed_form else sampled_route, False, reason)

    if options.method == "exact":
        return exact("the exact value was asked for")
    if options.method == "auto" and summary.rows <= MAX_AUTO_EXACT_ROWS:
        return exact("the table is small")
    if options.method == "sampled" and not closed_form:
        return sampled("a sample was asked for")
    counted_clusters = count_clusters() if closed_form and not has_moments else None
    shape = Shape.of(summary, counted_clusters)
    if options.method == "auto" and closed_form and shape.clusters <= MAX_COMPARED_CLUSTERS:
        return exact("the distance has a closed form")
    exact_seconds = estimated_seconds(exact_route, True, shape, options)
    sampled_seconds = estimated_seconds(sampled_route, False, shape, options)
    costs = (
        f"the exact value takes about {exact_seconds:.2g} s of one core, "
        f"and a sample {sampled_seconds:.2g} s"
    )
    if exact_seconds <= sampled_seconds + _NEGLIGIBLE:
        return exact(costs)
    return sampled(costs)


def _may_use_references(summary: FeatureSummary, options: SilhouetteOptions) -> bool:
    """Tell whether to try estimating silhouettes from the first pass alone, `Route.REFERENCES`."""
    is_exact = options.method == "auto" and summary.rows <= MAX_AUTO_EXACT_ROWS
    # A table that is all on the driver is not scanned again anyway.
    if is_exact or summary.priority_sample.complete:
        return False
    if summary.moments is None or len(summary.moments) > 1 or len(summary.moments[0].keys) < 2:
        return False
    if DISTANCES[options.distance].closed_form:
        return options.method == "sampled"
    return options.distance == "euclidean" and options.method != "exact"


def _trying_references(
    plan: Plan,
    summary: FeatureSummary,
    draws: Draws,
    options: SilhouetteOptions,
    question: Question,
) -> Plan:
    """Return `plan`, changed to `Route.REFERENCES` where the first pass alone is precise enough.

    The mean and the clusters' silhouettes are judged separately. Judging the mean computes it, so
    the returned plan holds that estimate.
    """
    if not (question.allows_tables or question.wants(*SILHOUETTES)):
        return plan
    references = None
    if not DISTANCES[options.distance].closed_form:
        references = by_references.of_first_pass(summary, draws, options.tolerance)
        if question.allows_tables and by_references.describe_clusters_well(references, draws):
            plan = plan._replace(clusters=Route.REFERENCES, references=references)
    if not question.wants(*SILHOUETTES):
        return plan
    try:
        estimate = by_references.mean_silhouette(summary, draws, references, options)
    except by_references.NeedsSecondPass as why:
        return plan._replace(reason=f"one pass is not enough, as {why}; and {plan.reason}")
    reason = "the first pass alone meets the tolerance"
    return plan._replace(mean=Route.REFERENCES, exact=False, reason=reason, estimate=estimate)


def _request_of_scores(
    plan: Plan,
    summary: FeatureSummary,
    draws: Draws,
    options: SilhouetteOptions,
    question: Question,
) -> Request:
    """Return what the wanted scores need of a second pass."""
    is_compared = any(len(moments.keys) <= MAX_COMPARED_CLUSTERS for moments in draws.moments)
    request = Request(Wanted(spreads=question.wants("davies_bouldin") and is_compared))
    if not question.wants(*SILHOUETTES) or summary.clusters == 1:
        return request
    if plan.mean is Route.CENTROIDS:
        drawn = 0.0 if plan.exact else first_closed_form_size(options)
        return request.together_with(Request(Wanted(every_row=plan.exact, drawn=drawn)))
    if plan.mean is Route.ALL_ROWS:
        float32 = float32_suffices(summary, options.tolerance)
        first = against_all_rows.first_request(summary, draws, options, plan.exact, float32)
        return request.together_with(first)
    return request


def _request_of_profiles(
    plan: Plan, summary: FeatureSummary, draws: Draws, options: SilhouetteOptions
) -> Request:
    """Return what the clusters' profiles and the silhouette plot need of a second pass."""
    if summary.moments is None:
        return Request()
    if plan.clusters is Route.CROSS_JOIN or summary.clusters == 1:
        return Request(Wanted(spreads=True))
    if plan.clusters is not Route.ALL_ROWS:
        return Request(Wanted(spreads=True, every_row=True, neighbours=True))
    rows = draws.for_a_plot(PLOTTED_ROWS).rows
    described = described_by_first_pass(summary, draws, options, plan.exact)
    if described is not None:
        rows = np.union1d(rows, described.rows)
    return Request(Wanted(spreads=True, every_row=True), rows)
