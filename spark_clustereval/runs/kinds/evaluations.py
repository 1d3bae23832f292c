"""What a run stores of evaluations: their scores, slices, breakdowns and report."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from pyspark.sql import Column
from pyspark.sql import functions as F

from spark_clustereval.definitions import BREAKDOWNS, STORED_BREAKDOWNS
from spark_clustereval.errors import InputError, option_text
from spark_clustereval.evaluation import Evaluation, EvaluationStates, share_passes
from spark_clustereval.evaluation.requirements import require_breakdown, require_report_content
from spark_clustereval.inputs.columns import find, names_in
from spark_clustereval.inputs.groups import group_columns
from spark_clustereval.labels.highlights import class_highlights, worst_clusters
from spark_clustereval.labels.kinds import Memberships
from spark_clustereval.log import phase
from spark_clustereval.options import (
    BreakdownArguments,
    BreakdownOptions,
    EvaluationArguments,
    TableOptions,
    recordable,
)
from spark_clustereval.reporting.answers import has_bcubed
from spark_clustereval.reporting.losses import Loss
from spark_clustereval.results.scores import with_entries
from spark_clustereval.results.stability import stability_scores
from spark_clustereval.runs.contents import RunContents
from spark_clustereval.runs.kinds.kind import Kind


class Evaluations:
    """The evaluations of one run. They are of one table, and differ only in `cluster_col`."""

    def __init__(self, evaluations: Sequence[Evaluation]) -> None:
        self.evaluations = evaluations
        self.options: dict[str, Any] = recordable(evaluations[0].options)
        self.options["cluster_col"] = [evaluation.options.cluster_col for evaluation in evaluations]


def _further_tables(asked: TableOptions, made_with: EvaluationArguments) -> list[str]:
    require_report_content(BreakdownOptions.of(asked), made_with)
    if asked.slice_col:
        if not made_with.label_col:
            raise InputError(f"{option_text('slice_col')} needs {option_text('label_col')}.")
        require_breakdown("per_slice", made_with)
    for table in names_in(asked.tables):
        require_breakdown(table, made_with)
        _require_named_columns(table, asked, made_with)
    tables = []
    if asked.text_col or asked.cols:
        tables.append("describe_clusters")
    if asked.stability_cols:
        tables.append("stability")
    return tables


def _require_named_columns(table: str, asked: TableOptions, made_with: EvaluationArguments) -> None:
    """Refuse a table of the input's values if no option says which columns it may store."""
    is_by_row = table in BREAKDOWNS and BREAKDOWNS[table].per_row
    if is_by_row and not (made_with.id_col or asked.show_cols):
        raise InputError(
            f"The table {table} has a row for each item, and needs {option_text('id_col')} or "
            f"{option_text('show_cols')} to say which. It stores no column that you do not name."
        )
    if table == "describe_clusters" and not (asked.text_col or asked.cols):
        raise InputError(
            f"The table describe_clusters needs {option_text('text_col')} or "
            f"{option_text('cols')}. It stores no values of a column that you do not name."
        )


def _add_evaluations(contents: RunContents, result: Evaluations) -> None:
    """Compute the evaluations' scores, and add them and the planned tables to `contents`."""
    evaluations = result.evaluations
    breakdowns = [table for table in contents.planned_tables if table in BREAKDOWNS]
    if contents.options.names is not None and len(evaluations) > 1:
        raise InputError(
            f"{option_text('names')} are those of one clustering. Give one "
            f"{option_text('cluster_col')}, and write the others as runs of their own."
        )
    has_feature_table = any(
        BREAKDOWNS[table].needs == "features" or table == "cluster_summary" for table in breakdowns
    )
    only_scores = not (contents.wants_report or has_feature_table)
    names = {evaluation.states.label_options.cluster_col for evaluation in evaluations}
    if len(names) < len(evaluations) or not share_passes(evaluations, only_scores):
        raise InputError(
            "The evaluations of one run must be of one DataFrame, and differ in cluster_col and in "
            "nothing else. Write each of these as a run of its own."
        )
    for evaluation in evaluations:
        # The run cleans the staging up, once its lazy tables are written.
        with phase("Scoring"), evaluation.states.labels.staging_in(contents.staging):
            _add_evaluation(contents, evaluation.states, breakdowns)


def _add_evaluation(
    contents: RunContents, states: EvaluationStates, breakdowns: Sequence[str]
) -> None:
    """Score one clustering, and add its scores, tables and report section to `contents`.

    Each score becomes a row of the table `metrics`, whose `clustering` is the name of the column of
    clusters.
    """
    options = BreakdownOptions.of(contents.options)
    name = states.label_options.cluster_col
    require_report_content(options, states.options)
    states.check_description(options)
    states.prepare(breakdowns, contents.wants_report)

    scores = states.scores()
    if options.stability_cols:
        with phase(f"Comparing {name} with the other runs"):
            stability = states.stability(*names_in(options.stability_cols))
        scores = with_entries(scores, stability_scores(stability))
        contents.add_table("stability", stability.clusters, clustering=name)
    contents.add_scores(scores, name)
    contents.printed.append(f"{name}\n{scores}")
    if states.label_options.is_grouped:
        contents.add_table("per_group", states.stored_table("per_group", options), clustering=name)
    if options.slice_col:
        slices = states.labels.slice_metrics(options)
        contents.add_table("metrics", slices, clustering=name, slice_col=options.slice_col)

    for table in breakdowns:
        with phase(f"Preparing {table} of {name}"):
            row_columns = _row_columns(states, table, options)
            rows = states.stored_table(table, options.replace(row_columns=row_columns))
            contents.add_table(table, rows, clustering=name)
    if contents.wants_report:
        with phase(f"Reporting on {name}"):
            contents.positions[name] = len(contents.sections)
            contents.sections.append(states.section(options))
            contents.losses[name] = _losses(states)


def _losses(states: EvaluationStates) -> list[Loss]:
    """Return where precision and recall are lost, from the rows that the section has collected."""
    scores = states.scores()
    if states.groups is not None or isinstance(states.labels, Memberships):
        return []
    if not has_bcubed(scores):
        return []
    labels = states.reported_labels
    clusters = worst_clusters(labels, scores.interval("bcubed_f1") is not None)
    classes = class_highlights(labels, states.feature_options.seed).worst
    return [Loss.of_precision(scores, clusters), Loss.of_recall(scores, classes)]


def _row_columns(states: EvaluationStates, table: str, asked: BreakdownOptions) -> list[Column]:
    """Return the stored columns that describe an input row, for a table that has such rows."""
    if not BREAKDOWNS[table].per_row:
        return []
    if BREAKDOWNS[table].needs == "labels":
        df = states.labels.matched.df
        options = states.labels.options
    else:
        df = states.df
        options = states.label_options.replace(label_col=None)
    named = {
        "cluster": options.cluster_col,
        "label": options.label_col,
        "weight": options.weight_col,
    }
    columns = [
        find(df, name, f"{role}_col").column.alias(role) for role, name in named.items() if name
    ]
    columns += [column.alias(name) for name, column in group_columns(df, options).items()]
    ids = [find(df, name, "id_col").column.alias(name) for name in names_in(options.id_col)]
    if len(ids) == 1:
        columns.append(ids[0].alias("id"))
    elif ids:
        columns.append(F.struct(*ids).alias("id"))
    shown_names = dict.fromkeys(names_in(asked.show_cols))
    shown = [find(df, name, "show_cols").column.alias(name) for name in shown_names]
    if shown:
        columns.append(F.struct(*shown).alias("row"))
    return columns


EVALUATE = Kind(
    job="evaluate",
    result_types=(Evaluations,),
    add=_add_evaluations,
    optional_tables=tuple(STORED_BREAKDOWNS),
    further_tables=_further_tables,
    options=("tables", *BreakdownArguments.declared),
    has_groups=True,
)
