"""A job's input, with the columns that its options name and the tables that join it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.app.options import source_of, sources_of
from spark_clustereval.app.reading import read
from spark_clustereval.app.run import Run, phase
from spark_clustereval.errors import InputError
from spark_clustereval.frames.columns import find, id_field, weight_column
from spark_clustereval.frames.matching import Matched, match_truth


class Inputs(NamedTuple):
    df: DataFrame
    # With the labels, whether from the input or from --truth.
    labelled: Matched
    truth: DataFrame | None = None


def read_inputs(run: Run, cluster_cols: Sequence[str]) -> Inputs:
    options = vars(run.options)

    def named(*keys: str) -> list[str]:
        return [options[key] for key in keys if options.get(key)]

    source, truth_source = (source_of(run.options, role) for role in ("input", "truth"))
    assert source is not None
    labels, draws = named("label_col"), named("draws_col")
    own_labels, own_draws = ([], []) if truth_source else (labels, draws)
    with phase("Reading the input"):
        df = read(
            run.spark,
            source,
            ids=[*cluster_cols, *own_labels, *named("id_col", "slice_col")],
            numbers=[*named("weight_col"), *own_draws, *(options.get("feature_cols") or ())],
            vectors=named("features_col", "membership_col"),
        )
    with phase("Checking the output"):
        run.store.check(sources_of(run.options))
    id_col, weight_col = options["id_col"], options["weight_col"]
    gathering = options.get("overlapping") and id_col
    if options.get("overlapping"):
        _refuse_lists_as_text(df, [*cluster_cols, *own_labels])
    if gathering:
        df = _one_row_an_item(df, id_col, [*cluster_cols, *own_labels], weight_col)
    if truth_source is None:
        return Inputs(df, Matched(df, {}))
    with phase("Matching the truth"):
        truth = read(run.spark, truth_source, ids=[id_col, *labels], numbers=draws)
        if gathering:
            _refuse_lists_as_text(truth, labels)
            truth = _one_row_an_item(truth, id_col, labels, None)
        return Inputs(df, match_truth(df, truth, id_col, labels[0], weight_col), truth)


def _refuse_lists_as_text(df: DataFrame, set_cols: Sequence[str]) -> None:
    for name in set_cols:
        _, column, kind = find(df, name, "cluster_col or label_col")
        if isinstance(kind, T.StringType):
            for (text,) in df.where(column.rlike(r"^[\[{].*,.*[\]}]$")).select(column).take(1):
                raise InputError(
                    f"Column {name!r} holds {text[:60]!r} as text, which would count as one id. "
                    "Give one row for each member, with --id-col; or arrays, in Parquet or JSON."
                )


def _one_row_an_item(
    df: DataFrame, id_col: str, set_cols: Sequence[str], weight_col: str | None
) -> DataFrame:
    identity = id_field(df, id_col, "id_col").column
    if not df.where(identity.isNull()).isEmpty():
        raise InputError(f"Column {id_col!r} (id_col) is null in some rows. Every row needs an id.")
    columns = []
    for name in set_cols:
        _, column, kind = find(df, name, "cluster_col or label_col")
        members = F.collect_set(column)
        columns.append(
            (F.flatten(members) if isinstance(kind, T.ArrayType) else members).alias(name)
        )
    if weight_col is not None:
        # An item whose rows disagree has no weight, which is refused.
        weight = weight_column(df, weight_col)
        agree = (F.min(weight) == F.max(weight)) & (F.count(weight) == F.count("*"))
        columns.append(F.when(agree, F.min(weight)).alias(weight_col))
    return df.groupBy(identity.alias(id_col)).agg(*columns)
