"""A run's headline scores over the earlier runs that measured the same thing."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice

from pyspark.sql import functions as F

from spark_clustereval.definitions import HEADLINES
from spark_clustereval.reporting.page import Section
from spark_clustereval.results.gates import Measurement
from spark_clustereval.results.trend import Point
from spark_clustereval.runs.history.comparability import conflicts
from spark_clustereval.runs.history.earlier_runs import EarlierRuns, StoredRows
from spark_clustereval.runs.history.summaries import RunSummary

MAX_RUNS = 60
_MAX_PANELS = 6
# The points of each clustering and metric.
_Trends = dict[tuple[str, str], list[Point]]


def trend_sections(
    values: Sequence[Measurement], stored: StoredRows, earlier: EarlierRuns
) -> list[Section]:
    """Return a report's section on the trends, or no section if no earlier run is comparable.

    `values` are the judged run's scores of whole clusterings.
    """
    from spark_clustereval.reporting.charts.trend_charts import draw_trends

    trends = _latest_points(values, earlier.judged)
    _add_earlier_points(trends, stored, earlier)
    drawn = {subject: points[::-1] for subject, points in trends.items() if len(points) > 1}
    if not drawn:
        return []
    findings = [
        f"{HEADLINES[metric]} of “{clustering}” went from {points[0].value:.4g} in run "
        f"“{points[0].run_id}” to {points[-1].value:.4g}, over {len(points)} runs."
        for (clustering, metric), points in drawn.items()
    ]
    return [Section("Over the earlier runs", [], findings, [draw_trends(drawn)])]


def _latest_points(values: Sequence[Measurement], run: RunSummary) -> _Trends:
    trends: _Trends = {}
    for metric in HEADLINES:
        for value in values:
            if value.metric == metric and value.parameter is None and value.value is not None:
                point = Point(run.id, run.passed, value.value, value.ci_low, value.ci_high)
                trends[str(value.clustering), metric] = [point]
    return dict(islice(trends.items(), _MAX_PANELS))


def _add_earlier_points(trends: _Trends, stored: StoredRows, earlier: EarlierRuns) -> None:
    """Append the points of the comparable runs to each trend, the latest first."""
    runs = {run.key: run for run in earlier.runs if not run.settings.get("trial")}
    settings = earlier.judged.settings
    comparable_keys = {}
    for _, metric in trends:
        keys = (key for key, run in runs.items() if not conflicts(metric, run.settings, settings))
        comparable_keys[metric] = set(islice(keys, MAX_RUNS))
    all_keys = {key for keys in comparable_keys.values() for key in keys}
    if not all_keys:
        return
    rows = stored("metrics", all_keys).where(F.col("metric").isin(list(comparable_keys)))
    rows = rows.where("slice_col IS NULL AND parameter IS NULL AND value IS NOT NULL")
    collected = rows.drop("created_at").collect()
    for row in sorted(collected, key=lambda row: runs[row.run_key].time, reverse=True):
        run = runs[row.run_key]
        if (row.clustering, row.metric) in trends and run.key in comparable_keys[row.metric]:
            point = Point(run.id, run.passed, row.value, row.ci_low, row.ci_high)
            trends[row.clustering, row.metric].append(point)
