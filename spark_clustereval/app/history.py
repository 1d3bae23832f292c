"""The earlier runs of a dataset, and which of them may be the baseline of a gate."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_clustereval.app.comparability import Settings, caveats, conflicts, settings_of
from spark_clustereval.errors import InputError

MAX_EARLIER_RUNS = 10_000
FIRST_RUN = "no earlier run to compare with"


class EarlierRun(NamedTuple):
    key: str
    id: str
    passed: bool
    settings: Settings


class History(NamedTuple):
    # The settings of the run that is being judged.
    settings: Settings
    runs: Sequence[EarlierRun]
    # What to say of a value that none of those runs has.
    lack: str
    # The user chose the only run, which then counts even if it was a trial or failed its gates.
    chosen: bool = False

    def candidates(self, metrics: Sequence[str]) -> list[tuple[str, str, bool, bool, str | None]]:
        """Say, for each earlier run and metric, whether that run can be a gate's baseline.

        A row holds the run's key, the metric, whether it is of a slice, whether it is comparable,
        and a remark.
        """
        return [
            (run.key, metric, sliced, *self._assess(run, metric, sliced))
            for run, metric, sliced in product(self.runs, metrics, (False, True))
        ]

    def _assess(self, run: EarlierRun, metric: str, sliced: bool) -> tuple[bool, str | None]:
        if run.settings.get("trial") and not self.chosen:
            why = "was a trial"
        elif not run.passed and not self.chosen:
            why = "failed its gates"
        elif found := conflicts(metric, run.settings, self.settings, sliced):
            why = f"measured something else: {'; '.join(found)}"
        else:
            return True, "; ".join(caveats(metric, run.settings, self.settings, sliced)) or None
        if self.chosen:
            return False, f"the reference run {run.id!r} {why}"
        return False, f"no earlier run is comparable. The last, {run.id!r}, {why}"


def read_history(
    runs: DataFrame, job: str, dataset: str, run_key: str, options: Mapping[str, Any]
) -> History:
    others = runs.where((F.col("job") == job) & (F.col("run_key") != run_key))
    latest = others.where(F.col("dataset") == dataset).orderBy(F.desc("created_at"))
    earlier = _collected(latest.limit(MAX_EARLIER_RUNS), job)
    if earlier:
        lack = f"no earlier run of dataset {dataset!r} has this value"
    elif others.isEmpty():
        lack = FIRST_RUN
    else:
        lack = (
            f"the earlier runs are of other datasets than {dataset!r}; "
            "set --dataset if the input's name changes from run to run"
        )
    return History(settings_of(job, options), earlier, lack)


def reference_history(
    runs: DataFrame, job: str, reference: str, run_id: str, options: Mapping[str, Any]
) -> History:
    """Return a history of the one run that the user chose, or raise if there is no such run."""
    if reference == run_id:
        raise InputError(f"--reference-run {reference} is this run's own id. Give it another.")
    of_job = runs.where(F.col("job") == job)
    found = _collected(of_job.where(F.col("run_id") == reference), job)
    if not found:
        latest = _collected(of_job.orderBy(F.desc("created_at")).limit(5), job)
        listed = ", ".join(repr(run.id) for run in latest)
        raise InputError(
            f"--reference-run {reference} is not a finished run of the job {job} in this output. "
            + (f"The latest are {listed}." if listed else "It has none yet.")
        )
    lack = f"the reference run {reference!r} does not have this value"
    return History(settings_of(job, options), found, lack, chosen=True)


def _collected(runs: DataFrame, job: str) -> list[EarlierRun]:
    rows = runs.select("run_key", "run_id", "status", "options").collect()
    return [
        EarlierRun(key, run_id, status == "succeeded", settings_of(job, json.loads(stored)))
        for key, run_id, status, stored in rows
    ]
