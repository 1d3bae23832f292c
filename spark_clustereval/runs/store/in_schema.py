"""An output that is a schema of a catalog, with Parquet, Delta or Iceberg tables."""

from __future__ import annotations

import os
from collections.abc import Collection
from typing import get_args
from urllib.parse import unquote

from pyspark.sql import DataFrame, SparkSession

from spark_clustereval.errors import InputError, option_text
from spark_clustereval.options import Format
from spark_clustereval.runs.store.destinations import (
    STAGING_PREFIX,
    Destination,
    add_column_by_sql,
    among,
    require_result_columns,
    without_collations,
)
from spark_clustereval.runs.store.partitions import (
    read_partitions,
    remove_partitions,
    write_partition,
)
from spark_clustereval.runs.store.tables import all_columns_of
from spark_clustereval.spark.catalog import (
    details_of,
    drop_table,
    provider_of,
    quoted_name,
    tables_named,
)
from spark_clustereval.spark.settings import setting
from spark_clustereval.spark.staging import SchemaStaging, Staging


def is_databricks() -> bool:
    return "DATABRICKS_RUNTIME_VERSION" in os.environ


class CatalogSchema(Destination):
    def __init__(self, spark: SparkSession, place: str, format: str | None) -> None:
        """Without a format, the schema keeps the format of the first table that is found in it."""
        schema = quoted_name(place)
        if schema is None:
            raise InputError(
                f"{option_text('schema')} must be SCHEMA or CATALOG.SCHEMA; got {place!r}."
            )
        # Databricks' catalog takes no managed Parquet table.
        default_format = "delta" if is_databricks() else "parquet"
        super().__init__(spark, schema, format or default_format)
        self._format_is_open = format is None
        self._locations: dict[str, str] = {}

    def read(self, table: str) -> DataFrame:
        if self.format == "parquet":
            # The session remembers a table's files, and serverless compute cannot refresh them.
            return read_partitions(self.spark, table, self._location(table))
        return without_collations(self._current(table))

    def lacks(self, table: str, column: str) -> bool:
        return column not in self._current(table).columns

    def add_column(self, table: str, column: str) -> None:
        # A Parquet table takes no position, and keeps its partition column last by itself.
        in_position = self.format != "parquet"
        add_column_by_sql(self.spark, self._name(table), table, column, in_position=in_position)

    def delta_location(self) -> str | None:
        # Finding `runs` also settles a format that was left open.
        has_runs = self.exists("runs")
        if self.format != "delta":
            return None
        if has_runs:
            return self._location("runs")
        details = self.spark.sql(f"DESCRIBE SCHEMA {self.place}").collect()
        return next((row[1] for row in details if row[0] == "Location"), None)

    def staging(self, name: str) -> Staging:
        return SchemaStaging(self.spark, self.place, STAGING_PREFIX + name)

    def _staged_entries(self) -> set[str]:
        return tables_named(self.spark, self.place, STAGING_PREFIX)

    def _possible_tables(self) -> Collection[str]:
        return tables_named(self.spark, self.place, "")

    def _name(self, table: str) -> str:
        return f"{self.place}.{table}"

    def _current(self, table: str) -> DataFrame:
        self._refresh(table)
        return self.spark.table(self._name(table))

    def _refresh(self, table: str) -> None:
        # Iceberg's catalog keeps a table's state for as long as it is in use, and so would hide the
        # commits of other jobs. Databricks has no such cache, and its serverless compute refuses.
        if self.format == "iceberg" and not is_databricks():
            self.spark.catalog.refreshTable(self._name(table))

    def _exists(self, table: str) -> bool:
        name = self._name(table)
        if not self.spark.catalog.tableExists(name):
            return False
        require_result_columns(table, name, self.spark.table(name))
        self._require_format(name)
        return True

    def _require_format(self, name: str) -> None:
        """Refuse a table of another format than the output's, or settle that format by it."""
        provider = provider_of(self.spark, name)
        if self._format_is_open and provider in get_args(Format):
            self.format = provider
            self._format_is_open = False
        if provider != self.format:
            raise InputError(
                f"{name} is a table of the format {provider or 'of a view or of Hive'}, not "
                f"{self.format}. Set {option_text('output_format')}."
            )

    def _write(self, table: str, rows: DataFrame, run_key: str) -> None:
        name = self._name(table)
        if not self.exists(table):
            self._create(table)
        if self.format == "parquet":
            write_partition(rows, self._location(table), run_key)
            self.spark.sql(f"ALTER TABLE {name} ADD IF NOT EXISTS {_partition(run_key)}")
        else:
            self._refresh(table)
            rows.writeTo(name).append()

    def _remove(self, table: str, run_keys: Collection[str]) -> None:
        name = self._name(table)
        if self.format == "parquet":
            partitions = ", ".join(map(_partition, run_keys))
            self.spark.sql(f"ALTER TABLE {name} DROP IF EXISTS {partitions}")
            # The catalog leaves the files of an external table, and those that it never listed.
            remove_partitions(self.spark, self._location(table), run_keys)
        else:
            self._refresh(table)
            self.spark.sql(f"DELETE FROM {name} WHERE {among(run_keys)}")

    def _create(self, table: str) -> None:
        name = self._name(table)
        columns = ", ".join(f"`{column}` {kind}" for column, kind in all_columns_of(table).items())
        layout = f"USING {self.format} PARTITIONED BY (run_key)"
        self.spark.sql(f"CREATE TABLE IF NOT EXISTS {name} ({columns}) {layout}")
        try:
            # An Iceberg catalog answers "USING parquet" with an Iceberg table.
            self._require_format(name)
        except InputError:
            if self.spark.table(name).isEmpty():
                drop_table(self.spark, name)
            raise

    def _location(self, table: str) -> str:
        if table not in self._locations:
            self._locations[table] = location_of(self.spark, self._name(table)) or ""
        return self._locations[table]

    def _parquet_folder(self, table: str) -> str | None:
        if self.exists(table) and self.format == "parquet":
            return self._location(table)
        return None

    def _live_files(self, table: str) -> list[str]:
        # The list below is that of the main branch, whichever one the session reads.
        if self.format != "iceberg" or setting(self.spark, "spark.wap.branch"):
            return super()._live_files(table)
        self._refresh(table)
        files = self.spark.table(f"{self._name(table)}.files")
        paths = files.selectExpr("concat('/run_key=', partition.run_key, '/', md5(file_path))")
        return [path for (path,) in paths.collect()]


def _partition(run_key: str) -> str:
    return f"PARTITION (run_key = '{run_key}')"


def location_of(spark: SparkSession, table: str) -> str | None:
    """Return the folder of a catalog's table, or None for a view."""
    location = details_of(spark, table).get("Location")
    if location and spark.version.startswith("3."):
        # Before version 4, Spark gives it percent-encoded (SPARK-51307).
        return unquote(location)
    return location
