"""Bad input ends in an InputError that names the column, the rows and the remedy."""

import math

import pytest
from pyspark.sql import functions as F

import spark_clustereval as ce
from tests.support.oracles import blobs, labelled, partitions, points_table, table


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (None, "is null in 2 rows"),
        ([1.0, None], "holds a null in 2 rows"),
        ([1.0, math.nan], "holds NaN in 2 rows"),
        ([-math.inf, 1.0], "infinite.* in 2 rows"),
        ([1.0], "length other than the usual 2 in 2 rows"),
        ([0.0, 0.0], "zero vector.* in 2 rows"),
    ],
)
@pytest.mark.runtime
def test_bad_features(spark, bad, message):
    rows = [(0, [1.0, 2.0])] * 3 + [(1, bad)] * 2
    df = table(spark, rows, "prediction int, x array<double>")
    with pytest.raises(ce.InputError, match=f"'x'.*{message}"):
        ce.silhouette(df, features_col="x", distance="cosine")


def test_lengths_that_differ_only_between_partitions(spark):
    df = spark.range(0, 10, 1, 2).selectExpr(
        "id % 2 AS prediction", "array_repeat(1.0d, int(id div 5) + 1) AS features"
    )
    with pytest.raises(ce.InputError, match=r"length other than .* in 5 rows"):
        ce.silhouette(df)


def test_features_of_dropped_rows_are_not_judged(spark):
    rows = [(0, [0.0]), (0, [1.0]), (1, [5.0]), (None, None)]
    df = table(spark, rows, "prediction int, features array<double>")
    assert ce.silhouette(df, unclustered="drop")["n_unclustered"] == 1


@pytest.mark.parametrize("score", [ce.bcubed, ce.silhouette, ce.contingency])
def test_weights_empty_tables_and_missing_clusters(spark, score):
    df = points_table(spark, [0, 1, 2], [0, 2, -1], label=[0, 0, 1], w=[-1, math.nan, 1])
    with pytest.raises(ce.InputError, match=r"'w' has a negative.* 2 rows"):
        score(df, weight_col="w")
    with pytest.raises(ce.InputError, match=r"empty.*'prediction' has 0 rows"):
        score(df.where("id < 0"))
    with pytest.raises(ce.InputError, match=r"'prediction' gives no cluster to 1 row.*unclustered"):
        score(df.replace(-1, None, "prediction"))


def test_missing_labels_point_to_the_estimator(spark):
    with pytest.raises(ce.InputError, match=r"'label' .* 2 rows.*estimate_from_sample"):
        ce.bcubed(partitions(spark, "a", "abc"))


def test_nothing_left_to_score(spark):
    with pytest.raises(ce.InputError, match="2 rows with a class under min_class_size"):
        ce.bcubed(labelled(spark, [0, 0], [0, 1]), min_class_size=2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label_col": "lable"}, "'lable'.*columns are: id, prediction, features"),
        ({"label_col": "features"}, "overlapping_bcubed"),
        ({"label_col": "id", "features_col": "nope"}, "'nope'"),
        ({"label_col": "id", "metrics": ["purty"]}, "purity"),
        ({"label_col": "id", "metrics": ["sse"]}, "needs features_col"),
        ({"label_col": "id", "beta": 0}, "beta"),
        ({"label_col": "id", "unclustered": "skip"}, "unclustered must be one of"),
        ({"label_col": "id", "noise_label": "x"}, "noise_label"),
        ({"features_col": "features", "distance": "l2"}, "distance must be one of"),
        ({"features_col": "features", "tolerance": 0}, "tolerance"),
        ({"features_col": "features", "max_sample_size": 10**7}, "max_sample_size"),
        ({"features_col": ["id", "features"]}, "must hold numbers"),
    ],
)
def test_bad_options(spark, options, message):
    with pytest.raises(ce.InputError, match=message):
        ce.evaluate(points_table(spark, [0, 1], [0, 1]), **options)


def test_repeated_ids_cannot_seed_a_sample(spark):
    df = points_table(spark, *blobs(0, 200)).withColumn("id", F.col("id") % 100)
    with pytest.raises(ce.InputError, match=r"'id' \(id_col\) repeats"):
        ce.silhouette(df, method="sampled", id_col="id")


@pytest.mark.runtime
def test_input_that_changes_between_passes(spark, large_table_paths):
    def shuffled(batches):
        import numpy as np

        for batch in batches:
            clusters = np.random.default_rng().integers(0, 30, len(batch))
            yield batch.assign(prediction=clusters)

    df = points_table(spark, *blobs(0, 500))
    with pytest.raises(ce.InputError, match="changed between two passes"):
        ce.silhouette(df.mapInPandas(shuffled, df.schema), distance="cosine")
