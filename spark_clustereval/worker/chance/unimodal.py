"""Giving a column one mode, while its skew, its tails and its repeated values stay."""

from __future__ import annotations

import numpy as np

from spark_clustereval.worker.arrays import Array, run_starts

_QUANTILES = 100


def unimodal(ordered: Array) -> Array:
    """Return sorted values close to the sorted `ordered`, whose density rises and then falls.

    The least and the greatest value keep their shares. So an amount that is mostly 0, or that is
    capped, stays so, and only the amounts between the two ends are changed.
    """
    inner = slice(
        np.searchsorted(ordered, ordered[0], "right"), np.searchsorted(ordered, ordered[-1])
    )
    values = ordered[inner]
    starts = run_starts(values)
    if len(starts) < 3:
        return ordered
    distinct = values[starts]
    counts = np.diff(starts, append=len(values))
    gaps = np.diff(distinct)
    cells = np.minimum(np.append(gaps[0], gaps), np.append(gaps, gaps[-1]))
    # Counts repeat, and each repeated value would be a mode. So it is spread over a cell around
    # it for the fit, and whatever lies in that cell afterwards is put back on the value.
    within = (np.arange(len(values)) - np.repeat(starts, counts) + 0.5) / np.repeat(counts, counts)
    fitted = _with_one_mode(values + (within - 0.5) * np.repeat(cells, counts))
    nearest = np.searchsorted(distinct[:-1] + gaps / 2, fitted)
    in_cell = abs(fitted - distinct[nearest]) <= cells[nearest] / 2
    result = ordered.copy()
    result[inner] = np.where(in_cell, distinct[nearest], fitted)
    return result


def _with_one_mode(ordered: Array) -> Array:
    """Return sorted values with one mode, by smoothing the gaps between the values' quantiles.

    A density that rises and then falls has gaps that fall and then rise. So the gaps get the best
    such fit, by isotonic regression on either side of each possible mode.
    """
    from scipy.special import ndtr, ndtri

    count = len(ordered)
    # The quantiles lie closer in the tails, where a few rows decide what k-means does.
    reach = -ndtri(0.5 / count)
    knots = np.unique((ndtr(np.linspace(-reach, reach, _QUANTILES)) * count).astype(int))
    widths = np.diff(knots)
    gaps = np.diff(ordered[knots]) / (ordered[-1] - ordered[0])
    falling = _FallingFits(gaps, widths)
    rising = _FallingFits(gaps[::-1], widths[::-1])
    mode = int(np.argmax(np.add(falling.explained, rising.explained[::-1])))
    # Between the ends of its pools, the fit is a straight line.
    ends = falling.ends(mode)
    ends += [len(gaps) - end for end in rising.ends(len(gaps) - mode)]
    kept = knots[np.unique(ends)]
    return np.interp(np.arange(count), kept, ordered[kept])


class _FallingFits:
    """The best falling fit to the first k slopes, for every k. A slope is a gap over its width.

    One sweep of the pool-adjacent-violators algorithm finds them all. A pool is a run of
    neighbouring gaps that are fitted by one slope.

    Attributes:
        explained: For each number of leading gaps, the sum of squares that their fit explains.
    """

    def __init__(self, gaps: Array, widths: Array) -> None:
        self.explained = [0.0]
        # For each number of leading gaps, the start, the gap and the width of their last pool.
        self._pools = [(0, np.inf, 1)]
        for start, (gap, width) in enumerate(zip(gaps.tolist(), widths.tolist(), strict=True)):
            earlier_start, earlier_gap, earlier_width = self._pools[start]
            while earlier_gap * width < gap * earlier_width:
                start = earlier_start
                gap += earlier_gap
                width += earlier_width
                earlier_start, earlier_gap, earlier_width = self._pools[start]
            self._pools.append((start, gap, width))
            self.explained.append(self.explained[start] + gap * gap / width)

    def ends(self, count: int) -> list[int]:
        """Return the pools' bounds in the fit of the first `count` gaps, from `count` to 0."""
        ends = [count]
        while ends[-1]:
            ends.append(self._pools[ends[-1]][0])
        return ends
