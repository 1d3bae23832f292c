"""The discounts for noise that only stored tables can tell: those of slices and of baselines.

A gate on a score that noise can raise, such as purity, judges the value less a *discount*: the
value times the share of rows that the clustering called noise. `results/discounts.py` has the rule.
"""

from __future__ import annotations

from collections.abc import Sequence

from pyspark.sql import DataFrame, Row
from pyspark.sql import functions as F

from spark_clustereval.definitions import DISCOUNTED_BY_NOISE, base_metric
from spark_clustereval.options import LabelOptions
from spark_clustereval.results.discounts import (
    NOISE_COUNTS,
    OF_SLICE_CHANGES,
    discounts_over_groups,
    share_of_noise,
    slice_discount,
)
from spark_clustereval.results.gates import Gate, Measurement
from spark_clustereval.runs.history.earlier_runs import EarlierRuns, StoredRows

# The columns of `metrics` that say which rows a value describes.
_PART_COLUMNS = ("clustering", "parameter", "slice_col", "slice")
_NoiseShares = dict[tuple[object, ...], float]


def with_slice_discounts(values: Sequence[Measurement], metrics: DataFrame) -> list[Measurement]:
    """Discount each slice by the noise in that slice. `metrics` holds the judged run's rows."""

    def is_discounted(value: Measurement) -> bool:
        return value.slice_col is not None and base_metric(value.metric) in DISCOUNTED_BY_NOISE

    if not any(map(is_discounted, values)):
        return list(values)
    noisy = _noisy_parts(metrics, with_slices=True)
    discounted = []
    for value in values:
        if is_discounted(value) and _part_of(value) in noisy:
            discount = slice_discount(value.metric, value.value, noisy[_part_of(value)])
            value = value._replace(discount=discount)
        discounted.append(value)
    return discounted


def with_previous_discounts(
    values: Sequence[Measurement], gates: Sequence[Gate], stored: StoredRows, earlier: EarlierRuns
) -> list[Measurement]:
    """Add the baseline's discount to each discounted value that a drop gate covers."""
    dropping = {gate.metric for gate in gates if gate.kind == "drop" and not gate.each}
    keys = {run.id: run.key for run in earlier.usable}
    shares_by_key: dict[str, _NoiseShares] = {}
    with_slices = any(value.slice_col is not None for value in values)
    completed = []
    for value in values:
        # A change is discounted only for noise that is new, so its baseline earns it no allowance.
        is_wanted = value.metric in dropping and not value.metric.endswith("_change")
        if not (is_wanted and value.discount and value.previous_run_id and value.previous_value):
            completed.append(value)
            continue
        key = keys[value.previous_run_id]
        if aggregate := _aggregate_over_groups(value, earlier):
            groups = stored("per_group", [key])
            groups = groups.where(F.col("clustering") == F.lit(value.clustering))
            ((discount,),) = groups.selectExpr(aggregate).collect()
        else:
            if key not in shares_by_key:
                shares_by_key[key] = _noise_shares(stored("metrics", [key]), with_slices)
            discount = value.previous_value * shares_by_key[key].get(_part_of(value), 0.0)
        completed.append(value._replace(previous_discount=discount or 0.0))
    return completed


def _part_of(value: Measurement | Row) -> tuple[object, ...]:
    return tuple(getattr(value, name) for name in _PART_COLUMNS)


def _noise_shares(metrics: DataFrame, with_slices: bool) -> _NoiseShares:
    """Return the share of noise in each clustering and slice of one run, where there is any."""
    return {
        part: share_of_noise(counts, of_slice=part[_PART_COLUMNS.index("slice_col")] is not None)
        for part, counts in _noisy_parts(metrics, with_slices).items()
    }


def _noisy_parts(
    metrics: DataFrame, with_slices: bool
) -> dict[tuple[object, ...], dict[str, float]]:
    """Return what a discount needs of each clustering and slice of one run that has noise."""
    counts = metrics.where(F.col("metric").isin(*NOISE_COUNTS, *OF_SLICE_CHANGES))
    if not with_slices:
        # In one partition, the aggregate needs no shuffle.
        counts = counts.where("slice_col IS NULL").coalesce(1)
    by_name = F.map_from_entries(F.collect_list(F.struct("metric", "value"))).alias("counts")
    is_of_noise = F.col("metric").isin("n_unclustered", "noise_weight", "scored_noise_share")
    has_noise = F.max(is_of_noise & (F.col("value") > 0))
    parts = counts.groupBy(*_PART_COLUMNS).agg(by_name, has_noise.alias("has_noise"))
    return {_part_of(row): row.counts for row in parts.where("has_noise").collect()}


def _aggregate_over_groups(value: Measurement, earlier: EarlierRuns) -> str | None:
    """Return the SQL aggregate of the value's discount, if that is taken group by group."""
    settings = earlier.judged.settings
    if value.slice_col is not None or not settings["group_col"]:
        return None
    options = LabelOptions(
        weight_col=settings["weight_col"],
        unlabelled=settings["unlabelled"],
        min_class_size=settings["min_class_size"],
    )
    aggregates = discounts_over_groups([base_metric(value.metric)], options)
    return aggregates.get(f"discount of {value.metric}")
