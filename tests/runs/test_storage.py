"""Reruns, ownership and gates, in every kind of destination that the runtime has."""

import uuid
from types import SimpleNamespace

import pytest
from pyspark.errors import PySparkException

import spark_clustereval as ce
from spark_clustereval.definitions import FUNCTIONS
from spark_clustereval.runs.contents import RunContents
from spark_clustereval.runs.store import attempts, storage
from spark_clustereval.runs.store.destinations import (
    DeltaFolder,
    ParquetFolder,
    require_safe_commits,
)
from spark_clustereval.runs.store.storage import Store, StoredRun, key_of_run
from spark_clustereval.spark import folders
from tests.support.jobs import fails, run
from tests.support.oracles import partitions
from tests.support.places import Place

ODD_ID = '../it\'s `a` "run"/007'


def staged_in(place):
    return place.destination().staged_keys()


@pytest.mark.runtime
@pytest.mark.smoke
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
    by_row = {"tables": "per_item", "id_col": "id"}
    assert "not a table of these jobs" in fails(capsys, "evaluate", **options | by_row)
    assert "would write into" in fails(capsys, "evaluate", **options | theirs | by_row)
    # A job that does not write that table may even read it.
    run("evaluate", run_id="a", **options | theirs)
    assert place.read("per_item").count() == 2


def test_a_drop_is_measured_from_the_last_run_that_passed(spark, place, capsys):
    options = place.options | place.source("rows", partitions(spark, "ab cd", "abc d"))
    options["gates"] = "purity drop <= 0.1"
    run("evaluate", run_id="good", new_baseline=True, input_where="id != 'c'", **options)
    for run_id in ("bad", "still bad"):
        message = fails(capsys, "evaluate", code=3, run_id=run_id, **options)
        assert "purity drop <= 0.1 fails for prediction: 0.25" in message
    verdicts = place.read("gates").join(place.read("runs"), "run_id")
    assert sorted(verdicts.select("run_id", "passed", "status", "previous_run_id").collect()) == [
        ("bad", False, "failed_gates", "good"),
        ("good", None, "succeeded", None),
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
    later = spark.sql("SELECT 99 AS format_version")
    later.write.parquet(str(tmp_path / "results" / "runs" / f"run_key=r{'0' * 32}"))
    assert "later release" in fails(capsys, "evaluate", input=tmp_path / "*.csv", **options)


@pytest.mark.slow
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
    assert staged_in(place) == set()


@pytest.mark.runtime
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
    assert "or repair --output" in capsys.readouterr().err
    run("evaluate", run_id="another", **options)
    assert place.finished("metrics", "a").isEmpty()
    run("repair", **place.output)
    assert "Run 'a' is whole again" in capsys.readouterr().out
    names = {key.removeprefix("output_"): value for key, value in place.output.items()}
    counts = ce.read_runs(spark, **names).where("metric = 'n_rows'").select("run_id", "value")
    assert sorted(counts.collect()) == [("a", 3), ("another", 4)]


@pytest.mark.slow
def test_a_repair_during_a_rerun_loses_no_run(spark, place, monkeypatch, capsys):
    options = place.options | place.source("rows", partitions(spark, "ab cd", "abc d"))
    run("evaluate", run_id="a", **options)
    finish = Store.finish
    monkeypatch.setattr(Store, "finish", lambda *a: (run("repair", **place.output), finish(*a)))
    assert "staged is gone" in fails(
        capsys, "evaluate", code=1, run_id="a", input_where="id < 'c'", **options
    )
    assert place.finished("metrics", "a").where("metric = 'n_rows'").first().value == 4


@pytest.mark.runtime
def test_a_schema_whose_folder_has_a_space(spark, tmp_path):
    schema = f"s{uuid.uuid4().hex}"
    spark.sql(f"CREATE SCHEMA {schema} LOCATION '{tmp_path}/a b'")
    partitions(spark, "ab", "ab").write.parquet(str(tmp_path / "rows"))
    run("evaluate", input=tmp_path / "rows", output_schema=schema)
    assert spark.table(f"{schema}.runs").count() == 1
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a b", "rows"]


def sizes_of(place, run_id="a"):
    """How many input rows the run's tables describe, to a reader who joins to `runs`."""
    metrics = place.finished("metrics", run_id).where("metric = 'n_rows'").select("value")
    classes = place.finished("per_class", run_id).selectExpr("sum(size)")
    return [row[0] for row in metrics.union(classes).collect()]


def once(monkeypatch, kind, method, action, when=lambda *_: True):
    """Let something else happen just before a step of a job, as another process might."""
    step, pending = getattr(kind, method), [action]

    def interrupted(*arguments, **options):
        if pending and when(*arguments):
            pending.pop()()
        return step(*arguments, **options)

    monkeypatch.setattr(kind, method, interrupted)


def writing(name):
    return lambda _, table, *__: table == name


@pytest.mark.parametrize("table", ["metrics", "runs"])
@pytest.mark.slow
def test_a_repair_inside_a_live_swap_leaves_a_whole_run(spark, place, monkeypatch, table):
    options = place.options | place.source("rows", partitions(spark, "ab cd", "abc d"))
    options |= {"run_id": "a", "tables": "per_class"}
    run("evaluate", **options)

    def is_the_step(store, name, rows, *_):
        return name == table and not rows.isEmpty()

    once(monkeypatch, StoredRun, "_write", lambda: run("repair", **place.output), is_the_step)
    run("evaluate", input_where="id != 'c'", **options)
    assert sizes_of(place) == [3, 3]
    assert staged_in(place) == set()


@pytest.mark.slow
def test_two_jobs_of_one_id_judge_their_own_values(spark, place, monkeypatch, capsys):
    options = place.options | place.source("rows", partitions(spark, "ab cd", "abc d"))
    options |= {"run_id": "a", "tables": "per_class", "gates": "purity >= 0.9"}

    def good_job():
        run("evaluate", input_where="id != 'c'", **options)
        assert sizes_of(place) == [3, 3]

    once(monkeypatch, Store, "put", good_job, writing("per_class"))
    assert "fails for prediction: 0.75" in fails(capsys, "evaluate", code=3, **options)
    assert sizes_of(place) == [4, 4]
    assert [row.status for row in place.read("runs").collect()] == ["failed_gates"]


@pytest.mark.slow
def test_a_job_that_is_overtaken_inside_its_swap_mixes_no_runs(spark, place, monkeypatch):
    options = place.options | place.source("rows", partitions(spark, "ab cd", "abc d"))
    options |= {"run_id": "a", "tables": "per_class"}

    def other_job():
        run("evaluate", input_where="id != 'c'", **options)

    once(monkeypatch, StoredRun, "_write", other_job, writing("per_class"))
    run("evaluate", **options)
    assert sizes_of(place) == [4, 4]
    assert staged_in(place) == set()


def test_a_job_waits_for_its_turn_and_outwaits_a_dead_one(spark, place, monkeypatch):
    first, second = (attempts.Attempt(place.destination(), key_of_run("a")) for _ in range(2))
    record, waits = spark.range(1), []
    held = first.take_turn(record)
    monkeypatch.setattr(attempts, "_pause", lambda: (waits.append(held.stands()), held.remove()))
    taken = second.take_turn(record)
    assert waits == [True]
    monkeypatch.setattr(attempts, "PATIENCE", 0)
    assert first.take_turn(record).stands()
    assert not taken.stands()


@pytest.mark.slow
def test_an_id_of_another_job_or_dataset_is_refused(spark, place, monkeypatch, capsys):
    options = place.options | place.source("rows", partitions(spark, "ab cd", "abc d"))
    run("evaluate", run_id="may", **options)
    with monkeypatch.context() as patch:
        patch.setattr(RunContents, "add_scores", None)
        message = fails(capsys, "compare", run_id="may", baseline_col="label", **options)
        assert "the job evaluate. Give this run another --run-id, such as 'may-compare'" in message
        message = fails(capsys, "evaluate", run_id="may", **options | {"dataset": "e"})
        assert "the dataset 'd'" in message
    run("compare", run_id="may-compare", baseline_col="label", **options)
    assert sorted(place.read("runs").select("run_id", "job", "dataset").collect()) == [
        ("may", "evaluate", "d"),
        ("may-compare", "compare", "d"),
    ]


def test_an_id_that_another_dataset_takes_meanwhile_stays_with_it(
    spark, place, monkeypatch, capsys
):
    options = place.options | place.source("rows", partitions(spark, "ab cd", "abc d"))
    options["run_id"] = "a"
    once(monkeypatch, Store, "finish", lambda: run("evaluate", **options | {"dataset": "e"}))
    assert "the dataset 'e'" in fails(capsys, "evaluate", **options)
    assert {row.dataset for row in place.finished("metrics", "a").collect()} == {"e"}
    assert staged_in(place) == set()


def test_delta_on_s3_needs_one_writer_or_a_log_store(monkeypatch):
    def check(single_writer=False, place="s3a://bucket/out", format="delta", store=None):
        session = SimpleNamespace(conf={"spark.delta.logStore.s3a.impl": store})
        require_safe_commits(DeltaFolder(session, place, format), single_writer)

    for store in (None, "io.delta.storage.S3SingleDriverLogStore"):
        with pytest.raises(ce.InputError, match="give single_writer=True"):
            check(store=store)
    check(single_writer=True)
    check(store="io.delta.storage.S3DynamoDBLogStore")
    check(place="hdfs:///out")
    check(format="parquet")
    monkeypatch.setenv("DATABRICKS_RUNTIME_VERSION", "16.4")
    check()


@pytest.mark.skipif("config.getoption('--runtime') != 'delta'", reason="needs delta")
@pytest.mark.runtime
def test_one_writer_may_write_to_delta_on_s3(spark, place, monkeypatch, capsys):
    options = place.options | place.source("rows", partitions(spark, "ab", "ab"))
    if not place.in_catalog:
        options["output"] = f"file:{place.name}"
    # The local disk stands in for S3.
    monkeypatch.setattr("spark_clustereval.runs.store.destinations._S3", ("file",))
    assert "--single-writer" in fails(capsys, "evaluate", **options)
    run("evaluate", single_writer=True, **options)
    assert place.read("runs").count() == 1
    output = {key: options[key] for key in place.output}
    assert "--single-writer" in fails(capsys, "repair", **output)
    run("repair", single_writer=True, **output)


def test_a_commit_that_loses_a_race_is_tried_again(spark, tmp_path, monkeypatch):
    write, losses = ParquetFolder.write, ["org.apache.iceberg.exceptions.CommitFailedException"] * 2

    def racing(destination, table, *arguments):
        if table == "metrics" and losses:
            raise PySparkException(f"({losses.pop()}) Requirement failed: branch main has changed")
        write(destination, table, *arguments)

    monkeypatch.setattr(ParquetFolder, "write", racing)
    monkeypatch.setattr(storage.random, "uniform", lambda low, high: 0)
    ev = ce.Evaluation(partitions(spark, "ab", "ab"), label_col="label")
    ce.write_run(spark, ev, output=tmp_path, dataset="d")
    assert not losses
    assert ce.read_runs(spark, output=tmp_path).where("metric = 'n_rows'").first().value == 2


def test_a_location_that_only_sparks_readers_and_writers_may_reach(spark, tmp_path, monkeypatch):
    """As in Unity Catalog, where Hadoop's file system gets no credentials."""

    def refused(*_):
        raise PermissionError("No credentials")

    through = folders._through_hadoop
    monkeypatch.setattr(folders, "_through_hadoop", lambda s, path, _: through(s, path, refused))
    place = Place(spark, "local", tmp_path)
    options = place.options | place.source("rows", partitions(spark, "ab cd", "abc d"))
    run("evaluate", run_id="a", tables="per_class", **options)
    run("evaluate", run_id="a", input_where="id != 'c'", **options)
    assert sizes_of(place) == [3, None]
    assert staged_in(place) == set()
    assert list(tmp_path.glob("*/_clustereval*/**/*.parquet")) == []


def test_temporary_tables_that_cannot_be_removed_fail_no_run(spark, tmp_path, monkeypatch, capsys):
    def refused(*_):
        raise PermissionError("No right to delete")

    monkeypatch.setattr("spark_clustereval.spark.staging.remove_folder", refused)
    place = Place(spark, "local", tmp_path)
    rows = partitions(spark, "ab cd", "abc d")
    run("evaluate", run_id="a", tables="per_class", **place.options | place.source("rows", rows))
    assert sizes_of(place) == [4, 4]
    assert "could not be removed: No right to delete" in capsys.readouterr().err
    with ce.Evaluation(rows, label_col="label", staging=tmp_path / "staging") as ev:
        assert ev.per_class().count() == 2


@pytest.mark.runtime
@pytest.mark.smoke
def test_staging_takes_columns_of_any_name(spark, place):
    df = spark.sql(
        "SELECT 1Y AS `the id`, named_struct('a, b', array(named_struct('(c)', 2))) AS `x=y`, "
        "'t' AS c0"
    )
    staging = place.destination().staging(key_of_run("a"))
    staged = staging.put(df, "t")
    assert (staged.dtypes, staged.collect()) == (df.dtypes, df.collect())
    assert staging.get("t", "c2 string").first().c2 == "t"
    staging.clean_up()
    assert staging.tables() == set()
