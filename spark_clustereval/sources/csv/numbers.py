"""Numbers in CSV text, with a decimal point or a decimal comma."""

from __future__ import annotations

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_clustereval.errors import InputError, rows_phrase
from spark_clustereval.inputs.columns import quoted
from spark_clustereval.inputs.missing_ids import NUMBER_GAP
from spark_clustereval.sources.source import Source


class TextAmongNumbers(InputError):
    """A column that must hold numbers holds other text."""

    def __init__(self, message: str, column: str = "") -> None:
        super().__init__(message)
        self.column = column


def holds_numbers(df: DataFrame, name: str) -> bool:
    """Tell a column of numbers, which may have text for its gaps, from one of categories."""
    text = quoted(name)
    # A code such as 007 is a category, though it reads as a number.
    category = text.rlike(r"^0\d") | ~(is_number(text) | text.rlike(NUMBER_GAP))
    return df.where(category).isEmpty() and not df.where(is_number(text)).isEmpty()


def with_numbers(
    df: DataFrame, numbers: Sequence[str], source: Source, semicolons: bool
) -> DataFrame:
    """Convert the named columns from text to doubles.

    One scan settles the decimal mark, and refuses text that is not a number.
    """
    if not numbers:
        return df
    listed = (F.struct(F.lit(n).alias("name"), quoted(n).alias("text")) for n in set(numbers))
    cells = df.select(F.inline(F.array(*listed))).where("text IS NOT NULL")
    text = F.col("text")
    point = number(text, ".")
    comma = number(text, ",")
    # Where semicolons separate, 1.234 is as likely a thousand as it is near one.
    doubtful = (point != comma) & (text.contains(",") | F.lit(semicolons))
    faults = {".": point.isNull(), ",": comma.isNull(), "?": doubtful, "text": ~is_number(text)}
    kinds = F.array(*(F.when(fault, kind) for kind, fault in faults.items()))
    found = (
        cells.select("name", "text", F.explode(F.array_compact(kinds)).alias("kind"))
        .groupBy("kind", "name")
        .agg(F.count("*").alias("rows"), F.min(F.substring(text, 1, 60)).alias("example"))
        .collect()
    )
    failures = {mark: sum(row.rows for row in found if row.kind == mark) for mark in ".,"}
    mark = source.decimal or min(failures, key=failures.__getitem__)
    for row in sorted(found, key=lambda row: (row.kind != "text", row.name)):
        where = f"Column {row.name!r} of {source} holds {row.example!r}"
        if row.kind == "text":
            raise TextAmongNumbers(
                f"{where}, which is no number. Such text is in {rows_phrase(row.rows)}. Correct "
                f"it, or name it in {source.flag('null')} if it stands for a missing value.",
                row.name,
            )
        if row.kind == mark:
            raise InputError(
                f"{where}, which is no number with the decimal mark {mark!r} "
                f"({source.flag('decimal')}). Such text is in {rows_phrase(row.rows)}."
            )
        if row.kind == "?" and not source.decimal and not any(failures.values()):
            raise InputError(
                f"{where}, where the mark may set off decimals or thousands. "
                f"Set {source.flag('decimal')} to . or ,"
            )
    typed = {name: number(quoted(name), mark) for name in numbers}
    return df.select(*(typed.get(name, quoted(name)).alias(name) for name in df.columns))


def number(text: Column, mark: str) -> Column:
    """Parse text as a double with this decimal mark, giving null where it is not a number."""
    thousands = "," if mark == "." else "."
    plain = F.translate(text, f"{mark}\u2212{thousands} '\u00a0\u202f", ".-")
    return F.when(text.rlike(_pattern(mark)), plain.cast("double"))


def is_number(text: Column) -> Column:
    """Test whether the text is a number with either decimal mark."""
    return text.rlike(_pattern(".")) | text.rlike(_pattern(","))


def _pattern(mark: str) -> str:
    thousands = "," if mark == "." else "."
    whole = rf"(\d+|[1-9]\d{{0,2}}([{thousands} '\u00a0\u202f]\d{{3}})+)"
    return (
        rf"(?i)^[+\-\u2212]?(({whole}([{mark}]\d*)?|[{mark}]\d+)(e[+-]?\d+)?|inf|infinity)$|^nan$"
    )
