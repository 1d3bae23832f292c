"""Drawing pairs for a person to judge, after ABCDE (arXiv 2407.21430), without listing pairs.

Take an item whose cluster has a items, whose baseline cluster has b, and n in both. If another item
is of its class, that adds to its precision: 1/a - 1/b for one in both clusters, 1/a for one only
in the new, and -1/b for one only in the old. Pairs are drawn by the size of that amount. Precision
itself is the change from a baseline of singletons, which have a precision of 1.
"""

from __future__ import annotations

import hashlib
import heapq
import math
from collections import Counter
from collections.abc import Sequence

import numpy as np
from pyspark.sql import Column, DataFrame, Row, Window
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.errors import InputError, require_choice, require_count
from spark_clustereval.inputs.changes import changed
from spark_clustereval.inputs.columns import free_name, kept_columns, quoted
from spark_clustereval.inputs.item_ids import count_unique_ids, item_id
from spark_clustereval.inputs.keys import key_of, text_of
from spark_clustereval.inputs.missing_ids import cluster_field
from spark_clustereval.inputs.policies import check_rows, count_rows, row_cautions
from spark_clustereval.inputs.sharing import local_table
from spark_clustereval.options import IdCol, LabelOptions, require_seed
from spark_clustereval.worker.arrays import Array
from spark_clustereval.worker.rows.blocks import ALONE, POOLED

MAX_DRAWS = 100_000
# For each kind of partner: how many an item has, and what each adds to its precision.
_PARTNERS = {
    "both": ("n - 1", "1D / a - 1D / b"),
    "new": ("a - n", "1D / a"),
    "old": ("b - n", "-1D / b"),
}


def _uniform(seed: int, *keys: Column) -> Column:
    """Return a number between 0 and 1 that depends on the keys, and not on the partitioning."""
    return (F.xxhash64(F.lit(int(seed)), *keys).bitwiseAND(2**52 - 1) + 0.5) / float(2**52)


def _lowest(df: DataFrame, turn: Column, bound: float, tie_break: Column) -> DataFrame:
    """Return the rows whose turn is at most the bound, in order.

    Without a bound, taking n rows would bring n of every partition to the driver.
    """
    return df.where(turn <= bound).orderBy(turn, tie_break)


def rows_to_label(df: DataFrame, id_col: IdCol, size: int, seed: int) -> DataFrame:
    require_count("size", size, 1, MAX_DRAWS)
    require_seed("seed", seed)
    ids = item_id(df, id_col)
    population = count_unique_ids(df, ids)
    drawn = np.random.default_rng(int(seed) % 2**64).integers(0, population, size)
    # Any rows will do for the different numbers that were drawn, if they are random themselves.
    draws = np.unique(drawn, return_counts=True)[1].tolist()
    # Fewer than the draws fall under this bound less than once in 10^13 samples.
    bound = (len(draws) + 8 * math.sqrt(len(draws)) + 64) / population
    lowest = _lowest(df, _uniform(seed, ids.column), bound, ids.column)
    text = text_of(ids.column, ids.type)
    chosen = [row[0] for row in lowest.select(text).take(len(draws))]
    if len(chosen) < len(draws):
        raise changed(ids.name, None)
    key = free_name("_id", df)
    count = free_name("_draws", df)
    found = local_table(
        df.sparkSession,
        list(zip(chosen, draws, strict=True)),
        {key: ids.type, count: T.LongType()},
    )
    rows = df.join(F.broadcast(found), ids.column == quoted(key))
    return rows.select(*kept_columns(df, (), ["draws"]), quoted(count).alias("draws"))


def pairs_to_review(
    df: DataFrame, options: LabelOptions, baseline_col: str | None, size: int, seed: int
) -> DataFrame:
    require_count("size", size, 1, MAX_DRAWS)
    require_seed("seed", seed)
    policies = "error", "singletons", "one_cluster", "drop"
    require_choice("unclustered", options.unclustered_with_labels, policies)
    ids = item_id(df, options.id_col)
    items = _items(df, options, baseline_col)
    count_unique_ids(df, ids)
    cautions: list[str] = []
    for name in filter(None, (options.cluster_col, baseline_col)):
        side = options.replace(cluster_col=name)
        check_rows(counts := count_rows(df, side), side)
        cautions += row_cautions(counts, side)
    kinds = (
        f"named_struct('kind', '{kind}', 'partners', {count}, 'weight', ({count}) * ({each}))"
        for kind, (count, each) in _PARTNERS.items()
    )
    units = items.selectExpr("*", f"inline(array({', '.join(kinds)}))")
    uniform = _uniform(seed, F.col("id"), F.col("kind"))
    units = units.withColumn("arrival", F.try_divide(-F.log(uniform), F.abs("weight")))
    # The scan for the totals also counts the arrivals up to each power of two.
    octaves = units.groupBy(F.expr("floor(log2(arrival)) + 1 AS octave")).agg(
        F.expr("count(*) AS units"),
        F.expr("sum(1D / a - 1D / b) AS own"),
        F.expr("sum(greatest(weight, 0)) AS gained"),
        F.expr("sum(greatest(-weight, 0)) AS lost"),
    )
    totals = octaves.collect()
    rows = sum(each.units for each in totals) / len(_PARTNERS)
    own = math.fsum(each.own for each in totals) / len(_PARTNERS)
    gained = math.fsum(each.gained for each in totals)
    lost = math.fsum(each.lost for each in totals)
    if not (gained or lost):
        why = (
            "the two clusterings are the same, so nothing changed"
            if baseline_col
            else "every item is alone, so the precision is 1"
        )
        raise InputError(f"There is no pair to review: {why if rows else 'no row has a cluster'}.")
    first = _lowest(units, F.col("arrival"), _time_of(size, totals), F.col("id")).take(size)
    rng = np.random.default_rng(int(seed) % 2**64)
    times, rates = np.array([(row.arrival, abs(row.weight)) for row in first]).T
    anchors = [first[index] for index in first_arrivals(times, rates, size, rng)]
    places = [partner_place(row, int(rng.integers(row.partners))) for row in anchors]
    partners = _ids_at(items, set(places))
    if len(partners) < len(set(places)):
        raise changed(options.cluster_col, baseline_col)
    drawn = Counter(
        (*sorted((row.id, partners[place])), 1 if row.weight > 0 else -1)
        for row, place in zip(anchors, places, strict=True)
    )
    metric = "bcubed_precision_change" if baseline_col else "bcubed_precision"
    design = (
        metric,
        own / rows + (baseline_col is None),
        gained / rows,
        lost / rows,
        len(drawn),
        " ".join(cautions) or None,
    )
    pairs = sorted(drawn.items())
    # In a random order, so that the first answers are a sample too.
    shuffled = (pairs[i] for i in rng.permutation(len(pairs)))
    scope = (options.cluster_col, baseline_col)
    digits = len(str(len(pairs)))
    # The same sample gets the same codes, and any other sample others.
    name = hashlib.sha256(repr((scope, pairs, int(seed))).encode()).hexdigest()[:10]
    found = [
        (*pair, draws, *design, place, f"p{name}-{place:0{digits}}", *scope)
        for place, (pair, draws) in enumerate(shuffled, 1)
    ]
    long = T.LongType()
    double = T.DoubleType()
    text = T.StringType()
    types = {"id_l": ids.type, "id_r": ids.type, "sign": long, "draws": long, "metric": text}
    types |= {"base": double, "gain": double, "loss": double, "n_pairs": long, "note": text}
    types |= {"pair": long, "code": text, "clustering": text, "baseline": text}
    return local_table(df.sparkSession, found, types)


def _time_of(size: int, octaves: Sequence[Row]) -> float:
    """Return a time by which `size` units have arrived, and at most about twice as many."""
    arrived = 0
    for octave, units in sorted(row[:2] for row in octaves if row.octave is not None):
        arrived += units
        if arrived >= size:
            # The margin covers the logarithm's rounding.
            return 2.0**octave * (1 + 1e-9)
    return math.inf


def _items(df: DataFrame, options: LabelOptions, baseline_col: str | None) -> DataFrame:
    """Return each item's n, a and b, and its place in both of its clusters.

    Within a cluster the items of one cell stand together, from the place that ends in `_start`.
    """
    ids = item_id(df, options.id_col)
    own = text_of(ids.column, ids.type)
    alone = F.concat(F.lit(ALONE), own)
    if_none = {"singletons": alone, "one_cluster": F.lit(POOLED)}.get(
        options.unclustered_with_labels, F.lit(None)
    )

    def keys(name: str, option: str) -> Column:
        return F.coalesce(key_of(cluster_field(df, options, name, option)), if_none)

    old = alone if baseline_col is None else keys(baseline_col, "baseline_col")
    new = keys(options.cluster_col, "cluster_col")
    items = df.select(own.alias("id"), new.alias("new"), old.alias("old")).dropna()
    columns = {"n": F.count("*").over(Window.partitionBy("new", "old"))}
    for side, other, size in (("new", "old", "a"), ("old", "new", "b")):
        cluster = Window.partitionBy(side)
        columns[size] = F.count("*").over(cluster)
        columns[f"{side}_place"] = F.row_number().over(cluster.orderBy(other, "id"))
        columns[f"{side}_start"] = F.rank().over(cluster.orderBy(other))
    return items.withColumns(columns)


def first_arrivals(times: Array, rates: Array, size: int, rng: np.random.Generator) -> list[int]:
    """Draw with replacement, in proportion to the rates, from units that are not all here.

    Each unit is a Poisson process. The first arrivals of all of them together are such draws, and
    they come only from the units whose own first arrivals, `times`, are the earliest.
    """
    waiting = sorted(zip(times.tolist(), range(len(times)), strict=True))
    drawn = []
    for _ in range(size):
        time, unit = waiting[0]
        heapq.heapreplace(waiting, (time + rng.exponential(1 / rates[unit]), unit))
        drawn.append(unit)
    return drawn


def partner_place(item: Row, number: int) -> tuple[str, str, int]:
    """Return the side, the cluster and the place of one of the item's partners of its kind."""
    if item.kind == "both":
        place = item.new_start + number
        return "new", item.new, place + (place >= item.new_place)
    skipped = item.n if number + 1 >= item[f"{item.kind}_start"] else 0
    return item.kind, item[item.kind], number + 1 + skipped


def _ids_at(items: DataFrame, places: set[tuple[str, str, int]]) -> dict[tuple[str, str, int], str]:
    kinds = {"side": T.StringType(), "cluster": T.StringType(), "place": T.IntegerType()}
    wanted = local_table(items.sparkSession, sorted(places), kinds)
    sides = (
        f"named_struct('side', '{s}', 'cluster', {s}, 'place', {s}_place)" for s in ("new", "old")
    )
    listed = items.selectExpr("id", f"inline(array({', '.join(sides)}))")
    found = listed.join(F.broadcast(wanted), list(kinds)).select(*kinds, "id").collect()
    return {(side, cluster, place): id_ for side, cluster, place, id_ in found}
