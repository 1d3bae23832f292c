"""Matplotlib figures of a table of any size. They need the extra `plot`.

Options with the names of `evaluate`'s mean the same here.
"""

from __future__ import annotations

from typing import Any

from matplotlib.figure import Figure
from pyspark.sql import DataFrame

from spark_clustereval.errors import InputError, require_count
from spark_clustereval.extrinsic import tables
from spark_clustereval.frames.columns import IdCol, NoiseLabel
from spark_clustereval.frames.features import FeaturesCol
from spark_clustereval.frames.policies import Rows, Unclustered, Unlabelled
from spark_clustereval.intrinsic.options import (
    DEFAULT_SAMPLE_SIZE,
    Distance,
    Geometry,
    InvalidFeatures,
)
from spark_clustereval.intrinsic.points import PointTable
from spark_clustereval.intrinsic.shown import SHOWN_ROWS, Shown, draw, exact_silhouettes
from spark_clustereval.reporting import feature_plots, label_plots, sweep_plots
from spark_clustereval.reporting.feature_plots import Dimensions
from spark_clustereval.verdict import Sweep

__all__ = ["class_scores", "cluster_sizes", "contingency", "elbow", "pairs", "points", "silhouette"]


def points(
    df: DataFrame,
    *,
    color_col: str = "prediction",
    features_col: FeaturesCol = "features",
    dimensions: Dimensions | None = None,
    components: int = 2,
    sample_size: int = SHOWN_ROWS,
    seed: int = 0,
    id_col: IdCol | None = None,
    invalid_features: InvalidFeatures = "error",
    noise_label: NoiseLabel = None,
) -> Figure:
    """Rows coloured by cluster or label: two or three `dimensions`, or else PCA `components`."""
    require_count(
        "The number of dimensions", components if dimensions is None else len(dimensions), 2, 3
    )
    return feature_plots.scatter(
        _colored(df, locals()), color_col, features_col, dimensions, components
    )


def pairs(
    df: DataFrame,
    *,
    color_col: str = "prediction",
    features_col: FeaturesCol = "features",
    dimensions: Dimensions | None = None,
    sample_size: int = SHOWN_ROWS,
    seed: int = 0,
    id_col: IdCol | None = None,
    invalid_features: InvalidFeatures = "error",
    noise_label: NoiseLabel = None,
) -> Figure:
    """A grid of every pair of `dimensions`; by default, of the first four."""
    require_count("The number of dimensions", 2 if dimensions is None else len(dimensions), 2, 10)
    return feature_plots.pair_grid(_colored(df, locals()), color_col, features_col, dimensions)


def _colored(df: DataFrame, arguments: dict[str, Any]) -> Shown:
    require_count("sample_size", arguments["sample_size"], 10, DEFAULT_SAMPLE_SIZE)
    rows = Rows.of(
        arguments | {"cluster_col": arguments["color_col"], "unclustered": "one_cluster"}
    )
    survey = PointTable(df, [rows], Geometry.of(arguments)).survey(dispersion=False).survey
    return draw(survey, arguments["sample_size"])


def silhouette(
    df: DataFrame,
    *,
    cluster_col: str = "prediction",
    features_col: FeaturesCol = "features",
    distance: Distance = "euclidean",
    sample_size: int = SHOWN_ROWS,
    seed: int = 0,
    id_col: IdCol | None = None,
    invalid_features: InvalidFeatures = "error",
    weight_col: str | None = None,
    noise_label: NoiseLabel = None,
    unclustered: Unclustered = "error",
) -> Figure:
    """The exact silhouettes of a sample of rows, in a band for each cluster."""
    require_count("sample_size", sample_size, 10, DEFAULT_SAMPLE_SIZE)
    table = PointTable(df, [Rows.of(locals())], Geometry.of(locals()))
    survey = table.survey_for_table()
    if survey.moments is not None and len(survey.moments[0].keys) < 2:
        raise InputError(f"A silhouette needs two clusters; column {cluster_col!r} has one.")
    shown = draw(survey, sample_size)
    return feature_plots.silhouette_bands(shown, exact_silhouettes(table, shown), distance)


def elbow(sweep: Sweep) -> Figure:
    """SSE and each index against k."""
    return sweep_plots.curves(sweep)


def contingency(
    df: DataFrame,
    *,
    cluster_col: str = "prediction",
    label_col: str = "label",
    weight_col: str | None = None,
    min_class_size: float = 1,
    noise_label: NoiseLabel = None,
    unclustered: Unclustered = "error",
    unlabelled: Unlabelled = "error",
) -> Figure:
    """A heat map of classes by clusters, ordered so that matches lie on the diagonal."""
    return label_plots.heat_map(tables.contingency(**locals()))


def class_scores(
    df: DataFrame,
    *,
    cluster_col: str = "prediction",
    label_col: str = "label",
    seed: int = 0,
    weight_col: str | None = None,
    include_self: bool = True,
    min_class_size: float = 1,
    noise_label: NoiseLabel = None,
    unclustered: Unclustered = "error",
    unlabelled: Unlabelled = "error",
) -> Figure:
    """Each class's BCubed precision against its recall."""
    classes = tables.per_class(**{name: v for name, v in locals().items() if name != "seed"})
    return label_plots.precision_against_recall(classes, classes.count(), seed)


def cluster_sizes(
    df: DataFrame,
    *,
    cluster_col: str = "prediction",
    weight_col: str | None = None,
    noise_label: NoiseLabel = None,
) -> Figure:
    """What share of the clusters, and of the items, each range of sizes holds."""
    rows = Rows.of({**locals(), "unclustered": "drop"})
    rows.check(rows.count(df))
    return label_plots.size_histogram(df, rows)
