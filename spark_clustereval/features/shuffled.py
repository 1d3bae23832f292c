"""The passes that send rows to their cluster: for very many clusters, sparse rows, exact scores."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from spark_clustereval.features.costs import Shape
from spark_clustereval.features.table import FeatureTable
from spark_clustereval.options import PLOTTED_ROWS
from spark_clustereval.spark.executors import Batches, fold, pairwise
from spark_clustereval.worker.arrays import Array
from spark_clustereval.worker.geometry.dispersion import Totals, totals_of
from spark_clustereval.worker.geometry.moments import Moments
from spark_clustereval.worker.geometry.silhouette import Neighbours, search
from spark_clustereval.worker.passes.first_pass import FeatureSummary
from spark_clustereval.worker.rows.blocks import Block
from spark_clustereval.worker.sampling.intervals import (
    Estimate,
    plain_mean,
    rows_for_any_spread,
)
from spark_clustereval.worker.sampling.priority_sample import pooled_draw

_Tally = tuple[Totals, Neighbours | None]


class PooledSample(NamedTuple):
    totals: Totals
    mean: Estimate
    macro: Estimate
    # The silhouettes of the first rows of the priority sample.
    values: Array


def tally(table: FeatureTable, queries: Block | None = None) -> _Tally:
    """Return the clusters' totals and, if there are queries, each query's neighbours.

    With queries under cosine, both are measured on rows scaled to length 1.
    """
    read = table.group_reader(unit=queries is not None and table.options.cosine)
    distance = table.options.distance

    def summarise(batches: Batches) -> _Tally | None:
        totals: Totals | None = None

        def counted() -> Iterator[tuple[Moments, Iterator[Block]]]:
            nonlocal totals
            for group in read(batches):
                more = totals_of(group.moments)
                totals = more if totals is None else totals.merged(more)
                yield group.moments, iter(group.blocks())

        stream = counted()
        found = None if queries is None else search(queries, stream, distance)
        for _ in stream:
            pass
        return None if totals is None else (totals, found)

    def merge(first: _Tally, second: _Tally) -> _Tally:
        (totals, found), (other_totals, other_found) = first, second
        return totals.merged(other_totals), found and other_found and found.merged(other_found)

    scoring = "" if queries is None else f", and scoring {queries.rows:,} rows against them"
    with table.working(f"Gathering the clusters{scoring}"):
        state = fold(table.by_cluster(), summarise, pairwise(merge))
    if state is None:
        raise table.changed()
    return state


def neighbours(table: FeatureTable, queries: Block) -> Neighbours:
    """Return each query's mean distance to its own cluster and to the nearest other."""
    return _tally_with(table, queries)[1]


def _tally_with(table: FeatureTable, queries: Block) -> tuple[Totals, Neighbours]:
    totals, found = tally(table, queries.on_unit_sphere() if table.options.cosine else queries)
    if found is None or not found.sizes.all():
        raise table.changed()
    return totals, found


def sample_silhouette(table: FeatureTable, summary: FeatureSummary) -> PooledSample:
    """Estimate the silhouette from an unstratified sample that is scored against all rows.

    A round shuffles the table, so the first one scores as many rows as cost about that much.
    """
    options, sample, shape = table.options, summary.priority_sample, Shape.of(summary)
    cap = min(options.max_sample_size, rows_for_any_spread(options.tolerance))
    size = min(cap, max(PLOTTED_ROWS, int(shape.shuffle / shape.against_rows)))
    values, sizes = np.empty(0), np.empty(0)
    while True:
        drawn, chances = pooled_draw(sample, size)
        if len(drawn) > len(values):
            totals, found = _tally_with(table, sample.block.take(drawn[len(values) :]).trimmed())
            values, sizes = np.append(values, found.silhouette), np.append(sizes, found.sizes)
        weights = sample.block.weights[drawn] / chances
        mean, macro = (plain_mean(values, each, chances) for each in (weights, weights / sizes))
        if mean.half_width <= options.tolerance or size == cap or len(drawn) < size:
            return PooledSample(totals, mean, macro, values)
        size = math.ceil(min(cap, size * max(2, 1.5 * (mean.half_width / options.tolerance) ** 2)))
