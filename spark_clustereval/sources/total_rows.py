"""Telling a last row of totals from a record or a cluster that is called Total."""

from __future__ import annotations

import re
import shlex
from collections.abc import Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_clustereval.errors import InputError
from spark_clustereval.inputs.columns import count_if, quoted
from spark_clustereval.inputs.missing_ids import NUMBER_GAP
from spark_clustereval.sources.csv.filter import filtered
from spark_clustereval.sources.csv.numbers import is_number, number
from spark_clustereval.sources.source import Source

# The first text of a row of totals, as spreadsheets write it in the most common languages.
TOTAL = (
    r"(?i)^((grand |sub ?)?totals?( \(.*\))?|total (result|general|g\u00e9n\u00e9ral)|totale|totaal"
    r"|sum|summe|gesamt(summe|ergebnis)?|ergebnis)\s?:?$"
)
# With a filter that ends in "true", the user says that the last row is data.
_KEEPS_EVERY_ROW = r"(?i)(^|\sAND)\s*true\s*$"
# A spreadsheet saves the values and their sum rounded.
_SUM_TOLERANCE = 0.001


def is_total(cells: Sequence[Column]) -> Column:
    """Test whether the first cell of a row that is not empty is a word such as "Total" or "Sum"."""
    return F.coalesce(*(F.when(cell != "", cell) for cell in cells)).rlike(TOTAL)


def refuse_totals(
    rows: DataFrame,
    last: Sequence[str | None],
    place: str,
    ids: Sequence[str],
    source: Source,
    semicolons: bool = False,
) -> None:
    """Raise if a file's last row looks like a spreadsheet's row of totals.

    Nothing is raised if the source's filter drops that row, or ends in "true" to say it is data.

    Args:
        rows: All rows of the file, as text. They are read only if the last one is called Total.
        last: The cells of the last row.
        place: Where the last row is, in words for the message.
        ids: The columns that hold ids.
        source: The source to which the file belongs.
        semicolons: Whether semicolons separate the file's fields.
    """
    cells = dict(zip(rows.columns, last, strict=True))
    filled = [(name, text) for name, text in cells.items() if text]
    if not filled:
        return
    name, word = filled[0]
    if not re.match(TOTAL, word) or re.search(_KEEPS_EVERY_ROW, source.where or ""):
        return
    evidence = _evidence(rows, cells, name, ids)
    if not evidence:
        return
    if source.where and filtered(rows, source, semicolons).where(quoted(name) == word).isEmpty():
        return
    test = f"IS DISTINCT FROM {word!r}"
    # In double quotes, a shell would run what stands between backticks.
    is_plain = name.isidentifier() and word.replace(" ", "").isalpha()
    example = f'"{name} {test}"' if is_plain else shlex.quote(f"`{name}` {test}")
    raise InputError(
        f"The last row of {source} looks like a row of totals: it begins with {word!r} and "
        f"{evidence}. It is {place}. Remove it, or leave it out with {source.flag('where')} "
        f"{example}. If it is data, give {source.flag('where')} true, or end your condition with "
        "AND true."
    )


def _evidence(
    rows: DataFrame, cells: dict[str, str | None], total_column: str, ids: Sequence[str]
) -> str | None:
    """Say why the last row looks like totals and not like a record, or return None.

    `cells` are the last row's values by column. Its word for "Total" is in `total_column`.
    """
    label = quoted(total_column)
    is_record = ~F.coalesce(label.rlike(TOTAL), F.lit(False))
    other_columns = [name for name in cells if name != total_column]
    filled_columns = [name for name in other_columns if cells[name]]
    empty_columns = [name for name in other_columns if not cells[name]]

    among_numbers = F.min(F.when(is_record, is_number(label))) & (count_if(~is_record) == 1)
    reasons = [F.when(among_numbers, f"is the only text in column {total_column!r}")]

    for name in filled_columns:
        # Ids are not added up, and small ones would often equal such a sum by chance.
        if name not in ids:
            is_sum = _is_sum(F.lit(cells[name]), F.when(is_record, quoted(name)))
            reasons.append(F.when(is_sum, f"holds the sum of column {name!r}"))

    # The "0" gives the array a type when no other cell is filled.
    texts = F.array(F.lit("0"), *(F.lit(cells[name]) for name in filled_columns))
    has_no_words = F.forall(texts, lambda text: ~text.rlike(r"\p{L}{2}") | text.rlike(NUMBER_GAP))
    for name in empty_columns:
        # A record may lack a value that other records lack too, but not an id.
        is_odd = F.lit(name in ids) | (count_if(is_record & quoted(name).isNull()) == 0)
        reasons.append(F.when(has_no_words & is_odd, f"has nothing in column {name!r}"))

    (first_reason,) = rows.agg(F.coalesce(*reasons)).collect()[0]
    return first_reason


def _is_sum(total: Column, values: Column) -> Column:
    """Test, as an aggregate, whether the text `total` is the sum of several texts in `values`."""

    def with_decimal_mark(mark: str) -> Column:
        stated = number(total, mark)
        term = number(values, mark)
        is_close = F.abs(F.sum(term) - stated) <= _SUM_TOLERANCE * F.abs(stated)
        return is_close & (stated != 0) & (count_if(term != 0) > 1)

    return with_decimal_mark(".") | with_decimal_mark(",")
