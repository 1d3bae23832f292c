"""Splink's columns, verdicts beside a score, and judged pairs whose record is gone."""

import pytest

import spark_clustereval as ce
from spark_clustereval.options import CurveArguments, PairOptions
from spark_clustereval.pairs.column_names import answer_name, end_names, judged_ends, resolved
from spark_clustereval.pairs.judged import JudgedPairs
from spark_clustereval.pairs.links import Links

BOTH = ["source_dataset", "unique_id"]
SPLINK_ENDS = "source_dataset_l unique_id_l source_dataset_r unique_id_r"


def with_columns(spark, names):
    return spark.sql("SELECT " + ", ".join(f"1 AS {name}" for name in names.split()))


@pytest.fixture(scope="module")
def df(spark):
    return spark.range(0, 6, 1, 1).selectExpr("id AS unique_id", "id div 2 AS prediction")


@pytest.fixture(scope="module")
def predicted(spark):
    return spark.sql(
        "VALUES (0, 1, 0.97D, 5D, '0', 1, true), (1, 2, 0.2D, -2D, '1', 0, false) AS "
        "t(UNIQUE_ID_L, unique_id_r, Match_Probability, match_weight, match_key, gamma_name, "
        "name_match)"
    )


@pytest.mark.parametrize(
    ("columns", "id_col", "given", "expected"),
    [
        ("Uid_L UID_r MATCH_PROBABILITY", "uid", {}, "uid_l uid_r match_probability"),
        ("uid_l uid_r match_probability id_l id_r score", "uid", {}, "id_l id_r score"),
        ("uid_l uid_r id_l", "uid", {}, "id_l id_r score"),
        ("uid_l uid_r match_probability", "uid", {"left_col": "a", "score_col": "p"}, "a id_r p"),
        (SPLINK_ENDS, BOTH, {}, f"{SPLINK_ENDS} score"),
        ("s_l id_l s_r id_r", ["s", "id"], {}, "s_l id_l s_r id_r score"),
    ],
)
def test_splink_s_names_stand_in_only_for_absent_defaults(spark, columns, id_col, given, expected):
    found = resolved(with_columns(spark, columns), id_col, PairOptions(**given))
    assert [*end_names(found), found.score_col] == expected.split()


def test_the_columns_of_judged_pairs(spark):
    scored = PairOptions(left_col="a", right_col="b")
    expected = {"a b id_l id_r": "a b", "id_l id_r": "id_l id_r", "u_l u_r": "u_l u_r", "x": "a b"}
    for columns, ends in expected.items():
        assert end_names(judged_ends(with_columns(spark, columns), "u", scored)) == ends.split()
    assert answer_name(with_columns(spark, "match clerical_match_score"), "match") == "match"
    assert answer_name(with_columns(spark, "clerical_match_score"), "said") == "said"


def test_splink_s_output_needs_no_option(df, predicted):
    given = {"pairs": predicted, "id_col": "unique_id", "output_col": "found"}
    found = ce.clusters_from_pairs(df, threshold=0.9, **given)
    assert [row.found for row in sorted(found.collect())] == [0, 0, 2, 3, 4, 5]
    with pytest.raises(ce.InputError, match="a verdict in 'match_probability'"):
        ce.clusters_from_pairs(df, **given)


@pytest.mark.parametrize("function", [ce.clusters_from_pairs, ce.weak_links])
def test_a_threshold_off_the_scale(df, predicted, function):
    given = {"output_col": "found"} if function is ce.clusters_from_pairs else {}
    with pytest.raises(ce.InputError, match=r"5 is off the scale.*from 0\.2 to 0\.97"):
        function(df, pairs=predicted, id_col="unique_id", threshold=5, **given)


def test_a_verdict_beside_the_score(df, predicted):
    def count(pairs, **given):
        columns = PairOptions.of(CurveArguments(**given))
        return Links(df, pairs, "unique_id", columns, 0.99).counts.pairs

    pairs = predicted.selectExpr("*", "IF(gamma_name = 1, 'no', NULL) AS verdict")
    with pytest.raises(ce.InputError, match=r"'verdict'.*0 yes and 1 no.*decisions.*drop the col"):
        ce.threshold_curve(df, pairs=pairs, id_col="unique_id")
    assert count(pairs, decisions=pairs) == count(pairs, judged=pairs) == 2
    others = ("Match_Probability AS decision_value", "'Ann' AS steward", "true AS is_match")
    assert count(predicted.selectExpr("*", *others)) == 2


@pytest.mark.slow
def test_ids_that_repeat_across_sources(spark):
    df = spark.sql("VALUES ('a', 1), ('b', 1), ('b', 2) AS t(source_dataset, unique_id)")
    names = SPLINK_ENDS.replace(" ", ", ")
    pairs = spark.sql(f"VALUES ('a', 1, 'b', 2), ('a', 1, 'b', 1) AS t({names})")
    to_second = pairs.where("unique_id_r = 2")
    for records, some_pairs in ((df, to_second), (df.dropDuplicates(["unique_id"]), pairs)):
        with pytest.raises(ce.InputError, match=r"id_col=\['source_dataset', 'unique_id'\]"):
            ce.clusters_from_pairs(records, pairs=some_pairs, id_col="unique_id", score_col=None)
    df = df.selectExpr("*", "unique_id AS prediction")
    labels = pairs.selectExpr("*", "0.8 AS clerical_match_score")
    wrong = ce.wrong_pairs(df, pairs=labels, id_col=BOTH)
    assert [row[:2] for row in wrong.collect()] == [(("a", 1), ("b", 2))]
    again = JudgedPairs(df, wrong, BOTH, PairOptions(), "is_match")
    assert again.counts[:2] == (1, 1)


@pytest.mark.slow
@pytest.mark.runtime
def test_judged_pairs_whose_record_is_gone(spark, df):
    rows = "(0, 1, 'y'), (2, 3, 'n'), (1, 2, 'y'), (0, 9, 'y'), (9, 0, 'n'), (8, 9, ''), (9, 9, '')"
    pairs = spark.sql(f"VALUES {rows} AS t(id_l, id_r, match)")
    with pytest.raises(ce.InputError, match=r"lacks an id.*missing_records='drop'"):
        ce.score_pairs(df, pairs=pairs, id_col="unique_id")
    given = {"id_col": "unique_id", "missing_records": "drop"}
    scores = ce.score_pairs(df, pairs=pairs, **given)
    assert (scores["judged_precision"], scores["judged_recall"]) == (0.5, 0.5)
    assert (scores["n_pairs_without_record"], scores["n_unanswered"]) == (2, 0)
    with pytest.raises(ce.InputError, match="No pair with an answer is left"):
        ce.score_pairs(df, pairs=pairs.where("id_r = 9"), **given)
    with pytest.raises(ce.InputError, match="with a null id"):
        ce.score_pairs(df, pairs=pairs.union(spark.sql("SELECT NULL, 1, 'y'")), **given)


def test_wrong_options_for_judged_pairs(spark, df):
    given = {"pairs": with_columns(spark, "id_l id_r match"), "id_col": "unique_id"}
    with pytest.raises(ce.InputError, match="missing_records must be one of"):
        ce.score_pairs(df, missing_records="skip", **given)
    with pytest.raises(ce.InputError, match=r"Column 'a' \(left_col"):
        ce.score_pairs(df, left_col="a", right_col="b", **given)
