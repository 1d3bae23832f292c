"""Every table that breaks the scores down, with the columns that a run stores of it."""

from __future__ import annotations

from typing import NamedTuple

from spark_clustereval.definitions.metrics import Needs


class Breakdown(NamedTuple):
    """Says what a table such as `per_class` needs, and which columns a run stores."""

    name: str
    needs: Needs
    # The columns that a job stores, after `run_id` and `clustering`. Empty if it has no table.
    schema: str

    @property
    def per_row(self) -> bool:
        """Whether its rows are rows of the input."""
        return self.schema.startswith("id string, row string")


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
        cluster_summary="""cluster string, name string, size double, share double, words string,
            traits string, silhouette double, nearest_cluster string, main_class string,
            main_class_share double""",
    ),
}

# These describe one clustering, and so take no `group_col`.
WITHOUT_GROUPS = (
    "describe_clusters",
    "cluster_summary",
    "split_candidates",
    "similar_clusters",
    "misplaced_rows",
)
STORED_BREAKDOWNS = {name: table for name, table in BREAKDOWNS.items() if table.schema}
