"""What changed between two clusterings of the same items.

In come both runs in one table, from `two_runs`. `change_rates` gives the rates of splitting and
merging, `margins` the margin of a change in F1, `slice_changes` the slices, and `comparison_tables`
the tables. Out goes a `Comparison`.
"""

from __future__ import annotations

import math
from collections.abc import Collection
from functools import partial

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_clustereval.definitions import F1_MARGIN
from spark_clustereval.errors import InputError, percent
from spark_clustereval.inputs.columns import same_column
from spark_clustereval.inputs.group_table import scores_with_groups
from spark_clustereval.labels.change_rates import change_rates
from spark_clustereval.labels.comparison_tables import ChangeTables, divided_clusters
from spark_clustereval.labels.group_changes import group_changes
from spark_clustereval.labels.kinds import Labels, SampledLabels, score_changes
from spark_clustereval.labels.margins import MarginQuery
from spark_clustereval.labels.run_cells import cells_of_runs, is_compared
from spark_clustereval.labels.slice_changes import SliceChanges
from spark_clustereval.labels.stable_ids import StableIds
from spark_clustereval.labels.two_runs import TwoRuns
from spark_clustereval.options import ComparisonRecord, LabelOptions
from spark_clustereval.results.comparison import (
    Comparison,
    judged_change,
    margin_within,
    with_slices,
)
from spark_clustereval.results.scores import Score, cautioned
from spark_clustereval.worker.sampling.paired import InfluenceSums


def compare_runs(
    runs: TwoRuns, labels: Labels, wanted: Collection[str], recorded: ComparisonRecord
) -> Comparison:
    """Return the comparison of a new run with its baseline, on the rows that both runs hold.

    `wanted` names the metrics whose changes are reported, and `recorded` holds the call's options.
    """
    options = labels.caller_options
    df = runs.matched.df
    new = runs.new.clusters
    old = runs.old.clusters
    baseline_col = old.name
    compared = is_compared(runs, options)
    cells = _with_pieces(cells_of_runs(runs, options))
    shared = None
    before = None
    if options.label_col is not None:
        shared = labels.of_rows(runs.matched._replace(df=df.where(compared)))
        before = shared.of_rows(shared.matched, cluster_col=baseline_col)
    slicing = SliceChanges(runs, options, labels.kind.design, before, shared)
    if recorded.slice_col is not None:
        # A wrong column is refused before the costly passes begin.
        slicing.checked_field(recorded.slice_col)
    by_group = None
    with runs.matched.explaining_gaps():
        if shared is None or options.is_grouped or isinstance(shared, SampledLabels):
            scores, rates, _ = change_rates(cells, options, (new, old), recorded.min_overlap)
        else:
            assert before is not None
            scores = _with_complete_labels(runs, before, shared, wanted, recorded.min_overlap)
        if options.is_grouped:
            del scores["baseline_adjusted_rand"]
            by_group = group_changes(rates, before, shared, labels)
            scores |= by_group.scores
        elif isinstance(shared, SampledLabels):
            scores |= shared.changes(baseline_col)
    if F1_MARGIN not in scores and judged_change(scores) in scores:
        scores[F1_MARGIN] = _margin_of(scores[judged_change(scores)])
    scores = cautioned(scores, _left_out(scores, options, baseline_col)) | runs.matched.counts
    both = cells.where("n IS NOT NULL").withColumnRenamed("label", "baseline_cluster")
    group_table = None if by_group is None else by_group.table
    tables = ChangeTables(
        splits=divided_clusters(both, "baseline_cluster", "cluster", options),
        merges=divided_clusters(both, "cluster", "baseline_cluster", options),
        ids=StableIds(cells, df.where(compared), (new, old), runs.marks, options),
        groups=group_table,
        options=options,
        rows=df.where(compared),
        runs=(new, old),
        slicing=slicing,
        before=before,
        after=shared,
    )
    comparison = Comparison(scores_with_groups(scores, group_table, options), tables, recorded)
    return with_slices(comparison, recorded.slice_col)


def _with_pieces(cells: DataFrame) -> DataFrame:
    """Add `n` to each cell: how many items share both runs' clusters with an item of the cell.

    It is null for a cell whose rows are not compared, or have no weight.
    """
    is_scored = F.col("compared") & (F.col("mass") > 0)
    return cells.withColumn("n", F.when(is_scored, F.expr("IF(piece > 0, piece, mass)")))


def _with_complete_labels(
    runs: TwoRuns, before: Labels, after: Labels, wanted: Collection[str], min_overlap: float
) -> dict[str, Score]:
    """Return the changes in the label scores, the split and merge rates, and the margin of F1.

    Each run is scored first, and one more scan then gives the rates and the margin.

    The scores come first because the margin is computed around them.
    """
    options = after.caller_options
    ids = runs.new.clusters, runs.old.clusters
    rates_of = partial(change_rates, options=options, ids=ids, min_overlap=min_overlap)
    plain_cells = _with_pieces(cells_of_runs(runs, options))
    try:
        changes = score_changes(before.scores(wanted), after.scores(wanted))
    except InputError:
        # A fault of the two runs, such as having no row in common, may be the cause.
        rates_of(plain_cells)
        raise
    if "bcubed_f1_change" not in changes or math.isnan(changes["bcubed_f1_change"].value):
        return rates_of(plain_cells).scores | changes
    margin = MarginQuery(after, before)
    by_label = cells_of_runs(runs, options, margin).withColumnsRenamed(
        {"cluster": "new", "label": "old"}
    )
    by_label = margin.shuffled(by_label)
    sums = margin.sums(by_label.where("compared"))
    rates = rates_of(_with_pieces(_without_labels(by_label)), beside=sums)
    assert rates.beside is not None
    return rates.scores | changes | {F1_MARGIN: margin.score(InfluenceSums(*rates.beside))}


def _without_labels(cells: DataFrame) -> DataFrame:
    """Add up the cells that differ only in their true label."""
    keys = ("new", "old", "piece", "in_new", "in_old", "compared")
    others = (*keys, "truth", "unit", "squares", "new_spread", "signs")
    sums = (F.sum(name).alias(name) for name in cells.columns if name not in others)
    joined = cells.groupBy(*keys).agg(*sums, F.bit_or("signs").alias("signs"))
    return joined.withColumnsRenamed({"new": "cluster", "old": "label"})


def _margin_of(change: Score) -> Score:
    """Return the margin that a change's interval implies, or the change if it has no interval."""
    if change.interval is None:
        return change
    return Score(margin_within(change.value, change.interval), method=change.method)


def _left_out(scores: dict[str, Score], options: LabelOptions, baseline_col: str) -> list[str]:
    """Return cautions about rows left out, and about a column compared with itself."""
    counts = {name: int(score.value) for name, score in scores.items() if name.startswith("n_")}
    cautions = []
    rows = counts["n_rows"]
    left_out = rows - counts["n_compared"]
    if left_out:
        kinds = {
            "n_removed": "lost their cluster",
            "n_added": "had no cluster before",
            "n_in_neither": "have none in either",
        }
        if options.unclustered is None:
            kinds = {
                "n_removed": "were removed",
                "n_added": "were added",
                "n_in_neither": "are in neither run",
            }
        parts = ", ".join(
            f"{counts[name]:,} {kind}" for name, kind in kinds.items() if counts[name]
        )
        cautions.append(
            f"{percent(left_out / rows).capitalize()} of the rows ({left_out:,} of "
            f"{rows:,}) were not compared. Of all rows, {parts}."
        )
    if same_column(options.cluster_col, baseline_col):
        cautions.append(f"Column {baseline_col!r} is compared with itself, so nothing can differ.")
    return cautions
