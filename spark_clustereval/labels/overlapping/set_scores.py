"""BCubed where an item may have several clusters and several classes.

Items that have the same clusters and the same classes score alike, so the work is done once for
each such combination. With `group_col`, every id is marked with its group, and so meets no other.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.errors import InputError, option_text
from spark_clustereval.inputs.columns import weight_column
from spark_clustereval.inputs.groups import group_field
from spark_clustereval.inputs.keys import compact_key
from spark_clustereval.inputs.missing_ids import joined_signs
from spark_clustereval.inputs.policies import (
    RowCounts,
    check_rows,
    count_scores,
    nothing_left,
    row_cautions,
)
from spark_clustereval.inputs.sharing import local_table
from spark_clustereval.inputs.spelling import checks_spelling, with_sampled_spelling
from spark_clustereval.labels.cells import piece_of
from spark_clustereval.labels.overlapping.pair_terms import pair_sums
from spark_clustereval.labels.overlapping.sets import Sets, class_sets
from spark_clustereval.labels.overlapping.subsets import MAX_MEMBERS, SUMS, subset_sums
from spark_clustereval.options import LabelOptions
from spark_clustereval.results.scores import Score, Scores, cautioned
from spark_clustereval.worker.arrays import Array
from spark_clustereval.worker.labels.bcubed import f_score
from spark_clustereval.worker.rows.blocks import POOLED

# So few combinations are compared pair by pair on the driver, whatever the size of their sets.
MAX_PAIRED_COMBINATIONS = 20_000
MAX_PAIRED_MEMBERS = 2_000_000
MAX_SUBSETS = 10**11
METHOD = "exact, overlapping"
# Precision is the first of these over the second, and recall is the third over the fourth.
TOTALS = ("precision_earned", "precision_weight", "recall_earned", "recall_weight")


class ScoredSets(NamedTuple):
    """The checked items of an overlapping clustering, and the lazy totals of their scores."""

    counts: RowCounts
    # A row for each item: its `clusters`, `classes` and `weight`, and any `group_id` as a key.
    items: DataFrame
    # The `TOTALS` of the table, or of each `group_id` that has a scored item.
    totals: DataFrame


def score_sets(df: DataFrame, options: LabelOptions, clusters: Sets) -> Scores:
    """Score sets of clusters against the sets of classes in `options.label_col`."""
    scored = scored_sets(df, options, clusters)
    return scores_of_totals(scored.totals.collect()[0], scored.counts, options)


def scored_sets(df: DataFrame, options: LabelOptions, clusters: Sets) -> ScoredSets:
    """Check the rows, and add up their overlapping BCubed precision and recall.

    If few combinations of clusters and classes occur, they are compared pair by pair on the driver.
    Otherwise Spark counts their subsets. Raise if the sets are too large for both ways.
    """
    classes = class_sets(df, options)
    items = df.select(
        *(compact_key(group_field(df, options)).alias(name) for name in options.group_keys),
        clusters.members.alias("clusters"),
        classes.members.alias("classes"),
        weight_column(df, options.weight_col).cast("double").alias("weight"),
        joined_signs(clusters.signs, classes.signs).alias("signs"),
    )
    _refuse_on_sight(items, options)
    labels = _sampled_labels(items, options) if checks_spelling(classes.type, options) else []
    counts, n_combinations, members, widest, subsets = _count_combinations(items, options, labels)
    combinations = _combinations(items, options)
    if n_combinations <= MAX_PAIRED_COMBINATIONS and members <= MAX_PAIRED_MEMBERS:
        return ScoredSets(counts, items, _by_pairs(combinations, options))
    if widest <= MAX_MEMBERS and subsets <= MAX_SUBSETS:
        return ScoredSets(counts, items, _by_subsets(combinations, options, widest))
    raise _too_large(options, widest)


def scores_of_totals(totals: Sequence[float], counts: RowCounts, options: LabelOptions) -> Scores:
    """Return the scores of the whole table from its `TOTALS`, and the counts of its rows."""
    precision_earned, precision_weight, recall_earned, recall_weight = totals
    if not (precision_weight and recall_weight):
        raise nothing_left(counts, options)
    precision = min(1.0, precision_earned / precision_weight)
    recall = min(1.0, recall_earned / recall_weight)
    values = {"bcubed_precision": precision, "bcubed_recall": recall}
    values |= {name: f_score(precision, recall, beta) for name, beta in f_scores(options).items()}
    scores = {name: Score(value, method=METHOD) for name, value in values.items()}
    return Scores(cautioned(scores, row_cautions(counts, options)) | count_scores(counts, options))


def f_scores(options: LabelOptions) -> dict[str, float]:
    """Return the name of each F score that the options ask for, with its beta."""
    betas = {"bcubed_f1": 1.0}
    if options.beta != 1:
        betas["bcubed_fbeta"] = float(options.beta)
    return betas


def _refuse_on_sight(items: DataFrame, options: LabelOptions) -> None:
    """Raise an InputError before the full scan if the first rows' sets are too large to score."""
    size = F.size("clusters") + F.size("classes")
    combination = F.xxhash64(*options.group_keys, "clusters", "classes")
    first = items.where(_kept(options)).select(combination.alias("key"), size.alias("members"))
    sizes = {row.key: row.members for row in first.limit(2 * MAX_PAIRED_COMBINATIONS).collect()}
    few = len(sizes) <= MAX_PAIRED_COMBINATIONS and sum(sizes.values()) <= MAX_PAIRED_MEMBERS
    if not few and max(sizes.values()) > MAX_MEMBERS:
        raise _too_large(options, max(sizes.values()))


def _too_large(options: LabelOptions, widest: int) -> InputError:
    return InputError(
        f"The sets in {options.cluster_col!r} and {options.label_col!r} are too large: an item has "
        f"{widest:,} clusters and classes together. Past {MAX_PAIRED_COMBINATIONS:,} different "
        f"combinations of sets, or {MAX_PAIRED_MEMBERS:,} members in them, an item may have "
        f"{MAX_MEMBERS}, and all items {MAX_SUBSETS:.0e} subsets. Raise "
        f"{option_text('threshold')}, keep each item's strongest memberships, or use soft_bcubed "
        "without a threshold."
    )


def _kept(options: LabelOptions) -> Column:
    """Return a test for the items that are scored.

    They have a positive weight, and do not lack a cluster or a label whose policy is "drop".
    """
    kept = F.col("weight") > 0
    for policy, side in ((options.unclustered, "clusters"), (options.unlabelled, "classes")):
        if policy == "drop":
            kept &= F.size(side) > 0
    return kept


def _sampled_labels(items: DataFrame, options: LabelOptions) -> list[str]:
    """Return a sample of the distinct labels, for the check of their spelling."""
    keys = items.selectExpr(*options.group_keys, "explode(classes) AS key")
    labels = keys.selectExpr(*options.group_keys, "substring(key, 2) AS label")
    sample = with_sampled_spelling(labels.distinct(), "label")
    return sample.selectExpr("collect_list(spelling) AS labels").collect()[0].labels


def _count_combinations(
    items: DataFrame, options: LabelOptions, labels: Sequence[str]
) -> tuple[RowCounts, int, int, int, float]:
    """Check the rows in one scan, and measure how much work scoring them will be.

    The result is the counts of rows, the number of distinct combinations of sets, their members in
    all, the members of the largest, and their subsets in all.
    """
    weight = F.col("weight")
    keys = [*options.group_keys, "clusters", "classes"]
    kinds = items.groupBy(*keys, F.signum(weight).alias("weight")).agg(
        F.count("*").alias("rows"), F.bit_or("signs").alias("signs")
    )
    no_cluster = F.size("clusters") == 0
    no_class = F.size("classes") == 0
    flags = [F.lit(True), no_cluster, no_class, weight.isNull(), weight == 0]
    flags.append(F.isnull("group_id") if options.is_grouped else F.lit(False))
    pooled = (no_cluster & F.lit(options.unclustered == "one_cluster")).cast("int")
    size = F.when(_kept(options), F.size("clusters") + F.size("classes") + pooled)
    *tally, ungrouped, combinations, members, widest, subsets, signs = kinds.agg(
        *(F.coalesce(F.sum(F.when(flag, F.col("rows"))), F.lit(0)) for flag in flags),
        F.count(size),
        F.sum(size),
        F.max(size),
        F.sum(F.pow(2.0, size)),
        F.bit_or("signs"),
    ).collect()[0]
    counts = RowCounts(*tally)._replace(ungrouped=ungrouped)
    counts = counts.with_signs(signs, labels, options.is_grouped)
    check_rows(counts, options)
    if not combinations:
        raise nothing_left(counts, options)
    return counts, combinations, members, widest, subsets


def _combinations(items: DataFrame, options: LabelOptions) -> DataFrame:
    """Return a row for each combination of clusters and classes that the scored items have.

    `weight` is the total weight of its items. `alone` is the weight of the pairs that they form
    with themselves: the sum of each row's weight times its `piece_of`.
    """
    weight = F.col("weight")
    clusters = F.col("clusters")
    if options.unclustered == "one_cluster":
        clusters = F.when(F.size(clusters) == 0, F.array(F.lit(POOLED))).otherwise(clusters)
    alone = weight * piece_of(weight)
    combinations = (
        items.where(_kept(options))
        .groupBy(*options.group_keys, clusters.alias("clusters"), "classes")
        .agg(F.sum(weight).alias("weight"), F.sum(alone).alias("alone"))
    )
    if not options.is_grouped:
        return combinations
    group = F.col("group_id").cast("string")
    # The length tells where the group ends and the id begins.
    mark = F.concat(F.length(group).cast("string"), F.lit(" "), group)
    sides = ("clusters", "classes")
    marked = {side: F.transform(side, lambda member: F.concat(mark, member)) for side in sides}
    return combinations.withColumns(marked)


def _by_pairs(combinations: DataFrame, options: LabelOptions) -> DataFrame:
    """Return the `TOTALS` by comparing every two combinations on the driver."""
    rows = combinations.collect()
    clusters = [row.clusters for row in rows]
    classes = [row.classes for row in rows]
    weight, alone = np.array([(row.weight, row.alone) for row in rows], float).T
    # The first axis of the arrays below is the side: 0 for the clusters, and 1 for the classes.
    sums = pair_sums(clusters, classes, weight).T.reshape(2, 2, -1)
    sizes = np.array([list(map(len, sets)) for sets in (clusters, classes)])
    lone = (sizes == 0) & np.array([[policy == "singletons"] for policy in _policies(options)])
    counted = (sizes > 0) | lone
    terms = []
    for side, other in ((0, 1), (1, 0)):
        shared, peers = sums[side]
        earned = weight * shared + lone[other] * alone / np.maximum(sizes[side], 1)
        earned = np.divide(earned, peers, out=weight * counted[other], where=sizes[side] > 0)
        terms += [earned * counted[side], weight * counted[side]]
    totals = defaultdict[tuple[object, ...], Array](lambda: np.zeros(len(TOTALS)))
    for row, values in zip(rows, np.transpose(terms), strict=True):
        totals[tuple(row[name] for name in options.group_keys)] += values
    kinds = {name: combinations.schema[name].dataType for name in options.group_keys}
    kinds |= dict.fromkeys(TOTALS, T.DoubleType())
    listed = [(*group, *values.tolist()) for group, values in totals.items()]
    return local_table(combinations.sparkSession, listed, kinds)


def _by_subsets(combinations: DataFrame, options: LabelOptions, widest: int) -> DataFrame:
    """Return the `TOTALS` by counting subsets in Spark. A singleton is paired only with itself."""
    weight = F.col("weight")
    # Each list below has an entry for the clusters, and then one for the classes.
    sizes = [F.col("n_clusters"), F.col("n_classes")]
    lone = [
        (size == 0) & F.lit(policy == "singletons")
        for size, policy in zip(sizes, _policies(options), strict=True)
    ]
    counted = [(size > 0) | alone for size, alone in zip(sizes, lone, strict=True)]
    terms = []
    for side, other in ((0, 1), (1, 0)):
        shared, peers = map(F.col, SUMS[2 * side : 2 * side + 2])
        itself = F.when(lone[other], F.col("alone")).otherwise(0)
        earned = F.when(sizes[side] > 0, (weight * shared + itself / sizes[side]) / peers)
        earned = earned.otherwise(weight * counted[other].cast("double"))
        terms += [F.when(counted[side], value).otherwise(0.0) for value in (earned, weight)]
    totals = (F.sum(term).alias(name) for term, name in zip(terms, TOTALS, strict=True))
    keys = options.group_keys
    return subset_sums(combinations, widest, keys).groupBy(*keys).agg(*totals)


def _policies(options: LabelOptions) -> tuple[str, str]:
    """Return the policies for an item without a cluster and for one without a label."""
    return options.unclustered_with_labels, options.unlabelled
