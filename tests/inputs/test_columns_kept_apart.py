"""No column stands in for another: after a join, through letter case, or through our own names."""

import inspect
import re

import numpy as np
import pandas as pd
import pytest
from pyspark.sql import functions as F

import spark_clustereval as ce
from tests.support.jobs import fails, metric_values, run

CLUSTERS = pd.DataFrame({"id": range(4), "cluster_id": list("aaaa"), "x": [0.0, 1, 5, 6]})
TRUTH = pd.DataFrame({"id": range(4), "cluster_id": list("wxyz")})
NAMES = {"cluster_col": "cluster_id", "id_col": "id"}


@pytest.fixture
def files(spark, tmp_path):
    CLUSTERS.assign(old=list("aabb")).to_parquet(tmp_path / "in.parquet")
    TRUTH.to_parquet(tmp_path / "truth.parquet")
    paths = {"input": tmp_path / "in.parquet", "truth": tmp_path / "truth.parquet"}
    return paths | {"output": tmp_path, "id_col": "id", "label_col": "cluster_id"}


@pytest.mark.parametrize("label_col", ["cluster_id", "Cluster_ID"])
def test_truth_whose_labels_have_the_name_of_the_clusters(spark, label_col):
    df, truth = map(spark.createDataFrame, (CLUSTERS, TRUTH))
    options = {"truth": truth, "label_col": label_col, "id_col": "id"}
    scores = ce.evaluate(df, cluster_col="cluster_id", **options)
    assert (scores["bcubed_precision"], scores.note("bcubed_precision")) == (0.25, None)
    swept = ce.sweep(df, cluster_cols={1: "cluster_id"}, features_col="x", **options)
    assert swept.scores[1]["bcubed_precision"] == 0.25


def test_a_report_on_such_truth(spark):
    df, truth = map(spark.createDataFrame, (CLUSTERS, TRUTH))
    page = ce.report(df, truth=truth, label_col="cluster_id", **NAMES)
    assert "Precision<b>0.250" in page
    assert "Clusters that lose most precision" in page


def test_join_truth_replaces_no_column(spark):
    df, truth = map(spark.createDataFrame, (CLUSTERS, TRUTH))
    options = {"truth": truth, "id_col": "id", "label_col": "cluster_id"}
    with pytest.raises(ce.InputError, match=r"has a column 'cluster_id'.*output_col"):
        ce.join_truth(df, **options)
    both = ce.join_truth(df, output_col="person", **options)
    assert min(both.collect()).asDict() == {"id": 0, "cluster_id": "a", "x": 0, "person": "w"}
    with pytest.raises(ce.InputError, match="has a column 'X'"):
        ce.join_truth(df, output_col="X", **options)


def test_weights_and_features_that_have_the_name_of_the_labels(spark):
    df = spark.createDataFrame(CLUSTERS.assign(cluster_id=list("aabb")))
    truth = spark.createDataFrame(TRUTH.assign(x=[7, 7, 7, 7]))
    scores = ce.evaluate(df, truth=truth, label_col="x", weight_col="x", features_col="x", **NAMES)
    assert (scores["total_weight"], scores["n_classes"]) == (12, 1)
    assert scores["sse"] == pytest.approx(30 / 11)


@pytest.mark.slow
def test_the_jobs_on_such_truth(spark, files, tmp_path, capsys):
    tables = {"tables": "per_cluster,per_item", "slice_col": "cluster_id"}
    fails(capsys, "evaluate", 3, cluster_col="cluster_id", gates="purity >= 0.9", **files, **tables)
    assert metric_values(spark, tmp_path, "slice = 'a'")["bcubed_precision"] == 0.25
    assert list(pd.read_parquet(tmp_path / "per_cluster").precision) == [0.25]
    assert sorted(pd.read_parquet(tmp_path / "per_item").label) == list("wxyz")
    for name, job, options, metric, value in [
        ("sets", "evaluate", {"overlapping": True}, "bcubed_precision", 0.25),
        ("sample", "evaluate", {"design": "uniform"}, "bcubed_precision", 0.25),
        ("change", "compare", {"baseline_col": "old"}, "bcubed_precision_change", -0.25),
    ]:
        run(job, cluster_col="cluster_id", run_id=name, **files, **options)
        assert metric_values(spark, tmp_path, f"run_id = '{name}'")[metric] == value


def test_the_truth_never_supplies_missing_clusters(files, capsys):
    TRUTH.assign(prediction=range(4)).to_parquet(files["truth"])
    assert "'prediction'" in fails(capsys, "evaluate", overlapping=True, **files)
    assert "'prediction'" in fails(capsys, "compare", baseline_col="old", **files)


def test_a_column_scored_against_itself_gets_a_note(spark):
    df = spark.createDataFrame(TRUTH)
    for score in (ce.evaluate, ce.bcubed, ce.overlapping_bcubed):
        scores = score(df, cluster_col="cluster_id", label_col="CLUSTER_ID")
        assert "against itself" in scores.note("bcubed_f1")
    change = ce.compare(df, cluster_col="cluster_id", baseline_col="cluster_id")
    assert "with itself" in change.scores.note("split_rate")


INTERNAL = """_left _right _right_id _left0 _right0 _id0 _repeated _cell_cluster _cell_label _key
    _fingerprint _cluster _label key key0 mass rows n piece values priority compared side"""
ROLES = {"cluster_col": "c", "label_col": "t", "weight_col": "w", "features_col": "f"}
ROLES |= {"slice_col": "s", "baseline_col": "b"}
SWAPPED = {"c": "label", "t": "cluster", "w": "size", "f": "weight", "s": "count", "b": "slice"}
FUNCTIONS = [
    name
    for name in ce.__all__
    if inspect.isfunction(getattr(ce, name))
    and "cluster_col" in inspect.signature(getattr(ce, name)).parameters
    # This one returns nothing to compare.
    and name != "write_labelling_sheet"
]


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.slow
def test_every_function_ignores_what_the_columns_are_called(spark, name):
    rng = np.random.default_rng(0)
    plain = pd.DataFrame({column: rng.integers(1, 4, 24) for column in "ctwsb"})
    plain = spark.createDataFrame(
        plain.assign(f=rng.random(24), g=rng.random(24), i=range(24), h=[0, 1] * 12)
    ).coalesce(1)
    if name == "split_candidates":
        plain = plain.withColumns({"c": F.expr("1 + i div 22"), "f": F.expr("f + h * 50")})
    pairs = plain.selectExpr("c", "i AS id_l").join(plain.selectExpr("c", "i AS id_r"), "c")
    pairs = pairs.groupBy("id_l").agg(F.min("id_r").alias("id_r"), F.lit(1.0).alias("score"))
    function = getattr(ce, name)
    accepted = inspect.signature(function).parameters
    fixed = {"min_purity": 0.3} | {
        "estimate_from_sample": {"design": "uniform"},
        "weak_links": {"id_col": "i", "pairs": pairs, "threshold": 0.5},
        "link_errors": {"id_col": "i", "pairs": pairs, "threshold": 0.5},
        "sample_for_review": {"id_col": "i"},
        "describe_clusters": {"cols": "g"},
        "assign_ids": {"id_col": "i"},
        "per_group": {"group_col": "h"},
        "suspect_clusters": {"id_col": "i", "pairs": pairs},
        "score_pairs": {"id_col": "i", "pairs": pairs, "match_col": "score"},
        "wrong_pairs": {"id_col": "i", "pairs": pairs.withColumn("match", F.lit("no"))},
    }.get(name, {})
    fixed = {key: value for key, value in fixed.items() if key in accepted}

    def result(df, names):
        roles = {role: names[column] for role, column in ROLES.items() if role in accepted}
        if name == "drift":
            roles |= {"baseline": df}
        found = function(df, **roles, **fixed)
        found = found.scores if isinstance(found, ce.Comparison | ce.Drift) else found
        found = found.rows if isinstance(found, ce.Assignment) else found
        if isinstance(found, ce.Scores):
            return pytest.approx(dict(found), nan_ok=True)
        if isinstance(found, ce.Report):
            return re.findall(r"\w<b>([\d.-]+)</b>", found)
        # A sample for review names the columns that it was drawn from.
        found = found.drop("code", "clustering", "baseline")
        kept = found.drop(*INTERNAL.split()) if "_left" in found.columns else found
        return sorted(
            [round(v, 9) if isinstance(v, float) else v for v in r] for r in kept.collect()
        )

    odd = plain.withColumnsRenamed(SWAPPED).withColumns(dict.fromkeys(INTERNAL.split(), F.lit(9)))
    expected = result(plain, {column: column for column in SWAPPED})
    assert expected != []
    assert result(odd, SWAPPED) == getattr(expected, "expected", expected)


def test_a_join_keeps_columns_that_have_our_internal_names(spark):
    ours = dict.fromkeys(INTERNAL.split(), F.lit(9))
    df, truth = (spark.createDataFrame(each).withColumns(ours) for each in (CLUSTERS, TRUTH))
    joined = ce.join_truth(df, truth=truth, id_col="id", label_col="cluster_id", output_col="t")
    assert joined.select(*ours).distinct().collect() == [(9,) * len(ours)]
