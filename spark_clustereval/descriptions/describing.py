"""The table `describe_clusters`: the best terms, numbers and categories of each cluster."""

from __future__ import annotations

import re
from functools import reduce

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.definitions import computes
from spark_clustereval.descriptions.terms import term_scores, words_of
from spark_clustereval.descriptions.traits import (
    category_entries,
    category_scores,
    number_entries,
    number_scores,
)
from spark_clustereval.errors import InputError, option_text
from spark_clustereval.inputs.columns import Field, find, names_in, quoted
from spark_clustereval.inputs.policies import ItemColumns
from spark_clustereval.labels.state import LabelState
from spark_clustereval.options import BreakdownOptions, LabelOptions

MAX_DESCRIBED_COLUMNS = 1000
_NAME_OF_AN_ID = re.compile(r"(?i:(.*[_ ])?(id|uuid))|.*[a-z](Id|ID)")
_COLUMNS = ("cluster", "kind", "column", "value", "in_cluster", "overall", "score")


def described_fields(
    df: DataFrame, options: LabelOptions, breakdown: BreakdownOptions
) -> list[Field]:
    """Return the columns of numbers and categories by which to describe the clusters.

    They are `cols`. If neither `cols` nor `text_col` is given, they are all columns of single
    values except the cluster, the weight and ids. An unusable column, `text_col` too, is refused.
    """
    if breakdown.text_col is not None:
        words_of(find(df, breakdown.text_col, "text_col"))
    if breakdown.cols is None and breakdown.text_col is None:
        fields = _default_fields(df, options)
    else:
        fields = [find(df, name, "cols") for name in dict.fromkeys(names_in(breakdown.cols))]
    if not (fields or breakdown.text_col):
        raise InputError(
            f"There is no column to describe the clusters by. Give {option_text('text_col')} or "
            f"{option_text('cols')}."
        )
    if len(fields) > MAX_DESCRIBED_COLUMNS:
        raise InputError(
            f"cols takes up to {MAX_DESCRIBED_COLUMNS:,} columns; got {len(fields):,}."
        )
    for name, _, kind in fields:
        if not isinstance(kind, T.AtomicType):
            raise InputError(
                f"Column {name!r} (cols) must hold one number or category a row, not "
                f"{kind.simpleString()}."
            )
    return fields


def _default_fields(df: DataFrame, options: LabelOptions) -> list[Field]:
    """Return every column of single values, except the cluster, the weight and any id.

    An id is `id_col`, or a column with a name such as id, user_id, userId or uuid.
    """
    role_columns = (options.cluster_col, options.weight_col, *names_in(options.id_col))
    taken = {name.lower() for name in role_columns if name}
    fields = []
    for column in df.schema:
        if not isinstance(column.dataType, T.AtomicType):
            continue
        if column.name.lower() in taken or _NAME_OF_AN_ID.fullmatch(column.name):
            continue
        fields.append(Field(column.name, quoted(column.name), column.dataType))
    return fields


def compared_rows(df: DataFrame, options: LabelOptions) -> DataFrame:
    """Return the rows that a cluster is compared with, which include noise unless it is dropped."""
    cluster, _, weight = ItemColumns.of(df, options)
    counts_noise = options.unclustered_with_labels in ("singletons", "one_cluster")
    return df.where((cluster.column.isNotNull() | F.lit(counts_noise)) & (weight > 0))


@computes
def describe_clusters(state: LabelState, breakdown: BreakdownOptions) -> DataFrame:
    """Return the terms, numbers and categories that best set each cluster apart.

    Each of the three kinds scans only the columns of the input that it describes.
    """
    df = state.matched.df
    options = state.options
    fields = described_fields(df, options, breakdown)
    state.check()
    cluster, _, weight = ItemColumns.of(df, options)
    rows = compared_rows(df, options)

    def items(**entries: Column) -> DataFrame:
        named = (column.alias(name) for name, column in entries.items())
        return rows.select(cluster.column.alias("cluster"), weight.alias("weight"), *named)

    ranked = []
    if breakdown.text_col is not None:
        words = words_of(find(df, breakdown.text_col, "text_col"))
        scores = term_scores(items(words=words), breakdown.min_count)
        scores = scores.withColumn("column", F.lit(breakdown.text_col))
        ranked.append(_best(scores, "term", breakdown.top))
    numbers = [field for field in fields if isinstance(field.type, T.NumericType)]
    if numbers:
        scores = number_scores(items(numbers=number_entries(numbers)))
        scores = scores.withColumn("value", F.lit(None).cast("string"))
        ranked.append(_best(scores, "number", breakdown.top))
    categories = [field for field in fields if not isinstance(field.type, T.NumericType)]
    if categories:
        entries = items(categories=category_entries(categories))
        scores = category_scores(entries, breakdown.min_count)
        ranked.append(_best(scores, "category", breakdown.top))
    descriptions = reduce(lambda first, second: first.union(second), ranked)
    if options.unclustered == "one_cluster":
        return descriptions
    # Singletons are compared with, but have nothing in common. The rank keeps the filter last.
    return descriptions.where("cluster IS NOT NULL OR rank < 0")


def _best(scores: DataFrame, kind: str, top: int) -> DataFrame:
    """Return each cluster's `top` rows of `scores` by absolute score, with `kind` and `rank`."""
    # Rounded, so that equal scores rank by name however they were summed.
    order = "float(abs(score)) DESC, float(in_cluster) DESC, `column`, value"
    rank = F.expr(f"row_number() OVER (PARTITION BY cluster ORDER BY {order}) AS rank")
    ranked = scores.withColumn("kind", F.lit(kind)).select(*_COLUMNS, rank)
    return ranked.where(F.col("rank") <= top)
