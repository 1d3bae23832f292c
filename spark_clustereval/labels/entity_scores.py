"""The sums behind LEA, CEAF and matched accuracy.

Each takes a further query on the table of clusters by classes, so it is computed only on request.
"""

from __future__ import annotations

from collections.abc import Collection

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_clustereval.inputs.columns import find
from spark_clustereval.inputs.keys import compact_key, key_of
from spark_clustereval.inputs.sharing import computed_once
from spark_clustereval.labels.cells import CREDITED
from spark_clustereval.labels.state import LabelState
from spark_clustereval.options import LabelOptions
from spark_clustereval.spark.executors import explaining_missing_packages, map_batches
from spark_clustereval.worker.graphs.matching import MATCHING_SCHEMA, match_cells
from spark_clustereval.worker.rows.blocks import POOLED

MAX_MATCHED_CELLS = 20_000_000
MAX_MATCHED_GROUP = 100_000
# Each metric's query, by the start of its name; and what a cell weighs in each matching.
_QUERIES = {"lea_": "resolved", "matched_": "matched_items", "ceaf_": "matched_likeness"}
_WEIGHTS = {"matched_items": "n", "matched_likeness": "2D * n / (a + b)"}


def queries_for(metrics: Collection[str]) -> list[str]:
    """Return the names of the further queries that these metrics need, for `entity_sums`."""
    return [
        query
        for start, query in _QUERIES.items()
        if any(name.startswith(start) for name in metrics)
    ]


@computed_once
def whole_table_sums(state: LabelState, query: str) -> dict[str, float]:
    """Run one of the queries from `queries_for`, and return its sums.

    The keys are the names of the fields of `LabelTotals` that the sums fill.
    """
    with explaining_missing_packages():
        rows = entity_sums(state.cells.frame, state.options, query).drop("group_id").collect()
    return rows[0].asDict() if rows else {}


def entity_sums(cells: DataFrame, options: LabelOptions, query: str) -> DataFrame:
    """Return the sums of one query from `queries_for`, with a row for each `group_id`.

    The columns are named for fields of `LabelTotals`. `group_id` is the group's compact key, or 0
    if there are no groups.
    """
    group = compact_key(find(cells, "group_id", "")) if options.is_grouped else F.lit(0)
    cells = cells.where(CREDITED).withColumn("group_id", group)
    if query == "resolved":
        return cells.groupBy("group_id").agg(*_resolved_links())
    return _matching(cells, options, _WEIGHTS[query]).withColumnRenamed("weight", query)


def _resolved_links() -> list[Column]:
    """Return the aggregates for the numerators of LEA precision and recall.

    In LEA (Moosavi and Strube, 2016), a cluster earns its size times the share of its pairs of
    items that also share a class, and a class does likewise with clusters. A singleton has one
    pair, with itself.
    """
    return [
        F.expr(
            f"sum(IF({size} > 1, mass * (n - 1D) / ({size} - 1), IF({other} = 1, mass, 0)))"
        ).alias(f"resolved_{side}")
        for side, size, other in (("precision", "a", "b"), ("recall", "b", "a"))
    ]


def _matching(cells: DataFrame, options: LabelOptions, weight: str) -> DataFrame:
    """Return each group's total weight in the best one-to-one matching of clusters to classes.

    `weight` is an SQL expression for what a cell weighs.
    """
    # A cell that is its whole cluster and its whole class needs no solver, so those travel as one.
    alone = F.expr("n = a AND n = b")
    keys = {name: compact_key(find(cells, name, name)) for name in ("cluster", "label")}
    if options.unclustered == "one_cluster":
        keys["cluster"] = F.coalesce(key_of(find(cells, "cluster", "cluster")), F.lit(POOLED))
    ids = (F.when(~alone, key).alias(name) for name, key in keys.items())
    weighed = F.when(alone, F.expr(f"mass / n * ({weight})")).otherwise(F.expr(weight))
    keyed = cells.select("group_id", *ids, weighed.cast("double").alias("weight"))
    sent = keyed.groupBy("group_id", "cluster", "label").agg(
        # Of the singletons that share a class, or a cluster, only one can be matched.
        F.expr("IF(cluster IS NULL AND label IS NULL, sum(weight), max(weight)) AS weight")
    )
    limits = MAX_MATCHED_CELLS, MAX_MATCHED_GROUP
    return map_batches(
        sent.repartition("group_id").sortWithinPartitions("group_id"),
        lambda batches: match_cells(batches, *limits),
        f"group_id {dict(sent.dtypes)['group_id']}, {MATCHING_SCHEMA}",
    )
