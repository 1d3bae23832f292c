"""Putting a sample's pairs before a reviewer, and joining the answers back to the sample."""

from __future__ import annotations

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_clustereval.errors import InputError, option_text
from spark_clustereval.inputs.columns import find, names_in
from spark_clustereval.inputs.item_ids import item_id
from spark_clustereval.inputs.sharing import driver_table
from spark_clustereval.options import IdCol, Place
from spark_clustereval.review import sheet_files
from spark_clustereval.review.sampling import MAX_DRAWS
from spark_clustereval.review.sheet_cells import require_openpyxl

# A sheet is made on the driver, and read by a person.
MAX_SHEET_CELLS = 2_000_000
_OF_THE_SAMPLE = "of sample_for_review; draw the sample again"


def code_column(sample: DataFrame) -> Column:
    """Return the column of the codes that name a sample's pairs in a sheet, or raise without it."""
    return find(sample, "code", _OF_THE_SAMPLE).column


def write_pairs_sheet(
    sample: DataFrame, path: Place, records: DataFrame, id_col: IdCol, show_cols: Sequence[str]
) -> None:
    """Write a sheet with a row for each pair of the sample, and its two records side by side."""
    size = sample.select(code_column(sample)).count()
    shown = sheet_columns(path, records, id_col, show_cols, size)
    # One character more than a cell takes shows that the text was cut.
    length = sheet_files.MAX_CELL_CHARACTERS + 1
    texts = [
        F.substring(find(records, name, "show_cols").column.cast("string"), 1, length)
        for name in shown
    ]
    pairs = sample.select(
        *(find(sample, name, _OF_THE_SAMPLE).column for name in ("code", "id_l", "id_r"))
    )
    for end, side in (("id_l", "left"), ("id_r", "right")):
        ids = item_id(records, id_col).column
        values = records.select(ids.alias(end), F.array(*texts).alias(side))
        pairs = values.join(F.broadcast(pairs), end)
    rows = sorted(pairs.select("code", "left", "right").take(size + 1), key=lambda row: row.code)
    if len({row.code for row in rows}) != size or len(rows) != size:
        raise InputError(
            "records must have one row for each id of the sample. Give the DataFrame and the "
            f"{option_text('id_col')} that the sample was drawn with."
        )
    table = []
    for code, left, right in rows:
        cells = [code]
        for side_by_side in zip(left, right, strict=True):
            cells += side_by_side
        table.append(cells)
    sheet_files.write_pairs(str(path), shown, table)


def sheet_columns(
    path: Place, records: DataFrame, id_col: IdCol, show_cols: Sequence[str] | None, pairs: int
) -> list[str]:
    """Return the id columns and `show_cols`, or raise if a sheet of them could not be written.

    `pairs` is the number of rows that the sheet will have. The sheet's folder is created here.
    """
    if not show_cols:
        raise InputError(
            f"Give {option_text('show_cols')}: the columns that the reviewer may see, and judges "
            "by."
        )
    require_openpyxl()
    sheet_files.check_sheet_path(str(path))
    by_lower_case = {name.lower(): name for name in (*names_in(id_col), *names_in(show_cols))}
    shown = list(by_lower_case.values())
    for name in shown:
        find(records, name, "show_cols")
    if 2 * len(shown) * pairs > MAX_SHEET_CELLS:
        raise InputError(
            f"A sheet takes {MAX_SHEET_CELLS:,} cells. Lower {option_text('size')}, or give fewer "
            f"{option_text('show_cols')}."
        )
    return shown


def with_answers(sample: DataFrame, answers: dict[str, sheet_files.Answer]) -> DataFrame:
    """Return the sample with a column `match` that holds the answer for each pair's code."""
    codes = {code for (code,) in sample.select(code_column(sample)).take(MAX_DRAWS)}
    unknown = answers.keys() - codes
    if unknown:
        code = min(unknown)
        raise InputError(
            f"{answers[code].row} has the code {code}, which that sample did not have."
        )
    rows = [(code, answer.match) for code, answer in answers.items()]
    matches = driver_table(sample.sparkSession, rows, "code string, match boolean")
    return sample.drop("match").join(F.broadcast(matches), "code", "left")
