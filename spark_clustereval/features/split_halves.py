"""Sampled rows of both halves of a cluster that falls into two, for a reader to look at."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spark_clustereval.features.advice import SplitCandidate
from spark_clustereval.features.cluster_rows import references
from spark_clustereval.features.state import FeatureState
from spark_clustereval.features.table import FeatureTable
from spark_clustereval.worker.advice.neighbours import in_space
from spark_clustereval.worker.advice.splitting import leanings
from spark_clustereval.worker.arrays import Array
from spark_clustereval.worker.rows.blocks import Block

_ROWS_A_CLUSTER = 300


class HalvedRows(NamedTuple):
    """Holds random rows of some candidates to split, each with the weight that it stands for."""

    table: FeatureTable
    block: Block
    # For each candidate's key, the positions in `block` of its larger and of its smaller half.
    # The rows that lie farthest from the cut come first.
    halves: dict[str, tuple[Array, Array]]


def halved_rows(state: FeatureState, candidates: Sequence[SplitCandidate]) -> HalvedRows:
    """Return rows of each candidate from the first pass's sample, on the two sides of its cut.

    The rows that the cut was found on will not do, since they were scaled and rounded, and so
    cannot be found in the input again.
    """
    cut_rows = references(state)
    assert cut_rows is not None
    sample = state.draws.sample.block
    draw = state.draws.for_a_plot(sample.rows)
    weights = state.draws.stands_for(draw)
    codes = sample.recoded([[candidate.cluster for candidate in candidates]])[0, draw.rows]
    chosen = []
    halves = {}
    start = 0
    for code, candidate in enumerate(candidates):
        members = np.flatnonzero(codes == code)
        members = members[:: max(1, math.ceil(len(members) / _ROWS_A_CLUSTER))]
        chosen.append(members)
        rows = in_space(sample.take(draw.rows[members]), state.options.cosine, np.float64)
        span = cut_rows.rows_of(cut_rows.moments.keys.index(candidate.cluster))
        leaning = leanings(
            rows.points, cut_rows.points[span], cut_rows.weights[span], candidate.smaller
        )
        order = np.argsort(-abs(leaning), kind="stable")
        is_smaller = leaning[order] > 0
        halves[candidate.cluster] = (start + order[~is_smaller], start + order[is_smaller])
        start += len(members)
    kept = np.concatenate(chosen)
    block = sample.take(draw.rows[kept])._replace(weights=weights[kept])
    return HalvedRows(state.table, block, halves)
