"""A quick, seeded part of the scorecard of "better than chance"."""

import pytest

from benchmarks.scorecard.chance import coded_rates, shared_rates
from benchmarks.scorecard.shapes import OFFLINE

# These groups overlap so much that their silhouette is about what k-means scores without groups.
OUT_OF_REACH = {"skewed", "mostly zeros"}


@pytest.mark.slow
def test_false_alarms_are_rare_and_groups_are_found():
    rates = [*shared_rates(OFFLINE, 20, 2), *coded_rates(20, 2)]
    false_alarms = {rate.shape: rate.share for rate in rates if rate.kind == "false"}
    missed = {rate.shape for rate in rates if rate.kind == "found" and rate.share < 1}
    assert max(false_alarms.values()) <= 0.05, false_alarms
    assert missed <= OUT_OF_REACH
