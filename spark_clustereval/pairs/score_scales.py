"""What the range of the pairs' scores says of thresholds: which are round, and which are off it."""

from __future__ import annotations

import math
import re
from decimal import Decimal
from typing import NamedTuple

from spark_clustereval.errors import InputError, option_text, threshold_text
from spark_clustereval.pairs.match_columns import words_of

_MAX_ROUND_STEPS = 25
# Probabilities crowd at both ends, where thresholds are chosen by their number of nines.
_NEAR_THE_ENDS = (0.001, 0.01, 0.99, 0.999)
# Rounding takes a cosine, or the last of a row of thresholds, a little past 1.
_ONE = 1 + 1e-6
_UNBOUNDED = re.compile(r"\b(match weight|logits?|log|odds|bayes|margin|count|bm|raw)\b")
_PROBABILITY = re.compile(r"\b(prob|proba|probability)\b")


class Scale(NamedTuple):
    """The range of a column's finite scores, and what else tells which values it can hold."""

    name: str
    lowest: float
    highest: float
    higher_is_closer: bool = True
    is_integer: bool = False

    def require(self, threshold: float) -> None:
        """Raise if a threshold is of another scale. One that no pair reaches may well be sound."""
        kind = self._kind_that_excludes(threshold)
        if kind is None:
            return
        raise InputError(
            f"The threshold {threshold_text(threshold)} is off the scale of column {self.name!r} "
            f"({option_text('score_col')}), whose scores run from {self.lowest:.6g} to "
            f"{self.highest:.6g} and look like {kind}. Give a threshold on that scale, or the "
            "column that this one is meant for. If these scores do have no bounds, as match "
            "weights have none, rename the column to raw_score."
        )

    def _kind_that_excludes(self, threshold: float) -> str | None:
        words = words_of(self.name)
        links_all = -math.inf if self.higher_is_closer else math.inf
        if threshold == links_all or _UNBOUNDED.search(words):
            return None
        if _PROBABILITY.search(words) and self._lies_in(0, _ONE):
            return None if 0 <= threshold <= _ONE else "probabilities"
        if not self.higher_is_closer:
            # A distance has no upper bound, however near a few pairs are.
            return "distances, which are never negative" if threshold < 0 <= self.lowest else None
        # Whole numbers may be counts, of which a few pairs have only 0 and 1.
        if self._lies_in(-_ONE, _ONE) and not self.is_integer and abs(threshold) > _ONE:
            return "similarities of at most 1"
        if self._lies_in(10, 100) and self.highest >= 50 and 0 < threshold < 1:
            return "percentages"
        return None

    def _lies_in(self, low: float, high: float) -> bool:
        return low <= self.lowest and self.highest <= high

    def round_values(self) -> list[float]:
        """Return the multiples of a step such as 0.01, 0.05 or 5 that lie in the range.

        Every step divides all the larger ones, so a narrower range loses none of its values.
        """
        lowest = Decimal(repr(self.lowest))
        highest = Decimal(repr(self.highest))
        if lowest == highest:
            return []
        finest = (highest - lowest) / _MAX_ROUND_STEPS
        if self.is_integer:
            finest = max(finest, Decimal(1))
        power = Decimal(10) ** finest.adjusted()
        step = next(power * times for times in (1, 5, 10) if power * times >= finest)
        multiples = range(math.ceil(lowest / step), math.floor(highest / step) + 1)
        values = {float(step * multiple) for multiple in multiples}
        if self._lies_in(-_ONE, _ONE) and not self.is_integer:
            values.update(_NEAR_THE_ENDS)
        return sorted(value for value in values if self.lowest <= value <= self.highest)
