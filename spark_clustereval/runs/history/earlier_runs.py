"""The earlier runs of a dataset, and which of them may be the baseline of a gate."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from pyspark.sql import DataFrame

from spark_clustereval.errors import option_text
from spark_clustereval.runs.history.comparability import caveats, conflicts
from spark_clustereval.runs.history.summaries import RunSummary

# Reads the rows that the runs of some keys have in a table, as `Destination.rows_of` does.
StoredRows = Callable[[str, Collection[str]], DataFrame]


class EarlierRuns(NamedTuple):
    """The runs from which one run's drops and rises may be measured."""

    # The run that is being judged.
    judged: RunSummary
    # The latest first.
    runs: Sequence[RunSummary]
    # What a verdict says of a value that none of `runs` has.
    lack: str = ""
    # The user chose the only run, which then counts even if it was a trial or failed its gates.
    is_reference: bool = False

    @property
    def remedy(self) -> str:
        """What to do about a gate that has no baseline."""
        if self.is_reference:
            return f"Choose another {option_text('reference_run')}"
        return f"To start a history with this run, give {option_text('new_baseline', True)} once"

    @property
    def usable(self) -> list[RunSummary]:
        """The runs that can be a baseline of some metric."""
        return [run for run in self.runs if self.is_reference or run.is_good]

    def objection(self, run: RunSummary, metric: str, sliced: bool = False) -> str | None:
        """Say why a run is no baseline for the metric, or return None if it is one."""
        if not self.is_reference:
            if not run.passed:
                return "failed its gates"
            if not run.is_good:
                return "was a trial"
        if differences := conflicts(metric, run.settings, self.judged.settings, sliced):
            return f"measured something else: {'; '.join(differences)}"
        return None

    def remark(self, run: RunSummary, metric: str, sliced: bool) -> str | None:
        """Return what a verdict says of a run: why it is no baseline, or how its options differ."""
        objection = self.objection(run, metric, sliced)
        if objection is None:
            return "; ".join(caveats(metric, run.settings, self.judged.settings, sliced)) or None
        if self.is_reference:
            return f"the reference run {run.id!r} {objection}"
        return f"no earlier run is comparable. The last good one, {run.id!r}, {objection}"
