"""The stored tables' schemas. Changing one needs a new format version and a migration."""

from __future__ import annotations

FORMAT_VERSION = 1

# Every table begins with run_id and ends with run_key, its partition column.
SCHEMAS = {
    "runs": """format_version int, status string, job string, created_at timestamp,
        duration_seconds double, dataset string, input string, options string, versions string""",
    "metrics": """created_at timestamp, dataset string, clustering string, baseline string,
        parameter double, slice_col string, slice string, metric string, value double,
        ci_low double, ci_high double, method string, note string""",
}


def columns_of(table: str) -> dict[str, str]:
    """Each column's name and type, between run_id and run_key."""
    fields = (field.split() for field in SCHEMAS[table].split(","))
    return dict(fields)
