"""What a run stores of evaluations: their scores, slices, breakdowns and report."""

from __future__ import annotations

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_clustereval.definitions import BREAKDOWNS
from spark_clustereval.descriptions.describing import described_fields
from spark_clustereval.errors import InputError
from spark_clustereval.evaluation import Evaluation, share_passes
from spark_clustereval.inputs.columns import find, names_in
from spark_clustereval.inputs.groups import group_columns
from spark_clustereval.log import phase
from spark_clustereval.options import BreakdownOptions
from spark_clustereval.results.scores import with_entries
from spark_clustereval.results.stability import stability_scores
from spark_clustereval.runs.contents import RunContents


def add_evaluations(contents: RunContents, evaluations: Sequence[Evaluation]) -> str:
    """Add the evaluations, and return their scores as text."""
    names = {each.states.labels.given.cluster_col for each in evaluations}
    if len(names) < len(evaluations) or not share_passes(evaluations, _only_scores(contents)):
        raise InputError(
            "The evaluations of one run must be of one DataFrame, and differ in cluster_col and in "
            "nothing else. Write each of these as a run of its own."
        )
    texts = []
    for each in evaluations:
        # The run cleans up, once its lazy tables are written.
        with phase("Scoring"), each.states.labels.staging_in(contents.staging):
            texts.append(_add(contents, each))
    return "\n\n".join(texts)


def _only_scores(contents: RunContents) -> bool:
    needs = {BREAKDOWNS[name].needs for name in contents.planned if name in BREAKDOWNS}
    return not contents.wants_report and "features" not in needs


def _add(contents: RunContents, evaluation: Evaluation) -> str:
    labels = evaluation.states.labels
    options = BreakdownOptions.of(contents.options)
    name = labels.given.cluster_col
    tables = [table for table in contents.planned if table in BREAKDOWNS]
    if "describe_clusters" in tables:
        described_fields(evaluation.df, labels.given, options)
    evaluation.states.prepare(tables, contents.wants_report)
    scores = evaluation.scores()
    if options.stability_cols:
        with phase(f"Comparing {name} with the other runs"):
            stability = evaluation.stability(cluster_cols=options.stability_cols)
        scores = with_entries(scores, stability_scores(stability))
        contents.add_table("stability", stability.clusters, clustering=name)
    contents.add_scores(scores, name)
    if labels.given.is_grouped:
        contents.add_table(
            "per_group", evaluation.states.stored_table("per_group", options), clustering=name
        )
    if options.slice_col:
        slices = labels.slice_metrics(options)
        contents.add_table("metrics", slices, clustering=name, slice_col=options.slice_col)
    descriptions: DataFrame | None = None
    for table in tables:
        with phase(f"Preparing {table} of {name}"):
            kept = _row_columns(evaluation, table, options)
            found = evaluation.states.stored_table(table, options.replace(row_columns=kept))
            if table == "describe_clusters" and contents.wants_report:
                # The stored table and the report's cards read one result.
                found = descriptions = contents.staging.put(found)
            contents.add_table(table, found, clustering=name)
    if contents.wants_report:
        with phase(f"Reporting on {name}"):
            contents.sections.append(evaluation.states.section(options, descriptions))
    return f"{name}\n{scores}"


def _row_columns(evaluation: Evaluation, table: str, asked: BreakdownOptions) -> list[Column]:
    """Return the stored columns that describe an input row, for a table that has such rows."""
    if not BREAKDOWNS[table].per_row:
        return []
    labels = evaluation.states.labels
    df = evaluation.df
    options = labels.given.replace(label_col=None)
    if BREAKDOWNS[table].needs == "labels":
        df = labels.matched.df
        options = labels.options
    named = {
        "cluster": options.cluster_col,
        "label": options.label_col,
        "weight": options.weight_col,
    }
    columns = [find(df, c, f"{key}_col").column.alias(key) for key, c in named.items() if c]
    columns += [column.alias(key) for key, column in group_columns(df, options).items()]
    ids = [find(df, c, "id_col").column.alias(c) for c in names_in(options.id_col)]
    if ids:
        columns.append((F.struct(*ids) if len(ids) > 1 else ids[0]).alias("id"))
    names = dict.fromkeys(names_in(asked.show_cols))
    if shown := [find(df, name, "show_cols").column.alias(name) for name in names]:
        columns.append(F.struct(*shown).alias("row"))
    return columns
