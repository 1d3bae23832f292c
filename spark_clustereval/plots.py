"""Matplotlib figures of a table of any size. They need the extra `plot`.

To draw several plots of one table, `Evaluation.plots` is faster.
"""

from __future__ import annotations

from matplotlib.figure import Figure
from pyspark.sql import DataFrame

from spark_clustereval.documentation import documented, documented_with
from spark_clustereval.errors import InputError
from spark_clustereval.evaluation import Evaluation, OneResult
from spark_clustereval.options import (
    PLOTTED_ROWS,
    Distance,
    FeaturesCol,
    IdCol,
    InvalidFeatures,
    LabelSpelling,
    NoiseLabel,
    Projection,
    Scale,
    Unclustered,
    Unlabelled,
)
from spark_clustereval.reporting.charts import sweep_charts
from spark_clustereval.reporting.charts.feature_charts import Dimensions
from spark_clustereval.reporting.charts.threshold_charts import draw_curve
from spark_clustereval.results.sweep import Sweep
from spark_clustereval.results.threshold_curve import ThresholdCurve

__all__ = [
    "class_scores",
    "cluster_sizes",
    "contingency",
    "elbow",
    "pairs",
    "points",
    "silhouette",
    "threshold_curve",
]


@documented
def points(
    df: DataFrame,
    *,
    color_col: str = "prediction",
    dimensions: Dimensions | None = None,
    components: int = 2,
    projection: Projection = "pca",
    sample_size: int = PLOTTED_ROWS,
    features_col: FeaturesCol = "features",
    seed: int = 0,
    id_col: IdCol | None = None,
    noise_label: NoiseLabel = None,
    invalid_features: InvalidFeatures = "error",
    scale: Scale = None,
) -> Figure:
    """Draw a sample of the rows in two or three dimensions, coloured by cluster or by label.

    >>> ce.plots.points(df, color_col="category")
    """
    evaluation = OneResult(
        df,
        cluster_col=color_col,
        unclustered="one_cluster",
        features_col=features_col,
        seed=seed,
        id_col=id_col,
        noise_label=noise_label,
        invalid_features=invalid_features,
        scale=scale,
    )
    return evaluation.plots.points(
        dimensions=dimensions, components=components, sample_size=sample_size, projection=projection
    )


@documented
def pairs(
    df: DataFrame,
    *,
    color_col: str = "prediction",
    dimensions: Dimensions | None = None,
    sample_size: int = PLOTTED_ROWS,
    features_col: FeaturesCol = "features",
    seed: int = 0,
    id_col: IdCol | None = None,
    noise_label: NoiseLabel = None,
    invalid_features: InvalidFeatures = "error",
    scale: Scale = None,
) -> Figure:
    """Draw a grid of every pair of `dimensions`, by default of the first four.

    >>> ce.plots.pairs(df, dimensions=[0, 2, 5])
    """
    evaluation = OneResult(
        df,
        cluster_col=color_col,
        unclustered="one_cluster",
        features_col=features_col,
        seed=seed,
        id_col=id_col,
        noise_label=noise_label,
        invalid_features=invalid_features,
        scale=scale,
    )
    return evaluation.plots.pairs(dimensions=dimensions, sample_size=sample_size)


@documented
def silhouette(
    df: DataFrame,
    *,
    cluster_col: str = "prediction",
    features_col: FeaturesCol = "features",
    distance: Distance = "euclidean",
    seed: int = 0,
    id_col: IdCol | None = None,
    weight_col: str | None = None,
    noise_label: NoiseLabel = None,
    unclustered: Unclustered | None = None,
    invalid_features: InvalidFeatures = "error",
    scale: Scale = None,
    sample_size: int = PLOTTED_ROWS,
) -> Figure:
    """Draw the exact silhouettes of a sample of rows, in a band for each cluster.

    >>> ce.plots.silhouette(df)
    """
    return OneResult(
        df,
        cluster_col=cluster_col,
        features_col=features_col,
        distance=distance,
        seed=seed,
        id_col=id_col,
        weight_col=weight_col,
        noise_label=noise_label,
        unclustered=unclustered,
        invalid_features=invalid_features,
        scale=scale,
    ).plots.silhouette(sample_size=sample_size)


@documented
def elbow(sweep: Sweep) -> Figure:
    """Draw SSE and each index against k.

    >>> ce.plots.elbow(ce.sweep(df, cluster_cols={2: "k2", 3: "k3", 4: "k4"}))
    """
    _require_result(sweep, Sweep, "ce.sweep")
    return sweep_charts.curves(sweep)


@documented
def contingency(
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
) -> Figure:
    """Draw a heat map of classes by clusters, ordered so that matches lie on the diagonal.

    >>> ce.plots.contingency(df, label_col="category")
    """
    return Evaluation(
        df,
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
    ).plots.contingency()


@documented
def class_scores(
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
    include_self: bool = True,
    seed: int = 0,
) -> Figure:
    """Draw each class's BCubed precision against its recall.

    >>> ce.plots.class_scores(df, label_col="category")
    """
    return Evaluation(
        df,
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
        include_self=include_self,
        seed=seed,
    ).plots.class_scores()


@documented
def cluster_sizes(
    df: DataFrame,
    *,
    cluster_col: str = "prediction",
    weight_col: str | None = None,
    noise_label: NoiseLabel = None,
) -> Figure:
    """Draw what share of the clusters, and of the items, each range of sizes holds.

    >>> ce.plots.cluster_sizes(df)
    """
    evaluation = OneResult(
        df,
        unclustered="drop",
        cluster_col=cluster_col,
        weight_col=weight_col,
        noise_label=noise_label,
    )
    return evaluation.plots.cluster_sizes()


@documented_with(curve="The result of `ce.threshold_curve`.")
def threshold_curve(curve: ThresholdCurve) -> Figure:
    """Draw the scores, and the size of the largest cluster, against the threshold.

    >>> ce.plots.threshold_curve(ce.threshold_curve(df, pairs=pairs, id_col="id"))
    """
    _require_result(curve, ThresholdCurve, "ce.threshold_curve")
    return draw_curve(curve)


def _require_result(given: object, kind: type, maker: str) -> None:
    if not isinstance(given, kind):
        raise InputError(f"This plot draws the result of {maker}; got a {type(given).__name__}.")
