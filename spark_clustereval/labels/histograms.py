"""One scan that reduces the rows to histograms of cluster, class and cell sizes.

N items have at most sqrt(2N) distinct group sizes, so the histograms fit the driver even with as
many clusters as rows. The plan is one chain without branches, so nothing is read twice: each cell
is emitted once for every histogram, and one aggregation serves them all.
"""

from __future__ import annotations

import operator
from collections.abc import Sequence
from functools import reduce
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_clustereval.errors import InputError
from spark_clustereval.inputs.keys import text_of
from spark_clustereval.inputs.policies import RowCounts, check_rows, nothing_left
from spark_clustereval.inputs.spelling import checks_spelling, with_sampled_spelling
from spark_clustereval.labels.bcubed import EARNING, f1_sql, group_score, item_score, matches
from spark_clustereval.labels.cells import CREDITED
from spark_clustereval.labels.contingency import Contingency, SizeBin, group_count, total_mass
from spark_clustereval.options import LabelOptions
from spark_clustereval.results.cluster_sizes import ClusterSizes

MAX_DISTINCT_SIZES = 2_000_000
# Doubles hold every whole number up to here.
MAX_WHOLE_WEIGHT = 2**53

# `side` names the histogram. A cell's side also carries its faults, as bits.
_CLASSES, _CLUSTERS, _ALL_CLUSTERS, _LONE_CLASSES, _LISTED, _CELLS = 0, 1, 2, 3, 4, 64
_UNSCORED, _UNCLUSTERED, _UNLABELLED, _SMALL = 1, 4, 8, 16
# The bits from this one up hold the cell's `signs`.
_SIGNS = 2**7
# About so many cells ride along as they are, so that a small table's ids need no scan of their own.
MAX_LISTED_CELLS = 10_000

Record = dict[str, Any]


def summarise_cells(cells: DataFrame, options: LabelOptions, listing: Sequence[str]) -> Contingency:
    """Reduce cells that have their sizes, in one query, and raise for bad rows.

    If the cells are very few, the result lists their totals by the keys in `listing`.
    """
    histograms = _histograms(_emit(cells, options, listing), options)
    records = [row.asDict() for row in histograms.limit(MAX_DISTINCT_SIZES + 1).collect()]
    if len(records) > MAX_DISTINCT_SIZES:
        raise InputError(
            f"The weights in column {options.weight_col!r} make more than {MAX_DISTINCT_SIZES:,} "
            "distinct group sizes. Scale them down, to fractions."
        )
    state = _read(records, options, listing)
    check_rows(state.counts, options)
    if not (state.clusters and state.classes):
        raise nothing_left(state.counts, options, state.small_class_rows)
    if max(state.sizes.weight, total_mass(state.classes)) > MAX_WHOLE_WEIGHT:
        raise InputError(
            f"The weights in column {options.weight_col!r} add up to more than 2^53. Scale them "
            "down."
        )
    return state


def _emit(cells: DataFrame, options: LabelOptions, listing: Sequence[str]) -> DataFrame:
    """Repeat each cell for every `side` that it counts on, with its group's `size` there."""
    sides = {_CLASSES: "in_class", _CLUSTERS: "in_cluster"}
    size_of = f"WHEN side = {_CLUSTERS} THEN a WHEN side >= {_CELLS} THEN n"
    if options.unlabelled == "drop" or options.min_class_size > 1:
        sides[_ALL_CLUSTERS] = "clustered AND mass > 0"
        size_of += f" WHEN side = {_ALL_CLUSTERS} THEN a_all"
    if options.unlabelled == "singletons":
        sides[_CLASSES] += " AND label IS NOT NULL"
        sides[_LONE_CLASSES] = "in_class AND label IS NULL"
        size_of += f" WHEN side = {_LONE_CLASSES} THEN n"
    kinds = {field.name: field.dataType for field in cells.schema}
    listed = []
    if listing:
        # Later partitions list fewer cells, so the total stays small however many there are.
        early = f"(place & {2**33 - 1}) * (shiftright(place, 33) + 1) < {MAX_LISTED_CELLS}"
        texts = {f"text_{n}": F.when(F.expr(early), text_of(F.col(n), kinds[n])) for n in listing}
        cells = cells.selectExpr("*", "monotonically_increasing_id() AS place").withColumns(texts)
        # One key for all, because every further column widens the shuffle of the classes.
        parts = ", ".join(f"coalesce(hex({name}), '-')" for name in texts)
        listed = [f"IF(side = {_LISTED}, concat_ws(' ', {parts}), NULL) AS listed"]
        sides[_LISTED] = early
    faults = (
        f"{_CELLS} + IF(cluster IS NULL, {_UNCLUSTERED}, 0) + IF(label IS NULL, {_UNLABELLED}, 0)"
        f" + IF({options.min_class_size > 1 and 'small'}, {_SMALL}, 0) + IF({CREDITED}, 0, "
        f"{_UNSCORED})"
    )
    wanted = ", ".join(f"IF({condition}, {side}, -1)" for side, condition in sides.items())
    return (
        cells.selectExpr(
            "*",
            f"coalesce({item_score('precision', options.include_self)}, 0) AS precision",
            f"explode(array({wanted}, {faults})) AS side",
        )
        .where("side >= 0")
        .selectExpr(
            "*",
            f"CASE {size_of} END AS size",
            # A key and not a total, so that it costs the many rows of the classes nothing.
            f"IF(side >= {_CELLS}, side + {_SIGNS} * signs, side) AS signed_side",
            *listed,
        )
        .drop("side")
        .withColumnRenamed("signed_side", "side")
    )


def _histograms(emitted: DataFrame, options: LabelOptions) -> DataFrame:
    """Group by class or by size, and then the classes by their size too."""
    include_self, lone = options.include_self, options.unlabelled == "singletons"
    first = {
        "mass": "sum(mass)",
        "precision": "sum(mass * precision)",
        "earning": EARNING,
        "top": f"max(IF({CREDITED}, n, 0))",
        # Each side needs one more sum, and they share a column: the classes' matches, the
        # clusters' purity, and the number of cells.
        "matched": f"""sum(CASE side WHEN {_CLASSES} THEN {matches(include_self)}
            WHEN {_CLUSTERS} THEN mass * (top / a) ELSE 1 END)""",
    }
    of_classes = {
        "recall": "recall",
        "top": "top",
        "precision_macro": "precision / mass",
        "recall_macro": "recall / mass",
        "f1_macro": f"{f1_sql('precision', 'recall')} / mass",
        "top_macro": "top / mass",
    }
    size, class_size = "size", "mass"
    second = {name: f"sum({name})" for name in ("mass", "precision", "matched")}
    second |= {name: f"sum(IF(side = {_CLASSES}, {sql}, 0))" for name, sql in of_classes.items()}
    second["rows"] = second["mass"]
    if lone:
        classes = f"IF(side = {_LONE_CLASSES}, mass / n, 0)"
        first["lone_precision"] = f"sum({classes} * precision)"
        first["lone_f1"] = f"sum({classes} * {f1_sql('precision', '1')})"
        second |= {name: f"sum({name})" for name in ("earning", "lone_precision", "lone_f1")}
    if options.weight_col is not None:
        # Fractional sizes do not repeat: they share the bin null, which sums what entropy needs.
        size, class_size = "IF(size = rint(size), size, NULL)", "IF(mass = rint(mass), mass, NULL)"
        totals = {n: f"sum({n})" for n in ("rows", "bad_weight", "zero_weight", "fractional")}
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
    keys: list[str] = [name for name in ("side", "listed") if name in emitted.columns]
    groups = emitted.groupBy(
        *keys, F.expr(f"IF(side = {_CLASSES}, label, NULL) AS class"), F.expr(f"{size} AS bin")
    ).agg(*(F.expr(f"{sql} AS {name}") for name, sql in first.items()))
    if checks_spelling(emitted.schema["label"].dataType, options):
        groups, keys = with_sampled_spelling(groups, "class"), [*keys, "spelling"]
    recall = group_score("mass", include_self)
    return (
        groups.selectExpr("*", f"IF(side = {_CLASSES}, {recall}, 0) AS recall")
        .groupBy(*keys, F.expr(f"IF(side = {_CLASSES}, {class_size}, bin) AS size"))
        .agg(*(F.expr(f"{sql} AS {name}") for name, sql in second.items()))
    )


def _read(records: list[Record], options: LabelOptions, listing: Sequence[str]) -> Contingency:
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
    # An item that is alone in its class has a recall of 1, unless it earns nothing at all.
    lone = side(_LONE_CLASSES)
    earning, classes = total("earning", lone), group_count(_bins(lone))
    of_lone = {"precision": total("precision", lone), "recall": earning, "top": earning}
    of_lone |= {
        "precision_macro": total("lone_precision", lone),
        "f1_macro": total("lone_f1", lone),
    }
    of_lone |= {"recall_macro": classes, "top_macro": classes}
    signs = reduce(operator.or_, (record["side"] // _SIGNS for record in cells), 0)
    spellings = (record["spelling"] for record in records if record.get("spelling") is not None)
    # By default, noise is scored as singletons, but is not counted among the clusters.
    noise = [r for r in cells if r["side"] & _UNCLUSTERED and options.unclustered is None]

    def alone(among: Sequence[Record]) -> Any:
        return total("mass", [record for record in among if record["size"] == 1])

    all_listed = total("rows", side(_LISTED)) == total("rows", cells)
    return Contingency(
        options=options,
        counts=RowCounts(
            total("rows", cells),
            unclustered,
            unlabelled,
            total("bad_weight", cells),
            total("zero_weight", cells),
        ).with_signs(signs, spellings),
        small_class_rows=small,
        fractional=total("fractional", cells) > 0,
        clusters=_bins(side(_CLUSTERS)),
        classes=_bins(side(_CLASSES) + lone),
        cells=_bins([record for record in cells if not record["side"] & _UNSCORED]),
        sizes=ClusterSizes(
            clusters=group_count(_bins(all_clusters)) - group_count(_bins(noise)),
            singletons=alone(all_clusters) - alone(noise),
            largest=max((r.get("largest") or r["size"] for r in all_clusters), default=0),
            weight=total("mass", all_clusters) - total("mass", noise),
            noise=total("mass", noise),
        ),
        sums={name: sums[name] + of_lone[name] for name in sums}
        | {"purity": total("matched", side(_CLUSTERS))},
        n_cells=round(total("matched", cells)),
        listed=[_with_ids(record, listing) for record in side(_LISTED)] if all_listed else None,
    )


def _with_ids(record: Record, listing: Sequence[str]) -> Record:
    parts = record["listed"].split(" ")
    ids = (None if part == "-" else bytes.fromhex(part).decode(errors="replace") for part in parts)
    return record | dict(zip(listing, ids, strict=True))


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
