"""A block: a bounded number of rows, with their features and their cluster in each clustering."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from spark_clustereval.worker.arrays import Array, Points

# Clusters travel as text, whatever the type of their ids. The first character gives the kind: a
# cluster with an id, all rows without a cluster taken as one, or such rows as singletons.
NAMED = "="
POOLED = "?"
ALONE = "!"


class Block(NamedTuple):
    """Some rows in memory. `codes` has the shape (clusterings, rows), `points` (rows, features).

    A key is a cluster's id as text. The key of a row's cluster in clustering c is `keys[c][codes[c,
    row]]`.
    """

    # For each clustering, its clusters' keys; and each row's position among them.
    keys: list[list[str]]
    codes: Array
    points: Points
    weights: Array
    # Uniform on (0, 1) and divided by the weight: a sample is the rows of lowest priority.
    priorities: Array
    # A text that rides along where it is needed: a hash of the row's features, or its label.
    tags: Array | None = None
    # Whether the points are codes of categories or tokens, as `geometry.mismatches` explains.
    coded: bool = False

    @property
    def rows(self) -> int:
        return len(self.weights)

    @property
    def coordinates(self) -> Points:
        """The points that centroids are made of. For a coded block, these are all at the origin."""
        return np.zeros((self.rows, 1)) if self.coded else self.points

    def take(self, index: Array | slice) -> Block:
        """Return the rows chosen by positions, a mask or a slice. All keys are kept."""
        dense_gather = isinstance(index, np.ndarray) and index.dtype != bool and not self.sparse
        return Block(
            self.keys,
            self.codes[:, index],
            self.points.take(index, axis=0) if dense_gather else self.points[index],
            self.weights[index],
            self.priorities[index],
            None if self.tags is None else self.tags[index],
            self.coded,
        )

    @property
    def sparse(self) -> bool:
        return is_sparse(self.points)

    def trimmed(self) -> Block:
        """Return the block without the keys that no row uses."""
        keys = []
        codes = []
        for old_keys, old_codes in zip(self.keys, self.codes, strict=True):
            used, new_codes = np.unique(old_codes, return_inverse=True)
            keys.append([old_keys[code] for code in used])
            codes.append(new_codes)
        return self._replace(keys=keys, codes=np.array(codes))

    def grouped(self) -> Block:
        """Return the block sorted so that rows that agree in every clustering are adjacent."""
        # NumPy sorts 16-bit integers by radix, several times as fast.
        small = max(map(len, self.keys)) < 2**15
        return self.take(np.lexsort(self.codes.astype(np.int16) if small else self.codes))

    def on_unit_sphere(self) -> Block:
        """Return the block with every row scaled to length 1."""
        scale = 1 / np.sqrt(squared_norms(self.points))
        if self.sparse:
            return self._replace(points=self.points.multiply(scale[:, None]).tocsr())
        return self._replace(points=self.points * scale[:, None])

    def recoded(self, keys: Sequence[Sequence[str]]) -> Array:
        """Return the codes that the rows have in other lists of keys, one list for each clustering.

        The shape is (clusterings, rows). A row whose key is not listed gets -1.
        """
        codes = []
        for old_keys, new_keys, old_codes in zip(self.keys, keys, self.codes, strict=True):
            codes.append(positions(old_keys, new_keys)[old_codes])
        return np.array(codes)


def positions(keys: Sequence[str], among: Sequence[str]) -> Array:
    """Return the position of each key in `among`, or -1 if it is not there."""
    index = {key: position for position, key in enumerate(among)}
    return np.array([index.get(key, -1) for key in keys], dtype=np.intp)


def concatenate(blocks: Sequence[Block]) -> Block:
    """Join blocks into one, whose keys are the sorted union of their keys."""
    keys_by_clustering = zip(*(block.keys for block in blocks), strict=True)
    keys = [sorted(set().union(*lists)) for lists in keys_by_clustering]
    tags = [block.tags for block in blocks if block.tags is not None]
    return Block(
        keys,
        np.concatenate([block.recoded(keys) for block in blocks], axis=1),
        stack([block.points for block in blocks]),
        np.concatenate([block.weights for block in blocks]),
        np.concatenate([block.priorities for block in blocks]),
        np.concatenate(tags) if tags else None,
        blocks[0].coded,
    )


def enlarged(blocks: Iterable[Block], values: int) -> Iterator[Block]:
    """Join neighbouring blocks, until each holds about this many values."""
    held = []
    size = 0
    for block in blocks:
        held.append(block)
        size += block.rows + int(stored_values(block.points).sum())
        if size >= values:
            # The pieces are freed here, and `pop` leaves the caller the only holder of the result.
            held = [concatenate(held)]
            size = 0
            yield held.pop()
    if held:
        yield concatenate(held)


def is_sparse(points: Points) -> bool:
    return not isinstance(points, np.ndarray)


def stack(parts: Sequence[Points]) -> Points:
    """Join matrices of rows, which are all dense or all sparse."""
    if not is_sparse(parts[0]):
        return np.concatenate(parts)
    from scipy import sparse

    return sparse.vstack(parts, format="csr")


def stored_values(points: Points) -> Array:
    """Return how many numbers each row holds in memory."""
    if is_sparse(points):
        return np.diff(points.indptr)
    return np.full(len(points), points.shape[1])


def squared_norms(points: Points) -> Array:
    if is_sparse(points):
        return np.asarray(points.multiply(points).sum(axis=1)).ravel()
    points = points.astype(np.float64, copy=False)
    return np.einsum("ij,ij->i", points, points)
