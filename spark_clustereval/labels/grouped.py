"""The label state of a table that holds many clusterings, one for each group.

Spark reduces each group's cells to its own histograms, and a task then scores many groups at once.
The totals of the groups add up to those of the whole table, so one query gives both.
"""

from __future__ import annotations

from collections.abc import Callable, Collection
from functools import cached_property, partial
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_clustereval.definitions import (
    FUNCTIONS,
    GROUP_MEAN,
    METRICS,
    ONLY_BY_GROUP,
    ONLY_POOLED,
    Metric,
    is_count,
)
from spark_clustereval.inputs.columns import find
from spark_clustereval.inputs.group_table import GroupTable
from spark_clustereval.inputs.keys import compact_key
from spark_clustereval.inputs.truth import Matched
from spark_clustereval.labels.cells import count_cells
from spark_clustereval.labels.entity_scores import entity_sums, queries_for
from spark_clustereval.labels.histograms import (
    Contingency,
    checked_contingency,
    histograms_of,
    totals_plan,
)
from spark_clustereval.labels.kinds import Labels
from spark_clustereval.labels.scores import label_scores, score_of_totals, why_undefined
from spark_clustereval.options import KindOptions, LabelOptions
from spark_clustereval.results.discounts import discounted, discounts_over_groups
from spark_clustereval.results.scores import NO_CREDIT, Score
from spark_clustereval.spark.executors import explaining_missing_packages, map_batches
from spark_clustereval.spark.staging import Staging
from spark_clustereval.worker.labels.group_scores import obstacles, score_groups
from spark_clustereval.worker.labels.totals import ENTITIES, OF_ONE_CLUSTERING, LabelTotals

_POOLED = [name for name in LabelTotals._fields if name not in (*OF_ONE_CLUSTERING, "beta")]
_NOT_SUMS = {"signs": "bit_or", "largest": "max", "largest_class": "max"}
# The items' lost precision and lost recall add up over the groups, which their F1 does not.
_COSTS = {
    "bcubed_f1_loss": "total_clustered - total_precision + total_labelled - total_recall",
    "labelled_weight": "total_labelled",
}


class GroupedLabels(Labels):
    """The scores with labels of each group of `group_col`, and of all groups taken together.

    Every item has one cluster and one label. Equal ids in different groups are unrelated.
    """

    _needed_sizes = ("a", "a_all", "top", "b")

    def __init__(
        self,
        join: Callable[[], Matched],
        options: LabelOptions,
        wanted: Collection[str],
        staging: Staging | None = None,
    ) -> None:
        super().__init__(join, options, KindOptions(), staging)
        self._wanted = [
            name
            for name, metric in METRICS.items()
            if name in wanted and metric.needs in ("labels", "clusters") and not is_count(name)
        ]
        # The metrics that are columns of the groups' table.
        self.metrics = [name for name in self._wanted if name not in ONLY_POOLED]
        self._table: GroupTable | None = None

    def of_rows(self, matched: Matched, **changes: Any) -> GroupedLabels:
        return GroupedLabels(lambda: matched, self.caller_options.replace(**changes), self._wanted)

    @property
    def table(self) -> GroupTable:
        """The scores of each group, which come from the same query as the totals of all groups."""
        self.contingency  # noqa: B018
        assert self._table is not None
        return self._table

    def scores(self, wanted: Collection[str]) -> dict[str, Score]:
        """Return each wanted metric over all rows together ("pooled"), and as a mean over groups.

        The metrics in `ONLY_POOLED` that this object was made for are returned even if not
        `wanted`.
        """
        only_pooled = [name for name in self._wanted if name in ONLY_POOLED]
        scores = label_scores(self, [*wanted, *only_pooled], self._pooled_and_mean)
        scores = discounted(scores, self.options, self.table.aggregates)
        return scores | {"n_groups": Score(self.table.n_groups)}

    def _pooled_and_mean(self, metric: Metric) -> dict[str, Score]:
        """Return a metric's score over all rows together, and its mean over the groups.

        A metric in `ONLY_BY_GROUP` lacks the first, and one in `ONLY_POOLED` the second.
        """
        name = metric.name
        totals = self.contingency.totals
        include_self = self.options.include_self
        scores = {}
        if name not in ONLY_BY_GROUP:
            scores[name] = score_of_totals(metric, totals, include_self)
        if name not in ONLY_POOLED:
            scores[name + GROUP_MEAN] = self._mean(
                name, why_undefined(metric, totals, include_self)
            )
        return scores

    def _mean(self, name: str, why_not_pooled: Score | None) -> Score:
        gave_up = self.options.unclustered == "no_credit" and self.contingency.counts.unclustered
        if gave_up and "uncredited" in obstacles(METRICS[name], self.options.include_self):
            # A mean of the other groups would rise whenever a poor one gave up on a row.
            return NO_CREDIT
        return self.table.mean(name, why_not_pooled)

    @cached_property
    def _unsized(self) -> DataFrame:
        # After this shuffle, no window or aggregation within a group needs another.
        return count_cells(self.matched.df, self.options).repartition("group_id")

    def _summarised(self, cells: DataFrame) -> Contingency:
        """Score every group and add up the groups' totals in one query, and keep both results."""
        options = self.options
        counts = {"rows": "n_rows", "real_clusters": "n_clusters"}
        counts["unclustered"] = "n_unclustered"
        if options.label_col is not None:
            counts |= {"classes": "n_classes", "unlabelled": "n_unlabelled"}
        rows = self._scored(cells).selectExpr(
            "*",
            *(f"bigint(total_{field}) AS {name}" for field, name in counts.items()),
            *(f"{sql} AS {name}" for name, sql in _COSTS.items()),
        )
        totals = {name: f"{_NOT_SUMS.get(name, 'sum')}(total_{name})" for name in _POOLED}
        totals["spellings"] = "flatten(collect_list(IF(size(spellings) > 0, spellings, NULL)))"
        totals |= discounts_over_groups(self.metrics, options)
        kind = cells.schema["group_id"].dataType
        columns = [*counts.values(), *self.metrics]
        with explaining_missing_packages():
            table = GroupTable(
                rows, kind, columns, self.metrics, totals, self.staging, options, list(_COSTS)
            )
        sums = {name: table.aggregates.get(name) or 0 for name in LabelTotals._fields}
        pooled = LabelTotals(**sums | {"beta": float(options.beta)})
        with self.matched.explaining_gaps():
            self._table = table
            self._contingency = checked_contingency(
                pooled, options, table.aggregates["spellings"], table.aggregates["ungrouped"]
            )
        return self._contingency

    def _scored(self, cells: DataFrame) -> DataFrame:
        """Return a lazy row for each group, with its metrics and its totals as `total_<field>`."""
        options = self.options
        queries = queries_for(self.metrics)
        records = histograms_of(cells, options)
        key = compact_key(find(records, "group_id", "group_col"))
        if queries:
            records = _with_entity_sums(
                records.withColumn("group_id", key), cells, options, queries
            )
            key = F.col("group_id")
        records = records.repartition("group_id").sortWithinPartitions("group_id")
        records = records.withColumn("group_id", key)
        formulas = {
            name: (FUNCTIONS[name], obstacles(METRICS[name], options.include_self))
            for name in self.metrics
        }
        plan = totals_plan(options, with_chance="adjusted_mutual_info" in formulas)
        schema = [f"group_id {dict(records.dtypes)['group_id']}", "spellings array<string>"]
        schema += [f"total_{name} {'bigint' if name == 'signs' else 'double'}" for name in _POOLED]
        schema += [f"{name} double" for name in formulas]
        score = partial(score_groups, plan=plan, formulas=formulas, fields=_POOLED)
        return map_batches(records, score, ", ".join(schema))


def _with_entity_sums(
    records: DataFrame, cells: DataFrame, options: LabelOptions, queries: list[str]
) -> DataFrame:
    """Append each group's sums for LEA, CEAF or matched accuracy to the histograms' records."""
    for query in queries:
        sums = entity_sums(cells, options, query).withColumn("side", F.lit(ENTITIES))
        records = records.unionByName(sums, allowMissingColumns=True)
    return records
