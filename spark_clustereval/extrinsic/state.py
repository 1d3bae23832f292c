"""One scan that reduces the rows to histograms of cluster, class and cell sizes.

N items have at most sqrt(2N) distinct group sizes, so the histograms fit the driver even with as
many clusters as rows. The plan is one chain without branches, so nothing is read twice: each cell
is emitted once for every histogram, and one aggregation serves them all.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_clustereval.errors import InputError
from spark_clustereval.extrinsic.cells import (
    apply_policies,
    cluster_size,
    count_cells,
    credited,
    has_cluster,
    item_share,
    over_cluster,
)
from spark_clustereval.frames.keys import text_of
from spark_clustereval.frames.placeholders import placeholder_code, placeholders_of
from spark_clustereval.frames.policies import RowCounts, Rows
from spark_clustereval.kernels.agreement import SizeBin, group_count, total_mass

MAX_DISTINCT_SIZES = 2_000_000
# Doubles hold every whole number up to here.
MAX_WHOLE_WEIGHT = 2**53

# `side` names the histogram. A cell's side also carries its faults, as bits.
_CLASSES, _CLUSTERS, _ALL_CLUSTERS, _LONE_CLASSES, _LISTED, _CELLS = 0, 1, 2, 3, 4, 64
_UNSCORED, _UNCLUSTERED, _UNLABELLED, _SMALL = 1, 4, 8, 16
# Higher bits hold the placeholder codes of the cell's cluster and label.
_ODD_CLUSTER, _ODD_LABEL, _CODES = 2**7, 2**12, 2**5
# About so many cells ride along as they are, so that a small table's ids need no scan of their own.
MAX_LISTED_CELLS = 10_000

Record = dict[str, Any]


@dataclass(frozen=True)
class Contingency:
    counts: RowCounts
    small_class_rows: int
    fractional: bool
    total_weight: float
    clusters: list[SizeBin]
    classes: list[SizeBin]
    cells: list[SizeBin]
    # With the rows that only the scores with labels leave out.
    all_clusters: list[SizeBin]
    largest_cluster: float
    singletons: float
    # Over items: precision, recall, purity, top. Over classes: those ending in _macro.
    sums: dict[str, float]
    # Every cell, with its ids as text; or None if they are too many.
    listed: list[Record] | None


def gather(df: DataFrame, rows: Rows, include_self: bool = True) -> Contingency:
    histograms = _histograms(_emit(df, rows, include_self), rows, include_self)
    records = [row.asDict() for row in histograms.limit(MAX_DISTINCT_SIZES + 1).collect()]
    if len(records) > MAX_DISTINCT_SIZES:
        raise InputError(
            f"The weights in column {rows.weight_col!r} make more than {MAX_DISTINCT_SIZES:,} "
            "distinct group sizes. Scale them down, to fractions."
        )
    state = _read(records)
    rows.check(state.counts)
    if not (state.clusters and state.classes):
        raise rows.nothing_left(state.counts, state.small_class_rows)
    if max(state.total_weight, total_mass(state.classes)) > MAX_WHOLE_WEIGHT:
        raise InputError(
            f"The weights in column {rows.weight_col!r} add up to more than 2^53. Scale them down."
        )
    return state


def _emit(df: DataFrame, rows: Rows, include_self: bool) -> DataFrame:
    sizes = {
        "a": cluster_size(rows),
        "top": over_cluster(F.max(F.when(credited(), F.col("n"))), rows),
    }
    sides = {_CLASSES: "in_class", _CLUSTERS: "in_cluster"}
    size_of = f"WHEN side = {_CLUSTERS} THEN a WHEN side >= {_CELLS} THEN n"
    if rows.unlabelled == "drop" or rows.min_class_size > 1:
        sizes |= {"a_all": over_cluster(F.sum("mass"), rows), "clustered": has_cluster(rows)}
        sides[_ALL_CLUSTERS] = "clustered AND mass > 0"
        size_of += f" WHEN side = {_ALL_CLUSTERS} THEN a_all"
    if rows.unlabelled == "singletons":
        sides |= {
            _CLASSES: "in_class AND label IS NOT NULL",
            _LONE_CLASSES: "in_class AND label IS NULL",
        }
        size_of += f" WHEN side = {_LONE_CLASSES} THEN n"
    # Later partitions list fewer cells, so the total stays small however many there are.
    sides[_LISTED] = f"(place & {2**33 - 1}) * (shiftright(place, 33) + 1) < {MAX_LISTED_CELLS}"
    cells = count_cells(df, rows)
    kinds = {field.name: field.dataType for field in cells.schema}
    cluster_code, label_code = (placeholder_code(F.col(n), kinds[n]) for n in ("cluster", "label"))
    listed = {
        f"listed_{name}": F.when(F.col("side") == _LISTED, text_of(F.col(name), kinds[name]))
        for name in _listed_keys(rows)
    }
    faults = (
        f"{_CELLS} + IF(cluster IS NULL, {_UNCLUSTERED}, 0) + IF(label IS NULL, {_UNLABELLED}, 0)"
        f" + IF(small, {_SMALL}, 0) + IF(in_cluster AND in_class, 0, {_UNSCORED}) + odd"
    )
    wanted = ", ".join(f"IF({condition}, {side}, -1)" for side, condition in sides.items())
    precision = item_share(F.col("n"), F.col("a"), include_self)
    return (
        apply_policies(cells, rows)
        .withColumns(sizes)
        .select(
            "*",
            F.monotonically_increasing_id().alias("place"),
            (_ODD_CLUSTER * cluster_code + _ODD_LABEL * label_code).alias("odd"),
        )
        .select(
            "*",
            F.when(credited(), precision).otherwise(0.0).alias("precision"),
            F.expr(f"explode(array({wanted}, {faults}))").alias("side"),
        )
        .where("side >= 0")
        .selectExpr("*", f"CASE {size_of} END AS size")
        .withColumns(listed)
    )


def _listed_keys(rows: Rows) -> list[str]:
    return ["cluster", "label", *["piece"] * rows.has_singletons]


def _histograms(emitted: DataFrame, rows: Rows, include_self: bool) -> DataFrame:
    """Group by class or by size, then the classes by their size too."""
    earns = "in_cluster AND in_class"
    first = {
        "mass": "sum(mass)",
        "rows": "sum(rows)",
        "precision": "sum(mass * precision)",
        "matched": f"sum(IF({earns}, double(mass) * {'n' if include_self else '(n - 1)'}, 0))",
        "top": f"max(IF({earns}, n, 0))",
        "purity": f"sum(IF(side = {_CLUSTERS}, mass * (top / a), 0))",
    }
    recall = "matched / mass" if include_self else "IF(mass > 1, matched / (mass - 1), earning)"
    lone = rows.unlabelled == "singletons"
    if lone or not include_self:
        first["earning"] = f"sum(IF({earns}, mass, 0))"
    of_classes = {
        "recall": "recall",
        "top": "top",
        "precision_macro": "precision / mass",
        "recall_macro": "recall / mass",
        "f1_macro": "IF(recall > 0, 2 * precision * recall / (precision + recall) / mass, 0)",
        "top_macro": "top / mass",
    }
    size, class_size = "size", "mass"
    second = {name: f"sum({name})" for name in ("mass", "rows", "precision", "purity")}
    second |= {name: f"sum(IF(side = {_CLASSES}, {sql}, 0))" for name, sql in of_classes.items()}
    if lone:
        each = f"IF(side = {_LONE_CLASSES}, mass / n, 0)"
        first["lone_precision"] = f"sum({each} * precision)"
        first["lone_f1"] = f"sum({each} * 2 * precision / (precision + 1))"
        second |= {name: f"sum({name})" for name in ("earning", "lone_precision", "lone_f1")}
    if rows.weight_col is not None:
        # Fractional sizes do not repeat: they share the bin null, which sums what entropy needs.
        size, class_size = "IF(size = rint(size), size, NULL)", "IF(mass = rint(mass), mass, NULL)"
        totals = {name: f"sum({name})" for name in ("bad_weight", "zero_weight", "fractional")}
        first |= totals | {
            "groups": "sum(IF(size > 0, mass / size, 0))",
            "mass_log": "sum(IF(size > 0, mass * ln(size), 0))",
            "largest": "max(size)",
        }
        second |= totals | {
            "groups": f"sum(IF(side = {_CLASSES}, 1, groups))",
            "mass_log": f"sum(IF(side = {_CLASSES}, mass * ln(mass), mass_log))",
            "largest": "max(largest)",
        }
    listed = [f"listed_{name}" for name in _listed_keys(rows)]
    groups = emitted.groupBy(
        "side",
        *listed,
        F.expr(f"IF(side = {_CLASSES}, label, NULL) AS class"),
        F.expr(f"{size} AS bin"),
    ).agg(*(F.expr(f"{sql} AS {name}") for name, sql in first.items()))
    return (
        groups.selectExpr("*", f"IF(side = {_CLASSES}, {recall}, 0) AS recall")
        .groupBy("side", *listed, F.expr(f"IF(side = {_CLASSES}, {class_size}, bin) AS size"))
        .agg(*(F.expr(f"{sql} AS {name}") for name, sql in second.items()))
    )


def _read(records: list[Record]) -> Contingency:
    def side(wanted: int) -> list[Record]:
        return [record for record in records if record["side"] == wanted]

    def total(name: str, among: Sequence[Record]) -> Any:
        return sum(record.get(name) or 0 for record in among)

    cells = [record for record in records if record["side"] >= _CELLS]
    unclustered, unlabelled, small = (
        total("rows", [record for record in cells if record["side"] & fault])
        for fault in (_UNCLUSTERED, _UNLABELLED, _SMALL)
    )
    all_clusters = side(_ALL_CLUSTERS) or side(_CLUSTERS)
    over_classes = ("precision", "recall", "top", "precision_macro", "recall_macro", "f1_macro")
    sums = {name: total(name, side(_CLASSES)) for name in (*over_classes, "top_macro")}
    lone = side(_LONE_CLASSES)
    earning, classes = total("earning", lone), group_count(_bins(lone))
    of_lone = {"precision": total("precision", lone), "recall": earning, "top": earning}
    of_lone |= {
        "precision_macro": total("lone_precision", lone),
        "f1_macro": total("lone_f1", lone),
    }
    of_lone |= {"recall_macro": classes, "top_macro": classes}
    odd_clusters, odd_labels = (
        placeholders_of(record["side"] // unit % _CODES for record in cells)
        for unit in (_ODD_CLUSTER, _ODD_LABEL)
    )
    return Contingency(
        counts=RowCounts(
            total("rows", cells),
            unclustered,
            unlabelled,
            total("bad_weight", cells),
            total("zero_weight", cells),
            odd_clusters=odd_clusters,
            odd_labels=odd_labels,
        ),
        small_class_rows=small,
        fractional=total("fractional", cells) > 0,
        total_weight=total("mass", all_clusters),
        clusters=_bins(side(_CLUSTERS)),
        classes=_bins(side(_CLASSES) + lone),
        cells=_bins([record for record in cells if not record["side"] & _UNSCORED]),
        all_clusters=_bins(all_clusters),
        largest_cluster=max((r.get("largest") or r["size"] for r in all_clusters), default=0),
        singletons=total("mass", [r for r in all_clusters if r["size"] == 1]),
        sums={name: sums[name] + of_lone[name] for name in sums}
        | {"purity": total("purity", side(_CLUSTERS))},
        listed=side(_LISTED) if total("rows", side(_LISTED)) == total("rows", cells) else None,
    )


def _bins(records: Sequence[Record]) -> list[SizeBin]:
    whole: dict[int, int] = {}
    bins = []
    for record in records:
        if record["size"] is None:
            bins.append(SizeBin(None, round(record["groups"]), record["mass"], record["mass_log"]))
        else:
            size = int(record["size"])
            whole[size] = whole.get(size, 0) + round(record["mass"] / size)
    return bins + [SizeBin(size, n, size * n, 0.0) for size, n in sorted(whole.items())]
