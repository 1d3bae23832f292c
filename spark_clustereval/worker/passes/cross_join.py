"""Comparing rows with clusters where neither side is small enough to broadcast.

A group here is a share of the work, which one task does after a shuffle. Tasks that hold whole
clusters send each row to one group, and their clusters to every group. A group receives its rows as
`own` and the clusters as `shared`. It holds some of its rows at a time in memory, while the
clusters stream past.
"""

from __future__ import annotations

import itertools
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from spark_clustereval.worker.arrays import Array, Points, quotient, slices
from spark_clustereval.worker.geometry import moments as cluster_moments
from spark_clustereval.worker.geometry.among_references import estimate
from spark_clustereval.worker.geometry.dispersion import davies_bouldin_terms
from spark_clustereval.worker.geometry.moments import Moments
from spark_clustereval.worker.geometry.silhouette import CLOSED_FORMS, Neighbours, search
from spark_clustereval.worker.rows.blocks import Block, concatenate, stored_values
from spark_clustereval.worker.rows.cluster_groups import ClusterGroup
from spark_clustereval.worker.rows.spool import Spool
from spark_clustereval.worker.sampling.references import chain_samples, references_of_group
from spark_clustereval.worker.serialization import EVERY_GROUP, Message

# What a group holds in memory at once.
GROUP_ROWS = 2**14
GROUP_VALUES = 2**22
# A group that was dealt a little more than that still takes its rows at once.
_MOST_LOAD = 1.25

ROW_SCHEMA = (
    "key string, fingerprint string, weight double, size double, compactness double, "
    "separation double, nearest string, silhouette double"
)
CLUSTER_SCHEMA = (
    "key string, weight double, copies double, spread double, davies_bouldin_term double"
)


class CrossJoinPlan(NamedTuple):
    """How rows are compared with clusters. `groups` is the number of shares of the work."""

    distance: str
    groups: int
    # About how many rows stand for each cluster. 0 means all.
    references: int = 0
    # So many are enough for a cluster whose rows lie equally far from its centroid.
    usual_references: int = 0


def send_rows(cluster_groups: Iterable[ClusterGroup], plan: CrossJoinPlan) -> Iterator[Message]:
    """Yield messages that deal the rows out among `plan.groups` tasks, and send clusters to all.

    Each batch of clusters is sent as its moments. Unless those give the exact distances, a weighted
    sample of its rows follows, or all its rows if `plan.references` is 0.
    """
    turn = None
    for clusters in cluster_groups:
        if turn is None:
            # Dealt in turn from a start that the data fixes, so that a retried task deals alike.
            turn = itertools.count(zlib.crc32(clusters.moments.keys[0].encode()))
        yield Message(EVERY_GROUP, clusters.moments)
        for block in clusters.blocks():
            per_row = max(1, stored_values(block.points).mean())
            for part in slices(block.rows, int(min(GROUP_ROWS, GROUP_VALUES / per_row) / 16)):
                yield Message(next(turn) % plan.groups, block.take(part))
        if plan.distance in CLOSED_FORMS:
            continue
        if plan.references:
            yield Message(EVERY_GROUP, references_of_group(clusters, _quotas(clusters, plan)))
        else:
            for block in clusters.blocks():
                yield Message(EVERY_GROUP, block._replace(tags=None))


def _quotas(clusters: ClusterGroup, plan: CrossJoinPlan) -> Array | int:
    """Return how many sampled rows stand for each cluster. One with far outliers gets more."""
    if plan.usual_references == plan.references:
        return plan.references
    # Far outliers raise the variance much more than the mean distance to the centroid.
    inflation = quotient(clusters.moments.variances, clusters.spreads() ** 2, 1)
    return np.minimum(plan.references, plan.usual_references * inflation)


def score_rows(
    own: Iterator[Block], shared: Iterator[Any], plan: CrossJoinPlan
) -> Iterator[pa.RecordBatch]:
    """Yield the silhouettes of one task's rows, `own`, in the columns of `ROW_SCHEMA`.

    `shared` holds the clusters that `send_rows` sent to every task.
    """
    chunks = map(concatenate, _in_lists(own, lambda block: [block.points]))
    for queries, clusters in _each_with_all(chunks, _joined(shared, plan)):
        neighbours = _neighbours(queries, clusters, plan)
        keys = np.array(queries.keys[0], dtype=object)[queries.codes[0]]
        yield _batch(
            keys,
            queries.tags,
            queries.weights,
            neighbours.sizes,
            neighbours.compactness,
            neighbours.separation,
            neighbours.nearest,
            neighbours.silhouette,
        )


def _neighbours(queries: Block, shared: Iterator[Any], plan: CrossJoinPlan) -> Neighbours:
    if plan.references and plan.distance not in CLOSED_FORMS:
        return estimate(queries, _in_pairs(shared), plan.distance)
    return search(queries, _regrouped(shared), plan.distance)


def _joined(shared: Iterator[Any], plan: CrossJoinPlan) -> Iterator[Any]:
    """Join the clusters that came one by one, so that one matrix product serves many of them."""
    if plan.distance in CLOSED_FORMS:
        yield from map(
            cluster_moments.chain, _in_lists(shared, lambda moments: [moments.centroids])
        )
    elif plan.references:
        for pairs in _in_lists(_in_pairs(shared), lambda pair: [pair[0].centroids, pair[1].points]):
            yield cluster_moments.chain([moments for moments, _ in pairs])
            yield chain_samples([samples for _, samples in pairs])
    else:
        yield from shared


def _in_pairs(items: Iterator[Any]) -> Iterator[tuple[Any, Any]]:
    """Yield the first and second item together, then the third and fourth, and so on."""
    return zip(items, items, strict=True)


def _in_lists(
    items: Iterable[Any], points_of: Callable[[Any], list[Points]]
) -> Iterator[list[Any]]:
    """Yield the items in lists that one task can hold in memory, judged by their `points_of`."""
    held = []
    load = 0.0
    for item in items:
        held.append(item)
        for points in points_of(item):
            load += max(points.shape[0] / GROUP_ROWS, stored_values(points).sum() / GROUP_VALUES)
        if load >= _MOST_LOAD:
            yield held
            held = []
            load = 0.0
    if held:
        yield held


def _each_with_all(
    own: Iterable[Any], shared: Iterator[Any]
) -> Iterator[tuple[Any, Iterator[Any]]]:
    """Yield each item of `own` with an iterator over all the `shared` items.

    Items wait on the disk, because the shared ones are read once for each item of `own`.
    """
    with closing(Spool()) as waiting, closing(Spool()) as kept:
        for item in own:
            waiting.add(item)
        if len(waiting) == 1:
            yield next(iter(waiting)), shared
            return
        for item in shared:
            kept.add(item)
        for item in waiting:
            yield item, iter(kept)


def _regrouped(shared: Iterator[Any]) -> Iterator[tuple[Moments, Iterator[Block]]]:
    """Yield each `Moments` of a stream with an iterator over the blocks that follow it."""
    seen = 0

    def run_number(item: Moments | Block) -> int:
        nonlocal seen
        if isinstance(item, Moments):
            seen += 1
        return seen

    for _, items in itertools.groupby(shared, run_number):
        yield next(items), items  # noqa: B031


class _Shapes(NamedTuple):
    """The fields of `Moments`, and each cluster's mean distance to its centroid."""

    keys: list[str]
    rows: Array
    weights: Array
    centroids: Points
    squares: Array
    spreads: Array

    @property
    def moments(self) -> Moments:
        return Moments(*self[:-1])


def send_clusters(
    cluster_groups: Iterable[ClusterGroup], groups: int, compare: bool
) -> Iterator[Message]:
    """Yield messages that send each cluster's moments and spread to one of `groups` tasks.

    The spread is the mean distance to the centroid. With `compare`, both also go to every task, as
    the Davies-Bouldin terms need.
    """
    for clusters in cluster_groups:
        shapes = _Shapes(*clusters.moments, clusters.spreads())
        yield Message(zlib.crc32(clusters.moments.keys[0].encode()) % groups, shapes)
        if compare:
            yield Message(EVERY_GROUP, shapes)


def score_clusters(own: Iterator[_Shapes], shared: Iterator[_Shapes]) -> Iterator[pa.RecordBatch]:
    """Yield the spreads and Davies-Bouldin terms of one task's clusters, as `CLUSTER_SCHEMA`.

    `own` holds those clusters, and `shared` the clusters that `send_clusters` sent to every task.
    """
    chunks = map(_chained, _in_lists(own, lambda part: [part.centroids]))
    for shapes, others in _each_with_all(chunks, shared):
        moments = shapes.moments
        rivals = ((part.moments, part.spreads) for part in others)
        terms = davies_bouldin_terms(moments, shapes.spreads, rivals)
        yield _batch(moments.keys, moments.weights, moments.copies, shapes.spreads, terms)


def _chained(parts: list[_Shapes]) -> _Shapes:
    moments = cluster_moments.chain([part.moments for part in parts])
    return _Shapes(*moments, np.concatenate([part.spreads for part in parts]))


def _batch(*columns: Any) -> pa.RecordBatch:
    return pa.RecordBatch.from_arrays(
        [pa.array(column) for column in columns], list(map(str, range(len(columns))))
    )
