"""What changed between two clusterings of the same items."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_clustereval.catalog import METRICS, is_count
from spark_clustereval.errors import InputError
from spark_clustereval.extrinsic.cells import count_cells, largest, over_class, over_cluster
from spark_clustereval.extrinsic.metrics import label_scores
from spark_clustereval.frames.columns import NoiseLabel, count_if, id_field
from spark_clustereval.frames.policies import RowCounts, Rows, Unlabelled
from spark_clustereval.scores import Score, Scores


@dataclass(frozen=True, repr=False)
class Comparison:
    """`scores`; and as lazy DataFrames, the `splits` and `merges` that moved most items first.

    `splits` has `baseline_cluster`, `size`, `n_clusters`, `main_cluster` and `moved`, the items
    outside that main cluster. `merges` has `cluster`, `size`, `n_baseline_clusters`,
    `main_baseline_cluster` and `moved`.
    """

    scores: Scores
    splits: DataFrame = field(compare=False)
    merges: DataFrame = field(compare=False)

    def __repr__(self) -> str:
        return repr(self.scores)

    def _repr_html_(self) -> str:
        return self.scores._repr_html_()


def compare(
    df: DataFrame,
    *,
    baseline_col: str,
    cluster_col: str = "prediction",
    label_col: str | None = None,
    weight_col: str | None = None,
    noise_label: NoiseLabel = None,
    unlabelled: Unlabelled = "error",
    beta: float = 1.0,
    include_self: bool = True,
    min_class_size: float = 1,
) -> Comparison:
    """Split rate, merge rate and Jaccard distance, on the items that both clusterings have.

    An item without a baseline cluster counts as added, one without a new cluster as removed.
    With `label_col`, each score with labels is there too as `<metric>_change`, new less baseline.
    """
    rows = Rows.of(locals())
    baseline = id_field(df, baseline_col, "baseline_col", noise_label).column
    # The baseline takes the place of the classes.
    pair = Rows(cluster_col="cluster", label_col="label", unclustered="drop", unlabelled="drop")
    pair = replace(pair, weight_col=weight_col and "weight")
    items = df.select(
        rows.cluster(df).alias("cluster"), baseline.alias("label"), rows.weight(df).alias("weight")
    )
    cells = count_cells(items, pair)
    scores = _changes(cells, pair, rows, baseline_col)
    if label_col is not None:
        shared = df.where(baseline.isNotNull() & rows.cluster(df).isNotNull())
        before, after = (
            label_scores(shared, replace(rows, cluster_col=name), METRICS, beta, include_self)
            for name in (baseline_col, cluster_col)
        )
        for name, score in after.items():
            if not is_count(name):
                scores[f"{name}_change"] = score._replace(value=score.value - before[name].value)
            elif METRICS[name].needs == "labels":
                scores[name] = score
    both = cells.where(_in_both()).withColumnRenamed("label", "baseline_cluster")
    return Comparison(
        Scores(scores),
        _divided(both, "baseline_cluster", "cluster"),
        _divided(both, "cluster", "baseline_cluster"),
    )


def _in_both() -> Column:
    return F.col("cluster").isNotNull() & F.col("label").isNotNull() & (F.col("mass") > 0)


def _changes(cells: DataFrame, pair: Rows, rows: Rows, baseline_col: str) -> dict[str, Score]:
    n, a, b = F.when(_in_both(), F.col("mass")), F.col("a"), F.col("b")
    new, old = F.col("cluster").isNotNull(), F.col("label").isNotNull()
    sized = cells.withColumns(
        {"a": over_cluster(F.sum(n), pair), "sources": over_cluster(F.count(n), pair)}
    ).withColumns(
        {
            "b": over_class(F.sum(n)),
            "pieces": over_class(F.count(n)),
            "merged": over_class(F.max(n.isNotNull() & (F.col("sources") > 1))),
        }
    )
    split, merged = F.col("pieces") > 1, F.col("merged")

    def groups(condition: Column, cells_each: str) -> Column:
        return F.round(F.sum(F.when(n.isNotNull() & condition, 1 / F.col(cells_each))))

    def rows_with(condition: Column) -> Column:
        return F.sum(F.when(condition, F.col("rows")))

    totals = {
        "split_rate": F.sum(n * (1 - n / b)) / F.sum(n),
        "merge_rate": F.sum(n * (1 - n / a)) / F.sum(n),
        "jaccard_distance": F.sum(n * (1 - n / (a + b - n))) / F.sum(n),
        "n_rows": F.sum("rows"),
        "n_added": rows_with(new & ~old),
        "n_removed": rows_with(old & ~new),
        "n_in_neither": rows_with(~old & ~new),
        "n_clusters": groups(F.lit(True), "sources"),
        "n_baseline_clusters": groups(F.lit(True), "pieces"),
        "n_unchanged": count_if(n.isNotNull() & ~split & ~merged),
        "n_split_only": groups(split & ~merged, "pieces"),
        "n_merged_only": count_if(n.isNotNull() & ~split & merged),
        "n_split_and_merged": groups(split & merged, "pieces"),
    }
    if pair.weight_col:
        totals |= {"n_zero_weight": F.sum("zero_weight"), "bad_weight": F.sum("bad_weight")}
        totals |= {"total_weight": F.sum(n)}
    row = sized.agg(*totals.values()).collect()[0]
    found = {name: value or 0 for name, value in zip(totals, row, strict=True)}
    rows.check(RowCounts(found["n_rows"], bad_weight=found.pop("bad_weight", 0)))
    if not found["n_clusters"]:
        raise InputError(
            f"None of the {found['n_rows']:,} rows has a weight and a cluster in both "
            f"{baseline_col!r} and {rows.cluster_col!r}."
        )
    return {name: Score(value) for name, value in found.items()}


def _divided(cells: DataFrame, key: str, other: str) -> DataFrame:
    groups = cells.groupBy(key).agg(
        F.sum("mass").alias("size"),
        F.count("*").alias("pieces"),
        largest(F.col("mass"), other, F.lit(True)).alias("main"),
    )
    return (
        groups.where("pieces > 1")
        .select(
            key,
            "size",
            F.col("pieces").alias(f"n_{other}s"),
            F.col("main.id").alias(f"main_{other}"),
            (F.col("size") + F.col("main.minus")).alias("moved"),
        )
        .orderBy(F.desc("moved"), key)
    )
