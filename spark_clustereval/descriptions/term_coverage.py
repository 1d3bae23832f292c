"""How many of a cluster's rows hold the terms that describe it."""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from pyspark.sql import functions as F

from spark_clustereval.descriptions.terms import words_of
from spark_clustereval.inputs.columns import find
from spark_clustereval.inputs.keys import text_of
from spark_clustereval.inputs.policies import ItemColumns
from spark_clustereval.inputs.sharing import driver_table
from spark_clustereval.labels.state import LabelState

# A larger cluster is sampled, which gives a share to within about five points.
ROWS_A_CLUSTER = 400
_ROWS_IN_ALL = 200_000


def term_coverage(
    state: LabelState, text_col: str, terms: Mapping[str, Sequence[str]], sizes: Mapping[str, float]
) -> dict[str, Counter[frozenset[str]]]:
    """Return, for each cluster, the weight of the rows that hold exactly each subset of its terms.

    `terms` and `sizes` are keyed by the cluster's id as text. The weights of a large cluster are
    estimated from a sample of its rows.
    """
    df = state.matched.df
    rows_a_cluster = min(ROWS_A_CLUSTER, _ROWS_IN_ALL / max(1, len(terms)))
    cluster, _, weight = ItemColumns.of(df, state.options)
    field = find(df, text_col, "text_col")
    listed = [
        (name, json.dumps(words), rows_a_cluster / sizes[name]) for name, words in terms.items()
    ]
    wanted = driver_table(df.sparkSession, listed, "cluster string, terms string, rate double")
    rows = df.select(
        text_of(cluster.column, cluster.type).alias("cluster"),
        weight.alias("weight"),
        field.column.alias("text"),
    )
    wanted = wanted.withColumn("terms", F.from_json("terms", "array<string>"))
    drawn = (
        rows.join(F.broadcast(wanted), "cluster")
        .withColumn("chance", F.expr("least(1, weight * rate)"))
        .where(F.rand(0) < F.col("chance"))
    )
    held = F.array_intersect("terms", words_of(field._replace(column=F.col("text"))))
    coverage: dict[str, Counter[frozenset[str]]] = defaultdict(Counter)
    totals = drawn.groupBy("cluster", held).agg(F.expr("sum(weight / chance)"))
    for name, held_terms, total in totals.collect():
        coverage[name][frozenset(held_terms or ())] += total
    return coverage
