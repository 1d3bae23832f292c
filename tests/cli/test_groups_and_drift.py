"""The jobs on a table of many clusterings, and the job drift."""

import re

import pytest
from pyspark.sql import functions as F

import spark_clustereval as ce
from tests.groups.tables import grouped_rows
from tests.support.jobs import fails, metric_values, run


@pytest.fixture(scope="module")
def df(spark):
    return spark.createDataFrame(grouped_rows(0, [1, 20, 30, 25]))


@pytest.mark.slow
def test_a_gate_on_each_group_over_three_nights(spark, df, tmp_path, capsys):
    df.write.parquet(str(tmp_path / "in"))
    output, gates = tmp_path / "out", "each bcubed_f1 drop <= 0.05,each bcubed_f1 >= 0.1"
    options = {"output": output, "dataset": "names", "gates": gates}
    job = {"input": tmp_path / "in", "label_col": "label", "group_col": "name", "id_col": "id"}
    tables = "per_class,per_item,cluster_profiles"
    run(
        "evaluate",
        **options,
        **job,
        features_col="features",
        tables=tables,
        new_baseline=True,
        run_id=1,
    )
    stored = spark.read.parquet(str(output / "per_group")).orderBy("group_id").collect()
    expected = ce.per_group(df, group_col="name", label_col="label").orderBy("name").collect()
    assert [(r.group_id, r.bcubed_f1) for r in stored] == [(r.name, r.bcubed_f1) for r in expected]
    assert [row.silhouette is None for row in stored] == [True, False, False, False]
    for table in tables.split(","):
        assert spark.read.parquet(str(output / table)).select("group_id").distinct().count() == 4
    # A new group has no baseline, and fails nothing.
    renamed = df.withColumn("name", F.expr("IF(name = 'g1', 'new', name)"))
    ev = ce.Evaluation(renamed, label_col="label", group_col="name")
    second = ce.write_run(spark, ev, run_id="2", report=True, **options)
    assert [(v.slice, v.passed) for v in second.verdicts if v.kind == "drop"][1:] == [("new", None)]
    worse = df.withColumn("prediction", F.expr("IF(name IN ('g1', 'g2'), id, prediction)"))
    worse.write.mode("overwrite").parquet(str(tmp_path / "in"))
    message = fails(capsys, "evaluate", 3, **options, **job)
    # The group that skipped a night is measured from the night before.
    assert re.search("drop <= 0.05 fails for prediction, name = g2: .* in run '2'", message)
    assert re.search("drop <= 0.05 fails for prediction, name = g1: .* in run '1'", message)
    # Without the groups, the same name measures something else.
    ungrouped = {"input": tmp_path / "in", "label_col": "label", "gates": "bcubed_f1 drop <= 1"}
    assert "--group-col was ['name']" in fails(capsys, "evaluate", 3, **options | ungrouped)
    assert "needs --group-col" in fails(capsys, "evaluate", **options, input=tmp_path / "in")


@pytest.mark.slow
def test_a_group_of_two_columns_is_the_same_from_csv_and_from_python(spark, df, tmp_path):
    rows = df.selectExpr("name", "id % 2 AS initial", "prediction", "label")
    rows.toPandas().to_csv(tmp_path / "in.csv", index=False)
    options = {"output": tmp_path / "out", "dataset": "names", "gates": "each bcubed_f1 drop <= 0"}
    run(
        "evaluate",
        input=tmp_path / "in.csv",
        label_col="label",
        group_col="name,initial",
        new_baseline=True,
        **options,
    )
    ev = ce.Evaluation(rows, label_col="label", group_col=["name", "initial"])
    assert [each.passed for each in ce.write_run(spark, ev, **options).verdicts] == [True]


@pytest.mark.slow
def test_comparing_two_files_whose_ids_start_again(spark, df, tmp_path):
    rows = df.drop("features").toPandas().replace({"name": {"g1": "007", "g2": "7"}})
    rows.to_csv(tmp_path / "new.csv", index=False)
    rows[["name", "id", "old"]].to_csv(tmp_path / "old.csv", index=False)
    files = {"input": tmp_path / "new.csv", "baseline": tmp_path / "old.csv", "baseline_col": "old"}
    options = {
        "id_col": "id",
        "group_col": "name",
        "label_col": "label",
        "tables": "id_map,moved_items",
    }
    run("compare", output=tmp_path / "out", gates="each bcubed_f1_change >= -1", **files, **options)
    expected = ce.compare(df, baseline_col="old", group_col="name", label_col="label").scores
    assert metric_values(spark, tmp_path / "out")["bcubed_f1_group_mean_change"] == pytest.approx(
        expected["bcubed_f1_group_mean_change"]
    )
    for table in ("per_group", "splits", "id_map", "moved_items"):
        groups = spark.read.parquet(str(tmp_path / "out" / table)).select("group_id").collect()
        assert {"007", "7"} <= {row.group_id for row in groups}


def test_drift_fails_its_gate_and_names_the_cluster(spark, df, tmp_path, capsys):
    rows = df.where("name != 'g0'").selectExpr(
        "name AS segment", "features[0] AS x", "features[1] AS y"
    )
    rows.toPandas().to_csv(tmp_path / "training.csv", index=False)
    moved = rows.withColumn("x", F.expr("IF(segment = 'g2', x + 50, x)"))
    moved.toPandas().to_csv(tmp_path / "tonight.csv", index=False, sep=";")
    files = {"input": tmp_path / "tonight.csv", "baseline": tmp_path / "training.csv"}
    options = {"cluster_col": "segment", "feature_cols": "x,y", "report": tmp_path / "page.html"}
    gates = "population_stability <= 0.1,outlier_share <= 0.1"
    message = fails(capsys, "drift", 3, output=tmp_path / "out", gates=gates, **files, **options)
    assert "outlier_share <= 0.1 fails" in message
    first = spark.read.parquet(str(tmp_path / "out" / "drift")).orderBy("rank").first()
    assert (first.cluster, first.change) == ("g2", "moved")
    assert "g2&#8221; moved by" in (tmp_path / "page.html").read_text()
