"""Cluster scikit-learn's handwritten digits with MLlib's k-means, and write them as Parquet."""

import sys

from pyspark.ml.clustering import KMeans
from pyspark.ml.linalg import Vectors
from pyspark.sql import SparkSession
from sklearn.datasets import load_digits


def write_digits(spark: SparkSession, path: str) -> None:
    images, digits = load_digits(return_X_y=True)
    rows = [(i, int(digits[i]), Vectors.dense(image)) for i, image in enumerate(images)]
    df = spark.createDataFrame(rows, ["id", "digit", "pixels"]).coalesce(1)
    for k, column in ((8, "k8"), (10, "prediction")):
        df = KMeans(k=k, seed=1, featuresCol="pixels", predictionCol=column).fit(df).transform(df)
    df.write.mode("overwrite").parquet(path)


if __name__ == "__main__":
    session = SparkSession.builder.config("spark.log.level", "ERROR").getOrCreate()
    write_digits(session, sys.argv[1])
    session.stop()
