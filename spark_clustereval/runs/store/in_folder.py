"""An output that is a folder, with a subfolder of Parquet files or a Delta table for each table."""

from __future__ import annotations

import re
from collections.abc import Collection

from pyspark.sql import DataFrame

from spark_clustereval.errors import InputError, option_text
from spark_clustereval.runs.store.destinations import (
    STAGING_PREFIX,
    Destination,
    add_column_by_sql,
    among,
    foreign_table,
    require_result_columns,
    without_collations,
)
from spark_clustereval.runs.store.keys import FIRST_KEY, RUN_KEY
from spark_clustereval.runs.store.partitions import (
    no_rows,
    read_partitions,
    remove_partitions,
    write_partition,
)
from spark_clustereval.runs.store.tables import SCHEMAS
from spark_clustereval.spark.catalog import text_literal
from spark_clustereval.spark.folders import (
    files_under,
    folders_named,
    is_delta,
    literal_path,
    quick_names,
)
from spark_clustereval.spark.staging import FolderStaging, Staging


class Folder(Destination):
    def staging(self, name: str) -> Staging:
        return FolderStaging(self.spark, self.place, STAGING_PREFIX + name)

    def _staged_entries(self) -> set[str]:
        return folders_named(self.spark, self.place, f"_{STAGING_PREFIX}")

    def _possible_tables(self) -> Collection[str]:
        names = quick_names(self.spark, self.place)
        return SCHEMAS if names is None else names

    def _path(self, table: str) -> str:
        return f"{self.place}/{table}"


class ParquetFolder(Folder):
    """Spark and pyarrow take a folder's columns from its first file.

    So a table may have a file without rows under `FIRST_KEY`. That file shows readers the columns
    of today's format, and keeps the table readable when its last run is removed.
    """

    def read(self, table: str) -> DataFrame:
        return read_partitions(self.spark, table, self._path(table))

    def lacks(self, table: str, column: str) -> bool:
        if not self._has_first_file(table):
            return True
        return column not in self.spark.read.parquet(self._first_folder(table)).columns

    def add_column(self, table: str, column: str) -> None:
        self._write(table, no_rows(self.spark, table), FIRST_KEY)

    def _exists(self, table: str) -> bool:
        path = self._path(table)
        entries = [name for name in quick_names(self.spark, path) or () if name[0] not in "._"]
        # Only a folder that does not look like ours has all of its files listed.
        if not (entries and all(re.fullmatch(f"run_key={RUN_KEY}", name) for name in entries)):
            entries = files_under(self.spark, literal_path(path))
            for file in entries:
                if not re.search(rf"/{table}/run_key={RUN_KEY}/[^/]+\.parquet$", file):
                    raise foreign_table(path, f"holds {file}")
        if entries and is_delta(self.spark, literal_path(path)):
            raise InputError(
                f"{path} is a Delta table. Set {option_text('output_format', 'delta')}."
            )
        return bool(entries)

    def _parquet_folder(self, table: str) -> str:
        return self._path(table)

    def _write(self, table: str, rows: DataFrame, run_key: str) -> None:
        write_partition(rows, self._path(table), run_key)

    def _remove(self, table: str, run_keys: Collection[str]) -> None:
        would_be_empty = FIRST_KEY not in run_keys and self.keys_in(table) <= set(run_keys)
        if would_be_empty and not self._has_first_file(table):
            self._write(table, no_rows(self.spark, table), FIRST_KEY)
        remove_partitions(self.spark, self._path(table), run_keys)

    def _first_folder(self, table: str) -> str:
        return literal_path(f"{self._path(table)}/run_key={FIRST_KEY}")

    def _has_first_file(self, table: str) -> bool:
        return bool(files_under(self.spark, self._first_folder(table)))


class DeltaFolder(Folder):
    def read(self, table: str) -> DataFrame:
        return without_collations(self.spark.read.format("delta").load(self._path(table)))

    def lacks(self, table: str, column: str) -> bool:
        return column not in self.read(table).columns

    def add_column(self, table: str, column: str) -> None:
        add_column_by_sql(self.spark, self._sql_name(table), table, column, in_position=True)

    def _exists(self, table: str) -> bool:
        path = self._path(table)
        if is_delta(self.spark, literal_path(path)):
            require_result_columns(table, path, self.read(table))
            return True
        if files := files_under(self.spark, literal_path(path)):
            raise foreign_table(path, f"holds {files[0]}, and is no Delta table")
        return False

    def _write(self, table: str, rows: DataFrame, run_key: str) -> None:
        if table not in self._known_to_exist:
            # Created empty first, so that no data file is ever there without its log.
            self._save(table, rows.limit(0), "ignore")
            self._known_to_exist.add(table)
        self._save(table, rows, "append")

    def _save(self, table: str, rows: DataFrame, mode: str) -> None:
        rows.write.format("delta").partitionBy("run_key").save(self._path(table), mode=mode)

    def _remove(self, table: str, run_keys: Collection[str]) -> None:
        self.spark.sql(f"DELETE FROM {self._sql_name(table)} WHERE {among(run_keys)}")

    def _sql_name(self, table: str) -> str:
        path = self._path(table)
        if not re.match(r"/|\w+:/", path):
            # SQL names a Delta table only by an absolute path.
            path = self.spark.sql(f"DESCRIBE DETAIL {text_literal(path)}").collect()[0].location
        return f"delta.`{path.replace('`', '``')}`"
