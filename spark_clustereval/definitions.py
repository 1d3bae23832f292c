"""Every metric, breakdown and distance. The API, the jobs, the tables and the report look here.

An entry says what a thing is. The function that computes it stands in the file of its topic, has
the entry's name, and is tied to the entry by `@computes`.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Literal, NamedTuple, TypeVar

Needs = Literal[
    "labels", "features", "baseline", "clusters", "review", "runs", "drift", "judged", "ids"
]
Function = TypeVar("Function", bound=Callable[..., Any])


class Metric(NamedTuple):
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


class Breakdown(NamedTuple):
    name: str
    needs: Needs
    # The columns that a job stores, after `run_id` and `clustering`. Empty if it has no table.
    schema: str

    @property
    def per_row(self) -> bool:
        """Whether its rows are rows of the input."""
        return self.schema.startswith("id string, row string")


class Distance(NamedTuple):
    name: str
    # The mean distance to a cluster follows from its centroid and variance, so no pair is needed.
    closed_form: bool = False
    on_unit_sphere: bool = False
    # If not, it compares categories or sets, and rows have no mean.
    has_centroids: bool = True


def _metrics(
    needs: Needs,
    larger_is_better: bool | None,
    *,
    whole_weights: bool = False,
    several_clusters: bool = False,
    on_request: bool = False,
    **described: str,
) -> dict[str, Metric]:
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
    ),
    **_metrics(
        "ids",
        False,
        changed_id_share="The share of the known records whose id is not the last one they had.",
    ),
    **_metrics(
        "ids",
        None,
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
OF_DOING_NOTHING = ("bcubed_f1_adjusted", "bcubed_f1_trivial")
BCUBED = [
    name
    for name in METRICS
    if name.startswith(("bcubed_", "best_cluster_")) and name not in OF_DOING_NOTHING
]
SILHOUETTES = ("silhouette", "silhouette_macro")
OF_CENTROIDS = ("sse", "davies_bouldin", "calinski_harabasz")
# These leave noise out, so a clustering looks better by them the more rows it gives up on.
FLATTERED_BY_NOISE = OF_CENTROIDS
# By default these score all noise as one cluster, as scikit-learn does.
OF_INFORMATION = (
    *("mutual_info", "normalized_mutual_info", "adjusted_mutual_info", "variation_of_information"),
    *("homogeneity", "completeness", "v_measure"),
)
# Noise can raise these, so gates, sweeps and tuners multiply them by the share of clustered rows.
DISCOUNTED_BY_NOISE = (
    *("purity", "homogeneity", "completeness"),
    *(name for name, metric in METRICS.items() if metric.needs == "labels" and "precision" in name),
)
GROUP_MEAN = "_group_mean"
# A change in BCubed F1 that is no larger than this score of a comparison is a tie.
F1_MARGIN = "bcubed_f1_change_margin"
# Over several groups, these would reward the grouping itself, so they have only a group mean.
ONLY_BY_GROUP = (
    *("rand", "adjusted_rand", "baseline_adjusted_rand", "calinski_harabasz", "davies_bouldin"),
    *OF_INFORMATION,
)
NOT_BY_GROUP = ("silhouette_chance", "dbcv")
# A small group often has a truth that doing nothing gets right, so these have no group's own value.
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


def _breakdowns(needs: Needs, **schemas: str) -> dict[str, Breakdown]:
    return {name: Breakdown(name, needs, schema) for name, schema in schemas.items()}


BREAKDOWNS: dict[str, Breakdown] = {
    **_breakdowns(
        "labels",
        contingency="cluster string, label string, n double",
        per_class="""label string, size double, precision double, recall double, f1 double,
            n_clusters bigint, main_cluster string, main_cluster_share double, lost_recall double,
            lost_recall_share double""",
        per_cluster="""cluster string, size double, precision double, recall double, f1 double,
            n_classes bigint, main_class string, main_class_share double, lost_precision double,
            lost_precision_share double""",
        # A job stores the slices among its metrics.
        per_slice="",
        per_item="""id string, row string, cluster string, label string, weight double,
            bcubed_precision double, bcubed_recall double""",
        suspect_labels="""id string, row string, cluster string, label string,
            suggested_label string, cluster_purity double, cluster_size double""",
        merge_candidates="""cluster_a string, cluster_b string, size_a double, size_b double,
            label string, precision_change double, recall_change double, f1_change double""",
    ),
    **_breakdowns(
        "features",
        silhouette_samples="""id string, row string, cluster string, weight double,
            compactness double, separation double, nearest_cluster string, silhouette double,
            silhouette_method string""",
        cluster_examples="""id string, row string, cluster string, example string,
            example_rank int, compactness double, separation double, nearest_cluster string,
            silhouette double, silhouette_method string""",
        cluster_profiles="""cluster string, size double, silhouette double, ci_low double,
            ci_high double, negative_share double, nearest_cluster string, spread double,
            davies_bouldin_term double, method string, note string""",
        split_candidates="""cluster string, size double, gain double, larger_share double,
            smaller_share double, method string""",
        similar_clusters="""cluster_a string, cluster_b string, size_a double, size_b double,
            overlap double, method string""",
        misplaced_rows="""id string, row string, cluster string, weight double,
            suggested_cluster string, share double, suggestion_method string""",
    ),
    **_breakdowns(
        "clusters",
        describe_clusters="""cluster string, kind string, column string, value string,
            in_cluster double, overall double, score double, rank int""",
    ),
}

# These describe one clustering, and so take no `group_col`.
WITHOUT_GROUPS = ("describe_clusters", "split_candidates", "similar_clusters", "misplaced_rows")
STORED_BREAKDOWNS = {name: each for name, each in BREAKDOWNS.items() if each.schema}

DISTANCES = {
    each.name: each
    for each in (
        Distance("euclidean"),
        Distance("sqeuclidean", closed_form=True),
        Distance("cosine", closed_form=True, on_unit_sphere=True),
        Distance("manhattan"),
        Distance("gower", has_centroids=False),
        Distance("hamming", has_centroids=False),
        Distance("jaccard", has_centroids=False),
    )
}

FUNCTIONS: dict[str, Callable[..., Any]] = {}


def computes(function: Function) -> Function:
    """Register the function as the one that computes the metric or breakdown of its name."""
    if function.__name__ not in METRICS | BREAKDOWNS:
        raise LookupError(f"Add an entry for {function.__name__} to spark_clustereval.definitions.")
    FUNCTIONS[function.__name__] = function
    return function


def is_count(name: str) -> bool:
    """Counts say what happened to the rows, so every result keeps them."""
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
