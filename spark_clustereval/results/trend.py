"""A metric over a dataset's runs, and whether it changed at once or little by little."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import pairwise
from statistics import median
from typing import Literal, NamedTuple

from spark_clustereval.results.gates import ROUNDING
from spark_clustereval.results.verdicts import IN_PERCENT, Verdict

# A change is judged on so many runs before the gate's bound was crossed, and on all runs since.
RUNS_BEFORE = 14
# A sudden step follows at least CALM_RUNS runs, and is SUDDEN times the largest step among them.
CALM_RUNS = 4
SUDDEN = 5
# A gradual change spans at least so many runs, and no step is over a third of it.
GRADUAL_RUNS = 6


class Point(NamedTuple):
    """A metric's value and interval in one run, and whether that run passed its gates."""

    run_id: str
    passed: bool
    value: float = 0.0
    low: float | None = None
    high: float | None = None


class Subject(NamedTuple):
    """What a trend follows: a metric of a whole clustering, or of one slice or group of it."""

    metric: str
    clustering: str | None
    parameter: float | None = None
    slice_col: str | None = None
    slice: str | None = None
    # Whether `slice` is a group's id, so that its values are in the table `per_group`.
    is_group: bool = False

    @classmethod
    def of(cls, verdict: Verdict) -> Subject:
        is_group = verdict.slice_col is not None and verdict.gate.split()[0] == "each"
        place = verdict.clustering, verdict.parameter, verdict.slice_col, verdict.slice
        return cls(verdict.metric, *place, is_group)


class Trend(NamedTuple):
    """A subject's points, from the oldest to the judged run's, and the verdicts of its gates."""

    points: Sequence[Point]
    verdicts: Sequence[Verdict] = ()


class Change(NamedTuple):
    """How a metric came to its last value: a step from `start` to `end`, or a slope between."""

    pace: Literal["sudden", "gradual"]
    start: Point
    end: Point
    # The runs before a sudden step, or the runs of a gradual change.
    runs: int
    # The largest step between those runs. For a gradual change, only steps in its direction count.
    largest_step: float


def failing_direction(verdict: Verdict) -> int:
    """Return -1 if the gate fails for low values, and 1 if it fails for high ones."""
    return -1 if verdict.kind.endswith(("floor", "drop")) else 1


def bound_value(verdict: Verdict) -> float | None:
    """Return the gate's bound as a value of its metric, or None if it lacks a baseline."""
    return _as_value(verdict, verdict.bound)


def judged_value(verdict: Verdict) -> float | None:
    """Return what the value counted as, given its interval and any deduction for noise."""
    return None if verdict.judged is None else _as_value(verdict, verdict.judged)


def _as_value(verdict: Verdict, amount: float) -> float | None:
    if verdict.kind in ("floor", "ceiling"):
        return amount
    if verdict.previous_value is None:
        return None
    if verdict.kind.startswith(IN_PERCENT):
        amount *= abs(verdict.previous_value) / 100
    value = verdict.previous_value + failing_direction(verdict) * amount
    return value if math.isfinite(value) else None


def is_beyond(point: Point, verdict: Verdict) -> bool:
    """Tell whether a point is beyond the verdict's bound, with no deduction for noise."""
    bound = bound_value(verdict)
    end = {"floor": point.low, "ceiling": point.high}.get(verdict.kind)
    value = point.value if end is None else end
    return bound is not None and failing_direction(verdict) * (value - bound) > ROUNDING


def first_beyond(points: Sequence[Point], verdict: Verdict) -> int:
    """Return the position from which on every point before the last is beyond the bound."""
    position = len(points) - 1
    while position > 0 and is_beyond(points[position - 1], verdict):
        position -= 1
    return position


def change_of(points: Sequence[Point], failure: Verdict | None = None) -> Change | None:
    """Tell whether the last value was reached suddenly or gradually, or None if neither shows.

    With `failure`, only a change towards failing that gate counts.
    """
    if failure is None:
        recent = points[-RUNS_BEFORE - 1 :]
        direction = -1 if recent[-1].value < median(point.value for point in recent) else 1
    else:
        onset = first_beyond(points, failure)
        # An earlier failure that was mended says nothing of how much good runs vary.
        before = [
            point for point in points[:onset] if point.passed or not is_beyond(point, failure)
        ]
        recent = [*before[-RUNS_BEFORE:], *points[onset:]]
        direction = failing_direction(failure)
    # With this sign, the change in question is a rise.
    values = [direction * point.value for point in recent]
    if len(values) <= CALM_RUNS or not all(map(math.isfinite, values)):
        return None
    return _sudden(recent, values) or _gradual(recent, values)


def _sudden(points: Sequence[Point], values: Sequence[float]) -> Change | None:
    """Find one step that dwarfs all steps before it, and is about the whole change."""
    steps = [after - before for before, after in pairwise(values)]
    step = max(steps)
    runs = steps.index(step) + 1
    if runs < CALM_RUNS:
        return None
    usual = max(map(abs, steps[: runs - 1]))
    whole = values[-1] - median(values[:runs])
    if step > SUDDEN * usual + ROUNDING and step / 2 <= whole <= step * 3 / 2:
        return Change("sudden", points[runs - 1], points[runs], runs, usual)
    return None


def _gradual(points: Sequence[Point], values: Sequence[float]) -> Change | None:
    """Find a change in small steps, in which the last third of the runs is past the first third."""
    if len(values) < GRADUAL_RUNS:
        return None
    third = len(values) // 3
    step = max(after - before for before, after in pairwise(values))
    is_steady = min(values[-third:]) > max(values[:third]) + ROUNDING
    if is_steady and step <= (values[-1] - values[0]) / 3:
        return Change("gradual", points[0], points[-1], len(points), step)
    return None
