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
    """For each cluster, return the weight of the rows that hold just each set of its terms."""
    df = state.matched.df
    most = min(ROWS_A_CLUSTER, _ROWS_IN_ALL / max(1, len(terms)))
    cluster, _, weight = ItemColumns.of(df, state.options)
    field = find(df, text_col, "text_col")
    listed = [(name, json.dumps(each), most / sizes[name]) for name, each in terms.items()]
    wanted = driver_table(df.sparkSession, listed, "cluster string, terms string, rate double")
    rows = df.select(
        text_of(cluster.column, cluster.type).alias("cluster"),
        weight.alias("weight"),
        field.column.alias("text"),
    )
    drawn = (
        rows.join(
            F.broadcast(wanted.withColumn("terms", F.from_json("terms", "array<string>"))),
            "cluster",
        )
        .withColumn("chance", F.expr("least(1, weight * rate)"))
        .where(F.rand(0) < F.col("chance"))
    )
    held = F.array_intersect("terms", words_of(field._replace(column=F.col("text"))))
    found: dict[str, Counter[frozenset[str]]] = defaultdict(Counter)
    for name, each, total in (
        drawn.groupBy("cluster", held).agg(F.expr("sum(weight / chance)")).collect()
    ):
        found[name][frozenset(each or ())] += total
    return found
