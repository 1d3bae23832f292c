"""The stored tables' schemas. Changing one needs a new format version and a migration."""

from __future__ import annotations

from spark_clustereval.registry import STORED_BREAKDOWNS

FORMAT_VERSION = 2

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
    **{name: f"clustering string, {each.schema}" for name, each in STORED_BREAKDOWNS.items()},
    "report": "html string",
    "splits": """clustering string, baseline string, baseline_cluster string, size double,
        n_clusters bigint, main_cluster string, moved double""",
    "merges": """clustering string, baseline string, cluster string, size double,
        n_baseline_clusters bigint, main_baseline_cluster string, moved double""",
    "id_map": """clustering string, baseline string, cluster string, baseline_cluster string,
        status string, overlap double, entity_id string""",
    "moved_items": """clustering string, baseline string, id string, cluster string,
        baseline_cluster string""",
    "weak_links": """clustering string, parameter double, id_l string, id_r string, cluster string,
        score double, size_l bigint, size_r bigint, precision_change double, recall_change double,
        f1_change double""",
    "stability": (
        "clustering string, cluster string, size double, jaccard double, lowest_jaccard double"
    ),
    "review_pairs": """clustering string, baseline string, pair string, id_l string, id_r string,
        is_match boolean, sign bigint, draws bigint, metric string, base double, gain double,
        loss double, n_pairs bigint, note string""",
}
# The column that each format added to a table, as its last before run_key.
ADDED_COLUMNS = {2: ("id_map", "entity_id")}


def columns_of(table: str) -> dict[str, str]:
    """Return the name and type of each of a table's columns, except run_id and run_key."""
    fields = (field.split() for field in SCHEMAS[table].split(","))
    return dict(fields)


def ddl_of(table: str, version: int = FORMAT_VERSION) -> str:
    columns = {"run_id": "string", **columns_of(table), "run_key": "string"}
    later = [added for since, added in ADDED_COLUMNS.items() if since > version]
    return ", ".join(f"{n} {kind}" for n, kind in columns.items() if (table, n) not in later)
