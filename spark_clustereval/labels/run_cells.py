"""Counts the rows of two runs for each pair of a new cluster and a baseline cluster."""

from __future__ import annotations

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_clustereval.inputs.columns import weight_column
from spark_clustereval.inputs.groups import group_columns
from spark_clustereval.inputs.missing_ids import joined_signs
from spark_clustereval.labels.cells import count_cells, piece_of
from spark_clustereval.labels.margins import MarginQuery, squares_of
from spark_clustereval.labels.two_runs import TwoRuns
from spark_clustereval.options import LabelOptions

# Under these policies, rows without a cluster are not together.
_APART = ("singletons", "no_credit")


def is_compared(runs: TwoRuns, options: LabelOptions) -> Column:
    """Return a condition that holds for the rows which both runs have.

    With `unclustered="drop"`, a row must also have a cluster in both runs.
    """
    in_both = runs.new.holds & runs.old.holds
    if options.unclustered != "drop":
        return in_both
    return in_both & runs.new.clusters.column.isNotNull() & runs.old.clusters.column.isNotNull()


def cells_of_runs(
    runs: TwoRuns,
    options: LabelOptions,
    margin: MarginQuery | None = None,
    slices: Column | None = None,
) -> DataFrame:
    """Count the rows for each pair of a new cluster (`cluster`) and a baseline cluster (`label`).

    The counts are those of `count_cells`. With `margin`, the rows are also grouped by their true
    label, as `truth`. With `slices`, they are also grouped by that column, as `slice`.
    """
    df = runs.matched.df
    new = runs.new.clusters.column
    old = runs.old.clusters.column
    weight = weight_column(df, options.weight_col)
    alone = (new.isNull() | old.isNull()) & F.lit(options.unclustered_with_labels in _APART)
    keys = {
        "piece": F.when(alone, piece_of(weight)).otherwise(0),
        "in_new": runs.new.holds,
        "in_old": runs.old.holds,
        "compared": is_compared(runs, options),
        **group_columns(df, options),
        **(margin.label_keys() if margin else {}),
    }
    if slices is not None:
        keys["slice"] = slices
    # The baseline takes the place of the classes.
    items = df.select(
        new.alias("cluster"),
        old.alias("label"),
        weight.alias("weight"),
        joined_signs(runs.new.signs, runs.old.signs).alias("signs"),
        *(key.alias(name) for name, key in keys.items()),
    )
    pair = LabelOptions(
        cluster_col="cluster",
        label_col="label",
        weight_col="weight" if options.weight_col else None,
        noise_label=[],
        missing_label=[],
        unclustered="drop",
    )
    extra = {name: F.col(name) for name in keys}
    sums = {"squares": squares_of(F.col("weight"))} if margin else {}
    return count_cells(items, pair, extra, signs=F.col("signs"), sums=sums)
