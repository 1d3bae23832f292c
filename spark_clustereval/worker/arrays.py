"""Array types, and two helpers for slicing arrays."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
# Rows of features: a dense float array, or a SciPy CSR matrix.
Points = Any


def slices(length: int, step: int) -> Iterator[slice]:
    step = max(1, step)
    return (slice(start, min(start + step, length)) for start in range(0, length, step))


def run_starts(values: Array) -> Array:
    """Return the positions at which a stretch of equal consecutive values begins."""
    return np.flatnonzero(np.concatenate([[len(values) > 0], values[1:] != values[:-1]]))
