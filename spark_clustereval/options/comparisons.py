"""The options of `compare`, `drift` and `sweep`, which set clusterings against each other."""

from typing import TYPE_CHECKING, Annotated, Literal, get_args

from spark_clustereval.declaring import Arguments, CheckedOptions, Option, number
from spark_clustereval.options.breakdowns import ShownArguments, SliceArguments, SummaryArguments
from spark_clustereval.options.features import FeatureArguments
from spark_clustereval.options.rows import ClusterArguments, IdCol

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

Match = Literal["id", "centroid"]

SLICE_HELP = (
    "The split and merge rates, and with labels the changes in BCubed, are also given for each "
    "value of this column. A gate covers each such slice, unless it begins with overall."
)


class ComparisonArguments(SliceArguments):
    """Where the earlier clustering is, and which column cuts the compared rows into slices."""

    baseline_col: Annotated[
        str | None,
        Option(
            "The column that holds each row's earlier cluster. In a baseline table, it is named "
            "like cluster_col by default."
        ),
    ] = None
    baseline: Annotated[
        "DataFrame | None",
        Option(
            "A separate DataFrame that holds the earlier run. It is joined by id_col.", parse=None
        ),
    ] = None
    baseline_id_col: Annotated[
        IdCol | None,
        Option("The baseline's id columns, if they are not named as in the input.", parse=None),
    ] = None
    min_overlap: Annotated[
        float,
        Option(
            "A comparison is refused unless at least this share of each run's rows is in the "
            "other run too.",
            parse=float,
            check=number("from 0 to 1", lambda share: 0 <= share <= 1),
        ),
    ] = 0.5


class ComparisonOptions(ComparisonArguments, CheckedOptions):
    """The checked options that say where the earlier clustering is."""


class DriftArguments(
    ClusterArguments, FeatureArguments, ComparisonArguments, SummaryArguments, ShownArguments
):
    """Everything that `drift` takes."""

    match: Annotated[
        Match,
        Option(
            "How the clusters of the two tables are paired: by their ids (id), or one to one by "
            "their nearest centroids (centroid), for a model that was fitted again.",
            choices=get_args(Match),
            affects=lambda metric: metric.needs == "drift",
        ),
    ] = "id"

    not_taken = (
        # These are for rows that both tables have.
        "baseline_id_col",
        "min_overlap",
        "slice_col",
        # These are for the silhouette and its other distances.
        "seed",
        "scale",
        "method",
        "tolerance",
        "max_sample_size",
        "engine",
        "category_cols",
        # These are for the tables that describe clusters.
        "top",
        "min_count",
    )


class SweepArguments(Arguments):
    """Where a sweep's clusterings are, and what it chooses by."""

    assignments: Annotated[
        "DataFrame | None",
        Option(
            "A separate DataFrame that holds the cluster columns. It is joined by id_col.",
            parse=None,
        ),
    ] = None
    assignments_id_col: Annotated[
        IdCol | None,
        Option("The assignments' id columns, if they are not named as in the input.", parse=None),
    ] = None
    metric: Annotated[
        str | None,
        Option(
            "The score to recommend by, in place of the elbow. It is bcubed_f1 by default where "
            "there are labels, and either no features or named clusterings."
        ),
    ] = None
    parameter_name: Annotated[
        str,
        Option(
            "What the numbers of cluster_cols are called, or the estimator's param that ks are "
            "values of."
        ),
    ] = "k"
