"""CSV files as people save them. Every column is text unless the job needs it as a number."""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence
from typing import Any

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from spark_clustereval.errors import InputError, rows_phrase
from spark_clustereval.inputs.columns import has_column, quoted
from spark_clustereval.log import log
from spark_clustereval.sources.csv.census import Census
from spark_clustereval.sources.csv.filter import filtered
from spark_clustereval.sources.csv.header import HEADER_LINES, Layout, find_layout, wrong_encoding
from spark_clustereval.sources.csv.numbers import holds_numbers, with_numbers
from spark_clustereval.sources.source import Source
from spark_clustereval.sources.total_rows import refuse_totals
from spark_clustereval.sources.wanted import Wanted
from spark_clustereval.spark.failures import explained, is_parser_error
from spark_clustereval.spark.folders import STRICT, literal_path

# Without a limit, a quote that never closes would pull a whole file into memory.
MAX_FIELD_CHARACTERS = 2_000_000
_LINE_ENDS = "Save the file with one kind of line end, because it may mix CR alone with others."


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
            layout = find_layout(text, in_files, group[0], source)._replace(line_end=line_end)
            layouts.setdefault(layout, []).extend(group)
    if not layouts:
        raise InputError(f"{source} holds no data: its files are empty.")
    frames = [_rows(spark, source, *each, partitions, in_files) for each in layouts.items()]
    df = functools.reduce(lambda a, b: a.unionByName(b, allowMissingColumns=True), frames)
    semicolons = any(layout.separator == ";" for layout in layouts)
    return typed(df, source, semicolons, wanted)


def typed(df: DataFrame, source: Source, semicolons: bool, wanted: Wanted) -> DataFrame:
    """Apply the source's filter to columns of text, and convert those that hold numbers."""
    ids, numbers, vectors, either, _ = wanted.among([n for n in wanted.names if has_column(df, n)])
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
    wanted: Wanted,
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

    def is_among(rows: Sequence[Sequence[str]]) -> Column:
        texts = ("".join(row[: len(fields)]) for row in rows)
        return text.isin([each.translate(dict.fromkeys(map(ord, noise))) for each in texts])

    is_line = (text != "") & ~is_among(layout.heading)
    # A comment, such as a line of dashes, may come again below the rows.
    titles = [row for row in layout.heading[:-1] if not row[0].startswith("#")]
    once = [*titles, layout.heading[-1]]
    used = [field for field, name in zip(fields, layout.names, strict=True) if name in wanted.names]
    name = files[0] if len(files) == 1 else str(source)
    quoting = (
        f'Close every quote, and write a quote inside a quoted value as {source.escape}". For '
        f"files that write it otherwise, set {source.flag('escape')}: Spark's own writer uses \\."
    )
    with explained(f"{name} has a malformed row", f"{quoting} {_LINE_ENDS}", only_parsing=True):
        census = Census(raw, fields, is_line, is_among(once), used)
    if census.in_rows("undecodable"):
        raise wrong_encoding(name, source)
    if malformed := census.in_rows("malformed"):
        place, example = census.first_malformed()
        remedy = _remedy(example, malformed == census.in_rows("lines"), layout, quoting)
        raise InputError(
            f"{name} has {rows_phrase(malformed)} without the header's {len(fields)} "
            f"fields. The first is {place}. {remedy}"
        )
    if census.in_all_lines("headings") > len(once) * len(files):
        raise InputError(f"{name} repeats its header or title among its rows. Remove the repeats.")
    if census.in_all_lines("line_breaks"):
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
    named = [value.alias(name) for value, name in zip(values, layout.names, strict=True)]
    named += map(quoted, partitions)
    rows = raw.where(census.is_row)
    for path, place in census.ending_in_total():
        of_file = rows.where(F.col("_metadata.file_path") == path).select(*named)
        semicolons = layout.separator == ";"
        refuse_totals(of_file, of_file.tail(1)[0], place, wanted.ids, source, semicolons)
    if census.n_comments:
        log.info("Lines of %s that were skipped as comments: %d.", name, census.n_comments)
    return rows.select(*named)


def _remedy(example: str, in_every_row: bool, layout: Layout, quoting: str) -> str:
    """Suggest remedies for rows with too many or too few fields, going by one example."""
    example = example.strip()
    remedies = [_LINE_ENDS] if re.search("[\r\n]", example) else []
    if not remedies and in_every_row:
        remedies.append(
            "If each row begins with a row name that the header lacks, as R's write.table saves "
            "row names, save it with row.names=FALSE or col.names=NA."
        )
    if example.count(layout.separator) < len(layout.names) - 1:
        remedies.append("Add the missing fields, or remove lines that are not data.")
    else:
        remedies.append(f"Quote values that hold {layout.separator!r}.")
    return " ".join([*remedies, quoting] if '"' in example else remedies)
