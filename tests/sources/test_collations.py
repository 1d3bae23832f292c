"""A schema's default collation changes neither how an input is parsed nor what is staged."""

import pytest
from pyspark.sql import types as T

from spark_clustereval.sources.reading import Reader
from spark_clustereval.sources.source import Source
from spark_clustereval.spark.staging import staging_at

pytestmark = pytest.mark.runtime


@pytest.fixture(autouse=True)
def _needs_collations(spark):
    if spark.version < "4":
        pytest.skip("Collations came with Spark 4")


@pytest.mark.parametrize("collation", ["UTF8_LCASE", "UNICODE_CI"])
def test_collated_text_is_parsed_like_any_text(spark, collation):
    rows = [("[1, 2]", "[3]", "NA"), ("[4, 5]", "[6]", "na")]
    schema = ", ".join(f"{name} string collate {collation}" for name in ("v", "items", "word"))
    spark.createDataFrame(rows, schema).createOrReplaceTempView("collated")
    source = Source(None, "collated", null=["NA"])
    df = Reader(spark).read(source, vectors=["v"], mixed=["items"], either=["word"])
    assert sorted(map(tuple, df.collect())) == [([1.0, 2.0], [3], None), ([4.0, 5.0], [6], "na")]


def test_staged_text_keeps_the_collation_that_it_had(spark, monkeypatch):
    create = type(spark.catalog).createTable

    def create_collated(catalog, name, schema):
        fields = [T.StructField(field.name, T.StringType("UTF8_LCASE")) for field in schema]
        return create(catalog, name, schema=T.StructType(fields))

    monkeypatch.setattr(type(spark.catalog), "createTable", create_collated)
    staging = staging_at(spark, "default")
    words = spark.sql("SELECT explode(array('a', 'A')) AS word")
    assert staging.put(words).distinct().count() == 2
    assert staging.put_named(words, "words").distinct().count() == 2
    assert staging.get("words", "word string").distinct().count() == 2
    assert staging.put(words.selectExpr("word COLLATE UTF8_LCASE")).distinct().count() == 1
    staging.clean_up()
