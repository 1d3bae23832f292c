"""The one scan that checks the lines of CSV files, and tells their rows from comments."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from pyspark.sql import Column, DataFrame, Row
from pyspark.sql import functions as F

from spark_clustereval.inputs.columns import count_if
from spark_clustereval.sources.comments import comment_kinds, kind_of_line
from spark_clustereval.sources.total_rows import is_total

# The kind of a line that is empty, or part of the heading.
_NO_DATA = -1


class Census:
    """Counts each kind of line in each file. Creating a census runs the scan.

    The kinds are those of `sources/comments.py`. Afterwards `is_row` tests for a line that is data,
    and `n_comments` is the number of lines that are comments.

    Args:
        raw: The parsed lines, with the text of a bad one in `_malformed`.
        fields: The names of its other columns, in the header's order.
        is_line: Tests for a line that is neither empty nor part of the heading.
        is_heading: Tests for a line that a file may have only once.
        used: The fields that the job reads.
    """

    def __init__(
        self,
        raw: DataFrame,
        fields: Sequence[str],
        is_line: Column,
        is_heading: Column,
        used: Sequence[str],
    ) -> None:
        is_full = F.col("_malformed").isNull()
        if len(fields) > 1:
            is_full &= F.concat_ws("", *fields[1:]) != ""
        kind = F.when(is_line, kind_of_line(F.col(fields[0]), is_full)).otherwise(_NO_DATA)
        # One task reads a file from its start to its end, so its lines get consecutive numbers.
        self._lines = raw.select(
            "*",
            F.col("_metadata.file_path").alias("_path"),
            F.col("_metadata.file_name").alias("_file"),
            F.monotonically_increasing_id().alias("_number"),
        )
        number = F.col("_number")
        counts = self._lines.groupBy("_path", "_file", kind.alias("kind")).agg(
            F.count("*").alias("lines"),
            F.count("_malformed").alias("malformed"),
            count_if(is_heading).alias("headings"),
            count_if(F.concat_ws("", *used).contains("\ufffd")).alias("undecodable"),
            count_if(F.col(fields[-1]).rlike("[\r\n]")).alias("line_breaks"),
            F.min(number).alias("first"),
            F.max(number).alias("last"),
            F.max(F.when(is_total([F.col(name) for name in fields]), number)).alias("last_total"),
        )
        # A tally holds the counts for one kind of line in one file.
        self._tallies = counts.collect()
        self._files: dict[str, list[Row]] = defaultdict(list)
        for tally in self._tallies:
            self._files[tally["_path"]].append(tally)
        kinds_by_file = []
        for tallies in self._files.values():
            file = tallies[0]["_file"]
            kinds_by_file.append((file, _kinds_in_order(tallies)))
        comments = comment_kinds(kinds_by_file)
        self._not_rows = {_NO_DATA, *comments}
        self.n_comments: int = sum(tally.lines for tally in self._tallies if tally.kind in comments)
        self.is_row = ~kind.isin(*self._not_rows) if self.n_comments else is_line

    def in_all_lines(self, count: str) -> int:
        """Add up the count of this name, such as "headings", over all lines of all files."""
        return sum(tally[count] for tally in self._tallies)

    def in_rows(self, count: str) -> int:
        """Add up the count of this name, such as "malformed", over the lines that are data."""
        return sum(tally[count] for tally in self._tallies if tally.kind not in self._not_rows)

    def first_malformed(self) -> tuple[str, str]:
        """Return where the first malformed row is, and the start of its text.

        The text must never be shown, since it may hold columns that no option names.
        """
        malformed = F.when(self.is_row & F.col("_malformed").isNotNull(), F.col("_number"))
        by_file = self._lines.groupBy("_path", "_file").agg(
            (F.min(malformed) - F.min("_number") + 1).alias("row"),
            F.min_by(F.substring("_malformed", 1, 200), malformed).alias("text"),
        )
        first = by_file.dropna().orderBy("_path").take(1)[0]
        return _place(first.row, first["_file"]), first.text

    def ending_in_total(self) -> Iterator[tuple[str, str]]:
        """Yield the path of each file whose last row begins with a word such as "Total".

        With the path comes a phrase for messages that gives the row's number and the file's name.
        """
        for path, tallies in sorted(self._files.items()):
            of_rows = [tally for tally in tallies if tally.kind not in self._not_rows]
            final = max(of_rows, key=lambda tally: tally.last, default=None)
            if final is not None and final.last == final.last_total:
                start = min(tally.first for tally in tallies)
                yield path, _place(final.last - start + 1, final["_file"])


def _kinds_in_order(tallies: Sequence[Row]) -> list[int]:
    """List the kinds of a file's lines in order, for just the first and last line of each kind."""
    ends = [(number, tally.kind) for tally in tallies for number in (tally.first, tally.last)]
    return [kind for _, kind in sorted(ends)]


def _place(row: int, file: str) -> str:
    return f"row {row:,} of {file}, counting the header but no empty line"
