"""Ranking clusters by how likely they are to be wrong, without labels; and one cluster's links."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.errors import InputError
from spark_clustereval.inputs.columns import Field, atomic_or_struct, find
from spark_clustereval.inputs.keys import compact_key, id_of_compact, text_of
from spark_clustereval.inputs.missing_ids import cluster_field, without_missing
from spark_clustereval.inputs.policies import check_rows, count_rows
from spark_clustereval.inputs.sharing import shuffled_once
from spark_clustereval.options import LabelOptions
from spark_clustereval.pairs.links import Links
from spark_clustereval.pairs.tasks import by_group, require_small_clusters
from spark_clustereval.spark.executors import map_batches
from spark_clustereval.spark.ranking import with_rank
from spark_clustereval.worker.graphs.cohesion import COHESION, cohesion

MAX_DRAWN_RECORDS = 40


def ranked_suspects(links: Links, options: LabelOptions, conflict_cols: Sequence[str]) -> DataFrame:
    """`links` has every scored pair, whatever threshold made the clusters."""
    df = links.df
    cluster = cluster_field(links.df, options)
    fields = [atomic_or_struct(df, name, "conflict_cols") for name in conflict_cols]
    links.check()
    check_rows(count_rows(df, options), options)
    group = compact_key(cluster).alias("group_id")
    rows = by_group(links.items(group), links.pairs())
    require_small_clusters(rows, links.counts.pairs, cluster.name)
    schema = f"group_id {dict(rows.dtypes)['group_id']}, {COHESION}"
    found = map_batches(rows, partial(cohesion, lowest=links.counts.lowest), schema)
    conflicts = F.lit(0).cast("long")
    if fields:
        values = [_as_compared(field).alias(f"value{i}") for i, field in enumerate(fields)]
        further = " + ".join(
            f"greatest(count(DISTINCT value{i}) - 1, 0)" for i in range(len(fields))
        )
        counted = (
            df.select(group, *values).groupBy("group_id").agg(F.expr(f"{further} AS conflicts"))
        )
        found = found.join(counted, "group_id")
        conflicts = F.col("conflicts")
    # The mean finds loose clusters, and the weakest link two tight ones that hang together.
    merit = F.expr("mean_score + weakest_link")
    cluster_id = id_of_compact(F.col("group_id"), cluster.type)
    order = F.struct(conflicts == 0, merit, -F.col("size"), cluster_id)
    suspects = found.select(
        cluster_id.alias("cluster"),
        "size",
        (F.col("mean_score") * (1 if links.score.higher_is_closer else -1)).alias("mean_score"),
        links.score.shown(F.col("weakest_link")).alias("weakest_link"),
        conflicts.alias("n_conflicts"),
        order.alias("place"),
        F.hash("group_id").alias("part"),
    )
    # The ranking reads this shuffle several times, so the clusters are solved only once.
    ranked = with_rank(shuffled_once(suspects, "part"), "place")
    return ranked.drop("part", "place").orderBy("rank")


def _as_compared(field: Field) -> Column:
    """A missing value conflicts with none, and neither letter case nor outer spaces make one."""
    values = without_missing(field).column
    return F.lower(F.trim(values)) if isinstance(field.type, T.StringType) else values


class ClusterLinks(NamedTuple):
    name: str
    size: int
    # The id and the shown values of each record that is drawn.
    records: list[list[str | None]]
    # The positions of two of those, their closeness, and their score as it was given.
    pairs: list[tuple[int, int, float, float]]


def links_of_cluster(
    links: Links, options: LabelOptions, cluster: object, show_cols: Sequence[str]
) -> ClusterLinks:
    df = links.df
    clusters = cluster_field(links.df, options)
    wanted = F.lit(cluster) if not isinstance(cluster, tuple) else F.struct(*map(F.lit, cluster))
    if isinstance(clusters.type, T.StringType) or isinstance(cluster, str):
        own = df.where(text_of(clusters.column, clusters.type) == str(cluster))
    else:
        own = df.where(
            clusters.column
            == (wanted.cast(clusters.type) if isinstance(cluster, tuple) else wanted)
        )
    shown = [find(df, name, "show_cols").column.cast("string") for name in show_cols]
    first = own.orderBy(links.ids.column).select(links.key, links.ids.column.cast("string"), *shown)
    rows = first.take(MAX_DRAWN_RECORDS + 1)
    if not rows:
        raise InputError(f"Column {clusters.name!r} has no cluster {cluster!r}.")
    size = own.count() if len(rows) > MAX_DRAWN_RECORDS else len(rows)
    places = {row[0]: place for place, row in enumerate(rows[:MAX_DRAWN_RECORDS])}
    inside = F.col("key").isin(*places) & F.col("other").isin(*places) & F.expr("key != other")
    pairs = (
        links.pairs()
        .where(inside)
        .dropna()
        .groupBy(F.least("key", "other"), F.greatest("key", "other"))
    )
    found = [
        (places[one], places[other], score, links.score.threshold(score))
        for one, other, score in sorted(pairs.agg(F.max("score")).collect())
    ]
    return ClusterLinks(str(cluster), size, [list(row[1:]) for row in rows[: len(places)]], found)
