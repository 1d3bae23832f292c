"""The functions that return scores."""

from __future__ import annotations

import difflib
from collections.abc import Sequence
from dataclasses import replace

from pyspark.sql import DataFrame

from spark_clustereval.catalog import BCUBED, METRICS
from spark_clustereval.errors import InputError
from spark_clustereval.extrinsic.metrics import check_beta, label_scores, size_scores
from spark_clustereval.frames.columns import IdCol, NoiseLabel
from spark_clustereval.frames.features import FeaturesCol, resolve_features
from spark_clustereval.frames.matching import Matched, match_truth
from spark_clustereval.frames.policies import Rows, Unclustered, Unlabelled
from spark_clustereval.intrinsic.metrics import feature_scores
from spark_clustereval.intrinsic.options import (
    DEFAULT_SAMPLE_SIZE,
    Distance,
    Engine,
    Geometry,
    InvalidFeatures,
    Method,
)
from spark_clustereval.intrinsic.results import SILHOUETTES
from spark_clustereval.scores import Score, Scores


def evaluate(
    df: DataFrame,
    *,
    cluster_col: str = "prediction",
    label_col: str | None = None,
    features_col: FeaturesCol | None = None,
    metrics: Sequence[str] | None = None,
    truth: DataFrame | None = None,
    truth_id_col: IdCol | None = None,
    weight_col: str | None = None,
    noise_label: NoiseLabel = None,
    unclustered: Unclustered = "error",
    unlabelled: Unlabelled = "error",
    beta: float = 1.0,
    include_self: bool = True,
    min_class_size: float = 1,
    distance: Distance = "euclidean",
    method: Method = "auto",
    tolerance: float = 0.002,
    max_sample_size: int = DEFAULT_SAMPLE_SIZE,
    seed: int = 0,
    id_col: IdCol | None = None,
    invalid_features: InvalidFeatures = "error",
    engine: Engine = "numpy",
    progress: bool = True,
) -> Scores:
    """Every metric that the given columns allow, or only `metrics`; and the counts of rows.

    With neither `label_col` nor `features_col`, the result has the counts and sizes alone.
    With `truth`, the labels come from that table by
    `id_col`, as in `join_truth`. The other options are those of `bcubed` and `silhouette`.

    >>> scores = evaluate(df, label_col="species", features_col="features")
    >>> scores["bcubed_f1"], scores.interval("silhouette")
    """
    rows = Rows.of(locals())
    geometry = None if features_col is None else Geometry.of(locals())
    joined = (
        None
        if truth is None
        else match_truth(df, truth, id_col, label_col, weight_col, truth_id_col)
    )
    return score_each(df, [rows], geometry, metrics, beta, include_self, joined)[0]


def score_each(
    df: DataFrame,
    clusterings: Sequence[Rows],
    geometry: Geometry | None,
    metrics: Sequence[str] | None = None,
    beta: float = 1.0,
    include_self: bool = True,
    joined: Matched | None = None,
) -> list[Scores]:
    """Several clusterings of the same rows, which share their passes over the features."""
    labelled = clusterings[0].label_col is not None
    wanted = wanted_metrics(metrics, labelled, geometry is not None, beta)
    needs = {METRICS[name].needs for name in wanted}
    # A misspelt column should not wait for the first long pass.
    for rows in clusterings:
        rows.cluster(df)
    if geometry is not None:
        resolve_features(df, geometry.features_col)
    results: list[dict[str, Score]] = [{} for _ in clusterings]
    if labelled and ("labels" in needs or "features" not in needs):
        joined = joined or Matched(df, {})
        with joined.explaining_gaps():
            for result, rows in zip(results, clusterings, strict=True):
                rows = replace(rows, label_col=joined.column(rows.label_col))
                result |= label_scores(joined.df, rows, wanted, beta, include_self) | joined.counts
    elif geometry is None:
        results = [size_scores(df, rows, wanted) for rows in clusterings]
    if geometry is not None and ("features" in needs or not results[0]):
        found = feature_scores(df, clusterings, geometry, wanted)
        results = [
            without | with_labels for without, with_labels in zip(found, results, strict=True)
        ]
    return [Scores(entries) for entries in results]


def wanted_metrics(
    metrics: Sequence[str] | None, labelled: bool, has_features: bool, beta: float
) -> set[str]:
    check_beta(beta)
    given = {"clusters": True, "labels": labelled, "features": has_features, "baseline": False}
    if metrics is None:
        return {name for name, metric in METRICS.items() if given[metric.needs]}
    names = [metrics] if isinstance(metrics, str) else list(metrics)
    for name in names:
        if name not in METRICS:
            close = difflib.get_close_matches(str(name), METRICS) or METRICS
            raise InputError(f"metrics names an unknown metric, {name!r}. Try: {', '.join(close)}.")
        if not given[METRICS[name].needs]:
            option = {"labels": "label_col", "features": "features_col", "baseline": "compare"}
            raise InputError(f"The metric {name!r} needs {option[METRICS[name].needs]}.")
    if "bcubed_fbeta" in names and beta == 1:
        raise InputError("The metric 'bcubed_fbeta' needs a beta other than 1.")
    return set(names)


def bcubed(
    df: DataFrame,
    *,
    cluster_col: str = "prediction",
    label_col: str = "label",
    weight_col: str | None = None,
    beta: float = 1.0,
    include_self: bool = True,
    min_class_size: float = 1,
    noise_label: NoiseLabel = None,
    unclustered: Unclustered = "error",
    unlabelled: Unlabelled = "error",
) -> Scores:
    """BCubed precision, recall and F1 (Bagga and Baldwin, 1998), by item and by class.

    An item's precision is the share of its cluster that has its label; its recall is the share of
    its class that is in its cluster. All lie in [0, 1], and identical partitions score 1.

    Args:
        weight_col: A whole weight acts as that many repeated rows.
        beta: Other than 1, adds `bcubed_fbeta`, in which recall counts beta times as much.
        include_self: False counts only an item's others; an item with none scores 1.
        min_class_size: Removes the rows of smaller classes first, and their wrong merges with them.
        noise_label: A cluster value, or a list of them, that means "no cluster", as null does.
        unclustered: What to do with rows that have no cluster.
        unlabelled: What to do with rows that have no label.
    """
    rows = Rows.of(locals())
    return Scores(label_scores(df, rows, BCUBED, beta, include_self))


def silhouette(
    df: DataFrame,
    *,
    cluster_col: str = "prediction",
    features_col: FeaturesCol = "features",
    distance: Distance = "euclidean",
    method: Method = "auto",
    tolerance: float = 0.002,
    max_sample_size: int = DEFAULT_SAMPLE_SIZE,
    seed: int = 0,
    id_col: IdCol | None = None,
    invalid_features: InvalidFeatures = "error",
    weight_col: str | None = None,
    noise_label: NoiseLabel = None,
    unclustered: Unclustered = "error",
    engine: Engine = "numpy",
    progress: bool = True,
) -> Scores:
    """The mean silhouette (Rousseeuw, 1987), over items and over clusters.

    An item scores (b - a) / max(a, b), in [-1, 1]: a is its mean distance to the rest of its
    cluster, b to the nearest other cluster. An item alone scores 0. With one cluster, or only
    singletons, the score is undefined.

    Args:
        features_col: A column of arrays or ML vectors, or a list of numeric columns.
        distance: "sqeuclidean" (MLlib's default) and "cosine" have closed forms, and are exact.
        method: "auto" is exact up to 20,000 rows. `Scores.method` tells which ran.
        tolerance: The half-width of the 95% interval at which sampling stops.
        max_sample_size: Sampling stops here too, and the note says so.
        id_col: Unique ids, with which a seed gives the same sample on any partitioning.
        invalid_features: "drop" leaves out and counts the rows whose features cannot be scored.
        engine: "sql" needs no NumPy or pyarrow on the executors, and samples both sides.
        progress: Work that takes more than 15 seconds reports on stderr.
    """
    rows = Rows.of(locals())
    geometry = Geometry.of(locals())
    return score_each(df, [rows], geometry, SILHOUETTES)[0]
