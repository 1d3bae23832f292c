"""Setting each of a run's gated values beside the value of its baseline."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import Any

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from spark_clustereval.definitions import DISCOUNTED_BY_NOISE
from spark_clustereval.errors import InputError
from spark_clustereval.inputs.sharing import driver_table
from spark_clustereval.results.discounts import group_discount
from spark_clustereval.results.gates import Gate, Measurement, OfGroups, group_mean_of
from spark_clustereval.results.groups import deciding_groups
from spark_clustereval.runs.history.earlier_runs import CANDIDATES, History, StoredMetrics
from spark_clustereval.runs.history.records import nearest_first

MAX_GATED_VALUES = 1_000_000
# A group that none of so many good runs has counts as new.
SEARCHED_RUNS = 30
# What must be the same for an earlier value to be comparable, besides the options of its run.
_SCOPE = ("clustering", "parameter", "slice_col", "slice", "metric")
_OF_THE_BASELINE = ("remark", "previous_value", "previous_run_id")


def gated_values(
    gates: Sequence[Gate], own: DataFrame, earlier: StoredMetrics, history: History
) -> list[Measurement]:
    """Return the values that the gates cover. `own` holds this run's rows of `metrics`."""
    in_slices = [gate.metric for gate in gates if not (gate.overall or gate.each)]
    # A gate on each group has a baseline only if the groups' mean has one.
    names = sorted({name for gate in gates for name in (gate.metric, group_mean_of(gate.metric))})
    covered = F.col("metric").isin(names)
    covered &= F.isnull("slice_col") | F.col("metric").isin(in_slices)
    values = _scoped(own.where(covered))
    columns = [name for name in Measurement._fields if name in values.columns]
    rows = values.select("scope", *columns).limit(MAX_GATED_VALUES + 1).collect()
    if len(rows) > MAX_GATED_VALUES:
        raise InputError(
            f"The gates cover more than {MAX_GATED_VALUES:,} values. Begin them with 'overall', "
            "or slice by a column with fewer values."
        )
    # The values whose baseline is looked for. A gate on the whole table asks none of a slice.
    pending = {
        row.scope
        for row in rows
        for gate in gates
        if gate.needs_baseline and row.metric in (gate.metric, group_mean_of(gate.metric))
        if row.slice_col is None or not (gate.overall or gate.each)
    }
    found: dict[str, dict[str, Any]] = {}
    for runs in nearest_first(history.usable):
        if not pending:
            break
        stored = _scoped(earlier([run.key for run in runs]).where(covered))
        previous = _previous(stored, history.candidates(runs, names))
        for each in previous.join(values, "scope", "left_semi").collect():
            if each.scope in pending and (each.previous_run_id or each.scope not in found):
                found[each.scope] = {name: each[name] for name in _OF_THE_BASELINE}
            if each.previous_run_id:
                pending.discard(each.scope)
    return [
        Measurement(**dict(zip(columns, row[1:], strict=True)), **found.get(row.scope, {}))
        for row in rows
    ]


def gated_groups(
    own: DataFrame, stored: Callable[[Collection[str]], DataFrame], history: History, group_col: str
) -> OfGroups:
    """`own` is this run's table `per_group`, and `stored` reads that of some runs' keys."""

    def deciding(gate: Gate, mean: Measurement) -> list[Measurement]:
        of_clustering = F.col("clustering") == F.lit(mean.clustering)
        earlier = None
        if gate.needs_baseline and mean.previous_run_id is not None and gate.metric in own.columns:
            # Groups come and go, so each is measured from the latest run that has it.
            usable = (run for run in history.runs if history.objection(run, mean.metric) is None)
            keys = [run.key for run in usable][:SEARCHED_RUNS]
            earlier = _latest_of_each_group(stored(keys).where(of_clustering), keys, gate.metric)
        return deciding_groups(gate, mean, own.where(of_clustering), group_col, earlier)

    return deciding


def _latest_of_each_group(rows: DataFrame, keys: Sequence[str], metric: str) -> DataFrame:
    """Return each group's value in the first of these runs that has the group and the metric.

    That value may be null, so a group whose loss of its value was accepted does not fail again.
    """
    with_metric = rows.dropna(subset=metric).select("run_key").distinct()
    # Spark 3.5's F.array_position takes no column as the value to find.
    age = F.call_function("array_position", F.array(*map(F.lit, keys)), F.col("run_key"))
    rows = rows.join(F.broadcast(with_metric), "run_key", "left_semi").withColumn("age", age)
    discount = F.expr(group_discount(metric) if metric in DISCOUNTED_BY_NOISE else "0D")
    latest = rows.groupBy("group_id").agg(
        F.min_by(metric, "age").cast("double").alias("previous_value"),
        F.min_by(discount, "age").alias("previous_discount"),
        F.min_by("run_id", "age").alias("previous_run_id"),
    )
    return latest.dropna(subset="previous_value")


def _scoped(metrics: DataFrame) -> DataFrame:
    # As text, because nulls in a scope must match.
    return metrics.withColumn("scope", F.to_json(F.struct(*_SCOPE)))


def _previous(earlier: DataFrame, assessed: Sequence[tuple[Any, ...]]) -> DataFrame:
    """Return each scope's baseline. Where there is none, the first candidate stays to say why."""
    candidates = driver_table(earlier.sparkSession, assessed, CANDIDATES)
    best_first = Window.partitionBy("scope").orderBy(F.desc("comparable"), "age")
    # The time keeps apart two runs of one id, should one replace the other meanwhile.
    keys = {"began": F.unix_micros("created_at"), "sliced": F.col("slice_col").isNotNull()}
    return (
        earlier.withColumns(keys)
        .join(F.broadcast(candidates), ["run_key", "began", "metric", "sliced"])
        .where("value IS NOT NULL")
        .withColumn("place", F.row_number().over(best_first))
        .where("place = 1")
        .select(
            "scope",
            "remark",
            F.when(F.col("comparable"), F.col("value")).alias("previous_value"),
            F.when(F.col("comparable"), F.col("run_id")).alias("previous_run_id"),
        )
    )
