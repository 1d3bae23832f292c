"""The quantile behind every 95% interval."""

from __future__ import annotations


def student_95(freedom: float) -> float:
    """Return the quantile of Student's t that gives a two-sided 95% interval."""
    from scipy.special import stdtrit

    return float(stdtrit(max(freedom, 1), 0.975))
