"""A column may have any name, even one that a result has too."""

import pandas as pd
import pytest
from pyspark.sql import functions as F

import spark_clustereval as ce
from spark_clustereval.inputs.columns import name_beside
from tests.support.oracles import assert_scores

ROWS = pd.DataFrame({"id": range(4), "prediction": [0, 0, 1, 1], "label": list("aabc")})


def odd(name):
    return f"my.`{name} x"


def with_odd_names(spark, frame):
    return spark.createDataFrame(frame.rename(columns=odd))


@pytest.mark.runtime
def test_judged_pairs_with_dots_backticks_and_spaces(spark):
    pairs = pd.DataFrame({"left": [0, 2, 0], "right": [1, 3, 2], "match": ["yes", "no", "no"]})
    names = {f"{name}_col": odd(name) for name in ("id", "left", "right", "match")}
    df = with_odd_names(spark, ROWS)
    scores = ce.score_pairs(
        df, pairs=with_odd_names(spark, pairs), cluster_col=odd("prediction"), **names
    )
    assert_scores(scores, {"judged_precision": 0.5, "judged_recall": 1})


def test_a_truth_with_dots_backticks_and_spaces(spark):
    rows = with_odd_names(spark, ROWS.drop(columns="label").assign(group="g", weight=2))
    truth = with_odd_names(spark, ROWS.drop(columns="prediction").assign(group="g"))
    names = {f"{name}_col": odd(name) for name in ("id", "label", "group", "weight")}
    scores = ce.bcubed(rows, truth=truth, cluster_col=odd("prediction"), **names)
    assert_scores(scores, {"bcubed_precision_group_mean": 0.75, "total_weight": 8})


@pytest.mark.parametrize(
    ("function", "options", "added"),
    [
        (ce.misplaced_rows, {"features_col": "x"}, "share"),
        (ce.silhouette_samples, {"features_col": "x"}, "silhouette"),
        (ce.cluster_examples, {"features_col": "x", "group_col": "region"}, "example"),
        (ce.per_item, {}, "bcubed_recall"),
        (ce.suspect_labels, {}, "cluster_size"),
        (ce.sample_for_labelling, {"id_col": "id"}, "draws"),
    ],
)
def test_an_input_column_with_the_name_of_an_added_one(spark, function, options, added):
    # The first row lies in the other cluster, and has the other label.
    rows = pd.DataFrame({"id": range(40), "prediction": [0] * 20 + [1] * 20, "region": "r"})
    rows["label"] = [1, *rows.prediction[1:]]
    rows["x"] = 100.0 * rows.label + rows.id / 10
    df = spark.createDataFrame(rows).withColumn(added, F.lit("mine"))
    result = function(df, **options).toPandas()
    assert set(result[f"input_{added}"]) == {"mine"}
    assert "mine" not in set(result[added])


def test_a_group_column_with_the_name_of_a_breakdowns_column(spark):
    df = spark.createDataFrame(ROWS.assign(size="XL"))
    rows = ce.per_class(df, group_col="size").select("input_size", "label", "size").collect()
    assert sorted(map(tuple, rows)) == [("XL", "a", 2), ("XL", "b", 1), ("XL", "c", 1)]


def test_a_renamed_column_replaces_no_other():
    names = ["Share", "input_share", "id"]
    renamed = [name_beside(name, ["share"], names) for name in names]
    assert renamed == ["input_input_Share", "input_share", "id"]
