"""Filtering CSV text so that numbers are compared as numbers.

As text, '9' is above '10', and Spark cuts '0.7' to 0 where it meets a whole number. So a column is
a number if the condition uses it as one, or if it holds only numbers and is not used as text.
"""

from __future__ import annotations

import re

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
    """Keep the rows that meet the source's condition. The result's columns are still text."""
    keep_rows(df, source)
    typed = df.withColumn("_text", F.struct(*map(quoted, df.columns)))
    for name in _number_columns(df, str(source.where)):
        # Whole numbers stay exact, because a double cannot tell long ids apart.
        for digits, kind in ((18, "bigint"), (38, "decimal(38,0)")):
            if df.where(~quoted(name).rlike(rf"^[+-]?\d{{1,{digits}}}$")).isEmpty():
                typed = typed.withColumn(name, quoted(name).cast(kind))
                break
        else:
            typed = with_numbers(typed, [name], source, semicolons)
    return keep_rows(typed, source).select("_text.*")


def _number_columns(df: DataFrame, condition: str) -> list[str]:
    spelt = {n: rf"(?<!\w)`?{re.escape(n.replace('`', '``'))}`?(?!\w)" for n in df.columns}
    unquoted = re.sub(r"'[^']*'", "", condition)
    used = [name for name in df.columns if re.search(spelt[name], unquoted, re.IGNORECASE)]
    numeric = [name for name in used if holds_numbers(df, name)]
    text = "|".join(["['\"]", *(spelt[name] for name in used if name not in numeric)])

    def used_as_text(name: str) -> bool:
        uses = (
            rf"{spelt[name]}{_COMPARED}({text})|(({text}){_COMPARED}|{_TEXT_FUNCTION}){spelt[name]}"
        )
        return re.search(uses, condition, re.IGNORECASE) is not None

    return [
        name
        for name in used
        if (name in numeric and not used_as_text(name)) or _used_as_number(df, name, condition)
    ]


def _used_as_number(df: DataFrame, name: str, condition: str) -> bool:
    """Try the column as a time, which Spark accepts in place of text, but not beside a number."""
    try:
        with unlogged_errors():
            times = df.withColumn(name, F.lit(None).cast("timestamp"))
            resolved(times.where(condition).select("*"))
    except AnalysisException:
        # A column without any number is being compared with something else, such as true.
        return not df.where(is_number(quoted(name))).isEmpty()
    return False
