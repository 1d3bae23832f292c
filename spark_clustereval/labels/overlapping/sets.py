"""Reading each item's set of clusters and its set of classes."""

from __future__ import annotations

from typing import NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.inputs.columns import (
    Field,
    atomic_or_struct,
    find,
    with_a_type,
)
from spark_clustereval.inputs.keys import text_of
from spark_clustereval.inputs.missing_ids import (
    as_clusters,
    as_labels,
    cluster_signs,
    label_signs,
    signs_of_set,
)
from spark_clustereval.inputs.spelling import merged_members
from spark_clustereval.options import LabelOptions
from spark_clustereval.worker.rows.blocks import NAMED


class Sets(NamedTuple):
    """Each row's set of clusters or of classes, with the `missing_ids.Sign` bits of its ids."""

    # Each row's ids as a sorted array of distinct texts, which is never null.
    members: Column
    signs: Column
    # The type of the ids before they became text.
    type: T.DataType


def cluster_sets(df: DataFrame, options: LabelOptions) -> Sets:
    """Return each row's set of clusters, without the ids that mean "no cluster"."""
    ids, kind = _id_array(df, options.cluster_col, "cluster_col")

    def field(value: Column) -> Field:
        return with_a_type(Field(options.cluster_col, value, kind))

    members = F.transform(ids, lambda member: _key(as_clusters(field(member), options)))
    signs = signs_of_set(ids, lambda member: cluster_signs(field(member), options))
    return Sets(as_set(members), signs, kind)


def class_sets(df: DataFrame, options: LabelOptions) -> Sets:
    """Return each row's set of labels, without the ids that mean "no label"."""
    ids, kind = _id_array(df, str(options.label_col), "label_col")
    # Spark runs no Python function inside another function, so whole arrays are respelt below.
    exact = options.replace(label_spelling="exact")

    def field(value: Column) -> Field:
        return with_a_type(Field(str(options.label_col), value, kind))

    members = F.transform(ids, lambda member: _key(as_labels(field(member), exact)))
    if options.label_spelling == "merge" and isinstance(kind, T.StringType):
        members = merged_members(as_set(members))
    signs = signs_of_set(ids, lambda member: label_signs(field(member), options))
    return Sets(as_set(members), signs, kind)


def _id_array(df: DataFrame, name: str, option: str) -> tuple[Column, T.DataType]:
    """Return a column as arrays of ids, with the ids' type. A single id becomes an array of one."""
    _, column, kind = find(df, name, option)
    if isinstance(kind, T.ArrayType):
        return column, kind.elementType
    _, column, kind = atomic_or_struct(df, name, option)
    return F.array(column), kind


def _key(member: Field) -> Column:
    return F.concat(F.lit(NAMED), text_of(member.column, member.type))


def as_set(members: Column) -> Column:
    """Return an array of texts sorted, without nulls or repeats. A null array becomes empty."""
    distinct = F.sort_array(F.array_distinct(F.filter(members, lambda member: member.isNotNull())))
    return F.coalesce(distinct, F.array().cast("array<string>"))
