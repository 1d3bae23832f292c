"""DBCV's two steps: each cluster's spanning tree, and then its separation from other clusters.

`geometry.density_trees` defines the trees. A cluster's separation is the least mutual reachability
between its inner nodes and those of another cluster. Its validity is (separation - sparseness) /
max(separation, sparseness).

A group here is a share of the work, which one task does after a shuffle. Tasks that hold whole
clusters send each tree to one group to be scored, and to every group for comparison.
"""

from __future__ import annotations

import itertools
import math
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from spark_clustereval.worker.arrays import Array, joined_ranges, run_starts, slices
from spark_clustereval.worker.geometry.density_trees import Tree, lengths_between, power_of, tree_of
from spark_clustereval.worker.rows.blocks import NAMED, Block, stack, stored_values
from spark_clustereval.worker.serialization import EVERY_GROUP, Message

SCHEMA = "validity double, clusters long, weight double"
# The values of the trees that are compared at once, and the distances that are held at once.
_BATCH_VALUES = 2**22
_TILE = 2**20


class Solved(NamedTuple):
    """One cluster's tree and weight."""

    # None for noise, and for a row that is alone in its cluster.
    tree: Tree | None
    weight: float


class Sums(NamedTuple):
    """The sums over some clusters from which DBCV is computed."""

    # The sum over the trees of their validity times their weight.
    validity: float
    clusters: int
    # Of all rows that were read, with or without a tree.
    weight: float


def solve(blocks: Iterable[Block], position: int, distance: str) -> Iterator[Solved]:
    """Yield the tree of each cluster, from blocks sorted by the clustering at `position`."""
    for key, pieces in itertools.groupby(_pieces(blocks, position), lambda piece: piece[0]):
        if key[0] != NAMED:
            yield Solved(None, sum(block.weights.sum() for _, block in pieces))
            continue
        parts = [block for _, block in pieces]
        weights = np.concatenate([block.weights for block in parts])
        if weights.sum() < 2:
            yield Solved(None, weights.sum())
        else:
            points = stack([block.points for block in parts])
            yield Solved(tree_of(key, points, weights, distance), weights.sum())


def _pieces(blocks: Iterable[Block], position: int) -> Iterator[tuple[str, Block]]:
    """Cut blocks wherever the cluster changes, and yield each piece after its cluster's key."""
    for block in blocks:
        keys = block.keys[position]
        codes = block.codes[position]
        for start, stop in itertools.pairwise([*run_starts(codes), block.rows]):
            yield keys[codes[start]], block.take(slice(start, stop))


def send_trees(clusters: Iterable[Solved], groups: int) -> Iterator[Message]:
    """Yield messages that send each tree to one of `groups` tasks to score, and to all to compare.

    The last message carries the weight of the rows that have no tree, which are noise or alone in
    their clusters.
    """
    rest = 0.0
    for tree, weight in clusters:
        if tree is None:
            rest += weight
        else:
            yield Message(zlib.crc32(tree.key.encode()) % groups, Solved(tree, weight))
            yield Message(EVERY_GROUP, tree)
    yield Message(0, Solved(None, rest))


def score_group(
    own: Iterator[Solved], shared: Iterator[Tree], distance: str
) -> Iterator[pa.RecordBatch]:
    """Yield one row of `SCHEMA` with the DBCV sums of one task's clusters, `own`.

    `shared` holds the trees of all clusters, which `send_trees` sent to every task.
    """
    sums = sums_of(list(own), shared, distance)
    yield pa.RecordBatch.from_arrays([pa.array([value]) for value in sums], list(Sums._fields))


def sums_of(own: Sequence[Solved], others: Iterable[Tree], distance: str) -> Sums:
    """Return the DBCV sums of the clusters `own`, each separated from the nearest of `others`.

    `others` may include the trees of `own`. No tree is compared with itself.
    """
    trees = [tree for tree, _ in own if tree is not None]
    weight = math.fsum(weight for _, weight in own)
    if not trees:
        return Sums(0.0, 0, weight)
    separations = np.full(len(trees), np.inf)
    for batch in _batches(others):
        _Forest(batch, distance).lower(separations, trees)
    sparseness = np.array([tree.sparseness for tree in trees])
    larger = np.maximum(separations, sparseness)
    ratios = np.divide(
        np.minimum(separations, sparseness), larger, out=np.ones(len(trees)), where=larger > 0
    )
    values = np.sign(separations - sparseness) * (1 - ratios ** power_of(distance))
    return Sums(math.fsum(values * [tree.weight for tree in trees]), len(trees), weight)


def _batches(trees: Iterable[Tree]) -> Iterator[list[Tree]]:
    """Yield the trees in lists whose nodes hold about `_BATCH_VALUES` values."""
    batch = []
    values = 0
    for tree in trees:
        batch.append(tree)
        values += stored_values(tree.nodes).sum()
        if values >= _BATCH_VALUES:
            yield batch
            batch = []
            values = 0
    if batch:
        yield batch


class _Forest:
    """The inner nodes of many trees, among which the one nearest to another tree is sought."""

    def __init__(self, trees: Sequence[Tree], distance: str) -> None:
        self.distance = distance
        self.positions = {tree.key: position for position, tree in enumerate(trees)}
        self.nodes = stack([tree.nodes for tree in trees])
        self.cores = np.concatenate([tree.cores for tree in trees])
        self.centres = stack([tree.centre for tree in trees])
        self.radii = np.array([tree.radius for tree in trees])
        self.sizes = np.array([len(tree.cores) for tree in trees])
        self.starts = np.cumsum(self.sizes) - self.sizes
        self.least_cores = np.minimum.reduceat(self.cores, self.starts)

    def lower(self, separations: Array, trees: Sequence[Tree]) -> None:
        """Lower `separations` in place, where this forest has a tree nearer to one of `trees`."""
        for part in slices(len(trees), _TILE // len(self.radii)):
            centres = stack([tree.centre for tree in trees[part]])
            between = lengths_between(centres, self.centres, self.distance)
            for index, lengths in enumerate(between, part.start):
                tree = trees[index]
                # No edge to a tree is shorter than the gap between the balls, or than its cores.
                bounds = np.maximum(lengths - self.radii - tree.radius, self.least_cores)
                if tree.key in self.positions:
                    itself = self.positions[tree.key]
                    bounds[itself] = np.inf
                    lengths[itself] = np.inf
                separations[index] = self._search(tree, bounds, lengths, separations[index])

    def _search(self, tree: Tree, bounds: Array, lengths: Array, least: float) -> float:
        """Return a tree's separation from this forest, or `least` if that is smaller.

        For each tree of the forest, `bounds` has a lower bound on the separation, and `lengths` the
        distance between the centres. Trees whose bound is below the best so far are visited nearest
        first, in growing batches.
        """
        nearest = lengths.argmin(axis=0, keepdims=True)
        if bounds[nearest[0]] < least:
            least = self._separation(tree, nearest, least)
            bounds[nearest] = np.inf
        hopeful = np.flatnonzero(bounds < least)
        hopeful = hopeful[np.argsort(lengths[hopeful])]
        step = 16
        while len(hopeful) and least > tree.cores.min():
            batch = hopeful[:step]
            hopeful = hopeful[step:]
            step = 8 * step
            batch = batch[self._gaps(tree, batch) < least]
            least = self._separation(tree, batch, least)
            hopeful = hopeful[bounds[hopeful] < least]
        return least

    def _gaps(self, tree: Tree, others: Array) -> Array:
        """Return the least distance from a tree's nodes to the ball around each other tree's nodes.

        It is a tighter lower bound on the separation than the gap between the two trees' balls.
        """
        nearest = [
            lengths_between(tree.nodes, self.centres[others[part]], self.distance).min(axis=0)
            for part in slices(len(others), _TILE // len(tree.cores))
        ]
        return np.concatenate(nearest) - self.radii[others]

    def _separation(self, tree: Tree, others: Array, least: float) -> float:
        """Return the least mutual reachability between a tree and `others`, at most `least`."""
        other_nodes = joined_ranges(self.starts[others], self.sizes[others])
        for part in slices(len(other_nodes), max(256, _TILE // len(tree.cores))):
            nodes = np.flatnonzero(tree.cores < least)
            batch = other_nodes[part][self.cores[other_nodes[part]] < least]
            if len(nodes) and len(batch):
                lengths = lengths_between(tree.nodes[nodes], self.nodes[batch], self.distance)
                np.maximum(lengths, tree.cores[nodes, None], out=lengths)
                least = min(least, np.maximum(lengths.min(axis=0), self.cores[batch]).min())
        return least
