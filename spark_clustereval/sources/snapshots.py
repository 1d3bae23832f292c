"""Reading a Delta or an Iceberg table as it was at one moment."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import NamedTuple

from pyspark.sql import DataFrame, SparkSession

from spark_clustereval.errors import InputError
from spark_clustereval.log import log
from spark_clustereval.sources.fresh_tables import fresh_table, refresh_if_iceberg
from spark_clustereval.sources.source import Source, resolved
from spark_clustereval.spark.catalog import provider_of, quoted_name, text_literal
from spark_clustereval.spark.failures import cause_of, explained, is_bad_input, unlogged_errors
from spark_clustereval.spark.settings import setting

# This setting sends a session's reads of Iceberg tables to a branch. Where a platform hides it,
# nobody can have set it, and the main branch is read.
_SESSION_BRANCH = "spark.wap.branch"
_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T][\d:.]+(Z|[+-][\d:]+)?)?")
_OF_ONE_SNAPSHOT = re.compile(r"[#`](snapshot_id|at_timestamp)_\d+`?$|\.metadata\.json$")


class Snapshot(NamedTuple):
    df: DataFrame
    # None if the table could not be pinned, so that `df` follows its changes.
    version: str | None


def read_snapshot(spark: SparkSession, source: Source, format: str | None = None) -> Snapshot:
    """Read the version that was asked for, or pin the current one. `format` is that of a path."""
    name = quoted_name(source.table or "")
    if source.path is None and name is not None:
        refresh_if_iceberg(spark, name)
    if source.version is not None:
        with explained(f"Cannot read {source} at {source.flag('version')} {source.version}"):
            return Snapshot(_as_of(spark, source, format, source.version), source.version)
    table = spark.read.load(source.path, format) if source.path else fresh_table(spark, source)
    current = resolved(table)
    try:
        with unlogged_errors():
            whole, version = _latest_version(spark, source, format)
            pinned = None if version is None else _as_of(spark, whole, format, version)
    except Exception as error:
        # Some tables keep their history to themselves, such as those with a row filter. Delta
        # refuses a version that is older than its file retention, even the current one.
        if not is_bad_input(error):
            raise
        log.info("Cannot pin a version of %s: %s", source, cause_of(error))
        pinned = None
    # An Iceberg snapshot has the columns of its own time, and renaming one makes no snapshot.
    if pinned is None or pinned.dtypes != current.dtypes:
        return Snapshot(current, None)
    return Snapshot(pinned, version)


def _latest_version(
    spark: SparkSession, source: Source, format: str | None
) -> tuple[Source, str | None]:
    """Return the table, without any branch in its name, and the version that the source reads."""
    name = quoted_name(source.table or "")
    if source.path is None and name is not None:
        format = provider_of(spark, name)
    if format == "delta":
        table = name if source.path is None else text_literal(source.path)
        found = spark.sql(f"DESCRIBE HISTORY {table} LIMIT 1").select("version")
    elif format == "iceberg":
        # By its path, a table does not tell whether it follows the session's branch.
        unsure = source.path and setting(spark, _SESSION_BRANCH)
        if unsure or _OF_ONE_SNAPSHOT.search(source.path or str(name)):
            return source, None
        source, branch = _branch_of(spark, source)
        refs = (
            spark.read.load(f"{source.path}#refs", format)
            if source.path
            else spark.table(f"{quoted_name(str(source.table))}.refs")
        )
        ids = {row.name: row.snapshot_id for row in refs.collect()}
        # A session's branch that the table does not have yet stands for the main one.
        snapshot = ids.get(branch, ids.get("main"))
        return source, snapshot and str(snapshot)
    else:
        return source, None
    return source, next((str(version) for (version,) in found.collect()), None)


def _branch_of(spark: SparkSession, source: Source) -> tuple[Source, str]:
    """Return the Iceberg table itself, and the branch or tag that the source reads."""
    name = quoted_name(source.table or "")
    if named := re.fullmatch(r"(.+)#(?:branch|tag)_(.+)", source.path or ""):
        return replace(source, path=named[1]), named[2]
    named = re.fullmatch(r"(.+)\.`(?:branch|tag)_(.+)`", name or "")
    # A table may itself have such a name, and then a schema stands before it.
    if named and spark.catalog.tableExists(named[1]):
        return replace(source, table=named[1]), named[2].replace("``", "`")
    branch = setting(spark, _SESSION_BRANCH)
    if branch is None or name is None:
        return source, "main"
    properties = {row[0]: row[1] for row in spark.sql(f"SHOW TBLPROPERTIES {name}").collect()}
    return source, branch if properties.get("write.wap.enabled", "").lower() == "true" else "main"


def _as_of(spark: SparkSession, source: Source, format: str | None, version: str) -> DataFrame:
    is_time = _DATE.fullmatch(version)
    name = quoted_name(source.table or "")
    if not is_time and not re.fullmatch(r"[\w.-]+", version):
        raise InputError(
            f"{source.flag('version')} must be a version, a snapshot id, a tag, or a time such as "
            f"2026-05-01 03:00:00; got {version!r}."
        )
    if source.path is not None:
        reader = spark.read.option("timestampAsOf" if is_time else "versionAsOf", version)
        return resolved(reader.load(source.path, format))
    if name is None:
        raise InputError(f"{source} is not the name of a table.")
    in_a_branch = setting(spark, _SESSION_BRANCH) and provider_of(spark, name) == "iceberg"
    if in_a_branch and version.isdecimal():
        # Iceberg refuses a snapshot beside any branch but the main one, which then has no effect.
        return resolved(
            spark.read.options(**{"branch": "main", "snapshot-id": version}).table(name)
        )
    literal = version if version.isdecimal() else f"'{version}'"
    clause = "TIMESTAMP" if is_time else "VERSION"
    return resolved(spark.sql(f"SELECT * FROM {name} {clause} AS OF {literal}"))
