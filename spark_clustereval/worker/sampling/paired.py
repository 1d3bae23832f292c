"""The 95% interval for the mean of paired changes, of which most may be zero and a few large."""

from __future__ import annotations

import math

from spark_clustereval.worker.sampling.quantiles import student_95

# The largest of a few changes is well below the largest there could be, and of many is close.
_REACH = 6


def paired_interval(
    count: int, mean: float, variance: float, largest: float, changed: int
) -> tuple[float, float]:
    """Take the changes' population variance, their largest size, and how many are not zero.

    Student's interval is too short on the side of a large change that the sample happened to miss.
    So each end is Student's for the changes and one more, which lies far out on that side.
    """
    if not changed:
        return 0.0, 0.0

    def end(side: int) -> float:
        step = side * largest * (1 + _REACH / changed) - mean
        squares = count * variance + step**2 * count / (count + 1)
        error = math.sqrt(squares / count / (count + 1))
        return mean + step / (count + 1) + side * student_95(count) * error

    return end(-1), end(1)
