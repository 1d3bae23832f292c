"""Calling a run, or one of its groups, noise never turns a failed gate into a pass.

Each gate is the tightest one that the run fails. One query totals hundreds of seeded clusterings,
and the library's own formulas and gates then judge any set of them without Spark.
"""

import math
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from pyspark.sql import functions as F

import spark_clustereval as ce
from spark_clustereval.definitions import (
    DISCOUNTED_BY_NOISE,
    FUNCTIONS,
    GROUP_MEAN,
    METRICS,
    NOT_BY_GROUP,
    OF_INFORMATION,
    ONLY_BY_GROUP,
    ONLY_POOLED,
    base_metric,
)
from spark_clustereval.labels.cells import apply_policies, with_sizes
from spark_clustereval.options import LabelOptions
from spark_clustereval.results.discounts import discounted, discounts_over_groups
from spark_clustereval.results.scores import Score
from spark_clustereval.worker.labels.totals import LabelTotals
from tests.groups.tables import grouped_rows

QUALITIES = [name for name, metric in METRICS.items() if metric.larger_is_better is not None]
WITH_LABELS = [name for name in QUALITIES if METRICS[name].needs == "labels"]
WITH_FEATURES = [name for name in QUALITIES if METRICS[name].needs == "features"]
CLUSTERINGS = 120

# Exceptions for a whole run, by what a metric needs. docs/reference/runs.md lists them too.
NOT_GUARDED = {
    "baseline": "they measure change, not quality: a run of noise merges nothing",
    "drift": "they measure change, not quality",
    "ids": "it measures change, not quality",
    "runs": "runs that all give up do agree with each other",
    "judged": "they are of the judged pairs alone, and are judged as they are",
}
# Exceptions for one group, in the scores of all groups together. Noise has no wrong links, and
# these scores set the wrong links of one group against the right ones of the others.
# They rise at least as much if the group is split into singletons. Their group means are guarded.
MAY_GAIN_FROM_ONE_GROUP = (
    *("bcubed_f1", "bcubed_fbeta", "bcubed_f1_adjusted", "pairwise_f1", "fowlkes_mallows"),
    *("muc_f1", "ceaf_e_f1", "lea_f1"),
    *("pairwise_precision", "muc_precision", "ceaf_e_precision", "lea_precision"),
    # Here the reason is that the group's clusters leave the mean, and noise costs only by rows.
    "silhouette_macro",
)


def seeded_clustering(random):
    """Return the clusters and the labels of topics or of entities, merged, split and with noise."""
    rows = random.integers(12, 50)
    classes = random.choice([2, 4, rows // 4, rows])
    labels = np.append([0, 0, 1], random.integers(0, classes, rows - 3))
    merged = labels // random.choice([1, 1, 2, 4])
    clusters = 3 * merged + random.integers(0, random.choice([1, 1, 3]), rows)
    misplaced = random.random(rows) < random.choice([0, 0.1, 0.5])
    clusters = np.where(misplaced, random.permutation(clusters), clusters)
    return np.where(random.random(rows) < random.choice([0, 0, 0.2]), -1, clusters), labels


@pytest.fixture(scope="module")
def groups(spark):
    """The scores and totals of each clustering: as it is, as noise, and with nothing linked."""
    random = np.random.default_rng(0)
    parts = []
    for number in range(CLUSTERINGS):
        clusters, labels = seeded_clustering(random)
        variants = {"run": clusters, "noise": -1, "unlinked": np.arange(len(labels))}
        for variant, ids in variants.items():
            name = f"{variant} {number}"
            parts.append(pd.DataFrame({"name": name, "prediction": ids, "label": labels}))
    df = spark.createDataFrame(pd.concat(parts))
    options = {"label_col": "label", "group_col": "name", "beta": 2, "metrics": WITH_LABELS}
    state = ce.Evaluation(df, **options).states.labels
    cells = with_sizes(apply_policies(state._unsized, state.options), state.options)
    rows = state._scored(cells).collect()
    return {row.group_id.lstrip("="): row.asDict() for row in rows}


def discounts_of_tables(spark, groups, tables):
    """Return what the library's aggregates over the groups find in each table."""
    counts = {"rows": "n_rows", "unclustered": "n_unclustered", "classes": "n_classes"}
    rows = pd.DataFrame(
        groups[name] | {"table": table} for table, names in tables.items() for name in names
    ).rename(columns={f"total_{field}": name for field, name in counts.items()})
    df = spark.createDataFrame(rows[["table", *counts.values(), *DISCOUNTED_BY_NOISE]])
    aggregates = discounts_over_groups(WITH_LABELS, LabelOptions())
    columns = (F.expr(sql).alias(name) for name, sql in aggregates.items())
    return {row.table: row.asDict() for row in df.groupBy("table").agg(*columns).collect()}


def together(groups, names, discounts=None):
    """Return the scores of a table of these groups, or without `discounts` those of one alone."""
    chosen = [groups[name] for name in names]
    sums = {
        field: np.float64(sum(group.get(f"total_{field}", 0) for group in chosen))
        for field in LabelTotals._fields
    }
    totals = LabelTotals(**sums | {"beta": 2.0})
    values = {name: FUNCTIONS[name](totals) for name in WITH_LABELS if name not in ONLY_BY_GROUP}
    for name in set(WITH_LABELS).difference(ONLY_POOLED):
        mean = np.mean([group[name] for group in chosen])
        values[name + GROUP_MEAN if discounts else name] = mean
    values |= {"n_rows": totals.rows, "n_unclustered": totals.unclustered}
    scores = {name: Score(float(value)) for name, value in values.items()}
    return ce.Scores(discounted(scores, LabelOptions(), discounts))


def verdict(scores, gate):
    try:
        return scores.check(gate)[0]
    except ce.GatesFailed as failure:
        return failure.verdicts[0]


def turns_into_a_pass(before, after, name, scope=""):
    """Tell whether the tightest gate that fails before is passed after."""
    larger_is_better = METRICS[base_metric(name)].larger_is_better
    sign = ">=" if larger_is_better else "<="
    judged = verdict(before, f"{scope} {name} {sign} 0").judged
    if judged is None or math.isinf(judged):
        return False
    gate = f"{scope} {name} {sign} {judged + (1e-9 if larger_is_better else -1e-9):.12f}"
    assert verdict(before, gate).passed is False
    return verdict(after, gate).passed


def beats_linking_nothing(run, unlinked, name):
    """Linking nothing has a perfect precision and much information, so no run need beat those."""
    if name != "adjusted_mutual_info" and name in (*DISCOUNTED_BY_NOISE, *OF_INFORMATION):
        return True
    return run[name] > unlinked[name]


def test_every_score_of_quality_is_tried_or_excepted():
    assert {METRICS[name].needs for name in QUALITIES} == {"labels", "features", *NOT_GUARDED}


def test_a_run_gains_nothing_as_noise(groups):
    tried = Counter()
    for number in range(CLUSTERINGS):
        run = together(groups, [f"run {number}"])
        noise = together(groups, [f"noise {number}"])
        unlinked = together(groups, [f"unlinked {number}"])
        for name in WITH_LABELS:
            if beats_linking_nothing(run, unlinked, name):
                tried[name] += 1
                assert not turns_into_a_pass(run, noise, name), (name, number)
    assert min(tried[name] for name in WITH_LABELS) >= 40


@pytest.mark.slow
def test_one_group_gains_nothing_as_noise(spark, groups):
    random = np.random.default_rng(1)
    tables = {}
    for number in range(CLUSTERINGS):
        others = [f"run {n}" for n in random.choice(CLUSTERINGS, random.integers(1, 6))]
        for variant in ("run", "noise"):
            tables[f"{variant} {number}"] = [*others, f"{variant} {number}"]
    discounts = discounts_of_tables(spark, groups, tables)
    tried = Counter()
    for number in range(CLUSTERINGS):
        run = f"run {number}"
        noise = f"noise {number}"
        before = together(groups, tables[run], discounts[run])
        after = together(groups, tables[noise], discounts[noise])
        for name in before:
            metric = base_metric(name)
            if metric not in WITH_LABELS or name in MAY_GAIN_FROM_ONE_GROUP:
                continue
            if beats_linking_nothing(groups[run], groups[f"unlinked {number}"], metric):
                tried[name] += 1
                assert not turns_into_a_pass(before, after, name), (name, number)
    assert set(map(base_metric, tried)) == set(WITH_LABELS).difference(ONLY_POOLED)
    assert min(tried.values()) >= 40


def test_scores_from_features_gain_nothing_from_noise(spark):
    rows = grouped_rows(0, [12, 30, 20])
    # The first group is poor, yet beats singletons, whose silhouette is 0.
    centres = rows.prediction.to_numpy() * np.where(rows.name == "g0", 0.4, 5)
    rows["features"] = (centres[:, None] + np.random.default_rng(0).random((62, 2))).tolist()
    rows["one"] = rows.prediction.where(rows.name != "g0", -1)
    df = spark.createDataFrame(rows.assign(all=-1))
    by_group = [name for name in WITH_FEATURES if name not in NOT_BY_GROUP]
    options = {"features_col": "features", "group_col": "name", "metrics": by_group}
    before = ce.evaluate(df, **options)
    assert 0 < verdict(before, "each silhouette >= 0").value < 0.5
    for column in ("one", "all"):
        after = ce.evaluate(df, cluster_col=column, **options)
        for name in before:
            is_excepted = column == "one" and name in MAY_GAIN_FROM_ONE_GROUP
            if base_metric(name) in by_group and not is_excepted:
                assert not turns_into_a_pass(before, after, name), (name, column)
        assert not turns_into_a_pass(before, after, "silhouette", "each")
    whole = ce.evaluate(df, cluster_col="all", features_col="features", metrics=WITH_FEATURES)
    assert all(math.isnan(whole[name]) for name in WITH_FEATURES)
