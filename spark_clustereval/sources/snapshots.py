"""Reading a Delta or an Iceberg table as it was at one moment."""

from __future__ import annotations

import re
from typing import NamedTuple

from pyspark.sql import DataFrame, SparkSession

from spark_clustereval.errors import InputError
from spark_clustereval.log import log
from spark_clustereval.sources.fresh_tables import fresh_table
from spark_clustereval.sources.source import Source, resolved
from spark_clustereval.spark.catalog import provider_of, quoted_name
from spark_clustereval.spark.errors import cause_of, explained, is_bad_input
from spark_clustereval.spark.folders import working_folder

_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T][\d:.]+(Z|[+-][\d:]+)?)?")


class Snapshot(NamedTuple):
    df: DataFrame
    # None if the table could not be pinned, so that `df` follows its changes.
    version: str | None


def read_snapshot(spark: SparkSession, source: Source, format: str | None = None) -> Snapshot:
    """Read the version that was asked for, or pin the current one. `format` is that of a path."""
    if source.version is not None:
        with explained(f"Cannot read {source} at {source.flag('version')} {source.version}"):
            return Snapshot(_as_of(spark, source, format, source.version), source.version)
    table = spark.read.load(source.path, format) if source.path else fresh_table(spark, source)
    current = resolved(table)
    try:
        version = _latest_version(spark, source, format)
        pinned = None if version is None else _as_of(spark, source, format, version)
    except Exception as error:
        # Some tables keep their history to themselves, such as those with a row filter.
        if not is_bad_input(error):
            raise
        log.info("Cannot pin a version of %s: %s", source, cause_of(error))
        pinned = None
    # An Iceberg snapshot has the columns of its own time, and renaming one makes no snapshot.
    if pinned is None or pinned.dtypes != current.dtypes:
        return Snapshot(current, None)
    return Snapshot(pinned, version)


def _latest_version(spark: SparkSession, source: Source, format: str | None) -> str | None:
    name = quoted_name(source.table or "")
    if source.path is not None:
        path = source.path
        if not re.match(r"/|\w+:/", path):
            path = f"{working_folder(spark)}/{path}"
        name = f"delta.`{path.replace('`', '``')}`"
    elif name is not None:
        format = provider_of(spark, name)
    if format == "delta":
        found = spark.sql(f"DESCRIBE HISTORY {name} LIMIT 1").select("version")
    elif format == "iceberg":
        refs = (
            spark.read.load(f"{source.path}#refs", format)
            if source.path
            else spark.table(f"{name}.refs")
        )
        found = refs.where("name = 'main'").select("snapshot_id")
    else:
        return None
    return next((str(version) for (version,) in found.collect()), None)


def _as_of(spark: SparkSession, source: Source, format: str | None, version: str) -> DataFrame:
    is_time, name = _DATE.fullmatch(version), quoted_name(source.table or "")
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
    literal = version if version.isdecimal() else f"'{version}'"
    clause = "TIMESTAMP" if is_time else "VERSION"
    return resolved(spark.sql(f"SELECT * FROM {name} {clause} AS OF {literal}"))
