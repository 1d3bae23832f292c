"""Restoring booleans, times and lists that were saved as text, for features of mixed types.

The distances for such features depend on the type: dates lie near or far while texts only differ,
and a list of integers is a set while a list of floats holds indicators.
"""

from __future__ import annotations

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame, Row
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.errors import InputError, option_text
from spark_clustereval.inputs.columns import quoted
from spark_clustereval.sources.csv.numbers import is_number
from spark_clustereval.sources.source import Source
from spark_clustereval.sources.text_times import as_times, time_survey
from spark_clustereval.sources.text_vectors import NUMBER

_BOOLEAN = r"(?i)^(true|false)$"
_ITEM = r""""(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+'|[^\s,]+"""
# A list has the first of these types that fits all the items of its column.
_ITEM_TYPES = {
    "bigint": r"^-?\d{1,18}$",
    "double": rf"^(?!-?\d{{19,}}$)(?:{NUMBER})",
    "boolean": _BOOLEAN,
    "string": r"""(?s)^(".*"|'.*'|-?\d+)$""",
}


def with_times_and_booleans(df: DataFrame, names: Sequence[str], source: Source) -> DataFrame:
    """Convert each named text column that holds only booleans or only times, after one scan."""
    if not names:
        return df
    surveys = df.agg(*(_survey(quoted(name)) for name in names)).collect()[0]
    typed = {
        name: _typed(name, survey, source) for name, survey in zip(names, surveys, strict=True)
    }
    return df.withColumns(typed)


def _survey(text: Column) -> Column:
    """Return a struct of the aggregates that tell a text column's type.

    `booleans` says whether every value is true or false, and `times` is the `time_survey`. `stray`
    is an example of other text in a column that holds mostly numbers.
    """
    start = F.substring(text, 1, 60)
    # A code such as 007 marks a column of categories.
    mostly_numbers = (F.avg(is_number(text).cast("double")) > 0.5) & ~F.max(text.rlike(r"^0\d"))
    return F.struct(
        F.min(text.rlike(_BOOLEAN)).alias("booleans"),
        time_survey(text).alias("times"),
        F.when(mostly_numbers, F.min(F.when(~is_number(text), start))).alias("stray"),
    )


def _typed(name: str, survey: Row, source: Source) -> Column:
    """Return the named column in the type that its `_survey` shows, which may still be text."""
    text = quoted(name)
    where = f"Column {name!r} of {source}"
    # One slip of the keyboard would otherwise turn a column of numbers into categories.
    if survey.stray is not None:
        raise InputError(
            f"{where} holds mostly numbers, but also {survey.stray!r}. Correct that. If the column "
            f"holds categories, give {option_text('category_cols', [name])}."
        )
    if survey.booleans:
        return F.lower(text) == "true"
    return as_times(text, survey.times, name, source) if survey.times.holds_times else text


def with_list(df: DataFrame, name: str, source: Source) -> DataFrame:
    """Parse a column of text into arrays of their items' type, if it holds lists."""
    # The cast drops any collation, since regular expressions refuse most of them.
    text = quoted(name).cast(T.StringType())
    if df.where(text.rlike(r"^\s*\[")).isEmpty():
        return df
    inside = F.regexp_extract(text, r"(?s)^\s*\[(.*)\]\s*$", 1)
    items = F.transform(
        F.regexp_extract_all(inside, F.lit(_ITEM), 0),
        lambda item: F.when(~item.isin("null", "None"), item),
    )

    def fits(pattern: str) -> Column:
        every = F.forall(items, lambda item: item.isNull() | item.rlike(pattern))
        return text.rlike(r"(?s)^\s*\[.*\]\s*$") & every

    tests = [fits(pattern) for pattern in _ITEM_TYPES.values()]
    fits_no_type = F.when(~F.greatest(*tests), F.substring(text, 1, 60))
    *all_rows_fit, example = df.agg(*map(F.min, tests), F.min(fits_no_type)).collect()[0]
    item_types = [
        item_type for item_type, fit in zip(_ITEM_TYPES, all_rows_fit, strict=True) if fit
    ]
    if not item_types:
        fault = f"{example!r}, which is no whole list" if example else "lists of different types"
        raise InputError(
            f"Column {name!r} of {source} holds {fault}. Write each list with quoted tokens, as "
            '["red wine", "tea"], or with integers, or with indicators such as [true, false].'
        )
    unquoted = F.transform(items, lambda item: F.regexp_replace(item, r"""(?s)^["'](.*).$""", "$1"))
    return df.withColumn(name, unquoted.cast(f"array<{item_types[0]}>"))
