"""Measuring drift from start to end: both scans of both tables, and the scores they give."""

from __future__ import annotations

from typing import Any

import numpy as np
from pyspark.sql import DataFrame

from spark_clustereval.drift.clusters import PairedClusters
from spark_clustereval.drift.first_scan import Census, take_census
from spark_clustereval.drift.pairing import paired_clusters
from spark_clustereval.drift.refitting import refuse_other_ids
from spark_clustereval.drift.second_scan import measure_shapes
from spark_clustereval.errors import InputError, option_text, require_choice
from spark_clustereval.inputs.policies import row_cautions
from spark_clustereval.options import (
    OPTIONS,
    DriftArguments,
    DriftRecord,
    LabelOptions,
    SilhouetteOptions,
)
from spark_clustereval.results.drift import Drift
from spark_clustereval.results.scores import Score, Scores, cautioned

DRIFT_DISTANCES = ("euclidean", "sqeuclidean", "cosine")


def measure_drift(df: DataFrame, baseline: DataFrame, options: DriftArguments) -> Drift:
    """Return how the clusters of `df` differ from the clusters of `baseline`."""
    columns = LabelOptions.of(options)
    features = check_drift_options(options)
    now = take_census(df, columns, features)
    baseline_columns = columns.replace(cluster_col=options.baseline_col or columns.cluster_col)
    before = _census_of_baseline(baseline, baseline_columns, features)
    _require_one_width(now, before)

    positions, baseline_positions = paired_clusters(now, before, options.match)
    keeps_noise = columns.unclustered != "drop"
    clusters = PairedClusters(now, before, positions, baseline_positions, keeps_noise=keeps_noise)
    by_id = options.match == "id"
    if features.features_col is not None:
        clusters.add_shapes(measure_shapes(now, before, clusters.in_input, clusters.in_baseline))
        if by_id:
            refuse_other_ids(now, before, clusters)

    cautions = row_cautions(now.counts, columns)
    for text in row_cautions(before.counts, baseline_columns):
        cautions.append(f"In the baseline: {text}")
    scores = cautioned(clusters.scores, cautions) | _counts(now, before, clusters, features)
    table = clusters.table(df.sparkSession, by_id=by_id)
    return Drift(Scores(scores), table, DriftRecord.of(options))


def check_drift_options(options: DriftArguments) -> SilhouetteOptions:
    """Refuse options with which drift cannot be measured, and return those of the features."""
    require_choice("match", options.match, OPTIONS["match"].choices)
    require_choice("For drift, distance", options.distance, DRIFT_DISTANCES)
    if options.match == "centroid" and options.features_col is None:
        raise InputError(f"{option_text('match', 'centroid')} needs {option_text('features_col')}.")
    return SilhouetteOptions.of(options)


def _census_of_baseline(
    baseline: DataFrame, columns: LabelOptions, features: SilhouetteOptions
) -> Census:
    """Make the first scan of the baseline. Its errors say that they are about the baseline."""
    try:
        census = take_census(baseline, columns, features)
        if not census.keys:
            raise InputError(f"Every row of column {columns.cluster_col!r} is noise.")
    except InputError as error:
        raise InputError(f"In the baseline: {error}") from None
    return census


def _require_one_width(now: Census, before: Census) -> None:
    """Refuse two tables whose features have different numbers of dimensions."""
    if now.moments is None or before.moments is None:
        return
    width = now.moments.centroids.shape[1]
    baseline_width = before.moments.centroids.shape[1]
    if width != baseline_width:
        raise InputError(
            f"The features have {width:,} dimensions in the input and {baseline_width:,} in the "
            "baseline. Both must come from one model."
        )


def _counts(
    now: Census, before: Census, clusters: PairedClusters, features: SilhouetteOptions
) -> dict[str, Score]:
    """Return the counts of rows and of clusters, and the share of noise."""
    counts: dict[str, Any] = {
        "n_rows": now.counts.rows,
        "n_baseline_rows": before.counts.rows,
        "n_clusters": len(now.keys),
        "n_baseline_clusters": len(before.keys),
        "n_unclustered": now.counts.unclustered,
        "n_drifted_clusters": np.count_nonzero(clusters.changes()),
        "noise_share": now.counts.unclustered / now.counts.rows,
    }
    if features.invalid_features == "drop":
        counts["n_invalid_features"] = now.counts.invalid_features
    return {name: Score(value) for name, value in counts.items()}
