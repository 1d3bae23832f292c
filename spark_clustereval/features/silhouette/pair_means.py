"""The estimated mean distance from a row to a cluster, in the parts that its error needs.

`mean_distances` defines q and the words *reference*, *correction*, *core* and *far row*.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from spark_clustereval.worker.arrays import Array


class PairMeans(NamedTuple):
    """Holds, for pairs of a row and a cluster, the parts of their mean distance."""

    rows: Array
    clusters: Array
    # What the far rows add to the mean, and the weight of the core's other rows, as a share.
    far_part: Array
    core_share: Array
    # The square root of q, for those rows.
    roots: Array
    # With a column for each place in the window: a reference, its share, and its term.
    references: Array
    shares: Array
    terms: Array
    # The share of the core that the window leaves out.
    unseen: Array
    # The correction, and what stands for it where a pair has no reference.
    corrections: Array
    usual: Array

    @property
    def scales(self) -> Array:
        """The factor by which each pair's correction is multiplied before it lowers the mean."""
        return self.core_share * self.roots

    @property
    def means(self) -> Array:
        return self.far_part + self.scales * (1 - self.corrections)

    @property
    def noise(self) -> Array:
        """A random error for each mean, of about the size of its true sampling error.

        It is half the difference between the estimates from alternate sampled rows of the cluster.
        """
        even = _averages(self.terms[:, 0::2], self.shares[:, 0::2], self.usual)
        odd = _averages(self.terms[:, 1::2], self.shares[:, 1::2], self.usual)
        return self.scales * np.sqrt(self.unseen) * (even - odd) / 2

    def take(self, index: Array) -> PairMeans:
        return PairMeans._make(field[index] for field in self)


def _averages(terms: Array, weights: Array, otherwise: Array) -> Array:
    """Return each row's weighted mean of `terms`, or `otherwise` where it has no weight."""
    totals = weights.sum(axis=1)
    sums = np.einsum("ij,ij->i", terms, weights)
    return np.divide(sums, totals, out=otherwise.copy(), where=totals > 0)
