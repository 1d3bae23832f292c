"""Sweeps over names, over another parameter, and of a Pipeline."""

import pickle

import pytest
from pyspark.ml import Pipeline
from pyspark.ml.clustering import KMeans
from pyspark.ml.feature import VectorAssembler
from sklearn.datasets import make_moons

import spark_clustereval as ce
from tests.support.oracles import blobs, points_table


def test_named_clusterings_have_no_elbow(spark):
    points, sides = make_moons(300, noise=0.1, random_state=0)
    df = points_table(spark, points, sides, halves=points[:, 0] > 0.5, thirds=points[:, 0].round())
    result = ce.sweep(
        df,
        cluster_cols={"kmeans": "halves", "hdbscan": "prediction", "$3$": "thirds"},
        metric="dbcv",
    )
    assert (result.recommended, result.elbow, result.best("silhouette")) == (
        "hdbscan",
        None,
        "kmeans",
    )
    assert result.to_df(spark).select("clustering", "parameter").first() == ("kmeans", None)
    assert all(
        line.get_linestyle() != "-" for axes in ce.plots.elbow(result).axes for line in axes.lines
    )
    assert "Recommended: hdbscan, by its DBCV" in ce.report(result)


@pytest.mark.runtime
@pytest.mark.slow
def test_a_pipeline_and_its_models(spark):
    points, clusters = blobs(0, 80, width=2, clusters=3, apart=30)
    df = points_table(spark, points, clusters, x=points[:, 0], y=points[:, 1]).withColumnRenamed(
        "prediction", "true"
    )
    stages = [
        VectorAssembler(inputCols=["x", "y"], outputCol="v"),
        KMeans(k=3, seed=1, featuresCol="v", predictionCol="mine"),
    ]
    options = {"estimator": Pipeline(stages=stages), "ks": [1, 4], "label_col": "true"}
    result = ce.sweep(df, parameter_name="maxIter", metric="bcubed_f1", **options)
    assert result.notes[0].startswith("Recommended: maxIter = 1, by its bcubed_f1 of 1.")
    model = result.models[4]
    assert model.stages[-1].getMaxIter() == 4
    predicted = model.transform(df)
    assert predicted.columns == [*df.columns, "v", "mine"]
    assert ce.evaluate(predicted, cluster_col="mine", label_col="true")["rand"] == 1
    assert pickle.loads(pickle.dumps(result)).models == {}
    with pytest.raises(ce.InputError, match="'eps' is not a param"):
        ce.sweep(df, parameter_name="eps", **options)


@pytest.mark.parametrize("features", [["x", "y"], "x"])
def test_a_model_of_plain_columns_predicts_from_them(spark, features):
    df = spark.range(8).selectExpr("double(id % 2) AS x", "id / 100 AS y", "'text' AS features")
    model = ce.sweep(df, estimator=KMeans(maxIter=2), features_col=features, ks=[2]).models[2]
    assert model.transform(df).select("x", "prediction").distinct().count() == 2
