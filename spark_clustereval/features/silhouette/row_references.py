"""The rows and moments that every task is sent, to find silhouettes without a shuffle."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from spark_clustereval.definitions import DISTANCES
from spark_clustereval.features.cross_join import (
    FEWEST_REFERENCES,
    affordable_references,
    warn_of_pairs,
)
from spark_clustereval.features.plan import Route
from spark_clustereval.features.state import FeatureState
from spark_clustereval.options import MAX_AUTO_EXACT_ROWS
from spark_clustereval.spark.added_columns import fits_a_closure
from spark_clustereval.worker.arrays import Array
from spark_clustereval.worker.geometry.among_references import estimate, measure
from spark_clustereval.worker.geometry.moments import Moments
from spark_clustereval.worker.geometry.silhouette import Neighbours, search
from spark_clustereval.worker.rows.blocks import Block
from spark_clustereval.worker.sampling.references import (
    ClusterSamples,
    draw_references,
    merge_references,
    quotas_within,
    weigh_references,
)

# References that cannot be thinned out may take this multiple of the usual budget.
_UNSHRUNK = 1.6


def neighbour_finder(state: FeatureState, references: int) -> Callable[[Block], Neighbours] | None:
    """Return a function that scores a block of rows, or None if it is too large to send to tasks.

    The function gives each row's mean distances to its cluster and to the nearest other cluster.
    About `references` random rows stand for each cluster. With 0, the result is exact.
    """
    summary = state.summary
    distance = state.options.distance
    if summary.moments is None or not fits_a_closure(summary.moments[0]):
        return None
    # Of clusters that are equally near, the one with the lowest key is named.
    moments = summary.moments[0]
    moments = moments.take(np.argsort(np.array(moments.keys, object)))
    if DISTANCES[distance].closed_form:
        return partial(search, cluster_groups=[(moments, ())], distance=distance)
    quotas = _quotas(state, moments, references)
    if quotas is None:
        return None
    if distance != "euclidean":
        warn_of_pairs(summary, quotas.sum())
    parts = [(moments, _drawn(state, moments, quotas))]
    finder = partial(estimate if references else measure, parts=parts, distance=distance)
    return finder if fits_a_closure(finder) else None


def _quotas(state: FeatureState, moments: Moments, references: int) -> Array | None:
    """Return how many rows to sample of each cluster, or None if they are too many for a task.

    `references` is the number asked for, or 0 for all rows.
    """
    summary = state.summary
    budget = affordable_references(summary)
    if references and state.options.distance == "euclidean":
        fewest = np.minimum(moments.rows, min(references, FEWEST_REFERENCES))
        if fewest.sum() > budget and state.plan.clusters is not Route.REFERENCES:
            return None
        return quotas_within(budget, references, moments)
    is_small = state.is_small or summary.rows <= MAX_AUTO_EXACT_ROWS
    if not references and not is_small:
        # The cross join spreads all pairs over many tasks, however few partitions there are.
        return None
    # The moments tell nothing about these distances, so fewer references would be far off.
    quotas = np.minimum(moments.rows, references or summary.rows)
    return quotas if quotas.sum() <= _UNSHRUNK * budget else None


def _drawn(state: FeatureState, moments: Moments, quotas: Array) -> ClusterSamples:
    """Draw about `quotas[c]` random rows of each cluster c, weighted to stand for all its rows.

    It takes a scan, unless the driver holds the whole table.
    """
    table = state.table
    takes_all = (quotas >= moments.rows).all()
    summary = state.summary if takes_all else state.summary_for_sampling()
    sample = summary.priority_sample
    draw = partial(draw_references, moments=moments, quotas=quotas)
    if sample.complete:
        blocks = draw([sample.block])
    else:
        with table.working("Drawing references of each cluster"):
            blocks = table.fold(table.rows(drawing=True), draw, merge_references)
    if not blocks:
        raise table.changed()
    samples = weigh_references(blocks, moments, quotas)
    if (samples.counts != moments.rows)[quotas >= moments.rows].any():
        raise table.changed()
    return samples
