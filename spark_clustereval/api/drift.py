"""Telling whether the clusters of a fitted model still fit new rows, and which of them moved."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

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
    ClusterArguments,
    ComparisonArguments,
    DriftArguments,
    FeatureArguments,
    LabelOptions,
    SilhouetteOptions,
    recordable,
)
from spark_clustereval.results.drift import Drift
from spark_clustereval.results.scores import Score, Scores, cautioned
from spark_clustereval.signatures import REQUIRED, public_with

if TYPE_CHECKING:
    from typing_extensions import Unpack

# These concern the silhouette, its other distances, or rows that both tables have.
NOT_FOR_DRIFT = (
    *("id_col", "baseline_id_col", "min_overlap"),
    *("seed", "scale", "method", "tolerance", "max_sample_size", "engine"),
    "category_cols",
)
DRIFT_HELP = {
    "baseline": "The rows to measure from, such as those that the model was fitted on, with their "
    "clusters. It need share no row with the input.",
    "baseline_col": "The baseline's column of clusters, if it is not named like cluster_col.",
    "features_col": "The features, named alike in both tables: a column of arrays or ML vectors, "
    "or a list of numeric columns. Without them, only the clusters' shares are compared.",
    "distance": "The distance that the clustering used. Under cosine, rows are scaled to length 1.",
    "unclustered": "What to do with rows that have no cluster. By default, noise is compared as "
    "one more share, and a null, NaN or blank cluster is refused. To treat both kinds alike: "
    "refuse them (error), leave them out (drop), or count them as noise (any other).",
}
DRIFT_DISTANCES = ("euclidean", "sqeuclidean", "cosine")


class DriftOptions(ClusterArguments, FeatureArguments, ComparisonArguments, DriftArguments): ...


@public_with({"baseline": REQUIRED}, without=NOT_FOR_DRIFT, **DRIFT_HELP)
def drift(df: DataFrame, **options: Unpack[DriftOptions]) -> Drift:
    """Tell how the clusters of new rows differ from those of other rows, such as the training set.

    The result has the change in the clusters' shares and, with features, how far their centroids
    moved and how many rows are outliers. Each is corrected for what sampling alone would show. For
    two clusterings of the same rows, use `compare`.

    >>> result = ce.drift(df, baseline=df, features_col="embedding")
    >>> result.scores["population_stability"]
    >>> result.clusters.show(5)
    """
    clustering = LabelOptions.of(options)
    features = check_drift_options(options)
    now = take_census(df, clustering, features)
    earlier = clustering.replace(cluster_col=options["baseline_col"] or clustering.cluster_col)
    baseline: Any = options["baseline"]
    with _in_the_baseline():
        before = take_census(baseline, earlier, features)
        if not before.keys:
            raise InputError(f"Every row of column {earlier.cluster_col!r} is noise.")
    _require_one_width(now, before)
    own, theirs = paired_clusters(now, before, options["match"])
    clusters = PairedClusters(
        now, before, own, theirs, keeps_noise=clustering.unclustered != "drop"
    )
    if features.features_col is not None:
        clusters.add_shapes(measure_shapes(now, before, clusters.own, clusters.theirs))
        if options["match"] == "id":
            refuse_other_ids(now, before, clusters)
    cautions = row_cautions(now.counts, clustering)
    cautions += [f"In the baseline: {text}" for text in row_cautions(before.counts, earlier)]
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
    scores = cautioned(clusters.scores, cautions) | {n: Score(v) for n, v in counts.items()}
    table = clusters.table(df.sparkSession, by_id=options["match"] == "id")
    return Drift(Scores(scores), table, recordable(options))


def check_drift_options(options: Any) -> SilhouetteOptions:
    require_choice("match", options["match"], OPTIONS["match"].choices)
    require_choice("For drift, distance", options["distance"], DRIFT_DISTANCES)
    if options["match"] == "centroid" and options["features_col"] is None:
        raise InputError(f"{option_text('match', 'centroid')} needs {option_text('features_col')}.")
    return SilhouetteOptions.of(options)


@contextmanager
def _in_the_baseline() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"In the baseline: {error}") from None


def _require_one_width(now: Census, before: Census) -> None:
    widths = [each.moments.centroids.shape[1] for each in (now, before) if each.moments]
    if len(set(widths)) > 1:
        raise InputError(
            "The features have {:,} dimensions in the input and {:,} in the baseline. Both must "
            "come from one model.".format(*widths)
        )
