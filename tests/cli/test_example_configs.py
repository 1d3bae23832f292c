"""Each file in conf/ is run."""

import re
from pathlib import Path

import pytest
import yaml

from scripts.demo_data import write_digits
from spark_clustereval.cli.main import main
from tests.support.jobs import metric_values, run
from tests.support.oracles import labelled


@pytest.fixture(scope="module")
def digits(spark, tmp_path_factory):
    path = tmp_path_factory.mktemp("demo") / "digits"
    write_digits(spark, str(path))
    return path


@pytest.mark.slow
def test_evaluate_as_the_demo_does_twice(spark, digits, tmp_path):
    (command,) = re.findall(r"--config conf/evaluate.yaml.*", Path("Makefile").read_text())
    flags = command.partition(" --report")[0].split()
    for _ in range(2):
        main(["evaluate", *flags, f"--input={digits}", f"--output={tmp_path}"])
    values = metric_values(spark, tmp_path)
    assert values["n_rows"] == 1797
    assert 0.1 < values["silhouette"] < 0.25 < values["bcubed_f1"]


def test_compare(spark, digits, tmp_path):
    run("compare", input=digits, output=tmp_path, config="conf/compare.yaml")
    values = metric_values(spark, tmp_path)
    assert (values["n_baseline_clusters"], values["n_clusters"]) == (8, 10)


def test_drift(spark, digits, tmp_path):
    run("drift", input=digits, baseline=digits, output=tmp_path, config="conf/drift.yaml")
    values = metric_values(spark, tmp_path)
    assert (values["n_rows"], values["n_baseline_rows"]) == (898, 899)


def test_assign_ids(spark, digits, tmp_path):
    run(
        "assign_ids",
        input=digits,
        output=tmp_path,
        config="conf/assign_ids.yaml",
        new_baseline=True,
    )
    assert metric_values(spark, tmp_path)["n_new_ids"] == 10


def test_sweep_with_a_flag_winning(spark, digits, tmp_path):
    run("sweep", input=digits, output=tmp_path, config="conf/sweep.yaml", ks=9)
    assert metric_values(spark, tmp_path, "parameter IS NOT NULL")["n_clusters"] == 9


def test_the_wheel_task_of_the_databricks_bundle(spark):
    (job,) = yaml.safe_load(Path("conf/databricks.yml").read_text())["resources"]["jobs"].values()
    assert job["tasks"][0]["disable_auto_optimization"]
    assert int(job["environments"][0]["spec"]["environment_version"]) >= 4
    task = job["tasks"][0]["python_wheel_task"]
    spark.sql("CREATE SCHEMA products")
    spark.sql("CREATE SCHEMA cluster_quality")
    rows = labelled(spark, [0, 0, 1], [5, 5, 6]).selectExpr(
        "prediction cluster_id", "label category"
    )
    rows.write.saveAsTable("products.clusters")
    usual = {each["name"]: each["default"] for each in job["parameters"]}
    for night, given in enumerate(({"new_baseline": "true"}, {})):
        values = {f"job.parameters.{name}": value for name, value in (usual | given).items()}
        text = "\n".join(task["parameters"]).replace("=main.", "=spark_catalog.")
        for name, value in (values | {"job.run_id": str(night)}).items():
            text = text.replace("{{" + name + "}}", value)
        main(text.splitlines())
    verdicts = spark.table("cluster_quality.gates").where("run_id = '1'")
    assert [row.passed for row in verdicts.collect()] == [True, True]
