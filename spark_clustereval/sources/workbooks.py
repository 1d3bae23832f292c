"""Tables that people keep in .xlsx workbooks. Their cells are read as a CSV file's would be."""

from __future__ import annotations

import itertools
import re
from collections.abc import Collection, Sequence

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
from spark_clustereval.sources.csv.header import HEADER_LINES, Header, best_header, column_names
from spark_clustereval.sources.files import Files, union_by_name
from spark_clustereval.sources.source import Source
from spark_clustereval.sources.total_rows import refuse_totals
from spark_clustereval.sources.wanted import Wanted


def read_workbooks(files: Files, source: Source, wanted: Wanted) -> DataFrame:
    """Return the rows below each workbook's header, with every column as text."""
    # Excel keeps a lock file of this name beside a workbook that is open.
    is_no_lock_file = "NOT startswith(substring_index(path, '/', -1), '~$')"
    workbooks = files.load("binaryFile").where(is_no_lock_file)
    (total_bytes,) = workbooks.selectExpr("sum(length)").collect()[0]
    if (total_bytes or 0) > MAX_WORKBOOK_BYTES:
        raise too_large(source.name, f"{MAX_WORKBOOK_BYTES:,} bytes")
    frames = []
    for path, content in sorted(workbooks.select("path", "content").collect()):
        file = path.rpartition("/")[2]
        sheet = _choose_sheet(read_sheets(bytes(content), file), wanted.needed, file, source)
        where = f"sheet {sheet.title!r} of {file}"
        frames.append(_read_sheet(files.spark, sheet, wanted, where, source))
    if not frames:
        raise InputError(f"{source} holds no data: its files are empty.")
    return union_by_name(frames)


def _header(sheet: Sheet, needed: Sequence[str]) -> Header:
    """Return the row among a sheet's first that is most likely to be its header."""
    first_rows = list(itertools.islice(sheet.rows.values(), HEADER_LINES))
    # A row ends at its last cell, so only a title of one cell is known by its width.
    width = max(map(len, first_rows), default=0)
    rows = []
    for first_cell, *other_cells in first_rows:
        if any(other_cells):
            rows.append(tuple(_cells_at([first_cell, *other_cells], range(width))))
        else:
            rows.append((first_cell,))
    return best_header({"": rows}, needed)


def _cells_at(cells: Sequence[str], positions: Sequence[int]) -> list[str]:
    """Return a row's cells at these positions, with "" for a position past the row's end."""
    return [cells[position] if position < len(cells) else "" for position in positions]


def _choose_sheet(
    sheets: Sequence[Sheet], needed: Sequence[str], file: str, source: Source
) -> Sheet:
    """Return the sheet that the source names, or else the one visible sheet with the columns."""
    if source.sheet is None:
        candidates = [sheet for sheet in sheets if sheet.rows and not sheet.is_hidden]
    else:
        candidates = [sheet for sheet in sheets if sheet.title.lower() == source.sheet.lower()]
        if not candidates:
            raise InputError(f"{file} has no sheet {source.sheet!r}. It has {_titles(sheets)}.")
    if not any(sheet.rows for sheet in candidates):
        raise InputError(f"{file} holds no data: its sheets are empty.")
    fitting = [sheet for sheet in candidates if not _header(sheet, needed).missing]
    if len(fitting) > 1:
        raise InputError(
            f"Several sheets of {file} have the columns: {_titles(fitting)}. Choose one with "
            f"{source.flag('sheet')}."
        )
    if not fitting:
        nearest = min(candidates, key=lambda sheet: len(_header(sheet, needed).missing))
        header = _header(nearest, needed)
        columns = ", ".join(cell for cell in header.cells if cell)
        raise InputError(
            f"Column {header.missing[0]!r} is in no header of {file}. The columns of sheet "
            f"{nearest.title!r} are: {columns[:2000]}. If that is not the header, move it into "
            f"the first {HEADER_LINES} rows."
        )
    return fitting[0]


def _titles(sheets: Sequence[Sheet]) -> str:
    return ", ".join(repr(sheet.title) for sheet in sheets)


def _read_sheet(
    spark: SparkSession, sheet: Sheet, wanted: Wanted, where: str, source: Source
) -> DataFrame:
    """Return the rows below a sheet's header, as text. `where` names the sheet in messages."""
    header = _header(sheet, wanted.needed)
    positions = [position for position, cell in enumerate(header.cells) if cell]
    header_cells = _cells_at(header.cells, positions)
    names = column_names(header_cells, wanted.names, where)
    used_names = {*wanted.names, *_named_in_filter(names, source)}
    missing = {"", *(source.null or ())}
    rows = {}
    n_empty_rows = 0
    for number, cells in _without_comments(sheet, len(header.heading), positions, where).items():
        if cells == header_cells:
            raise InputError(f"Row {number:,} of {where} repeats its header. Remove the repeat.")
        for name, cell in zip(names, cells, strict=True):
            if isinstance(cell, Uncalculated) and name in used_names:
                raise uncalculated(name, number, where)
            if isinstance(cell, Rounded | Failed) and name in wanted.ids and cell not in missing:
                raise _bad_id(cell, f"Column {name!r} of {where}", number, source)
        if any(cells):
            rows[number] = [None if cell in missing else str(cell) for cell in cells]
        else:
            n_empty_rows += 1
    if n_empty_rows:
        empty_rows = rows_phrase(n_empty_rows)
        log.info("In %s, %s with no cell under a heading are no data.", where, empty_rows)
    schema = ", ".join(f"c{position} string" for position in range(len(names)))
    df = driver_table(spark, list(rows.values()), schema).toDF(*names)
    if rows:
        last = max(rows)
        refuse_totals(df, rows[last], f"row {last:,} of {where}", wanted.ids, source)
    return df


def _named_in_filter(names: Collection[str], source: Source) -> list[str]:
    condition = source.where or ""
    return [name for name in names if re.search(rf"(?i)\b{re.escape(name)}\b", condition)]


def _without_comments(
    sheet: Sheet, n_heading_rows: int, positions: Sequence[int], where: str
) -> dict[int, list[str]]:
    """Return the cells at `positions` of each row below the header, by row number.

    Rows that are comments are left out.
    """
    below_header = itertools.islice(sheet.rows.items(), n_heading_rows, None)
    rows = {number: _cells_at(cells, positions) for number, cells in below_header}
    kinds = {}
    for number, (first_cell, *other_cells) in rows.items():
        is_full = not other_cells or any(other_cells)
        kinds[number] = kind_of_row(first_cell, is_full)
    comments = comment_kinds([(where, list(kinds.values()))])
    kept = {number: row for number, row in rows.items() if kinds[number] not in comments}
    if len(kept) < len(rows):
        log.info("Rows of %s that were skipped as comments: %d.", where, len(rows) - len(kept))
    return kept


def _bad_id(cell: str, column: str, row: int, source: Source) -> InputError:
    """Return the error for an id that the spreadsheet has rounded, or failed to calculate."""
    if isinstance(cell, Rounded):
        return InputError(
            f"{column} has a number of over 15 digits in row {row:,}, whose last digits a "
            "spreadsheet does not keep. Enter such ids as text."
        )
    return InputError(
        f"{column} has the error {cell} in row {row:,}. Correct it, or name it in "
        f"{source.flag('null')} if it stands for a missing value."
    )
