"""Giving a column one mode, while its skew, its tails and its repeated values stay."""

from __future__ import annotations

import numpy as np

from spark_clustereval.worker.arrays import Array, run_starts

_QUANTILES = 100


def unimodal(ordered: Array) -> Array:
    """Return sorted values like these sorted ones, whose density rises and then falls.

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
    """Fit the gaps between the quantiles by a sequence that falls and then rises."""
    from scipy.special import ndtr, ndtri

    count = len(ordered)
    # The quantiles lie closer in the tails, where a few rows decide what k-means does.
    reach = -ndtri(0.5 / count)
    knots = np.unique((ndtr(np.linspace(-reach, reach, _QUANTILES)) * count).astype(int))
    widths = np.diff(knots)
    span = ordered[-1] - ordered[0]
    gaps = np.diff(ordered[knots]) / span
    falling_fit = _falling(gaps, widths)[1]
    rising_fit = _falling(gaps[::-1], widths[::-1])[1]
    mode = int(np.argmax(falling_fit + rising_fit[::-1]))
    before = _falling(gaps[:mode], widths[:mode])[0]
    after = _falling(gaps[mode:][::-1], widths[mode:][::-1])[0][::-1]
    rises = np.cumsum(np.concatenate([[0], before, after]) * np.append(0, widths))
    return ordered[0] + span * np.interp(np.arange(count), knots, rises)


def _falling(gaps: Array, widths: Array) -> tuple[Array, Array]:
    """Fit falling slopes to gaps ÷ widths by isotonic regression, pooling adjacent violators.

    Also return, for each number of leading gaps from 0, the sum of squares that their fit explains.
    """
    pools: list[tuple[float, float, int]] = []
    explained = [0.0]
    for gap, width in zip(gaps.tolist(), widths.tolist(), strict=True):
        length = 1
        while pools and pools[-1][0] * width < gap * pools[-1][1]:
            pooled_gap, pooled_width, pooled_length = pools.pop()
            gap += pooled_gap
            width += pooled_width
            length += pooled_length
        pools.append((gap, width, length))
        explained.append(explained[-length] + gap * gap / width)
    slopes = [gap / width for gap, width, length in pools for _ in range(length)]
    return np.array(slopes), np.array(explained)
