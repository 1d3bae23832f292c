"""The places that hold result tables. Each can replace one run's rows without touching others."""

from __future__ import annotations

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from typing import Any, get_args
from urllib.parse import unquote

from pyspark.sql import Column, DataFrame, DataFrameWriter, SparkSession
from pyspark.sql import functions as F

from spark_clustereval.errors import InputError, option_text
from spark_clustereval.options import Format
from spark_clustereval.runs.redaction import without_credentials
from spark_clustereval.runs.store.partitions import (
    MAX_KEYS,
    no_rows,
    read_of_keys,
    read_partitions,
    write_partition,
)
from spark_clustereval.runs.store.tables import SCHEMAS, columns_of, ddl_of, known_ddls
from spark_clustereval.spark.catalog import (
    details_of,
    drop_table,
    provider_of,
    quoted_name,
    tables_named,
    text_literal,
)
from spark_clustereval.spark.failures import explained, is_bad_input
from spark_clustereval.spark.folders import (
    files_of_subfolders,
    files_under,
    folders_named,
    is_delta,
    literal_path,
    quick_names,
)
from spark_clustereval.spark.staging import FolderStaging, SchemaStaging, Staging

FORMATS = get_args(Format)
# What a job stages has this name, followed by the run's key and a name for the job's attempt.
_STAGED = "clustereval_run_"
RUN_KEY = "r[0-9a-f]{32}"
# No run has this key, and its folder sorts before all others.
FIRST_KEY = "r" + "0" * 32
_S3 = ("s3", "s3a", "s3n")
_FOR_ONE_DRIVER = ("S3SingleDriverLogStore", "HDFSLogStore", "LocalLogStore")


class Destination(ABC):
    def __init__(self, spark: SparkSession, place: str, format: str) -> None:
        self.spark = spark
        self.place = place
        self.format = format
        # The output as the user named it, for messages.
        self.title = place
        self._found: set[str] = set()

    def exists(self, table: str) -> bool:
        """Tell whether the table exists, and raise an InputError if something else has its name."""
        if table not in self._found and self._exists(table):
            self._found.add(table)
        return table in self._found

    @abstractmethod
    def _exists(self, table: str) -> bool: ...

    @abstractmethod
    def names(self) -> Collection[str]:
        """Return names among which those of all the tables are, without opening any."""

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

    def rows_of(self, table: str, run_keys: Collection[str]) -> DataFrame:
        """Return the rows of some runs, without opening the files of any other."""
        few = len(run_keys) <= MAX_KEYS
        if not (run_keys and (self._may_hold(table) if few else self.exists(table))):
            return no_rows(self.spark, table)
        if few and (folder := self._parquet_folder(table)) is not None:
            return read_of_keys(self.spark, table, folder, run_keys)
        return self.read(table).where(_among(run_keys))

    def _may_hold(self, table: str) -> bool:
        return self.exists(table)

    def files_of_runs(self) -> str | None:
        """Return one text with the paths of the live files of `runs`, if those can be listed."""
        if (folder := self._parquet_folder("runs")) is not None:
            return files_of_subfolders(self.spark, folder)
        try:
            files = self._live_files("runs")
        except Exception:
            # A catalog may keep the paths to itself, and refuses in its own way.
            return None
        # Under Delta's column mapping, a file's path does not tell its run.
        return " ".join(files) if all("/run_key=" in file for file in files) else None

    def _live_files(self, table: str) -> list[str]:
        return self.read(table).inputFiles()

    def _parquet_folder(self, table: str) -> str | None:
        """Return the table's folder, if it is of plain Parquet files that no log lists."""
        return None

    @abstractmethod
    def write(self, table: str, rows: DataFrame, run_key: str, replace: bool) -> None: ...

    @abstractmethod
    def staging(self, name: str) -> Staging:
        """Return a place for temporary tables, whose name begins with a run's key."""

    @abstractmethod
    def staged_names(self) -> set[str]:
        """Return the names of the staging places that exist."""

    def staged_keys(self) -> set[str]:
        return {name[: len(FIRST_KEY)] for name in self.staged_names()}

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


def _among(run_keys: Collection[str]) -> Column:
    # As one text, because `isin` calls Java once for each value.
    return F.expr(f"run_key IN ({', '.join(map(text_literal, run_keys))})")


class Folder(Destination):
    def names(self) -> Collection[str]:
        found = quick_names(self.spark, self.place)
        return SCHEMAS if found is None else found

    def staging(self, name: str) -> Staging:
        return FolderStaging(self.spark, self.place, _STAGED + name)

    def staged_names(self) -> set[str]:
        return _staged_in(folders_named(self.spark, self.place, f"_{_STAGED}"))


class ParquetFolder(Folder):
    def _exists(self, table: str) -> bool:
        path = f"{self.place}/{table}"
        found: Collection[str] = [
            n for n in quick_names(self.spark, path) or () if n[0] not in "._"
        ]
        # Only a folder that does not look like ours has all of its files listed.
        if not (found and all(re.fullmatch(f"run_key={RUN_KEY}", name) for name in found)):
            found = files_under(self.spark, literal_path(path))
            for file in found:
                if not re.search(rf"/{table}/run_key={RUN_KEY}/[^/]+\.parquet$", file):
                    raise _foreign(path, f"holds {file}")
        if found and is_delta(self.spark, literal_path(path)):
            raise InputError(
                f"{path} is a Delta table. Set {option_text('output_format', 'delta')}."
            )
        return bool(found)

    def _may_hold(self, table: str) -> bool:
        # Looking for the runs' own subfolders tells that, without listing all the others.
        return True

    def _parquet_folder(self, table: str) -> str:
        return f"{self.place}/{table}"

    def read(self, table: str) -> DataFrame:
        return read_partitions(self.spark, table, f"{self.place}/{table}")

    def write(self, table: str, rows: DataFrame, run_key: str, replace: bool) -> None:
        write_partition(rows, f"{self.place}/{table}", run_key, replace)

    def lacks(self, table: str, column: str) -> bool:
        first = literal_path(f"{self.place}/{table}/run_key={FIRST_KEY}")
        if not files_under(self.spark, first):
            return True
        return column not in self.spark.read.parquet(first).columns

    def add_column(self, table: str, column: str) -> None:
        # Spark and pyarrow take a folder's columns from its first file, which this one will be.
        self.write(table, no_rows(self.spark, table), FIRST_KEY, replace=True)


class DeltaFolder(Folder):
    def _exists(self, table: str) -> bool:
        path = f"{self.place}/{table}"
        if is_delta(self.spark, literal_path(path)):
            self._require_ours(table, path, self.read(table))
            return True
        if files := files_under(self.spark, literal_path(path)):
            raise _foreign(path, f"holds {files[0]}, and is no Delta table")
        return False

    def read(self, table: str) -> DataFrame:
        return self.spark.read.format("delta").load(f"{self.place}/{table}")

    def add_column(self, table: str, column: str) -> None:
        path = f"{self.place}/{table}"
        if not re.match(r"/|\w+:/", path):
            # SQL names a Delta table only by an absolute path.
            path = self.spark.sql(f"DESCRIBE DETAIL {text_literal(path)}").collect()[0].location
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
            raise InputError(
                f"{option_text('schema')} must be SCHEMA or CATALOG.SCHEMA; got {place!r}."
            )
        # Databricks' catalog takes no managed Parquet table.
        usual = "delta" if "DATABRICKS_RUNTIME_VERSION" in os.environ else "parquet"
        super().__init__(spark, schema, format or usual)
        self._format_is_open = format is None
        self._locations: dict[str, str] = {}

    def names(self) -> Collection[str]:
        return tables_named(self.spark, self.place, "")

    def _exists(self, table: str) -> bool:
        name = f"{self.place}.{table}"
        if not self.spark.catalog.tableExists(name):
            return False
        self._require_ours(table, name, self.spark.table(name))
        self._accept(name, provider_of(self.spark, name))
        return True

    def _accept(self, name: str, provider: str) -> None:
        """Take the format of the first table that is seen, unless one was asked for."""
        if self._format_is_open and provider in FORMATS:
            self.format = provider
            self._format_is_open = False
        if provider != self.format:
            raise InputError(
                f"{name} is a table of the format {provider or 'of a view or of Hive'}, not "
                f"{self.format}. Set {option_text('output_format')}."
            )

    def read(self, table: str) -> DataFrame:
        name = f"{self.place}.{table}"
        if self.format == "parquet":
            # The session remembers a table's files, and serverless compute cannot refresh them.
            return read_partitions(self.spark, table, self._location(name))
        return self.spark.table(name)

    def write(self, table: str, rows: DataFrame, run_key: str, replace: bool) -> None:
        name = f"{self.place}.{table}"
        if not self.spark.catalog.tableExists(name):
            self._create(table, name)
        if self.format == "parquet":
            write_partition(rows, self._location(name), run_key, replace)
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
        if name not in self._locations:
            self._locations[name] = location_of(self.spark, name) or ""
        return self._locations[name]

    def _parquet_folder(self, table: str) -> str | None:
        return self._location(f"{self.place}.{table}") if self.format == "parquet" else None

    def _live_files(self, table: str) -> list[str]:
        # The list below is that of the main branch, whichever one the session reads.
        if self.format != "iceberg" or self.spark.conf.get("spark.wap.branch", None):
            return super()._live_files(table)
        files = self.spark.table(f"{self.place}.{table}.files")
        paths = files.selectExpr("concat('/run_key=', partition.run_key, '/', md5(file_path))")
        return [path for (path,) in paths.collect()]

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
        raise InputError(
            f"Iceberg tables need a catalog. Give {option_text('schema')}, not "
            f"{option_text('output')}."
        )
    folder = folder.rstrip("/")
    if format is None and is_delta(spark, literal_path(f"{folder}/runs")):
        format = "delta"
    return (DeltaFolder if format == "delta" else ParquetFolder)(spark, folder, format or "parquet")


def open_destination(spark: SparkSession, options: Mapping[str, Any], action: str) -> Destination:
    """Return the output that a run's options name. `action` says what for, in an error."""
    folder = options["output"]
    schema = options["output_schema"]
    if folder:
        title = option_text("output", without_credentials(folder))
    else:
        title = option_text("schema", schema)
    with explained(f"Cannot {action} {title}"):
        destination = destination_of(spark, folder, schema, options.get("output_format"))
    destination.title = title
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
            "Delta on S3 can lose a run if two jobs write to this output at once. If only one ever "
            f"does at a time, give {option_text('single_writer', True)}. Otherwise set "
            f"{settings[0]} to io.delta.storage.S3DynamoDBLogStore."
        )
