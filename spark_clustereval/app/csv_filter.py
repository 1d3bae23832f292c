"""Filtering CSV text so that numbers are compared as numbers.

As text, '9' is above '10', and Spark cuts '0.7' to 0 where it meets a whole number. To learn how
a condition uses a column, Spark's analyser tries it on an empty table with other types.
"""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, Row
from pyspark.sql import functions as F

from spark_clustereval.app.csv_numbers import is_number, number, with_numbers
from spark_clustereval.app.source import Source, keep_rows, resolved
from spark_clustereval.app.spark_errors import unlogged_errors
from spark_clustereval.inputs.columns import count_if, quoted

# Spark compares the first with text, but neither compares it with a number nor casts it to one.
_NO_NUMBER, _NUMBER = "timestamp_ntz", "bigint"
# This one it casts to a number, but only where the condition says so.
_CASTABLE = "timestamp"
_TRUTH_VALUES = ("true", "false", "t", "f", "yes", "no", "y", "n")


def filtered(df: DataFrame, source: Source, semicolons: bool) -> DataFrame:
    """Keep the rows that meet the source's condition. The result's columns are still text."""
    keep_rows(df, source)
    condition = str(source.where)
    # Any column that the condition uses is among these, and the others do no harm.
    names = [name for name in df.columns if name.replace("`", "``").lower() in condition.lower()]

    def accepts(types: Mapping[str, str]) -> bool:
        return _accepts(df, condition, dict.fromkeys(names, "string") | dict(types))

    numeric = [name for name in names if accepts({name: _NUMBER})]
    free = [name for name in names if accepts({name: _NO_NUMBER})]
    meeting = [
        (a, b)
        for a, b in itertools.permutations(numeric, 2)
        if a in free and not accepts({a: _NO_NUMBER, b: _NUMBER})
    ]
    bound = [name for name in names if name not in free]
    held = _contents(df, list({*bound, *itertools.chain(*meeting)}))
    numbers = {
        name
        for name in bound
        if name in numeric
        and not (held[name].others and (held[name].truths or accepts({name: _CASTABLE})))
    }
    numbers |= {a for a, b in meeting if b in numbers}

    # Columns that meet only each other may be numbers, or codes such as 007.
    likely = {name for name, found in held.items() if found.numbers and not found.padded}
    doubtful = {name for pair in meeting if likely.issuperset(pair) for name in pair} - numbers
    # The arguments of greatest, for one, can change their type only together.
    together = likely - {*numeric, *free}
    if together and accepts(dict.fromkeys(together, _NUMBER)):
        doubtful |= together

    both = df.withColumn("_text", F.struct(*map(quoted, df.columns)))
    typed = _typed(both, numbers, held, source, semicolons)
    clean = not any(held[name].others for name in doubtful)
    if clean or _depends_on_type(typed, doubtful, source):
        typed = _typed(typed, doubtful, held, source, semicolons)
    return keep_rows(typed, source).select("_text.*")


def _accepts(df: DataFrame, condition: str, types: Mapping[str, str]) -> bool:
    columns = (F.lit(None).cast(kind).alias(name) for name, kind in types.items())
    try:
        with unlogged_errors():
            resolved(df.sparkSession.range(0).select(*columns).where(condition))
    except AnalysisException:
        return False
    return True


def _contents(df: DataFrame, names: Sequence[str]) -> dict[str, Row]:
    """Summarise, in one scan, what kinds of text each of the named columns holds."""
    kinds = [
        F.struct(
            count_if(is_number(text)).alias("numbers"),
            count_if(text.isNotNull() & ~is_number(text)).alias("others"),
            count_if(text.rlike(r"^0\d")).alias("padded"),
            F.bool_and(F.lower(text).isin(*_TRUTH_VALUES)).alias("truths"),
            F.bool_and(text.rlike(r"^[+-]?\d{1,38}$")).alias("whole"),
            F.max(F.length(text)).alias("length"),
        )
        for text in map(quoted, names)
    ]
    return dict(zip(names, df.agg(*kinds).collect()[0], strict=True)) if names else {}


def _typed(
    df: DataFrame, names: set[str], held: Mapping[str, Row], source: Source, semicolons: bool
) -> DataFrame:
    """Convert the named columns from text to numbers.

    Whole numbers stay exact, because a double cannot tell long ids apart.
    """
    whole = {
        name: quoted(name).cast("bigint" if held[name].length < 19 else "decimal(38,0)")
        for name in names
        if held[name].whole
    }
    others = [name for name in names if name not in whole]
    return with_numbers(df.withColumns(whole) if whole else df, others, source, semicolons)


def _depends_on_type(df: DataFrame, names: set[str], source: Source) -> bool:
    """Tell whether the filter treats some row differently if these columns are numbers."""
    verdict, marks = F.expr(str(source.where)), source.decimal or ".,"
    numbers = {name: F.coalesce(*(number(quoted(name), mark) for mark in marks)) for name in names}
    both = df.withColumn("_as_text", verdict).withColumns(numbers)
    return not both.where(verdict != F.col("_as_text")).isEmpty()
