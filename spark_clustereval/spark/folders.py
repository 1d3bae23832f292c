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
# These stores list one folder at little cost.
_LISTED_BY_FOLDER = ("file", "hdfs", "viewfs")
# These stores list a whole tree in one request.
_LISTED_AT_ONCE = ("s3", "s3a", "gs")


def literal_path(path: str) -> str:
    """Escape a path, which Spark would otherwise read as a glob."""
    return re.sub(r"([*?\[\]{}\\])", r"\\\1", path)


def listing_of(spark: SparkSession, *paths: str) -> DataFrame:
    """Return a row for each file under the paths, unless a dot or underscore begins its name."""
    reader = spark.read.format("binaryFile")
    return reader.options(recursiveFileLookup=True, ignoreMissingFiles=True).load(list(paths))


def files_under(spark: SparkSession, path: str, *others: str) -> list[str]:
    """Return the URIs of the files under the paths or globs, or none if any path does not exist.

    Spark hides a file whose name begins with a dot or an underscore.
    """
    # Spark takes many times as long to report a missing path, by an exception.
    if not others and is_absent(spark, path):
        return []
    try:
        # Twice, because Spark 4 logs a long stack trace about a single path that is missing.
        paths = [path, *others] if others else [path, path]
        return [unquote(file) for file in listing_of(spark, *paths).inputFiles()]
    except AnalysisException:
        return []


def files_inside(spark: SparkSession, path: str, name: str) -> list[str]:
    """Return the files under `path/name`, where `name` may be a glob. A file has none inside."""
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
    """Tell whether the path is the folder of a Delta table."""
    # A long log takes long to list, and has a checkpoint.
    if is_absent(spark, f"{path.rstrip('/')}/_delta_log/_last_checkpoint") is False:
        return True
    return bool(files_inside(spark, path, "_delta_log"))


def is_connect(spark: SparkSession) -> bool:
    """Tell whether the session goes through Spark Connect, and so cannot call into Java."""
    return vars(spark).get("_jvm") is None


def _java(spark: Any, name: str) -> Any:
    """Return the Java class of this full name."""
    # In one step, because Java would search its jars for each part of the name.
    return getattr(spark._jvm, name)


def is_absent(spark: SparkSession, pattern: str) -> bool | None:
    """Tell whether a path or glob matches nothing. Return None if Hadoop cannot be asked."""
    return _through_hadoop(spark, pattern, lambda system, path: not system.globStatus(path))


def _through_hadoop(spark: Any, path: str, action: Callable[[Any, Any], Answer]) -> Answer | None:
    """Return what `action` gives for Hadoop's FileSystem and Path objects, or None on any failure.

    Spark Connect has no such objects, and in Unity Catalog only Spark's readers and writers get
    credentials. After None, the caller uses a reader or writer, which raises any real error again.
    """
    if is_connect(spark):
        return None
    try:
        hadoop_path = _java(spark, "org.apache.hadoop.fs.Path")(path)
        system = hadoop_path.getFileSystem(spark._jsparkSession.sessionState().newHadoopConf())
        return action(system, hadoop_path)
    except Exception as error:
        log.debug("Hadoop's file system cannot be used: %s", type(error).__name__)
        return None


def working_folder(spark: SparkSession) -> str | None:
    """Return the URI at which Spark's relative paths start, or None under Spark Connect."""
    return _through_hadoop(spark, ".", lambda system, _: system.getWorkingDirectory().toString())


def _matches(spark: Any, pattern: str) -> str | None:
    """Return a glob's matches as the text "{uri,uri}", or None if Hadoop cannot be asked.

    They come as one text because each call into Java takes time.
    """

    def listed(system: Any, path: Any) -> str:
        paths = _java(spark, "org.apache.hadoop.fs.FileUtil").stat2Paths(system.globStatus(path))
        # Py4J passes an array only to a method that takes any object.
        return str(_java(spark, "org.apache.commons.lang3.ArrayUtils").toString(paths, "{}"))

    return _through_hadoop(spark, pattern, listed)


def quick_names(spark: SparkSession, parent: str, prefix: str = "") -> set[str] | None:
    """Return the names in a folder that begin with `prefix`, from one listing by Hadoop.

    Returns None if Hadoop's file system cannot be used, as under Spark Connect.
    """
    matches = _matches(spark, f"{literal_path(parent)}/{prefix}*")
    if matches is None:
        return None
    uris = matches.removeprefix("{").removesuffix("}")
    if not uris:
        return set()
    # A path may hold commas, so only a comma before the scheme separates two URIs.
    scheme = uris.partition(":")[0]
    return {uri.rpartition("/")[2] for uri in uris.split(f",{scheme}:")}


def folders_named(spark: SparkSession, parent: str, prefix: str) -> set[str]:
    """Return the names of a folder's subfolders that begin with `prefix`, which is one word."""
    names = quick_names(spark, parent, prefix)
    if names is not None:
        return names
    files = files_under(spark, f"{literal_path(parent)}/{prefix}*")
    return set(re.findall(rf"/({prefix}\w*)/", " ".join(files)))


def files_of_subfolders(spark: Any, folder: str) -> str:
    """Return one text with the paths of the files in a folder's subfolders.

    Spark's listing starts a task for each subfolder, so it is the last resort.
    """

    def listed(system: Any, path: Any) -> str | None:
        scheme = system.getUri().getScheme()
        if scheme in _LISTED_BY_FOLDER:
            return _matches(spark, f"{literal_path(folder)}/*/*")
        if scheme in _LISTED_AT_ONCE:
            iterators = _java(spark, "org.apache.hadoop.util.functional.RemoteIterators")
            return str(iterators.toList(system.listFiles(path, True)).toString())
        return None

    paths = _through_hadoop(spark, folder, listed)
    if paths is None:
        return " ".join(files_under(spark, literal_path(folder)))
    return paths


def remove_folder(spark: SparkSession, folder: str) -> None:
    """Delete a folder with all that it holds. Without Hadoop's file system it is only emptied."""

    def delete(system: Any, path: Any) -> bool:
        return system.delete(path, True) or not system.exists(path)

    if _through_hadoop(spark, folder, delete):
        return
    # A partitioned write of no rows makes no data file.
    writer = spark.range(0, 0, 1, 1).selectExpr("id", "id AS part").write.partitionBy("part")
    writer.option("partitionOverwriteMode", "static").parquet(folder, mode="overwrite")
