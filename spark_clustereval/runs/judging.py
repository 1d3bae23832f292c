"""Judging a run's gates against its own values and those of the dataset's earlier runs."""

from __future__ import annotations

from spark_clustereval.results.gates import Baselines, judge
from spark_clustereval.results.verdicts import Verdict
from spark_clustereval.runs.contents import RunContents
from spark_clustereval.runs.history.baselines import gated_groups, gated_values
from spark_clustereval.runs.history.dataset_history import DatasetHistory
from spark_clustereval.runs.history.discounts import with_previous_discounts, with_slice_discounts
from spark_clustereval.runs.history.earlier_runs import EarlierRuns, StoredRows
from spark_clustereval.runs.planning import RunPlan


def judge_run(
    plan: RunPlan, contents: RunContents, history: DatasetHistory, stored: StoredRows
) -> list[Verdict]:
    """Return the verdicts of the plan's gates. The run's tables must have been written already."""
    needs_baseline = any(gate.needs_baseline for gate in plan.gates)
    if plan.options.new_baseline or not needs_baseline:
        return _verdicts(plan, contents, EarlierRuns(history.new_run, []), stored)
    while True:
        earlier = history.baseline_candidates()
        verdicts = _verdicts(plan, contents, earlier, stored)
        # A run that was replaced meanwhile has lost its rows, and so was wrongly passed over.
        if history.still_holds(earlier.usable):
            return verdicts


def _verdicts(
    plan: RunPlan, contents: RunContents, earlier: EarlierRuns, stored: StoredRows
) -> list[Verdict]:
    run = earlier.judged
    slices = None
    if "metrics" in contents.tables:
        slices = stored("metrics", [run.key]).where("slice_col IS NOT NULL")
    values = gated_values(plan.gates, contents.measurements, slices, stored, earlier)
    if run.settings["counts"].get("n_unclustered"):
        if slices is not None:
            values = with_slice_discounts(values, stored("metrics", [run.key]))
        values = with_previous_discounts(values, plan.gates, stored, earlier)
    groups = None
    if "per_group" in contents.tables:
        per_group = stored("per_group", [run.key])
        groups = gated_groups(per_group, stored, earlier, ", ".join(plan.group_col))
    baselines = Baselines(
        is_new=plan.options.new_baseline,
        lack=earlier.lack,
        remedy=earlier.remedy,
        clusterings_vary=plan.job == "sweep",
    )
    return judge(plan.gates, values, baselines, groups)
