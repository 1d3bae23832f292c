"""One row per cluster: how tight it is, and how well it stands apart."""

from __future__ import annotations

import math

import numpy as np
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from spark_clustereval.frames.columns import IdCol, NoiseLabel, ratio
from spark_clustereval.frames.features import FeaturesCol
from spark_clustereval.frames.keys import id_of
from spark_clustereval.frames.policies import Rows, Unclustered
from spark_clustereval.intrinsic import partitioned
from spark_clustereval.intrinsic.metrics import (
    MAX_COMPARED_CLUSTERS,
    TOO_MANY_CLUSTERS,
    is_exact,
    is_resident,
    sample_sizes,
)
from spark_clustereval.intrinsic.options import (
    DEFAULT_SAMPLE_SIZE,
    Distance,
    Geometry,
    InvalidFeatures,
    Method,
)
from spark_clustereval.intrinsic.points import PointTable
from spark_clustereval.intrinsic.resident import second_pass
from spark_clustereval.kernels.blocks import ALONE
from spark_clustereval.kernels.dispersion import davies_bouldin_terms
from spark_clustereval.kernels.intervals import Sample, estimate_mean
from spark_clustereval.kernels.survey import Survey

ROWS_A_CLUSTER = 200


def cluster_profiles(
    df: DataFrame,
    *,
    cluster_col: str = "prediction",
    features_col: FeaturesCol = "features",
    distance: Distance = "euclidean",
    method: Method = "auto",
    max_sample_size: int = DEFAULT_SAMPLE_SIZE,
    seed: int = 0,
    id_col: IdCol | None = None,
    invalid_features: InvalidFeatures = "error",
    weight_col: str | None = None,
    noise_label: NoiseLabel = None,
    unclustered: Unclustered = "error",
    progress: bool = True,
) -> DataFrame:
    """One row per cluster, but none for the singletons that `unclustered` makes.

    The columns are `cluster`, `size`, `silhouette` with `ci_low` and `ci_high` (null where exact),
    `negative_share`, `nearest_cluster` (that of most rows), `spread` (the mean Euclidean distance
    to the centroid), `davies_bouldin_term`, `method` and `note`. Where the method is "sampled",
    the negative share and the nearest cluster come from the sample too.
    """
    geometry = Geometry.of(locals())
    table = PointTable(df, [Rows.of(locals())], geometry)
    survey = table.survey_for_table()
    several = survey.moments is not None and len(survey.moments[0].keys) > 1
    if several and is_resident(survey, geometry) and not is_exact(survey, geometry):
        found = _from_resident(table, survey)
    else:
        found = _from_partitions(table, survey)
    kind, value, half = table.ids[0].type, F.col("silhouette"), F.col("half_width")
    sampled = half.isNotNull()
    return found.where(~F.col("key").startswith(ALONE)).select(
        id_of(F.col("key"), kind).alias("cluster"),
        "size",
        "silhouette",
        F.when(sampled, F.greatest(value - half, F.lit(-1.0))).alias("ci_low"),
        F.when(sampled, F.least(value + half, F.lit(1.0))).alias("ci_high"),
        "negative_share",
        id_of(F.col("nearest"), kind).alias("nearest_cluster"),
        "spread",
        "davies_bouldin_term",
        F.when(sampled, f"sampled, {distance}").otherwise(f"exact, {distance}").alias("method"),
        F.when(value.isNull(), "undefined: there is only one cluster")
        .when(F.isnull("davies_bouldin_term"), f"davies_bouldin_term is {TOO_MANY_CLUSTERS.note}")
        .alias("note"),
    )


def _from_resident(table: PointTable, survey: Survey) -> DataFrame:
    assert survey.moments is not None
    first, cap = sample_sizes(table, survey)
    size = min(cap, max(first, ROWS_A_CLUSTER * len(survey.moments[0].keys)))
    (sums,) = second_pass(table, survey, size, size)
    assert sums.sampled is not None
    moments, (_, _, sample, nearest) = sums.moments, sums.sampled
    terms = davies_bouldin_terms(sums.raw_moments, sums.spreads, [(sums.raw_moments, sums.spreads)])
    rows = []
    for index, key in enumerate(moments.keys):
        drawn = sample.strata == index
        own = Sample(*(field[drawn] for field in sample))
        own = own._replace(strata=own.strata - index)
        value, half_width = estimate_mean(own, np.ones(1), sums.proxy_means[[index]])
        missed = np.average((own.values < 0) * 1.0 - (own.proxies < 0), weights=own.weights)
        numbers = (
            moments.weights[index],
            np.clip(value, -1, 1),
            np.clip(sums.negative_shares[index] + missed, 0, 1),
            sums.spreads[index],
            terms[index],
        )
        neighbour = moments.keys[np.bincount(nearest[drawn], own.weights).argmax()]
        whole = len(own.values) == moments.rows[index]
        rows.append((key, neighbour, None if whole else half_width, *map(float, numbers)))
    schema = """key string, nearest string, half_width double, size double, silhouette double,
        negative_share double, spread double, davies_bouldin_term double"""
    return table.df.sparkSession.createDataFrame(rows, schema)


def _from_partitions(table: PointTable, survey: Survey) -> DataFrame:
    exact = is_exact(survey, table.geometry)
    clusters = partitioned.tally(table)[0].clusters
    scored = partitioned.row_scores(table, survey, queries=0 if exact else ROWS_A_CLUSTER)
    value, stands_for = F.col("silhouette"), F.col("stands_for")
    chance = F.least(F.lit(1.0), ROWS_A_CLUSTER * F.col("weight") / F.col("size"))
    chance = F.lit(1.0) if exact else chance
    scored = scored.withColumn("stands_for", F.col("weight") / chance)
    term = F.lit(None).cast("double")
    if not exact:
        cluster = Window.partitionBy("key")
        total = F.sum(stands_for).over(cluster)
        deviation = value - F.sum(stands_for * value).over(cluster) / total
        term = F.when(chance < 1, (1 - chance) * (stands_for * deviation / total) ** 2)
    by_neighbour = (
        scored.withColumn("term", term)
        .groupBy("key", "nearest")
        .agg(
            F.sum(stands_for).alias("weight"),
            F.sum(F.when(F.col("separation") < math.inf, stands_for * value)).alias("sum"),
            F.sum(stands_for * (value < 0).cast("int")).alias("negative"),
            F.sum("term").alias("variance"),
            F.sum(F.col("term") ** 2).alias("fourth"),
        )
    )
    means = by_neighbour.groupBy("key").agg(
        (F.sum("sum") / F.sum("weight")).alias("silhouette"),
        F.when(F.count("sum") > 0, F.sum("negative") / F.sum("weight")).alias("negative_share"),
        F.min(F.struct(-F.col("weight"), "nearest")).getField("nearest").alias("nearest"),
        _half_width(F.sum("variance"), F.sum("fourth")).alias("half_width"),
    )
    compare = 1 < clusters <= MAX_COMPARED_CLUSTERS
    shapes = partitioned.cluster_scores(table, survey, clusters, compare)
    if not compare:
        shapes = shapes.withColumn("davies_bouldin_term", F.lit(None).cast("double"))
    return shapes.withColumnRenamed("weight", "size").join(means, "key")


def _half_width(variance: Column, fourth: Column) -> Column:
    """Student's quantile, as a series in 1 / degrees of freedom, times the standard error."""
    x = F.coalesce(ratio(fourth, variance * variance), F.lit(0.0))
    return (1.96 + 2.373 * x + 2.823 * x**2 + 5.55 * x**4) * F.sqrt(variance)
