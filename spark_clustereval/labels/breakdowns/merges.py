"""What merging two clusters would do to BCubed.

With S a cluster's sum of squared cell sizes, and n1, n2 the two clusters' cells of one class, a
merge adds 2 Σ n1 n2 to S1 + S2, and 2 Σ n1 n2 / b to the summed recall. So only clusters that
share a class can gain, and pairs are made class by class.
"""

from __future__ import annotations

import math

from pyspark.sql import Column, DataFrame, Window, WindowSpec
from pyspark.sql import functions as F

from spark_clustereval.inputs.columns import count_if, ratio
from spark_clustereval.labels.bcubed import (
    EARNING,
    bcubed_precision,
    bcubed_recall,
    group_score,
    item_score,
    matched,
)
from spark_clustereval.labels.cells import CREDITED
from spark_clustereval.labels.contingency import Contingency, group_count, histogram, total_mass
from spark_clustereval.labels.state import Cells, LabelState
from spark_clustereval.options import BreakdownOptions
from spark_clustereval.registry import computes

# Keys are plain columns throughout, because Spark sorts by a struct far more slowly.
_CLASS = ("class", "spread")
# The sizes, and the sums of squared cell sizes, of a pair's clusters `one` and `two`.
_SUMS = ("a1", "a2", "s1", "s2")


@computes
def merge_candidates(state: LabelState, breakdown: BreakdownOptions) -> DataFrame:
    cells, widest = state.cells.frame, breakdown.clusters_per_class
    known = state.reused and state.options.include_self
    if known and state.cells.kept != "nowhere":
        # Only a class in several pieces makes a pair, and kept cells know their class's size.
        cells = cells.where("n < b")
    cells = state.cells.shared(_with_summaries(cells), *_CLASS)
    ranked = _ranked(cells)
    pairs = _pairs(ranked, widest)
    if not state.reused or _may_have_more_pieces(state.contingency, widest):
        pairs = _with_small_pieces(state.cells, pairs, ranked, widest)
    if known:
        pairs = pairs.withColumns(_known_totals(state.contingency))
    else:
        pairs = pairs.crossJoin(_totals(cells))
    clustered, labelled, p, r = map(F.col, ("clustered", "labelled", "p", "r"))
    a1, a2, s1, s2 = map(F.col, _SUMS)
    dp = ((s1 + s2 + 2 * F.col("shared")) / (a1 + a2) - s1 / a1 - s2 / a2) / clustered
    dr = 2 * F.col("gain") / labelled
    # F(p + dp, r + dr) - F(p, r), in a form that does not cancel when the change is tiny.
    df1 = ratio(2 * (dp * r * (dr + r) + dr * p * (dp + p)), (dp + dr + p + r) * (p + r))
    in_order = F.col("one") < F.col("two")
    changes = pairs.select(
        F.least("one", "two").alias("cluster_a"),
        F.greatest("one", "two").alias("cluster_b"),
        F.when(in_order, a1).otherwise(a2).alias("size_a"),
        F.when(in_order, a2).otherwise(a1).alias("size_b"),
        F.col("best").alias("label"),
        dp.alias("precision_change"),
        dr.alias("recall_change"),
        df1.alias("f1_change"),
    )
    return changes.orderBy(F.desc("f1_change"), "cluster_a", "cluster_b").limit(breakdown.limit)


def _may_have_more_pieces(state: Contingency, widest: int) -> bool:
    """A class has no more pieces than it has items, or than there are clusters."""
    largest = math.inf if state.fractional else max(histogram(state.classes))
    return min(largest, group_count(state.clusters)) > widest


def _with_summaries(cells: DataFrame) -> DataFrame:
    return cells.selectExpr(
        # A copy, so that no filter on the label moves below the shuffle by class.
        "label AS class",
        "class_spread AS spread",
        "struct(cluster, a, squares, cluster_cells AS cells) AS summary",
        "double(n) AS n",
        "double(mass) AS mass",
        "label",
        "in_cluster",
        "in_class",
    )


def _known_totals(state: Contingency) -> dict[str, Column]:
    totals = {"clustered": total_mass(state.clusters), "labelled": total_mass(state.classes)}
    totals |= {"p": bcubed_precision(state), "r": bcubed_recall(state)}
    return {name: F.lit(value) for name, value in totals.items()}


def _totals(cells: DataFrame) -> DataFrame:
    """One row: the `clustered` and the `labelled` items, and the overall scores `p` and `r`."""
    classes = (
        cells.withColumn("a", F.col("summary.a"))
        .groupBy(*_CLASS)
        .agg(
            F.expr("sum(IF(in_cluster, mass, NULL)) AS clustered"),
            F.expr("sum(IF(in_class, mass, NULL)) AS labelled"),
            F.expr(f"sum(mass * {item_score('precision', True)}) AS precision"),
            F.expr(f"{matched(True)} AS matched"),
            F.expr(f"{EARNING} AS earning"),
        )
    )
    # An item that is alone in its class has all of that class in its cluster.
    recall = f"IF(class IS NULL, earning, {group_score('labelled', True)})"
    return classes.selectExpr(
        "sum(clustered) AS clustered",
        "sum(labelled) AS labelled",
        "sum(precision) / sum(clustered) AS p",
        f"sum({recall}) / sum(labelled) AS r",
    )


def _largest_first() -> WindowSpec:
    return Window.partitionBy(*_CLASS).orderBy(F.desc("pairable"), F.desc("n"), "cluster")


def _ranked(cells: DataFrame) -> DataFrame:
    """The cells that can pair, with their class's size `b` and their `rank` among its pieces."""
    cells = cells.withColumn("cluster", F.col("summary.cluster"))
    named = F.col("cluster").isNotNull() & F.col("label").isNotNull()
    cells = cells.withColumn("pairable", F.expr(CREDITED) & named)
    whole = _largest_first().rowsBetween(Window.unboundedPreceding, Window.unboundedFollowing)
    columns = {
        "b": F.sum(F.when(F.col("in_class"), F.col("mass"))).over(whole),
        "pieces": count_if(F.col("pairable")).over(whole),
        "rank": F.row_number().over(_largest_first()),
    }
    return cells.withColumns(columns).where("pieces > 1 AND rank <= pieces")


def _pairs(ranked: DataFrame, widest: int) -> DataFrame:
    """Each pair once, summed over the classes in which both are large pieces."""
    piece = F.struct("summary", "n")
    before = _largest_first().rowsBetween(Window.unboundedPreceding, -1)
    both = (
        ranked.where(F.col("rank") <= widest)
        .select("label", "b", piece.alias("x"), F.collect_list(piece).over(before).alias("earlier"))
        .select("label", "b", "x", F.explode("earlier").alias("y"))
    )

    def order(piece: str) -> Column:
        return F.struct(f"{piece}.summary.cells", f"{piece}.summary.cluster")

    product = F.col("x.n") * F.col("y.n")
    gain = product / F.col("b")
    # Ties are settled by the label's hash, so that the partitioning does not matter.
    merit = gain * (1 + 1e-18 * F.hash("label"))
    # The cluster with fewer cells comes first, because `_with_small_pieces` walks its cells.
    x, y, ahead = F.col("x.summary"), F.col("y.summary"), order("x") < order("y")
    one, two = F.when(ahead, x).otherwise(y), F.when(ahead, y).otherwise(x)
    sums = zip(_SUMS, (one.a, two.a, one.squares, two.squares), strict=True)
    return both.groupBy(one.cluster.alias("one"), two.cluster.alias("two")).agg(
        *(F.max(value).alias(name) for name, value in sums),
        F.sum(product).alias("shared"),
        F.sum(gain).alias("gain"),
        F.max_by("label", merit).alias("best"),
    )


def _with_small_pieces(cells: Cells, pairs: DataFrame, ranked: DataFrame, widest: int) -> DataFrame:
    """Complete each pair's sums with the classes in which either is only a small piece."""
    wide = ranked.where(F.col("pieces") > widest).select("cluster", "label", "n", "b", "rank")
    # Each join would otherwise add this filter for itself, below the shuffle.
    wide = cells.shared(wide.dropna(subset="cluster"), "cluster")
    ones = wide.toDF("cluster1", "label1", "n1", "b", "rank1")
    twos = wide.drop("b").toDF("cluster2", "label2", "n2", "rank2")
    missed = (
        (F.col("two") == F.col("cluster2"))
        & (F.col("label1") == F.col("label2"))
        & (F.greatest("rank1", "rank2") > widest)
    )
    product = F.coalesce(F.col("n1") * F.col("n2"), F.lit(0.0))
    return (
        pairs.join(ones, F.col("one") == F.col("cluster1"), "left")
        .join(twos, missed, "left")
        .groupBy("one", "two")
        .agg(
            (F.first("shared") + F.sum(product)).alias("shared"),
            (F.first("gain") + F.sum(product / F.coalesce("b", F.lit(1)))).alias("gain"),
            *(F.first(name).alias(name) for name in ("best", *_SUMS)),
        )
    )
