"""One run's place among those of an output: its dataset, its time, its id and its history."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import Any

from pyspark.sql import DataFrame

from spark_clustereval.results.gates import Gate
from spark_clustereval.runs.history.comparability import settings_of
from spark_clustereval.runs.history.datasets import Datasets, absolute, short_name
from spark_clustereval.runs.history.earlier_runs import History, read_history, reference_history
from spark_clustereval.runs.history.records import Record
from spark_clustereval.runs.history.replacing import require_other_baseline, require_same_owner
from spark_clustereval.runs.history.run_index import RunIndex
from spark_clustereval.runs.redaction import options_to_store
from spark_clustereval.runs.store.destinations import Destination
from spark_clustereval.runs.store.storage import key_of_run
from spark_clustereval.spark.folders import working_folder


class Ledger:
    def __init__(
        self,
        destination: Destination,
        job: str,
        run_id: str,
        created_at: datetime,
        options: Mapping[str, Any],
    ) -> None:
        self._destination = destination
        self._options = options_to_store(options)
        self.index = RunIndex(destination)
        given = self._options
        working = working_folder(destination.spark)
        self._datasets = Datasets(working)
        path = given.get("input") and absolute(given["input"], working)
        input = given.get("answers") or given.get("input_table") or path or ""
        as_of = given["as_of"] or created_at
        settings = settings_of(job, given)
        own = Record(key_of_run(run_id), run_id, job, "", input, as_of, created_at, True, settings)
        # Until the rows are read, they are taken to have no noise, which rules out no baseline.
        own = own.knowing({"n_unclustered": 0})
        self.own = own._replace(dataset=given["dataset"] or short_name(own))

    def set_counts(self, counts: Mapping[str, float]) -> None:
        self.own = self.own.knowing(counts)

    def settle_and_check(self, gates: Sequence[Gate]) -> None:
        """Settle the run's dataset and time, and raise if it could not be stored or judged."""
        if not self._options["dataset"]:
            self.own = self.own._replace(dataset=self._datasets.default_name(self.own, self.index))
        replaced = self.replaced()
        if replaced is not None and self._options["as_of"] is None:
            self.own = self.own._replace(as_of=replaced.as_of)
        self._require_replaceable(replaced, gates)
        if self._options["reference_run"] is not None:
            self.history(self._options["reference_run"])

    def require_replaceable(self, gates: Sequence[Gate]) -> None:
        """Ask again at the end, since another job may have stored this id meanwhile."""
        self._require_replaceable(self.replaced(), gates)

    def _require_replaceable(self, replaced: Record | None, gates: Sequence[Gate]) -> None:
        if replaced is None:
            return
        require_same_owner(self.own, replaced, self._datasets)
        gated = {gate.metric for gate in gates if gate.needs_baseline}
        has_other_start = self._options["new_baseline"] or self._options["reference_run"]
        if gated and not has_other_start:
            require_other_baseline(replaced, self.history(), self.metrics_of, gated)

    def history(self, reference: str | None = None) -> History:
        if reference is not None:
            return reference_history(self.index, self.own, reference)
        return read_history(self.index, self.own, self._datasets)

    def metrics_of(self, run_keys: Collection[str]) -> DataFrame:
        return self._destination.rows_of("metrics", run_keys)

    def replaced(self) -> Record | None:
        return self.index.with_key(self.own.key) if self._options["run_id"] else None
