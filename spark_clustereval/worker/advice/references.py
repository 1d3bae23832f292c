"""The rows that stand for each cluster."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from spark_clustereval.worker.arrays import Array, Points
from spark_clustereval.worker.geometry import moments
from spark_clustereval.worker.geometry.moments import Moments
from spark_clustereval.worker.rows.blocks import NAMED, Block, concatenate, is_sparse
from spark_clustereval.worker.sampling.priority_sample import ranks_within


class References(NamedTuple):
    # Of all rows where the first pass kept that, and otherwise of these.
    moments: Moments
    # Each cluster's rows lie between two neighbouring bounds, in a random order.
    points: Points
    weights: Array
    bounds: Array

    def rows_of(self, cluster: int, most: int | None = None) -> slice:
        start, end = self.bounds[cluster : cluster + 2]
        return slice(start, end if most is None else min(end, start + most))

    def first(self, most: int) -> References:
        """Return at most so many rows of each cluster."""
        counts = np.diff(self.bounds)
        kept = np.arange(len(self.weights)) - np.repeat(self.bounds[:-1], counts) < most
        bounds = np.append(0, np.minimum(counts, most).cumsum())
        return References(self.moments, self.points[kept], self.weights[kept], bounds)


def first_of_each(blocks: Iterable[Block], most: int) -> Block | None:
    """Keep each cluster's rows of lowest priority. Noise is no cluster."""
    if not (held := list(blocks)):
        return None
    block = concatenate(held)
    order = np.argsort(block.priorities, kind="stable")
    codes = block.codes[0, order]
    named = np.array([key[0] == NAMED for key in block.keys[0]], bool)
    return block.take(order[(ranks_within(codes) < most) & named[codes]])


def references_of(
    block: Block, most: int, known: Moments | None, rates: Mapping[str, float]
) -> References:
    """Take up to `most` rows of each cluster from a block that is in order of priority.

    `rates` has the priority below which a cluster's rows were drawn, unless all of them were.
    """
    ranks, codes = ranks_within(block.codes[0]), block.codes[0]
    # A cluster's first row left out sets the chances of those drawn (Duffield et al., 2007).
    limits = np.array([rates.get(key, np.inf) for key in block.keys[0]])
    limits[codes[ranks == most]] = block.priorities[ranks == most]
    chances = np.minimum(1, block.weights * limits[codes])
    block = block._replace(weights=block.weights / chances).take(np.flatnonzero(ranks < most))
    block = block.trimmed().grouped()
    if known is None:
        (known,) = moments.of_block(block)
    else:
        places = {key: place for place, key in enumerate(known.keys)}
        known = known.take(np.array([places[key] for key in block.keys[0]]))
    bounds = np.append(0, np.bincount(block.codes[0]).cumsum())
    return References(known, block.points, block.weights, bounds)


def dense(points: Points) -> Array:
    return points.toarray() if is_sparse(points) else points


def compacted(*parts: Points) -> list[Array]:
    """Return the rows in float64, without the columns that sparse rows all leave empty."""
    if not is_sparse(parts[0]):
        return [part.astype(np.float64) for part in parts]
    used = np.unique(np.concatenate([part.indices for part in parts]))
    found = [np.zeros((part.shape[0], len(used))) for part in parts]
    for rows, part in zip(found, parts, strict=True):
        owners = np.repeat(np.arange(len(rows)), np.diff(part.indptr))
        rows[owners, np.searchsorted(used, part.indices)] = part.data
    return found
