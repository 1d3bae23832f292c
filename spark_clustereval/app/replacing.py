"""Whether a job may replace the finished run that has its id."""

from __future__ import annotations

import shlex
from collections.abc import Collection

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_clustereval.app.datasets import Datasets
from spark_clustereval.app.history import History
from spark_clustereval.app.records import Record
from spark_clustereval.errors import InputError


def require_same_owner(own: Record, replaced: Record, datasets: Datasets | None) -> None:
    """Refuse an id that another job or dataset holds. Without `datasets`, ask only of the job."""
    taken = f"--run-id {own.id} would replace a run of"
    if replaced.job != own.job:
        raise InputError(
            f"{taken} the job {replaced.job}. Give this run another --run-id, such as "
            f"{shlex.quote(f'{own.id}-{own.job}')}."
        )
    if datasets is not None and not datasets.continues(own, replaced):
        raise InputError(
            f"{taken} the dataset {replaced.dataset!r}, which read {replaced.input}. Give this "
            "run another --run-id. If it is meant to replace that one, give "
            f"--dataset {shlex.quote(replaced.dataset)}."
        )


def require_other_baseline(
    replaced: Record, history: History, metrics: DataFrame, gated: Collection[str]
) -> None:
    """Refuse to replace a good run that no other could stand in for, as a gate's baseline."""
    if not replaced.is_good:
        return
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
