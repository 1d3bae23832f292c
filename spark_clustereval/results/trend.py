"""One run's place in the trend of a metric."""

from __future__ import annotations

from typing import NamedTuple


class Point(NamedTuple):
    """A metric's value and interval in one run, and whether that run passed its gates."""

    run_id: str
    passed: bool
    value: float = 0.0
    low: float | None = None
    high: float | None = None
