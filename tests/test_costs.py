"""How often the input is read, and that the session is left as it was."""

import pytest

import spark_clustereval as ce


@pytest.fixture
def counted(spark, tmp_path):
    """A table that leaves a mark whenever it is read, and a function that counts the marks."""
    marks = tmp_path / "marks"
    marks.touch()

    def mark(batches):
        with marks.open("a") as file:
            file.write("x")
        yield from batches

    df = spark.range(0, 30_000, 1, 1).selectExpr(
        "id",
        "id % 5 AS prediction",
        "id % 3 AS other",
        "id % 7 AS label",
        "1 + id % 2 AS w",
        "array(id % 5 * 4 + sin(id), 1 + cos(id * 1.7)) AS features",
    )
    return df.mapInArrow(mark, df.schema), lambda: len(marks.read_text())


@pytest.mark.parametrize(
    ("options", "scans"),
    [
        ({"label_col": "label"}, 1),
        ({"label_col": "label", "weight_col": "w", "min_class_size": 3, "unlabelled": "drop"}, 1),
        ({"features_col": "features", "max_sample_size": 500}, 2),
        ({"features_col": "features", "distance": "cosine"}, 2),
        ({"features_col": "features", "metrics": ["sse", "calinski_harabasz"]}, 1),
        ({"features_col": "features", "label_col": "label", "metrics": ["purity"]}, 1),
    ],
)
def test_scans(counted, options, scans):
    df, count = counted
    ce.evaluate(df, **options)
    assert count() == scans


@pytest.mark.parametrize("breakdown", [ce.per_class, ce.per_cluster, ce.merge_candidates])
def test_a_breakdown_and_its_totals_share_one_scan(spark, runtime, tmp_path, capsys, breakdown):
    if runtime == "connect":
        pytest.skip("Connect does not show the plan that ran")
    spark.range(100).selectExpr("id % 5 AS prediction", "id % 7 AS label").write.parquet(
        str(tmp_path / "rows")
    )
    table = breakdown(spark.read.parquet(str(tmp_path / "rows")))
    table.collect()
    table.explain()
    final, _ = capsys.readouterr().out.split("== Initial Plan ==")
    assert final.count("FileScan") == 1


def test_the_session_is_left_as_found(spark, counted):
    def state():
        return spark.sql("SET").collect(), spark.catalog.listTables(), counted[0].storageLevel

    before = state()
    ce.evaluate(counted[0].limit(100), label_col="label", features_col="features")
    assert repr(state()) == repr(before)
