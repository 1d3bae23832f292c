"""The entry to the scores with labels, with a class for each kind of input.

`Evaluation` makes one of these from the rows and the options. `Labels` is the ordinary kind.
`SampledLabels` is for a truth that covers only a sample of the classes, and `Memberships` is for
items in several clusters. Out go scores by name, from `scores.label_scores`, and lazy tables, from
`breakdowns`. Both go back to `Evaluation`, and from there to `runs` to be stored.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Mapping
from functools import cached_property
from typing import Any, NoReturn

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_clustereval.definitions import FUNCTIONS, METRICS, is_count
from spark_clustereval.errors import InputError
from spark_clustereval.inputs.columns import count_if, find
from spark_clustereval.inputs.missing_ids import cluster_field, label_field
from spark_clustereval.inputs.population import among
from spark_clustereval.inputs.truth import Matched
from spark_clustereval.labels import breakdowns  # noqa: F401
from spark_clustereval.labels.bcubed import f1_sql
from spark_clustereval.labels.breakdowns.bcubed_tables import slices_with_noise
from spark_clustereval.labels.overlapping.set_scores import score_sets
from spark_clustereval.labels.overlapping.sets import cluster_sets
from spark_clustereval.labels.overlapping.soft import soft_scores
from spark_clustereval.labels.sampled_truth import ClassSample
from spark_clustereval.labels.scores import label_scores
from spark_clustereval.labels.state import LabelState
from spark_clustereval.options import (
    BreakdownOptions,
    KindOptions,
    LabelOptions,
)
from spark_clustereval.results.discounts import discount_of_change, discounted
from spark_clustereval.results.scores import (
    ROW_SCHEMA,
    Score,
    Scores,
    entries_of,
    metric_rows,
    with_noise_share,
)
from spark_clustereval.spark.staging import Staging


class Labels(LabelState):
    """The scores and tables of items that each have one cluster and at most one label."""

    def __init__(
        self,
        join: Callable[[], Matched],
        options: LabelOptions,
        kind: KindOptions,
        staging: Staging | None = None,
    ) -> None:
        super().__init__(join, options, staging)
        self.kind = kind

    def of_rows(self, matched: Matched, **changes: Any) -> Labels:
        """Return an object of this class for the rows in `matched`, with these options changed."""
        return type(self)(lambda: matched, self.caller_options.replace(**changes), self.kind)

    def scores(self, wanted: Collection[str]) -> dict[str, Score]:
        """Return the wanted metrics and the counts of rows.

        Unless `unclustered` is set, a score that rows without a cluster would flatter also carries
        a `discount`, by which gates (required limits on a metric) allow for those rows.
        """
        return discounted(label_scores(self, wanted), self.options)

    def breakdown(self, name: str, options: BreakdownOptions) -> DataFrame:
        """Return the table of this name, such as "per_class", from the package `breakdowns`."""
        return FUNCTIONS[name](self, options)

    def slice_metrics(self, options: BreakdownOptions) -> DataFrame:
        """Return a row for each slice and metric, with the columns of `Scores.to_df`."""
        columns = {f"bcubed_{name}": name for name in ("precision", "recall", "f1")}
        columns["total_weight" if self.options.weight_col else "n_rows"] = "size"
        noise = "noise_weight" if self.options.weight_col else "n_unclustered"
        if self.options.unclustered is None:
            # Gates discount a slice's precision by its noise.
            columns[noise] = "noise"
        pairs = (
            F.struct(F.lit(metric).alias("metric"), F.col(column).cast("double").alias("value"))
            for metric, column in columns.items()
        )
        long = slices_with_noise(self, options).select("slice", F.inline(F.array(*pairs)))
        long = long.where(f"metric != '{noise}' OR value > 0")
        why = "undefined: no row of the slice has a cluster, or none a label"
        return long.withColumns({"method": F.lit("exact"), "note": F.when(F.isnull("value"), why)})


class SampledLabels(Labels):
    """Only a sample of the classes is labelled, so the scores of the whole table are estimates."""

    @cached_property
    def matched(self) -> Matched:
        """The rows with their labels, restricted to the `population` if one is given."""
        matched = self.join()
        population = self.kind.population
        ids = self.caller_options.id_col
        if population is None:
            return matched
        assert ids is not None, "check_kind requires ids with a population."
        return matched._replace(df=among(matched.df, ids, population, ids, "population"))

    @cached_property
    def sample(self) -> ClassSample:
        kind = self.kind.replace(draws_col=self.matched.column(self.kind.draws_col))
        with self.matched.explaining_gaps():
            return ClassSample(self.matched.df, self.options, kind)

    def scores(self, wanted: Collection[str]) -> dict[str, Score]:
        _, classes = self.sample.classes_of(self.options.cluster_col)
        scores = self.sample.scores(classes) | self.matched.counts
        return discounted(with_noise_share(scores), self.options)

    def breakdown(self, name: str, options: BreakdownOptions) -> DataFrame:
        """Return the table of this name, with only the values that the labelled rows support."""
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
        df = self.matched.df
        rows = [
            (value, *row)
            for value, scores in self.sample.slices(options.slice_col).items()
            for row in metric_rows(Scores(scores))
        ]
        estimates = df.sparkSession.createDataFrame(rows, f"slice string, {ROW_SCHEMA}")
        slices = find(df, options.slice_col, "slice_col").column.cast("string").alias("slice")
        is_noise = cluster_field(df, self.options).column.isNull()
        is_noise &= F.lit(self.options.unclustered is None)
        sizes = (
            df.groupBy(slices)
            .agg(F.count("*").alias("size"), count_if(is_noise).alias("noise"))
            .selectExpr("slice", "stack(2, 'n_rows', size, 'n_unclustered', noise) AS (metric, n)")
            .where("n > 0")
            .selectExpr("slice", "metric", "double(n) AS value", "'exact' AS method")
        )
        return estimates.unionByName(sizes, allowMissingColumns=True)

    def _per_slice(self, options: BreakdownOptions) -> DataFrame:
        """Return the estimates of `slice_metrics` with a row for each slice."""

        def of(metric: str, column: str) -> str:
            return f"max(IF(metric = '{metric}', {column}, NULL))"

        columns = [f"{of('n_rows', 'value')} AS size"]
        for name in ("precision", "recall", "f1"):
            columns.append(f"{of(f'bcubed_{name}', 'value')} AS {name}")
        columns += [f"{of('bcubed_f1', end)} AS f1_{end}" for end in ("ci_low", "ci_high")]
        return self.slice_metrics(options).groupBy("slice").agg(*map(F.expr, columns))

    def changes(self, baseline_col: str) -> dict[str, Score]:
        """Estimate each score's change from the clusters in `baseline_col`.

        The result also has the counts that concern the labels, such as `n_classes`.
        """
        changes = self.sample.changes(baseline_col)
        if self.options.unclustered is None and changes["n_unclustered"].value:
            # A discount needs each run's own estimate, which the paired change does not give.
            earlier = self.of_rows(self.matched, cluster_col=baseline_col)
            unpaired = score_changes(earlier.scores(METRICS), self.scores(METRICS))
            for name in changes.keys() & unpaired.keys():
                changes[name] = changes[name]._replace(discount=unpaired[name].discount)
        estimates = {name: change for name, change in changes.items() if not is_count(name)}
        return estimates | _label_counts(changes)


class Memberships(Labels):
    """The scores of items that may be in several clusters.

    The clusters are soft, with a degree of membership in each, or overlapping, with a set of
    clusters and a set of labels for each item.
    """

    def scores(self, wanted: Collection[str]) -> dict[str, Score]:
        df = self.matched.df
        options = self.options
        with self.matched.explaining_gaps():
            if self.kind.overlapping:
                scores = score_sets(df, options, cluster_sets(df, options))
            else:
                scores = soft_scores(df, options, self.kind.threshold)
        return discounted(with_noise_share(entries_of(scores)) | self.matched.counts, options)

    def require_one_cluster_an_item(self) -> NoReturn:
        refuse_memberships()


def refuse_memberships() -> NoReturn:
    """Raise the error for a question that has no answer where an item has several clusters."""
    raise InputError(
        "Soft and overlapping clusters have scores and a report. Tables, plots and comparisons "
        "need one cluster for each item."
    )


def score_changes(before: Mapping[str, Score], after: Mapping[str, Score]) -> dict[str, Score]:
    """Return `after` less `before` for each score, as `<name>_change`.

    The counts in `after` that concern the labels, such as `n_classes`, are included as they are.
    """
    changes = _label_counts(after)
    for name, score in after.items():
        # The trivial score belongs to the labels, and says nothing about either run.
        if not is_count(name) and name != "bcubed_f1_trivial":
            # A change is undefined if either score is, and that one's note says why.
            change = before[name] if math.isnan(before[name].value) else score
            cautions = tuple(dict.fromkeys((*before[name].cautions, *score.cautions)))
            changes[f"{name}_change"] = change._replace(
                value=score.value - before[name].value,
                cautions=cautions,
                discount=discount_of_change(before[name], score),
            )
    return changes


def _label_counts(scores: Mapping[str, Score]) -> dict[str, Score]:
    return {
        name: score
        for name, score in scores.items()
        if is_count(name) and METRICS[name].needs == "labels"
    }
