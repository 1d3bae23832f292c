"""The discounts for noise that only stored tables can tell: those of slices and of baselines."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_clustereval.definitions import DISCOUNTED_BY_NOISE, base_metric
from spark_clustereval.options import LabelOptions
from spark_clustereval.results.discounts import NOISE_COUNTS, discounts_over_groups, share_of_noise
from spark_clustereval.results.gates import Gate, Measurement
from spark_clustereval.runs.history.earlier_runs import History

# Reads the rows that the runs of these keys have in a table.
StoredRows = Callable[[str, Collection[str]], DataFrame]
_SCOPE = ("clustering", "parameter", "slice_col", "slice")


def with_slice_discounts(values: Sequence[Measurement], own: DataFrame) -> list[Measurement]:
    """Discount each slice by its own noise. `own` holds this run's rows of `metrics`."""

    def is_discounted(each: Measurement) -> bool:
        return each.slice_col is not None and each.metric in DISCOUNTED_BY_NOISE

    if not any(map(is_discounted, values)):
        return list(values)
    shares = _shares_of_noise(own, with_slices=True)
    return [
        each._replace(discount=(each.value or 0.0) * shares[_scope(each)])
        if is_discounted(each) and _scope(each) in shares
        else each
        for each in values
    ]


def with_previous_discounts(
    values: Sequence[Measurement], gates: Sequence[Gate], stored: StoredRows, history: History
) -> list[Measurement]:
    """Add the baseline's discount to the discounted values that a drop gate covers."""
    dropping = {gate.metric for gate in gates if gate.kind == "drop" and not gate.each}
    keys = {run.id: run.key for run in history.usable}
    shares: dict[str, dict[tuple[Any, ...], float]] = {}
    with_slices = any(each.slice_col is not None for each in values)
    completed = []
    for each in values:
        # A change is discounted only for noise that is new, so its baseline earns it no allowance.
        is_wanted = each.metric in dropping and not each.metric.endswith("_change")
        if not (is_wanted and each.discount and each.previous_run_id and each.previous_value):
            completed.append(each)
            continue
        key = keys[each.previous_run_id]
        if aggregate := _over_groups(each, history):
            groups = stored("per_group", [key]).where(F.col("clustering") == F.lit(each.clustering))
            discount = groups.selectExpr(aggregate).collect()[0][0] or 0.0
        else:
            if key not in shares:
                shares[key] = _shares_of_noise(stored("metrics", [key]), with_slices)
            discount = each.previous_value * shares[key].get(_scope(each), 0.0)
        completed.append(each._replace(previous_discount=discount))
    return completed


def _scope(each: Any) -> tuple[Any, ...]:
    return tuple(getattr(each, name) for name in _SCOPE)


def _shares_of_noise(metrics: DataFrame, with_slices: bool) -> dict[tuple[Any, ...], float]:
    """Return the share of noise of each clustering and slice of one run that has any."""
    counts = metrics.where(F.col("metric").isin(*NOISE_COUNTS))
    if not with_slices:
        counts = counts.where("slice_col IS NULL")
    by_name = F.map_from_entries(F.collect_list(F.struct("metric", "value"))).alias("counts")
    has_noise = F.max(F.expr("metric IN ('n_unclustered', 'noise_weight') AND value > 0"))
    scopes = counts.groupBy(*_SCOPE).agg(by_name, has_noise.alias("has_noise"))
    return {
        _scope(row): share_of_noise(row.counts, of_slice=row.slice_col is not None)
        for row in scopes.where("has_noise").collect()
    }


def _over_groups(value: Measurement, history: History) -> str | None:
    """Return the SQL aggregate of the value's discount, if that is taken group by group."""
    settings = history.own.settings
    if value.slice_col is not None or not settings["group_col"]:
        return None
    options = LabelOptions(
        **{name: settings[name] for name in ("weight_col", "unlabelled", "min_class_size")}
    )
    aggregates = discounts_over_groups([base_metric(value.metric)], options)
    return aggregates.get(f"discount of {value.metric}")
