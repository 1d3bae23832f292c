"""Every order in which two processes can take their steps on one run id, tried without Spark.

A step is one call to the store. Every state between two steps is checked, and so is also the state
that a kill of both processes would leave.
"""

from contextlib import closing
from datetime import datetime, timedelta, timezone
from types import SimpleNamespace

import pytest

from spark_clustereval.errors import Interfered
from spark_clustereval.runs.store import attempts, repairing, stored_attempts
from spark_clustereval.runs.store.keys import prefix_of

NOON = datetime(2026, 5, 1, 12, tzinfo=timezone.utc)
TABLES = ("runs", "metrics", "per_class")
OLD, FIRST, SECOND = (prefix_of("a") + digit * 16 for digit in "528")


class OutOfSteps(BaseException):
    """Stops a process at its first step that has not been taken yet."""


class Process:
    """A destination that replays one process's earlier steps, and then takes one more.

    The stored rows are triples of a table, a key and a time. A time of None marks a folder that has
    no rows, such as the one with which a writer opens `runs`.
    """

    spark = None

    def __init__(self, rows, answers):
        self.rows, self.answers = rows, list(answers)
        self._replayed, self._limit = 0, len(answers) + 1

    def _step(self, take):
        if self._replayed == self._limit:
            raise OutOfSteps
        if self._replayed == len(self.answers):
            self.answers.append(take())
        self._replayed += 1
        return self.answers[self._replayed - 1]

    def _change(self, table, keys, added=()):
        self.rows = frozenset(r for r in self.rows if r[0] != table or r[1] not in keys) | {*added}

    def write(self, table, time, key):
        self._step(lambda: self._change(table, [key], [(table, key, time)]))

    def remove(self, table, keys):
        for key in sorted(keys):
            self._step(lambda key=key: self._change(table, [key]))

    def keys_in(self, table, prefix="r"):
        def listed():
            return frozenset(k for t, k, _ in self.rows if t == table and k.startswith(prefix))

        return set(self._step(listed))

    def times(self, table, keys):
        def read():
            return frozenset((k, at) for t, k, at in self.rows if t == table and k in keys and at)

        return dict(self._step(read)) if keys else {}

    def rows_of(self, table, keys):
        return SimpleNamespace(isEmpty=lambda: not self.times(table, keys))

    def result_tables(self):
        return TABLES

    def staging(self, _):
        return SimpleNamespace(used=False)

    def staging_names(self):
        return set()


@pytest.fixture(autouse=True)
def without_spark(monkeypatch):
    monkeypatch.setattr(attempts, "no_rows", lambda *_: None)
    monkeypatch.setattr(attempts.Attempt, "_as_stored", lambda a, _, rows: rows and a.created_at)
    monkeypatch.setattr(stored_attempts, "_times", Process.times)
    monkeypatch.setattr(attempts, "owners_of", lambda *_: {("evaluate", "d")})
    monkeypatch.setattr(repairing, "migrate", lambda _: [])


def writer(key, clock):
    rows = SimpleNamespace(coalesce=lambda _: True)

    def write(destination):
        attempt = attempts.Attempt(destination, "a", clock)
        attempt.key = key
        try:
            with closing(attempt):
                attempt.open()
                attempt.write_metrics(rows)
                attempt.write("per_class", rows)
                attempt.commit(rows)
        except Interfered:
            return "failed"
        return key

    return write


def explore(programs, rows):
    """Yield the stored rows and the programs' outcomes so far, in every state that can arise."""
    start = (rows, ((),) * len(programs), (None,) * len(programs))
    seen, pending = {start}, [start]
    while pending:
        rows, answers, outcomes = pending.pop()
        yield rows, outcomes
        for n, program in enumerate(programs):
            if outcomes[n] is not None:
                continue
            process = Process(rows, answers[n])
            try:
                outcome, taken = program(process), ()
            except OutOfSteps:
                outcome, taken = None, tuple(process.answers)
            state = (
                process.rows,
                (*answers[:n], taken, *answers[n + 1 :]),
                (*outcomes[:n], outcome, *outcomes[n + 1 :]),
            )
            if state not in seen:
                seen.add(state)
                pending.append(state)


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
    for rows, outcomes in explore(writers, stored):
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

    for rows, outcomes in explore([writer(FIRST, NOON), repair], whole_run(OLD, NOON)):
        assert the_run(rows)[1]
        assert outcomes[0] != "failed"
        if all(outcomes):
            assert rows == whole_run(FIRST, NOON + timedelta(microseconds=1))
