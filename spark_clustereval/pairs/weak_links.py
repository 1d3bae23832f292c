"""The links on which a cluster hangs: removing one of them splits it in two."""

from __future__ import annotations

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from spark_clustereval.inputs.keys import compact_key
from spark_clustereval.inputs.missing_ids import cluster_field
from spark_clustereval.labels.bcubed import f1_sql
from spark_clustereval.labels.state import LabelState
from spark_clustereval.options import PairOptions
from spark_clustereval.pairs.links import Links, class_columns
from spark_clustereval.pairs.tasks import by_group, require_small_clusters
from spark_clustereval.spark.executors import map_batches
from spark_clustereval.worker.graphs.bridges import BRIDGES, bridges
from spark_clustereval.worker.labels.bcubed import bcubed_precision, bcubed_recall, f_score


def bridges_in_clusters(
    labels: LabelState, pairs: DataFrame, columns: PairOptions, threshold: float | None
) -> DataFrame:
    df = labels.matched.df
    options = labels.options
    cluster = cluster_field(df, options)
    links = Links(df, pairs, options.id_col, columns, threshold)
    links.check()
    labelled = options.label_col is not None
    changes = _changes(labels) if labelled else []
    known = []
    if labelled:
        links.require_similarity(df, options)
        in_class = cluster.column.isNotNull() | F.lit(options.unclustered != "drop")
        known = class_columns(df, options, links.key, in_class)
    else:
        labels.check()
    linking = links.linking() if threshold is not None else links.linking().drop("score")
    rows = by_group(links.items(compact_key(cluster).alias("group_id"), *known), linking)
    require_small_clusters(rows, links.counts.links, cluster.name)
    found = map_batches(rows, bridges, BRIDGES)
    if threshold is None:
        found = found.withColumn("score", F.lit(None).cast("double"))
    clusters = df.where(cluster.column.isNotNull()).select(
        links.key.alias("key_l"),
        links.ids.column.alias("id_l"),
        cluster.column.alias("cluster"),
        F.count("*").over(Window.partitionBy(cluster.column)).alias("size"),
    )
    found = found.join(links.items(links.ids.column).toDF("key_r", "id_r"), "key_r")

    def smaller_id_first(name: str) -> list[str]:
        ends = (("l", "r"), ("r", "l"))
        return [f"IF(id_l < id_r, {name}_{a}, {name}_{b}) AS {name}_{a}" for a, b in ends]

    shown = [*smaller_id_first("id"), "cluster", "score", *smaller_id_first("size")]
    found = found.join(clusters, "key_l").selectExpr(*shown, *changes)
    first = F.desc("f1_change") if labelled else F.least("size_l", "size_r").desc()
    found = found.orderBy(first, "score", "id_l", "id_r")
    return found.withColumn("score", links.score.shown(F.col("score")))


def _changes(labels: LabelState) -> list[str]:
    """Return SQL for what a cut does to the whole table's BCubed.

    It is null where the links do not connect the cluster, since its other rows belong to no side.
    """
    state = labels.contingency.totals
    before = float(bcubed_precision(state)), float(bcubed_recall(state))
    precision = f"precision / {float(state.clustered)}D"
    recall = f"recall / {float(state.labelled)}D"
    f1 = f1_sql(f"({before[0]}D + {precision})", f"({before[1]}D + {recall})")
    changes = {"precision": precision, "recall": recall, "f1": f"{f1} - {f_score(*before)}D"}
    return [f"IF(size_l + size_r = size, {sql}, NULL) AS {n}_change" for n, sql in changes.items()]
