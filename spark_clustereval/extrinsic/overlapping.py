"""BCubed where an item may have several clusters and several classes."""

from __future__ import annotations

import numpy as np
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.errors import InputError
from spark_clustereval.extrinsic.metrics import bcubed_scores, check_beta
from spark_clustereval.extrinsic.subsets import MAX_MEMBERS, SUMS, subset_sums
from spark_clustereval.frames.columns import Field, NoiseLabel, find, id_field, is_whole, with_nones
from spark_clustereval.frames.keys import text_of
from spark_clustereval.frames.placeholders import PLACEHOLDERS
from spark_clustereval.frames.policies import RowCounts, Rows, Unclustered, Unlabelled
from spark_clustereval.kernels.blocks import NAMED, POOLED
from spark_clustereval.kernels.overlap import pair_sums
from spark_clustereval.scores import Score, Scores, cautioned

# So few groups are compared pair by pair on the driver, whatever the size of their sets.
MAX_PAIRED_GROUPS = 20_000
MAX_PAIRED_MEMBERS = 2_000_000
MAX_SUBSETS = 10**11


def overlapping_bcubed(
    df: DataFrame,
    *,
    cluster_col: str = "prediction",
    label_col: str = "label",
    weight_col: str | None = None,
    beta: float = 1.0,
    noise_label: NoiseLabel = None,
    unclustered: Unclustered = "error",
    unlabelled: Unlabelled = "error",
) -> Scores:
    """Exact BCubed for sets of clusters and sets of classes (Amigó et al., 2009).

    Each column holds an array of ids, or one id. An empty or null array means "none". From one row
    per (item, cluster), first `df.groupBy("id").agg(F.collect_set("cluster"), ...)`.

    An item may have 16 clusters and classes together; any number, if the table has at most 20,000
    different combinations of sets. The options are those of `bcubed`.
    """
    rows = Rows.of(locals())
    return score_sets(df, rows, set_column(df, cluster_col, "cluster_col", noise_label), beta)


def set_column(df: DataFrame, name: str, option: str, noise_label: NoiseLabel = None) -> Column:
    """Sorted, distinct ids as text; never null."""
    _, column, kind = find(df, name, option)
    if not isinstance(kind, T.ArrayType):
        column, kind = F.array(column), T.ArrayType(id_field(df, name, option).type)
    element = kind.elementType

    def member(value: Column) -> Column:
        _, cleaned, cleaned_kind = with_nones(Field(name, value, element), noise_label)
        return F.concat(F.lit(NAMED), text_of(cleaned, cleaned_kind))

    return as_set(F.transform(column, member))


def as_set(members: Column) -> Column:
    distinct = F.sort_array(F.array_distinct(F.filter(members, lambda x: x.isNotNull())))
    return F.coalesce(distinct, F.array().cast("array<string>"))


def score_sets(df: DataFrame, rows: Rows, clusters: Column, beta: float) -> Scores:
    check_beta(beta)
    weight = rows.weight(df).cast("double")
    items = df.select(
        clusters.alias("clusters"),
        set_column(df, str(rows.label_col), "label_col").alias("classes"),
        weight.alias("weight"),
    )
    _refuse_on_sight(items, rows)
    counts, kept_groups, members, widest, subsets = _survey(items, rows)
    groups = _groups(items, rows)
    if kept_groups <= MAX_PAIRED_GROUPS and members <= MAX_PAIRED_MEMBERS:
        precision, recall = _by_pairs(groups, rows)
    elif widest <= MAX_MEMBERS and subsets <= MAX_SUBSETS:
        precision, recall = _by_subsets(groups, rows, widest)
    else:
        raise _too_large(rows, widest)
    if precision is None or recall is None:
        raise rows.nothing_left(counts)
    values = bcubed_scores(min(1.0, precision), min(1.0, recall), beta)
    scores = {name: Score(value, method="exact, overlapping") for name, value in values.items()}
    return Scores(cautioned(scores, rows.cautions(counts)) | rows.count_scores(counts))


def _refuse_on_sight(items: DataFrame, rows: Rows) -> None:
    """From the first rows, where they are already past the limits."""
    size = F.size("clusters") + F.size("classes")
    first = items.where(_kept(rows)).select(F.xxhash64("clusters", "classes"), size)
    sizes = {row[0]: row[1] for row in first.limit(2 * MAX_PAIRED_GROUPS).collect()}
    few = len(sizes) <= MAX_PAIRED_GROUPS and sum(sizes.values()) <= MAX_PAIRED_MEMBERS
    if not few and max(sizes.values()) > MAX_MEMBERS:
        raise _too_large(rows, max(sizes.values()))


def _too_large(rows: Rows, widest: int) -> InputError:
    return InputError(
        f"The sets in {rows.cluster_col!r} and {rows.label_col!r} are too large: an item has "
        f"{widest:,} clusters and classes together. Past {MAX_PAIRED_GROUPS:,} different "
        f"combinations of sets, or {MAX_PAIRED_MEMBERS:,} members in them, an item may have "
        f"{MAX_MEMBERS}, and all items {MAX_SUBSETS:.0e} subsets. Raise threshold, keep each "
        "item's strongest memberships, or use soft_bcubed without a threshold."
    )


def _kept(rows: Rows) -> Column:
    kept = F.col("weight") > 0
    for policy, side in ((rows.unclustered, "clusters"), (rows.unlabelled, "classes")):
        if policy == "drop":
            kept &= F.size(side) > 0
    return kept


def _survey(items: DataFrame, rows: Rows) -> tuple[RowCounts, int, int, int, float]:
    weight, rows_in = F.col("weight"), F.col("rows")
    kinds = items.groupBy("clusters", "classes", F.signum(weight).alias("weight")).agg(
        F.count("*").alias("rows")
    )
    empty = [F.size(side) == 0 for side in ("clusters", "classes")]
    flags = [F.lit(True), *empty, weight.isNull(), weight == 0]
    pooled = (empty[0] & F.lit(rows.unclustered == "one_cluster")).cast("int")
    size = F.when(_kept(rows), F.size("clusters") + F.size("classes") + pooled)
    odd = F.lit([NAMED + text for text in PLACEHOLDERS])
    odd_ids = (F.flatten(F.collect_set(F.array_intersect(odd, s))) for s in ("clusters", "classes"))
    *tally, groups, members, widest, subsets, odd_clusters, odd_labels = kinds.agg(
        *(F.coalesce(F.sum(F.when(flag, rows_in)), F.lit(0)) for flag in flags),
        F.count(size),
        F.sum(size),
        F.max(size),
        F.sum(F.pow(2.0, size)),
        *odd_ids,
    ).collect()[0]
    counts = RowCounts(*tally)._replace(
        odd_clusters=tuple(sorted({key[1:] for key in odd_clusters})),
        odd_labels=tuple(sorted({key[1:] for key in odd_labels})),
    )
    rows.check(counts)
    if not groups:
        raise rows.nothing_left(counts)
    return counts, groups, members, widest, subsets


def _groups(items: DataFrame, rows: Rows) -> DataFrame:
    """`alone` sums weight times own weight, which is what the items gain from themselves."""
    weight, unclustered = F.col("weight"), F.size("clusters") == 0
    clusters = F.col("clusters")
    if rows.unclustered == "one_cluster":
        clusters = F.when(unclustered, F.array(F.lit(POOLED))).otherwise(clusters)
    alone = F.when(is_whole(weight), weight).otherwise(weight * weight)
    return (
        items.where(_kept(rows))
        .groupBy(clusters.alias("clusters"), "classes")
        .agg(F.sum(weight).alias("weight"), F.sum(alone).alias("alone"))
    )


def _by_pairs(groups: DataFrame, rows: Rows) -> list[float | None]:
    """The means of `_by_subsets`, taken on the driver."""
    clusters, classes, *numbers = zip(*groups.collect(), strict=True)
    weight, alone = np.array(numbers, float)
    sums = pair_sums(clusters, classes, weight).T.reshape(2, 2, -1)
    sizes = np.array([list(map(len, sets)) for sets in (clusters, classes)])
    lone = (sizes == 0) & np.array([[policy == "singletons"] for policy in _policies(rows)])
    counted = (sizes > 0) | lone
    means: list[float | None] = []
    for own, other in ((0, 1), (1, 0)):
        shared, peers = sums[own]
        earned = weight * shared + lone[other] * alone / np.maximum(sizes[own], 1)
        earned = np.divide(earned, peers, out=weight * counted[other], where=sizes[own] > 0)
        total = weight[counted[own]].sum()
        means.append(float(earned[counted[own]].sum() / total) if total else None)
    return means


def _by_subsets(groups: DataFrame, rows: Rows, widest: int) -> list[float | None]:
    """Return precision and recall. A singleton shares its cluster or class with itself alone."""
    weight, sizes = F.col("weight"), [F.col("n_clusters"), F.col("n_classes")]
    lone = [
        (n == 0) & F.lit(p == "singletons") for n, p in zip(sizes, _policies(rows), strict=True)
    ]
    counted = [(n > 0) | alone for n, alone in zip(sizes, lone, strict=True)]
    means = []
    for own, other in ((0, 1), (1, 0)):
        shared, peers = map(F.col, SUMS[2 * own : 2 * own + 2])
        itself = F.when(lone[other], F.col("alone")).otherwise(0)
        earned = F.when(sizes[own] > 0, (weight * shared + itself / sizes[own]) / peers).otherwise(
            weight * counted[other].cast("double")
        )
        means.append(F.sum(F.when(counted[own], earned)) / F.sum(F.when(counted[own], weight)))
    return list(subset_sums(groups, widest).agg(*means).collect()[0])


def _policies(rows: Rows) -> tuple[str, str]:
    return rows.unclustered, rows.unlabelled
