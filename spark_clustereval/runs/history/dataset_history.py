"""Where a new run stands among the stored ones: its dataset, its time, and the runs before it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from pyspark.sql import functions as F

from spark_clustereval.errors import InputError, option_text
from spark_clustereval.options import RunOptions
from spark_clustereval.results.gates import Gate
from spark_clustereval.runs.history.datasets import Datasets, may_be_related, short_name
from spark_clustereval.runs.history.earlier_runs import EarlierRuns
from spark_clustereval.runs.history.replacing import require_other_baseline, require_same_owner
from spark_clustereval.runs.history.run_index import RunIndex
from spark_clustereval.runs.history.summaries import RunSummary
from spark_clustereval.runs.store.destinations import Destination
from spark_clustereval.spark.folders import working_folder


class DatasetHistory:
    """The stored runs that bear on one new run.

    Listing a large output is slow, so the answers are of its last listing. `refresh` lists it anew.

    Attributes:
        new_run: The run that is being written.
        index: The stored runs that may be of its dataset, have its id, or are its reference.
    """

    def __init__(self, destination: Destination, new_run: RunSummary, options: RunOptions) -> None:
        self._destination = destination
        self._options = options
        self._datasets = Datasets(working_folder(destination.spark))
        self.new_run = new_run
        named_ids = [name for name in (options.run_id, options.reference_run) if name is not None]
        is_relevant = may_be_related(new_run) | F.col("run_id").isin(named_ids)
        self.index = RunIndex(destination, is_relevant, new_run.key)
        self._listed_runs: list[RunSummary] | None = None
        # The key of the replaced run that has passed `require_replaceable`.
        self._replaceable_key: str | None = None

    def refresh(self) -> None:
        """Take note of the runs that other jobs have stored or removed since the last listing."""
        self._listed_runs = self.index.runs()

    def settle_dataset_and_time(self) -> None:
        """Name the dataset if the user did not, and let a rerun keep its earlier `as_of`."""
        if not self._options.dataset:
            name = self._datasets.default_name(self.new_run, self._runs())
            self.new_run = self.new_run._replace(dataset=name)
        if self._options.as_of is None and (replaced := self.replaced()) is not None:
            self.new_run = self.new_run._replace(as_of=replaced.as_of)

    def set_counts(self, counts: Mapping[str, float]) -> None:
        """Note what the new run found in its rows, which decides what it can be compared with."""
        self.new_run = self.new_run.with_findings(counts)

    def replaced(self) -> RunSummary | None:
        """Return the finished run that has the new run's id, if there is one."""
        if not self._options.run_id:
            return None
        return next((run for run in self._runs() if run.id == self.new_run.id), None)

    def require_replaceable(self, gates: Sequence[Gate]) -> None:
        """Refuse to replace another dataset's run, or the only baseline of one of the gates."""
        replaced = self.replaced()
        if replaced is None:
            return
        require_same_owner(self.new_run, replaced, self._datasets)
        # Noise in the new run can rule out baselines, so that case is checked again.
        has_noise = self.new_run.settings["counts"].get("n_unclustered") != 0
        if replaced.key == self._replaceable_key and not has_noise:
            return
        gated_metrics = {gate.metric for gate in gates if gate.needs_baseline}
        if gated_metrics and not (self._options.new_baseline or self._options.reference_run):
            earlier = EarlierRuns(self.new_run, self.runs_before())
            require_other_baseline(replaced, earlier, self._destination.rows_of, gated_metrics)
        self._replaceable_key = replaced.key

    def runs_of_dataset(self) -> list[RunSummary]:
        """Return the other finished runs of this job and dataset, the latest first."""
        return [run for run in self._runs_of_job() if self._datasets.continues(self.new_run, run)]

    def runs_once_stored(self, passed: bool) -> list[RunSummary]:
        """Return the runs of this job and dataset with the new one among them, the latest first."""
        self.refresh()
        others = [run for run in self.runs_of_dataset() if run.id != self.new_run.id]
        runs = [self.new_run._replace(passed=passed), *others]
        return sorted(runs, key=lambda run: run.time, reverse=True)

    def runs_before(self) -> list[RunSummary]:
        """Return those runs of this job and dataset that have another id, and are not later."""
        return [run for run in self.runs_of_dataset() if self._precedes(run)]

    def baseline_candidates(self) -> EarlierRuns:
        """Return the runs from which drops and rises are measured: the reference, or all before."""
        if self._options.reference_run is not None:
            return self._reference(self._options.reference_run)
        runs = self.runs_before()
        if any(run.is_good for run in runs):
            lack = f"no earlier run of dataset {self.new_run.dataset!r} has this value"
        else:
            lack = self._why_no_good_run(runs)
        return EarlierRuns(self.new_run, runs, lack)

    def still_holds(self, runs: Sequence[RunSummary]) -> bool:
        """Tell whether none of these runs has been replaced or deleted since it was read."""
        self.refresh()
        return {run.key for run in runs} <= {run.key for run in self._runs()}

    def _runs(self) -> list[RunSummary]:
        if self._listed_runs is None:
            self._listed_runs = self.index.runs_as_last_listed()
        return self._listed_runs

    def _runs_of_job(self) -> list[RunSummary]:
        return [run for run in self._runs() if run.job == self.new_run.job]

    def _all_runs_of_job(self) -> list[RunSummary]:
        """Return the job's runs of every dataset. Only an explanation needs them."""
        return RunIndex(self._destination, F.col("job") == self.new_run.job).runs()

    def _precedes(self, run: RunSummary) -> bool:
        return run.id != self.new_run.id and run.as_of <= self.new_run.as_of

    def _reference(self, run_id: str) -> EarlierRuns:
        option = option_text("reference_run", run_id)
        if run_id == self.new_run.id:
            raise InputError(f"{option} is this run's own id. Give it another.")
        runs = [run for run in self._runs_of_job() if run.id == run_id]
        if not runs:
            listed = ", ".join(repr(run.id) for run in self._all_runs_of_job()[:5])
            hint = f"The latest are {listed}." if listed else "It has none yet."
            raise InputError(
                f"{option} is not a finished run of the job {self.new_run.job} in this output. "
                f"{hint}"
            )
        lack = f"the reference run {run_id!r} does not have this value"
        return EarlierRuns(self.new_run, runs, lack, is_reference=True)

    def _why_no_good_run(self, runs_before: Sequence[RunSummary]) -> str:
        """Say why the dataset has no good earlier run, and name the history that may be meant."""
        new_run = self.new_run
        dataset = new_run.dataset
        good_runs = [run for run in self._runs_of_job() if run.is_good and run.id != new_run.id]
        # None of the good runs that precede the new one is of its dataset.
        for run in filter(self._precedes, good_runs):
            if new_run.input and short_name(run) == short_name(new_run):
                return (
                    f"no earlier run of dataset {dataset!r} passed, but run {run.id!r} read "
                    f"{run.input}. To continue its history, give "
                    f"{option_text('dataset', run.dataset)}"
                )
        if any(self._datasets.continues(new_run, run) for run in good_runs):
            return (
                f"the good runs of dataset {dataset!r} are later than this one, which is as of "
                f"{new_run.as_of:%Y-%m-%d %H:%M:%S} UTC. To be judged by them, give a later "
                f"{option_text('as_of')}"
            )
        reason = f"this output holds no earlier run of dataset {dataset!r}"
        if runs_before:
            last = runs_before[0]
            objection = EarlierRuns(new_run, runs_before).objection(last, "n_rows")
            reason += f" that can be a baseline. The last, {last.id!r}, {objection}"
        for run in filter(self._precedes, self._all_runs_of_job()):
            if run.passed and run.dataset != dataset:
                return (
                    f"{reason}. If the input was renamed, give the name of its history, such as "
                    f"{option_text('dataset', run.dataset)}"
                )
        return reason
