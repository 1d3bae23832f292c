"""The earlier runs of a dataset, and which of them may be the baseline of a gate."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from itertools import product
from typing import Any, NamedTuple

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_clustereval.errors import InputError, option_text
from spark_clustereval.runs.history.comparability import caveats, conflicts
from spark_clustereval.runs.history.datasets import Datasets, may_be_related, short_name
from spark_clustereval.runs.history.records import Record, as_of, micros
from spark_clustereval.runs.history.run_index import RunIndex

CANDIDATES = """run_key string, began bigint, age int, metric string, sliced boolean,
    comparable boolean, remark string"""

# Reads the rows of `metrics` that the runs of these keys have.
StoredMetrics = Callable[[Collection[str]], DataFrame]


class History(NamedTuple):
    # The run that is being judged.
    own: Record
    # The latest first.
    runs: Sequence[Record]
    # What to say of a value that none of those runs has.
    lack: str = ""
    # The user chose the only run, which then counts even if it was a trial or failed its gates.
    chosen: bool = False

    @property
    def remedy(self) -> str:
        """What to do about a gate that has no baseline."""
        if self.chosen:
            return f"Choose another {option_text('reference_run')}"
        return f"To start a history with this run, give {option_text('new_baseline', True)} once"

    @property
    def usable(self) -> list[Record]:
        return [run for run in self.runs if self.chosen or run.is_good]

    def candidates(self, runs: Sequence[Record], metrics: Sequence[str]) -> list[tuple[Any, ...]]:
        """Say, for each of these runs and metrics, whether that run can be a gate's baseline.

        The rows have the columns of `CANDIDATES`.
        """
        return [
            (
                run.key,
                micros(run.created_at),
                age,
                metric,
                sliced,
                *self._assess(run, metric, sliced),
            )
            for (age, run), metric, sliced in product(enumerate(runs), metrics, (False, True))
        ]

    def objection(self, run: Record, metric: str, sliced: bool = False) -> str | None:
        """Say why the run is no baseline for the metric, or return None if it is one."""
        if not (run.is_good or self.chosen):
            return "failed its gates" if not run.passed else "was a trial"
        if found := conflicts(metric, run.settings, self.own.settings, sliced):
            return f"measured something else: {'; '.join(found)}"
        return None

    def _assess(self, run: Record, metric: str, sliced: bool) -> tuple[bool, str | None]:
        why = self.objection(run, metric, sliced)
        if why is None:
            return True, "; ".join(caveats(metric, run.settings, self.own.settings, sliced)) or None
        if self.chosen:
            return False, f"the reference run {run.id!r} {why}"
        return False, f"no earlier run is comparable. The last good one, {run.id!r}, {why}"


def read_history(runs: RunIndex, own: Record, datasets: Datasets) -> History:
    others = (F.col("job") == own.job) & (F.col("run_key") != own.key)
    related = others & may_be_related(own)
    in_time = as_of() <= F.lit(own.as_of)
    found = runs.find(related & in_time)
    earlier = [run for run in found if datasets.continues(own, run)]
    namesakes = [
        run
        for run in found
        if run.is_good and short_name(run) == short_name(own) and not datasets.continues(own, run)
    ]
    if any(run.is_good for run in earlier):
        lack = f"no earlier run of dataset {own.dataset!r} has this value"
    elif namesakes:
        last = namesakes[0]
        lack = (
            f"no earlier run of dataset {own.dataset!r} passed, but run {last.id!r} read "
            f"{last.input}. To continue its history, give {option_text('dataset', last.dataset)}"
        )
    elif any(run.is_good and datasets.continues(own, run) for run in runs.find(related & ~in_time)):
        lack = (
            f"the good runs of dataset {own.dataset!r} are later than this one, which is as of "
            f"{own.as_of:%Y-%m-%d %H:%M:%S} UTC. To be judged by them, give a later "
            f"{option_text('as_of')}"
        )
    else:
        lack = f"this output holds no earlier run of dataset {own.dataset!r}"
        if earlier:
            why = History(own, earlier).objection(earlier[0], "n_rows")
            lack += f" that can be a baseline. The last, {earlier[0].id!r}, {why}"
        elsewhere = others & (F.col("status") == "succeeded") & (F.col("dataset") != own.dataset)
        for last in runs.find(elsewhere & in_time, 1):
            lack += (
                ". If the input was renamed, give the name of its history, such as "
                f"{option_text('dataset', last.dataset)}"
            )
    return History(own, earlier, lack)


def reference_history(runs: RunIndex, own: Record, reference: str) -> History:
    """Return a history of the one run that the user chose, or raise if there is no such run."""
    if reference == own.id:
        raise InputError(
            f"{option_text('reference_run', reference)} is this run's own id. Give it another."
        )
    of_job = F.col("job") == own.job
    found = runs.find(of_job & (F.col("run_id") == reference))
    if not found:
        listed = ", ".join(repr(run.id) for run in runs.find(of_job, 5))
        raise InputError(
            f"{option_text('reference_run', reference)} is not a finished run of the job {own.job} "
            "in this output. " + (f"The latest are {listed}." if listed else "It has none yet.")
        )
    lack = f"the reference run {reference!r} does not have this value"
    return History(own, found, lack, chosen=True)
