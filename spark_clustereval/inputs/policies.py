"""What happens to rows without a cluster, a label or a usable weight."""

from __future__ import annotations

from typing import Any, NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.errors import InputError, MissingIdError, percent, rows_phrase
from spark_clustereval.inputs.columns import Field, id_field, same_column, weight_column
from spark_clustereval.inputs.placeholders import placeholder_code, placeholders_of
from spark_clustereval.options import LabelOptions
from spark_clustereval.registry import computes
from spark_clustereval.scores import Score


class RowCounts(NamedTuple):
    """Holds the number of rows, and how many of them have each fault."""

    rows: int
    unclustered: int = 0
    unlabelled: int = 0
    bad_weight: int = 0
    zero_weight: int = 0
    invalid_features: int = 0
    # The ids that were scored as real groups, though they look as if they meant "none".
    odd_clusters: tuple[str, ...] = ()
    odd_labels: tuple[str, ...] = ()


class ItemColumns(NamedTuple):
    """Holds the columns that describe an item. Every way to say "none" is a null id here."""

    cluster: Field
    # None if the options name no labels.
    label: Field | None
    weight: Column

    @classmethod
    def of(cls, df: DataFrame, options: LabelOptions) -> ItemColumns:
        return cls(
            id_field(df, options.cluster_col, "cluster_col", options.noise_label),
            None if options.label_col is None else id_field(df, options.label_col, "label_col"),
            weight_column(df, options.weight_col),
        )


def count_rows(df: DataFrame, options: LabelOptions) -> RowCounts:
    """Count the rows and their faults, in a scan of its own."""
    cluster, label, weight = ItemColumns.of(df, options)
    # Without labels, a constant stands in: it is neither missing nor a placeholder.
    label = label or Field("", F.lit(0), T.IntegerType())
    items = df.select(
        cluster.column.alias("cluster"), label.column.alias("label"), weight.alias("weight")
    )
    flags = ("true", "cluster IS NULL", "label IS NULL", "weight IS NULL", "weight = 0")
    codes = placeholder_code("cluster", cluster.type), placeholder_code("label", label.type)
    totals = [*(f"count_if({flag})" for flag in flags), *(f"collect_set({code})" for code in codes)]
    found = items.selectExpr(*totals).collect()[0]
    odd_clusters, odd_labels = map(placeholders_of, found[-2:])
    return RowCounts(*found[:-2])._replace(odd_clusters=odd_clusters, odd_labels=odd_labels)


def check_rows(counts: RowCounts, options: LabelOptions) -> None:
    """Raise an InputError for rows that the policies do not allow."""
    if not counts.rows:
        raise InputError(f"The table is empty: column {options.cluster_col!r} has 0 rows.")
    if counts.bad_weight:
        raise InputError(
            f"Column {options.weight_col!r} has a negative, missing or infinite weight in "
            f"{rows_phrase(counts.bad_weight)}. Correct or filter them, or omit weight_col."
        )
    if counts.unclustered and options.unclustered == "error":
        raise MissingIdError(
            f"Column {options.cluster_col!r} gives no cluster to {rows_phrase(counts.unclustered)}"
            f" of {counts.rows:,}. Set unclustered to 'singletons', 'one_cluster', 'drop' or "
            "'no_credit'.",
            "unclustered",
        )
    if counts.unlabelled and options.unlabelled == "error":
        raise MissingIdError(
            f"Column {options.label_col!r} gives no label to {rows_phrase(counts.unlabelled)} of "
            f"{counts.rows:,}. Set unlabelled to 'drop' or 'no_credit', or to 'singletons' if "
            "the labels list only the duplicates. Dropping hides wrong merges with unlabelled "
            "rows: if whole classes were sampled for labelling, use estimate_from_sample.",
            "unlabelled",
        )


def row_cautions(counts: RowCounts, options: LabelOptions, small_class_rows: int = 0) -> list[str]:
    """Say in sentences what a reader must know about the rows before trusting a score."""

    def left_out(count: int, cause: str, effect: str = "") -> list[str]:
        share = f"{percent(count / counts.rows)} of the rows ({count:,} of {counts.rows:,})"
        return [f"{share.capitalize()} were left out for {cause}{effect}."] if count else []

    found = [
        *left_out(
            counts.unclustered * (options.unclustered == "drop"),
            "having no cluster (unclustered='drop')",
            ", which favours a clustering that gives up on hard rows",
        ),
        *left_out(
            counts.unlabelled * (options.unlabelled == "drop"),
            "having no label (unlabelled='drop')",
            ", which hides wrong merges with them. If whole classes were sampled for "
            "labelling, use estimate_from_sample",
        ),
        *left_out(
            small_class_rows,
            "being in a class under min_class_size",
            ", which hides wrong merges with them",
        ),
        *left_out(counts.invalid_features, "their features (invalid_features='drop')"),
    ]
    if same_column(options.cluster_col, options.label_col):
        found.append(
            f"Column {options.cluster_col!r} is scored against itself, so it cannot do badly. "
            "Name another column in cluster_col or label_col."
        )
    if counts.odd_clusters:
        found.append(
            f"Column {options.cluster_col!r} holds {' and '.join(map(repr, counts.odd_clusters))}"
            ", scored as a real cluster. If that means no cluster, name it in noise_label and "
            "set unclustered."
        )
    if counts.odd_labels:
        found.append(
            f"Column {options.label_col!r} holds {' and '.join(map(repr, counts.odd_labels))}, "
            "scored as a real class. If that means no label, make it null (in a CSV file, with "
            "--input-null or --truth-null) and set unlabelled."
        )
    return found


def nothing_left(counts: RowCounts, options: LabelOptions, small_class_rows: int = 0) -> InputError:
    causes = {
        f"no cluster in {options.cluster_col!r} (unclustered)": counts.unclustered,
        f"no label in {options.label_col!r} (unlabelled)": counts.unlabelled,
        f"weight 0 in {options.weight_col!r}": counts.zero_weight,
        "invalid features": counts.invalid_features,
        "a class under min_class_size": small_class_rows,
    }
    listed = "; ".join(f"{rows_phrase(n)} with {cause}" for cause, n in causes.items() if n)
    return InputError(f"No row of {counts.rows:,} is left to score: {listed}.")


def count_scores(counts: RowCounts, options: LabelOptions) -> dict[str, Score]:
    values = {"n_rows": counts.rows, "n_unclustered": counts.unclustered}
    if options.label_col is not None:
        values["n_unlabelled"] = counts.unlabelled
    if options.weight_col is not None:
        values["n_zero_weight"] = counts.zero_weight
    return {name: Score(value) for name, value in values.items()}


@computes
def noise_share(state: Any) -> float:
    """Read the counts of either state, with labels or with features."""
    return state.counts.unclustered / state.counts.rows
