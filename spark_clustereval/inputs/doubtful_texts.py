"""Text among the features that may be no category: a missing value, a number or a date.

The first pass gathers a few signs of each column. Only a column whose signs leave a doubt is then
read again, to decide and to find an example for the message.
"""

from __future__ import annotations

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame, Row
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.errors import InputError, option_text
from spark_clustereval.inputs.columns import Field, count_if
from spark_clustereval.inputs.missing_ids import (
    NUMBER_GAP,
    is_country_code,
    is_placeholder,
    without_missing,
)
from spark_clustereval.inputs.vectors import Doubts

_DIGITS = r"(\d+|\d{1,3}([.,' \u00a0\u202f]\d{3})+)"
_DECIMAL = rf"({_DIGITS}?[.,]\d+([eE][+-]?\d+)?)"
_UNIT = r"([A-Z]{0,2}\p{Sc}|USD|EUR|GBP|CHF|%)"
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

# A column is doubtful if it shows several of these. A country's code shows none.
_WORD_SIGN = 1
_WHOLE_SIGN = 2
_NA_SIGN = 4
_SIGN_BITS = 3
# Further columns share these places, which can only add doubt.
_PLACES = 7
_ALWAYS_DOUBTFUL = _WORD_SIGN | _WHOLE_SIGN


def text_doubts(df: DataFrame, fields: Sequence[Field], measures: bool) -> Doubts | None:
    """Return the check of those fields that hold text, or arrays of text.

    `measures` says that the distance tells numbers from categories, as Gower's does.
    """
    texts = [f for f in fields if isinstance(getattr(f.type, "elementType", f.type), T.StringType)]
    if not texts:
        return None
    shifts = [place % _PLACES * _SIGN_BITS for place in range(len(texts))]
    signs = [F.shiftleft(_signs(f, measures), n) for f, n in zip(texts, shifts, strict=True)]

    def refuse(seen: int) -> None:
        shown = (seen >> shift & 2**_SIGN_BITS - 1 for shift in shifts)
        doubtful = [f for f, bits in zip(texts, shown, strict=True) if bits.bit_count() > 1]
        for column in _surveyed(df, doubtful) if doubtful else ():
            if measures:
                _refuse_measurements(column)
            _refuse_placeholders(column)

    return Doubts(F.aggregate(F.array(*signs), F.lit(0), _either), refuse)


def _either(first: Column, second: Column) -> Column:
    return first.bitwiseOR(second)


def _text(value: Column) -> Column:
    return without_missing(Field("", value.cast(T.StringType()), T.StringType())).column


def _signs(field: Field, measures: bool) -> Column:
    if isinstance(field.type, T.ArrayType):
        each = F.transform(field.column, lambda value: _sign_of_value(value, measures))
        return F.coalesce(F.aggregate(each, F.lit(0), _either), F.lit(0))
    return _sign_of_value(field.column, measures)


def _sign_of_value(value: Column, measures: bool) -> Column:
    text = value.cast(T.StringType())
    sign = F.when(_text(value).isNull(), 0).when(text == "NA", _NA_SIGN)
    sign = sign.when(is_country_code(text), 0).when(is_placeholder(text), _ALWAYS_DOUBTFUL)
    if measures:
        # The cheap test settles nearly every category.
        is_one_word = F.ascii(text).between(ord("A"), ord("z")) & ~text.contains(" ")
        sign = sign.when(is_one_word & ~text.contains("$"), _WORD_SIGN)
        sign = sign.when(text.rlike(_WHOLE), _WHOLE_SIGN)
        sign = sign.when(text.rlike(f"{_AMOUNT}|{_WITH_A_UNIT}|{_DATE}"), _ALWAYS_DOUBTFUL)
    return sign.otherwise(_WORD_SIGN)


def _surveyed(df: DataFrame, fields: Sequence[Field]) -> list[Row]:
    """Return a row of counts and examples for each field."""
    entries = []
    for name, column, kind in fields:
        array = column.cast("array<string>") if isinstance(kind, T.ArrayType) else F.array(column)
        entries.append(F.struct(F.lit(name).alias("name"), array.alias("values")))
    listed = df.select(F.inline(F.array(*entries))).select("name", F.explode("values").alias("x"))
    values = listed.select("name", _text(F.col("x")).alias("text")).dropna()
    text = F.col("text")
    is_gap = is_placeholder(text) | text.rlike(NUMBER_GAP)
    is_number = text.rlike(f"{_AMOUNT}|{_WHOLE}|{_WITH_A_UNIT}")
    example = F.substring(text, 1, 60)
    columns = values.groupBy("name").agg(
        count_if(~is_gap).alias("n_values"),
        count_if(is_number).alias("n_numbers"),
        count_if(text.rlike(_DATE)).alias("n_dates"),
        F.approx_count_distinct(F.when(is_number, text)).alias("n_different_numbers"),
        F.approx_count_distinct(F.when(~is_number & ~is_gap, text)).alias("n_different_words"),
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
    if 2 * column.n_dates > column.n_values:
        cause = f"dates as text, such as {column.date!r}"
        remedy = "Convert it with F.to_timestamp, or save it as dates"
    elif text := _sign_of_numbers(column):
        cause = f"numbers as text, {text}"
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
    """Say what shows a column to hold numbers. Whole numbers alone may be postcodes."""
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
