"""One run's place in the trend of a metric."""

from __future__ import annotations

from typing import NamedTuple


class Point(NamedTuple):
    run_id: str
    # When the run began, in microseconds since 1970.
    micros: int
    passed: bool
    value: float = 0.0
    low: float | None = None
    high: float | None = None
