"""Reading blocks that are sorted by cluster as batches of whole clusters."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from typing import NamedTuple

import numpy as np

from spark_clustereval.worker.arrays import Array, run_starts, slices
from spark_clustereval.worker.geometry import moments as cluster_moments
from spark_clustereval.worker.geometry.moments import Moments
from spark_clustereval.worker.rows.blocks import Block, squared_norms
from spark_clustereval.worker.rows.spool import Spool

_CLUSTERS_A_GROUP = 128


class ClusterGroup(NamedTuple):
    """Some small clusters or one large one, with their moments and their rows.

    `blocks` returns the rows. It can be called repeatedly, but only until `cluster_groups` yields
    its next item.
    """

    moments: Moments
    blocks: Callable[[], Iterable[Block]]

    def spreads(self) -> Array:
        """Return each cluster's mean distance to its centroid."""
        sums = np.zeros(len(self.moments.keys))
        for block in self.blocks():
            distances = centroid_distances(block, self.moments)
            sums += np.bincount(block.codes[0], block.weights * distances, len(sums))
        return sums / self.moments.weights


def centroid_distances(block: Block, moments: Moments) -> Array:
    """Return each row's Euclidean distance to its centroid. The codes must index `moments`."""
    codes = block.codes[0]
    if block.coded or not block.sparse:
        return np.sqrt(squared_norms(block.coordinates - moments.centroids[codes]))
    products = (block.points @ moments.centroids.T).toarray()[np.arange(block.rows), codes]
    scale = squared_norms(block.points) + squared_norms(moments.centroids)[codes]
    squares = scale - 2 * products
    return np.sqrt(np.where(squares > 1e-13 * scale, squares, 0))


def cluster_groups(blocks: Iterable[Block]) -> Iterator[ClusterGroup]:
    """Yield the clusters of blocks that are sorted by cluster, a few whole clusters at a time."""
    open_cluster = _OpenCluster()
    for block in blocks:
        bounds = np.append(run_starts(block.codes[0]), block.rows)
        if open_cluster.key == block.keys[0][block.codes[0, 0]]:
            open_cluster.add(block.take(slice(0, bounds[1])).trimmed())
            bounds = bounds[1:]
        if len(bounds) == 1:
            continue
        yield from open_cluster.close()
        for part in slices(len(bounds) - 2, _CLUSTERS_A_GROUP):
            yield _in_memory(block.take(slice(bounds[part.start], bounds[part.stop])).trimmed())
        # The last cluster may go on in the next block.
        open_cluster = _OpenCluster()
        open_cluster.add(block.take(slice(bounds[-2], None)).trimmed())
    yield from open_cluster.close()


def _in_memory(block: Block) -> ClusterGroup:
    return ClusterGroup(cluster_moments.of_block(block)[0], lambda: [block])


class _OpenCluster:
    """Collects the rows of one cluster, which may span any number of blocks.

    The rows wait on the executor's disk until the centroid is known.
    """

    def __init__(self) -> None:
        self.key: str | None = None
        self.moments: list[Moments] = []
        self.spool = Spool()

    def add(self, block: Block) -> None:
        self.key = block.keys[0][0]
        self.moments = [cluster_moments.merge(self.moments + cluster_moments.of_block(block))]
        self.spool.add(block)

    def close(self) -> Iterator[ClusterGroup]:
        """Yield the collected cluster, if it has any rows, and then free its disk space."""
        with closing(self.spool):
            if self.moments:
                yield ClusterGroup(self.moments[0], lambda: self.spool)
