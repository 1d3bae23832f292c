"""Random scored pairs, and their clusters by SciPy."""

import numpy as np
import pandas as pd
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components


def random_pairs(seed, items=40, links=45):
    """With tied scores, repeated and reversed pairs, self-pairs, and items in no pair."""
    rng = np.random.default_rng(seed)
    labels = np.sort(rng.integers(0, items // 3, items))
    left = rng.integers(0, items - 5, links)
    right = np.where(
        rng.random(links) < 0.8, left + rng.integers(0, 3, links), rng.permutation(left)
    )
    ends = {"id_l": [*left, *right[:6]], "id_r": [*right, *left[:6]]}
    return labels, pd.DataFrame(ends | {"score": rng.integers(1, 10, links + 6) / 10})


def clusters_at(items, pairs, threshold):
    kept = pairs[pairs.score >= threshold]
    graph = coo_matrix((np.ones(len(kept)), (kept.id_l, kept.id_r)), (items, items))
    return connected_components(graph, directed=False)[1]


def mean_bcubed(clusters, labels):
    same_cluster, same_class = (each[:, None] == each for each in (clusters, labels))
    both = (same_cluster & same_class).sum(axis=1)
    return (both / same_cluster.sum(axis=1)).mean(), (both / same_class.sum(axis=1)).mean()
