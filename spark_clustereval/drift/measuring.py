"""Measuring drift from start to end: both scans of both tables, and the scores they give."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import types as T

from spark_clustereval.drift.carried_columns import carried_columns, require_like_types
from spark_clustereval.drift.clusters import PairedClusters
from spark_clustereval.drift.details import (
    RowsToName,
    Side,
    examples_of,
    new_topics_of,
    rows_of_clusters,
    rows_of_topics,
)
from spark_clustereval.drift.first_scan import Census, take_census
from spark_clustereval.drift.pairing import paired_clusters
from spark_clustereval.drift.refitting import refuse_other_ids
from spark_clustereval.drift.samples import Sampler
from spark_clustereval.drift.second_scan import scan_again
from spark_clustereval.drift.topics import search_for_topics
from spark_clustereval.errors import InputError, option_text, require_choice
from spark_clustereval.inputs.missing_ids import cluster_field
from spark_clustereval.inputs.policies import row_cautions
from spark_clustereval.options import (
    OPTIONS,
    DriftArguments,
    LabelOptions,
    SilhouetteOptions,
)
from spark_clustereval.results.drift import DriftDetails
from spark_clustereval.results.scores import Score, Scores, cautioned

DRIFT_DISTANCES = ("euclidean", "sqeuclidean", "cosine")


class Measured(NamedTuple):
    """Holds all of a `Drift` but the names, and the lazy tables from which to take those.

    There are no such tables without `text_col` and `cols`.
    """

    scores: Scores
    clusters: DataFrame
    details: DriftDetails
    baseline_id_type: T.DataType
    to_name: list[RowsToName]


def measure_drift(df: DataFrame, baseline: DataFrame, options: DriftArguments) -> Measured:
    """Return how the clusters of `df` differ from the clusters of `baseline`."""
    columns = LabelOptions.of(options)
    features = check_drift_options(options)
    baseline_columns = columns.replace(cluster_col=options.baseline_col or columns.cluster_col)
    carried = carried_columns(df, columns, options)
    with _about_the_baseline():
        baseline_carried = carried_columns(baseline, baseline_columns, options)
    require_like_types(carried, baseline_carried)
    now = take_census(df, columns, features, carried)
    with _about_the_baseline():
        before = take_census(baseline, baseline_columns, features, baseline_carried)
        if not before.keys:
            raise InputError(f"Every row of column {baseline_columns.cluster_col!r} is noise.")
    _require_one_width(now, before)

    positions, baseline_positions = paired_clusters(now, before, options.match)
    keeps_noise = columns.unclustered != "drop"
    clusters = PairedClusters(now, before, positions, baseline_positions, keeps_noise=keeps_noise)
    by_id = options.match == "id"
    ids, baseline_ids = clusters.listed_ids(by_id)
    side = Side(df, cluster_field(df, columns), carried, ids)
    baseline_side = Side(
        baseline, cluster_field(baseline, baseline_columns), baseline_carried, baseline_ids
    )
    to_name = []
    floats = [name for name in carried.floats if name in baseline_carried.floats]
    if features.features_col is None:
        examples = examples_of(side, now.examples, baseline_side, before.examples)
        details = DriftDetails([], None, list(carried.shown), examples, {}, floats)
    else:
        sampler = Sampler(now, before, carried, keeps_noise)
        baseline_sampler = Sampler(before, before, baseline_carried, keeps_noise)
        shapes, sample, baseline_sample = scan_again(
            now, before, clusters.in_input, clusters.in_baseline, sampler, baseline_sampler
        )
        clusters.add_shapes(shapes)
        if by_id:
            refuse_other_ids(now, before, clusters)
        search = search_for_topics(sample, baseline_sample, before, features.seed)
        clusters.scores["new_topic_share"] = search.score
        topics = new_topics_of(search.topics, sample, side, baseline_side)
        examples = examples_of(side, sample.examples, baseline_side, baseline_sample.examples)
        details = DriftDetails(
            topics, search.least_share, list(carried.shown), examples, {}, floats
        )
        if topics and carried.described:
            to_name.append(rows_of_topics(topics, baseline_sample, side, baseline_side))
    if carried.described:
        to_name.append(rows_of_clusters(side, baseline_side, clusters.sizes_to_name(by_id)))

    cautions = row_cautions(now.counts, columns)
    for text in row_cautions(before.counts, baseline_columns):
        cautions.append(f"In the baseline: {text}")
    scores = cautioned(clusters.scores, cautions) | _counts(now, before, clusters, features)
    table = clusters.table(df.sparkSession, by_id=by_id)
    return Measured(Scores(scores), table, details, before.kind, to_name)


def check_drift_options(options: DriftArguments) -> SilhouetteOptions:
    """Refuse options with which drift cannot be measured, and return those of the features."""
    require_choice("match", options.match, OPTIONS["match"].choices)
    require_choice("For drift, distance", options.distance, DRIFT_DISTANCES)
    if options.match == "centroid" and options.features_col is None:
        raise InputError(f"{option_text('match', 'centroid')} needs {option_text('features_col')}.")
    return SilhouetteOptions.of(options)


@contextmanager
def _about_the_baseline() -> Iterator[None]:
    """Make any error in the input say that it is about the baseline."""
    try:
        yield
    except InputError as error:
        raise InputError(f"In the baseline: {error}") from None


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
