"""Projections of a sample, dense or sparse, to the few axes of a picture."""

from __future__ import annotations

import numpy as np
from scipy.linalg import eigh
from scipy.sparse.linalg import aslinearoperator, svds

from spark_clustereval.worker.arrays import Array, Points
from spark_clustereval.worker.geometry.mismatches import prepared
from spark_clustereval.worker.rows.blocks import is_sparse, squared_norms

# Up to this many rows or columns, the full decomposition is the quicker.
_NARROW = 64
# Up to this many dense columns, their covariance takes less time than an iteration over the rows.
_MAX_COVARIANCE_WIDTH = 1024
_TSNE_WIDTH = 50
_LANDMARKS = 300


def principal_components(points: Points, count: int) -> tuple[Array, Array]:
    """Return the rows' coordinates, and each component's share of the variance."""
    points = points.astype(np.float64)
    if is_sparse(points):
        points = points[:, np.unique(points.indices)]
    if not is_sparse(points) or min(points.shape) <= _NARROW:
        points = points.toarray() if is_sparse(points) else points
        points = points - points.mean(axis=0)
    mean = np.asarray(points.mean(axis=0)).reshape(1, -1)
    total = squared_norms(points).sum() - points.shape[0] * squared_norms(mean)[0]
    if total <= 0:
        return np.zeros((points.shape[0], count)), np.zeros(count)
    width = points.shape[1]
    if min(points.shape) <= _NARROW:
        left, singular, _ = np.linalg.svd(points, full_matrices=False)
    elif not is_sparse(points) and width <= _MAX_COVARIANCE_WIDTH:
        _, axes = eigh(points.T @ points, subset_by_index=(width - count, width - 1))
        left, singular, _ = np.linalg.svd(points @ axes, full_matrices=False)
    else:
        # As an operator, the mean comes off sparse rows without filling them in.
        means = aslinearoperator(np.ones((points.shape[0], 1))) @ aslinearoperator(mean)
        start = np.random.default_rng(0).standard_normal(min(points.shape))
        left, singular, _ = svds(aslinearoperator(points) - means, count, v0=start)
    order = np.argsort(-singular)[:count]
    missing = (0, count - len(order))
    coordinates = np.pad(left[:, order] * singular[order], ((0, 0), missing))
    return coordinates, np.pad(singular[order] ** 2 / total, missing)


def tsne(points: Points, count: int, seed: int) -> Array:
    """Return coordinates that keep neighbours together, by scikit-learn's t-SNE."""
    from sklearn.manifold import TSNE

    # The leading components keep the neighbours, and spare most of the time.
    reduced, shares = principal_components(
        points, max(count, min(_TSNE_WIDTH, min(points.shape) - 1))
    )
    if len(reduced) <= count + 1 or not shares.any():
        return reduced[:, :count]
    perplexity = min(30, (len(reduced) - 1) / 3)
    return TSNE(
        count, perplexity=perplexity, init="pca", random_state=int(seed) % 2**32
    ).fit_transform(reduced)


def coordinates_for_codes(points: Points) -> Array:
    """Return coordinates for rows of category codes, which have distances but no axes.

    This is classical multidimensional scaling, from each row's distances to the first 300 rows.
    """
    distances = prepared(points).distances(points[:_LANDMARKS])
    # The square roots of these distances are those of points in a Euclidean space.
    offsets = distances[:_LANDMARKS].mean(axis=0) - distances
    offsets -= offsets.mean(axis=1, keepdims=True)
    values, vectors = np.linalg.eigh(offsets[:_LANDMARKS] / 2)
    kept = values > 1e-3 * values.max()
    if not kept.any():
        return np.zeros((len(distances), 1))
    return offsets / 2 @ vectors[:, kept] / np.sqrt(values[kept])
