"""Telling a Delta or an Iceberg table from a folder of plain files."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import takewhile

from pyspark.sql import SparkSession

from spark_clustereval.errors import InputError
from spark_clustereval.sources.files import one_spelling
from spark_clustereval.sources.source import Source
from spark_clustereval.spark.errors import is_bad_input
from spark_clustereval.spark.folders import files_inside, files_under, is_delta, literal_path

# The files that mark a table's folder. Each kind keeps files whose rows are not in the table.
_MARKS = {
    "Delta": "_delta_log/*.json",
    "Iceberg": "metadata/*.metadata.json",
    "Hudi": ".hoodie/hoodie.properties",
    "Paimon": "snapshot/LATEST",
}
_FORMAT_BY_FOLDER = {mark.partition("/")[0]: format for format, mark in _MARKS.items()}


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
    for format, root in _tables_around(spark, files):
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


def _tables_around(spark: SparkSession, files: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Yield the format and the folder of tables at each level above the files, from the lowest."""
    folders = zip(*(file.split("/")[:-1] for file in files), strict=False)
    shared = "/".join(names[0] for names in takewhile(lambda names: len(set(names)) == 1, folders))
    deepest = max(file.count("/") for file in files) - shared.count("/") - 1
    levels = [literal_path(shared) + "/*" * depth for depth in range(deepest, 0, -1)]
    while re.match(r"[\w+.-]+:(//|/[^/])", shared):
        levels.append(literal_path(shared))
        shared = shared.rpartition("/")[0]
    for level in levels:
        try:
            marks = files_under(spark, f"{level}/{{{','.join(_MARKS.values())}}}")
        except Exception as error:
            # The right to read a folder need not extend to the folders above it.
            if not is_bad_input(error):
                raise
            continue
        for mark in marks:
            root, folder, _ = one_spelling(mark, quoted=False).rsplit("/", 2)
            if folder in _FORMAT_BY_FOLDER:
                yield _FORMAT_BY_FOLDER[folder], root
