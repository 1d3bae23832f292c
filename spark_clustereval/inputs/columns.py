"""Finding the caller's columns, and reading ids and weights from them.

A column's name comes in, as an option gives it. `find` returns a `Field`, which is the Spark column
with its type. For clusters and labels, `missing_ids` takes that field next.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.errors import InputError, option_text
from spark_clustereval.options import IdCol

_FLOATS = (T.FloatType, T.DoubleType)


class Field(NamedTuple):
    """A column of the caller's table: its name, its Spark expression and its type."""

    name: str
    column: Column
    type: T.DataType


def fields_of(struct: Field) -> list[Field]:
    """Return a struct's fields under their own names, or none for any other type."""
    fields = struct.type.fields if isinstance(struct.type, T.StructType) else []
    return [
        Field(field.name, struct.column.getField(field.name), field.dataType) for field in fields
    ]


def parts_of(ids: Field) -> list[Field]:
    """Return the values that make up an id: the id itself, or every field of a struct."""
    fields = fields_of(ids)
    if not fields:
        return [ids]
    return [part for field in fields for part in parts_of(field)]


def quoted(name: str) -> Column:
    """Return the top-level column of exactly this name, whatever dots or backticks it holds."""
    return F.col("`" + name.replace("`", "``") + "`")


def has_column(df: DataFrame, name: str) -> bool:
    """Tell whether `name` stands for a column, or for a field of a struct column."""
    if _matches(df.schema, name):
        return True
    try:
        find(df, name, "column")
    except InputError:
        return False
    return True


def free_name(name: str, *tables: DataFrame) -> str:
    """Return `name`, with underscores appended until none of these tables has such a column."""
    while any(has_column(table, name) for table in tables):
        name += "_"
    return name


def names_in(id_col: IdCol | None) -> list[str]:
    """Return an option that holds a column's name, several names or None as a list of names."""
    if id_col is None:
        return []
    return list(id_col) if isinstance(id_col, list | tuple) else [id_col]  # type: ignore[list-item]


def same_column(first: str, second: str | None) -> bool:
    """Tell whether two names stand for one column, ignoring case and backticks."""
    return second is not None and first.strip("`").lower() == second.strip("`").lower()


def find(df: DataFrame, name: str | None, option: str) -> Field:
    """Return the column of this name with its type, or raise an InputError that names `option`.

    Case is ignored, as in Spark. A dot opens a struct, unless a column has that very name.
    """
    if not isinstance(name, str):
        raise InputError(f"{option_text(option)} must be a column name; got {name!r}.")
    schema = df.schema
    path = [name] if _matches(schema, name) else name.strip("`").split(".")
    if name.startswith("`") and _matches(schema, name.strip("`")):
        path = [name.strip("`")]
    kind: T.DataType = schema
    column = None
    for part in path:
        matches = _matches(kind, part)
        if len(matches) != 1:
            problem = "matches several columns" if matches else "does not exist"
            raise InputError(
                f"Column {name!r} ({option_text(option)}) {problem}. The columns are: "
                f"{', '.join(schema.names)}."
            )
        kind = matches[0].dataType
        column = quoted(matches[0].name) if column is None else column.getField(matches[0].name)
    assert column is not None
    return Field(name, column, kind)


def _matches(kind: T.DataType, name: str) -> list[T.StructField]:
    """Return the fields of a struct type that have this name, in any letter case."""
    fields = kind.fields if isinstance(kind, T.StructType) else []
    return [field for field in fields if field.name.lower() == name.lower()]


def atomic_or_struct(df: DataFrame, name: str, option: str) -> Field:
    """Return the named column unchanged, or raise unless it holds a single id in each row."""
    _, column, kind = without_variants(find(df, name, option), option)
    if not isinstance(kind, T.AtomicType | T.StructType | T.NullType):
        raise InputError(
            f"Column {name!r} ({option_text(option)}) must hold one id a row, not "
            f"{kind.simpleString()}. Score sets with overlapping_bcubed, and probabilities with "
            "soft_bcubed."
        )
    return with_a_type(Field(name, column, kind))


def without_variants(field: Field, option: str, wanted: str = "string") -> Field:
    """Return the field, or raise if it holds Spark's type VARIANT, which cannot be grouped.

    The message names `option`, and suggests a cast to the type `wanted`.
    """
    if any(part.type.typeName() == "variant" for part in parts_of(field)):
        raise InputError(
            f"Column {field.name!r} ({option_text(option)}) holds a variant. Give it a type first: "
            f"df = df.withColumn({field.name!r}, df[{field.name!r}].cast({wanted!r}))."
        )
    return field


def with_a_type(field: Field) -> Field:
    """Return the field cast to text if it has Spark's null type, and otherwise unchanged."""
    if isinstance(field.type, T.NullType):
        return Field(field.name, field.column.cast("string"), T.StringType())
    return field


def id_field(df: DataFrame, name: str, option: str) -> Field:
    """Return a column of rows' ids, in which NaN has become null.

    Clusters and labels have more ways to say "none", which `missing_ids` knows.
    """
    field = atomic_or_struct(df, name, option)
    if isinstance(field.type, _FLOATS):
        return field._replace(column=F.when(~F.isnan(field.column), field.column))
    return field


def number_column(df: DataFrame, name: str, option: str) -> Column:
    """Return the named column as doubles, or raise unless it holds numbers or booleans."""
    field = without_variants(find(df, name, option), option, "double")
    if not isinstance(field.type, T.NumericType | T.BooleanType):
        raise InputError(
            f"Column {name!r} ({option_text(option)}) must hold numbers, not "
            f"{field.type.simpleString()}."
        )
    return field.column.cast("double")


def weight_column(df: DataFrame, weight_col: str | None) -> Column:
    """Return each row's weight, or null where it is missing, negative or not finite.

    Without a `weight_col`, every row weighs 1.
    """
    if weight_col is None:
        return F.lit(1)
    weight = number_column(df, weight_col, "weight_col")
    return F.when((weight >= 0) & (weight < math.inf), weight)


def is_whole(number: Column) -> Column:
    return number == F.rint(number)


def count_if(condition: Column) -> Column:
    return F.count(F.when(condition, 1))


def ratio(numerator: Column, denominator: Column) -> Column:
    """Divide two columns, giving null for a zero denominator whether ANSI mode is on or off."""
    return F.when(denominator != 0, numerator / denominator)


def name_beside(name: str, ours: Iterable[str], others: Iterable[str] = ()) -> str:
    """Return the name that an input column gets in a result table.

    `ours` are the columns that the library adds. They keep their documented names, so that no
    program reads a stale input column by mistake. An input column with such a name gets the prefix
    `input_`, repeated until the name is not in `others` either.
    """
    taken = {column.lower() for column in ours}
    if name.lower() in taken:
        taken |= {column.lower() for column in others}
        while name.lower() in taken:
            name = f"input_{name}"
    return name


def kept_columns(
    df: DataFrame, chosen: Sequence[Column], added: Collection[str]
) -> Sequence[Column]:
    """Return the input's columns for a result table with a row per item: `chosen`, or else all.

    If all are returned, one whose name is among the result's `added` columns is renamed by
    `name_beside`.
    """
    if chosen:
        return chosen
    names = df.columns
    columns = []
    for name in names:
        new_name = name_beside(name, added, names)
        columns.append(quoted(name) if new_name == name else quoted(name).alias(new_name))
    return columns
