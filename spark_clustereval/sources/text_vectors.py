"""Lists of numbers that were saved as text, as Python, NumPy and JSON print them."""

from __future__ import annotations

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.errors import InputError, rows_phrase
from spark_clustereval.inputs.columns import quoted
from spark_clustereval.sources.source import Source

NUMBER = r"(?i)^([+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)|nan)$"


def with_vector(df: DataFrame, name: str, source: Source) -> DataFrame:
    """Parse a text column into arrays of doubles, after one scan that refuses any other text."""
    # The cast drops any collation, since regular expressions refuse most of them.
    text = quoted(name).cast(T.StringType())
    inside = F.regexp_extract(text, r"(?s)^\s*\[\s*(.*?)\s*\]\s*$", 1)
    # One kind of separator a list, so that [0,5 1,5] is not taken for four numbers.
    items = (
        F.when(inside.contains(","), F.split(inside, r"\s*,\s*"))
        .when(inside != "", F.split(inside, r"\s+"))
        .when(text.rlike(r"^\s*\[\s*\]\s*$"), F.array().cast("array<string>"))
    )
    # JSON has no NaN, so its writers put quotes around it.
    items = F.transform(items, lambda item: F.btrim(item, F.lit('"')))
    is_list = F.forall(items, lambda item: item.rlike(NUMBER) | item.isin("null", "None"))
    faulty = df.where(text.isNotNull() & ~F.coalesce(is_list, F.lit(False)))
    faults = faulty.agg(
        F.count("*").alias("rows"),
        F.min(F.substring(text, 1, 60)).alias("example"),
        F.max(text.contains("...")).alias("cut_short"),
    ).collect()[0]
    if faults.rows:
        if faults.cut_short:
            remedy = (
                "A list with ... was cut short when it was printed. Save the numbers again, as "
                "arrays in Parquet or through tolist()."
            )
        else:
            remedy = "Write each list as [0.5, 1] or [0.5 1]."
        raise InputError(
            f"Column {name!r} of {source} holds {faults.example!r}, which is no list of numbers. "
            f"Such text is in {rows_phrase(faults.rows)}. {remedy}"
        )
    return df.withColumn(name, F.transform(items, _number))


def _number(item: Column) -> Column:
    return F.when(item.rlike(NUMBER), item.cast("double"))
