"""Comparing rows with clusters where neither side is small enough to broadcast.

Tasks that hold whole clusters send each query to one group, and their clusters to every group.
A group keeps its queries in memory while the clusters stream past.
"""

from __future__ import annotations

import itertools
import zlib
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from spark_clustereval.worker.arrays import slices
from spark_clustereval.worker.geometry import moments as cluster_moments
from spark_clustereval.worker.geometry.dispersion import davies_bouldin_terms
from spark_clustereval.worker.geometry.moments import Moments
from spark_clustereval.worker.geometry.silhouette import CLOSED_FORMS, search
from spark_clustereval.worker.rows.blocks import Block, concatenate, stored_values
from spark_clustereval.worker.rows.cluster_groups import ClusterGroup
from spark_clustereval.worker.sampling import subsampling
from spark_clustereval.worker.serialization import EVERY_GROUP, Message

GROUP_ROWS = 2**14
GROUP_VALUES = 2**22

ROW_SCHEMA = (
    "key string, fingerprint string, weight double, size double, compactness double, "
    "separation double, nearest string, silhouette double"
)
CLUSTER_SCHEMA = (
    "key string, weight double, copies double, spread double, davies_bouldin_term double"
)


class CrossJoinPlan(NamedTuple):
    distance: str
    groups: int
    # About how many rows of each cluster are scored, and how many stand for it. 0 means all.
    queries: int = 0
    references: int = 0


def send_rows(cluster_groups: Iterable[ClusterGroup], plan: CrossJoinPlan) -> Iterator[Message]:
    turn = None
    for clusters in cluster_groups:
        # Dealt in turn from a start that the data fixes, so that a retried task deals alike.
        turn = turn or itertools.count(zlib.crc32(clusters.moments.keys[0].encode()))
        yield Message(EVERY_GROUP, clusters.moments)
        for whole in clusters.blocks():
            block = subsampling.queries(whole, clusters, plan.queries) if plan.queries else whole
            per_row = max(1, stored_values(whole.points).mean())
            for part in slices(block.rows, int(min(GROUP_ROWS, GROUP_VALUES / per_row) / 16)):
                yield Message(next(turn) % plan.groups, block.take(part))
        if plan.distance not in CLOSED_FORMS:
            for block in (
                [subsampling.references(clusters, plan.references)]
                if plan.references
                else clusters.blocks()
            ):
                yield Message(EVERY_GROUP, block._replace(tags=None))


def score_rows(
    own: list[Block], shared: Iterator[Moments | Block], plan: CrossJoinPlan
) -> pa.RecordBatch:
    queries = concatenate(own)
    own.clear()
    found = search(queries, _regrouped(shared), plan.distance)
    keys = np.array(queries.keys[0], dtype=object)[queries.codes[0]]
    return _batch(
        keys,
        queries.tags,
        queries.weights,
        found.sizes,
        found.compactness,
        found.separation,
        found.nearest,
        found.silhouette,
    )


def _regrouped(shared: Iterator[Any]) -> Iterator[tuple[Moments, Iterator[Block]]]:
    seen = 0

    def run_number(item: Moments | Block) -> int:
        nonlocal seen
        seen += isinstance(item, Moments)
        return seen

    for _, items in itertools.groupby(shared, run_number):
        yield next(items), items  # noqa: B031


def send_clusters(
    cluster_groups: Iterable[ClusterGroup], groups: int, compare: bool
) -> Iterator[Message]:
    for clusters in cluster_groups:
        summary = (clusters.moments, clusters.spreads())
        yield Message(zlib.crc32(clusters.moments.keys[0].encode()) % groups, summary)
        if compare:
            yield Message(EVERY_GROUP, summary)


def score_clusters(own: list[Any], shared: Iterator[Any]) -> pa.RecordBatch:
    moments = cluster_moments.chain([moments for moments, _ in own])
    spreads = np.concatenate([spreads for _, spreads in own])
    own.clear()
    terms = davies_bouldin_terms(moments, spreads, shared)
    return _batch(moments.keys, moments.weights, moments.copies, spreads, terms)


def _batch(*columns: Any) -> pa.RecordBatch:
    return pa.RecordBatch.from_arrays(
        [pa.array(c) for c in columns], list(map(str, range(len(columns))))
    )
