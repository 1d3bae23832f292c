"""The sampled rows that describe each cluster: from the first pass, or else from one more scan."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from spark_clustereval.features.draws import Draw, Draws
from spark_clustereval.features.table import FeatureTable
from spark_clustereval.options import SilhouetteOptions
from spark_clustereval.worker.advice.references import Sizes
from spark_clustereval.worker.arrays import Array
from spark_clustereval.worker.passes.first_pass import FeatureSummary
from spark_clustereval.worker.rows.blocks import Block
from spark_clustereval.worker.sampling.priority_sample import ranks_within

# The rows that are scored of each cluster, and those that do where a control variate helps.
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
    """Draw rows of each cluster from the first pass's sample, unless it has too few of them."""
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
    return draws.by_cluster(wanted) if options.has_centroids or sample.complete else None


def drawn_by_scans(
    table: FeatureTable, summary: FeatureSummary, max_bytes: float = math.inf
) -> Iterator[ClusterSample]:
    """Draw as many rows of each cluster, with a scan for as many clusters as fit `max_bytes`."""
    sizes = Sizes(*summary.moments[0][:3]) if summary.moments else table.cluster_sizes()
    width = max(1, summary.values / summary.rows)
    room = min(_USUAL_ROWS, _USUAL_VALUES / width) / len(sizes.keys)
    each = int(np.clip(room, _FEWEST, _most_rows(summary, table.options)))
    block = summary.priority_sample.block
    # A sparse row also stores a column of up to eight bytes with each value.
    a_row = width * (block.points.dtype.itemsize + (8 if block.sparse else 0)) + 40
    scans = np.cumsum(np.minimum(sizes.rows, each)) * a_row // max_bytes
    for scan in np.unique(scans):
        clusters = np.flatnonzero(scans == scan)
        keys = [sizes.keys[cluster] for cluster in clusters]
        yield _drawn(table, Sizes(keys, sizes.rows[clusters], sizes.weights[clusters]), each)


def _most_rows(summary: FeatureSummary, options: SilhouetteOptions) -> int:
    has_control = options.has_centroids and summary.moments is not None
    return _WITH_A_CONTROL if has_control else _ROWS_A_CLUSTER


def _drawn(table: FeatureTable, sizes: Sizes, each: int) -> ClusterSample:
    # So many more pass the filter that hardly a cluster falls short.
    passing = each + 3 * math.sqrt(each) + 5
    limits: Array = np.where(sizes.rows > passing, passing / sizes.weights, np.inf)
    block = table.first_rows_of_clusters(dict(zip(sizes.keys, limits, strict=True)), each + 1)
    (own,) = block.recoded([sizes.keys])
    # A cluster's first row left out sets the chances of those drawn (Duffield et al., 2007).
    is_left_out = ranks_within(own) == each
    limits[own[is_left_out]] = block.priorities[is_left_out]
    rows = np.flatnonzero(~is_left_out)
    chances = np.minimum(1, block.weights[rows] * limits[own[rows]])
    return ClusterSample(block, Draw(rows, chances), sizes)
