"""Reading the rows of CSV files that share a layout, and refusing files that are malformed."""

from __future__ import annotations

import re
from collections.abc import Sequence

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from spark_clustereval.errors import InputError, rows_phrase
from spark_clustereval.inputs.columns import quoted
from spark_clustereval.log import log
from spark_clustereval.sources.csv.census import Census
from spark_clustereval.sources.csv.header import Layout, wrong_encoding
from spark_clustereval.sources.csv.lines import LINE_ENDS_ADVICE, load_csv, read_lines
from spark_clustereval.sources.source import Source
from spark_clustereval.sources.total_rows import refuse_totals
from spark_clustereval.sources.wanted import Wanted
from spark_clustereval.spark.failures import explained


def read_rows(
    spark: SparkSession,
    source: Source,
    layout: Layout,
    files: Sequence[str],
    partitions: Sequence[str],
    wanted: Wanted,
) -> DataFrame:
    """Return the data rows of files with this layout, as text, after a scan that checks them.

    `partitions` are the columns that folder names such as country=fr hold.
    """
    fields = [f"_field{index}" for index in range(len(layout.names))]
    raw = _parse(spark, source, layout, files, fields, partitions)
    shown_name = files[0] if len(files) == 1 else str(source)

    # A title or the header may stand only once in a file. A comment above the header, such as a
    # line of dashes, may come again below the rows.
    *above_header, header = layout.heading
    titles = [row for row in above_header if not row[0].startswith("#")]
    unique_rows = [*titles, header]
    is_line, is_unique_row = _heading_tests(fields, layout, unique_rows, source)
    used = [field for field, name in zip(fields, layout.names, strict=True) if name in wanted.names]
    advice = f"{_quoting_advice(source)} {LINE_ENDS_ADVICE}"
    with explained(f"{shown_name} has a malformed row", advice, only_parsing=True):
        census = Census(raw, fields, is_line, is_unique_row, used)

    if census.in_rows("undecodable"):
        raise wrong_encoding(shown_name, source)
    if census.in_rows("malformed"):
        raise _malformed_rows(census, layout, shown_name, source)
    if census.in_all_lines("headings") > len(unique_rows) * len(files):
        raise InputError(
            f"{shown_name} repeats its header or title among its rows. Remove the repeats."
        )
    if census.in_all_lines("line_breaks"):
        _require_closed_quotes(
            read_lines(spark, source, files, layout.line_end), shown_name, source
        )

    columns = [
        _value(field, source).alias(name) for field, name in zip(fields, layout.names, strict=True)
    ]
    columns += map(quoted, partitions)
    rows = raw.where(census.is_row)
    for path, place in census.ending_in_total():
        file_rows = rows.where(F.col("_metadata.file_path") == path).select(*columns)
        (last_row,) = file_rows.tail(1)
        semicolons = layout.separator == ";"
        refuse_totals(file_rows, last_row, place, wanted.ids, source, semicolons)
    if census.n_comments:
        log.info("Lines of %s that were skipped as comments: %d.", shown_name, census.n_comments)
    return rows.select(*columns)


def _parse(
    spark: SparkSession,
    source: Source,
    layout: Layout,
    files: Sequence[str],
    fields: Sequence[str],
    partitions: Sequence[str],
) -> DataFrame:
    """Split every line into the columns `fields`. The text of a bad line is in `_malformed`."""
    partition_columns = [f"`{name.replace('`', '``')}`" for name in partitions]
    schema = ", ".join(f"{name} string" for name in [*fields, "_malformed", *partition_columns])
    base_path = {"basePath": source.path} if partitions else {}
    return load_csv(
        spark,
        source,
        files,
        schema,
        sep=layout.separator,
        lineSep=layout.line_end,
        escape=source.escape,
        ignoreLeadingWhiteSpace=True,
        ignoreTrailingWhiteSpace=True,
        unescapedQuoteHandling="RAISE_ERROR",
        columnNameOfCorruptRecord="_malformed",
        **base_path,
    )


def _heading_tests(
    fields: Sequence[str], layout: Layout, unique_rows: Sequence[Sequence[str]], source: Source
) -> tuple[Column, Column]:
    """Return two tests: that a line is neither empty nor heading, and that it is in `unique_rows`.

    The heading is the header and the rows above it. `unique_rows` are those of them that a file may
    hold only once. Spark cannot skip a file's first rows, so they are recognised by their text. The
    comparison ignores the characters that Python's parser and Spark's may treat differently.
    """
    ignored = f'\ufeff" \t\r\n{layout.separator}{source.escape}'
    without_ignored = str.maketrans("", "", ignored)
    line_text = F.translate(F.concat_ws("", *fields), ignored, "")

    def is_among(rows: Sequence[Sequence[str]]) -> Column:
        texts = ["".join(row[: len(fields)]) for row in rows]
        return line_text.isin([text.translate(without_ignored) for text in texts])

    is_line = (line_text != "") & ~is_among(layout.heading)
    return is_line, is_among(unique_rows)


def _value(field: str, source: Source) -> Column:
    """Return a field's text, or null if it is empty or one of the source's missing values."""
    is_missing = F.col(field).isin(["", *(source.null or ())])
    # A line break inside a value is the same, however the file spells it.
    return F.when(~is_missing, F.regexp_replace(field, "\r\n?", "\n"))


def _quoting_advice(source: Source) -> str:
    return (
        f'Close every quote, and write a quote inside a quoted value as {source.escape}". For '
        f"files that write it otherwise, set {source.flag('escape')}: Spark's own writer uses \\."
    )


def _require_closed_quotes(lines: DataFrame, shown_name: str, source: Source) -> None:
    """Raise if the lines hold no quote, or an odd number of them.

    This is called when a last field holds a line break, which only a pair of quotes can explain.
    """
    line = F.col("line")
    if source.escape != '"':
        line = F.regexp_replace(line, re.escape(source.escape) + ".", "")
    with explained(f"{shown_name} has too long a line", LINE_ENDS_ADVICE, only_parsing=True):
        (n_quotes,) = lines.select(F.sum(F.regexp_count(line, F.lit('"')))).collect()[0]
    if not n_quotes:
        raise InputError(
            f"{shown_name} has a line end inside a value without quotes. {LINE_ENDS_ADVICE}"
        )
    if n_quotes % 2 == 1:
        raise InputError(
            f"{shown_name} has a quote that is never closed, which hides later rows. "
            f"{_quoting_advice(source)}"
        )


def _malformed_rows(census: Census, layout: Layout, shown_name: str, source: Source) -> InputError:
    """Return the error for rows with too many or too few fields, with advice on the first one."""
    n_malformed = census.in_rows("malformed")
    place, example = census.first_malformed()
    example = example.strip()
    remedies = []
    if re.search("[\r\n]", example):
        remedies.append(LINE_ENDS_ADVICE)
    elif n_malformed == census.in_rows("lines"):
        remedies.append(
            "If each row begins with a row name that the header lacks, as R's write.table saves "
            "row names, save it with row.names=FALSE or col.names=NA."
        )
    if example.count(layout.separator) < len(layout.names) - 1:
        remedies.append("Add the missing fields, or remove lines that are not data.")
    else:
        remedies.append(f"Quote values that hold {layout.separator!r}.")
    if '"' in example:
        remedies.append(_quoting_advice(source))
    return InputError(
        f"{shown_name} has {rows_phrase(n_malformed)} without the header's {len(layout.names)} "
        f"fields. The first is {place}. {' '.join(remedies)}"
    )
