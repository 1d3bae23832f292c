"""Turns feature columns into numbers that the Hamming, Jaccard and Gower distances compare.

Each category or token becomes a *code*: a hash of its value, held in a double. The distances
themselves are in `worker.geometry.mismatches`.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.errors import InputError, option_text
from spark_clustereval.inputs.columns import Field, find, names_in, same_column
from spark_clustereval.inputs.doubtful_sets import indicator_doubts, token_doubts
from spark_clustereval.inputs.doubtful_texts import text_doubts
from spark_clustereval.inputs.missing_ids import has_content
from spark_clustereval.inputs.vectors import Features, as_vector, filled_in
from spark_clustereval.options import SilhouetteOptions
from spark_clustereval.worker.geometry.mismatches import CODES, FIRST_CATEGORY, MISSING
from spark_clustereval.worker.rows.decoding import MAX_MAGNITUDE

_TIMES = T.DateType | T.TimestampType | T.TimestampNTZType
_PLAIN = T.NumericType | T.BooleanType | T.StringType | T.BinaryType | _TIMES
_HUGE = f"holds an infinite value, or one beyond {MAX_MAGNITUDE:g},"


def coded_features(df: DataFrame, options: SilhouetteOptions) -> Features:
    """Return the feature columns as numeric codes for the Hamming, Jaccard or Gower distance.

    For Gower's distance, `within_ranges` must still scale the numeric columns.
    """
    features_col = options.features_col
    distance = options.distance
    fields = [find(df, name, "features_col") for name in names_in(features_col)]
    if not fields:
        raise InputError(
            f"{option_text('features_col')} must name one or more columns; got {features_col!r}."
        )
    name = ", ".join(field.name for field in fields)
    undeclared = _without_declared(fields, names_in(options.category_cols))
    if distance == "jaccard":
        return _of_tokens(df, name, fields, is_declared=len(undeclared) < len(fields))
    if distance == "hamming" and len(fields) == 1:
        listed = _listed(fields[0])
        if listed is not None:
            doubts = text_doubts(df, undeclared, measures=False)
            return _of_list(name, *listed)._replace(doubts=doubts)
    for field in fields:
        if not isinstance(field.type, _PLAIN):
            raise InputError(
                f"{option_text('distance', distance)} takes a list of columns of text, booleans, "
                f"numbers or times, and column {field.name!r} ({option_text('features_col')}) "
                f"holds {field.type.simpleString()}."
            )
    doubts = text_doubts(df, undeclared, measures=distance == "gower")
    measured = [field.name for field in undeclared if distance == "gower" and _is_number(field)]
    return _of_columns(name, fields, measured)._replace(doubts=doubts)


def _without_declared(fields: list[Field], category_cols: list[str]) -> list[Field]:
    """Return the fields that `category_cols` does not name. Raise if it names any other column."""
    for name in category_cols:
        if not any(same_column(name, field.name) for field in fields):
            raise InputError(
                f"Column {name!r} ({option_text('category_cols')}) is not among the features, "
                f"which are: {', '.join(field.name for field in fields)}."
            )
    return [
        feature
        for feature in fields
        if not any(same_column(feature.name, name) for name in category_cols)
    ]


def within_ranges(df: DataFrame, features: Features, weight: Column) -> Features:
    """Return the features with each numeric column scaled from 0 to 1, for Gower's distance.

    If there are such columns, one scan finds their ranges among the valid rows of positive weight.
    """
    valid, ends = gower_ranges(df, features)
    if not ends:
        return gower_codes(df, features, [])
    values = df.where((weight > 0) & valid).agg(*ends).collect()[0]
    return gower_codes(df, features, [F.lit(value or 0.0) for value in values])


def gower_ranges(df: DataFrame, features: Features) -> tuple[Column, list[Column]]:
    """Return a test for valid rows, and aggregates of each numeric column's minimum and range."""
    ends = []
    for name in features.measured:
        number = _number(find(df, name, "features_col"))
        least = F.min(number)
        ends += [least, F.max(number) - least]
    # A row of nulls adds to no range anyway, so only the numbers need to be read.
    huge = [test for (_, fault), test in features.faults(cosine=False).items() if fault == _HUGE]
    return ~_any([F.lit(False), *huge]), ends


def gower_codes(df: DataFrame, features: Features, ends: list[Column]) -> Features:
    """Return the features with each numeric column scaled to lie from 0 to 1.

    `ends` holds each such column's minimum and then its range, in the order of `gower_ranges`.
    """
    if not features.measured:
        return features
    fields = [find(df, name, "features_col") for name in features.parts]
    known = iter(ends)
    numbers = {}
    for field in fields:
        if field.name in features.measured:
            low = next(known)
            span = next(known)
            divisor = F.when(span > 0, span).otherwise(math.inf)
            numbers[field.name] = (_number(field) - low) / divisor
    return features._replace(values=_row_of(fields, numbers, features.faults(cosine=False)))


def _of_columns(name: str, fields: list[Field], measured: Sequence[str]) -> Features:
    """Return features in which each column's value is replaced by the hash of its category.

    The columns named in `measured` stay numbers, for Gower's distance.
    """
    # Every step of an expression takes several calls to the JVM, so each is built only once.
    numbers = {field.name: _number(field) for field in fields if field.name in measured}
    others = [field for field in fields if field.name not in numbers]
    known = [number.isNotNull() for number in numbers.values()] + _known_tests(others)
    faults = {(name, "holds only nulls"): ~_any(known)}
    false = F.lit(False)
    for column, number in numbers.items():
        faults[column, _HUGE] = F.coalesce(F.abs(number) > MAX_MAGNITUDE, false)
    return Features(
        name,
        _row_of(fields, numbers, faults),
        F.lit(len(fields)),
        parts=tuple(field.name for field in fields),
        own_faults=faults,
        measured=tuple(measured),
    )


def _row_of(
    fields: list[Field], numbers: dict[str, Column], faults: dict[tuple[str, str], Column]
) -> Column:
    """Return each row's values as one array, or null if the row meets a test in `faults`.

    A column takes its value from `numbers` if it is there, and otherwise the hash of its category.
    The columns of text come last.
    """
    texts = [field.column for field in fields if field.type == T.StringType()]
    codes = [
        numbers[field.name] if field.name in numbers else _category(field.column, field.type)
        for field in fields
        if field.type != T.StringType()
    ]
    missing = F.lit(MISSING)
    parts = [F.array(*(F.coalesce(code, missing) for code in codes))] if codes else []
    if texts:
        # One lambda for all texts keeps Spark's generated method short enough for Java to compile.
        parts.append(_categories(F.array(*texts), T.StringType()))
    return F.when(~_any(list(faults.values())), F.concat(*parts))


def _categories(values: Column, kind: T.DataType) -> Column:
    return F.transform(values, lambda value: F.coalesce(_category(value, kind), F.lit(MISSING)))


def _listed(field: Field) -> tuple[Column, T.DataType] | None:
    """Return a column of arrays or of ML vectors as arrays, with the type of their values.

    For a column of any other type, return None.
    """
    if isinstance(field.type, T.ArrayType) and isinstance(field.type.elementType, _PLAIN):
        return field.column, field.type.elementType
    vector = as_vector(field)
    if vector is None or vector.indices is None:
        return None
    return filled_in(vector), T.DoubleType()


def _of_list(name: str, column: Column, kind: T.DataType) -> Features:
    """Return features with a category's code for each element of an array column."""
    codes = _categories(column, kind)
    empty = F.coalesce(F.forall(codes, lambda code: code == MISSING), F.lit(True))
    faults = {(name, "is empty, as only a set under 'jaccard' may be, or holds only nulls"): empty}
    return Features(name, F.when(~empty, codes), F.size(column), own_faults=faults)


def _of_tokens(df: DataFrame, name: str, fields: list[Field], is_declared: bool) -> Features:
    """Return each row's set for Jaccard's distance, as a sorted array of numbers.

    An array of texts or integers is a set of tokens, which are hashed. Other values are indicators,
    and their set is the positions that are not 0. `is_declared` says that `category_cols` names the
    column, and then an array is a set of tokens whatever its elements' type.
    """
    first = fields[0]
    is_one_column = len(fields) == 1
    indices = None
    width = None
    element = first.type.elementType if isinstance(first.type, T.ArrayType) else None
    token_types = _PLAIN if is_declared else T.StringType | T.IntegralType
    are_tokens = is_one_column and isinstance(element, token_types)
    if is_declared and not are_tokens:
        raise InputError(
            f"Under Jaccard's distance, {option_text('category_cols')} names one column of arrays "
            f"of tokens. To compare several columns, set {option_text('distance', 'hamming')}."
        )
    vector = as_vector(first)
    if are_tokens:
        values = first.column
    elif all(isinstance(field.type, T.NumericType | T.BooleanType) for field in fields):
        values = F.array(*(field.column.cast("double") for field in fields))
    elif is_one_column and isinstance(element, T.BooleanType):
        values = first.column.cast("array<double>")
    elif is_one_column and vector is not None:
        values = vector.values
        indices = vector.indices
        width = None if indices is None else vector.size
    else:
        raise InputError(
            f"{option_text('distance', 'jaccard')} takes one column of arrays of tokens, or "
            "indicators as booleans or numbers; got "
            f"{', '.join(f'{f.name} ({f.type.simpleString()})' for f in fields)}. "
            "Split a text into its tokens first, as with F.split."
        )

    def place(value: Column, index: Column) -> Column:
        position = index if indices is None else F.coalesce(F.get(indices, index), index)
        return F.when(value != 0, position.cast("double"))

    def is_null_or_nan(value: Column) -> Column:
        if are_tokens and not isinstance(element, T.FloatType | T.DoubleType):
            return value.isNull()
        return value.isNull() | F.isnan(value)

    faults = {
        (name, "is null"): values.isNull(),
        (name, "holds a null or NaN"): F.coalesce(F.exists(values, is_null_or_nan), F.lit(False)),
    }
    tokens = F.transform(values, _code) if are_tokens else F.transform(values, place)
    tokens = F.sort_array(F.array_distinct(F.filter(tokens, lambda token: token.isNotNull())))
    valid = F.when(~_any(list(faults.values())), tokens)
    doubts = None
    if not are_tokens:
        doubts = indicator_doubts(df, name, values, width)
    elif isinstance(element, T.IntegralType) and not is_declared:
        doubts = token_doubts(df, first)
    return Features(name, valid, F.lit(1), own_faults=faults, doubts=doubts)


def _code(value: Column) -> Column:
    """Hash a value to 52 bits, which a double holds exactly."""
    return F.xxhash64(value).bitwiseAND(CODES - 1).cast("double") + FIRST_CATEGORY


def _category(value: Column, kind: T.DataType) -> Column:
    """Return the code of a value's category, or null if the value is missing."""
    # Adding 0 makes -0.0 the same category as 0.0.
    plain = value + 0.0 if isinstance(kind, T.FloatType | T.DoubleType) else value
    return F.when(_known(Field("", value, kind)), _code(plain))


def _is_number(field: Field) -> bool:
    return isinstance(field.type, T.NumericType | _TIMES)


def _number(field: Field) -> Column:
    """Return a number, date or time as a double, with null for NaN."""
    if isinstance(field.type, T.DateType):
        return F.unix_date(field.column).cast("double")
    if isinstance(field.type, _TIMES):
        return field.column.cast("timestamp").cast("double")
    number = field.column if isinstance(field.type, T.DoubleType) else field.column.cast("double")
    may_be_nan = isinstance(field.type, T.FloatType | T.DoubleType)
    return F.nanvl(number, F.lit(None)) if may_be_nan else number


def _known(field: Field) -> Column:
    """Test for a value that is not null, NaN or blank. The test of a null text is itself null."""
    if isinstance(field.type, T.StringType):
        text = field.column.cast(T.StringType())
        # The comparison spares nearly every text the trimming.
        return (text >= "!") | has_content(text)
    return (_number(field) if _is_number(field) else field.column).isNotNull()


def _known_tests(fields: list[Field]) -> list[Column]:
    """Return tests such that a row passes at least one if any of the fields has a value."""
    known = [_known(field) for field in fields if not isinstance(field.type, T.StringType)]
    texts = [f.column.cast(T.StringType()) for f in fields if isinstance(f.type, T.StringType)]
    if texts:
        known.append(F.coalesce(F.exists(F.array(*texts), has_content), F.lit(False)))
    return known


def _any(tests: list[Column]) -> Column:
    """Join the tests in a balanced tree, which stays shallow for hundreds of columns."""
    if len(tests) <= 2:
        return functools.reduce(operator.or_, tests)
    return _any(tests[: len(tests) // 2]) | _any(tests[len(tests) // 2 :])
