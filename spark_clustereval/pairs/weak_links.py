"""The links on which a cluster hangs: removing one of them splits it in two."""

from __future__ import annotations

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from spark_clustereval.inputs.keys import compact_key
from spark_clustereval.inputs.missing_ids import cluster_field
from spark_clustereval.labels.bcubed import f1_sql
from spark_clustereval.labels.state import LabelState
from spark_clustereval.options import PairOptions
from spark_clustereval.pairs.links import Links, class_columns, smaller_id_first
from spark_clustereval.pairs.tasks import by_group, require_small_clusters
from spark_clustereval.spark.executors import map_batches
from spark_clustereval.worker.graphs.bridges import BRIDGES, bridges
from spark_clustereval.worker.labels.bcubed import bcubed_precision, bcubed_recall, f_score


def bridges_in_clusters(
    labels: LabelState, pairs: DataFrame, columns: PairOptions, threshold: float | None
) -> DataFrame:
    """Return the table of `weak_links`: each link whose removal would split its cluster."""
    df = labels.matched.df
    options = labels.options
    cluster = cluster_field(df, options)
    links = Links(df, pairs, options.id_col, columns, threshold)
    links.check()
    labelled = options.label_col is not None
    changes = _changes(labels) if labelled else []
    label_and_size = []
    if labelled:
        links.require_similarity(df, options)
        in_class = cluster.column.isNotNull() | F.lit(options.unclustered != "drop")
        label_and_size = class_columns(df, options, links.key, in_class)
    else:
        labels.check()
    linking = links.linking()
    if threshold is None:
        linking = linking.drop("score")
    rows = by_group(links.items(compact_key(cluster).alias("group_id"), *label_and_size), linking)
    require_small_clusters(rows, links.counts.links, cluster.name)
    cuts = map_batches(rows, bridges, BRIDGES)
    if threshold is None:
        cuts = cuts.withColumn("score", F.lit(None).cast("double"))
    clusters = df.where(cluster.column.isNotNull()).select(
        links.key.alias("key_l"),
        links.ids.column.alias("id_l"),
        cluster.column.alias("cluster"),
        F.count("*").over(Window.partitionBy(cluster.column)).alias("size"),
    )
    cuts = cuts.join(links.items(links.ids.column).toDF("key_r", "id_r"), "key_r")
    shown = [*smaller_id_first("id"), "cluster", "score", *smaller_id_first("size")]
    cuts = cuts.join(clusters, "key_l").selectExpr(*shown, *changes)
    first = F.desc("f1_change") if labelled else F.least("size_l", "size_r").desc()
    cuts = cuts.orderBy(first, "score", "id_l", "id_r")
    return cuts.withColumn("score", links.score.shown(F.col("score")))


def _changes(labels: LabelState) -> list[str]:
    """Return SQL for what cutting one link does to the whole table's BCubed scores.

    The changes are null if the links do not connect the whole cluster, because some of its rows
    then belong to neither side of the cut.
    """
    totals = labels.contingency.totals
    precision = float(bcubed_precision(totals))
    recall = float(bcubed_recall(totals))
    precision_change = f"precision / {float(totals.clustered)}D"
    recall_change = f"recall / {float(totals.labelled)}D"
    f1_after = f1_sql(f"({precision}D + {precision_change})", f"({recall}D + {recall_change})")
    changes = {
        "precision_change": precision_change,
        "recall_change": recall_change,
        "f1_change": f"{f1_after} - {f_score(precision, recall)}D",
    }
    return [f"IF(size_l + size_r = size, {sql}, NULL) AS {name}" for name, sql in changes.items()]
