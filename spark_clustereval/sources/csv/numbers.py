"""Numbers in CSV text, with a decimal point or a decimal comma."""

from __future__ import annotations

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame, Row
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
    """Tell whether a text column holds numbers, and otherwise only missing values such as "NA".

    A value with a leading zero, such as 007, is taken for a code, and makes the answer no.
    """
    text = quoted(name)
    # A code such as 007 is a category, though it reads as a number.
    category = text.rlike(r"^0\d") | ~(is_number(text) | text.rlike(NUMBER_GAP))
    return df.where(category).isEmpty() and not df.where(is_number(text)).isEmpty()


def with_numbers(
    df: DataFrame, numbers: Sequence[str], source: Source, semicolons: bool
) -> DataFrame:
    """Convert the named columns from text to doubles.

    One scan settles the decimal mark, and refuses text that is not a number. `semicolons` says
    whether semicolons separate the file's fields, which suggests a decimal comma.
    """
    if not numbers:
        return df
    faults = _count_faults(df, numbers, semicolons)
    mark = _decimal_mark(faults, source)
    typed = {name: number(quoted(name), mark) for name in numbers}
    return df.select(*(typed.get(name, quoted(name)).alias(name) for name in df.columns))


def _count_faults(df: DataFrame, names: Sequence[str], semicolons: bool) -> list[Row]:
    """Count the values that are hard to read as numbers, by the column's `name` and by `kind`.

    The kind is "." or "," for a value that is no number with that decimal mark, "?" for a value
    that the two marks read differently, and "text" for a value that is no number with either. Each
    result has the number of `rows` and an `example`.
    """
    named_cells = [
        F.struct(F.lit(name).alias("name"), quoted(name).alias("text")) for name in set(names)
    ]
    cells = df.select(F.inline(F.array(*named_cells))).where("text IS NOT NULL")
    text = F.col("text")
    point = number(text, ".")
    comma = number(text, ",")
    # Where semicolons separate, 1.234 is as likely a thousand as it is near one.
    doubtful = (point != comma) & (text.contains(",") | F.lit(semicolons))
    tests = {".": point.isNull(), ",": comma.isNull(), "?": doubtful, "text": ~is_number(text)}
    kinds = F.array(*(F.when(test, kind) for kind, test in tests.items()))
    return (
        cells.select("name", "text", F.explode(F.array_compact(kinds)).alias("kind"))
        .groupBy("kind", "name")
        .agg(F.count("*").alias("rows"), F.min(F.substring(text, 1, 60)).alias("example"))
        .collect()
    )


def _decimal_mark(faults: Sequence[Row], source: Source) -> str:
    """Return the decimal mark that reads every value, given the result of `_count_faults`.

    Raises if no mark does, or if both do with different results and the source names neither.
    """
    failures = {mark: sum(fault.rows for fault in faults if fault.kind == mark) for mark in ".,"}
    mark = source.decimal or min(failures, key=lambda mark: failures[mark])
    text_first = sorted(faults, key=lambda fault: (fault.kind != "text", fault.name))
    for fault in text_first:
        where = f"Column {fault.name!r} of {source} holds {fault.example!r}"
        if fault.kind == "text":
            raise TextAmongNumbers(
                f"{where}, which is no number. Such text is in {rows_phrase(fault.rows)}. Correct "
                f"it, or name it in {source.flag('null')} if it stands for a missing value.",
                fault.name,
            )
        if fault.kind == mark:
            raise InputError(
                f"{where}, which is no number with the decimal mark {mark!r} "
                f"({source.flag('decimal')}). Such text is in {rows_phrase(fault.rows)}."
            )
        if fault.kind == "?" and not source.decimal and not any(failures.values()):
            raise InputError(
                f"{where}, where the mark may set off decimals or thousands. "
                f"Set {source.flag('decimal')} to . or ,"
            )
    return mark


def number(text: Column, mark: str) -> Column:
    """Parse text as a double with this decimal mark, giving null where it is not a number."""
    thousands = "," if mark == "." else "."
    plain = F.translate(text, f"{mark}\u2212{thousands} '\u00a0\u202f", ".-")
    return F.when(text.rlike(_pattern(mark)), plain.cast("double"))


def is_number(text: Column) -> Column:
    """Test whether the text is a number with either decimal mark."""
    return text.rlike(_pattern(".")) | text.rlike(_pattern(","))


def _pattern(mark: str) -> str:
    """Return the regular expression for a number with this decimal mark."""
    thousands = "," if mark == "." else "."
    whole = rf"(\d+|[1-9]\d{{0,2}}([{thousands} '\u00a0\u202f]\d{{3}})+)"
    return (
        rf"(?i)^[+\-\u2212]?(({whole}([{mark}]\d*)?|[{mark}]\d+)(e[+-]?\d+)?|inf|infinity)$|^nan$"
    )
