"""Refuses text among the features that may really be a missing value, a number or a date.

The first scan of the features only learns whether any text is other than a plain word. If so, the
columns of text are read once more, and their distinct values are tested.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence

from pyspark.sql import Column, DataFrame, Row
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.errors import InputError, option_text
from spark_clustereval.inputs.columns import Field, count_if
from spark_clustereval.inputs.missing_ids import (
    NUMBER_GAP,
    is_country_code,
    is_missing,
    is_placeholder,
)
from spark_clustereval.inputs.vectors import Doubts

_DIGITS = r"(\d+|\d{1,3}([.,' \u00a0\u202f]\d{3})+)"
_DECIMAL = rf"({_DIGITS}?[.,]\d+([eE][+-]?\d+)?)"
_CURRENCIES = ("USD", "EUR", "GBP", "CHF")
_UNIT = rf"([A-Z]{{0,2}}\p{{Sc}}|{'|'.join(_CURRENCIES)}|%)"
# A fraction, or a number with a currency or a percent sign. No code is written so.
_AMOUNT = (
    rf"^\s*[-+\u2212(]?({_UNIT}\h?-?({_DECIMAL}|{_DIGITS})|({_DECIMAL}|{_DIGITS})\h?{_UNIT}"
    rf"|{_DECIMAL}(\h?[a-z]+)?)[-)]?\s*$"
)
_WHOLE = r"^\s*[-+]?\d+\s*$"
_WITH_A_UNIT = r"^\d+\h[a-z]+$"
_DATE = r"^(\d{4}[-/]\d\d[-/]\d\d|\d\d?[-./]\d\d?[-./]\d{4})([T ]\d\d?:\d\d.*)?$"
# One value such as 007 or 1.2.3 shows that the column holds codes.
_CODE = r"^(0\d|\d+\.\d\d?\.\d)"
# With more different values than this, "36 months" is a measurement and no choice from a list.
_MAX_CHOICES = 12


def text_doubts(df: DataFrame, fields: Sequence[Field], measures: bool) -> Doubts | None:
    """Return a check that refuses misleading text in these features, or None if none holds text.

    `measures` says that the distance tells numbers from categories, as Gower's does.
    """
    texts = [
        field
        for field in fields
        if isinstance(getattr(field.type, "elementType", field.type), T.StringType)
    ]
    if not texts:
        return None

    def refuse(signs: int) -> None:
        if not signs:
            return
        for column in _surveyed(df, texts):
            if measures:
                _refuse_measurements(column)
            _refuse_placeholders(column)

    # One lambda for all columns keeps Spark's generated method short enough for Java to compile.
    has_doubt = F.exists(_texts_of_row(texts), lambda text: _is_doubtful(text, measures))
    return Doubts(F.when(has_doubt, 1).otherwise(0), refuse)


def _texts_of_row(fields: Sequence[Field]) -> Column:
    if isinstance(fields[0].type, T.ArrayType):
        # An array is the only feature.
        return fields[0].column.cast("array<string>")
    return F.array(*(field.column.cast(T.StringType()) for field in fields))


def _is_doubtful(text: Column, measures: bool) -> Column:
    """Test cheaply for a text that may be a placeholder, a number, an amount or a date."""
    if not measures:
        return is_placeholder(text)
    # It runs for every text of every row, so it makes no new text, as `substring` would.
    has_a_currency = functools.reduce(
        operator.or_, map(text.startswith, _CURRENCIES), text.contains("$")
    )
    begins_with_a_letter = (text >= "A") & (text < "{")
    return is_placeholder(text) | ~begins_with_a_letter | has_a_currency


def _distinct_values(df: DataFrame, fields: Sequence[Field]) -> DataFrame:
    """Return each field's `name` with each `text` that it holds, and the `count` of that text."""
    values = df.select(F.posexplode(_texts_of_row(fields)).alias("place", "text"))
    if isinstance(fields[0].type, T.ArrayType):
        values = values.withColumn("place", F.lit(0))
    names = F.array(*(F.lit(field.name) for field in fields))
    known = values.where(~is_missing(Field("", F.col("text"), T.StringType())))
    return known.groupBy("place", "text").count().withColumn("name", F.get(names, F.col("place")))


def _surveyed(df: DataFrame, fields: Sequence[Field]) -> list[Row]:
    """Return a row for each field that counts its texts that look like numbers, dates or neither.

    The row also has an example of each kind, and the texts that may stand for a missing value.
    """
    text = F.col("text")
    is_gap = is_placeholder(text) | text.rlike(NUMBER_GAP)
    is_number = text.rlike(f"{_AMOUNT}|{_WHOLE}|{_WITH_A_UNIT}")
    example = F.substring(text, 1, 60)

    def rows_where(condition: Column) -> Column:
        return F.sum(F.when(condition, F.col("count")).otherwise(0))

    by_column = _distinct_values(df, fields).groupBy("name")
    columns = by_column.agg(
        rows_where(~is_gap).alias("n_values"),
        rows_where(is_number).alias("n_numbers"),
        rows_where(text.rlike(_DATE)).alias("n_dates"),
        count_if(is_number).alias("n_different_numbers"),
        count_if(~is_number & ~is_gap).alias("n_different_words"),
        F.max(text.rlike(_CODE) & ~text.rlike(_DATE)).alias("has_codes"),
        F.min(is_country_code(text)).alias("only_countries"),
        F.min(F.when(text.rlike(_AMOUNT), example)).alias("amount"),
        F.min(F.when(text.rlike(_WITH_A_UNIT), example)).alias("with_a_unit"),
        F.min(F.when(text.rlike(_DATE), example)).alias("date"),
        F.min(F.when(is_gap, example)).alias("gap"),
        F.min(F.when(~is_number & ~is_gap, example)).alias("word"),
        F.sort_array(F.collect_set(F.when(is_placeholder(text), text))).alias("placeholders"),
    )
    return sorted(columns.collect(), key=lambda column: column.name)


def _refuse_measurements(column: Row) -> None:
    """Raise if a column's row from `_surveyed` shows dates or numbers that were saved as text."""
    evidence = _sign_of_numbers(column)
    if 2 * column.n_dates > column.n_values:
        cause = f"dates as text, such as {column.date!r}"
        remedy = "Convert it with F.to_timestamp, or save it as dates"
    elif evidence:
        cause = f"numbers as text, {evidence}"
        remedy = (
            f'Convert it, as with F.expr("try_cast(`{column.name}` AS double)") once any unit or '
            "currency is removed, or save it as plain numbers"
        )
    else:
        return
    raise InputError(
        f"Column {column.name!r} ({option_text('features_col')}) holds {cause}. Gower's distance "
        "would take each value for a category, as far from its neighbour as from any other. "
        f"{remedy}. If the values are codes, set {option_text('category_cols', [column.name])}."
    )


def _sign_of_numbers(column: Row) -> str | None:
    """Return a phrase with the evidence that a column of text holds numbers, or None.

    Whole numbers alone are no evidence, because they may be postcodes.
    """
    if column.has_codes or 2 * column.n_numbers <= column.n_values:
        return None
    is_varied = column.n_different_numbers > min(_MAX_CHOICES, column.n_values / 2)
    if column.amount:
        return f"such as {column.amount!r}"
    if column.with_a_unit:
        return f"such as {column.with_a_unit!r}" if is_varied else None
    if column.gap and not column.word:
        return f"with {column.gap!r} among them"
    if is_varied and column.n_different_words == 1:
        return f"with {column.word!r} among them"
    return None


def _refuse_placeholders(column: Row) -> None:
    """Raise if a column's row from `_surveyed` shows a text such as "NULL" or "N/A"."""
    if column.placeholders and not column.only_countries:
        flag = option_text("input_null", column.placeholders)
        # Only a job has that option.
        remedy = f"give {flag}"
        if not flag.startswith("--"):
            remedy = f"make it null with df.replace({column.placeholders!r}, None, {column.name!r})"
        raise InputError(
            f"Column {column.name!r} ({option_text('features_col')}) holds the text "
            f"{' and '.join(map(repr, column.placeholders))}, which may be a real category or may "
            "mean a missing value. If it is a category, set "
            f"{option_text('category_cols', [column.name])}. If it is missing, {remedy}."
        )
