"""The registry of entity ids: which entity each record was in, in each of the latest runs.

It has a row for each record and entity that met in those runs:

    record            the record's id, as text
    entity_id         the entity's lasting id
    runs              a bit for each run in which they met. The lowest is the latest run
    born              the number of the run that made the entity, or 0 if its id was adopted
    run               the number of the latest run, counted from 1
    registry_version  the format of this table
    namespace         the text that enters every new id, or null
    parent            the fingerprint of the registry that this one continues, or null

Format 1 lacks the last two columns.
"""

from __future__ import annotations

import hashlib
from decimal import Decimal

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_clustereval.errors import InputError
from spark_clustereval.inputs.columns import has_column

REGISTRY_VERSION = 2
REMEMBERED_RUNS = 30
# The ids that the records had before the first run are remembered as a run of this number.
ADOPTION = 0
_COLUMNS = {
    "record": "string",
    "entity_id": "string",
    "runs": "bigint",
    "born": "bigint",
    "run": "bigint",
    "registry_version": "int",
    "namespace": "string",
    "parent": "string",
}
_SINCE_FORMAT_2 = ("namespace", "parent")
# Without `parent`, so that a rerun which changes nothing leaves the fingerprint as it is.
CONTENT = ("record", "entity_id", "runs", "born", "run", "namespace")


def opened(registry: DataFrame) -> DataFrame:
    """Return the rows of a registry of any format, with the columns and types of today's."""
    columns = []
    for name, kind in _COLUMNS.items():
        if has_column(registry, name):
            columns.append(F.col(name).cast(kind).alias(name))
        elif name in _SINCE_FORMAT_2:
            columns.append(F.lit(None).cast(kind).alias(name))
        else:
            raise InputError(
                f"registry lacks the column {name!r}. Give the table `registry` of an earlier "
                "result of assign_ids."
            )
    return registry.select(*columns)


def of_existing_ids(members: DataFrame) -> DataFrame:
    """Return a registry of one run, in which each `record` has its `existing_id`."""
    rows = members.where("existing_id IS NOT NULL").selectExpr(
        "record",
        "existing_id AS entity_id",
        "1 AS runs",
        f"{ADOPTION} AS born",
        f"{ADOPTION} AS run",
        f"{REGISTRY_VERSION} AS registry_version",
    )
    return opened(rows)


def fingerprint(rows: DataFrame) -> str:
    """Return a digest of a registry's content, whatever its format and the order of its rows."""
    return fingerprint_of(opened(rows).select(F.sum(row_digest(*CONTENT))).collect()[0][0])


def row_digest(*names: str) -> Column:
    """Return a hash of these columns, of a type whose sum over a table cannot overflow."""
    return F.xxhash64(*names).cast("decimal(20, 0)")


def fingerprint_of(total: Decimal | None) -> str:
    """Return the fingerprint of the registry whose `row_digest` of `CONTENT` has this sum."""
    return hashlib.sha256(str(total).encode()).hexdigest()[:32]


def advanced(earlier: DataFrame, assigned: DataFrame, is_rerun: bool) -> DataFrame:
    """Return the registry's rows with one more run, and without the runs that are now too old.

    `assigned` has the new run's `record`, `entity_id`, `born` and `cluster`. The result keeps
    `cluster` in the rows of that run. A rerun takes the place of the latest run.
    """
    kept = f"shiftleft(runs, {0 if is_rerun else 1}) & {2**REMEMBERED_RUNS - 1} AS runs"
    older = earlier.selectExpr("record", "entity_id", kept, "born").where("runs != 0")
    latest = assigned.selectExpr("record", "entity_id", "1L AS runs", "born", "cluster")
    both = latest.unionByName(older, allowMissingColumns=True)
    return both.groupBy("record", "entity_id").agg(
        F.bit_or("runs").alias("runs"),
        F.min("born").alias("born"),
        F.min("cluster").alias("cluster"),
    )


def to_store(rows: DataFrame, run: int, namespace: str | None, parent: str | None) -> DataFrame:
    """Return the result of `advanced` as a registry, whose latest run has the number `run`."""
    constants = {
        "run": run,
        "registry_version": REGISTRY_VERSION,
        "namespace": namespace,
        "parent": parent,
    }
    return opened(rows.withColumns({name: F.lit(value) for name, value in constants.items()}))
