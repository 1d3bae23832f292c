"""Setting each of a run's gated values beside the value of its baseline."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from itertools import product
from typing import Any, NamedTuple

from pyspark.sql import Column, DataFrame, Row
from pyspark.sql import functions as F

from spark_clustereval.definitions import DISCOUNTED_BY_NOISE
from spark_clustereval.errors import InputError
from spark_clustereval.results.discounts import group_discount
from spark_clustereval.results.gates import Gate, Measurement, OfGroups, group_mean_of
from spark_clustereval.results.groups import deciding_groups
from spark_clustereval.runs.history.earlier_runs import EarlierRuns, StoredRows
from spark_clustereval.runs.history.summaries import RunSummary, in_growing_batches
from spark_clustereval.runs.store.destinations import among

MAX_GATED_VALUES = 1_000_000
# A group that none of so many good runs has counts as new.
SEARCHED_RUNS = 30


class Scope(NamedTuple):
    """What a value is of. An earlier value can be its baseline only if it has the same scope."""

    clustering: str | None
    parameter: float | None
    slice_col: str | None
    slice: str | None
    metric: str


def _scope_of(value: Measurement | Row) -> Scope:
    return Scope(*(getattr(value, name) for name in Scope._fields))


def gated_values(
    gates: Sequence[Gate],
    whole_values: Sequence[Measurement],
    slices: DataFrame | None,
    stored: StoredRows,
    earlier: EarlierRuns,
) -> list[Measurement]:
    """Return the values that the gates cover, each with its baseline if a gate needs one.

    `whole_values` are the run's scores of whole clusterings, and `slices` its rows of `metrics`
    that are of slices, if it has any.
    """
    gated_metrics = {name for gate in gates for name in _metrics_behind(gate)}
    values = [value for value in whole_values if value.metric in gated_metrics]
    slice_metrics = [gate.metric for gate in gates if _covers_slices(gate)]
    if slices is not None and slice_metrics:
        slices = slices.where(F.col("metric").isin(slice_metrics))
        columns = [name for name in Measurement._fields if name in slices.columns]
        rows = slices.select(*columns).limit(MAX_GATED_VALUES + 1).collect()
        values += [Measurement(**row.asDict()) for row in rows]
    if len(values) > MAX_GATED_VALUES:
        raise InputError(
            f"The gates cover more than {MAX_GATED_VALUES:,} values. Begin them with 'overall', "
            "or slice by a column with fewer values."
        )
    wanted = {
        _scope_of(value)
        for gate in gates
        if gate.needs_baseline
        for value in values
        if value.metric in _metrics_behind(gate)
        and (value.slice_col is None or _covers_slices(gate))
    }
    baselines = _find_baselines(wanted, slices, stored, earlier)
    return [value._replace(**baselines.get(_scope_of(value), {})) for value in values]


def _metrics_behind(gate: Gate) -> tuple[str, str]:
    # A gate on each group has a baseline only if the groups' mean has one.
    return gate.metric, group_mean_of(gate.metric)


def _covers_slices(gate: Gate) -> bool:
    return not (gate.overall or gate.each)


def _find_baselines(
    wanted: Collection[Scope], slices: DataFrame | None, stored: StoredRows, earlier: EarlierRuns
) -> dict[Scope, dict[str, Any]]:
    """Return the fields of `Measurement` that describe each scope's baseline.

    If no run is comparable, the latest run that has the value gives only a remark that says why.
    """
    pending = set(wanted)
    baselines: dict[Scope, dict[str, Any]] = {}
    for runs in in_growing_batches(earlier.usable):
        if not pending:
            break
        metrics = stored("metrics", [run.key for run in runs])
        remarks: dict[tuple[int, str, bool], str | None] = {}
        for row in _best_candidates(metrics, pending, slices, runs, earlier).collect():
            scope = _scope_of(row)
            if scope not in pending:
                continue
            run = runs[row.age]
            subject = (row.age, scope.metric, scope.slice_col is not None)
            if subject not in remarks:
                remarks[subject] = earlier.remark(run, scope.metric, scope.slice_col is not None)
            if row.is_comparable:
                pending.remove(scope)
                baselines[scope] = {
                    "previous_value": row.value,
                    "previous_run_id": run.id,
                    "remark": remarks[subject],
                }
            else:
                baselines.setdefault(scope, {"remark": remarks[subject]})
    return baselines


def _best_candidates(
    metrics: DataFrame,
    pending: Collection[Scope],
    slices: DataFrame | None,
    runs: Sequence[RunSummary],
    earlier: EarlierRuns,
) -> DataFrame:
    """Return each scope's `value` in the latest comparable run, or else in the latest of `runs`.

    `age` is the position of that run in `runs`, and `is_comparable` tells which case holds.
    """
    names = sorted({scope.metric for scope in pending})
    metrics = metrics.where(F.col("metric").isin(names) & F.col("value").isNotNull())
    candidates = metrics.where("slice_col IS NULL")
    if slices is not None and any(scope.slice_col is not None for scope in pending):
        # Only the slices that this run has too, which bounds the rows that reach the driver.
        scope_text = F.to_json(F.struct(*Scope._fields)).alias("scope")
        shared = metrics.select("*", scope_text).join(slices.select(scope_text), "scope", "semi")
        candidates = candidates.unionByName(shared.drop("scope"))
    else:
        # In one partition, the aggregate needs no shuffle.
        candidates = candidates.coalesce(1)
    is_comparable = _is_comparable(runs, names, earlier)
    age = _age([run.key for run in runs])
    candidate = F.struct(is_comparable.alias("is_comparable"), age.alias("age"), "value")
    best = F.min_by(candidate, F.struct(~is_comparable, age)).alias("best")
    return candidates.groupBy(*Scope._fields).agg(best).select(*Scope._fields, "best.*")


def _is_comparable(
    runs: Sequence[RunSummary], metrics: Sequence[str], earlier: EarlierRuns
) -> Column:
    """Tell of each row of `metrics` whether its run measured what the judged run does."""
    is_comparable = F.lit(False)
    for metric, sliced in product(metrics, (False, True)):
        keys = [run.key for run in runs if earlier.objection(run, metric, sliced) is None]
        if keys:
            is_of_this_kind = (F.col("metric") == metric) & (F.isnotnull("slice_col") == sliced)
            is_comparable |= is_of_this_kind & F.expr(among(keys))
    return is_comparable


def _age(keys: Sequence[str]) -> Column:
    """Return the position of each row's `run_key` among the keys, counted from 0."""
    return F.find_in_set("run_key", F.lit(",".join(keys))) - 1


def gated_groups(
    groups: DataFrame, stored: StoredRows, earlier: EarlierRuns, group_col: str
) -> OfGroups:
    """Return the function that finds the groups which decide a gate on each group.

    `groups` holds the judged run's rows of the table `per_group`.
    """

    def deciding(gate: Gate, mean: Measurement) -> list[Measurement]:
        of_clustering = F.col("clustering") == F.lit(mean.clustering)
        previous = None
        has_baseline = gate.needs_baseline and mean.previous_run_id is not None
        if has_baseline and gate.metric in groups.columns:
            # Groups come and go, so each is measured from the latest run that has it.
            runs = [run for run in earlier.runs if earlier.objection(run, mean.metric) is None]
            keys = [run.key for run in runs[:SEARCHED_RUNS]]
            earlier_groups = stored("per_group", keys).where(of_clustering)
            previous = _latest_of_each_group(earlier_groups, keys, gate.metric)
        return deciding_groups(gate, mean, groups.where(of_clustering), group_col, previous)

    return deciding


def _latest_of_each_group(rows: DataFrame, keys: Sequence[str], metric: str) -> DataFrame:
    """Return each group's value in the first of these runs that has the group and the metric.

    That value may be null, so a group whose loss of its value was accepted does not fail again.
    """
    with_metric = rows.dropna(subset=metric).select("run_key").distinct()
    rows = rows.join(F.broadcast(with_metric), "run_key", "left_semi")
    rows = rows.withColumn("age", _age(keys))
    discount = F.expr(group_discount(metric) if metric in DISCOUNTED_BY_NOISE else "0D")
    latest = rows.groupBy("group_id").agg(
        F.min_by(metric, "age").cast("double").alias("previous_value"),
        F.min_by(discount, "age").alias("previous_discount"),
        F.min_by("run_id", "age").alias("previous_run_id"),
    )
    return latest.dropna(subset="previous_value")
