"""A failure of the cluster is not blamed on the input, nor the reverse."""

import gzip

import pytest
from py4j.protocol import Py4JJavaError, Py4JNetworkError
from pyspark.errors import PySparkException, PythonException

from spark_clustereval import InputError
from spark_clustereval.sources.reading import Reader
from spark_clustereval.sources.source import Source
from spark_clustereval.spark.executors import explaining_missing_packages
from spark_clustereval.spark.failures import is_bad_input
from tests.support.jobs import fails, run

LOST = "Job aborted due to stage failure: ExecutorLostFailure (executor 1 exited)"


def job_failure(spark, runtime, message, cause=None):
    if runtime == "connect":
        from pyspark.errors.exceptions.connect import SparkException

        stack = "org.apache.spark.SparkException" + (f"\nCaused by: {cause}" if cause else "")
        return SparkException(message, server_stacktrace=stack, display_server_stacktrace=True)
    jvm = spark._jvm
    java = jvm.org.apache.spark.SparkException(message, cause and getattr(jvm, cause)())
    return Py4JJavaError("An error occurred.", java)


@pytest.mark.parametrize("failing_scan", [1, 2])
@pytest.mark.parametrize("kind", ["executor", "network", "driver"])
@pytest.mark.runtime
@pytest.mark.smoke
def test_a_cluster_that_fails_during_a_read_is_not_bad_input(
    spark, runtime, tmp_path, monkeypatch, kind, failing_scan
):
    error = {
        "executor": job_failure(spark, runtime, LOST),
        "network": job_failure(
            spark, runtime, "[FAILED_READ_FILE.NO_HINT] rows.csv", "java.net.SocketTimeoutException"
        ),
        "driver": Py4JNetworkError("Answer from Java side is empty"),
    }[kind]
    frame = type(spark.range(0))
    scans, collect = [], frame.collect

    def failing(df):
        scans.append(df)
        if len(scans) == failing_scan:
            raise error
        return collect(df)

    monkeypatch.setattr(frame, "collect", failing)
    (tmp_path / "rows.csv").write_text("prediction,label\n1,a\n")
    with pytest.raises(type(error)):
        run("evaluate", input=tmp_path / "rows.csv", label_col="label", output=tmp_path / "out")


@pytest.mark.parametrize("name", ["a.parquet", "a.orc", "a.csv.gz", "a.json.gz"])
@pytest.mark.runtime
@pytest.mark.smoke
def test_a_damaged_file_is_bad_input(spark, tmp_path, name):
    (tmp_path / name).write_bytes(gzip.compress(b"id\n" + b"1\n" * 50)[:-12])
    with pytest.raises(InputError, match="Cannot read"):
        Reader(spark).read(Source(str(tmp_path)), ids=["id"])


@pytest.mark.runtime
def test_an_unknown_encoding_is_bad_input(spark, tmp_path):
    (tmp_path / "a.csv").write_text("id\n1\n")
    with pytest.raises(InputError, match="--input-encoding"):
        Reader(spark).read(Source(str(tmp_path), encoding="nonsense"), ids=["id"])


def test_a_damaged_file_after_a_sound_one_is_bad_input(spark, tmp_path, capsys):
    rows = tmp_path / "rows"
    spark.sql("SELECT 1 AS prediction, 1 AS label").write.parquet(str(rows))
    (rows / "z.parquet").write_bytes(b"x" * 50)
    message = fails(capsys, "evaluate", input=rows, label_col="label", output=tmp_path / "out")
    assert "z.parquet" in message


@pytest.mark.parametrize(
    ("traceback", "message"),
    [
        ("No module named 'numpy'", "lacks numpy"),
        ("PyArrow >= 18.0.0 must be installed; however, it was not found.", "lacks PyArrow"),
        ("No module named 'numpy._core'", "version of numpy"),
        ("PyArrow >= 18.0.0 must be installed; however, your version is 9.0.", "version of.* 9.0"),
    ],
)
def test_an_old_package_on_the_executors_is_not_called_missing(traceback, message):
    with pytest.raises(InputError, match=message), explaining_missing_packages():
        raise PythonException(traceback)


UNREADABLE = "org.apache.spark.SparkException: [FAILED_READ_FILE.NO_HINT] a.parquet SQLSTATE: KD001"
PASSING = [
    "org.apache.hadoop.hdfs.BlockMissingException",
    "java.net.UnknownHostException",
    "org.apache.hadoop.ipc.StandbyException",
    "javax.net.ssl.SSLHandshakeException",
    "org.apache.thrift.transport.TTransportException",
    "org.apache.iceberg.exceptions.ServiceUnavailableException",
    "java.io.EOFException",
    "com.example.NeverHeardOfException",
]
WRAPPERS = [
    [],
    [UNREADABLE],
    [UNREADABLE, "org.apache.parquet.io.ParquetDecodingException"],
    ["org.apache.spark.sql.AnalysisException", "org.apache.hadoop.hive.ql.metadata.HiveException"],
    ["java.lang.IllegalArgumentException"],
]


def as_connect_sends_it(*chain, thrown_by="org.apache.hadoop.hdfs.DFSInputStream"):
    stack = "\nCaused by: ".join(chain) + f"\n\tat {thrown_by}.read(Some.java:1)"
    return PySparkException(f"It failed.\n\nJVM stacktrace:\n{stack}")


@pytest.mark.parametrize("cause", PASSING)
def test_only_a_cause_that_is_known_to_be_the_inputs_is_bad_input(cause):
    for wrappers in WRAPPERS:
        assert not is_bad_input(as_connect_sends_it(*wrappers, cause)), wrappers
    parquet = "org.apache.parquet.hadoop.ParquetFileReader"
    assert is_bad_input(
        as_connect_sends_it(UNREADABLE, "java.lang.RuntimeException", thrown_by=parquet)
    )


@pytest.mark.parametrize("cause", [PASSING[1], PASSING[2], PASSING[3], PASSING[4]])
def test_a_failure_of_the_store_while_the_output_is_checked(spark, tmp_path, monkeypatch, cause):
    jvm = spark._jvm
    error = Py4JJavaError(
        "It failed.", jvm.java.lang.IllegalArgumentException("x", getattr(jvm, cause)("down"))
    )

    def failing(*_):
        raise error

    monkeypatch.setattr("spark_clustereval.runs.store.in_folder.ParquetFolder._exists", failing)
    (tmp_path / "rows.csv").write_text("prediction,label\n1,a\n")
    with pytest.raises(Py4JJavaError):
        run("evaluate", input=tmp_path / "rows.csv", label_col="label", output=tmp_path / "out")
