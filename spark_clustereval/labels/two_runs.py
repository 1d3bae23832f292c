"""The rows of two runs side by side, and which of them each run holds."""

from __future__ import annotations

from typing import NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_clustereval.errors import InputError, option_text
from spark_clustereval.inputs.columns import Field, find, free_name
from spark_clustereval.inputs.missing_ids import Sign, cluster_field, row_signs
from spark_clustereval.inputs.population import match_sampled_truth
from spark_clustereval.inputs.truth import Matched, joining_ids, match_table
from spark_clustereval.options import ComparisonOptions, KindOptions, LabelOptions


class RunColumn(NamedTuple):
    """One run's clusters, within the table that holds the rows of both runs."""

    clusters: Field
    # Whether the run holds the row at all, and if so the signs of its cluster there.
    holds: Column
    signs: Column


class TwoRuns(NamedTuple):
    """The rows of a new run and of its baseline in one table, with each run's columns."""

    # The rows of both runs, with their labels.
    matched: Matched
    new: RunColumn
    old: RunColumn
    # The columns that were added to tell which table a row came from. No result shows them.
    marks: list[str]


def side_by_side(
    df: DataFrame,
    truth: DataFrame | None,
    options: LabelOptions,
    kind: KindOptions,
    asked: ComparisonOptions,
) -> TwoRuns:
    """Return the new run and the baseline in one table, joining any separate truth or baseline.

    If both runs are columns of `df`, a null, NaN or blank cluster means that the run lacks the row,
    unless `unclustered` is set to a policy other than "drop". If the baseline is a separate table,
    a run lacks only the ids that its table lacks.
    """
    baseline = asked.baseline
    baseline_col = asked.baseline_col
    baseline_id_col = asked.baseline_id_col
    if baseline is None and (baseline_col is None or baseline_id_col is not None):
        raise InputError(
            f"Give {option_text('baseline_col')}, or a baseline table with {option_text('id_col')}."
        )
    if baseline is not None and not options.id_col:
        raise InputError(f"A baseline table needs {option_text('id_col')}.")
    name = options.cluster_col if baseline_col is None else baseline_col
    cluster_field(df if baseline is None else baseline, options, name, "baseline_col")
    others = [table for table in (truth, baseline) if table is not None]
    marks = [free_name("_in_input", df, *others)]
    matched = match_sampled_truth(df.withColumn(marks[0], F.lit(True)), truth, options, kind)
    if baseline is not None:
        marks.append(free_name("_in_baseline", matched.df, baseline))
        ids, baseline_ids = joining_ids(matched.df, baseline, options, baseline_id_col)
        needed = dict.fromkeys([*(baseline_ids or ids), name])
        fields = (find(baseline, column_name, "in the baseline table") for column_name in needed)
        earlier = baseline.select(
            *(field.column.alias(field.name) for field in fields), F.lit(True).alias(marks[1])
        )
        both = match_table(
            matched.df, earlier, "baseline", [name], ids, baseline_ids, options.weight_col, options
        )
        matched = matched._replace(df=both.df)
        name = both.names[name]

    def run(column: str, mark: str) -> RunColumn:
        side = options.replace(cluster_col=column, label_col=None)
        signs = row_signs(matched.df, side)
        holds = F.col(mark).isNotNull()
        if baseline is None and options.unclustered in (None, "drop"):
            holds &= signs.bitwiseAND(Sign.MISSING) == 0
        return RunColumn(cluster_field(matched.df, side), holds, F.when(holds, signs).otherwise(0))

    return TwoRuns(matched, run(options.cluster_col, marks[0]), run(name, marks[-1]), marks)
