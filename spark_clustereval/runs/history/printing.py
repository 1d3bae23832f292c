"""How a metric went over a dataset's runs, with the verdicts of their gates."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from pyspark.sql import DataFrame, Row
from pyspark.sql import functions as F

from spark_clustereval.definitions import HEADLINES
from spark_clustereval.errors import InputError, option_text, require_count, threshold_text
from spark_clustereval.results.scores import format_number, text_table
from spark_clustereval.runs.history.datasets import Datasets
from spark_clustereval.runs.history.earlier_runs import History
from spark_clustereval.runs.history.records import Record, micros
from spark_clustereval.runs.history.run_index import RunIndex, stored_datasets
from spark_clustereval.runs.redaction import without_credentials
from spark_clustereval.runs.store.destinations import Destination
from spark_clustereval.spark.failures import explained
from spark_clustereval.spark.folders import working_folder


def history_tables(
    destination: Destination, name: str | None, asked: Sequence[str] | None, last: int
) -> Iterator[str]:
    """Yield a table as text for each metric and clustering of a dataset's last runs."""
    require_count("last", last, 1, 10_000)
    index = RunIndex(destination)
    with explained(f"Cannot read {destination.title}"):
        records = [] if name is None else index.find(F.col("dataset") == name)
    if not records:
        dataset = _only_dataset(stored_datasets(index, destination), name, destination.title)
        records = index.find(F.col("dataset") == dataset)
    title = records[0].dataset
    runs = {run.key: run for run in records[:last]}
    verdicts = _verdicts(destination.rows_of("gates", runs))
    metrics = destination.rows_of("metrics", runs).where("slice_col IS NULL")
    candidates = asked or ["best_bcubed_f1", *HEADLINES, *(row.metric for row in verdicts)]
    found = metrics.where(F.col("metric").isin(list(set(candidates))))
    # The time keeps apart two runs of one id, should one replace the other meanwhile.
    timed = found.withColumn("began", F.unix_micros("created_at")).drop("created_at")
    rows = [row for row in timed.collect() if row.began == micros(runs[row.run_key].created_at)]
    known = {row.metric for row in rows}
    gated = sorted({row.metric for row in verdicts} & known)
    # A curve's thresholds move from run to run, so only its best value has a trend.
    main = [each for each in ("best_bcubed_f1", *HEADLINES) if each in known]
    wanted = asked or gated or main[:1]
    for metric in wanted:
        if metric not in known:
            listed = ", ".join(sorted(n for (n,) in metrics.select("metric").distinct().collect()))
            raise InputError(
                f"The runs of {title!r} have no metric {metric!r}. They have: {listed}."
            )
    shown = [row for row in rows if row.metric in wanted]
    datasets = Datasets(working_folder(destination.spark))
    series = defaultdict(list)
    for row in sorted(shown, key=lambda row: runs[row.run_key].time):
        job = runs[row.run_key].job
        series[wanted.index(row.metric), job, row.clustering, row.parameter or 0].append(row)
    for (_, job, *_), each in sorted(series.items()):
        first = each[0]
        at = "" if first.parameter is None else f" at {threshold_text(first.parameter)}"
        yield f"\n{first.metric} of {first.clustering}{at}, dataset {title}, job {job}"
        yield text_table(_cells(each, verdicts, runs, datasets))
    if records[last:]:
        yield f"\nThese are the last {last:,} runs. For earlier ones, raise {option_text('last')}."


def _only_dataset(found: Sequence[str], given: str | None, name: str) -> str:
    if given is None and len(found) == 1:
        return found[0]
    problem = "holds several datasets" if given is None else f"has no dataset {given!r}"
    listed = ", ".join(repr(without_credentials(each)) for each in found[:20])
    listed += " and more" if found[20:] else ""
    raise InputError(f"{name} {problem}. Set {option_text('dataset')} to one of {listed}.")


def _verdicts(gates: DataFrame) -> list[Row]:
    """Return a row for each gate of each run and clustering, with its slices counted."""
    counts = {
        "failed": "NOT passed",
        "failed_slices": "NOT passed AND slice_col IS NOT NULL",
        "checked": "judged IS NOT NULL",
    }
    groups = gates.groupBy("run_id", "clustering", "parameter", "metric", "gate")
    totals = (F.expr(f"count_if({test}) AS {name}") for name, test in counts.items())
    return sorted(groups.agg(*totals).collect(), key=lambda row: row.gate)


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
        run = runs[row.run_key]
        status = "succeeded" if run.passed else "failed_gates"
        earlier = (each for each in reversed(rows[:place]) if each.value is not None)
        before = next(
            (e for e in earlier if _is_baseline(runs[e.run_key], run, row.metric, datasets)), None
        )
        cells.append(
            [
                f"{run.as_of:%Y-%m-%d %H:%M}",
                row.run_id,
                f"{status}, trial" if run.settings.get("trial") else status,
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
