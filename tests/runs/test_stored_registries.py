"""A run of lasting ids is stored only on top of the registry that it continues."""

from datetime import timedelta
from types import SimpleNamespace

import pytest

import spark_clustereval as ce
from spark_clustereval.runs import writer
from spark_clustereval.runs.store.attempts import Attempt
from spark_clustereval.runs.store.times import now
from tests.support.jobs import fails


@pytest.fixture(scope="module")
def nights(spark):
    """A first night, and two second nights that disagree."""

    def assigned(clusters, registry=None):
        rows = spark.range(0, 6, 1, 1).selectExpr("id", f"{clusters} AS prediction")
        return ce.assign_ids(rows, id_col="id", registry=registry)

    first = assigned("id DIV 2")
    second = assigned("id DIV 3", first.registry)
    other = assigned("id % 2", first.registry)
    return SimpleNamespace(
        first=first, second=second, other=other, third=assigned("id", other.registry)
    )


def stored_ids(spark, **place):
    return {row.run_id for row in ce.read_runs(spark, **place).collect()}


@pytest.mark.slow
def test_only_the_very_registry_is_continued(spark, nights, tmp_path, monkeypatch, capsys):
    place = {"output": tmp_path / "out", "dataset": "people"}
    ce.write_run(spark, nights.first, run_id="1", **place)
    with monkeypatch.context() as patch:
        patch.setattr(writer, "now", lambda: now() - timedelta(days=3))
        ce.write_run(spark, nights.second, run_id="2", older_than=timedelta(hours=1), **place)
    # It has seen as many runs as the stored one.
    with pytest.raises(ce.InputError, match="registry of run '2', but its ids continue another"):
        ce.write_run(spark, nights.third, run_id="3", **place)
    with pytest.raises(ce.InputError, match=r"read_registry\(..., run_id='2'\)"):
        ce.write_run(spark, nights.third, run_id="2", **place)
    before = ce.read_registry(spark, run_id="2", **place)
    assert set(before.collect()) == set(nights.first.registry.select(before.columns).collect())
    ce.write_run(spark, nights.other, run_id="2", **place)
    ce.write_run(spark, nights.first, run_id="1", **place)

    records = tmp_path / "records.csv"
    records.write_text("id,prediction\n0,0\n")
    backfill = {"input": records, "id_col": "id", "as_of": "2020-01-01", "older_than": 1}
    assert "Give a later --as-of" in fails(capsys, "assign_ids", **backfill, **place)
    assert stored_ids(spark, output=place["output"]) == {"1", "2"}

    spark.sparkContext.setJobGroup("read_registry", "")
    try:
        ce.read_registry(spark, **place)
    finally:
        spark.sparkContext.setLocalProperty("spark.jobGroup.id", None)
    assert 0 < len(spark.sparkContext.statusTracker().getJobIdsForGroup("read_registry")) <= 4


@pytest.mark.slow
@pytest.mark.runtime
def test_of_two_writers_the_one_that_claimed_first_is_stored(spark, nights, place, monkeypatch):
    options = {"dataset": "people", **place.keywords}
    ce.write_run(spark, nights.first, run_id="1", **options)
    commit = Attempt.commit

    def commit_after_a_rival(attempt, row):
        monkeypatch.setattr(Attempt, "commit", commit)
        with pytest.raises(ce.InputError, match=r"Run 'a', .* is also about to store"):
            ce.write_run(spark, nights.other, run_id="b", **options)
        commit(attempt, row)

    monkeypatch.setattr(Attempt, "commit", commit_after_a_rival)
    ce.write_run(spark, nights.second, run_id="a", **options)
    assert stored_ids(spark, **place.keywords) == {"1", "a"}
    assert place.destination().staging_names() == set()


@pytest.mark.slow
def test_a_registry_whose_run_was_replaced_gives_no_new_ids(spark, nights, place):
    options = {"dataset": "people", **place.keywords}
    ce.write_run(spark, nights.first, run_id="1", output_format=place.format, **options)
    registry = ce.read_registry(spark, **options)
    ce.write_run(spark, nights.first, run_id="1", output_format=place.format, **options)
    rows = spark.range(0, 6, 1, 1).selectExpr("id", "id DIV 3 AS prediction")
    with pytest.raises(ce.InputError, match="registry has 0 rows"):
        ce.assign_ids(rows, id_col="id", registry=registry)
