"""The places that hold result tables. Each can replace one run's rows without touching others."""

from __future__ import annotations

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, get_args
from urllib.parse import unquote

from pyspark.sql import DataFrame, DataFrameWriter, SparkSession
from pyspark.sql import functions as F

from spark_clustereval.errors import InputError
from spark_clustereval.options import Format
from spark_clustereval.runs.redaction import without_credentials
from spark_clustereval.runs.tables import columns_of, ddl_of, known_ddls
from spark_clustereval.spark.catalog import (
    details_of,
    drop_table,
    provider_of,
    quoted_name,
    tables_named,
)
from spark_clustereval.spark.errors import explained, is_bad_input
from spark_clustereval.spark.folders import files_under, folders_named, is_delta, literal_path
from spark_clustereval.spark.staging import FolderStaging, SchemaStaging, Staging

FORMATS = get_args(Format)
# What a job stages has this name, followed by the run's key and a name for the job's attempt.
_STAGED = "clustereval_run_"
RUN_KEY = "r[0-9a-f]{32}"
# No run has this key, and its folder sorts before all others.
_FIRST_KEY = "r" + "0" * 32
_S3 = ("s3", "s3a", "s3n")
_FOR_ONE_DRIVER = ("S3SingleDriverLogStore", "HDFSLogStore", "LocalLogStore")


class Destination(ABC):
    def __init__(self, spark: SparkSession, place: str, format: str) -> None:
        self.spark, self.place, self.format = spark, place, format
        # The output as the user named it, for messages.
        self.flag = place

    @abstractmethod
    def exists(self, table: str) -> bool:
        """Tell whether the table exists, and raise an InputError if something else has its name."""

    def has_own(self, table: str) -> bool:
        """Tell whether the table exists and is one of these jobs'."""
        try:
            return self.exists(table)
        except Exception as error:
            # `runs` is never optional. Another table may be someone else's, and closed to us.
            if table != "runs" and (isinstance(error, InputError) or is_bad_input(error)):
                return False
            raise

    def lacks(self, table: str, column: str) -> bool:
        return column not in self.read(table).columns

    @abstractmethod
    def add_column(self, table: str, column: str) -> None:
        """Give a table a column of today's format, in one step that rewrites no row."""

    def delta_location(self) -> str | None:
        """Return where the tables are, if they are Delta tables."""
        return self.place if self.format == "delta" else None

    @abstractmethod
    def read(self, table: str) -> DataFrame: ...

    @abstractmethod
    def write(self, table: str, rows: DataFrame, run_key: str, replace: bool) -> None: ...

    @abstractmethod
    def staging(self, name: str) -> Staging:
        """Return a place for temporary tables, whose name begins with a run's key."""

    @abstractmethod
    def staged_names(self) -> set[str]:
        """Return the names of the staging places that exist."""

    def staged_keys(self) -> set[str]:
        return {name[: len(_FIRST_KEY)] for name in self.staged_names()}

    def _require_ours(self, table: str, name: str, df: DataFrame) -> None:
        if ", ".join(f"{column} {kind}" for column, kind in df.dtypes) not in known_ddls(table):
            raise _foreign(name, "has other columns")


def _foreign(name: str, sign: str) -> InputError:
    return InputError(f"{name} is not a table of these jobs: it {sign}. Choose another output.")


def _staged_in(names: set[str]) -> set[str]:
    return set(re.findall(f"{_STAGED}({RUN_KEY}[0-9a-f]*)", " ".join(names)))


def _add_column(spark: SparkSession, name: str, table: str, column: str, placed: bool) -> None:
    columns = columns_of(table)
    position = f"AFTER `{list(columns)[list(columns).index(column) - 1]}`" if placed else ""
    spark.sql(f"ALTER TABLE {name} ADD COLUMNS (`{column}` {columns[column]} {position})")


def _read_partitions(spark: SparkSession, table: str, folder: str) -> DataFrame:
    # Another run may be replacing its own files meanwhile.
    reader = spark.read.schema(ddl_of(table)).option("ignoreMissingFiles", True)
    return reader.parquet(literal_path(folder))


def _write_partition(rows: DataFrame, folder: str, run_key: str, replace: bool) -> None:
    # Writing the one subfolder gives each run a staging folder of its own, too.
    writer = rows.drop("run_key").write.mode("overwrite" if replace else "append")
    writer.parquet(f"{folder}/run_key={run_key}")


class Folder(Destination):
    def staging(self, name: str) -> Staging:
        return FolderStaging(self.spark, self.place, _STAGED + name)

    def staged_names(self) -> set[str]:
        return _staged_in(folders_named(self.spark, self.place, f"_{_STAGED}"))


class ParquetFolder(Folder):
    def exists(self, table: str) -> bool:
        files = files_under(self.spark, literal_path(f"{self.place}/{table}"))
        for file in files:
            if not re.search(rf"/{table}/run_key={RUN_KEY}/[^/]+\.parquet$", file):
                raise _foreign(f"{self.place}/{table}", f"holds {file}")
        if files and is_delta(self.spark, literal_path(f"{self.place}/{table}")):
            raise InputError(f"{self.place}/{table} is a Delta table. Set --output-format delta.")
        return bool(files)

    def read(self, table: str) -> DataFrame:
        return _read_partitions(self.spark, table, f"{self.place}/{table}")

    def write(self, table: str, rows: DataFrame, run_key: str, replace: bool) -> None:
        _write_partition(rows, f"{self.place}/{table}", run_key, replace)

    def lacks(self, table: str, column: str) -> bool:
        first = literal_path(f"{self.place}/{table}/run_key={_FIRST_KEY}")
        if not files_under(self.spark, first):
            return True
        return column not in self.spark.read.parquet(first).columns

    def add_column(self, table: str, column: str) -> None:
        # Spark and pyarrow take a folder's columns from its first file, which this one will be.
        no_rows = self.spark.createDataFrame([], ddl_of(table)).coalesce(1)
        self.write(table, no_rows, _FIRST_KEY, replace=True)


class DeltaFolder(Folder):
    def exists(self, table: str) -> bool:
        path = f"{self.place}/{table}"
        files = files_under(self.spark, literal_path(path))
        if is_delta(self.spark, literal_path(path)):
            self._require_ours(table, path, self.read(table))
            return True
        if files:
            raise _foreign(path, f"holds {files[0]}, and is no Delta table")
        return False

    def read(self, table: str) -> DataFrame:
        return self.spark.read.format("delta").load(f"{self.place}/{table}")

    def add_column(self, table: str, column: str) -> None:
        path = f"{self.place}/{table}"
        if not re.match(r"/|\w+:/", path):
            # SQL names a Delta table only by an absolute path.
            literal = re.sub(r"(['\\])", r"\\\1", path)
            path = self.spark.sql(f"DESCRIBE DETAIL '{literal}'").collect()[0].location
        _add_column(self.spark, f"delta.`{path.replace('`', '``')}`", table, column, placed=True)

    def write(self, table: str, rows: DataFrame, run_key: str, replace: bool) -> None:
        def writer(frame: DataFrame) -> DataFrameWriter:
            return frame.write.format("delta").partitionBy("run_key")

        path = f"{self.place}/{table}"
        # Created empty first, so that no data file is ever there without its log.
        writer(rows.limit(0)).mode("ignore" if replace else "append").save(path)
        if replace:
            writer(rows).option("replaceWhere", f"run_key = '{run_key}'").save(
                path, mode="overwrite"
            )


class CatalogSchema(Destination):
    def __init__(self, spark: SparkSession, place: str, format: str | None) -> None:
        schema = quoted_name(place)
        if schema is None:
            raise InputError(f"--output-schema must be SCHEMA or CATALOG.SCHEMA; got {place!r}.")
        # Databricks' catalog takes no managed Parquet table.
        usual = "delta" if "DATABRICKS_RUNTIME_VERSION" in os.environ else "parquet"
        super().__init__(spark, schema, format or usual)
        self._format_is_open = format is None

    def exists(self, table: str) -> bool:
        name = f"{self.place}.{table}"
        if not self.spark.catalog.tableExists(name):
            return False
        self._require_ours(table, name, self.spark.table(name))
        self._accept(name, provider_of(self.spark, name))
        return True

    def _accept(self, name: str, provider: str) -> None:
        """Take the format of the first table that is seen, unless one was asked for."""
        if self._format_is_open and provider in FORMATS:
            self.format, self._format_is_open = provider, False
        if provider != self.format:
            raise InputError(
                f"{name} is a table of the format {provider or 'of a view or of Hive'}, not "
                f"{self.format}. Set --output-format."
            )

    def read(self, table: str) -> DataFrame:
        name = f"{self.place}.{table}"
        if self.format == "parquet":
            # The session remembers a table's files, and serverless compute cannot refresh them.
            return _read_partitions(self.spark, table, self._location(name))
        return self.spark.table(name)

    def write(self, table: str, rows: DataFrame, run_key: str, replace: bool) -> None:
        name = f"{self.place}.{table}"
        if not self.spark.catalog.tableExists(name):
            self._create(table, name)
        if self.format == "parquet":
            _write_partition(rows, self._location(name), run_key, replace)
            self.spark.sql(
                f"ALTER TABLE {name} ADD IF NOT EXISTS PARTITION (run_key = '{run_key}')"
            )
        elif replace:
            rows.writeTo(name).overwrite(F.col("run_key") == run_key)
        else:
            rows.writeTo(name).append()

    def _create(self, table: str, name: str) -> None:
        columns = ", ".join("`{}` {}".format(*field.split()) for field in ddl_of(table).split(","))
        layout = f"USING {self.format} PARTITIONED BY (run_key)"
        self.spark.sql(f"CREATE TABLE IF NOT EXISTS {name} ({columns}) {layout}")
        try:
            # An Iceberg catalog answers "USING parquet" with an Iceberg table.
            self._accept(name, provider_of(self.spark, name))
        except InputError:
            if self.spark.table(name).isEmpty():
                drop_table(self.spark, name)
            raise

    def _location(self, name: str) -> str:
        return location_of(self.spark, name) or ""

    def lacks(self, table: str, column: str) -> bool:
        return column not in self.spark.table(f"{self.place}.{table}").columns

    def add_column(self, table: str, column: str) -> None:
        # A Parquet table takes no position, and keeps its partition column last by itself.
        _add_column(self.spark, f"{self.place}.{table}", table, column, self.format != "parquet")

    def delta_location(self) -> str | None:
        # Finding `runs` also settles a format that was left open.
        has_runs = self.exists("runs")
        if self.format != "delta":
            return None
        if has_runs:
            return self._location(f"{self.place}.runs")
        details = self.spark.sql(f"DESCRIBE SCHEMA {self.place}").collect()
        return next((row[1] for row in details if row[0] == "Location"), None)

    def staging(self, name: str) -> Staging:
        return SchemaStaging(self.spark, self.place, _STAGED + name)

    def staged_names(self) -> set[str]:
        return _staged_in(tables_named(self.spark, self.place, _STAGED))


def location_of(spark: SparkSession, table: str) -> str | None:
    location = details_of(spark, table).get("Location")
    # Before version 4, Spark gives it percent-encoded (SPARK-51307).
    return unquote(location) if location and spark.version.startswith("3.") else location


def destination_of(
    spark: SparkSession, folder: str | None, schema: str | None, format: str | None = None
) -> Destination:
    """Return the folder or the schema. Without a format, it keeps the one that its tables have."""
    if not folder:
        return CatalogSchema(spark, str(schema), format)
    if format == "iceberg":
        raise InputError("Iceberg tables need a catalog. Give --output-schema, not --output.")
    folder = folder.rstrip("/")
    if format is None and is_delta(spark, literal_path(f"{folder}/runs")):
        format = "delta"
    return (DeltaFolder if format == "delta" else ParquetFolder)(spark, folder, format or "parquet")


def open_destination(spark: SparkSession, options: Mapping[str, Any], action: str) -> Destination:
    """Return the output that a run's options name. `action` says what for, in an error."""
    folder, schema = options["output"], options["output_schema"]
    flag = f"--output {without_credentials(folder)}" if folder else f"--output-schema {schema}"
    with explained(f"Cannot {action} {flag}"):
        destination = destination_of(spark, folder, schema, options.get("output_format"))
    destination.flag = flag
    return destination


def require_safe_commits(destination: Destination, single_writer: bool) -> None:
    """Open-source Delta orders the commits to S3 only within one driver, unless told otherwise."""
    if single_writer or "DATABRICKS_RUNTIME_VERSION" in os.environ:
        return
    scheme = (destination.delta_location() or "").partition(":")[0].lower()
    if scheme not in _S3:
        return
    settings = f"spark.delta.logStore.{scheme}.impl", "spark.delta.logStore.class"
    stores = (destination.spark.conf.get(setting, None) for setting in settings)
    if not any(store and not store.endswith(_FOR_ONE_DRIVER) for store in stores):
        raise InputError(
            "Delta on S3 can lose a run if two jobs write to this output at once. If only one "
            f"ever does at a time, give --single-writer. Otherwise set {settings[0]} to "
            "io.delta.storage.S3DynamoDBLogStore."
        )
