"""The quick part of the scorecard of drift."""

import pytest

from benchmarks.scorecard.drift import rates
from benchmarks.scorecard.shapes import OFFLINE


@pytest.fixture(scope="module")
def measured():
    return list(rates(OFFLINE, seeds=25))


def share(measured, verdict, kind):
    chosen = [rate for rate in measured if (rate.verdict, rate.kind) == (verdict, kind)]
    return sum(rate.hits for rate in chosen) / sum(rate.trials for rate in chosen)


@pytest.mark.parametrize("verdict", ["drift", "drift, any sizes", "other ids"])
@pytest.mark.slow
def test_false_alarms_are_rare(measured, verdict):
    assert share(measured, verdict, "false") <= 0.02


@pytest.mark.slow
def test_changes_are_found_on_every_shape(measured):
    missed = {rate[:2] for rate in measured if rate.kind == "found" and rate.share < 0.9}
    # Where ids change among clusters of a row or two, nothing shows where those clusters lie.
    assert missed <= {("other ids", "sizes of 1 to 1,000")}
