"""An Evaluation gives the answers of the functions, wherever it keeps its cells."""

import math

import numpy as np
import pandas as pd
import pytest
from pyspark.sql import functions as F

import spark_clustereval as ce
from spark_clustereval.labels import highlights
from tests.support.oracles import (
    assert_scores,
    blobs,
    feature_metrics,
    item_bcubed,
    label_metrics,
    labelled,
    noisy_labels,
    points_table,
    row_silhouettes,
)

CLUSTERS, LABELS = noisy_labels(4, rows=90, classes=12, clusters=15)
WEIGHTS = np.arange(90) % 3
POLICIES = {"weight_col": "w", "noise_label": 0, "unclustered": "singletons", "min_class_size": 5}


def rounded(df):
    rows = (tuple(round(v, 9) if isinstance(v, float) else v for v in row) for row in df.collect())
    return df.dtypes, sorted(rows, key=str)


@pytest.fixture(scope="module")
def df(spark):
    return labelled(spark, CLUSTERS, LABELS, w=WEIGHTS)


@pytest.fixture(scope="module")
def by_the_functions(df):
    names = ("contingency", "per_class", "per_cluster", "per_item", "merge_candidates")
    return {name: rounded(getattr(ce, name)(df, **POLICIES)) for name in names}


@pytest.fixture(params=["listed", "fetched", "staged", "recomputed"])
def staging(request, monkeypatch, tmp_path):
    if request.param == "fetched":
        monkeypatch.setattr("spark_clustereval.labels.histograms.MAX_LISTED_CELLS", 5)
    elif request.param != "listed":
        monkeypatch.setattr("spark_clustereval.labels.state.MAX_DRIVER_CELLS", 5)
    return tmp_path / "a [folder]" if request.param == "staged" else None


def test_the_breakdowns_are_those_of_the_functions(df, by_the_functions, staging):
    with ce.Evaluation(df, label_col="label", staging=staging, **POLICIES) as ev:
        assert {name: rounded(getattr(ev, name)()) for name in by_the_functions} == by_the_functions
        lost = ev.per_class().agg(F.sum("lost_recall")).first()[0]
        assert lost == pytest.approx(1 - ev.scores()["bcubed_recall"])


def test_what_the_report_picks_out_of_many_classes(df, staging, monkeypatch):
    monkeypatch.setattr(highlights, "SAMPLED_CLASSES", 2)
    monkeypatch.setattr(highlights, "HEAT_CLASSES", 2)
    monkeypatch.setattr(highlights, "WORST", 3)
    rows = pd.DataFrame({"cluster": CLUSTERS, "label": LABELS})
    rows["precision"], rows["recall"] = 1 - np.array(item_bcubed(CLUSTERS, LABELS), float)
    with ce.Evaluation(df, label_col="label", staging=staging) as ev:
        classes = highlights.class_highlights(ev._labels, 0)
        clusters = highlights.worst_clusters(ev._labels, False)
        heat = highlights.heat_cells(ev._labels, 0)
    for found, key, side in (
        (classes.worst, "label", "recall"),
        (clusters, "cluster", "precision"),
    ):
        expected = rows.groupby(key)[side].sum().nlargest(3) / 90
        assert [row[f"lost_{side}"] for row in found] == pytest.approx(list(expected))
    sizes = list(rows.label.value_counts()[:2])
    assert heat.counts.sum(axis=1).tolist() == [*sizes, 90 - sum(sizes)]
    assert len(classes.sample) == 2


@pytest.mark.parametrize(
    "relabel",
    [
        """concat('"\\\\ 中\\n', {})""",
        "{} / 3d",
        "timestamp_micros({})",
        "encode(string({}), 'utf-8')",
        "named_struct('a', {0} % 3, 'b', string({0} div 3))",
    ],
)
def test_ids_of_any_type_come_back_from_the_driver(df, relabel):
    odd = df.selectExpr(*(f"{relabel.format(name)} AS {name}" for name in ("prediction", "label")))
    items = ce.Evaluation(odd, label_col="label").per_item()
    expected = label_metrics(CLUSTERS, LABELS)["bcubed_recall"]
    assert items.agg(F.sum("bcubed_recall")).first()[0] / 90 == pytest.approx(expected)


def test_scores_alone_write_nothing_and_staging_is_cleaned_up(df, runtime, tmp_path, monkeypatch):
    monkeypatch.setattr("spark_clustereval.labels.state.MAX_DRIVER_CELLS", 5)
    (tmp_path / "mine.txt").write_text("mine")

    def stored_rows():
        return sum(len(pd.read_parquet(file)) for file in tmp_path.rglob("*.parquet"))

    with ce.Evaluation(df, label_col="label", staging=str(tmp_path)) as ev:
        assert_scores(ev.scores(), label_metrics(CLUSTERS, LABELS))
        assert [path.name for path in tmp_path.iterdir()] == ["mine.txt"]
        assert ev.contingency().count() == stored_rows()
    assert stored_rows() == 0
    assert runtime == "connect" or [path.name for path in tmp_path.iterdir()] == ["mine.txt"]
    assert ev.per_class().count() == 12


@pytest.mark.parametrize("distance", ["euclidean", "cosine"])
@pytest.mark.parametrize("path", ["driver", "broadcast", "shuffled"])
def test_the_scores_the_profiles_and_the_plot_agree(spark, request, monkeypatch, path, distance):
    if path != "driver":
        request.getfixturevalue("large_table_paths")
    if path == "shuffled":
        monkeypatch.setattr("spark_clustereval.features.table.MAX_BROADCAST_CLUSTERS", 1)
    points, clusters = blobs(2, 150)
    ev = ce.Evaluation(
        points_table(spark, points, clusters), features_col="features", distance=distance
    )
    assert_scores(ev.scores(), feature_metrics(points, clusters, distance))
    rows = row_silhouettes(points, clusters, distance).groupby("cluster")
    profiles = ev.cluster_profiles().toPandas().sort_values("cluster")
    assert list(profiles.silhouette) == pytest.approx(list(rows.s.mean()))
    assert list(profiles.negative_share) == pytest.approx(
        list(rows.s.agg(lambda s: (s < 0).mean()))
    )
    assert list(profiles.nearest_cluster) == list(rows.nearest.agg(lambda n: n.mode()[0]))
    drawn = ev.plots.silhouette().axes[0].lines[0].get_xdata()[0]
    assert drawn == pytest.approx(ev.scores()["silhouette"], abs=1e-9 if path == "driver" else 0.1)


def test_a_report_does_not_change_the_sampled_scores(spark, large_table_paths):
    df = points_table(spark, *blobs(5, 2000))
    options = {
        "features_col": "features",
        "method": "sampled",
        "max_sample_size": 80,
        "id_col": "id",
    }
    ev = ce.Evaluation(df, **options)
    ev.report()
    assert dict(ev.scores()) == pytest.approx(dict(ce.evaluate(df, **options)))


def test_a_separate_truth_serves_every_function(spark, df):
    rows = labelled(spark, CLUSTERS, LABELS, id=range(90))
    truth = {"truth": rows.select("id", F.col("label").alias("prediction")), "id_col": "id"}
    options = truth | {"label_col": "prediction"}
    expected = label_metrics(CLUSTERS, LABELS)["bcubed_recall"]
    lost = ce.per_class(rows.drop("label"), **options).agg(F.sum("lost_recall")).first()[0]
    assert 1 - lost == pytest.approx(expected)
    assert ce.overlapping_bcubed(rows, **options)["bcubed_recall"] == pytest.approx(expected)
    change = ce.compare(rows, baseline_col="label", **options).scores["bcubed_recall_change"]
    assert change == pytest.approx(expected - 1)


def test_mistakes_name_their_cause(df):
    ev = ce.Evaluation(df)
    for ask, message in [
        (ev.per_class, "per_class needs label_col"),
        (ev.cluster_profiles, "needs features_col"),
        (ev.plots.contingency, "needs label_col"),
        (lambda: ce.Evaluation(df, label_col="lable"), "'lable'"),
        (lambda: ce.Evaluation(df, weight_col="wieght"), "'wieght'"),
        (lambda: ce.Evaluation(df, staging="scratch"), r"not a schema that exists.*'./scratch'"),
    ]:
        with pytest.raises(ce.InputError, match=message):
            ask()


def test_what_is_not_asked_for_is_not_judged(spark):
    df = points_table(spark, [0, 1, 5, 6], [0, 0, 1, 1], label=[0, 0, 1, np.nan])
    page = ce.report(
        df, label_col="label", features_col="features", metrics=["silhouette"], min_class_size=5
    )
    assert "Silhouette<b>0.798" in page
    assert ce.evaluate(df, min_class_size=5, tolerance=0)["largest_cluster_size"] == 2


def test_a_closed_form_with_too_many_clusters_draws_its_sample_afresh(spark, monkeypatch):
    monkeypatch.setattr("spark_clustereval.features.table.MAX_BROADCAST_CLUSTERS", 1)
    monkeypatch.setattr("spark_clustereval.features.silhouette.strategy._NEGLIGIBLE", -math.inf)
    points, clusters = blobs(0, 300)
    options = {"distance": "cosine", "method": "sampled", "max_sample_size": 200, "id_col": "id"}
    df = points_table(spark, points, clusters)
    # An evaluation draws its sample in the first pass in any case.
    expected = ce.Evaluation(df, features_col="features", **options).scores()
    assert expected["n_sampled"] == 200
    assert ce.silhouette(df, **options).interval("silhouette") == pytest.approx(
        expected.interval("silhouette")
    )


def test_a_report_where_every_row_is_its_own_class(spark):
    df = labelled(spark, [0, 0, 1], [np.nan] * 3)
    assert "Recall<b>1.000" in ce.report(df, label_col="label", unlabelled="singletons")
