"""Matplotlib figures of a table of any size. They need the extra `plot`.

To draw several plots of one table, `Evaluation.plots` is faster.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from matplotlib.figure import Figure
from pyspark.sql import DataFrame

from spark_clustereval.api.evaluations import evaluation_of
from spark_clustereval.declaring import declared_in
from spark_clustereval.errors import InputError
from spark_clustereval.inputs.columns import names_in
from spark_clustereval.options import (
    ClusterArguments,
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
from spark_clustereval.signatures import REQUIRED, public_with

if TYPE_CHECKING:
    from typing_extensions import Unpack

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


class _Points(RowArguments, FeatureArguments, ScatterArguments): ...


class _Grid(RowArguments, FeatureArguments, GridArguments): ...


class _Bands(RowArguments, FeatureArguments, SampleArguments): ...


class _Graph(ClusterArguments, PairArguments, ShownArguments): ...


class _Classes(LabelArguments, SeedArguments): ...


_OF_THE_MEAN = ("method", "tolerance", "max_sample_size", "engine")
_of_colored_rows = public_with(
    {"color_col": "prediction", "features_col": "features"},
    without=("cluster_col", "unclustered", "weight_col", "distance", *_OF_THE_MEAN),
)


def _plots(df: DataFrame, options: Mapping[str, Any], **fixed: Any) -> Plots:
    return evaluation_of(df, options, metrics=[], **fixed).plots


def _own(options: Mapping[str, Any], arguments: type) -> dict[str, Any]:
    return {name: options[name] for name in declared_in(arguments)}


@_of_colored_rows
def points(df: DataFrame, **options: Unpack[_Points]) -> Figure:
    """Draw a sample of the rows in two or three dimensions, coloured by cluster or by label.

    >>> ce.plots.points(df, color_col="category")
    """
    plots = _plots(df, options, cluster_col=options["color_col"], unclustered="one_cluster")
    return plots.points(**_own(options, ScatterArguments))


@_of_colored_rows
def pairs(df: DataFrame, **options: Unpack[_Grid]) -> Figure:
    """Draw a grid of every pair of `dimensions`, by default of the first four.

    >>> ce.plots.pairs(df, dimensions=[0, 2, 5])
    """
    plots = _plots(df, options, cluster_col=options["color_col"], unclustered="one_cluster")
    return plots.pairs(**_own(options, GridArguments))


@public_with({"features_col": "features"}, without=_OF_THE_MEAN)
def silhouette(df: DataFrame, **options: Unpack[_Bands]) -> Figure:
    """Draw the silhouettes of a sample of rows, in a band for each cluster.

    >>> ce.plots.silhouette(df)
    """
    return _plots(df, options).silhouette(**_own(options, SampleArguments))


@public_with(sweep="The result of `ce.sweep`.")
def elbow(sweep: Sweep) -> Figure:
    """Draw SSE and each index against k.

    >>> ce.plots.elbow(ce.sweep(df, cluster_cols={2: "k2", 3: "k3", 4: "k4"}))
    """
    _require_result(sweep, Sweep, "ce.sweep")
    return sweep_charts.curves(sweep)


@public_with({"label_col": "label"})
def contingency(df: DataFrame, **options: Unpack[LabelArguments]) -> Figure:
    """Draw a heat map of classes by clusters, ordered so that matches lie on the diagonal.

    >>> ce.plots.contingency(df, label_col="category")
    """
    return _plots(df, options).contingency()


@public_with({"label_col": "label"})
def class_scores(df: DataFrame, **options: Unpack[_Classes]) -> Figure:
    """Draw each class's BCubed precision against its recall.

    >>> ce.plots.class_scores(df, label_col="category")
    """
    return _plots(df, options).class_scores()


@public_with(without=["unclustered"])
def cluster_sizes(df: DataFrame, **options: Unpack[RowArguments]) -> Figure:
    """Draw what share of the clusters, and of the items, each range of sizes holds.

    >>> ce.plots.cluster_sizes(df)
    """
    return _plots(df, options, unclustered="drop").cluster_sizes()


@public_with(curve="The result of `ce.threshold_curve`.")
def threshold_curve(curve: ThresholdCurve) -> Figure:
    """Draw the scores, and the size of the largest cluster, against the threshold.

    >>> ce.plots.threshold_curve(ce.threshold_curve(df, pairs=pairs, id_col="id"))
    """
    _require_result(curve, ThresholdCurve, "ce.threshold_curve")
    return draw_curve(curve)


@public_with(
    {"id_col": REQUIRED},
    without=["component_col", "unclustered"],
    cluster="The id of the cluster to draw.",
)
def cluster_graph(
    df: DataFrame, *, pairs: DataFrame, cluster: object, **options: Unpack[_Graph]
) -> Figure:
    """Draw one cluster's records and the scored pairs between them, with its weakest link in red.

    The records are listed by their ids and `show_cols`. Of a large cluster, 40 are drawn.

    >>> ce.plots.cluster_graph(df, pairs=pairs, id_col="id", cluster=0)
    """
    links = Links.of_all_scores(df, pairs, options["id_col"], PairOptions.of(options))
    shown = names_in(options["show_cols"])
    return draw_cluster_graph(links_of_cluster(links, LabelOptions.of(options), cluster, shown))


def _require_result(given: object, kind: type, maker: str) -> None:
    if not isinstance(given, kind):
        raise InputError(f"This plot draws the result of {maker}; got a {type(given).__name__}.")
