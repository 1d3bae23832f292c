"""The files of an input, as they were when the job started."""

from __future__ import annotations

import re
from typing import Any
from urllib.parse import unquote

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import types as T

from spark_clustereval.sources.source import resolved
from spark_clustereval.spark.folders import STRICT, is_connect, listing_of, literal_path


class Files:
    def __init__(self, spark: SparkSession, path: str) -> None:
        self.spark = spark
        self._path = path
        listing = spark.read.format("binaryFile").load(path)
        self.names = sorted(map(one_spelling, listing.inputFiles()))
        # The columns that folder names such as country=fr hold.
        self.partitions = listing.columns[4:]
        # Whether files that are added later would be read.
        self._open_ended = False
        self._stamps = stamps_under(spark, path)

    def load(self, format: str, schema: T.StructType | None = None, **options: Any) -> DataFrame:
        """Read these files. A classic session lists a path once, but Connect for every query."""
        paths = [self._path]
        if is_connect(self.spark):
            # Files that are named one by one get their partition columns only from a base path.
            self._open_ended = bool(self.partitions and re.search(r"[*?\[{\\]", self._path))
            if not self._open_ended:
                paths = [literal_path(name) for name in self.names]
                options |= {"basePath": self._path} if self.partitions else {}
        return resolved(self.spark.read.load(paths, format, schema, **STRICT, **options))

    def change(self) -> str | None:
        """Describe a change that the job may have seen, or return None if there is none."""
        before = self._stamps
        now = stamps_under(self.spark, self._path)
        for name in sorted(before.keys() | now.keys() if self._open_ended else self.names):
            if before.get(name) != now.get(name):
                what = "added" if name not in before else "rewritten" if name in now else "removed"
                return f"{name} was {what}"
        return None


def stamps_under(spark: SparkSession, *paths: str) -> dict[str, tuple[int, int]]:
    """Return the size and the time of each file under the paths, or nothing if one is missing."""
    try:
        stamps = listing_of(spark, *paths).selectExpr(
            "_metadata.file_path", "length", "unix_micros(modificationTime)"
        )
        return {one_spelling(name): (size, time) for name, size, time in stamps.collect()}
    except AnalysisException:
        return {}


def one_spelling(uri: str, quoted: bool = True) -> str:
    return re.sub("^file:/+", "file:///", unquote(uri) if quoted else uri)
