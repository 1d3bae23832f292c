"""Passes that shuffle each cluster's rows to one task, so that no task needs all centroids."""

from __future__ import annotations

from collections.abc import Iterator

from spark_clustereval.features.table import FeatureTable
from spark_clustereval.spark.executors import Batches, fold, pairwise
from spark_clustereval.worker.geometry.dispersion import Totals, totals_of
from spark_clustereval.worker.geometry.moments import Moments
from spark_clustereval.worker.geometry.silhouette import Neighbours, search
from spark_clustereval.worker.rows.blocks import Block

_Tally = tuple[Totals, Neighbours | None]


def tally(table: FeatureTable, queries: Block | None = None) -> _Tally:
    """Return sums over all clusters, and the scores of `queries`, from one shuffle by cluster.

    The queries are rows to score. Each gets its mean distance to its cluster and to the nearest
    other cluster. Without queries, that part of the result is None. With queries under cosine, both
    parts are measured on rows scaled to length 1.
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
        nearest = None if queries is None else search(queries, stream, distance)
        # The totals need every cluster, also where no search has read them.
        for _ in stream:
            pass
        return None if totals is None else (totals, nearest)

    def merge(first: _Tally, second: _Tally) -> _Tally:
        totals, nearest = first
        other_totals, other_nearest = second
        totals = totals.merged(other_totals)
        if nearest is None or other_nearest is None:
            return totals, None
        return totals, nearest.merged(other_nearest)

    scoring = "" if queries is None else f", and scoring {queries.rows:,} rows against them"
    with table.working(f"Gathering the clusters{scoring}"):
        state = fold(table.by_cluster(), summarise, pairwise(merge))
    if state is None:
        raise table.changed()
    return state


def neighbours(table: FeatureTable, queries: Block) -> tuple[Totals, Neighbours]:
    """Return the sums over all clusters, and the scores of the rows `queries`, from a shuffle.

    A row's scores are its mean distances to its cluster and to the nearest other cluster.
    """
    if table.options.cosine:
        queries = queries.on_unit_sphere()
    totals, nearest = tally(table, queries)
    if nearest is None or not nearest.sizes.all():
        raise table.changed()
    return totals, nearest
