"""What a curve's report says to fix first, from the counts of each cause."""

import pytest

import spark_clustereval as ce
from spark_clustereval.options import CurveRecord
from spark_clustereval.pairs.link_errors import CAUSES, CauseCount, LinkErrors
from spark_clustereval.reporting.link_errors import first_to_fix, table_of_causes
from spark_clustereval.results.scores import Score, Scores


def advice(threshold, searched_all=True, **counts):
    f1 = {0.1: 0.85, 0.5: 0.9, 0.9: 0.6}
    curve = ce.ThresholdCurve(
        {at: Scores({"bcubed_f1": Score(value)}) for at, value in f1.items()},
        higher_is_closer=True,
        searched_all=searched_all,
        limit=None,
        options=CurveRecord(),
        clusters_at=None,
        search=None,
    )
    return first_to_fix(curve, threshold, dict.fromkeys(CAUSES, 0) | counts)


@pytest.mark.parametrize(
    ("threshold", "counts", "expected"),
    [
        (0.5, {}, "no pair is missed or wrongly merged"),
        (0.5, {"never_scored": 19}, "miss 19 pairs and wrongly merge 0, which is too few"),
        (0.5, {"never_scored": 84, "scored_too_low": 16}, "never scored, so look at the blocking"),
        # Most of the missed pairs were never scored, but most errors are wrong merges.
        (0.5, {"never_scored": 84, "wrong_link": 200}, "look at the model first"),
        (0.1, {"scored_too_low": 30, "joined_through_others": 30}, "look at the model first"),
        (0.9, {"never_scored": 84}, "0.6000 there and 0.9000 at 0.5, so look at the threshold"),
        (0.7, {"scored_too_low": 30}, "the model or the threshold first"),
        (0.5, {"kept_apart": 30, "wrong_link": 29}, "the decisions or the rule"),
        (0.5, {"never_scored": 30, "scored_too_low": 30}, "Neither the blocking nor the scores"),
    ],
)
def test_a_part_is_named_only_if_it_has_most_errors(threshold, counts, expected):
    assert expected in advice(threshold, **counts)


def test_the_share_is_of_the_missed_pairs():
    assert "pairs, 84" in advice(0.5, never_scored=84, scored_too_low=16, wrong_link=40)


def test_given_thresholds_do_not_clear_the_threshold():
    assert "the model or the threshold" in advice(0.5, searched_all=False, scored_too_low=30)


def test_a_long_table_keeps_its_largest_rows_and_says_so():
    counts = [CauseCount("wrong_link", (str(n),), n) for n in range(40, 0, -1)]
    table = table_of_causes(LinkErrors(counts, {"match_key": None}))
    assert table.cells[0] == ["Cause", "match_key", "Pairs"]
    assert [row[2] for row in table.cells[1:]] == [str(n) for n in range(40, 10, -1)]
    assert "30 largest" in table.remark
