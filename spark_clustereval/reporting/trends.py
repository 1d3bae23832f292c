"""A report's section on the earlier runs, and its sentences on when and how a score changed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import pairwise

from spark_clustereval.reporting.gates import is_discounted
from spark_clustereval.reporting.metric_names import number, quoted, subject_name
from spark_clustereval.reporting.page import Section, Table
from spark_clustereval.reporting.wording import counted
from spark_clustereval.results.trend import (
    CALM_RUNS,
    Change,
    Point,
    Subject,
    Trend,
    bound_value,
    change_of,
    first_beyond,
)
from spark_clustereval.results.verdicts import Verdict


def of_trends(
    trends: Mapping[Subject, Trend], parameter_name: str, stands_first: bool = False
) -> Section:
    """Return the section that draws the trends, with a sentence on each below the figure."""
    # This imports Matplotlib, which is an extra.
    from spark_clustereval.reporting.charts.trend_charts import draw_trends

    courses = [[_course(subject, trend, parameter_name)] for subject, trend in trends.items()]
    table = Table("The trends in words", "", [["how each score moved"], *courses])
    figure = draw_trends(trends, parameter_name)
    return Section("Over the earlier runs", [], [], [figure], [table], stands_first=stands_first)


def _course(subject: Subject, trend: Trend, parameter_name: str) -> str:
    """Say where a score began and ended, and whether in one step or in many."""
    points = trend.points
    first = points[0]
    last = points[-1]
    name = f"T{subject_name(subject, parameter_name)[1:]}"
    if all(number(point.value, last.value) == number(last.value, point.value) for point in points):
        return f"{name} was {number(last.value, 1)} in all {len(points)} runs."
    text = f"{name} went {_from_to(first, last)}, over {len(points)} runs."
    failure = next((verdict for verdict in trend.verdicts if verdict.passed is False), None)
    change = change_of(points, failure)
    if change is not None:
        return f"{text} {_pace(change, last)}"
    if len(points) == 2:
        return text
    start, end = max(pairwise(points), key=lambda pair: abs(pair[1].value - pair[0].value))
    step = number(abs(end.value - start.value))
    return f"{text} Its largest step, of {step}, came in {_run(end, last)}."


def of_failure(failure: Verdict, trend: Trend | None) -> str:
    """Say since which run a gate's bound is crossed, and whether that came suddenly."""
    if failure.judged is None and trend is None:
        return "The gate had nothing to compare, so its failure does not show that anything fell."
    if trend is None:
        return "No earlier run has a comparable value, so this page cannot say when this began."
    points = trend.points
    if failure.judged is None:
        return f"In the run before, {quoted(points[-2].run_id)}, it was {number(points[-2].value)}."
    change = change_of(points, failure)
    if change is not None:
        pace = _pace(change, points[-1])
    elif len({point.value for point in points}) == 1:
        pace = "The value itself has not changed."
    elif len(points) <= CALM_RUNS:
        pace = "The runs are too few to tell a sudden change from a gradual one."
    else:
        pace = "The runs show neither one sudden step nor a steady change."
    return f"{_since(failure, points, change)} {pace}"


def _since(failure: Verdict, points: Sequence[Point], change: Change | None) -> str:
    onset = first_beyond(points, failure)
    if onset == 0:
        return (
            f"It was already beyond this bound in run {quoted(points[0].run_id)}, the first of "
            f"the {len(points)} runs that are compared."
        )
    good = points[onset - 1]
    value = number(good.value, bound_value(failure), points[-1].value, 1)
    if is_discounted(failure):
        # The earlier runs' deductions are not stored, so one within the bound may have failed too.
        return f"Before any deduction for noise, it was {value} in run {quoted(good.run_id)}."
    if onset < len(points) - 1:
        return (
            f"It has been beyond this bound for {len(points) - onset} runs, since run "
            f"{quoted(points[onset].run_id)}."
        )
    if change is not None and change.start == good:
        return "The failure began with this run."
    return f"The failure began with this run: run {quoted(good.run_id)} still had {value}."


def _pace(change: Change, last: Point) -> str:
    noun = "fall" if change.end.value < change.start.value else "rise"
    step = number(change.largest_step)
    if change.pace == "gradual":
        return (
            f"The {noun} was gradual: {_from_to(change.start, change.end)} over {change.runs} "
            f"runs, by at most {step} a run."
        )
    before = counted(change.runs, "run")
    calm = f"{before} without a change" if step == "0" else f"{before} with steps of at most {step}"
    when = "" if change.end is last else f" in {_run(change.end, last)}"
    return f"The {noun} was sudden: {_from_to(change.start, change.end)}{when}, after {calm}."


def _from_to(start: Point, end: Point) -> str:
    before = number(start.value, end.value, 1)
    return f"from {before} in run {quoted(start.run_id)} to {number(end.value, start.value, 1)}"


def _run(point: Point, last: Point) -> str:
    return "this run" if point is last else f"run {quoted(point.run_id)}"
