"""Parting each cluster into its few rows far from the centroid, and all others: its *core*."""

from __future__ import annotations

import numpy as np

from spark_clustereval.worker.arrays import Array, stable_order
from spark_clustereval.worker.geometry.centroids import Centroids
from spark_clustereval.worker.geometry.moments import Moments
from spark_clustereval.worker.passes.first_pass import FeatureSummary
from spark_clustereval.worker.rows.blocks import Block, squared_norms
from spark_clustereval.worker.sampling.far_rows import far_row_capacity

# A far row's squared distance to its centroid is over this many times the median row's.
_FAR = 6


def far_rows_of(summary: FeatureSummary) -> tuple[Block, Array, float]:
    """Return the outliers that the first pass kept, their clusters, and the bound that they pass.

    The outliers are the rows whose squared distance to their centroid exceeds the bound, which is
    the same for all clusters. They are sorted by cluster, and a cluster is given as its position in
    the summary's moments.
    """
    assert summary.moments is not None
    assert summary.far_rows is not None
    (moments,) = summary.moments
    kept = summary.far_rows.block
    centroids = Centroids([moments])
    (codes,) = kept.recoded([moments.keys])
    (squares,) = centroids.own_squares(kept.points, codes[None])
    usual = summary.priority_sample.block.take(slice(0, 1000))
    usual_squares = centroids.own_squares(usual.points, centroids.codes_of(usual))
    # The tasks knew the centroids only roughly, so only the farther half is surely complete.
    middle = min(len(squares) - 1, far_row_capacity(kept.points.shape[1]) // 2)
    farthest_first = np.sort(squares)[::-1]
    reach = max(_FAR * np.median(usual_squares), farthest_first[middle], summary.far_rows.unsent)
    far = np.flatnonzero(squares > reach)
    far = far[stable_order(codes[far])]
    return kept.take(far), codes[far], float(reach)


def among_far_rows(block: Block, codes: Array, far: Block, far_codes: Array) -> Array:
    """Tell which rows of `block` have the cluster and the features of a row of `far`."""
    far_identities = set(_identities(far.points, far_codes))
    rows = np.flatnonzero(np.isin(block.points[:, 0], far.points[:, 0]))
    identities = _identities(block.points[rows], codes[rows])
    is_far = np.zeros(block.rows, bool)
    is_far[rows] = [identity in far_identities for identity in identities]
    return is_far


def _identities(points: Array, codes: Array) -> list[tuple[int, bytes]]:
    return list(zip(codes.tolist(), map(np.ndarray.tobytes, points), strict=True))


def core_moments(moments: Moments, block: Block, codes: Array) -> Moments:
    """Return the clusters' moments without the rows of `block`, whose clusters are `codes`."""
    count = len(moments.keys)
    offsets = block.points - moments.centroids[codes]
    rows = moments.rows - np.bincount(codes, minlength=count)
    weights = (moments.weights - np.bincount(codes, block.weights, count)) * (rows > 0)
    holders, local = np.unique(codes, return_inverse=True)
    shifts = np.zeros((len(holders), offsets.shape[1]))
    shares = block.weights / np.where(rows > 0, weights, np.inf)[codes]
    np.add.at(shifts, local, -offsets * shares[:, None])
    centroids = moments.centroids.copy() if len(codes) else moments.centroids
    centroids[holders] += shifts
    squares = moments.squares - np.bincount(codes, block.weights * squared_norms(offsets), count)
    squares[holders] -= weights[holders] * squared_norms(shifts)
    squares[(squares < 1e-13 * moments.squares) | (rows < 2)] = 0
    return Moments(moments.keys, rows, weights, centroids, squares)
