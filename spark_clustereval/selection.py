"""Scoring several clusterings of the same rows, to choose k."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from numbers import Real
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_clustereval.errors import InputError, require_count, rows_phrase
from spark_clustereval.evaluation import score_each
from spark_clustereval.frames.columns import IdCol, NoiseLabel, find, schema_of
from spark_clustereval.frames.features import FeaturesCol, check_features, resolve_features
from spark_clustereval.frames.matching import match_truth
from spark_clustereval.frames.policies import Rows, Unclustered, Unlabelled
from spark_clustereval.intrinsic.options import (
    DEFAULT_SAMPLE_SIZE,
    Distance,
    Geometry,
    InvalidFeatures,
    Method,
)
from spark_clustereval.intrinsic.progress import working
from spark_clustereval.scores import Scores, cautions_of
from spark_clustereval.verdict import Sweep

MAX_CLUSTERINGS = 500
_PARAMS = {"features_col": "featuresCol", "distance": "distanceMeasure", "weight_col": "weightCol"}


def sweep(
    df: DataFrame,
    *,
    features_col: FeaturesCol | None = None,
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
    distance: Distance | None = None,
    method: Method = "auto",
    tolerance: float = 0.002,
    max_sample_size: int = DEFAULT_SAMPLE_SIZE,
    seed: int = 0,
    id_col: IdCol | None = None,
    truth_id_col: IdCol | None = None,
    invalid_features: InvalidFeatures = "error",
    progress: bool = True,
) -> Sweep:
    """Every score for each k, the elbow, and a recommendation. Other options are `evaluate`'s.

    Args:
        cluster_cols: Existing columns by k, or by any other number, such as DBSCAN's eps.
        estimator: Or an MLlib KMeans, BisectingKMeans or GaussianMixture, fitted for each of `ks`.
        features_col: By default the estimator's `featuresCol`, or else "features".
        distance: By default the estimator's `distanceMeasure`, or else "euclidean".
        weight_col: By default the estimator's `weightCol`, if it has one.
    """
    arguments = {**locals(), "cluster_col": "prediction"}
    own = _settings_of(estimator)
    defaults = {"features_col": "features", "distance": "euclidean"} | own
    arguments |= {name: value for name, value in defaults.items() if arguments[name] is None}
    remarks = [] if estimator is None else list(_remarks(own, arguments, weight_col is None))
    weight_col = arguments["weight_col"]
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
        names = [
            *schema_of(df).names,
            *(() if truth is None else schema_of(truth).names),
            label_col,
            weight_col,
        ]
        df, cluster_cols, unfit = _fitted(df, estimator, keys, rows, geometry, unused_prefix(names))
        if unfit:
            remarks.append(
                f"The models give no cluster to {rows_phrase(unfit)} with invalid features."
            )
            unclustered = arguments["unclustered"] = (
                "drop" if unclustered == "error" else unclustered
            )
    clusterings = [Rows.of(arguments | {"cluster_col": cluster_cols[k]}) for k in keys]
    joined = (
        None
        if truth is None
        else match_truth(df, truth, id_col, label_col, weight_col, truth_id_col)
    )
    results = score_each(df, clusterings, geometry, None, beta, include_self, joined)
    return Sweep(
        dict(zip(keys, results, strict=True)),
        unclustered=unclustered,
        minimised_sse=own.get("distance") == "euclidean",
        remarks=[*remarks, *_shared_cautions(results)],
    )


def _shared_cautions(results: Sequence[Scores]) -> list[str]:
    """The first few, because each of many clusterings may have one of its own."""
    found = cautions_of(*results)
    return found[:3] + [f"The scores' own notes hold {len(found) - 3} more cautions."] * bool(
        found[3:]
    )


def unused_prefix(names: Iterable[str | None]) -> str:
    """More underscores than any of the names starts with, so that added columns replace none."""
    return "_" * (1 + max(len(str(name)) - len(str(name).lstrip("_")) for name in names))


def _settings_of(estimator: Any) -> dict[str, Any]:
    """The estimator's own settings, by the names of our options."""
    if estimator is None:
        return {}
    from pyspark.ml import Estimator

    if not (
        isinstance(estimator, Estimator)
        and estimator.hasParam("predictionCol")
        and estimator.hasParam("k")
    ):
        raise InputError("estimator must be an MLlib KMeans, BisectingKMeans or GaussianMixture.")
    values = {param.name: value for param, value in estimator.extractParamMap().items()}
    if not estimator.isSet("featuresCol"):
        # MLlib's default is ours too, and is no choice that could conflict with the caller's.
        values.pop("featuresCol", None)
    return {option: values[param] for option, param in _PARAMS.items() if values.get(param)}


def _remarks(own: Mapping[str, Any], used: Mapping[str, Any], unweighted: bool) -> Iterator[str]:
    for option in ("features_col", "weight_col"):
        if option in own and own[option].lower() != str(used[option]).lower():
            yield (
                f"The models were fitted and scored with {option}={used[option]!r}, not with the "
                f"estimator's {_PARAMS[option]}, {own[option]!r}."
            )
    if unweighted and "weight_col" in own:
        yield f"The scores are weighted by the estimator's weightCol, {own['weight_col']!r}."
    fitted = own.get("distance", "euclidean")
    if used["distance"] not in (fitted, f"sq{fitted}"):
        yield (
            f"The models were fitted by {fitted} distance, but the silhouette uses "
            f"{used['distance']} distance."
        )


def _fitted(
    df: DataFrame, estimator: Any, ks: Sequence[int], rows: Rows, geometry: Geometry, prefix: str
) -> tuple[DataFrame, dict[int, str], int]:
    from pyspark.ml.functions import array_to_vector

    for k in ks:
        require_count("Each of ks", k, 1, 1_000_000)
    vector, weight, probability = (prefix + name for name in ("vector", "weight", "probability"))
    # MLlib would answer bad rows with a stack trace.
    features = resolve_features(df, geometry.features_col)
    unfitted = replace(rows, cluster_col=f"{prefix}k1", label_col=None, noise_label=None)
    df = df.withColumn(unfitted.cluster_col, F.lit(0))
    unfitted.check(unfitted.count(df))
    cosine = geometry.cosine or _settings_of(estimator).get("distance") == "cosine"
    valid = F.lit(True) if geometry.invalid_features == "error" else ~features.invalid(cosine)
    check_features(df.where(valid), features, cosine)
    unfit = df.where(~valid)
    unfit_rows = 0 if geometry.invalid_features == "error" else unfit.count()
    if unfit_rows and (df := df.where(valid)).isEmpty():
        raise InputError(f"No row is left to fit: all {unfit_rows:,} have invalid features.")
    # MLlib finds a column only by its exact name, so it gets copies.
    if features.indices is None:
        df = df.withColumn(vector, array_to_vector(features.values))
    else:
        df = df.withColumn(vector, find(df, features.name, "features_col").column)
    settings = {"featuresCol": vector, "probabilityCol": probability}
    if rows.weight_col is not None:
        df, settings["weightCol"] = df.withColumn(weight, rows.weight(df)), weight
    for k in (k for k in ks if k > 1):
        given = (settings | {"k": int(k), "predictionCol": f"{prefix}k{k}"}).items()
        params = {estimator.getParam(name): v for name, v in given if estimator.hasParam(name)}
        with working(f"Fitting k = {k}", geometry.progress):
            df = estimator.fit(df, params).transform(df).drop(probability)
    df = df.drop(vector, weight)
    if unfit_rows:
        df = df.unionByName(unfit.drop(unfitted.cluster_col), allowMissingColumns=True)
    return df, {k: f"{prefix}k{k}" for k in ks}, unfit_rows
