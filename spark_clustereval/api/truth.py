"""The one-call function that adds the labels of a separate table to the clustered rows."""

from __future__ import annotations

from pyspark.sql import DataFrame

from spark_clustereval.errors import InputError
from spark_clustereval.inputs.columns import has_column, quoted, same_column
from spark_clustereval.inputs.truth import match_truth
from spark_clustereval.options import (
    IdCol,
    LabelOptions,
)
from spark_clustereval.signatures import public


@public(output_col="The name for the labels, if not label_col. It must be no column of df.")
def join_truth(
    df: DataFrame,
    *,
    truth: DataFrame,
    id_col: IdCol,
    label_col: str = "label",
    weight_col: str | None = None,
    truth_id_col: IdCol | None = None,
    output_col: str | None = None,
) -> DataFrame:
    """Return `df` with the labels of `truth`, and with its other columns whose names `df` lacks.

    An id on one side only gives a row without a label or without a cluster, for the row policies
    to settle. If that row lacks `weight_col` too, it weighs 1. Text ids match numeric ids of equal
    value. One scan refuses ids that are null or repeated, that fail or collide in that cast, or
    that never match.

    >>> ce.join_truth(df, truth=truth, id_col="id", label_col="label", output_col="person").show()
    """
    output = output_col or label_col
    if has_column(df, output):
        raise InputError(
            f"df already has a column {output!r}. Set output_col to another name for the labels of "
            "truth, or drop that column first."
        )
    options = LabelOptions(
        label_col=label_col, id_col=id_col, truth_id_col=truth_id_col, weight_col=weight_col
    )
    matched = match_truth(df, truth, options)
    joined_label = matched.names[label_col]
    columns = []
    for name in matched.df.columns:
        if name == joined_label:
            columns.append(quoted(name).alias(output))
        elif not same_column(name, output):
            columns.append(quoted(name).alias(name))
    return matched.df.select(*columns)
