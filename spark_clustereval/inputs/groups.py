"""The columns that divide a table into separate clusterings."""

from __future__ import annotations

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.errors import InputError, option_text
from spark_clustereval.inputs.columns import (
    Field,
    atomic_or_struct,
    name_beside,
    names_in,
    quoted,
    same_column,
)
from spark_clustereval.inputs.keys import storable
from spark_clustereval.inputs.missing_ids import without_missing
from spark_clustereval.inputs.spelling import merged_parts
from spark_clustereval.options import LabelOptions


def group_field(df: DataFrame, options: LabelOptions) -> Field:
    """Return each row's group as one id, which is null if any part of it is null, NaN or blank."""
    fields = [atomic_or_struct(df, name, "group_col") for name in _names(options)]
    for name in ("cluster_col", "label_col"):
        if any(same_column(field.name, getattr(options, name)) for field in fields):
            raise InputError(
                f"Column {getattr(options, name)!r} is both {option_text('group_col')} and "
                f"{option_text(name)}. A group is a separate clustering. For the scores of each "
                "cluster or class, use per_cluster or per_class."
            )
    fields = [as_grouped(field, options) for field in fields]
    if len(fields) == 1:
        return without_missing(fields[0])
    whole = F.struct(*(field.column.alias(field.name) for field in fields))
    kind = T.StructType([T.StructField(field.name, field.type) for field in fields])
    return without_missing(Field(group_name(options), whole, kind))


def as_grouped(field: Field, options: LabelOptions) -> Field:
    """Return the field with its spelling normalised, if it names groups that are to be merged.

    That is so if it is in `group_col` and `group_spelling` is "merge". Any other field is returned
    unchanged.
    """
    is_group = any(same_column(field.name, name) for name in _names(options))
    return merged_parts(field) if is_group and options.group_spelling == "merge" else field


def group_columns(df: DataFrame, options: LabelOptions) -> dict[str, Column]:
    """Return `{"group_id": column}`, or an empty mapping if there is no `group_col`."""
    return {name: group_field(df, options).column for name in options.group_keys}


def stored_group(table: DataFrame) -> Column:
    """Return `group_id` as text that is the same whether its parts were read as numbers or text."""
    whole = F.col("group_id")
    kind = table.schema["group_id"].dataType
    if not isinstance(kind, T.StructType):
        return storable(whole, kind).cast("string")
    parts = (
        storable(whole[field.name], field.dataType).cast("string").alias(field.name)
        for field in kind
    )
    return F.when(whole.isNotNull(), F.to_json(F.struct(*parts)))


def group_name(options: LabelOptions) -> str:
    """Return the names of the group's columns as one text, for messages."""
    return ", ".join(_names(options))


def with_group_columns(table: DataFrame, options: LabelOptions) -> DataFrame:
    """Replace a result's `group_id` with the columns that the caller named, and put them first."""
    if not options.is_grouped:
        return table
    names = _names(options)
    others = [name for name in table.columns if name != "group_id"]
    whole = F.col("group_id")
    parts = [whole.getField(name) for name in names] if len(names) > 1 else [whole]
    named = zip(parts, names, strict=True)
    groups = (part.alias(name_beside(name, others, names)) for part, name in named)
    return table.select(*groups, *map(quoted, others))


def refuse_groups(options: LabelOptions, what: str) -> None:
    """Raise if `group_col` is set. `what` names the feature that cannot work by group."""
    if options.is_grouped:
        raise InputError(
            f"{what} is for one clustering, and does not go with {option_text('group_col')}. "
            f"Filter the table to one group, and leave {option_text('group_col')} out."
        )


def _names(options: LabelOptions) -> list[str]:
    return list(dict.fromkeys(names_in(options.group_col)))
