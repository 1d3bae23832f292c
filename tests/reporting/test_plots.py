import numpy as np
import pytest
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.metrics import silhouette_score

import spark_clustereval as ce
from spark_clustereval.reporting.charts.projection import principal_components
from tests.support.oracles import blobs, labelled, points_table, row_silhouettes


@pytest.mark.parametrize("form", [np.array, sparse.csr_matrix])
@pytest.mark.parametrize("width", [40, 100])
def test_projection_is_pca(form, width):
    points = blobs(0, 200, width=width, apart=5)[0] + 3
    found, shares = principal_components(form(points), 2)
    pca = PCA(2, svd_solver="full").fit(points)
    assert abs(found) == pytest.approx(abs(pca.transform(points)), abs=1e-6)
    assert shares == pytest.approx(pca.explained_variance_ratio_)


@pytest.mark.slow
def test_a_seeded_sample_keeps_a_small_cluster(spark):
    points, clusters = blobs(0, 3000)
    clusters[:2] = 9
    df = points_table(spark, points, clusters)
    first, second = (
        ce.plots.points(each, dimensions=[2, 0], sample_size=100, id_col="id")
        for each in (df, df.repartition(3))
    )
    marks = [[c.get_offsets().tolist() for c in f.axes[0].collections] for f in (first, second)]
    assert marks[0] == marks[1]
    assert sorted(marks[0][-1]) == sorted(points[:2, [2, 0]].tolist())
    assert "sample of 100 of 3,000" in first.texts[1].get_text()
    assert ce.plots.points(df, components=3).axes[0].name == "3d"
    assert len(ce.plots.pairs(df).axes) == 3
    with pytest.raises(ce.InputError, match="from 0 to 2"):
        ce.plots.points(df, dimensions=[0, 3])


def test_the_silhouette_plot_starts_with_the_worst_cluster(spark):
    points, clusters = blobs(1, 200)
    (axes,) = ce.plots.silhouette(points_table(spark, points, clusters)).axes
    rows = row_silhouettes(points, clusters)
    order = [int(label.get_text().split()[0]) for label in axes.get_yticklabels()]
    assert order == list(rows.groupby("cluster").s.mean().sort_values().index)
    assert axes.lines[0].get_xdata()[0] == pytest.approx(rows.s.mean())
    with pytest.raises(ce.InputError, match="needs two clusters"):
        ce.plots.silhouette(points_table(spark, [0, 1], [0, 0]))


@pytest.mark.slow
def test_ten_thousand_clusters_stay_readable(spark, compiled):
    df = spark.range(30_000).selectExpr(
        "(id * 7) % 10000 AS prediction",
        "id % 10000 AS label",
        "array(id % 10000, sin(id)) AS features",
    )
    heat = ce.plots.contingency(df).axes[0]
    assert np.array_equal(heat.images[0].get_array(), np.eye(21))
    assert heat.get_yticklabels()[-1].get_text() == "all others"
    assert len(ce.plots.points(df).legends[0].get_texts()) == 22
    assert len(ce.plots.silhouette(df, sample_size=500).axes[0].get_yticks()) == 22
    assert "2,000 of 10,000 classes" in ce.plots.class_scores(df).texts[1].get_text()


def test_sizes_and_labels_that_look_like_formulas(spark):
    df = labelled(spark, [0, 0, 0, 1], [r"$\nonsense$", "b", "b", "b"])
    assert sorted(bar.get_height() for bar in ce.plots.cluster_sizes(df).axes[0].patches) == [
        0.25,
        0.5,
        0.5,
        0.75,
    ]
    assert ce.plots.contingency(df)._repr_png_().startswith(b"\x89PNG")


def test_the_heat_map_gives_rows_without_a_cluster_their_own_column(spark):
    df = labelled(spark, [0, -1, 1, 1], list("aabb"))
    figure = ce.plots.contingency(df, noise_label=-1, unclustered="singletons")
    heat = figure.axes[0]
    assert [label.get_text() for label in heat.get_xticklabels()] == ["0", "1", "(no cluster)"]
    assert heat.images[0].get_array().tolist() == [[0.5, 0, 0.5], [0, 1, 0]]
    assert "pooled" not in figure.texts[1].get_text()


def test_a_band_is_as_high_as_its_cluster_is_large_and_tsne_parts_the_clusters(spark):
    points, clusters = blobs(0, 1000, width=70, clusters=2)
    clusters[:50] = 2
    points[:50] += 20
    plots = ce.Evaluation(points_table(spark, points, clusters), features_col="features").plots
    (axes,) = plots.silhouette(sample_size=90).axes
    heights = [np.ptp(band.get_paths()[0].vertices[:, 1]) for band in axes.collections[::2]]
    assert sorted(heights) == pytest.approx(sorted(np.bincount(clusters) / 1000))
    islands = [
        dots.get_offsets()
        for dots in plots.points(projection="tsne", sample_size=150).axes[0].collections
    ]
    assert silhouette_score(np.vstack(islands), np.repeat(range(3), list(map(len, islands)))) > 0.7
