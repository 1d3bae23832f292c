"""The types that text loses, for the distances that take more than numbers.

Under those distances the type decides the value: dates lie near or far while texts only differ,
and a list of integers is a set while a list of floats holds indicators.
"""

from __future__ import annotations

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_clustereval.errors import InputError
from spark_clustereval.inputs.columns import quoted
from spark_clustereval.sources.csv.numbers import GAP, is_number
from spark_clustereval.sources.source import Source
from spark_clustereval.sources.text_vectors import NUMBER

_BOOLEAN = r"(?i)^(true|false)$"
_ISO_TIME = r"^\d{4}-\d\d-\d\d([T ]\d\d:\d\d.*)?$"
_OTHER_TIME = r"^(\d\d?[-./]\d\d?[-./](\d\d|\d{4})|\d{4}[-./]\d\d?[-./]\d\d?)([T ]\d\d?:\d\d.*)?$"
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[.]?"
_NAMED_MONTH = rf"(?i)^(\d\d?[- .]+{_MONTH}|{_MONTH} \d\d?,?)[- ]\d{{2,4}}\b"
_ITEM = r""""(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+'|[^\s,]+"""
# A list has the first of these types that fits all the items of its column.
_ITEM_TYPES = {
    "bigint": r"^-?\d{1,18}$",
    "double": rf"^(?!-?\d{{19,}}$)(?:{NUMBER})",
    "boolean": _BOOLEAN,
    "string": r"""(?s)^(".*"|'.*'|-?\d+)$""",
}


def with_times_or_booleans(df: DataFrame, name: str, source: Source) -> DataFrame:
    """Give a column of text its type if all of it is booleans or times. It takes one scan."""
    text = quoted(name)
    time = F.when(text.rlike(_ISO_TIME), F.try_to_timestamp(text))
    like_time = text.rlike(_OTHER_TIME) | text.rlike(_NAMED_MONTH)
    booleans, any_time, only_times, unreadable, number_share, is_code, stray = df.agg(
        F.min(text.rlike(_BOOLEAN)),
        F.max(like_time),
        F.min(like_time | text.rlike(GAP)),
        F.min(F.when(time.isNull(), F.substring(text, 1, 60))),
        F.avg(is_number(text).cast("double")),
        F.max(text.rlike(r"^0\d")),
        F.min(F.when(~is_number(text), F.substring(text, 1, 60))),
    ).collect()[0]
    # One slip of the keyboard would otherwise turn a column of numbers into categories.
    if stray is not None and number_share > 0.5 and not is_code:
        raise InputError(
            f"Column {name!r} of {source} holds mostly numbers, but also {stray!r}. Correct that. "
            "If the column holds categories, save the table as Parquet, which keeps them as text."
        )
    if booleans:
        return df.withColumn(name, F.lower(text) == "true")
    if not (any_time and only_times):
        return df
    if unreadable is not None:
        raise InputError(
            f"Column {name!r} of {source} holds dates, but {unreadable!r} is not written as "
            "2024-12-31 or 2024-12-31 23:59:00. Write it so, or, if it stands for a missing "
            f"value, leave it empty or name it in {source.flag('null')}."
        )
    return df.withColumn(name, time)


def with_list(df: DataFrame, name: str, source: Source) -> DataFrame:
    """Parse a column of text into arrays of their items' type, if it holds lists."""
    text = quoted(name)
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
