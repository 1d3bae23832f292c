"""The input's own rows, each with its silhouette."""

from __future__ import annotations

import math

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from spark_clustereval.errors import require_count
from spark_clustereval.frames.changes import require_stable, unless_lost
from spark_clustereval.frames.columns import (
    IdCol,
    NoiseLabel,
    free_name,
    quoted,
    require_free_names,
)
from spark_clustereval.frames.features import FeaturesCol
from spark_clustereval.frames.keys import id_of
from spark_clustereval.frames.policies import Rows, Unclustered
from spark_clustereval.intrinsic.metrics import is_exact
from spark_clustereval.intrinsic.options import Distance, Geometry, InvalidFeatures, Method
from spark_clustereval.intrinsic.partitioned import row_scores
from spark_clustereval.intrinsic.points import PointTable

REFERENCE_SIZE = 512
_ADDED = ("compactness", "separation", "nearest_cluster", "silhouette", "silhouette_method")


def silhouette_samples(
    df: DataFrame,
    *,
    cluster_col: str = "prediction",
    features_col: FeaturesCol = "features",
    distance: Distance = "euclidean",
    method: Method = "auto",
    reference_size: int = REFERENCE_SIZE,
    seed: int = 0,
    id_col: IdCol | None = None,
    invalid_features: InvalidFeatures = "error",
    weight_col: str | None = None,
    noise_label: NoiseLabel = None,
    unclustered: Unclustered = "error",
    progress: bool = True,
) -> DataFrame:
    """Every row with its `compactness` (a), `separation` (b), `nearest_cluster` and `silhouette`.

    `silhouette_method` says whether they are exact. If not, about `reference_size` weighted rows
    stand for each larger cluster. Rows that a policy leaves out get nulls. The other options are
    those of `silhouette`.
    """
    table = PointTable(df, [Rows.of(locals())], Geometry.of(locals()))
    return _with_silhouettes(table, reference_size)


def cluster_examples(
    df: DataFrame,
    *,
    cluster_col: str = "prediction",
    features_col: FeaturesCol = "features",
    examples: int = 3,
    distance: Distance = "euclidean",
    method: Method = "auto",
    reference_size: int = REFERENCE_SIZE,
    seed: int = 0,
    id_col: IdCol | None = None,
    invalid_features: InvalidFeatures = "error",
    weight_col: str | None = None,
    noise_label: NoiseLabel = None,
    unclustered: Unclustered = "error",
    progress: bool = True,
) -> DataFrame:
    """Rows of `silhouette_samples` to read by eye, with `example` and `example_rank` added.

    Each cluster gives its `examples` most "typical" rows, those closest to the rest of it, and its
    "worst", those of lowest silhouette.
    """
    table = PointTable(df, [Rows.of(locals())], Geometry.of(locals()))
    require_count("examples", examples, 1, 1000)
    require_free_names(df, ("example", "example_rank"), "cluster_examples")
    scored = _with_silhouettes(table, reference_size).where("compactness IS NOT NULL")
    value = F.when(F.col("example") == "typical", F.col("compactness")).otherwise(
        F.col("silhouette")
    )
    in_order = Window.partitionBy(table.rows.cluster(scored), "example").orderBy(value)
    return (
        scored.withColumn("example", F.explode(F.array(F.lit("typical"), F.lit("worst"))))
        .withColumn("example_rank", F.row_number().over(in_order))
        .where(F.col("example_rank") <= examples)
    )


def _with_silhouettes(table: PointTable, reference_size: int) -> DataFrame:
    df, geometry, cluster = table.df, table.geometry, table.ids[0]
    require_count("reference_size", reference_size, 50, 100_000)
    require_free_names(df, _ADDED, "silhouette_samples")
    survey = table.survey_for_table()
    read = [cluster.column, table.features.values, table.weight]
    require_stable(df, read, table.changed())
    largest = max(survey.moments[0].rows) if survey.moments else survey.rows
    exact = is_exact(survey, geometry) or largest <= reference_size
    scored = row_scores(table, survey, references=0 if exact else reference_size)
    has_neighbour = F.col("separation") < math.inf
    values = (
        F.col("compactness"),
        F.when(has_neighbour, F.col("separation")),
        id_of(F.col("nearest"), cluster.type),
        F.when(has_neighbour, F.col("silhouette")),
        F.lit(f"{'exact' if exact else 'sampled references'}, {geometry.distance}"),
    )
    # Equal rows of one cluster have equal scores, so their features are enough to join on.
    key, fingerprint = free_name("_key", df), free_name("_fingerprint", df)
    found = scored.dropDuplicates(["key", "fingerprint"]).select(
        F.col("key").alias(key),
        F.col("fingerprint").alias(fingerprint),
        *(value.alias(name) for value, name in zip(values, _ADDED, strict=True)),
    )
    keyed = df.withColumns(
        {
            key: table.key(cluster),
            fingerprint: F.when(table.weight > 0, table.features.fingerprint()),
        }
    )
    lost = F.col(fingerprint).isNotNull() & F.isnull("compactness")
    added = (unless_lost(lost, F.col(name), table.changed()).alias(name) for name in _ADDED)
    return keyed.join(found, [key, fingerprint], "left").select(*map(quoted, df.columns), *added)
