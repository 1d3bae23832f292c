"""The bounded parts of the breakdowns that charts and the report show. Ids are text here."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_clustereval.inputs.keys import from_text, text_of, with_text_ids
from spark_clustereval.inputs.sharing import computed_once
from spark_clustereval.labels.bcubed import item_score
from spark_clustereval.labels.breakdowns.groups import CLASSES, CLUSTERS, Side, by_group
from spark_clustereval.labels.breakdowns.merges import merge_candidates
from spark_clustereval.labels.state import LabelState
from spark_clustereval.options import BreakdownOptions
from spark_clustereval.worker.arrays import Array

HEAT_CLASSES, HEAT_CLUSTERS, SAMPLED_CLASSES = 20, 26, 2000
# One more than the report shows, so that it can tell whether its table is cut.
WORST, MERGES = 9, 6
# A smaller loss is rounding.
_NO_LOSS = 1e-15


class ClassHighlights(NamedTuple):
    """Rows of `per_class`."""

    worst: list[Any]
    largest: list[Any]
    # Drawn in proportion to size, so that large classes are all but sure to be there.
    sample: list[Any]


class HeatCells(NamedTuple):
    classes: list[str]
    clusters: list[str]
    # The last row pools the other classes. The last two columns hold the other clusters, and the
    # rows without a cluster.
    counts: Array


@computed_once
def class_highlights(state: LabelState, seed: int) -> ClassHighlights:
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
        cells, many = _of_groups(cells, chosen.union(_losing_most(state, cells, CLASSES))), False
    table = by_group(state, cells, CLASSES)
    if many:
        worst = [F.desc("lost_recall"), F.col("label")], WORST
        table = _first(state.cells.shared(table, "label"), [*orders("size"), worst])
    table = table.withColumn("priority", priority("size"))
    rows = {row.label: row for row in with_text_ids(table, "label", "main_cluster").collect()}

    def first(key: Any, count: int) -> list[Any]:
        return sorted(rows.values(), key=lambda row: (key(row), row.label))[:count]

    return ClassHighlights(
        [row for row in first(lambda row: -row.lost_recall, WORST) if row.lost_recall > _NO_LOSS],
        first(lambda row: -row.size, HEAT_CLASSES),
        first(lambda row: row.priority, SAMPLED_CLASSES),
    )


@computed_once
def worst_clusters(state: LabelState, sampled_truth: bool) -> list[Any]:
    """Return the rows of `per_cluster` that lose most precision."""
    cells = state.cells.frame.where("cluster IS NOT NULL")
    if state.cells.kept == "in staging" and state.options.unlabelled != "no_credit":
        cells = _of_groups(cells, _losing_most(state, cells, CLUSTERS))
    table = by_group(state, cells, CLUSTERS).where("n_classes > 0")
    if sampled_truth:
        # Only the labelled items are known to lose anything.
        known = F.expr("size * main_class_share * (1 - main_class_share)")
        table = table.withColumn("lost_precision", known)
    losing = table.where(F.col("lost_precision") > _NO_LOSS)
    worst = losing.orderBy(F.desc("lost_precision"), "cluster").limit(WORST)
    return with_text_ids(worst, "cluster", "main_class").collect()


def largest_clusters(state: LabelState, count: int, also: Sequence[str]) -> list[Any]:
    """Return the rows of `per_cluster` of the largest clusters, and of these others."""
    cells = state.cells.frame.where("cluster IS NOT NULL AND in_cluster")
    if state.contingency.totals.real_clusters > count:
        sizes = cells.groupBy("cluster").agg(F.sum("mass").alias("size"))
        largest = with_text_ids(sizes.orderBy(F.desc("size"), "cluster").limit(count), "cluster")
        texts = {*also, *(row.cluster for row in largest.collect())}
        kind = cells.schema["cluster"].dataType
        cells = cells.where(F.col("cluster").isin([from_text(F.lit(text), kind) for text in texts]))
    return with_text_ids(by_group(state, cells, CLUSTERS), "cluster", "main_class").collect()


@computed_once
def best_merges(state: LabelState) -> list[Any]:
    """Return the first rows of `merge_candidates`, if they would raise F1."""
    best = merge_candidates(state, BreakdownOptions(limit=MERGES))
    rows = with_text_ids(best, "cluster_a", "cluster_b", "label").collect()
    return [row for row in rows if row.f1_change > 0]


@computed_once
def heat_cells(state: LabelState, seed: int) -> HeatCells:
    """Return the cells of the largest classes and their clusters, with the rest pooled."""
    classes = [row.label for row in class_highlights(state, seed).largest]
    cells = state.cells.frame.where("in_class")
    kinds = {field.name: field.dataType for field in cells.schema}

    def position(name: str, texts: Sequence[str | None]) -> Column:
        """Counts from 0, and is -1 for any other id."""
        ids = F.array(
            *(from_text(F.lit(text).cast("string"), kinds[name]) for text in texts or [None])
        )
        return F.coalesce(F.call_function("array_position", ids, F.col(name)), F.lit(0)) - 1

    row = position("label", classes)
    # Each shown class's main cluster comes before any second piece.
    rank = "row_number() OVER (PARTITION BY label ORDER BY mass DESC, cluster)"
    best = (
        cells.where((row >= 0) & F.col("cluster").isNotNull())
        .selectExpr("cluster", "mass", f"{rank} = 1 AS main")
        .groupBy("cluster")
        .agg(F.max("main").alias("main"), F.sum("mass").alias("mass"))
        .orderBy(F.desc("main"), F.desc("mass"), "cluster")
        .limit(HEAT_CLUSTERS)
    )
    clusters = [found.cluster for found in with_text_ids(best, "cluster").collect()]
    named = position("cluster", clusters)
    column = F.when(named >= 0, named).when(F.isnull("cluster"), -1).otherwise(-2)
    counts = np.zeros((len(classes) + 1, len(clusters) + 2))
    for i, j, mass in cells.groupBy(row, column).agg(F.sum("mass")).collect():
        counts[i, j] = mass
    return HeatCells(classes, clusters, counts)


@computed_once
def size_bins(state: LabelState) -> list[Any]:
    """For each power of two, return its exponent and the clusters and items of about that size."""
    cells = state.cells.frame.where("cluster IS NOT NULL AND a_all > 0")
    octave = F.expr("greatest(floor(log2(a_all) + 1e-12), 0)")
    totals = F.expr("round(sum(1 / cluster_cells))"), F.sum("mass")
    return cells.groupBy(octave).agg(*totals).collect()


def _first(table: DataFrame, orders: Sequence[tuple[list[Column], int]]) -> DataFrame:
    """Return the first rows in each of several orders, in one query."""
    parts = (table.orderBy(*order).limit(count) for order, count in orders)
    return reduce(lambda first, second: first.union(second), parts)


def _losing_most(state: LabelState, cells: DataFrame, side: Side) -> DataFrame:
    """Name the worst groups from one sum, which is much cheaper than their whole breakdown."""
    lost = f"mass * (1 - {item_score(side.own, state.options.include_self)})"
    totals = cells.where(f"{lost} > 0").groupBy(side.key).agg(F.expr(f"sum({lost}) AS lost"))
    return totals.orderBy(F.desc("lost"), side.key).limit(WORST).select(side.key)


def _of_groups(cells: DataFrame, keys: DataFrame) -> DataFrame:
    chosen = F.broadcast(keys.toDF("chosen"))
    return cells.join(chosen, F.col(keys.columns[0]) == F.col("chosen"), "left_semi")
