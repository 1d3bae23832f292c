"""A store may refuse everything but the input itself, with an error of any kind."""

import pandas as pd
import pytest

from spark_clustereval.sources.reading import Reader
from spark_clustereval.sources.source import Source
from tests.support.counting_store import counting_store

EMRFS = "java.io.IOException"
AZURE = "org.apache.hadoop.fs.azurebfs.contracts.exceptions.KeyProviderException"
FILE = "team/input/day=1/rows.parquet"


@pytest.fixture
def store(tmp_path):
    (tmp_path / FILE).parent.mkdir(parents=True)
    pd.DataFrame({"id": [1, 2]}).to_parquet(tmp_path / FILE)
    return tmp_path


@pytest.mark.parametrize(
    ("java_class", "path", "is_granted"),
    [
        (EMRFS, "team/input", lambda path: path.startswith("team/input")),
        (AZURE, "team/input/", lambda path: path.startswith("team/input")),
        (EMRFS, FILE, lambda path: path == FILE),
    ],
    ids=["emrfs", "azure", "one file"],
)
@pytest.mark.runtime
@pytest.mark.smoke
def test_any_error_outside_the_input_is_forgiven(spark, store, java_class, path, is_granted):
    refused = []

    def on_call(called):
        if is_granted(called):
            return None
        refused.append(called)
        return java_class

    with counting_store(store, on_call) as uri:
        df = Reader(spark).read(Source(f"{uri}/{path}"), ids=["id"])
        assert sorted(row.id for row in df.collect()) == [1, 2]
    assert "team/_delta_log" in refused


@pytest.mark.parametrize("format", [None, "parquet"])
@pytest.mark.parametrize("refused", ["team/input", "team/input/_delta_log"])
@pytest.mark.runtime
def test_an_error_on_the_input_itself_is_raised(spark, store, refused, format):
    def on_call(called):
        return EMRFS if called == refused else None

    with counting_store(store, on_call) as uri, pytest.raises(Exception, match="Access Denied"):
        Reader(spark).read(Source(f"{uri}/team/input", format=format), ids=["id"])


def test_a_table_is_read_though_its_folder_cannot_be_listed(spark, store, monkeypatch):
    def refuse(*_):
        raise OSError("Access Denied")

    # Only under Spark Connect is a table's folder listed.
    monkeypatch.setattr("spark_clustereval.sources.fresh_tables.is_connect", lambda _: True)
    monkeypatch.setattr("spark_clustereval.sources.fresh_tables.stamps_under", refuse)
    spark.sql(f"CREATE TABLE unlisted (id long) USING parquet LOCATION '{(store / FILE).parent}'")
    assert Reader(spark).read(Source(None, "unlisted"), ids=["id"]).count() == 2
    spark.sql("DROP TABLE unlisted")
