"""What changed between two clusterings of the same items."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from spark_clustereval.errors import InputError, percent
from spark_clustereval.inputs.columns import Field, same_column, weight_column
from spark_clustereval.inputs.group_table import GroupTable, scores_with_groups
from spark_clustereval.inputs.groups import group_columns, with_group_columns
from spark_clustereval.inputs.keys import with_text_ids
from spark_clustereval.inputs.missing_ids import joined_signs, split_signs
from spark_clustereval.inputs.policies import RowCounts, check_rows, row_cautions
from spark_clustereval.labels.cells import count_cells, largest, piece_of
from spark_clustereval.labels.group_changes import group_changes
from spark_clustereval.labels.kinds import Labels
from spark_clustereval.labels.stable_ids import StableIds
from spark_clustereval.labels.two_runs import TwoRuns
from spark_clustereval.options import LabelOptions
from spark_clustereval.results.comparison import Comparison
from spark_clustereval.results.scores import FRACTIONAL, NO_CREDIT, Score, cautioned
from spark_clustereval.worker.labels.pair_counting import adjusted_rand_of

# Under these policies, rows without a cluster are not together.
_APART = ("singletons", "no_credit")
_PIECES = 4
_PAIRS = ("shared", "new", "old", "items", "uncredited")


def compare_runs(
    runs: TwoRuns, labels: Labels, wanted: Collection[str], given: Mapping[str, Any]
) -> Comparison:
    """Compare the two columns. A row that one of the runs does not hold is never compared."""
    options = labels.given
    df, new, old = runs.matched.df, runs.new.clusters, runs.old.clusters
    baseline_col, weight = old.name, weight_column(df, options.weight_col)
    either, compared = new.column.isNull() | old.column.isNull(), runs.new.holds & runs.old.holds
    if options.unclustered == "drop":
        compared &= ~either
    alone = either & F.lit(options.unclustered_with_labels in _APART)
    keys = {
        "piece": F.when(alone, piece_of(weight)),
        "in_new": runs.new.holds,
        "in_old": runs.old.holds,
        "compared": compared,
        **group_columns(df, options),
    }
    # The baseline takes the place of the classes.
    items = df.select(
        new.column.alias("cluster"),
        old.column.alias("label"),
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
    cells = count_cells(items, pair, {name: F.col(name) for name in keys}, signs=F.col("signs"))
    cells = cells.withColumn(
        "n", F.when(F.col("compared") & (F.col("mass") > 0), F.coalesce("piece", "mass"))
    )
    shared = None
    if options.label_col is not None:
        shared = labels.of_rows(runs.matched._replace(df=df.where(compared)))
    by_group = None
    with runs.matched.explaining_gaps():
        scores, rates = _changes(cells, options, (new, old), given["min_overlap"])
        if options.is_grouped:
            del scores["baseline_adjusted_rand"]
            by_group = group_changes(rates, shared, baseline_col, labels.staging)
            scores |= by_group.scores
        elif shared is not None:
            scores |= shared.changes(baseline_col, wanted)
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

    def largest(self, name: str, count: int) -> list[Any]:
        own, other = ("baseline_cluster", "cluster")[:: 1 if name == "splits" else -1]
        groups = self.options.group_keys
        first = self.stored(name).limit(count).select(*groups, own, "size", "moved")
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
                raise InputError("per_group needs group_col.")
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


def _changes(
    cells: DataFrame, options: LabelOptions, ids: tuple[Field, Field], min_overlap: float
) -> tuple[dict[str, Score], DataFrame]:
    """Return the split and merge rates and the counts of what changed, from one query.

    The second result is lazy, and has the rates of each group.

    A cell holds `copies` groups of `n` items. They are several only where each row is alone.
    """
    n, a, b = map(F.col, "nab")
    mass = F.when(n.isNotNull(), F.col("mass"))
    copies = mass / n
    new, old = F.col("cluster").isNotNull(), F.col("label").isNotNull()

    def over(key: str, other: str, aggregate: Column, if_alone: Column) -> Column:
        if options.unclustered == "one_cluster":
            return aggregate.over(Window.partitionBy(*options.group_keys, key))
        # Cells without this key have nothing to do with each other, so they need not share a task.
        spread = F.when(F.isnull(key), F.col(other))
        total = aggregate.over(Window.partitionBy(*options.group_keys, key, spread))
        return F.when(F.isnull(key), if_alone).otherwise(total)

    in_both = F.col("compared") & F.lit(options.unclustered is None)
    mixed = n.isNotNull() & (F.col("sources") > 1.5)
    sized = cells.withColumns(
        {
            "a": over("cluster", "label", F.sum(mass), n),
            "sources": over("cluster", "label", F.sum(copies), F.lit(1)),
            "has_old_rows": over("cluster", "label", F.max(old | in_both), F.lit(False)),
        }
    )
    sized = sized.withColumns(
        {
            "b": over("label", "cluster", F.sum(mass), n),
            "pieces": over("label", "cluster", F.sum(copies), F.lit(1)),
            "merged": over("label", "cluster", F.max(mixed), mixed),
        }
    )
    split, merged = F.col("pieces") > 1.5, F.col("merged")
    # Under "no_credit", a row counts only on the side that has it, and keeps no companion.
    has_new, has_old = (side | F.lit(options.unclustered != "no_credit") for side in (new, old))
    kept = F.when(has_new & has_old, n).otherwise(0)

    def rate(among: Column, size: Column) -> Column:
        return F.sum(F.when(among, mass * (1 - kept / size))) / F.sum(F.when(among, mass))

    def groups(condition: Column, cells_each: str) -> Column:
        return F.round(F.sum(F.when(condition, copies / F.col(cells_each))))

    def rows_with(condition: Column) -> Column:
        return F.sum(F.when(condition, F.col("rows")))

    # By default, noise is part of its run. Under a policy that was asked for, it has no cluster.
    in_new, in_old = F.col("in_new"), F.col("in_old")
    is_new, is_old = (in_new, in_old) if options.unclustered is None else (new, old)
    added = is_new & ~is_old
    # By default noise is scored as clusters of one row, but is not counted among the clusters.
    real_new, real_old = (new, old) if options.unclustered is None else (has_new, has_old)
    totals = {
        "split_rate": rate(has_old, b),
        "merge_rate": rate(has_new, a),
        "jaccard_distance": rate(has_old | has_new, a + b - n),
        "n_rows": F.sum("rows"),
        "n_compared": rows_with(F.col("compared")),
        "n_added": rows_with(added),
        "n_added_to_old_clusters": rows_with(added & F.col("has_old_rows")),
        "n_added_to_new_clusters": rows_with(added & ~F.col("has_old_rows")),
        "n_removed": rows_with(is_old & ~is_new),
        "n_in_neither": rows_with(~is_old & ~is_new),
        "n_clusters": groups(real_new, "sources"),
        "n_merged_clusters": groups(mixed, "sources"),
        "n_baseline_clusters": groups(real_old, "pieces"),
        "n_unchanged": groups(real_old & ~split & ~merged, "pieces"),
        "n_split_only": groups(split & ~merged, "pieces"),
        "n_merged_only": groups(real_old & ~split & merged, "pieces"),
        "n_split_and_merged": groups(split & merged, "pieces"),
    }
    # Twice the pairs in one cell, in one cluster and in one baseline cluster, as exact numbers.
    twice = [F.sum(_exact(mass) * _exact(size - 1)) for size in (n, a, b)]
    uncredited = F.max(n.isNotNull() & ~(has_new & has_old))
    parts = zip((*twice, F.sum(mass), uncredited), _PAIRS, strict=True)
    totals["pairs"] = F.struct(*(part.alias(name) for part, name in parts))
    if options.weight_col:
        totals["fractional"] = F.sum(F.when(n.isNotNull(), F.col("fractional")))
        totals |= {"n_zero_weight": F.sum("zero_weight"), "bad_weight": F.sum("bad_weight")}
        totals |= {"total_weight": F.sum(mass)}
    own = [name for name in totals if name.endswith(("_rate", "_distance", "pairs", "fractional"))]
    rates = sized.where("compared").groupBy(*options.group_keys)
    by_group = rates.agg(*(totals[name].alias(name) for name in ["n_rows", *own]))
    no_group = F.isnull("group_id") if options.is_grouped else F.lit(False)
    checks = [in_new, in_new & ~new, in_old, in_old & ~old, in_new & in_old, in_new & no_group]
    row = sized.agg(*totals.values(), *map(rows_with, checks), F.bit_or("signs")).collect()[0]
    found: dict[str, Any] = {name: value or 0 for name, value in zip(totals, row, strict=False)}
    new_rows, new_noise, old_rows, old_noise, shared_rows, ungrouped, signs = (
        value or 0 for value in row[len(totals) :]
    )
    bad_weight, cautions = found.pop("bad_weight", 0), []
    for field, noise, seen in zip(ids, (new_noise, old_noise), split_signs(signs), strict=True):
        side = options.replace(cluster_col=field.name, label_col=None)
        counts = RowCounts(found["n_rows"], noise, bad_weight=bad_weight, cluster_signs=seen)
        check_rows(counts._replace(ungrouped=ungrouped), side)
        cautions += row_cautions(counts, side)
    larger = max((new_rows, ids[0].name), (old_rows, ids[1].name))
    _require_overlap(shared_rows, *larger, min_overlap)
    *counted, items, has_uncredited = found.pop("pairs")
    has_both = found["n_clusters"] and found["n_baseline_clusters"]
    if not (items if options.unclustered is None else has_both):
        raise InputError(
            f"None of the {found['n_rows']:,} rows has a weight and a cluster in both "
            f"{ids[1].name!r} and {ids[0].name!r}."
        )
    shared, predicted, true = (int(each or 0) // 2 for each in counted)
    agreement = Score(adjusted_rand_of(predicted, true, shared, math.comb(round(items), 2)))
    agreement = FRACTIONAL if found.pop("fractional", 0) else agreement
    scores = {name: Score(value) for name, value in found.items()}
    scores |= {"n_unclustered": Score(new_noise), "noise_share": Score(new_noise / new_rows)}
    scores["baseline_adjusted_rand"] = NO_CREDIT if has_uncredited else agreement
    return cautioned(scores, cautions), by_group


def _require_overlap(shared: int, rows: int, column: str, min_overlap: float) -> None:
    if shared and shared / rows < min_overlap:
        raise InputError(
            f"Only {shared:,} of the {rows:,} rows of {column!r} are in the other run too, so a "
            "comparison would describe little of it. Check the ids and the filters. To compare "
            f"the shared rows alone, set min_overlap={math.floor(1e4 * shared / rows) / 1e4:g}."
        )


def _exact(size: Column) -> Column:
    return F.when(size < 10**17, size).cast("decimal(17,0)")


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
        .orderBy(F.desc("moved"), *options.group_keys, key)
    )
