"""The silhouette by chance: what a clustering scores on similar rows that have no groups."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from spark_clustereval.definitions import DISTANCES, computes
from spark_clustereval.features.silhouette.estimates import with_interval
from spark_clustereval.features.state import Clustering
from spark_clustereval.results.scores import Score, undefined
from spark_clustereval.worker.arrays import Points
from spark_clustereval.worker.chance.trials import (
    SPANNING,
    Sample,
    Trial,
    is_wide,
    k_means_trials,
    k_medoids_trials,
)
from spark_clustereval.worker.rows.blocks import stored_values
from spark_clustereval.worker.sampling.intervals import Estimate
from spark_clustereval.worker.sampling.priority_sample import PrioritySample, pooled_draw
from spark_clustereval.worker.sampling.quantiles import student_95

# A draw has the table's rows, up to this many in all, or this many a cluster if that is more.
_ROWS = 4000
_ROWS_FOR_MEDOIDS = 1000
_ROWS_A_CLUSTER = 20
# Of rows, times clusters, times dimensions. At this limit the draws take about a minute.
_MAX_WORK = 2**34
_LEAST_WIDTH = 32
# K-medoids holds the distances of all pairs of rows. This limits the pairs times the columns.
_MAX_ROWS_FOR_MEDOIDS = 4000
_MAX_WORK_FOR_MEDOIDS = 2**30
_SAMPLED = 10_000
_DRAWS_OF_EACH = 2
_DRAWS = 5


@computes
def silhouette_chance(clustering: Clustering) -> Score:
    """Return the silhouette of as many clusters fitted to random rows shaped like the table's."""
    state = clustering.features
    sample = _sample_of(state.summary_for_sampling().priority_sample, clustering.position)
    sizes = clustering.sizes
    with state.table.working("Clustering random rows for silhouette_chance"):
        return chance_of(
            sample,
            round(sizes.weight),
            round(sizes.clusters),
            state.options.distance,
            state.options.seed,
        )


def chance_of(sample: Sample, rows: int, clusters: int, distance: str, seed: int) -> Score:
    """Return `silhouette_chance` for a table of `rows` rows in `clusters` clusters.

    Random tables without real clusters are modelled on `sample`, clustered and scored. The score is
    undefined if that would be too costly.
    """
    by_means = DISTANCES[distance].has_centroids
    rows = min(rows, max(_ROWS if by_means else _ROWS_FOR_MEDOIDS, _ROWS_A_CLUSTER * clusters))
    if reason := _why_out_of_reach(sample.points, rows, clusters, distance):
        return undefined(reason)
    if by_means:
        trials = k_means_trials(sample, rows, clusters, distance)
    else:
        trials = k_medoids_trials(sample, rows, clusters)
    kind, estimate = _highest(trials, np.random.default_rng(int(seed) % 2**64))
    algorithm = "k-means" if by_means else "k-medoids"
    note = f"{algorithm} on {_DRAWS} draws of {rows:,} rows from {kind}"
    return with_interval(estimate, f"simulated, {distance}", note)


def _sample_of(priority_sample: PrioritySample, position: int) -> Sample:
    """Draw random rows whatever their clusters, and add a row of each cluster that was missed.

    A cluster of a few outliers can decide the silhouette of a large table, so the simulation gets
    such outliers too.
    """
    block = priority_sample.block
    codes = block.codes[position]
    drawn, chances = pooled_draw(priority_sample, _SAMPLED)
    _, first_rows = np.unique(codes, return_index=True)
    missed = first_rows[~np.isin(codes[first_rows], codes[drawn])]
    taken = block.take(np.append(drawn, missed))
    weights = taken.weights / np.append(chances, np.ones(len(missed)))
    return Sample(taken.points, weights, taken.codes[position])


def _why_out_of_reach(points: Points, rows: int, clusters: int, distance: str) -> str | None:
    """Return why the simulation would be too costly, or None if it can run."""
    if not DISTANCES[distance].has_centroids:
        work = rows**2 * stored_values(points).mean()
        if rows > _MAX_ROWS_FOR_MEDOIDS or work > _MAX_WORK_FOR_MEDOIDS:
            return f"k-medoids with {clusters:,} clusters of this width would take too long"
    elif distance == "manhattan" and is_wide(points):
        return f"under this distance it takes up to {SPANNING:,} dense dimensions"
    elif rows * clusters * np.clip(points.shape[1], _LEAST_WIDTH, SPANNING) > _MAX_WORK:
        return f"k-means with {clusters:,} clusters of this width would take too long"
    return None


def _highest(trials: Mapping[str, Trial], random: np.random.Generator) -> tuple[str, Estimate]:
    """Return the name of the trial that scores highest, and its mean silhouette with an interval.

    A trial clusters one kind of random table and returns the silhouette. Each trial runs
    `_DRAWS_OF_EACH` times, and the best then runs on to `_DRAWS` times in all.
    """
    first_values = {}
    for kind, trial in trials.items():
        first_values[kind] = [trial(random) for _ in range(_DRAWS_OF_EACH)]
    kind = max(first_values, key=lambda name: sum(first_values[name]))
    values = first_values[kind] + [trials[kind](random) for _ in range(_DRAWS - _DRAWS_OF_EACH)]
    # The interval is for one more draw, because the user's table would be one.
    half_width = student_95(_DRAWS - 1) * np.std(values, ddof=1) * math.sqrt(1 + 1 / _DRAWS)
    return kind, Estimate(sum(values) / _DRAWS, half_width)
