"""What merging two clusters would do to BCubed.

With S a cluster's sum of squared cell sizes, and n1, n2 the two clusters' cells of one class, a
merge adds 2 Σ n1 n2 to S1 + S2, and 2 Σ n1 n2 / b to the summed recall. So only clusters that
share a class can gain, and pairs are made class by class.
"""

from __future__ import annotations

from dataclasses import replace

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from spark_clustereval.errors import InputError, require_count
from spark_clustereval.extrinsic.cells import (
    apply_policies,
    cluster_size,
    count_cells,
    credited,
    over_cluster,
)
from spark_clustereval.frames.columns import NoiseLabel, count_if, ratio
from spark_clustereval.frames.policies import Rows, Unclustered, Unlabelled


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
    rows.check_before_lazy_work(df)
    cells = apply_policies(count_cells(df, rows), rows)
    (clustered, p, _), (labelled, r, most_pieces) = _totals(cells, rows)
    pairs = _pairs(cells, rows, clusters_per_class)
    if most_pieces > clusters_per_class:
        pairs = _with_small_pieces(pairs, _ranked(cells), clusters_per_class)
    one, two = F.col("one"), F.col("two")
    merged = (one.squares + two.squares + 2 * F.col("shared")) / (one.a + two.a)
    dp = (merged - one.squares / one.a - two.squares / two.a) / clustered
    dr = 2 * F.col("gain") / labelled
    # F(p + dp, r + dr) - F(p, r), in a form that does not cancel when the change is tiny.
    df1 = ratio(2 * (dp * r * (dr + r) + dr * p * (dp + p)), (dp + dr + p + r) * (p + r))
    first, second = F.least(one, two), F.greatest(one, two)
    changes = pairs.select(
        first.cluster.alias("cluster_a"),
        second.cluster.alias("cluster_b"),
        first.a.alias("size_a"),
        second.a.alias("size_b"),
        F.col("best.label"),
        dp.alias("precision_change"),
        dr.alias("recall_change"),
        df1.alias("f1_change"),
    )
    return changes.orderBy(F.desc("f1_change"), "cluster_a", "cluster_b").limit(limit)


def _totals(cells: DataFrame, rows: Rows) -> list[tuple[float, float, int]]:
    """For clusters, then classes: their items, their BCubed score, and the most cells of one."""
    mass, by_class = F.col("mass").cast("double"), F.col("by_class")
    member = F.when(by_class, F.col("in_class")).otherwise(F.col("in_cluster"))
    sided = cells.withColumn("by_class", F.explode(F.array(F.lit(False), F.lit(True)))).where(
        member
    )
    keys = [F.when(~by_class, F.col("cluster")), F.when(by_class, F.col("label"))]
    size = F.sum(mass)
    if rows.unclustered == "singletons":
        keys.append(F.when(~by_class, F.col("piece")).alias("alone"))
        size = F.coalesce(F.first(F.when(~by_class, F.col("piece"))), size)
    groups = sided.groupBy("by_class", *keys).agg(
        F.sum(mass).alias("items"),
        (F.sum(F.when(credited(), mass * F.col("n")).otherwise(0)) / size).alias("score"),
        F.count("*").alias("cells"),
    )
    sums = F.sum("items"), F.sum("score") / F.sum("items"), F.max("cells")
    found = sorted(groups.groupBy("by_class").agg(*sums).collect())
    if len(found) < 2:
        raise InputError("No row is left to score under these row policies.")
    return [row[1:] for row in found]


def _ranked(cells: DataFrame) -> DataFrame:
    """The cells that can pair, with their class's size `b` and their `rank` among its pieces."""
    pairable = credited() & F.col("cluster").isNotNull()
    by_size = Window.partitionBy("label").orderBy(~pairable, F.desc("n"), "cluster")
    whole = by_size.rowsBetween(Window.unboundedPreceding, Window.unboundedFollowing)
    columns = {
        "b": F.sum("mass").over(whole),
        "pieces": count_if(pairable).over(whole),
        "rank": F.row_number().over(by_size),
    }
    return cells.where("in_class").withColumns(columns).where(pairable & (F.col("pieces") > 1))


def _pairs(cells: DataFrame, rows: Rows, widest: int) -> DataFrame:
    """Each pair once, summed over the classes in which both are large pieces."""
    n = F.col("n").cast("double")
    if rows.unclustered == "singletons":
        rows = replace(rows, unclustered="drop")
    summary = F.struct(
        "cluster",
        cluster_size(rows).alias("a"),
        over_cluster(F.sum(F.when(credited(), n * n)), rows).alias("squares"),
        over_cluster(F.count("*"), rows).alias("cells"),
    )
    large = _ranked(cells.withColumn("summary", summary)).where(F.col("rank") <= widest)
    in_order = Window.partitionBy("label").orderBy("rank")
    piece = F.struct("summary", n.alias("n"))
    earlier = F.collect_list(piece).over(in_order.rowsBetween(Window.unboundedPreceding, -1))
    both = large.select("label", "b", piece.alias("x"), earlier.alias("earlier")).select(
        "label", "b", "x", F.explode("earlier").alias("y")
    )

    def order(piece: str) -> Column:
        return F.struct(f"{piece}.summary.cells", f"{piece}.summary.cluster")

    product = F.col("x.n") * F.col("y.n")
    gain = product / F.col("b")
    # The cluster with fewer cells comes first, because `_with_small_pieces` walks its cells.
    x, y, ahead = F.col("x.summary"), F.col("y.summary"), order("x") < order("y")
    return both.groupBy(
        F.when(ahead, x).otherwise(y).alias("one"), F.when(ahead, y).otherwise(x).alias("two")
    ).agg(
        F.sum(product).alias("shared"),
        F.sum(gain).alias("gain"),
        F.min(F.struct((-gain).alias("minus"), "label")).alias("best"),
    )


def _with_small_pieces(pairs: DataFrame, ranked: DataFrame, widest: int) -> DataFrame:
    """Complete each pair's sums with the classes in which either is only a small piece."""
    wide = ranked.where(F.col("pieces") > widest).select("cluster", "label", "n", "b", "rank")
    ones = wide.toDF("cluster1", "label", "n1", "b", "rank1")
    twos = wide.drop("b").toDF("cluster2", "label2", "n2", "rank2")
    missed = (
        (F.col("two.cluster") == F.col("cluster2"))
        & (F.col("label") == F.col("label2"))
        & (F.greatest("rank1", "rank2") > widest)
    )
    product = F.coalesce(F.col("n1").cast("double") * F.col("n2"), F.lit(0.0))
    return (
        pairs.join(ones, F.col("one.cluster") == F.col("cluster1"), "left")
        .join(twos, missed, "left")
        .groupBy("one", "two")
        .agg(
            (F.first("shared") + F.sum(product)).alias("shared"),
            (F.first("gain") + F.sum(product / F.coalesce("b", F.lit(1)))).alias("gain"),
            F.first("best").alias("best"),
        )
    )
