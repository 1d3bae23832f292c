"""Whether a job's output would land in its input, however the two are spelt."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Collection
from fnmatch import fnmatchcase
from typing import NamedTuple

from spark_clustereval.runs.store.destinations import CatalogSchema, Destination, location_of
from spark_clustereval.runs.store.tables import SCHEMAS
from spark_clustereval.spark.catalog import quoted_name
from spark_clustereval.spark.folders import working_folder

# An input's name for a message, its path, and its table.
Input = tuple[str, str | None, str | None]
# Several connectors reach each of these stores.
_STORES = {"s3a": "s3", "s3n": "s3", "abfss": "abfs", "wasb": "abfs", "wasbs": "abfs"}
_URI = re.compile(
    r"(?:(?P<scheme>[a-zA-Z][\w+.-]+):(?=/))?(?://(?P<host>[^/]*))?(?P<path>.*)", re.S
)


class Place(NamedTuple):
    # Each is "" where it is the default, and the session does not tell what that is.
    store: str
    host: str
    parts: list[str]

    @classmethod
    def of(cls, spelling: str, working: str | None) -> Place:
        """Resolve a path as Spark does, from the URI of its working folder if that is known."""
        (scheme, host, path), (home_scheme, home_host, home) = map(
            _split, (spelling, working or "")
        )
        scheme = scheme or home_scheme
        if not host and scheme == home_scheme:
            host = home_host
        path = posixpath.join(home, path or "/")
        path = os.path.realpath(path) if scheme in ("", "file") else posixpath.normpath(path)
        if path.startswith("/Volumes/") and scheme in ("dbfs", "file"):
            scheme = ""
        return cls(scheme, host, [part for part in path.split("/") if part])

    def holds(self, other: Place) -> bool:
        """Tell whether the other is this place or lies inside it. This one may be a glob."""
        same = all(a == b or not (a and b) for a, b in zip(self[:2], other[:2], strict=True))
        pairs = zip(other.parts, self.parts, strict=False)
        alike = all(part == pattern or fnmatchcase(part, pattern) for part, pattern in pairs)
        return same and len(other.parts) >= len(self.parts) and alike


def _split(uri: str) -> tuple[str, str, str]:
    found = _URI.fullmatch(uri)
    assert found is not None
    scheme = (found["scheme"] or "").lower()
    # A port may be left out, and Azure has a name for each of its two protocols.
    host = re.sub(r":\d+$", "", (found["host"] or "").lower()).replace(".blob.", ".dfs.")
    return _STORES.get(scheme, scheme), host, found["path"]


def folders_overlap(
    input: str, output: str, working: str | None, tables: Collection[str] = SCHEMAS
) -> bool:
    read = Place.of(input, working)
    written = Place.of(output, working)
    places = (written._replace(parts=[*written.parts, table]) for table in tables)
    return read.holds(written) or any(table.holds(read) for table in places)


def overlaps(
    path: str | None, table: str | None, destination: Destination, tables: Collection[str]
) -> bool:
    spark = destination.spark
    if isinstance(destination, CatalogSchema):
        *schema, last = (table or "").replace("`", "").lower().split(".")
        schema = schema or [spark.catalog.currentDatabase().lower()]
        ours = destination.place.replace("`", "").lower().split(".")
        return last in tables and all(
            a == b for a, b in zip(ours[::-1], schema[::-1], strict=False)
        )
    name = quoted_name(table or "")
    if name is not None and spark.catalog.tableExists(name):
        path = location_of(spark, name)
    return path is not None and folders_overlap(
        path, destination.place, working_folder(spark), tables
    )
