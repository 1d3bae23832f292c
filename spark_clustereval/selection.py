"""Scoring several clusterings of the same rows, to choose k."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from numbers import Real
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_clustereval.errors import InputError, require_count
from spark_clustereval.evaluation import score_each
from spark_clustereval.frames.columns import NoiseLabel
from spark_clustereval.frames.features import FeaturesCol, check_features, resolve_features
from spark_clustereval.frames.matching import match_truth
from spark_clustereval.frames.policies import Rows, Unclustered, Unlabelled
from spark_clustereval.intrinsic.options import DEFAULT_SAMPLE_SIZE, Distance, Geometry, Method
from spark_clustereval.intrinsic.progress import working
from spark_clustereval.verdict import Sweep

MAX_CLUSTERINGS = 500


def sweep(
    df: DataFrame,
    *,
    features_col: FeaturesCol = "features",
    cluster_cols: Mapping[Any, str] | None = None,
    estimator: Any = None,
    ks: Iterable[int] | None = None,
    label_col: str | None = None,
    truth: DataFrame | None = None,
    weight_col: str | None = None,
    noise_label: NoiseLabel = None,
    unclustered: Unclustered = "error",
    unlabelled: Unlabelled = "error",
    beta: float = 1.0,
    include_self: bool = True,
    min_class_size: float = 1,
    distance: Distance = "euclidean",
    method: Method = "auto",
    tolerance: float = 0.002,
    max_sample_size: int = DEFAULT_SAMPLE_SIZE,
    seed: int = 0,
    id_col: str | None = None,
    progress: bool = True,
) -> Sweep:
    """Every score for each k, the elbow, and a recommendation. Other options are `evaluate`'s.

    Args:
        cluster_cols: Existing columns by k, or by any other number, such as DBSCAN's eps.
        estimator: Or an MLlib KMeans, BisectingKMeans or GaussianMixture, fitted for each of `ks`.
    """
    arguments = {**locals(), "cluster_col": "prediction"}
    rows, geometry = Rows.of(arguments), Geometry.of(arguments)
    if (cluster_cols is None) == (estimator is None) or (estimator is None) != (ks is None):
        raise InputError("Give either cluster_cols, or estimator and ks.")
    if cluster_cols is not None and not isinstance(cluster_cols, Mapping):
        raise InputError("cluster_cols must map each k to its column, as {2: 'k2', 3: 'k3'}.")
    keys = list(
        dict.fromkeys(islice(cluster_cols or (() if ks is None else ks), MAX_CLUSTERINGS + 1))
    )
    require_count("The number of clusterings", len(keys), 1, MAX_CLUSTERINGS)
    if not all(isinstance(k, Real) and math.isfinite(k) for k in keys):
        raise InputError(f"Each k must be a number; got {keys!r}.")
    keys.sort()
    if cluster_cols is None:
        df, cluster_cols = _fitted(df, estimator, keys, rows, geometry)
    clusterings = [Rows.of(arguments | {"cluster_col": cluster_cols[k]}) for k in keys]
    joined = None if truth is None else match_truth(df, truth, id_col, label_col, weight_col)
    results = score_each(df, clusterings, geometry, None, beta, include_self, joined)
    return Sweep(dict(zip(keys, results, strict=True)))


def _fitted(
    df: DataFrame, estimator: Any, ks: Sequence[int], rows: Rows, geometry: Geometry
) -> tuple[DataFrame, dict[int, str]]:
    from pyspark.ml import Estimator
    from pyspark.ml.functions import array_to_vector

    if not (
        isinstance(estimator, Estimator)
        and estimator.hasParam("predictionCol")
        and estimator.hasParam("k")
    ):
        raise InputError("estimator must be an MLlib KMeans, BisectingKMeans or GaussianMixture.")
    for k in ks:
        require_count("Each of ks", k, 1, 1_000_000)
    # MLlib would answer bad rows with a stack trace.
    unfitted = replace(rows, cluster_col="_k1", label_col=None, noise_label=None)
    df = df.withColumn("_k1", F.lit(0))
    unfitted.check(unfitted.count(df))
    features = resolve_features(df, geometry.features_col)
    check_features(df, features, geometry.cosine)
    settings = {"featuresCol": geometry.features_col, "probabilityCol": "_probability"}
    if features.indices is None:
        df = df.withColumn("_vector", array_to_vector(features.values))
        settings["featuresCol"] = "_vector"
    if rows.weight_col is not None:
        settings["weightCol"] = rows.weight_col
    for k in (k for k in ks if k > 1):
        given = (settings | {"k": int(k), "predictionCol": f"_k{k}"}).items()
        params = {estimator.getParam(name): v for name, v in given if estimator.hasParam(name)}
        with working(f"Fitting k = {k}", geometry.progress):
            df = estimator.fit(df, params).transform(df).drop("_probability")
    return df, {k: f"_k{k}" for k in ks}
