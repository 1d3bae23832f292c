"""The quick part of the scorecard of new topics."""

import pytest

from benchmarks.scorecard.new_topics import rates
from benchmarks.scorecard.shapes import OFFLINE

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def measured():
    return list(rates(OFFLINE, seeds=25, rows=1500))


def share(measured, verdict, kind):
    chosen = [rate for rate in measured if (rate.verdict, rate.kind) == (verdict, kind)]
    return sum(rate.hits for rate in chosen) / sum(rate.trials for rate in chosen)


@pytest.mark.parametrize("case", ["", ", any sizes", ", after growth", ", after a shift"])
def test_false_alarms_are_rare(measured, case):
    assert share(measured, f"new topic{case}", "false") <= 0.02


def test_a_planted_group_is_the_first_topic_and_its_rows_are_flagged(measured):
    assert share(measured, "flagged rows that were planted", "found") >= 0.9
    planted = [rate for rate in measured if (rate.verdict, rate.kind) == ("new topic", "found")]
    assert len(planted) == len(OFFLINE)
    assert [rate.shape for rate in planted if rate.share < 0.8] == []
