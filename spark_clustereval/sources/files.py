"""The files of an input, as they were when the job started."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any, NamedTuple
from urllib.parse import unquote

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import types as T

from spark_clustereval.sources.source import resolved
from spark_clustereval.spark.folders import STRICT, is_connect, listing_of, literal_path


class Stamp(NamedTuple):
    """A file's size and time of modification, which tell whether it has been rewritten."""

    size: int
    modified_micros: int


class Files:
    """The files that a path or glob matches now. It reads them, and notices if they change."""

    def __init__(self, spark: SparkSession, path: str) -> None:
        self.spark = spark
        self._path = path
        listing = spark.read.format("binaryFile").load(path)
        self.names = sorted(map(one_spelling, listing.inputFiles()))
        # The columns that folder names such as country=fr hold. They follow the listing's four.
        self.partitions = listing.columns[4:]
        # Whether files that are added later would be read.
        self._open_ended = False
        self._stamps = stamps_under(spark, path)

    def load(self, format: str, schema: T.StructType | None = None, **options: Any) -> DataFrame:
        """Read the files in a format, with Spark's reader options.

        A classic session lists a path once. Spark Connect lists it for every query, so there the
        files are named one by one where that is possible.
        """
        paths = [self._path]
        if is_connect(self.spark):
            # Files that are named one by one get their partition columns only from a base path,
            # which cannot be a glob.
            is_glob = re.search(r"[*?\[{\\]", self._path) is not None
            self._open_ended = bool(self.partitions) and is_glob
            if not self._open_ended:
                paths = [literal_path(name) for name in self.names]
                if self.partitions:
                    options["basePath"] = self._path
        return resolved(self.spark.read.load(paths, format, schema, **STRICT, **options))

    def change(self) -> str | None:
        """Return a phrase such as "<file> was rewritten" if a file changed since it was listed.

        Otherwise return None. An added file counts only if the job's queries could have read it.
        """
        before = self._stamps
        now = stamps_under(self.spark, self._path)
        names = sorted(before.keys() | now.keys()) if self._open_ended else self.names
        for name in names:
            if before.get(name) == now.get(name):
                continue
            if name not in before:
                return f"{name} was added"
            if name not in now:
                return f"{name} was removed"
            return f"{name} was rewritten"
        return None


def stamps_under(spark: SparkSession, *paths: str) -> dict[str, Stamp]:
    """Return the size and modification time of each file under the paths, by the file's URI.

    If any of the paths does not exist, the result is empty.
    """
    try:
        stamps = listing_of(spark, *paths).selectExpr(
            "_metadata.file_path", "length", "unix_micros(modificationTime)"
        )
        return {one_spelling(name): Stamp(size, time) for name, size, time in stamps.collect()}
    except AnalysisException:
        return {}


def one_spelling(uri: str, quoted: bool = True) -> str:
    """Spell a file's URI in one way, since Spark's listings differ in slashes and escapes.

    `quoted` says whether the URI has escapes such as %20, which are then decoded.
    """
    if quoted:
        uri = unquote(uri)
    return re.sub("^file:/+", "file:///", uri)


def union_by_name(frames: Sequence[DataFrame]) -> DataFrame:
    """Stack the tables of several files. A column that a file lacks is null in that file's rows."""
    df, *others = frames
    for other in others:
        df = df.unionByName(other, allowMissingColumns=True)
    return df
