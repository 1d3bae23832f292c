"""The first scan of a table: each cluster's rows and, with features, its centroid."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.drift.carried_columns import CLUSTERS_WITH_EXAMPLES, CarriedColumns
from spark_clustereval.errors import InputError
from spark_clustereval.features.table import FeatureTable
from spark_clustereval.inputs.examples import ROWS_A_CASE
from spark_clustereval.inputs.keys import key_of
from spark_clustereval.inputs.missing_ids import cluster_field, row_signs
from spark_clustereval.inputs.policies import RowCounts, check_rows, nothing_left
from spark_clustereval.options import LabelOptions, SilhouetteOptions
from spark_clustereval.results.drift import Texts
from spark_clustereval.spark.executors import fold, pairwise
from spark_clustereval.worker.arrays import Array
from spark_clustereval.worker.geometry.moments import Moments
from spark_clustereval.worker.passes.drift import (
    MAX_CENTROID_VALUES,
    MAX_CLUSTERS,
    MAX_SPARSE_CENTROID_VALUES,
    Centroids,
    gather_centroids,
)
from spark_clustereval.worker.rows.blocks import POOLED


class Census(NamedTuple):
    """Holds what the first scan found of a table's clusters. `kind` is the type of their ids."""

    kind: T.DataType
    counts: RowCounts
    # The keys of the real clusters, and their rows.
    keys: list[str]
    sizes: Array
    # None without features.
    table: FeatureTable | None = None
    moments: Moments | None = None
    # The mean number of values that a clustered row's features store.
    values_a_row: float = 0
    # Example rows by cluster key. With features, they come from the second scan instead.
    examples: Mapping[str, list[Texts]] = {}


def take_census(
    df: DataFrame, clustering: LabelOptions, options: SilhouetteOptions, carried: CarriedColumns
) -> Census:
    """Scan a table once for its clusters' sizes and, with features, centroids and variances."""
    if options.features_col is None:
        census = _of_ids(df, clustering, carried)
    else:
        census = _of_features(df, clustering, options)
    if not census.keys and clustering.unclustered == "drop":
        raise nothing_left(census.counts, clustering)
    return census


def _of_ids(df: DataFrame, clustering: LabelOptions, carried: CarriedColumns) -> Census:
    """Return the clusters' sizes, their example rows and the row counts, without any features."""
    field = cluster_field(df, clustering)
    totals = F.count("*").alias("rows"), F.bit_or(row_signs(df, clustering)).alias("signs")
    examples = [_some_rows(carried).alias("examples")] if carried.shown else []
    counted = df.groupBy(field.column.alias("id")).agg(*totals, *examples)
    key = key_of(field._replace(column=F.col("id"))).alias("key")
    keyed = counted.select(key, *counted.columns[1:]).limit(MAX_CLUSTERS + 2)
    if examples:
        place = F.expr("row_number() OVER (PARTITION BY key IS NULL ORDER BY rows DESC, key)")
        of_largest = F.when(place <= CLUSTERS_WITH_EXAMPLES, F.col("examples"))
        keyed = keyed.withColumn("examples", of_largest)
    rows = keyed.collect()
    named = sorted(row for row in rows if row.key is not None)
    if len(named) > MAX_CLUSTERS:
        raise _too_many(clustering)
    sizes = np.array([row.rows for row in named], float)
    total = sum(row.rows for row in rows)
    signs = int(np.bitwise_or.reduce([0, *(row.signs for row in rows)]))
    counts = RowCounts(total, total - round(sizes.sum())).with_signs(signs)
    check_rows(counts, clustering)
    census = Census(field.type, counts, [row.key for row in named], sizes)
    if not examples:
        return census
    return census._replace(examples={row.key or POOLED: row.examples or [] for row in rows})


def _some_rows(carried: CarriedColumns) -> Column:
    """Return an aggregate of a few different rows, each of which has the lowest of some hash."""
    texts = carried.shown_texts()
    picks = (F.min_by(texts, F.xxhash64(F.lit(pick), texts)) for pick in range(ROWS_A_CASE))
    return F.array_distinct(F.array(*picks))


def _of_features(df: DataFrame, clustering: LabelOptions, options: SilhouetteOptions) -> Census:
    """Return the row counts of a table, and each cluster's size, centroid and sum of squares."""
    if clustering.unclustered in ("singletons", "one_cluster"):
        # Whatever the policy, rows without a cluster have no centroid to be near.
        clustering = clustering.replace(unclustered="no_credit")
    table = FeatureTable(df, [clustering], options)
    decoder = table.decoder()
    rows = table.rows(False, *table.signs())
    with table.working("Finding the centroids"), table.features.refusing_too_wide():
        centroids = fold(
            rows, lambda batches: gather_centroids(batches, decoder()), pairwise(Centroids.merged)
        )
    if centroids is None:
        centroids = Centroids(decoder().tally)
    tally, faulty, too_many, moments, values = centroids
    if too_many:
        raise _too_many(clustering)
    (counts,) = table.checked_counts(tally, faulty)
    if moments is None:
        if not counts.unclustered:
            raise nothing_left(counts, clustering)
        return Census(table.ids[0].type, counts, [], np.empty(0), table)
    sizes = moments.weights
    values_a_row = values / sizes.sum()
    return Census(table.ids[0].type, counts, moments.keys, sizes, table, moments, values_a_row)


def _too_many(clustering: LabelOptions) -> InputError:
    return InputError(
        f"Column {clustering.cluster_col!r} has too many clusters for drift. The limit is "
        f"{MAX_CLUSTERS:,}, and with features also {MAX_CENTROID_VALUES:,} numbers in all "
        f"centroids together, or {MAX_SPARSE_CENTROID_VALUES:,} that are not 0 for sparse vectors. "
        "To tell what changed for the same rows, use compare."
    )
