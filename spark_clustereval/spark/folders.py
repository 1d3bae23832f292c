"""Listing and removing folders on any file system that Spark reaches."""

from __future__ import annotations

import re
from typing import Any
from urllib.parse import unquote

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession

from spark_clustereval.spark.errors import has_kind

# A reader with these options fails at a lost or damaged file, whatever the session would skip.
STRICT = {"ignoreMissingFiles": "false", "ignoreCorruptFiles": "false"}


def literal_path(path: str) -> str:
    """Escape a path, which Spark would otherwise read as a glob."""
    return re.sub(r"([*?\[\]{}\\])", r"\\\1", path)


def listing_of(spark: SparkSession, *paths: str) -> DataFrame:
    """Return a row for each file under the paths, unless a dot or underscore begins its name."""
    reader = spark.read.format("binaryFile")
    return reader.options(recursiveFileLookup=True, ignoreMissingFiles=True).load(list(paths))


def files_under(spark: SparkSession, path: str) -> list[str]:
    """Name the files of `listing_of`. A path that does not exist has none."""
    try:
        # Twice, because Spark 4 logs a long stack trace about a single path that is missing.
        return [unquote(file) for file in listing_of(spark, path, path).inputFiles()]
    except AnalysisException:
        return []


def files_inside(spark: SparkSession, path: str, name: str) -> list[str]:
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


def is_delta(spark: SparkSession, path: str) -> bool:
    return bool(files_inside(spark, path, "_delta_log"))


def is_connect(spark: SparkSession) -> bool:
    return vars(spark).get("_jvm") is None


def _on_hadoop(spark: Any, path: str) -> tuple[Any, Any]:
    """Return Hadoop's own file system and path, for what the DataFrame API cannot do."""
    found = spark._jvm.org.apache.hadoop.fs.Path(path)
    return found.getFileSystem(spark._jsparkSession.sessionState().newHadoopConf()), found


def working_folder(spark: SparkSession) -> str | None:
    """Return the URI at which Spark's relative paths start. Spark Connect does not tell it."""
    return None if is_connect(spark) else _on_hadoop(spark, ".")[0].getWorkingDirectory().toString()


def folders_named(spark: SparkSession, parent: str, prefix: str) -> set[str]:
    """Return the names in a folder that begin with the prefix, which is a word."""
    pattern = f"{literal_path(parent)}/{prefix}*"
    if is_connect(spark):
        return set(re.findall(rf"/({prefix}\w*)/", " ".join(files_under(spark, pattern))))
    system, path = _on_hadoop(spark, pattern)
    return {status.getPath().getName() for status in system.globStatus(path) or ()}


def remove_folder(spark: SparkSession, folder: str) -> None:
    """Delete a folder with all that it holds. Spark Connect can only empty it."""
    if is_connect(spark):
        # A partitioned write of no rows makes no data file.
        writer = spark.range(0, 0, 1, 1).selectExpr("id", "id AS part").write.partitionBy("part")
        writer.option("partitionOverwriteMode", "static").parquet(folder, mode="overwrite")
    else:
        system, path = _on_hadoop(spark, folder)
        system.delete(path, True)
