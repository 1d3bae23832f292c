"""Which groups a new clustering made better or worse, and how sure the mean change is."""

from __future__ import annotations

import math
from typing import NamedTuple

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_clustereval.definitions import GROUP_MEAN
from spark_clustereval.inputs.columns import find
from spark_clustereval.inputs.group_table import GroupTable
from spark_clustereval.inputs.keys import compact_key
from spark_clustereval.labels.grouped import GroupedLabels
from spark_clustereval.labels.kinds import Labels, score_changes
from spark_clustereval.results.comparison import ROUNDING
from spark_clustereval.results.scores import Score
from spark_clustereval.worker.sampling.paired import paired_interval

RATES = ("split_rate", "merge_rate", "jaccard_distance", "baseline_adjusted_rand")
# What `paired_interval` needs of a metric's changes. Most metrics can change by at most 1.
_SPREAD = """array(var_pop({0}_change), max(abs({0}_change)), count_if({0}_change != 0),
    greatest(1, max(abs({0}))))"""


class GroupChanges(NamedTuple):
    """The changes' means over the groups, and the table of each group's changes."""

    scores: dict[str, Score]
    table: GroupTable


def group_changes(
    rates: DataFrame, before: Labels | None, after: Labels | None, labels: Labels
) -> GroupChanges:
    """Return each group's change from the baseline, and the mean changes with their intervals.

    `rates` has each group's split and merge rates and its counts of pairs. `before` and `after` are
    the two runs on the compared rows, or None without labels. `labels` is the state of the whole
    input, which has the options and the place for staging.
    """
    rows = _with_agreement(rates).withColumn("weight", F.col("pairs.items").cast("double"))
    costs = ["weight"]
    metrics = []
    scores = {}
    if isinstance(before, GroupedLabels) and isinstance(after, GroupedLabels):
        metrics = after.metrics
        scores = score_changes(before.scores(metrics), after.scores(metrics))
        earlier = before.table.frame.selectExpr(
            "group_id", *(f"{name} AS old_{name}" for name in metrics)
        )
        costs.append("labelled_weight")
        later = after.table.with_costs.select("group_id", "labelled_weight", *metrics)
        both = later.join(earlier, "group_id")
        change = "IF(abs({0} - old_{0}) < {1}, 0, {0} - old_{0}) AS {0}_change"
        changes = both.selectExpr("*", *(change.format(name, ROUNDING) for name in metrics))
        rows = rows.join(changes, "group_id", "left")
    changed = [f"{name}_change" for name in metrics]
    totals = {f"{name}_change": _SPREAD.format(name) for name in metrics}
    if "bcubed_f1" in metrics:
        totals["n_groups_better"] = "count_if(bcubed_f1_change > 0)"
        totals["n_groups_worse"] = "count_if(bcubed_f1_change < 0)"
    group = find(rows, "group_id", "group_col")
    columns = ["n_rows", *RATES]
    for metric in metrics:
        columns += [metric, f"{metric}_change"]
    keyed = rows.withColumn("group_id", compact_key(group)).select("group_id", *columns, *costs)
    table = GroupTable(
        keyed,
        group.type,
        columns,
        [*RATES, *changed],
        totals,
        labels.staging,
        labels.caller_options,
        costs,
    )
    for metric in metrics:
        name = f"{metric}{GROUP_MEAN}_change"
        scores[name] = _mean_change(table, f"{metric}_change", scores[name])
    scores |= {name + GROUP_MEAN: table.mean(name) for name in RATES}
    counts = {
        name: Score(table.aggregates[name])
        for name in table.aggregates
        if name.startswith("n_groups")
    }
    return GroupChanges(scores | counts, table)


def _with_agreement(rates: DataFrame) -> DataFrame:
    """Add each group's adjusted Rand index between the runs, from its counts of ordered pairs."""
    shared = F.col("pairs.shared")
    new = F.col("pairs.new")
    old = F.col("pairs.old")
    items = F.col("pairs.items").cast("decimal(17,0)")
    # The pairs that are together in both runs, only in the new, only in the old, and in neither.
    right = shared.cast("double")
    wrong = (new - shared).cast("double")
    missed = (old - shared).cast("double")
    apart = (items * (items - 1) - new - old + shared).cast("double")
    most = (right + missed) * (missed + apart) + (right + wrong) * (wrong + apart)
    agreement = F.when(most == 0, 1.0).otherwise(2 * (right * apart - wrong * missed) / most)
    blocked = F.col("pairs.uncredited")
    if "fractional" in rates.columns:
        blocked |= F.col("fractional") > 0
    return rates.withColumn("baseline_adjusted_rand", F.when(~blocked, agreement))


def _mean_change(table: GroupTable, column: str, unpaired: Score) -> Score:
    """Return the mean of the groups' changes in `column`, with a paired 95% interval.

    Only groups that have the metric in both runs count. `unpaired` is the difference of the two
    runs' means. The result keeps its cautions, and is `unpaired` itself if that is undefined.
    """
    if math.isnan(unpaired.value):
        return unpaired
    mean = table.mean(column)
    if math.isnan(mean.value):
        return mean
    count = table.aggregates[f"count of {column}"]
    variance, largest, changed, scale = table.aggregates[column]
    interval = paired_interval(count, mean.value, variance, largest, round(changed), scale)
    paired = unpaired._replace(value=mean.value, note=mean.note)
    return paired._replace(interval=interval, method="paired by group")
