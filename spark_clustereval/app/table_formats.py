"""Telling a Delta or an Iceberg table from a folder of plain files."""

from __future__ import annotations

from pyspark.sql import SparkSession

from spark_clustereval.app.spark_errors import has_kind
from spark_clustereval.inputs.folders import files_under


def is_delta(spark: SparkSession, path: str) -> bool:
    return bool(_files_inside(spark, path, "_delta_log"))


def table_format_at(spark: SparkSession, path: str) -> str | None:
    if is_delta(spark, path):
        return "delta"
    return "iceberg" if _files_inside(spark, path, "metadata/*.metadata.json") else None


def _files_inside(spark: SparkSession, path: str, name: str) -> list[str]:
    path = path.rstrip("/")
    try:
        return files_under(spark, f"{path}/{name}")
    except Exception as error:
        # HDFS answers a path below a file with "permission denied". For a folder, that is meant.
        denied = has_kind(error, "org.apache.hadoop.security.AccessControlException")
        names = [file.rpartition("/")[2] for file in files_under(spark, path)] if denied else []
        if names != [path.rpartition("/")[2]]:
            raise
        return []
