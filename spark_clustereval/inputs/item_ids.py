"""The one id that each row has, where pairs or samples refer to rows by it."""

from __future__ import annotations

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.errors import InputError, option_text, rows_phrase
from spark_clustereval.inputs.columns import Field, id_field, names_in
from spark_clustereval.inputs.keys import text_of
from spark_clustereval.options import IdCol

# The unit separator, which no id that people type holds.
BETWEEN_PARTS = "\x1f"


def id_parts(df: DataFrame, id_col: IdCol | None, option: str = "id_col") -> list[Field]:
    """Return the columns that make up a row's id, or raise if `id_col` names none."""
    if not names_in(id_col):
        raise InputError(f"{option_text(option)} must name one or more columns; got {id_col!r}.")
    return [id_field(df, name, option) for name in names_in(id_col)]


def item_id(df: DataFrame, id_col: IdCol | None) -> Field:
    """Return the id as one column: a struct if it has several parts, and null if one of them is."""
    parts = id_parts(df, id_col)
    if len(parts) == 1:
        return parts[0]
    missing = F.coalesce(*(F.when(part.column.isNull(), True) for part in parts))
    struct = F.struct(*(part.column.alias(part.name) for part in parts))
    kind = T.StructType([T.StructField(part.name, part.type) for part in parts])
    return Field(", ".join(part.name for part in parts), F.when(missing.isNull(), struct), kind)


def record_text(df: DataFrame, id_col: IdCol | None) -> Column:
    """Return the id as text that stays the same if its columns are renamed or change their type."""

    def spelt(part: Field) -> Column:
        if not isinstance(part.type, T.FractionalType):
            return text_of(part.column, part.type)
        # pandas turns whole numbers into 1.0 once their column has a gap.
        is_long = (part.column % 1 == 0) & (F.abs(part.column) < 2.0**63)
        return F.when(is_long, part.column.cast("long").cast("string")).otherwise(
            text_of(part.column, part.type)
        )

    return F.concat_ws(BETWEEN_PARTS, *map(spelt, id_parts(df, id_col)))


def count_unique_ids(df: DataFrame, ids: Field) -> int:
    """Return the number of rows. Raise if there are none, or if an id is null or repeated."""
    by_id = df.groupBy(ids.column.alias("id")).count()
    rows, nulls, repeated, example = by_id.selectExpr(
        "sum(count)",
        "sum(IF(id IS NULL, count, 0))",
        "count_if(count > 1)",
        "min(IF(count > 1, string(id), NULL))",
    ).collect()[0]
    column = f"Column {ids.name!r} ({option_text('id_col')})"
    if not rows:
        raise InputError(f"The table is empty: column {ids.name!r} has 0 rows.")
    if nulls:
        raise InputError(f"{column} is null in {rows_phrase(nulls)}. Every row needs an id.")
    if repeated:
        raise InputError(
            f"{column} repeats {repeated:,} of its ids, such as {example!r}. Keep one row an id, "
            f"or give {option_text('id_col')} all the columns that make up the id."
        )
    return rows
