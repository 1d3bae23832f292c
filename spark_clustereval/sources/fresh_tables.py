"""Reading a catalog table as it is now, though the session remembers the files that it once had."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

from pyspark.sql import DataFrame, SparkSession

from spark_clustereval.errors import InputError
from spark_clustereval.log import log
from spark_clustereval.sources.files import one_spelling, stamps_under
from spark_clustereval.sources.source import Source, resolved
from spark_clustereval.spark.catalog import details_of, provider_of, quoted_name
from spark_clustereval.spark.failures import cause_of, is_bad_input, unlogged_errors
from spark_clustereval.spark.folders import STRICT, is_connect, literal_path

# These formats need no options, and a file fails to open if Spark remembers another length for it.
_SELF_DESCRIBING = ("parquet", "orc")
# For tables of these formats, a session remembers the list of files.
_FILE_FORMATS = (*_SELF_DESCRIBING, "csv", "json", "text", "avro", "xml")
# A quoted name such as `sales`.`orders`.`branch_audit`, which selects a state of an Iceberg table.
_SELECTED_STATE = re.compile(r"(?P<table>.+)\.`(branch|tag|snapshot_id|at_timestamp)_.+`")
# What the catalog says of a table, as `details_of` returns it.
Details = Mapping[str, str]


def refresh_if_iceberg(spark: SparkSession, name: str) -> None:
    """Make Iceberg's catalog load a table again. Do nothing for any other kind of table.

    By default that catalog caches a table for as long as the session keeps using it, and so misses
    the commits of other sessions. `name` is quoted, and may end in a branch, a tag or a snapshot.
    """
    with _if_allowed(f"refresh {name}"):
        selected = _SELECTED_STATE.fullmatch(name)
        if selected and spark.catalog.tableExists(selected["table"]):
            name = selected["table"]
        # Databricks serverless refuses a refresh, but does not use Iceberg's catalog either.
        if spark.catalog.tableExists(name) and provider_of(spark, name) == "iceberg":
            spark.catalog.refreshTable(name)


def fresh_table(spark: SparkSession, source: Source) -> DataFrame:
    """Return the rows that the source's table or view has now.

    If the source itself is an Iceberg table, the caller must first call `refresh_if_iceberg`.
    """
    df = resolved(spark.table(str(source.table)))
    name = quoted_name(str(source.table))
    if name is None:
        return df
    tables = _details_by_name(spark, [name])
    if not tables:
        return df
    is_view = "Provider" not in tables[name]
    if is_view:
        tables = _details_by_name(spark, _names_behind(spark, name))
        for table, details in tables.items():
            if _format_of(details) == "iceberg":
                refresh_if_iceberg(spark, table)
    file_tables = {
        table: details for table, details in tables.items() if _format_of(details) in _FILE_FORMATS
    }
    if is_connect(spark):
        return _fresh_without_refresh(df, source, file_tables, is_view)
    outdated = list(file_tables)
    # A temporary view holds a list of files too. A view that is cached was frozen on purpose.
    if is_view and not spark.catalog.isCached(name):
        outdated.append(name)
    for table in outdated:
        spark.catalog.refreshTable(table)
    return spark.table(name)


def _fresh_without_refresh(
    df: DataFrame, source: Source, file_tables: Mapping[str, Details], is_view: bool
) -> DataFrame:
    """Return `df` if the session remembers the right files, and else read the files by path.

    Serverless platforms refuse a refresh, so the files that the session remembers for each of
    `file_tables` are compared with the storage. Raises if they differ and cannot be read by path.
    """
    spark = df.sparkSession
    for table, details in file_tables.items():
        try:
            with unlogged_errors():
                files = _files_if_changed(spark, table, details)
        except Exception as error:
            # The right to read a table need not extend to its folder, and each store refuses with
            # a different error.
            log.info("Cannot list the files of %s: %s", table, cause_of(error))
            continue
        if not files:
            continue
        if is_view or not _readable_by_path(details, files):
            raise InputError(
                f"This Spark session remembers an earlier state of the table {table}, which "
                f"{source} reads, and Spark Connect may not refresh it. Run the job in a new "
                "session."
            )
        reader = spark.read.options(basePath=_location(details), **STRICT).schema(df.schema)
        return reader.load([literal_path(file) for file in files], _format_of(details))
    return df


@contextmanager
def _if_allowed(what: str) -> Iterator[None]:
    """If the catalog refuses a step inside this block, log "Cannot <what>" and go on after it.

    The right to read a table need not extend to its details, or to the tables behind a view.
    """
    try:
        with unlogged_errors():
            yield
    except Exception as error:
        if not is_bad_input(error):
            raise
        log.info("Cannot %s: %s", what, cause_of(error))


def _details_by_name(spark: SparkSession, names: Iterable[str]) -> dict[str, Details]:
    """Return the details of each table that the catalog agrees to describe."""
    details: dict[str, Details] = {}
    for name in names:
        with _if_allowed(f"describe {name}"):
            details[name] = details_of(spark, name)
    return details


def _names_behind(spark: SparkSession, view: str) -> list[str]:
    """Return the quoted names of the tables and views that a view reads, however indirectly."""
    explanation = spark.sql(f"EXPLAIN EXTENDED SELECT * FROM {view}").collect()[0]
    aliases = re.findall(r"^[ :+-]*SubqueryAlias (.+\..+)$", explanation.plan, re.MULTILINE)
    names = [quoted_name(alias) for alias in dict.fromkeys(aliases)]
    return [name for name in names if name is not None]


def _format_of(details: Details) -> str:
    """Return the format in which Spark reads a table, in lower case, or "" for a view."""
    provider = details.get("Provider", "").lower()
    if provider == "hive":
        # Spark reads Hive's tables of these formats itself, and remembers their files.
        serde = details.get("Serde Library", "").lower()
        for format in _SELF_DESCRIBING:
            if format in serde:
                return format
    return provider


def _location(details: Details) -> str:
    return one_spelling(details["Location"], quoted=False).rstrip("/")


def _folder_of(file: str) -> str:
    return file.rpartition("/")[0]


def _files_if_changed(spark: SparkSession, name: str, details: Details) -> list[str]:
    """Return a table's current files, or an empty list if the session's cached list is right."""
    df = spark.table(name)
    remembered = set(map(one_spelling, df.inputFiles()))
    sizes = _current_file_sizes(spark, name, details, remembered)
    changed = sizes.keys() != remembered
    if sizes and not changed and _format_of(details) not in _SELF_DESCRIBING:
        # Of a text file that has grown, Spark would read only the length that it remembers.
        remembered_sizes = df.select("_metadata.file_path", "_metadata.file_size").distinct()
        changed = any(
            sizes.get(one_spelling(file)) != size for file, size in remembered_sizes.collect()
        )
    return sorted(sizes) if changed else []


def _current_file_sizes(
    spark: SparkSession, name: str, details: Details, remembered: set[str]
) -> dict[str, int]:
    """List the storage, and return the size of each file that belongs to a table now.

    The `remembered` files reveal partitions that lie outside the table's folder.
    """
    location = _location(details)
    folders = set(map(_folder_of, remembered))
    partitioned = any(column.isPartition for column in spark.catalog.listColumns(name))
    outside = [folder for folder in folders if not f"{folder}/".startswith(f"{location}/")]
    stamps = stamps_under(spark, *map(literal_path, [location, *outside]))
    if not partitioned:
        folders.add(location)
    elif details.get("Partition Provider") == "Catalog":
        # A folder that the catalog does not list is no part of the table.
        partitions = spark.sql(f"SHOW PARTITIONS {name}").collect()
        folders.update(f"{location}/{partition}" for partition, *_ in partitions)
    else:
        folders.update(map(_folder_of, stamps))
    return {
        file: stamp.size
        for file, stamp in stamps.items()
        if file in remembered or _folder_of(file) in folders
    }


def _readable_by_path(details: Details, files: list[str]) -> bool:
    """Tell whether reading a table's files by path gives the same rows as reading the table.

    It does if the table has no reader options, and every file lies in the table's folder or in
    folders named like `column=value` below it.
    """
    needs_options = _format_of(details) not in _SELF_DESCRIBING and "Storage Properties" in details
    usual_path = re.compile(re.escape(_location(details)) + r"(/[^/=]+=[^/]*)*(/[^/]+)?")
    return not needs_options and all(map(usual_path.fullmatch, files))
