"""Noticing a DataFrame that gives other rows each time it is read."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from pyspark.sql import Column, DataFrame, Row
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.errors import InputError, rows_phrase
from spark_clustereval.inputs.columns import Field, find, has_column
from spark_clustereval.inputs.vectors import as_vector


def changed(first: str, second: str | None) -> InputError:
    """Return the error for one or two named columns that gave other values in a second scan."""
    columns = repr(first) if second is None else f"{first!r} or {second!r}"
    return InputError(
        f"Column {columns} changed between two passes. Write a random or changing DataFrame to a "
        "table first, and score that."
    )


def require_stable(df: DataFrame, columns: list[Column], error: InputError) -> None:
    """Read the columns twice, and raise `error` unless both scans give the same checksum.

    The order of the rows does not matter.
    """
    if _checksum(df, columns) != _checksum(df, columns):
        raise error


def unless_lost(lost: Column, value: Column, error: InputError) -> Column:
    """Return `value`, as a column that fails the query with `error` at a row where `lost` holds.

    Callers test in `lost` for a row that the earlier scan, which made the scores, did not see.
    """
    return F.when(lost, F.raise_error(F.lit(str(error)))).otherwise(value)


def watch_rows(df: DataFrame, names: Sequence[str]) -> Callable[[], str | None]:
    """Take a checksum of the named columns now, and return a function that takes it again.

    That function returns a phrase that says how the rows have changed, or None if they have not.
    """
    fields = (find(df, name, "column") for name in names if has_column(df, name))
    columns = [F.lit(0), *(part for field in fields for part in _hashable(field))]
    before = _checksum(df, columns)

    def describe_change() -> str | None:
        after = _checksum(df, columns)
        rows_before, _ = before
        rows_after, _ = after
        if rows_after != rows_before:
            return f"it had {rows_phrase(rows_before)}, and has {rows_after:,} now"
        return None if after == before else "its rows hold other values now"

    return describe_change


def _hashable(field: Field) -> list[Column]:
    """Return the columns to hash for a field's checksum.

    Doubles lose their last digits, because a view that adds numbers up may round differently each
    time.
    """
    vector = as_vector(field)
    if vector is not None:
        values = vector.values.cast("array<float>")
        return [values] if vector.indices is None else [values, vector.indices]
    if isinstance(field.type, T.DoubleType):
        return [field.column.cast("float")]
    return [field.column if isinstance(field.type, T.NumericType) else field.column.cast("string")]


def _checksum(df: DataFrame, columns: Sequence[Column]) -> Row:
    """Return the number of rows, and a sum of their hashes that does not depend on their order."""
    return df.agg(F.count("*"), F.sum(F.hash(*columns).cast("decimal(18,0)"))).collect()[0]
