"""One SparkSession for all tests. `--runtime` chooses its kind."""

import os
import sys
from importlib.metadata import version

import pyspark
import pytest
from pyspark.sql import SparkSession

os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
os.environ["PYSPARK_PYTHON"] = sys.executable

SETTINGS = {
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.memory": "2g",
    # Short queries finish before the optimising compiler pays off.
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
    "spark.python.sql.dataFrameDebugging.enabled": "false",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.sql.execution.arrow.pyspark.enabled": "true",
    "spark.sql.execution.arrow.maxRecordsPerBatch": "1000",
    "spark.sql.shuffle.partitions": "2",
}
# Compiling a query takes longer than running it on a few rows.
INTERPRETED = {
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.codegen.factoryMode": "NO_CODEGEN",
}


def pytest_addoption(parser):
    parser.addoption("--runtime", choices=["local", "connect", "cluster", "delta"], default="local")
    parser.addoption("--ansi", choices=["true", "false"], help="by default, Spark's own setting")


def delta_settings():
    line = ".".join(pyspark.__version__.split(".")[:2])
    return {
        "spark.jars.packages": f"io.delta:delta-spark_{line}_2.13:{version('delta-spark')}",
        "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "spark.databricks.delta.snapshotPartitions": "1",
    }


def cluster_settings(folder):
    """Executors in processes of their own, whose Python cannot import the package."""
    (folder / "spark_clustereval.py").write_text("raise ImportError('not on the executors')")
    os.environ.update(SPARK_HOME=os.path.dirname(pyspark.__file__), SPARK_SCALA_VERSION="2.13")
    return {"spark.executorEnv.PYTHONPATH": str(folder), "spark.task.maxFailures": "4"}


def refuse_as_serverless_does(patch):
    from pyspark.sql.connect.conf import RuntimeConf
    from pyspark.sql.connect.dataframe import DataFrame

    def refuse(*_, **__):
        raise AssertionError("Databricks serverless refuses this")

    for name in ("cache", "persist", "unpersist", "checkpoint", "localCheckpoint"):
        patch.setattr(DataFrame, name, refuse)
    patch.setattr(RuntimeConf, "set", refuse)


@pytest.fixture(scope="session")
def runtime(request):
    return request.config.getoption("--runtime")


@pytest.fixture(scope="session")
def spark(request, runtime, tmp_path_factory):
    settings = SETTINGS | {"spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse"))}
    if request.config.getoption("--ansi"):
        settings["spark.sql.ansi.enabled"] = request.config.getoption("--ansi")
    if runtime == "connect":
        builder = SparkSession.builder.remote("local[2]")
        settings |= INTERPRETED | {"spark.connect.grpc.binding.address": "127.0.0.1"}
    elif runtime == "cluster":
        builder = SparkSession.builder.master("local-cluster[2,1,1024]")
        settings |= cluster_settings(tmp_path_factory.mktemp("executors"))
    else:
        builder = SparkSession.builder.master("local[2]")
        settings |= delta_settings() if runtime == "delta" else INTERPRETED
    session = builder.config(map=settings).getOrCreate()
    with pytest.MonkeyPatch.context() as patch:
        if runtime == "connect":
            refuse_as_serverless_does(patch)
        yield session
    session.stop()


@pytest.fixture
def large_table_paths(monkeypatch):
    """Treat tables of over 100 rows as too large for the driver."""
    monkeypatch.setattr("spark_clustereval.features.table.sample_capacity", lambda _: 100)
