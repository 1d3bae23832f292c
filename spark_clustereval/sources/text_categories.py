"""The types that text loses, for the distances that take more than numbers.

Under those distances the type decides the value: dates lie near or far while texts only differ,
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
    """Give each column of text its type if all of it is booleans or times. It takes one scan."""
    if not names:
        return df
    found = df.agg(*(_survey(quoted(name)) for name in names)).collect()[0]
    typed = {name: _typed(name, seen, source) for name, seen in zip(names, found, strict=True)}
    return df.withColumns(typed)


def _survey(text: Column) -> Column:
    start = F.substring(text, 1, 60)
    # A code such as 007 marks a column of categories.
    numbers = (F.avg(is_number(text).cast("double")) > 0.5) & ~F.max(text.rlike(r"^0\d"))
    return F.struct(
        F.min(text.rlike(_BOOLEAN)).alias("booleans"),
        time_survey(text).alias("times"),
        F.when(numbers, F.min(F.when(~is_number(text), start))).alias("stray"),
    )


def _typed(name: str, seen: Row, source: Source) -> Column:
    text = quoted(name)
    where = f"Column {name!r} of {source}"
    # One slip of the keyboard would otherwise turn a column of numbers into categories.
    if seen.stray is not None:
        raise InputError(
            f"{where} holds mostly numbers, but also {seen.stray!r}. Correct that. If the column "
            f"holds categories, give {option_text('category_cols', [name])}."
        )
    if seen.booleans:
        return F.lower(text) == "true"
    return as_times(text, seen.times, name, source) if seen.times.holds_times else text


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
    *fitting, example = df.agg(
        *map(F.min, tests), F.min(F.when(~F.greatest(*tests), F.substring(text, 1, 60)))
    ).collect()[0]
    kind = next((kind for kind, fit in zip(_ITEM_TYPES, fitting, strict=True) if fit), None)
    if kind is None:
        found = f"{example!r}, which is no whole list" if example else "lists of different types"
        raise InputError(
            f"Column {name!r} of {source} holds {found}. Write each list with quoted tokens, as "
            '["red wine", "tea"], or with integers, or with indicators such as [true, false].'
        )
    bare = F.transform(items, lambda item: F.regexp_replace(item, r"""(?s)^["'](.*).$""", "$1"))
    return df.withColumn(name, bare.cast(f"array<{kind}>"))
