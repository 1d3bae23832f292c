"""Reruns, ownership and gates, in every kind of destination that the runtime has."""

import shutil
import uuid
from contextlib import nullcontext
from datetime import datetime, timezone
from types import SimpleNamespace

import pyspark
import pytest
from pyspark.errors import PySparkException
from pyspark.sql import functions as F

import spark_clustereval as ce
from spark_clustereval.definitions import FUNCTIONS
from spark_clustereval.inputs.keys import with_text_ids
from spark_clustereval.runs import judging, writer
from spark_clustereval.runs.contents import RunContents
from spark_clustereval.runs.history import run_index
from spark_clustereval.runs.store import attempts, destinations
from spark_clustereval.runs.store.attempts import Attempt
from spark_clustereval.runs.store.destinations import without_collations
from spark_clustereval.runs.store.in_folder import DeltaFolder, ParquetFolder
from spark_clustereval.runs.store.keys import new_key
from spark_clustereval.runs.store.opening import require_safe_commits
from spark_clustereval.runs.store.tables import all_columns_of
from spark_clustereval.spark import folders
from tests.support.jobs import fails, run
from tests.support.oracles import partitions
from tests.support.places import Place

ODD_ID = '../it\'s `a` "run"/007'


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
    assert ce.read_runs(spark, **place.keywords).where("metric = 'purity'").count() == 2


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
    assert place.leftovers() == set()


def test_a_run_without_an_id_that_fails_leaves_no_rows(spark, place, monkeypatch):
    options = place.options | place.source("rows", partitions(spark, "ab cd", "abc d"))
    broken = spark.sql("SELECT string(raise_error('no luck')) AS label")
    monkeypatch.setitem(FUNCTIONS, "per_class", lambda *_: broken)
    with pytest.raises(Exception, match="no luck"):
        run("evaluate", tables="per_cluster,per_class", **options)
    assert [place.read(table).count() for table in ("metrics", "per_cluster", "runs")] == [0] * 3


@pytest.fixture(scope="module")
def of_rows(spark):
    """Evaluations of three and of four rows, whose scores and cells are computed."""
    rows = partitions(spark, "ab cd", "abc d")
    evaluations = {3: ce.Evaluation(rows.where("id != 'c'"), label_col="label")}
    evaluations[4] = ce.Evaluation(rows, label_col="label")
    for evaluation in evaluations.values():
        evaluation.scores()
    return evaluations


def write(place, evaluation, **options):
    options = {"run_id": "a", "tables": "per_class", "output_format": place.format} | options
    return ce.write_run(place.spark, evaluation, dataset="d", **place.keywords, **options)


@pytest.mark.runtime
@pytest.mark.parametrize(("older_than", "size"), [(24, 3), (0, 4)])
def test_a_repair_during_a_rerun_loses_no_run(spark, place, of_rows, monkeypatch, older_than, size):
    write(place, of_rows[4])

    def repair():
        ce.repair_runs(spark, older_than=older_than, **place.keywords)

    once(monkeypatch, Attempt, "write", repair, writing("per_class"))
    with nullcontext() if older_than else pytest.raises(ce.InputError, match="longer older_than"):
        write(place, of_rows[3])
    assert sizes_of(place) == [size, size]
    assert place.leftovers() == set()


@pytest.mark.runtime
def test_a_rerun_counts_though_its_clock_is_behind(spark, place, of_rows, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(writer, "now", lambda: datetime(2100, 1, 1, tzinfo=timezone.utc))
        write(place, of_rows[4])
    write(place, of_rows[3])
    assert sizes_of(place) == [3, 3]


def test_a_writer_that_is_overtaken_does_not_succeed(spark, place, of_rows, monkeypatch):
    once(monkeypatch, Attempt, "write", lambda: write(place, of_rows[3]), writing("per_class"))
    with pytest.raises(ce.InputError, match="Another job stored run 'a'"):
        write(place, of_rows[4], gates="purity >= 0.9")
    assert sizes_of(place) == [3, 3]
    assert [row.status for row in place.read("runs").collect()] == ["succeeded"]
    assert place.leftovers() == set()


def test_a_baseline_that_is_replaced_while_it_is_read_is_not_skipped(
    spark, tmp_path, of_rows, monkeypatch
):
    place = Place(spark, "local", tmp_path)
    for run_id in ("older", "a"):
        write(place, of_rows[4], run_id=run_id, tables=None)
    once(monkeypatch, judging, "gated_values", lambda: write(place, of_rows[3], tables=None))
    (verdict,) = write(place, of_rows[4], run_id="new", gates="n_rows rise <= 9").verdicts
    assert (verdict.previous_run_id, verdict.previous_value) == ("a", 3)


def test_repair_removes_nothing_where_runs_is_lost_or_damaged(spark, tmp_path, of_rows):
    place = Place(spark, "local", tmp_path)
    write(place, of_rows[4])
    (file,) = tmp_path.glob("*/runs/*/*.parquet")
    file.write_bytes(b"unreadable")
    spark.sql("SET spark.sql.files.ignoreCorruptFiles=true")
    try:
        with pytest.raises(ce.InputError, match="Cannot repair"):
            ce.repair_runs(spark, older_than=0, **place.keywords)
    finally:
        spark.sql("RESET spark.sql.files.ignoreCorruptFiles")
    shutil.rmtree(file.parents[1])
    with pytest.raises(ce.InputError, match="holds no tables"):
        ce.repair_runs(spark, older_than=0, **place.keywords)
    assert place.read("per_class").count() == 2


def test_a_gated_run_of_computed_scores_takes_few_jobs(spark, tmp_path, of_rows, monkeypatch):
    place = Place(spark, "local", tmp_path)
    monkeypatch.setattr(run_index, "MAX_UNINDEXED", 3)
    for run_id in "wxyz":
        write(place, of_rows[4], run_id=run_id, gates="purity >= 0")
    monkeypatch.undo()
    assert not place.read("run_index").isEmpty()

    def jobs(call):
        group = uuid.uuid4().hex
        spark.sparkContext.setJobGroup(group, "")
        call()
        spark.sparkContext.setLocalProperty("spark.jobGroup.id", None)
        spark.sparkContext._jsc.sc().listenerBus().waitUntilEmpty()
        return len(spark.sparkContext.statusTracker().getJobIdsForGroup(group))

    def of_run(run_id, tables=None):
        gates = ["purity >= 0.5", "purity drop <= 0.1"]
        return jobs(lambda: write(place, of_rows[4], run_id=run_id, tables=tables, gates=gates))

    without_id, with_id, rerun = of_run(None), of_run("a"), of_run("a")
    assert 0 < max(without_id, with_id, rerun) <= 10
    of_table = jobs(lambda: of_rows[4].per_class().write.parquet(str(tmp_path / "alone")))
    assert of_run("b", "per_class") <= with_id + of_table


@pytest.mark.runtime
@pytest.mark.skipif(pyspark.__version__ < "4", reason="needs collations")
@pytest.mark.parametrize("place", ["catalog"], indirect=True)
def test_tables_with_a_default_collation_are_ours(spark, runtime, place, of_rows):
    if runtime == "delta":
        pytest.skip("open-source Delta cannot create a column with a collation")
    # A schema's default collation gives every new column of text this type.
    for table in ("runs", "metrics"):
        types = all_columns_of(table).items()
        columns = ", ".join(f"`{name}` {kind}" for name, kind in types if name != "run_key")
        columns = columns.replace(" string", " string COLLATE UTF8_LCASE")
        layout = f"USING {place.format} PARTITIONED BY (run_key)"
        spark.sql(f"CREATE TABLE {place.name}.{table} ({columns}, run_key string) {layout}")
    write(place, of_rows[4], run_id="a", tables=None)
    written = write(place, of_rows[3], run_id="A", tables=None, gates="n_rows drop <= 1")
    assert written.verdicts[0].previous_run_id == "a"
    assert ce.read_runs(spark, **place.keywords).where("metric = 'n_rows'").count() == 2


@pytest.mark.runtime
@pytest.mark.smoke
def test_having_no_column_to_convert_is_no_error(spark):
    # Connect refuses `withColumns({})`, and every read of a Delta table takes the first step.
    for convert in (without_collations, with_text_ids):
        assert convert(spark.range(2)).collect() == [(0,), (1,)]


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
    once(
        monkeypatch, Attempt, "write_metrics", lambda: run("evaluate", **options | {"dataset": "e"})
    )
    assert "the dataset 'e'" in fails(capsys, "evaluate", **options)
    assert {row.dataset for row in place.finished("metrics", "a").collect()} == {"e"}
    assert place.leftovers() == set()


def test_an_id_that_another_dataset_takes_during_the_commit_stays_with_it(
    spark, tmp_path, of_rows, monkeypatch
):
    place = Place(spark, "local", tmp_path)
    ours, rivals = [], []

    def commit_of_a_rival():
        # It began first, so its attempt sorts below the one that is about to commit.
        rival = Attempt(place.destination(), "a", datetime(2000, 1, 1, tzinfo=timezone.utc))
        rival.write("metrics", spark.sql("SELECT 'n_rows' AS metric, 9 AS value"))
        rival.write("runs", spark.sql("SELECT 'evaluate' AS job, 'e' AS dataset"))
        rivals.append(rival.key)

    def is_commit(attempt, table, _):
        ours.append(table)
        return table == "runs" and "metrics" in ours

    once(monkeypatch, Attempt, "write", commit_of_a_rival, is_commit)
    with pytest.raises(ce.InputError, match="Another job or dataset took the id 'a'"):
        write(place, of_rows[4])
    assert [row.run_key for row in place.read("runs").collect()] == rivals
    assert place.leftovers() == set()


def test_a_run_that_is_replaced_between_listing_and_reading_is_found(
    spark, tmp_path, of_rows, monkeypatch
):
    place = Place(spark, "local", tmp_path)
    write(place, of_rows[4], tables=None)
    once(monkeypatch, ParquetFolder, "rows_of", lambda: write(place, of_rows[3], tables=None))
    (found,) = run_index.RunIndex(place.destination(), F.lit(True)).runs()
    assert found.key == place.read("runs").first().run_key


def test_a_replaced_attempt_that_is_left_behind_is_in_no_history(
    spark, tmp_path, of_rows, monkeypatch
):
    place = Place(spark, "local", tmp_path)
    write(place, of_rows[4], tables=None)
    monkeypatch.setattr(attempts, "remove_attempts", lambda *_: None)
    write(place, of_rows[3], tables=None, trial=True)
    assert place.read("runs").count() == 2
    no_trial = ~F.get_json_object("options", "$.trial").eqNullSafe("true")
    assert run_index.RunIndex(place.destination(), no_trial).runs() == []


@pytest.mark.runtime
@pytest.mark.smoke
def test_of_several_keys_those_without_rows_are_passed_over(spark, folder):
    destination = ParquetFolder(spark, folder, "parquet")
    tries = [Attempt(destination, run_id, writer.now()) for run_id in "abcd"]
    for attempt in tries[:3]:
        attempt.write("metrics", spark.sql("SELECT 'n_rows' AS metric"))
    keys = [attempt.key for attempt in tries]
    for asked, run_ids in ((keys[1:], ["b", "c"]), ([keys[3], new_key("e")], [])):
        rows = destination.rows_of("metrics", asked).collect()
        assert sorted(row.run_id for row in rows) == run_ids


def test_delta_on_s3_needs_one_writer_or_a_log_store(monkeypatch):
    def check(single_writer=False, place="s3a://bucket/out", format="delta", store=None):
        settings = {"spark.delta.logStore.s3a.impl": store}
        conf = SimpleNamespace(get=settings.get, isModifiable=lambda _: False)
        session = SimpleNamespace(conf=conf)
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
    monkeypatch.setattr("spark_clustereval.runs.store.opening._S3", ("file",))
    assert "--single-writer" in fails(capsys, "evaluate", **options)
    run("evaluate", single_writer=True, **options)
    assert place.read("runs").count() == 1
    output = {key: options[key] for key in place.output}
    assert "--single-writer" in fails(capsys, "repair", **output)
    run("repair", single_writer=True, **output)


def test_a_commit_that_loses_a_race_is_tried_again(spark, tmp_path, monkeypatch):
    write, losses = (
        ParquetFolder._write,
        ["org.apache.iceberg.exceptions.CommitFailedException"] * 2,
    )

    def racing(destination, table, *arguments):
        if table == "metrics" and losses:
            raise PySparkException(f"({losses.pop()}) Requirement failed: branch main has changed")
        write(destination, table, *arguments)

    monkeypatch.setattr(ParquetFolder, "_write", racing)
    monkeypatch.setattr(destinations.random, "uniform", lambda low, high: 0)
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
    assert place.leftovers() == set()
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
    staging = place.destination().staging(new_key("a"))
    staged = staging.put(df, "t")
    assert (staged.dtypes, staged.collect()) == (df.dtypes, df.collect())
    assert staging.get("t", "c2 string").first().c2 == "t"
    staging.clean_up()
    assert staging.tables() == set()
