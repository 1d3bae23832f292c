import math

import numpy as np
import pytest
from pyspark.ml.clustering import KMeans
from pyspark.ml.functions import array_to_vector
from pyspark.ml.tuning import CrossValidator, TrainValidationSplit

import spark_clustereval as ce
from spark_clustereval.ml import BCubedEvaluator
from tests.support.oracles import blobs, points_table


@pytest.mark.parametrize(
    ("tuner", "evaluator"),
    [
        (lambda **kw: CrossValidator(numFolds=2, **kw), lambda: ce.ml.BCubedEvaluator(beta=2)),
        (TrainValidationSplit, lambda: ce.ml.SilhouetteEvaluator(metricName="davies_bouldin")),
    ],
)
@pytest.mark.runtime
@pytest.mark.slow
def test_tuners_find_k_and_save(spark, runtime, tmp_path, tuner, evaluator):
    if runtime == "connect":
        pytest.skip("Spark's tuners cache, which serverless refuses")
    df = points_table(spark, *blobs(0, 90, clusters=3, apart=20)).select(
        "prediction", array_to_vector("features").alias("features")
    )
    kmeans = KMeans(seed=1, maxIter=3)
    grid = [{kmeans.k: k} for k in (6, 3)]
    search = tuner(estimator=kmeans, estimatorParamMaps=grid, evaluator=evaluator(), seed=1)
    search.save(str(tmp_path / "search"))
    loaded = type(search).load(str(tmp_path / "search"))
    saved = [
        {p.name: v for p, v in s.getEvaluator().extractParamMap().items()} for s in (search, loaded)
    ]
    assert saved[0] == saved[1]
    assert loaded.fit(df.withColumnRenamed("prediction", "label")).bestModel.getK() == 3


def test_values_directions_and_undefined_scores(spark):
    df = points_table(spark, [1, 2, 3, 4], [0, 0, 1, 1], one=[0] * 4)
    evaluator = ce.ml.SilhouetteEvaluator()
    assert evaluator.evaluate(df, {evaluator.distance: "sqeuclidean"}) == pytest.approx(0.723076923)
    assert evaluator.evaluate(df) == pytest.approx(7 / 15)
    with pytest.warns(UserWarning, match="only one cluster"):
        assert evaluator.setPredictionCol("one").evaluate(df) == -math.inf
    assert evaluator.getMetricName() == "silhouette"
    assert not ce.ml.BCubedEvaluator(metricName="variation_of_information").isLargerBetter()
    with pytest.raises(ce.InputError, match="metricName"):
        ce.ml.BCubedEvaluator(metricName="silhouette")


def test_getters_give_the_defaults():
    evaluator = ce.ml.BCubedEvaluator()
    assert (evaluator.getBeta(), evaluator.getWeightCol()) == (1, None)
    assert not evaluator.isSet("beta")
    assert ce.ml.SilhouetteEvaluator().getDistance() == "euclidean"


def test_a_refused_setting_changes_nothing():
    evaluator = ce.ml.BCubedEvaluator()
    with pytest.raises(ce.InputError, match="metricName"):
        evaluator.setParams(labelCol="other", metricName="silhouette")
    assert (evaluator.getMetricName(), evaluator.getLabelCol()) == ("bcubed_f1", "label")


def test_numpy_numbers_become_plain_ones_that_can_be_saved():
    assert type(ce.ml.SilhouetteEvaluator(seed=np.int64(3)).getSeed()) is int


@pytest.mark.runtime
@pytest.mark.smoke
def test_an_evaluator_is_saved_over_an_earlier_one(spark, tmp_path):
    for label in ("old", "new"):
        BCubedEvaluator(labelCol=label).write().overwrite().save(str(tmp_path / "evaluator"))
    assert BCubedEvaluator.load(str(tmp_path / "evaluator")).getLabelCol() == "new"
