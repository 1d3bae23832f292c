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

from spark_clustereval.documentation import documented
from spark_clustereval.errors import InputError, require_count, rows_phrase
from spark_clustereval.evaluation import check_columns, score_each
from spark_clustereval.features.progress import working
from spark_clustereval.inputs.columns import find, schema_of, weight_column
from spark_clustereval.inputs.policies import check_rows, count_rows
from spark_clustereval.inputs.truth import match_truth
from spark_clustereval.inputs.vectors import check_features, resolve_features
from spark_clustereval.options import (
    DEFAULT_SAMPLE_SIZE,
    Distance,
    FeaturesCol,
    IdCol,
    InvalidFeatures,
    LabelOptions,
    Method,
    NoiseLabel,
    SilhouetteOptions,
    Unclustered,
    Unlabelled,
)
from spark_clustereval.results.sweep import Sweep
from spark_clustereval.scores import Scores, cautions_of

MAX_CLUSTERINGS = 500
_PARAMS = {"features_col": "featuresCol", "distance": "distanceMeasure", "weight_col": "weightCol"}


@documented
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
    """Score a clustering for each k, find the elbow, and recommend a k.

    Give either `cluster_cols`, or `estimator` and `ks`. Without an estimator, `features_col`
    defaults to "features" and `distance` to "euclidean".

    >>> result = ce.sweep(df, estimator=KMeans(seed=1), ks=range(2, 5))
    >>> result.recommended, result.best("silhouette")
    """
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
    own = _settings_of(estimator)
    options = LabelOptions(
        weight_col=weight_col or own.get("weight_col"),
        label_col=label_col,
        id_col=id_col,
        truth_id_col=truth_id_col,
        noise_label=noise_label,
        unclustered=unclustered,
        unlabelled=unlabelled,
        min_class_size=min_class_size,
        beta=beta,
        include_self=include_self,
    )
    silhouette = SilhouetteOptions(
        features_col=own.get("features_col", "features") if features_col is None else features_col,
        distance=distance or own.get("distance", "euclidean"),
        method=method,
        tolerance=tolerance,
        max_sample_size=max_sample_size,
        seed=seed,
        invalid_features=invalid_features,
        progress=progress,
    )
    used = dict(options.items()) | dict(silhouette.items())
    remarks = [] if estimator is None else list(_remarks(own, used, weight_col is None))
    if cluster_cols is None:
        names = [*schema_of(df).names, *(() if truth is None else schema_of(truth).names)]
        prefix = _unused_prefix([*names, label_col, options.weight_col])
        df, cluster_cols, unfit = _fitted(df, estimator, keys, options, silhouette, prefix)
        if unfit:
            remarks.append(
                f"The models give no cluster to {rows_phrase(unfit)} with invalid features."
            )
            options = replace(options, unclustered="drop") if unclustered == "error" else options
    clusterings = [replace(options, cluster_col=cluster_cols[k]) for k in keys]
    check_columns(df, truth, clusterings[0])
    results = score_each(df, clusterings, silhouette, None, lambda: match_truth(df, truth, options))
    return Sweep(
        dict(zip(keys, results, strict=True)),
        unclustered=options.unclustered,
        minimised_sse=own.get("distance") == "euclidean",
        remarks=[*remarks, *_shared_cautions(results)],
    )


def _shared_cautions(results: Sequence[Scores]) -> list[str]:
    """The first few, because each of many clusterings may have one of its own."""
    found = cautions_of(*results)
    return found[:3] + [f"The scores' own notes hold {len(found) - 3} more cautions."] * bool(
        found[3:]
    )


def _unused_prefix(names: Iterable[str | None]) -> str:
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
    df: DataFrame,
    estimator: Any,
    ks: Sequence[int],
    options: LabelOptions,
    silhouette: SilhouetteOptions,
    prefix: str,
) -> tuple[DataFrame, dict[int, str], int]:
    from pyspark.ml.functions import array_to_vector

    for k in ks:
        require_count("Each of ks", k, 1, 1_000_000)
    vector, weight, probability = (prefix + name for name in ("vector", "weight", "probability"))
    # MLlib would answer bad rows with a stack trace.
    features = resolve_features(df, silhouette.features_col)
    unfitted = replace(options, cluster_col=f"{prefix}k1", label_col=None, noise_label=None)
    df = df.withColumn(unfitted.cluster_col, F.lit(0))
    check_rows(count_rows(df, unfitted), unfitted)
    cosine = silhouette.cosine or _settings_of(estimator).get("distance") == "cosine"
    valid = F.lit(True) if silhouette.invalid_features == "error" else ~features.invalid(cosine)
    check_features(df.where(valid), features, cosine)
    unfit = df.where(~valid)
    unfit_rows = 0 if silhouette.invalid_features == "error" else unfit.count()
    if unfit_rows and (df := df.where(valid)).isEmpty():
        raise InputError(f"No row is left to fit: all {unfit_rows:,} have invalid features.")
    # MLlib finds a column only by its exact name, so it gets copies.
    if features.indices is None:
        df = df.withColumn(vector, array_to_vector(features.values))
    else:
        df = df.withColumn(vector, find(df, features.name, "features_col").column)
    settings = {"featuresCol": vector, "probabilityCol": probability}
    if options.weight_col is not None:
        df, settings["weightCol"] = (
            df.withColumn(weight, weight_column(df, options.weight_col)),
            weight,
        )
    for k in (k for k in ks if k > 1):
        given = (settings | {"k": int(k), "predictionCol": f"{prefix}k{k}"}).items()
        params = {estimator.getParam(name): v for name, v in given if estimator.hasParam(name)}
        with working(f"Fitting k = {k}", silhouette.progress):
            df = estimator.fit(df, params).transform(df).drop(probability)
    df = df.drop(vector, weight)
    if unfit_rows:
        df = df.unionByName(unfit.drop(unfitted.cluster_col), allowMissingColumns=True)
    return df, {k: f"{prefix}k{k}" for k in ks}, unfit_rows
