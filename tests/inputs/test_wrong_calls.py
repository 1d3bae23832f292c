"""A call of the wrong shape is told the line to write instead."""

import inspect

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyspark.ml.clustering import KMeans, KMeansModel
from pyspark.sql import functions as F
from pyspark.sql import types as T
from sklearn import cluster

import spark_clustereval as ce
from spark_clustereval.definitions import METRICS
from spark_clustereval.ml import BCubedEvaluator
from spark_clustereval.options import OPTIONS

FUNCTIONS = [each for name in ce.__all__ if inspect.isfunction(each := getattr(ce, name))]
FUNCTIONS += [ce.Evaluation, *(getattr(ce.plots, name) for name in ce.plots.__all__)]
TABLES = "df subject truth baseline pairs population judged assignments registry records sample"


@pytest.fixture(scope="module")
def df(spark):
    return spark.range(4).selectExpr(
        "id", "id % 2 AS prediction", "id % 2 AS label", "array(double(id)) AS x", "'a' AS land"
    )


def message_of(kind, call):
    with pytest.raises(kind) as failure:
        call()
    return str(failure.value)


@pytest.mark.runtime
def test_every_table_of_every_function_refuses_a_stream(spark, df):
    stream = spark.readStream.format("rate").load()
    tried = 0
    for function in FUNCTIONS:
        for name in inspect.signature(function).parameters.keys() & {*TABLES.split(), "reviewed"}:
            with pytest.raises(ce.InputError, match=f"^{name} is a streaming.*foreachBatch"):
                function(**{name: stream})
            tried += 1
    assert tried > len(FUNCTIONS)
    with pytest.raises(ce.InputError, match="baseline is a streaming"):
        ce.Evaluation(df).compare(baseline=stream)
    with pytest.raises(ce.InputError, match="is a streaming"):
        BCubedEvaluator().evaluate(stream)


@pytest.mark.parametrize(
    ("value", "line"),
    [
        (np.zeros(3), 'pd.DataFrame({"prediction": clusters, "label": labels'),
        ([0, 1], 'pd.DataFrame({"prediction": clusters, "label": labels'),
        (pd.Series([0, 1]), 'pd.DataFrame({"prediction": clusters, "label": labels'),
        (pd.DataFrame({"a": [0]}), "df = spark.createDataFrame(df)"),
        (pa.table({"a": [0]}), "df = spark.createDataFrame(df.to_pandas())"),
        (KMeansModel.__new__(KMeansModel), "df = model.transform(rows)"),
        (KMeans.__new__(KMeans), "df = model.fit(rows).transform(rows)"),
        (cluster.DBSCAN(min_samples=1).fit([[0.0]]), "clusters = model.labels_"),
        ("main.people", "df = spark.table(name)"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_what_is_no_dataframe(value, line):
    # As in scikit-learn, the labels follow.
    assert line in message_of(ce.InputError, lambda: ce.evaluate(value, [0, 1]))


@pytest.mark.parametrize(
    ("function", "values", "line"),
    [
        (ce.evaluate, ("prediction", "label"), "cluster_col='prediction', label_col='label'"),
        (ce.bcubed, ("label", "prediction"), "label_col='label', cluster_col='prediction'"),
        (ce.silhouette, ("x", "land"), "features_col='x', cluster_col='land'"),
        (ce.per_slice, ("land",), "slice_col='land'"),
        (ce.Evaluation, ("k", "land"), "cluster_col='k', label_col='land'"),
    ],
)
def test_options_by_position(df, function, values, line):
    message = message_of(TypeError, lambda: function(df, *values))
    assert message.endswith(f"ce.{function.__name__}(df, {line}).")


def test_tables_by_position_and_missing_arguments(spark, df):
    message = message_of(TypeError, lambda: ce.clusters_from_pairs(df, df, "id", threshold=0.5))
    assert "ce.clusters_from_pairs(df, pairs=pairs, id_col='id', threshold=0.5)" in message
    assert "ce.drift(df, baseline=...)" in message_of(TypeError, lambda: ce.drift(df))
    message = message_of(ce.InputError, lambda: ce.write_run(ce.Evaluation(df), dataset="d"))
    assert "ce.write_run(spark, result, ...)" in message


@pytest.mark.parametrize(
    ("function", "given", "kind", "line"),
    [
        (ce.silhouette, {"metric": "cosine"}, TypeError, "distance='cosine'"),
        (ce.evaluate, {"metric": "l1"}, TypeError, "distance='manhattan'"),
        (ce.evaluate, {"metrics": ["cosine"]}, ce.InputError, "distance='cosine'"),
        (ce.sweep, {"metric": "cosine"}, ce.InputError, "distance='cosine'"),
        (ce.evaluate, {"metric": "purity"}, TypeError, "metrics='purity'"),
        (ce.evaluate, {"distanceMeasure": "squaredEuclidean"}, TypeError, "distance='sqeuclidean'"),
        (ce.evaluate, {"predictionCol": "k3"}, TypeError, "cluster_col='k3'"),
        (ce.evaluate, {"random_state": 1}, TypeError, "seed=1"),
        (ce.Evaluation, {"stagin": "s3a://me:hunter22@bucket"}, TypeError, "staging=..."),
    ],
)
def test_the_names_of_other_libraries(df, function, given, kind, line):
    assert message_of(kind, lambda: function(df, **given)).endswith(f"Write {line}.")


def test_no_metric_is_named_as_a_distance():
    assert not METRICS.keys() & set(OPTIONS["distance"].choices)


def test_values_in_place_of_a_name(df):
    for value in (F.col("label"), [F.col("label")], np.zeros(4), pd.Series(["a"])):
        with pytest.raises(
            ce.InputError, match=r"label_col takes a column's name.*label_col='name'"
        ):
            ce.evaluate(df, label_col=value)


@pytest.mark.skipif(not hasattr(T, "VariantType"), reason="Spark 3.5 has no variants")
@pytest.mark.parametrize("option", ["label_col", "cluster_col", "group_col", "slice_col"])
def test_a_variant_is_told_how_to_cast(df, option):
    df = df.withColumn("v", F.parse_json(F.col("label").cast("string")))
    with pytest.raises(ce.InputError) as failure:
        ce.per_slice(df, **{"slice_col": "land", option: "v"})
    assert str(failure.value).endswith("df = df.withColumn('v', df['v'].cast('string')).")
