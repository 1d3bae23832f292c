"""A few rows of the input for a reader to look at."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.inputs.columns import find, free_name, names_in, quoted
from spark_clustereval.options import LabelOptions

MAX_COLUMNS, MAX_LENGTH, ROWS_A_CASE = 6, 120, 3


def shown_columns(df: DataFrame, options: LabelOptions, *wanted: str | None) -> dict[str, Column]:
    """Choose the id, the label, the cluster and those wanted, and then the first plain columns."""
    own = (*names_in(options.id_col), options.label_col, options.cluster_col)
    first = {name.lower(): name for name in (*own, *wanted) if name}
    plain = {f.name: quoted(f.name) for f in df.schema if isinstance(f.dataType, T.AtomicType)}
    rest = {name: column for name, column in plain.items() if name.lower() not in first}
    named = {name: find(df, name, "column").column for name in first.values()} | rest
    return dict(list(named.items())[:MAX_COLUMNS])


class Lookup(NamedTuple):
    """Names many cases at once, which would be too slow as a condition each."""

    # The number of each case. Those that the same rows meet share one.
    cases: Sequence[int]
    # Adds a column of this name, with the number of the case that a row meets, or null.
    mark: Callable[[DataFrame, str], DataFrame]


def example_rows(
    df: DataFrame, columns: Sequence[Column], cases: Sequence[Column], lookup: Lookup | None = None
) -> list[list[list[str | None]]]:
    """Return a few rows that meet each of the conditions, and then each case of the lookup.

    The values are text, and all share one scan.
    """
    count, reasons = len(cases), [F.when(case, index) for index, case in enumerate(cases)]
    if lookup is not None:
        name = free_name("_case", df)
        df, count = lookup.mark(df, name), count + len(lookup.cases)
        reasons.append(F.col(name) + len(cases))
    found: list[list[list[str | None]]] = [[] for _ in range(count)]
    if not count:
        return found
    met = F.array(*reasons)
    texts = F.array(*(F.substring(each.cast("string"), 1, MAX_LENGTH + 1) for each in columns))
    picked = (
        df.where(F.coalesce(*reasons).isNotNull())
        .select(F.explode(met).alias("reason"), texts.alias("texts"))
        .where("reason IS NOT NULL")
        .selectExpr("*", "row_number() OVER (PARTITION BY reason ORDER BY xxhash64(texts)) AS rank")
        .where(f"rank <= {ROWS_A_CASE}")
    )
    for row in sorted(picked.collect(), key=lambda row: row.rank):
        found[row.reason].append(row.texts)
    return found[: len(cases)] + [found[len(cases) + n] for n in (lookup.cases if lookup else ())]
