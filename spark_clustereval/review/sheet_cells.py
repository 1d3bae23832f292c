"""The cells of an .xlsx workbook, as the text that its sheets show."""

from __future__ import annotations

import datetime
import importlib.util
import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from typing import Any, NamedTuple

from spark_clustereval.errors import InputError

# A workbook is read on the driver, at about 100,000 cells a second.
MAX_WORKBOOK_BYTES = 50_000_000
MAX_UNPACKED_BYTES = 250_000_000
MAX_CELLS = 10_000_000
# A spreadsheet keeps 15 digits of a number.
_EXACT_BELOW = 1e15


class Rounded(str):
    """The text of a number that is too long for a spreadsheet to have kept its last digits."""


class Failed(str):
    """The error that a formula gave in place of a value, such as #N/A."""


class Uncalculated(str):
    """The empty text of a formula whose result was never saved."""


class Sheet(NamedTuple):
    title: str
    is_hidden: bool
    # The rows that are not empty, by their numbers.
    rows: dict[int, list[str]]


def require_openpyxl() -> None:
    if importlib.util.find_spec("openpyxl") is None:
        raise InputError("A workbook needs openpyxl: install spark-clustereval[review].")


def too_large(name: str, limit: str) -> InputError:
    return InputError(f"The workbook {name} has more than {limit}. Save it as CSV.")


def uncalculated(column: str, row: int, where: str) -> InputError:
    """Return the error for a formula without a saved result. `where` names the file."""
    return InputError(
        f"Column {column!r} of {where} has a formula in row {row:,} that was never calculated, as "
        "when a program wrote the workbook. Open it in a spreadsheet program, recalculate it and "
        "save it, or write values in place of the formulas."
    )


def read_sheets(data: bytes, name: str) -> list[Sheet]:
    """Return every sheet of the workbook whose bytes are `data`. `name` is for messages."""
    require_openpyxl()
    try:
        members = zipfile.ZipFile(io.BytesIO(data)).filelist
        if sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
            raise too_large(name, f"{MAX_UNPACKED_BYTES:,} bytes when it is unpacked")
        with warnings.catch_warnings():
            # They are about styles and extensions, which are not read.
            warnings.filterwarnings("ignore", module="openpyxl")
            return list(_sheets(data, name))
    except (InputError, MemoryError):
        raise
    except Exception as error:
        # The bytes are in memory, so nothing but their content can be at fault.
        raise InputError(
            f"Cannot read {name}: it is damaged, has a password, or is no .xlsx workbook "
            f"({type(error).__name__}). Open it in a spreadsheet program, and save it as .xlsx."
        ) from None


def _sheets(data: bytes, name: str) -> Iterator[Sheet]:
    from openpyxl import load_workbook

    cells = 0
    for sheet in load_workbook(io.BytesIO(data), read_only=True).worksheets:
        # Otherwise every row is filled up to the last cell that anyone ever touched.
        sheet.reset_dimensions()
        rows = {}
        formulas = set()
        for number, row in enumerate(sheet.rows, 1):
            cells += len(row)
            if cells > MAX_CELLS:
                raise too_large(name, f"{MAX_CELLS:,} cells")
            texts = [_text(cell) for cell in row]
            if any(texts):
                rows[number] = texts
                formulas |= {
                    (number, place) for place, cell in enumerate(row) if cell.data_type == "f"
                }
        if formulas:
            rows = _with_results(rows, formulas, data, sheet.title)
        yield Sheet(sheet.title, sheet.sheet_state != "visible", rows)


def _with_results(
    rows: dict[int, list[str]], formulas: set[tuple[int, int]], data: bytes, title: str
) -> dict[int, list[str]]:
    """Read a sheet again, to put the saved results in place of the formulas at these cells."""
    from openpyxl import load_workbook

    sheet = load_workbook(io.BytesIO(data), read_only=True, data_only=True)[title]
    sheet.reset_dimensions()
    only_zeros = True
    for number, row in enumerate(sheet.rows, 1):
        for place, cell in enumerate(row):
            if (number, place) in formulas:
                # An empty result has the type of text.
                is_unsaved = cell.value is None and cell.data_type == "n"
                rows[number][place] = Uncalculated() if is_unsaved else _text(cell)
                only_zeros &= cell.value == 0 and cell.data_type == "n"
    # XlsxWriter, which pandas uses, saves 0 as every result and asks for a calculation on opening.
    if only_zeros and _asks_for_calculation(data):
        for number, place in formulas:
            rows[number][place] = Uncalculated()
    return {
        number: row
        for number, row in rows.items()
        if any(text or isinstance(text, Uncalculated) for text in row)
    }


def _asks_for_calculation(data: bytes) -> bool:
    """Tell whether the workbook asks a spreadsheet program to recalculate it on opening."""
    # openpyxl reports this setting as true where it is absent.
    settings = zipfile.ZipFile(io.BytesIO(data)).read("xl/workbook.xml")
    return re.search(rb'fullCalcOnLoad="(1|true)"', settings) is not None


def _text(cell: Any) -> str:
    """Return a cell's value as text.

    The text is a `Failed` for a formula's error, and a `Rounded` for a whole number of more than 15
    digits.
    """
    value = cell.value
    if cell.data_type == "e":
        return Failed(value or "#N/A")
    if value is None or isinstance(value, str):
        return (value or "").strip()
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    if not isinstance(value, int | float) or value % 1:
        return str(value)
    if abs(value) >= _EXACT_BELOW:
        return Rounded(value)
    # The format 000 shows the number 7 as 007. A negative number stays plain, as noise is written.
    if value >= 0 and re.fullmatch("0+", cell.number_format):
        return str(int(value)).zfill(len(cell.number_format))
    return str(int(value))
