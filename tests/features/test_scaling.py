import html

import numpy as np
import pytest
from pyspark.ml.linalg import Vectors
from sklearn.preprocessing import scale

import spark_clustereval as ce
from tests.support.oracles import assert_scores, blobs, feature_metrics, points_table

POINTS, CLUSTERS = blobs(0, 60, width=4)
POINTS = POINTS * [1, 30_000, 1, 0] * (POINTS > -1)


@pytest.mark.parametrize(
    ("form", "distance"), [("array", "cosine"), ("columns", "euclidean"), ("sparse", "euclidean")]
)
@pytest.mark.runtime
def test_scores_of_standardised_features(spark, form, distance):
    weights = 1 + np.arange(60) % 2
    df = points_table(
        spark, POINTS, CLUSTERS, w=weights, **dict(zip("abcd", POINTS.T, strict=True))
    )
    if form == "sparse":
        vectors = (Vectors.sparse(4, {i: x for i, x in enumerate(row) if x}) for row in POINTS)
        rows = zip(CLUSTERS.tolist(), vectors, weights.tolist(), strict=True)
        df = spark.createDataFrame(list(rows), ["prediction", "features", "w"])
    features = list("abcd") if form == "columns" else "features"
    scores = ce.evaluate(
        df, features_col=features, weight_col="w", scale="standard", distance=distance
    )
    repeated = scale(np.repeat(POINTS, weights, axis=0)), np.repeat(CLUSTERS, weights)
    assert_scores(scores, feature_metrics(*repeated, distance))


def test_a_report_names_the_feature_that_dominates(spark):
    df = points_table(spark, POINTS, CLUSTERS, age=POINTS[:, 0], income=POINTS[:, 1])
    page = html.unescape(ce.report(df, features_col=["age", "income"]))
    assert "The feature “income” dominates the distances: it has over 99%" in page
    assert "high income (" in page
