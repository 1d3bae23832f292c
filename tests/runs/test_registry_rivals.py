"""Every order in which two jobs can store registries of one dataset, tried without Spark."""

from contextlib import closing
from datetime import datetime, timedelta, timezone
from typing import NamedTuple

import pytest

from spark_clustereval.errors import InputError
from spark_clustereval.results.verdicts import Run, Verdict
from spark_clustereval.runs import stored_registries
from spark_clustereval.runs.history.summaries import RunSummary
from spark_clustereval.runs.store import claims, repairing
from spark_clustereval.runs.store.attempts import Attempt
from spark_clustereval.runs.store.keys import prefix_of
from tests.support.interleavings import ROWS, explore, leave_out_spark

NOON = datetime(2026, 5, 10, 12, tzinfo=timezone.utc)
TABLES = ("runs", "metrics", "id_registry")
FAILED = Verdict(**dict.fromkeys(Verdict._fields) | {"passed": False})


class Night(NamedTuple):
    """A job, whose `registry` and `parent` are fingerprints. Its times are hours after noon."""

    id: str
    registry: str
    parent: str | None
    clock: int = 0
    as_of: int | None = None
    passed: bool = True
    trial: bool = False
    dataset: str = "people"

    @property
    def key(self):
        return prefix_of(self.id) + self.registry.encode().hex().zfill(16)


ONE = Night("1", "one", None, clock=-72)
TWO = Night("2", "two", "one", clock=-48)


def at(hours):
    return NOON + timedelta(hours=hours)


def summary(night, as_of, created_at):
    names = night.key, night.id, "assign_ids", night.dataset, ""
    return RunSummary(*names, as_of, created_at, night.passed, {"trial": night.trial})


def counting_runs(commits, nights):
    """Return the run that counts of each id, the latest first. A commit's time is a pair."""
    in_order = sorted((created_at, key, as_of) for key, (created_at, as_of) in commits)
    runs = {
        nights[key].id: summary(nights[key], as_of, created) for created, key, as_of in in_order
    }
    return sorted(runs.values(), key=lambda run: run.time, reverse=True)


def commits_in(rows):
    return [(key, (time, time.as_of)) for table, key, time in rows if table == "runs" and time]


class Stamp(datetime):
    """The `created_at` of a row of `runs`, which carries the run's `as_of` with it."""

    @classmethod
    def of(cls, created_at, as_of):
        stamp = cls.combine(created_at.date(), created_at.timetz())
        stamp.as_of = as_of
        return stamp

    def __eq__(self, other):
        return super().__eq__(other) and self.as_of == getattr(other, "as_of", self.as_of)

    def __add__(self, delta):
        return datetime.combine(self.date(), self.timetz()) + delta

    __hash__ = datetime.__hash__


class History:
    def __init__(self, process, night, nights):
        self._process = process
        self._nights = nights
        hours = night.clock if night.as_of is None else night.as_of
        self.new_run = summary(night, at(hours), at(night.clock))
        self.refresh()

    def refresh(self):
        self._commits = self._process.ask(commits_in)

    def runs_of_dataset(self):
        commits = [each for each in self._commits if each[0] != self.new_run.key]
        runs = counting_runs(commits, self._nights)
        return [run for run in runs if run.dataset == self.new_run.dataset]

    def replaced(self):
        return next((run for run in self.runs_of_dataset() if run.id == self.new_run.id), None)


def job(night, nights, patience):
    """Take the steps of `RunWriter`. The outcome is "stored", or the error's message."""

    def write(process):
        attempt = Attempt(process, night.id, at(night.clock))
        attempt.key = night.key
        history = History(process, night, nights)
        line = stored_registries.RegistryLine(process, history, attempt)
        run = Run(night.id, [] if night.passed else [FAILED], None)
        try:
            with closing(attempt):
                line.join(is_dated=night.as_of is not None)
                attempt.write_metrics(ROWS)
                attempt.write("id_registry", ROWS)
                line.claim(night.parent, run, at(night.clock - patience))
                attempt.commit(Stamp.of(attempt.created_at, history.new_run.as_of))
        except InputError as error:
            return str(error)
        return "stored"

    return write


@pytest.fixture
def endings(monkeypatch):
    """Return the outcomes with which jobs can end, having checked every state on the way."""
    leave_out_spark(monkeypatch)
    monkeypatch.setattr(claims, "_run_id_of", lambda *_: None)
    monkeypatch.setattr(stored_registries, "latest_registry", lambda *_: None)

    def as_stored(attempt, table, rows):
        return rows if table == "runs" else attempt.created_at

    monkeypatch.setattr(Attempt, "_as_stored", as_stored)

    def run(stored, *jobs, patience=24, also=(), may_fork_briefly=False):
        nights = {night.key: night for night in (*stored, *jobs)}
        monkeypatch.setattr(
            stored_registries, "fingerprint", lambda rows: nights[rows.keys[0]].registry[:3]
        )
        rows = set()
        for night in stored:
            as_of = at(night.clock if night.as_of is None else night.as_of)
            rows |= {(table, night.key, Stamp.of(at(night.clock), as_of)) for table in TABLES}
        programs = [*(job(night, nights, patience) for night in jobs), *also]
        found = set()
        for now, outcomes in explore(programs, frozenset(rows), TABLES):
            runs = counting_runs(commits_in(now), nights)
            assert {night.id for night in stored} <= {run.id for run in runs}
            if all(outcomes) or not may_fork_briefly:
                good = [run for run in runs if run.is_good and run.dataset == "people"]
                line = [nights[run.key] for run in reversed(good)]
                registries = [None, *(night.registry[:3] for night in line)]
                assert [night.parent for night in line] == registries[:-1]
            if all(outcomes):
                assert {key for _, key, _ in now} == {run.key for run in runs}
                found.add(outcomes[: len(jobs)])
        return found

    return run


def successes(endings):
    return {tuple(outcome == "stored" for outcome in outcomes) for outcomes in endings}


AT_MOST_ONE = {(True, False), (False, True), (False, False)}


@pytest.mark.parametrize("stored", [[], [ONE]], ids=["first night", "second night"])
@pytest.mark.parametrize(("clock", "as_of"), [(0, None), (1, None), (-1, 0), (1, 0)])
def test_two_rivals_never_both_succeed(endings, stored, clock, as_of):
    parent = "one" if stored else None
    jobs = Night("a", "aaa", parent, 0, as_of), Night("b", "bbb", parent, clock, as_of)
    assert successes(endings(stored, *jobs)) == AT_MOST_ONE


@pytest.mark.parametrize(("clock", "patience"), [(30, 24), (-100, 24), (0, 0)])
def test_nor_do_they_if_one_is_wrongly_taken_for_dead(endings, clock, patience):
    jobs = Night("a", "aaa", "one"), Night("b", "bbb", "one", clock)
    found = endings([ONE], *jobs, patience=patience, may_fork_briefly=True)
    assert successes(found) == AT_MOST_ONE


def test_a_rerun_and_the_next_night_are_rivals(endings):
    rerun = Night("2", "new", "one", as_of=-48)
    assert successes(endings([ONE, TWO], rerun, Night("3", "three", "two"))) == AT_MOST_ONE


@pytest.mark.parametrize(("clock", "as_of"), [(1, None), (-1, None), (-1, 0)])
def test_a_run_never_sorts_before_the_one_that_it_continues(endings, clock, as_of):
    jobs = Night("a", "aaa", "one", 0, as_of), Night("b", "bbb", "aaa", clock, as_of)
    found = successes(endings([ONE], *jobs))
    assert (True, True) in found
    assert (False, True) not in found


@pytest.mark.parametrize(
    "other",
    [
        Night("b", "bbb", "one", passed=False),
        Night("b", "bbb", "one", trial=True),
        Night("b", "bbb", None, dataset="firms"),
    ],
)
def test_a_failed_run_a_trial_and_another_dataset_are_no_rivals(endings, other):
    assert endings([ONE], Night("a", "aaa", "one"), other) == {("stored", "stored")}


def test_attempts_of_one_run_id_are_no_rivals(endings):
    found = endings([ONE], Night("a", "aaa", "one"), Night("a", "bbb", "one", 1))
    assert (False, False) not in successes(found)
    assert (True, True) in successes(found)


@pytest.mark.parametrize(("run_id", "hours", "stored"), [("b", 1, 0), ("b", 25, 1), ("a", 1, 1)])
def test_the_claim_of_a_killed_job_holds_until_it_is_old_or_its_id_is_retried(
    endings, run_id, hours, stored
):
    killed = Night("a", "aaa", "one")
    retry = Night(run_id, "bbb", "one", hours)
    nights = {night.key: night for night in (ONE, killed, retry)}
    endings([ONE], killed)
    start = frozenset((table, ONE.key, Stamp.of(at(-72), at(-72))) for table in TABLES)
    left = next(
        rows
        for rows, _ in explore([job(killed, nights, 24)], start, TABLES)
        if any(table == "staging" for table, _, _ in rows)
    )
    *_, (rows, (outcome,)) = explore([job(retry, nights, 24)], left, TABLES)
    assert outcome == "stored" if stored else "shorter older_than" in outcome
    assert any(table == "staging" for table, _, _ in rows) != stored


def test_a_repair_leaves_a_young_claim(endings):
    def repair(process):
        return repairing.repair(process, at(-24)).n_cleared + 1

    assert endings([ONE], Night("a", "aaa", "one"), also=[repair]) == {("stored",)}


@pytest.mark.parametrize(
    ("night", "outcome"),
    [
        (Night("3", "new", "two"), "stored"),
        (Night("3", "new", "two", clock=-100), "stored"),
        (Night("3", "new", "two", clock=-100, as_of=-48), "stored"),
        (Night("3", "new", "one"), "must continue the registry of run '2'"),
        (Night("3", "new", None), "were made without one"),
        (Night("3", "new", "one", as_of=-60), "has gone on to run '2'"),
        (Night("3", "new", None, as_of=-99), "has gone on to run '2'"),
        (Night("3", "new", "one", as_of=-60, trial=True), "stored"),
        (Night("2", "new", "one", as_of=-48), "stored"),
        (Night("2", "new", "two", as_of=-48), "run_id='2'"),
        (Night("2", "new", None, as_of=-99), "has gone on to run '1'"),
        (Night("2", "new", "one", as_of=-48, trial=True), "A trial cannot replace"),
        (Night("1", "new", None, as_of=-72), "Run '2' continues the registry of run '1'"),
        (Night("1", "one too", None, as_of=-72), "stored"),
        (Night("1", "one too", None, as_of=-48), "before its successor's"),
        (Night("1", "new", "two", as_of=0), "Run '2' continues the registry of run '1'"),
    ],
)
def test_one_job_after_two_nights(endings, night, outcome):
    ((found,),) = endings([ONE, TWO], night)
    assert found == outcome if outcome == "stored" else outcome in found
