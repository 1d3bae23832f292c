"""Scoring several clusterings of the same rows, to choose k."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from numbers import Real
from typing import TYPE_CHECKING, Any, NamedTuple

from pyspark.sql import DataFrame

from spark_clustereval.definitions import METRICS
from spark_clustereval.errors import InputError, option_text, require_count, rows_phrase
from spark_clustereval.evaluation import Evaluation, share_passes
from spark_clustereval.inputs.columns import has_column
from spark_clustereval.inputs.groups import refuse_groups
from spark_clustereval.inputs.metric_names import default_metrics, wanted_metrics
from spark_clustereval.inputs.policies import DROPPING_NOISE
from spark_clustereval.inputs.truth import Matched, match_table
from spark_clustereval.options import (
    FeatureArguments,
    LabelArguments,
    LabelOptions,
    SilhouetteOptions,
    SweepArguments,
    recordable,
)
from spark_clustereval.results.scores import Scores, cautions_of
from spark_clustereval.results.sweep import Sweep
from spark_clustereval.selection.fitting import Fitter, Stages, conflicts
from spark_clustereval.selection.margins import Margins
from spark_clustereval.signatures import public_with

if TYPE_CHECKING:
    from typing_extensions import Unpack

MAX_CLUSTERINGS = 500


class _Swept(LabelArguments, FeatureArguments, SweepArguments): ...


@public_with(
    {"distance": None},
    without=("cluster_col", "engine"),
    cluster_cols=(
        "Existing cluster columns by k, by any other number, such as DBSCAN's eps, or by name."
    ),
    estimator=(
        "An MLlib KMeans, BisectingKMeans or GaussianMixture to fit, or a Pipeline that ends in "
        "one, in place of cluster_cols. Its own features, distance and weights are the defaults "
        "for those options."
    ),
    ks="The numbers of clusters to fit the estimator for.",
)
def sweep(
    df: DataFrame,
    *,
    cluster_cols: Mapping[Any, str] | None = None,
    estimator: Any = None,
    ks: Iterable[float] | None = None,
    **options: Unpack[_Swept],
) -> Sweep:
    """Score a clustering for each k or name, find the elbow, and recommend one.

    Give either `cluster_cols`, or `estimator` and `ks`. Without an estimator, `features_col`
    defaults to "features" and `distance` to "euclidean". With labels, no features are needed.

    >>> result = ce.sweep(df, estimator=KMeans(seed=1), ks=range(2, 5))
    >>> result.recommended, result.best("silhouette")
    """
    if (cluster_cols is None) == (estimator is None) or (estimator is None) != (ks is None):
        raise InputError(f"Give either {option_text('cluster_cols')}, or estimator and ks.")
    refuse_groups(LabelOptions(group_col=options["group_col"]), "sweep")
    keys = _keys(cluster_cols, ks)
    stages = None if estimator is None else Stages.of(estimator)
    own = {} if stages is None else stages.settings
    used = _with_defaults(df, options, own, fits=stages is not None)
    metric = used.pop("metric")
    parameter = used.pop("parameter_name")
    matched = _with_assignments(df, cluster_cols, used)
    has_features = used["features_col"] is not None
    if metric is None and used["label_col"] and (not has_features or isinstance(keys[0], str)):
        metric = "bcubed_f1"
    features = SilhouetteOptions.of(used)
    metrics = _metrics(metric, LabelOptions.of(used), has_features)
    recorded = recordable(used) | {"metric": options["metric"], "parameter_name": parameter}
    if stages is None:
        named = cluster_cols or {}
        fitted = _Fitted(matched.df, {k: str(matched.column(c)) for k, c in named.items()}, {}, 0)
        recorded["cluster_cols"] = [f"{k}={named[k]}" for k in keys]
        remarks = []
    else:
        fitted = _fit(df, stages, parameter, keys, used)
        recorded |= {"estimator": stages.name, "ks": keys}
        remarks = list(conflicts(own, used, options["weight_col"] is None))
    if fitted.unfit_rows:
        remarks.append(
            f"The models give no cluster to {rows_phrase(fitted.unfit_rows)} with invalid features."
        )
        if used["unclustered"] in (None, "error"):
            used["unclustered"] = "drop"
    evaluations = [
        Evaluation(fitted.df, cluster_col=fitted.columns[k], metrics=metrics, **used) for k in keys
    ]
    with matched.explaining_gaps():
        share_passes(evaluations)
        results = [each.scores() for each in evaluations]
    margins = Margins(dict(zip(keys, evaluations, strict=True)))
    return Sweep(
        dict(zip(keys, results, strict=True)),
        unclustered=used["unclustered"],
        minimised_sse=own.get("distance") == "euclidean",
        remarks=[*remarks, *_shared_cautions(results)],
        metric=metric,
        parameter_name=parameter,
        models=fitted.models,
        options=recorded,
        has_centroids=not has_features or features.has_centroids,
        margin=margins.between,
        tolerance=features.tolerance,
    )


def _with_defaults(
    df: DataFrame, options: Mapping[str, Any], own: Mapping[str, Any], fits: bool
) -> dict[str, Any]:
    """Fill in what was not given, from the estimator's `own` settings where it has them."""
    used = dict(options, weight_col=options["weight_col"] or own.get("weight_col"))
    used["distance"] = options["distance"] or own.get("distance", "euclidean")
    if options["features_col"] is None and (
        fits or options["label_col"] is None or has_column(df, "features")
    ):
        used["features_col"] = own.get("features_col", "features")
    return used


def _with_assignments(
    df: DataFrame, cluster_cols: Mapping[Any, str] | None, used: dict[str, Any]
) -> Matched:
    """Join the cluster columns if they have their own table, and take its options out of `used`."""
    table = used.pop("assignments")
    ids = (used["id_col"], used.pop("assignments_id_col"))
    if table is None:
        return Matched(df, {})
    if not (cluster_cols and used["id_col"]):
        raise InputError(
            f"{option_text('assignments')} needs {option_text('id_col')} and "
            f"{option_text('cluster_cols')}."
        )
    wanted = list(cluster_cols.values())
    return match_table(df, table, "assignments", wanted, *ids, used["weight_col"])


class _Fitted(NamedTuple):
    df: DataFrame
    # The column and the model of each k.
    columns: dict[Any, str]
    models: dict[Any, Any]
    unfit_rows: int


def _fit(
    df: DataFrame, stages: Stages, parameter: str, keys: Sequence[Any], used: Mapping[str, Any]
) -> _Fitted:
    _check_parameter(stages, parameter, keys)
    rows = LabelOptions.of(used)
    features = SilhouetteOptions.of(used)
    truth = used["truth"]
    df, prepared = stages.prepare(df)
    taken = [rows.label_col, rows.weight_col, *(() if truth is None else truth.columns)]
    fitter = Fitter(df, stages, rows, features, taken)
    columns = {}
    models = {}
    for k in keys:
        if (parameter, k) == ("k", 1):
            columns[k] = fitter.one_cluster
            continue
        columns[k], model = fitter.fit(f"{parameter} = {k}", {parameter: k})
        models[k] = stages.whole_model([*prepared, *fitter.assembling_stages()], model)
    return _Fitted(fitter.rows(), columns, models, fitter.unfit_rows)


def _shared_cautions(results: Sequence[Scores]) -> list[str]:
    """The first few, because each of many clusterings may have one of its own."""
    # The sweep's own ranking does not favour noise, and its notes say how much there is.
    found = [text for text in cautions_of(*results) if DROPPING_NOISE not in text]
    return found[:3] + (
        [f"The scores' own notes hold {len(found) - 3} more cautions."] if (found[3:]) else []
    )


def _keys(cluster_cols: Mapping[Any, str] | None, ks: Iterable[Any] | None) -> list[Any]:
    """Return the numbers in order, or the names as they were given."""
    if cluster_cols is not None and not isinstance(cluster_cols, Mapping):
        raise InputError(
            f"{option_text('cluster_cols')} must map each k or name to its column, as {{2: 'k2', "
            "3: 'k3'} or {'kmeans': 'a', 'hdbscan': 'b'}."
        )
    keys = list(
        dict.fromkeys(islice(cluster_cols or (() if ks is None else ks), MAX_CLUSTERINGS + 1))
    )
    require_count("The number of clusterings", len(keys), 1, MAX_CLUSTERINGS)
    if cluster_cols and all(isinstance(k, str) for k in keys):
        return keys
    if not all(isinstance(k, Real) and math.isfinite(k) for k in keys):
        raise InputError(
            f"Each k must be a number, or else each a name of {option_text('cluster_cols')}; got "
            f"{keys!r}."
        )
    return sorted(keys)


def _check_parameter(stages: Stages, name: str, keys: Sequence[Any]) -> None:
    if not stages.clusterer.hasParam(name):
        known = ", ".join(param.name for param in stages.clusterer.params)
        raise InputError(
            f"{option_text('parameter_name', name)} is not a param of the estimator: {known}."
        )
    for k in keys:
        if name == "k":
            require_count("Each of ks", k, 1, 1_000_000)
        try:
            stages.clusterer.getParam(name).typeConverter(k)
        except TypeError:
            raise InputError(f"The estimator's {name} cannot be {k!r}.") from None


def _metrics(metric: str | None, options: LabelOptions, features: bool) -> list[str]:
    """Return the usual metrics, the silhouette's yardstick, and the one to choose by."""
    usual = [*default_metrics(options, features), *(["silhouette_chance"] if features else [])]
    if metric is None:
        return usual
    wanted_metrics([metric], options, features)
    if METRICS[metric].larger_is_better is None:
        raise InputError(f"{option_text('metric', metric)} has no best value to choose by.")
    return [*usual, metric]
