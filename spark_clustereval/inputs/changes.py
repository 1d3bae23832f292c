"""Noticing a DataFrame that gives other rows each time it is read."""

from __future__ import annotations

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_clustereval.errors import InputError


def changed(first: str, second: str | None) -> InputError:
    return InputError(
        f"Column {first!r} or {second!r} changed between two passes. Write a random or changing "
        "DataFrame to a table first, and score that."
    )


def require_stable(df: DataFrame, columns: list[Column], error: InputError) -> None:
    """Read the columns twice, and raise unless they hold the same rows in some order."""

    def checksum() -> object:
        return df.agg(F.count("*"), F.sum(F.hash(*columns).cast("decimal(18,0)"))).collect()

    if checksum() != checksum():
        raise error


def unless_lost(lost: Column, value: Column, error: InputError) -> Column:
    """Return `value`, but fail the query at a row that was not there when the scores were made."""
    return F.when(lost, F.raise_error(F.lit(str(error)))).otherwise(value)
