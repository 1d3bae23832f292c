"""The stored tables' schemas. Changing one needs a new format version and a migration."""

from __future__ import annotations

FORMAT_VERSION = 1

# Every table begins with run_id and ends with run_key, its partition column. `runs` is
# first, because a rerun clears them in this order.
SCHEMAS = {
    "runs": """format_version int, status string, job string, created_at timestamp,
        duration_seconds double, dataset string, input string, options string, versions string""",
    "metrics": """created_at timestamp, dataset string, clustering string, baseline string,
        parameter double, slice_col string, slice string, metric string, value double,
        ci_low double, ci_high double, method string, note string""",
    "gates": """gate string, passed boolean, clustering string, baseline string, parameter double,
        slice_col string, slice string, metric string, kind string, bound double, value double,
        judged double, previous_value double, previous_run_id string, note string""",
    "contingency": "clustering string, cluster string, label string, n double",
    "per_class": """clustering string, label string, size double, precision double, recall double,
        f1 double, n_clusters bigint, main_cluster string, main_cluster_share double,
        lost_recall double, lost_recall_share double""",
    "per_cluster": """clustering string, cluster string, size double, precision double,
        recall double, f1 double, n_classes bigint, main_class string, main_class_share double,
        lost_precision double, lost_precision_share double""",
    "per_item": """clustering string, id string, row string, cluster string, label string,
        weight double, bcubed_precision double, bcubed_recall double""",
    "suspect_labels": """clustering string, id string, row string, cluster string, label string,
        suggested_label string, cluster_purity double, cluster_size double""",
    "merge_candidates": """clustering string, cluster_a string, cluster_b string, size_a double,
        size_b double, label string, precision_change double, recall_change double,
        f1_change double""",
    "silhouette_samples": """clustering string, id string, row string, cluster string,
        weight double, compactness double, separation double, nearest_cluster string,
        silhouette double, silhouette_method string""",
    "cluster_examples": """clustering string, id string, row string, cluster string,
        example string, example_rank int, compactness double, separation double,
        nearest_cluster string, silhouette double, silhouette_method string""",
    "cluster_profiles": """clustering string, cluster string, size double, silhouette double,
        ci_low double, ci_high double, negative_share double, nearest_cluster string,
        spread double, davies_bouldin_term double, method string, note string""",
    "report": "html string",
    "splits": """clustering string, baseline string, baseline_cluster string, size double,
        n_clusters bigint, main_cluster string, moved double""",
    "merges": """clustering string, baseline string, cluster string, size double,
        n_baseline_clusters bigint, main_baseline_cluster string, moved double""",
}


def columns_of(table: str) -> dict[str, str]:
    """Each column's name and type, between run_id and run_key."""
    fields = (field.split() for field in SCHEMAS[table].split(","))
    return dict(fields)


def ddl_of(table: str) -> str:
    columns = {"run_id": "string", **columns_of(table), "run_key": "string"}
    return ", ".join(f"{name} {kind}" for name, kind in columns.items())
