"""What travels to the executors must suit their Spark and their NumPy, not only the driver's."""

import pickle
from collections import Counter

import numpy as np
import pytest
from pyspark import TaskContext

import spark_clustereval as ce
from spark_clustereval.spark import executors
from spark_clustereval.worker.serialization import Codec
from tests.support.oracles import assert_scores, blobs, feature_metrics, points_table

PRIVATE_MODULES = b"numpy._core", b"numpy.core"


def test_arrays_are_pickled_without_the_names_that_numpy_2_changed():
    values = [
        np.eye(2, dtype="f4").T,
        np.array(["a", None]),
        np.zeros((0, 3)),
        np.True_,
        np.int8(3),
    ]
    for data in (Codec([]).dumps(values), executors.pickled(lambda: values)):
        assert not any(name in data for name in PRIVATE_MODULES)
    for found, value in zip(pickle.loads(Codec([]).dumps(values)), values, strict=True):
        np.testing.assert_array_equal(found, value)
        assert (np.asarray(found).dtype, np.shape(found)) == (value.dtype, value.shape)


@pytest.mark.parametrize("distance", ["euclidean", "cosine"])
@pytest.mark.runtime
def test_no_function_for_the_executors_has_them(spark, large_table_paths, monkeypatch, distance):
    sent, pickled = [], executors.pickled
    monkeypatch.setattr(executors, "pickled", lambda work: sent.append(pickled(work)) or sent[-1])
    ev = ce.Evaluation(
        points_table(spark, *blobs(0, 200)), features_col="features", distance=distance
    )
    ev.scores(), ev.silhouette_samples(), ev.cluster_profiles()
    assert len(sent) > 4
    assert not any(name in data for name in PRIVATE_MODULES for data in sent)


def test_spark_35_sends_wide_rows_in_smaller_batches(spark):
    if not spark.version.startswith("3."):
        pytest.skip("Spark 4 limits a batch's bytes itself.")
    rows = spark.range(0, 300, 1, 1).selectExpr("array_repeat(double(id), 8192) AS values")
    sizes = executors.fold(rows, lambda batches: [len(each) for each in batches], next)
    # The tests' batches have 1,000 rows.
    assert sizes == [125, 125, 50]
    points, clusters = np.random.default_rng(0).random((30, 2500)), np.arange(30) % 3
    scores = ce.evaluate(points_table(spark, points, clusters), features_col="features")
    assert_scores(scores, feature_metrics(points, clusters))


@pytest.mark.parametrize("partitions", [3, 70])
@pytest.mark.runtime
@pytest.mark.slow
def test_a_fold_reads_each_partition_once_and_merges_in_a_tree(spark, scans, partitions):
    def merge(states):
        states = list(states)
        task = TaskContext.get()
        merged = Counter({task and task.taskAttemptId(): len(states)})
        return [n for ids, _ in states for n in ids], sum((each for _, each in states), merged)

    def summarise(batches):
        return [n for batch in batches for n in batch["id"].to_pylist()], Counter()

    rows = scans.watch(spark.range(0, 140, 1, partitions), partitions)
    ids, by_task = executors.fold(rows, summarise, merge)
    assert scans.taken() == 1
    assert sorted(ids) == list(range(140))
    assert max(by_task.values()) == min(partitions, 64)


def test_a_missing_package_is_explained_however_spark_wraps_it():
    wrapped = RuntimeError(
        "Multiple failures (2) in stage materialization: No module named 'numpy'"
    )
    with pytest.raises(ce.InputError, match="lacks numpy"), executors.explaining_missing_packages():
        raise wrapped
