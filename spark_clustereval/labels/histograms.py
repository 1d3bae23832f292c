"""One scan that reduces the rows to histograms of cluster, class and cell sizes.

N items have at most sqrt(2N) distinct group sizes, so the histograms fit the driver even with as
many clusters as rows. The plan is one chain without branches, so nothing is read twice: each cell
is emitted once for every histogram, and one aggregation serves them all.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_clustereval.errors import InputError
from spark_clustereval.inputs.keys import text_of
from spark_clustereval.inputs.spelling import checks_spelling, with_sampled_spelling
from spark_clustereval.labels.bcubed import EARNING, f1_sql, group_score, item_score, matches
from spark_clustereval.labels.cells import CREDITED
from spark_clustereval.labels.contingency import Contingency, checked_contingency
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
    TotalsPlan,
    totals_of,
)

MAX_DISTINCT_SIZES = 2_000_000
# About so many cells ride along as they are, so that a small table's ids need no scan of their own.
MAX_LISTED_CELLS = 10_000
# The sides whose cells are first added up by class.
_BY_CLASS = f"side IN ({CLASSES}, {NOISE_OF_CLASSES})"
_OF_CLUSTERS = f"side IN ({CLUSTERS}, {LONE_CLUSTERS})"

Record = dict[str, Any]


def summarise_cells(cells: DataFrame, options: LabelOptions, listing: Sequence[str]) -> Contingency:
    """Reduce cells that have their sizes, in one query, and raise for bad rows.

    If the cells are very few, the result lists their totals by the keys in `listing`.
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
    table = pa.table({name: np.array([r[name] for r in records], float) for name in numbers})
    totals = totals_of(table, np.zeros(len(records), int), totals_plan(options)).only()
    spellings = (record["spelling"] for record in records if record.get("spelling") is not None)
    state = checked_contingency(totals, options, spellings)
    if sum(record["rows"] for record in listed) != totals.rows:
        return state
    return state._replace(listed=[_with_ids(record, listing) for record in listed])


def totals_plan(options: LabelOptions, with_chance: bool = True) -> TotalsPlan:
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
    """Return the records that `totals_of` reads. With `group_col`, each group has its own."""
    return _histograms(_emit(cells, options, listing), options)


def _emit(cells: DataFrame, options: LabelOptions, listing: Sequence[str]) -> DataFrame:
    """Repeat each cell for every `side` that it counts on, with its group's `size` there."""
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
        texts = {f"text_{n}": F.when(F.expr(early), text_of(F.col(n), kinds[n])) for n in listing}
        cells = cells.selectExpr("*", "monotonically_increasing_id() AS place").withColumns(texts)
        # One key for all, because every further column widens the shuffle of the classes.
        parts = ", ".join(f"coalesce(hex({name}), '-')" for name in texts)
        listed = [f"IF(side = {LISTED}, concat_ws(' ', {parts}), NULL) AS listed"]
        sides[LISTED] = early
    faults = (
        f"{CELLS} + IF(cluster IS NULL, {UNCLUSTERED}, 0) + IF(label IS NULL, {UNLABELLED}, 0)"
        f" + IF({options.min_class_size > 1 and 'small'}, {SMALL}, 0) + IF({CREDITED}, 0, "
        f"{UNSCORED})"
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
    """Group by class or by size, and then the classes by their size too."""
    include_self = options.include_self
    lone = options.unlabelled == "singletons"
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
    size = "size"
    class_size = "mass"
    second = {name: f"sum({name})" for name in ("mass", "precision", "matched")}
    second |= {name: f"sum(IF(side = {CLASSES}, {sql}, 0))" for name, sql in of_classes.items()}
    second["rows"] = second["mass"]
    if lone:
        classes = f"IF(side = {LONE_CLASSES}, mass / n, 0)"
        first["lone_precision"] = f"sum({classes} * precision)"
        first["lone_f1"] = f"sum({classes} * {f1_sql('precision', '1')})"
        second |= {name: f"sum({name})" for name in ("earning", "lone_precision", "lone_f1")}
    if options.weight_col is not None:
        # Fractional sizes do not repeat: they share the bin null, which sums what entropy needs.
        size = "IF(size = rint(size), size, NULL)"
        class_size = "IF(mass = rint(mass), mass, NULL)"
        totals = {n: f"sum({n})" for n in ("rows", "bad_weight", "zero_weight", "fractional")}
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
    keys: list[str] = [name for name in ("group_id", "side", "listed") if name in emitted.columns]
    groups = emitted.groupBy(
        *keys, F.expr(f"IF({_BY_CLASS}, label, NULL) AS class"), F.expr(f"{size} AS bin")
    ).agg(*(F.expr(f"{sql} AS {name}") for name, sql in first.items()))
    if checks_spelling(emitted.schema["label"].dataType, options):
        groups = with_sampled_spelling(groups, "class")
        keys = [*keys, "spelling"]
    by_size = groups.groupBy(*keys, F.expr(f"IF({_BY_CLASS}, {class_size}, bin) AS size"))
    return by_size.agg(*(F.expr(f"{sql} AS {name}") for name, sql in second.items()))


def _with_ids(record: Record, listing: Sequence[str]) -> Record:
    parts = record["listed"].split(" ")
    ids = (None if part == "-" else bytes.fromhex(part).decode(errors="replace") for part in parts)
    return record | dict(zip(listing, ids, strict=True))
