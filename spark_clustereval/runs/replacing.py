"""Whether a job may replace the finished run that has its id."""

from __future__ import annotations

import shlex
from collections.abc import Collection

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_clustereval.errors import InputError
from spark_clustereval.runs.datasets import Datasets
from spark_clustereval.runs.history import History
from spark_clustereval.runs.records import Record


def require_same_owner(own: Record, replaced: Record, datasets: Datasets) -> None:
    """Refuse an id that another job or dataset holds."""
    taken = f"--run-id {own.id} would replace a run of"
    if replaced.job != own.job:
        raise InputError(
            f"{taken} the job {replaced.job}. Give this run another --run-id, such as "
            f"{shlex.quote(f'{own.id}-{own.job}')}."
        )
    read = f", which read {replaced.input}" if replaced.input else ""
    # A run that had no name may be written again under the name that continues its history.
    renamed = not replaced.settings.get("dataset") and datasets.same_input(own, replaced)
    if not (datasets.continues(own, replaced) or (renamed and not replaced.is_good)):
        raise InputError(
            f"{taken} the dataset {replaced.dataset!r}{read}. Give this "
            "run another --run-id. If it is meant to replace that one, give "
            f"--dataset {shlex.quote(replaced.dataset)}."
        )


def require_other_baseline(
    replaced: Record, history: History, metrics: DataFrame, gated: Collection[str]
) -> None:
    """Refuse to replace a good run that no other could stand in for, as a gate's baseline."""
    if not replaced.is_good:
        return
    if replaced.settings.get("new_baseline"):
        # Measured from the runs before it, a drop that was accepted would fail again.
        history = history._replace(runs=[])
    keys = [replaced.key, *(run.key for run in history.runs)]
    rows = metrics.where(F.col("run_key").isin(keys) & F.col("metric").isin(list(gated)))
    rows = rows.where("value IS NOT NULL AND slice_col IS NULL")
    # A sweep's columns come and go with its ks.
    clustering = F.lit("") if replaced.job == "sweep" else F.col("clustering")
    holders = rows.groupBy("metric", clustering).agg(F.collect_set("run_key")).collect()
    for metric, _, holding in sorted(holders):
        others = (run for run in history.runs if run.key in holding)
        if replaced.key in holding and all(history.objection(run, metric) for run in others):
            raise InputError(
                f"--run-id {replaced.id} would replace the only run from which a drop or rise of "
                f"{metric} could be measured. Give each run its own --run-id, or replace that "
                "baseline with --new-baseline."
            )
