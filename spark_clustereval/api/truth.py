"""The public function that joins a separate truth."""

from __future__ import annotations

from pyspark.sql import DataFrame

from spark_clustereval.documentation import documented
from spark_clustereval.errors import InputError
from spark_clustereval.inputs.columns import has_column, quoted, same_column
from spark_clustereval.inputs.truth import match_truth
from spark_clustereval.options import IdCol, LabelOptions


@documented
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
    joined, name = matched.df, matched.names[label_col]
    kept = (each for each in joined.columns if each == name or not same_column(each, output))
    return joined.select(*(quoted(each).alias(output if each == name else each) for each in kept))
