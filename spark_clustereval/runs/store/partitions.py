"""A stored table of plain Parquet files, which has a subfolder for each run."""

from __future__ import annotations

from collections.abc import Collection
from functools import reduce

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession

from spark_clustereval.runs.store.tables import ddl_of
from spark_clustereval.spark.failures import has_kind, unlogged_errors
from spark_clustereval.spark.folders import is_absent, literal_path

# For more folders than this in one scan, Spark starts a task to list each.
_KEYS_A_SCAN = 32
# More runs than this are read with the whole table.
MAX_KEYS = 16 * _KEYS_A_SCAN


def no_rows(spark: SparkSession, table: str) -> DataFrame:
    fields = (field.split() for field in ddl_of(table).split(","))
    return spark.range(0, 0, 1, 1).selectExpr(*(f"CAST(NULL AS {k}) AS `{n}`" for n, k in fields))


def read_partitions(spark: SparkSession, table: str, folder: str, glob: str = "") -> DataFrame:
    # Another run may be replacing its own files meanwhile.
    reader = spark.read.schema(ddl_of(table)).options(ignoreMissingFiles=True, basePath=folder)
    return reader.parquet(literal_path(folder) + glob)


def write_partition(rows: DataFrame, folder: str, run_key: str, replace: bool) -> None:
    # Writing the one subfolder gives each run a staging folder of its own, too.
    writer = rows.drop("run_key").write.mode("overwrite" if replace else "append")
    writer.parquet(f"{folder}/run_key={run_key}")


def read_of_keys(
    spark: SparkSession, table: str, folder: str, run_keys: Collection[str]
) -> DataFrame:
    """Read the subfolders of these runs, as far as they exist."""
    keys = sorted(run_keys)
    parts = []
    for start in range(0, len(keys), _KEYS_A_SCAN):
        glob = f"/run_key={{{','.join(keys[start : start + _KEYS_A_SCAN])}}}"
        if not keys[1:] and is_absent(spark, literal_path(folder) + glob):
            continue
        try:
            with unlogged_errors():
                part = read_partitions(spark, table, folder, glob)
                # Connect looks for the path only now.
                part.inputFiles()
                parts.append(part)
        except AnalysisException as error:
            if not has_kind(error, "PATH_NOT_FOUND"):
                raise
    return reduce(lambda a, b: a.union(b), parts) if parts else no_rows(spark, table)
