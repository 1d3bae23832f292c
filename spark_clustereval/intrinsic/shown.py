"""A seeded sample of rows to look at, in which small clusters stay visible."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from spark_clustereval.intrinsic.partitioned import tally
from spark_clustereval.intrinsic.points import PointTable
from spark_clustereval.kernels.arrays import Array
from spark_clustereval.kernels.blocks import Block
from spark_clustereval.kernels.neighbours import search
from spark_clustereval.kernels.reserve import stratified_draw
from spark_clustereval.kernels.runs import runs
from spark_clustereval.kernels.survey import Survey

SHOWN_ROWS = 4000


class Shown(NamedTuple):
    block: Block
    # The weight that each row stands for.
    weights: Array
    survey: Survey


def draw(survey: Survey, size: int) -> Shown:
    block, cutoff, _ = survey.reserve
    if survey.moments is None:
        drawn = np.flatnonzero(block.priorities < cutoff)[:size]
        threshold = min(cutoff, block.priorities[len(drawn)]) if len(drawn) < block.rows else cutoff
        chances = np.minimum(1, block.weights[drawn] * threshold)
    else:
        (moments,) = survey.moments
        codes = block.recoded([moments.keys])[0]
        drawn, chances = stratified_draw(survey.reserve, codes, moments.rows, size)
    return Shown(block.take(drawn).trimmed(), block.weights[drawn] / chances, survey)


def exact_silhouettes(table: PointTable, shown: Shown) -> Array:
    """Of the shown rows, each against all rows."""
    cosine, reserve = table.geometry.cosine, shown.survey.reserve
    queries = shown.block.on_unit_sphere() if cosine else shown.block
    if reserve.complete:
        whole = (reserve.block.on_unit_sphere() if cosine else reserve.block).grouped()
        stream = ((run.moments, run.blocks()) for run in runs([whole]))
        return search(queries, stream, table.geometry.distance).silhouette
    found = tally(table, queries)[1]
    assert found is not None
    return found.silhouette
