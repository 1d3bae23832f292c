"""Every metric: its name, what it needs, which direction is better, and what it measures."""

from __future__ import annotations

from typing import Literal, NamedTuple

# What a metric or a breakdown is computed from.
Needs = Literal[
    "labels", "features", "baseline", "clusters", "review", "runs", "drift", "judged", "ids"
]


class Metric(NamedTuple):
    """Says what a score or a count is. It holds no value."""

    name: str
    needs: Needs
    # None for a count or a share, which has no best value.
    larger_is_better: bool | None
    description: str
    # It counts rows or pairs, so it is undefined if any weight is a fraction.
    whole_weights: bool = False
    # It sets clusters against each other, so it is undefined for one cluster or only singletons.
    several_clusters: bool = False
    # It costs work of its own, so it is computed only if `metrics` names it.
    on_request: bool = False


def _metrics(
    needs: Needs,
    larger_is_better: bool | None,
    *,
    whole_weights: bool = False,
    several_clusters: bool = False,
    on_request: bool = False,
    **described: str,
) -> dict[str, Metric]:
    """Return entries that share their settings. Each further keyword is a name and its text."""
    return {
        name: Metric(
            name, needs, larger_is_better, text, whole_weights, several_clusters, on_request
        )
        for name, text in described.items()
    }


# Results list their metrics in this order, with the counts last.
METRICS: dict[str, Metric] = {
    **_metrics(
        "labels",
        True,
        bcubed_precision="The share of an item's cluster that has its label.",
        bcubed_recall="The share of an item's class that is in its cluster.",
        bcubed_f1="The harmonic mean of BCubed precision and recall.",
        bcubed_fbeta="The same mean, in which recall counts beta times as much.",
        bcubed_precision_macro="BCubed precision, with every class counting alike.",
        bcubed_recall_macro="BCubed recall, with every class counting alike.",
        bcubed_f1_macro="The mean of the classes' own BCubed F1.",
        best_cluster_recall_macro="The mean share of a class that is in its main cluster.",
        purity="The share of the items that are of their cluster's main class.",
        inverse_purity="The share of the items that are in their class's main cluster.",
    ),
    **_metrics(
        "labels",
        True,
        whole_weights=True,
        bcubed_f1_adjusted="BCubed F1, rescaled so that doing nothing scores 0.",
    ),
    **_metrics(
        "labels",
        None,
        whole_weights=True,
        bcubed_f1_trivial="The BCubed F1 of doing nothing: of all singletons, or of one cluster.",
    ),
    **_metrics(
        "labels",
        True,
        whole_weights=True,
        pairwise_precision="The share of the pairs in one cluster that are of one class.",
        pairwise_recall="The share of the pairs of one class that are in one cluster.",
        pairwise_f1="The harmonic mean of pairwise precision and recall.",
        rand="The share of all pairs on which clusters and classes agree.",
        adjusted_rand="The Rand index, rescaled so that chance scores 0.",
        fowlkes_mallows="The geometric mean of pairwise precision and recall.",
        muc_precision="The share of the links that hold the clusters together that are right.",
        muc_recall="The share of the links that hold the classes together that were found.",
        muc_f1="The harmonic mean of MUC precision and recall.",
    ),
    **_metrics(
        "labels",
        True,
        mutual_info="What the cluster tells about the class, in nats.",
        normalized_mutual_info="Mutual information over the mean of the two entropies.",
    ),
    **_metrics(
        "labels",
        True,
        whole_weights=True,
        adjusted_mutual_info="Normalized mutual information, rescaled so that chance scores 0.",
    ),
    **_metrics(
        "labels",
        True,
        homogeneity="How far each cluster holds only one class.",
        completeness="How far each class lies in only one cluster.",
        v_measure="The harmonic mean of homogeneity and completeness.",
    ),
    **_metrics(
        "labels", False, variation_of_information="The information that the two sides do not share."
    ),
    **_metrics(
        "labels",
        True,
        on_request=True,
        matched_accuracy="The share of the items that the best one-to-one matching gets right.",
        ceaf_e_precision="How well the clusters resemble their matched classes, on average.",
        ceaf_e_recall="How well the classes resemble their matched clusters, on average.",
        ceaf_e_f1="The harmonic mean of CEAF precision and recall.",
    ),
    **_metrics(
        "labels",
        True,
        whole_weights=True,
        on_request=True,
        lea_precision="The share of the links in an item's cluster that are right.",
        lea_recall="The share of the links in an item's class that were found.",
        lea_f1="The harmonic mean of LEA precision and recall.",
    ),
    **_metrics(
        "features",
        True,
        whole_weights=True,
        several_clusters=True,
        silhouette="How much closer an item is to its own cluster than to the nearest other.",
        silhouette_macro="The silhouette, with every cluster counting alike.",
        calinski_harabasz="The variance between clusters over the variance within them.",
    ),
    **_metrics(
        "features",
        None,
        whole_weights=True,
        several_clusters=True,
        on_request=True,
        silhouette_chance="The silhouette reached on rows with these columns and no groups.",
    ),
    **_metrics(
        "features",
        True,
        whole_weights=True,
        several_clusters=True,
        on_request=True,
        dbcv="How much denser the clusters are inside than between them, whatever their shape.",
    ),
    **_metrics(
        "features",
        False,
        several_clusters=True,
        davies_bouldin="How wide the clusters are, against the gaps to their closest rivals.",
    ),
    **_metrics(
        "features",
        False,
        sse="The sum of squared distances from the items to their centroids.",
    ),
    **_metrics(
        "baseline",
        False,
        split_rate="The share of an item's former companions that it lost.",
        merge_rate="The share of an item's present companions that are new.",
        jaccard_distance="How much an item's old and new clusters differ.",
    ),
    **_metrics(
        "baseline",
        True,
        whole_weights=True,
        baseline_adjusted_rand="The adjusted Rand index between the baseline and the new clusters.",
    ),
    **_metrics(
        "clusters",
        None,
        noise_share="The share of the rows that have no cluster.",
        largest_cluster_size="The items in the largest cluster.",
        largest_cluster_share="The share of the items that are in the largest cluster.",
    ),
    **_metrics(
        "clusters",
        None,
        whole_weights=True,
        singleton_share="The share of the items that are alone in their cluster.",
    ),
    **_metrics(
        "clusters",
        None,
        n_rows="The rows of the input, with any that only a table beside it has.",
        n_groups="The separate clusterings that group_col divides the table into.",
        n_clusters="The clusters.",
        n_unclustered="The rows without a cluster.",
        n_zero_weight="The rows of weight 0.",
        total_weight="The weight of the clustered rows.",
        noise_weight="The weight of the rows that are left without a cluster, as noise.",
    ),
    **_metrics(
        "labels",
        None,
        n_classes="The classes.",
        n_unlabelled="The rows without a label.",
        scored_noise_share="The share of the items scored with labels that are noise, by weight.",
        n_small_class_rows="The rows in classes under min_class_size.",
        n_only_in_input="The ids that the truth lacks.",
        n_only_in_truth="The ids that only the truth has.",
        n_added_since_labelling="The records that population lacks, which are left out.",
        n_deleted_since_labelling="The ids of population that the input lacks.",
    ),
    **_metrics(
        "features",
        None,
        n_sampled="The rows in the silhouette's sample.",
        n_invalid_features="The rows that were left out for their features.",
    ),
    **_metrics(
        "baseline",
        None,
        n_compared="The rows that the comparison covers.",
        n_added="The rows without a baseline cluster.",
        n_added_to_old_clusters="The added rows whose cluster also holds rows of the baseline.",
        n_added_to_new_clusters="The added rows whose cluster holds only added rows.",
        n_removed="The rows without a new cluster.",
        n_in_neither="The rows without either cluster.",
        n_baseline_clusters="The baseline's clusters.",
        n_merged_clusters="The new clusters that hold rows of several baseline clusters.",
        n_unchanged="The baseline clusters that stayed as they were.",
        n_split_only="The baseline clusters that were split, and not merged.",
        n_merged_only="The baseline clusters that were merged, and not split.",
        n_split_and_merged="The baseline clusters that were both split and merged.",
        n_groups_better="The groups whose BCubed F1 rose.",
        n_groups_worse="The groups whose BCubed F1 fell.",
    ),
    **_metrics(
        "drift",
        False,
        population_stability="How far the clusters' shares moved, beyond what sampling explains.",
        new_cluster_share="The share of the rows that are in clusters which the baseline lacks.",
        centroid_shift="How far the centroids moved, in units of their clusters' spread.",
        outlier_share="The share of the rows that lie farther out than 95% of the baseline's did.",
        new_topic_share="At least this share of the rows is of a kind that the baseline lacks.",
    ),
    **_metrics(
        "drift",
        None,
        n_baseline_rows="The rows of the baseline table.",
        n_drifted_clusters="The clusters that changed by more than chance explains.",
    ),
    **_metrics(
        "runs",
        True,
        stability_adjusted_rand="The mean adjusted Rand index between runs of one clustering.",
    ),
    **_metrics(
        "runs",
        None,
        n_runs="The runs that were compared.",
        n_dissolved="The clusters whose mean Jaccard similarity to other runs is at most 0.5.",
    ),
    **_metrics(
        "review",
        None,
        review_match_share="The share of the answered pairs that are a match.",
        n_reviewed="The pairs that were answered.",
        n_unanswered="The pairs of the sample that have no answer.",
    ),
    **_metrics(
        "judged",
        True,
        judged_precision="The share of the judged pairs in one cluster that are a match.",
        judged_recall="The share of the judged matches that are in one cluster.",
        judged_f1="The harmonic mean of precision and recall on the judged pairs.",
    ),
    **_metrics(
        "judged",
        None,
        n_true_positives="The judged matches that are in one cluster.",
        n_false_positives="The pairs in one cluster that were judged no match.",
        n_false_negatives="The judged matches that are not in one cluster.",
        n_true_negatives="The pairs that were judged no match, and are not in one cluster.",
        n_pairs_without_record="The judged pairs that were left out, since a record is gone.",
    ),
    **_metrics(
        "ids",
        False,
        changed_id_share="The share of the known records whose id is not the last one they had.",
        missing_record_share="The share of the last run's records that are gone but not forgotten.",
    ),
    **_metrics(
        "ids",
        None,
        arrival_link_share="The share of the new records that are not alone, or 1 if none is new.",
        n_entities="The entity ids of this run.",
        n_kept_ids="The ids that the last run had too.",
        n_new_ids="The new ids of clusters that hold no record of the last run.",
        n_split_ids="The new ids of clusters that were split from an earlier one.",
        n_revived_ids="The ids that came back from a run before the last.",
        n_merged_ids="The ids that ended, and whose records are now under another.",
        n_retired_ids="The ids that ended because none of their records is left.",
        n_registry_runs="The runs that the registry has seen, without reruns.",
    ),
}
