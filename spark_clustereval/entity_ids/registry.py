"""The registry of entity ids: which entity each record was in, in each of the latest runs.

It has a row for each record and entity that met in those runs:

    record            the record's id, as text
    entity_id         the entity's lasting id
    runs              a bit for each run in which they met. The lowest is the latest run
    born              the number of the run that made the entity
    run               the number of the latest run, counted from 1
    registry_version  the format of this table
"""

from __future__ import annotations

import hashlib

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_clustereval.errors import InputError
from spark_clustereval.inputs.columns import has_column

REGISTRY_VERSION = 1
REMEMBERED_RUNS = 30
SCHEMA = (
    "record string, entity_id string, runs bigint, born bigint, run bigint, registry_version int"
)
_COLUMNS = dict(field.split() for field in SCHEMA.split(","))


def fingerprint(rows: DataFrame) -> str:
    """Return a digest of a registry's content, whatever its format and the order of its rows."""
    content = [F.col(name).cast(_COLUMNS[name]) for name in ("record", "entity_id", "runs", "born", "run")]
    if has_column(rows, "namespace"):
        content.append(F.col("namespace").cast("string"))
    total = rows.select(F.sum(_row_digest(content))).collect()[0][0]
    return hashlib.sha256(str(total).encode()).hexdigest()[:32]


def _row_digest(content: list[Column]) -> Column:
    # The hash skips a null, so a null namespace is the same as no such column.
    return F.xxhash64(*content).cast("decimal(38, 0)")


def opened(registry: DataFrame) -> tuple[DataFrame, int]:
    """Check a stored registry, and return its rows with the number of its latest run."""
    lacking = [name for name in _COLUMNS if not has_column(registry, name)]
    if lacking:
        raise InputError(
            f"registry lacks the column {lacking[0]!r}. Give the table `registry` of an earlier "
            "result of assign_ids."
        )
    rows = registry.select(*(F.col(name).cast(kind) for name, kind in _COLUMNS.items()))
    by_record = rows.groupBy("record").agg(
        *map(F.expr, ("min(run) AS first", "max(run) AS last", "max(registry_version) AS version")),
        # A record is in one entity a run, so no bit is set twice.
        F.expr("sum(runs) != bit_or(runs) AS repeats"),
    )
    totals = "min(first)", "max(last)", "max(version)", "bool_or(repeats)"
    first, last, version, repeats = by_record.selectExpr(*totals).collect()[0]
    if last is None:
        raise InputError("registry has 0 rows. To give every cluster a new id, leave registry out.")
    if version > REGISTRY_VERSION:
        raise InputError("registry was written by a later release. Upgrade this one.")
    if first != last or repeats:
        raise InputError(
            "registry holds the rows of several runs, as it does if it was appended to. Give only "
            "the latest result's registry."
        )
    return rows, last


def advanced(registry: DataFrame, assigned: DataFrame, run: int) -> DataFrame:
    """Return the registry with one more run, and without the runs that are now too old.

    `assigned` has the new run's `record`, `entity_id` and `born`, and `run` is its number.
    """
    kept = f"shiftleft(runs, 1) & {2**REMEMBERED_RUNS - 1} AS runs"
    earlier = registry.selectExpr("record", "entity_id", kept, "born").where("runs != 0")
    both = earlier.union(assigned.selectExpr("record", "entity_id", "1L AS runs", "born"))
    merged = both.groupBy("record", "entity_id").agg(
        F.bit_or("runs").alias("runs"), F.min("born").alias("born")
    )
    return merged.selectExpr("*", f"{run}L AS run", f"{REGISTRY_VERSION} AS registry_version")
