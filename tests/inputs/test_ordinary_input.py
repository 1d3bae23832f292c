"""Input as users bring it is scored, and what cannot be gets a message with the true cause."""

import inspect
import json
import math

import numpy as np
import pandas as pd
import pytest
from pyspark.ml.clustering import KMeans
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

import spark_clustereval as ce
from tests.support.jobs import fails, metric_values, run
from tests.support.oracles import (
    assert_scores,
    blobs,
    feature_metrics,
    label_metrics,
    labelled,
    noisy_labels,
    overlapping_metrics,
    points_table,
    table,
)

NOISY = pd.DataFrame({"prediction": [0, 0, 1, 1, -1, -2, -2, -3], "label": list("aabbabab")})
PUBLIC = {n: f for n in ce.__all__ if inspect.isfunction(f := getattr(ce, n))}
PUBLIC |= {f"plots.{n}": getattr(ce.plots, n) for n in ce.plots.__all__}
# These take a result or a session, and not a table.
TAKE_NO_TABLE = {
    "repair_runs": "must be a SparkSession",
    "plots.elbow": "ce.sweep",
    "plots.threshold_curve": "ce.threshold_curve",
    "read_runs": "SparkSession",
    "read_registry": "SparkSession",
}


def test_several_noise_labels(spark):
    scores = ce.bcubed(
        spark.createDataFrame(NOISY), noise_label=np.array([-1, -2, -3]), unclustered="drop"
    )
    assert_scores(scores, {"bcubed_precision": 1, "n_unclustered": 4})


@pytest.mark.parametrize(
    "flags", [["--noise-label", "-1,-2,-3"], ["--noise-label=-1", "--noise-label=-2,-3"]]
)
def test_several_noise_labels_as_flags(spark, tmp_path, flags):
    from spark_clustereval.cli.main import main

    NOISY.to_csv(tmp_path / "in.csv")
    paths = [f"--input={tmp_path}/in.csv", f"--output={tmp_path}"]
    main(["evaluate", *paths, "--label-col=label", "--unclustered=drop", *flags])
    assert_scores(metric_values(spark, tmp_path), {"bcubed_precision": 1, "n_unclustered": 4})


def test_an_option_is_never_missing_beside_its_sibling():
    for name, function in PUBLIC.items():
        options = set(inspect.signature(function).parameters)
        # The curve makes its own clusters, so they hold no noise.
        options |= {"noise_label"} if name == "threshold_curve" else set()
        for present, sibling in [
            ("features_col", "invalid_features"),
            ("unclustered", "noise_label"),
            ("unlabelled", "unclustered"),
            ("truth", "truth_id_col"),
        ]:
            assert present not in options or sibling in options, (name, sibling)


@pytest.mark.parametrize("kind", ["long", "string"])
def test_ids_with_an_exponent_as_r_writes_them(spark, kind):
    df = labelled(spark, [0, 0, 1], [100_000, 100_001, 12_000_000])
    df = df.select("prediction", F.col("label").cast(kind).alias("id"))
    truth = table(spark, [("1e+05", "a"), ("100001", "a"), ("1.2e+07", "b")], "id string, t string")
    assert ce.evaluate(df, truth=truth, id_col="id", label_col="t")["bcubed_f1"] == 1


def test_an_exponent_beyond_exact_numbers_is_refused(spark):
    truth = table(spark, [("1", "a"), ("1e+17", "a")], "id string, label string")
    with pytest.raises(ce.InputError, match=r"fails the cast.*1e\+17"):
        ce.join_truth(spark.range(2), truth=truth, id_col="id")


KEYED = pd.DataFrame({"source": list("aabb"), "id": [1, 2, 1, 2], "prediction": [0, 0, 0, 1]})
OTHER_NAMES = pd.DataFrame({"from": list("aabb"), "record": list("1212"), "t": list("xxyy")})


def test_an_id_of_two_columns_named_differently_in_the_truth(spark):
    df, truth = map(spark.createDataFrame, (KEYED, OTHER_NAMES))
    options = {"truth": truth, "id_col": ["source", "id"], "label_col": "t"}
    scores = ce.evaluate(df, truth_id_col=["from", "record"], features_col="id", **options)
    assert_scores(scores, label_metrics(KEYED.prediction, OTHER_NAMES.t))
    with pytest.raises(ce.InputError, match=r"'source'.*truth_id_col"):
        ce.evaluate(df, **options)
    with pytest.raises(ce.InputError, match="'a, 1' is repeated"):
        ce.join_truth(df.union(df), truth_id_col=["from", "record"], **options)


@pytest.mark.slow
def test_such_ids_in_the_jobs(spark, tmp_path):
    KEYED.to_csv(tmp_path / "in.csv")
    OTHER_NAMES.to_csv(tmp_path / "other.csv")
    common = {"input": tmp_path / "in.csv", "id_col": "source,id", "output": tmp_path}
    truth = {"truth": tmp_path / "other.csv", "truth_id_col": "from,record", "label_col": "t"}
    run("evaluate", tables="per_item", run_id="e", **common, **truth)
    ids = map(json.loads, pd.read_parquet(tmp_path / "per_item").id)
    assert sorted(each["source"] + each["id"] for each in ids) == ["a1", "a2", "b1", "b2"]
    old = {"baseline": tmp_path / "other.csv", "baseline_id_col": "from,record"}
    run("compare", baseline_col="t", run_id="c", **common, **old)
    assert metric_values(spark, tmp_path, "run_id = 'c'")["split_rate"] == 0.25


def test_an_id_spelt_differently_is_named_as_the_cause(spark, tmp_path, capsys):
    rows = pd.DataFrame({"id": ["p1", "p2", "p3"], "prediction": 0})
    truth = pd.DataFrame({"id": ["p1", "p2", "P3"], "label": 0})
    message = "Some ids did not match: 1 only in the input, such as 'p3'; 1 only in the truth"
    options = {"id_col": "id", "label_col": "label"}
    with pytest.raises(ce.InputError, match=f"^{message}.*'P3'"):
        ce.evaluate(spark.createDataFrame(rows), truth=spark.createDataFrame(truth), **options)
    rows.to_parquet(tmp_path / "in.parquet")
    truth.to_parquet(tmp_path / "truth.parquet")
    options |= {"input": tmp_path / "in.parquet", "truth": tmp_path / "truth.parquet"}
    assert message in fails(capsys, "evaluate", overlapping=True, output=tmp_path, **options)


def test_a_null_names_its_own_feature_column(spark):
    df = table(spark, [(0, 1.0, 2.0), (1, 2.0, None)], "prediction int, age double, pay double")
    with pytest.raises(ce.InputError, match=r"^Column 'pay' .*null in 1 row.*invalid_features"):
        ce.silhouette(df, features_col=["age", "pay"])


def test_invalid_features_can_be_left_out(spark):
    points, clusters = blobs(0, 40, apart=5)
    expected = feature_metrics(points[3:], clusters[3:], "cosine")
    points[:3] = [[0, 0, 0], [math.nan, 1, 1], [math.inf, 1, 1]]
    df = points_table(spark, points, clusters)
    options = {"distance": "cosine", "invalid_features": "drop"}
    scores = ce.evaluate(df, features_col="features", **options)
    assert_scores(scores, expected | {"n_invalid_features": 3, "n_rows": 40})
    assert "(3 of 40) were left out" in scores.note("silhouette")
    by_sql = ce.silhouette(df, engine="sql", **options)
    assert_scores(by_sql, {"silhouette": expected["silhouette"], "n_invalid_features": 3})
    assert ce.silhouette_samples(df, **options).where("silhouette IS NULL").count() == 3
    swept = ce.sweep(df, estimator=KMeans(maxIter=2), ks=[2], invalid_features="drop")
    assert "no cluster to 2 rows with invalid features" in repr(swept)


@pytest.mark.parametrize("name", PUBLIC)
def test_a_pandas_frame_is_told_how_to_convert(name):
    required = {"slice_col": "a", "baseline_col": "a", "design": "uniform", "id_col": "a"}
    required |= {"truth": NOISY} if name == "join_truth" else {"cluster_cols": {2: "a"}}
    required |= {"pairs": NOISY, "output": "a"}
    required |= {"label_col": "a"}
    required |= {"cluster_cols": ["a", "b"]} if name == "stability" else {}
    accepted = inspect.signature(PUBLIC[name]).parameters
    remedy = TAKE_NO_TABLE.get(name, r"pandas DataFrame.*spark\.createDataFrame")
    first = [NOISY]
    own = {
        "drift": {"baseline": NOISY},
        "per_group": {"group_col": "b"},
        "plots.cluster_graph": {"cluster": 0},
    }
    required |= own.get(name, {})
    if name in ("write_run", "read_registry") or name.endswith("_sheet"):
        required |= {"path": "a.xlsx", "dataset": "d", "records": NOISY, "show_cols": ["a"]}
    if name in ("write_run", "read_review_sheet"):
        first = [SparkSession.__new__(SparkSession)]
        required |= {"result": NOISY} if name == "write_run" else {"sample": NOISY, "output": None}
    with pytest.raises(ce.InputError, match=remedy):
        PUBLIC[name](*first, **{key: value for key, value in required.items() if key in accepted})


def test_neither_labels_nor_features(spark, tmp_path, capsys):
    rows = pd.DataFrame({"prediction": [0, 0, 0, 1, 2, 2]})
    expected = {"n_rows": 6, "n_clusters": 3, "largest_cluster_size": 3, "singleton_share": 1 / 6}
    scores = ce.evaluate(spark.createDataFrame(rows))
    assert_scores(scores, expected)
    assert "n_classes" not in scores
    rows.to_parquet(tmp_path / "in.parquet")
    paths = {"input": tmp_path / "in.parquet", "output": tmp_path, "report": tmp_path / "r.html"}
    fails(capsys, "evaluate", 3, gates="largest_cluster_size <= 2", **paths)
    assert_scores(metric_values(spark, tmp_path), expected)
    assert "largest_cluster_size" in paths["report"].read_text()


def with_gaps(spark):
    """A weighted table with gaps on both sides, and its rows repeated with an id for each gap."""
    rng = np.random.default_rng(3)
    clusters, labels = noisy_labels(3, rows=40, classes=4, clusters=5)
    rows = pd.DataFrame({"prediction": clusters, "label": labels, "w": rng.integers(1, 4, 40)})
    rows[["prediction", "label"]] = rows[["prediction", "label"]].mask(rng.random((40, 2)) < 0.3)
    repeated = rows.loc[rows.index.repeat(rows.w)].reset_index(drop=True)
    filled = repeated.apply(lambda column: column.fillna(100 + repeated.index.to_series()))
    return spark.createDataFrame(rows), filled.astype(int)


ALONE = {"unclustered": "singletons", "unlabelled": "singletons", "weight_col": "w"}


@pytest.mark.parametrize("include_self", [True, False])
@pytest.mark.slow
def test_truth_that_lists_only_the_duplicates(spark, include_self):
    df, filled = with_gaps(spark)
    expected = label_metrics(filled.prediction, filled.label, include_self)
    options = ALONE | {"include_self": include_self}
    assert_scores(ce.evaluate(df, label_col="label", **options), expected)
    lost = ce.per_class(df, **options).agg(F.sum("lost_recall")).first()[0]
    assert lost == pytest.approx(1 - expected["bcubed_recall"])
    for name in ("precision", "recall"):
        means = [
            ce.per_cluster(df, **options).agg(F.sum(F.col(name) * F.col("size"))),
            ce.per_slice(df, slice_col="w", **options).agg(F.sum(F.col(name) * F.col("size"))),
            ce.per_item(df, **options).agg(F.sum(F.col(f"bcubed_{name}") * F.col("w"))),
        ]
        found = [each.first()[0] / len(filled) for each in means]
        assert found == pytest.approx([expected[f"bcubed_{name}"]] * 3)


def test_singleton_classes_in_merges_sets_and_memberships(spark, monkeypatch):
    df, filled = with_gaps(spark)
    before = label_metrics(filled.prediction, filled.label)["bcubed_f1"]
    best = ce.merge_candidates(df, **ALONE).first()
    merged = filled.prediction.replace(best.cluster_a, best.cluster_b)
    assert best.f1_change == pytest.approx(
        label_metrics(merged, filled.label)["bcubed_f1"] - before
    )
    sets = df.withColumn("prediction", F.expr("IF(w = 2, array(prediction, 9), array(prediction))"))
    members = [
        ({c} if w != 2 else {c, 9} - ({c} if c >= 100 else set()))
        for c, w in zip(filled.prediction, filled.w, strict=True)
    ]
    expected = overlapping_metrics(members, filled.label.to_numpy()[:, None])
    assert_scores(ce.overlapping_bcubed(sets, **ALONE), expected)
    monkeypatch.setattr(
        "spark_clustereval.labels.overlapping.set_scores.MAX_PAIRED_COMBINATIONS", 0
    )
    assert_scores(ce.overlapping_bcubed(sets, **ALONE), expected)
    halves = table(
        spark, [([0.5, 0.5], None), ([1.0, 0.0], None)], "probability array<double>, label int"
    )
    assert ce.soft_bcubed(halves, unlabelled="singletons")["bcubed_recall"] == 0.75


@pytest.mark.parametrize("policy", ["singletons", "one_cluster"])
def test_a_comparison_keeps_rows_without_a_cluster_on_request(spark, policy):
    df, filled = with_gaps(spark)
    filled = filled.clip(upper=100) if policy == "one_cluster" else filled
    found = ce.compare(df, baseline_col="label", unclustered=policy, weight_col="w")
    expected = ce.compare(spark.createDataFrame(filled), baseline_col="label")
    of_rows = ("n_rows", "n_compared", "n_added", "n_removed", "n_in_neither")
    assert (
        found.scores["n_unclustered"] == df.where("prediction IS NULL OR isnan(prediction)").count()
    )
    of_rows += ("n_unclustered", "noise_share")
    same = {n: v for n, v in expected.scores.items() if not n.startswith(of_rows)}
    assert_scores(found.scores, same)
    moved = [[row.moved for row in each.splits.collect()] for each in (found, expected)]
    assert moved[0] == moved[1]
