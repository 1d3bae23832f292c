"""What the command `history` prints: a metric over a dataset's runs, with their gates' verdicts."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from pyspark.sql import DataFrame, Row
from pyspark.sql import functions as F

from spark_clustereval.definitions import HEADLINES
from spark_clustereval.errors import InputError, option_text, require_count, threshold_text
from spark_clustereval.results.gates import in_percent
from spark_clustereval.results.scores import format_number, text_table
from spark_clustereval.results.verdicts import IN_PERCENT
from spark_clustereval.runs.history.datasets import Datasets
from spark_clustereval.runs.history.earlier_runs import EarlierRuns
from spark_clustereval.runs.history.finished_metrics import require_finished_run
from spark_clustereval.runs.history.run_index import MAX_RUNS, RunIndex
from spark_clustereval.runs.history.summaries import RunSummary
from spark_clustereval.runs.store.destinations import Destination
from spark_clustereval.spark.failures import explained
from spark_clustereval.spark.folders import working_folder

# A curve's thresholds move from run to run, so only its best value has a trend.
_MAIN_METRICS = ("best_bcubed_f1", *HEADLINES)
_LISTED_DATASETS = 20


def history_tables(
    destination: Destination, dataset: str | None, metrics: Sequence[str] | None, last: int
) -> Iterator[str]:
    """Yield a heading and a table, as text, for each metric and clustering of the last runs.

    Without `dataset`, the output must hold only one. Without `metrics`, those that have a gate are
    shown, or else the main one.
    """
    require_count("last", last, 1, MAX_RUNS)
    all_runs = _runs_of(destination, dataset)
    dataset = all_runs[0].dataset
    runs = {run.key: run for run in all_runs[:last]}
    verdicts = _counted_verdicts(destination.rows_of("gates", runs))
    stored_values = destination.rows_of("metrics", runs).where("slice_col IS NULL")
    shown_metrics, rows = _values_to_show(stored_values, metrics, verdicts, dataset)

    series = defaultdict(list)
    for row in sorted(rows, key=lambda row: runs[row.run_key].time):
        job = runs[row.run_key].job
        series[shown_metrics.index(row.metric), job, row.clustering, row.parameter or 0].append(row)
    datasets = Datasets(working_folder(destination.spark))
    relative = {verdict.metric for verdict in verdicts if verdict.kind.startswith(IN_PERCENT)}
    for (_, job, *_), values in sorted(series.items()):
        first = values[0]
        at = "" if first.parameter is None else f" at {threshold_text(first.parameter)}"
        yield f"\n{first.metric} of {first.clustering}{at}, dataset {dataset}, job {job}"
        cells = _cells(values, _outcomes(verdicts), runs, datasets, first.metric in relative)
        yield text_table(cells)
    if len(all_runs) > last:
        yield f"\nThese are the last {last:,} runs. For earlier ones, raise {option_text('last')}."


def _runs_of(destination: Destination, dataset: str | None) -> list[RunSummary]:
    """Return the runs of the dataset, or of the output's only dataset, the latest first."""
    if dataset is not None:
        with explained(f"Cannot read {destination.title}"):
            runs = RunIndex(destination, F.col("dataset") == dataset).runs()
        if runs:
            return runs
    require_finished_run(destination)
    runs = RunIndex(destination, F.lit(True)).runs()
    names = sorted({run.dataset for run in runs})
    if dataset is None and len(names) == 1:
        return runs
    problem = "holds several datasets" if dataset is None else f"has no dataset {dataset!r}"
    listed = ", ".join(map(repr, names[:_LISTED_DATASETS]))
    if len(names) > _LISTED_DATASETS:
        listed += " and more"
    raise InputError(
        f"{destination.title} {problem}. Set {option_text('dataset')} to one of {listed}."
    )


def _values_to_show(
    stored_values: DataFrame, asked: Sequence[str] | None, verdicts: Sequence[Row], dataset: str
) -> tuple[Sequence[str], list[Row]]:
    """Return the names of the metrics to show, and their rows of `metrics`."""
    gated = {verdict.metric for verdict in verdicts}
    candidates = asked or [*_MAIN_METRICS, *gated]
    rows = stored_values.where(F.col("metric").isin(list(candidates))).drop("created_at").collect()
    present = {row.metric for row in rows}
    main = [metric for metric in _MAIN_METRICS if metric in present]
    shown = asked or sorted(gated & present) or main[:1]
    for metric in shown:
        if metric not in present:
            names = sorted(name for (name,) in stored_values.select("metric").distinct().collect())
            raise InputError(
                f"The runs of {dataset!r} have no metric {metric!r}. They have: {', '.join(names)}."
            )
    return shown, [row for row in rows if row.metric in shown]


def _counted_verdicts(gates: DataFrame) -> list[Row]:
    """Return a row for each gate of each run and clustering, with its slices counted."""
    conditions = {
        "failed": "NOT passed",
        "failed_slices": "NOT passed AND slice_col IS NOT NULL",
        "checked": "judged IS NOT NULL",
    }
    counts = [F.expr(f"count_if({test}) AS {name}") for name, test in conditions.items()]
    by_gate = gates.groupBy("run_id", "clustering", "parameter", "metric", "gate", "kind")
    return sorted(by_gate.agg(*counts).collect(), key=lambda row: row.gate)


def _subject(row: Row) -> tuple[object, ...]:
    """Return what a row of `metrics` or of `gates` is about."""
    return row.run_id, row.clustering, row.parameter, row.metric


def _outcomes(verdicts: Sequence[Row]) -> Mapping[tuple[object, ...], list[str]]:
    """Return the verdicts on each `_subject`, in words."""
    outcomes = defaultdict(list)
    for verdict in verdicts:
        if not verdict.failed:
            outcome = "passes" if verdict.checked else "is not judged"
        elif verdict.failed > verdict.failed_slices:
            outcome = "FAILS"
        elif verdict.gate.startswith("each"):
            # Of a gate on each group, only the worst verdicts are stored.
            outcome = "FAILS in some groups"
        else:
            outcome = f"FAILS in {verdict.failed:,} of the slices"
        outcomes[_subject(verdict)].append(f"{verdict.gate} {outcome}")
    return outcomes


def _cells(
    values: Sequence[Row],
    outcomes: Mapping[tuple[object, ...], list[str]],
    runs: Mapping[str, RunSummary],
    datasets: Datasets,
    with_percent: bool,
) -> list[list[str]]:
    """Return a heading row, and a row for each of one metric's values, the oldest first."""
    cells = [["as of (UTC)", "run", "status", "value", "change", "95% interval", "gates"]]
    for position, row in enumerate(values):
        run = runs[row.run_key]
        status = "succeeded" if run.passed else "failed_gates"
        if run.settings.get("trial"):
            status += ", trial"
        change = ""
        for earlier in reversed(values[:position]):
            are_defined = row.value is not None and earlier.value is not None
            if are_defined and _is_baseline(runs[earlier.run_key], run, row.metric, datasets):
                change = f"{row.value - earlier.value:+.4g}"
                if with_percent and earlier.value:
                    change += f" ({in_percent(row.value - earlier.value, earlier.value):+.4g}%)"
                break
        cells.append(
            [
                f"{run.as_of:%Y-%m-%d %H:%M}",
                row.run_id,
                status,
                "undefined" if row.value is None else format_number(row.value),
                change,
                "" if row.ci_low is None else f"{row.ci_low:.4g} to {row.ci_high:.4g}",
                "; ".join(outcomes.get(_subject(row), [])),
            ]
        )
    return cells


def _is_baseline(earlier: RunSummary, run: RunSummary, metric: str, datasets: Datasets) -> bool:
    """Tell whether a gate would measure the run's change from the earlier run."""
    if not datasets.continues(run, earlier):
        return False
    return EarlierRuns(run, []).objection(earlier, metric) is None
