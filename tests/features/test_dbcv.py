import itertools
import math
from decimal import Decimal

import networkx as nx
import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.datasets import make_moons

import spark_clustereval as ce
from spark_clustereval.features.dbcv import sums_on_the_driver
from spark_clustereval.worker.rows.blocks import NAMED, POOLED, Block
from tests.support.oracles import blobs, points_table

MOONS, SIDES = make_moons(300, noise=0.1, random_state=0)
DISTANCES = ["euclidean", "sqeuclidean", "cosine", "manhattan"]


def validity(points, clusters, distance="euclidean", weights=None):
    ids, codes = np.unique(clusters, return_inverse=True)
    keys = [POOLED if each == -1 else f"{NAMED}{each}" for each in ids]
    weights = np.ones(len(codes)) if weights is None else weights.astype(float)
    sums = sums_on_the_driver(Block([keys], codes[None], points, weights, weights), 0, distance)
    return sums.validity / sums.weight


def by_definition(points, clusters, distance="euclidean"):
    """With Kruskal's algorithm, and decimals that do not overflow."""
    d = cdist(points, points, {"manhattan": "cityblock"}.get(distance, distance))
    d[d < 1e-14], width = 0, points.shape[1]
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
            sorted([(*points[i], i), (*points[j], j)]),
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


@pytest.mark.parametrize("distance", DISTANCES)
@pytest.mark.parametrize(("seed", "width"), [(0, 2), (1, 3), (2, 5), (3, 768)])
def test_against_the_definition(seed, width, distance):
    points, clusters = blobs(seed, 50, width=width)
    clusters[:6] = -1, -1, 7, 8, 8, clusters[6]
    points[5] = points[6]
    points[:, 1:][np.abs(points[:, 1:]) < 0.3] = 0
    expected = pytest.approx(by_definition(points, clusters, distance))
    assert validity(points, clusters, distance) == expected
    assert validity(sparse.csr_matrix(points), clusters, distance) == expected


@pytest.mark.parametrize("distance", DISTANCES)
@pytest.mark.parametrize("apart", [0.5, 3, 30])
def test_many_clusters_in_small_batches(monkeypatch, apart, distance):
    monkeypatch.setattr("spark_clustereval.worker.passes.dbcv._BATCH_VALUES", 200)
    monkeypatch.setattr("spark_clustereval.worker.geometry.density_trees._KEPT_ROWS", 7)
    points, clusters = blobs(0, 400, width=3, clusters=50, apart=apart)
    assert validity(points, clusters, distance) == pytest.approx(
        by_definition(points, clusters, distance)
    )


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("width", [1, 2])
def test_weights_are_repeats_on_a_grid_full_of_ties(seed, width):
    rng = np.random.default_rng(seed)
    clusters, weights = rng.integers(0, 3, 24), rng.choice([1, 1, 2, 5], 24)
    points = rng.integers(-6, 0, (24, width)) + 5.0 * clusters[:, None]
    repeated = np.repeat(points, weights, axis=0), np.repeat(clusters, weights)
    expected = pytest.approx(by_definition(*repeated))
    assert validity(points, clusters, weights=weights) == expected
    assert validity(sparse.csr_matrix(repeated[0]), repeated[1]) == expected


def test_multiples_of_a_row_are_its_duplicates_under_cosine():
    points, clusters = blobs(0, 60, width=3)
    points, clusters = np.tile((100 * points).round(), (2, 1)), np.tile(clusters, 2)
    stretched = points * np.arange(1, 121)[:, None]
    assert validity(stretched, clusters, "cosine") == validity(points, clusters, "cosine")


def test_the_half_moons_in_any_order():
    round_clusters = KMeans(2, random_state=0, n_init=3).fit_predict(MOONS)
    for clusters, sign in ((SIDES, 1), (round_clusters, -1)):
        orders = (np.random.default_rng(seed).permutation(300) for seed in range(5))
        (value,) = {validity(MOONS[order], clusters[order]) for order in orders}
        assert value == pytest.approx(by_definition(MOONS, clusters))
        assert math.copysign(1, value) == sign


def dbcv_of(df, **options):
    return ce.evaluate(df, features_col="features", metrics=["dbcv"], **options)


@pytest.mark.parametrize(
    ("policy", "distance"),
    [
        (None, "euclidean"),
        ("no_credit", "euclidean"),
        ("drop", "cosine"),
        ("singletons", "sqeuclidean"),
        ("one_cluster", "manhattan"),
    ],
)
@pytest.mark.slow
def test_noise_counts_by_its_weight_on_the_driver_and_in_tasks(spark, request, policy, distance):
    points, clusters = blobs(0, 200, clusters=20, apart=10)
    clusters[:30], weights = -1, np.arange(200) % 3
    df = points_table(spark, points, clusters, w=weights)
    expected = by_definition(
        np.repeat(points, weights, axis=0), np.repeat(clusters, weights), distance
    )
    options = {"unclustered": policy, "distance": distance, "weight_col": "w"}
    assert dbcv_of(df, **options)["dbcv"] == pytest.approx(expected)
    request.getfixturevalue("large_table_paths")
    scores = dbcv_of(df, **options)
    assert (scores["dbcv"], scores.interval("dbcv")) == (pytest.approx(expected), None)


@pytest.mark.parametrize("policy", [None, "singletons", "one_cluster"])
def test_one_blob_among_noise_has_none(spark, policy):
    df = points_table(spark, MOONS, SIDES - 1)
    scores = dbcv_of(df, unclustered=policy)
    assert math.isnan(scores["dbcv"])
    assert "only one cluster" in scores.note("dbcv")


@pytest.mark.slow
def test_a_sweep_of_many_small_clusters_in_several_groups(spark, large_table_paths, monkeypatch):
    monkeypatch.setattr("spark_clustereval.features.dbcv._ROWS_A_GROUP", 150)
    points, clusters = blobs(0, 400, clusters=50, apart=100)
    df = points_table(spark, points, clusters, coarse=clusters // 2).repartition(3)
    result = ce.sweep(df, cluster_cols={"fine": "prediction", "coarse": "coarse"}, metric="dbcv")
    assert result.scores["fine"]["dbcv"] == pytest.approx(by_definition(points, clusters))
    assert result.scores["coarse"]["dbcv"] == pytest.approx(by_definition(points, clusters // 2))


@pytest.mark.parametrize(
    ("limit", "value", "reason"),
    [
        ("MAX_CLUSTER_ROWS", 100, "a cluster has 150 rows"),
        ("MAX_ROWS", 100, "the table has 300 rows"),
        ("MAX_CLUSTERS", 1, "there are 2 clusters"),
    ],
)
@pytest.mark.runtime
def test_a_costly_table_is_solved_only_on_request(spark, monkeypatch, limit, value, reason):
    monkeypatch.setattr(f"spark_clustereval.features.dbcv.{limit}", value)
    df = points_table(spark, MOONS, SIDES)
    scores = dbcv_of(df)
    assert math.isnan(scores["dbcv"])
    assert reason in scores.note("dbcv")
    assert "method='exact'" in scores.note("dbcv")
    assert dbcv_of(df, method="exact")["dbcv"] == pytest.approx(validity(MOONS, SIDES))


def test_heavy_weights_cost_nothing(spark):
    weights = np.full(300, 10**6)
    scores = dbcv_of(points_table(spark, MOONS, SIDES, w=weights), weight_col="w")
    assert scores["dbcv"] == pytest.approx(validity(MOONS, SIDES, weights=weights))
