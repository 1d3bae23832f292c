"""An Evaluation gives the answers of the functions, wherever it keeps its cells."""

import inspect
import math
import re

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
    overlapping_metrics,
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


@pytest.mark.slow
def test_the_breakdowns_are_those_of_the_functions(df, by_the_functions, staging):
    with ce.Evaluation(df, label_col="label", staging=staging, **POLICIES) as ev:
        assert {name: rounded(getattr(ev, name)()) for name in by_the_functions} == by_the_functions
        lost = ev.per_class().agg(F.sum("lost_recall")).first()[0]
        assert lost == pytest.approx(1 - ev.scores()["bcubed_recall"])


@pytest.mark.slow
def test_what_the_report_picks_out_of_many_classes(df, staging, monkeypatch):
    monkeypatch.setattr(highlights, "SAMPLED_CLASSES", 2)
    monkeypatch.setattr(highlights, "HEAT_CLASSES", 2)
    monkeypatch.setattr(highlights, "LOSING_CLASSES", 3)
    monkeypatch.setattr(highlights, "LOSING_CLUSTERS", 3)
    rows = pd.DataFrame({"cluster": CLUSTERS, "label": LABELS})
    rows["precision"], rows["recall"] = 1 - np.array(item_bcubed(CLUSTERS, LABELS), float)
    with ce.Evaluation(df, label_col="label", staging=staging) as ev:
        ev.states.labels.summarise()
        classes = highlights.class_highlights(ev.states.labels, 0)
        clusters = highlights.worst_clusters(ev.states.labels, False)
        heat = highlights.heat_cells(ev.states.labels, 0)
    for found, key, side in (
        (classes.worst, "label", "recall"),
        (clusters, "cluster", "precision"),
    ):
        expected = rows.groupby(key)[side].sum().nlargest(3) / 90
        assert [row[f"lost_{side}"] for row in found] == pytest.approx(list(expected))
    losing = (rows.precision + rows.recall).groupby(rows.label).sum().nlargest(2).index
    sizes = list(rows.label.value_counts()[losing])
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
@pytest.mark.runtime
@pytest.mark.slow
def test_ids_of_any_type_come_back_from_the_driver(df, relabel):
    odd = df.selectExpr(*(f"{relabel.format(name)} AS {name}" for name in ("prediction", "label")))
    items = ce.Evaluation(odd, label_col="label").per_item()
    expected = label_metrics(CLUSTERS, LABELS)["bcubed_recall"]
    assert items.agg(F.sum("bcubed_recall")).first()[0] / 90 == pytest.approx(expected)


@pytest.mark.runtime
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


@pytest.mark.slow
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


WITH_A_TRUTH = {
    f"{module.__name__.removeprefix('spark_clustereval')}.{name}"[1:]: function
    for module in (ce, ce.plots)
    for name in module.__all__
    if inspect.isfunction(function := getattr(module, name))
    and "truth" in inspect.signature(function).parameters
    and name != "join_truth"
}


def comparable(result):
    """What a result says, in a form that two results can be compared in."""
    if isinstance(result, ce.Sweep | ce.ThresholdCurve):
        return [comparable(each) for each in result.scores.values()]
    if isinstance(result, ce.Scores | ce.Comparison):
        scores = getattr(result, "scores", result)
        return {n: str(round(v, 9)) for n, v in scores.items() if not n.startswith("n_only_in")}
    if isinstance(result, ce.Report):
        return re.findall(r"(?:Precision|Recall)<b>[\d.]+", result)
    if hasattr(result, "axes"):
        drawn = (each for axes in result.axes for each in (*axes.images, *axes.collections))
        return [
            np.round(d.get_array() if hasattr(d, "get_extent") else d.get_offsets(), 9).tolist()
            for d in drawn
        ]
    return rounded(result.select(sorted(result.columns)))


@pytest.mark.parametrize("name", WITH_A_TRUTH)
@pytest.mark.slow
def test_a_separate_truth_serves_every_function(spark, name):
    rows = labelled(spark, CLUSTERS[:30] % 4, LABELS[:30] % 5, id=range(30)).coalesce(1)
    rows = rows.selectExpr("*", "id % 3 AS old", "array(1D, id % 2) AS probability")
    pairs = spark.range(29).selectExpr("id AS id_l", "id + 1 AS id_r", "0.5D AS score")
    options = {"label_col": "label", "id_col": "id"} | {
        "compare": {"baseline_col": "old"},
        "estimate_from_sample": {"design": "uniform"},
        "link_errors": {"pairs": pairs, "threshold": 0.5},
        "per_group": {"group_col": "old"},
        "per_slice": {"slice_col": "old"},
        "suspect_labels": {"min_purity": 0.2},
        "sweep": {"cluster_cols": {"new": "prediction", "old": "old"}},
        "threshold_curve": {"pairs": pairs},
        "weak_links": {"pairs": pairs, "threshold": 0.5},
    }.get(name, {})
    function = WITH_A_TRUTH[name]
    expected = comparable(function(rows, **options))
    assert expected
    apart = function(rows.drop("label"), truth=rows.select("id", "label"), **options)
    assert comparable(apart) == expected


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


def test_a_closed_form_with_too_many_clusters_is_sampled(spark, monkeypatch):
    monkeypatch.setattr("spark_clustereval.features.table.MAX_BROADCAST_CLUSTERS", 1)
    monkeypatch.setattr("spark_clustereval.features.plan._NEGLIGIBLE", -math.inf)
    points, clusters = blobs(0, 300)
    options = {"distance": "cosine", "method": "sampled", "max_sample_size": 200, "id_col": "id"}
    df = points_table(spark, points, clusters)
    expected = ce.Evaluation(df, features_col="features", **options).scores()
    assert expected["n_sampled"] == 200
    assert ce.silhouette(df, **options).interval("silhouette") == pytest.approx(
        expected.interval("silhouette")
    )


def test_a_report_where_every_row_is_its_own_class(spark):
    df = labelled(spark, [0, 0, 1], [np.nan] * 3)
    assert "Recall<b>1.000" in ce.report(df, label_col="label", unlabelled="singletons")


@pytest.mark.slow
def test_a_sampled_truth_has_the_same_tables_in_an_evaluation_and_a_function(spark):
    df = labelled(spark, [0, 0, 0, 1, 1, 2, 2], [0, 0, np.nan, 1, 1, 1, np.nan], part=[0] * 7)
    ev = ce.Evaluation(df, label_col="label", design="uniform")
    assert dict(ev.scores()) == dict(ce.estimate_from_sample(df, design="uniform"))
    assert rounded(ev.per_cluster()) == rounded(ce.per_cluster(df, design="uniform"))
    precisions = {row.cluster: row.precision for row in ev.per_cluster().collect()}
    assert precisions == pytest.approx({0: 2 / 3, 1: 1, 2: 1 / 2})
    assert ev.per_item().where("bcubed_precision IS NULL").count() == 2
    (whole,) = ev.per_slice(slice_col="part").collect()
    assert (whole.size, whole.f1) == (7, pytest.approx(ev.scores()["bcubed_f1"]))
    assert ev.compare(baseline_col="prediction").scores["bcubed_f1_change"] == 0
    with pytest.raises(ce.InputError, match="merge_candidates does not go with design"):
        ev.merge_candidates()


def test_sets_have_scores_from_rows_or_arrays_and_no_tables(spark):
    long = labelled(spark, [0, 1, 1, 0], [0, 0, 0, 1], id=[1, 1, 2, 3])
    ev = ce.Evaluation(long, label_col="label", id_col="id", overlapping=True)
    assert_scores(ev.scores(), overlapping_metrics([(0, 1), (1,), (0,)], [(0,), (0,), (1,)]))
    for ask in (ev.per_class, ev.plots.cluster_sizes, lambda: ev.compare(baseline_col="label")):
        with pytest.raises(ce.InputError, match="need one cluster for each item"):
            ask()
