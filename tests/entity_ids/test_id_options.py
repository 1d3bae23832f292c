"""Existing ids, namespaces, forgetting, the registry's format, and what a call costs."""

import hashlib
import itertools
import json

import pandas as pd
import pytest
from pyspark.sql import functions as F

import spark_clustereval as ce
from spark_clustereval.entity_ids.registry import fingerprint
from spark_clustereval.spark.lineage import Lineage
from tests.support.id_oracle import clusters_in
from tests.support.jobs import fails, metric_values, run
from tests.support.oracles import table

FORMAT_1 = (
    "record string, entity_id string, runs bigint, born bigint, run bigint, registry_version int"
)


def rows_of(spark, text):
    return table(spark, list(clusters_in(text).items()), "id string, prediction int")


def ids_of(result):
    return {row.id: row.entity_id for row in result.rows.collect()}


def released_id(run, record):
    return "e" + hashlib.sha256(f"{run} {record}".encode()).hexdigest()[:24]


@pytest.fixture(scope="module")
def first(spark):
    return ce.assign_ids(rows_of(spark, "a b | c"), id_col="id", namespace="it's")


@pytest.mark.slow
def test_a_registry_of_format_1_goes_on_and_is_the_parent(spark):
    old = table(spark, [("a", "A", 3, 1, 2, 1), ("b", "A", 1, 1, 2, 1)], FORMAT_1)
    result = ce.assign_ids(rows_of(spark, "a b | c"), id_col="id", registry=old)
    assert ids_of(result) == {"a": "A", "b": "A", "c": released_id(3, "c")}
    nulls = dict.fromkeys(["namespace", "parent"], F.lit(None).cast("string"))
    migrated = old.withColumns(nulls | {"registry_version": F.lit(2)}).orderBy(F.desc("record"))
    assert result.options.parent == fingerprint(old) == fingerprint(migrated)
    stored = {
        (row.registry_version, row.namespace, row.parent) for row in result.registry.collect()
    }
    assert stored == {(2, None, result.options.parent)}
    swapped = old.withColumn("runs", 4 - F.col("runs"))
    assert result.options.parent != fingerprint(swapped)


@pytest.mark.slow
def test_a_namespace_enters_new_ids_and_stays_with_its_registry(spark, first):
    df = rows_of(spark, "a b | c | d")
    second = ce.assign_ids(df, id_col="id", registry=first.registry)
    assert {row.namespace for row in second.registry.collect()} == {"it's"}
    other = ce.assign_ids(df, id_col="id", namespace="other")
    plain = {released_id(1, "a"), released_id(1, "c"), released_id(2, "d")}
    assert len({*ids_of(second).values(), *ids_of(other).values(), *plain}) == 9
    assert {row.parent for row in first.registry.collect()} == {None}
    with pytest.raises(ce.InputError, match="a registry keeps its namespace"):
        ce.assign_ids(df, id_col="id", registry=first.registry, namespace="other")


@pytest.mark.slow
def test_plain_gates_pass_a_first_night_and_one_without_arrivals(spark, first):
    gates = "missing_record_share <= 0, arrival_link_share >= 0.6, largest_cluster_size <= 2"
    assert first.scores["arrival_link_share"] == 2 / 3
    assert len(first.scores.check(gates)) == 3
    forget = table(spark, [("c",), ("c",), ("unknown",)], "any_name string")
    result = ce.assign_ids(
        rows_of(spark, "a b"), id_col="id", registry=first.registry, forget=forget
    )
    assert len(result.scores.check(gates + ", n_retired_ids <= 0")) == 4
    assert "forgot 1" in result.scores.note("missing_record_share")
    assert {row.record for row in result.registry.collect()} == {"a", "b"}
    assert [row.event for row in result.events.collect()] == ["kept"]


@pytest.mark.slow
@pytest.mark.runtime
def test_existing_ids_are_adopted_once_and_a_wrong_merge_of_them_is_repaired(spark):
    rows = [(1, 0, 7.0), (2, 0, 7.0), (3, 0, 8.0), (4, 1, 7.0), (5, 2, None), (6, 3, float("nan"))]
    df = table(spark, rows, "id int, prediction int, old double")
    result = ce.assign_ids(df, id_col="id", existing_id_col="old")
    ids = ids_of(result)
    assert [ids[record] for record in (1, 2, 3)] == ["7"] * 3
    assert len(set(ids.values()) - {"7", "8"}) == 3
    assert (result.scores["changed_id_share"], result.scores["n_registry_runs"]) == (0.5, 1)
    repaired = df.withColumns({"prediction": F.expr("IF(id = 3, 9, prediction)"), "old": F.lit(1)})
    later = ce.assign_ids(repaired, id_col="id", registry=result.registry, existing_id_col="old")
    assert ids_of(later) == ids | {3: "8"}


@pytest.mark.slow
def test_a_new_id_never_equals_one_that_was_adopted_from_another_registry(spark):
    taken = [released_id(1, "a"), released_id(2, "d")]
    rows = [("a", 0, " "), ("b", 1, taken[0]), ("c", 2, taken[1])]
    df = table(spark, rows, "id string, prediction int, old string")
    adopted = ce.assign_ids(df, id_col="id", existing_id_col="old")
    ids = ids_of(ce.assign_ids(rows_of(spark, "a|b|c|d"), id_col="id", registry=adopted.registry))
    assert [ids["b"], ids["c"]] == taken
    assert len(set(ids.values()) - {" "}) == 4


@pytest.mark.slow
def test_options_that_cannot_be_met_are_refused(spark, first):
    df = rows_of(spark, "a b | c").selectExpr("*", "'N/A' AS gap", "'' AS blank", "true AS flag")
    refused = {
        "not blank": {"namespace": " "},
        "text or numbers": {"existing_id_col": "flag"},
        "holds 'N/A'": {"existing_id_col": "gap"},
        "blank in every row": {"existing_id_col": "blank"},
        "only in a registry's first run": {"existing_id_col": "id", "registry": first.registry},
        "lacks the column 'id'": {"forget": df.drop("id")},
        "id of 1 row of the input": {"forget": df.where("id = 'c'")},
        "id is null in 3 rows": {"forget": df.selectExpr("string(NULL)")},
    }
    for cause, options in refused.items():
        with pytest.raises(ce.InputError, match=cause):
            ce.assign_ids(df, id_col="id", **options)
    with pytest.raises(ce.InputError, match="repeats 1 of its ids"):
        ce.assign_ids(df, id_col="flag")


@pytest.mark.slow
@pytest.mark.runtime
@pytest.mark.parametrize("steady_reads", [1, 2])
def test_an_input_that_differs_on_each_read_is_refused(spark, tmp_path, steady_reads):
    reads = tmp_path / "reads"
    reads.touch()

    def read(batches):
        reads.write_text(reads.read_text() + "x")
        is_steady = len(reads.read_text()) <= steady_reads
        for batch in batches:
            yield batch.assign(prediction=0 if is_steady else batch.id)

    df = spark.range(0, 3, 1, 1).mapInPandas(read, "id long, prediction long")
    staging = tmp_path / "staging"
    if steady_reads == 1:
        with pytest.raises(ce.InputError, match="each time it is read"):
            ce.assign_ids(df, id_col="id", staging=staging)
    else:
        result = ce.assign_ids(df, id_col="id", staging=staging)
        with pytest.raises(Exception, match="each time it is read"):
            result.rows.collect()


def test_a_table_that_is_lost_for_good_is_explained():
    attempts = itertools.count()

    def work():
        next(attempts)
        raise RuntimeError("Checkpoint block rdd_1_0 not found!")

    with pytest.raises(ce.InputError, match="compute it again"):
        Lineage(None, None).surviving_executors(work)
    assert next(attempts) == 3


@pytest.mark.slow
def test_a_job_adopts_and_forgets_and_the_next_night_takes_few_spark_jobs(spark, tmp_path, capsys):
    output = tmp_path / "out"
    options = {
        "input": tmp_path / "rows.csv",
        "id_col": "id",
        "output": output,
        "dataset": "people",
    }
    rows = pd.DataFrame({"id": ["secret", "x", "y"], "old": ["007", "007", None]})
    # A matcher names a cluster after one of its records.
    rows["prediction"] = ["secret", "secret", "y"]
    rows.to_csv(options["input"], index=False)
    # On most nights nobody is to be forgotten.
    (tmp_path / "erased.csv").write_text("key\n")
    forget = {"forget": tmp_path / "erased.csv", "forget_id_col": "key"}
    run("assign_ids", run_id=1, new_baseline=True, existing_id_col="old", **forget, **options)
    rows[1:].to_csv(options["input"], index=False)
    (tmp_path / "erased.csv").write_text("key\nsecret\ny\n")
    assert "--forget lists the id of 1 row" in fails(capsys, "assign_ids", **forget, **options)
    assert "--forget-id-col" in fails(capsys, "assign_ids", forget=forget["forget"], **options)
    assert "needs --forget" in fails(capsys, "assign_ids", forget_version=1, **options)
    run("assign_ids", run_id=2, forget_where="key = 'secret'", **forget, **options)
    assert "same --forget again" in fails(capsys, "assign_ids", run_id=2, **options)
    assert metric_values(spark, output, "run_id = '2'")["missing_record_share"] == 0
    for name in ("runs", "metrics", "entity_ids", "id_events", "id_registry"):
        stored = spark.read.parquet(str(output / name)).where("run_id = '2'").collect()
        assert stored
        assert "secret" not in json.dumps(stored, default=str)

    context = spark.sparkContext
    assert spark.conf.get("spark.sql.adaptive.enabled") == "true"
    df = rows_of(spark, "x z | w")
    # The most jobs run if each join first shuffles both sides, and then broadcasts one after all.
    spark.conf.set("spark.sql.autoBroadcastJoinThreshold", "-1")
    spark.conf.set("spark.sql.adaptive.autoBroadcastJoinThreshold", "10m")
    context.setJobGroup("a night", "")
    try:
        registry = ce.read_registry(spark, output=output, dataset="people")
        erased = table(spark, [("y",)], "id string")
        result = ce.assign_ids(df, id_col="id", registry=registry, forget=erased)
    finally:
        context.setLocalProperty("spark.jobGroup.id", None)
        spark.conf.unset("spark.sql.autoBroadcastJoinThreshold")
        spark.conf.unset("spark.sql.adaptive.autoBroadcastJoinThreshold")
    jobs = len(context.statusTracker().getJobIdsForGroup("a night"))
    assert 0 < jobs <= 30
    assert (ids_of(result)["z"], result.options.namespace) == ("007", "people")
