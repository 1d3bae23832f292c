"""Input past each limit is refused by a driver whose memory is capped."""

import resource

import psutil
import pytest

import spark_clustereval as ce


@pytest.fixture(autouse=True)
def memory_cap(spark):
    """One more gigabyte for Python. The JVM has its 2 GB heap."""
    before = resource.getrlimit(resource.RLIMIT_DATA)
    resource.setrlimit(
        resource.RLIMIT_DATA, (psutil.Process().memory_info().data + 2**30, before[1])
    )
    yield
    resource.setrlimit(resource.RLIMIT_DATA, before)


SPARSE = "named_struct('type', 0, 'size', 2000000000, 'indices', array(1), 'values', array(1d))"


@pytest.mark.parametrize(
    ("rows", "features", "options", "message"),
    [
        (100_000, "array_repeat(float(id), 65537)", {}, "65,537 dimensions"),
        (10**9, SPARSE, {}, "2,000,000,000 dimensions"),
        (10**12, "array(id)", {"max_sample_size": 10**9}, "10 to 200,000"),
    ],
)
def test_features(spark, rows, features, options, message):
    df = spark.range(rows).selectExpr("id % 2 AS prediction", f"{features} AS features")
    with pytest.raises(ce.InputError, match=message):
        ce.silhouette(df, **options)


def test_overlap(spark):
    df = spark.range(10**9).selectExpr("sequence(id, id + 60) AS prediction", "id AS label")
    with pytest.raises(ce.InputError, match="62 clusters and classes"):
        ce.overlapping_bcubed(df)


def test_clusterings(spark):
    with pytest.raises(ce.InputError, match="1 to 500"):
        ce.sweep(spark.range(1), estimator=object(), ks=range(10**12))
