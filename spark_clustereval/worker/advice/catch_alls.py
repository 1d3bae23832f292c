"""Whether a cluster is a catch-all, which holds the leftovers of several others.

A catch-all must pass three tests, because each alone can be fooled. Its rows lie nearer to other
clusters than to each other, but so do those of a wide group beside a tight one. They lie nearer to
several different clusters, but so do those of a broad topic among narrow ones. And they are much
like rows picked at random from the rest of the table.

A cluster's *contrast* measures how unlike the rest it is. It is their energy distance, as a share
of twice the mean distance between them. That is 0 for rows picked at random, and stays high for a
wide group that has a place of its own.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from spark_clustereval.worker.advice.quotas import MIN_ROWS
from spark_clustereval.worker.arrays import Array, quotient
from spark_clustereval.worker.geometry import moments
from spark_clustereval.worker.geometry.silhouette import Neighbours, search
from spark_clustereval.worker.rows.blocks import NAMED, Block

# The most of a catch-all's rows that may have the same nearest cluster.
_ONE_NEIGHBOUR = 0.75
# The most contrast of a catch-all, as a share of the median of the sound clusters.
_OF_USUAL_CONTRAST = 1 / 3
# Below this median, all clusters are like rows picked at random, and so none stands out.
_LEAST_CONTRAST = 0.02


class CatchAll(NamedTuple):
    """Holds a catch-all's key, its contrast, and the median contrast of the sound clusters."""

    key: str
    contrast: float
    usual_contrast: float


def catch_alls_among(sample: Block, negative: Collection[str], distance: str) -> list[CatchAll]:
    """Return the catch-alls, the one of least contrast first.

    `negative` has the keys of the clusters whose silhouette is surely negative, and any other
    cluster is sound. `sample` holds random rows, each with the weight that it stands for. A cluster
    with under `MIN_ROWS` rows in it is not judged.
    """
    is_named = np.array([key[0] == NAMED for key in sample.keys[0]])
    block = sample.take(is_named[sample.codes[0]]).trimmed().grouped()
    (keys,) = block.keys
    (codes,) = block.codes
    rows = np.bincount(codes, minlength=len(keys))
    is_negative = np.array([key in negative for key in keys], bool)
    suspects = np.flatnonzero(is_negative & (rows >= MIN_ROWS))
    is_sound = ~is_negative & (rows > 1)
    if not (len(suspects) and is_sound.any()):
        return []
    if distance == "cosine":
        block = block.on_unit_sphere()
    neighbours = _measured(block, distance)
    contrasts = _contrasts(block, neighbours, distance)
    usual = float(np.median(contrasts[is_sound]))
    if usual < _LEAST_CONTRAST:
        return []
    catch_alls = []
    for cluster in suspects:
        members = codes == cluster
        _, nearest = np.unique(neighbours.nearest[members], return_inverse=True)
        votes = np.bincount(nearest, block.weights[members])
        is_scattered = votes.max() <= _ONE_NEIGHBOUR * votes.sum()
        if is_scattered and contrasts[cluster] <= _OF_USUAL_CONTRAST * usual:
            catch_alls.append(CatchAll(keys[cluster], float(contrasts[cluster]), usual))
    return sorted(catch_alls, key=lambda catch_all: catch_all.contrast)


def _measured(block: Block, distance: str) -> Neighbours:
    """Return each row's mean distances to its cluster and to the nearest other, in the block."""
    (of_clusters,) = moments.of_block(block)
    return search(block, [(of_clusters, [block])], distance)


def _contrasts(block: Block, neighbours: Neighbours, distance: str) -> Array:
    """Return the contrast of each cluster of the block, which has at least two."""
    (codes,) = block.codes
    weights = block.weights
    as_one = block._replace(keys=[[NAMED]], codes=np.zeros_like(block.codes))
    sizes = np.bincount(codes, weights)
    others = weights.sum() - sizes
    # These add up the distances of pairs of rows, in both orders.
    inside = np.bincount(codes, weights * neighbours.own) * sizes
    to_all = np.bincount(codes, weights * _measured(as_one, distance).own) * weights.sum()
    across = to_all - inside
    outside = to_all.sum() - inside - 2 * across
    # A sampled row lies at 0 from itself, but not from the rows that it stands for.
    with_itself = np.bincount(codes, weights**2)
    mean_inside = quotient(inside, sizes**2 - with_itself, 0)
    mean_outside = quotient(outside, others**2 - (with_itself.sum() - with_itself), 0)
    return 1 - quotient((mean_inside + mean_outside) / 2, across / (sizes * others), 1)
