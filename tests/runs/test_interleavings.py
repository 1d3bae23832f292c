"""Every order in which two processes can take their steps on one run id, tried without Spark.

A step is one call to the store. Every state between two steps is checked, and so is also the state
that a kill of both processes would leave.
"""

from contextlib import closing
from datetime import datetime, timedelta, timezone

import pytest

from spark_clustereval.errors import Interfered
from spark_clustereval.runs.store import attempts, repairing
from spark_clustereval.runs.store.keys import prefix_of
from tests.support.interleavings import ROWS, explore, leave_out_spark

NOON = datetime(2026, 5, 1, 12, tzinfo=timezone.utc)
TABLES = ("runs", "metrics", "per_class")
OLD, FIRST, SECOND = (prefix_of("a") + digit * 16 for digit in "528")


@pytest.fixture(autouse=True)
def without_spark(monkeypatch):
    leave_out_spark(monkeypatch)


def writer(key, clock):
    def write(destination):
        attempt = attempts.Attempt(destination, "a", clock)
        attempt.key = key
        try:
            with closing(attempt):
                attempt.open()
                attempt.write_metrics(ROWS)
                attempt.write("per_class", ROWS)
                attempt.commit(ROWS)
        except Interfered:
            return "failed"
        return key

    return write


def the_run(rows):
    """The key that a reader takes, and whether all its tables are there."""
    commits = [(time, key) for table, key, time in rows if table == "runs" and time]
    _, key = max(commits, default=(None, None))
    return key, {table for table, other, _ in rows if other == key} == set(TABLES)


def whole_run(key, time):
    return frozenset((table, key, time) for table in TABLES)


@pytest.mark.parametrize(
    ("stored_hours", "second_hours"), [(None, 0), (None, -1), (-2, -1), (-2, 1), (2, 0)]
)
def test_two_writers_of_one_id_leave_one_whole_run(stored_hours, second_hours):
    stored = frozenset()
    if stored_hours is not None:
        stored = whole_run(OLD, NOON + timedelta(hours=stored_hours))
    writers = [writer(FIRST, NOON), writer(SECOND, NOON + timedelta(hours=second_hours))]
    winners = set()
    for rows, outcomes in explore(writers, stored, TABLES):
        key, is_whole = the_run(rows)
        assert is_whole or (key is None and not stored and not any(outcomes))
        if all(outcomes):
            assert key in outcomes
            assert {row[1] for row in rows} == {key}
            winners.add(key)
    assert winners == {FIRST, SECOND}


def test_a_repair_never_disturbs_a_job_that_is_young():
    def repair(destination):
        return repairing.repair(destination, NOON - timedelta(hours=24)).n_cleared + 1

    for rows, outcomes in explore([writer(FIRST, NOON), repair], whole_run(OLD, NOON), TABLES):
        assert the_run(rows)[1]
        assert outcomes[0] != "failed"
        if all(outcomes):
            assert rows == whole_run(FIRST, NOON + timedelta(microseconds=1))
