"""What happens to rows without a cluster, a label or a usable weight.

`ItemColumns.of` takes a table and the options, and returns its cluster, label and weight columns
for `labels.cells` to count. The counts come back here as `RowCounts`. `check_rows` then raises for
rows that the options `unclustered` and `unlabelled` (the policies) do not allow, and `row_cautions`
describes the rows that were left out.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.definitions import computes
from spark_clustereval.errors import InputError, MissingIdError, option_text, percent, rows_phrase
from spark_clustereval.inputs.columns import Field, count_if, find, same_column, weight_column
from spark_clustereval.inputs.groups import group_columns, group_name
from spark_clustereval.inputs.missing_ids import (
    Sign,
    cluster_field,
    label_field,
    require_clear_clusters,
    require_clear_labels,
    row_signs,
    split_signs,
)
from spark_clustereval.inputs.spelling import (
    checks_group_spelling,
    checks_spelling,
    lookalikes,
    refuse_lookalikes,
    require_one_spelling,
    with_sampled_groups,
    with_sampled_spelling,
)
from spark_clustereval.options import LabelOptions
from spark_clustereval.results.scores import Score

DROPPING_NOISE = "which favours a clustering that gives up on hard rows"


class RowCounts(NamedTuple):
    """Holds the number of rows, and how many lack a cluster, a label, a usable weight and so on."""

    rows: int
    unclustered: int = 0
    unlabelled: int = 0
    bad_weight: int = 0
    zero_weight: int = 0
    invalid_features: int = 0
    # The bits of `Sign` that the two columns showed, and two labels that look alike.
    cluster_signs: int = 0
    label_signs: int = 0
    lookalikes: tuple[str, str] | None = None
    # The weight of the rows that the passes over the features left out for having no cluster.
    unclustered_weight: float = 0.0
    # The rows that `group_col` gives no group.
    ungrouped: int = 0

    def with_signs(
        self, signs: int | None, labels: Iterable[str] = (), by_group: bool = False
    ) -> RowCounts:
        """Return these counts with the kinds of id that a scan saw, and any look-alike labels.

        `signs` is the `bit_or` of `missing_ids.row_signs`. `labels` are the labels that were
        sampled for the check of spelling, and `by_group` says that each begins with its group's
        hash.
        """
        clusters, classes = split_signs(signs)
        return self._replace(
            cluster_signs=clusters, label_signs=classes, lookalikes=lookalikes(labels, by_group)
        )


class ItemColumns(NamedTuple):
    """Holds each row's cluster, label and weight. "No cluster" and "no label" are null here."""

    cluster: Field
    # None if the options name no labels.
    label: Field | None
    weight: Column

    @classmethod
    def of(cls, df: DataFrame, options: LabelOptions) -> ItemColumns:
        return cls(
            cluster_field(df, options),
            None if options.label_col is None else label_field(df, options),
            weight_column(df, options.weight_col),
        )


def count_rows(df: DataFrame, options: LabelOptions, signs: Column | None = None) -> RowCounts:
    """Count in one scan all rows, and those that lack a cluster, label, group or usable weight.

    Raise if two groups differ only in spelling. If the caller has already turned "no cluster" and
    "no label" into null, it passes the `missing_ids.row_signs` of the original ids as `signs`.
    """
    cluster, label, weight = ItemColumns.of(df, options)
    # Without labels, a constant stands in.
    if label is None:
        label = Field("", F.lit(0), T.IntegerType())
    items = df.select(
        cluster.column.alias("cluster"),
        label.column.alias("label"),
        weight.alias("weight"),
        (row_signs(df, options) if signs is None else signs).alias("signs"),
        *(column.alias(name) for name, column in group_columns(df, options).items()),
    )
    flags = ["true", "cluster IS NULL", "label IS NULL", "weight IS NULL", "weight = 0"]
    flags.append("group_id IS NULL" if options.is_grouped else "false")
    names = [f"n{place}" for place in range(len(flags))]
    totals = [f"count_if({flag}) AS {name}" for name, flag in zip(names, flags, strict=True)]
    totals.append("bit_or(signs) AS signs")
    sums = [f"coalesce(sum({name}), 0) AS {name}" for name in names]
    sums.append("bit_or(signs) AS signs")
    # Each check of spelling first reduces the rows to one for each class, or for each group.
    sampled_labels = "array()"
    sampled_groups = "array()"
    if checks_spelling(label.type, options):
        classes = items.groupBy(*options.group_keys, "label").agg(*map(F.expr, totals))
        items = with_sampled_spelling(classes, "label")
        totals = sums
        sampled_labels = "collect_list(spelling)"
    group = find(items, "group_id", "group_col") if options.is_grouped else None
    if group is not None and checks_group_spelling(group, options):
        groups = items.groupBy("group_id").agg(
            *map(F.expr, [*totals, f"{sampled_labels} AS labels"])
        )
        items = with_sampled_groups(groups, group)
        totals = sums
        sampled_labels = "flatten(collect_list(IF(size(labels) > 0, labels, NULL)))"
        sampled_groups = "collect_list(spelling)"
    summary = items.selectExpr(*totals, sampled_labels, sampled_groups)
    *counts, ungrouped, seen_signs, labels, spellings = summary.collect()[0]
    require_one_spelling(spellings, group_name(options))
    row_counts = RowCounts(*counts)._replace(ungrouped=ungrouped)
    return row_counts.with_signs(seen_signs, labels, options.is_grouped)


def count_rows_of_each(df: DataFrame, clusterings: Sequence[LabelOptions]) -> list[RowCounts]:
    """Count the rows of several clusterings that have no labels and no groups, in one scan."""
    totals = []
    for options in clusterings:
        cluster, _, weight = ItemColumns.of(df, options)
        flags = F.lit(True), cluster.column.isNull(), F.lit(False), weight.isNull(), weight == 0
        totals.append(F.struct(*map(count_if, flags), F.bit_or(row_signs(df, options))))
    by_clustering = df.agg(*totals).collect()[0]
    return [RowCounts(*counts).with_signs(signs, [], False) for *counts, signs in by_clustering]


def check_rows(counts: RowCounts, options: LabelOptions) -> None:
    """Raise an InputError if the counts show rows that cannot be scored under these options.

    The causes are an empty table, a row without a group or a usable weight, an ambiguous id, a
    missing cluster or label that `unclustered` or `unlabelled` does not allow, and two labels that
    differ only in spelling.
    """
    if not counts.rows:
        raise InputError(f"The table is empty: column {options.cluster_col!r} has 0 rows.")
    if counts.ungrouped:
        raise InputError(
            f"Column {group_name(options)!r} ({option_text('group_col')}) is null, NaN or blank in "
            f"{rows_phrase(counts.ungrouped)}. Every row needs a group, so fill or filter them. "
            "Rows that only a separate truth has take their group from there."
        )
    if counts.bad_weight:
        raise InputError(
            f"Column {options.weight_col!r} has a negative, missing or infinite weight in "
            f"{rows_phrase(counts.bad_weight)}. Correct or filter them, or omit "
            f"{option_text('weight_col')}."
        )
    require_clear_clusters(counts.cluster_signs, options.cluster_col)
    require_clear_labels(counts.label_signs, str(options.label_col))
    missing = options.unclustered is None and counts.cluster_signs & Sign.MISSING
    if counts.unclustered and (missing or options.unclustered == "error"):
        which = ""
        if missing and counts.cluster_signs & Sign.NOISE:
            which = ", and some of those are not noise, but null, NaN or blank"
        raise MissingIdError(
            f"Column {options.cluster_col!r} gives no cluster to {rows_phrase(counts.unclustered)} "
            f"of {counts.rows:,}{which}. Set {option_text('unclustered')} to 'singletons' to count "
            "each as a cluster of its own, or to 'drop' to leave them out.",
            "unclustered",
        )
    if counts.unlabelled and options.unlabelled == "error":
        raise MissingIdError(
            f"Column {options.label_col!r} gives no label to {rows_phrase(counts.unlabelled)} of "
            f"{counts.rows:,}. Set {option_text('unlabelled')} to 'drop' or 'no_credit', or to "
            "'singletons' if the labels list only the duplicates. Dropping hides wrong merges with "
            "unlabelled rows: if whole classes were sampled for labelling, use "
            "estimate_from_sample.",
            "unlabelled",
        )
    if counts.lookalikes:
        raise refuse_lookalikes(counts.lookalikes, str(options.label_col))


def row_cautions(counts: RowCounts, options: LabelOptions, small_class_rows: int = 0) -> list[str]:
    """Return a warning for each cause of rows being left out, and for a column scored on itself."""

    def left_out(count: int, cause: str, effect: str = "") -> list[str]:
        if not count:
            return []
        share = f"{percent(count / counts.rows)} of the rows ({count:,} of {counts.rows:,})"
        return [f"{share.capitalize()} were left out for {cause}{effect}."]

    cautions = [
        *left_out(
            counts.unclustered if options.unclustered == "drop" else 0,
            "having no cluster (unclustered='drop')",
            f", {DROPPING_NOISE}",
        ),
        *left_out(
            counts.unlabelled if options.unlabelled == "drop" else 0,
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
        cautions.append(
            f"Column {options.cluster_col!r} is scored against itself, so it cannot do badly. "
            "Name another column in cluster_col or label_col."
        )
    return cautions


def nothing_left(counts: RowCounts, options: LabelOptions, small_class_rows: int = 0) -> InputError:
    """Return the error for a table whose rows were all left out, with the count for each cause."""
    causes = {
        f"no cluster in {options.cluster_col!r} (unclustered)": counts.unclustered,
        f"no label in {options.label_col!r} (unlabelled)": counts.unlabelled,
        f"weight 0 in {options.weight_col!r}": counts.zero_weight,
        "invalid features": counts.invalid_features,
        "a class under min_class_size": small_class_rows,
    }
    listed = "; ".join(
        f"{rows_phrase(count)} with {cause}" for cause, count in causes.items() if count
    )
    return InputError(f"No row of {counts.rows:,} is left to score: {listed}.")


def count_scores(counts: RowCounts, options: LabelOptions) -> dict[str, Score]:
    """Return the counts of rows, such as `n_rows`, as entries of a result."""
    values = {"n_rows": counts.rows, "n_unclustered": counts.unclustered}
    if options.label_col is not None:
        values["n_unlabelled"] = counts.unlabelled
    if options.weight_col is not None:
        values["n_zero_weight"] = counts.zero_weight
    return {name: Score(value) for name, value in values.items()}


@computes
def noise_share(state: Any) -> float:
    """Return the share of the rows that have no cluster.

    `state` is anything that holds `RowCounts` as `counts`.
    """
    return state.counts.unclustered / state.counts.rows
