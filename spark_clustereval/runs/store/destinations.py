"""What every output can do: read, add and remove the rows that one run key has in a table."""

from __future__ import annotations

import random
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from spark_clustereval.errors import InputError
from spark_clustereval.runs.store.keys import FIRST_KEY, RUN_KEY
from spark_clustereval.runs.store.partitions import MAX_KEYS, no_rows, partition_keys, read_of_keys
from spark_clustereval.runs.store.tables import SCHEMAS, columns_of, known_ddls
from spark_clustereval.spark.catalog import text_literal
from spark_clustereval.spark.failures import is_bad_input, kinds_of
from spark_clustereval.spark.folders import files_of_subfolders
from spark_clustereval.spark.staging import Staging

# A job's temporary tables have this name, followed by a name that begins with the job's run key.
STAGING_PREFIX = "clustereval_run_"
# Two jobs that create or commit to a table at once conflict, and the loser need only try again.
_CONFLICTS = (
    "Concurrent",
    "CommitFailedException",
    "ProtocolChanged",
    "MetadataChanged",
    "ALREADY_EXISTS",
    "AlreadyExists",
    "DELTA_PATH_EXISTS",
)
_MAX_TRIES = 5


class Destination(ABC):
    """The folder or the catalog schema that holds the result tables."""

    def __init__(self, spark: SparkSession, place: str, format: str) -> None:
        self.spark = spark
        self.place = place
        self.format = format
        # The output as the user named it, for messages.
        self.title = place
        self._known_to_exist: set[str] = set()

    def exists(self, table: str) -> bool:
        """Tell whether the table exists, and raise an InputError if something else has its name."""
        if table not in self._known_to_exist and self._exists(table):
            self._known_to_exist.add(table)
        return table in self._known_to_exist

    def has_result_table(self, table: str) -> bool:
        """Tell whether the table exists as a result table. Someone else's table counts as none."""
        try:
            return self.exists(table)
        except Exception as error:
            # `runs` is never optional. Another table may be someone else's, and closed to us.
            if table != "runs" and (isinstance(error, InputError) or is_bad_input(error)):
                return False
            raise

    def result_tables(self) -> list[str]:
        """Return the result tables that exist."""
        names = self._possible_tables()
        return [table for table in SCHEMAS if table in names and self.has_result_table(table)]

    @abstractmethod
    def read(self, table: str) -> DataFrame:
        """Return all the rows that the table has now, including those of unfinished attempts."""

    def rows_of(self, table: str, run_keys: Collection[str]) -> DataFrame:
        """Return the rows that these run keys have in a table, without opening any other's file."""
        if not run_keys:
            return no_rows(self.spark, table)
        if len(run_keys) <= MAX_KEYS and (folder := self._parquet_folder(table)) is not None:
            return read_of_keys(self.spark, table, folder, run_keys)
        if not self.exists(table):
            return no_rows(self.spark, table)
        return self.read(table).where(among(run_keys))

    def keys_in(self, table: str, prefix: str = "r") -> set[str]:
        """Return the table's run keys that begin with the prefix.

        In a table of plain Parquet files, a key counts if it has a folder, even one without rows.
        """
        if (folder := self._parquet_folder(table)) is not None:
            return partition_keys(self.spark, folder, prefix) - {FIRST_KEY}
        if not self.exists(table):
            return set()
        rows = self.read(table).where(F.col("run_key").startswith(prefix))
        return {row.run_key for row in rows.select("run_key").distinct().collect()} - {FIRST_KEY}

    def files_of_runs(self) -> str | None:
        """Return one text with the paths of the live files of `runs`, if those can be listed."""
        if (folder := self._parquet_folder("runs")) is not None:
            return files_of_subfolders(self.spark, folder)
        try:
            files = self._live_files("runs")
        except Exception:
            # A catalog may keep the paths to itself, and refuses in its own way.
            return None
        if not all("/run_key=" in file for file in files):
            # Under Delta's column mapping, a file's path does not tell its run.
            return None
        return " ".join(files)

    def write(self, table: str, rows: DataFrame, run_key: str) -> None:
        """Store the rows of a run key that has none in this table yet. The table may be new."""
        _retrying_conflicts(lambda: self._write(table, rows, run_key))

    def remove(self, table: str, run_keys: Collection[str]) -> None:
        """Remove the rows that these run keys have in a table that exists."""
        if run_keys:
            _retrying_conflicts(lambda: self._remove(table, run_keys))

    @abstractmethod
    def lacks(self, table: str, column: str) -> bool:
        """Tell whether users who open the table would not see this column."""

    @abstractmethod
    def add_column(self, table: str, column: str) -> None:
        """Give a table a column of today's format, in one step that rewrites no row."""

    def delta_location(self) -> str | None:
        """Return where the tables are, if they are Delta tables."""
        return self.place if self.format == "delta" else None

    @abstractmethod
    def staging(self, name: str) -> Staging:
        """Return a place for temporary tables. Its name must begin with a run key."""

    def staging_names(self) -> set[str]:
        """Return the names of the places for temporary tables that exist in this output."""
        listed = " ".join(self._staged_entries())
        return set(re.findall(f"{STAGING_PREFIX}({RUN_KEY}[0-9a-f]*)", listed))

    @abstractmethod
    def _exists(self, table: str) -> bool: ...

    @abstractmethod
    def _possible_tables(self) -> Collection[str]:
        """Return names that include those of all existing tables, without opening any table."""

    @abstractmethod
    def _write(self, table: str, rows: DataFrame, run_key: str) -> None: ...

    @abstractmethod
    def _remove(self, table: str, run_keys: Collection[str]) -> None: ...

    @abstractmethod
    def _staged_entries(self) -> set[str]:
        """Return the names of the folders or tables in which jobs keep temporary rows."""

    def _live_files(self, table: str) -> list[str]:
        return self.read(table).inputFiles()

    def _parquet_folder(self, table: str) -> str | None:
        """Return the table's folder, if it is of plain Parquet files that no log lists."""
        return None


def among(run_keys: Collection[str]) -> str:
    """Return an SQL condition that selects these keys. `isin` would call Java once for each."""
    return f"run_key IN ({', '.join(map(text_literal, sorted(run_keys)))})"


def without_collations(rows: DataFrame) -> DataFrame:
    """Compare texts exactly, though the table's schema has a default collation that would not."""
    collated = [name for name, kind in rows.dtypes if kind.startswith("string collate")]
    if not collated:
        return rows
    return rows.withColumns({name: F.col(name).cast("string") for name in collated})


def require_result_columns(table: str, name: str, rows: DataFrame) -> None:
    """Refuse the rows of `name` unless they have the columns of this table in some format."""
    columns = [f"{column} {kind.partition(' collate')[0]}" for column, kind in rows.dtypes]
    if ", ".join(columns) not in known_ddls(table):
        raise foreign_table(name, "has other columns")


def foreign_table(name: str, sign: str) -> InputError:
    return InputError(f"{name} is not a table of these jobs: it {sign}. Choose another output.")


def add_column_by_sql(
    spark: SparkSession, name: str, table: str, column: str, *, in_position: bool
) -> None:
    """Add one of `table`'s columns to the catalog's table `name`, at its end or in its position."""
    types = columns_of(table)
    position = ""
    if in_position:
        names = list(types)
        position = f"AFTER `{names[names.index(column) - 1]}`"
    spark.sql(f"ALTER TABLE {name} ADD COLUMNS (`{column}` {types[column]} {position})")


def _retrying_conflicts(change: Callable[[], None]) -> None:
    for tries in range(1, _MAX_TRIES + 1):
        try:
            return change()
        except Exception as error:
            kinds = " ".join([type(error).__name__, *kinds_of(error)])
            is_conflict = any(conflict in kinds for conflict in _CONFLICTS)
            if tries == _MAX_TRIES or not is_conflict:
                raise
            time.sleep(random.uniform(0, tries))
