"""What each kind of destination takes and refuses, and how it bears its storage's failures."""

import shutil
import uuid
from types import SimpleNamespace

import pyspark
import pytest
from pyspark.errors import PySparkException

import spark_clustereval as ce
from spark_clustereval.inputs.keys import with_text_ids
from spark_clustereval.runs import writer
from spark_clustereval.runs.store import destinations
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
from tests.support.writing import sizes_of, write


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
