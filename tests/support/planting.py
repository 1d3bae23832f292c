"""Planting known faults in a sound clustering."""

from typing import NamedTuple

import numpy as np


class Planted(NamedTuple):
    clusters: np.ndarray
    fused: int
    halves: set
    # The rows that were moved, and the clusters that they came from.
    moved: np.ndarray
    homes: np.ndarray


def gaussians(rows, width, count, seed=0, apart=12):
    random, clusters = np.random.default_rng(seed), np.arange(rows) % count
    return apart * np.eye(count, width)[clusters] + random.standard_normal((rows, width)), clusters


def plant(points, clusters, seed, at_random=False):
    """Fuse two clusters, cut a third in half, and move 1% of the rows to their farthest cluster.

    The cut is a plane of random direction, or with `at_random` gives each row a random half.
    """
    random, clusters = np.random.default_rng(seed), clusters.copy()
    fused, absorbed, cut = random.choice(np.unique(clusters), 3, replace=False)
    clusters[clusters == absorbed] = fused
    members, new = np.flatnonzero(clusters == cut), clusters.max() + 1
    along = points[members] @ random.standard_normal(points.shape[1])
    along = random.permutation(along) if at_random else along
    clusters[members[along > np.median(along)]] = new
    ids = np.unique(clusters)
    centroids = np.array([points[clusters == each].mean(axis=0) for each in ids])
    # A row of the cluster that was cut has no one right home.
    moved = random.choice(np.setdiff1d(np.arange(len(points)), members), len(points) // 100, False)
    homes = clusters[moved]
    clusters[moved] = ids[
        ((centroids**2).sum(axis=1) - 2 * points[moved] @ centroids.T).argmax(axis=1)
    ]
    return Planted(clusters, int(fused), {int(cut), int(new)}, moved, homes)


def found_by(ev, planted):
    """Whether each of the two is among the first three, and the share of rows sent back home."""
    to_split = [row.cluster for row in ev.split_candidates().take(3)]
    to_merge = [{row.cluster_a, row.cluster_b} for row in ev.similar_clusters().take(3)]
    advised = dict(ev.misplaced_rows().select("id", "suggested_cluster").collect())
    right = [
        advised.get(row) == home for row, home in zip(planted.moved, planted.homes, strict=True)
    ]
    return planted.fused in to_split, planted.halves in to_merge, float(np.mean(right))
