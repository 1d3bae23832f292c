"""Matplotlib figures of a table of any size. They need the extra `plot`.

To draw several plots of one table, `Evaluation.plots` is faster.
"""

from __future__ import annotations

from typing import cast

from matplotlib.figure import Figure
from pyspark.sql import DataFrame

from spark_clustereval.declaring import Arguments
from spark_clustereval.errors import InputError
from spark_clustereval.evaluation import EvaluationStates
from spark_clustereval.inputs.columns import names_in
from spark_clustereval.options import (
    ClusterArguments,
    EvaluationArguments,
    FeatureArguments,
    GridArguments,
    LabelArguments,
    LabelOptions,
    PairArguments,
    PairOptions,
    RowArguments,
    SampleArguments,
    ScatterArguments,
    SeedArguments,
    ShownArguments,
)
from spark_clustereval.pairs.links import Links
from spark_clustereval.pairs.suspects import links_of_cluster
from spark_clustereval.reporting.charts import sweep_charts
from spark_clustereval.reporting.charts.graph_charts import draw_cluster_graph
from spark_clustereval.reporting.charts.threshold_charts import draw_curve
from spark_clustereval.reporting.plots import Plots
from spark_clustereval.results.sweep import Sweep
from spark_clustereval.results.threshold_curve import ThresholdCurve
from spark_clustereval.signatures import REQUIRED, public, public_with

__all__ = [
    "class_scores",
    "cluster_graph",
    "cluster_sizes",
    "contingency",
    "elbow",
    "pairs",
    "points",
    "silhouette",
    "threshold_curve",
]


# These say how the mean silhouette is computed, which no plot shows.
_OF_THE_MEAN = ("method", "tolerance", "max_sample_size", "engine")
_NOT_FOR_COLORED_ROWS = ("cluster_col", "unclustered", "weight_col", "distance", *_OF_THE_MEAN)
_DEFAULTS_OF_COLORED_ROWS = {"color_col": "prediction", "features_col": "features"}


class _Points(RowArguments, FeatureArguments, ScatterArguments):
    not_taken = _NOT_FOR_COLORED_ROWS


class _Grid(RowArguments, FeatureArguments, GridArguments):
    not_taken = _NOT_FOR_COLORED_ROWS


class _Bands(RowArguments, FeatureArguments, SampleArguments):
    not_taken = _OF_THE_MEAN


class _Classes(LabelArguments, SeedArguments): ...


class _Sizes(RowArguments):
    not_taken = ("unclustered",)


class _Graph(ClusterArguments, PairArguments, ShownArguments):
    pairs: DataFrame
    cluster: object

    not_taken = ("component_col", "unclustered")


@public_with(_Points, _DEFAULTS_OF_COLORED_ROWS)
def points(df: DataFrame, options: _Points) -> Figure:
    """Draw a sample of the rows in two or three dimensions, coloured by cluster or by label.

    >>> ce.plots.points(df, color_col="category")
    """
    return _plots_by_color(df, options).points(**dict(ScatterArguments.of(options).items()))


@public_with(_Grid, _DEFAULTS_OF_COLORED_ROWS)
def pairs(df: DataFrame, options: _Grid) -> Figure:
    """Draw a grid of every pair of `dimensions`, by default of the first four.

    >>> ce.plots.pairs(df, dimensions=[0, 2, 5])
    """
    return _plots_by_color(df, options).pairs(**dict(GridArguments.of(options).items()))


@public_with(_Bands, {"features_col": "features"})
def silhouette(df: DataFrame, options: _Bands) -> Figure:
    """Draw the silhouettes of a sample of rows, in a band for each cluster.

    >>> ce.plots.silhouette(df)
    """
    return _plots(df, options).silhouette(sample_size=options.sample_size)


@public(sweep="The result of `ce.sweep`.")
def elbow(sweep: Sweep) -> Figure:
    """Draw SSE and each index against k.

    >>> ce.plots.elbow(ce.sweep(df, cluster_cols={2: "k2", 3: "k3", 4: "k4"}))
    """
    _require_result(sweep, Sweep, "ce.sweep")
    return sweep_charts.curves(sweep)


@public_with(LabelArguments, {"label_col": "label"})
def contingency(df: DataFrame, options: LabelArguments) -> Figure:
    """Draw a heat map of classes by clusters, ordered so that matches lie on the diagonal.

    >>> ce.plots.contingency(df, label_col="category")
    """
    return _plots(df, options).contingency()


@public_with(_Classes, {"label_col": "label"})
def class_scores(df: DataFrame, options: _Classes) -> Figure:
    """Draw each class's BCubed precision against its recall.

    >>> ce.plots.class_scores(df, label_col="category")
    """
    return _plots(df, options).class_scores()


@public_with(_Sizes)
def cluster_sizes(df: DataFrame, options: _Sizes) -> Figure:
    """Draw what share of the clusters, and of the items, each range of sizes holds.

    >>> ce.plots.cluster_sizes(df)
    """
    without_noise = RowArguments.of(options).replace(unclustered="drop")
    return _plots(df, without_noise).cluster_sizes()


@public(curve="The result of `ce.threshold_curve`.")
def threshold_curve(curve: ThresholdCurve) -> Figure:
    """Draw the scores, and the size of the largest cluster, against the threshold.

    >>> ce.plots.threshold_curve(ce.threshold_curve(df, pairs=pairs, id_col="id"))
    """
    _require_result(curve, ThresholdCurve, "ce.threshold_curve")
    return draw_curve(curve)


@public_with(_Graph, {"id_col": REQUIRED}, cluster="The id of the cluster to draw.")
def cluster_graph(df: DataFrame, options: _Graph) -> Figure:
    """Draw one cluster's records and the scored pairs between them.

    The red links are the weakest ones, which must all be cut to part the cluster. The records are
    listed by their ids and `show_cols`. Of a large cluster, 40 are drawn, and no link is red.

    >>> ce.plots.cluster_graph(df, pairs=pairs, id_col="id", cluster=0)
    """
    links = Links.of_all_scores(df, options.pairs, options.id_col, PairOptions.of(options))
    rows = LabelOptions.of(options)
    cluster = links_of_cluster(links, rows, options.cluster, names_in(options.show_cols))
    return draw_cluster_graph(cluster)


def _plots(df: DataFrame, options: Arguments) -> Plots:
    return EvaluationStates.without_scores(df, options).plots()


def _plots_by_color(df: DataFrame, options: GridArguments) -> Plots:
    """Return plots whose clusters are the values of `color_col`, with all noise as one more."""
    # A color_col of None is refused where the column is looked up.
    color_col = cast(str, options.color_col)
    arguments = EvaluationArguments.of(options)
    return _plots(df, arguments.replace(cluster_col=color_col, unclustered="one_cluster"))


def _require_result(result: object, kind: type, maker: str) -> None:
    if not isinstance(result, kind):
        raise InputError(f"This plot draws the result of {maker}; got a {type(result).__name__}.")
