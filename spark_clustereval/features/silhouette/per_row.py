"""The input's rows, each with its silhouette."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from spark_clustereval.definitions import DISTANCES, computes
from spark_clustereval.features.cross_join import row_scores
from spark_clustereval.features.feature_columns import FeatureColumns
from spark_clustereval.features.in_place import with_row_values
from spark_clustereval.features.silhouette.row_references import neighbour_finder
from spark_clustereval.features.state import FeatureState
from spark_clustereval.inputs.changes import require_stable, unless_lost
from spark_clustereval.inputs.columns import kept_columns
from spark_clustereval.inputs.keys import id_of
from spark_clustereval.options import BreakdownOptions
from spark_clustereval.worker.passes.row_values import SILHOUETTE_SCHEMA, silhouettes_of

ADDED = ("compactness", "separation", "nearest_cluster", "silhouette", "silhouette_method")
OF_EXAMPLES = ("example", "example_rank")


@computes
def silhouette_samples(state: FeatureState, breakdown: BreakdownOptions) -> DataFrame:
    """Return the input's rows with their silhouettes and their nearest other clusters."""
    kept = kept_columns(state.table.df, breakdown.row_columns, ADDED)
    state.require_tables_in_reach("silhouette_samples")
    return _with_silhouettes(state, kept, breakdown.reference_size).select("row.*", *ADDED)


@computes
def cluster_examples(state: FeatureState, breakdown: BreakdownOptions) -> DataFrame:
    """Return the most typical and the worst rows of each cluster."""
    added = (*ADDED, *OF_EXAMPLES)
    kept = kept_columns(state.table.df, breakdown.row_columns, added)
    state.require_tables_in_reach("cluster_examples")
    rows = _with_silhouettes(state, kept, breakdown.reference_size)
    return examples_among(rows, state.table, breakdown.examples)


def examples_among(rows: DataFrame, table: FeatureColumns, count: int) -> DataFrame:
    """Return each cluster's `count` most typical and `count` worst rows.

    The most typical rows have the least mean distance to the rest of their cluster, and the worst
    have the lowest silhouette. `rows` has the columns that `_finished` returns.
    """
    value = F.expr("IF(example = 'typical', compactness, silhouette)")
    cluster = id_of(F.col("key"), table.ids[0].type)
    by_cluster_and_kind = Window.partitionBy(*table.clustering.group_keys, cluster, "example")
    return (
        rows.where("scored")
        .withColumn("example", F.explode(F.array(F.lit("typical"), F.lit("worst"))))
        .withColumn("example_rank", F.row_number().over(by_cluster_and_kind.orderBy(value)))
        .where(F.col("example_rank") <= count)
        .select("row.*", *ADDED, *OF_EXAMPLES)
    )


def _with_silhouettes(state: FeatureState, kept: Sequence[Column], references: int) -> DataFrame:
    """Return every row's silhouette, in the columns that `_finished` returns.

    Unless the result is exact, about `references` random rows stand for each cluster. If those can
    be sent to every task, each row is scored in its partition. Otherwise the rows are shuffled.
    """
    table = state.table
    summary = state.summary_for_table()
    if not state.scores_anything:
        # No score's later pass would notice rows that change from scan to scan.
        read = [table.ids[0].column, table.features.values, table.weight]
        require_stable(table.df, read, table.changed())
    if _is_exact(state, references):
        references = 0
    is_exact = F.lit(references == 0)
    finder = neighbour_finder(state, references)
    if finder is not None:
        score = partial(silhouettes_of, neighbours=finder, unit=state.options.cosine)
        rows = with_row_values(table, summary, kept, score, SILHOUETTE_SCHEMA)
        return _finished(rows.withColumn("is_exact", is_exact), table)
    carried = table.carrying(kept)
    scored = row_scores(table, summary, references=references, carried=carried)
    return beside_their_rows(scored.withColumn("is_exact", is_exact), carried, table)


def _is_exact(state: FeatureState, references: int) -> bool:
    """Tell whether every row is scored exactly, and not against `references` rows a cluster."""
    summary = state.summary
    distance = state.options.distance
    if DISTANCES[distance].closed_form or state.plan.exact:
        return True
    largest = max(summary.moments[0].rows) if summary.moments else summary.rows
    # Euclidean references shrink, so a large table of small clusters does not compare all pairs.
    return largest <= references and (distance != "euclidean" or summary.priority_sample.complete)


def beside_their_rows(scored: DataFrame, carried: DataFrame, table: FeatureColumns) -> DataFrame:
    """Return the input's rows, each with its silhouette, compactness and separation.

    `carried` holds the rows, as `table.carrying` returns them. `scored` holds their scores, but not
    their other columns. The two are joined on the group, the cluster and a hash of the features.
    """
    keys = [*table.clustering.group_keys, "key"]
    # Equal rows of one cluster have equal scores, so their features are enough to join on.
    distinct_scores = scored.dropDuplicates([*keys, "fingerprint"]).select(
        *keys, "fingerprint", "compactness", "separation", "nearest", "silhouette", "is_exact"
    )
    fingerprint = "IF(scored, tag, NULL) AS fingerprint"
    rows = carried.selectExpr("row", *keys, "scored", "is_noise", fingerprint)
    return _finished(rows.join(distinct_scores, [*keys, "fingerprint"], "left"), table)


def _finished(rows: DataFrame, table: FeatureColumns) -> DataFrame:
    """Turn the raw scores of `rows` into the columns of `ADDED`, which the user sees.

    The result also keeps the struct `row` of the user's columns, the keys of the group and the
    cluster, and the flag `scored`. Evaluating it raises if a row that should have a score has none,
    which means that the input changed between scans.
    """
    distance = table.options.distance
    has_neighbour = F.col("separation") < math.inf
    values = (
        F.col("compactness"),
        F.when(has_neighbour, F.col("separation")),
        F.when(has_neighbour, id_of(F.col("nearest"), table.ids[0].type)),
        F.when(has_neighbour, F.col("silhouette")),
        F.when(F.col("scored"), method_of(F.col("is_exact"), distance)),
    )
    columns = dict(zip(ADDED, values, strict=True))
    if table.clustering.unclustered_with_features == "no_credit":
        for name, value in {"silhouette": 0.0, "silhouette_method": f"exact, {distance}"}.items():
            columns[name] = F.when(F.col("is_noise"), value).otherwise(columns[name])
    lost = F.col("scored") & F.isnull("compactness")
    added = [
        unless_lost(lost, column, table.changed()).alias(name) for name, column in columns.items()
    ]
    return rows.select("row", *table.clustering.group_keys, "key", "scored", *added)


def method_of(is_exact: Column, distance: str) -> Column:
    """Return the text that tells the user how a row's silhouette was computed."""
    return F.when(is_exact, f"exact, {distance}").otherwise(f"sampled references, {distance}")
