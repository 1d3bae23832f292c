"""Principal components of a sample, dense or sparse."""

from __future__ import annotations

import numpy as np

from spark_clustereval.kernels.arrays import Array, Points
from spark_clustereval.kernels.blocks import is_sparse, squared_norms


def principal_components(points: Points, count: int) -> tuple[Array, Array]:
    """The rows' coordinates, and each component's share of the variance. By subspace iteration."""
    points = points.astype(np.float64)
    if is_sparse(points):
        points = points[:, np.unique(points.indices)]
    else:
        points = points - points.mean(axis=0)
    mean = np.asarray(points.mean(axis=0)).ravel()
    basis = np.random.default_rng(0).standard_normal((points.shape[1], count + 10))
    for _ in range(12):
        basis = np.linalg.qr(points.T @ (points @ basis - mean @ basis))[0]
    left, singular, _ = np.linalg.svd(points @ basis - mean @ basis, full_matrices=False)
    total = squared_norms(points).sum() - points.shape[0] * mean @ mean
    missing = (0, max(0, count - len(singular)))
    shares = singular[:count] ** 2 / total if total > 0 else 0 * singular[:count]
    return np.pad((left * singular)[:, :count], ((0, 0), missing)), np.pad(shares, missing)
