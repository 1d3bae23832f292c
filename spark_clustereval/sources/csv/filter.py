"""Filtering CSV text so that numbers are compared as numbers.

As text, '9' is above '10', and Spark cuts '0.7' to 0 where it meets a whole number. So a column is
a number if the condition uses it as one, or if it holds only numbers and is not used as text.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_clustereval.inputs.columns import quoted
from spark_clustereval.sources.csv.numbers import holds_numbers, is_number, with_numbers
from spark_clustereval.sources.source import Source, keep_rows, resolved
from spark_clustereval.spark.failures import unlogged_errors

_COMPARED = r"\s*(?:[<>=!]+|(?:NOT\s+)?(?:IN\s*\(|[IR]?LIKE|BETWEEN))\s*"
_TEXT_FUNCTION = (
    r"\b(?:string|substr\w*|[lrb]?trim|lower|upper|\w*length|len|left|right|concat\w*|regexp\w*"
    r"|split\w*|startswith|endswith|contains|instr|replace|[lr]pad|md5|sha\d?)\s*\([^()]*?"
)


def filtered(df: DataFrame, source: Source, semicolons: bool) -> DataFrame:
    """Keep the rows that meet `source.where`, comparing columns of numbers as numbers.

    The result's columns are still text. `semicolons` says whether semicolons separate the file's
    fields, which suggests a decimal comma.
    """
    # This raises for a bad condition, before any column is scanned.
    keep_rows(df, source)
    typed = df.withColumn("_text", F.struct(*map(quoted, df.columns)))
    for name in _number_columns(df, str(source.where)):
        # Whole numbers stay exact, because a double cannot tell long ids apart.
        whole_type = _whole_number_type(df, name)
        if whole_type is None:
            typed = with_numbers(typed, [name], source, semicolons)
        else:
            typed = typed.withColumn(name, quoted(name).cast(whole_type))
    return keep_rows(typed, source).select("_text.*")


def _whole_number_type(df: DataFrame, name: str) -> str | None:
    """Return the SQL type that holds a text column's whole numbers exactly.

    Return None if some value is no whole number of up to 38 digits.
    """
    for digits, whole_type in ((18, "bigint"), (38, "decimal(38,0)")):
        if df.where(~quoted(name).rlike(rf"^[+-]?\d{{1,{digits}}}$")).isEmpty():
            return whole_type
    return None


def _number_columns(df: DataFrame, condition: str) -> list[str]:
    """Return the text columns that must be converted to numbers before the condition is tested."""
    without_literals = re.sub(r"'[^']*'", "", condition)
    used = [
        name for name in df.columns if re.search(_mention(name), without_literals, re.IGNORECASE)
    ]
    numeric = [name for name in used if holds_numbers(df, name)]
    textual = [name for name in used if name not in numeric]
    number_columns = []
    for name in used:
        is_plainly_numeric = name in numeric and not _used_as_text(name, condition, textual)
        if is_plainly_numeric or _used_as_number(df, name, condition):
            number_columns.append(name)
    return number_columns


def _mention(name: str) -> str:
    """Return a regular expression for a column's name in a condition, with backticks or without."""
    return rf"(?<!\w)`?{re.escape(name.replace('`', '``'))}`?(?!\w)"


def _used_as_text(name: str, condition: str, text_columns: Sequence[str]) -> bool:
    """Tell whether the condition compares a column with text, or passes it to a text function."""
    column = _mention(name)
    text = "|".join(["['\"]", *map(_mention, text_columns)])
    uses = rf"{column}{_COMPARED}({text})|(({text}){_COMPARED}|{_TEXT_FUNCTION}){column}"
    return re.search(uses, condition, re.IGNORECASE) is not None


def _used_as_number(df: DataFrame, name: str, condition: str) -> bool:
    """Tell whether the condition uses a column as a number.

    Spark analyses the condition with the column retyped as a timestamp, which it accepts in place
    of text but not beside a number. If that fails and the column holds a number, the answer is yes.
    """
    try:
        with unlogged_errors():
            times = df.withColumn(name, F.lit(None).cast("timestamp"))
            resolved(times.where(condition).select("*"))
    except AnalysisException:
        # A column without any number is being compared with something else, such as true.
        return not df.where(is_number(quoted(name))).isEmpty()
    return False
