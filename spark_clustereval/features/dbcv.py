"""DBCV, the density-based validity index (Moulavi et al., 2014).

It needs each cluster's spanning tree, so it runs on the driver: on all rows of a small table, and
on several samples of a large one.
"""

from __future__ import annotations

import math

import numpy as np

from spark_clustereval.features.silhouette.intervals import student_95
from spark_clustereval.features.state import Clustering, FeatureState
from spark_clustereval.inputs.sharing import computed_once
from spark_clustereval.registry import computes
from spark_clustereval.scores import Score, undefined
from spark_clustereval.worker.arrays import Array, slices
from spark_clustereval.worker.rows.blocks import NAMED, Block

MAX_EXACT_ROWS, SAMPLES = 10_000, 5
# The numbers that come to the driver, and those that a block of distances holds.
_MAX_VALUES, _TILE = 2**24, 2**22


@computes
def dbcv(clustering: Clustering) -> Score:
    state, counts = clustering.features, clustering.counts
    dropped = counts.unclustered * (clustering.options.unclustered == "drop")
    if dropped and clustering.options.weight_col is not None:
        return undefined("it counts the noise by its weight. Set unclustered='singletons'")
    block, rows = _rows(state), round(clustering.sizes.weight)
    width, points = block.points.shape[1], block.points
    if block.sparse:
        points = points[:, np.unique(points.indices)]
        if block.rows * points.shape[1] > 4 * _MAX_VALUES:
            return undefined("the sparse vectors use too many columns. Reduce their dimensions")
        points = points.toarray()
    keys, codes = block.keys[clustering.position], block.codes[clustering.position]
    clusters = np.where(np.array([key[0] == NAMED for key in keys])[codes], codes, -1)
    exact = block.rows == state.summary.rows and rows <= MAX_EXACT_ROWS
    copies = np.repeat(np.arange(block.rows), block.weights.round().astype(int) if exact else 1)
    order = copies[np.argsort(block.priorities[copies], kind="stable")]
    parts = [order] if exact else [order[start::SAMPLES] for start in range(SAMPLES)]
    values = [
        validity(points[part], clusters[part], width) * rows / (rows + dropped) for part in parts
    ]
    if any(map(math.isnan, values)):
        return undefined(f"fewer than two clusters have two rows{' in a sample' * (not exact)}")
    mean = float(np.mean(values))
    if exact:
        return Score(mean, method="exact, euclidean")
    half_width = student_95(SAMPLES - 1) * float(np.std(values, ddof=1)) / math.sqrt(SAMPLES)
    note = (
        f"the mean of {SAMPLES} samples of {len(parts[-1]):,} of {rows:,} rows, which gave "
        f"{min(values):.3f} to {max(values):.3f}; a sample is sparser than the table, so compare "
        "it only with samples of that size"
    )
    sizes = np.bincount(clusters[parts[0]] + 1)[1:]
    if (alone := (sizes == 1).sum() / len(parts[0])) > 0.05:
        note += (
            f"; {alone:.0%} of a sample's rows are the only ones of their cluster, and count as "
            "noise"
        )
    return Score(
        mean, (max(-1, mean - half_width), min(1, mean + half_width)), "sampled, euclidean", note
    )


@computed_once
def _rows(state: FeatureState) -> Block:
    summary = state.summary
    if (
        summary.priority_sample.complete
        and round(summary.priority_sample.block.weights.sum()) <= MAX_EXACT_ROWS
    ):
        return summary.priority_sample.block
    with state.table.working("Drawing the rows for DBCV"):
        return state.table.first_by_hash(min(MAX_EXACT_ROWS, int(_MAX_VALUES // state.shape.width)))


def validity(points: Array, clusters: Array, dimensions: int) -> float:
    """Return DBCV. The cluster -1 is noise, and so is a row that is alone in its cluster."""
    from scipy.spatial.distance import cdist

    # In the order of their coordinates, which breaks the last ties whatever the rows' own order.
    order = np.lexsort(points.T[::-1])
    points, clusters = points[order].astype(np.float64), clusters[order]
    groups = [points[clusters == each] for each in np.unique(clusters[clusters >= 0])]
    groups = [group for group in groups if len(group) > 1]
    if len(groups) < 2:
        return math.nan
    cores = [_core_distances(group, dimensions) for group in groups]
    sparseness, inner = zip(*map(_sparseness, groups, cores), strict=True)
    nodes, reach = (
        np.concatenate([each[keep] for each, keep in zip(side, inner, strict=True)])
        for side in (groups, cores)
    )
    owners = np.repeat(np.arange(len(groups)), [keep.sum() for keep in inner])
    separation = np.full(len(groups), np.inf)
    for part in slices(len(nodes), _TILE // len(nodes)):
        mutual = np.maximum(cdist(nodes[part], nodes), np.maximum(reach[part, None], reach))
        mutual[owners[part, None] == owners] = np.inf
        np.minimum.at(separation, owners[part], mutual.min(axis=1))
    larger = np.maximum(separation, sparseness)
    values = np.divide(separation - sparseness, larger, out=np.zeros(len(groups)), where=larger > 0)
    return math.fsum(values * [len(group) for group in groups]) / len(points)


def _core_distances(points: Array, dimensions: int) -> Array:
    """Return each row's all-points core distance. Its own duplicates add nothing to its density."""
    from scipy.spatial.distance import cdist

    cores = np.zeros(len(points))
    for part in slices(len(points), _TILE // len(points)):
        distances = cdist(points[part], points)
        distances[distances == 0] = np.inf
        nearest = distances.min(axis=1)
        apart = np.isfinite(nearest)
        # Relative to the nearest row every term is at most 1, so no power overflows.
        terms = (nearest[apart, None] / distances[apart]) ** dimensions
        cores[part][apart] = nearest[apart] * (terms.sum(axis=1) / (len(points) - 1)) ** (
            -1 / dimensions
        )
    return cores


def _sparseness(points: Array, cores: Array) -> tuple[float, Array]:
    """Return the longest inner edge of the spanning tree, and a mask of the inner nodes.

    Edges are ordered by mutual reachability, the smaller core distance, the distance, and then
    their ends. That leaves no tie, so Prim's algorithm finds the one tree of that order.
    """
    from scipy.spatial.distance import cdist

    count = len(points)
    outside, best, newest, edges = np.arange(1, count), np.full((4, count - 1), np.inf), 0, []
    while len(outside):
        distances, ends = (
            cdist(points[newest, None], points[outside])[0],
            np.sort([outside, np.full(len(outside), newest)], axis=0),
        )
        mutual = np.maximum(distances, np.maximum(cores[newest], cores[outside]))
        offered = np.array(
            [
                mutual,
                np.minimum(cores[newest], cores[outside]),
                distances,
                ends[0] * count + ends[1],
            ]
        )
        deciding = (offered != best).argmax(axis=0), np.arange(len(outside))
        best = np.where(offered[deciding] < best[deciding], offered, best)
        tied = np.flatnonzero(best[0] == best[0].min())
        chosen = tied[np.lexsort(best[::-1, tied])[0]]
        edges.append((best[0, chosen], *divmod(best[3, chosen], count)))
        newest, outside, best = (
            outside[chosen],
            np.delete(outside, chosen),
            np.delete(best, chosen, axis=1),
        )
    lengths, ends = np.array(edges)[:, 0], np.array(edges)[:, 1:].astype(int)
    inner = np.bincount(ends.ravel()) > 1
    inner_edges = inner[ends].all(axis=1)
    # A tree that is too small to have inner parts is taken whole.
    return float(lengths[inner_edges if inner_edges.any() else ...].max()), inner | ~inner.any()
