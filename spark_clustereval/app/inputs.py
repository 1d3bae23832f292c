"""A job's input, with the columns that its options name and the tables that join it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.app.flags import label_options, source_of
from spark_clustereval.app.log import phase
from spark_clustereval.app.run import Run
from spark_clustereval.app.truth_pairs import truth_of_pairs
from spark_clustereval.errors import InputError
from spark_clustereval.inputs.columns import find, id_field, names_in, weight_column
from spark_clustereval.inputs.truth import Matched, match_truth


class Inputs(NamedTuple):
    df: DataFrame
    # With the labels, whether from the input or from --truth.
    labelled: Matched
    truth: DataFrame | None = None


def read_inputs(run: Run, cluster_cols: Sequence[str], joining: bool = True) -> Inputs:
    """Read the job's input, check its output location, and join the truth if there is one."""
    options = vars(run.options)

    def named(*keys: str) -> list[str]:
        return [name for key in keys for name in names_in(options.get(key))]

    source, truth_source = (source_of(run.options, role) for role in ("input", "truth"))
    assert source is not None
    labels, draws, ids = named("label_col"), named("draws_col"), named("id_col")
    own_labels = [] if truth_source else labels
    own_draws = [] if truth_source and not options["truth_pairs"] else draws
    # A column that is described as well keeps its numbers.
    shown = [name for name in named("show_cols") if name not in named("cols")]
    with phase("Reading the input"):
        df = run.reader.read(
            source,
            ids=[*cluster_cols, *own_labels, *ids, *named("slice_col", "text_col"), *shown],
            numbers=[*named("weight_col"), *own_draws, *named("feature_cols")],
            vectors=named("features_col", "membership_col"),
            either=named("cols"),
        )
    # Looked up now, because after a join the truth's column of that name would be found.
    for name in (*cluster_cols, *named("membership_col")):
        find(df, name, f"of {source}")
    with phase("Checking the output"):
        run.check_output()
    weight_col = options.get("weight_col")
    gathering = options.get("overlapping") and ids
    if options.get("overlapping"):
        _refuse_lists_as_text(df, [*cluster_cols, *own_labels])
    if gathering:
        df = _one_row_an_item(df, ids, [*cluster_cols, *own_labels], weight_col)
    if truth_source is None:
        return Inputs(df, Matched(df, {}))
    with phase("Matching the truth"):
        truth_ids = named("truth_id_col") or ids
        if options["truth_pairs"]:
            truth = truth_of_pairs(run, df, truth_source)
        else:
            truth = run.reader.read(truth_source, ids=[*truth_ids, *labels], numbers=draws)
        if not joining:
            return Inputs(df, Matched(df, {}), truth)
        if gathering:
            _refuse_lists_as_text(truth, labels)
            truth = _one_row_an_item(truth, truth_ids, labels, None)
        joined = match_truth(df, truth, label_options(run.options, ""), options.get("draws_col"))
        return Inputs(df, joined, truth)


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
    df: DataFrame, ids: Sequence[str], set_cols: Sequence[str], weight_col: str | None
) -> DataFrame:
    identity = {name: id_field(df, name, "id_col").column for name in ids}
    for name, column in identity.items():
        if not df.where(column.isNull()).isEmpty():
            raise InputError(
                f"Column {name!r} (id_col) is null in some rows. Every row needs an id."
            )
    columns = []
    for name in dict.fromkeys(set_cols):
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
    return df.groupBy(*(column.alias(name) for name, column in identity.items())).agg(*columns)
