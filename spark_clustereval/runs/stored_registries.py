"""A dataset's registry of entity ids, which is that of its latest good run of `assign_ids`.

Each run stores a registry of its own. So a run that dies or fails its gates changes nothing for the
next one. The good runs form one line, in which each continues the registry of the one before.
"""

from __future__ import annotations

from collections.abc import Iterable
from datetime import datetime

from pyspark.sql import DataFrame

from spark_clustereval.entity_ids.registry import fingerprint, opened
from spark_clustereval.errors import InputError, Interfered, option_text
from spark_clustereval.results.verdicts import GatesFailed, Run, failures
from spark_clustereval.runs.history.dataset_history import DatasetHistory
from spark_clustereval.runs.history.summaries import RunSummary
from spark_clustereval.runs.store.attempts import Attempt
from spark_clustereval.runs.store.destinations import Destination
from spark_clustereval.runs.store.times import MICROSECOND


def latest_registry(destination: Destination, runs: Iterable[RunSummary]) -> DataFrame | None:
    """Return the registry of the first good one among runs of `assign_ids`, if one is good."""
    run = next((run for run in runs if run.is_good), None)
    if run is None:
        return None
    rows = destination.rows_of("id_registry", [run.key])
    if rows.isEmpty():
        raise InputError(
            f"Run {run.id!r} is the latest good one of dataset {run.dataset!r}, but the table "
            f"id_registry no longer has its rows, which {option_text('keep_runs')} may have "
            "pruned. Restore them, or start again under another dataset."
        )
    return opened(rows)


def _forgets(run: RunSummary) -> bool:
    """Tell whether a run was given records to forget, by a job's flags or in Python."""
    return any(run.settings.get(name) for name in ("forget", "forget_table", "has_forget"))


class RegistryLine:
    """Keeps a new run of lasting ids from forking its dataset's registry, or from removing it.

    Call `join` before any work, `require_parent` before any row is written, and `claim` just
    before the commit. `parent` is always the fingerprint of the registry from which the run's ids
    were made, or None if they were made from none.
    """

    def __init__(self, destination: Destination, history: DatasetHistory, attempt: Attempt) -> None:
        self._destination = destination
        self._history = history
        self._attempt = attempt
        self._fingerprints: dict[str, str] = {}

    def join(self, is_dated: bool) -> None:
        """Put the run at the end of the line, and refuse a backfill.

        `is_dated` tells whether the user gave the run's `as_of`.
        """
        history = self._history
        for run in history.runs_of_dataset():
            # Runs of one `as_of` sort by `created_at`, and clocks differ.
            if run.is_good and run.as_of == history.new_run.as_of:
                self._attempt.follow(run.created_at)
        history.new_run = history.new_run._replace(created_at=self._attempt.created_at)
        replaced, _, later = self._neighbours()
        if not later or (replaced is not None and replaced.is_good):
            return
        if replaced is None and not is_dated:
            # The last run's clock was ahead of this one's.
            history.new_run = history.new_run._replace(as_of=later[0].as_of + MICROSECOND)
        elif history.new_run.is_good:
            raise self._backfill(later[0])

    def earlier_registry(self) -> DataFrame | None:
        """Return the registry that the run must continue, if there is one."""
        _, earlier, _ = self._neighbours()
        return latest_registry(self._destination, earlier)

    def require_parent(self, parent: str | None) -> None:
        """Refuse ids that were not made from the registry that comes before the run."""
        self._history.refresh()
        replaced, earlier, _ = self._neighbours()
        self._require_parent(parent, replaced, earlier)
        if replaced is None or not replaced.is_good:
            return
        if _forgets(replaced) and not _forgets(self._history.new_run):
            raise InputError(
                f"Run {replaced.id!r} forgot some records. A rerun continues the registry from "
                f"before it, which still has them. Give the same {option_text('forget')} again."
            )

    def claim(self, parent: str | None, run: Run, dead_before: datetime) -> None:
        """Raise unless the run may be committed. A job from before `dead_before` is no rival."""
        new_run = self._history.new_run
        if run.passed and new_run.is_good:
            subject = f"a registry of dataset {new_run.dataset!r}"
            self._attempt.claim(subject, dead_before, lambda: self._require_end_of_line(parent))
            return
        # Nobody will continue this run, so it stands in nobody's way.
        self._history.refresh()
        replaced = self._history.replaced()
        if replaced is None or not replaced.is_good:
            return
        kept = (
            f"It is not stored, so the good run {run.run_id!r} and its registry stay as they are."
        )
        if run.passed:
            raise InputError(f"A trial cannot replace a run that holds a registry. {kept}")
        raise GatesFailed("\n".join([*failures(run.verdicts), kept]), run.verdicts)

    def _neighbours(self) -> tuple[RunSummary | None, list[RunSummary], list[RunSummary]]:
        """Return the run that is replaced, and the good runs before and after the new one.

        Both lists have the latest first.
        """
        new_run = self._history.new_run
        runs = self._history.runs_of_dataset()
        replaced = next((run for run in runs if run.id == new_run.id), None)
        earlier = []
        later = []
        for run in runs:
            if run is replaced or not run.is_good:
                continue
            follows_replaced = replaced and replaced.is_good and run.time > replaced.time
            if follows_replaced or run.time > new_run.time:
                later.append(run)
            else:
                earlier.append(run)
        return replaced, earlier, later

    def _require_end_of_line(self, parent: str | None) -> None:
        self._history.refresh()
        new_run = self._history.new_run
        replaced, earlier, later = self._neighbours()
        self._require_parent(parent, replaced, earlier)
        if not later:
            return
        successor = later[-1]
        if replaced is None or not replaced.is_good:
            raise Interfered(
                f"Run {successor.id!r} stored a registry of dataset {new_run.dataset!r} while "
                "this run was being made, so this run is not stored. Assign the ids again."
            )
        if successor.time < replaced.time:
            raise self._backfill(later[0])
        # With its successor's `as_of`, a rerun would sort after that run.
        keeps_its_place = new_run.as_of < successor.as_of
        if keeps_its_place and self._fingerprint(new_run) == self._fingerprint(replaced):
            return
        raise InputError(
            f"Run {successor.id!r} continues the registry of run {replaced.id!r}, so that run can "
            f"be replaced only with the same ids, and with an {option_text('as_of')} before its "
            "successor's. This run is not stored. To correct the ids, continue the latest registry "
            f"under a new {option_text('run_id')}."
        )

    def _require_parent(
        self, parent: str | None, replaced: RunSummary | None, earlier: list[RunSummary]
    ) -> None:
        # The first run may continue a registry that was kept elsewhere.
        if not earlier or self._fingerprint(earlier[0]) == parent:
            return
        # This raises if the registry was pruned.
        latest_registry(self._destination, earlier)
        made_from = "were made without one"
        if parent is not None:
            made_from = "continue another, such as an older one or one of a run that failed"
        remedy = "Another run may have been stored meanwhile. Assign the ids again, from the "
        remedy += "registry that read_registry gives."
        if replaced is not None and replaced.time > earlier[0].time:
            remedy = (
                f"A rerun continues the registry from before the run that it replaces. Assign the "
                f"ids again, from read_registry(..., run_id={replaced.id!r})."
            )
        raise Interfered(
            f"This run of dataset {earlier[0].dataset!r} must continue the registry of run "
            f"{earlier[0].id!r}, but its ids {made_from}. It is not stored. {remedy}"
        )

    def _fingerprint(self, run: RunSummary) -> str:
        if run.key not in self._fingerprints:
            rows = self._destination.rows_of("id_registry", [run.key])
            self._fingerprints[run.key] = fingerprint(rows)
        return self._fingerprints[run.key]

    def _backfill(self, latest: RunSummary) -> InputError:
        return InputError(
            f"This run is as of {self._history.new_run.as_of:%Y-%m-%d %H:%M:%S} UTC, but the "
            f"registry of dataset {latest.dataset!r} has gone on to run {latest.id!r}, as of "
            f"{latest.as_of:%Y-%m-%d %H:%M:%S} UTC. No later run would know this one's ids. Give a "
            f"later {option_text('as_of')}, or store it with {option_text('trial', True)}."
        )
