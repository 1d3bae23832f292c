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
    """Holds the counts and cluster sizes that this engine uses in place of the first pass."""

    rows: RowCounts
    fractional: bool
    sizes: ClusterSizes
    # A lazy table with a row for each cluster key, the number of those, and the rows in them.
    by_key: DataFrame
    keys: int
    scored_rows: int


def count_clusters(table: FeatureTable) -> SqlCounts:
    with table.working("Counting the clusters"):
        counts = count_rows(table.df, table.clustering.replace(label_col=None))
        check_rows(counts, table.clustering)
        if counts.unclustered and table.leaves_out_unclustered:
            left_out = table.df.where((table.weight < 0) & (table.weight > INVALID))
            weight = left_out.agg(F.sum(-table.weight)).collect()[0][0]
            counts = counts._replace(unclustered_weight=weight or 0.0)
        if table.options.invalid_features == "drop":
            invalid = table.df.where(table.weight == INVALID).count()
            counts = counts._replace(invalid_features=invalid)
        sizes = _cluster_sizes(table)
        singletons = F.sum(F.when(F.col("size") == 1, F.col("total")).otherwise(0))
        sums = F.sum("copies"), singletons, F.max("size"), F.sum("total")
        *numbers, rows, keys, whole = sizes.agg(
            *sums, F.sum("rows"), F.count("*"), F.min("whole")
        ).collect()[0]
    if not keys:
        raise table.nothing_left(counts)
    return SqlCounts(counts, not whole, ClusterSizes(*numbers), sizes, keys, rows)


def _cluster_sizes(table: FeatureTable) -> DataFrame:
    """Check the features, and return a lazy table with a row of sizes for each cluster key."""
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
    each = max(_MIN_REFERENCES, int(PAIRS / _QUERIES / keys))
    wanted = max(_MIN_QUERIES, min(_QUERIES, PAIRS / min(rows, each * keys)))
    wanted = min(wanted, options.max_sample_size)
    points = _points(table).join(sizes, "key")
    u = F.col("u")
    own_weight = F.col("weight")

    def chance(expected: Column, everything: Column) -> Column:
        return F.when(everything | F.lit(exact), 1.0).otherwise(F.least(F.lit(1.0), expected))

    # Later digits of one uniform number are independent of its first.
    kept = chance(each * own_weight / F.col("total"), F.col("rows") <= each)
    references = points.where(u * 2**20 % 1 <= kept).select(
        F.col("key").alias("other"),
        F.col("x").alias("y"),
        (own_weight / kept).alias("stands_for"),
        F.when(kept < 1, F.floor(u * 2**36 % _FOLDS)).alias("fold"),
    )
    drawn = chance(wanted / weight * own_weight, F.lit(False))
    queries = points.where(u <= drawn).select(
        "u", "key", "x", "size", "weight", drawn.alias("chance")
    )
    found = _neighbours(references.repartition(16, "y"), queries, options.distance).collect()
    if not found:
        raise InputError(
            f"{option_text('engine', 'sql')} drew no row. Raise {option_text('max_sample_size')}."
        )
    size, weights, chances, own, other = map(np.array, zip(*found, strict=True))
    values = [silhouettes(own[:, i], other[:, i], size) for i in range(_FOLDS + 1)]
    mean, macro = (_estimate(values, w / chances, chances) for w in (weights, weights / size))
    if exact:
        return exact_scores([mean.value, macro.value], options)
    method = f"sampled on both sides, {options.distance}"
    note = (
        f"engine='sql' scored {len(found):,} of {rows:,} rows against about {each:,} rows a "
        "cluster, whatever the tolerance; the interval cannot see outliers that those missed"
    )
    scores = (with_interval(estimate, method, note) for estimate in (mean, macro))
    return dict(zip(SILHOUETTES, scores, strict=True)) | {"n_sampled": Score(len(found))}


def _points(table: FeatureTable) -> DataFrame:
    x = F.col("x")
    points = table.df.select(
        table.key(table.ids[0]).alias("key"),
        _dense(table.features).alias("x"),
        table.weight.alias("weight"),
        table.priority().alias("u"),
    ).where("weight > 0")
    if not table.options.cosine:
        return points
    norms = F.array_repeat(F.sqrt(_total(F.transform(x, lambda v: v * v))), F.size(x))
    return points.withColumn("x", F.zip_with(x, norms, lambda v, norm: v / norm))


def _dense(features: Features) -> Column:
    values = features.values.cast("array<double>")
    if features.indices is None:
        return values
    stored = F.map_from_arrays(features.indices, values)
    columns = F.sequence(F.lit(0), features.size - 1)
    filled = F.transform(columns, lambda i: F.coalesce(F.try_element_at(stored, i), F.lit(0.0)))
    return F.when(features.indices.isNull(), values).otherwise(filled)


def _total(values: Column) -> Column:
    return F.aggregate(values, F.lit(0.0), lambda total, value: total + value)


def _neighbours(references: DataFrame, queries: DataFrame, distance: str) -> DataFrame:
    """Return each query's mean distances to its own cluster and to the nearest other.

    Each is an array: first over all references, then with each fold left out in turn.
    """
    if distance == "manhattan":
        gap = _total(F.zip_with("x", "y", lambda a, b: F.abs(a - b)))
    else:
        gap = _total(F.zip_with("x", "y", lambda a, b: (a - b) * (a - b)))
        gap = {"euclidean": F.sqrt(gap), "cosine": gap / 2}.get(distance, gap)
    query = ["u", "key", "size", "weight", "chance", "print"]
    pairs = references.crossJoin(F.broadcast(queries.withColumn("print", F.xxhash64("x"))))
    by_fold = pairs.groupBy(*query, "other", "fold").agg(
        F.sum(gap * F.col("stands_for")).alias("sum"), F.sum("stands_for").alias("count")
    )
    without = [~F.col("fold").eqNullSafe(fold) for fold in range(-1, _FOLDS)]
    means = F.array(
        *(F.sum(F.when(w, F.col("sum"))) / F.sum(F.when(w, F.col("count"))) for w in without)
    )
    is_own = F.col("key") == F.col("other")
    return (
        by_fold.groupBy(*query, "other")
        .agg(means.alias("means"))
        .groupBy(*query)
        .agg(*(F.min(F.when(side, F.col("means"))) for side in (is_own, ~is_own)))
        .drop("u", "key", "print")
    )


def _estimate(values: list[Array], weights: Array, chances: Array) -> Estimate:
    value, half_width = plain_mean(values[0], weights, chances)
    jackknife = (_FOLDS - 1) * np.var([np.average(v, weights=weights) for v in values[1:]])
    return Estimate(value, math.hypot(half_width, student_95(_FOLDS - 1) * math.sqrt(jackknife)))
