"""Reruns, ownership and gates, in every kind of destination that the runtime has."""

import shutil
import uuid
from pathlib import Path

import pytest

import spark_clustereval as ce
from spark_clustereval.app.destinations import destination_of
from spark_clustereval.app.storage import Store, StoredRun
from spark_clustereval.app.tables import ddl_of
from spark_clustereval.registry import FUNCTIONS
from tests.support.jobs import fails, run
from tests.support.oracles import partitions

ODD_ID = '../it\'s `a` "run"/007'


def test_a_rerun_replaces_only_its_own_run(spark, place):
    options = place.options | place.source("rows", partitions(spark, "ab cd", "abc d"))
    run("evaluate", run_id="007", **options)
    run("evaluate", run_id=ODD_ID, tables="per_class", **options)
    assert place.read("per_class").count() == 2
    run("evaluate", run_id=ODD_ID, input_where="id != 'c'", **options)
    purity = place.read("metrics").where("metric = 'purity'").select("run_id", "value")
    assert sorted(purity.collect()) == [(ODD_ID, 1), ("007", 0.75)]
    assert (place.read("runs").count(), place.read("per_class").count()) == (2, 0)


def test_tables_of_others_and_the_input_are_refused(spark, place, capsys):
    rows = partitions(spark, "ab", "ab")
    options = place.options | place.source("rows", rows)
    theirs = place.source("per_item", rows)
    assert "not a table of these jobs" in fails(capsys, "evaluate", **options)
    assert "would write into" in fails(capsys, "evaluate", **options | theirs)
    assert place.read("per_item").count() == 2


def test_a_drop_is_measured_from_the_last_run_that_passed(spark, place, capsys):
    options = place.options | place.source("rows", partitions(spark, "ab cd", "abc d"))
    options["gates"] = "purity drop <= 0.1"
    run("evaluate", run_id="good", input_where="id != 'c'", **options)
    for run_id in ("bad", "still bad"):
        message = fails(capsys, "evaluate", code=3, run_id=run_id, **options)
        assert "purity drop <= 0.1 fails for prediction: 0.25" in message
    verdicts = place.read("gates").join(place.read("runs"), "run_id")
    assert sorted(verdicts.select("run_id", "passed", "status", "previous_run_id").collect()) == [
        ("bad", False, "failed_gates", "good"),
        ("good", True, "succeeded", None),
        ("still bad", False, "failed_gates", "good"),
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"output_schema": "a; DROP SCHEMA b"}, "must be SCHEMA"),
        ({"output_schema": "nowhere"}, "Cannot write to --output-schema nowhere"),
        ({"output": "{}/results"}, "would write into"),
    ],
)
def test_bad_outputs(spark, tmp_path, capsys, options, message):
    (tmp_path / "rows.csv").write_text("prediction,label\n1,1\n")
    options = {key: value.format(tmp_path) for key, value in options.items()}
    assert message in fails(capsys, "evaluate", input=tmp_path, label_col="label", **options)


def test_an_output_under_a_glob_or_of_a_later_format(spark, tmp_path, capsys):
    (tmp_path / "rows.csv").write_text("prediction,label\n1,1\n")
    options = {"label_col": "label", "output": tmp_path / "results"}
    assert "would write into" in fails(capsys, "evaluate", input=tmp_path / "*", **options)
    later = spark.sql("SELECT 2 AS format_version")
    later.write.parquet(str(tmp_path / "results" / "runs" / f"run_key=r{'0' * 32}"))
    assert "later release" in fails(capsys, "evaluate", input=tmp_path / "*.csv", **options)


def test_tables_of_format_version_1_open_whole_and_take_new_runs(spark, tmp_path):
    shutil.copytree(Path(__file__).parents[1] / "fixtures" / "format-1", tmp_path / "old")
    options = {"config": tmp_path / "old" / "config.yaml", "input": tmp_path / "old" / "rows.csv"}

    def stored(table):
        return spark.read.parquet(str(tmp_path / "old" / table))

    tables = [path.name for path in (tmp_path / "old").iterdir() if path.is_dir()]
    assert len(tables) == 15
    before = {table: stored(table).collect() for table in tables}
    for table, rows in before.items():
        assert rows, table
        assert ", ".join(map(" ".join, stored(table).dtypes)) == ddl_of(table)
    run("evaluate", output=tmp_path / "old", run_id="new", tables="per_class", **options)
    for table, rows in before.items():
        assert sorted(map(str, stored(table).where("run_id != 'new'").collect())) == sorted(
            map(str, rows)
        )
    (drop,) = stored("gates").where("run_id = 'new'").collect()
    assert (drop.previous_run_id, drop.judged) == ("evaluate", pytest.approx(0))
    run("evaluate", output=tmp_path / "old", run_id="evaluate", reference_run="new", **options)
    assert stored("runs").count() == len(before["runs"]) + 1
    assert stored("gates").where("run_id = 'evaluate'").first().previous_run_id == "new"
    assert stored("splits").count() == len(before["splits"])


def test_a_rerun_that_fails_leaves_the_finished_run(spark, place, monkeypatch):
    options = place.options | place.source("rows", partitions(spark, "ab cd", "abc d"))
    options |= {"run_id": "a", "tables": "per_class"}
    run("evaluate", **options)
    broken = spark.sql("SELECT string(raise_error('no luck')) AS label")
    monkeypatch.setitem(FUNCTIONS, "per_class", lambda *_: broken)
    with pytest.raises(Exception, match="no luck"):
        run("evaluate", input_where="id != 'c'", **options)
    assert place.finished("metrics", "a").where("metric = 'n_rows'").first().value == 4
    assert place.finished("per_class", "a").count() == 2
    destination = destination_of(spark, *map(place.output.get, ("output", "output_schema")))
    assert destination.staged_keys() == set()


def test_a_swap_that_is_cut_short_is_repaired(spark, place, monkeypatch, capsys):
    options = place.options | place.source("rows", partitions(spark, "ab cd", "abc d"))
    run("evaluate", run_id="a", **options)
    write = StoredRun._write

    def failing(self, table, rows, replace=True):
        assert table != "metrics", "no luck"
        write(self, table, rows, replace)

    with monkeypatch.context() as patch:
        patch.setattr(StoredRun, "_write", failing)
        with pytest.raises(AssertionError, match="no luck"):
            run("evaluate", run_id="a", input_where="id != 'c'", **options)
    assert "spark-clustereval repair --output" in capsys.readouterr().err
    run("evaluate", run_id="another", **options)
    assert place.finished("metrics", "a").isEmpty()
    run("repair", **place.output)
    assert "Run 'a' is whole again" in capsys.readouterr().out
    names = {key.removeprefix("output_"): value for key, value in place.output.items()}
    counts = ce.read_runs(spark, **names).where("metric = 'n_rows'").select("run_id", "value")
    assert sorted(counts.collect()) == [("a", 3), ("another", 4)]


def test_a_repair_during_a_rerun_loses_no_run(spark, place, monkeypatch, capsys):
    options = place.options | place.source("rows", partitions(spark, "ab cd", "abc d"))
    run("evaluate", run_id="a", **options)
    finish = Store.finish
    monkeypatch.setattr(Store, "finish", lambda *a: (run("repair", **place.output), finish(*a)))
    assert "staged is gone" in fails(
        capsys, "evaluate", run_id="a", input_where="id < 'c'", **options
    )
    assert place.finished("metrics", "a").where("metric = 'n_rows'").first().value == 4


def test_a_schema_whose_folder_has_a_space(spark, tmp_path):
    schema = f"s{uuid.uuid4().hex}"
    spark.sql(f"CREATE SCHEMA {schema} LOCATION '{tmp_path}/a b'")
    partitions(spark, "ab", "ab").write.parquet(str(tmp_path / "rows"))
    run("evaluate", input=tmp_path / "rows", output_schema=schema)
    assert spark.table(f"{schema}.runs").count() == 1
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a b", "rows"]
