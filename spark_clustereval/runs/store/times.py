"""Stored times as microseconds, because Spark would give a timestamp in the driver's own zone."""

from __future__ import annotations

from datetime import datetime, timedelta, timezone

MICROSECOND = timedelta(microseconds=1)
_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)


def now() -> datetime:
    return datetime.now(timezone.utc)


def from_micros(micros: int) -> datetime:
    """Return the time in UTC that Spark's `unix_micros` gave as a number."""
    return _EPOCH + micros * MICROSECOND
