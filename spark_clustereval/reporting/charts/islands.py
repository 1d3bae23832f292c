"""A map that gives each cluster an island, for rows that principal components show as one blob.

It is made from the clusters, so it would part meaningless ones too. What it can show truthfully is
which clusters are neighbours, and which rows lie nearer to another cluster than to their own.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import orthogonal_procrustes
from scipy.spatial import KDTree

from spark_clustereval.reporting.charts.island_centres import affinities, arrange
from spark_clustereval.reporting.charts.projection import principal_components
from spark_clustereval.worker.arrays import Array, Points
from spark_clustereval.worker.geometry.moments import Moments
from spark_clustereval.worker.rows.blocks import NAMED, Block, is_sparse, positions, squared_norms

# The arrangement's time grows with the square of this, and an island needs some dots.
MAX_ISLANDS = 300
# The map's width over its height.
SHAPE = 1.25
_NEAREST_DOTS = 10
# The room that an island takes, in its radii. Its shore holds the rows that lean outwards.
_SHORE = 1.3
# Rows lean as far as they can from this silhouette down.
_FULL_LEAN = -0.1


class Islands(NamedTuple):
    """Holds a map of islands: where they and the sampled rows lie."""

    # For each row: its place, its island or -1, and whether its silhouette is negative.
    places: Array
    island_of_row: Array
    is_nearer_to_another: Array
    # For each island.
    centres: Array
    radii: Array


class WholeTable(NamedTuple):
    """Holds what is known beyond the plotted rows: all rows' moments, and a larger sample."""

    moments: Moments
    sample: Block


def islands_of_rows(block: Block, weights: Array) -> Array:
    """Number the `MAX_ISLANDS` largest clusters from 0, and return each row's number, or -1."""
    keys = block.keys[0]
    by_size = np.argsort(-np.bincount(block.codes[0], weights), kind="stable")
    largest = [code for code in by_size if keys[code][0] == NAMED][:MAX_ISLANDS]
    numbers = np.full(len(keys), -1)
    numbers[largest] = np.arange(len(largest))
    return numbers[block.codes[0]]


def share_set_apart(places: Array, island_of_row: Array) -> float:
    """Return the share of a cluster's dots whose nearest dots are mostly of the same cluster.

    It is the mean over the clusters, so that a giant cannot hide what becomes of the others.
    """
    count = min(_NEAREST_DOTS, len(places) - 1)
    _, nearest = KDTree(places).query(places, count + 1)
    is_apart = (island_of_row[nearest[:, 1:]] == island_of_row[:, None]).mean(axis=1) > 0.5
    kept = island_of_row >= 0
    islands = island_of_row[kept]
    return float(np.mean(np.bincount(islands, is_apart[kept]) / np.bincount(islands)))


def lay_out(
    block: Block, island_of_row: Array, silhouettes: Array, table: WholeTable | None, seed: int
) -> Islands:
    """Place the rows of `block` on islands, of which there must be at least two.

    Without `table`, the rows of `block` alone say which clusters are near.
    """
    rng = np.random.default_rng(int(seed) % 2**32)
    centroids = _Centroids(block, island_of_row, table.moments if table else None)
    count = len(centroids.keys)
    to_islands = centroids.to_rows(block.points)
    strays = np.flatnonzero(island_of_row < 0)
    homes = island_of_row.copy()
    homes[strays] = to_islands[strays].argmin(axis=1)
    to_islands[np.arange(block.rows), homes] = np.inf
    rivals = to_islands.argmin(axis=1)

    # A cluster has two kinds of nearest: by centroids, and the one that most of its rows lie near.
    # They often differ. The second counts more, because it is the one that the tables name.
    attention = 0.4 * affinities(centroids.between())
    attention += 0.6 * _votes(centroids, table.sample if table else block)
    dots = np.bincount(island_of_row[island_of_row >= 0])
    radii = np.sqrt(dots + 0.25 * dots.mean())
    outer_radii = np.sqrt((_SHORE * radii) ** 2 + np.bincount(homes[strays], minlength=count))
    centres = arrange(attention, outer_radii, SHAPE, rng)

    towards = centres[rivals] - centres[homes]
    towards /= np.maximum(np.linalg.norm(towards, axis=1, keepdims=True), 1e-12)
    is_nearer = (silhouettes < 0) & (island_of_row >= 0)
    leans = np.where(is_nearer, 0.7 + 0.4 * np.clip(silhouettes / _FULL_LEAN, 0, 1), 0)[:, None]
    offsets = np.zeros((block.rows, 2))
    for island, radius in enumerate(radii):
        rows = np.flatnonzero(island_of_row == island)
        within = _within_island(block.points[rows], towards[rows])
        offsets[rows] = radius * ((1 - 0.6 * leans[rows]) * within + leans[rows] * towards[rows])
    angles = np.arctan2(towards[strays, 1], towards[strays, 0]) + rng.normal(0, 1.2, len(strays))
    distances = rng.uniform(1.15 * radii[homes[strays]], outer_radii[homes[strays]])
    offsets[strays] = distances[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    return Islands(centres[homes] + offsets, island_of_row, is_nearer, centres, radii)


class _Centroids:
    """Holds the islands' keys, centroids and variances, from `moments` or else from the rows."""

    def __init__(self, block: Block, island_of_row: Array, moments: Moments | None) -> None:
        rows = np.flatnonzero(island_of_row >= 0)
        islands = island_of_row[rows]
        first_rows = rows[np.unique(islands, return_index=True)[1]]
        self.keys = [block.keys[0][code] for code in block.codes[0, first_rows]]
        # Products of rows that lie far from the origin would lose their differences.
        self._origin = None if block.sparse else block.points.mean(axis=0, dtype=np.float64)
        if moments is None:
            points = self._centred(block.points)
            shares = block.weights[rows] / np.bincount(islands, block.weights[rows])[islands]
            averaging = sparse.csr_matrix((shares, (islands, rows)), (len(self.keys), block.rows))
            self._points = averaging @ points
            self._variances = averaging @ squared_norms(points) - squared_norms(self._points)
        else:
            chosen = moments.take(positions(self.keys, moments.keys))
            self._points = self._centred(chosen.centroids)
            self._variances = chosen.variances

    def _centred(self, points: Points) -> Points:
        return points.astype(np.float64) if self._origin is None else points - self._origin

    def between(self) -> Array:
        """Return the squared distances between the centroids."""
        norms = squared_norms(self._points)
        return norms[:, None] + norms - 2 * _products(self._points, self._points)

    def to_rows(self, points: Points) -> Array:
        """Return each row's mean squared distance to each island, less a constant for the row."""
        products = _products(self._centred(points), self._points)
        return squared_norms(self._points) + self._variances - 2 * products


def _votes(centroids: _Centroids, voters: Block) -> Array:
    """Return shares of attention, mostly for the island that is nearest to most of the rows."""
    (homes,) = voters.recoded([centroids.keys])
    rows = np.flatnonzero(homes >= 0)
    to_islands = centroids.to_rows(voters.points[rows])
    to_islands[np.arange(len(rows)), homes[rows]] = np.inf
    votes = np.zeros((len(centroids.keys),) * 2)
    np.add.at(votes, (homes[rows], to_islands.argmin(axis=1)), 1)
    votes **= 6
    return votes / votes.sum(axis=1, keepdims=True)


def _products(left: Points, right: Points) -> Array:
    products = left @ right.T
    return products.toarray() if is_sparse(products) else products


def _within_island(points: Points, towards: Array) -> Array:
    """Return places in the unit disc for one cluster's rows, from their principal components.

    They are turned so that the rows face the directions `towards` as well as they can.
    """
    places, _ = principal_components(points, 2)
    places = places @ orthogonal_procrustes(places, towards)[0]
    lengths = np.linalg.norm(places, axis=1)
    # By rank the dots fill the disc evenly, and one far row cannot squeeze the rest into a point.
    ranks = np.searchsorted(np.sort(lengths), lengths) + 0.5
    return places * (np.sqrt(ranks / len(ranks)) / np.maximum(lengths, 1e-300))[:, None]
