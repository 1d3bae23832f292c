"""One run's place among those of an output: its dataset, its time, its id and its history."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_clustereval.results.gates import Gate
from spark_clustereval.runs.comparability import settings_of
from spark_clustereval.runs.datasets import Datasets, absolute, short_name
from spark_clustereval.runs.destinations import Destination
from spark_clustereval.runs.history import History, read_history, reference_history
from spark_clustereval.runs.records import Record, read_records
from spark_clustereval.runs.redaction import options_to_store
from spark_clustereval.runs.replacing import require_other_baseline, require_same_owner
from spark_clustereval.runs.storage import key_of_run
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
        self._destination, self._options = destination, options_to_store(options)
        given, working = self._options, working_folder(destination.spark)
        self._datasets = Datasets(working)
        path = given.get("input") and absolute(given["input"], working)
        input = given.get("answers") or given.get("input_table") or path or ""
        as_of, settings = given["as_of"] or created_at, settings_of(job, given)
        own = Record(key_of_run(run_id), run_id, job, "", input, as_of, created_at, True, settings)
        # Until the rows are read, they are taken to have no noise, which rules out no baseline.
        own = own.knowing({"n_unclustered": 0})
        self.own = own._replace(dataset=given["dataset"] or short_name(own))

    def set_counts(self, counts: Mapping[str, float]) -> None:
        self.own = self.own.knowing(counts)

    def settle_and_check(self, gates: Sequence[Gate]) -> None:
        """Settle the run's dataset and time, and raise if it could not be stored or judged."""
        if not self._options["dataset"]:
            self.own = self.own._replace(
                dataset=self._datasets.default_name(self.own, self._runs())
            )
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
            metrics = self._destination.read("metrics")
            require_other_baseline(replaced, self.history(), metrics, gated)

    def history(self, reference: str | None = None) -> History:
        if reference is not None:
            return reference_history(self._runs(), self.other_metrics(), self.own, reference)
        return read_history(self._runs(), self.other_metrics(), self.own, self._datasets)

    def other_metrics(self) -> DataFrame | None:
        if not self._destination.exists("metrics"):
            return None
        return self._destination.read("metrics").where(F.col("run_key") != self.own.key)

    def _runs(self) -> DataFrame:
        return self._destination.read("runs")

    def replaced(self) -> Record | None:
        if not self._options["run_id"]:
            return None
        found = read_records(self._runs().where(F.col("run_key") == self.own.key), 1)
        return found[0] if found else None
