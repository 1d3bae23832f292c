"""How much a new clustering splits and merges the clusters of its baseline.

A cell here is the rows that share both a new cluster and a baseline cluster.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from pyspark.sql import Column, DataFrame, Row, Window
from pyspark.sql import functions as F

from spark_clustereval.errors import InputError, option_text
from spark_clustereval.inputs.columns import Field
from spark_clustereval.inputs.missing_ids import split_signs
from spark_clustereval.inputs.policies import RowCounts, check_rows, row_cautions
from spark_clustereval.options import LabelOptions
from spark_clustereval.results.scores import FRACTIONAL, NO_CREDIT, Score, cautioned
from spark_clustereval.results.slices import SLICE_RATES
from spark_clustereval.worker.labels.pair_counting import adjusted_rand_of

_PAIRS = ("shared", "new", "old", "items", "uncredited")


class Rates(NamedTuple):
    """The rates and counts of a comparison, for the whole table and for each group."""

    scores: dict[str, Score]
    # A lazy table with the rates of each group.
    by_group: DataFrame
    # The row of the table that was computed beside the rates, if there was one.
    beside: Row | None


def change_rates(
    cells: DataFrame,
    options: LabelOptions,
    ids: tuple[Field, Field],
    min_overlap: float,
    beside: DataFrame | None = None,
) -> Rates:
    """Return the split and merge rates and the counts of what changed, from one query.

    `cells` has the new cluster as `cluster` and the baseline's as `label`. `ids` are the two runs'
    columns, the new one first. `beside` is a table of one row for the same query to compute.
    """
    sized = _with_both_sizes(cells, options)
    totals = _aggregates(options)
    endings = ("_rate", "_distance", "pairs", "fractional")
    of_groups = [name for name in totals if name.endswith(endings)]
    rates = sized.where("compared").groupBy(*options.group_keys)
    by_group = rates.agg(*(totals[name].alias(name) for name in ["n_rows", *of_groups]))

    in_new = F.col("in_new")
    in_old = F.col("in_old")
    new = F.col("cluster").isNotNull()
    old = F.col("label").isNotNull()
    no_group = F.isnull("group_id") if options.is_grouped else F.lit(False)
    checks = [in_new, in_new & ~new, in_old, in_old & ~old, in_new & in_old, in_new & no_group]
    aggregates = [*totals.values(), *map(_rows_with, checks), F.bit_or("signs")]
    named = (total.alias(f"total{place}") for place, total in enumerate(aggregates))
    row, row_beside = _in_one_query(sized.agg(*named), beside)
    values: dict[str, Any] = {name: value or 0 for name, value in zip(totals, row, strict=False)}
    new_rows, new_noise, old_rows, old_noise, shared_rows, ungrouped, signs = (
        value or 0 for value in row[len(totals) :]
    )
    bad_weight = values.pop("bad_weight", 0)
    cautions = []
    for field, noise, seen in zip(ids, (new_noise, old_noise), split_signs(signs), strict=True):
        side = options.replace(cluster_col=field.name, label_col=None)
        counts = RowCounts(values["n_rows"], noise, bad_weight=bad_weight, cluster_signs=seen)
        check_rows(counts._replace(ungrouped=ungrouped), side)
        cautions += row_cautions(counts, side)
    new_name = ids[0].name
    old_name = ids[1].name
    larger_rows, larger_name = max((new_rows, new_name), (old_rows, old_name))
    _require_overlap(shared_rows, larger_rows, larger_name, min_overlap)
    *counted, items, has_uncredited = values.pop("pairs")
    if options.unclustered is None:
        has_items = bool(items)
    else:
        has_items = bool(values["n_clusters"] and values["n_baseline_clusters"])
    if not has_items:
        raise InputError(
            f"None of the {values['n_rows']:,} rows has a weight and a cluster in both "
            f"{old_name!r} and {new_name!r}."
        )
    shared, predicted, true = (int(pairs or 0) // 2 for pairs in counted)
    agreement = Score(adjusted_rand_of(predicted, true, shared, math.comb(round(items), 2)))
    if values.pop("fractional", 0):
        agreement = FRACTIONAL
    scores = {name: Score(value) for name, value in values.items()}
    scores |= {"n_unclustered": Score(new_noise), "noise_share": Score(new_noise / new_rows)}
    scores["baseline_adjusted_rand"] = NO_CREDIT if has_uncredited else agreement
    return Rates(cautioned(scores, cautions), by_group, row_beside)


def rates_by_slice(parts: DataFrame, options: LabelOptions) -> DataFrame:
    """Return the split and merge rates and the counts of rows for each value of `slice`.

    `parts` has a row for each new cluster, baseline cluster and slice. The sizes in the rates are
    those of whole clusters and whole overlaps, which may reach into other slices.
    """
    mass = F.when(F.col("compared") & (F.col("mass") > 0), F.col("mass"))
    whole_cell = F.sum(mass).over(Window.partitionBy(*options.group_keys, "cluster", "label"))
    n = F.when(F.col("piece") > 0, F.col("piece")).otherwise(whole_cell)
    sized = _with_both_sizes(parts.withColumn("n", F.when(mass.isNotNull(), n)), options)
    totals = _aggregates(options)
    names = ["n_compared", "n_removed", *SLICE_RATES]
    if options.weight_col:
        names.append("total_weight")
    return sized.groupBy("slice").agg(*(totals[name].alias(name) for name in names))


def _with_both_sizes(cells: DataFrame, options: LabelOptions) -> DataFrame:
    """Add totals of each cell's new cluster and of its baseline cluster.

    The new cluster has size `a`, and draws on `sources` baseline clusters. The baseline cluster has
    size `b`, fell into `pieces` new clusters, and is `merged` if one of them has other sources.

    A cell holds `copies` sets of `n` items. They are several only where each row is alone.
    """
    n = F.col("n")
    mass = F.when(n.isNotNull(), F.col("mass"))
    copies = mass / n
    old = F.col("label").isNotNull()

    def over(key: str, other: str, aggregate: Column, if_alone: Column) -> Column:
        if options.unclustered == "one_cluster":
            return aggregate.over(Window.partitionBy(*options.group_keys, key))
        # Cells without this key have nothing to do with each other, so they need not share a task.
        spread = F.when(F.isnull(key), F.col(other))
        total = aggregate.over(Window.partitionBy(*options.group_keys, key, spread))
        return F.when(F.isnull(key), if_alone).otherwise(total)

    in_both = F.col("compared") & F.lit(options.unclustered is None)
    mixed = _is_in_a_merge()
    sized = cells.withColumns(
        {
            "a": over("cluster", "label", F.sum(mass), n),
            "sources": over("cluster", "label", F.sum(copies), F.lit(1)),
            "has_old_rows": over("cluster", "label", F.max(old | in_both), F.lit(False)),
        }
    )
    return sized.withColumns(
        {
            "b": over("label", "cluster", F.sum(mass), n),
            "pieces": over("label", "cluster", F.sum(copies), F.lit(1)),
            "merged": over("label", "cluster", F.max(mixed), mixed),
        }
    )


def _aggregates(options: LabelOptions) -> dict[str, Column]:
    """Return the rates and counts by name, as aggregates of the cells from `_with_both_sizes`."""
    n = F.col("n")
    a = F.col("a")
    b = F.col("b")
    mass = F.when(n.isNotNull(), F.col("mass"))
    copies = mass / n
    new = F.col("cluster").isNotNull()
    old = F.col("label").isNotNull()
    split = F.col("pieces") > 1.5
    merged = F.col("merged")
    # Under "no_credit", a row counts only on the side that has it, and keeps no companion.
    has_new = new | F.lit(options.unclustered != "no_credit")
    has_old = old | F.lit(options.unclustered != "no_credit")
    kept = F.when(has_new & has_old, n).otherwise(0)

    def rate(among: Column, size: Column) -> Column:
        return F.sum(F.when(among, mass * (1 - kept / size))) / F.sum(F.when(among, mass))

    def clusters(condition: Column, cells_each: str) -> Column:
        return F.round(F.sum(F.when(condition, copies / F.col(cells_each))))

    if options.unclustered is None:
        # Noise is part of its run. It is scored as clusters of one row, but not counted as such.
        is_new = F.col("in_new")
        is_old = F.col("in_old")
        real_new = new
        real_old = old
    else:
        # Under a policy that was asked for, a row without a cluster is not part of its run.
        is_new = new
        is_old = old
        real_new = has_new
        real_old = has_old
    added = is_new & ~is_old
    totals = {
        "split_rate": rate(has_old, b),
        "merge_rate": rate(has_new, a),
        "jaccard_distance": rate(has_old | has_new, a + b - n),
        "n_rows": F.sum("rows"),
        "n_compared": _rows_with(F.col("compared")),
        "n_added": _rows_with(added),
        "n_added_to_old_clusters": _rows_with(added & F.col("has_old_rows")),
        "n_added_to_new_clusters": _rows_with(added & ~F.col("has_old_rows")),
        "n_removed": _rows_with(is_old & ~is_new),
        "n_in_neither": _rows_with(~is_old & ~is_new),
        "n_clusters": clusters(real_new, "sources"),
        "n_merged_clusters": clusters(_is_in_a_merge(), "sources"),
        "n_baseline_clusters": clusters(real_old, "pieces"),
        "n_unchanged": clusters(real_old & ~split & ~merged, "pieces"),
        "n_split_only": clusters(split & ~merged, "pieces"),
        "n_merged_only": clusters(real_old & ~split & merged, "pieces"),
        "n_split_and_merged": clusters(split & merged, "pieces"),
    }
    # Twice the pairs in one cell, in one cluster and in one baseline cluster, as exact numbers.
    twice = [F.sum(_exact(mass) * _exact(size - 1)) for size in (n, a, b)]
    uncredited = F.max(n.isNotNull() & ~(has_new & has_old))
    parts = zip((*twice, F.sum(mass), uncredited), _PAIRS, strict=True)
    totals["pairs"] = F.struct(*(part.alias(name) for part, name in parts))
    if options.weight_col:
        totals["fractional"] = F.sum(F.when(n.isNotNull(), F.col("fractional")))
        totals["n_zero_weight"] = F.sum("zero_weight")
        totals["bad_weight"] = F.sum("bad_weight")
        totals["total_weight"] = F.sum(mass)
    return totals


def _is_in_a_merge() -> Column:
    """Test for a compared cell whose new cluster holds rows of several baseline clusters."""
    return F.col("n").isNotNull() & (F.col("sources") > 1.5)


def _rows_with(condition: Column) -> Column:
    return F.sum(F.when(condition, F.col("rows")))


def _require_overlap(shared: int, rows: int, column: str, min_overlap: float) -> None:
    """Raise if the runs share some rows, but less than `min_overlap` of the larger run's `rows`."""
    if shared and shared / rows < min_overlap:
        overlap = math.floor(1e4 * shared / rows) / 1e4
        raise InputError(
            f"Only {shared:,} of the {rows:,} rows of {column!r} are in the other run too, so a "
            "comparison would describe little of it. Check the ids and the filters. To compare "
            f"the shared rows alone, set {option_text('min_overlap', overlap)}."
        )


def _exact(size: Column) -> Column:
    """Return a size as a decimal, whose products are exact, or null if it is too large."""
    return F.when(size < 10**17, size).cast("decimal(17,0)")


def _in_one_query(totals: DataFrame, beside: DataFrame | None) -> tuple[Row, Row | None]:
    """Return the only row of each table. In one query, they can read the same shuffle."""
    if beside is None:
        return totals.collect()[0], None
    both = totals.select(F.struct("*").alias("totals")).unionByName(
        beside.select(F.struct("*").alias("beside")), allowMissingColumns=True
    )
    first, second = sorted(both.collect(), key=lambda row: row.totals is None)
    return first.totals, second.beside
