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

# These need no options to be read, and a file of another length than remembered fails to open.
_SELF_DESCRIBING = ("parquet", "orc")
_OF_FILES = (*_SELF_DESCRIBING, "csv", "json", "text", "avro", "xml")
# A quoted name such as `sales`.`orders`.`branch_audit`, which selects a state of an Iceberg table.
_SELECTED_STATE = re.compile(r"(?P<table>.+)\.`(branch|tag|snapshot_id|at_timestamp)_.+`")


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
    """Return the rows that the source's table or view has now."""
    table = resolved(spark.table(str(source.table)))
    name = quoted_name(str(source.table))
    if name is None or not (tables := _described(spark, [name])):
        return table
    is_view = "Provider" not in tables[name]
    if is_view:
        tables = _described(spark, _names_behind(spark, name))
        for each, about in tables.items():
            if _format_of(about) == "iceberg":
                refresh_if_iceberg(spark, each)
    if not is_connect(spark):
        remembered = [each for each, about in tables.items() if _format_of(about) in _OF_FILES]
        # A temporary view holds its own list of files. One that is cached was frozen on purpose.
        if is_view and not spark.catalog.isCached(name):
            remembered.append(name)
        for each in remembered:
            spark.catalog.refreshTable(each)
        return spark.table(name)
    # Serverless platforms refuse a refresh, so the session's memory is checked against the storage.
    for each, about in tables.items():
        files = []
        if _format_of(about) in _OF_FILES:
            try:
                with unlogged_errors():
                    files = _files_if_changed(spark, each, about)
            except Exception as error:
                # The right to read a table need not extend to its folder, and each store refuses
                # with an error of its own.
                log.info("Cannot list the files of %s: %s", each, cause_of(error))
        if not files:
            continue
        if is_view or not _readable_by_path(about, files):
            raise InputError(
                f"This Spark session remembers an earlier state of the table {each}, which "
                f"{source} reads, and Spark Connect may not refresh it. Run the job in a new "
                "session."
            )
        reader = spark.read.options(basePath=_location(about), **STRICT).schema(table.schema)
        return reader.load([literal_path(file) for file in files], _format_of(about))
    return table


@contextmanager
def _if_allowed(what: str) -> Iterator[None]:
    """The right to read a table need not extend to its details, or to the tables behind a view."""
    try:
        with unlogged_errors():
            yield
    except Exception as error:
        if not is_bad_input(error):
            raise
        log.info("Cannot %s: %s", what, cause_of(error))


def _described(spark: SparkSession, names: Iterable[str]) -> dict[str, dict[str, str]]:
    found = {}
    for name in names:
        with _if_allowed(f"describe {name}"):
            found[name] = details_of(spark, name)
    return found


def _names_behind(spark: SparkSession, view: str) -> Iterable[str]:
    """Name the catalog's tables and views that a view reads, however indirectly."""
    plan = spark.sql(f"EXPLAIN EXTENDED SELECT * FROM {view}").collect()[0][0]
    aliases = re.findall(r"^[ :+-]*SubqueryAlias (.+\..+)$", plan, re.MULTILINE)
    return filter(None, map(quoted_name, dict.fromkeys(aliases)))


def _format_of(details: Mapping[str, str]) -> str:
    provider = details.get("Provider", "").lower()
    if provider != "hive":
        return provider
    # Spark reads Hive's tables of these formats with its own readers, and remembers their files.
    serde = details.get("Serde Library", "").lower()
    return next((format for format in _SELF_DESCRIBING if format in serde), provider)


def _location(details: Mapping[str, str]) -> str:
    return one_spelling(details["Location"], quoted=False).rstrip("/")


def _files_if_changed(spark: SparkSession, name: str, details: Mapping[str, str]) -> list[str]:
    """Return the table's files if the session remembers others, and otherwise none."""
    table = spark.table(name)
    location = _location(details)
    known = set(map(one_spelling, table.inputFiles()))
    folders = {file.rpartition("/")[0] for file in known}
    partitioned = any(column.isPartition for column in spark.catalog.listColumns(name))
    outside = (folder for folder in folders if not f"{folder}/".startswith(f"{location}/"))
    stamps = stamps_under(spark, *map(literal_path, [location, *outside]))
    if not partitioned:
        folders.add(location)
    elif details.get("Partition Provider") == "Catalog":
        # A folder that the catalog does not list is no part of the table.
        folders |= {
            f"{location}/{row[0]}" for row in spark.sql(f"SHOW PARTITIONS {name}").collect()
        }
    else:
        folders |= {file.rpartition("/")[0] for file in stamps}
    sizes = {
        file: size
        for file, (size, _) in stamps.items()
        if file in known or file.rpartition("/")[0] in folders
    }
    changed = sizes.keys() != known
    if sizes and not changed and _format_of(details) not in _SELF_DESCRIBING:
        # Of a text file that has grown, Spark would read only the length that it remembers.
        read = table.select("_metadata.file_path", "_metadata.file_size").distinct().collect()
        changed = any(sizes.get(one_spelling(file)) != size for file, size in read)
    return sorted(sizes) if changed else []


def _readable_by_path(details: Mapping[str, str], files: list[str]) -> bool:
    """Tell whether the files and their folders' names say all that the catalog does."""
    needs_options = _format_of(details) not in _SELF_DESCRIBING and "Storage Properties" in details
    plain = re.compile(re.escape(_location(details)) + r"(/[^/=]+=[^/]*)*(/[^/]+)?")
    return not needs_options and all(map(plain.fullmatch, files))
