"""Finding the shortest number that links the same pairs as a threshold does."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Decimal
from typing import NamedTuple

from pyspark.sql import functions as F

from spark_clustereval.pairs.links import Links
from spark_clustereval.pairs.pair_scores import PairScore
from spark_clustereval.spark.ranking import with_step

# A person writes no more digits than these. Further ones come from arithmetic, or from a matcher.
_WRITTEN_DIGITS = 8
_DIGITS_OF_A_DOUBLE = 17


class Gap(NamedTuple):
    """Holds the closeness of the two pairs on either side of a cutoff."""

    # None if every pair links.
    closest_unlinked: float | None
    # Infinite if no pair links.
    loosest_linked: float

    def holds(self, cutoff: float) -> bool:
        """Tell whether this cutoff links the same pairs."""
        is_above = self.closest_unlinked is None or cutoff > self.closest_unlinked
        return is_above and cutoff <= self.loosest_linked


def short_thresholds(
    links: Links, thresholds: Iterable[float], are_given: bool = False
) -> dict[float, float]:
    """Return, for some thresholds, the number with the fewest digits that links the same pairs.

    A reader looks for the curve's round values, and for thresholds that were written by hand, as
    they are. So those are left out. The others take one scan of the pairs' scores.
    """
    thresholds = [threshold for threshold in thresholds if math.isfinite(threshold)]
    if are_given:
        long = [threshold for threshold in thresholds if threshold != _as_written(threshold)]
    else:
        scale = links.counts.scale
        round_values = scale.round_values() if scale else []
        long = [threshold for threshold in thresholds if threshold not in round_values]
    if not long:
        return {}
    cutoffs = sorted({links.score.cutoff(threshold) for threshold in long})
    gaps = dict(zip(cutoffs, _gaps(links, cutoffs), strict=True))
    short = {}
    for threshold in long:
        gap = gaps[links.score.cutoff(threshold)]
        written = _as_written(threshold)
        # Whoever computed 0.7500000000000001 meant 0.75, even if 0.8 links the same pairs.
        was_meant = are_given and math.isclose(written, threshold, rel_tol=1e-14)
        if was_meant and gap.holds(links.score.cutoff(written)):
            short[threshold] = written
        else:
            short[threshold] = shortest_in(gap, threshold, links.score)
    return short


def shortest_in(gap: Gap, threshold: float, score: PairScore) -> float:
    """Return the number with the fewest digits whose cutoff lies in the gap.

    Of several such numbers, it is the nearest to the threshold.
    """
    exact = Decimal(repr(threshold))
    coarsest = exact.adjusted()
    # Past the loosest pair, 0 would link the same pairs too, but be poor advice for other pairs.
    if gap.closest_unlinked is not None:
        coarsest = max(coarsest, 0)
    for power in range(coarsest, exact.adjusted() - _DIGITS_OF_A_DOUBLE, -1):
        for rounding in (ROUND_HALF_EVEN, ROUND_FLOOR, ROUND_CEILING):
            # Adding 0 turns -0.0 into 0.0.
            candidate = float(exact.quantize(Decimal(1).scaleb(power), rounding)) + 0.0
            if gap.holds(score.cutoff(candidate)):
                return candidate
    return threshold


def _as_written(threshold: float) -> float:
    return float(f"{threshold:.{_WRITTEN_DIGITS}g}")


def _gaps(links: Links, cutoffs: Sequence[float]) -> list[Gap]:
    """Return the gap around each of the rising cutoffs."""
    # Step 0 has the pairs that reach none of the cutoffs.
    starts = F.array(*map(F.lit, [-math.inf, *cutoffs]))
    scores = links.pairs().select("score", starts.alias("cutoffs"))
    steps = with_step(scores, "score", len(cutoffs) + 1).groupBy("step")
    ranges = steps.agg(F.min("score").alias("low"), F.max("score").alias("high")).collect()
    gaps = []
    for step in range(1, len(cutoffs) + 1):
        unlinked = max((row.high for row in ranges if row.step < step), default=None)
        linked = min((row.low for row in ranges if row.step >= step), default=math.inf)
        gaps.append(Gap(unlinked, linked))
    return gaps
