"""Whether a job's output would land in its input, however the two are spelt."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Collection
from fnmatch import fnmatchcase
from typing import NamedTuple

from spark_clustereval.runs.store.destinations import Destination
from spark_clustereval.runs.store.in_schema import CatalogSchema, location_of
from spark_clustereval.runs.store.tables import SCHEMAS
from spark_clustereval.spark.catalog import quoted_name
from spark_clustereval.spark.folders import working_folder

# Several connectors reach each of these stores.
_STORES = {"s3a": "s3", "s3n": "s3", "abfss": "abfs", "wasb": "abfs", "wasbs": "abfs"}
_URI = re.compile(
    r"(?:(?P<scheme>[a-zA-Z][\w+.-]+):(?=/))?(?://(?P<host>[^/]*))?(?P<path>.*)", re.S
)


class InputPlace(NamedTuple):
    """Where one of a job's inputs is: at a path, or in a catalog's table."""

    # What a message calls the input.
    title: str
    path: str | None
    table: str | None


class ResolvedPath(NamedTuple):
    """A path in one spelling, so that two spellings of one place compare equal."""

    # Each of these two is "" where it is the default, and the session does not tell what that is.
    store: str
    host: str
    parts: list[str]

    @classmethod
    def of(cls, spelling: str, working: str | None) -> ResolvedPath:
        """Resolve a path as Spark does, from the URI of its working folder if that is known."""
        store, host, path = _split(spelling)
        working_store, working_host, working_path = _split(working or "")
        store = store or working_store
        if not host and store == working_store:
            host = working_host
        path = posixpath.join(working_path, path or "/")
        path = os.path.realpath(path) if store in ("", "file") else posixpath.normpath(path)
        if path.startswith("/Volumes/") and store in ("dbfs", "file"):
            store = ""
        return cls(store, host, [part for part in path.split("/") if part])

    def holds(self, other: ResolvedPath) -> bool:
        """Tell whether the other path is this one or lies inside it. This one may be a glob."""
        if _differ(self.store, other.store) or _differ(self.host, other.host):
            return False
        if len(other.parts) < len(self.parts):
            return False
        pairs = zip(other.parts, self.parts, strict=False)
        return all(part == pattern or fnmatchcase(part, pattern) for part, pattern in pairs)


def _differ(first: str, second: str) -> bool:
    """Tell whether two stores or hosts are both known, and are not the same."""
    return first != "" and second != "" and first != second


def _split(uri: str) -> tuple[str, str, str]:
    """Return a URI's store, host and path."""
    match = _URI.fullmatch(uri)
    assert match is not None
    scheme = (match["scheme"] or "").lower()
    # A port may be left out, and Azure has a name for each of its two protocols.
    host = re.sub(r":\d+$", "", (match["host"] or "").lower()).replace(".blob.", ".dfs.")
    return _STORES.get(scheme, scheme), host, match["path"]


def folders_overlap(
    input: str, output: str, working: str | None, tables: Collection[str] = SCHEMAS
) -> bool:
    """Tell whether the output folder lies in the input, or the input in one of these tables."""
    read = ResolvedPath.of(input, working)
    written = ResolvedPath.of(output, working)
    table_paths = [written._replace(parts=[*written.parts, table]) for table in tables]
    return read.holds(written) or any(path.holds(read) for path in table_paths)


def overlaps(input: InputPlace, destination: Destination, tables: Collection[str]) -> bool:
    """Tell whether writing these tables to the destination would change the input."""
    spark = destination.spark
    if isinstance(destination, CatalogSchema):
        *input_schema, table = (input.table or "").replace("`", "").lower().split(".")
        input_schema = input_schema or [spark.catalog.currentDatabase().lower()]
        output_schema = destination.place.replace("`", "").lower().split(".")
        # From the end, because either name may leave its catalog out.
        parts = zip(reversed(output_schema), reversed(input_schema), strict=False)
        return table in tables and all(first == second for first, second in parts)
    path = input.path
    name = quoted_name(input.table or "")
    if name is not None and spark.catalog.tableExists(name):
        path = location_of(spark, name)
    if path is None:
        return False
    return folders_overlap(path, destination.place, working_folder(spark), tables)
