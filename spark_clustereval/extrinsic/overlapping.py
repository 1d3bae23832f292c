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
from spark_clustereval.frames.policies import RowCounts, Rows, Unclustered, Unlabelled
from spark_clustereval.kernels.blocks import NAMED, POOLED
from spark_clustereval.kernels.overlap import pair_sums
from spark_clustereval.scores import Score, Scores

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
        precision, recall = _by_pairs(groups)
    elif widest <= MAX_MEMBERS and subsets <= MAX_SUBSETS:
        precision, recall = _by_subsets(groups, widest)
    else:
        raise _too_large(rows, widest)
    if precision is None or recall is None:
        raise rows.nothing_left(counts)
    values = bcubed_scores(min(1.0, precision), min(1.0, recall), beta)
    scores = {name: Score(value, method="exact, overlapping") for name, value in values.items()}
    return Scores(scores | rows.count_scores(counts))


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
    *tally, groups, members, widest, subsets = kinds.agg(
        *(F.coalesce(F.sum(F.when(flag, rows_in)), F.lit(0)) for flag in flags),
        F.count(size),
        F.sum(size),
        F.max(size),
        F.sum(F.pow(2.0, size)),
    ).collect()[0]
    counts = RowCounts(*tally)
    rows.check(counts)
    if not groups:
        raise rows.nothing_left(counts)
    return counts, groups, members, widest, subsets


def _groups(items: DataFrame, rows: Rows) -> DataFrame:
    """`alone` sums weight times own weight over the items that are clusters of one."""
    weight, unclustered = F.col("weight"), F.size("clusters") == 0
    clusters = F.col("clusters")
    if rows.unclustered == "one_cluster":
        clusters = F.when(unclustered, F.array(F.lit(POOLED))).otherwise(clusters)
    alone = F.when(
        unclustered & F.lit(rows.unclustered == "singletons"),
        F.when(is_whole(weight), weight).otherwise(weight * weight),
    )
    return (
        items.where(_kept(rows))
        .groupBy(clusters.alias("clusters"), "classes")
        .agg(F.sum(weight).alias("weight"), F.sum(alone).alias("alone"))
    )


def _by_pairs(groups: DataFrame) -> tuple[float | None, float | None]:
    """The means of `_by_subsets`, taken on the driver."""
    clusters, classes, *numbers = zip(*groups.collect(), strict=True)
    weight, alone = np.array(numbers, float)
    precision, in_cluster, recall, in_class = pair_sums(clusters, classes, weight).T
    clustered, labelled = (in_cluster > 0) | ~np.isnan(alone), in_class > 0
    if not clustered.any() or not labelled.any():
        return None, None
    precision = np.divide(precision, in_cluster, out=labelled.astype(float), where=in_cluster > 0)
    recall = weight * recall + np.nan_to_num(alone) / [len(each) or 1 for each in classes]
    return (
        float(np.average(precision[clustered], weights=weight[clustered])),
        float((recall[labelled] / in_class[labelled]).sum() / weight[labelled].sum()),
    )


def _by_subsets(groups: DataFrame, widest: int) -> tuple[float | None, float | None]:
    weight, alone = F.col("weight"), F.col("alone")
    precision, in_cluster, recall, in_class = map(F.col, SUMS)
    # A singleton shares a cluster with itself alone.
    clustered, labelled = (in_cluster > 0) | alone.isNotNull(), in_class > 0
    precision = F.when(in_cluster > 0, precision / in_cluster).otherwise(labelled.cast("double"))
    recall = (weight * recall + F.coalesce(alone, F.lit(0)) / F.col("n_classes")) / in_class
    found = (
        subset_sums(groups, widest)
        .agg(
            F.sum(F.when(clustered, weight * precision)) / F.sum(F.when(clustered, weight)),
            F.sum(F.when(labelled, recall)) / F.sum(F.when(labelled, weight)),
        )
        .collect()[0]
    )
    return found[0], found[1]
