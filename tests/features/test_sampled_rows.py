"""The sampled rows are found again in the input."""

import pytest
from pyspark.sql import functions as F

import spark_clustereval as ce
from spark_clustereval.features.plot_sample import plot_sample
from spark_clustereval.features.sampled_rows import lookup_of
from spark_clustereval.inputs.examples import example_rows


def sampled(spark, ids):
    """Return a table whose feature is the row's number, and a sample of it."""
    df = spark.range(0, 60, 1, 1).selectExpr(
        f"{ids} AS name",
        "id AS number",
        "id % 3 AS prediction",
        "id % 4 * 0.7D AS weight",
        "array(double(id)) AS features",
    )
    evaluation = ce.Evaluation(df, features_col="features", id_col="name", weight_col="weight")
    evaluation.states.expect_feature_tables()
    state = evaluation.states.features
    return state.table, plot_sample(state, 40).block


def numbers_of(block):
    return [[[str(round(number))]] for number in block.points[:, 0]]


@pytest.mark.runtime
def test_rows_with_ids_are_found_without_their_features(spark):
    table, block = sampled(spark, "concat('row ', id)")
    lookup = lookup_of(table, block, table.df)
    found = example_rows(table.df.drop("features"), [F.col("number")], [], lookup)
    assert found == numbers_of(block)


def test_rows_that_share_an_id_are_told_apart(spark):
    table, block = sampled(spark, "id % 12")
    lookup = lookup_of(table, block, table.df)
    assert example_rows(table.df, [F.col("number")], [], lookup) == numbers_of(block)
