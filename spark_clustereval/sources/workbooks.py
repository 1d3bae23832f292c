"""Tables that people keep in .xlsx workbooks. Their cells are read as a CSV file's would be."""

from __future__ import annotations

import functools
import itertools
import re
from collections.abc import Sequence

from pyspark.sql import DataFrame, SparkSession

from spark_clustereval.errors import InputError, rows_phrase
from spark_clustereval.inputs.sharing import driver_table
from spark_clustereval.log import log
from spark_clustereval.review.sheet_cells import (
    MAX_WORKBOOK_BYTES,
    Failed,
    Rounded,
    Sheet,
    Uncalculated,
    read_sheets,
    too_large,
    uncalculated,
)
from spark_clustereval.sources.comments import comment_kinds, kind_of_row
from spark_clustereval.sources.csv.header import HEADER_LINES, best_header, column_names
from spark_clustereval.sources.files import Files
from spark_clustereval.sources.source import Source
from spark_clustereval.sources.total_rows import refuse_totals
from spark_clustereval.sources.wanted import Wanted


def read_workbooks(files: Files, source: Source, wanted: Wanted) -> DataFrame:
    """Return the rows below each workbook's header, with every column as text."""
    # Excel keeps a lock file of this name beside a workbook that is open.
    found = files.load("binaryFile").where("NOT startswith(substring_index(path, '/', -1), '~$')")
    if (found.selectExpr("sum(length)").collect()[0][0] or 0) > MAX_WORKBOOK_BYTES:
        raise too_large(source.name, f"{MAX_WORKBOOK_BYTES:,} bytes")
    frames = []
    for path, content in sorted(found.select("path", "content").collect()):
        name = path.rpartition("/")[2]
        sheet = _chosen(read_sheets(bytes(content), name), wanted.needed, name, source)
        frames.append(_rows(files.spark, sheet, wanted, f"sheet {sheet.title!r} of {name}", source))
    if not frames:
        raise InputError(f"{source} holds no data: its files are empty.")
    return functools.reduce(lambda a, b: a.unionByName(b, allowMissingColumns=True), frames)


def _header(sheet: Sheet, needed: Sequence[str]) -> tuple[list[str], Sequence[tuple[str, ...]]]:
    first = list(itertools.islice(sheet.rows.values(), HEADER_LINES))
    # A row ends at its last cell, so only a title of one cell is known by its width.
    width = max(map(len, first), default=0)
    rows = [(*row, *[""] * (width - len(row))) if any(row[1:]) else (row[0],) for row in first]
    missing, _, heading = best_header({"": rows}, needed)
    return missing, heading


def _chosen(sheets: Sequence[Sheet], needed: Sequence[str], name: str, source: Source) -> Sheet:
    """Return the sheet that was asked for, or else the one visible sheet with the columns."""
    if source.sheet is None:
        candidates = [sheet for sheet in sheets if sheet.rows and not sheet.is_hidden]
    elif not (candidates := [s for s in sheets if s.title.lower() == source.sheet.lower()]):
        raise InputError(f"{name} has no sheet {source.sheet!r}. It has {_titles(sheets)}.")
    if not any(sheet.rows for sheet in candidates):
        raise InputError(f"{name} holds no data: its sheets are empty.")
    fitting = [sheet for sheet in candidates if not _header(sheet, needed)[0]]
    if fitting[1:]:
        raise InputError(
            f"Several sheets of {name} have the columns: {_titles(fitting)}. Choose one with "
            f"{source.flag('sheet')}."
        )
    if not fitting:
        nearest = min(candidates, key=lambda sheet: len(_header(sheet, needed)[0]))
        missing, heading = _header(nearest, needed)
        raise InputError(
            f"Column {missing[0]!r} is in no header of {name}. The columns of sheet "
            f"{nearest.title!r} are: {', '.join(filter(None, heading[-1]))[:2000]}. If that is not "
            f"the header, move it into the first {HEADER_LINES} rows."
        )
    return fitting[0]


def _titles(sheets: Sequence[Sheet]) -> str:
    return ", ".join(repr(sheet.title) for sheet in sheets)


def _rows(
    spark: SparkSession, sheet: Sheet, wanted: Wanted, where: str, source: Source
) -> DataFrame:
    heading = _header(sheet, wanted.needed)[1]
    places = [place for place, text in enumerate(heading[-1]) if text]
    header = [heading[-1][place] for place in places]
    names = column_names(header, wanted.names, where)
    filtered_by = (n for n in names if re.search(rf"(?i)\b{re.escape(n)}\b", source.where or ""))
    read = {*wanted.names, *filtered_by}
    missing = {"", *(source.null or ())}
    rows = {}
    strays = 0
    for number, cells in _without_comments(sheet, len(heading), places, where).items():
        if cells == header:
            raise InputError(f"Row {number:,} of {where} repeats its header. Remove the repeat.")
        for name, cell in zip(names, cells, strict=True):
            if isinstance(cell, Uncalculated) and name in read:
                raise uncalculated(name, number, where)
            if isinstance(cell, Rounded | Failed) and name in wanted.ids and cell not in missing:
                raise _bad_id(cell, f"Column {name!r} of {where}", number, source)
        if any(cells):
            rows[number] = [None if text in missing else str(text) for text in cells]
        else:
            strays += 1
    if strays:
        log.info("In %s, %s with no cell under a heading are no data.", where, rows_phrase(strays))
    schema = ", ".join(f"c{n} string" for n in range(len(names)))
    df = driver_table(spark, list(rows.values()), schema).toDF(*names)
    if rows:
        last = max(rows)
        refuse_totals(df, rows[last], f"row {last:,} of {where}", wanted.ids, source)
    return df


def _without_comments(
    sheet: Sheet, skipped: int, places: Sequence[int], where: str
) -> dict[int, list[str]]:
    """Return the cells at these places, of the rows after the `skipped` ones, by row number."""
    rows = {
        number: [cells[place] if place < len(cells) else "" for place in places]
        for number, cells in itertools.islice(sheet.rows.items(), skipped, None)
    }
    kinds = {n: kind_of_row(row[0], any(row[1:]) or not row[1:]) for n, row in rows.items()}
    comments = comment_kinds([(where, list(kinds.values()))])
    kept = {number: row for number, row in rows.items() if kinds[number] not in comments}
    if len(kept) < len(rows):
        log.info("Rows of %s that were skipped as comments: %d.", where, len(rows) - len(kept))
    return kept


def _bad_id(cell: str, column: str, row: int, source: Source) -> InputError:
    if isinstance(cell, Rounded):
        return InputError(
            f"{column} has a number of over 15 digits in row {row:,}, whose last digits a "
            "spreadsheet does not keep. Enter such ids as text."
        )
    return InputError(
        f"{column} has the error {cell} in row {row:,}. Correct it, or name it in "
        f"{source.flag('null')} if it stands for a missing value."
    )
