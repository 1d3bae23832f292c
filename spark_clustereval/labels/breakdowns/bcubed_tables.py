"""The contingency table, and BCubed by class, by cluster and by slice.

In come the cells of a `LabelState`. Out goes a lazy table with a row for each cell, class, cluster
or slice, which `kinds.Labels.breakdown` returns.
"""

from __future__ import annotations

from typing import NamedTuple

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_clustereval.definitions import computes
from spark_clustereval.errors import InputError, option_text
from spark_clustereval.inputs.columns import find, without_variants
from spark_clustereval.labels.bcubed import EARNING, f1_sql, group_score, item_score, matches
from spark_clustereval.labels.cells import (
    CREDITED,
    apply_policies,
    count_cells,
    largest,
    over_class,
    with_sizes,
)
from spark_clustereval.labels.state import LabelState
from spark_clustereval.options import BreakdownOptions


class Side(NamedTuple):
    """The column names in which `per_class` differs from its mirror image, `per_cluster`."""

    key: str
    member: str
    # The score that follows from the group's own size, and the one that needs the other side's.
    own: str
    other: str
    other_key: str
    pieces: str
    main: str


CLASSES = Side("label", "in_class", "recall", "precision", "cluster", "n_clusters", "main_cluster")
CLUSTERS = Side("cluster", "in_cluster", "precision", "recall", "label", "n_classes", "main_class")


@computes
def contingency(state: LabelState, _: BreakdownOptions) -> DataFrame:
    """Return the weight `n` of the rows in each pair of a cluster and a label."""
    cells = state.cells.frame.where("in_cluster OR in_class")
    return cells.groupBy(*state.options.group_keys, "cluster", "label").agg(
        F.sum("mass").alias("n")
    )


@computes
def per_class(state: LabelState, _: BreakdownOptions) -> DataFrame:
    """Return each class's size, BCubed scores, main cluster and lost recall."""
    return by_group(state, state.cells.frame, CLASSES)


@computes
def per_cluster(state: LabelState, _: BreakdownOptions) -> DataFrame:
    """Return each cluster's size, BCubed scores, main class and lost precision."""
    return by_group(state, state.cells.frame, CLUSTERS)


@computes
def per_slice(state: LabelState, breakdown: BreakdownOptions) -> DataFrame:
    """Return the size and the BCubed scores of the rows with each value of `slice_col`."""
    return slices_with_noise(state, breakdown).drop("noise")


def slices_with_noise(state: LabelState, breakdown: BreakdownOptions) -> DataFrame:
    """Return `per_slice` with `noise`, the weight of each slice's rows that have no cluster.

    A slice is the rows with one value of `slice_col`. The counts that `state` keeps are not divided
    by slice, so this table reads the input again.
    """
    if breakdown.slice_col is None:
        raise InputError(f"{option_text('slice_col')} must be a column name; got None.")
    df = state.matched.df
    options = state.options
    extra = {
        "slice": without_variants(find(df, breakdown.slice_col, "slice_col"), "slice_col").column
    }
    state.check()
    state.require_whole_weights()
    parts = apply_policies(count_cells(df, options, extra, hashed=True), options)
    n = f"sum(mass) {over_class(options, 'cluster')}"
    n = f"coalesce(piece, {n})" if options.has_singletons else n
    # In this order, the class's size and the whole cell's share a shuffle.
    parts = with_sizes(with_sizes(parts, options, "b").withColumn("n", F.expr(n)), options, "a")
    values = {side: item_score(side, options.include_self) for side in ("precision", "recall")}
    means = (
        F.expr(f"sum(mass * {value}) / sum(IF({value} IS NULL, NULL, mass)) AS {side}")
        for side, value in values.items()
    )
    noise = F.expr("sum(IF(cluster IS NULL, mass, 0)) AS noise")
    # Under "no_credit", a slice may have only one of the two, which is then 0.
    f1 = f"IF(precision = 0 OR recall = 0, 0D, {f1_sql('precision', 'recall')})"
    return (
        parts.where("in_cluster OR in_class")
        .groupBy("slice")
        .agg(F.sum("mass").alias("size"), *means, noise)
        .selectExpr("*", f"{f1} AS f1")
    )


def by_group(state: LabelState, cells: DataFrame, side: Side) -> DataFrame:
    """Return `per_class` or `per_cluster`, as `side` says, for the classes or clusters in `cells`.

    `cells` must hold every cell of each class or cluster that it includes.
    """
    state.require_whole_weights()
    options = state.options
    include_self = state.options.include_self
    policy = options.unlabelled if side is CLASSES else options.unclustered_with_labels
    pooled = f"{side.key} IS NULL AND {policy == 'singletons'}"
    # In the row that pools all singletons, the items of one cell are one piece.
    piece = f"IF({pooled}, mass, n)"
    totals = {
        "size": "sum(mass)",
        "earning": EARNING,
        "matched": f"sum({matches(include_self)})",
        "other": f"coalesce(sum(mass * {item_score(side.other, include_self)}), 0)",
        "pieces": f"sum(IF({CREDITED}, mass / {piece}, 0))",
        "main": largest(piece, side.other_key, CREDITED),
    }
    own = f"least(IF({pooled}, earning, {group_score('size', include_self)}), size) AS own"
    keys = [*options.group_keys, side.key]
    groups = (
        cells.where(side.member)
        .groupBy(*keys)
        .agg(*(F.expr(f"{sql} AS {name}") for name, sql in totals.items()))
        .selectExpr(*keys, "size", "other", "pieces", "main", own)
    )
    means = {side.own: "(own / size)", side.other: "(other / size)"}
    return _with_totals(state, groups, side).selectExpr(
        *keys,
        "size",
        f"{means['precision']} AS precision",
        f"{means['recall']} AS recall",
        f"{f1_sql(*means.values())} AS f1",
        f"bigint(round(pieces)) AS {side.pieces}",
        f"main.id AS {side.main}",
        f"-main.minus / size AS {side.main}_share",
        f"(size - own) / all_items AS lost_{side.own}",
        f"IF(all_lost > 0, least(1, (size - own) / all_lost), 0) AS lost_{side.own}_share",
    )


def _with_totals(state: LabelState, groups: DataFrame, side: Side) -> DataFrame:
    """Add two totals of the whole table to each row of `groups`, the classes or the clusters.

    `all_items` is the weight of all items, and `all_lost` is the recall (for classes) or precision
    (for clusters) that they lose in all. Both come from the state's totals if those are known, and
    otherwise from a sum over `groups`.
    """
    known = state.known_contingency
    if known is None:
        groups = state.cells.shared(groups, *state.options.group_keys, side.key)
        totals = groups.selectExpr("sum(size) AS all_items", "sum(size - own) AS all_lost")
        return groups.crossJoin(totals)
    items = known.totals.labelled if side is CLASSES else known.totals.clustered
    lost = items * (1 - known.totals.share(getattr(known.totals, side.own), items))
    return groups.selectExpr("*", f"{float(items)}D AS all_items", f"{float(lost)}D AS all_lost")
