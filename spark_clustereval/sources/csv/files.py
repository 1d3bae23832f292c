"""CSV files as people save them. Every column is text unless the job needs it as a number."""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence
from typing import Any

from pyspark.sql import Column, DataFrame, Row, SparkSession
from pyspark.sql import functions as F

from spark_clustereval.errors import InputError, rows_phrase
from spark_clustereval.inputs.columns import count_if, quoted
from spark_clustereval.sources.csv.filter import filtered
from spark_clustereval.sources.csv.header import HEADER_LINES, Layout, find_layout, wrong_encoding
from spark_clustereval.sources.csv.numbers import holds_numbers, with_numbers
from spark_clustereval.sources.source import Source
from spark_clustereval.spark.errors import explained, is_parser_error
from spark_clustereval.spark.folders import STRICT, literal_path

# Without a limit, a quote that never closes would pull a whole file into memory.
MAX_FIELD_CHARACTERS = 2_000_000
_LINE_ENDS = "Save the file with one kind of line end, because it may mix CR alone with others."


def read_csv(
    spark: SparkSession,
    source: Source,
    files: Sequence[str],
    partitions: Sequence[str],
    ids: Sequence[str],
    numbers: Sequence[str],
    vectors: Sequence[str],
    either: Sequence[str],
) -> DataFrame:
    """Read CSV files, finding each one's header and separator, and apply the source's filter.

    `partitions` are the columns that folder names such as country=fr hold.
    """
    if len(source.escape) != 1:
        raise InputError(f"{source.flag('escape')} must be one character, such as \\.")
    from_folders = {name.lower() for name in partitions}
    needed = [
        name for name in (*ids, *numbers, *vectors, *either) if name.lower() not in from_folders
    ]
    writes: dict[str, list[str]] = {}
    for file in files:
        # The parts of one Spark write have one header.
        write = re.search(r"/part-\d+-([0-9a-f-]{36})[^/]*$", file)
        writes.setdefault(write[1] if write else file, []).append(file)
    layouts: dict[Layout, list[str]] = {}
    encoded = f" with {source.flag('encoding')} {source.encoding}"
    encoded = "" if source.encoding == Source.encoding else encoded
    for group in writes.values():
        with (
            explained(f"Cannot read {group[0]}{encoded}"),
            explained(f"{group[0]} has too long a line", _LINE_ENDS, only_parsing=True),
        ):
            lines, line_end = _first_lines(spark, source, group)
        if lines:
            text = [part for line in lines for part in re.split("[\r\n]", line)][:HEADER_LINES]
            layout = find_layout(text, needed, group[0], source)._replace(line_end=line_end)
            layouts.setdefault(layout, []).extend(group)
    if not layouts:
        raise InputError(f"{source} holds no data: its files are empty.")
    frames = [_rows(spark, source, *each, partitions, needed) for each in layouts.items()]
    df = functools.reduce(lambda a, b: a.unionByName(b, allowMissingColumns=True), frames)
    semicolons = any(layout.separator == ";" for layout in layouts)
    return typed(df, source, semicolons, ids, numbers, vectors, either)


def typed(
    df: DataFrame,
    source: Source,
    semicolons: bool,
    ids: Sequence[str],
    numbers: Sequence[str],
    vectors: Sequence[str],
    either: Sequence[str],
) -> DataFrame:
    """Apply the source's filter to columns of text, and convert those that hold numbers."""
    if source.where:
        df = filtered(df, source, semicolons)
    # A column without lists holds numbers, as it would in Parquet. Lists stay text for now.
    singles = [name for name in vectors if df.where(quoted(name).rlike(r"^[\[(]")).isEmpty()]
    df = with_numbers(df, [*numbers, *singles], source, semicolons)
    for name in (name for name in dict.fromkeys(either) if name not in (*ids, *numbers, *vectors)):
        if holds_numbers(df, name):
            df = with_numbers(df, [name], source, semicolons)
    return df


def _load(
    spark: SparkSession, source: Source, files: Sequence[str], schema: str, **options: Any
) -> DataFrame:
    reader = spark.read.schema(schema).options(multiLine=True, encoding=source.encoding, **options)
    return reader.options(**STRICT).csv([literal_path(file) for file in files])


def _lines(spark: SparkSession, source: Source, files: Sequence[str], line_end: str) -> DataFrame:
    options = {"sep": "\1", "quote": "\2", "maxCharsPerColumn": MAX_FIELD_CHARACTERS}
    return _load(spark, source, files, "line string", lineSep=line_end, **options)


def _first_lines(
    spark: SparkSession, source: Source, files: Sequence[str]
) -> tuple[list[str], str]:
    """Return them with their end. LF also serves for CRLF, and for a mix of the two."""

    def split_at(line_end: str) -> list[str]:
        peeks = (_lines(spark, source, [f], line_end).limit(HEADER_LINES).collect() for f in files)
        return [(row[0] or "").strip("\r\n") for row in next(filter(None, peeks), [])]

    try:
        lines = split_at("\n")
        if not lines or "\r" not in lines[0]:
            return lines, "\n"
    except Exception as error:
        if not is_parser_error(error):
            raise
    # Excel's "CSV (Macintosh)" ends its lines with CR alone.
    return split_at("\r"), "\r"


def _rows(
    spark: SparkSession,
    source: Source,
    layout: Layout,
    files: Sequence[str],
    partitions: Sequence[str],
    needed: Sequence[str],
) -> DataFrame:
    fields = [f"_field{index}" for index in range(len(layout.names))]
    columns = [*fields, "_malformed", *(f"`{name.replace('`', '``')}`" for name in partitions)]
    raw = _load(
        spark,
        source,
        files,
        ", ".join(f"{name} string" for name in columns),
        sep=layout.separator,
        lineSep=layout.line_end,
        escape=source.escape,
        ignoreLeadingWhiteSpace=True,
        ignoreTrailingWhiteSpace=True,
        unescapedQuoteHandling="RAISE_ERROR",
        columnNameOfCorruptRecord="_malformed",
        maxCharsPerColumn=MAX_FIELD_CHARACTERS,
        **({"basePath": source.path} if partitions else {}),
    )
    # Spark cannot skip a file's first rows, so they are known by their text, and counted.
    noise = f'\ufeff" \t\r\n{layout.separator}{source.escape}'
    text = F.translate(F.concat_ws("", *fields), noise, "")
    headings = ["".join(row[: len(fields)]) for row in layout.heading]
    is_heading = text.isin([row.translate(dict.fromkeys(map(ord, noise))) for row in headings])
    is_row = (text != "") & ~is_heading
    used = [field for field, name in zip(fields, layout.names, strict=True) if name in needed]
    name = files[0] if len(files) == 1 else str(source)
    quoting = (
        f'Close every quote, and write a quote inside a quoted value as {source.escape}". For '
        f"files that write it otherwise, set {source.flag('escape')}: Spark's own writer uses \\."
    )
    with explained(f"{name} has a malformed row", f"{quoting} {_LINE_ENDS}", only_parsing=True):
        found = raw.agg(*_checks(is_row, is_heading, fields[-1], used)).collect()[0]
    if found.undecodable:
        raise wrong_encoding(name, source)
    if found.malformed:
        remedy = _remedy(found, layout, quoting)
        raise InputError(
            f"{name} has {rows_phrase(found.malformed)} without the header's {len(fields)} "
            f"fields. The first is {_place_of_first(raw, is_row)}. {remedy}"
        )
    if found.headings > len(layout.heading) * len(files):
        raise InputError(f"{name} repeats its header or title among its rows. Remove the repeats.")
    if found.line_breaks:
        line = F.col("line")
        if source.escape != '"':
            line = F.regexp_replace(line, re.escape(source.escape) + ".", "")
        with explained(f"{name} has too long a line", _LINE_ENDS, only_parsing=True):
            counts = _lines(spark, source, files, layout.line_end).select(
                F.sum(F.regexp_count(line, F.lit('"')))
            )
            quotes = counts.collect()[0][0]
        if not quotes:
            raise InputError(f"{name} has a line end inside a value without quotes. {_LINE_ENDS}")
        if quotes % 2:
            raise InputError(
                f"{name} has a quote that is never closed, which hides later rows. {quoting}"
            )
    values = (
        # A line break inside a value is the same, however the file spells it.
        F.when(
            ~F.col(field).isin(["", *(source.null or ())]), F.regexp_replace(field, "\r\n?", "\n")
        )
        for field in fields
    )
    named = (value.alias(name) for value, name in zip(values, layout.names, strict=True))
    return raw.where(is_row).select(*named, *map(quoted, partitions))


def _place_of_first(raw: DataFrame, is_row: Column) -> str:
    """Say where a malformed row is. Its text may hold columns that no option names."""
    # One task reads a file from its start to its end, so its rows get consecutive numbers.
    numbered = raw.select(
        F.col("_metadata.file_name").alias("file"),
        F.col("_metadata.file_path").alias("path"),
        F.monotonically_increasing_id().alias("number"),
        (is_row & F.col("_malformed").isNotNull()).alias("malformed"),
    )
    row = F.expr("min(IF(malformed, number, NULL)) - min(number) + 1 AS row")
    first = numbered.groupBy("path", "file").agg(row).dropna().orderBy("path").take(1)[0]
    return f"row {first.row:,} of {first.file}, counting the header but no empty line"


def _remedy(found: Row, layout: Layout, quoting: str) -> str:
    """Suggest remedies for rows with too many or too few fields, going by one example."""
    example = found.example.strip()
    remedies = [_LINE_ENDS] if re.search("[\r\n]", example) else []
    if not remedies and found.malformed == found.rows:
        remedies.append(
            "If each row begins with a row name that the header lacks, as R's write.table saves "
            "row names, save it with row.names=FALSE or col.names=NA."
        )
    if example.count(layout.separator) < len(layout.names) - 1:
        remedies.append("Add the missing fields, or remove lines that are not data.")
    else:
        remedies.append(f"Quote values that hold {layout.separator!r}.")
    return " ".join([*remedies, quoting] if '"' in example else remedies)


def _checks(is_row: Column, is_heading: Column, last: str, used: Sequence[str]) -> list[Column]:
    malformed = F.when(is_row, F.substring("_malformed", 1, 200))
    return [
        count_if(is_row).alias("rows"),
        F.count(malformed).alias("malformed"),
        F.min(malformed).alias("example"),
        count_if(is_heading).alias("headings"),
        count_if(F.concat_ws("", *used).contains("\ufffd")).alias("undecodable"),
        count_if(F.col(last).rlike("[\r\n]")).alias("line_breaks"),
    ]
