"""Decisions and one_per, in the clusters, the curve and the suspects."""

import json
import math
import pickle
import re

import numpy as np
import pytest
from pyspark.sql import functions as F

import spark_clustereval as ce
from spark_clustereval.pairs import broken_components, rules, tasks
from tests.support.link_rules import Case, random_case, ruled_clusters, without_sources
from tests.support.oracles import assert_scores, item_bcubed

CASE = random_case(0)
# A chain that breaks its one rule from 0.6 down, where it has five records.
CHAIN = Case(
    dict.fromkeys(range(8)),
    [(record, record + 1, (9 - record) / 10) for record in range(7)],
    [(0, 4, False)],
)


def tables(spark, case, kind="long", partitions=2):
    def table(rows, schema):
        # Rows that travel in the plan start no Python worker for each scan.
        names = [field.split()[0] for field in re.sub("<.*?>", "", schema).split(",")]
        text = json.dumps([dict(zip(names, map(as_json, row), strict=True)) for row in rows])
        return spark.range(0, 1, 1, 1).select(
            F.inline(F.from_json(F.lit(text), f"array<struct<{schema}>>"))
        )

    def as_json(value):
        return dict(zip(("system", "n"), value, strict=True)) if type(value) is tuple else value

    ends = f"id_l {kind}, id_r {kind}"
    df = table(list(case.sources.items()), f"id {kind}, source string")
    return df, {
        "id_col": "id",
        "pairs": table(case.pairs, f"{ends}, score double").repartition(partitions),
        "decisions": table(case.decisions, f"{ends}, match boolean"),
    }


def clusters_in(df):
    return dict(df.select("id", "prediction").collect())


def assert_curve(curve, case, thresholds, sign=1):
    records = sorted(case.sources)
    for threshold in thresholds:
        by_record = ruled_clusters(case, sign * threshold)
        clusters = np.array([by_record[record] for record in records])
        expected = {
            "n_clusters": len(set(clusters)),
            "largest_cluster_size": np.bincount(clusters).max(),
        }
        if "bcubed_f1" in curve.scores[threshold]:
            precision, recall = item_bcubed(clusters, np.array(records) % 7)
            expected |= {"bcubed_precision": np.mean(precision), "bcubed_recall": np.mean(recall)}
        assert_scores(curve.scores[threshold], expected)


@pytest.mark.runtime
@pytest.mark.slow
def test_clusters_obey_both_rules(spark):
    df, given = tables(spark, CASE, partitions=5)
    found = ce.clusters_from_pairs(df, threshold=0.4, one_per="source", **given)
    assert clusters_in(found) == ruled_clusters(CASE, 0.4)


@pytest.mark.slow
def test_ties_go_by_text_ids_and_not_by_their_hashes(spark, monkeypatch):
    monkeypatch.setattr(broken_components, "_BROADCAST_KEYS", 0)
    case = CASE.renamed(lambda record: f"r{record}")._replace(decisions=[])
    df, given = tables(spark, case, "string", partitions=1)
    # Without scores, all links tie.
    given["pairs"] = given["pairs"].selectExpr("id_r AS id_l", "id_l AS id_r")
    tied = case._replace(pairs=[(left, right, 1) for left, right, _ in case.pairs])
    found = ce.clusters_from_pairs(df, one_per="source", **given)
    assert clusters_in(found) == ruled_clusters(tied, 1)


@pytest.mark.slow
def test_struct_ids_in_rounds_with_a_stored_sheets_answers(spark, monkeypatch, tmp_path):
    monkeypatch.setattr(tasks, "FOR_COMPONENTS", tasks.Capacity(100, 300))
    case = without_sources(CASE).renamed(lambda record: (f"s{record % 3}", record))
    df, given = tables(spark, case, "struct<system: string, n: int>", partitions=3)
    pairs = given["pairs"].selectExpr(
        "id_l.system AS a", "id_l.n AS b", "id_r.system AS c", "id_r.n AS d", "score"
    )
    found = ce.clusters_from_pairs(
        df.select("id.*"),
        id_col=["system", "n"],
        pairs=pairs,
        left_col=["a", "b"],
        right_col=["c", "d"],
        threshold=0.2,
        decisions=given["decisions"].select(
            F.to_json("id_l").alias("id_l"), F.to_json("id_r").alias("id_r"), "match"
        ),
        staging=tmp_path,
    )
    clusters = {(system, n): tuple(cluster) for system, n, cluster in found.collect()}
    assert clusters == ruled_clusters(case, 0.2)
    assert len({path.parent for path in tmp_path.rglob("*.parquet")}) == 1


@pytest.mark.slow
def test_each_threshold_of_the_curve_has_the_clusters_of_the_rules(spark):
    df, given = tables(spark, CASE)
    df = df.withColumn("label", F.col("id") % 7)
    curve = ce.threshold_curve(
        df, label_col="label", one_per="source", higher_is_closer=True, **given
    )
    assert {0.2, 0.4, 0.6, 0.8} <= set(curve.scores)
    assert max(curve.scores) == 0.8
    assert_curve(curve, CASE, curve.scores)
    assert pickle.loads(pickle.dumps(curve)).notes == curve.notes


@pytest.mark.slow
def test_a_curve_of_distances_in_groups_keeps_each_yes_at_any_threshold(spark, monkeypatch):
    monkeypatch.setattr(tasks, "FOR_MERGES", tasks.Capacity(100, 1000))
    case = without_sources(CASE)
    case = case._replace(pairs=[(left, right, -score) for left, right, score in case.pairs])
    df, given = tables(spark, without_sources(CASE))
    thresholds = [0.1, 0.4, 0.7]
    curve = ce.threshold_curve(df, thresholds=thresholds, higher_is_closer=False, **given)
    assert_curve(curve, case, thresholds, sign=-1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("capacity", "words"), [((7, 99), "8 records.*up to 7"), ((99, 6), "7 links.*up to 6")]
)
def test_a_broken_component_past_the_size_is_refused(spark, monkeypatch, capacity, words):
    monkeypatch.setattr(tasks, "FOR_RULES", tasks.Capacity(*capacity))
    df, given = tables(spark, CHAIN)
    with pytest.raises(ce.InputError, match=words):
        ce.clusters_from_pairs(df, threshold=0.3, **given)


@pytest.mark.slow
def test_the_curve_ends_at_the_loosest_threshold_that_fits(spark, monkeypatch):
    monkeypatch.setattr(tasks, "FOR_RULES", tasks.Capacity(5, 99))
    df, given = tables(spark, CHAIN)
    curve = ce.threshold_curve(df, thresholds=[0.3, 0.6], **given)
    assert_curve(curve, CHAIN, [0.6])
    assert math.isnan(curve.scores[0.3]["n_clusters"])
    assert any(note.startswith("The curve ends at the threshold 0.6.") for note in curve.notes)


@pytest.mark.slow
def test_answers_as_text_that_are_missing_or_of_a_record_that_is_gone(spark, monkeypatch):
    # A component that breaks no rule may have any size.
    monkeypatch.setattr(tasks, "FOR_RULES", tasks.Capacity(1, 1))
    df, given = tables(spark, CHAIN)
    answers = [("0", "7", "Yes"), ("0", "1", " "), ("1", "99", "no"), ("2", "98", None)]
    given["decisions"] = spark.createDataFrame(answers, "id_l string, id_r string, said string")
    given |= {"threshold": 0.8, "match_col": "said", "unpaired": "null"}
    with pytest.raises(ce.InputError, match=r"In decisions: .* 1 of the pairs.*missing_records"):
        ce.clusters_from_pairs(df, **given)
    found = clusters_in(ce.clusters_from_pairs(df, missing_records="drop", **given))
    assert found == dict.fromkeys(range(8)) | dict.fromkeys([0, 1, 2, 7], 0)


@pytest.mark.parametrize(
    ("decisions", "words"),
    [
        ([(1, 5, True), (5, 3, True), (3, 1, False)], "join 1 = 5 = 3, but 1 and 3 were judged no"),
        ([(0, 5, True), (5, 2, True)], "one_per.* 0 = 5 = 2, but 0 and 2 both have 'a' in column"),
    ],
)
def test_contradictions_are_refused_with_their_chain(spark, decisions, words):
    case = Case(CHAIN.sources | {0: "a", 2: "a"}, CHAIN.pairs, decisions)
    df, given = tables(spark, case)
    with pytest.raises(ce.InputError, match=words):
        ce.clusters_from_pairs(df, threshold=0.5, one_per="source", **given)


def test_too_many_decisions_are_refused(spark, monkeypatch):
    monkeypatch.setattr(rules, "MAX_DECISIONS", 3)
    df, given = tables(spark, CASE)
    with pytest.raises(ce.InputError, match="where the limit is 3"):
        ce.clusters_from_pairs(df, threshold=0.5, **given)


@pytest.mark.slow
def test_scoring_against_the_pairs_that_were_applied_is_refused(spark):
    df, given = tables(spark, CHAIN)
    rows = [("4", "0", False), ("1", "2", True)]
    judged = spark.createDataFrame(rows, "id_l string, id_r string, match boolean")
    with pytest.raises(ce.InputError, match="judged and decisions share 1 of their pairs"):
        ce.threshold_curve(df, judged=judged, **given)


@pytest.mark.slow
def test_suspects_and_weak_links_of_clusters_that_rules_made(spark):
    _, given = tables(spark, CHAIN)
    del given["decisions"]
    # Only a yes holds 7 in its cluster, and the link from 2 to 3 was skipped.
    rows = [(0, 0, "a"), (1, 0, "b"), (2, 0, None), (7, 0, None)]
    rows += [(3, 3, "a"), (4, 3, "a"), (5, 3, "a"), (6, 6, "a")]
    df = spark.createDataFrame(rows, "id long, prediction long, source string")
    suspects = ce.suspect_clusters(df, one_per="source", **given)
    assert suspects.select("cluster", "n_conflicts").collect() == [(3, 2), (0, 0)]
    links = ce.weak_links(df, threshold=0.5, **given).select("id_l", "id_r")
    assert sorted(links.collect()) == [(0, 1), (1, 2), (3, 4), (4, 5)]
