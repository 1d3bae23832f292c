"""Columns of any kind, and sets of tokens, as the codes that `geometry.mismatches` compares."""

from __future__ import annotations

import functools
import math
import operator

import numpy as np
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.errors import InputError
from spark_clustereval.inputs.columns import Field, find, names_in
from spark_clustereval.inputs.vectors import Features, as_vector, filled_in
from spark_clustereval.options import FeaturesCol
from spark_clustereval.worker.arrays import Points
from spark_clustereval.worker.geometry.mismatches import CODES, FIRST_CATEGORY, MISSING
from spark_clustereval.worker.rows.decoding import MAX_MAGNITUDE

_TIMES = T.DateType | T.TimestampType | T.TimestampNTZType
_PLAIN = T.NumericType | T.BooleanType | T.StringType | T.BinaryType | _TIMES


def coded_features(df: DataFrame, features_col: FeaturesCol, distance: str) -> Features:
    """Check the columns, and return their codes. Gower's numbers still need `within_ranges`."""
    fields = [find(df, name, "features_col") for name in names_in(features_col)]
    if not fields:
        raise InputError(f"features_col must name one or more columns; got {features_col!r}.")
    name = ", ".join(field.name for field in fields)
    if distance == "jaccard":
        return _of_tokens(name, fields)
    if distance == "hamming" and not fields[1:] and (listed := _listed(fields[0])) is not None:
        return _of_list(name, *listed)
    for field in fields:
        if not isinstance(field.type, _PLAIN):
            raise InputError(
                f"distance={distance!r} takes a list of columns of text, booleans, numbers or "
                f"times, and column {field.name!r} (features_col) holds "
                f"{field.type.simpleString()}."
            )
    return _of_columns(fields, [_category(field.column, field.type) for field in fields], distance)


def within_ranges(df: DataFrame, features: Features, weight: Column) -> Features:
    """Scale Gower's numbers by their ranges over all valid rows. It takes one scan of them."""
    valid, ends = gower_ranges(df, features)
    found = df.where((weight > 0) & valid).agg(*ends).collect()[0] if ends else ()
    return gower_codes(df, features, [F.lit(each or 0.0) for each in found])


def gower_ranges(df: DataFrame, features: Features) -> tuple[Column, list[Column]]:
    """Return a test for the rows that count, and each number's least value and its range."""
    fields = [find(df, name, "features_col") for name in features.parts]
    numbers = [_number(field) for field in fields if _is_number(field)]
    # A row of nulls adds to no range anyway, so only the numbers need to be read.
    huge = [F.coalesce(_is_huge(each), F.lit(False)) for each in numbers]
    ends = [end for each in numbers for end in (F.min(each), F.max(each) - F.min(each))]
    return ~_any([F.lit(False), *huge]), ends


def gower_codes(df: DataFrame, features: Features, ends: list[Column]) -> Features:
    """Return the codes, given what the aggregates of `gower_ranges` came to."""
    fields, known = [find(df, name, "features_col") for name in features.parts], iter(ends)

    def within_range(field: Field) -> Column:
        low, span = next(known), next(known)
        return (_number(field) - low) / F.when(span > 0, span).otherwise(math.inf)

    codes = [within_range(f) if _is_number(f) else _category(f.column, f.type) for f in fields]
    return _of_columns(fields, codes, "gower")


def _of_columns(fields: list[Field], codes: list[Column], distance: str) -> Features:
    name, empty = ", ".join(field.name for field in fields), ~_any([_known(f) for f in fields])
    faults = {(name, "holds only nulls"): empty}
    for field in filter(_is_number, fields if distance == "gower" else ()):
        fault = f"holds an infinite value, or one beyond {MAX_MAGNITUDE:g},"
        faults[field.name, fault] = F.coalesce(_is_huge(_number(field)), F.lit(False))
    values = F.array(*(F.coalesce(code, F.lit(MISSING)) for code in codes))
    return Features(
        name,
        F.when(~_any(list(faults.values())), values),
        F.lit(len(fields)),
        parts=tuple(field.name for field in fields),
        own_faults=faults,
    )


def _listed(field: Field) -> tuple[Column, T.DataType] | None:
    """Return a column of arrays or of ML vectors as arrays, with the type of their values."""
    if isinstance(field.type, T.ArrayType) and isinstance(field.type.elementType, _PLAIN):
        return field.column, field.type.elementType
    vector = as_vector(field)
    if vector is None or vector.indices is None:
        return None
    return filled_in(vector), T.DoubleType()


def _of_list(name: str, column: Column, kind: T.DataType) -> Features:
    codes = F.transform(column, lambda value: F.coalesce(_category(value, kind), F.lit(MISSING)))
    empty = F.coalesce(F.forall(codes, lambda code: code == MISSING), F.lit(True))
    faults = {(name, "is empty, as only a set under 'jaccard' may be, or holds only nulls"): empty}
    return Features(name, F.when(~empty, codes), F.size(column), own_faults=faults)


def _of_tokens(name: str, fields: list[Field]) -> Features:
    """Take an array of texts or integers as a set. Of other values, take the places not 0."""
    first, indices = fields[0], None
    element = first.type.elementType if isinstance(first.type, T.ArrayType) else None
    are_tokens = not fields[1:] and isinstance(element, T.StringType | T.IntegralType)
    if are_tokens:
        values = first.column
    elif all(isinstance(field.type, T.NumericType | T.BooleanType) for field in fields):
        values = F.array(*(field.column.cast("double") for field in fields))
    elif not fields[1:] and isinstance(element, T.BooleanType):
        values = first.column.cast("array<double>")
    elif not fields[1:] and (vector := as_vector(first)) is not None:
        values, indices = vector.values, vector.indices
    else:
        raise InputError(
            "distance='jaccard' takes one column of arrays of tokens, or indicators as booleans "
            f"or numbers; got {', '.join(f'{f.name} ({f.type.simpleString()})' for f in fields)}. "
            "Split a text into its tokens first, as with F.split."
        )

    def place(value: Column, index: Column) -> Column:
        position = index if indices is None else F.coalesce(F.get(indices, index), index)
        return F.when(value != 0, position.cast("double"))

    def is_missing(value: Column) -> Column:
        return value.isNull() if are_tokens else value.isNull() | F.isnan(value)

    faults = {
        (name, "is null"): values.isNull(),
        (name, "holds a null or NaN"): F.coalesce(F.exists(values, is_missing), F.lit(False)),
    }
    tokens = F.transform(values, _code) if are_tokens else F.transform(values, place)
    tokens = F.sort_array(F.array_distinct(F.filter(tokens, lambda token: token.isNotNull())))
    valid = F.when(~_any(list(faults.values())), tokens)
    return Features(name, valid, F.lit(1), own_faults=faults)


def refuse_doubtful_sets(df: DataFrame, features_col: FeaturesCol, sample: Points) -> None:
    """Refuse indicators that would be read as tokens, and tokens that would be read as indicators.

    An array of indicators takes a scan of its lengths.
    """
    name, column, kind = find(df, names_in(features_col)[0], "features_col")
    element = getattr(kind, "elementType", None)
    if isinstance(element, T.IntegralType) and len(np.unique(sample.indices)) <= 2:
        raise InputError(
            f"Column {name!r} (features_col) holds arrays of only two different integers. If they "
            "are indicators, cast them to array<boolean>. If they are tokens, to array<string>. "
            'In a text file, write [true, false] or ["0", "1"].'
        )
    if isinstance(element, T.FractionalType | T.BooleanType):
        lengths = F.when(column.isNotNull(), F.size(column))
        least, most = df.agg(F.min(lengths), F.max(lengths)).collect()[0]
        if least != most:
            raise InputError(
                f"Column {name!r} (features_col) holds {kind.simpleString()}, which is read as "
                f"indicators, but its lengths run from {least} to {most}. If the values are "
                "tokens, make them integers or texts."
            )


def _code(value: Column) -> Column:
    """Hash a value to 52 bits, which a double holds exactly."""
    return F.xxhash64(value).bitwiseAND(CODES - 1).cast("double") + FIRST_CATEGORY


def _category(value: Column, kind: T.DataType) -> Column:
    if isinstance(kind, T.FloatType | T.DoubleType):
        return F.when(~F.isnan(value) & value.isNotNull(), _code(value + 0.0))
    return F.when(value.isNotNull(), _code(value))


def _is_number(field: Field) -> bool:
    return isinstance(field.type, T.NumericType | _TIMES)


def _number(field: Field) -> Column:
    if isinstance(field.type, T.DateType):
        return F.unix_date(field.column).cast("double")
    if isinstance(field.type, _TIMES):
        return field.column.cast("timestamp").cast("double")
    return F.nanvl(field.column.cast("double"), F.lit(None).cast("double"))


def _known(field: Field) -> Column:
    return (_number(field) if _is_number(field) else field.column).isNotNull()


def _is_huge(number: Column) -> Column:
    return F.abs(number) > MAX_MAGNITUDE


def _any(tests: list[Column]) -> Column:
    """Join the tests in a balanced tree, which stays shallow for hundreds of columns."""
    if len(tests) <= 2:
        return functools.reduce(operator.or_, tests)
    return _any(tests[: len(tests) // 2]) | _any(tests[len(tests) // 2 :])
