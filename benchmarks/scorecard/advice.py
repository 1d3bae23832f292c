"""How often the advice to split, merge or move is wrong, and how often it finds a real fault.

A trial is a whole table, so one wrong claim about any of its clusters is a false alarm. Every other
trial samples the rows of each cluster, as the library does on a large table.
"""

import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics import silhouette_score
from sklearn.neighbors import NearestNeighbors

from benchmarks.scorecard.rates import Rate
from benchmarks.scorecard.shapes import CORRELATED
from spark_clustereval.worker.advice.cluster_rows import Sizes, first_of_each, references_of
from spark_clustereval.worker.advice.neighbours import NEIGHBOURS, in_space, misplaced_in
from spark_clustereval.worker.advice.overlap import overlapping_pairs
from spark_clustereval.worker.advice.quotas import reference_quota, voter_quotas
from spark_clustereval.worker.advice.silhouette_change import silhouette_changes, surest_rise
from spark_clustereval.worker.advice.splitting import best_split, splits_of
from spark_clustereval.worker.geometry import moments
from spark_clustereval.worker.geometry.k_means import k_means
from spark_clustereval.worker.rows.blocks import NAMED, Block
from tests.support.planting import plant

SPLIT = "falls into two"
OVERLAP = "two clusters overlap"
MERGE = "try merging"
RISE = "advice raises the silhouette"
COUNT = "misplaced rows, within a factor of 2"
SHARE = "misplaced share, within 0.02"


def block_of(points, clusters, random, distance="euclidean"):
    """Return the rows as the library holds them. A cluster's position is the rank of its id."""
    ids, codes = np.unique(clusters, return_inverse=True)
    keys = [f"{NAMED}{rank:06}" for rank in range(len(ids))]
    block = Block([keys], codes[None], points, np.ones(len(points)), random.random(len(points)))
    return in_space(block, distance == "cosine", points.dtype)


def sampled(block, quotas_of=None):
    """Return the references that the library takes for these quotas, or else all rows."""
    (known,) = moments.of_block(block.grouped())
    sizes = Sizes(*known[:3])
    quotas = sizes.rows if quotas_of is None else quotas_of(sizes.rows, block.points.shape[1])
    quotas = np.broadcast_to(quotas, len(sizes.keys))
    drawn = first_of_each([block], dict(zip(sizes.keys, quotas + 1, strict=True)))
    return references_of(drawn, sizes, quotas, known, {})


def _references(points, clusters, random, seed, distance="euclidean"):
    is_large = seed % 2 or len(points) > 20_000
    block = block_of(points, clusters, random, distance)
    return sampled(block, reference_quota if is_large else None)


def _trials(verdict, name, kind, trial, seeds):
    """Count the trials that return True. One that returns None does not count."""
    results = [trial(np.random.default_rng([seed, len(name)]), seed) for seed in range(seeds)]
    results = [each for each in results if each is not None]
    return [Rate(verdict, name, kind, sum(results), len(results))] if results else []


def false_splits(name, draw, seeds):
    """Rows without groups, as one cluster or as those that k-means cuts from them."""

    def trial(random, seed):
        points = draw((300, 1000, 4000)[seed % 3], random)
        clusters = k_means(points, (1, 2, 3, 5, 8)[seed % 5], random)
        return bool(splits_of(_references(points, clusters, random, seed), seed))

    return _trials(SPLIT, name, "false", trial, seeds)


def two_lumps(seeds):
    """A cluster of 200 rows, whose lumps lie apart along one column or along all of them."""

    def trial(random, seed):
        width = (1, 2, 8, 64, 384)[seed % 5]
        axis = random.standard_normal(width) if seed % 2 else np.eye(width)[0]
        is_moved = random.random((200, 1)) < (0.5, 0.35, 0.25)[seed % 3]
        points = random.standard_normal((200, width)) + 5 * is_moved * axis / np.linalg.norm(axis)
        return best_split(points, np.ones(200), random) is not None

    return _trials(SPLIT, "two lumps, five deviations apart", "found", trial, seeds)


def _rows_of(shape):
    return 100_000 if shape.real else 2000


def planted_faults(shape, seeds):
    """Whether a fused and a cut cluster are among the first three, as in benchmarks/advice.py."""
    hits = np.zeros(2, int)
    for seed in range(seeds):
        random = np.random.default_rng(seed)
        points, clusters = shape.with_groups(_rows_of(shape), random)
        if len(np.unique(clusters)) < 3:
            return []
        planted = plant(points, clusters, seed, at_random=seed % 4 > 1)
        ids = np.unique(planted.clusters)
        references = _references(points, planted.clusters, random, seed, shape.distance)
        squares = references.moments.squares
        gains = {c: each.gain * squares[c] for c, each in splits_of(references, seed).items()}
        to_split = ids[sorted(gains, key=gains.get)[-3:]]
        pairs = sorted(overlapping_pairs(references), key=lambda each: each[2])[-3:]
        to_merge = [{ids[one], ids[other]} for one, other, _ in pairs]
        hits += [planted.fused in to_split, planted.halves in to_merge]
    return [
        Rate(SPLIT, shape.name, "found", hits[0], seeds),
        Rate(OVERLAP, shape.name, "found", hits[1], seeds),
    ]


def _merges(references, distance):
    """Return the pairs that `similar_clusters` lists, and the one that a report advises."""
    pairs = [each[:2] for each in overlapping_pairs(references)]
    place = surest_rise(silhouette_changes(references, {}, pairs, distance != "euclidean"))
    return pairs, None if place is None else pairs[place]


def merges(shape, seeds):
    """The true groups need no merge, and do once one of them is cut in half by a random plane."""
    hits = np.zeros(3, int)
    for seed in range(seeds):
        random = np.random.default_rng(seed)
        points, clusters = shape.with_groups(1500, random)
        clusters = np.unique(clusters, return_inverse=True)[1]
        listed, advised = _merges(_references(points, clusters, random, seed), shape.distance)
        cut = random.choice(clusters)
        along = points @ random.standard_normal(points.shape[1])
        halves = cut, clusters.max() + 1
        clusters[(clusters == cut) & (along > np.median(along[clusters == cut]))] = halves[1]
        mending = _merges(_references(points, clusters, random, seed), shape.distance)[1]
        hits += [bool(listed), advised is not None, mending == halves]
    return [
        Rate(OVERLAP, shape.name, "false", hits[0], seeds),
        Rate(MERGE, shape.name, "false", hits[1], seeds),
        Rate(MERGE, shape.name, "found", hits[2], seeds),
    ]


def true_silhouette(points, clusters, distance):
    if distance == "euclidean":
        return silhouette_score(points, clusters) if np.ptp(clusters) else 0.0
    # The mean cosine to a cluster is the product with the mean of its unit vectors.
    units = points / np.linalg.norm(points, axis=1, keepdims=True)
    _, codes, sizes = np.unique(clusters, return_inverse=True, return_counts=True)
    centroids = np.array([units[codes == code].mean(axis=0) for code in range(len(sizes))])
    means = (1 - units @ centroids.T).astype(float)
    at = np.arange(len(units)), codes
    within = means[at] * sizes[codes] / np.maximum(1, sizes[codes] - 1)
    means[at] = np.inf
    between = means.min(axis=1)
    return np.mean((sizes[codes] > 1) * (between - within) / np.maximum(within, between))


def advised_steps(block, distance, seed):
    """Yield the estimated change and the clusters after each step that a report would advise."""
    references = sampled(block, reference_quota)
    squared = distance != "euclidean"
    cuts = {cluster: each.smaller for cluster, each in splits_of(references, seed).items()}
    changes = silhouette_changes(references, cuts, [], squared)
    clusters = block.codes[0]
    if (place := surest_rise(changes)) is not None:
        members = np.flatnonzero(clusters == list(cuts)[place])
        halves = KMeans(2, n_init=3, random_state=seed).fit_predict(block.points[members])
        after = clusters.copy()
        after[members[halves == 1]] = clusters.max() + 1
        yield changes[place], after
    pairs = [each[:2] for each in overlapping_pairs(references)]
    changes = silhouette_changes(references, {}, pairs, squared)
    if (place := surest_rise(changes)) is not None:
        yield changes[place], np.where(clusters == pairs[place][0], pairs[place][1], clusters)


def rises(shape, seeds):
    """Carry out the advice on k-means with too few or too many clusters. Does the score rise?"""
    falls = []
    for seed in range(seeds):
        random = np.random.default_rng(seed)
        points, groups = shape.with_groups(
            2000 if shape.distance == "euclidean" else 20_000, random
        )
        count = round(len(np.unique(groups)) * (0.6, 1.6)[seed % 2])
        block = block_of(points, k_means(points, count, random), random, shape.distance)
        if steps := list(advised_steps(block, shape.distance, seed)):
            before = true_silhouette(points, block.codes[0], shape.distance)
            falls += [
                true_silhouette(points, after, shape.distance) <= before for _, after in steps
            ]
    return [Rate(RISE, shape.name, "false", sum(falls), len(falls))] if falls else []


def truly_misplaced(points, clusters, rows):
    """Tell for these rows whether over half of their true neighbours are in one other cluster."""
    search = NearestNeighbors(n_neighbors=NEIGHBOURS + 1).fit(points)
    near = clusters[search.kneighbors(points[rows], return_distance=False)[:, 1:]]
    middle = np.sort(near, axis=1)[:, NEIGHBOURS // 2]
    return ((near == middle[:, None]).mean(axis=1) > 0.5) & (middle != clusters[rows])


def unequal_counts(random, rows, width, apart):
    """Return the listed and the true misplaced rows of two Gaussians of sizes 1 to 1,000."""
    clusters = np.repeat([0, 1], [rows, rows // 1000])
    points = random.standard_normal((len(clusters), width))
    points[:, 0] += apart * clusters
    block = block_of(points, clusters, random)
    listed = misplaced_in(block, sampled(block, voter_quotas), against_all=False).rows
    # The other rows are too far from the small cluster to have it as their neighbour.
    near = np.flatnonzero((clusters == 1) | (points[:, 0] > 2))
    return len(listed), int(truly_misplaced(points, clusters, near).sum())


def misplaced_counts(seeds):
    def trial(random, seed):
        listed, true = unequal_counts(
            random, (200_000, 50_000)[seed % 2], (2, 4, 8, 32)[seed // 2 % 4], (3.5, 2, 5)[seed % 3]
        )
        return true / 2 <= listed <= 2 * true

    return _trials(COUNT, "sizes of 1 to 1,000", "found", trial, seeds)


def misplaced_shares(shape, seeds, count=80, checked=8000):
    """Return the true share of misplaced rows among some rows, and the listed one for each seed."""
    random = np.random.default_rng(0)
    points = shape.with_groups(_rows_of(shape), random).points
    clusters = k_means(points, count, random)
    rows = np.arange(checked)
    listed = []
    for _ in range(seeds):
        block = block_of(points, clusters, random, shape.distance)
        moves = misplaced_in(block.take(rows), sampled(block, voter_quotas), against_all=False)
        listed.append(len(moves.rows) / checked)
    return truly_misplaced(block.points, clusters, rows).mean(), np.array(listed)


def rates(shapes, seeds=200):
    """Slow trials take a share of the seeds, and those on the whole of the descriptions less."""
    for shape in shapes:
        is_wide = shape.distance == "cosine"
        if shape.without_groups:
            yield from false_splits(shape.name, shape.without_groups, seeds)
        yield from planted_faults(shape, seeds // (10 if is_wide else 5))
        # The clusters of the descriptions are cuts of k-means, and no true groups.
        if not is_wide:
            yield from merges(shape, seeds // 5)
        yield from rises(shape, seeds // (25 if is_wide else 10))
        if is_wide:
            true, listed = misplaced_shares(shape, seeds // 40)
            yield Rate(SHARE, shape.name, "found", sum(abs(listed - true) <= 0.02), len(listed))
    for name, draw in CORRELATED.items():
        yield from false_splits(name, draw, seeds // 2)
    yield from two_lumps(seeds)
    yield from misplaced_counts(seeds // 10)
