"""Whether a job may replace the finished run that has its id."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from pyspark.sql import functions as F

from spark_clustereval.errors import InputError, option_text
from spark_clustereval.runs.history.datasets import Datasets
from spark_clustereval.runs.history.earlier_runs import EarlierRuns, StoredRows
from spark_clustereval.runs.history.summaries import RunSummary, in_growing_batches


def require_same_owner(new: RunSummary, replaced: RunSummary, datasets: Datasets) -> None:
    """Refuse a run id that another job or dataset holds."""
    taken = f"{option_text('run_id', new.id)} would replace a run of"
    if replaced.job != new.job:
        raise InputError(
            f"{taken} the job {replaced.job}. Give this run another {option_text('run_id')}, such "
            f"as {f'{new.id}-{new.job}'!r}."
        )
    if datasets.continues(new, replaced):
        return
    # A run that had no name may be written again under the name that continues its history.
    is_renamed = not replaced.settings.get("dataset") and datasets.same_input(new, replaced)
    if is_renamed and not replaced.is_good:
        return
    read = f", which read {replaced.input}" if replaced.input else ""
    raise InputError(
        f"{taken} the dataset {replaced.dataset!r}{read}. Give this run another "
        f"{option_text('run_id')}. If it is meant to replace that one, give "
        f"{option_text('dataset', replaced.dataset)}."
    )


def require_other_baseline(
    replaced: RunSummary, earlier: EarlierRuns, stored: StoredRows, gated_metrics: Collection[str]
) -> None:
    """Refuse to replace a good run that no other could stand in for, as a gate's baseline."""
    if not replaced.is_good:
        return
    others = earlier.usable
    if replaced.settings.get("new_baseline"):
        # Measured from the runs before it, a drop that was accepted would fail again.
        others = []

    def values_in(runs: Sequence[RunSummary]) -> list[tuple[RunSummary, str, str]]:
        """Return a run, a gated metric and a clustering for each value in these runs."""
        by_key = {run.key: run for run in runs}
        rows = stored("metrics", by_key).where(F.col("metric").isin(list(gated_metrics)))
        rows = rows.where("value IS NOT NULL AND slice_col IS NULL")
        # A sweep's columns come and go with its ks.
        clustering = F.lit("") if replaced.job == "sweep" else F.col("clustering")
        rows = rows.select("run_key", "metric", clustering).coalesce(1).distinct()
        return [(by_key[key], metric, name) for key, metric, name in rows.collect()]

    batches = in_growing_batches(others)
    # One query reads the replaced run and the latest other one, which usually settles it.
    values = values_in([replaced, *next(batches, [])])
    without_baseline = {(metric, name) for run, metric, name in values if run is replaced}
    while True:
        without_baseline -= {
            (metric, name)
            for run, metric, name in values
            if run is not replaced and earlier.objection(run, metric) is None
        }
        if not without_baseline:
            return
        batch = next(batches, None)
        if batch is None:
            break
        values = values_in(batch)
    metric, _ = min(without_baseline)
    raise InputError(
        f"{option_text('run_id', replaced.id)} would replace the only run from which a drop or "
        f"rise of {metric} could be measured. Give each run its own {option_text('run_id')}, or "
        f"replace that baseline with {option_text('new_baseline', True)}."
    )
