"""Finding the separator and the header among the first lines of a CSV file."""

from __future__ import annotations

import csv
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from spark_clustereval.errors import InputError
from spark_clustereval.sources.source import Source
from spark_clustereval.sources.wanted import Wanted

HEADER_LINES = 50
_SEPARATORS = (",", ";", "\t", "|")
_WRITE_TABLE = (
    " If R's write.table saved it, the separator is a space, and the row names must be left out "
    "with row.names=FALSE."
)


class Layout(NamedTuple):
    """How a CSV file is laid out. Files with equal layouts are read together."""

    separator: str
    # The names of the columns. Those that the job reads are spelt as its options spell them.
    names: tuple[str, ...]
    # The rows that are not empty, down to the header and with it.
    heading: tuple[tuple[str, ...], ...]
    line_end: str = "\n"


class Header(NamedTuple):
    """A row that may be a file's header."""

    # The needed columns that the row lacks.
    missing: list[str]
    separator: str
    # The rows that are not empty, down to the header and with it.
    heading: Sequence[tuple[str, ...]]

    @property
    def cells(self) -> tuple[str, ...]:
        return self.heading[-1]


def find_layout(lines: Sequence[str], wanted: Wanted, file: str, source: Source) -> Layout:
    """Find the separator and the header, which is the first row with every needed column."""
    header = best_header(_rows_by_separator(lines, source), wanted.needed)
    if header.missing:
        if re.search("[\0\ufffd]", "".join(lines)):
            raise wrong_encoding(file, source)
        hint = _WRITE_TABLE if lines and '" "' in lines[0] else ""
        raise InputError(
            f"Column {header.missing[0]!r} is not in the header of {file}. The columns are: "
            f"{', '.join(header.cells)[:2000]}. If that is not the header, set "
            f"{source.flag('separator')}, or move it into the first {HEADER_LINES} lines.{hint}"
        )
    names = column_names(header.cells, wanted.names, file)
    return Layout(header.separator, names, tuple(header.heading))


def _separators(source: Source) -> Sequence[str]:
    """Return the separators to try: the one that the user gave, or else , ; tab and |."""
    if not source.separator:
        return _SEPARATORS
    if source.separator in ("tab", "\\t"):
        return ["\t"]
    if len(source.separator) != 1:
        raise InputError(f"{source.flag('separator')} must be one character, or tab.")
    return [source.separator]


def _rows_by_separator(lines: Sequence[str], source: Source) -> dict[str, list[tuple[str, ...]]]:
    """Parse the lines with each separator that can parse them, and leave out empty rows."""
    text = [line.lstrip("\ufeff") + "\n" for line in lines]
    escape = None if source.escape == '"' else source.escape
    rows_by_separator = {}
    for separator in _separators(source):
        try:
            parsed = csv.reader(text, delimiter=separator, skipinitialspace=True, escapechar=escape)
            rows = [tuple(cell.strip() for cell in row) for row in parsed if "".join(row).strip()]
        except csv.Error:
            continue
        rows_by_separator[separator] = rows
    return rows_by_separator


def best_header(
    rows_by_separator: Mapping[str, Sequence[tuple[str, ...]]], needed: Sequence[str]
) -> Header:
    """Return the likeliest header among a file's first rows, as parsed with each separator.

    The row that lacks the fewest `needed` columns wins. Ties go to a row of several cells that is
    as wide as the next row, then to the earlier row, and then to the wider one.
    """
    ranked = []
    for separator, rows in rows_by_separator.items():
        for index, row in enumerate(rows):
            missing = [name for name in needed if not _positions(name, row)]
            # A title may name the columns too, but it is narrower than the rows below it.
            next_row = rows[min(index + 1, len(rows) - 1)]
            may_be_title = len(row) != len(next_row) or len(row) <= 1
            rank = (len(missing), may_be_title, index, -len(row))
            ranked.append((rank, Header(missing, separator, rows[: index + 1])))
    if not ranked:
        return Header(list(needed), ",", [()])
    _, header = min(ranked)
    return header


def wrong_encoding(file: str, source: Source) -> InputError:
    return InputError(
        f"{file} is not {source.encoding} text. Set {source.flag('encoding')}, for instance to "
        "windows-1252 or UTF-16."
    )


def _positions(name: str, header: Sequence[str]) -> list[int]:
    """Return the positions of the header's cells that spell a name, without regard to case.

    If there are none, spaces, dots, hyphens and underscores are taken to be alike.
    """

    def loose(text: str) -> str:
        return re.sub(r"[\s._-]+", "_", text.strip().lower())

    exact = [index for index, cell in enumerate(header) if cell.lower() == name.lower()]
    return exact or [index for index, cell in enumerate(header) if loose(cell) == loose(name)]


def column_names(header: Sequence[str], wanted: Sequence[str], file: str) -> tuple[str, ...]:
    """Return a distinct name for each cell of a header.

    A `wanted` column is spelt as in `wanted`. An empty or repeated cell gets its position added.
    """
    lowered = [cell.lower() for cell in header]
    names = [
        cell if cell and lowered.count(cell.lower()) == 1 else f"{cell}_c{index}"
        for index, cell in enumerate(header)
    ]
    for name in wanted:
        positions = _positions(name, header)
        if len(positions) > 1:
            raise InputError(f"Column {name!r} appears more than once in the header of {file}.")
        if positions:
            names[positions[0]] = name
    return tuple(names)
