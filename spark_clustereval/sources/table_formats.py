"""Telling a Delta or an Iceberg table from a folder of plain files."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import NamedTuple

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

# A *mark* is a file that shows a folder to be a table's. Each of these formats also keeps data
# files whose rows are not in the table.
_MARKS = {
    "Delta": "_delta_log/*.json",
    "Iceberg": "metadata/*.metadata.json",
    "Hudi": ".hoodie/hoodie.properties",
    "Paimon": "snapshot/LATEST",
}
# For more paths than this, Spark would start a job to list them.
_GLOBS_AT_ONCE = 32
_SCHEME_AND_HOST = re.compile(r"^[\w+.-]{2,}:(//[^/]*|(?=/))")


class _Level(NamedTuple):
    """The globs that find the files of `_MARKS` in folders at one depth below the root."""

    depth: int
    globs: list[str]


def table_format_at(spark: SparkSession, path: str) -> str | None:
    """Return "delta" or "iceberg" if the path is the folder of such a table, and else None."""
    if is_delta(spark, path):
        return "delta"
    without_branch = re.sub(r"#\w[^/]*$", "", path)
    metadata = files_inside(spark, without_branch, _MARKS["Iceberg"])
    return "iceberg" if metadata else None


def require_readable_by_path(spark: SparkSession, source: Source) -> None:
    """Raise if the source's path is an Iceberg table that can be read only through its catalog.

    Only a Hadoop catalog records in the table's folder which of its states is current.
    """
    metadata = files_inside(spark, str(source.path).partition("#")[0], _MARKS["Iceberg"])
    in_hadoop_catalog = any(re.search(r"/v\d+(\.gz)?\.metadata\.json$", file) for file in metadata)
    if metadata and not in_hadoop_catalog:
        raise InputError(
            f"{source} is an Iceberg table whose current state only its catalog knows. Give its "
            f"name there as {source.flag('table')}."
        )


def refuse_files_of_a_table(spark: SparkSession, source: Source, files: Sequence[str]) -> None:
    """Raise if the files are data files of a Delta, Iceberg, Hudi or Paimon table.

    Only such a table's log says which of their rows are current.
    """
    for format, root in _tables_around(spark, str(source.path), files):
        data_folder = f"{root}/data/" if format == "Iceberg" else f"{root}/"
        if not any(file.startswith(data_folder) for file in files):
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
    """Yield the format and the folder of each table whose folder holds any of the files.

    The deepest comes first. `files` are the URIs that the input `path` matches.
    """
    common_folder = _common_folder(files)
    for level in [*_levels_below(common_folder, files), *_levels_from(common_folder)]:
        try:
            marks = files_under(spark, *level.globs)
        except Exception as error:
            # The right to read a folder need not extend to the folders above it.
            # Each store refuses with a different error, some with a plain IOException.
            if not _is_above(spark, level.depth, path):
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


def _common_folder(files: Sequence[str]) -> str:
    """Return the deepest folder that holds all of the files."""
    folder_names = [file.split("/")[:-1] for file in files]
    common_names = []
    for names in zip(*folder_names, strict=False):
        if len(set(names)) > 1:
            break
        common_names.append(names[0])
    return "/".join(common_names)


def _levels_from(folder: str) -> Iterator[_Level]:
    """Yield the globs that test whether a folder is a table's: for `folder`, then each above it."""
    any_mark = _any_of(_MARKS.values())
    while re.match(r"[\w+.-]+:(//|/[^/])", folder):
        yield _Level(_depth(folder), [f"{literal_path(folder)}/{any_mark}"])
        folder = folder.rpartition("/")[0]


def _levels_below(common_folder: str, files: Sequence[str]) -> Iterator[_Level]:
    """Yield, by depth, the globs that find tables among the folders from the files up.

    The deepest comes first, and `common_folder` is not included. Spark's listing hides a Delta log,
    so each folder must be listed once more. Hadoop makes the calls of one glob in turn, but Spark
    resolves several globs at once.
    """
    relative_paths = [file[len(common_folder) + 1 :] for file in files]
    # Hadoop loses escapes between braces, and takes a colon for the end of a scheme.
    patterns = [re.sub(r"[*?\[\]{}\\,:]", "?", path) for path in relative_paths]
    # Spark refuses a glob that matches nothing, so each glob also names one of the files.
    existing_file = patterns[0]
    split_patterns = [pattern.split("/") for pattern in patterns]
    mark_folders = _any_of(posixpath.dirname(mark) for mark in _MARKS.values())
    mark_files = _any_of(posixpath.basename(mark) for mark in _MARKS.values())
    deepest = max(map(len, split_patterns)) - 1
    for depth in range(deepest, 0, -1):
        folders = {"/".join(names[:depth]) for names in split_patterns if len(names) > depth}
        marks = [f"{folder}/{mark_folders}/{mark_files}" for folder in sorted(folders)]
        globs = []
        for start in range(min(len(marks), _GLOBS_AT_ONCE)):
            alternatives = _any_of([existing_file, *marks[start::_GLOBS_AT_ONCE]])
            globs.append(f"{literal_path(common_folder)}/{alternatives}")
        yield _Level(_depth(common_folder) + depth, globs)


def _any_of(patterns: Iterable[str]) -> str:
    """Return the glob {a,b}, which matches what any of the patterns matches."""
    return "{" + ",".join(patterns) + "}"
