"""What merging two clusters would do to BCubed.

With S a cluster's sum of squared cell sizes, and n1, n2 the two clusters' cells of one class, a
merge adds 2 Σ n1 n2 to S1 + S2, and 2 Σ n1 n2 / b to the summed recall. So only clusters that
share a class can gain, and pairs are made class by class.
"""

from __future__ import annotations

from pyspark.sql import Column, DataFrame, Window, WindowSpec
from pyspark.sql import functions as F

from spark_clustereval.errors import require_count
from spark_clustereval.extrinsic.cells import (
    checked_cells,
    cluster_size,
    credited,
    over_cluster,
)
from spark_clustereval.frames.columns import NoiseLabel, count_if, ratio
from spark_clustereval.frames.policies import Rows, Unclustered, Unlabelled
from spark_clustereval.frames.sharing import shuffled_once

# Keys are plain columns throughout, because Spark sorts by a struct far more slowly.
_CLASS = ("class", "spread")
# The sizes, and the sums of squared cell sizes, of a pair's clusters `one` and `two`.
_SUMS = ("a1", "a2", "s1", "s2")


def merge_candidates(
    df: DataFrame,
    *,
    cluster_col: str = "prediction",
    label_col: str = "label",
    limit: int = 1000,
    clusters_per_class: int = 20,
    weight_col: str | None = None,
    min_class_size: float = 1,
    noise_label: NoiseLabel = None,
    unclustered: Unclustered = "error",
    unlabelled: Unlabelled = "error",
) -> DataFrame:
    """The `limit` pairs of clusters whose merge would raise BCubed F1 most, best first.

    The columns are `cluster_a`, `cluster_b`, `size_a`, `size_b`, `label` (a class that they
    split) and the exact `precision_change`, `recall_change` and `f1_change` of that one merge.
    A pair is considered if both are among the `clusters_per_class` largest pieces of some class.
    """
    rows = Rows.of(locals())
    require_count("limit", limit, 1, 10_000_000)
    require_count("clusters_per_class", clusters_per_class, 2, 1000)
    cells = _by_class(checked_cells(df, rows), rows)
    ranked = _ranked(cells)
    pairs = _with_small_pieces(_pairs(ranked, clusters_per_class), ranked, clusters_per_class)
    clustered, labelled, p, r = map(F.col, ("clustered", "labelled", "p", "r"))
    a1, a2, s1, s2 = map(F.col, _SUMS)
    dp = ((s1 + s2 + 2 * F.col("shared")) / (a1 + a2) - s1 / a1 - s2 / a2) / clustered
    dr = 2 * F.col("gain") / labelled
    # F(p + dp, r + dr) - F(p, r), in a form that does not cancel when the change is tiny.
    df1 = ratio(2 * (dp * r * (dr + r) + dr * p * (dp + p)), (dp + dr + p + r) * (p + r))
    in_order = F.col("one") < F.col("two")
    changes = pairs.crossJoin(_totals(cells)).select(
        F.least("one", "two").alias("cluster_a"),
        F.greatest("one", "two").alias("cluster_b"),
        F.when(in_order, a1).otherwise(a2).alias("size_a"),
        F.when(in_order, a2).otherwise(a1).alias("size_b"),
        F.col("best").alias("label"),
        dp.alias("precision_change"),
        dr.alias("recall_change"),
        df1.alias("f1_change"),
    )
    return changes.orderBy(F.desc("f1_change"), "cluster_a", "cluster_b").limit(limit)


def _by_class(cells: DataFrame, rows: Rows) -> DataFrame:
    """The cells, each with a summary of its cluster, shuffled by class once for all their uses."""
    mass, n = F.col("mass").cast("double"), F.col("n").cast("double")
    summary = F.struct(
        "cluster",
        cluster_size(rows).alias("a"),
        over_cluster(F.sum(F.when(credited(), mass * n)), rows).alias("squares"),
        over_cluster(F.count("*"), rows).alias("cells"),
    )
    keyed = cells.withColumn("summary", summary).select(
        # A copy, so that no filter on the label moves below the shuffle.
        F.col("label").alias("class"),
        F.when(F.isnull("label"), F.col("cluster")).alias("spread"),
        "summary",
        n.alias("n"),
        mass.alias("mass"),
        "label",
        "in_cluster",
        "in_class",
    )
    return shuffled_once(keyed, *_CLASS)


def _totals(cells: DataFrame) -> DataFrame:
    """One row: the `clustered` and the `labelled` items, and the overall scores `p` and `r`."""
    mass, matched = F.col("mass"), F.col("mass") * F.col("n") * credited().cast("int")
    classes = cells.groupBy(*_CLASS).agg(
        F.sum(mass * F.col("in_cluster").cast("int")).alias("clustered"),
        F.sum(mass * F.col("in_class").cast("int")).alias("labelled"),
        F.sum(ratio(matched, F.col("summary.a"))).alias("p"),
        F.sum(matched).alias("matched"),
        F.sum(mass * credited().cast("int")).alias("earning"),
    )
    # An item that is alone in its class has all of that class in its cluster.
    recall = F.when(F.isnull("class"), F.col("earning")).otherwise(
        ratio(F.col("matched"), F.col("labelled"))
    )
    return classes.agg(
        F.sum("clustered").alias("clustered"),
        F.sum("labelled").alias("labelled"),
        ratio(F.sum("p"), F.sum("clustered")).alias("p"),
        ratio(F.sum(recall), F.sum("labelled")).alias("r"),
    )


def _largest_first() -> WindowSpec:
    return Window.partitionBy(*_CLASS).orderBy(F.desc("pairable"), F.desc("n"), "cluster")


def _ranked(cells: DataFrame) -> DataFrame:
    """The cells that can pair, with their class's size `b` and their `rank` among its pieces."""
    cells = cells.withColumn("cluster", F.col("summary.cluster"))
    named = F.col("cluster").isNotNull() & F.col("label").isNotNull()
    cells = cells.withColumn("pairable", credited() & named)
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


def _with_small_pieces(pairs: DataFrame, ranked: DataFrame, widest: int) -> DataFrame:
    """Complete each pair's sums with the classes in which either is only a small piece."""
    wide = ranked.where(F.col("pieces") > widest).select("cluster", "label", "n", "b", "rank")
    # Each join would otherwise add this filter for itself, below the shuffle.
    wide = shuffled_once(wide.dropna(subset="cluster"), "cluster")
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
