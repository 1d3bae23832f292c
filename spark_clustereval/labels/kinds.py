"""The label state for each kind of truth: complete, sampled, or with several groups an item."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Mapping
from functools import cache, cached_property
from typing import Any, NoReturn

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_clustereval.declaring import declared_in
from spark_clustereval.errors import InputError
from spark_clustereval.inputs.columns import find
from spark_clustereval.inputs.missing_ids import label_field
from spark_clustereval.inputs.truth import Matched, match_truth
from spark_clustereval.labels import breakdowns  # noqa: F401
from spark_clustereval.labels.bcubed import f1_sql
from spark_clustereval.labels.overlapping.gathering import one_row_an_item
from spark_clustereval.labels.overlapping.sets import overlapping_scores
from spark_clustereval.labels.overlapping.soft import soft_scores
from spark_clustereval.labels.sampled_truth import ClassSample
from spark_clustereval.labels.scores import label_scores, scores_of_table
from spark_clustereval.labels.state import LabelState
from spark_clustereval.options import (
    OPTIONS,
    BreakdownOptions,
    ClusterArguments,
    DesignArguments,
    EvaluationArguments,
    KindOptions,
    LabelOptions,
    TruthArguments,
    recordable,
)
from spark_clustereval.registry import FUNCTIONS, METRICS, is_count
from spark_clustereval.results.scores import (
    ROW_SCHEMA,
    Score,
    Scores,
    entries_of,
    metric_rows,
)
from spark_clustereval.spark.staging import Staging

_OF_EVERY_KIND = (*declared_in(ClusterArguments, TruthArguments), "seed", "progress", "staging")
# The option that selects each kind, and the options that this kind honours.
KIND_OPTIONS = {
    "design": {*_OF_EVERY_KIND, *declared_in(DesignArguments)},
    "membership_col": {*_OF_EVERY_KIND, "membership_col", "threshold", "weight_col", "beta"},
    "overlapping": {*_OF_EVERY_KIND, "overlapping", "weight_col", "beta"},
}


class Labels(LabelState):
    """Every item has one cluster, and one label if there are labels. The other kinds extend it."""

    def __init__(
        self,
        join: Callable[[], Matched],
        options: LabelOptions,
        kind: KindOptions,
        staging: Staging | None = None,
    ) -> None:
        super().__init__(join, options, staging)
        self.kind = kind

    def of_rows(self, matched: Matched) -> Labels:
        """Return a state of the same kind for other rows, which have their labels."""
        return type(self)(lambda: matched, self.given, self.kind)

    def scores(self, wanted: Collection[str]) -> dict[str, Score]:
        return label_scores(self, wanted)

    def breakdown(self, name: str, options: BreakdownOptions) -> DataFrame:
        return FUNCTIONS[name](self, options)

    def slice_metrics(self, options: BreakdownOptions) -> DataFrame:
        """Return a row for each slice and metric, with the columns of `Scores.to_df`."""
        columns = {f"bcubed_{name}": name for name in ("precision", "recall", "f1")}
        columns["total_weight" if self.options.weight_col else "n_rows"] = "size"
        pairs = (
            F.struct(F.lit(metric).alias("metric"), F.col(column).cast("double").alias("value"))
            for metric, column in columns.items()
        )
        long = self.breakdown("per_slice", options).select("slice", F.inline(F.array(*pairs)))
        why = "undefined: no row of the slice has a cluster, or none a label"
        return long.withColumns({"method": F.lit("exact"), "note": F.when(F.isnull("value"), why)})

    def changes(self, baseline_col: str, wanted: Collection[str]) -> dict[str, Score]:
        """Return each score's change from the clusters in another column, and the counts."""
        before, after = (
            scores_of_table(self.matched.df, self.options.replace(cluster_col=name), wanted)
            for name in (baseline_col, self.options.cluster_col)
        )
        found = _label_counts(after)
        for name, score in after.items():
            if not is_count(name):
                # A change is undefined if either score is, and that one's note says why.
                change = before[name] if math.isnan(before[name].value) else score
                cautions = tuple(dict.fromkeys((*before[name].cautions, *score.cautions)))
                found[f"{name}_change"] = change._replace(
                    value=score.value - before[name].value, cautions=cautions
                )
        return found


class SampledLabels(Labels):
    """Only a sample of the classes is labelled, so the scores of the whole table are estimates."""

    @cached_property
    def sample(self) -> ClassSample:
        kind = self.kind.replace(draws_col=self.matched.column(self.kind.draws_col))
        with self.matched.explaining_gaps():
            return ClassSample(self.matched.df, self.options, kind)

    def scores(self, wanted: Collection[str]) -> dict[str, Score]:
        classes = self.sample.classes_of(self.options.cluster_col)[1]
        return self.sample.scores(classes) | self.matched.counts

    def breakdown(self, name: str, options: BreakdownOptions) -> DataFrame:
        """Keep to what the labelled rows show."""
        if name == "merge_candidates":
            raise InputError(
                "merge_candidates does not go with design: what a merge does to the unlabelled "
                "rows is not known."
            )
        if name == "per_slice":
            return self._per_slice(options)
        table = super().breakdown(name, options)
        if name == "per_item":
            label = "label" if options.row_columns else self.options.label_col
            known = label_field(table, self.options.replace(label_col=label)).column.isNotNull()
            return table.withColumn("bcubed_precision", F.when(known, F.col("bcubed_precision")))
        if name != "per_cluster":
            return table
        cells = self.cells.frame.where("in_cluster AND in_class")
        sizes = cells.groupBy(F.col("cluster").alias("known")).agg(F.sum("mass").alias("labelled"))
        means = {side: F.expr(f"{side} * size / labelled") for side in ("precision", "recall")}
        table = table.join(sizes, F.expr("cluster <=> known")).withColumns(means)
        table = table.withColumn("f1", F.expr(f1_sql("precision", "recall")))
        return table.drop("known", "labelled", "lost_precision", "lost_precision_share")

    def slice_metrics(self, options: BreakdownOptions) -> DataFrame:
        df, found = self.matched.df, self.sample.slices(options.slice_col)
        rows = [(value, *row) for value, each in found.items() for row in metric_rows(Scores(each))]
        estimates = df.sparkSession.createDataFrame(rows, f"slice string, {ROW_SCHEMA}")
        slices = find(df, options.slice_col, "slice_col").column.cast("string").alias("slice")
        counts = "slice", "'n_rows' AS metric", "double(count) AS value", "'exact' AS method"
        sizes = df.groupBy(slices).count().selectExpr(*counts)
        return estimates.unionByName(sizes, allowMissingColumns=True)

    def _per_slice(self, options: BreakdownOptions) -> DataFrame:
        def of(metric: str, column: str) -> str:
            return f"max(IF(metric = '{metric}', {column}, NULL))"

        columns = [f"{of('n_rows', 'value')} AS size"]
        columns += [f"{of(f'bcubed_{n}', 'value')} AS {n}" for n in ("precision", "recall", "f1")]
        columns += [f"{of('bcubed_f1', end)} AS f1_{end}" for end in ("ci_low", "ci_high")]
        return self.slice_metrics(options).groupBy("slice").agg(*map(F.expr, columns))

    def changes(self, baseline_col: str, wanted: Collection[str]) -> dict[str, Score]:
        found = self.sample.changes(baseline_col)
        return {name: each for name, each in found.items() if not is_count(name)} | _label_counts(
            found
        )


class Memberships(Labels):
    """An item may be in several clusters: by degrees, or as a set, beside a set of labels."""

    def scores(self, wanted: Collection[str]) -> dict[str, Score]:
        df, options = self.matched.df, self.options
        with self.matched.explaining_gaps():
            if self.kind.overlapping:
                return entries_of(overlapping_scores(df, options)) | self.matched.counts
            return entries_of(soft_scores(df, options, self.kind.threshold)) | self.matched.counts

    def require_one_cluster_an_item(self) -> NoReturn:
        raise InputError(
            "Soft and overlapping clusters have scores and a report. Tables, plots and "
            "comparisons need one cluster for each item."
        )


def label_state(
    df: DataFrame, options: Mapping[str, Any], staging: Staging | None = None
) -> Labels:
    """Choose the state for the kind of truth that an evaluation's options describe."""
    check_kind(options)
    labels, kind, truth = LabelOptions.of(options), KindOptions.of(options), options["truth"]
    if kind.membership_col is not None:
        labels = labels.replace(cluster_col=kind.membership_col)

    @cache
    def join() -> Matched:
        rows, known = one_row_an_item(df, truth, labels) if kind.overlapping else (df, truth)
        return match_truth(rows, known, labels, kind.draws_col)

    if kind.design is not None:
        # The unlabelled rows are other classes' items, so they count in their clusters' sizes.
        return SampledLabels(join, labels.replace(unlabelled="no_credit"), kind, staging)
    several = kind.overlapping or kind.membership_col is not None
    return (Memberships if several else Labels)(join, labels, kind, staging)


def check_kind(options: Mapping[str, Any]) -> None:
    """Refuse the options that the kind of truth does not honour. It reads no row."""
    kind = KindOptions.of(options)
    if kind.threshold is not None and kind.membership_col is None:
        raise InputError("threshold needs membership_col.")
    if kind.draws_col is not None and kind.design != "by_size":
        raise InputError("draws_col needs design='by_size'.")
    chosen = next((name for name in KIND_OPTIONS if getattr(kind, name)), None)
    if chosen is None:
        return
    if options.get("label_col") is None:
        raise InputError(f"{chosen} needs label_col.")
    given = recordable(options)
    for name in declared_in(EvaluationArguments).keys() & given.keys() - KIND_OPTIONS[chosen]:
        # A function that returns a table asks for no metrics.
        if given[name] not in (OPTIONS[name].default, []):
            raise InputError(f"{name} does not go with {chosen}.")
    if kind.design and options.get("unlabelled") == "singletons":
        raise InputError(
            "unlabelled='singletons' does not go with design: it says that the labels are "
            "complete, and design that they are a sample. Leave one of them out."
        )
    if kind.design and options.get("unclustered") == "no_credit":
        raise InputError(
            "unclustered='no_credit' does not go with design. Set unclustered to 'singletons', "
            "'one_cluster' or 'drop'."
        )


def _label_counts(scores: Mapping[str, Score]) -> dict[str, Score]:
    return {n: each for n, each in scores.items() if is_count(n) and METRICS[n].needs == "labels"}
