"""BCubed where an item may have several clusters and several classes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.errors import InputError, option_text
from spark_clustereval.inputs.columns import (
    Field,
    atomic_or_struct,
    find,
    weight_column,
    with_a_type,
)
from spark_clustereval.inputs.keys import text_of
from spark_clustereval.inputs.missing_ids import (
    as_clusters,
    as_labels,
    cluster_signs,
    joined_signs,
    label_signs,
    signs_of_set,
)
from spark_clustereval.inputs.policies import (
    RowCounts,
    check_rows,
    count_scores,
    nothing_left,
    row_cautions,
)
from spark_clustereval.inputs.spelling import checks_spelling, merged_members, with_sampled_spelling
from spark_clustereval.labels.cells import piece_of
from spark_clustereval.labels.overlapping.pair_sums import pair_sums
from spark_clustereval.labels.overlapping.subsets import MAX_MEMBERS, SUMS, subset_sums
from spark_clustereval.options import LabelOptions
from spark_clustereval.results.scores import Score, Scores, cautioned
from spark_clustereval.worker.labels.bcubed import f_score
from spark_clustereval.worker.rows.blocks import NAMED, POOLED

# So few groups are compared pair by pair on the driver, whatever the size of their sets.
MAX_PAIRED_GROUPS = 20_000
MAX_PAIRED_MEMBERS = 2_000_000
MAX_SUBSETS = 10**11


def overlapping_scores(df: DataFrame, options: LabelOptions) -> Scores:
    """Score a column of sets of clusters against a column of sets of classes."""
    return score_sets(df, options, cluster_sets(df, options))


class Sets(NamedTuple):
    # Each row's ids as a sorted array of distinct texts, which is never null.
    members: Column
    signs: Column
    # The type of the ids before they became text.
    type: T.DataType


def cluster_sets(df: DataFrame, options: LabelOptions) -> Sets:
    ids, kind = _id_array(df, options.cluster_col, "cluster_col")

    def field(value: Column) -> Field:
        return with_a_type(Field(options.cluster_col, value, kind))

    members = F.transform(ids, lambda each: _key(as_clusters(field(each), options)))
    signs = signs_of_set(ids, lambda each: cluster_signs(field(each), options))
    return Sets(as_set(members), signs, kind)


def class_sets(df: DataFrame, options: LabelOptions) -> Sets:
    ids, kind = _id_array(df, str(options.label_col), "label_col")
    # Spark runs no Python function inside another function, so whole arrays are respelt below.
    exact = options.replace(label_spelling="exact")

    def field(value: Column) -> Field:
        return with_a_type(Field(str(options.label_col), value, kind))

    members = F.transform(ids, lambda each: _key(as_labels(field(each), exact)))
    if options.label_spelling == "merge" and isinstance(kind, T.StringType):
        members = merged_members(as_set(members))
    signs = signs_of_set(ids, lambda each: label_signs(field(each), options))
    return Sets(as_set(members), signs, kind)


def _id_array(df: DataFrame, name: str, option: str) -> tuple[Column, T.DataType]:
    _, column, kind = find(df, name, option)
    if isinstance(kind, T.ArrayType):
        return column, kind.elementType
    _, column, kind = atomic_or_struct(df, name, option)
    return F.array(column), kind


def _key(member: Field) -> Column:
    return F.concat(F.lit(NAMED), text_of(member.column, member.type))


def as_set(members: Column) -> Column:
    distinct = F.sort_array(F.array_distinct(F.filter(members, lambda x: x.isNotNull())))
    return F.coalesce(distinct, F.array().cast("array<string>"))


def score_sets(df: DataFrame, options: LabelOptions, clusters: Sets) -> Scores:
    classes = class_sets(df, options)
    items = df.select(
        clusters.members.alias("clusters"),
        classes.members.alias("classes"),
        weight_column(df, options.weight_col).cast("double").alias("weight"),
        joined_signs(clusters.signs, classes.signs).alias("signs"),
    )
    _refuse_on_sight(items, options)
    labels = _sampled_labels(items) if checks_spelling(classes.type, options) else []
    counts, kept_groups, members, widest, subsets = _count_groups(items, options, labels)
    groups = _groups(items, options)
    if kept_groups <= MAX_PAIRED_GROUPS and members <= MAX_PAIRED_MEMBERS:
        precision, recall = _by_pairs(groups, options)
    elif widest <= MAX_MEMBERS and subsets <= MAX_SUBSETS:
        precision, recall = _by_subsets(groups, options, widest)
    else:
        raise _too_large(options, widest)
    if precision is None or recall is None:
        raise nothing_left(counts, options)
    precision, recall = min(1.0, precision), min(1.0, recall)
    values = {"bcubed_precision": precision, "bcubed_recall": recall}
    values["bcubed_f1"] = f_score(precision, recall)
    if options.beta != 1:
        values["bcubed_fbeta"] = f_score(precision, recall, options.beta)
    scores = {name: Score(value, method="exact, overlapping") for name, value in values.items()}
    return Scores(cautioned(scores, row_cautions(counts, options)) | count_scores(counts, options))


def _refuse_on_sight(items: DataFrame, options: LabelOptions) -> None:
    """Raise an InputError before the full scan if the first rows already pass the size limits."""
    size = F.size("clusters") + F.size("classes")
    first = items.where(_kept(options)).select(F.xxhash64("clusters", "classes"), size)
    sizes = {row[0]: row[1] for row in first.limit(2 * MAX_PAIRED_GROUPS).collect()}
    few = len(sizes) <= MAX_PAIRED_GROUPS and sum(sizes.values()) <= MAX_PAIRED_MEMBERS
    if not few and max(sizes.values()) > MAX_MEMBERS:
        raise _too_large(options, max(sizes.values()))


def _too_large(options: LabelOptions, widest: int) -> InputError:
    return InputError(
        f"The sets in {options.cluster_col!r} and {options.label_col!r} are too large: an item has "
        f"{widest:,} clusters and classes together. Past {MAX_PAIRED_GROUPS:,} different "
        f"combinations of sets, or {MAX_PAIRED_MEMBERS:,} members in them, an item may have "
        f"{MAX_MEMBERS}, and all items {MAX_SUBSETS:.0e} subsets. Raise "
        f"{option_text('threshold')}, keep each item's strongest memberships, or use soft_bcubed "
        "without a threshold."
    )


def _kept(options: LabelOptions) -> Column:
    kept = F.col("weight") > 0
    for policy, side in ((options.unclustered, "clusters"), (options.unlabelled, "classes")):
        if policy == "drop":
            kept &= F.size(side) > 0
    return kept


def _sampled_labels(items: DataFrame) -> list[str]:
    labels = items.selectExpr("explode(classes) AS key").selectExpr("substring(key, 2) AS label")
    sample = with_sampled_spelling(labels.distinct(), "label")
    return sample.selectExpr("collect_list(spelling)").collect()[0][0]


def _count_groups(
    items: DataFrame, options: LabelOptions, labels: Sequence[str]
) -> tuple[RowCounts, int, int, int, float]:
    weight, rows_in = F.col("weight"), F.col("rows")
    kinds = items.groupBy("clusters", "classes", F.signum(weight).alias("weight")).agg(
        F.count("*").alias("rows"), F.bit_or("signs").alias("signs")
    )
    empty = [F.size(side) == 0 for side in ("clusters", "classes")]
    flags = [F.lit(True), *empty, weight.isNull(), weight == 0]
    pooled = (empty[0] & F.lit(options.unclustered == "one_cluster")).cast("int")
    size = F.when(_kept(options), F.size("clusters") + F.size("classes") + pooled)
    *tally, groups, members, widest, subsets, signs = kinds.agg(
        *(F.coalesce(F.sum(F.when(flag, rows_in)), F.lit(0)) for flag in flags),
        F.count(size),
        F.sum(size),
        F.max(size),
        F.sum(F.pow(2.0, size)),
        F.bit_or("signs"),
    ).collect()[0]
    counts = RowCounts(*tally).with_signs(signs, labels)
    check_rows(counts, options)
    if not groups:
        raise nothing_left(counts, options)
    return counts, groups, members, widest, subsets


def _groups(items: DataFrame, options: LabelOptions) -> DataFrame:
    """Group the scored items that have the same clusters and the same classes.

    `alone` sums weight times own weight, which is what the items gain from themselves.
    """
    weight, unclustered = F.col("weight"), F.size("clusters") == 0
    clusters = F.col("clusters")
    if options.unclustered == "one_cluster":
        clusters = F.when(unclustered, F.array(F.lit(POOLED))).otherwise(clusters)
    alone = weight * piece_of(weight)
    return (
        items.where(_kept(options))
        .groupBy(clusters.alias("clusters"), "classes")
        .agg(F.sum(weight).alias("weight"), F.sum(alone).alias("alone"))
    )


def _by_pairs(groups: DataFrame, options: LabelOptions) -> list[float | None]:
    """Return precision and recall by comparing every two groups on the driver."""
    clusters, classes, *numbers = zip(*groups.collect(), strict=True)
    weight, alone = np.array(numbers, float)
    sums = pair_sums(clusters, classes, weight).T.reshape(2, 2, -1)
    sizes = np.array([list(map(len, sets)) for sets in (clusters, classes)])
    lone = (sizes == 0) & np.array([[policy == "singletons"] for policy in _policies(options)])
    counted = (sizes > 0) | lone
    means: list[float | None] = []
    for own, other in ((0, 1), (1, 0)):
        shared, peers = sums[own]
        earned = weight * shared + lone[other] * alone / np.maximum(sizes[own], 1)
        earned = np.divide(earned, peers, out=weight * counted[other], where=sizes[own] > 0)
        total = weight[counted[own]].sum()
        means.append(float(earned[counted[own]].sum() / total) if total else None)
    return means


def _by_subsets(groups: DataFrame, options: LabelOptions, widest: int) -> list[float | None]:
    """Return precision and recall. A singleton shares its cluster or class with itself alone."""
    weight, sizes = F.col("weight"), [F.col("n_clusters"), F.col("n_classes")]
    lone = [
        (n == 0) & F.lit(p == "singletons") for n, p in zip(sizes, _policies(options), strict=True)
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


def _policies(options: LabelOptions) -> tuple[str, str]:
    return options.unclustered_with_labels, options.unlabelled
