"""Finding the columns of a table of pairs that say whether each pair matches."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.errors import InputError, option_text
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
# A comparison of one field, such as name_match, holds yes and no too, so only the name tells.
_VERDICT_NAME = re.compile(
    r"^(is )?(a )?((human|manual|true|review|reviewed|reviewer) )?"
    r"(match|matched|matches|dup|duplicate|same|same entity|same person|label|answer|review)$"
    r"|\b(verdict|decision|judged|judge?ment|clerical|steward|approved|rejected)\b"
)
# Splink copies the records' own columns, and adds these for each comparison.
_OF_A_FIELD = re.compile(r"^(gamma|bf|tf|mw) | [lr]$")


def words_of(name: str) -> str:
    """Return a column's name as words in lower case, such as "is match" for isMatch."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|(?<![lL])\d+|[^A-Za-z\d]+", " ", name).lower().strip()


def names_a_verdict(name: str) -> bool:
    words = words_of(name)
    return bool(_VERDICT_NAME.search(words)) and not _OF_A_FIELD.search(words)


def refuse_verdicts(surveys: Sequence[Survey]) -> None:
    """Raise if one of these columns, which stand beside the score, holds verdicts."""
    for survey in surveys:
        # Fractions are one more score, unless they are Splink's degrees of a person's belief.
        if survey.doubts and (not survey.fractions or "clerical" in words_of(survey.name)):
            raise InputError(
                f"Column {survey.name!r} of the pairs looks like a verdict on them, with "
                f"{survey.yes:,} yes and {survey.no:,} no, but only the score would count. To make "
                f"the clusters obey it, give those pairs as {option_text('decisions')} too, with "
                "that column as their answers. To go by the score alone, drop the column."
            )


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
    row = pairs.agg(*(survey_counts(field) for field in fields)).collect()[0]
    return [Survey(field.name, *counts) for field, counts in zip(fields, row, strict=True)]


def survey_counts(field: Field) -> Column:
    """Return the aggregate for the counts of a `Survey`, as an array in the order of its fields."""
    text = F.translate(F.lower(F.trim(field.column.cast("string"))), ",", ".")
    number = F.when(text.rlike(_NUMBER), text.cast("double"))
    return F.array(
        F.count("*"),
        count_if(~text.isin(*EMPTY, *_UNSURE)),
        F.count(number),
        count_if(text.isin(*YES, *_OTHER_YES) | (number == 1)),
        count_if(text.isin(*NO) | text.rlike(_OTHER_NO) | (number == 0)),
        count_if((number > 0) & (number < 1)),
    )
