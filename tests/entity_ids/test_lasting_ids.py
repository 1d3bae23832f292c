"""The promises of assign_ids."""

import itertools

import numpy as np
import pandas as pd
import pytest
from pyspark.sql import functions as F

import spark_clustereval as ce
from spark_clustereval.entity_ids import registry as registries
from spark_clustereval.reporting.lasting_ids import of_assignment
from tests.support.id_oracle import IdOracle
from tests.support.oracles import table
from tests.support.plans import digits_of_estimate


def night(spark, clusters, registry=None, **options):
    """Return each record's id and the result. `clusters` is a text such as "ab c", or a dict."""
    if isinstance(clusters, str):
        clusters = {record: n for n, own in enumerate(clusters.split()) for record in own}
    df = spark.createDataFrame(pd.DataFrame(clusters.items(), columns=["id", "prediction"]))
    result = ce.assign_ids(df, id_col="id", registry=registry, **options)
    return {row.id: row.entity_id for row in result.rows.collect()}, result


def stored(spark, result):
    return spark.createDataFrame(result.registry.toPandas())


@pytest.mark.runtime
@pytest.mark.slow
def test_each_event_and_a_bad_night_that_leaves_no_trace(spark):
    first, result = night(spark, "abc de f gh")
    assert {row.event for row in result.events.collect()} == {"new"}
    bad, result = night(spark, "abcde g h z", stored(spark, result))
    events = {row.entity_id: (row.event, row.other_id) for row in result.events.collect()}
    assert events == {
        first["a"]: ("kept", None),
        first["d"]: ("merged_into", first["a"]),
        first["f"]: ("retired", None),
        first["g"]: ("kept", None),
        bad["h"]: ("split_from", first["g"]),
        bad["z"]: ("new", None),
    }
    assert result.scores["changed_id_share"] == 3 / 7
    listed = of_assignment(result).tables[0]
    opened = ["".join(row[0] for row in records.cells[1:]) for (records,) in listed.records]
    assert opened == ["abcde", "h"]
    again, result = night(spark, "gh f dex abc", stored(spark, result))
    assert again == first | {"x": first["d"]}
    assert (result.scores["n_revived_ids"], result.scores["n_registry_runs"]) == (2, 3)
    assert "2 revived" in ce.report(result)


@pytest.mark.slow
def test_records_that_come_back_under_another_id_count_as_changed(spark):
    _, first = night(spark, "a bc de")
    _, second = night(spark, "a", first.registry)
    _, third = night(spark, "a bcde", second.registry)
    # The merged cluster takes back the id of one of its parts.
    assert third.scores["changed_id_share"] == 2 / 5
    # Digits that doubled from night to night would soon take longer than the work.
    assert digits_of_estimate(third.registry) <= digits_of_estimate(second.registry) + 8


@pytest.mark.slow
def test_an_id_stays_with_its_longest_standing_record(spark):
    first, result = night(spark, "a")
    _, result = night(spark, "abc", result.registry)
    last, _ = night(spark, "a bc", result.registry)
    assert last["a"] == first["a"] != last["b"]


@pytest.mark.slow
def test_an_id_is_remembered_for_so_many_runs_and_a_rerun_is_none(spark, monkeypatch, tmp_path):
    monkeypatch.setattr(registries, "REMEMBERED_RUNS", 2)
    first, result = night(spark, "ab c")
    for _ in range(3):
        _, result = night(spark, "c d", result.registry)
    assert night(spark, "ab c", result.registry, staging=tmp_path)[0] == first
    assert len(list(tmp_path.glob("*/*"))) == 2
    _, result = night(spark, "c e", result.registry)
    assert night(spark, "ab c", result.registry)[0]["a"] != first["a"]


@pytest.mark.slow
def test_noise_types_and_bad_registries(spark):
    df = table(spark, [(1, -1), (2, -1), (3, 0)], "id int, prediction int")
    first = ce.assign_ids(df, id_col="id")
    assert first.rows.select("entity_id").distinct().count() == 3
    as_doubles = ce.assign_ids(
        df.withColumn("id", F.col("id") * 1.0), id_col="id", registry=first.registry
    )
    assert as_doubles.scores["n_kept_ids"] == 3
    refused = {
        "several runs": first.registry.union(first.registry),
        "0 rows": first.registry.limit(0),
        "lacks the column": first.rows,
        "later release": first.registry.withColumn("registry_version", F.lit(3)),
        "every entity would lose its id": first.registry.withColumn(
            "record", F.concat(F.lit("x"), "record")
        ),
    }
    for cause, registry in refused.items():
        with pytest.raises(ce.InputError, match=cause):
            ce.assign_ids(df, id_col="id", registry=registry)


@pytest.mark.slow
def test_thirty_nights(spark):
    rng, truth = np.random.default_rng(0), {record: record // 4 for record in range(160)}
    fresh, history, oracle, registry = itertools.count(1000), [], IdOracle(), None
    for number in range(30):
        if number not in (10, 11, 20, 21, 25):
            for record in rng.choice(list(truth), 4, replace=False):
                del truth[record]
            for _ in range(5):
                truth[next(fresh)] = int(rng.choice([*truth.values(), *[next(fresh)] * 40]))
            one, other, divided, new = *rng.choice(list(truth.values()), 3).tolist(), next(fresh)
            for record, cluster in truth.items():
                is_split = cluster == divided and rng.random() < 0.5
                truth[record] = one if cluster == other else new if is_split else cluster
        bad = {10: dict.fromkeys(truth, 0), 20: {record: record for record in truth if record % 5}}
        clusters = bad.get(number, truth)
        ids, result = night(spark, clusters, registry)
        # Ties are settled by the records' ids as text.
        as_text = {str(record): cluster for record, cluster in clusters.items()}
        expected = oracle.night(as_text, new_id=lambda records, ids=ids: ids[int(min(records))])
        assert {str(record): entity for record, entity in ids.items()} == expected
        if number in (11, 21):
            assert ids == history[1]
        if number == 15:
            renamed = {record: 9999 - cluster for record, cluster in reversed(clusters.items())}
            assert night(spark, renamed, registry.repartition(3))[0] == ids
        if number == 25:
            assert (ids, result.scores["n_registry_runs"]) == (history[0], 25)
        else:
            history.insert(0, ids)
        registry = stored(spark, result)
