"""What one run will store: its metrics, its tables, and the sections of its report."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from spark_clustereval.inputs.groups import stored_group
from spark_clustereval.inputs.keys import storable
from spark_clustereval.inputs.sharing import driver_table
from spark_clustereval.options import TableOptions
from spark_clustereval.reporting.losses import Loss
from spark_clustereval.reporting.page import Section
from spark_clustereval.results.gates import Measurement
from spark_clustereval.results.scores import Scores, metric_rows, score_of, with_noise_of
from spark_clustereval.runs.redaction import Secrets
from spark_clustereval.runs.store.tables import SCHEMAS, columns_of
from spark_clustereval.spark.staging import Staging

Cell = TypeVar("Cell", str, str | None, str | float | None)
_SCORE_SCHEMA = """clustering string, baseline string, parameter double, metric string,
    value double, ci_low double, ci_high double, note string, method string"""


class _StoredScore(NamedTuple):
    measurement: Measurement
    method: str


@dataclass
class RunContents:
    """A kind of run fills this from a result, and the writer then stores it.

    Attributes:
        options: What the user asked the run to store besides its metrics.
        planned_tables: The tables that the run must have, besides `runs` and `metrics`.
        wants_report: Whether `sections` are needed.
        staging: The run's place for temporary tables. They last until the run is written.
        baseline_source: The path or table from which a job read its baseline, if it read one.
        tables: The rows of each table. Those under "metrics" are of slices.
        positions: Where in `sections` each evaluated clustering is.
        losses: Where each of them loses precision and recall, if it has labels and a section.
        printed: The result as a job prints it, in paragraphs.
        parameter_name: What messages call the column `parameter` of `metrics`.
        awaits_answers: Whether the run is a sample for review, which has no score to judge yet.
        is_registry: Whether the run has a registry of lasting ids, for later runs to continue.
        continued_registry: The fingerprint of the registry that it continues, if there is one.
    """

    spark: SparkSession
    options: TableOptions
    planned_tables: Sequence[str]
    wants_report: bool
    staging: Staging
    secrets: Secrets
    baseline_source: str | None

    tables: dict[str, DataFrame] = field(default_factory=dict)
    sections: list[Section] = field(default_factory=list)
    positions: dict[str | None, int] = field(default_factory=dict)
    losses: dict[str | None, list[Loss]] = field(default_factory=dict)
    printed: list[str] = field(default_factory=list)
    parameter_name: str = "k"
    awaits_answers: bool = False
    is_registry: bool = False
    continued_registry: str | None = None
    _scores: list[_StoredScore] = field(default_factory=list)

    @property
    def measurements(self) -> list[Measurement]:
        """The scores of whole clusterings, in the form that gates judge."""
        return [score.measurement for score in self._scores]

    def metrics(self) -> DataFrame:
        """Return the run's rows of the table `metrics`: its scores, and those of its slices."""
        *names, _method = (column.split()[0] for column in _SCORE_SCHEMA.split(","))
        rows = [
            [*(getattr(score.measurement, name) for name in names), score.method]
            for score in self._scores
        ]
        metrics = driver_table(self.spark, rows, _SCORE_SCHEMA)
        if "metrics" in self.tables:
            return self.tables["metrics"].unionByName(metrics, allowMissingColumns=True)
        return metrics

    def name_clusters(self, names: Mapping[Any, str] | DataFrame | None) -> None:
        """Put the caller's names into `options`. A run's plan has at most the path of a file."""
        self.options = self.options.replace(names=names)

    def baseline_name(self, column: str) -> str:
        """Return what the stored tables call a column of a separate baseline table."""
        return f"{self.baseline_source or 'baseline'}: {column}"

    def add_scores(
        self,
        scores: Scores,
        clustering: str,
        baseline: str | None = None,
        parameter: float | None = None,
    ) -> None:
        """Add the scores of one whole clustering. `parameter` is its k or its threshold."""
        for metric, value, ci_low, ci_high, method, note in metric_rows(scores):
            measurement = Measurement(
                metric=metric,
                value=_as_float(value),
                ci_low=_as_float(ci_low),
                ci_high=_as_float(ci_high),
                note=self._without_secrets(note),
                clustering=self._without_secrets(clustering),
                baseline=self._without_secrets(baseline),
                parameter=_as_float(parameter),
            )
            measurement = with_noise_of(score_of(scores, metric), measurement)
            self._scores.append(_StoredScore(measurement, method))

    def add_table(self, table: str, rows: DataFrame, **constants: str | float | None) -> None:
        """Add rows to a table, with only the columns that it stores, and with ids as text.

        `constants` are further columns that have one value in all of these rows.
        """
        types = columns_of(table)
        columns = {
            column.name: storable(F.col(column.name), column.dataType)
            for column in rows.schema
            if column.name in types
        }
        if "group_id" in columns:
            columns["group_id"] = stored_group(rows)
        for name, value in constants.items():
            columns[name] = F.lit(self._without_secrets(value))
        rows = rows.select(
            *(value.cast(types[name]).alias(name) for name, value in columns.items())
        )
        if table in self.tables:
            rows = self.tables[table].unionByName(rows, allowMissingColumns=True)
        self.tables[table] = rows

    def add_rows(self, table: str, rows: Iterable[Mapping[str, Any]]) -> None:
        """Add rows from the driver to a table. A column that a row lacks is null."""
        values = [[row.get(column) for column in columns_of(table)] for row in rows]
        self.add_table(table, driver_table(self.spark, values, SCHEMAS[table]))

    def _without_secrets(self, value: Cell) -> Cell:
        return self.secrets.strip(value) if isinstance(value, str) else value


def _as_float(value: float | None) -> float | None:
    """Return a count or a NumPy number as the stored tables would give it back."""
    return None if value is None else float(value)
