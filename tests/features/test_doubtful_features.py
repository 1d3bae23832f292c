"""Features that a distance would misread are refused, and those that only resemble them are not."""

import numpy as np
import pandas as pd
import pytest
from pyspark.ml.linalg import Vectors
from pyspark.sql import functions as F

import spark_clustereval as ce
from spark_clustereval.features.feature_columns import ID_SIGN_BITS
from spark_clustereval.inputs import missing_ids
from spark_clustereval.inputs.categories import coded_features
from spark_clustereval.options import SilhouetteOptions

CLUSTERS = [0, 0, 1, 1]
COUNTS = [[1, 2, 0, 0], [2, 1, 0, 0], [0, 0, 1, 2], [0, 0, 2, 1]]


def table(spark, **columns):
    return spark.createDataFrame(pd.DataFrame({"prediction": CLUSTERS, **columns})).coalesce(1)


def silhouette(df, features, distance, **options):
    return ce.silhouette(df, features_col=features, distance=distance, **options)["silhouette"]


def check(df, distance):
    """Run only the check of the column x, which spares a test the pass through Python."""
    doubts = coded_features(df, SilhouetteOptions(features_col="x", distance=distance)).doubts
    doubts.refuse(df.agg(F.bit_or(doubts.signs)).collect()[0][0])


@pytest.mark.runtime
def test_numbers_as_text_are_refused_until_converted_or_declared(spark):
    df = table(spark, x=["1.5", "2.5", "10.5", "11.5"])
    with pytest.raises(ce.InputError, match=r"numbers as text.*'1.5'.*category_cols=\['x'\]"):
        silhouette(df, "x", "gower")
    converted = df.withColumn("x", F.expr("try_cast(`x` AS double)"))
    assert silhouette(converted, "x", "gower") == pytest.approx(0.888545, abs=1e-6)
    assert silhouette(df, "x", "gower", category_cols=["x"]) == 0
    assert silhouette(converted, "x", "gower", category_cols=["x"]) == 0


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (["$437.25", "$12", "$1,200", None], "numbers as text"),
        (["12 €", "13 €", "1.200 €", "5 €"], "numbers as text"),
        (["CHF 1.50", "CHF 2.50", "CHF 12", "CHF 8"], "numbers as text"),
        (["US$12", "US$13", "US$7", "US$5"], "numbers as text"),
        (["Paris", "Rome", "Oslo", "None"], "'None', which may be a real category"),
        (["12%", "13%", "50%", "12%"], "numbers as text"),
        (["1,5", "2,5", "3", "unknown"], "numbers as text"),
        (["72 kg", "80 kg", "65 kg", "91 kg"], "numbers as text"),
        (["31", "35", "31", "NA"], "numbers as text, with 'NA'"),
        (["31", "35", "52", "unknown"], "numbers as text, with 'unknown'"),
        (["2024-01-13", "2024-02-01", "2024-02-01", "NA"], "dates as text"),
        (["Paris", "Rome", "NA", "nan"], "'NA' and 'nan', which may be a real category"),
        (["NY", "TX", "CA", "NA"], "'NA', which may be a real category"),
        (["DE", "FR", "NA", "null"], "'NA' and 'null', which may be"),
    ],
)
def test_text_that_may_be_no_category_is_refused(spark, values, cause):
    with pytest.raises(ce.InputError, match=cause):
        check(table(spark, x=values), "gower")


@pytest.mark.parametrize(
    "values",
    [
        ["1.2", "1.10", "2.0", "1.2.3"],
        ["250.00", "401.9", "042.1", "V58.6"],
        ["36 months", "60 months", "36 months", "36 months"],
        ["1", "1", "2", "4+"],
        ["1012 AB", "1013 CD", "3011 AA", "SW1A 1AA"],
    ],
)
def test_codes_are_categories(spark, values):
    check(table(spark, x=values), "gower")


def test_postcodes_and_namibia_need_no_option_and_plain_words_no_further_scan(spark, scans):
    columns = {"zip": ["90210", "90210", "2134", "2134"], "country": ["NA", "NA", "DE", "DE"]}
    df = scans.watch(table(spark, **columns, plan=["none", "none", "v1.2", "v1.2"]))
    assert silhouette(df, [*columns, "plan"], "gower") == 1
    assert scans.taken() == 2
    assert silhouette(df, ["plan"], "gower") == 1
    assert scans.taken() == 1


def test_na_is_a_category_or_missing_as_the_user_says_and_blank_is_missing(spark):
    df = table(spark, x=["EMEA", "NA", "APAC", "APAC"], y=list("aabb"))
    with pytest.raises(ce.InputError, match=r"category_cols=\['x'\].*df.replace\(\['NA'\], None"):
        silhouette(df, ["x", "y"], "hamming")
    # The first two rows then differ in one of their two columns.
    assert silhouette(df, ["x", "y"], "hamming", category_cols=["x"]) == 0.75
    assert silhouette(df.replace("NA", " "), ["x", "y"], "hamming") == 1
    with pytest.raises(ce.InputError, match="'NA', which may be"):
        check(df.select(F.array("x", "y").alias("x")), "hamming")


def test_groups_and_sweeps_are_checked_too(spark):
    df = table(spark, x=COUNTS, text=["a", "nan", "b", "b"], name=["n"] * 4)
    with pytest.raises(ce.InputError, match="one length"):
        silhouette(df, "x", "jaccard", group_col="name")
    with pytest.raises(ce.InputError, match="'nan'"):
        ce.sweep(
            df, cluster_cols={2: "prediction", 1: "name"}, features_col="text", distance="gower"
        )


@pytest.mark.runtime
def test_counts_as_integers_are_no_tokens(spark):
    df = table(spark, x=COUNTS)
    with pytest.raises(ce.InputError, match=r"array<boolean>.*category_cols=\['x'\]"):
        silhouette(df, "x", "jaccard")
    assert silhouette(df.withColumn("x", df.x.cast("array<double>")), "x", "jaccard") == 1
    assert silhouette(df, "x", "jaccard", category_cols=["x"]) == 0


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ([[1, 2, 0], [0, 3, 1], [2, 0, 1], [2, 2, 1]], "most of which hold a 0"),
        ([[5, 5, 3], [1, 4, 4], [2, 2, 2], [1, 2, 3]], "most of which repeat"),
        ([[1.5, 2.0], [1.0, 3.0], [7.0, 9.0], [8.0, 0.0]], "none is 0 in most rows"),
        ([Vectors.dense(1.5, 2.0)] * 4, "none is 0 in most rows"),
        ([1.5, 2.5, 10.5, 11.5], "none is 0 in most rows"),
    ],
)
def test_measurements_are_no_sets(spark, values, cause):
    with pytest.raises(ce.InputError, match=cause):
        check(spark.createDataFrame([(value,) for value in values], ["x"]), "jaccard")


@pytest.mark.parametrize(
    "values",
    [
        np.random.default_rng(0).integers(0, 30, (50, 5)).tolist(),
        [[0, 1], [0, 2], [0, 3], [7, 8]],
        [[3, 3], [4, 4, 5], [0, 0, 0, 9], []],
        [[2.0, 1.0], [0.0, 3.0], [1.0, 0.0], [1.0, 1.0]],
        [Vectors.sparse(9, {1: 2.5, 4: 0.5}), Vectors.sparse(9, {3: 4.0})],
    ],
    ids=["top-five", "id-zero", "baskets", "counts", "sparse"],
)
def test_sets_of_ids_and_counts_pass(spark, values):
    check(spark.createDataFrame([(value,) for value in values], ["x"]), "jaccard")


def test_only_features_can_be_declared_categories(spark):
    df = table(spark, x=list("aabb"))
    with pytest.raises(ce.InputError, match=r"'y' .* not among the features"):
        silhouette(df, "x", "gower", category_cols=["y"])
    with pytest.raises(ce.InputError, match="distance='gower'"):
        silhouette(df, "x", "euclidean", category_cols=["x"])


def test_the_signs_of_ids_leave_room_for_those_of_features():
    assert missing_ids.split_signs(2**ID_SIGN_BITS)[0] == 0
    missing_ids.require_clear_labels(missing_ids.split_signs(2**63 - 2**ID_SIGN_BITS)[1], "label")
