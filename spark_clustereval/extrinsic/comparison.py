"""What changed between two clusterings of the same items."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from spark_clustereval.catalog import METRICS, is_count
from spark_clustereval.errors import InputError, share_phrase
from spark_clustereval.extrinsic.cells import count_cells, largest
from spark_clustereval.extrinsic.metrics import label_scores
from spark_clustereval.frames.columns import Field, NoiseLabel, id_field, is_whole, same_column
from spark_clustereval.frames.placeholders import placeholder_code, placeholders_of
from spark_clustereval.frames.policies import RowCounts, Rows, Unclustered, Unlabelled
from spark_clustereval.scores import Score, Scores, cautioned

# Under these policies, rows without a cluster are not together.
_APART = ("singletons", "no_credit")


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
    unclustered: Unclustered = "drop",
    unlabelled: Unlabelled = "error",
    beta: float = 1.0,
    include_self: bool = True,
    min_class_size: float = 1,
) -> Comparison:
    """Split rate, merge rate and Jaccard distance, on the items that both clusterings have.

    An item without a baseline cluster counts as added, one without a new cluster as removed. By
    default both are left out, and a note says so; another `unclustered` keeps them, on both sides.
    With `label_col`, each score with labels is there too as `<metric>_change`, new less baseline.
    """
    return compare_rows(df, Rows.of(locals()), baseline_col, beta, include_self)


def compare_rows(
    df: DataFrame,
    rows: Rows,
    baseline_col: str,
    beta: float,
    include_self: bool,
    in_both_tables: Column | None = None,
) -> Comparison:
    """Where the baseline was joined on, a row that one table lacks is never compared."""
    old = id_field(df, baseline_col, "baseline_col", rows.noise_label)
    new = id_field(df, rows.cluster_col, "cluster_col", rows.noise_label)
    weight, either = rows.weight(df), new.column.isNull() | old.column.isNull()
    compared = F.lit(True) if in_both_tables is None else in_both_tables
    if rows.unclustered == "drop":
        compared &= ~either
    alone = either & F.lit(rows.unclustered in _APART)
    piece = F.when(alone, F.when(~is_whole(weight), weight).otherwise(1))
    # The baseline takes the place of the classes.
    items = df.select(
        new.column.alias("cluster"),
        old.column.alias("label"),
        weight.alias("weight"),
        piece.alias("piece"),
        compared.alias("compared"),
    )
    pair = Rows(cluster_col="cluster", label_col="label", weight_col=rows.weight_col and "weight")
    cells = count_cells(items, pair, {name: F.col(name) for name in ("piece", "compared")})
    cells = cells.withColumn(
        "n", F.when(F.col("compared") & (F.col("mass") > 0), F.coalesce("piece", "mass"))
    )
    scores = _changes(cells, rows, (new, old))
    left_out = _left_out(scores, rows, baseline_col)
    scores = cautioned(scores, left_out)
    if rows.label_col is not None:
        before, after = (
            label_scores(
                df.where(compared), replace(rows, cluster_col=name), METRICS, beta, include_self
            )
            for name in (baseline_col, rows.cluster_col)
        )
        for name, score in after.items():
            if not is_count(name):
                # A change is undefined if either score is, and that one's note says why.
                change = before[name] if math.isnan(before[name].value) else score
                cautions = dict.fromkeys((*left_out, *before[name].cautions, *score.cautions))
                scores[f"{name}_change"] = change._replace(
                    value=score.value - before[name].value, cautions=tuple(cautions)
                )
            elif METRICS[name].needs == "labels":
                scores[name] = score
    both = cells.where("n IS NOT NULL").withColumnRenamed("label", "baseline_cluster")
    return Comparison(
        Scores(scores),
        _divided(both, "baseline_cluster", "cluster", rows),
        _divided(both, "cluster", "baseline_cluster", rows),
    )


def table_sizes(scores: Scores) -> dict[str, int]:
    """Return how many rows `splits` and `merges` have."""
    splits = scores["n_split_only"] + scores["n_split_and_merged"]
    return {"splits": int(splits), "merges": int(scores["n_merged_clusters"])}


def _left_out(scores: dict[str, Score], rows: Rows, baseline_col: str) -> list[str]:
    n = {name: int(score.value) for name, score in scores.items() if name.startswith("n_")}
    found = []
    if count := n["n_rows"] - n["n_compared"]:
        kinds = {"n_removed": "lost their cluster", "n_added": "had none before"}
        kinds["n_in_neither"] = "have none in either"
        parts = ", ".join(f"{n[name]:,} {kind}" for name, kind in kinds.items() if n[name])
        advice = " Set unclustered='singletons' to count them as changes." * (
            rows.unclustered == "drop"
        )
        found.append(
            f"{share_phrase(count, n['n_rows'])} of the rows ({count:,} of {n['n_rows']:,}) were "
            f"left out of the comparison. Of all rows, {parts}.{advice}"
        )
    if same_column(rows.cluster_col, baseline_col):
        found.append(f"Column {baseline_col!r} is compared with itself, so nothing can differ.")
    return found


def _changes(cells: DataFrame, rows: Rows, ids: tuple[Field, Field]) -> dict[str, Score]:
    """A cell holds `copies` groups of `n` items. They are several only where each row is alone."""
    n, a, b = map(F.col, "nab")
    mass = F.when(n.isNotNull(), F.col("mass"))
    copies = mass / n
    new, old = F.col("cluster").isNotNull(), F.col("label").isNotNull()

    def over(key: str, other: str, aggregate: Column, if_alone: Column) -> Column:
        if rows.unclustered == "one_cluster":
            return aggregate.over(Window.partitionBy(key))
        # Cells without this key have nothing to do with each other, so they need not share a task.
        total = aggregate.over(Window.partitionBy(key, F.when(F.isnull(key), F.col(other))))
        return F.when(F.isnull(key), if_alone).otherwise(total)

    mixed = n.isNotNull() & (F.col("sources") > 1.5)
    sized = cells.withColumns(
        {
            "a": over("cluster", "label", F.sum(mass), n),
            "sources": over("cluster", "label", F.sum(copies), F.lit(1)),
        }
    )
    sized = sized.withColumns(
        {
            "b": over("label", "cluster", F.sum(mass), n),
            "pieces": over("label", "cluster", F.sum(copies), F.lit(1)),
            "merged": over("label", "cluster", F.max(mixed), mixed),
        }
    )
    split, merged = F.col("pieces") > 1.5, F.col("merged")
    # Under "no_credit", a row counts only on the side that has it, and keeps no companion.
    has_new, has_old = (side | F.lit(rows.unclustered != "no_credit") for side in (new, old))
    kept = F.when(has_new & has_old, n).otherwise(0)

    def rate(among: Column, size: Column) -> Column:
        return F.sum(F.when(among, mass * (1 - kept / size))) / F.sum(F.when(among, mass))

    def groups(condition: Column, cells_each: str) -> Column:
        return F.round(F.sum(F.when(condition, copies / F.col(cells_each))))

    def rows_with(condition: Column) -> Column:
        return F.sum(F.when(condition, F.col("rows")))

    totals = {
        "split_rate": rate(has_old, b),
        "merge_rate": rate(has_new, a),
        "jaccard_distance": rate(has_old | has_new, a + b - n),
        "n_rows": F.sum("rows"),
        "n_compared": rows_with(F.col("compared")),
        "n_added": rows_with(new & ~old),
        "n_removed": rows_with(old & ~new),
        "n_in_neither": rows_with(~old & ~new),
        "n_clusters": groups(has_new, "sources"),
        "n_merged_clusters": groups(mixed, "sources"),
        "n_baseline_clusters": groups(has_old, "pieces"),
        "n_unchanged": groups(has_old & ~split & ~merged, "pieces"),
        "n_split_only": groups(split & ~merged, "pieces"),
        "n_merged_only": groups(has_old & ~split & merged, "pieces"),
        "n_split_and_merged": groups(split & merged, "pieces"),
    }
    if rows.weight_col:
        totals |= {"n_zero_weight": F.sum("zero_weight"), "bad_weight": F.sum("bad_weight")}
        totals |= {"total_weight": F.sum(mass)}
    checks = [
        F.struct(
            rows_with(F.col("compared") & F.isnull(key)),
            F.collect_set(placeholder_code(F.col(key), field.type)),
        )
        for key, field in zip(("cluster", "label"), ids, strict=True)
    ]
    row = sized.agg(*totals.values(), *checks).collect()[0]
    found = {name: value or 0 for name, value in zip(totals, row, strict=False)}
    bad_weight, cautions = found.pop("bad_weight", 0), []
    for (name, _, _), (missing, codes) in zip(ids, row[-2:], strict=True):
        side = replace(rows, cluster_col=name, label_col=None)
        odd = placeholders_of(codes)
        counts = RowCounts(found["n_rows"], missing or 0, bad_weight=bad_weight, odd_clusters=odd)
        side.check(counts)
        cautions += side.cautions(counts)
    if not (found["n_clusters"] and found["n_baseline_clusters"]):
        raise InputError(
            f"None of the {found['n_rows']:,} rows has a weight and a cluster in both "
            f"{ids[1].name!r} and {ids[0].name!r}."
        )
    return cautioned({name: Score(value) for name, value in found.items()}, cautions)


def _divided(cells: DataFrame, key: str, other: str, rows: Rows) -> DataFrame:
    if rows.unclustered != "one_cluster":
        cells = cells.dropna(subset=key)
    groups = cells.groupBy(key).agg(
        F.sum("mass").alias("size"),
        F.round(F.sum(F.col("mass") / F.col("n"))).cast("long").alias("pieces"),
        largest(F.col("n"), other, F.lit(True)).alias("main"),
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
