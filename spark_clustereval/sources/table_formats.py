"""Telling a Delta or an Iceberg table from a folder of plain files."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from itertools import takewhile

from pyspark.sql import SparkSession

from spark_clustereval.errors import InputError
from spark_clustereval.log import log
from spark_clustereval.sources.files import one_spelling
from spark_clustereval.sources.source import Source
from spark_clustereval.spark.folders import (
    files_inside,
    files_under,
    is_delta,
    literal_path,
    working_folder,
)

# The files that mark a table's folder. Each kind keeps files whose rows are not in the table.
_MARKS = {
    "Delta": "_delta_log/*.json",
    "Iceberg": "metadata/*.metadata.json",
    "Hudi": ".hoodie/hoodie.properties",
    "Paimon": "snapshot/LATEST",
}
# For more paths than this, Spark would start a job to list them.
_GLOBS_AT_ONCE = 32
_SCHEME_AND_HOST = re.compile(r"^[\w+.-]{2,}:(//[^/]*|(?=/))")


def table_format_at(spark: SparkSession, path: str) -> str | None:
    if is_delta(spark, path):
        return "delta"
    metadata = files_inside(spark, re.sub(r"#\w[^/]*$", "", path), _MARKS["Iceberg"])
    return "iceberg" if metadata else None


def require_readable_by_path(spark: SparkSession, source: Source) -> None:
    """Only a Hadoop catalog keeps in an Iceberg table's folder which of its states is current."""
    metadata = files_inside(spark, str(source.path).partition("#")[0], _MARKS["Iceberg"])
    if metadata and not any(re.search(r"/v\d+(\.gz)?\.metadata\.json$", f) for f in metadata):
        raise InputError(
            f"{source} is an Iceberg table whose current state only its catalog knows. Give its "
            f"name there as {source.flag('table')}."
        )


def refuse_files_of_a_table(spark: SparkSession, source: Source, files: Sequence[str]) -> None:
    """Raise if the files belong to a table, whose log alone says which of their rows are live."""
    for format, root in _tables_around(spark, str(source.path), files):
        inside = f"{root}/data/" if format == "Iceberg" else f"{root}/"
        if not any(file.startswith(inside) for file in files):
            continue
        if format == "Iceberg":
            require_readable_by_path(spark, replace(source, path=root))
        if format in ("Delta", "Iceberg"):
            remedy = f"Give --{source.role} {root} without {source.flag('format')}"
        else:
            remedy = f"Give its name in the catalog as {source.flag('table')}"
        raise InputError(
            f"{source} holds files of the {format} table at {root}. Read as plain files, they "
            f"may include rows that were deleted, replaced or never committed. {remedy}, and "
            f"choose rows with {source.flag('where')}."
        )


def _tables_around(
    spark: SparkSession, path: str, files: Sequence[str]
) -> Iterator[tuple[str, str]]:
    """Yield the format and the folder of tables at each level above the files, from the lowest."""
    folders = zip(*(file.split("/")[:-1] for file in files), strict=False)
    shared = "/".join(names[0] for names in takewhile(lambda names: len(set(names)) == 1, folders))
    levels = list(_marks_below(shared, files))
    while re.match(r"[\w+.-]+:(//|/[^/])", shared):
        glob = f"{literal_path(shared)}/{{{','.join(_MARKS.values())}}}"
        levels.append((_depth(shared), [glob]))
        shared = shared.rpartition("/")[0]
    for depth, patterns in levels:
        try:
            marks = files_under(spark, *patterns)
        except Exception as error:
            # The right to read a folder need not extend to the folders above it.
            # Each store refuses with an error of its own, some with a plain IOException.
            if not _is_above(spark, depth, path):
                raise
            log.debug("A folder above the input cannot be listed: %s", type(error).__name__)
            continue
        for mark in marks:
            root, folder, name = one_spelling(mark, quoted=False).rsplit("/", 2)
            for format, pattern in _MARKS.items():
                if fnmatchcase(f"{folder}/{name}", pattern):
                    yield format, root


def _depth(path: str) -> int:
    """Count the names in an absolute path or a URI, below the root of its file system."""
    from_root = posixpath.normpath("/" + _SCHEME_AND_HOST.sub("", path))
    return len([name for name in from_root.split("/") if name])


def _is_above(spark: SparkSession, depth: int, path: str) -> bool:
    """Tell whether a folder at this depth, on the way to an input file, lies above the input path.

    Spark Connect does not tell where a relative path starts, so there any folder may lie above it.
    """
    if path.startswith("/") or _SCHEME_AND_HOST.match(path):
        return depth < _depth(path)
    start = working_folder(spark)
    return start is None or depth < _depth(f"{start}/{path}")


def _marks_below(shared: str, files: Sequence[str]) -> Iterator[tuple[int, list[str]]]:
    """Yield globs for the marks in the files' folders: a list for each depth, the lowest first.

    Spark's listing hides a Delta log, so each folder must be listed once more. Hadoop makes the
    calls of one glob in turn, but Spark resolves several globs at once.
    """
    # Hadoop loses escapes between braces, and takes a colon for the end of a scheme.
    paths = [re.sub(r"[*?\[\]{}\\,:]", "?", file[len(shared) + 1 :]).split("/") for file in files]
    # Spark refuses a glob that matches nothing, so each also names one of the files.
    known = "/".join(paths[0])
    mark_folders, mark_files = zip(*(mark.split("/") for mark in _MARKS.values()), strict=True)
    any_mark = f"{{{','.join(mark_folders)}}}/{{{','.join(mark_files)}}}"
    for depth in range(max(map(len, paths)) - 1, 0, -1):
        folders = sorted({"/".join(path[:depth]) for path in paths if len(path) > depth})
        marks = [f"{folder}/{any_mark}" for folder in folders]
        shares = (marks[start::_GLOBS_AT_ONCE] for start in range(min(len(marks), _GLOBS_AT_ONCE)))
        globs = [f"{literal_path(shared)}/{{{known},{','.join(share)}}}" for share in shares]
        yield _depth(shared) + depth, globs
