"""What happens to rows without a cluster, a label or a usable weight."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields
from numbers import Real
from typing import Any, Literal, NamedTuple, get_args

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_clustereval.errors import (
    InputError,
    MissingIdError,
    require_choice,
    rows_phrase,
    share_phrase,
)
from spark_clustereval.frames.columns import (
    NoiseLabel,
    count_if,
    id_field,
    same_column,
    weight_column,
)
from spark_clustereval.frames.placeholders import placeholder_code, placeholders_of
from spark_clustereval.scores import Score

Unclustered = Literal["error", "singletons", "one_cluster", "drop", "no_credit"]
Unlabelled = Literal["error", "singletons", "drop", "no_credit"]


class RowCounts(NamedTuple):
    rows: int
    unclustered: int = 0
    unlabelled: int = 0
    bad_weight: int = 0
    zero_weight: int = 0
    invalid_features: int = 0
    # The ids that were scored as real groups, though they look as if they meant "none".
    odd_clusters: tuple[str, ...] = ()
    odd_labels: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Rows:
    """The columns that describe an item, and the policies for rows that lack one."""

    cluster_col: str
    label_col: str | None = None
    weight_col: str | None = None
    noise_label: NoiseLabel = None
    unclustered: Unclustered = "error"
    unlabelled: Unlabelled = "error"
    min_class_size: float = 1

    @classmethod
    def of(cls, arguments: Mapping[str, Any]) -> Rows:
        """From those of a function's arguments, or a job's options, that describe rows."""
        return cls(**{f.name: arguments[f.name] for f in fields(cls) if f.name in arguments})

    def __post_init__(self) -> None:
        require_choice("unclustered", self.unclustered, get_args(Unclustered))
        require_choice("unlabelled", self.unlabelled, get_args(Unlabelled))
        if not isinstance(self.min_class_size, Real) or not self.min_class_size >= 1:
            raise InputError(f"min_class_size must be at least 1; got {self.min_class_size!r}.")

    @property
    def has_singletons(self) -> bool:
        return "singletons" in (self.unclustered, self.unlabelled)

    def cluster(self, df: DataFrame) -> Column:
        return id_field(df, self.cluster_col, "cluster_col", self.noise_label).column

    def label(self, df: DataFrame) -> Column:
        if self.label_col is None:
            raise InputError("label_col must be a column name; got None.")
        return id_field(df, self.label_col, "label_col").column

    def weight(self, df: DataFrame) -> Column:
        return weight_column(df, self.weight_col)

    def check_before_lazy_work(self, df: DataFrame) -> None:
        """A lazy result could fail only with a task's stack trace, so one scan looks first."""
        self.label(df)
        self.check(self.count(df))

    def count(self, df: DataFrame) -> RowCounts:
        weight = self.weight(df)
        unlabelled = F.lit(False) if self.label_col is None else self.label(df).isNull()
        flags = [F.lit(True), self.cluster(df).isNull(), unlabelled, weight.isNull(), weight == 0]
        ids = [self.cluster(df), F.lit(0) if self.label_col is None else self.label(df)]
        kinds = (field.dataType for field in df.select(*ids).schema)
        codes = (F.collect_set(placeholder_code(*each)) for each in zip(ids, kinds, strict=True))
        *tally, clusters, labels = df.agg(*map(count_if, flags), *codes).collect()[0]
        odd = {"odd_clusters": placeholders_of(clusters), "odd_labels": placeholders_of(labels)}
        return RowCounts(*tally)._replace(**odd)  # type: ignore[arg-type]

    def check(self, counts: RowCounts) -> None:
        if not counts.rows:
            raise InputError(f"The table is empty: column {self.cluster_col!r} has 0 rows.")
        if counts.bad_weight:
            raise InputError(
                f"Column {self.weight_col!r} has a negative, missing or infinite weight in "
                f"{rows_phrase(counts.bad_weight)}. Correct or filter them, or omit weight_col."
            )
        if counts.unclustered and self.unclustered == "error":
            raise MissingIdError(
                f"Column {self.cluster_col!r} gives no cluster to {rows_phrase(counts.unclustered)}"
                f" of {counts.rows:,}. Set unclustered to 'singletons', 'one_cluster', 'drop' or "
                "'no_credit'.",
                "unclustered",
            )
        if counts.unlabelled and self.unlabelled == "error":
            raise MissingIdError(
                f"Column {self.label_col!r} gives no label to {rows_phrase(counts.unlabelled)} of "
                f"{counts.rows:,}. Set unlabelled to 'drop' or 'no_credit', or to 'singletons' if "
                "the labels list only the duplicates. Dropping hides wrong merges with unlabelled "
                "rows: if whole classes were sampled for labelling, use estimate_from_sample.",
                "unlabelled",
            )

    def cautions(self, counts: RowCounts, small_class_rows: int = 0) -> list[str]:
        """Say in sentences what a reader must know about the rows before trusting a score."""

        def left_out(count: int, cause: str, effect: str = "") -> list[str]:
            share = f"{share_phrase(count, counts.rows)} of the rows ({count:,} of {counts.rows:,})"
            return [f"{share} were left out for {cause}{effect}."] if count else []

        found = [
            *left_out(
                counts.unclustered * (self.unclustered == "drop"),
                "having no cluster (unclustered='drop')",
                ", which favours a clustering that gives up on hard rows",
            ),
            *left_out(
                counts.unlabelled * (self.unlabelled == "drop"),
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
        if same_column(self.cluster_col, self.label_col):
            found.append(
                f"Column {self.cluster_col!r} is scored against itself, so it cannot do badly. "
                "Name another column in cluster_col or label_col."
            )
        if counts.odd_clusters:
            found.append(
                f"Column {self.cluster_col!r} holds {' and '.join(map(repr, counts.odd_clusters))}"
                ", scored as a real cluster. If that means no cluster, name it in noise_label and "
                "set unclustered."
            )
        if counts.odd_labels:
            found.append(
                f"Column {self.label_col!r} holds {' and '.join(map(repr, counts.odd_labels))}, "
                "scored as a real class. If that means no label, make it null (in a CSV file, with "
                "--input-null or --truth-null) and set unlabelled."
            )
        return found

    def nothing_left(self, counts: RowCounts, small_class_rows: int = 0) -> InputError:
        causes = {
            f"no cluster in {self.cluster_col!r} (unclustered)": counts.unclustered,
            f"no label in {self.label_col!r} (unlabelled)": counts.unlabelled,
            f"weight 0 in {self.weight_col!r}": counts.zero_weight,
            "invalid features": counts.invalid_features,
            "a class under min_class_size": small_class_rows,
        }
        listed = "; ".join(f"{rows_phrase(n)} with {cause}" for cause, n in causes.items() if n)
        return InputError(f"No row of {counts.rows:,} is left to score: {listed}.")

    def count_scores(self, counts: RowCounts) -> dict[str, Score]:
        values = {"n_rows": counts.rows, "n_unclustered": counts.unclustered}
        if self.label_col is not None:
            values["n_unlabelled"] = counts.unlabelled
        if self.weight_col is not None:
            values["n_zero_weight"] = counts.zero_weight
        return {name: Score(value) for name, value in values.items()}
