"""Ranking clusters by how likely they are to be wrong, without labels; and one cluster's links."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.errors import InputError
from spark_clustereval.inputs.columns import Field, atomic_or_struct, find, id_field
from spark_clustereval.inputs.examples import is_float, rounded_row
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


def ranked_suspects(
    links: Links, options: LabelOptions, conflict_cols: Sequence[str], one_per: str | None = None
) -> DataFrame:
    """Return the table of `suspect_clusters`, with the most doubtful cluster first.

    `links` must have every scored pair, whatever threshold made the clusters. Each repeat of a
    value of the column `one_per` in a cluster is a conflict. With no column to check, the number of
    conflicts is null.
    """
    df = links.df
    cluster = cluster_field(links.df, options)
    fields = [atomic_or_struct(df, name, "conflict_cols") for name in conflict_cols]
    values = [_as_compared(field).alias(f"value{i}") for i, field in enumerate(fields)]
    counts = [f"greatest(count(DISTINCT value{i}) - 1, 0)" for i in range(len(fields))]
    if one_per is not None:
        values.append(id_field(df, one_per, "one_per").column.alias("once"))
        counts.append("count(once) - count(DISTINCT once)")
    links.check()
    check_rows(count_rows(df, options), options)
    group = compact_key(cluster).alias("group_id")
    rows = by_group(links.items(group), links.pairs())
    require_small_clusters(rows, links.counts.pairs, cluster.name)
    schema = f"group_id {dict(rows.dtypes)['group_id']}, {COHESION}"
    clusters = map_batches(rows, partial(cohesion, lowest=links.counts.lowest), schema)
    conflicts = F.lit(None).cast("long")
    if counts:
        total = F.expr(" + ".join(counts)).alias("conflicts")
        counted = df.select(group, *values).groupBy("group_id").agg(total)
        clusters = clusters.join(counted, "group_id")
        conflicts = F.col("conflicts")
    # The mean finds loose clusters, and the weakest link two tight ones that hang together.
    merit = F.expr("mean_score + weakest_link")
    cluster_id = id_of_compact(F.col("group_id"), cluster.type)
    order = F.struct(F.coalesce(conflicts, F.lit(0)) == 0, merit, -F.col("size"), cluster_id)
    sign = 1 if links.score.higher_is_closer else -1
    suspects = clusters.select(
        cluster_id.alias("cluster"),
        "size",
        (F.col("mean_score") * sign).alias("mean_score"),
        links.score.shown(F.col("weakest_link")).alias("weakest_link"),
        conflicts.alias("n_conflicts"),
        order.alias("place"),
        F.hash("group_id").alias("part"),
    )
    # The ranking reads this shuffle several times, so the clusters are solved only once.
    ranked = with_rank(shuffled_once(suspects, "part"), "place")
    return ranked.drop("part", "place").orderBy("rank")


def _as_compared(field: Field) -> Column:
    """Return a column's values in the form in which they are compared for conflicts.

    A missing value conflicts with no other, and neither letter case nor outer spaces count.
    """
    values = without_missing(field).column
    return F.lower(F.trim(values)) if isinstance(field.type, T.StringType) else values


class ClusterLinks(NamedTuple):
    """One cluster's first records and the scored pairs between them, for a chart to draw."""

    name: str
    size: int
    # The id and the shown values of each record that is drawn.
    records: list[list[str | None]]
    # The positions of two drawn records, their closeness, and their score as it was given.
    pairs: list[tuple[int, int, float, float]]
    # The least closeness at which a pair links, where the threshold is known.
    cutoff: float = -math.inf


def links_of_cluster(
    links: Links, options: LabelOptions, cluster: object, show_cols: Sequence[str]
) -> ClusterLinks:
    """Collect the records of a cluster that have the smallest ids, and the pairs between them."""
    df = links.df
    clusters = cluster_field(links.df, options)
    members = df.where(_is_cluster(clusters, cluster))
    fields = [find(df, name, "show_cols") for name in show_cols]
    shown = [field.column.cast("string") for field in fields]
    ids = links.ids.column
    in_order = members.orderBy(ids).select(links.key, ids.cast("string"), *shown)
    rows = in_order.take(MAX_DRAWN_RECORDS + 1)
    if not rows:
        raise InputError(f"Column {clusters.name!r} has no cluster {cluster!r}.")
    size = members.count() if len(rows) > MAX_DRAWN_RECORDS else len(rows)
    places = {}
    records = []
    for place, (key, *values) in enumerate(rows[:MAX_DRAWN_RECORDS]):
        places[key] = place
        records.append(rounded_row(values, [False, *(is_float(field.type) for field in fields)]))
    inside = F.col("key").isin(*places) & F.col("other").isin(*places) & F.expr("key != other")
    scored = links.pairs().where(inside).dropna()
    by_pair = scored.groupBy(F.least("key", "other"), F.greatest("key", "other"))
    pairs = [
        (places[key], places[other], closeness, links.score.threshold(closeness))
        for key, other, closeness in sorted(by_pair.agg(F.max("score")).collect())
    ]
    return ClusterLinks(str(cluster), size, records[: len(places)], pairs)


def _is_cluster(clusters: Field, cluster: object) -> Column:
    """Return whether a row is in the cluster that the caller named by a value, tuple or text."""
    if isinstance(clusters.type, T.StringType) or isinstance(cluster, str):
        return text_of(clusters.column, clusters.type) == str(cluster)
    if isinstance(cluster, tuple):
        return clusters.column == F.struct(*map(F.lit, cluster)).cast(clusters.type)
    return clusters.column == F.lit(cluster)
