"""Feature columns of every type as lists of numbers, and what is wrong with bad ones."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.errors import InputError, rows_phrase
from spark_clustereval.frames.columns import Field, count_if, find, number_column
from spark_clustereval.kernels.decoding import MAX_MAGNITUDE, max_width

FeaturesCol = str | Sequence[str]
_TOO_WIDE = "Too many dimensions: "


class Features(NamedTuple):
    name: str
    values: Column
    size: Column
    # Only for ML vectors; null in a dense one.
    indices: Column | None = None

    @property
    def max_width(self) -> int:
        return max_width(self.indices is not None)

    def columns(self) -> list[Column]:
        # Failing the task refuses at the first rows, with no scan of its own to look at them.
        refusal = F.raise_error(F.concat(F.lit(_TOO_WIDE), self.size.cast("string")))
        values = F.when(self.size > self.max_width, refusal).otherwise(self.values).alias("values")
        if self.indices is None:
            return [values]
        # Spark 4 takes quadratic time to write a batch of null lists to Arrow.
        indices = F.coalesce(self.indices, F.array().cast("array<int>"))
        return [values, indices.alias("indices"), self.size.alias("size")]

    @contextmanager
    def refusing_too_wide(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            found = re.search(rf"{_TOO_WIDE}(\d+)", str(error))
            if found is None:
                raise
            raise InputError(
                f"Column {self.name!r} (features_col) has {int(found[1]):,} dimensions, where 1 to "
                f"{self.max_width:,} are allowed. Reduce them, or use sparse ML vectors."
            ) from None

    def fingerprint(self) -> Column:
        """96 bits, so that no two different rows of one cluster share them."""
        parts = [self.values] if self.indices is None else [self.values, self.indices]
        return F.concat_ws(":", F.hex(F.xxhash64(*parts)), F.hex(F.hash(*parts)))


def resolve_features(df: DataFrame, features_col: FeaturesCol) -> Features:
    if not isinstance(features_col, str):
        if not isinstance(features_col, Sequence) or not features_col:
            raise InputError(f"features_col must name one or more columns; got {features_col!r}.")
        numbers = [number_column(df, name, "features_col") for name in features_col]
        return Features(", ".join(features_col), F.array(*numbers), F.lit(len(numbers)))
    field = find(df, features_col, "features_col")
    if isinstance(field.type, T.NumericType):
        return resolve_features(df, [features_col])
    features = as_vector(field)
    if features is None:
        raise InputError(
            f"Column {features_col!r} (features_col) must hold arrays of numbers or ML vectors, "
            f"not {field.type.simpleString()}. A list of numeric columns works too."
        )
    return features


def as_vector(field: Field) -> Features | None:
    name, column, kind = field
    if isinstance(kind, T.ArrayType) and isinstance(kind.elementType, T.NumericType):
        floats = isinstance(kind.elementType, T.FloatType)
        return Features(name, column if floats else column.cast("array<double>"), F.size(column))
    if isinstance(kind, T.UserDefinedType):
        column, kind = F.unwrap_udt(column), kind.sqlType()
    # The struct alone is what formats without Spark's metadata keep of a vector.
    if isinstance(kind, T.StructType) and set(kind.names) == {"type", "size", "indices", "values"}:
        values = column.getField("values").cast("array<double>")
        size = F.coalesce(column.getField("size"), F.size(values)).cast("int")
        return Features(name, values, size, column.getField("indices").cast("array<int>"))
    return None


def check_features(scored: DataFrame, features: Features, cosine: bool) -> None:
    """One scan that raises an error listing every kind of bad row, if there is one."""
    values = features.values
    tests = {
        "is null": values.isNull(),
        "holds a null": F.exists(values, lambda x: x.isNull()),
        "holds NaN": F.exists(values, F.isnan),
        f"holds an infinite value, or one beyond {MAX_MAGNITUDE:g},": F.exists(
            values, lambda x: ~F.isnan(x) & (F.abs(x) > MAX_MAGNITUDE)
        ),
    }
    if cosine:
        zero = "is a zero vector, which has no direction for distance='cosine',"
        tests[zero] = F.forall(values, lambda x: x == 0)
    if features.indices is not None:
        tests["has an index outside its vector"] = F.exists(
            features.indices, lambda index: (index < 0) | (index >= features.size)
        )
    by_width = scored.groupBy(F.when(values.isNotNull(), features.size).alias("width"))
    found = by_width.agg(F.count("*"), *map(count_if, tests.values())).collect()
    counts = {fault: sum(row[2 + i] for row in found) for i, fault in enumerate(tests)}
    widths = sorted(((row[1], row[0]) for row in found if row[0] is not None), reverse=True)
    if widths:
        usual, limit = widths[0][1], features.max_width
        if not 0 < usual <= limit:
            counts[f"has {usual:,} dimensions, where 1 to {limit:,} are allowed,"] = widths[0][0]
        counts[f"has a length other than the usual {usual:,}"] = sum(n for n, _ in widths[1:])
    faults = [f"{fault} in {rows_phrase(count)}" for fault, count in counts.items() if count]
    if faults:
        raise InputError(
            f"Column {features.name!r} (features_col) {'; and '.join(faults)}. "
            "Correct or filter those rows."
        )
