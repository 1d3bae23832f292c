"""A job's evaluation of a table in which only sampled classes are labelled."""

from __future__ import annotations

from functools import cached_property

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_clustereval.app.job_evaluation import JobEvaluation
from spark_clustereval.inputs.columns import find
from spark_clustereval.labels.bcubed import f1_sql
from spark_clustereval.labels.sampled_truth import ClassSample
from spark_clustereval.options import BreakdownOptions, VariantOptions
from spark_clustereval.scores import ROW_SCHEMA, Scores, metric_rows, with_entries


class SampleEvaluation(JobEvaluation):
    """Estimates the scores and the slices, and keeps to what is known in the tables."""

    @cached_property
    def _sample(self) -> ClassSample:
        matched, options = self._inputs.labelled, self._run.options
        variant = VariantOptions(design=options.design, draws_col=matched.column(options.draws_col))
        with matched.explaining_gaps():
            return ClassSample(matched.df, self._labels.options, variant)

    @cached_property
    def _scores(self) -> Scores:
        classes = self._sample.classes_of(self._options.cluster_col)[1]
        return with_entries(Scores(self._sample.scores(classes)), self._inputs.labelled.counts)

    def _breakdown(self, name: str, options: BreakdownOptions) -> DataFrame:
        table = super()._breakdown(name, options)
        if name == "per_item":
            return table.withColumn(
                "bcubed_precision", F.expr("IF(label IS NULL, NULL, bcubed_precision)")
            )
        if name != "per_cluster":
            return table
        cells = self._labels.cells.frame.where("in_cluster AND in_class")
        known = cells.groupBy(F.col("cluster").alias("known")).agg(F.sum("mass").alias("labelled"))
        means = {side: F.expr(f"{side} * size / labelled") for side in ("precision", "recall")}
        table = table.join(known, F.expr("cluster <=> known")).withColumns(means)
        table = table.withColumn("f1", F.expr(f1_sql("precision", "recall")))
        return table.drop("lost_precision", "lost_precision_share")

    def _add_slices(self, options: BreakdownOptions) -> None:
        column = str(options.slice_col)
        found = self._sample.slices(column)
        rows = [(value, *row) for value, each in found.items() for row in metric_rows(Scores(each))]
        estimates = self._run.spark.createDataFrame(rows, f"slice string, {ROW_SCHEMA}")
        slices = find(self._inputs.labelled.df, column, "slice_col").column.cast("string")
        sizes = self._inputs.labelled.df.groupBy(slices.alias("slice")).count()
        sizes = sizes.selectExpr(
            "slice", "'n_rows' AS metric", "count AS value", "'exact' AS method"
        )
        for table in (estimates, sizes):
            self._run.add_table(
                "metrics", table, clustering=self._options.cluster_col, slice_col=column
            )
