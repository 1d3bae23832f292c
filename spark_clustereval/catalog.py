"""Every metric's name, what it is computed from, and which direction is better."""

from __future__ import annotations

from typing import Literal, NamedTuple

Needs = Literal["labels", "features", "baseline", "clusters"]


class Metric(NamedTuple):
    needs: Needs
    larger_is_better: bool | None = None


def _family(needs: Needs, larger_is_better: bool | None, names: str) -> dict[str, Metric]:
    return dict.fromkeys(names.split(), Metric(needs, larger_is_better))


METRICS: dict[str, Metric] = {
    **_family(
        "labels",
        True,
        """bcubed_precision bcubed_recall bcubed_f1 bcubed_fbeta
        bcubed_precision_macro bcubed_recall_macro bcubed_f1_macro best_cluster_recall_macro
        purity inverse_purity pairwise_precision pairwise_recall pairwise_f1
        rand adjusted_rand fowlkes_mallows mutual_info normalized_mutual_info
        adjusted_mutual_info homogeneity completeness v_measure""",
    ),
    **_family("labels", False, "variation_of_information"),
    **_family("features", True, "silhouette silhouette_macro calinski_harabasz"),
    **_family("features", False, "davies_bouldin sse"),
    **_family("baseline", False, "split_rate merge_rate jaccard_distance"),
    **_family("clusters", None, "largest_cluster_size largest_cluster_share singleton_share"),
    **_family("clusters", None, "n_rows n_clusters n_unclustered n_zero_weight total_weight"),
    **_family("labels", None, "n_classes n_unlabelled n_small_class_rows"),
    **_family("labels", None, "n_only_in_input n_only_in_truth"),
    **_family("features", None, "n_sampled n_invalid_features"),
    **_family(
        "baseline",
        None,
        """n_compared n_added n_removed n_in_neither n_baseline_clusters n_merged_clusters
        n_unchanged n_split_only n_merged_only n_split_and_merged""",
    ),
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
BCUBED = [name for name in METRICS if name.startswith(("bcubed_", "best_cluster_"))]


def is_count(name: str) -> bool:
    """Counts say what happened to the rows, so every result keeps them."""
    return name.startswith("n_") or name == "total_weight"
