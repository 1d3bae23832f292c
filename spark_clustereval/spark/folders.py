"""Listing and removing folders on any file system that Spark reaches."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any, TypeVar
from urllib.parse import unquote

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession

from spark_clustereval.log import log

Answer = TypeVar("Answer")
# A reader with these options fails at a lost or damaged file, whatever the session would skip.
STRICT = {"ignoreMissingFiles": "false", "ignoreCorruptFiles": "false"}
# The first kind of store lists a folder at little cost, and the second a whole tree in one request.
_LISTED_BY_FOLDER = ("file", "hdfs", "viewfs")
_LISTED_AT_ONCE = ("s3", "s3a", "gs")


def literal_path(path: str) -> str:
    """Escape a path, which Spark would otherwise read as a glob."""
    return re.sub(r"([*?\[\]{}\\])", r"\\\1", path)


def listing_of(spark: SparkSession, *paths: str) -> DataFrame:
    """Return a row for each file under the paths, unless a dot or underscore begins its name."""
    reader = spark.read.format("binaryFile")
    return reader.options(recursiveFileLookup=True, ignoreMissingFiles=True).load(list(paths))


def files_under(spark: SparkSession, path: str, *others: str) -> list[str]:
    """Name the files of `listing_of`. If a path does not exist, there are none."""
    # Spark takes many times as long to say that, by an exception.
    if not others and is_absent(spark, path):
        return []
    try:
        # Twice, because Spark 4 logs a long stack trace about a single path that is missing.
        paths = [path, *others] if others else [path, path]
        return [unquote(file) for file in listing_of(spark, *paths).inputFiles()]
    except AnalysisException:
        return []


def files_inside(spark: SparkSession, path: str, name: str) -> list[str]:
    path = path.rstrip("/")
    try:
        return files_under(spark, f"{path}/{name}")
    except Exception:
        # HDFS answers a path below a file with "permission denied", and so does an object store
        # that grants the one file alone. For a folder, the error is meant.
        names = [file.rpartition("/")[2] for file in files_under(spark, path)]
        if names != [path.rpartition("/")[2]]:
            raise
        return []


def is_delta(spark: SparkSession, path: str) -> bool:
    # A long log takes long to list, and has a checkpoint.
    if is_absent(spark, f"{path.rstrip('/')}/_delta_log/_last_checkpoint") is False:
        return True
    return bool(files_inside(spark, path, "_delta_log"))


def is_connect(spark: SparkSession) -> bool:
    return vars(spark).get("_jvm") is None


def _java(spark: Any, name: str) -> Any:
    # In one step, because Java would search its jars for each part of the name.
    return getattr(spark._jvm, name)


def is_absent(spark: SparkSession, pattern: str) -> bool | None:
    """Tell whether a path or glob matches nothing, if Hadoop's file system can say so."""
    return _through_hadoop(spark, pattern, lambda system, path: not system.globStatus(path))


def _through_hadoop(spark: Any, path: str, action: Callable[[Any, Any], Answer]) -> Answer | None:
    """Call the action with Hadoop's own file system and path, or return None where those fail.

    Spark Connect has none, and in Unity Catalog only Spark's readers and writers get credentials.
    The caller then asks those, which raise the error again if it is a real one.
    """
    if is_connect(spark):
        return None
    try:
        found = _java(spark, "org.apache.hadoop.fs.Path")(path)
        system = found.getFileSystem(spark._jsparkSession.sessionState().newHadoopConf())
        return action(system, found)
    except Exception as error:
        log.debug("Hadoop's file system cannot be used: %s", type(error).__name__)
        return None


def working_folder(spark: SparkSession) -> str | None:
    """Return the URI at which Spark's relative paths start. Spark Connect does not tell it."""
    return _through_hadoop(spark, ".", lambda system, _: system.getWorkingDirectory().toString())


def _matches(spark: Any, pattern: str) -> str | None:
    """Return the paths of a glob as one text, since each call into Java takes time."""

    def listed(system: Any, path: Any) -> str:
        paths = _java(spark, "org.apache.hadoop.fs.FileUtil").stat2Paths(system.globStatus(path))
        # Py4J passes an array only to a method that takes any object.
        return str(_java(spark, "org.apache.commons.lang3.ArrayUtils").toString(paths, "{}"))

    return _through_hadoop(spark, pattern, listed)


def quick_names(spark: SparkSession, parent: str, prefix: str = "") -> set[str] | None:
    """Return the names in a folder that begin with the prefix, if one listing can tell them."""
    if (paths := _matches(spark, f"{literal_path(parent)}/{prefix}*")) is None or not paths[2:]:
        return None if paths is None else set()
    # Every path begins with the folder's own, in which any character may stand.
    scheme = paths[1:].partition(":")[0]
    return {path.rpartition("/")[2] for path in paths[1:-1].split(f",{scheme}:")}


def folders_named(spark: SparkSession, parent: str, prefix: str) -> set[str]:
    """Return the names in a folder that begin with the prefix, which is a word."""
    if (names := quick_names(spark, parent, prefix)) is not None:
        return names
    files = files_under(spark, f"{literal_path(parent)}/{prefix}*")
    return set(re.findall(rf"/({prefix}\w*)/", " ".join(files)))


def files_of_subfolders(spark: Any, folder: str) -> str:
    """Return one text with the paths of the files in a folder's subfolders.

    Spark's own listing starts a task for each subfolder, so it comes last.
    """

    def listed(system: Any, path: Any) -> str | None:
        scheme = system.getUri().getScheme()
        if scheme in _LISTED_BY_FOLDER:
            return _matches(spark, f"{literal_path(folder)}/*/*")
        if scheme in _LISTED_AT_ONCE:
            iterators = _java(spark, "org.apache.hadoop.util.functional.RemoteIterators")
            return str(iterators.toList(system.listFiles(path, True)).toString())
        return None

    found = _through_hadoop(spark, folder, listed)
    return " ".join(files_under(spark, literal_path(folder))) if found is None else found


def remove_folder(spark: SparkSession, folder: str) -> None:
    """Delete a folder with all that it holds. Without Hadoop's file system it is only emptied."""
    if _through_hadoop(
        spark, folder, lambda fs, path: fs.delete(path, True) or not fs.exists(path)
    ):
        return
    # A partitioned write of no rows makes no data file.
    writer = spark.range(0, 0, 1, 1).selectExpr("id", "id AS part").write.partitionBy("part")
    writer.option("partitionOverwriteMode", "static").parquet(folder, mode="overwrite")
