"""Fewer rows of each large cluster: as references for all rows, or as rows to be scored."""

from __future__ import annotations

import numpy as np

from spark_clustereval.worker.rows.blocks import Block, concatenate
from spark_clustereval.worker.rows.cluster_groups import ClusterGroup, centroid_distances


def references(group: ClusterGroup, size: int) -> Block:
    """Draw about `size` rows of each larger cluster, weighted to stand for all of it.

    Outliers add most to a mean distance, so half of a row's chance follows its distance from the
    centroid.
    """
    moments, spreads, kept = group.moments, group.spreads(), []
    for block in group.blocks():
        codes = block.codes[0]
        distances, spread = centroid_distances(block, moments), spreads[codes]
        remoteness = np.divide(distances, spread, out=np.ones(block.rows), where=spread > 0)
        chances = size * block.weights / moments.weights[codes] * (1 + remoteness) / 2
        chances = np.where(moments.rows[codes] <= size, 1, np.minimum(1, chances))
        drawn = block.priorities * block.weights <= chances
        kept.append(block._replace(weights=block.weights / chances).take(drawn))
    found = concatenate(kept)
    codes = found.recoded([moments.keys])[0]
    totals = np.bincount(codes, found.weights, len(moments.keys))
    return found._replace(weights=found.weights * moments.weights[codes] / totals[codes])


def queries(block: Block, group: ClusterGroup, size: int) -> Block:
    """Draw the rows to be scored, each with a chance of `size` times its share of its cluster."""
    return block.take(block.priorities * group.moments.sizes[block.codes[0]] <= size)
