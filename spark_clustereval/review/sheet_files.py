"""The spreadsheet that a person reviews pairs in, and the answers that come back in it."""

from __future__ import annotations

import csv
import io
import itertools
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from spark_clustereval.errors import InputError, option_text
from spark_clustereval.inputs.missing_ids import NUMBER_GAP
from spark_clustereval.pairs.match_columns import parse_answer
from spark_clustereval.review.sheet_cells import Uncalculated, read_sheets, uncalculated

MAX_FILE_BYTES = 200_000_000
MAX_CELL_CHARACTERS = 2000
# It begins with a letter, so that no spreadsheet takes it for a number or a date.
PAIR_CODE = re.compile(r"p[0-9a-f]{10}-\d+")
_HEADER_ROWS = 50


class Answer(NamedTuple):
    # Names the row, for a message.
    row: str
    match: bool | None


def sample_name(code: str) -> str:
    """Return the part of a pair's or a draw's code that all the codes of its sample share."""
    name, _, _ = code.partition("-")
    return name


def check_sheet_path(name: str) -> None:
    """Create the folder for a new sheet, and raise if the sheet cannot be written there."""
    path = Path(name)
    try:
        if "://" in name or name.startswith("dbfs:") or path.suffix.lower() != ".xlsx":
            raise OSError("it must be a path on the driver that ends in .xlsx")
        if path.exists():
            raise OSError("that file exists, and may hold someone's answers")
        path.parent.mkdir(parents=True, exist_ok=True)
        if not os.access(path.parent, os.W_OK):
            raise OSError("its folder is read-only")
    except OSError as error:
        raise InputError(f"Cannot write the sheet {name}: {error}.") from None


def write_pairs(name: str, columns: Sequence[str], rows: Iterable[Sequence[str | None]]) -> None:
    """Write a review sheet to the path `name`, with an empty column `match` for the answers.

    Each of `rows` holds a pair's code, and then the two records' values for each of `columns`.
    """
    header = ["pair", "match", *(f"{column} ({side})" for column in columns for side in "AB")]
    table: list[Sequence[str | None]] = [header]
    for code, *values in rows:
        table.append([code, None, *values])
    # Every other field is shaded, in both of its two columns.
    write_sheet(name, "Same or not", table, is_shaded=lambda _, place: place % 4 in (3, 0))


def write_sheet(
    name: str,
    title: str,
    table: Sequence[Sequence[str | None]],
    is_shaded: Callable[[int, int], bool],
) -> None:
    """Write `table`, whose first row is the header, as text to a workbook at the path `name`.

    The second column offers a choice of yes and no. `is_shaded` takes the numbers of a cell's row
    and column, counted from 1.
    """
    from openpyxl import Workbook
    from openpyxl.styles import Alignment, Font, PatternFill
    from openpyxl.worksheet.datavalidation import DataValidation

    book = Workbook()
    sheet = book.active
    wrapped = Alignment(wrap_text=True, vertical="top")
    shade = PatternFill("solid", fgColor="EEF2F6")
    for number, values in enumerate(table, 1):
        for place, value in enumerate(values, 1):
            cell = sheet.cell(number, place)
            if value is not None:
                cell.value = _cell_text(value)
                # Otherwise =1+1 would be stored as a formula.
                cell.data_type = "s"
            cell.number_format = "@"
            cell.alignment = wrapped
            if is_shaded(number, place):
                cell.fill = shade
    for cell, values in zip(sheet[1], zip(*table, strict=True), strict=True):
        cell.font = Font(bold=True)
        width = max(len(value or "") for value in values)
        sheet.column_dimensions[cell.column_letter].width = min(40, width + 4)
    choices = DataValidation(type="list", formula1='"yes,no"', showErrorMessage=False)
    choices.add(f"B2:B{len(table)}")
    sheet.add_data_validation(choices)
    sheet.title = title
    sheet.freeze_panes = "C2"
    sheet.auto_filter.ref = sheet.dimensions
    # A mounted volume may refuse the seeks with which a zip file is written.
    stream = io.BytesIO()
    book.save(stream)
    Path(name).write_bytes(stream.getvalue())


def _cell_text(text: str) -> str:
    """Return a text cut to a cell's length, and with only characters that a workbook can hold."""
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    if len(text) > MAX_CELL_CHARACTERS:
        text = text[:MAX_CELL_CHARACTERS] + "…"
    text = ILLEGAL_CHARACTERS_RE.sub("\ufffd", text)
    text = re.sub("[\ufffe\uffff]", "\ufffd", text)
    # A workbook would read _x0041_ as the letter A.
    return re.sub("_(?=x[0-9a-fA-F]{4}_)", "_x005F_", text)


class SheetRow(NamedTuple):
    number: int
    # By their headings in lower case.
    cells: dict[str, str]


def read_rows(name: str, encoding: str) -> list[SheetRow]:
    """Return the rows below the header of a review or labelling sheet, in .xlsx or CSV."""
    try:
        if Path(name).stat().st_size > MAX_FILE_BYTES:
            raise OSError(f"it has more than {MAX_FILE_BYTES:,} bytes")
        data = Path(name).read_bytes()
        tables: Iterable[Iterable[tuple[int, list[str]]]]
        if Path(name).suffix.lower() in (".xlsx", ".xlsm"):
            tables = (sheet.rows.items() for sheet in read_sheets(data, name))
        else:
            tables = _by_each_separator(data.decode(encoding, "replace"))
        sheets = []
        for table in tables:
            rows = _below_header(table, name)
            if rows is not None:
                sheets.append(rows)
    except (OSError, LookupError, csv.Error) as error:
        raise InputError(f"Cannot read {name}: {error}.") from None
    if not sheets:
        raise InputError(
            f"{name} has no header with the columns pair and match, or draw and match. Keep those "
            "two headings, and save it as .xlsx or as CSV. For a CSV file that is not in UTF-8 or "
            f"a Western encoding, give {option_text('encoding')}."
        )
    if len(sheets) > 1:
        raise InputError(f"{name} has answers in several sheets. Keep one of them.")
    return sheets[0]


def is_for_labelling(rows: Sequence[SheetRow]) -> bool:
    return bool(rows) and {"draw", "role"} <= rows[0].cells.keys()


def read_answers(name: str, encoding: str) -> dict[str, Answer]:
    """Read the filled-in review sheet at the path `name`, and return each answer by pair code."""
    answers: dict[str, Answer] = {}
    for number, cells in read_rows(name, encoding):
        code = cells.get("pair", "").lower()
        where = f"Row {number} of {name}"
        if not PAIR_CODE.fullmatch(code):
            raise InputError(
                f"{where} has {code[:60]!r} in the column pair, which is no pair's code. Restore "
                "the code, or remove the row."
            )
        answer = Answer(where, parse_answer(cells["match"], f"{where} (pair {code})"))
        earlier = answers.get(code, answer)
        if {earlier.match, answer.match} == {True, False}:
            raise InputError(f"{earlier.row} and row {number} give pair {code} different answers.")
        answers[code] = earlier if answer.match is None else answer
    samples = {sample_name(code) for code in answers}
    if len(samples) != 1:
        problem = "pairs of several sheets. Score one at a time" if samples else "no pairs"
        raise InputError(f"{name} holds {problem}.")
    return answers


def _by_each_separator(text: str) -> Iterator[Iterable[tuple[int, list[str]]]]:
    """Yield the numbered rows of a CSV text once for each separator that it may use."""
    for separator in ",;\t|":
        rows = csv.reader(io.StringIO(text.removeprefix("\ufeff"), newline=""), delimiter=separator)
        yield enumerate(([value.strip() for value in row] for row in rows), 1)


def _below_header(table: Iterable[tuple[int, list[str]]], name: str) -> list[SheetRow] | None:
    """Return the rows below a sheet's header, or None if its first 50 rows have no header.

    The header is the first row that has the heading match, and either pair or draw.
    """
    numbered = iter(table)
    for _, row in itertools.islice(numbered, _HEADER_ROWS):
        header = [text.lower() for text in row]
        if "match" in header and ("pair" in header or "draw" in header):
            return _rows_under(header, numbered, name)
    return None


def _rows_under(
    header: Sequence[str], table: Iterable[tuple[int, list[str]]], name: str
) -> list[SheetRow]:
    """Return the numbered rows by their headings, without the empty rows and the comments."""
    key = "pair" if "pair" in header else "draw"
    if header.count(key) + header.count("match") > 2:
        raise InputError(f"{name} has several columns called {key} or match. Keep one of each.")
    blank = dict.fromkeys(header, "")
    rows = []
    for number, texts in table:
        headed = list(zip(header, texts, strict=False))
        if any(text for heading, text in headed if heading):
            rows.append(SheetRow(number, blank | dict(headed)))
    for number, cells in rows:
        if isinstance(cells["match"], Uncalculated):
            raise uncalculated("match", number, name)
    return [row for row in rows if not _is_comment(row.cells, key)]


def _is_comment(cells: dict[str, str], key: str) -> bool:
    """Tell whether a row begins with #, and has no code of a pair or draw under `key`.

    A spreadsheet's error value, such as #N/A, begins no comment.
    """
    first = next(iter(cells.values()))
    has_code = re.fullmatch(r"\w+-\d+", cells[key])
    return first.startswith("#") and not re.match(NUMBER_GAP, first) and not has_code
