"""The scores from features as the user gets them: with their notes and the counts of rows."""

from __future__ import annotations

from collections.abc import Collection

from spark_clustereval.definitions import (
    FLATTERED_BY_NOISE,
    FUNCTIONS,
    METRICS,
    SILHOUETTES,
    Metric,
    is_count,
)

# Importing these modules registers their metrics and breakdowns.
from spark_clustereval.features import advice, chance, dbcv, dispersion, profiles  # noqa: F401
from spark_clustereval.features.silhouette import mean, per_row  # noqa: F401
from spark_clustereval.features.state import Clustering
from spark_clustereval.features.table import OnlyNoise
from spark_clustereval.inputs.policies import RowCounts, count_scores, row_cautions
from spark_clustereval.options import LabelOptions, SilhouetteOptions
from spark_clustereval.results.cluster_sizes import obstacles
from spark_clustereval.results.scores import FRACTIONAL, Score, cautioned, undefined

_UNDEFINED = {
    "fractional": FRACTIONAL,
    "one_cluster": undefined("there is only one cluster"),
    "only_singletons": undefined("every item is alone in its cluster"),
}


def feature_scores(clustering: Clustering, wanted: Collection[str]) -> dict[str, Score]:
    """Return the `wanted` metrics that need no true labels, and the counts of rows and clusters."""
    options = clustering.options.replace(label_col=None)
    try:
        counts = clustering.counts
    except OnlyNoise as only_noise:
        return _of_only_noise(only_noise.counts, options, wanted)
    scores = {
        name: _undefined(metric, clustering) or _computed(name, clustering)
        for name, metric in METRICS.items()
        if name in wanted and metric.needs in ("features", "clusters") and not is_count(name)
    }
    if any(scores[name].interval for name in SILHOUETTES if name in scores):
        silhouettes = mean.silhouettes(clustering.features)[clustering.position]
        scores["n_sampled"] = silhouettes["n_sampled"]
    if counts.unclustered and options.unclustered is None:
        for name in scores.keys() & FLATTERED_BY_NOISE:
            scores[name] = scores[name]._replace(flattered=True)
    scores["n_clusters"] = Score(clustering.sizes.clusters)
    if options.weight_col is not None:
        scores["total_weight"] = Score(clustering.sizes.weight)
        if counts.unclustered_weight:
            scores["noise_weight"] = Score(counts.unclustered_weight)
    if clustering.features.options.invalid_features == "drop":
        scores["n_invalid_features"] = Score(counts.invalid_features)
    return cautioned(scores, row_cautions(counts, options)) | count_scores(counts, options)


def _of_only_noise(
    counts: RowCounts, options: LabelOptions, wanted: Collection[str]
) -> dict[str, Score]:
    """Return the counts and undefined scores for a clustering in which every row is noise.

    Such a clustering must not stop a sweep or a gate.
    """
    scores = {
        name: undefined("every row is noise")
        for name in wanted
        if METRICS[name].needs in ("features", "clusters") and not is_count(name)
    }
    if "noise_share" in scores:
        scores["noise_share"] = Score(counts.unclustered / counts.rows)
    return scores | count_scores(counts, options) | {"n_clusters": Score(0)}


def _computed(name: str, clustering: Clustering) -> Score:
    value = FUNCTIONS[name](clustering)
    return value if isinstance(value, Score) else Score(float(value))


def _undefined(metric: Metric, clustering: Clustering) -> Score | None:
    """Return an undefined score that says why the metric has no value, or None if it has one."""
    for cause, applies in obstacles(metric, clustering.sizes, clustering.fractional).items():
        if applies:
            return _UNDEFINED[cause]
    no_coordinates = why_no_coordinates(metric, clustering.features.options)
    if no_coordinates is not None:
        return no_coordinates
    if metric.needs == "features" and clustering.by_sql and metric.name not in SILHOUETTES:
        return undefined("engine='sql' computes the silhouette alone")
    return None


def why_no_coordinates(metric: Metric, options: SilhouetteOptions) -> Score | None:
    """Return an undefined score if the metric needs coordinates that the distance lacks."""
    by_distances = metric.name in (*SILHOUETTES, "silhouette_chance")
    if metric.needs != "features" or options.has_centroids or by_distances:
        return None
    return undefined(f"it needs coordinates, which distance={options.distance!r} does not have")
