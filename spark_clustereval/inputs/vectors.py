"""Feature columns of every type as lists of numbers, and what is wrong with bad ones."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from typing import NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.errors import InputError, option_text, rows_phrase
from spark_clustereval.inputs.columns import Field, find, number_column
from spark_clustereval.options import FeaturesCol
from spark_clustereval.worker.rows.decoding import MAX_MAGNITUDE, max_width

_TOO_WIDE = "<too many dimensions>"


class Doubts(NamedTuple):
    """A check that refuses features which the distance would misread, such as numbers as text.

    The first scan of the features gathers the bits in `signs`, and `refuse` then judges them. It
    reads the rows again only if those bits leave a doubt.
    """

    # Each row's signs, in at most 23 bits.
    signs: Column
    # Takes the `bit_or` of all rows' signs, and raises an InputError if the features are doubtful.
    refuse: Callable[[int], None]


class Features(NamedTuple):
    """The feature columns as Spark expressions: each row's array of values, and its length."""

    name: str
    values: Column
    size: Column
    # Only for ML vectors; null in a dense one.
    indices: Column | None = None
    # The numeric columns that the values were gathered from, if they were.
    parts: tuple[str, ...] = ()
    # For codes of categories or tokens, what `faults` returns. The values are then null.
    own_faults: dict[tuple[str, str], Column] | None = None
    # The parts that Gower's distance measures. It compares the others as categories.
    measured: tuple[str, ...] = ()
    doubts: Doubts | None = None

    @property
    def max_width(self) -> int:
        return max_width(self.indices is not None)

    def columns(self) -> list[Column]:
        """Return the columns that the executors read.

        They are `values`, and for ML vectors also `indices` and `size`. A vector longer than
        `max_width` fails the task that reads it.
        """
        # Failing the task refuses at the first rows, with no scan of its own to look at them.
        refusal = F.raise_error(
            F.concat(F.lit(_TOO_WIDE), self.size.cast("string"), F.lit(_TOO_WIDE))
        )
        values = F.when(self.size > self.max_width, refusal).otherwise(self.values).alias("values")
        if self.indices is None:
            return [values]
        # Spark 4 takes quadratic time to write a batch of null lists to Arrow.
        indices = F.coalesce(self.indices, F.array().cast("array<int>"))
        return [values, indices.alias("indices"), self.size.alias("size")]

    @contextmanager
    def refusing_too_wide(self) -> Iterator[None]:
        """Turn the failure of a task that met too wide a vector into an InputError."""
        try:
            yield
        except Exception as error:
            # The task's own message, which holds the width between two marks.
            parts = str(error).split(_TOO_WIDE)
            width = next((part for part in parts[1:] if part.isdigit()), None)
            if width is None:
                raise
            raise InputError(
                f"Column {self.name!r} ({option_text('features_col')}) has {int(width):,} "
                f"dimensions, where 1 to {self.max_width:,} are allowed. Reduce them, or use "
                "sparse ML vectors."
            ) from None

    def faults(self, cosine: bool) -> dict[tuple[str, str], Column]:
        """Return a test for each way in which a row can be invalid, by column and description."""
        if self.own_faults is not None:
            return self.own_faults
        values = self.values
        of_numbers: dict[str, Callable[[Column], Column]] = {
            "holds a null": lambda value: value.isNull(),
            "holds NaN": lambda value: F.isnan(value),
            f"holds an infinite value, or one beyond {MAX_MAGNITUDE:g},": lambda value: (
                ~F.isnan(value) & (F.abs(value) > MAX_MAGNITUDE)
            ),
        }
        tests = {
            (self.name, "is null"): values.isNull(),
            (self.name, "is empty"): values.isNotNull() & (self.size == 0),
        }
        for fault, test in of_numbers.items():
            by_column = {(name, fault): test(values[i]) for i, name in enumerate(self.parts)}
            tests |= by_column or {(self.name, fault): F.exists(values, test)}
        if cosine:
            zero = (
                f"is a zero vector, which has no direction for {option_text('distance', 'cosine')},"
            )
            tests[self.name, zero] = F.forall(values, lambda value: value == 0)
        if self.indices is not None:
            tests[self.name, "has an index outside its vector"] = F.exists(
                self.indices, lambda index: (index < 0) | (index >= self.size)
            )
        return tests

    def invalid(self, cosine: bool) -> Column:
        """Return a test for the rows that have any of the `faults`."""
        if self.own_faults is not None:
            return self.values.isNull()
        tests = self._replace(parts=()).faults(cosine).values()
        return F.coalesce(reduce(lambda first, second: first | second, tests), F.lit(False))

    def fingerprint(self) -> Column:
        """Return a hash of each row's features.

        It has 96 bits, so that different rows of one cluster are all but sure to differ in it.
        """
        parts = [self.values] if self.indices is None else [self.values, self.indices]
        return F.concat_ws(":", F.hex(F.xxhash64(*parts)), F.hex(F.hash(*parts)))


def resolve_features(df: DataFrame, features_col: FeaturesCol | None) -> Features:
    """Return the features in a column of arrays or ML vectors, or in a list of numeric columns."""
    if not isinstance(features_col, str):
        if not isinstance(features_col, Sequence) or not features_col:
            raise InputError(
                f"{option_text('features_col')} must name one or more columns; got "
                f"{features_col!r}."
            )
        for name in features_col:
            _refuse_text_and_times(find(df, name, "features_col"))
        numbers = [number_column(df, name, "features_col") for name in features_col]
        return Features(
            ", ".join(features_col),
            F.array(*numbers),
            F.lit(len(numbers)),
            parts=tuple(features_col),
        )
    field = find(df, features_col, "features_col")
    if isinstance(field.type, T.NumericType):
        return resolve_features(df, [features_col])
    _refuse_text_and_times(field)
    features = as_vector(field)
    if features is None:
        raise InputError(
            f"Column {features_col!r} ({option_text('features_col')}) must hold arrays of numbers "
            f"or ML vectors, not {field.type.simpleString()}. A list of numeric columns works too."
        )
    return features


def _refuse_text_and_times(field: Field) -> None:
    if isinstance(getattr(field.type, "elementType", field.type), T.StringType):
        raise InputError(
            f"Column {field.name!r} ({option_text('features_col')}) must hold numbers, not "
            f"{field.type.simpleString()}. For text, choose another distance: 'gower' for columns "
            "of numbers and categories, 'hamming' for categories alone, or 'jaccard' for arrays of "
            "tokens."
        )
    if isinstance(field.type, T.DateType | T.TimestampType | T.TimestampNTZType):
        raise InputError(
            f"Column {field.name!r} ({option_text('features_col')}) must hold numbers, not "
            f"{field.type.simpleString()}. For dates and times, choose "
            f"{option_text('distance', 'gower')}."
        )


def as_vector(field: Field) -> Features | None:
    """Return a column of numeric arrays or ML vectors as features, or None for any other type."""
    name, column, kind = field
    if isinstance(kind, T.ArrayType) and isinstance(kind.elementType, T.NumericType):
        floats = isinstance(kind.elementType, T.FloatType)
        return Features(name, column if floats else column.cast("array<double>"), F.size(column))
    if isinstance(kind, T.UserDefinedType):
        column = F.unwrap_udt(column)
        kind = kind.sqlType()
    # The struct alone is what formats without Spark's metadata keep of a vector.
    if isinstance(kind, T.StructType) and set(kind.names) == {"type", "size", "indices", "values"}:
        values = column.getField("values").cast("array<double>")
        size = F.coalesce(column.getField("size"), F.size(values)).cast("int")
        return Features(name, values, size, column.getField("indices").cast("array<int>"))
    return None


def filled_in(features: Features) -> Column:
    """Return the values, with the zeros that a sparse vector leaves out."""
    if features.indices is None:
        return features.values
    stored = F.map_from_arrays(features.indices, features.values)
    filled = F.transform(
        F.array_repeat(F.lit(0.0), features.size),
        lambda zero, index: F.coalesce(F.try_element_at(stored, index), zero),
    )
    return F.when(features.indices.isNull(), features.values).otherwise(filled)


def check_features(scored: DataFrame, features: Features, cosine: bool) -> None:
    """Scan the rows once, and raise an InputError that lists the kinds of bad features found."""
    tests = features.faults(cosine)
    names = list(tests)
    width = F.when(features.values.isNotNull() & (features.size > 0), features.size)
    # A row counts once under -1, for its width, and once under each fault that it has.
    failed = F.array(F.lit(-1), *(F.when(test, i) for i, test in enumerate(tests.values())))
    listed = scored.select(width.alias("width"), F.explode(F.array_compact(failed)).alias("fault"))
    counts: Counter[tuple[str, str]] = Counter()
    widths: Counter[int] = Counter()
    for width, fault, rows in listed.groupBy("width", "fault").count().orderBy("fault").collect():
        if fault >= 0:
            counts[names[fault]] += rows
        elif width is not None:
            widths[width] += rows
    dropping = option_text("invalid_features", "drop")
    remedy = f", or set {dropping} to leave them out" if counts else ""
    if widths:
        usual = max(widths, key=lambda length: (widths[length], length))
        limit = features.max_width
        if usual > limit:
            too_wide = f"has {usual:,} dimensions, where 1 to {limit:,} are allowed,"
            counts[features.name, too_wide] = widths[usual]
        other = f"has a length other than the usual {usual:,}"
        counts[features.name, other] = widths.total() - widths[usual]
    faults = [
        f"Column {name!r} (features_col) {fault} in {rows_phrase(count)}."
        for (name, fault), count in counts.items()
        if count
    ]
    if faults:
        more = f" There are {len(faults) - 5:,} more such faults." if len(faults) > 5 else ""
        raise InputError(f"{' '.join(faults[:5])}{more} Correct or filter those rows{remedy}.")
