"""Checking a run's options before any row is read, and naming the tables that it will write."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pyspark.sql import SparkSession

from spark_clustereval.definitions import GROUP_MEAN
from spark_clustereval.errors import InputError, option_text, require_choice
from spark_clustereval.evaluation.requirements import require_breakdown
from spark_clustereval.inputs.columns import names_in
from spark_clustereval.inputs.groups import refuse_groups
from spark_clustereval.options import EvaluationArguments, LabelOptions, RunOptions, TableOptions
from spark_clustereval.reporting.sections import require_plot_extra, require_projection
from spark_clustereval.results.gates import Gate, parse_gates
from spark_clustereval.runs.contents import RunContents
from spark_clustereval.runs.kinds.kind import Kind
from spark_clustereval.runs.redaction import Secrets
from spark_clustereval.runs.report_file import check_report_path
from spark_clustereval.spark.staging import Staging


@dataclass(frozen=True)
class RunPlan:
    """The checked options of a run.

    Attributes:
        job: The name of the run's kind.
        options: Where the run is stored, what it is called, and how it is judged.
        table_options: What the run stores besides its metrics.
        tables: The tables that the run writes, besides `runs` and `metrics`.
        group_col: The columns of the groups, if the result has groups.
        recorded: All options of the result and of the run, under the names of the job's flags.
            They are stored in the table `runs`.
    """

    job: str
    options: RunOptions
    table_options: TableOptions
    gates: Sequence[Gate]
    tables: Sequence[str]
    group_col: Sequence[str]
    recorded: Mapping[str, Any]

    @property
    def wants_report(self) -> bool:
        return bool(self.options.report or self.options.store_report)

    def empty_contents(self, spark: SparkSession, staging: Staging) -> RunContents:
        """Return contents that tell a kind of run what is wanted, for that kind to fill."""
        return RunContents(
            spark=spark,
            options=self.table_options,
            planned_tables=self.tables,
            wants_report=self.wants_report,
            staging=staging,
            secrets=Secrets(self.recorded),
            baseline_source=self.recorded.get("baseline") or self.recorded.get("baseline_table"),
        )


def plan_run(kind: Kind, recorded: Mapping[str, Any]) -> RunPlan:
    """Return the plan of a run with these options, or raise if the options cannot be met."""
    options = RunOptions.of(recorded).replace(schema=recorded.get("output_schema"))
    _check_run_options(options)
    table_options = TableOptions.of(recorded)
    for name, value in table_options.items():
        if name not in kind.options and value != TableOptions.declared[name].default:
            raise InputError(f"A run of {kind.job} takes no {option_text(name)}.")
    require_projection(table_options.projection)

    features_col = recorded.get("features_col") or recorded.get("feature_cols")
    made_with = EvaluationArguments.of(recorded).replace(features_col=features_col)
    groups = LabelOptions(group_col=made_with.group_col)
    if not kind.has_groups:
        refuse_groups(groups, f"The job {kind.job}")
    tables = _tables_of_result(kind, table_options, made_with)
    if groups.is_grouped:
        tables.append("per_group")
    gates = parse_gates(options.gates)
    if not groups.is_grouped:
        _refuse_gates_on_groups(kind, gates)
    if gates:
        tables.append("gates")
    if options.store_report:
        tables.append("report")
    return RunPlan(
        job=kind.job,
        options=options,
        table_options=table_options,
        gates=gates,
        tables=list(dict.fromkeys(tables)),
        group_col=names_in(made_with.group_col),
        recorded=recorded,
    )


def _check_run_options(options: RunOptions) -> None:
    if options.new_baseline and options.trial:
        raise InputError(
            f"A trial is never a baseline. Give only one of {option_text('new_baseline', True)} "
            f"and {option_text('trial', True)}."
        )
    if options.report or options.store_report:
        require_plot_extra()
    if isinstance(options.report, str):
        check_report_path(options.report)


def _tables_of_result(kind: Kind, asked: TableOptions, made_with: EvaluationArguments) -> list[str]:
    for table in names_in(asked.tables):
        if table == "per_group":
            require_breakdown(table, made_with)
        else:
            require_choice(f"Each of {option_text('tables')}", table, kind.optional_tables)
    tables = [*kind.tables, *names_in(asked.tables)]
    if kind.further_tables is not None:
        tables += kind.further_tables(asked, made_with)
    return tables


def _refuse_gates_on_groups(kind: Kind, gates: Sequence[Gate]) -> None:
    for gate in gates:
        if not (gate.each or GROUP_MEAN in gate.metric):
            continue
        if kind.has_groups:
            raise InputError(f"The gate {gate.text!r} needs {option_text('group_col')}.")
        raise InputError(f"The gate {gate.text!r} is for groups, which {kind.job} lacks.")
