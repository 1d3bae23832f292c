"""An `Evaluation` whose breakdowns and report go into a job's run."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_clustereval.app import flags
from spark_clustereval.app.inputs import Inputs
from spark_clustereval.app.log import phase
from spark_clustereval.app.run import Run
from spark_clustereval.descriptions.table import described_fields
from spark_clustereval.evaluation import Evaluation
from spark_clustereval.inputs.columns import find, names_in
from spark_clustereval.inputs.staging import Staging
from spark_clustereval.inputs.truth import Matched
from spark_clustereval.options import BreakdownOptions
from spark_clustereval.registry import BREAKDOWNS
from spark_clustereval.results.stability import stability_scores
from spark_clustereval.scores import with_entries


class JobEvaluation(Evaluation):
    """Evaluates one clustering for a job, and adds the results to the job's run.

    It stages beside the run's output, and uses the truth that the job has already joined.
    """

    def __init__(self, run: Run, inputs: Inputs, cluster_col: str) -> None:
        self._run, self._inputs = run, inputs
        self._descriptions: DataFrame | None = None
        labels = flags.label_options(run.options, cluster_col)
        if run.options.design:
            # The unlabelled rows are other classes' items: they count in the clusters' sizes.
            labels = replace(labels, unlabelled="no_credit")
        super().__init__(
            inputs.df,
            truth=inputs.truth,
            metrics=run.options.metrics,
            **dict(labels.items()),
            **dict(flags.silhouette_options(run.options).items()),
        )

    def _staging_at(self, place: object) -> Staging:
        # The run cleans up, once its lazy tables are written.
        return self._run.store.staging

    def _match(self, truth: DataFrame | None) -> Matched:
        return self._inputs.labelled

    def add_to_run(self) -> None:
        """Give the run the scores, and the slices, tables and report that its options ask for."""
        run, name = self._run, self._options.cluster_col
        tables = [table for table in dict.fromkeys(run.planned_tables) if table in BREAKDOWNS]
        options = BreakdownOptions.of(vars(run.options))
        if "describe_clusters" in tables:
            described_fields(self._df, self._options, options)
        if run.wants_report:
            self._work_ahead()
        elif any(BREAKDOWNS[table].needs == "labels" for table in tables):
            self._labels.cells  # noqa: B018
        scores = self.scores()
        if options.stability_cols:
            with phase(f"Comparing {name} with the other runs"):
                stability = self.stability(cluster_cols=options.stability_cols)
            scores = with_entries(scores, stability_scores(stability))
            run.add_table("stability", stability.clusters, clustering=name)
        run.add_scores(scores, name)
        if options.slice_col:
            self._add_slices(options)
        for table in tables:
            with phase(f"Preparing {table} of {name}"):
                found = self._breakdown(
                    table, replace(options, row_columns=self._row_columns(table))
                )
                run.add_table(table, found, clustering=name)
        if run.wants_report:
            with phase(f"Reporting on {name}"):
                run.sections.append(self._section(options))

    def _breakdown(self, name: str, options: BreakdownOptions) -> DataFrame:
        if name != "describe_clusters" or not self._run.wants_report:
            return super()._breakdown(name, options)
        # The stored table and the report's cards read one result.
        if self._descriptions is None:
            self._descriptions = self._run.store.staging.put(super()._breakdown(name, options))
        return self._descriptions

    def _row_columns(self, table: str) -> Sequence[Column]:
        """Return the stored columns that describe an input row, for a table that has such rows."""
        if not BREAKDOWNS[table].per_row:
            return ()
        df, options = self._df, replace(self._options, label_col=None)
        if BREAKDOWNS[table].needs == "labels":
            df, options = self._labels.matched.df, self._labels.options
        named = {
            "cluster": options.cluster_col,
            "label": options.label_col,
            "weight": options.weight_col,
        }
        columns = [find(df, c, f"{key}_col").column.alias(key) for key, c in named.items() if c]
        ids = [find(df, c, "id_col").column.alias(c) for c in names_in(options.id_col)]
        if ids:
            columns.append((F.struct(*ids) if ids[1:] else ids[0]).alias("id"))
        names = dict.fromkeys(names_in(self._run.options.show_cols))
        if shown := [find(df, name, "--show-cols").column.alias(name) for name in names]:
            columns.append(F.struct(*shown).alias("row"))
        return columns

    def _add_slices(self, options: BreakdownOptions) -> None:
        size = "total_weight" if self._options.weight_col else "n_rows"
        columns = {f"bcubed_{name}": name for name in ("precision", "recall", "f1")} | {
            size: "size"
        }
        pairs = (
            F.struct(F.lit(metric).alias("metric"), F.col(column).cast("double").alias("value"))
            for metric, column in columns.items()
        )
        long = self._breakdown("per_slice", options).select("slice", F.inline(F.array(*pairs)))
        why = "undefined: no row of the slice has a cluster, or none a label"
        self._run.add_table(
            "metrics",
            long.withColumn("note", F.when(F.isnull("value"), why)),
            clustering=self._options.cluster_col,
            slice_col=options.slice_col,
            method="exact",
        )
