"""The randomly sampled rows that stand for each cluster when advice is computed."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from spark_clustereval.worker.arrays import Array, Points, stable_order
from spark_clustereval.worker.geometry import moments
from spark_clustereval.worker.geometry.moments import Moments
from spark_clustereval.worker.rows.blocks import Block, concatenate, is_sparse, positions
from spark_clustereval.worker.sampling.priority_sample import ranks_within


class Sizes(NamedTuple):
    """The rows and the weight of each cluster in the whole table."""

    keys: list[str]
    rows: Array
    weights: Array


class References(NamedTuple):
    """Sampled rows that stand for their clusters, sorted by cluster."""

    # The clusters' moments: of all rows if the first pass kept them, otherwise of these rows.
    moments: Moments
    # With the shape (rows, features). Cluster c has the rows from `bounds[c]` to `bounds[c + 1]`,
    # in random order.
    points: Points
    # The weight and the number of the table's rows that each of these stands for.
    weights: Array
    votes: Array
    bounds: Array

    @property
    def clusters(self) -> Array:
        return np.repeat(np.arange(len(self.bounds) - 1), np.diff(self.bounds))

    def rows_of(self, cluster: int) -> slice:
        return slice(*self.bounds[cluster : cluster + 2])

    def by_cluster(self, values: Array) -> Array:
        """Return each cluster's sum of a value that each row has."""
        return np.add.reduceat(values, self.bounds[:-1])


def first_of_each(blocks: Iterable[Block], quotas: Mapping[str, int]) -> Block | None:
    """Return each cluster's rows of lowest priority, up to its quota, in order of priority.

    A key without a quota, such as that of noise, gives no rows. Without blocks the result is None.

    A row's priority is a seeded uniform number divided by its weight, so the rows of lowest
    priority are a random sample.
    """
    held = list(blocks)
    if not held:
        return None
    block = concatenate(held)
    order = np.argsort(block.priorities, kind="stable")
    codes = block.codes[0, order]
    most = np.array([quotas.get(key, 0) for key in block.keys[0]], int)
    return block.take(order[ranks_within(codes) < most[codes]])


def references_of(
    block: Block, sizes: Sizes, quotas: Array, known: Moments | None, rates: Mapping[str, float]
) -> References:
    """Take the first `quotas[c]` rows of each cluster c, weighted to stand for the whole cluster.

    `block` must be in order of sampling priority, so that its first rows are a random sample.
    `rates` has, by cluster key, the priority below which rows entered the block, if there was such
    a limit. `known` holds the moments of the whole clusters, if the first pass kept them.
    """
    codes = block.codes[0]
    ranks = ranks_within(codes)
    most = quotas[block.recoded([sizes.keys])[0]]
    # A cluster's first row left out sets the chances of those drawn (Duffield et al., 2007).
    limits = np.array([rates.get(key, np.inf) for key in block.keys[0]])
    limits[codes[ranks == most]] = block.priorities[ranks == most]
    chances = np.minimum(1, block.weights * limits[codes])
    kept = np.flatnonzero(ranks < most)
    kept = kept[stable_order(codes[kept])]
    block = block.take(kept).trimmed()
    codes = block.codes[0]
    places = positions(block.keys[0], sizes.keys)

    def adding_up(values: Array, totals: Array) -> Array:
        """Scale the rows' values so that each cluster's values add up to its entry in `totals`."""
        return values * (totals[places] / np.bincount(codes, values))[codes]

    weights = adding_up(block.weights / chances[kept], sizes.weights)
    votes = adding_up(1 / chances[kept], sizes.rows)
    if known is None:
        (known,) = moments.of_block(block._replace(weights=weights))
    else:
        known = known.take(positions(block.keys[0], known.keys))
    bounds = np.append(0, np.bincount(codes).cumsum())
    return References(known, block.points, weights, votes, bounds)


def dense(points: Points) -> Array:
    return points.toarray() if is_sparse(points) else points


def compacted(*parts: Points) -> list[Array]:
    """Return matrices as dense float64. Sparse ones lose the columns that none of them uses."""
    if not is_sparse(parts[0]):
        return [part.astype(np.float64) for part in parts]
    used = np.unique(np.concatenate([part.indices for part in parts]))
    matrices = [np.zeros((part.shape[0], len(used))) for part in parts]
    for rows, part in zip(matrices, parts, strict=True):
        row_numbers = np.repeat(np.arange(len(rows)), np.diff(part.indptr))
        rows[row_numbers, np.searchsorted(used, part.indices)] = part.data
    return matrices
