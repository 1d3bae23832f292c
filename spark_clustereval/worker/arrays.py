"""Array types, and helpers for slicing and ordering arrays."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
# Rows of features: a dense float array, or a SciPy CSR matrix.
Points = Any


def slices(length: int, step: int) -> Iterator[slice]:
    """Cut the positions below `length` into slices of `step`, or of 1 if `step` is smaller."""
    step = max(1, step)
    return (slice(start, min(start + step, length)) for start in range(0, length, step))


def run_starts(values: Array) -> Array:
    """Return the positions at which a stretch of equal consecutive values begins."""
    return np.flatnonzero(np.concatenate([[len(values) > 0], values[1:] != values[:-1]]))


def stable_order(codes: Array) -> Array:
    """Return the order that sorts non-negative codes, keeping equal codes in their given order."""
    # NumPy sorts 16-bit integers by radix, several times as fast.
    small = codes.max(initial=0) < 2**16
    return np.argsort(codes.astype(np.uint16) if small else codes, kind="stable")


def joined_ranges(starts: Array, lengths: Array) -> Array:
    """Return the integers of several ranges, one range after the other."""
    starts_in_result = np.cumsum(lengths) - lengths
    return np.arange(lengths.sum()) + np.repeat(starts - starts_in_result, lengths)


def quotient(numerator: Any, denominator: Any, if_zero: float) -> Array:
    """Divide numbers or arrays, with a stated result wherever the denominator is zero."""
    is_zero = np.equal(denominator, 0)
    return np.where(is_zero, if_zero, numerator / np.where(is_zero, 1, denominator))
