"""How a metric went over a dataset's runs, with the verdicts of their gates."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from pyspark.sql import DataFrame, Row
from pyspark.sql import functions as F

from spark_clustereval.errors import InputError, require_count, threshold_text
from spark_clustereval.registry import HEADLINES
from spark_clustereval.results.scores import format_number, text_table
from spark_clustereval.runs.datasets import Datasets
from spark_clustereval.runs.destinations import Destination
from spark_clustereval.runs.history import History
from spark_clustereval.runs.records import Record, finished_metrics, read_records, with_findings
from spark_clustereval.runs.redaction import without_credentials
from spark_clustereval.spark.folders import working_folder


def history_tables(
    destination: Destination, name: str | None, asked: Sequence[str] | None, last: int
) -> Iterator[str]:
    """Yield a table as text for each metric and clustering of a dataset's last runs."""
    require_count("--last", last, 1, 10_000)
    metrics = finished_metrics(destination).where("slice_col IS NULL")
    dataset = _dataset(metrics, name, destination.flag)
    # An earlier release may have stored a name with a signature in it.
    title = without_credentials(dataset)
    metrics = metrics.where(F.col("dataset") == dataset)
    records = read_records(destination.read("runs").where(F.col("dataset") == dataset))
    records = with_findings(records, destination.read("metrics"))
    ids = [run.id for run in records[:last]]
    verdicts = _verdicts(destination, ids)
    names = metrics.where(F.col("run_id").isin(ids)).select("metric").distinct()
    known = {row.metric for row in names.collect()}
    gated = sorted({row.metric for row in verdicts} & known)
    # A curve's thresholds move from run to run, so only its best value has a trend.
    main = [each for each in ("best_bcubed_f1", *HEADLINES) if each in known]
    wanted = asked or gated or main[:1]
    for metric in wanted:
        if metric not in known:
            listed = ", ".join(sorted(known))
            raise InputError(
                f"The runs of {title!r} have no metric {metric!r}. They have: {listed}."
            )
    shown = metrics.where(F.col("run_id").isin(ids) & F.col("metric").isin(wanted))
    runs, datasets = {run.id: run for run in records}, Datasets(working_folder(destination.spark))
    series = defaultdict(list)
    for row in sorted(shown.collect(), key=lambda row: runs[row.run_id].time):
        series[wanted.index(row.metric), row.job, row.clustering, row.parameter or 0].append(row)
    for _, each in sorted(series.items()):
        first = each[0]
        at = "" if first.parameter is None else f" at {threshold_text(first.parameter)}"
        yield f"\n{first.metric} of {first.clustering}{at}, dataset {title}, job {first.job}"
        yield text_table(_cells(each, verdicts, runs, datasets))
    if records[last:]:
        yield f"\nThese are the last {last:,} runs. Raise --last to see earlier ones."


def _dataset(metrics: DataFrame, given: str | None, name: str) -> str:
    if given is not None and not metrics.where(F.col("dataset") == given).isEmpty():
        return given
    found = [row[0] for row in metrics.select("dataset").distinct().orderBy("dataset").take(21)]
    if given is None and len(found) == 1:
        return found[0]
    problem = "holds several datasets" if given is None else f"has no dataset {given!r}"
    listed = ", ".join(repr(without_credentials(each)) for each in found[:20])
    listed += " and more" if found[20:] else ""
    raise InputError(f"{name} {problem}. Set --dataset to one of {listed}.")


def _verdicts(destination: Destination, ids: Sequence[str]) -> list[Row]:
    """Return a row for each gate of each run and clustering, with its slices counted."""
    if not destination.exists("gates"):
        return []
    gates = destination.read("gates").where(F.col("run_id").isin(list(ids)))
    counts = {
        "failed": "NOT passed",
        "failed_slices": "NOT passed AND slice_col IS NOT NULL",
        "checked": "judged IS NOT NULL",
    }
    groups = gates.groupBy("run_id", "clustering", "parameter", "metric", "gate")
    totals = (F.expr(f"count_if({test}) AS {name}") for name, test in counts.items())
    return groups.agg(*totals).orderBy("gate").collect()


def _cells(
    rows: Sequence[Row], verdicts: Sequence[Row], runs: Mapping[str, Record], datasets: Datasets
) -> list[list[str]]:
    def scope(row: Row) -> tuple[object, ...]:
        return row.run_id, row.clustering, row.parameter, row.metric

    outcomes = defaultdict(list)
    for each in verdicts:
        outcome = "FAILS" if each.failed else "passes" if each.checked else "is not judged"
        only_slices = each.failed and each.failed == each.failed_slices
        if only_slices:
            # Of a gate on each group, only the worst verdicts are stored.
            is_each = each.gate.startswith("each")
            outcome += " in some groups" if is_each else f" in {each.failed:,} of the slices"
        outcomes[scope(each)].append(f"{each.gate} {outcome}")
    cells = [["as of (UTC)", "run", "status", "value", "change", "95% interval", "gates"]]
    for place, row in enumerate(rows):
        run = runs[row.run_id]
        earlier = (each for each in reversed(rows[:place]) if each.value is not None)
        before = next(
            (e for e in earlier if _is_baseline(runs[e.run_id], run, row.metric, datasets)), None
        )
        cells.append(
            [
                f"{run.as_of:%Y-%m-%d %H:%M}",
                row.run_id,
                f"{row.status}, trial" if row.trial else row.status,
                "undefined" if row.value is None else format_number(row.value),
                "" if before is None or row.value is None else f"{row.value - before.value:+.4g}",
                "" if row.ci_low is None else f"{row.ci_low:.4g} to {row.ci_high:.4g}",
                "; ".join(outcomes[scope(row)]),
            ]
        )
    return cells


def _is_baseline(earlier: Record, run: Record, metric: str, datasets: Datasets) -> bool:
    """Tell whether a gate would measure the run's change from the earlier one."""
    return datasets.continues(run, earlier) and not History(run, []).objection(earlier, metric)
