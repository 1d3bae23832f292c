"""Small extracts of the breakdowns, collected for charts and the report. Ids are text here."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_clustereval.inputs.keys import from_text, text_of, with_text_ids
from spark_clustereval.inputs.sharing import computed_once, local_table
from spark_clustereval.labels.bcubed import item_score
from spark_clustereval.labels.breakdowns.bcubed_tables import CLASSES, CLUSTERS, by_group
from spark_clustereval.labels.breakdowns.merges import merge_candidates
from spark_clustereval.labels.state import LabelState
from spark_clustereval.options import BreakdownOptions
from spark_clustereval.spark.first_rows import first_rows
from spark_clustereval.worker.arrays import Array

HEAT_CLASSES = 20
HEAT_CLUSTERS = 26
SAMPLED_CLASSES = 2000
# One more than the report shows, so that it can tell whether its table is cut.
WORST = 9
MERGES = 6
# Where the clusters are too many to list, so many of the worst are.
LOSING_CLUSTERS = 100
LOSING_CLASSES = 100
MAIN_CLASSES = 3
# A smaller loss is rounding.
_NO_LOSS = 1e-15
_LOSS = "size * round(2 - precision - recall, 12)"


class ClassHighlights(NamedTuple):
    """The rows of `per_class` that a report shows."""

    # The classes that lose most recall.
    worst: list[Any]
    # The heat map's classes: all if they are few, or else those that lose most of either score.
    mapped: list[Any]
    # Drawn in proportion to size, so that large classes are all but sure to be there.
    sample: list[Any]


class HeatCells(NamedTuple):
    """The weight of the rows in each shown class and cluster, for the heat map."""

    classes: list[str]
    clusters: list[str]
    # The last row pools the other classes. The last two columns hold the other clusters, and the
    # rows without a cluster.
    counts: Array
    # Whether the classes were chosen for what they lose, and not for their size.
    by_loss: bool = False


@computed_once
def class_highlights(state: LabelState, seed: int) -> ClassHighlights:
    """Return the classes that lose most recall, the heat map's classes, and a random sample.

    The sample has up to `SAMPLED_CLASSES` classes, and favours them by size. `seed` fixes it.
    """
    cells = state.cells.frame.where("label IS NOT NULL")
    text = text_of(F.col("label"), cells.schema["label"].dataType)

    def priority(size: str) -> Column:
        return (F.xxhash64(F.lit(seed), text) / 2.0**64 + 0.5) / F.col(size)

    def orders(size: str) -> list[tuple[list[Column], int]]:
        return [([priority(size)], SAMPLED_CLASSES), ([F.desc(size), F.col("label")], HEAT_CLASSES)]

    many = state.contingency.totals.classes > SAMPLED_CLASSES
    if many and state.cells.kept == "in staging":
        classes = cells.where("first AND b > 0").select("label", "b")
        chosen = _first(classes, orders("b")).select("label")
        losing = _losing_most(state, cells, "label", LOSING_CLASSES, "recall")
        losing = losing.union(
            _losing_most(state, cells, "label", HEAT_CLASSES, "recall", "precision")
        )
        cells = _of_groups(cells, chosen.union(losing))
        many = False
    table = by_group(state, cells, CLASSES).selectExpr("*", f"{_LOSS} AS loss")
    if many:
        worst_order = ([F.desc("lost_recall"), F.col("label")], LOSING_CLASSES)
        loss_order = ([F.desc("loss"), F.col("label")], HEAT_CLASSES)
        table = _first(
            state.cells.shared(table, "label"), [*orders("size"), worst_order, loss_order]
        )
    table = table.withColumn("priority", priority("size"))
    rows = {row.label: row for row in with_text_ids(table, "label", "main_cluster").collect()}

    def first(key: Any, count: int) -> list[Any]:
        return sorted(rows.values(), key=lambda row: (key(row), row.label))[:count]

    worst = [
        row
        for row in first(lambda row: -row.lost_recall, LOSING_CLASSES)
        if row.lost_recall > _NO_LOSS
    ]
    mapped = [row for row in first(lambda row: -row.loss, HEAT_CLASSES) if row.loss > 0]
    if not mapped or len(rows) <= HEAT_CLASSES:
        mapped = first(lambda row: -row.size, HEAT_CLASSES)
    return ClassHighlights(worst, mapped, first(lambda row: row.priority, SAMPLED_CLASSES))


@computed_once
def worst_clusters(state: LabelState, sampled_truth: bool) -> list[Any]:
    """Return the rows of `per_cluster` that lose most precision.

    `sampled_truth` says that only a sample of the classes is labelled. The loss is then judged from
    the share of each cluster's main class alone.
    """
    cells = state.cells.frame.where("cluster IS NOT NULL")
    if state.cells.kept == "in staging" and state.options.unlabelled != "no_credit":
        cells = _of_groups(
            cells, _losing_most(state, cells, "cluster", LOSING_CLUSTERS, "precision")
        )
    table = by_group(state, cells, CLUSTERS).where("n_classes > 0")
    if sampled_truth:
        # Only the labelled items are known to lose anything.
        known = F.expr("size * main_class_share * (1 - main_class_share)")
        table = table.withColumn("lost_precision", known)
    losing = table.where(F.col("lost_precision") > _NO_LOSS)
    worst = first_rows(losing, [F.desc("lost_precision"), "cluster"], LOSING_CLUSTERS)
    return with_text_ids(worst, "cluster", "main_class").collect()


def largest_clusters(state: LabelState, count: int) -> list[str]:
    sizes = _of_clusters(state, None).groupBy("cluster").agg(F.sum("mass").alias("size"))
    largest = with_text_ids(first_rows(sizes, [F.desc("size"), "cluster"], count), "cluster")
    return [row.cluster for row in largest.collect()]


def cluster_rows(state: LabelState, chosen: Collection[str] | None) -> list[Any]:
    """Return the `per_cluster` rows of the `chosen` clusters, or of all if that is None.

    With labels, each row also has `classes`: the `label` and `mass` of its largest cells, largest
    first.
    """
    cells = state.cells.shared(_of_clusters(state, chosen), "cluster")
    table = by_group(state, cells, CLUSTERS)
    if state.options.label_col is not None:
        label = text_of(F.col("label"), cells.schema["label"].dataType).alias("label")
        rank = F.expr("row_number() OVER (PARTITION BY cluster ORDER BY mass DESC, label)")
        first = (
            cells.where("in_class AND label IS NOT NULL")
            .withColumn("rank", rank)
            .where(f"rank <= {MAIN_CLASSES}")
        )
        listed = F.sort_array(F.collect_list(F.struct("rank", label, "mass"))).alias("classes")
        table = table.join(first.groupBy("cluster").agg(listed), "cluster", "left")
    return with_text_ids(table, "cluster", "main_class").collect()


def _of_clusters(state: LabelState, chosen: Collection[str] | None) -> DataFrame:
    """Return the cells of the clusters whose ids are `chosen` as text, or of all real clusters."""
    cells = state.cells.frame.where("cluster IS NOT NULL AND in_cluster")
    if chosen is None:
        return cells
    kinds = {"cluster": cells.schema["cluster"].dataType}
    return _of_groups(
        cells, local_table(cells.sparkSession, [[cluster] for cluster in chosen], kinds)
    )


@computed_once
def best_merges(state: LabelState) -> list[Any]:
    """Return the first rows of `merge_candidates`, if they would raise F1."""
    best = merge_candidates(state, BreakdownOptions(limit=MERGES))
    rows = with_text_ids(best, "cluster_a", "cluster_b", "label").collect()
    return [row for row in rows if row.f1_change > 0]


@computed_once
def heat_cells(state: LabelState, seed: int) -> HeatCells:
    """Return the weights for the heat map of classes by clusters.

    Its rows are the classes that `class_highlights` chose, and its columns the clusters that hold
    most of them. All other classes are added up in one row, and all other clusters in one column.
    """
    mapped = class_highlights(state, seed).mapped
    classes = [row.label for row in mapped]
    cells = state.cells.frame.where("in_class")
    kinds = {field.name: field.dataType for field in cells.schema}

    def position(name: str, texts: Sequence[str | None]) -> Column:
        """Return the index of the column's id among `texts`, from 0, or -1 for any other id."""
        ids = F.array(
            *(from_text(F.lit(text).cast("string"), kinds[name]) for text in texts or [None])
        )
        return F.coalesce(F.call_function("array_position", ids, F.col(name)), F.lit(0)) - 1

    row = position("label", classes)
    # Each shown class's main cluster comes before any second piece.
    rank = "row_number() OVER (PARTITION BY label ORDER BY mass DESC, cluster)"
    candidates = (
        cells.where((row >= 0) & F.col("cluster").isNotNull())
        .selectExpr("cluster", "mass", f"{rank} = 1 AS main")
        .groupBy("cluster")
        .agg(F.max("main").alias("main"), F.sum("mass").alias("mass"))
    )
    best = first_rows(candidates, [F.desc("main"), F.desc("mass"), "cluster"], HEAT_CLUSTERS)
    clusters = [candidate.cluster for candidate in with_text_ids(best, "cluster").collect()]
    named = position("cluster", clusters)
    column = F.when(named >= 0, named).when(F.isnull("cluster"), -1).otherwise(-2)
    counts = np.zeros((len(classes) + 1, len(clusters) + 2))
    for i, j, mass in cells.groupBy(row, column).agg(F.sum("mass")).collect():
        counts[i, j] = mass
    by_loss = state.contingency.totals.classes > HEAT_CLASSES and any(row.loss for row in mapped)
    return HeatCells(classes, clusters, counts, bool(by_loss))


@computed_once
def size_bins(state: LabelState) -> list[Any]:
    """Return a histogram of the clusters' sizes, with a bin from each 2^k up to 2^(k+1).

    A row has k, the number of clusters in the bin, and their total weight.
    """
    cells = state.cells.frame.where("cluster IS NOT NULL AND a_all > 0")
    octave = F.expr("greatest(floor(log2(a_all) + 1e-12), 0)")
    totals = F.expr("round(sum(1 / cluster_cells))"), F.sum("mass")
    return cells.groupBy(octave).agg(*totals).collect()


def _first(table: DataFrame, orders: Sequence[tuple[list[Column], int]]) -> DataFrame:
    """Return the union of the table's first rows under each (order, number of rows) in `orders`."""
    parts = (first_rows(table, order, count) for order, count in orders)
    return reduce(lambda first, second: first.union(second), parts)


def _losing_most(
    state: LabelState, cells: DataFrame, key: str, count: int, *scores: str
) -> DataFrame:
    """Return the ids of the `count` clusters or classes that lose most of these BCubed scores.

    `key` is "cluster" or "label". This takes one sum, which is much cheaper than a whole breakdown.
    """
    parts = (f"coalesce(1 - {item_score(name, state.options.include_self)}, 0)" for name in scores)
    lost = f"mass * ({' + '.join(parts)})"
    totals = cells.where(f"{lost} > 0").groupBy(key).agg(F.expr(f"sum({lost}) AS lost"))
    return first_rows(totals, [F.desc("lost"), key], count).select(key)


def _of_groups(cells: DataFrame, keys: DataFrame) -> DataFrame:
    """Return the cells of the clusters or classes that the one-column table `keys` lists."""
    chosen = F.broadcast(keys.toDF("chosen"))
    return cells.join(chosen, F.col(keys.columns[0]) == F.col("chosen"), "left_semi")
