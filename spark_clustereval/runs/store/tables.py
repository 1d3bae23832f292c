"""The stored tables' schemas. Changing one needs a new format version and a migration."""

from __future__ import annotations

from typing import NamedTuple

from spark_clustereval.definitions import (
    METRICS,
    NOT_BY_GROUP,
    ONLY_POOLED,
    SILHOUETTES,
    STORED_BREAKDOWNS,
    WITHOUT_GROUPS,
    is_count,
)

FORMAT_VERSION = 3
_NEEDS_OF_CELLS = ("labels", "clusters")
_RUN_COLUMNS = """format_version int, status string, job string, created_at timestamp,
    duration_seconds double, dataset string, input string, options string, versions string"""


def _group_columns() -> str:
    """Return the columns of `per_group`: its counts, and every score that a group can have."""
    without_column = (*NOT_BY_GROUP, *ONLY_POOLED)
    scores = [name for name in METRICS if not is_count(name) and name not in without_column]
    needs_with_column = (*_NEEDS_OF_CELLS, "features", "baseline")
    numbers = [name for name in scores if METRICS[name].needs in needs_with_column]
    numbers += [f"{name}_{end}" for name in SILHOUETTES for end in ("ci_low", "ci_high")]
    numbers += [f"{name}_change" for name in scores if METRICS[name].needs in _NEEDS_OF_CELLS]
    counts = ("rows", "clusters", "classes", "unclustered", "unlabelled", "invalid_features")
    columns = [f"n_{count} bigint" for count in counts]
    columns += [f"{number} double" for number in numbers]
    return ", ".join(columns)


# The columns that each table had when it was introduced. Every table also begins with run_id, and
# ends with run_key, its partition column.
_FIRST_COLUMNS = {
    "runs": _RUN_COLUMNS,
    "metrics": """created_at timestamp, dataset string, clustering string, baseline string,
        parameter double, slice_col string, slice string, metric string, value double,
        ci_low double, ci_high double, method string, note string""",
    "gates": """gate string, passed boolean, clustering string, baseline string, parameter double,
        slice_col string, slice string, metric string, kind string, bound double, value double,
        judged double, previous_value double, previous_run_id string, note string""",
    **{name: f"clustering string, {table.schema}" for name, table in STORED_BREAKDOWNS.items()},
    "report": "html string",
    "splits": """clustering string, baseline string, baseline_cluster string, size double,
        n_clusters bigint, main_cluster string, moved double""",
    "merges": """clustering string, baseline string, cluster string, size double,
        n_baseline_clusters bigint, main_baseline_cluster string, moved double""",
    "id_map": """clustering string, baseline string, cluster string, baseline_cluster string,
        status string, overlap double""",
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
    "per_group": f"clustering string, baseline string, group_id string, {_group_columns()}",
    "drift": """clustering string, baseline string, cluster string, baseline_cluster string,
        size bigint, baseline_size bigint, share double, baseline_share double,
        population_stability double, centroid_shift double, outlier_share double, change string,
        evidence double, rank int""",
    "new_topics": """clustering string, baseline string, topic int, name string, size bigint,
        share double, sampled_rows bigint, nearest_cluster string, noise_share double,
        words string, traits string, examples string""",
    "suspect_clusters": """clustering string, parameter double, cluster string, size bigint,
        mean_score double, weakest_link double, n_conflicts bigint, rank int""",
    "wrong_pairs": """clustering string, id_l string, id_r string, cluster_l string,
        cluster_r string, is_match boolean, fault string""",
    "link_errors": """clustering string, parameter double, cause string, by_values string,
        n_pairs bigint""",
    "clusters": "clustering string, parameter double, id string, cluster string",
    "labelling_draws": "code string, record string, draws bigint",
    "labelling_population": "record string",
    "entity_ids": "clustering string, id string, cluster string, entity_id string",
    "id_events": "clustering string, entity_id string, event string, other_id string",
    "id_registry": """record string, entity_id string, runs bigint, born bigint, run bigint,
        registry_version int""",
    "run_index": f"{_RUN_COLUMNS}, findings string, indexed_key string, stamp string",
}
_BY_GROUP = [name for name in STORED_BREAKDOWNS if name not in WITHOUT_GROUPS]
_BY_GROUP += ["splits", "merges", "id_map", "moved_items"]


class AddedColumn(NamedTuple):
    """A column that a format added to a table, as its last before run_key."""

    format_version: int
    table: str
    name: str
    type: str


ADDED_COLUMNS = [
    AddedColumn(2, "id_map", "entity_id", "string"),
    *(AddedColumn(2, table, "group_id", "string") for table in _BY_GROUP),
    AddedColumn(3, "split_candidates", "silhouette_change", "double"),
    AddedColumn(3, "similar_clusters", "silhouette_change", "double"),
    AddedColumn(3, "id_registry", "namespace", "string"),
    AddedColumn(3, "id_registry", "parent", "string"),
]


def _added_to(table: str) -> list[str]:
    return [f"{added.name} {added.type}" for added in ADDED_COLUMNS if added.table == table]


SCHEMAS = {
    table: ", ".join([columns, *_added_to(table)]) for table, columns in _FIRST_COLUMNS.items()
}


def columns_of(table: str) -> dict[str, str]:
    """Return the name and type of each of a table's columns, except run_id and run_key."""
    fields = (field.split() for field in SCHEMAS[table].split(","))
    return dict(fields)


def all_columns_of(table: str) -> dict[str, str]:
    """Return the name and type of each of a table's columns, in their stored order."""
    return {"run_id": "string", **columns_of(table), "run_key": "string"}


def ddl_of(table: str) -> str:
    """Return the table's columns in today's format, as Spark's readers take a schema."""
    return known_ddls(table)[-1]


def known_ddls(table: str) -> list[str]:
    """Return the table's columns as it was first written, and after each step of a migration."""
    columns = ["run_id string", *(f"{name} {kind}" for name, kind in columns_of(table).items())]
    n_first = len(columns) - len(_added_to(table))
    widths = range(n_first, len(columns) + 1)
    return [", ".join([*columns[:width], "run_key string"]) for width in widths]
