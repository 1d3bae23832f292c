"""Scoring several clusterings of the same rows, to choose k."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from numbers import Real
from typing import Any, NamedTuple

from pyspark.sql import DataFrame

from spark_clustereval.definitions import METRICS
from spark_clustereval.errors import InputError, option_text, require_count
from spark_clustereval.evaluation import Evaluation, share_passes
from spark_clustereval.inputs.columns import has_column
from spark_clustereval.inputs.groups import refuse_groups
from spark_clustereval.inputs.metric_names import default_metrics, wanted_metrics
from spark_clustereval.inputs.policies import DROPPING_NOISE
from spark_clustereval.inputs.truth import Matched, match_table
from spark_clustereval.options import (
    EvaluationArguments,
    FeatureArguments,
    LabelArguments,
    LabelOptions,
    SilhouetteOptions,
    SweepArguments,
    SweepRecord,
)
from spark_clustereval.results.scores import Scores, cautions_of
from spark_clustereval.results.sweep import Sweep
from spark_clustereval.selection.estimators import EstimatorSettings, Stages
from spark_clustereval.selection.fitting import Fitter
from spark_clustereval.selection.margins import Margins
from spark_clustereval.signatures import public_with

MAX_CLUSTERINGS = 500
# Each of many clusterings may have a caution of its own, so a sweep repeats only this many.
_MAX_CAUTIONS = 3


class _Sweep(LabelArguments, FeatureArguments, SweepArguments):
    cluster_cols: Mapping[Any, str] | None = None
    estimator: Any = None
    ks: Iterable[float] | None = None

    not_taken = ("cluster_col", "engine")


class _Clusterings(NamedTuple):
    """The rows with a column of clusters for each k or name."""

    df: DataFrame
    columns: dict[Any, str]
    # These two are empty unless the sweep fitted the clusterings itself.
    models: dict[Any, Any]
    cautions_on_unfit_rows: list[str]


@public_with(
    _Sweep,
    {"distance": None},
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
def sweep(df: DataFrame, options: _Sweep) -> Sweep:
    """Score a clustering for each k or name, find the elbow, and recommend one.

    Give either `cluster_cols`, or `estimator` and `ks`. Without an estimator, `features_col`
    defaults to "features" and `distance` to "euclidean". With labels, no features are needed.

    >>> result = ce.sweep(df, estimator=KMeans(seed=1), ks=range(2, 5))
    >>> result.recommended, result.best("silhouette")
    """
    fits = options.estimator is not None
    if fits == (options.cluster_cols is not None) or fits != (options.ks is not None):
        raise InputError(f"Give either {option_text('cluster_cols')}, or estimator and ks.")
    refuse_groups(LabelOptions(group_col=options.group_col), "sweep")
    keys = _keys(options.cluster_cols, options.ks)
    stages = Stages.of(options.estimator) if fits else None
    settings = EstimatorSettings() if stages is None else stages.settings
    used = _with_defaults(df, options, settings)
    matched = _with_assignments(df, used)
    has_features = used.features_col is not None
    metric = _metric_to_choose_by(used, has_names=isinstance(keys[0], str))
    features = SilhouetteOptions.of(used)
    arguments = EvaluationArguments.of(used).replace(
        metrics=_metrics(metric, LabelOptions.of(used), has_features)
    )

    recorded = SweepRecord.of(used)
    if stages is None:
        named = options.cluster_cols or {}
        columns = {k: str(matched.column(name)) for k, name in named.items()}
        clusterings = _Clusterings(matched.df, columns, {}, [])
        recorded = recorded.replace(cluster_cols=[f"{k}={named[k]}" for k in keys])
        remarks = []
    else:
        clusterings = _fit(df, stages, keys, used)
        recorded = recorded.replace(estimator=stages.name, ks=keys)
        remarks = list(_conflicts(settings, options, used))
    if clusterings.cautions_on_unfit_rows and arguments.unclustered in (None, "error"):
        arguments = arguments.replace(unclustered="drop")

    evaluations = {k: _evaluation(clusterings, k, arguments) for k in keys}
    with matched.explaining_gaps():
        share_passes(list(evaluations.values()))
        scores = {k: evaluation.scores() for k, evaluation in evaluations.items()}
    return Sweep(
        scores,
        unclustered=arguments.unclustered,
        minimised_sse=settings.distance == "euclidean",
        remarks=[*remarks, *clusterings.cautions_on_unfit_rows, *_first_cautions(scores.values())],
        metric=metric,
        parameter_name=options.parameter_name,
        models=clusterings.models,
        options=recorded,
        has_centroids=not has_features or features.has_centroids,
        margin=Margins(evaluations).between,
        tolerance=features.tolerance,
    )


def _with_defaults(df: DataFrame, options: _Sweep, settings: EstimatorSettings) -> _Sweep:
    """Fill in the features, distance and weights that were not given, from the estimator first."""
    features_col = options.features_col
    needs_features = options.estimator is not None or options.label_col is None
    if features_col is None and (needs_features or has_column(df, "features")):
        features_col = settings.features_col or "features"
    return options.replace(
        features_col=features_col,
        distance=options.distance or settings.distance or "euclidean",
        weight_col=options.weight_col or settings.weight_col,
    )


def _with_assignments(df: DataFrame, options: _Sweep) -> Matched:
    """Return the rows, joined to the cluster columns if those have a table of their own."""
    if options.assignments is None:
        return Matched(df, {})
    if not (options.cluster_cols and options.id_col):
        raise InputError(
            f"{option_text('assignments')} needs {option_text('id_col')} and "
            f"{option_text('cluster_cols')}."
        )
    wanted = list(options.cluster_cols.values())
    return match_table(
        df,
        options.assignments,
        "assignments",
        wanted,
        options.id_col,
        options.assignments_id_col,
        options.weight_col,
    )


def _metric_to_choose_by(options: _Sweep, has_names: bool) -> str | None:
    """Return the metric by which the sweep recommends a clustering, or None for its default rule.

    It is `metric` if given. Otherwise it is BCubed F1 if there are labels, and either there are no
    features or the clusterings have names in place of numbers (`has_names`).
    """
    if options.metric is None and options.label_col and (has_names or options.features_col is None):
        return "bcubed_f1"
    return options.metric


def _fit(df: DataFrame, stages: Stages, keys: Sequence[Any], options: _Sweep) -> _Clusterings:
    """Fit the estimator once for each of `keys`, as the value of its param `parameter_name`."""
    parameter = options.parameter_name
    _check_parameter(stages, parameter, keys)
    rows = LabelOptions.of(options)
    features = SilhouetteOptions.of(options)
    df, earlier_models = stages.prepare(df)
    taken = [rows.label_col, rows.weight_col]
    if options.truth is not None:
        taken += options.truth.columns
    fitter = Fitter(df, stages, rows, features, taken)
    columns = {}
    models = {}
    for k in keys:
        if parameter == "k" and k == 1:
            # MLlib cannot fit one cluster.
            columns[k] = fitter.one_cluster
            continue
        fit = fitter.fit(f"{parameter} = {k}", {parameter: k})
        columns[k] = fit.column
        models[k] = stages.whole_model([*earlier_models, *fitter.assembling_stages()], fit.model)
    return _Clusterings(fitter.rows(), columns, models, fitter.cautions())


def _evaluation(clusterings: _Clusterings, k: Any, arguments: EvaluationArguments) -> Evaluation:
    of_this_k = arguments.replace(cluster_col=clusterings.columns[k])
    return Evaluation(clusterings.df, **dict(of_this_k.items()))


def _conflicts(settings: EstimatorSettings, given: _Sweep, used: _Sweep) -> Iterator[str]:
    """Yield a remark for each way in which the estimator's settings and the scoring disagree.

    `given` has the options as the caller gave them, and `used` has them with their defaults.
    """
    columns = (
        ("features_col", used.features_col, "featuresCol", settings.features_col),
        ("weight_col", used.weight_col, "weightCol", settings.weight_col),
    )
    for option, used_column, param, estimators_column in columns:
        if estimators_column and estimators_column.lower() != str(used_column).lower():
            yield (
                f"The models were fitted and scored with {option}={used_column!r}, not with the "
                f"estimator's {param}, {estimators_column!r}."
            )
    if given.weight_col is None and settings.weight_col:
        yield f"The scores are weighted by the estimator's weightCol, {settings.weight_col!r}."
    if used.scale:
        yield "The models were fitted on the features as they are, and scored on standardised ones."
    fitted_by = settings.distance or "euclidean"
    if used.distance not in (fitted_by, f"sq{fitted_by}"):
        yield (
            f"The models were fitted by {fitted_by} distance, but the silhouette uses "
            f"{used.distance} distance."
        )


def _first_cautions(results: Iterable[Scores]) -> list[str]:
    """Return the first few cautions of the clusterings' scores, and say how many more there are."""
    # The sweep's ranking does not favour noise, and its notes say how much there is.
    cautions = [text for text in cautions_of(*results) if DROPPING_NOISE not in text]
    surplus = len(cautions) - _MAX_CAUTIONS
    if surplus <= 0:
        return cautions
    return [*cautions[:_MAX_CAUTIONS], f"The scores' own notes hold {surplus} more cautions."]


def _keys(cluster_cols: Mapping[Any, str] | None, ks: Iterable[Any] | None) -> list[Any]:
    """Return the clusterings' numbers in ascending order, or their names in the order given."""
    if cluster_cols is not None and not isinstance(cluster_cols, Mapping):
        raise InputError(
            f"{option_text('cluster_cols')} must map each k or name to its column, as {{2: 'k2', "
            "3: 'k3'} or {'kmeans': 'a', 'hdbscan': 'b'}."
        )
    candidates = ks if ks is not None else cluster_cols or {}
    # An iterator may be endless, so it is read only as far as it takes to refuse it.
    keys = list(dict.fromkeys(islice(candidates, MAX_CLUSTERINGS + 1)))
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
    """Refuse a param that the estimator lacks, or a value that the param cannot have."""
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
    """Return the metrics to compute: the default ones, `metric`, and any `silhouette_chance`.

    Raise if `metric` is not allowed, or is one for which neither larger nor smaller is better.
    """
    usual = list(default_metrics(options, features))
    if features:
        usual.append("silhouette_chance")
    if metric is None:
        return usual
    wanted_metrics([metric], options, features)
    if METRICS[metric].larger_is_better is None:
        raise InputError(f"{option_text('metric', metric)} has no best value to choose by.")
    return [*usual, metric]
