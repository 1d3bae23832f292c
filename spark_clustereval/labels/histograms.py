"""Reduces the cells to the totals behind every score with labels, in one scan.

In come the cells with their sizes, from `cells.with_sizes`. Spark makes histograms of the cluster,
class and cell sizes, and `worker.labels.totals.totals_of` adds those up. Out goes a `Contingency`,
which `scores.label_scores` reads next.

N items have at most sqrt(2N) distinct group sizes, so the histograms fit the driver even with as
many clusters as rows. The plan is one chain without branches, so nothing is read twice: each cell
is emitted once for every histogram, and one aggregation serves them all.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_clustereval.errors import InputError
from spark_clustereval.inputs.keys import text_of
from spark_clustereval.inputs.policies import RowCounts, check_rows, nothing_left
from spark_clustereval.inputs.spelling import checks_spelling, with_sampled_spelling
from spark_clustereval.labels.bcubed import EARNING, f1_sql, group_score, item_score, matches
from spark_clustereval.labels.cells import CREDITED
from spark_clustereval.options import LabelOptions
from spark_clustereval.worker.labels.totals import (
    ALL_CLUSTERS,
    CELLS,
    CLASSES,
    CLUSTERS,
    LISTED,
    LONE_CLASSES,
    LONE_CLUSTERS,
    NOISE_OF_CLASSES,
    SIGNS,
    SMALL,
    UNCLUSTERED,
    UNLABELLED,
    UNSCORED,
    LabelTotals,
    TotalsPlan,
    totals_of,
)

# Doubles hold every whole number up to here.
MAX_WHOLE_WEIGHT = 2**53
MAX_DISTINCT_SIZES = 2_000_000
# About so many cells ride along as they are, so that a small table's ids need no scan of their own.
MAX_LISTED_CELLS = 10_000
# The sides whose cells are first added up by class.
_BY_CLASS = f"side IN ({CLASSES}, {NOISE_OF_CLASSES})"
_OF_CLUSTERS = f"side IN ({CLUSTERS}, {LONE_CLUSTERS})"

Record = dict[str, Any]


class Contingency(NamedTuple):
    """The table of clusters by classes, reduced to the sums that the scores need."""

    options: LabelOptions
    counts: RowCounts
    totals: LabelTotals
    # The cells with their ids as text, if they are very few.
    listed: Sequence[Mapping[str, Any]] | None = None


def summarise_cells(cells: DataFrame, options: LabelOptions, listing: Sequence[str]) -> Contingency:
    """Reduce the cells from `with_sizes` to the totals behind the scores, in one query.

    Raise as `checked_contingency` does. If the cells are very few and `listing` names their key
    columns, the result also lists the cells themselves.
    """
    histograms = histograms_of(cells, options, listing)
    records = [row.asDict() for row in histograms.limit(MAX_DISTINCT_SIZES + 1).collect()]
    if len(records) > MAX_DISTINCT_SIZES:
        raise InputError(
            f"The weights in column {options.weight_col!r} make more than {MAX_DISTINCT_SIZES:,} "
            "distinct group sizes. Scale them down, to fractions."
        )
    listed = [record for record in records if record["side"] == LISTED]
    numbers = (name for name in histograms.columns if name not in ("listed", "spelling"))
    table = pa.table(
        {name: np.array([record[name] for record in records], float) for name in numbers}
    )
    totals = totals_of(table, np.zeros(len(records), int), totals_plan(options)).only()
    spellings = (record["spelling"] for record in records if record.get("spelling") is not None)
    contingency = checked_contingency(totals, options, spellings)
    if sum(record["rows"] for record in listed) != totals.rows:
        return contingency
    return contingency._replace(listed=[_with_ids(record, listing) for record in listed])


def checked_contingency(
    totals: LabelTotals, options: LabelOptions, spellings: Iterable[str], ungrouped: int = 0
) -> Contingency:
    """Return the totals with their counts of rows, or raise if the rows cannot be scored.

    That is so if `check_rows` refuses them, if none is left, or if their weights exceed 2^53.

    `spellings` are the labels that were sampled to find look-alikes. `ungrouped` is the number of
    rows to which `group_col` gives no group.
    """
    counts = RowCounts(
        rows=round(totals.rows),
        unclustered=round(totals.unclustered),
        unlabelled=round(totals.unlabelled),
        bad_weight=round(totals.bad_weight),
        zero_weight=round(totals.zero_weight),
        ungrouped=ungrouped,
    )
    counts = counts.with_signs(round(totals.signs), spellings, options.is_grouped)
    check_rows(counts, options)
    if not (totals.clusters and totals.classes):
        raise nothing_left(counts, options, round(totals.small_class_rows))
    if max(totals.weight, totals.labelled) > MAX_WHOLE_WEIGHT:
        raise InputError(
            f"The weights in column {options.weight_col!r} add up to more than 2^53. Scale them "
            "down."
        )
    return Contingency(options, counts, totals)


def totals_plan(options: LabelOptions, with_chance: bool = True) -> TotalsPlan:
    """Return the options that `totals_of` needs, in a form that can go to the executors.

    `with_chance` asks for the mutual information expected by chance, which is costly.
    """
    policies = {UNCLUSTERED: options.unclustered, UNLABELLED: options.unlabelled}
    uncredited = sum(fault for fault, policy in policies.items() if policy == "no_credit")
    with_chance = with_chance and options.label_col is not None
    return TotalsPlan(
        noise_is_no_cluster=options.unclustered is None,
        uncredited=uncredited,
        beta=float(options.beta),
        with_chance=with_chance,
        include_self=options.include_self,
    )


def histograms_of(
    cells: DataFrame, options: LabelOptions, listing: Sequence[str] = ()
) -> DataFrame:
    """Return a lazy table of the histograms of cluster, class and cell sizes, for `totals_of`.

    With `group_col`, each group has its own histograms. If `listing` names the cells' key columns,
    the first cells are also listed one by one.
    """
    return _histograms(_emit(cells, options, listing), options)


def _emit(cells: DataFrame, options: LabelOptions, listing: Sequence[str]) -> DataFrame:
    """Repeat each cell once for every histogram that it counts in.

    The column `side` names the histogram, and `size` is the size of the cell's cluster, or of the
    cell itself, by which that histogram bins it.
    """
    sides = {CLASSES: "in_class", CLUSTERS: "in_cluster"}
    size_of = f"WHEN {_OF_CLUSTERS} THEN a WHEN side >= {CELLS} THEN n"
    if options.unclustered is None and options.label_col is not None:
        # The entropies pool the noise, so they need it apart from the real clusters.
        sides[CLUSTERS] += " AND cluster IS NOT NULL"
        sides[LONE_CLUSTERS] = "in_cluster AND cluster IS NULL"
        sides[NOISE_OF_CLASSES] = "in_class AND cluster IS NULL AND label IS NOT NULL"
    if options.unlabelled == "drop" or options.min_class_size > 1:
        sides[ALL_CLUSTERS] = "clustered AND mass > 0"
        size_of += f" WHEN side = {ALL_CLUSTERS} THEN a_all"
    if options.unlabelled == "singletons":
        sides[CLASSES] += " AND label IS NOT NULL"
        sides[LONE_CLASSES] = "in_class AND label IS NULL"
        size_of += f" WHEN side = {LONE_CLASSES} THEN n"
    kinds = {field.name: field.dataType for field in cells.schema}
    listed = []
    if listing:
        # Later partitions list fewer cells, so the total stays small however many there are.
        early = f"(place & {2**33 - 1}) * (shiftright(place, 33) + 1) < {MAX_LISTED_CELLS}"
        texts = {
            f"text_{key}": F.when(F.expr(early), text_of(F.col(key), kinds[key])) for key in listing
        }
        cells = cells.selectExpr("*", "monotonically_increasing_id() AS place").withColumns(texts)
        # One key for all, because every further column widens the shuffle of the classes.
        parts = ", ".join(f"coalesce(hex({name}), '-')" for name in texts)
        listed = [f"IF(side = {LISTED}, concat_ws(' ', {parts}), NULL) AS listed"]
        sides[LISTED] = early
    is_small = "small" if options.min_class_size > 1 else "False"
    faults = (
        f"{CELLS} + IF(cluster IS NULL, {UNCLUSTERED}, 0) + IF(label IS NULL, {UNLABELLED}, 0)"
        f" + IF({is_small}, {SMALL}, 0) + IF({CREDITED}, 0, {UNSCORED})"
    )
    wanted = ", ".join(f"IF({condition}, {side}, -1)" for side, condition in sides.items())
    precision = f"coalesce({item_score('precision', options.include_self)}, 0) AS precision"
    # A key and not a total, so that it costs the many rows of the classes nothing.
    signed = f"IF(side >= {CELLS}, side + {SIGNS} * signs, side) AS side"
    return (
        cells.selectExpr("*", f"explode(array({wanted}, {faults})) AS side")
        .where("side >= 0")
        .selectExpr(*kinds, precision, f"CASE {size_of} END AS size", signed, *listed)
    )


def _histograms(emitted: DataFrame, options: LabelOptions) -> DataFrame:
    """Aggregate the rows from `_emit` into a row for each histogram and size.

    It takes two steps, because a class's cells must be added up before its size is known.
    """
    first, second = _aggregates(options)
    size = "size"
    class_size = "mass"
    if options.weight_col is not None:
        # Fractional sizes do not repeat: they share the bin null, which sums what entropy needs.
        size = "IF(size = rint(size), size, NULL)"
        class_size = "IF(mass = rint(mass), mass, NULL)"
    columns = emitted.columns
    keys: list[str] = [name for name in ("group_id", "side", "listed") if name in columns]
    groups = emitted.groupBy(
        *keys, F.expr(f"IF({_BY_CLASS}, label, NULL) AS class"), F.expr(f"{size} AS bin")
    ).agg(*(F.expr(f"{sql} AS {name}") for name, sql in first.items()))
    if checks_spelling(emitted.schema["label"].dataType, options):
        groups = with_sampled_spelling(groups, "class")
        keys = [*keys, "spelling"]
    by_size = groups.groupBy(*keys, F.expr(f"IF({_BY_CLASS}, {class_size}, bin) AS size"))
    return by_size.agg(*(F.expr(f"{sql} AS {name}") for name, sql in second.items()))


def _aggregates(options: LabelOptions) -> tuple[dict[str, str], dict[str, str]]:
    """Return the SQL aggregates, by name, of the first and second groupings in `_histograms`."""
    include_self = options.include_self
    first = {
        "mass": "sum(mass)",
        "precision": "sum(mass * precision)",
        "earning": EARNING,
        "top": f"max(IF({CREDITED}, n, 0))",
        # Each side needs one more sum, and they share a column: the classes' matches, the
        # clusters' purity, and the number of cells.
        "matched": f"""sum(CASE WHEN side = {CLASSES} THEN {matches(include_self)}
            WHEN {_OF_CLUSTERS} THEN mass * (top / a) ELSE 1 END)""",
    }
    recall = f"({group_score('mass', include_self)})"
    of_classes = {
        "recall": recall,
        "top": "top",
        "precision_macro": "precision / mass",
        "recall_macro": f"{recall} / mass",
        "f1_macro": f"{f1_sql('precision', recall)} / mass",
        "top_macro": "top / mass",
    }
    second = {name: f"sum({name})" for name in ("mass", "precision", "matched")}
    second |= {name: f"sum(IF(side = {CLASSES}, {sql}, 0))" for name, sql in of_classes.items()}
    second["rows"] = second["mass"]
    if options.unlabelled == "singletons":
        classes = f"IF(side = {LONE_CLASSES}, mass / n, 0)"
        first["lone_precision"] = f"sum({classes} * precision)"
        first["lone_f1"] = f"sum({classes} * {f1_sql('precision', '1')})"
        second |= {name: f"sum({name})" for name in ("earning", "lone_precision", "lone_f1")}
    if options.weight_col is not None:
        totals = {
            name: f"sum({name})" for name in ("rows", "bad_weight", "zero_weight", "fractional")
        }
        first |= totals | {
            "groups": "sum(IF(size > 0, mass / size, 0))",
            "mass_log": "sum(IF(size > 0, mass * ln(size), 0))",
            "largest": "max(size)",
        }
        second |= totals | {
            "groups": f"sum(IF({_BY_CLASS}, 1, groups))",
            "mass_log": f"sum(IF({_BY_CLASS}, mass * ln(mass), mass_log))",
            "largest": "max(largest)",
        }
    return first, second


def _with_ids(record: Record, listing: Sequence[str]) -> Record:
    """Return the record of a single cell with its ids decoded, under the names in `listing`.

    `_emit` packed the ids into the field `listed`, as hexadecimal text.
    """
    parts = record["listed"].split(" ")
    ids = (None if part == "-" else bytes.fromhex(part).decode(errors="replace") for part in parts)
    return record | dict(zip(listing, ids, strict=True))
