"""CSV files as people save them. Every column is text unless the job needs it as a number."""

from __future__ import annotations

import re
from collections.abc import Sequence

from pyspark.sql import DataFrame, SparkSession

from spark_clustereval.errors import InputError
from spark_clustereval.inputs.columns import has_column, quoted
from spark_clustereval.sources.csv.filter import filtered
from spark_clustereval.sources.csv.header import HEADER_LINES, Layout, find_layout
from spark_clustereval.sources.csv.lines import LINE_ENDS_ADVICE, first_lines
from spark_clustereval.sources.csv.numbers import holds_numbers, with_numbers
from spark_clustereval.sources.csv.rows import read_rows
from spark_clustereval.sources.files import union_by_name
from spark_clustereval.sources.source import Source
from spark_clustereval.sources.wanted import Wanted
from spark_clustereval.spark.failures import explained


def read_csv(
    spark: SparkSession,
    source: Source,
    files: Sequence[str],
    partitions: Sequence[str],
    wanted: Wanted,
) -> DataFrame:
    """Read CSV files, finding each one's header and separator, and apply the source's filter.

    `partitions` are the columns that folder names such as country=fr hold.
    """
    if len(source.escape) != 1:
        raise InputError(f"{source.flag('escape')} must be one character, such as \\.")
    from_folders = {name.lower() for name in partitions}
    in_files = wanted.among([name for name in wanted.names if name.lower() not in from_folders])
    files_by_layout = _files_by_layout(spark, source, files, in_files)
    if not files_by_layout:
        raise InputError(f"{source} holds no data: its files are empty.")
    frames = [
        read_rows(spark, source, layout, layout_files, partitions, in_files)
        for layout, layout_files in files_by_layout.items()
    ]
    semicolons = any(layout.separator == ";" for layout in files_by_layout)
    return filtered_and_typed(union_by_name(frames), source, wanted, semicolons)


def _files_by_layout(
    spark: SparkSession, source: Source, files: Sequence[str], wanted: Wanted
) -> dict[Layout, list[str]]:
    """Group the files by their separator, header and line end. Empty files may be left out."""
    with_encoding = ""
    if source.encoding != Source.encoding:
        with_encoding = f" with {source.flag('encoding')} {source.encoding}"
    files_by_layout: dict[Layout, list[str]] = {}
    for parts in _grouped_by_write(files):
        file = parts[0]
        with (
            explained(f"Cannot read {file}{with_encoding}"),
            explained(f"{file} has too long a line", LINE_ENDS_ADVICE, only_parsing=True),
        ):
            lines, line_end = first_lines(spark, source, parts)
        if not lines:
            continue
        split_lines = [piece for line in lines for piece in re.split("[\r\n]", line)]
        layout = find_layout(split_lines[:HEADER_LINES], wanted, file, source)
        layout = layout._replace(line_end=line_end)
        files_by_layout.setdefault(layout, []).extend(parts)
    return files_by_layout


def _grouped_by_write(files: Sequence[str]) -> list[list[str]]:
    """Group the parts that one Spark job wrote, which share a header. Other files stand alone."""
    groups: dict[str, list[str]] = {}
    for file in files:
        part = re.search(r"/part-\d+-(?P<write_id>[0-9a-f-]{36})[^/]*$", file)
        key = part["write_id"] if part else file
        groups.setdefault(key, []).append(file)
    return list(groups.values())


def filtered_and_typed(
    df: DataFrame, source: Source, wanted: Wanted, semicolons: bool
) -> DataFrame:
    """Apply the source's filter to a table of text, and convert to doubles as `wanted` says.

    `semicolons` says whether semicolons separate the file's fields, which suggests a decimal comma.
    """
    present = wanted.among([name for name in wanted.names if has_column(df, name)])
    if source.where:
        df = filtered(df, source, semicolons)
    # A column without lists holds numbers, as it would in Parquet. Lists stay text for now.
    without_lists = [
        name for name in present.vectors if df.where(quoted(name).rlike(r"^[\[(]")).isEmpty()
    ]
    df = with_numbers(df, [*present.numbers, *without_lists], source, semicolons)
    settled = {*present.ids, *present.numbers, *present.vectors}
    for name in dict.fromkeys(present.either):
        if name not in settled and holds_numbers(df, name):
            df = with_numbers(df, [name], source, semicolons)
    return df
