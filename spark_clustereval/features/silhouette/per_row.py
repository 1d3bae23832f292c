"""The input's own rows, each with its silhouette."""

from __future__ import annotations

import math
from collections.abc import Sequence

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from spark_clustereval.features.shuffled import row_scores
from spark_clustereval.features.state import FeatureState
from spark_clustereval.inputs.changes import require_stable, unless_lost
from spark_clustereval.inputs.columns import kept_columns
from spark_clustereval.inputs.keys import id_of
from spark_clustereval.options import BreakdownOptions
from spark_clustereval.registry import DISTANCES, computes

_ADDED = ("compactness", "separation", "nearest_cluster", "silhouette", "silhouette_method")
_OF_EXAMPLES = ("example", "example_rank")


@computes
def silhouette_samples(state: FeatureState, breakdown: BreakdownOptions) -> DataFrame:
    kept = kept_columns(state.table.df, breakdown.row_columns, _ADDED, "silhouette_samples")
    state.require_tables_in_reach("silhouette_samples")
    return _with_silhouettes(state, kept, breakdown.reference_size).select("row.*", *_ADDED)


@computes
def cluster_examples(state: FeatureState, breakdown: BreakdownOptions) -> DataFrame:
    added = (*_ADDED, *_OF_EXAMPLES)
    kept = kept_columns(state.table.df, breakdown.row_columns, added, "cluster_examples")
    state.require_tables_in_reach("cluster_examples")
    scored = _with_silhouettes(state, kept, breakdown.reference_size).where("scored")
    value = F.expr("IF(example = 'typical', compactness, silhouette)")
    cluster = id_of(F.col("key"), state.table.ids[0].type)
    return (
        scored.withColumn("example", F.explode(F.array(F.lit("typical"), F.lit("worst"))))
        .withColumn(
            "example_rank",
            F.row_number().over(Window.partitionBy(cluster, "example").orderBy(value)),
        )
        .where(F.col("example_rank") <= breakdown.examples)
        .select("row.*", *added)
    )


def _with_silhouettes(state: FeatureState, kept: Sequence[Column], references: int) -> DataFrame:
    """Return the `kept` columns as the struct `row`, beside the cluster's `key` and the scores."""
    table, summary, distance = state.table, state.summary_for_table(), state.options.distance
    if not state.scores_anything:
        # No score's later pass would notice rows that change from scan to scan.
        read = [table.ids[0].column, table.features.values, table.weight]
        require_stable(table.df, read, table.changed())
    largest = max(summary.moments[0].rows) if summary.moments else summary.rows
    exact = DISTANCES[distance].closed_form or state.strategy.exact or largest <= references
    carried = table.carrying(kept)
    scored = row_scores(table, summary, references=0 if exact else references, carried=carried)
    has_neighbour = F.col("separation") < math.inf
    values = (
        F.col("compactness"),
        F.when(has_neighbour, F.col("separation")),
        id_of(F.col("nearest"), table.ids[0].type),
        F.when(has_neighbour, F.col("silhouette")),
        F.lit(f"{'exact' if exact else 'sampled references'}, {distance}"),
    )
    # Equal rows of one cluster have equal scores, so their features are enough to join on.
    found = scored.dropDuplicates(["key", "fingerprint"]).select(
        "key",
        "fingerprint",
        *(value.alias(name) for value, name in zip(values, _ADDED, strict=True)),
    )
    fingerprint = "IF(scored, tag, NULL) AS fingerprint"
    rows = carried.selectExpr("row", "key", "scored", "is_noise", fingerprint)
    lost = F.col("scored") & F.isnull("compactness")
    columns = {name: F.col(name) for name in _ADDED}
    if table.clustering.unclustered_with_features == "no_credit":
        for name, value in {"silhouette": 0.0, "silhouette_method": f"exact, {distance}"}.items():
            columns[name] = F.when(F.col("is_noise"), value).otherwise(columns[name])
    added = (unless_lost(lost, each, table.changed()).alias(n) for n, each in columns.items())
    return rows.join(found, ["key", "fingerprint"], "left").select("row", "key", "scored", *added)
