"""The default map, which draws islands where principal components hide the clusters."""

import itertools

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist, pdist
from sklearn.metrics import silhouette_samples

import spark_clustereval as ce
from spark_clustereval.features.plot_sample import PlotSample
from spark_clustereval.reporting.charts.feature_charts import scatter
from spark_clustereval.reporting.charts.islands import MAX_ISLANDS, islands_of_rows, lay_out
from spark_clustereval.reporting.charts.placement import Placement
from spark_clustereval.reporting.charts.projection import principal_components
from spark_clustereval.worker.rows.blocks import NAMED, POOLED, Block
from tests.support.maps import dots_of, nearest_centroids, share_among_own, share_kept_near
from tests.support.oracles import points_table


def topics(count, rows, width=100):
    """Return unit vectors around themes of four topics each, which overlap as embeddings do."""
    rng = np.random.default_rng(0)
    themes = rng.standard_normal((count, width))[np.arange(count) // 4]
    centres = themes + 0.7 * rng.standard_normal((count, width))
    clusters = rng.choice(count, rows, p=rng.dirichlet(np.full(count, 10)))
    spreads = rng.uniform(1.5, 3, count)[clusters, None]
    points = centres[clusters] + spreads * rng.standard_normal((rows, width))
    return points / np.linalg.norm(points, axis=1, keepdims=True), clusters


def sample_of(points, clusters):
    """Return all rows as a plot's sample, in which the cluster -1 is noise."""
    ids, codes = np.unique(clusters, return_inverse=True)
    keys = [POOLED if id_ < 0 else f"{NAMED}{id_}" for id_ in ids]
    ones = np.ones(len(codes))
    block = Block([keys], codes[None], points, ones, ones)
    return PlotSample(block, ones, np.arange(len(codes)), len(codes), 0, True)


def islands_of(points, clusters, seed=0):
    block, weights, *_ = sample_of(points, clusters)
    silhouettes = silhouette_samples(points, clusters)
    return lay_out(block, islands_of_rows(block, weights), silhouettes, None, seed)


def map_of(points, clusters, names=None):
    islands = islands_of(points, clusters)
    placement = Placement(islands.places, ["", ""], islands=islands, island_col="topic")
    return scatter(sample_of(points, clusters), "topic", placement, names)


def caption(figure):
    return " ".join(figure.texts[1].get_text().split())


def test_eighty_topics_lie_apart_beside_their_nearest_and_carry_names():
    points, clusters = topics(80, 2400)
    figure = map_of(points, clusters, lambda id_: f"{id_} · $library$, Modules, WWW")
    dots = dots_of(figure)
    assert share_among_own(dots) >= 0.8
    assert share_kept_near(dots, nearest_centroids(points, clusters)) >= 0.7
    components, _ = principal_components(points, 2)
    assert share_among_own({id_: components[clusters == id_] for id_ in range(80)}) < 0.2
    names = figure.axes[0].texts
    assert len(names) >= 30
    assert names[0].get_text().startswith(f"{np.bincount(clusters).argmax()} · \\$library\\$")
    assert f"{len(names)} clusters are named" in caption(figure)
    boxes = [name.get_window_extent() for name in names]
    assert not any(one.overlaps(other) for one, other in itertools.combinations(boxes, 2))


def test_meaningless_clusters_are_hollow_and_the_caption_warns():
    points, _ = topics(1, 600)
    clusters = np.arange(600) % 6
    figure = map_of(points, clusters)
    hollow = figure.axes[0].collections[-1]
    assert not len(hollow.get_facecolors())
    assert len(hollow.get_offsets()) == (silhouette_samples(points, clusters) < 0).sum() > 300
    assert "Even meaningless clusters would look apart" in caption(figure)


def test_misplaced_rows_lean_towards_their_cluster_and_noise_lies_around_its_nearest():
    points, truth = topics(8, 800)
    clusters = truth.copy()
    clusters[:20] = (truth[:20] + 4) % 8
    clusters[20:60] = -1
    islands = islands_of(points, clusters)
    centres = np.array([islands.centres[islands.island_of_row[clusters == c][0]] for c in range(8)])
    assert islands.is_nearer_to_another[:20].mean() > 0.8
    leaning = (islands.places[:20] - centres[clusters[:20]]) @ [1, 1j]
    wanted = (centres[truth[:20]] - centres[clusters[:20]]) @ [1, 1j]
    assert np.median(abs(np.angle(leaning / wanted))) < 0.3
    beside = np.linalg.norm(islands.places[20:60, None] - centres, axis=2).argmin(axis=1)
    means = [cdist(points[20:60], points[clusters == c]).mean(axis=1) for c in range(8)]
    assert (beside == np.argmin(means, axis=0)).mean() > 0.8


@pytest.mark.parametrize("sizes", [[50, 50], [900, 3, 1], [1, 1, 1], [2] * (MAX_ISLANDS + 20)])
def test_islands_stay_apart_although_their_centroids_are_identical(sizes):
    clusters = np.repeat(range(len(sizes)), sizes)
    block, weights, *_ = sample_of(np.ones((len(clusters), 5)), clusters)
    islands = lay_out(block, islands_of_rows(block, weights), 0 * weights, None, 0)
    assert np.isfinite(islands.places).all()
    assert len(islands.centres) == min(len(sizes), MAX_ISLANDS)
    reach = [one + other for one, other in itertools.combinations(islands.radii, 2)]
    assert (pdist(islands.centres) >= reach).all()


def test_the_seed_fixes_the_map_and_sparse_rows_get_one_too():
    points, clusters = topics(12, 400)
    first = islands_of(points, clusters).places
    assert np.array_equal(first, islands_of(points, clusters).places)
    assert not np.allclose(first, islands_of(points, clusters, seed=1).places)
    dots = dots_of(map_of(sparse.csr_matrix(points), clusters))
    assert share_among_own(dots) >= 0.8
    assert share_kept_near(dots, nearest_centroids(points, clusters)) >= 0.9


@pytest.mark.slow
def test_islands_are_the_default_only_where_components_hide_the_clusters(spark):
    points, clusters = topics(16, 500)
    df = points_table(spark, points, clusters, label=clusters // 4, one=0)
    plots = ce.Evaluation(df, features_col="features", label_col="label", distance="cosine").plots
    figure = plots.points()
    assert share_among_own(dots_of(figure)) >= 0.8
    negative = silhouette_samples(points, clusters, metric="cosine") < 0
    assert len(figure.axes[0].collections[-1].get_offsets()) == negative.sum()
    by_label = plots.points(color_col="label")
    assert len(by_label.legends[0].get_texts()) == 4
    assert "each value of “prediction” is drawn as an island" in caption(by_label)
    places = [np.vstack([spot.points for spot in each.hotspots]) for each in (figure, by_label)]
    assert sorted(places[0].tolist()) == sorted(places[1].tolist())
    far_apart = points_table(spark, points + np.eye(100)[clusters % 2] / 2, clusters % 2)
    for components in (
        plots.points(projection="pca"),
        plots.points(components=3),
        ce.plots.points(df, color_col="one"),
        ce.plots.points(far_apart),
    ):
        assert components.axes[0].get_xlabel().startswith("component 1")
