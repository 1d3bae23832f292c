"""What merging two clusters would do to BCubed.

A cell is the items that share a cluster and a class, and the cells of a class are its *pieces*.
With S a cluster's sum of squared cell sizes, n1 and n2 the two clusters' cells of one class, and b
that class's size, a merge adds 2 Σ n1 n2 to S1 + S2, and 2 Σ n1 n2 / b to the summed recall. So
only clusters that share a class can gain, and pairs are made class by class.
"""

from __future__ import annotations

import math

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_clustereval.definitions import computes
from spark_clustereval.labels.bcubed import (
    EARNING,
    group_score,
    item_score,
    matches,
)
from spark_clustereval.labels.cells import CREDITED
from spark_clustereval.labels.histograms import Contingency
from spark_clustereval.labels.state import Cells, LabelState
from spark_clustereval.options import BreakdownOptions
from spark_clustereval.spark.first_rows import first_rows
from spark_clustereval.worker.labels.bcubed import bcubed_precision, bcubed_recall

# Keys are plain columns throughout, because Spark sorts by a struct far more slowly.
_CLASS = ("class", "spread")
_LARGEST_FIRST = "PARTITION BY class, spread ORDER BY pairable DESC, n DESC, cluster"
# The sizes, and the sums of squared cell sizes, of a pair's clusters `one` and `two`.
_SUMS = ("a1", "a2", "s1", "s2")


@computes
def merge_candidates(state: LabelState, breakdown: BreakdownOptions) -> DataFrame:
    """Return the pairs of clusters whose merge would raise BCubed F1 most, with the changes.

    A pair is considered only if both are among the `clusters_per_class` clusters that hold most of
    some class.
    """
    cells = state.cells.frame
    widest = breakdown.clusters_per_class
    known = state.known_contingency if state.options.include_self else None
    if known and state.cells.kept != "nowhere":
        # Only a class in several pieces makes a pair, and kept cells know their class's size.
        cells = cells.where("n < b")
    if state.options.is_grouped:
        # With its group in every id, no pair crosses one.
        ids = ("cluster", "label", "class_spread")
        cells = cells.withColumns({name: _within_group(name) for name in ids})
    cells = state.cells.shared(_with_summaries(cells), *_CLASS)
    ranked = _ranked(cells)
    pairs = _pairs(ranked, widest)
    if known is None or _may_have_more_pieces(known, widest):
        pairs = _with_small_pieces(state.cells, pairs, ranked, widest)
    if known is None:
        pairs = pairs.crossJoin(_totals(cells))
    else:
        pairs = pairs.withColumns(_known_totals(known))
    changes = pairs.selectExpr(
        "*",
        "((s1 + s2 + 2 * shared) / (a1 + a2) - s1 / a1 - s2 / a2) / clustered AS dp",
        "2 * gain / labelled AS dr",
    ).selectExpr(
        "least(one, two) AS cluster_a",
        "greatest(one, two) AS cluster_b",
        "IF(one < two, a1, a2) AS size_a",
        "IF(one < two, a2, a1) AS size_b",
        "best AS label",
        "dp AS precision_change",
        "dr AS recall_change",
        # F(p + dp, r + dr) - F(p, r), in a form that does not cancel when the change is tiny.
        """try_divide(2 * (dp * r * (dr + r) + dr * p * (dp + p)), (dp + dr + p + r) * (p + r))
            AS f1_change""",
    )
    best = first_rows(changes, [F.desc("f1_change"), "cluster_a", "cluster_b"], breakdown.limit)
    if not state.options.is_grouped:
        return best
    plain = {name: F.col(f"{name}.id") for name in ("cluster_a", "cluster_b", "label")}
    return best.withColumns({"group_id": F.col("cluster_a.group_id"), **plain})


def _within_group(name: str) -> Column:
    """Return an id column as a struct of the group and the id, or null where the id is null."""
    return F.expr(f"IF({name} IS NULL, NULL, struct(group_id, {name} AS id))")


def _may_have_more_pieces(contingency: Contingency, widest: int) -> bool:
    """Tell whether any class could be spread over more than `widest` clusters.

    A class lies in no more clusters than it has items, or than there are.
    """
    largest = math.inf if contingency.totals.fractional else contingency.totals.largest_class
    return min(largest, contingency.totals.clusters) > widest


def _with_summaries(cells: DataFrame) -> DataFrame:
    """Return the cells' columns that `_ranked` and `_totals` read.

    The struct `summary` holds the id of a cell's cluster, its size `a`, its sum of squared cell
    sizes and its number of cells.
    """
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


def _known_totals(contingency: Contingency) -> dict[str, Column]:
    """Return the columns of `_totals` as constants, from totals that are known already."""
    totals = {"clustered": contingency.totals.clustered, "labelled": contingency.totals.labelled}
    totals |= {"p": bcubed_precision(contingency.totals), "r": bcubed_recall(contingency.totals)}
    return {name: F.lit(float(value)) for name, value in totals.items()}


def _totals(cells: DataFrame) -> DataFrame:
    """Return one row: the `clustered` and `labelled` weights, precision `p` and recall `r`."""
    classes = (
        cells.withColumn("a", F.col("summary.a"))
        .groupBy(*_CLASS)
        .agg(
            F.expr("sum(IF(in_cluster, mass, NULL)) AS clustered"),
            F.expr("sum(IF(in_class, mass, NULL)) AS labelled"),
            F.expr(f"sum(mass * {item_score('precision', True)}) AS precision"),
            F.expr(f"sum({matches(True)}) AS matched"),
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


def _ranked(cells: DataFrame) -> DataFrame:
    """Return the cells of the classes that lie in several clusters, ranked by size within a class.

    `rank` is 1 for the largest cell, `b` is the class's size, and `pieces` its number of clusters.
    """
    pairable = f"{CREDITED} AND summary.cluster IS NOT NULL AND label IS NOT NULL"
    whole = f"OVER ({_LARGEST_FIRST} ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)"
    return (
        cells.selectExpr("*", "summary.cluster AS cluster", f"{pairable} AS pairable")
        .selectExpr(
            "*",
            f"sum(IF(in_class, mass, NULL)) {whole} AS b",
            f"count(IF(pairable, 1, NULL)) {whole} AS pieces",
            f"row_number() OVER ({_LARGEST_FIRST}) AS rank",
        )
        .where("pieces > 1 AND rank <= pieces")
    )


def _pairs(ranked: DataFrame, widest: int) -> DataFrame:
    """Return each pair of clusters that are both among the `widest` that hold most of some class.

    With n1 and n2 the items of a class in each cluster and b its size, `shared` is Σ n1 n2 and
    `gain` is Σ n1 n2 / b. These sums cover only such classes. `_with_small_pieces` adds the others.
    """
    before = f"OVER ({_LARGEST_FIRST} ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)"
    # The cluster with fewer cells comes first, because `_with_small_pieces` walks its cells.
    ahead = "(x.summary.cells, x.summary.cluster) < (y.summary.cells, y.summary.cluster)"
    both = (
        ranked.where(f"rank <= {int(widest)}")
        .selectExpr(
            "label",
            "b",
            "struct(summary, n) AS x",
            f"collect_list(struct(summary, n)) {before} AS earlier",
        )
        .selectExpr("label", "b", "x", "explode(earlier) AS y")
        .selectExpr(
            "label",
            "x.n * y.n AS product",
            "x.n * y.n / b AS gain",
            f"IF({ahead}, x.summary, y.summary) AS first",
            f"IF({ahead}, y.summary, x.summary) AS second",
        )
    )
    sums = zip(_SUMS, ("first.a", "second.a", "first.squares", "second.squares"), strict=True)
    return both.groupBy(F.expr("first.cluster AS one"), F.expr("second.cluster AS two")).agg(
        *(F.expr(f"max({value}) AS {name}") for name, value in sums),
        F.expr("sum(product) AS shared"),
        F.expr("sum(gain) AS gain"),
        # Ties are settled by the label's hash, so that the partitioning does not matter.
        F.expr("max_by(label, gain * (1 + 1e-18 * hash(label))) AS best"),
    )


def _with_small_pieces(cells: Cells, pairs: DataFrame, ranked: DataFrame, widest: int) -> DataFrame:
    """Add to each pair's `shared` and `gain` the classes that `_pairs` left out of those sums.

    They are the classes in which either cluster is not among the `widest` that hold most of it.
    """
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
