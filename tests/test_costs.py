"""How often the input is read, and that the session is left as it was."""

import matplotlib
import pytest
from pyspark import cloudpickle

import spark_clustereval as ce

BOTH = {"label_col": "label", "features_col": "features"}


@pytest.fixture
def df(spark, scans):
    rows = spark.range(0, 50_000, 1, 1).selectExpr(
        "id",
        "id % 5 AS prediction",
        "id % 7 AS label",
        "1 + id % 2 AS w",
        "array(id % 5 * 4 + sin(id), 1 + cos(id * 1.7)) AS features",
    )
    return scans.watch(rows)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, 1),
        ({"label_col": "label"}, 1),
        ({"label_col": "label", "weight_col": "w", "min_class_size": 3, "unlabelled": "drop"}, 1),
        ({"features_col": "features", "max_sample_size": 500}, 2),
        ({"features_col": "features", "distance": "cosine"}, 2),
        ({"features_col": "features", "metrics": ["sse", "calinski_harabasz"]}, 1),
        (BOTH | {"metrics": ["purity"]}, 1),
    ],
)
def test_the_scans_of_the_scores_alone(df, scans, options, expected):
    ce.evaluate(df, **options)
    assert scans.taken() == expected


def ask_everything(ev):
    ev.scores()
    for table in (ev.per_class, ev.per_cluster, ev.merge_candidates, ev.cluster_profiles):
        assert table().collect()
    for plot in ("points", "pairs", "silhouette", "contingency", "class_scores", "cluster_sizes"):
        getattr(ev.plots, plot)()
    ev.report()


@pytest.mark.parametrize(
    ("cells", "distance", "expected"),
    [("very few", "euclidean", 5), ("few", "cosine", 5), ("many", "euclidean", 6)],
)
@pytest.mark.slow
def test_all_answers_share_their_scans(df, scans, tmp_path, monkeypatch, cells, distance, expected):
    if cells != "very few":
        monkeypatch.setattr("spark_clustereval.labels.histograms.MAX_LISTED_CELLS", 10)
    if cells == "many":
        monkeypatch.setattr("spark_clustereval.labels.state.MAX_DRIVER_CELLS", 20)
    options = BOTH | {"distance": distance, "max_sample_size": 500}
    with ce.Evaluation(df, staging=tmp_path if cells == "many" else None, **options) as ev:
        assert scans.taken() == 0
        ask_everything(ev)
        assert scans.taken() == expected <= 6
        ask_everything(ev)
        assert scans.taken() == 0
        assert ev.per_item().agg({"bcubed_recall": "count"}).first()[0] == 50_000
        assert scans.taken() == 1


def test_the_silhouettes_of_all_rows_cost_one_more_scan(df, scans):
    ev = ce.Evaluation(df.limit(300), features_col="features")
    mean = ev.scores()["silhouette"]
    scans.taken()
    assert ev.silhouette_samples().agg({"silhouette": "avg"}).first()[0] == pytest.approx(mean)
    assert scans.taken() == 1


@pytest.mark.parametrize(
    ("breakdown", "column", "total"),
    [
        (ce.per_class, "lost_recall", 0.8),
        (ce.per_cluster, "lost_precision", 6 / 7),
        # Each of ten merges takes F1 from 1/6 to that of precision 1/7 and recall 7/25.
        (ce.merge_candidates, "f1_change", 10 * (7 / 37 - 1 / 6)),
    ],
)
@pytest.mark.runtime
def test_a_breakdown_and_its_totals_share_one_scan(spark, scans, breakdown, column, total):
    # They share it by reading one shuffle, which a table of a single partition does not have.
    rows = spark.range(0, 350, 1, 2).selectExpr("id % 5 AS prediction", "id % 7 AS label")
    table = breakdown(scans.watch(rows, partitions=2))
    assert scans.taken() == 1, "the check for bad rows"
    assert sum(row[column] for row in table.collect()) == pytest.approx(total)
    assert scans.taken() == 1


@pytest.mark.runtime
@pytest.mark.smoke
@pytest.mark.slow
def test_the_session_is_left_as_found(spark, runtime, df, tmp_path):
    def state():
        found = [sorted(map(tuple, spark.sql(query).collect())) for query in ("SET", "SHOW TABLES")]
        found += [cloudpickle.list_registry_pickle_by_value(), dict(matplotlib.rcParams.copy())]
        if runtime != "connect":
            context = spark.sparkContext._jsc
            found += [
                context.getPersistentRDDs().size(),
                context.sc().getLocalProperties().toString(),
            ]
            found.append(spark._jsparkSession.sharedState().cacheManager().isEmpty())
        return found

    small = df.limit(100)
    state()
    before = state()
    with ce.Evaluation(small, staging="default", **BOTH) as ev:
        ev.report()
        assert state() != before, "the staged table shows that this test can see a change"
        ev.cluster_examples().collect()
    ce.compare(small, baseline_col="label").splits.collect()
    assert state() == before


@pytest.mark.slow
def test_the_stability_of_fifty_runs_takes_a_few_scans(spark, scans):
    runs = [f"(id + {n}) div 50 AS run{n}" for n in range(50)]
    df = scans.watch(spark.range(0, 200, 1, 1).selectExpr(*runs))
    assert ce.stability(df, cluster_cols=df.columns).scores["n_runs"] == 50
    assert scans.taken() <= 3


@pytest.mark.skipif("config.getoption('--runtime') != 'connect'", reason="needs connect")
@pytest.mark.runtime
@pytest.mark.parametrize("uploads", [True, False])
@pytest.mark.smoke
def test_many_cells_are_not_spelt_out_in_a_plan(spark, monkeypatch, uploads):
    if not uploads:
        monkeypatch.setattr("spark_clustereval.inputs.sharing._is_uploaded", lambda *_: False)
    df = spark.range(40_000).selectExpr("md5(string(id div 2)) AS prediction", "id % 999 AS label")
    ev = ce.Evaluation(df, label_col="label")
    assert ev.scores()["n_clusters"] == 20_000
    table = ev.merge_candidates()
    assert table._plan.to_proto(spark.client).ByteSize() < 2**20
    assert ev.per_cluster().selectExpr("sum(size)").first()[0] == 40_000
