"""What one run will store: its metrics, its tables, and the sections of its report."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from spark_clustereval.inputs.groups import stored_group
from spark_clustereval.inputs.keys import storable
from spark_clustereval.inputs.sharing import driver_table
from spark_clustereval.reporting.page import Section
from spark_clustereval.results.scores import Score, Scores, entries_of, metric_rows
from spark_clustereval.runs.redaction import Secrets
from spark_clustereval.runs.store.tables import SCHEMAS, columns_of
from spark_clustereval.spark.staging import Staging


class RunContents:
    def __init__(
        self, spark: SparkSession, options: Mapping[str, Any], tables: list[str], staging: Staging
    ) -> None:
        """`tables` names those that the run must have, besides `runs` and `metrics`."""
        self._spark = spark
        self.options = options
        self.planned = tables
        self.staging = staging
        self.wants_report = bool(options["report"] or options["store_report"])
        # The rows of `metrics` that are of whole clusterings, from the column `clustering` on.
        self.metrics: list[tuple[Any, ...]] = []
        # The same scores, by their clustering, parameter and name.
        self.scores: dict[tuple[Any, ...], Score] = {}
        self.tables: dict[str, DataFrame] = {}
        self.sections: list[Section] = []
        # For a run of lasting ids, the runs that the registry had seen before it.
        self.continued_registry: int | None = None
        self.secrets = Secrets(options)

    def add_scores(
        self,
        scores: Scores,
        clustering: str,
        baseline: str | None = None,
        parameter: float | None = None,
    ) -> None:
        parameter = None if parameter is None else float(parameter)
        for row in metric_rows(scores):
            self.metrics.append(tuple(map(self._safe, (clustering, baseline, parameter, *row))))
        for name, score in entries_of(scores).items():
            self.scores[self._safe(clustering), parameter, name] = score

    def add_table(self, name: str, frame: DataFrame, **constants: Any) -> None:
        kinds = columns_of(name)
        values = {
            f.name: storable(F.col(f.name), f.dataType) for f in frame.schema if f.name in kinds
        }
        if "group_id" in values:
            values["group_id"] = stored_group(frame)
        values |= {key: F.lit(self._safe(value)) for key, value in constants.items()}
        frame = frame.select(*(value.cast(kinds[key]).alias(key) for key, value in values.items()))
        if name in self.tables:
            frame = self.tables[name].unionByName(frame, allowMissingColumns=True)
        self.tables[name] = frame

    def add_rows(self, name: str, rows: Iterable[Mapping[str, Any]]) -> None:
        values = [[row.get(column) for column in columns_of(name)] for row in rows]
        self.add_table(name, driver_table(self._spark, values, SCHEMAS[name]))

    def _safe(self, value: Any) -> Any:
        return self.secrets.strip(value) if isinstance(value, str) else value
