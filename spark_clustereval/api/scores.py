"""The public functions that score an ordinary clustering."""

from __future__ import annotations

from collections.abc import Sequence

from pyspark.sql import DataFrame

from spark_clustereval.documentation import documented
from spark_clustereval.evaluation import OneResult
from spark_clustereval.options import (
    DEFAULT_SAMPLE_SIZE,
    Distance,
    Engine,
    FeaturesCol,
    IdCol,
    InvalidFeatures,
    LabelSpelling,
    Method,
    NoiseLabel,
    Scale,
    Unclustered,
    Unlabelled,
)
from spark_clustereval.registry import BCUBED, SILHOUETTES
from spark_clustereval.scores import Scores


@documented
def evaluate(
    df: DataFrame,
    *,
    cluster_col: str = "prediction",
    label_col: str | None = None,
    features_col: FeaturesCol | None = None,
    metrics: Sequence[str] | None = None,
    truth: DataFrame | None = None,
    id_col: IdCol | None = None,
    truth_id_col: IdCol | None = None,
    weight_col: str | None = None,
    noise_label: NoiseLabel = None,
    unclustered: Unclustered | None = None,
    unlabelled: Unlabelled = "error",
    missing_label: NoiseLabel = None,
    label_spelling: LabelSpelling = "error",
    min_class_size: float = 1,
    beta: float = 1.0,
    include_self: bool = True,
    distance: Distance = "euclidean",
    method: Method = "auto",
    tolerance: float = 0.002,
    max_sample_size: int = DEFAULT_SAMPLE_SIZE,
    seed: int = 0,
    invalid_features: InvalidFeatures = "error",
    scale: Scale = None,
    engine: Engine = "numpy",
    progress: bool = True,
) -> Scores:
    """Return every metric that the given columns allow, and the counts of rows.

    Give `label_col`, `features_col` or both. With neither, the result has the counts and the sizes
    of the clusters. To go on to breakdowns, plots or a report, `Evaluation` is faster.

    >>> scores = ce.evaluate(df, label_col="category", features_col="embedding")
    >>> scores["bcubed_f1"], scores.interval("silhouette")
    """
    return OneResult(
        df,
        cluster_col=cluster_col,
        label_col=label_col,
        features_col=features_col,
        metrics=metrics,
        truth=truth,
        id_col=id_col,
        truth_id_col=truth_id_col,
        weight_col=weight_col,
        noise_label=noise_label,
        unclustered=unclustered,
        unlabelled=unlabelled,
        missing_label=missing_label,
        label_spelling=label_spelling,
        min_class_size=min_class_size,
        beta=beta,
        include_self=include_self,
        distance=distance,
        method=method,
        tolerance=tolerance,
        max_sample_size=max_sample_size,
        seed=seed,
        invalid_features=invalid_features,
        scale=scale,
        engine=engine,
        progress=progress,
    ).scores()


@documented
def bcubed(
    df: DataFrame,
    *,
    cluster_col: str = "prediction",
    label_col: str = "label",
    truth: DataFrame | None = None,
    id_col: IdCol | None = None,
    truth_id_col: IdCol | None = None,
    weight_col: str | None = None,
    noise_label: NoiseLabel = None,
    unclustered: Unclustered | None = None,
    unlabelled: Unlabelled = "error",
    missing_label: NoiseLabel = None,
    label_spelling: LabelSpelling = "error",
    min_class_size: float = 1,
    beta: float = 1.0,
    include_self: bool = True,
) -> Scores:
    """Return BCubed precision, recall and F1 (Bagga and Baldwin, 1998), by item and by class.

    An item's precision is the share of its cluster that has its label. Its recall is the share of
    its class that is in its cluster. All lie between 0 and 1, and identical partitions score 1.

    >>> ce.bcubed(df, label_col="category")["bcubed_recall"]
    """
    metrics = [name for name in BCUBED if name != "bcubed_fbeta" or beta != 1]
    return OneResult(
        df,
        metrics=metrics,
        cluster_col=cluster_col,
        label_col=label_col,
        truth=truth,
        id_col=id_col,
        truth_id_col=truth_id_col,
        weight_col=weight_col,
        noise_label=noise_label,
        unclustered=unclustered,
        unlabelled=unlabelled,
        missing_label=missing_label,
        label_spelling=label_spelling,
        min_class_size=min_class_size,
        beta=beta,
        include_self=include_self,
    ).scores()


@documented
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
    weight_col: str | None = None,
    noise_label: NoiseLabel = None,
    unclustered: Unclustered | None = None,
    invalid_features: InvalidFeatures = "error",
    scale: Scale = None,
    engine: Engine = "numpy",
    progress: bool = True,
) -> Scores:
    """Return the mean silhouette (Rousseeuw, 1987), over items and over clusters.

    An item scores (b - a) / max(a, b), between -1 and 1. Here a is its mean distance to the rest of
    its cluster, and b is that to the nearest other cluster. An item that is alone scores 0. With
    one cluster, or with only singletons, the score is undefined.

    >>> scores = ce.silhouette(df, features_col="embedding", distance="cosine")
    >>> scores["silhouette"], scores.method("silhouette")
    """
    return OneResult(
        df,
        metrics=SILHOUETTES,
        cluster_col=cluster_col,
        features_col=features_col,
        distance=distance,
        method=method,
        tolerance=tolerance,
        max_sample_size=max_sample_size,
        seed=seed,
        id_col=id_col,
        weight_col=weight_col,
        noise_label=noise_label,
        unclustered=unclustered,
        invalid_features=invalid_features,
        scale=scale,
        engine=engine,
        progress=progress,
    ).scores()
