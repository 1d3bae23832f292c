"""The sets of metrics that are treated alike, and how a derived score's name is read."""

from __future__ import annotations

from spark_clustereval.definitions.metrics import METRICS

# These set BCubed F1 against that of all singletons or of one cluster.
OF_DOING_NOTHING = ("bcubed_f1_adjusted", "bcubed_f1_trivial")
BCUBED = [
    name
    for name in METRICS
    if name.startswith(("bcubed_", "best_cluster_")) and name not in OF_DOING_NOTHING
]
SILHOUETTES = ("silhouette", "silhouette_macro")
# These are computed from the clusters' centroids.
OF_CENTROIDS = ("sse", "davies_bouldin", "calinski_harabasz")
# These leave noise out, so a clustering looks better by them the more rows it gives up on.
FLATTERED_BY_NOISE = OF_CENTROIDS
# By default these score all noise as one cluster, as scikit-learn does.
OF_INFORMATION = (
    "mutual_info",
    "normalized_mutual_info",
    "adjusted_mutual_info",
    "variation_of_information",
    "homogeneity",
    "completeness",
    "v_measure",
)
# Noise can raise these, so gates, sweeps and tuners multiply them by the share of clustered rows.
DISCOUNTED_BY_NOISE = (
    "purity",
    "homogeneity",
    "completeness",
    *(name for name, metric in METRICS.items() if metric.needs == "labels" and "precision" in name),
)
# This ending names the mean of a metric over the groups of `group_col`.
GROUP_MEAN = "_group_mean"
# A change in BCubed F1 that is no larger than this score of a comparison is a tie.
F1_MARGIN = "bcubed_f1_change_margin"
# Over several groups, these would reward the grouping itself, so they have only a group mean.
ONLY_BY_GROUP = (
    "rand",
    "adjusted_rand",
    "baseline_adjusted_rand",
    "calinski_harabasz",
    "davies_bouldin",
    *OF_INFORMATION,
)
# These are not computed with `group_col`.
NOT_BY_GROUP = ("silhouette_chance", "dbcv")
# Doing nothing often gets a small group right, so these are given only for the whole table.
ONLY_POOLED = OF_DOING_NOTHING

# The scores that stand at the top of a report and in a trend, with their titles there.
HEADLINES = {
    "bcubed_f1": "BCubed F1",
    "bcubed_f1_group_mean": "Mean F1 of a group",
    "bcubed_precision": "Precision",
    "bcubed_recall": "Recall",
    "bcubed_f1_adjusted": "F1 beyond doing nothing",
    "review_match_share": "Matches among the answers",
    "judged_f1": "F1 on judged pairs",
    "judged_precision": "Judged precision",
    "judged_recall": "Judged recall",
    "changed_id_share": "Changed ids",
    "silhouette": "Silhouette",
    "silhouette_group_mean": "Mean silhouette of a group",
    "dbcv": "DBCV",
    "new_topic_share": "In new topics, at least",
    "population_stability": "Change in shares (PSI)",
    "new_cluster_share": "In new clusters",
    "centroid_shift": "Centroid shift",
    "outlier_share": "Outlier share",
    "noise_share": "Noise share",
    "stability_adjusted_rand": "Stability",
    "split_rate": "Split rate",
    "merge_rate": "Merge rate",
    "jaccard_distance": "Jaccard distance",
    "bcubed_f1_change": "Change in F1",
    "bcubed_f1_group_mean_change": "Mean change of a group's F1",
    "recommended_k": "Recommended k",
    "best_bcubed_f1": "Best BCubed F1",
    "bcubed_precision_change": "Change in precision",
    "bcubed_recall_change": "Change in recall",
    "n_groups": "Groups",
    "n_clusters": "Clusters",
    "n_rows": "Rows",
}

# What the sweep job stores beside each k's scores.
SWEEP_RESULTS = (
    "recommended_k",
    "elbow_k",
    "elbow_clarity",
    "indices_agree",
    "best_k_silhouette",
    "best_k_calinski_harabasz",
    "best_k_davies_bouldin",
)
# What the thresholds job stores beside each threshold's scores.
CURVE_RESULTS = ("best_threshold", "best_bcubed_f1", "best_judged_f1", "chosen_threshold")


def is_count(name: str) -> bool:
    """Tell whether a score says what happened to the rows. Every result keeps such scores."""
    return name.startswith("n_") or name in ("total_weight", "noise_weight", "scored_noise_share")


def base_metric(name: str) -> str:
    """Return the metric that a name is the group mean of, or the change in, or else the name."""
    if name == F1_MARGIN:
        return "bcubed_f1"
    return name.removesuffix("_change").removesuffix(GROUP_MEAN)


def describe(name: str) -> str:
    """Return what a metric, its group mean, or a comparison's change in either, measures."""
    if name == F1_MARGIN:
        return "The largest change in BCubed F1 that is a tie."
    if name.endswith("_change"):
        return f"The change in {name.removesuffix('_change')}."
    if name.endswith(GROUP_MEAN):
        return f"The mean of the groups' own {base_metric(name)}."
    return METRICS[name].description
