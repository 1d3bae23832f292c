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
    separator: str
    # With the job's own spelling for the columns that it needs.
    names: tuple[str, ...]
    # The rows that are not empty, down to the header and with it.
    heading: tuple[tuple[str, ...], ...]
    line_end: str = "\n"


def find_layout(lines: Sequence[str], wanted: Wanted, file: str, source: Source) -> Layout:
    """Find the separator and the header, which is the first row with every needed column."""
    given = source.separator and {"tab": "\t", "\\t": "\t"}.get(source.separator, source.separator)
    if given and len(given) != 1:
        raise InputError(f"{source.flag('separator')} must be one character, or tab.")
    text = [line.lstrip("\ufeff") + "\n" for line in lines]
    escape = None if source.escape == '"' else source.escape
    tables = {}
    for separator in [given] if given else _SEPARATORS:
        try:
            parsed = csv.reader(text, delimiter=separator, skipinitialspace=True, escapechar=escape)
            rows = [tuple(cell.strip() for cell in row) for row in parsed if "".join(row).strip()]
        except csv.Error:
            continue
        tables[separator] = rows
    missing, separator, heading = best_header(tables, wanted.needed)
    if missing:
        if re.search("[\0\ufffd]", "".join(lines)):
            raise wrong_encoding(file, source)
        hint = _WRITE_TABLE if '" "' in "".join(lines[:1]) else ""
        raise InputError(
            f"Column {missing[0]!r} is not in the header of {file}. The columns are: "
            f"{', '.join(heading[-1])[:2000]}. If that is not the header, set "
            f"{source.flag('separator')}, or move it into the first {HEADER_LINES} lines.{hint}"
        )
    return Layout(separator, column_names(heading[-1], wanted.names, file), tuple(heading))


def best_header(
    tables: Mapping[str, Sequence[tuple[str, ...]]], needed: Sequence[str]
) -> tuple[list[str], str, Sequence[tuple[str, ...]]]:
    """Choose among the first rows of several readings of a file.

    Returns the needed columns that the header lacks, its table's key, and the rows down to it.
    """
    options = []
    for key, rows in tables.items():
        for index, row in enumerate(rows):
            missing = [name for name in needed if not _positions(name, row)]
            # A title may name the columns too, but it is narrower than the rows below it.
            fits = len(row) == len(rows[min(index + 1, len(rows) - 1)])
            rank = (len(missing), not (fits and len(row) > 1), index, -len(row))
            options.append((rank, missing, key, rows[: index + 1]))
    return min(options, default=((), list(needed), ",", [()]))[1:]


def wrong_encoding(file: str, source: Source) -> InputError:
    return InputError(
        f"{file} is not {source.encoding} text. Set {source.flag('encoding')}, for instance to "
        "windows-1252 or UTF-16."
    )


def _positions(name: str, header: Sequence[str]) -> list[int]:
    def loose(text: str) -> str:
        return re.sub(r"[\s._-]+", "_", text.strip().lower())

    exact = [index for index, cell in enumerate(header) if cell.lower() == name.lower()]
    return exact or [index for index, cell in enumerate(header) if loose(cell) == loose(name)]


def column_names(header: Sequence[str], wanted: Sequence[str], file: str) -> tuple[str, ...]:
    """Return a name for each column: the job's own spelling, for those that it wants."""
    lowered = [cell.lower() for cell in header]
    names = [
        cell if cell and lowered.count(cell.lower()) == 1 else f"{cell}_c{index}"
        for index, cell in enumerate(header)
    ]
    for name in (name for name in wanted if _positions(name, header)):
        position, *others = _positions(name, header)
        if others:
            raise InputError(f"Column {name!r} appears more than once in the header of {file}.")
        names[position] = name
    return tuple(names)
