"""The places that hold result tables. Each can replace one run's rows without touching others."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod

from pyspark.sql import DataFrame, DataFrameWriter, SparkSession
from pyspark.sql import functions as F

from spark_clustereval.app.reading import files_under, is_delta
from spark_clustereval.app.tables import ddl_of
from spark_clustereval.errors import InputError
from spark_clustereval.inputs.staging import literal_path, quoted_schema


class Destination(ABC):
    def __init__(self, spark: SparkSession, place: str, format: str) -> None:
        self.spark, self.place, self.format = spark, place, format

    @abstractmethod
    def exists(self, table: str) -> bool:
        """Tell whether the table exists, and raise an InputError if something else has its name."""

    @abstractmethod
    def read(self, table: str) -> DataFrame: ...

    @abstractmethod
    def write(self, table: str, rows: DataFrame, run_key: str, replace: bool) -> None: ...

    def _require_ours(self, table: str, name: str) -> None:
        columns = ", ".join(f"{column} {kind}" for column, kind in self.read(table).dtypes)
        if columns != ddl_of(table):
            raise _foreign(name, "has other columns")


def _foreign(name: str, sign: str) -> InputError:
    return InputError(f"{name} is not a table of these jobs: it {sign}. Choose another output.")


def _write_partition(rows: DataFrame, folder: str, run_key: str, replace: bool) -> None:
    # Writing the one subfolder gives each run a staging folder of its own, too.
    writer = rows.drop("run_key").write.mode("overwrite" if replace else "append")
    writer.parquet(f"{folder}/run_key={run_key}")


class ParquetFolder(Destination):
    def exists(self, table: str) -> bool:
        files = files_under(self.spark, literal_path(f"{self.place}/{table}"))
        for file in files:
            if not re.search(rf"/{table}/run_key=r[0-9a-f]{{32}}/[^/]+\.parquet$", file):
                raise _foreign(f"{self.place}/{table}", f"holds {file}")
        if files and is_delta(self.spark, literal_path(f"{self.place}/{table}")):
            raise InputError(f"{self.place}/{table} is a Delta table. Set --output-format delta.")
        return bool(files)

    def read(self, table: str) -> DataFrame:
        # Another run may be replacing its own files meanwhile.
        reader = self.spark.read.schema(ddl_of(table)).option("ignoreMissingFiles", True)
        return reader.parquet(literal_path(f"{self.place}/{table}"))

    def write(self, table: str, rows: DataFrame, run_key: str, replace: bool) -> None:
        _write_partition(rows, f"{self.place}/{table}", run_key, replace)


class DeltaFolder(Destination):
    def exists(self, table: str) -> bool:
        path = f"{self.place}/{table}"
        files = files_under(self.spark, literal_path(path))
        if is_delta(self.spark, literal_path(path)):
            self._require_ours(table, path)
            return True
        if files:
            raise _foreign(path, f"holds {files[0]}, and is no Delta table")
        return False

    def read(self, table: str) -> DataFrame:
        return self.spark.read.format("delta").load(f"{self.place}/{table}")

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
    def __init__(self, spark: SparkSession, place: str, format: str) -> None:
        schema = quoted_schema(place)
        if schema is None:
            raise InputError(f"--output-schema must be SCHEMA or CATALOG.SCHEMA; got {place!r}.")
        super().__init__(spark, schema, format)

    def exists(self, table: str) -> bool:
        name = f"{self.place}.{table}"
        if not self.spark.catalog.tableExists(name):
            return False
        self._require_ours(table, name)
        provider = self._detail(name, "Provider").lower()
        if provider != self.format:
            raise InputError(
                f"{name} is a {provider or 'view or Hive'} table. Set --output-format."
            )
        return True

    def read(self, table: str) -> DataFrame:
        self.spark.catalog.refreshTable(f"{self.place}.{table}")
        return self.spark.table(f"{self.place}.{table}")

    def write(self, table: str, rows: DataFrame, run_key: str, replace: bool) -> None:
        name, sql = f"{self.place}.{table}", self.spark.sql
        columns = ", ".join("`{}` {}".format(*field.split()) for field in ddl_of(table).split(","))
        layout = f"USING {self.format} PARTITIONED BY (run_key)"
        sql(f"CREATE TABLE IF NOT EXISTS {name} ({columns}) {layout}")
        if self.format == "parquet":
            _write_partition(rows, self._detail(name, "Location"), run_key, replace)
            sql(f"ALTER TABLE {name} ADD IF NOT EXISTS PARTITION (run_key = '{run_key}')")
            self.spark.catalog.refreshTable(name)
        elif replace:
            rows.writeTo(name).overwrite(F.col("run_key") == run_key)
        else:
            rows.writeTo(name).append()

    def _detail(self, name: str, key: str) -> str:
        rows = self.spark.sql(f"DESCRIBE TABLE EXTENDED {name}").collect()
        return next((row[1] for row in rows if row[0] == key), "")
