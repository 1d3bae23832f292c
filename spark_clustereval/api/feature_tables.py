"""The public functions that return the silhouette by row or by cluster."""

from __future__ import annotations

from pyspark.sql import DataFrame

from spark_clustereval.documentation import documented
from spark_clustereval.evaluation import OneResult
from spark_clustereval.options import (
    DEFAULT_SAMPLE_SIZE,
    Distance,
    FeaturesCol,
    IdCol,
    InvalidFeatures,
    Method,
    NoiseLabel,
    Scale,
    Unclustered,
)


@documented
def silhouette_samples(
    df: DataFrame,
    *,
    reference_size: int = 512,
    cluster_col: str = "prediction",
    features_col: FeaturesCol = "features",
    distance: Distance = "euclidean",
    method: Method = "auto",
    seed: int = 0,
    id_col: IdCol | None = None,
    weight_col: str | None = None,
    noise_label: NoiseLabel = None,
    unclustered: Unclustered | None = None,
    invalid_features: InvalidFeatures = "error",
    scale: Scale = None,
    progress: bool = True,
) -> DataFrame:
    """Return every input row, with its silhouette and the distances behind it.

    It adds `compactness` (a), `separation` (b), `nearest_cluster`, `silhouette`, and
    `silhouette_method`, which says whether they are exact. Noise scores 0, and rows that a policy
    leaves out get nulls.

    The result is lazy. To ask for several things, `Evaluation.silhouette_samples` is faster.

    >>> ce.silhouette_samples(df).where("silhouette < 0").show()
    """
    return OneResult(
        df,
        cluster_col=cluster_col,
        features_col=features_col,
        distance=distance,
        method=method,
        seed=seed,
        id_col=id_col,
        weight_col=weight_col,
        noise_label=noise_label,
        unclustered=unclustered,
        invalid_features=invalid_features,
        scale=scale,
        progress=progress,
    ).silhouette_samples(reference_size=reference_size)


@documented
def cluster_examples(
    df: DataFrame,
    *,
    examples: int = 3,
    reference_size: int = 512,
    cluster_col: str = "prediction",
    features_col: FeaturesCol = "features",
    distance: Distance = "euclidean",
    method: Method = "auto",
    seed: int = 0,
    id_col: IdCol | None = None,
    weight_col: str | None = None,
    noise_label: NoiseLabel = None,
    unclustered: Unclustered | None = None,
    invalid_features: InvalidFeatures = "error",
    scale: Scale = None,
    progress: bool = True,
) -> DataFrame:
    """Return a few rows of `silhouette_samples` from each cluster, to read by eye.

    It adds `example` and `example_rank`. The "typical" rows are those closest to the rest of their
    cluster, and the "worst" are those of lowest silhouette.

    The result is lazy. To ask for several things, `Evaluation.cluster_examples` is faster.

    >>> ce.cluster_examples(df).show()
    """
    return OneResult(
        df,
        cluster_col=cluster_col,
        features_col=features_col,
        distance=distance,
        method=method,
        seed=seed,
        id_col=id_col,
        weight_col=weight_col,
        noise_label=noise_label,
        unclustered=unclustered,
        invalid_features=invalid_features,
        scale=scale,
        progress=progress,
    ).cluster_examples(examples=examples, reference_size=reference_size)


@documented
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
    weight_col: str | None = None,
    noise_label: NoiseLabel = None,
    unclustered: Unclustered | None = None,
    invalid_features: InvalidFeatures = "error",
    scale: Scale = None,
    progress: bool = True,
) -> DataFrame:
    """Return a row for each cluster: how tight it is, and how well it stands apart.

    The columns are `cluster`, `size`, `silhouette` with `ci_low` and `ci_high` (null where exact),
    `negative_share`, `nearest_cluster` (that of most rows), `spread` (the mean Euclidean distance
    to the centroid), `davies_bouldin_term`, `method` and `note`. Where the method is "sampled",
    the negative share and the nearest cluster come from the sample too. The singletons that
    `unclustered` makes have no row, and `nearest_cluster` is null where such rows are the nearest.

    The result is lazy. To ask for several things, `Evaluation.cluster_profiles` is faster.

    >>> ce.cluster_profiles(df).orderBy("silhouette").show(5)
    """
    return OneResult(
        df,
        cluster_col=cluster_col,
        features_col=features_col,
        distance=distance,
        method=method,
        max_sample_size=max_sample_size,
        seed=seed,
        id_col=id_col,
        weight_col=weight_col,
        noise_label=noise_label,
        unclustered=unclustered,
        invalid_features=invalid_features,
        scale=scale,
        progress=progress,
    ).cluster_profiles()
