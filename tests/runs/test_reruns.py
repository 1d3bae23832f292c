"""Which run an id keeps when it is written again, or by two writers, or by one that fails."""

from contextlib import nullcontext
from datetime import datetime, timezone

import pytest
from pyspark.sql import functions as F

import spark_clustereval as ce
from spark_clustereval.definitions import FUNCTIONS
from spark_clustereval.runs import judging, writer
from spark_clustereval.runs.contents import RunContents
from spark_clustereval.runs.history import run_index
from spark_clustereval.runs.store import attempts
from spark_clustereval.runs.store.attempts import Attempt
from spark_clustereval.runs.store.in_folder import ParquetFolder
from tests.support.jobs import fails, run
from tests.support.oracles import partitions
from tests.support.places import Place
from tests.support.writing import once, sizes_of, write, writing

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
def test_runs_that_were_read_before_a_rerun_never_just_lack_its_id(spark, place, of_rows):
    write(place, of_rows[4])
    write(place, of_rows[4], run_id="b")
    sizes = ce.read_runs(spark, **place.keywords).where("metric = 'n_rows'")
    write(place, of_rows[3])
    if place.format == "parquet":
        for query in (sizes.collect, sizes.count, sizes.where("value > 0").collect):
            with pytest.raises(Exception, match="Call read_runs again"):
                query()
    else:
        assert sorted(row.run_id for row in sizes.collect()) == ["a", "b"]
    sizes = ce.read_runs(spark, **place.keywords).where("metric = 'n_rows'")
    assert sorted(sizes.select("run_id", "value").collect()) == [("a", 3), ("b", 4)]


def test_runs_that_were_read_outlast_the_removal_of_an_unfinished_attempt(spark, place, of_rows):
    write(place, of_rows[4])
    unfinished = Attempt(place.destination(), "a", datetime.now(timezone.utc))
    unfinished.open()
    unfinished.write_metrics(spark.sql("SELECT 'n_rows' AS metric, 9 AS value"))
    sizes = ce.read_runs(spark, **place.keywords).where("metric = 'n_rows'")
    unfinished.close()
    assert sizes.select("run_id", "value").collect() == [("a", 4)]
