"""The scores from features of each group, and of all groups together, from one pass."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection
from functools import cached_property, partial
from typing import Any

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_clustereval.definitions import (
    DISTANCES,
    FLATTERED_BY_NOISE,
    FUNCTIONS,
    GROUP_MEAN,
    METRICS,
    ONLY_BY_GROUP,
    SILHOUETTES,
    is_count,
)
from spark_clustereval.errors import InputError, option_text
from spark_clustereval.features.groups.pooling import totals_over_groups
from spark_clustereval.features.groups.table import GroupedFeatureTable
from spark_clustereval.features.limits import MAX_COMPARED_CLUSTERS
from spark_clustereval.features.scores import why_no_coordinates
from spark_clustereval.features.silhouette.estimates import with_interval
from spark_clustereval.inputs.group_table import GroupTable
from spark_clustereval.inputs.policies import (
    RowCounts,
    check_rows,
    count_scores,
    nothing_left,
    row_cautions,
)
from spark_clustereval.inputs.vectors import check_features
from spark_clustereval.options import MAX_AUTO_EXACT_ROWS
from spark_clustereval.results.cluster_sizes import clustered_share
from spark_clustereval.results.scores import FRACTIONAL, Score, cautioned
from spark_clustereval.spark.executors import Batches, explaining_missing_packages, map_batches
from spark_clustereval.spark.staging import Staging
from spark_clustereval.worker.groups.geometry import GroupCounts, GroupGeometry, GroupPlan
from spark_clustereval.worker.groups.score_columns import Groups, GroupScorer
from spark_clustereval.worker.passes.by_group import group_rows
from spark_clustereval.worker.sampling.intervals import Estimate


class GroupedFeatures:
    """Computes the `wanted` scores from features for a table that holds a clustering per group."""

    def __init__(
        self,
        rows: GroupedFeatureTable,
        wanted: Collection[str],
        staging: Callable[[], Staging | None],
    ) -> None:
        self.rows = rows
        self.options = rows.options
        self._staging = staging
        self.metrics = [
            name
            for name, metric in METRICS.items()
            if name in wanted and metric.needs in ("features", "clusters") and not is_count(name)
        ]
        exact_rows = {"auto": MAX_AUTO_EXACT_ROWS, "exact": math.inf, "sampled": 0}
        self.plan = GroupPlan(
            DISTANCES[self.options.distance],
            any(name in wanted for name in SILHOUETTES),
            "davies_bouldin" in wanted and self.options.has_centroids,
            exact_rows[self.options.method],
            MAX_COMPARED_CLUSTERS,
            self.options.tolerance,
            self.options.max_sample_size,
        )

    def of_groups(self, is_chosen: Column) -> GroupedFeatures:
        """Return the state of some of the groups. The condition must hold for whole groups."""
        chosen = self.rows.input.where(is_chosen)
        rows = GroupedFeatureTable(chosen, self.rows.clustering, self.options)
        return GroupedFeatures(rows, self.metrics, self._staging)

    def mapped(self, rows: DataFrame, task: Callable[[Batches], Batches], schema: str) -> DataFrame:
        """Return the output of `task` on each partition: `group_id`, then the `schema` columns."""
        return map_batches(rows, task, f"group_id {dict(rows.dtypes)['group_id']}, {schema}")

    @cached_property
    def table(self) -> GroupTable:
        """The table of each group's scores. Its first use runs the pass, and may refuse input."""
        rows = self.rows
        scorer = self._scorer
        schema = ", ".join([*(f"{name} double" for name in scorer.names), "signs long, width long"])
        task = partial(group_rows, plan=self.plan, scorer=scorer)
        counted = {"n_rows": "rows", "n_clusters": "clusters", "n_unclustered": "unclustered"}
        if self.options.invalid_features == "drop":
            counted["n_invalid_features"] = "invalid_features"
        by_group = self.mapped(rows.by_group(), task, schema).selectExpr(
            "*", *(f"bigint(own_{field}) AS {name}" for name, field in counted.items())
        )
        costs = []
        if "silhouette" in self.metrics:
            costs.append("silhouette_loss")
            size = "own_weight + own_unclustered_weight" if self._scores_noise else "own_weight"
            # A group without a silhouette counts as 0 in the pooled one.
            loss = F.expr(f"({size}) * (1 - coalesce(silhouette, 0))")
            by_group = by_group.withColumn("silhouette_loss", loss)
        working = rows.working("Scoring the features of each group")
        with working, rows.features.refusing_too_wide(), explaining_missing_packages():
            table = GroupTable(
                by_group,
                rows.group.type,
                [*counted, *scorer.score_names],
                self.metrics,
                totals_over_groups(self.metrics),
                self._staging,
                rows.clustering,
                costs,
            )
        widths = table.aggregates["widths"]
        if len(set(widths)) > 1 or -1 in widths:
            check_features(rows.df.where(rows.weight > 0), rows.features, self.options.cosine)
            raise rows.changed()
        counts = _counts(table)
        check_rows(counts, rows.clustering)
        rows.require_clear_features(table.aggregates["signs"])
        has_scored_noise = counts.unclustered_weight and self._scores_noise
        if not (table.aggregates["weight"] or has_scored_noise):
            raise nothing_left(counts, rows.clustering)
        return table

    @property
    def _scorer(self) -> GroupScorer:
        metrics = [METRICS[name] for name in self.metrics]
        return GroupScorer(
            metrics,
            {name: FUNCTIONS[name] for name in self.metrics if name not in GroupGeometry._fields},
            [metric.name for metric in metrics if why_no_coordinates(metric, self.options)],
            noise_among_items=self.rows.clustering.unclustered is None,
            scores_noise=self._scores_noise,
        )

    @property
    def _scores_noise(self) -> bool:
        return self.rows.clustering.unclustered_with_features == "no_credit"

    @property
    def counts(self) -> RowCounts:
        return _counts(self.table)

    @property
    def _all_groups(self) -> Groups:
        """All groups added up as one. A value that has no sum, such as Davies-Bouldin, is NaN."""
        totals = self.table.aggregates
        return Groups(
            GroupCounts(*(totals[name] for name in GroupCounts._fields)),
            GroupGeometry(*(totals.get(name, math.nan) for name in GroupGeometry._fields)),
            self._scorer.noise_among_items,
        )

    def scores(self) -> dict[str, Score]:
        """Return each metric pooled over all rows and averaged over the groups, and the counts."""
        options = self.rows.clustering
        counts = self.counts
        totals = self.table.aggregates
        scores: dict[str, Score] = {}
        for name in self.metrics:
            blocked = why_no_coordinates(METRICS[name], self.options)
            if METRICS[name].whole_weights and totals["fractional"]:
                blocked = FRACTIONAL
            metric_scores = {}
            if name not in ONLY_BY_GROUP:
                metric_scores[name] = blocked or self._pooled(name)
            metric_scores[name + GROUP_MEAN] = self._mean(name, blocked)
            leaves_out_noise = bool(counts.unclustered) and not options.unclustered
            flattered = name in FLATTERED_BY_NOISE and leaves_out_noise
            for key, score in metric_scores.items():
                scores[key] = score._replace(flattered=flattered)
        numbers = {"n_groups": self.table.n_groups, "n_clusters": totals["clusters"]}
        if totals["sampled_rows"]:
            numbers["n_sampled"] = totals["sampled_rows"]
        if options.weight_col is not None:
            numbers["total_weight"] = totals["weight"]
            if counts.unclustered_weight:
                numbers["noise_weight"] = counts.unclustered_weight
        if self.options.invalid_features == "drop":
            numbers["n_invalid_features"] = counts.invalid_features
        options = options.replace(label_col=None)
        scores = cautioned(scores, row_cautions(counts, options)) | count_scores(counts, options)
        return scores | {name: Score(value) for name, value in numbers.items()}

    def _pooled(self, name: str) -> Score:
        """Return a metric over the rows of all groups, each scored only within its group."""
        totals = self.table.aggregates
        if not totals[f"count of {name}"]:
            return self.table.mean(name)
        if name not in SILHOUETTES:
            return Score(float(FUNCTIONS[name](self._all_groups)))
        total, squares, size = totals[f"pooled {name}"]
        noise = totals["unclustered_weight"] if self._scores_noise else 0.0
        scale = clustered_share(totals["weight"], noise) / size if size else 0.0
        estimate = Estimate(scale * total, scale * math.sqrt(squares))
        return self._silhouette(estimate, self._counted_as_zero(name))

    def _mean(self, name: str, blocked: Score | None) -> Score:
        """Return a metric's mean over the groups.

        A group without a silhouette counts as 0 in a silhouette's mean, unless it cannot be scored
        at all. `blocked`, if given, is the undefined score that says why no group has a value.
        """
        mean = self.table.mean(name, blocked)
        totals = self.table.aggregates
        if name not in SILHOUETTES or math.isnan(mean.value):
            return mean
        groups = totals[f"groups of {name}"]
        value = mean.value * (totals[f"count of {name}"] / groups)
        half_width = math.sqrt(totals[f"squares of {name}"]) / groups
        notes = []
        zero_note = self._counted_as_zero(name)
        if zero_note:
            notes.append(zero_note)
        if groups < self.table.n_groups:
            notes.append(f"of the {groups:,} groups that can be scored, of {self.table.n_groups:,}")
        return self._silhouette(Estimate(value, half_width), "; ".join(notes) or None)

    def _counted_as_zero(self, name: str) -> str | None:
        """Return a note on the groups that have no silhouette and count as 0, if there are any."""
        lacking = (
            self.table.aggregates[f"groups of {name}"] - self.table.aggregates[f"count of {name}"]
        )
        if not lacking:
            return None
        groups = "1 group" if lacking == 1 else f"{lacking:,} groups"
        return f"counts {groups} with only one cluster, or with only singletons, as 0"

    def _silhouette(self, estimate: Estimate, note: str | None) -> Score:
        """Return the estimate as a score, with an interval if any group was sampled."""
        distance = self.options.distance
        sampled = self.table.aggregates["sampled_groups"]
        if not sampled:
            return Score(estimate.value, method=f"exact, {distance}", note=note)
        full_note = f"sampled in {sampled:,} of the groups"
        if note:
            full_note += f"; {note}"
        return with_interval(estimate, f"sampled, {distance}", full_note)

    def require_fit_for_tables(self, name: str) -> None:
        """Refuse the table `name` if weights are fractions or a group has too many clusters.

        A score would be undefined with a note, but a table has no place for a note.
        """
        totals = self.table.aggregates
        if totals["fractional"]:
            raise InputError(
                f"The silhouette counts rows, but column {self.rows.clustering.weight_col!r} holds "
                "fractions."
            )
        if totals["most_clusters"] > MAX_COMPARED_CLUSTERS and self.options.method != "exact":
            raise InputError(
                f"{name} compares the rows with every cluster of their group, and one group has "
                f"{totals['most_clusters']:,.0f} clusters, where the limit is "
                f"{MAX_COMPARED_CLUSTERS:,}. Evaluate that group alone, or set "
                f"{option_text('method', 'exact')} to run it however long it takes."
            )


def _counts(table: GroupTable) -> RowCounts:
    """Return the counts of rows, added up over all groups."""
    names = ("rows", "unclustered", "bad_weight", "zero_weight", "invalid_features", "ungrouped")
    known: dict[str, Any] = {name: round(table.aggregates[name] or 0) for name in names}
    counts = RowCounts(**known, unclustered_weight=table.aggregates["unclustered_weight"])
    return counts.with_signs(table.aggregates["signs"])
