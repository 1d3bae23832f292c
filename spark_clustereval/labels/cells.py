"""Counts labelled rows into cells: the table of clusters by classes, in long form.

In come the rows, whose ids `inputs.policies.ItemColumns` reads. `count_cells` groups them,
`apply_policies` marks which cells count, and `with_sizes` adds the sizes of their clusters and
classes. The lazy table then goes to `histograms` for the scores, and to `breakdowns`.

A cell is the set of rows that have one cluster and one label. Every score and breakdown with labels
is an aggregate of these columns:

    group_id         with `group_col`, the clustering within which the ids count
    cluster, label   the ids, null for "none"
    rows, mass       the cell's rows, and their total weight
    signs            what kinds of id its rows had, for `check_rows`
    n                the items that an item of the cell shares both its cluster and its class with
    in_cluster       whether the items count in their cluster, and so have a precision
    in_class         whether they count in their class, and so have a recall
    a, b             the sizes of the cell's cluster and of its class

`n` is `mass`, except under "singletons". There a cell without a cluster or a label stands for many
groups, each of size `piece`: a whole weight is that many rows, and a fraction is one heavy row.
"""

from __future__ import annotations

import operator
from collections.abc import Mapping
from functools import reduce

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.inputs.columns import is_whole
from spark_clustereval.inputs.groups import group_columns
from spark_clustereval.inputs.missing_ids import row_signs, signs_above_one
from spark_clustereval.inputs.policies import ItemColumns
from spark_clustereval.options import LabelOptions

# The cell has both a cluster and a class, so its items can earn precision and recall.
CREDITED = "(in_cluster AND in_class)"
# These follow from the other columns at no cost, so they are never stored.
DERIVED = ("n", "in_cluster", "in_class", "clustered", "cluster_spread", "class_spread")


def cell_keys(df: DataFrame, options: LabelOptions) -> dict[str, Column]:
    """Return the columns that identify a row's cell: its cluster, its label and any group.

    Under a "singletons" policy there is also `piece`, which is `piece_of` for a row that this
    policy makes a singleton, and null for other rows.
    """
    columns = ItemColumns.of(df, options)
    keys = _id_keys(df, columns, options)
    if options.has_singletons:
        alone = (keys[side].isNull() for side in _sides_of_singletons(options))
        keys["piece"] = F.when(reduce(operator.or_, alone), piece_of(columns.weight))
    return keys


def _id_keys(df: DataFrame, columns: ItemColumns, options: LabelOptions) -> dict[str, Column]:
    """Return the columns of a row's group, cluster and label.

    If the options name no labels, a hash of the cluster stands in for the label.
    """
    cluster, label, _ = columns
    if label is None:
        # Each cluster is then one cell. Several made-up classes keep the work spread out.
        hashable = "collate" not in cluster.type.simpleString()
        made_up = F.pmod(F.hash(cluster.column if hashable else F.lit(0)), F.lit(1024))
        label = cluster._replace(column=made_up)
    return {**group_columns(df, options), "cluster": cluster.column, "label": label.column}


def _sides_of_singletons(options: LabelOptions) -> list[str]:
    """Return which of "cluster" and "label" make a row a singleton when they are null."""
    policies = {"cluster": options.unclustered_with_labels, "label": options.unlabelled}
    return [side for side, policy in policies.items() if policy == "singletons"]


def piece_of(weight: Column) -> Column:
    """Return the size of each singleton that a row of this weight stands for.

    A whole weight is that many singletons of size 1. A fractional weight is one singleton of that
    size.
    """
    return F.when(~is_whole(weight), weight).otherwise(1)


def cell_hash(df: DataFrame, cluster: Column, label: Column) -> Column:
    """Return a hash of a cell's ids, to put first among the keys of a group-by or a join.

    Spark sorts fast only while the first key differs, and a giant cluster's cells share their id.
    """
    kinds = df.select(cluster, label).dtypes
    # Collated texts can be equal and yet hash differently.
    ids = (
        column
        for column, (_, kind) in zip((cluster, label), kinds, strict=True)
        if "collate" not in kind
    )
    return F.hash(F.lit(0), *ids)


def count_cells(
    df: DataFrame,
    options: LabelOptions,
    extra: Mapping[str, Column] | None = None,
    *,
    hashed: bool = False,
    signs: Column | None = None,
    sums: Mapping[str, Column] | None = None,
) -> DataFrame:
    """Return a row for each pair of a cluster and a label that occurs, with totals of its rows.

    `rows` is their number, `mass` their weight, and `signs` the `bit_or` of their
    `missing_ids.row_signs`.

    `extra` are further columns to group by. `hashed` groups by `cell_hash` first, which is faster
    for a giant cluster. The argument `signs` replaces `row_signs`, for ids in which "no cluster"
    and "no label" have become null already. `sums` are further aggregates of the column `weight`.

    A row with a null in any key misses Spark's fast hash table, and takes twice as long. So no key
    should be null for ordinary rows.
    """
    columns = ItemColumns.of(df, options)
    keys = {**_id_keys(df, columns, options), **(extra or {})}
    values = {"weight": columns.weight, "signs": row_signs(df, options) if signs is None else signs}
    items = df.select(*(column.alias(name) for name, column in (keys | values).items()))
    totals = {"rows": "count(*)", "mass": "count(*)"}
    totals["signs"] = _signs_of_cell(columns, options) if signs is None else "bit_or(signs)"
    if options.weight_col is not None:
        totals |= {
            "mass": "coalesce(sum(weight), 0D)",
            "bad_weight": "count_if(weight IS NULL)",
            "zero_weight": "count_if(weight = 0)",
            "fractional": "count_if(weight != rint(weight))",
        }
    grouping_only = {}
    # Optional, because the hash widens the shuffle of every table, skewed or not.
    if hashed:
        grouping_only["cell_hash"] = cell_hash(items, F.col("cluster"), F.col("label"))
    if options.has_singletons:
        alone = " OR ".join(f"{side} IS NULL" for side in _sides_of_singletons(options))
        totals["piece"] = f"IF({alone}, 1, NULL)"
        if options.weight_col is not None:
            piece = F.when(F.expr(alone), piece_of(F.col("weight")))
            grouping_only["row_piece"] = piece.otherwise(0)
            totals["piece"] = f"IF({alone}, row_piece, NULL)"
    if grouping_only:
        items = items.withColumns(grouping_only)
    counted = items.groupBy(*grouping_only, *keys).agg(
        *(F.expr(f"{sql} AS {name}") for name, sql in totals.items()),
        *(total.alias(name) for name, total in (sums or {}).items()),
    )
    return counted.drop(*grouping_only) if grouping_only else counted


def _signs_of_cell(columns: ItemColumns, options: LabelOptions) -> str:
    """Return an SQL aggregate for the `bit_or` of the `missing_ids.Sign` bits of a cell's rows.

    Numeric ids above 1 always have the same bits, so their rows are skipped.
    """
    ids = {"cluster": columns.cluster, "label": columns.label}
    kinds = {name: field.type for name, field in ids.items() if field is not None}
    if not all(isinstance(kind, T.NumericType) for kind in kinds.values()):
        return "bit_or(signs)"
    ordinary = " AND ".join(f"{name} > 1" for name in kinds)
    gathered = f"bit_or(signs) FILTER (WHERE ({ordinary}) IS NOT TRUE)"
    return f"IF({ordinary}, {signs_above_one(options)}, {gathered})"


def apply_policies(cells: DataFrame, options: LabelOptions) -> DataFrame:
    """Add the columns that say how each cell counts, under `unclustered` and `unlabelled`.

    They are `n`, `in_cluster` and `in_class`, which the module describes, and `clustered`. Under
    `min_class_size`, `small` marks the cells of classes that are left out.
    """
    # Each of these is an SQL condition on a cell.
    keeps_unclustered = options.unclustered_with_labels in ("singletons", "one_cluster")
    clustered = "True" if keeps_unclustered else "cluster IS NOT NULL"
    labelled = "True" if options.unlabelled == "singletons" else "label IS NOT NULL"
    columns = {
        "n": "coalesce(piece, mass)" if options.has_singletons else "mass",
        "clustered": clustered,
        # Cells without an id have nothing to do with each other, so they need not share a task.
        "cluster_spread": "IF(cluster IS NULL, label, NULL)",
        "class_spread": "IF(label IS NULL, cluster, NULL)",
    }
    small = "false"
    if options.min_class_size > 1:
        small = "small"
        if "small" not in cells.columns:
            cells = cells.withColumn("class_spread", F.expr(columns.pop("class_spread")))
            under = f"{class_total('mass', options)} < double('{float(options.min_class_size)}')"
            cells = cells.selectExpr("*", f"{labelled} AND {under} AS small")
    kept = f"mass > 0 AND NOT {small}"
    # Under "no_credit", a row that lacks one id still counts on the side of its other id.
    needs_label = "True" if options.unlabelled == "no_credit" else labelled
    needs_cluster = "True" if options.unclustered == "no_credit" else clustered
    columns["in_cluster"] = f"{kept} AND {clustered} AND {needs_label}"
    columns["in_class"] = f"{kept} AND {labelled} AND {needs_cluster}"
    return cells.selectExpr("*", *(f"{sql} AS {name}" for name, sql in columns.items()))


def over_cluster(options: LabelOptions) -> str:
    """Return the SQL window that covers the cells of one cluster."""
    if options.unclustered in ("error", "one_cluster"):
        return _over(options, "cluster")
    return _over(options, "cluster", "cluster_spread")


def over_class(options: LabelOptions, *more: str) -> str:
    """Return the SQL window over the cells of one class, divided further by the columns `more`."""
    return _over(options, "label", "class_spread", *more)


def _over(options: LabelOptions, *keys: str) -> str:
    return f"OVER (PARTITION BY {', '.join([*options.group_keys, *keys])})"


def cluster_total(value: str, options: LabelOptions, aggregate: str = "sum") -> str:
    """Return SQL that gives each cell the `aggregate` of `value` over the cells of its cluster.

    Where rows without a cluster are singletons, their cells get `piece`, the size of one.
    """
    total = f"{aggregate}({value}) {over_cluster(options)}"
    alone = options.unclustered_with_labels == "singletons"
    return f"IF(cluster IS NULL, piece, {total})" if alone else total


def class_total(value: str, options: LabelOptions) -> str:
    """Return SQL that gives each cell the sum of `value` over the cells of its class.

    Where rows without a label are singletons, their cells get `piece`, the size of one.
    """
    total = f"sum({value}) {over_class(options)}"
    return f"IF(label IS NULL, piece, {total})" if options.unlabelled == "singletons" else total


def with_sizes(cells: DataFrame, options: LabelOptions, *names: str) -> DataFrame:
    """Add totals of each cell's cluster and class, such as their sizes `a` and `b`.

    If `names` are given, only those columns are added.

    Spark leaves out the columns that a query does not use, but takes time to plan them.
    """
    window = over_cluster(options)
    columns = {
        "a": cluster_total("IF(in_cluster, mass, NULL)", options),
        # With the rows that only the scores with labels leave out.
        "a_all": cluster_total("mass", options),
        "top": cluster_total(f"IF({CREDITED}, n, NULL)", options, "max"),
        "squares": f"sum(IF({CREDITED}, double(mass) * n, NULL)) {window}",
        "cluster_cells": f"count(*) {window}",
        "b": class_total("IF(in_class, mass, NULL)", options),
        # Marks one cell of each class.
        "first": f"cluster <=> min(IF(in_class, cluster, NULL)) {over_class(options)}",
    }
    return cells.selectExpr("*", *(f"{columns[name]} AS {name}" for name in names or columns))


def largest(size: str, name: str, among: str = "true") -> str:
    """Return an SQL aggregate that finds the value of column `name` with the greatest `size`.

    The result is a struct of that value as `id`, and of the negated size as `minus`. Only rows that
    meet the condition `among` count, and the smallest id wins a tie.
    """
    return f"min(IF({among}, named_struct('minus', -{size}, 'id', {name}), NULL))"
