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
from typing import NamedTuple

import numpy as np
from pyspark.sql import Column, DataFrame, Row
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.errors import InputError, require_choice, require_count
from spark_clustereval.inputs.changes import changed
from spark_clustereval.inputs.columns import free_name, kept_columns, quoted
from spark_clustereval.inputs.item_ids import count_unique_ids, item_id
from spark_clustereval.inputs.keys import text_of
from spark_clustereval.inputs.policies import check_rows, count_rows, row_cautions
from spark_clustereval.inputs.sharing import local_table
from spark_clustereval.options import IdCol, LabelOptions, require_seed
from spark_clustereval.review.partners import ids_at, partner_place, placed_items
from spark_clustereval.worker.arrays import Array

MAX_DRAWS = 100_000
# For each kind of partner: how many an item has, and what each adds to its precision.
_PARTNERS = {
    "both": ("n - 1", "1D / a - 1D / b"),
    "new": ("a - n", "1D / a"),
    "old": ("b - n", "-1D / b"),
}


class _Design(NamedTuple):
    """The constants of a sample's estimate, which are repeated in every row of the sample.

    The metric is base + gain × the share of matches among the pairs of the sign 1, less loss × that
    share among the pairs of the sign -1. A pair has the sign 1 if its being a match raises the
    metric, and -1 if that lowers it.
    """

    metric: str
    base: float
    gain: float
    loss: float
    n_pairs: int
    note: str | None


def _uniform(seed: int, *keys: Column) -> Column:
    """Return a pseudo-random number between 0 and 1 for each row, from the seed and the keys.

    It is a hash, so it does not depend on the partitioning.
    """
    return (F.xxhash64(F.lit(int(seed)), *keys).bitwiseAND(2**52 - 1) + 0.5) / float(2**52)


def _lowest(df: DataFrame, turn: Column, bound: float, tie_break: Column) -> DataFrame:
    """Return the rows whose random number `turn` is at most `bound`, the lowest first.

    Without a bound, taking n rows would bring n of every partition to the driver.
    """
    return df.where(turn <= bound).orderBy(turn, tie_break)


def rows_to_label(df: DataFrame, id_col: IdCol, size: int, seed: int) -> DataFrame:
    """Draw `size` rows uniformly at random, with replacement.

    Each drawn row is returned once, with the number of times that it was drawn in `draws`.
    """
    require_count("size", size, 1, MAX_DRAWS)
    require_seed("seed", seed)
    ids = item_id(df, id_col)
    population = count_unique_ids(df, ids)
    drawn = np.random.default_rng(int(seed) % 2**64).integers(0, population, size)
    # Any rows will do for the different numbers that were drawn, if they are random themselves.
    _, repeats = np.unique(drawn, return_counts=True)
    draws = repeats.tolist()
    # Fewer than the draws fall under this bound less than once in 10^13 samples.
    bound = (len(draws) + 8 * math.sqrt(len(draws)) + 64) / population
    lowest = _lowest(df, _uniform(seed, ids.column), bound, ids.column)
    text = text_of(ids.column, ids.type)
    chosen = [id_text for (id_text,) in lowest.select(text).take(len(draws))]
    if len(chosen) < len(draws):
        raise changed(ids.name, None)
    key = free_name("_id", df)
    count = free_name("_draws", df)
    draws_by_id = local_table(
        df.sparkSession,
        list(zip(chosen, draws, strict=True)),
        {key: ids.type, count: T.LongType()},
    )
    rows = df.join(F.broadcast(draws_by_id), ids.column == quoted(key))
    return rows.select(*kept_columns(df, (), ["draws"]), quoted(count).alias("draws"))


def pairs_to_review(
    df: DataFrame, options: LabelOptions, baseline_col: str | None, size: int, seed: int
) -> DataFrame:
    """Return the table of `sample_for_review`: `size` random draws of pairs, with replacement.

    A pair's chance is in proportion to how much its answer moves BCubed precision, or with
    `baseline_col` the change in precision. Each drawn pair has one row, in a random order.
    """
    require_count("size", size, 1, MAX_DRAWS)
    require_seed("seed", seed)
    policies = "error", "singletons", "one_cluster", "drop"
    require_choice("unclustered", options.unclustered_with_labels, policies)
    ids = item_id(df, options.id_col)
    items = placed_items(df, options, baseline_col)
    count_unique_ids(df, ids)
    cautions: list[str] = []
    for name in filter(None, (options.cluster_col, baseline_col)):
        side = options.replace(cluster_col=name)
        counts = count_rows(df, side)
        check_rows(counts, side)
        cautions += row_cautions(counts, side)
    units = _units(items, seed)
    octaves = _totals_by_octave(units)
    rows = sum(octave.units for octave in octaves) / len(_PARTNERS)
    gained = math.fsum(octave.gained for octave in octaves)
    lost = math.fsum(octave.lost for octave in octaves)
    if not (gained or lost):
        if not rows:
            why = "no row has a cluster"
        elif baseline_col:
            why = "the two clusterings are the same, so nothing changed"
        else:
            why = "every item is alone, so the precision is 1"
        raise InputError(f"There is no pair to review: {why}.")
    earliest = _lowest(units, F.col("arrival"), _time_of(size, octaves), F.col("id")).take(size)
    rng = np.random.default_rng(int(seed) % 2**64)
    times, rates = np.array([(unit.arrival, abs(unit.weight)) for unit in earliest]).T
    drawn_units = [earliest[index] for index in first_arrivals(times, rates, size, rng)]
    places = [partner_place(unit, int(rng.integers(unit.partners))) for unit in drawn_units]
    partners = ids_at(items, set(places))
    if len(partners) < len(set(places)):
        raise changed(options.cluster_col, baseline_col)
    draws: Counter[tuple[str, str, int]] = Counter()
    for unit, place in zip(drawn_units, places, strict=True):
        left, right = sorted((unit.id, partners[place]))
        sign = 1 if unit.weight > 0 else -1
        draws[left, right, sign] += 1
    # Every item is of its own class, so that part of the metric needs no review.
    base = math.fsum(octave.of_itself for octave in octaves) / len(_PARTNERS) / rows
    if baseline_col is None:
        base += 1
    design = _Design(
        metric="bcubed_precision_change" if baseline_col else "bcubed_precision",
        base=base,
        gain=gained / rows,
        loss=lost / rows,
        n_pairs=len(draws),
        note=" ".join(cautions) or None,
    )
    pairs = sorted(draws.items())
    clusterings = (options.cluster_col, baseline_col)
    # The same sample gets the same codes, and any other sample others.
    name = hashlib.sha256(repr((clusterings, pairs, int(seed))).encode()).hexdigest()[:10]
    digits = len(str(len(pairs)))
    sample = []
    # In a random order, so that the first answers are a sample too.
    for number, index in enumerate(rng.permutation(len(pairs)), 1):
        pair, count = pairs[index]
        code = f"p{name}-{number:0{digits}}"
        sample.append((*pair, count, *design, number, code, *clusterings))
    return local_table(df.sparkSession, sample, _sample_types(ids.type))


def _sample_types(id_type: T.DataType) -> dict[str, T.DataType]:
    long = T.LongType()
    double = T.DoubleType()
    text = T.StringType()
    types = {"id_l": id_type, "id_r": id_type, "sign": long, "draws": long, "metric": text}
    types |= {"base": double, "gain": double, "loss": double, "n_pairs": long, "note": text}
    types |= {"pair": long, "code": text, "clustering": text, "baseline": text}
    return types


def _units(items: DataFrame, seed: int) -> DataFrame:
    """Return three rows for each item, called units, which are what the sample is drawn from.

    A unit stands for the item's pairs with the other items that are in both of its clusters, in
    only the new, or in only the old. It has the number of those `partners`, the `weight` that they
    add to the item's precision if all are matches, and a random time of `arrival`, which is
    exponential at the rate of the weight's size. The earliest units are drawn.
    """
    kinds = (
        f"named_struct('kind', '{kind}', 'partners', {count}, 'weight', ({count}) * ({amount}))"
        for kind, (count, amount) in _PARTNERS.items()
    )
    units = items.selectExpr("*", f"inline(array({', '.join(kinds)}))")
    uniform = _uniform(seed, F.col("id"), F.col("kind"))
    return units.withColumn("arrival", F.try_divide(-F.log(uniform), F.abs("weight")))


def _totals_by_octave(units: DataFrame) -> list[Row]:
    """Count the rows of `_units` and sum their weights, in bins of their random `arrival`.

    A bin's `octave` is n if its arrivals are from 2**(n-1) to below 2**n. So the one scan for the
    totals also shows how low a bound on `arrival` still keeps enough rows for the sample.
    """
    octaves = units.groupBy(F.expr("floor(log2(arrival)) + 1 AS octave")).agg(
        F.expr("count(*) AS units"),
        F.expr("sum(1D / a - 1D / b) AS of_itself"),
        F.expr("sum(greatest(weight, 0)) AS gained"),
        F.expr("sum(greatest(-weight, 0)) AS lost"),
    )
    return octaves.collect()


def _time_of(size: int, octaves: Sequence[Row]) -> float:
    """Return a bound on `arrival` that keeps `size` rows of `_units`, or up to about twice that.

    `octaves` is the result of `_totals_by_octave`. The bound is infinite if there are too few rows.
    """
    # A unit without weight never arrives, and has no octave.
    arrivals = [(row.octave, row.units) for row in octaves if row.octave is not None]
    arrived = 0
    for octave, units in sorted(arrivals):
        arrived += units
        if arrived >= size:
            # The margin covers the logarithm's rounding.
            return 2.0**octave * (1 + 1e-9)
    return math.inf


def first_arrivals(times: Array, rates: Array, size: int, rng: np.random.Generator) -> list[int]:
    """Return `size` positions in `rates`, drawn at random with replacement, in proportion.

    Each position is a Poisson process of its rate, whose first arrival is in `times`. The first
    `size` arrivals of all processes together are such draws. They can come only from the `size`
    processes that first arrive earliest, so the caller need pass only those.
    """
    waiting = sorted(zip(times.tolist(), range(len(times)), strict=True))
    drawn = []
    for _ in range(size):
        time, unit = waiting[0]
        heapq.heapreplace(waiting, (time + rng.exponential(1 / rates[unit]), unit))
        drawn.append(unit)
    return drawn
