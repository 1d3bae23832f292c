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

# The first text of such a row, as spreadsheets write it in the most common languages.
TOTAL = (
    r"(?i)^((grand |sub ?)?totals?( \(.*\))?|total (result|general|g\u00e9n\u00e9ral)|totale|totaal"
    r"|sum|summe|gesamt(summe|ergebnis)?|ergebnis)\s?:?$"
)
_KEEPS_EVERY_ROW = r"(?i)(^|\sAND)\s*true\s*$"
# A spreadsheet saves the values and their sum rounded.
_SUM_TOLERANCE = 0.001


def is_total(cells: Sequence[Column]) -> Column:
    """Test whether the first text of a row announces totals."""
    return F.coalesce(*(F.when(cell != "", cell) for cell in cells)).rlike(TOTAL)


def refuse_totals(
    rows: DataFrame,
    last: Sequence[str | None],
    place: str,
    ids: Sequence[str],
    source: Source,
    semicolons: bool = False,
) -> None:
    """Refuse a file's `last` row if it holds totals, and the source's filter does not settle it.

    `rows` are all of that file's, as text. They are read only if the row is called Total.
    """
    cells = dict(zip(rows.columns, last, strict=True))
    name, word = next(((name, text) for name, text in cells.items() if text), ("", ""))
    if not re.match(TOTAL, word) or re.search(_KEEPS_EVERY_ROW, source.where or ""):
        return
    if not (evidence := _evidence(rows, cells, name, ids)):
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
    rows: DataFrame, cells: dict[str, str | None], name: str, ids: Sequence[str]
) -> str | None:
    """Say what sets the last row apart from those above. Its word is in the column `name`."""
    label = quoted(name)
    is_other = ~F.coalesce(label.rlike(TOTAL), F.lit(False))
    others = [each for each in cells if each != name]
    empty = [each for each in others if not cells[each]]
    # Ids are not added up, and small ones would often equal such a sum by chance.
    summed = [each for each in others if cells[each] and each not in ids]
    texts = F.array(F.lit("0"), *(F.lit(cells[each]) for each in others if cells[each]))
    only_numbers = F.forall(texts, lambda x: ~x.rlike(r"\p{L}{2}") | x.rlike(NUMBER_GAP))
    among_numbers = F.min(F.when(is_other, is_number(label))) & (count_if(~is_other) == 1)
    tests = [(among_numbers, f"is the only text in column {name!r}")]
    for each in summed:
        column = F.when(is_other, quoted(each))
        tests.append((_is_sum(F.lit(cells[each]), column), f"holds the sum of column {each!r}"))
    for each in empty:
        # A record may lack a value that other records lack too, but not an id.
        is_odd = F.lit(each in ids) | (count_if(is_other & quoted(each).isNull()) == 0)
        tests.append((only_numbers & is_odd, f"has nothing in column {each!r}"))
    reasons = (F.when(test, reason) for test, reason in tests)
    return rows.agg(F.coalesce(*reasons)).collect()[0][0]


def _is_sum(total: Column, values: Column) -> Column:
    def with_mark(mark: str) -> Column:
        stated = number(total, mark)
        each = number(values, mark)
        is_close = F.abs(F.sum(each) - stated) <= _SUM_TOLERANCE * F.abs(stated)
        return is_close & (stated != 0) & (count_if(each != 0) > 1)

    return with_mark(".") | with_mark(",")
