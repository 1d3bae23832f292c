"""The 95% intervals of paired changes, of which most may be zero and a few large.

A paired change is the difference between two clusterings' scores on the same data. A unit's
influence is how far that row or entity moves the change. A margin is the half-width of the
interval.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from spark_clustereval.worker.sampling.quantiles import student_95

# The largest of a few changes is well below the largest there could be, and of many is close.
_REACH = 6
# A variance from few changes is poorly known, so a margin allows for this many more. Changes of one
# size and direction then tell from the sixth on, as they do in a sign test.
_MORE_CHANGES = 2
_NORMAL_95 = 1.96
# Classes are entities if there are this many, and a run keeps this share of them in one piece.
_MANY_CLASSES = 20
_WHOLE_SHARE = 0.25
# A smaller standard error comes from the order of a sum.
_ROUNDING = 1e-13


class InfluenceSums(NamedTuple):
    """Holds the sums from which the interval of a change in BCubed F1 is computed.

    An influence is how far one row, or one entity, moves the change between two runs. An entity is
    the rows of a true class, or of a few classes that a run merged.
    """

    row_squares: float
    entity_squares: float
    entity_fourth_powers: float
    # The weight of all rows, and the same sum with each row's weight as one unit squared.
    mass: float
    mass_squares: float
    classes: float
    # The classes of several rows, and those of them that either run has in a single cluster.
    larger_classes: float
    whole_classes: float

    @property
    def of_entities(self) -> bool:
        """Whether whole entities, and not rows, are the independent units of the interval.

        They are if the true classes are many and the runs often keep one in a single cluster, as
        with duplicate records but not with topics.
        """
        are_whole = self.whole_classes >= _WHOLE_SHARE * self.larger_classes
        return self.classes >= _MANY_CLASSES and are_whole

    def margin(self, f1: float) -> float:
        """Return the half-width of the change's 95% interval, near this value of BCubed F1."""
        if self.of_entities:
            return margin_of_units(self.entity_squares, self.entity_fourth_powers)
        # A row that leaves a large class loses its own score, and costs the other rows as much.
        of_a_row = 2 * f1 * self.mass_squares / self.mass**2
        return _margin(self.row_squares, of_a_row**2)


def margin_of_units(squares: float, fourth_powers: float) -> float:
    """Return the half-width of the 95% interval for a sum of independent terms.

    The arguments are the sums of the terms' squares and of their fourth powers.
    """
    if squares < _ROUNDING**2:
        return 0.0
    return _margin(squares, fourth_powers / squares)


def margin_bound(row_squares: float, classes: float, largest_entity: float, rows: float) -> float:
    """Return an upper bound on `InfluenceSums.margin`, for rows whose weights are whole numbers.

    `row_squares` is an upper bound on the field of that name, and `largest_entity` is one on the
    number of rows that count as one entity.
    """
    by_row = _margin(row_squares, (2 / rows) ** 2)
    if classes < _MANY_CLASSES:
        return by_row
    # By Cauchy and Schwarz, the square of a sum of m influences is at most m times their squares.
    by_entity = largest_entity * row_squares
    return max(by_row, _margin(by_entity, by_entity))


def _margin(variance: float, square_of_a_change: float) -> float:
    """Return the half-width of a 95% interval, widened for changes that the data may have missed.

    It adds `_MORE_CHANGES` times `square_of_a_change` to the variance.
    """
    return _NORMAL_95 * math.sqrt(variance + _MORE_CHANGES * square_of_a_change)


def paired_interval(
    count: int, mean: float, variance: float, largest: float, changed: int, scale: float = 1.0
) -> tuple[float, float]:
    """Return the ends of the 95% interval for the mean of `count` paired changes.

    `variance` is the changes' population variance, `largest` their largest absolute value, and
    `changed` the number that are not zero.

    Student's interval is too short on the side of a large change that the sample happened to miss.
    So each end is Student's for the changes and one more, which lies far out on that side.

    If nothing changed, the interval comes from the largest share of the population that could have
    changed unseen, by up to `scale` each.
    """
    if not changed:
        bound = scale * (1 - 0.025 ** (1 / count))
        return -bound, bound

    def end(side: int) -> float:
        step = side * largest * (1 + _REACH / changed) - mean
        squares = count * variance + step**2 * count / (count + 1)
        error = math.sqrt(squares / count / (count + 1))
        return mean + step / (count + 1) + side * student_95(count) * error

    return end(-1), end(1)
