"""How often a cluster is wrongly called a catch-all, and how often a planted one is found.

A trial is a whole table, so one wrong name is a false alarm. The verdict sees a sample of the rows,
as in a report. The clusters' silhouettes are exact here, which gives the most suspects.
"""

import numpy as np
from sklearn.metrics import silhouette_samples

from benchmarks.scorecard.advice import block_of
from benchmarks.scorecard.rates import Rate
from spark_clustereval.worker.advice.catch_alls import catch_alls_among
from spark_clustereval.worker.geometry.k_means import k_means
from spark_clustereval.worker.sampling.priority_sample import ranks_within

VERDICT = "catch-all"
OF_CUTS = "catch-all among cuts of k-means"
OF_WIDE = "catch-all, for a group twice as wide"
ROWS = 1500


def named(points, clusters, random, distance="euclidean", rows_a_cluster=50):
    """Return the ids of the catch-alls. A report on 80 clusters has about 50 rows of each."""
    ids, codes, sizes = np.unique(clusters, return_inverse=True, return_counts=True)
    if len(ids) < 2:
        return set()
    means = np.bincount(codes, silhouette_samples(points, codes, metric=distance))
    block = block_of(points, clusters, random)
    (keys,) = block.keys
    negative = {keys[code] for code in np.flatnonzero(means < 0)}
    block = block._replace(weights=np.maximum(1, sizes / rows_a_cluster)[codes])
    shuffled = random.permutation(len(points))
    sample = block.take(shuffled[ranks_within(codes[shuffled]) < rows_a_cluster])
    return {ids[keys.index(each.key)] for each in catch_alls_among(sample, negative, distance)}


def with_leftovers(clusters, random, share):
    """Move about this share of the rows into a new cluster. No group gives over half its rows."""
    _, codes, sizes = np.unique(clusters, return_inverse=True, return_counts=True)
    chances = np.minimum(0.5, share * sizes.mean() / sizes)[codes]
    return np.where(random.random(len(clusters)) < chances, clusters.max() + 1, clusters)


def _rows_of(shape):
    return 4000 if shape.distance == "cosine" else ROWS


def planted(shape, seeds):
    """The true groups have no catch-all. With one of 3% to 30% of the rows, no other is one.

    The groups of the descriptions are cuts of k-means, and some of them are leftovers. So only the
    planted one is counted there.
    """
    false = 0
    found = 0
    has_true_groups = shape.distance != "cosine"
    for seed in range(seeds):
        random = np.random.default_rng(seed)
        points, groups = shape.with_groups(_rows_of(shape), random)
        clusters = with_leftovers(groups, random, (0.03, 0.1, 0.3)[seed % 3])
        ids = named(points, clusters, random, shape.distance)
        found += clusters.max() in ids
        if has_true_groups:
            false += bool(ids - {clusters.max()} or named(points, groups, random))
    if has_true_groups:
        yield Rate(VERDICT, shape.name, "false", false, seeds)
    yield Rate(VERDICT, shape.name, "found", found, seeds)


def beside_a_wide_group(shape, seeds):
    """One true group is stretched to twice its width. It is still a group."""
    false = 0
    for seed in range(seeds):
        random = np.random.default_rng(seed)
        points, groups = shape.with_groups(ROWS, random)
        members = groups == random.choice(groups)
        points[members] += points[members] - points[members].mean(axis=0)
        false += bool(named(points, groups, random))
    yield Rate(OF_WIDE, shape.name, "false", false, seeds)


def among_cuts(shape, seeds):
    """Each cluster that k-means cuts from rows without groups is one region, and no leftovers."""
    false = 0
    for seed in range(seeds):
        random = np.random.default_rng(seed)
        points = shape.without_groups(ROWS, random)
        false += bool(named(points, k_means(points, (3, 5, 8, 20)[seed % 4], random), random))
    yield Rate(OF_CUTS, shape.name, "false", false, seeds)


def rates(shapes, seeds=60):
    for shape in shapes:
        yield from planted(shape, seeds // 4 if shape.distance == "cosine" else seeds)
        if shape.distance != "cosine":
            yield from beside_a_wide_group(shape, seeds)
        if shape.without_groups:
            yield from among_cuts(shape, seeds)
