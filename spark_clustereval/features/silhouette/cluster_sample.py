"""The sampled rows that describe each cluster: from the first pass, or else from one more scan."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from spark_clustereval.features.draws import Draw, Draws, priority_limits, sizes_of
from spark_clustereval.features.table import FeatureTable
from spark_clustereval.options import SilhouetteOptions
from spark_clustereval.worker.advice.cluster_rows import Sizes
from spark_clustereval.worker.passes.first_pass import FeatureSummary
from spark_clustereval.worker.rows.blocks import Block
from spark_clustereval.worker.sampling.priority_sample import ranks_within

# How many rows of each cluster are scored: without a control variate, and with one.
_ROWS_A_CLUSTER = 200
_WITH_A_CONTROL = 64
# Many clusters get fewer rows each, to keep within these totals, but never fewer than this.
_USUAL_ROWS = 2**18
_USUAL_VALUES = 2**23
_FEWEST = 4
# A smaller table gets more rows a cluster, up to about this many pairs of rows.
_MIN_PAIRS = 1e9
# The rows of one scan must fit into a function that is sent to the executors.
MAX_BYTES_A_SCAN = 80_000_000


class ClusterSample(NamedTuple):
    """Holds rows of some clusters, and the sizes of those clusters in the whole table."""

    block: Block
    draw: Draw
    sizes: Sizes


def described_by_first_pass(
    summary: FeatureSummary, draws: Draws, options: SilhouetteOptions, exact: bool
) -> Draw | None:
    """Draw random rows of each cluster from the first pass's sample, to estimate its silhouette.

    With `exact`, every row is taken. The result is None if the sample has too few rows a cluster.
    """
    if exact:
        return draws.by_cluster(summary.rows)
    sample = summary.priority_sample
    # A cluster's last row in the sample only sets the chances of the others.
    if summary.clusters is None or not (sample.complete or sample.per_cluster > _FEWEST):
        return None
    wanted = int(max(_MIN_PAIRS / summary.rows, _most_rows(summary, options) * summary.clusters))
    if draws.shows_every_cluster and options.max_sample_size >= _FEWEST * summary.clusters:
        return draws.by_cluster(min(wanted, options.max_sample_size))
    # Without a control variate, the few rows that each of so many clusters has would not do.
    if options.has_centroids or sample.complete:
        return draws.by_cluster(wanted)
    return None


def drawn_by_scans(
    table: FeatureTable, summary: FeatureSummary, max_bytes: float = math.inf
) -> Iterator[ClusterSample]:
    """Scan the table for random rows of each cluster, and yield one sample for each scan.

    All clusters give up to the same number of rows. A scan takes as many clusters as fit into
    `max_bytes`.
    """
    sizes = sizes_of(summary.moments[0]) if summary.moments else table.cluster_sizes()
    width = max(1, summary.values / summary.rows)
    room = min(_USUAL_ROWS, _USUAL_VALUES / width) / len(sizes.keys)
    quota = int(np.clip(room, _FEWEST, _most_rows(summary, table.options)))
    block = summary.priority_sample.block
    # A sparse row also stores a column of up to eight bytes with each value.
    row_bytes = width * (block.points.dtype.itemsize + (8 if block.sparse else 0)) + 40
    scans = np.cumsum(np.minimum(sizes.rows, quota)) * row_bytes // max_bytes
    for scan in np.unique(scans):
        clusters = np.flatnonzero(scans == scan)
        keys = [sizes.keys[cluster] for cluster in clusters]
        yield _drawn(table, Sizes(keys, sizes.rows[clusters], sizes.weights[clusters]), quota)


def _most_rows(summary: FeatureSummary, options: SilhouetteOptions) -> int:
    """Return how many rows of one cluster are worth scoring."""
    has_control = options.has_centroids and summary.moments is not None
    return _WITH_A_CONTROL if has_control else _ROWS_A_CLUSTER


def _drawn(table: FeatureTable, sizes: Sizes, quota: int) -> ClusterSample:
    """Draw up to `quota` random rows of each cluster of `sizes` in one scan, with their chances."""
    # So many more pass the filter that hardly a cluster falls short.
    passing = quota + 3 * math.sqrt(quota) + 5
    limits = priority_limits(sizes, passing)
    block = table.first_rows_of_clusters(dict(zip(sizes.keys, limits, strict=True)), quota + 1)
    (codes,) = block.recoded([sizes.keys])
    # A cluster's first row left out sets the chances of those drawn (Duffield et al., 2007).
    is_left_out = ranks_within(codes) == quota
    limits[codes[is_left_out]] = block.priorities[is_left_out]
    rows = np.flatnonzero(~is_left_out)
    chances = np.minimum(1, block.weights[rows] * limits[codes[rows]])
    return ClusterSample(block, Draw(rows, chances), sizes)
