"""A run's headline scores over the earlier runs that measured the same thing."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice
from typing import Any

from pyspark.sql import functions as F

from spark_clustereval.definitions import HEADLINES
from spark_clustereval.reporting.page import Section
from spark_clustereval.results.trend import Point
from spark_clustereval.runs.history.comparability import conflicts
from spark_clustereval.runs.history.earlier_runs import History, StoredMetrics

MAX_RUNS = 60
_MAX_PANELS = 6


def trend_sections(
    earlier: StoredMetrics, history: History, metrics: Sequence[tuple[Any, ...]]
) -> list[Section]:
    """Return a section with the trends, or none if no earlier run is comparable.

    `metrics` holds this run's rows of that table, from `clustering` on.
    """
    from spark_clustereval.reporting.charts.trend_charts import draw_trends

    own = history.own
    trends = {
        (clustering, metric): [Point(own.id, own.passed, value, low, high)]
        for name in HEADLINES
        for clustering, _, parameter, metric, value, low, high, *_ in metrics
        if metric == name and parameter is None and value is not None
    }
    trends = dict(list(trends.items())[:_MAX_PANELS])
    runs = [run for run in history.runs if not run.settings.get("trial")]
    comparable = {
        metric: list(
            islice((r for r in runs if not conflicts(metric, r.settings, own.settings)), MAX_RUNS)
        )
        for _, metric in trends
    }
    keys = {run.key: run for each in comparable.values() for run in each}
    if not keys:
        return []
    rows = earlier(keys).where(F.col("metric").isin(list(comparable)))
    rows = rows.where("slice_col IS NULL AND parameter IS NULL AND value IS NOT NULL")
    latest_first = sorted(
        rows.drop("created_at").collect(), key=lambda row: keys[row.run_key].time, reverse=True
    )
    for row in latest_first:
        run = keys[row.run_key]
        if (row.clustering, row.metric) in trends and run in comparable[row.metric]:
            values = row.value, row.ci_low, row.ci_high
            trends[row.clustering, row.metric].append(Point(run.id, run.passed, *values))
    drawn = {key: each[::-1] for key, each in trends.items() if each[1:]}
    if not drawn:
        return []
    findings = [
        f"{HEADLINES[metric]} of “{clustering}” went from {first.value:.4g} in run "
        f"“{first.run_id}” to {last.value:.4g}, over {len(between) + 2} runs."
        for (clustering, metric), (first, *between, last) in drawn.items()
    ]
    return [Section("Over the earlier runs", [], findings, [draw_trends(drawn)])]
