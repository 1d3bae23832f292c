"""Whether the labels agree with each merge and each split of a comparison.

A merge joins pairs of rows that the baseline had apart, and a split parts pairs that it had
together. A merge is right if most of the pairs that it joined share a label, and a split is right
if most of the pairs that it parted do not. Only the pairs that the labels can judge count.

No pair is listed. A piece is the part of a merged or split cluster that lies in one cluster of the
other run, so a row's changed pairs are those with the rows of its cluster outside its piece.
"""

from __future__ import annotations

from typing import Literal

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from spark_clustereval.inputs.columns import weight_column
from spark_clustereval.inputs.groups import group_columns
from spark_clustereval.inputs.missing_ids import label_field
from spark_clustereval.labels.cells import piece_of
from spark_clustereval.labels.comparison_tables import ChangeTables
from spark_clustereval.labels.kinds import SampledLabels

# How many of a pair's two rows need a label, for the labels to tell whether the rows match.
Needed = Literal[0, 1, 2]
# A smaller share of a sum of fractional weights is rounding.
_ROUNDING = 1e-12


def labels_needed(tables: ChangeTables) -> Needed:
    """Return how many rows of a pair must have a label for the pair to be judged."""
    labels = tables.after
    if isinstance(labels, SampledLabels):
        # A sampled class is labelled whole, unless rows came after the sample was drawn.
        return 1 if labels.kind.population is None else 2
    return 0 if tables.options.unlabelled == "singletons" else 2


def change_keys(tables: ChangeTables) -> list[str]:
    """Return the columns that identify one merge or split."""
    return [*tables.options.group_keys, "kind", "merged", "split"]


def change_cells(tables: ChangeTables, rows: DataFrame, texts: Column | None = None) -> DataFrame:
    """Count `rows` by their cluster `new`, their baseline cluster `old` and their label `truth`.

    Each cell comes once with the `kind` "merges" and its new cluster as `merged`, and once with
    "splits" and its baseline cluster as `split`. With `texts`, the cell's lowest and highest value
    of that column are its `examples`.
    """
    options = tables.options
    new, old = (run.column for run in tables.runs)
    weight = weight_column(rows, options.weight_col)
    truth = F.lit(None).cast("int")
    if tables.after is not None:
        truth = label_field(rows, tables.after.options).column
    has_one_noise = options.unclustered == "one_cluster"
    is_alone = (new.isNull() | old.isNull()) & F.lit(not has_one_noise)
    keys = group_columns(rows, options) | {"new": new, "old": old, "truth": truth}
    keys["alone"] = F.when(is_alone, piece_of(weight)).otherwise(0)
    values = {"weight": weight}
    totals = [F.sum("weight").cast("double").alias("mass")]
    if texts is not None:
        values["texts"] = texts
        totals.append(F.array_distinct(F.array(F.min("texts"), F.max("texts"))).alias("examples"))
    items = rows.select(*(column.alias(name) for name, column in (keys | values).items()))
    cells = items.where("weight > 0").groupBy(*keys).agg(*totals)
    cells = cells.selectExpr("*", "explode(array('merges', 'splits')) AS kind").selectExpr(
        "*", "IF(kind = 'merges', new, NULL) AS merged", "IF(kind = 'splits', old, NULL) AS split"
    )
    return cells if has_one_noise else cells.where("merged IS NOT NULL OR split IS NOT NULL")


def judged_cells(tables: ChangeTables, cells: DataFrame) -> DataFrame:
    """Keep the `change_cells` of the clusters that merged or split, and add totals of each change.

    The cluster has `size` items, of which `moved` lie outside its largest piece. Of the pairs that
    changed, the labels can judge `judged`, and `matching` share a label. The `verdict` is "right",
    "wrong", "even" or "unjudged".
    """
    keys = change_keys(tables)
    cluster = Window.partitionBy(*keys)
    mass = F.col("mass")
    is_labelled = F.col("truth").isNotNull()

    def outside_the_piece(counts: Column, *among: str) -> Column:
        """Return the weight of the cluster's rows that count, less those of a row's piece."""
        counting = F.when(counts, mass).otherwise(0)
        inside = F.sum(counting).over(Window.partitionBy(*keys, *among, "new", "old"))
        # A row without a cluster in the other run is a piece by itself.
        inside = F.when(F.col("alone") > 0, F.col("alone") * counts.cast("int")).otherwise(inside)
        return F.sum(counting).over(Window.partitionBy(*keys, *among)) - inside

    cells = cells.repartition(*keys).withColumns(
        {
            "size": F.sum(mass).over(cluster),
            "others": outside_the_piece(F.lit(True)),
            "labelled_others": outside_the_piece(is_labelled),
            "matching_others": outside_the_piece(is_labelled, "truth"),
        }
    )
    judged_others = {
        0: "others",
        1: "IF(truth IS NULL, labelled_others, others)",
        2: "IF(truth IS NULL, 0, labelled_others)",
    }[labels_needed(tables) if tables.after is not None else 2]
    cells = cells.withColumns(
        {
            "moved": F.min("others").over(cluster),
            "judged": F.sum(mass * F.expr(judged_others)).over(cluster) / 2,
            "matching": F.sum(mass * F.col("matching_others")).over(cluster) / 2,
        }
    )
    verdict = f"""CASE
        WHEN judged <= {_ROUNDING} * size THEN 'unjudged'
        WHEN abs(2 * matching - judged) <= {_ROUNDING} * judged THEN 'even'
        WHEN (2 * matching > judged) = (kind = 'merges') THEN 'right'
        ELSE 'wrong' END"""
    return cells.where(f"moved > {_ROUNDING} * size").withColumn("verdict", F.expr(verdict))
