"""The scores and tables from features, of many clusterings in one table."""

import numpy as np
import pytest
from pyspark.ml.linalg import Vectors
from pyspark.sql import functions as F

import spark_clustereval as ce
from spark_clustereval.definitions import DISTANCES, FUNCTIONS, METRICS, Metric
from spark_clustereval.worker.groups.geometry import GroupPlan
from spark_clustereval.worker.groups.large import LargeGroup
from spark_clustereval.worker.groups.small import SmallGroups
from spark_clustereval.worker.rows.blocks import Block
from tests.groups.tables import WITH_FEATURES, assert_each_as_alone, grouped_rows, values_of
from tests.support.oracles import assert_scores, feature_metrics, row_silhouettes

OPTIONS = {"features_col": "features", "group_col": "name"}


@pytest.fixture(params=["together", "one by one"])
def chunks(request, monkeypatch):
    if request.param == "one by one":
        monkeypatch.setattr("spark_clustereval.worker.passes.by_group.CHUNK_ROWS", 4)


@pytest.mark.runtime
@pytest.mark.parametrize("distance", ["euclidean", "cosine", "manhattan"])
def test_many_groups_against_scikit_learn(spark, chunks, distance):
    rows = grouped_rows(2, [1, *np.random.default_rng(0).integers(12, 60, 40)])
    rows.loc[rows.name == "g7", "prediction"] = 5
    ev = ce.Evaluation(spark.createDataFrame(rows), distance=distance, **OPTIONS)
    found = {row.name: values_of(row) for row in ev.per_group().collect()}
    assert np.isnan([found[name]["silhouette"] for name in ("g0", "g7")]).all()
    scored = rows[~rows.name.isin(["g0", "g7"])].groupby("name")
    expected = {
        n: feature_metrics(np.stack(own.features), own.prediction.to_numpy(), distance)
        for n, own in scored
    }
    for name, values in expected.items():
        assert_scores(found[name], values, rel=1e-5)
    values = [each["silhouette"] for each in expected.values()]
    means = {
        "silhouette": np.dot(values, scored.size()) / len(rows),
        "silhouette_group_mean": np.sum(values) / 41,
    }
    assert_scores(
        ev.scores(),
        means | {"n_groups": 41, "sse": sum(row["sse"] for row in found.values())},
        rel=1e-5,
    )
    assert "counts 2 groups" in ev.scores().note("silhouette")
    assert "davies_bouldin" not in ev.scores()


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {"weight_col": "whole", "scale": "standard"},
        {"unclustered": "singletons", "weight_col": "whole"},
        {"unclustered": "one_cluster", "distance": "sqeuclidean"},
        {"unclustered": "drop", "weight_col": "part", "invalid_features": "drop"},
        {"unclustered": "no_credit", "distance": "gower", "features_col": ["x", "label", "whole"]},
        {"distance": "jaccard", "features_col": "tokens"},
    ],
    ids=str,
)
def test_each_group_scores_as_it_would_alone(spark, chunks, options):
    df = spark.createDataFrame(grouped_rows(len(str(options)), [1, 7, 25], noise=0.2))
    df = df.selectExpr(
        "*", "features[0] AS x", "array(label, string(whole), string(old)) AS tokens"
    )
    if "invalid_features" in options:
        df = df.withColumn("features", F.expr("IF(id = 4, NULL, features)"))
    assert_each_as_alone(
        df, WITH_FEATURES, **{"features_col": "features", "noise_label": -1} | options
    )


@pytest.mark.slow
def test_a_new_metric_needs_one_formula_for_a_table_and_for_groups(spark, monkeypatch):
    def explained(state):
        return state.totals.between / (state.totals.between + state.totals.within)

    monkeypatch.setitem(METRICS, "explained", Metric("explained", "features", True, "", True, True))
    monkeypatch.setitem(FUNCTIONS, "explained", explained)
    rows = grouped_rows(0, [1, 30])
    df = spark.createDataFrame(rows)
    own = rows[rows.name == "g1"]
    points = np.stack(own.features)
    within = feature_metrics(points, own.prediction.to_numpy(), "euclidean")["sse"]
    expected = pytest.approx(1 - within / (len(points) * points.var(axis=0).sum()), rel=1e-5)
    found = ce.per_group(df, metrics=["explained"], **OPTIONS).collect()
    assert {row.name: row.explained for row in found} == {"g0": None, "g1": expected}
    alone = ce.evaluate(df.where("name = 'g1'"), features_col="features", metrics=["explained"])
    assert alone["explained"] == expected


@pytest.mark.slow
def test_sparse_vectors(spark, chunks):
    rows = grouped_rows(3, [6, 20])
    vectors = (Vectors.sparse(9000, [n % 3, 50, 8000], x) for n, x in enumerate(rows.features))
    df = spark.createDataFrame(
        zip(rows.name, rows.prediction, vectors, strict=True), ["name", "prediction", "features"]
    )
    assert_each_as_alone(df, WITH_FEATURES, features_col="features", distance="cosine")


@pytest.mark.runtime
def test_a_large_group_is_sampled_and_says_so(spark):
    rows = grouped_rows(4, [40, 4000])
    ev = ce.Evaluation(spark.createDataFrame(rows), method="sampled", tolerance=0.01, **OPTIONS)
    small, large = ev.per_group().orderBy("name").collect()
    own = rows[rows.name == "g1"]
    exact = feature_metrics(np.stack(own.features), own.prediction.to_numpy())["silhouette"]
    assert small.silhouette_ci_low is None
    assert exact - 0.02 < large.silhouette_ci_low < exact < large.silhouette_ci_high < exact + 0.02
    assert ev.scores().method("silhouette_group_mean") == "sampled, euclidean"
    (verdict,) = ev.scores().check("each silhouette >= -1")
    assert verdict.judged == min(small.silhouette, large.silhouette_ci_low)


@pytest.mark.parametrize("freedom", [3, 100])
def test_the_interval_of_a_large_group_covers(freedom):
    rng = np.random.default_rng(0)
    clusters = np.sort(rng.choice(4, 3000, p=[0.6, 0.3, 0.09, 0.01]))
    points = 2 * rng.standard_normal((4, 5))[clusters] + rng.standard_t(freedom, (3000, 5))
    exact = feature_metrics(points, clusters)
    plan, covered = GroupPlan(DISTANCES["euclidean"], True, False, 0, 100, 0.01, 300), np.zeros(2)
    for _ in range(100):
        block = Block(
            [["=0", "=1", "=2", "=3"]], clusters[None], points, np.ones(3000), rng.random(3000)
        )
        found = LargeGroup([block], plan).geometry()
        covered[0] += abs(found.silhouette - exact["silhouette"])[0] <= found.half_width[0]
        covered[1] += (
            abs(found.silhouette_macro - exact["silhouette_macro"])[0] <= found.macro_half_width[0]
        )
    assert covered.min() >= 90


def test_references_stand_for_the_clusters_of_a_large_group():
    rng = np.random.default_rng(0)
    clusters = np.arange(1500) // 500
    points = 2 * rng.standard_normal((3, 5))[clusters] + rng.standard_normal((1500, 5))
    block = Block([["=0", "=1", "=2"]], clusters[None], points, np.ones(1500), rng.random(1500))
    plan = GroupPlan(DISTANCES["euclidean"], True, False, 0, 100, 0.01, 300)
    found = [part.neighbours.silhouette for part in LargeGroup([block], plan).scored_rows(100)]
    errors = abs(np.concatenate(found) - row_silhouettes(points, clusters).s)
    assert 0 < errors.mean() < 0.006


@pytest.mark.runtime
@pytest.mark.slow
def test_the_nearest_cluster_is_in_the_same_group(spark, chunks):
    rows = grouped_rows(5, [1, 15, 30]).sort_values(["name", "id"])
    ev = ce.Evaluation(spark.createDataFrame(rows), **OPTIONS)
    found = ev.silhouette_samples().orderBy("name", "id").toPandas()
    assert list(found)[: len(rows.columns)] == list(rows)
    assert found.silhouette.isna().tolist() == [True] + [False] * 45
    profiles = ev.cluster_profiles().where("name = 'g2'").orderBy("cluster").toPandas()
    alone = ce.cluster_profiles(ev.df.where("name = 'g2'")).orderBy("cluster").toPandas()
    for column in (
        "size",
        "silhouette",
        "negative_share",
        "nearest_cluster",
        "spread",
        "davies_bouldin_term",
    ):
        assert list(profiles[column]) == pytest.approx(list(alone[column]))
    own = rows[rows.name == "g1"]
    expected = row_silhouettes(np.stack(own.features), own.prediction.to_numpy())
    assert list(found.silhouette[1:16]) == pytest.approx(list(expected.s), rel=1e-6)
    assert ev.cluster_examples(examples=1).count() == 2 * ev.scores()["n_clusters"]


def test_bad_features_are_named(spark):
    df = spark.createDataFrame(grouped_rows(6, [5, 9]))
    for sql, cause in {"NULL": "is null in 5 rows", "array(1D)": "other than the usual 3"}.items():
        bad = df.withColumn("features", F.expr(f"IF(name = 'g0', {sql}, features)"))
        with pytest.raises(ce.InputError, match=cause):
            ce.silhouette(bad, group_col="name")


@pytest.mark.slow
def test_the_report_shows_the_spread_and_the_worst(spark):
    df = spark.createDataFrame(grouped_rows(7, [1, *[12] * 30]))
    df = df.withColumn("name", F.concat(F.lit("<b>"), "name"))
    ev = ce.Evaluation(df, label_col="label", **OPTIONS)
    page, worst = ev.report(), ev.per_group().orderBy("bcubed_f1").first().name
    assert f"is in the group with name &#8220;{worst.replace('<b>', '&lt;b&gt;')}&#8221;" in page
    assert "Silhouette by group" in page
    assert "<b>g" not in page


def test_duplicates_and_close_clusters_beside_a_far_one_lose_no_digits():
    rng, clusters = np.random.default_rng(0), np.repeat([0, 1, 2], 20)
    points = 1e-3 * rng.standard_normal((60, 4)) + np.array([0, 1e6, 1e6 + 1e-3])[clusters, None]
    points[25:35] = points[25]
    block = Block([["=0", "=1", "=2"]], clusters[None], points, np.ones(60), np.zeros(60))
    plan = GroupPlan(DISTANCES["euclidean"], True, False, 100, 100, 0.01, 100)
    found = SmallGroups(block, np.zeros(60, int), plan).geometry().silhouette
    assert found == pytest.approx([row_silhouettes(points, clusters).s.mean()], rel=1e-6)
