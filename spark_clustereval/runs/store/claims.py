"""Letting at most one of several jobs commit a run that only one may store, without a lock.

A job stakes a claim, looks for the claims of others, looks at what is committed, and then commits.
It withdraws its claim only after that. So of two jobs, the one that looks last sees the other's
claim or its commit. Both may see each other, and then both fail.

A job that is taken for dead may be alive. So its claim is removed before the commits are looked at,
and a job that finds its claim gone after its commit looks again. No clock can let both succeed.
"""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from datetime import datetime

from spark_clustereval.errors import Interfered, option_text
from spark_clustereval.runs.store.destinations import Destination
from spark_clustereval.runs.store.keys import FIRST_KEY, PREFIX_LENGTH, staged_since


class Claim:
    """An attempt's claim to a subject, such as "the registry of dataset 'people'".

    It is a temporary table, whose name holds the attempt's key, the time at which its job began,
    and a hash of the subject. So a listing finds the rivals, and `repair` finds the dead.
    """

    def __init__(
        self,
        destination: Destination,
        staging_name: str,
        subject: str,
        dead_before: datetime,
        check_commits: Callable[[], None],
    ) -> None:
        """`check_commits` raises an InputError if the committed runs rule this attempt out."""
        self._destination = destination
        self._subject = subject
        self._dead_before = dead_before
        self._check_commits = check_commits
        self._suffix = "c" + hashlib.sha256(subject.encode()).hexdigest()[:16]
        self._name = staging_name + self._suffix

    def stake(self) -> None:
        """Make the claim, and raise an InputError unless the attempt may commit."""
        row = self._destination.spark.range(0, 1, 1, 1)
        self._destination.staging(self._name).put_named(row, "claim")
        self._look()

    def confirm(self) -> None:
        """After the commit, raise an InputError if a rival has gone ahead all the same."""
        if self._name not in self._destination.staging_names():
            self._look()

    def withdraw(self) -> None:
        self._destination.staging(self._name).clean_up()

    def _look(self) -> None:
        for name in sorted(self._destination.staging_names()):
            is_of_this_id = name[:PREFIX_LENGTH] == self._name[:PREFIX_LENGTH]
            if name.endswith(self._suffix) and not is_of_this_id:
                self._require_no_rival(name)
        self._check_commits()

    def _require_no_rival(self, name: str) -> None:
        key = name[: len(FIRST_KEY)]
        if not self._destination.rows_of("runs", [key]).isEmpty():
            return
        began = staged_since(name)
        if began is None or began <= self._dead_before:
            self._destination.staging(name).clean_up()
            # A removal that fails is only logged, and the other job would not learn of this one.
            if name not in self._destination.staging_names():
                return
        run_id = _run_id_of(self._destination, key)
        rival = "Another run" if run_id is None else f"Run {run_id!r}"
        raise Interfered(
            f"{rival}, which began at {began:%Y-%m-%d %H:%M:%S} UTC, is also about to store "
            f"{self._subject}, so this run is not stored. Run this job again once the other has "
            f"ended. If the other was killed, take its {option_text('run_id')}, or give a shorter "
            f"{option_text('older_than')}."
        )


def _run_id_of(destination: Destination, key: str) -> str | None:
    """Return the id of an unfinished attempt, or None if its rows have been removed."""
    rows = destination.rows_of("metrics", [key]).select("run_id").head(1)
    return rows[0].run_id if rows else None
