import itertools

import numpy as np
import pytest
from pyspark.ml.clustering import KMeans
from sklearn.metrics import adjusted_rand_score

import spark_clustereval as ce
from tests.support.oracles import blobs, labelled, noisy_labels, points_table


@pytest.mark.parametrize("policy", ["singletons", "drop"])
@pytest.mark.runtime
def test_runs_that_exist(spark, policy):
    runs = np.array([*noisy_labels(0), noisy_labels(1)[0]]) - 1
    df = labelled(spark, runs[0], runs[1], third=runs[2])
    found = ce.stability(
        df, cluster_cols=["prediction", "label", "third"], noise_label=-1, unclustered=policy
    )
    values = []
    for pair in map(np.array, itertools.combinations(runs, 2)):
        apart = np.where(pair < 0, -1 - np.arange(60), pair)
        values.append(
            adjusted_rand_score(*(apart[:, (pair >= 0).all(axis=0)] if policy == "drop" else apart))
        )
    assert found.scores["adjusted_rand"] == pytest.approx(np.mean(values))

    def best(members, run):
        return max(
            (members & (run == c)).sum() / (members | (run == c)).sum() for c in set(run) - {-1}
        )

    expected = {
        c: np.mean([best(runs[0] == c, run) for run in runs[1:]]) for c in set(runs[0]) - {-1}
    }
    assert {row.cluster: row.jaccard for row in found.clusters.collect()} == pytest.approx(expected)
    assert found.scores["n_dissolved"] == sum(value <= 0.5 for value in expected.values())
    assert "Least stable clusters" in ce.report(found)


@pytest.mark.slow
def test_blobs_come_back_and_noise_does_not(spark):
    def agreement(points, k):
        df = points_table(spark, points, np.zeros(len(points)))
        return ce.stability(df, estimator=KMeans(k=k, maxIter=5), runs=3, id_col="id").scores[
            "adjusted_rand"
        ]

    assert agreement(blobs(0, 200, apart=30)[0], 4) == 1
    assert agreement(np.random.default_rng(0).random((500, 10)), 8) < 0.5
