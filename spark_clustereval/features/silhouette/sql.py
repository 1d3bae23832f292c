"""The sampled cross-join as a plain `crossJoin`, for executors without NumPy or pyarrow."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_clustereval.definitions import SILHOUETTES
from spark_clustereval.errors import InputError, option_text
from spark_clustereval.features.silhouette.estimates import exact_scores, with_interval
from spark_clustereval.features.table import FeatureTable
from spark_clustereval.inputs.columns import is_whole
from spark_clustereval.inputs.policies import RowCounts, check_rows, count_rows
from spark_clustereval.inputs.vectors import Features, check_features
from spark_clustereval.options import MAX_AUTO_EXACT_ROWS
from spark_clustereval.results.cluster_sizes import ClusterSizes
from spark_clustereval.results.scores import Score
from spark_clustereval.worker.arrays import Array
from spark_clustereval.worker.geometry.silhouette import silhouettes
from spark_clustereval.worker.rows.blocks import ALONE
from spark_clustereval.worker.rows.decoding import INVALID, MAX_DENSIFIED_WIDTH
from spark_clustereval.worker.sampling.intervals import Estimate, plain_mean
from spark_clustereval.worker.sampling.quantiles import student_95

PAIRS = 2e7
_QUERIES = 2000
_MIN_QUERIES = 200
_MIN_REFERENCES = 30
# Leaving out one fold of the references at a time shows how much their sampling matters.
_FOLDS = 8


class SqlCounts(NamedTuple):
    """Holds the row counts and cluster sizes that engine="sql" uses in place of the first pass."""

    rows: RowCounts
    fractional: bool
    sizes: ClusterSizes
    # A lazy table with a row for each cluster key, the number of those, and the rows in them.
    by_key: DataFrame
    keys: int
    scored_rows: int


def count_clusters(table: FeatureTable) -> SqlCounts:
    """Check the input, and count its rows and its clusters, in plain SQL."""
    with table.working("Counting the clusters"):
        counts = count_rows(table.df, table.clustering.replace(label_col=None))
        check_rows(counts, table.clustering)
        if counts.unclustered and table.leaves_out_unclustered:
            left_out = table.df.where((table.weight < 0) & (table.weight > INVALID))
            ((weight,),) = left_out.agg(F.sum(-table.weight)).collect()
            counts = counts._replace(unclustered_weight=weight or 0.0)
        if table.options.invalid_features == "drop":
            invalid = table.df.where(table.weight == INVALID).count()
            counts = counts._replace(invalid_features=invalid)
        sizes = _cluster_sizes(table)
        singletons = F.sum(F.when(F.col("size") == 1, F.col("total")).otherwise(0))
        (totals,) = sizes.agg(
            F.sum("copies"),
            singletons,
            F.max("size"),
            F.sum("total"),
            F.sum("rows"),
            F.count("*"),
            F.min("whole"),
        ).collect()
    clusters, singleton_weight, largest, total_weight, rows, keys, whole = totals
    if not keys:
        raise table.nothing_left(counts)
    cluster_sizes = ClusterSizes(clusters, singleton_weight, largest, total_weight)
    return SqlCounts(counts, not whole, cluster_sizes, sizes, keys, rows)


def _cluster_sizes(table: FeatureTable) -> DataFrame:
    """Check the features, and return a lazy table of each cluster's size, by its `key`.

    `rows` counts the rows of positive weight, `total` sums their weights, and `whole` says that all
    these weights are whole numbers. A key stands for `copies` clusters of weight `size`. That is
    one cluster of weight `total`, unless the key is of unclustered rows that count as singletons.
    """
    kept = table.df.where(table.weight > 0)
    too_wide = kept.where(table.features.size > MAX_DENSIFIED_WIDTH)
    if table.features.indices is not None and not too_wide.isEmpty():
        raise InputError(
            f"{option_text('engine', 'sql')} takes at most {MAX_DENSIFIED_WIDTH:,} dimensions."
        )
    check_features(kept, table.features, table.options.cosine)
    sizes = (
        _points(table)
        .groupBy("key")
        .agg(
            F.count("*").alias("rows"),
            F.sum("weight").alias("total"),
            F.min(is_whole(F.col("weight"))).alias("whole"),
        )
    )
    alone = F.col("key").startswith(ALONE)
    return sizes.withColumns(
        {
            "size": F.when(alone, 1.0).otherwise(F.col("total")),
            "copies": F.when(alone, F.ceil("total")).otherwise(1),
        }
    )


def sql_silhouettes(table: FeatureTable, counts: SqlCounts) -> dict[str, Score]:
    """Return both mean silhouettes, from a cross join of sampled rows with sampled rows.

    The *queries* are the rows that are scored, and the *references* stand for their clusters. A
    small table takes all its rows as both, and is exact.
    """
    sizes = counts.by_key
    rows = counts.scored_rows
    weight = counts.sizes.weight
    keys = counts.keys
    options = table.options
    if options.method == "exact" and rows > MAX_AUTO_EXACT_ROWS:
        raise InputError(
            f"{option_text('engine', 'sql')} is exact only up to {MAX_AUTO_EXACT_ROWS:,} rows."
        )
    exact = options.method == "exact" or (options.method == "auto" and rows**2 <= PAIRS)
    references_a_cluster = max(_MIN_REFERENCES, int(PAIRS / _QUERIES / keys))
    query_count = max(_MIN_QUERIES, min(_QUERIES, PAIRS / min(rows, references_a_cluster * keys)))
    query_count = min(query_count, options.max_sample_size)
    points = _points(table).join(sizes, "key")
    uniform = F.col("u")
    row_weight = F.col("weight")

    def chance(expected: Column, everything: Column) -> Column:
        return F.when(everything | F.lit(exact), 1.0).otherwise(F.least(F.lit(1.0), expected))

    is_small_cluster = F.col("rows") <= references_a_cluster
    # Later digits of one uniform number are independent of its first.
    kept = chance(references_a_cluster * row_weight / F.col("total"), is_small_cluster)
    references = points.where(uniform * 2**20 % 1 <= kept).select(
        F.col("key").alias("other"),
        F.col("x").alias("y"),
        (row_weight / kept).alias("stands_for"),
        F.when(kept < 1, F.floor(uniform * 2**36 % _FOLDS)).alias("fold"),
    )
    drawn = chance(query_count / weight * row_weight, F.lit(False))
    queries = points.where(uniform <= drawn).select(
        "u", "key", "x", "size", "weight", drawn.alias("chance")
    )
    scored = _neighbours(references.repartition(16, "y"), queries, options.distance).collect()
    if not scored:
        raise InputError(
            f"{option_text('engine', 'sql')} drew no row. Raise {option_text('max_sample_size')}."
        )
    size, weights, chances, own_means, nearest_means = map(np.array, zip(*scored, strict=True))
    values = [
        silhouettes(own_means[:, fold], nearest_means[:, fold], size) for fold in range(_FOLDS + 1)
    ]
    mean = _estimate(values, weights / chances, chances)
    macro = _estimate(values, weights / size / chances, chances)
    if exact:
        return exact_scores([mean.value, macro.value], options)
    method = f"sampled on both sides, {options.distance}"
    note = (
        f"engine='sql' scored {len(scored):,} of {rows:,} rows against about "
        f"{references_a_cluster:,} rows a cluster, whatever the tolerance; the interval cannot "
        "see outliers that those missed"
    )
    scores = (with_interval(estimate, method, note) for estimate in (mean, macro))
    return dict(zip(SILHOUETTES, scores, strict=True)) | {"n_sampled": Score(len(scored))}


def _points(table: FeatureTable) -> DataFrame:
    """Return each scored row's `key`, dense features `x`, `weight` and uniform number `u`."""
    features = F.col("x")
    points = table.df.select(
        table.key(table.ids[0]).alias("key"),
        _dense(table.features).alias("x"),
        table.weight.alias("weight"),
        table.priority().alias("u"),
    ).where("weight > 0")
    if not table.options.cosine:
        return points
    squares = F.transform(features, lambda value: value * value)
    norms = F.array_repeat(F.sqrt(_total(squares)), F.size(features))
    return points.withColumn("x", F.zip_with(features, norms, lambda value, norm: value / norm))


def _dense(features: Features) -> Column:
    """Return the features as an array of doubles, with the zeros of sparse rows filled in."""
    values = features.values.cast("array<double>")
    if features.indices is None:
        return values
    stored = F.map_from_arrays(features.indices, values)
    columns = F.sequence(F.lit(0), features.size - 1)
    filled = F.transform(
        columns, lambda column: F.coalesce(F.try_element_at(stored, column), F.lit(0.0))
    )
    return F.when(features.indices.isNull(), values).otherwise(filled)


def _total(values: Column) -> Column:
    return F.aggregate(values, F.lit(0.0), lambda total, value: total + value)


def _neighbours(references: DataFrame, queries: DataFrame, distance: str) -> DataFrame:
    """Return each query's mean distances to its cluster and to the nearest other cluster.

    The queries are the rows to score, and the references are the rows that stand for the clusters.
    Each mean is an array: first over all references, then without each of their `_FOLDS` random
    parts in turn, for a jackknife.
    """
    if distance == "manhattan":
        gap = _total(F.zip_with("x", "y", lambda a, b: F.abs(a - b)))
    else:
        gap = _total(F.zip_with("x", "y", lambda a, b: (a - b) * (a - b)))
        if distance == "euclidean":
            gap = F.sqrt(gap)
        elif distance == "cosine":
            gap = gap / 2
    query = ["u", "key", "size", "weight", "chance", "print"]
    pairs = references.crossJoin(F.broadcast(queries.withColumn("print", F.xxhash64("x"))))
    by_fold = pairs.groupBy(*query, "other", "fold").agg(
        F.sum(gap * F.col("stands_for")).alias("sum"), F.sum("stands_for").alias("count")
    )
    without = [~F.col("fold").eqNullSafe(fold) for fold in range(-1, _FOLDS)]
    fold_means = []
    for is_kept in without:
        total = F.sum(F.when(is_kept, F.col("sum")))
        count = F.sum(F.when(is_kept, F.col("count")))
        fold_means.append(total / count)
    means = F.array(*fold_means)
    is_own = F.col("key") == F.col("other")
    return (
        by_fold.groupBy(*query, "other")
        .agg(means.alias("means"))
        .groupBy(*query)
        .agg(*(F.min(F.when(side, F.col("means"))) for side in (is_own, ~is_own)))
        .drop("u", "key", "print")
    )


def _estimate(values: list[Array], weights: Array, chances: Array) -> Estimate:
    """Return the weighted mean silhouette, with an interval that allows for both samples.

    The scored rows are one sample, and the rows that they were compared with are the other.
    `values` holds the silhouettes against all of the latter, then without each of `_FOLDS` parts in
    turn.
    """
    with_all_folds, *without_a_fold = values
    value, half_width = plain_mean(with_all_folds, weights, chances)
    fold_means = [np.average(scores, weights=weights) for scores in without_a_fold]
    jackknife = (_FOLDS - 1) * np.var(fold_means)
    return Estimate(value, math.hypot(half_width, student_95(_FOLDS - 1) * math.sqrt(jackknife)))
