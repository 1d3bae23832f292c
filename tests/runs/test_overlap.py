import pytest

from spark_clustereval.runs.store.input_paths import folders_overlap
from tests.support.jobs import fails
from tests.support.oracles import partitions

HDFS = "hdfs://namenode:8020/user/ann"


@pytest.mark.parametrize(
    ("input", "output", "working", "expected"),
    [
        ("hdfs:///in", "/in/out", HDFS, True),
        ("hdfs://NameNode/user/ann/in/", "in/../in//out", HDFS, True),
        ("hdfs:///in", "/in/out", None, True),
        ("s3://bucket/in", "s3a://bucket/in/out", HDFS, True),
        ("s3a://bucket/out/metrics/x", "s3://bucket/out", None, True),
        ("dbfs:/Volumes/a/b", "/Volumes/a/b/out", "file:/home", True),
        ("wasbs://c@a.blob.core.windows.net/x", "abfss://c@a.dfs.core.windows.net/x/y", None, True),
        ("/data/day=*", "file:///data/day=1/out", "file:/home", True),
        ("s3://bucket/in", "s3://other/in/out", HDFS, False),
        ("file:/in", "/in/out", HDFS, False),
        ("/in", "/input", HDFS, False),
        ("/out/rows", "/out", HDFS, False),
    ],
)
def test_spellings_of_one_place(input, output, working, expected):
    assert folders_overlap(input, output, working) == expected


def test_an_output_in_the_folder_of_a_catalog_table(spark, tmp_path, capsys):
    partitions(spark, "ab", "ab").write.saveAsTable("located", path=str(tmp_path / "rows"))
    output = tmp_path / "rows" / "out"
    assert "would write into" in fails(capsys, "evaluate", input_table="located", output=output)
