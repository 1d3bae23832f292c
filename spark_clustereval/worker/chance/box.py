"""Random rows that are uniform in a box, on which k-means scores higher than on a Gaussian."""

from __future__ import annotations

import math

import numpy as np

from spark_clustereval.worker.arrays import Array


class BoxNull:
    """Draws tables of `rows` rows from a box with the mean and covariance of a weighted sample.

    Args:
        turned_back: Whether the draws have the sample's axes. Otherwise they have its principal
            axes, which saves a product and changes no length and no angle.
    """

    def __init__(self, points: Array, weights: Array, rows: int, turned_back: bool) -> None:
        mean = np.average(points, axis=0, weights=weights)
        weighed = (points - mean) * np.sqrt(weights / weights.sum())[:, None]
        variances, axes = np.linalg.eigh(weighed.T @ weighed)
        # A uniform variable with a range of s has the variance s²/12.
        self._sides = np.sqrt(variances.clip(0)) * math.sqrt(12)
        self._corner = mean @ axes - self._sides / 2
        self._axes = axes if turned_back else None
        self._rows = rows

    def draw(self, random: np.random.Generator) -> Array:
        """Return a new table with the shape (rows, features)."""
        drawn = random.random((self._rows, len(self._sides)), np.float32) * self._sides
        drawn += self._corner
        return drawn if self._axes is None else drawn @ self._axes.T
