"""Scores with labels against scikit-learn and brute force, with every option."""

import math

import numpy as np
import pytest
from chispa import assert_df_equality
from pyspark.sql import functions as F

import spark_clustereval as ce
from tests.support.oracles import assert_scores, label_metrics, labelled, partitions, table


def random_labels(seed, rows=120):
    rng = np.random.default_rng(seed)
    labels = rng.geometric(rng.uniform(0.03, 0.4), rows)
    return np.where(rng.random(rows) < 0.4, rng.integers(0, 40, rows), labels), labels


@pytest.mark.parametrize("seed", range(4))
def test_agrees_with_the_oracles(spark, seed):
    clusters, labels = random_labels(seed)
    include_self = seed % 2 == 0
    df = labelled(spark, clusters, labels)
    scores = ce.evaluate(df, label_col="label", include_self=include_self)
    sizes = np.unique(clusters, return_counts=True)[1]
    shape = {
        "n_clusters": len(sizes),
        "largest_cluster_share": sizes.max() / 120,
        "singleton_share": (sizes == 1).sum() / 120,
    }
    assert_scores(scores, label_metrics(clusters, labels, include_self) | shape)


@pytest.mark.parametrize(
    "relabel",
    [
        "concat('x', {})",
        "{} + 9007199254740992",
        "timestamp_micros({})",
        "cast({} / 8 AS decimal(20, 3))",
        "encode(string({}), 'utf-8')",
        "named_struct('a', {0} % 3, 'b', string({0} div 3))",
    ],
)
@pytest.mark.runtime
def test_ids_of_any_type_in_any_order(spark, relabel):
    clusters, labels = random_labels(7)
    df = labelled(spark, clusters[::-1], labels[::-1]).repartition(len(relabel) % 5 + 1)
    df = df.selectExpr(f"{relabel.format('prediction')} AS `C.1`", f"{relabel.format('label')} l")
    assert_scores(
        ce.evaluate(df, cluster_col="c.1", label_col="L"), label_metrics(clusters, labels)
    )


@pytest.mark.parametrize("include_self", [True, False])
@pytest.mark.parametrize("policy", ["singletons", "one_cluster", "drop"])
def test_policies_and_whole_weights_equal_the_rewritten_table(spark, policy, include_self):
    clusters, labels = random_labels(3, 60)
    weights = np.random.default_rng(0).integers(0, 4, 60)
    clusters[:12], labels = -1, np.where(np.arange(60) % 9 == 0, np.nan, labels)
    scores = ce.evaluate(
        labelled(spark, clusters, labels, w=weights),
        label_col="label",
        weight_col="w",
        noise_label=-1,
        unclustered=policy,
        unlabelled="drop",
        min_class_size=4,
        include_self=include_self,
    )
    small = np.array([0 <= weights[labels == label].sum() < 4 for label in labels])
    small &= ~np.isnan(labels)
    counts = {
        "n_rows": 60,
        "n_unclustered": 12,
        "n_unlabelled": 7,
        "n_small_class_rows": small.sum(),
    }
    clusters, labels, small = (np.repeat(each, weights) for each in (clusters, labels, small))
    if policy == "singletons":
        clusters = np.where(clusters < 0, 1000 + np.arange(len(clusters)), clusters)
    clustered = (clusters >= 0) | (policy != "drop")
    kept = clustered & ~np.isnan(labels) & ~small
    counts |= {"n_clusters": len(set(clusters[clustered])), "n_zero_weight": (weights == 0).sum()}
    expected = label_metrics(clusters[kept], labels[kept].astype(int), include_self)
    assert_scores(scores, expected | counts)


@pytest.mark.runtime
def test_fractional_weights_keep_what_needs_no_counting(spark):
    clusters, labels = random_labels(5, 50)
    weights = np.random.default_rng(1).integers(1, 9, 50)
    df = labelled(spark, clusters, labels, w=weights / 4)
    expected = label_metrics(np.repeat(clusters, weights), np.repeat(labels, weights))
    counted = [
        n for n in expected if n.startswith(("pairwise", "adjusted", "rand", "fowlkes", "muc"))
    ]
    counted += ["bcubed_f1_trivial", "bcubed_f1_adjusted"]
    scores = ce.evaluate(df, label_col="label", weight_col="w")
    assert_scores(scores, expected | dict.fromkeys(counted, math.nan))
    assert "fractional" in scores.note("rand")
    assert math.isnan(ce.bcubed(df, weight_col="w", include_self=False)["bcubed_f1"])


@pytest.mark.slow
def test_as_many_clusters_as_rows(spark, compiled):
    df = spark.range(300_000).select(F.col("id").alias("prediction"), F.expr("id div 2 AS label"))
    assert_scores(ce.bcubed(df), {"bcubed_recall": 0.5, "n_clusters": 300_000})


def test_contingency(spark):
    cells = ce.contingency(partitions(spark, "abc de", "ab cd"), unclustered="singletons")
    rows = [(0, 0, 2), (1, 0, 1), (1, 1, 1), (None, 1, 1)]
    expected = table(spark, rows, "cluster int, label int, n long")
    assert_df_equality(cells, expected, ignore_row_order=True, ignore_nullable=True)
