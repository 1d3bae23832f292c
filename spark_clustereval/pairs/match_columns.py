"""Finding the columns of a table of pairs that say whether each pair matches."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.errors import InputError
from spark_clustereval.inputs.columns import Field, count_if, quoted, same_column

YES = ("yes", "y", "true", "1", "1.0")
NO = ("no", "n", "false", "0", "0.0")
# An empty answer becomes NaN on its way through pandas.
EMPTY = ("", "nan")
_ANSWERS = dict.fromkeys(YES, True) | dict.fromkeys(NO, False) | dict.fromkeys(EMPTY, None)
# A review takes none of these, but other tools write them.
_OTHER_YES = ("t", "match", "same", "dup", "duplicate")
_OTHER_NO = r"^(f|distinct|different|(no|non|not|not a|mis)[ _-]?match)$"
_UNSURE = ("?", "unsure", "maybe", "unknown", "na", "n/a", "null", "none")
_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$"


def parse_answer(value: object, row: str) -> bool | None:
    """Return whether an answer says "match", or None if it is empty.

    Any text that is neither a yes nor a no is refused. `row` names its place for that message.
    """
    text = "" if value is None else str(value).strip().lower()
    if text not in _ANSWERS:
        raise InputError(
            f"{row} has the answer {str(value)[:60]!r}. Write yes or no, y or n, TRUE or FALSE, or "
            "1 or 0, or leave it empty."
        )
    return _ANSWERS[text]


class Survey(NamedTuple):
    """Counts the kinds of value in one column, to tell whether it holds scores or verdicts.

    `filled` counts the values that are neither empty nor a word such as "unsure".
    """

    name: str
    rows: int
    filled: int
    numbers: int
    yes: int
    no: int
    # Numbers between 0 and 1.
    fractions: int

    @property
    def holds_numbers(self) -> bool:
        return 0 < self.filled == self.numbers

    @property
    def holds_verdicts(self) -> bool:
        """Whether the values are yes, no or fractions, but for some remarks among words."""
        known = self.yes + self.no + self.fractions
        # People type the odd remark among their answers.
        mostly = not self.holds_numbers and min(self.yes, self.no) > 0 and 2 * known >= self.filled
        return known > 0 and (known == self.filled or mostly)

    @property
    def doubts(self) -> bool:
        """Whether the column holds verdicts, and some pair lacks a yes."""
        return self.holds_verdicts and self.yes < self.rows


def other_fields(pairs: DataFrame, ends: Sequence[str]) -> list[Field]:
    """Return the columns of numbers, booleans or text, other than the ids."""
    return [
        Field(field.name, quoted(field.name), field.dataType)
        for field in pairs.schema
        if isinstance(field.dataType, T.NumericType | T.BooleanType | T.StringType)
        and not any(same_column(field.name, end) for end in ends)
    ]


def surveyed(pairs: DataFrame, fields: Sequence[Field]) -> list[Survey]:
    """Return a `Survey` of each of the fields, from one scan of the pairs."""
    if not fields:
        return []
    row = pairs.agg(*(F.array(*_counts(field.column)) for field in fields)).collect()[0]
    return [Survey(field.name, *counts) for field, counts in zip(fields, row, strict=True)]


def _counts(column: Column) -> list[Column]:
    """Return the aggregates for the counts of a `Survey`, in the order of its fields."""
    text = F.translate(F.lower(F.trim(column.cast("string"))), ",", ".")
    number = F.when(text.rlike(_NUMBER), text.cast("double"))
    return [
        F.count("*"),
        count_if(~text.isin(*EMPTY, *_UNSURE)),
        F.count(number),
        count_if(text.isin(*YES, *_OTHER_YES) | (number == 1)),
        count_if(text.isin(*NO) | text.rlike(_OTHER_NO) | (number == 0)),
        count_if((number > 0) & (number < 1)),
    ]
