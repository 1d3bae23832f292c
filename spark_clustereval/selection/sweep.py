"""Scoring several clusterings of the same rows, to choose k."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from numbers import Real
from typing import Any

from pyspark.sql import DataFrame

from spark_clustereval.documentation import documented
from spark_clustereval.errors import InputError, require_count, rows_phrase
from spark_clustereval.evaluation import check_columns, score_each
from spark_clustereval.inputs.columns import has_column, schema_of
from spark_clustereval.inputs.policies import DROPPING_NOISE
from spark_clustereval.inputs.truth import match_truth
from spark_clustereval.options import (
    DEFAULT_SAMPLE_SIZE,
    Distance,
    FeaturesCol,
    IdCol,
    InvalidFeatures,
    LabelOptions,
    LabelSpelling,
    Method,
    NoiseLabel,
    Scale,
    SilhouetteOptions,
    Unclustered,
    Unlabelled,
    default_metrics,
    wanted_metrics,
)
from spark_clustereval.registry import METRICS
from spark_clustereval.results.sweep import Sweep
from spark_clustereval.scores import Scores, cautions_of
from spark_clustereval.selection.fitting import Fitter, Stages, conflicts

MAX_CLUSTERINGS = 500


@documented
def sweep(
    df: DataFrame,
    *,
    features_col: FeaturesCol | None = None,
    cluster_cols: Mapping[Any, str] | None = None,
    estimator: Any = None,
    ks: Iterable[float] | None = None,
    label_col: str | None = None,
    truth: DataFrame | None = None,
    weight_col: str | None = None,
    noise_label: NoiseLabel = None,
    unclustered: Unclustered | None = None,
    unlabelled: Unlabelled = "error",
    missing_label: NoiseLabel = None,
    label_spelling: LabelSpelling = "error",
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
    scale: Scale = None,
    progress: bool = True,
    metric: str | None = None,
    parameter_name: str = "k",
) -> Sweep:
    """Score a clustering for each k or name, find the elbow, and recommend one.

    Give either `cluster_cols`, or `estimator` and `ks`. Without an estimator, `features_col`
    defaults to "features" and `distance` to "euclidean". With labels, no features are needed.

    >>> result = ce.sweep(df, estimator=KMeans(seed=1), ks=range(2, 5))
    >>> result.recommended, result.best("silhouette")
    """
    if (cluster_cols is None) == (estimator is None) or (estimator is None) != (ks is None):
        raise InputError("Give either cluster_cols, or estimator and ks.")
    keys, stages = _keys(cluster_cols, ks), None if estimator is None else Stages.of(estimator)
    own = {} if stages is None else stages.settings
    if features_col is None and (stages or label_col is None or has_column(df, "features")):
        features_col = own.get("features_col", "features")
    if (
        metric is None
        and label_col is not None
        and (features_col is None or isinstance(keys[0], str))
    ):
        metric = "bcubed_f1"
    options = LabelOptions(
        weight_col=weight_col or own.get("weight_col"),
        label_col=label_col,
        id_col=id_col,
        truth_id_col=truth_id_col,
        noise_label=noise_label,
        unclustered=unclustered,
        unlabelled=unlabelled,
        missing_label=missing_label,
        label_spelling=label_spelling,
        min_class_size=min_class_size,
        beta=beta,
        include_self=include_self,
    )
    silhouette = SilhouetteOptions(
        features_col=features_col,
        distance=distance or own.get("distance", "euclidean"),
        method=method,
        tolerance=tolerance,
        max_sample_size=max_sample_size,
        seed=seed,
        invalid_features=invalid_features,
        scale=scale,
        progress=progress,
    )
    used = dict(options.items()) | dict(silhouette.items())
    metrics = _metrics(metric, options, features_col is not None)
    remarks: list[str] = []
    models, columns = {}, dict(cluster_cols or {})
    if stages is not None:
        _check_parameter(stages, parameter_name, keys)
        remarks += conflicts(own, used, weight_col is None)
        df, prepared = stages.prepare(df)
        taken = [label_col, options.weight_col, *(() if truth is None else schema_of(truth).names)]
        fitter = Fitter(df, stages, options, silhouette, taken)
        for k in keys:
            if (parameter_name, k) == ("k", 1):
                columns[k] = fitter.one_cluster
                continue
            columns[k], model = fitter.fit(f"{parameter_name} = {k}", {parameter_name: k})
            models[k] = stages.whole_model([*prepared, *fitter.assembling_stages()], model)
        df = fitter.rows()
        if fitter.unfit_rows:
            remarks.append(
                f"The models give no cluster to {rows_phrase(fitter.unfit_rows)} with invalid "
                "features."
            )
            if unclustered in (None, "error"):
                options = replace(options, unclustered="drop")
    clusterings = [replace(options, cluster_col=columns[k]) for k in keys]
    check_columns(df, truth, clusterings[0])
    results = score_each(
        df, clusterings, silhouette, metrics, lambda: match_truth(df, truth, options)
    )
    return Sweep(
        dict(zip(keys, results, strict=True)),
        unclustered=options.unclustered,
        minimised_sse=own.get("distance") == "euclidean",
        remarks=[*remarks, *_shared_cautions(results)],
        metric=metric,
        parameter_name=parameter_name,
        models=models,
    )


def _shared_cautions(results: Sequence[Scores]) -> list[str]:
    """The first few, because each of many clusterings may have one of its own."""
    # The sweep's own ranking does not favour noise, and its notes say how much there is.
    found = [text for text in cautions_of(*results) if DROPPING_NOISE not in text]
    return found[:3] + [f"The scores' own notes hold {len(found) - 3} more cautions."] * bool(
        found[3:]
    )


def _keys(cluster_cols: Mapping[Any, str] | None, ks: Iterable[Any] | None) -> list[Any]:
    """Return the numbers in order, or the names as they were given."""
    if cluster_cols is not None and not isinstance(cluster_cols, Mapping):
        raise InputError(
            "cluster_cols must map each k or name to its column, as {2: 'k2', 3: 'k3'} or "
            "{'kmeans': 'a', 'hdbscan': 'b'}."
        )
    keys = list(
        dict.fromkeys(islice(cluster_cols or (() if ks is None else ks), MAX_CLUSTERINGS + 1))
    )
    require_count("The number of clusterings", len(keys), 1, MAX_CLUSTERINGS)
    if cluster_cols and all(isinstance(k, str) for k in keys):
        return keys
    if not all(isinstance(k, Real) and math.isfinite(k) for k in keys):
        raise InputError(
            f"Each k must be a number, or else each a name of cluster_cols; got {keys!r}."
        )
    return sorted(keys)


def _check_parameter(stages: Stages, name: str, keys: Sequence[Any]) -> None:
    if not stages.clusterer.hasParam(name):
        known = ", ".join(param.name for param in stages.clusterer.params)
        raise InputError(f"parameter_name={name!r} is not a param of the estimator: {known}.")
    for k in keys:
        if name == "k":
            require_count("Each of ks", k, 1, 1_000_000)
        try:
            stages.clusterer.getParam(name).typeConverter(k)
        except TypeError:
            raise InputError(f"The estimator's {name} cannot be {k!r}.") from None


def _metrics(metric: str | None, options: LabelOptions, features: bool) -> list[str] | None:
    """Return the usual metrics, and the one to choose by even if it is computed only on request."""
    if metric is None:
        return None
    wanted_metrics([metric], options, features)
    if METRICS[metric].larger_is_better is None:
        raise InputError(f"metric={metric!r} has no best value to choose by.")
    return [*default_metrics(options, features), metric]
