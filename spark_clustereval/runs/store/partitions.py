"""A stored table of plain Parquet files, which has a subfolder for each run key."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from functools import reduce

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from spark_clustereval.runs.store.keys import RUN_KEY
from spark_clustereval.runs.store.tables import all_columns_of, ddl_of
from spark_clustereval.spark.failures import has_kind, unlogged_errors
from spark_clustereval.spark.folders import folders_named, is_absent, literal_path, remove_folder

# For more folders than this in one scan, Spark starts a task to list each.
_KEYS_A_SCAN = 32
# More runs than this are read with the whole table.
MAX_KEYS = 16 * _KEYS_A_SCAN


def no_rows(spark: SparkSession, table: str) -> DataFrame:
    """Return an empty DataFrame with the table's columns."""
    nulls = [f"CAST(NULL AS {kind}) AS `{name}`" for name, kind in all_columns_of(table).items()]
    return spark.range(0, 0, 1, 1).selectExpr(*nulls)


def read_partitions(
    spark: SparkSession, table: str, folder: str, run_keys: Sequence[str] = ()
) -> DataFrame:
    """Read the whole table, or only the subfolders of these run keys, which must all exist."""
    # Another job may be removing a replaced run meanwhile. But a damaged file must not pass for a
    # run that was never finished, which `repair` would remove.
    reader = spark.read.options(ignoreMissingFiles=True, ignoreCorruptFiles=False, basePath=folder)
    # No glob names the subfolders, because Spark 4 logs a stack trace about each glob.
    paths = [f"{folder}/run_key={key}" for key in run_keys] or [folder]
    return reader.schema(ddl_of(table)).parquet(*map(literal_path, paths))


def write_partition(rows: DataFrame, folder: str, run_key: str) -> None:
    """Write the rows as Parquet files in `<folder>/run_key=<key>/`."""
    # Writing the one subfolder gives each job a temporary folder of its own, too.
    rows.drop("run_key").write.parquet(f"{folder}/run_key={run_key}", mode="overwrite")


def remove_partitions(spark: SparkSession, folder: str, run_keys: Collection[str]) -> None:
    for run_key in sorted(run_keys):
        remove_folder(spark, f"{folder}/run_key={run_key}")


def partition_keys(spark: SparkSession, folder: str, prefix: str) -> set[str]:
    """Return the run keys that begin with the prefix and have a subfolder."""
    names = folders_named(spark, folder, f"run_key={prefix}")
    return set(re.findall(RUN_KEY, " ".join(names)))


def read_of_keys(
    spark: SparkSession, table: str, folder: str, run_keys: Collection[str]
) -> DataFrame:
    """Read the subfolders of these run keys, as far as they exist."""
    keys = sorted(run_keys)
    if len(keys) == 1 and is_absent(spark, literal_path(f"{folder}/run_key={keys[0]}")):
        return no_rows(spark, table)
    while keys:
        try:
            with unlogged_errors():
                return _read_existing(spark, table, folder, keys)
        except AnalysisException as error:
            if not has_kind(error, "PATH_NOT_FOUND"):
                raise
        prefix = keys[0] if len(keys) == 1 else "r"
        present = partition_keys(spark, folder, prefix)
        if present.issuperset(keys):
            # A writer was replacing a subfolder just then, and may be again.
            return read_partitions(spark, table, folder).where(F.col("run_key").isin(keys))
        keys = sorted(present.intersection(keys))
    return no_rows(spark, table)


def _read_existing(spark: SparkSession, table: str, folder: str, keys: Sequence[str]) -> DataFrame:
    parts = []
    for start in range(0, len(keys), _KEYS_A_SCAN):
        part = read_partitions(spark, table, folder, keys[start : start + _KEYS_A_SCAN])
        # Connect looks for the paths only now.
        part.inputFiles()
        parts.append(part)
    return reduce(lambda first, second: first.union(second), parts)
