import itertools
import math
from decimal import Decimal

import networkx as nx
import numpy as np
import pytest
from pyspark.sql import functions as F
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.datasets import make_moons

import spark_clustereval as ce
from spark_clustereval.features.dbcv import validity
from tests.support.oracles import blobs, points_table

MOONS, SIDES = make_moons(300, noise=0.1, random_state=0)


def by_definition(points, clusters):
    """With Kruskal's algorithm, and decimals that do not overflow."""
    d, width = cdist(points, points), points.shape[1]
    groups = [
        np.flatnonzero(clusters == c) for c in set(clusters) - {-1} if (clusters == c).sum() > 1
    ]
    core, inner, sparseness = {}, [], []
    for group in groups:
        for i in group:
            density = sum(Decimal(d[i, j]) ** -width for j in group if d[i, j]) / (len(group) - 1)
            core[i] = float(Decimal(density) ** (Decimal(-1) / width)) if density else 0

    def reach(i, j):
        return max(d[i, j], core[i], core[j])

    def order(edge):
        i, j = edge
        return (
            reach(i, j),
            min(core[i], core[j]),
            d[i, j],
            sorted([tuple(points[i]), tuple(points[j])]),
        )

    for group in groups:
        tree, sets = nx.Graph(), nx.utils.UnionFind()
        for i, j in sorted(itertools.combinations(group, 2), key=order):
            if sets[i] != sets[j]:
                sets.union(i, j)
                tree.add_edge(i, j)
        inner.append([i for i in group if tree.degree(i) > 1] or list(group))
        sparseness.append(
            max(itertools.starmap(reach, tree.subgraph(inner[-1]).edges or tree.edges))
        )
    total = 0
    for group, own, inside in zip(groups, inner, sparseness, strict=True):
        apart = min(reach(i, j) for other in inner if other is not own for i in own for j in other)
        total += len(group) * (apart - inside) / max(apart, inside)
    return total / len(points)


@pytest.mark.parametrize(("seed", "width"), [(0, 1), (1, 2), (2, 5), (3, 768)])
def test_against_the_definition(seed, width):
    points, clusters = blobs(seed, 50, width=width)
    clusters[:6] = -1, -1, 7, 8, 8, clusters[6]
    points[5] = points[6]
    assert validity(points, clusters, width) == pytest.approx(by_definition(points, clusters))


def test_the_half_moons_in_any_order():
    round_clusters = KMeans(2, random_state=0, n_init=3).fit_predict(MOONS)
    for clusters, sign in ((SIDES, 1), (round_clusters, -1)):
        orders = (np.random.default_rng(seed).permutation(300) for seed in range(5))
        (value,) = {validity(MOONS[order], clusters[order], 2) for order in orders}
        assert value == pytest.approx(by_definition(MOONS, clusters))
        assert math.copysign(1, value) == sign


@pytest.mark.parametrize("policy", ["drop", "singletons", "one_cluster"])
def test_noise_counts_against_it_under_every_policy(spark, policy):
    clusters = np.where(np.arange(300) < 30, -1, SIDES)
    options = {"features_col": "features", "noise_label": -1, "unclustered": policy}
    scores = ce.evaluate(
        points_table(spark, MOONS, clusters), metrics=["dbcv", "noise_share"], **options
    )
    assert (scores["dbcv"], scores["noise_share"]) == pytest.approx(
        (validity(MOONS, clusters, 2), 0.1)
    )
    assert scores.interval("dbcv") is None


def test_a_large_table_is_sampled_alike_in_any_order(spark, monkeypatch):
    monkeypatch.setattr("spark_clustereval.features.dbcv.MAX_EXACT_ROWS", 400)
    df = points_table(spark, *blobs(0, 1000, apart=20))
    one, other = (
        ce.evaluate(rows, features_col="features", metrics=["dbcv"])
        for rows in (df, df.repartition(3).sortWithinPartitions(F.desc("id")))
    )
    assert 0.5 < one.interval("dbcv")[0] < one["dbcv"] == other["dbcv"]
    assert one.note("dbcv").startswith("the mean of 5 samples of 80 of 1,000 rows, which gave")
