"""A few rows of the input for a reader to look at."""

from __future__ import annotations

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.inputs.columns import find, names_in, quoted
from spark_clustereval.options import LabelOptions

MAX_COLUMNS, MAX_LENGTH, ROWS_A_CASE = 6, 120, 3


def shown_columns(df: DataFrame, options: LabelOptions) -> dict[str, Column]:
    """Choose the id, the label and the cluster, and then the first columns of plain values."""
    first = [n for n in (*names_in(options.id_col), options.label_col, options.cluster_col) if n]
    plain = {f.name: quoted(f.name) for f in df.schema if isinstance(f.dataType, T.AtomicType)}
    rest = {n: column for n, column in plain.items() if n.lower() not in map(str.lower, first)}
    named = {name: find(df, name, "column").column for name in first} | rest
    return dict(list(named.items())[:MAX_COLUMNS])


def example_rows(
    df: DataFrame, columns: Sequence[Column], cases: Sequence[Column]
) -> list[list[list[str | None]]]:
    """Return a few rows that meet each of the conditions, as text. All share one scan."""
    found: list[list[list[str | None]]] = [[] for _ in cases]
    if not cases:
        return found
    met = F.array(*(F.when(case, index) for index, case in enumerate(cases)))
    texts = F.array(*(F.substring(each.cast("string"), 1, MAX_LENGTH + 1) for each in columns))
    picked = (
        df.where(F.coalesce(*(F.when(case, True) for case in cases)))
        .select(F.explode(met).alias("reason"), texts.alias("texts"))
        .where("reason IS NOT NULL")
        .selectExpr("*", "row_number() OVER (PARTITION BY reason ORDER BY xxhash64(texts)) AS rank")
        .where(f"rank <= {ROWS_A_CASE}")
    )
    for row in sorted(picked.collect(), key=lambda row: row.rank):
        found[row.reason].append(row.texts)
    return found
