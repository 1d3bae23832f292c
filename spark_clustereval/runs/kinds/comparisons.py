"""What a run stores of a comparison with an earlier clustering."""

from __future__ import annotations

from pyspark.sql import DataFrame

from spark_clustereval.errors import InputError, option_text
from spark_clustereval.inputs.columns import find, names_in
from spark_clustereval.inputs.groups import group_columns
from spark_clustereval.inputs.item_ids import item_id
from spark_clustereval.inputs.sharing import driver_table
from spark_clustereval.labels.slice_changes import refuse_a_design
from spark_clustereval.log import log
from spark_clustereval.options import EvaluationArguments, LabelOptions, TableOptions
from spark_clustereval.reporting.comparisons import of_comparison
from spark_clustereval.results.comparison import (
    Comparison,
    slices_of,
    table_sizes,
    tables_of,
    with_slices,
)
from spark_clustereval.results.scores import ROW_SCHEMA, metric_rows
from spark_clustereval.runs.contents import RunContents
from spark_clustereval.runs.kinds.kind import Kind


def _require_sound_options(asked: TableOptions, made_with: EvaluationArguments) -> list[str]:
    if asked.slice_col is not None:
        refuse_a_design(made_with.design)
    if "moved_items" in names_in(asked.tables) and not made_with.id_col:
        raise InputError(f"The table moved_items needs {option_text('id_col')}.")
    return []


def _add_comparison(contents: RunContents, result: Comparison) -> None:
    result = with_slices(result, contents.options.slice_col)
    clustering = result.options.cluster_col
    baseline = result.options.baseline_col or clustering
    if result.options.has_baseline_table:
        baseline = contents.baseline_name(baseline)
    contents.add_scores(result.scores, clustering, baseline=baseline)
    if slices := slices_of(result):
        values = [(part.name, *row) for part in slices.parts for row in metric_rows(part.scores)]
        contents.add_table(
            "metrics",
            driver_table(contents.spark, values, f"slice string, {ROW_SCHEMA}"),
            clustering=clustering,
            baseline=baseline,
            slice_col=slices.column,
        )
    contents.printed.append(str(result))
    section = of_comparison(result, contents.options) if contents.wants_report else None

    tables = {}
    for table in ("id_map", "per_group"):
        if table in contents.planned_tables:
            tables[table] = tables_of(result).stored(table)
    if "moved_items" in contents.planned_tables:
        tables["moved_items"] = _moved_items(result)
    limit = contents.options.limit
    for table, size in table_sizes(result.scores).items():
        tables[table] = tables_of(result).first(table, limit)
        if size > limit:
            remark = (
                f"The table {table} holds only the {limit:,} largest of {size:,}. Raise "
                f"{option_text('limit')} to store them all."
            )
            log.warning(remark)
            if section is not None:
                section.findings.append(remark)
    for table, rows in tables.items():
        contents.add_table(table, rows, clustering=clustering, baseline=baseline)
    if section is not None:
        contents.sections.append(section)


def _moved_items(result: Comparison) -> DataFrame:
    """Return only the id, the two clusters and the group of each row that moved."""
    options = result.options
    moved = result.moved_items
    baseline_col = options.baseline_col or options.cluster_col
    if options.has_baseline_table:
        # The clusters of a baseline table are the last column, whatever they are called there.
        baseline_col = moved.columns[-1]
    groups = group_columns(moved, LabelOptions.of(options))
    return moved.select(
        item_id(moved, options.id_col).column.alias("id"),
        find(moved, options.cluster_col, "cluster_col").column.alias("cluster"),
        find(moved, baseline_col, "baseline_col").column.alias("baseline_cluster"),
        *(column.alias(name) for name, column in groups.items()),
    )


COMPARE = Kind(
    job="compare",
    result_types=(Comparison,),
    add=_add_comparison,
    tables=("splits", "merges"),
    optional_tables=("id_map", "moved_items"),
    further_tables=_require_sound_options,
    options=("tables", "limit", "show_cols", "slice_col", "names"),
    has_groups=True,
    section=of_comparison,
    section_options=("show_cols", "names"),
)
