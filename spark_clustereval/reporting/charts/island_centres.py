"""Arranges clusters as discs in the plane, so that near ones stay near and none covers another."""

from __future__ import annotations

import numpy as np

from spark_clustereval.worker.arrays import Array

# How many neighbours each cluster attends to. A map has room for few, so the nearest gets most.
_PERPLEXITY = 1.4
_TSNE_STEPS = 300
_PACKING_STEPS = 100
# Two discs may overlap by this share of the distance between their centres.
_OVERLAP = 0.05
# The share of the map that the discs cover before they are pushed apart.
_COVERED = 0.5


def affinities(squares: Array) -> Array:
    """Turn squared distances between centroids into each cluster's shares of attention.

    This is the Gaussian kernel of t-SNE, with a width for each cluster that is found by bisection.
    """
    count = len(squares)
    gaps = squares + np.diag(np.full(count, np.inf))
    gaps -= gaps.min(axis=1, keepdims=True)
    np.fill_diagonal(gaps, 0)
    gaps /= np.maximum(gaps.mean(axis=1, keepdims=True), 1e-300)
    entropy = np.log(_PERPLEXITY)
    log_precisions = np.full((count, 1), 8.0)
    for step in 8 / 2 ** np.arange(12):
        shares = np.exp(-gaps * np.exp(log_precisions))
        np.fill_diagonal(shares, 0)
        shares /= shares.sum(axis=1, keepdims=True)
        entropies = -(shares * np.log(shares + 1e-300)).sum(axis=1, keepdims=True)
        log_precisions += np.where(entropies > entropy, step, -step)
    return shares


def arrange(attention: Array, radii: Array, shape: float, rng: np.random.Generator) -> Array:
    """Return the centres of discs with these radii, on a map about `shape` times as wide as high.

    Row i of `attention` adds up to 1, and says how much disc i wants each other disc beside it.
    """
    if len(radii) == 2:
        return np.array([[-radii[0], 0], [radii[1], 0]])
    ties = (attention + attention.T) / 2
    places = _tsne(ties / ties.sum(), rng)
    places -= places.mean(axis=0)
    places = places @ np.linalg.svd(places, full_matrices=False)[2].T
    # Discs that fill a rectangle evenly have its sides, over the root of 12, as their deviations.
    area = np.pi * (radii**2).sum() / _COVERED
    sides = np.sqrt([area * shape, area / shape])
    places *= sides / np.sqrt(12) / np.maximum(places.std(axis=0), 1e-12)
    return _packed(places, ties, radii)


def _tsne(ties: Array, rng: np.random.Generator) -> Array:
    """Return places in the plane by exact t-SNE, for symmetric `ties` that add up to 1."""
    count = len(ties)
    ties = ties.astype(np.float32)
    places = (0.01 * rng.standard_normal((count, 2))).astype(np.float32)
    velocity = np.zeros_like(places)
    for step in range(_TSNE_STEPS):
        # Stronger ties at first let related clusters gather before they spread out.
        exaggeration = max(1.0, 4 - 9 * step / _TSNE_STEPS)
        x, y = places.T
        kernel = 1 / (1 + (x[:, None] - x) ** 2 + (y[:, None] - y) ** 2)
        np.fill_diagonal(kernel, 0)
        pulls = (exaggeration * ties - kernel / kernel.sum()) * kernel
        forces = pulls @ places - pulls.sum(axis=1, keepdims=True) * places
        velocity = 0.8 * velocity + count / (2 * exaggeration) * forces
        places += velocity
    return places.astype(np.float64)


def _packed(places: Array, ties: Array, radii: Array) -> Array:
    """Push overlapping discs apart, and return their centres.

    The discs start small and grow, so that they part without changing their neighbours. Ties draw
    them together only weakly, because in a tight crowd every disc has strangers beside it.
    """
    reach = (radii[:, None] + radii).astype(np.float32)
    springs = (ties / np.maximum(ties.sum(axis=1, keepdims=True), 1)).astype(np.float32)
    centres = (places[:, 0] + 1j * places[:, 1]).astype(np.complex64)
    for step in range(4 * _PACKING_STEPS):
        progress = step / _PACKING_STEPS
        distances = np.maximum(abs(centres[:, None] - centres), 1e-6)
        gaps = 1 - min(1.0, 0.3 + progress) * reach / distances
        np.fill_diagonal(gaps, 0)
        if progress >= 1 and gaps.min() > -_OVERLAP:
            break
        stiffness = 0.03 * max(0.0, min(1.0, 3 - 3 * progress))
        # A tie to a disc that is far away anyway must not drag a disc from its neighbours.
        drawing = stiffness * springs * np.minimum(1, 2 * reach / distances) ** 2
        pulls = np.where(gaps < 0, 0.5, drawing) * gaps
        centres += pulls @ centres - pulls.sum(axis=1) * centres
    return np.column_stack([centres.real, centres.imag]).astype(np.float64)
