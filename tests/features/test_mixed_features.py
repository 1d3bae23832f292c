"""Gower's, Hamming's and Jaccard's distances, against scikit-learn on a matrix of pairs."""

import datetime
import itertools
import re

import numpy as np
import pandas as pd
import pytest
from pyspark.ml.linalg import Vectors
from sklearn.metrics import silhouette_samples

import spark_clustereval as ce
from spark_clustereval.worker.geometry.mismatches import MISSING, prepared
from tests.support.jobs import metric_values, run

COLUMNS = ["age", "income", "city", "member", "constant", "same"]
SCHEMA = (
    "id int, prediction int, age int, income double, city string, member boolean, "
    "constant double, same string, tags array<string>"
)


def customers(count, seed=0, nulls=0.15):
    rng, rows = np.random.default_rng(seed), []
    for id_ in range(count):
        group = int(rng.integers(0, 3))
        city = "ABC"[group] if rng.random() < 0.7 else str(rng.choice(list("ABCD")))
        values = [int(20 * group + rng.integers(30)), rng.normal(group), city, rng.random() < 0.5]
        values = [None if rng.random() < nulls else value for value in values]
        tags = [f"t{3 * group + n}" for n in rng.integers(0, 5, rng.integers(0, 5))]
        rows.append((id_, group, *values, 7.0, "x", tags))
    return rows


def matrix(rows, distance):
    if distance == "jaccard":
        sets = [set(row[-1]) for row in rows]
        return np.array([[len(a ^ b) / max(1, len(a | b)) for b in sets] for a in sets])
    values = [row[2:8] for row in rows]
    spans = [np.ptp([v[c] for v in values if v[c] is not None]) for c in (0, 1)]
    found = np.zeros((len(rows), len(rows)))
    for (i, a), (j, b) in itertools.combinations(enumerate(values), 2):
        terms = [
            abs(x - y) / spans[c] if c < 2 and distance == "gower" else x != y
            for c, (x, y) in enumerate(zip(a, b, strict=True))
            if x is not None and y is not None
        ]
        found[i, j] = found[j, i] = sum(terms) / len(terms) if terms else 1
    return found


def expected(rows, distance):
    return silhouette_samples(matrix(rows, distance), [r[1] for r in rows], metric="precomputed")


def options(distance):
    return {"distance": distance, "features_col": "tags" if distance == "jaccard" else COLUMNS}


DISTANCES = pytest.mark.parametrize("distance", ["gower", "hamming", "jaccard"])


@DISTANCES
@pytest.mark.runtime
@pytest.mark.slow
def test_scores_and_tables_equal_scikit_learns(spark, distance):
    rows = customers(150)
    # These two have no column in common.
    rows += [(150, 0, 30, *[None] * 5, []), (151, 1, None, None, "B", *[None] * 3, ["t1", "t1"])]
    true, clusters = expected(rows, distance), np.array([row[1] for row in rows])
    ev = ce.Evaluation(spark.createDataFrame(rows, SCHEMA), **options(distance))
    assert ev.scores()["silhouette"] == pytest.approx(true.mean(), abs=1e-12)
    assert ev.scores().method("silhouette") == f"exact, {distance}"
    assert "needs coordinates" in ev.scores().note("davies_bouldin")
    by_row = ev.silhouette_samples().orderBy("id").collect()
    assert [row.silhouette for row in by_row] == pytest.approx(true, abs=1e-12)
    for row in ev.cluster_profiles().collect():
        assert row.silhouette == pytest.approx(true[clusters == row.cluster].mean())
        assert (row.spread, row.davies_bouldin_term) == (None, None)


@DISTANCES
@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.slow
def test_a_large_table(spark, large_table_paths, monkeypatch, distance, shuffled):
    if shuffled:
        monkeypatch.setattr("spark_clustereval.features.table.MAX_BROADCAST_CLUSTERS", 1)
    rows = customers(400, seed=1)
    df, true = spark.createDataFrame(rows, SCHEMA), expected(rows, distance).mean()
    exact = ce.silhouette(df, method="exact", **options(distance))
    assert exact["silhouette"] == pytest.approx(true, abs=1e-12)
    sampled = ce.silhouette(df, method="sampled", id_col="id", **options(distance))
    low, high = sampled.interval("silhouette")
    # One 95% interval may miss, but not by its own half-width again.
    assert abs(sampled["silhouette"] - true) < high - low < 0.2


@pytest.mark.parametrize("seed", range(5))
def test_prefix_sums_equal_the_pairs(seed):
    rng = np.random.default_rng(seed)
    points = np.hstack([rng.random((300, 2)).round(1), rng.integers(2, 5, (300, 2))])
    points[rng.random(points.shape) < 0.3] = MISSING
    points, weights = points[(points != MISSING).any(axis=1)], rng.integers(1, 4, 100) * 1.0
    both = (points[:, None] != MISSING) & (points[:100] != MISSING)
    totals = (abs(points[:, None] - points[:100]).clip(max=1) * both).sum(axis=2)
    true = np.where(both.any(axis=2), totals / both.sum(axis=2).clip(1), 1)
    assert prepared(points).sums(points[:100], weights) == pytest.approx(true @ weights)
    assert prepared(points).distances(points[:100]) == pytest.approx(true)


def test_noise_widens_a_range_and_a_weight_repeats_a_row(spark):
    rows = customers(40, nulls=0)
    noise = (99, -1, 900, 50.0, "A", True, 7.0, "x", [])
    repeated = [*rows, *rows[:10], noise]
    true = silhouette_samples(
        matrix(repeated, "gower")[:-1, :-1], [r[1] for r in repeated[:-1]], metric="precomputed"
    )
    df = spark.createDataFrame([*rows, noise], SCHEMA).selectExpr("*", "IF(id < 10, 2, 1) AS w")
    found = ce.silhouette(df, weight_col="w", **options("gower"))
    assert found["silhouette"] == pytest.approx(true.sum() / len(repeated))


@pytest.mark.slow
def test_other_spellings_of_the_same_features(spark):
    bits = np.random.default_rng(0).random((30, 4)) < 0.5
    day, clusters = datetime.date(2020, 1, 1), np.arange(30) % 3
    rows = [
        (
            int(c),
            b.tolist(),
            Vectors.sparse(4, dict.fromkeys(np.flatnonzero(b).tolist(), 2.0)),
            *b.tolist(),
            day + datetime.timedelta(i * i),
            i * i,
        )
        for i, (c, b) in enumerate(zip(clusters, bits, strict=True))
    ]
    df = spark.createDataFrame(rows, ["prediction", "flags", "vector", *"abcd", "day", "days"])
    for distance in ("jaccard", "hamming"):
        true = silhouette_samples(bits, clusters, metric=distance).mean()
        for features in ("flags", "vector", list("abcd")):
            found = ce.silhouette(df, features_col=features, distance=distance)
            assert found["silhouette"] == pytest.approx(true)
    by_day, by_days = (
        ce.silhouette(df, features_col=[name, "a"], distance="gower") for name in ("day", "days")
    )
    assert by_day["silhouette"] == pytest.approx(by_days["silhouette"])


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"features_col": ["age", "city"]}, "'city'.*'gower'.*'hamming'.*'jaccard'"),
        ({"features_col": "tags", "distance": "cosine"}, "'tags'.*'jaccard'"),
        ({"features_col": "city", "distance": "jaccard"}, "Split a text"),
        ({"features_col": "tags", "distance": "gower"}, "list of columns"),
        ({"features_col": "bits", "distance": "jaccard"}, "cast them to array<boolean>"),
        ({"features_col": ["age"], "distance": "gower"}, "holds only nulls in"),
        ({"features_col": ["huge", "same"], "distance": "gower"}, "'huge'.*infinite.*1 row"),
        (options("gower") | {"scale": "standard"}, "Leave scale out"),
        (options("hamming") | {"engine": "sql"}, "Leave engine out"),
    ],
)
def test_features_that_do_not_fit_the_distance(spark, given, message):
    df = spark.createDataFrame(customers(30), SCHEMA).selectExpr(
        "*", "array(id % 2, 1) AS bits", "IF(id = 0, double('inf'), id) AS huge"
    )
    with pytest.raises(ce.InputError, match=message):
        ce.silhouette(df, **given)


def test_a_row_of_nulls_can_be_dropped(spark):
    rows = customers(30, nulls=0)
    df = spark.createDataFrame([*rows, (30, 0, *[None] * 7)], SCHEMA)
    found = ce.silhouette(df, invalid_features="drop", **options("gower"))
    assert found["n_invalid_features"] == 1
    assert found["silhouette"] == pytest.approx(expected(rows, "gower").mean())


@pytest.mark.parametrize("distance", ["gower", "jaccard"])
@pytest.mark.slow
def test_the_sweep_and_the_report(spark, distance):
    df = spark.createDataFrame(customers(90), SCHEMA).selectExpr(
        "*", "id % 2 AS bad", "concat('row', id, 'of', prediction) AS name"
    )
    swept = ce.sweep(df, cluster_cols={2: "bad", 3: "prediction"}, **options(distance))
    assert swept.best("silhouette") == 3
    page = ce.report(df, show_cols=["name"], **options(distance))
    assert f"Silhouettes ({distance})" in page
    assert set(re.findall(r"row\d+of(\d)", page)) == {"0", "1", "2"}


@pytest.mark.slow
def test_a_job_reads_mixed_columns_from_csv(spark, tmp_path):
    rows, names = customers(60), [field.split()[0] for field in SCHEMA.split(", ")]
    pd.DataFrame(rows, columns=names).to_csv(tmp_path / "rows.csv", index=False)
    files = {"input": tmp_path / "rows.csv", "output": tmp_path / "out"}
    run(
        "evaluate",
        feature_cols=",".join(COLUMNS),
        distance="gower",
        tables="cluster_profiles",
        **files,
    )
    found = metric_values(spark, tmp_path / "out")
    assert found["silhouette"] == pytest.approx(expected(rows, "gower").mean())


def test_tokens_held_as_floats_are_not_taken_for_indicators(spark):
    df = spark.createDataFrame(
        [(0, [1.0, 2.0]), (0, [1.0]), (1, [7.0]), (1, [7.0, 9.0])],
        "prediction int, x array<double>",
    )
    with pytest.raises(ce.InputError, match="lengths run from 1 to 2"):
        ce.silhouette(df, features_col="x", distance="jaccard")


def test_a_date_under_a_numeric_distance_is_sent_to_gower(spark):
    df = spark.sql("SELECT 0 prediction, 1 age, DATE '2024-01-01' joined")
    with pytest.raises(ce.InputError, match="distance='gower'"):
        ce.silhouette(df, features_col=["age", "joined"])
