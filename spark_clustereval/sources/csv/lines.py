"""Reading CSV files as whole lines, before their separator is known or without regard to it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from spark_clustereval.sources.csv.header import HEADER_LINES
from spark_clustereval.sources.source import Source
from spark_clustereval.spark.failures import is_parser_error
from spark_clustereval.spark.folders import STRICT, literal_path

# Without a limit, a quote that never closes would pull a whole file into memory.
MAX_FIELD_CHARACTERS = 2_000_000
LINE_ENDS_ADVICE = (
    "Save the file with one kind of line end, because it may mix CR alone with others."
)


def load_csv(
    spark: SparkSession, source: Source, files: Sequence[str], schema: str, **options: Any
) -> DataFrame:
    """Read files with Spark's CSV reader and these options, in the source's encoding."""
    reader = spark.read.schema(schema).options(multiLine=True, encoding=source.encoding, **options)
    reader = reader.options(maxCharsPerColumn=MAX_FIELD_CHARACTERS, **STRICT)
    return reader.csv([literal_path(file) for file in files])


def read_lines(
    spark: SparkSession, source: Source, files: Sequence[str], line_end: str
) -> DataFrame:
    """Return the lines of the files, in the column `line`."""
    # With control characters as the separator and the quote, a line stays in one piece.
    return load_csv(spark, source, files, "line string", lineSep=line_end, sep="\1", quote="\2")


def first_lines(spark: SparkSession, source: Source, files: Sequence[str]) -> tuple[list[str], str]:
    """Return the first lines of the first file that has any, and the character that ends them.

    That character is CR or LF. LF also serves for CRLF, and for a mix of LF and CRLF.
    """

    def split_at(line_end: str) -> list[str]:
        for file in files:
            rows = read_lines(spark, source, [file], line_end).limit(HEADER_LINES).collect()
            if rows:
                return [(row.line or "").strip("\r\n") for row in rows]
        return []

    try:
        lines = split_at("\n")
        if not lines or "\r" not in lines[0]:
            return lines, "\n"
    except Exception as error:
        if not is_parser_error(error):
            raise
    # Excel's "CSV (Macintosh)" ends its lines with CR alone.
    return split_at("\r"), "\r"
