"""What the pairs' scores mean: when they may be ignored, which way they point, and their types."""

from decimal import Decimal

import numpy as np
import pytest
from pyspark.sql import functions as F

import spark_clustereval as ce
from spark_clustereval.pairs.match_columns import other_fields, surveyed
from spark_clustereval.pairs.pair_scores import (
    PairScore,
    Spread,
    _names_a_distance,
    refuse_a_distance,
)


@pytest.fixture(scope="module")
def df(spark):
    return spark.range(0, 6, 1, 1).selectExpr("id", "id div 2 AS label", "0 AS prediction")


@pytest.fixture(scope="module")
def distances(spark):
    rows = "(0, 1, 0), (2, 3, 2), (4, 5, 1), (1, 2, 24), (3, 4, 30)"
    return spark.sql(f"VALUES {rows} AS t(id_l, id_r, score)")


def clusters(df, **options):
    found = ce.clusters_from_pairs(df, id_col="id", output_col="found", **options)
    return [row.found for row in sorted(found.collect())]


@pytest.mark.parametrize(
    "column", ["0.1 AS score", "0.1D AS p", "false AS ok", "'no' AS judged", "'24' AS gap"]
)
@pytest.mark.parametrize("function", [ce.clusters_from_pairs, ce.weak_links])
def test_scored_pairs_need_a_threshold(spark, df, function, column):
    pairs = spark.sql(f"SELECT 0 AS id_l, 1 AS id_r, {column}")
    with pytest.raises(
        ce.InputError, match=f"'{column.split()[-1]}'. Give threshold.*score_col=None"
    ):
        function(df, pairs=pairs, id_col="id")


@pytest.mark.slow
def test_pairs_that_all_match(spark, df):
    pairs = spark.sql("VALUES (0, 1, 0.1, 'Ann'), (4, 4, 0.2, 'Bo') AS t(id_l, id_r, p, who)")
    assert clusters(df, pairs=pairs, score_col=None) == [0, 0, 2, 3, 4, 5]
    assert clusters(df, pairs=pairs, score_col="p", threshold=0.2) == [0, 1, 2, 3, 4, 5]
    assert clusters(df, pairs=pairs.drop("p"), unpaired="null") == [0, 0, None, None, 4, None]
    assert ce.weak_links(df, pairs=pairs, id_col="id", score_col=None).count() == 1
    with pytest.raises(ce.InputError, match="no threshold applies"):
        clusters(df, pairs=pairs, score_col=None, threshold=0.5)


@pytest.mark.parametrize("function", [ce.clusters_from_pairs, ce.weak_links, ce.threshold_curve])
def test_no_pairs_at_all(df, distances, function):
    options = {"thresholds": [1]} if function is ce.threshold_curve else {"threshold": 1}
    with pytest.raises(ce.InputError, match="pairs is empty"):
        function(
            df.drop("prediction") if function is ce.clusters_from_pairs else df,
            pairs=distances.limit(0),
            id_col="id",
            **options,
        )


@pytest.mark.parametrize("kind", ["float", "decimal(30, 25)"])
@pytest.mark.slow
def test_a_score_links_at_the_threshold_that_it_is_written_as(spark, df, kind):
    pairs = spark.sql("VALUES (0, 1, 0.7), (2, 3, 0.8), (4, 5, 0.9) AS t(id_l, id_r, score)")
    given = {"pairs": pairs.withColumn("score", F.col("score").cast(kind)), "id_col": "id"}
    for options in ({"thresholds": [0.7, np.float32(0.8), Decimal("0.9")]}, {}):
        curve = ce.threshold_curve(df, **given, **options)
        expected = {0.7: 3, 0.8: 4, 0.9: 5}
        if not options:
            expected |= {n / 100: 4 if n <= 80 else 5 for n in range(71, 90)}
        assert {t: at["n_clusters"] for t, at in curve.scores.items()} == expected
    found = ce.weak_links(df, threshold=0.8, higher_is_closer=False, **given)
    assert [row.score for row in found.collect()] == [0.8, 0.7]


@pytest.mark.parametrize("higher", [True, False])
def test_32_bit_scores_link_as_their_text_would(higher):
    score, sign = PairScore(None, higher, True), 1 if higher else -1
    written = np.arange(-100, 101) / 100
    stored = written.astype(np.float32).astype(float)
    for threshold, widened in zip(written.tolist(), stored.tolist(), strict=True):
        expected = list(sign * written >= sign * threshold)
        assert list(sign * stored >= score.cutoff(threshold)) == expected
        assert list(sign * stored >= score.cutoff(widened)) == expected
        assert score.threshold(sign * widened) == threshold
    assert score.cutoff(1e-60) != 0


def test_names_of_distances():
    distances = ["hamming_distance", "distCol", "EuclideanDistance", "levenshtein", "l2_dist"]
    others = ["score", "district_match", "levenshtein_ratio", "hammingSimilarity", "match_weight"]
    assert [name for name in distances + others if _names_a_distance(name)] == distances


def test_a_score_that_is_named_as_a_distance(df, distances):
    named = {
        "pairs": distances.toDF("id_l", "id_r", "hamming_distance"),
        "score_col": "hamming_distance",
    }
    with pytest.raises(ce.InputError, match=r"named as a distance.*higher_is_closer=False"):
        clusters(df, threshold=2, **named)
    assert clusters(df, threshold=2, higher_is_closer=False, **named) == [0, 0, 2, 2, 4, 4]
    assert clusters(df, threshold=24, higher_is_closer=True, **named) == [0, 1, 1, 3, 3, 5]


@pytest.mark.slow
def test_a_score_that_the_labels_show_to_be_a_distance(df, distances):
    given = {"pairs": distances, "id_col": "id", "label_col": "label"}
    with pytest.raises(ce.InputError, match="averages 1 over the 3 pairs of one class, and 27"):
        ce.threshold_curve(df, **given)
    with pytest.raises(ce.InputError, match="looks like a distance"):
        ce.weak_links(df, threshold=24, **given)
    curve = ce.threshold_curve(df, higher_is_closer=False, **given)
    assert {t: at["n_clusters"] for t, at in curve.scores.items()} == {
        0: 5,
        1: 4,
        **dict.fromkeys([2, 5, 10, 15, 20], 3),
        24: 2,
        25: 2,
        30: 1,
    }
    assert (curve.best(), curve.scores[2]["bcubed_f1"]) == (2, 1)
    assert (repr(curve.best("bcubed_precision")), curve.best("pairwise_recall")) == ("0.0", 2)
    assert "at most the threshold" in ce.report(curve)
    assert ce.threshold_curve(df, higher_is_closer=False, thresholds=[1, 5, 9], **given).best() == 5
    assert ce.threshold_curve(df, higher_is_closer=True, thresholds=[30], **given).best() == 30


def test_a_distance_with_groups_and_a_giant(spark):
    df = spark.range(101).selectExpr("id", "id div 100 AS block")
    pairs = spark.range(100).selectExpr(
        "id AS id_l", "id + 1 AS id_r", "IF(id = 99, 9, IF(id % 2 = 0, 1, 4)) AS score"
    )
    given = {"pairs": pairs, "id_col": "id", "component_col": "block", "higher_is_closer": False}
    curve = ce.threshold_curve(df, **given)
    assert "forms above 3: at 4 the largest has grown from 2 items to 100" in curve.notes[0]
    # A pair that leaves its group counts like any other.
    assert curve.scores[9]["n_clusters"] == 1


@pytest.mark.parametrize("pairs", [5, 30, 1000])
def test_a_useless_score_is_seldom_taken_for_a_distance_and_a_clear_one_is(pairs):
    def refused(true, false):
        spreads = (Spread(len(x), x.sum(), x @ x, x.min(), x.max()) for x in (true, false))
        try:
            refuse_a_distance("score", *spreads)
        except ce.InputError:
            return True
        return False

    draws = np.random.default_rng(0).normal(size=(300, 2, pairs))
    assert np.mean([refused(true, false) for true, false in draws]) < 0.02
    assert np.mean([refused(true, false + 5) for true, false in draws]) > 0.97


def test_which_columns_hold_verdicts(spark):
    doubting = {
        "clerical": "1.0, 0.0",
        "probability": "'0,93', '1'",
        "flag": "true, false",
        "unjudged": "'Yes', NULL",
        "unsure": "'match', 'unsure'",
        "words": "'Match', 'non-match'",
    }
    others = {"all": "1D, 1D", "who": "'Ann', 'n'", "year": "2020, 1", "empty": "'', NULL"}
    columns = (f"array({values})[id] AS `{name}`" for name, values in (doubting | others).items())
    pairs = spark.range(2).selectExpr("id", *columns)
    found = surveyed(pairs, other_fields(pairs, ["ID"]))
    assert [column.name for column in found if column.doubts] == list(doubting)


@pytest.mark.parametrize("answers", [["yes", "no", "no?"], ["duplicate", "distinct", "duplicate"]])
def test_verdicts_in_other_words_or_with_a_remark(spark, answers):
    pairs = spark.createDataFrame(
        [(i, i + 1, a) for i, a in enumerate(answers)], "id_l long, id_r long, said string"
    )
    with pytest.raises(ce.InputError, match="a verdict in 'said'"):
        ce.clusters_from_pairs(spark.range(4), pairs=pairs, id_col="id")


@pytest.mark.parametrize("name", ["sqeuclidean", "l2", "cityblock", "editdist"])
def test_further_names_of_distances(spark, name):
    pairs = spark.sql(f"SELECT 0L AS id_l, 1L AS id_r, 0.1D AS {name}")
    with pytest.raises(ce.InputError, match="is named as a distance"):
        ce.clusters_from_pairs(
            spark.range(2), pairs=pairs, id_col="id", score_col=name, threshold=1
        )
