"""`keep_runs` removes the large tables of old runs, and nothing that is still needed."""

import pytest
from pyspark.sql import functions as F

import spark_clustereval as ce
from tests.support.oracles import partitions


def holders(spark, output, table):
    return {row.run_id for row in spark.read.parquet(str(output / table)).collect()}


def test_only_good_runs_count_and_other_datasets_are_untouched(spark, tmp_path):
    ev = ce.Evaluation(partitions(spark, "ab cd", "abc d"), label_col="label")
    ev.scores()

    def write(run_id, dataset="d", **options):
        options |= {"run_id": run_id, "dataset": dataset, "tables": "per_class"}
        ce.write_run(spark, ev, output=tmp_path, **options)

    write("other", dataset="e")
    write("first")
    write("second")
    with pytest.raises(ce.GatesFailed):
        write("failed", gates="purity >= 1", keep_runs=2)
    assert holders(spark, tmp_path, "per_class") == {"other", "first", "second", "failed"}
    write("third", keep_runs=2)
    write("backfill", keep_runs=2, as_of="2020-01-01")
    kept = {"other", "second", "failed", "third", "backfill"}
    assert holders(spark, tmp_path, "per_class") == kept
    assert {row.run_id for row in ce.read_runs(spark, output=tmp_path).collect()} == {
        "first",
        *kept,
    }
    with pytest.raises(ce.InputError, match="keep_runs"):
        write("none", keep_runs=0)


def test_the_registry_that_a_rerun_needs_is_kept(spark, tmp_path):
    rows = partitions(spark, "ab cd", "ab cd")
    place = {"output": tmp_path, "dataset": "d"}
    registry = None
    for night in ("1", "2"):
        result = ce.assign_ids(rows, id_col="id", registry=registry)
        ce.write_run(spark, result, run_id=night, keep_runs=1, **place)
        registry = ce.read_registry(spark, **place)
    assert holders(spark, tmp_path, "entity_ids") == {"2"}
    assert ce.read_registry(spark, run_id="2", **place).count() == 4


def test_a_review_is_kept_until_it_has_all_its_answers(spark, tmp_path):
    rows = spark.range(30).selectExpr("id", "id % 5 AS prediction")
    waiting, answered = (ce.sample_for_review(rows, id_col="id", size=20, seed=n) for n in (1, 2))
    answers = ce.estimate_from_review(answered.withColumn("match", F.lit(True)))
    results = {"waiting": waiting, "drawn": answered, "answers": answers}
    for run_id, result in results.items():
        ce.write_run(spark, result, output=tmp_path, dataset="d", run_id=run_id, keep_runs=1)
    assert holders(spark, tmp_path, "review_pairs") == {"waiting", "answers"}
