"""Reading a Delta or an Iceberg table as it was at one moment.

To *pin* a table is to read it at its current version, so that later commits change no query.
"""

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
# An Iceberg name or path that already selects one snapshot.
_OF_ONE_SNAPSHOT = re.compile(r"[#`](snapshot_id|at_timestamp)_\d+`?$|\.metadata\.json$")


class Snapshot(NamedTuple):
    """The rows of a table, and the version at which they are read."""

    df: DataFrame
    # None if the table could not be pinned, so that `df` follows its changes.
    version: str | None


def read_snapshot(spark: SparkSession, source: Source, format: str | None = None) -> Snapshot:
    """Read a table at the source's version, or else at its current version if it has one.

    `format` is "delta" or "iceberg" for a source with a path, and None for a catalog table.
    """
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
            table_source, version = _latest_version(spark, source, format)
            pinned = None if version is None else _as_of(spark, table_source, format, version)
    except Exception as error:
        # Some tables do not show their history, such as those with a row filter. Delta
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
    """Return the source without any branch in its name, and the version that it reads now.

    The version is None if the table has no versions, if its name already selects a snapshot, or if
    the snapshot that it reads cannot be told.
    """
    name = quoted_name(source.table or "")
    if source.path is None and name is not None:
        format = provider_of(spark, name)
    if format == "delta":
        return source, _latest_delta_version(spark, source)
    if format == "iceberg":
        return _latest_iceberg_snapshot(spark, source)
    return source, None


def _latest_delta_version(spark: SparkSession, source: Source) -> str | None:
    table = quoted_name(source.table or "") if source.path is None else text_literal(source.path)
    commits = spark.sql(f"DESCRIBE HISTORY {table} LIMIT 1").select("version").collect()
    return str(commits[0].version) if commits else None


def _latest_iceberg_snapshot(spark: SparkSession, source: Source) -> tuple[Source, str | None]:
    """Return the source without any branch in its name, and the id of the snapshot it reads."""
    # By its path, a table does not tell whether it follows the session's branch.
    if source.path and setting(spark, _SESSION_BRANCH):
        return source, None
    if _OF_ONE_SNAPSHOT.search(source.path or str(quoted_name(source.table or ""))):
        return source, None
    source, branch = _branch_of(spark, source)
    if source.path:
        refs = spark.read.load(f"{source.path}#refs", "iceberg")
    else:
        refs = spark.table(f"{quoted_name(str(source.table))}.refs")
    snapshot_ids = {ref.name: ref.snapshot_id for ref in refs.collect()}
    # A session's branch that the table does not have yet stands for the main one.
    snapshot_id = snapshot_ids.get(branch, snapshot_ids.get("main"))
    if snapshot_id is None:
        return source, None
    return source, str(snapshot_id)


def _branch_of(spark: SparkSession, source: Source) -> tuple[Source, str]:
    """Return an Iceberg source without any branch or tag in its name, and the branch to read.

    A tag counts as a branch here. If the source names none, that is the session's branch if the
    table follows it, or else "main".
    """
    name = quoted_name(source.table or "")
    in_path = re.fullmatch(r"(?P<path>.+)#(?:branch|tag)_(?P<branch>.+)", source.path or "")
    if in_path:
        return replace(source, path=in_path["path"]), in_path["branch"]
    in_name = re.fullmatch(r"(?P<table>.+)\.`(?:branch|tag)_(?P<branch>.+)`", name or "")
    # A table may itself have such a name, and then a schema stands before it.
    if in_name and spark.catalog.tableExists(in_name["table"]):
        return replace(source, table=in_name["table"]), in_name["branch"].replace("``", "`")
    session_branch = setting(spark, _SESSION_BRANCH)
    if session_branch is None or name is None:
        return source, "main"
    properties = {row.key: row.value for row in spark.sql(f"SHOW TBLPROPERTIES {name}").collect()}
    follows_session = properties.get("write.wap.enabled", "").lower() == "true"
    return source, session_branch if follows_session else "main"


def _as_of(spark: SparkSession, source: Source, format: str | None, version: str) -> DataFrame:
    """Read a table at a version, which is a number, a snapshot id, a tag or a time."""
    is_time = _DATE.fullmatch(version) is not None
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
    session_branch = setting(spark, _SESSION_BRANCH)
    in_a_branch = bool(session_branch) and provider_of(spark, name) == "iceberg"
    if in_a_branch and version.isdecimal():
        # Iceberg refuses a snapshot beside any branch but the main one, which then has no effect.
        reader = spark.read.option("branch", "main").option("snapshot-id", version)
        return resolved(reader.table(name))
    literal = version if version.isdecimal() else f"'{version}'"
    clause = "TIMESTAMP" if is_time else "VERSION"
    return resolved(spark.sql(f"SELECT * FROM {name} {clause} AS OF {literal}"))
