"""The settings of each kind of SparkSession that the tests run on."""

import os
from importlib.metadata import version

import pyspark

SETTINGS = {
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.memory": "2g",
    # Short queries finish before the optimising compiler pays off.
    "spark.driver.extraJavaOptions": (
        "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m -XX:+UseSerialGC -Xms1g "
        "-XX:MetaspaceSize=400m"
    ),
    "spark.python.sql.dataFrameDebugging.enabled": "false",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.sql.execution.arrow.pyspark.enabled": "true",
    "spark.sql.execution.arrow.maxRecordsPerBatch": "1000",
    "spark.sql.shuffle.partitions": "2",
}
# Only for workers that start in the project's folder, where they can import that module.
QUICK_WORKERS = {"spark.python.daemon.module": "tests.support.worker_daemon"}
# Compiling a query takes longer than running it on a few rows.
INTERPRETED = {
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.codegen.factoryMode": "NO_CODEGEN",
}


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
