"""Whether a job may replace the finished run that has its id."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from pyspark.sql import Row
from pyspark.sql import functions as F

from spark_clustereval.errors import InputError, option_text
from spark_clustereval.runs.history.datasets import Datasets
from spark_clustereval.runs.history.earlier_runs import History, StoredMetrics
from spark_clustereval.runs.history.records import Record, nearest_first


def require_same_owner(own: Record, replaced: Record, datasets: Datasets) -> None:
    """Refuse an id that another job or dataset holds."""
    taken = f"{option_text('run_id', own.id)} would replace a run of"
    if replaced.job != own.job:
        raise InputError(
            f"{taken} the job {replaced.job}. Give this run another {option_text('run_id')}, such "
            f"as {f'{own.id}-{own.job}'!r}."
        )
    read = f", which read {replaced.input}" if replaced.input else ""
    # A run that had no name may be written again under the name that continues its history.
    renamed = not replaced.settings.get("dataset") and datasets.same_input(own, replaced)
    if not (datasets.continues(own, replaced) or (renamed and not replaced.is_good)):
        raise InputError(
            f"{taken} the dataset {replaced.dataset!r}{read}. Give this run another "
            f"{option_text('run_id')}. If it is meant to replace that one, give "
            f"{option_text('dataset', replaced.dataset)}."
        )


def require_other_baseline(
    replaced: Record, history: History, metrics_of: StoredMetrics, gated: Collection[str]
) -> None:
    """Refuse to replace a good run that no other could stand in for, as a gate's baseline."""
    if not replaced.is_good:
        return
    if replaced.settings.get("new_baseline"):
        # Measured from the runs before it, a drop that was accepted would fail again.
        history = history._replace(runs=[])

    def holders(runs: Sequence[Record]) -> list[Row]:
        rows = metrics_of([run.key for run in runs]).where(F.col("metric").isin(list(gated)))
        rows = rows.where("value IS NOT NULL AND slice_col IS NULL")
        # A sweep's columns come and go with its ks.
        clustering = F.lit("") if replaced.job == "sweep" else F.col("clustering")
        return rows.select("metric", clustering, "run_key").distinct().collect()

    alone = {(metric, clustering) for metric, clustering, _ in holders([replaced])}
    for runs in nearest_first(history.usable):
        if not alone:
            return
        by_key = {run.key: run for run in runs}
        alone -= {
            (metric, clustering)
            for metric, clustering, key in holders(runs)
            if not history.objection(by_key[key], metric)
        }
    if alone:
        raise InputError(
            f"{option_text('run_id', replaced.id)} would replace the only run from which a drop or "
            f"rise of {min(alone)[0]} could be measured. Give each run its own "
            f"{option_text('run_id')}, or replace that baseline with "
            f"{option_text('new_baseline', True)}."
        )
