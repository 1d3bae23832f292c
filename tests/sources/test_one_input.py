"""A run sees one input, whatever is written there meanwhile."""

import json

import pytest
from pyspark.sql import functions as F

from spark_clustereval.runs.writer import RunWriter
from tests.support.jobs import fails, run
from tests.support.oracles import partitions


def before_the_tables_are_written(monkeypatch, change):
    store = RunWriter._write_tables
    monkeypatch.setattr(RunWriter, "_write_tables", lambda writer: (change(), store(writer))[1])


@pytest.mark.runtime
def test_rows_that_are_inserted_during_a_job(spark, place, monkeypatch, capsys):
    rows = partitions(spark, "ab cd", "abc d")
    options = place.options | place.source("rows", rows) | {"tables": "per_item", "run_id": "a"}
    options["show_cols"] = "label"
    before_the_tables_are_written(monkeypatch, lambda: place.source("rows", rows, "append"))
    if place.in_catalog and place.format == "parquet":
        message = fails(capsys, "evaluate", code=1, **options)
        assert "changed while the job read it: it had 4 rows, and has 8 now" in message
        assert place.read("runs").isEmpty()
        return
    run("evaluate", **options)
    assert place.read("rows").count() == 8
    assert place.read("metrics").where("metric = 'n_rows'").first().value == 4
    assert place.read("per_item").count() == 4
    version = json.loads(place.read("runs").first().options)["input_version"]
    assert (version is None) == (place.format == "parquet")


@pytest.mark.parametrize("what", ["rewritten", "removed"])
def test_a_file_that_changes_during_a_job(spark, tmp_path, monkeypatch, capsys, what):
    file = tmp_path / "the rows.csv"
    file.write_text("prediction,label\n1,a\n1,b\n")
    changes = {"rewritten": lambda: file.write_text("prediction,label\n1,a\n1,a\n")}
    before_the_tables_are_written(monkeypatch, changes.get(what, file.unlink))
    options = {"label_col": "label", "tables": "per_item", "output": tmp_path / "out"}
    options["show_cols"] = "label"
    assert f"the rows.csv was {what}" in fails(capsys, "evaluate", code=1, input=file, **options)


def test_a_view_whose_features_change_during_a_job(spark, tmp_path, monkeypatch, capsys):
    spark.sql(
        "CREATE TABLE moving USING parquet AS SELECT id % 2 AS prediction, 1D AS x FROM range(4)"
    )
    spark.sql("CREATE VIEW of_moving AS SELECT prediction, array(x) AS v FROM moving")
    update = "INSERT OVERWRITE moving SELECT id % 2, 2D FROM range(4)"
    before_the_tables_are_written(monkeypatch, lambda: spark.sql(update))
    message = fails(
        capsys, "evaluate", code=1, input_table="of_moving", features_col="v", output=tmp_path
    )
    assert "hold other values" in message


@pytest.mark.runtime
def test_a_table_against_its_own_earlier_version(spark, place, capsys):
    options = place.options | place.source("rows", partitions(spark, "ab cd", "ab cd"))
    if place.format == "parquet":
        assert "--input-version" in fails(capsys, "evaluate", input_version=0, **options)
        return
    run("evaluate", run_id="first", **options)
    first = json.loads(place.read("runs").first().options)["input_version"]
    merged = partitions(spark, "ab cd", "abcd")
    if place.in_catalog:
        merged.writeTo(options["input_table"]).overwrite(F.lit(True))
    else:
        place.source("rows", merged, "overwrite")
    run("evaluate", run_id="again", input_version=first, **options)
    run("compare", run_id="change", baseline_version=first, id_col="id", **options)
    values = {(row.run_id, row.metric): row.value for row in place.read("metrics").collect()}
    assert (values["again", "purity"], values["change", "merge_rate"]) == (1, 0.5)
    assert "--input-version 99" in fails(capsys, "evaluate", input_version=99, **options)
    assert "2001-01-01" in fails(capsys, "evaluate", input_version="2001-01-01", **options)
