"""What changed between two clusterings of the same items."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping
from functools import partial
from typing import Any, NamedTuple

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from spark_clustereval.definitions import F1_MARGIN
from spark_clustereval.errors import InputError, option_text, percent
from spark_clustereval.inputs.columns import Field, same_column, weight_column
from spark_clustereval.inputs.group_table import GroupTable, scores_with_groups
from spark_clustereval.inputs.groups import group_columns, with_group_columns
from spark_clustereval.inputs.keys import with_text_ids
from spark_clustereval.inputs.missing_ids import joined_signs
from spark_clustereval.labels.cells import count_cells, largest, piece_of
from spark_clustereval.labels.change_rates import change_rates
from spark_clustereval.labels.group_changes import group_changes
from spark_clustereval.labels.kinds import Labels, SampledLabels, score_changes
from spark_clustereval.labels.margins import MarginQuery, squares_of
from spark_clustereval.labels.stable_ids import StableIds
from spark_clustereval.labels.two_runs import TwoRuns
from spark_clustereval.options import LabelOptions
from spark_clustereval.results.comparison import Comparison, judged_change, margin_within
from spark_clustereval.results.scores import Score, cautioned
from spark_clustereval.spark.first_rows import first_rows
from spark_clustereval.worker.sampling.paired import InfluenceSums

# Under these policies, rows without a cluster are not together.
_APART = ("singletons", "no_credit")
_PIECES = 4


def compare_runs(
    runs: TwoRuns, labels: Labels, wanted: Collection[str], given: Mapping[str, Any]
) -> Comparison:
    """Compare the two columns. A row that one of the runs does not hold is never compared."""
    options = labels.given
    df = runs.matched.df
    new = runs.new.clusters
    old = runs.old.clusters
    baseline_col = old.name
    compared = _compared(runs, options)
    cells = _with_pieces(_counted(runs, options))
    shared = None
    if options.label_col is not None:
        shared = labels.of_rows(runs.matched._replace(df=df.where(compared)))
    by_group = None
    with runs.matched.explaining_gaps():
        if shared is None or options.is_grouped or isinstance(shared, SampledLabels):
            scores, rates, _ = change_rates(cells, options, (new, old), given["min_overlap"])
        else:
            scores = _with_complete_labels(runs, shared, wanted, given["min_overlap"])
        if options.is_grouped:
            del scores["baseline_adjusted_rand"]
            by_group = group_changes(rates, shared, baseline_col, labels)
            scores |= by_group.scores
        elif isinstance(shared, SampledLabels):
            scores |= shared.changes(baseline_col)
    if F1_MARGIN not in scores and judged_change(scores) in scores:
        scores[F1_MARGIN] = _margin_of(scores[judged_change(scores)])
    scores = cautioned(scores, _left_out(scores, options, baseline_col)) | runs.matched.counts
    both = cells.where("n IS NOT NULL").withColumnRenamed("label", "baseline_cluster")
    tables = _Tables(
        _divided(both, "baseline_cluster", "cluster", options),
        _divided(both, "cluster", "baseline_cluster", options),
        StableIds(cells, df.where(compared), (new, old), runs.marks, options),
        by_group and by_group.table,
        options,
        both,
        df.where(compared),
        (new, old),
    )
    return Comparison(
        scores_with_groups(scores, by_group and by_group.table, options), tables, given
    )


def _compared(runs: TwoRuns, options: LabelOptions) -> Column:
    in_both = runs.new.holds & runs.old.holds
    if options.unclustered != "drop":
        return in_both
    return in_both & runs.new.clusters.column.isNotNull() & runs.old.clusters.column.isNotNull()


def _counted(runs: TwoRuns, options: LabelOptions, margin: MarginQuery | None = None) -> DataFrame:
    """Return the cells in which the runs meet. For a margin, the labels cut them further."""
    df = runs.matched.df
    new = runs.new.clusters.column
    old = runs.old.clusters.column
    weight = weight_column(df, options.weight_col)
    alone = (new.isNull() | old.isNull()) & F.lit(options.unclustered_with_labels in _APART)
    keys = {
        "piece": F.when(alone, piece_of(weight)).otherwise(0),
        "in_new": runs.new.holds,
        "in_old": runs.old.holds,
        "compared": _compared(runs, options),
        **group_columns(df, options),
        **(margin.label_keys() if margin else {}),
    }
    # The baseline takes the place of the classes.
    items = df.select(
        new.alias("cluster"),
        old.alias("label"),
        weight.alias("weight"),
        joined_signs(runs.new.signs, runs.old.signs).alias("signs"),
        *(key.alias(name) for name, key in keys.items()),
    )
    pair = LabelOptions(
        cluster_col="cluster",
        label_col="label",
        weight_col=options.weight_col and "weight",
        noise_label=[],
        missing_label=[],
        unclustered="drop",
    )
    extra = {name: F.col(name) for name in keys}
    sums = {"squares": squares_of(F.col("weight"))} if margin else {}
    return count_cells(items, pair, extra, signs=F.col("signs"), sums=sums)


def _with_pieces(cells: DataFrame) -> DataFrame:
    is_scored = F.col("compared") & (F.col("mass") > 0)
    return cells.withColumn("n", F.when(is_scored, F.expr("IF(piece > 0, piece, mass)")))


def _with_complete_labels(
    runs: TwoRuns, after: Labels, wanted: Collection[str], min_overlap: float
) -> dict[str, Score]:
    """Score each run, and then find the rates and the margin in one more scan.

    The scores come first because the margin is computed around them.
    """
    options = after.given
    ids = runs.new.clusters, runs.old.clusters
    rates_of = partial(change_rates, options=options, ids=ids, min_overlap=min_overlap)
    plain_cells = _with_pieces(_counted(runs, options))
    before = after.of_rows(after.matched, cluster_col=runs.old.clusters.name)
    try:
        changes = score_changes(before.scores(wanted), after.scores(wanted))
    except InputError:
        # A fault of the two runs, such as having no row in common, may be the cause.
        rates_of(plain_cells)
        raise
    if "bcubed_f1_change" not in changes or math.isnan(changes["bcubed_f1_change"].value):
        return rates_of(plain_cells).scores | changes
    margin = MarginQuery(after, before)
    by_label = _counted(runs, options, margin).withColumnsRenamed(
        {"cluster": "new", "label": "old"}
    )
    by_label = margin.shuffled(by_label)
    sums = margin.sums(by_label.where("compared"))
    rates = rates_of(_with_pieces(_without_labels(by_label)), beside=sums)
    assert rates.beside is not None
    return rates.scores | changes | {F1_MARGIN: margin.score(InfluenceSums(*rates.beside))}


def _without_labels(cells: DataFrame) -> DataFrame:
    """Join the cells again that the labels cut apart."""
    keys = ("new", "old", "piece", "in_new", "in_old", "compared")
    others = (*keys, "truth", "unit", "squares", "new_spread", "signs")
    sums = (F.sum(name).alias(name) for name in cells.columns if name not in others)
    joined = cells.groupBy(*keys).agg(*sums, F.bit_or("signs").alias("signs"))
    return joined.withColumnsRenamed({"new": "cluster", "old": "label"})


def _margin_of(change: Score) -> Score:
    """Return the margin of a change that is undefined, or that has an interval of its own."""
    if change.interval is None:
        return change
    return Score(margin_within(change.value, change.interval), method=change.method)


class _Tables(NamedTuple):
    splits: DataFrame
    merges: DataFrame
    ids: StableIds
    groups: GroupTable | None
    options: LabelOptions
    cells: DataFrame
    rows: DataFrame
    # The columns of the new clusters and of the baseline's.
    runs: tuple[Field, Field]

    def compared_rows(self) -> tuple[DataFrame, tuple[Field, Field], LabelOptions]:
        return self.rows, self.runs, self.options

    def first(self, name: str, count: int) -> DataFrame:
        key = "baseline_cluster" if name == "splits" else "cluster"
        return first_rows(self.stored(name), _most_moved_first(key, self.options), count)

    def largest(self, name: str, count: int) -> list[Any]:
        own, other = ("baseline_cluster", "cluster")[:: 1 if name == "splits" else -1]
        groups = self.options.group_keys
        first = self.first(name, count).select(*groups, own, "size", "moved")
        cells = self.cells.groupBy(*groups, own, other).agg(F.sum("mass").alias("mass"))
        same = [F.col(key).eqNullSafe(F.col(f"first_{key}")) for key in (*groups, own)]
        first = first.withColumnsRenamed({key: f"first_{key}" for key in (*groups, own)})
        rank = F.row_number().over(Window.partitionBy(*groups, own).orderBy(F.desc("mass"), other))
        pieces = cells.join(F.broadcast(first), same).withColumn("rank", rank)
        pieces = with_text_ids(pieces.where(f"rank <= {_PIECES}"), own, other)
        listed = F.sort_array(F.collect_list(F.struct("rank", F.col(other).alias("other"), "mass")))
        keys = [F.col(key).cast("string").alias(key) for key in groups]
        found = pieces.groupBy(*keys, F.col(own).alias("own"), "size", "moved")
        return sorted(
            found.agg(listed.alias("pieces")).collect(), key=lambda row: (-row.moved, row.own or "")
        )

    def stored(self, name: str) -> DataFrame:
        if name == "per_group":
            if self.groups is None:
                raise InputError(f"per_group needs {option_text('group_col')}.")
            return self.groups.frame
        return getattr(self, name) if name in self._fields else getattr(self.ids, name)()

    def shown(self, name: str) -> DataFrame:
        table = self.stored(name)
        return table if name == "moved_items" else with_group_columns(table, self.options)


def _left_out(scores: dict[str, Score], options: LabelOptions, baseline_col: str) -> list[str]:
    n = {name: int(score.value) for name, score in scores.items() if name.startswith("n_")}
    found = []
    if count := n["n_rows"] - n["n_compared"]:
        kinds = {"n_removed": "lost their cluster", "n_added": "had no cluster before"}
        kinds["n_in_neither"] = "have none in either"
        if options.unclustered is None:
            kinds = {"n_removed": "were removed", "n_added": "were added"}
            kinds["n_in_neither"] = "are in neither run"
        parts = ", ".join(f"{n[name]:,} {kind}" for name, kind in kinds.items() if n[name])
        found.append(
            f"{percent(count / n['n_rows']).capitalize()} of the rows ({count:,} of "
            f"{n['n_rows']:,}) were not compared. Of all rows, {parts}."
        )
    if same_column(options.cluster_col, baseline_col):
        found.append(f"Column {baseline_col!r} is compared with itself, so nothing can differ.")
    return found


def _divided(cells: DataFrame, key: str, other: str, options: LabelOptions) -> DataFrame:
    if options.unclustered != "one_cluster":
        cells = cells.dropna(subset=key)
    groups = cells.groupBy(*options.group_keys, key).agg(
        F.sum("mass").alias("size"),
        F.round(F.sum(F.col("mass") / F.col("n"))).cast("long").alias("pieces"),
        F.expr(largest("n", other)).alias("main"),
    )
    return (
        groups.where("pieces > 1")
        .select(
            *options.group_keys,
            key,
            "size",
            F.col("pieces").alias(f"n_{other}s"),
            F.col("main.id").alias(f"main_{other}"),
            (F.col("size") + F.col("main.minus")).alias("moved"),
        )
        .orderBy(*_most_moved_first(key, options))
    )


def _most_moved_first(key: str, options: LabelOptions) -> list[Column | str]:
    return [F.desc("moved"), *options.group_keys, key]
