"""Numbers in CSV text, with a decimal point or a decimal comma."""

from __future__ import annotations

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_clustereval.app.source import Source
from spark_clustereval.errors import InputError, rows_phrase
from spark_clustereval.frames.columns import quoted


def with_numbers(
    df: DataFrame, numbers: Sequence[str], vectors: Sequence[str], source: Source, semicolons: bool
) -> DataFrame:
    """One scan settles the decimal mark, and refuses text that is no number."""
    if not numbers and not vectors:
        return df
    listed = (
        F.struct(F.lit(n).alias("name"), quoted(n).alias("text")) for n in {*numbers, *vectors}
    )
    cells = df.select(F.inline(F.array(*listed))).where("text IS NOT NULL")
    text = F.col("text")
    point, comma = _number(text, "."), _number(text, ",")
    is_list = F.col("name").isin(list(vectors)) & _list(text).isNotNull()
    # Where semicolons separate, 1.234 is as likely a thousand as it is near one.
    doubtful = (point != comma) & (text.contains(",") | F.lit(semicolons))
    faults = {".": point.isNull() & ~is_list, ",": comma.isNull() & ~is_list, "?": doubtful}
    kinds = F.array(*(F.when(fault, kind) for kind, fault in faults.items()))
    found = (
        cells.select("name", "text", F.explode(F.array_compact(kinds)).alias("kind"))
        .groupBy("kind", "name")
        .agg(F.count("*").alias("rows"), F.min(F.substring(text, 1, 60)).alias("example"))
        .collect()
    )
    failures = {mark: sum(row.rows for row in found if row.kind == mark) for mark in ".,"}
    mark = source.decimal or min(failures, key=failures.__getitem__)
    for row in found:
        where = f"Column {row.name!r} of {source} holds {row.example!r}"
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
    typed = {name: _number(quoted(name), mark) for name in numbers}
    for name in vectors:
        single = _number(quoted(name), mark)
        typed[name] = F.when(single.isNotNull(), F.array(single)).otherwise(_list(quoted(name)))
    return df.select(*(typed.get(name, quoted(name)).alias(name) for name in df.columns))


def _number(text: Column, mark: str) -> Column:
    thousands = "," if mark == "." else "."
    whole = rf"(\d+|[1-9]\d{{0,2}}([{thousands} '\u00a0\u202f]\d{{3}})+)"
    valid = (
        rf"(?i)^[+\-\u2212]?(({whole}([{mark}]\d*)?|[{mark}]\d+)(e[+-]?\d+)?|inf|infinity)$|^nan$"
    )
    plain = F.translate(text, f"{mark}\u2212{thousands} '\u00a0\u202f", ".-")
    return F.when(text.rlike(valid), plain.cast("double"))


def _list(text: Column) -> Column:
    return F.when(text.rlike(r"^\[[^\]]*\]$"), F.from_json(text, "array<double>"))
