"""The settings of each kind of SparkSession that the tests run on."""

import os
import sys
from importlib.metadata import version

import pyspark
from pyspark.errors import AnalysisException

SETTINGS = {
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.memory": "2g",
    "spark.driver.extraJavaOptions": "-Xms2g -Xmn1g",
    # Spark keeps only 100 compiled classes, and so would compile the same ones for every commit.
    "spark.sql.codegen.cache.maxEntries": "5000",
    # Both record the line that made each column, which only Spark's own messages show.
    "spark.python.sql.dataFrameDebugging.enabled": "false",
    "spark.sql.dataFrameQueryContext.enabled": "false",
    "spark.ui.enabled": "false",
    "spark.sql.ui.explainMode": "simple",
    "spark.shuffle.compress": "false",
    "spark.broadcast.compress": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.sql.execution.arrow.pyspark.enabled": "true",
    "spark.sql.execution.arrow.maxRecordsPerBatch": "1000",
    "spark.sql.shuffle.partitions": "2",
}
ICEBERG_CATALOG = "lake"
# Only for workers that can import from the project's folder.
QUICK_WORKERS = {"spark.python.daemon.module": "tests.support.worker_daemon"}
# Compiling a query takes longer than running it on a few rows.
INTERPRETED = {
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.codegen.factoryMode": "NO_CODEGEN",
}
# The settings that Databricks documents for serverless, and one that every Connect client reads.
SERVERLESS_SETTINGS = {
    "spark.databricks.execution.timeout",
    "spark.sql.ansi.enabled",
    "spark.sql.files.maxPartitionBytes",
    "spark.sql.legacy.timeParserPolicy",
    "spark.sql.session.timeZone",
    "spark.sql.shuffle.partitions",
    "spark.sql.session.localRelationCacheThreshold",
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


def iceberg_settings(folder, address):
    catalog = f"spark.sql.catalog.{ICEBERG_CATALOG}"
    return {
        "spark.jars.packages": "org.apache.iceberg:iceberg-spark-runtime-3.5_2.12:1.10.2",
        catalog: "org.apache.iceberg.spark.SparkCatalog",
        f"{catalog}.type": "rest",
        f"{catalog}.uri": address,
        f"{catalog}.io-impl": "org.apache.iceberg.hadoop.HadoopFileIO",
        # Iceberg reads a table by its path through a catalog of this name, by default Hive's.
        "spark.sql.catalog.default_iceberg": "org.apache.iceberg.spark.SparkCatalog",
        "spark.sql.catalog.default_iceberg.type": "hadoop",
        "spark.sql.catalog.default_iceberg.warehouse": f"{folder}/by_path",
    }


def hide_settings_as_serverless_does(patch, conf_class, known=SERVERLESS_SETTINGS):
    """Raise when the library reads any setting but the known ones, even with a default."""
    get = conf_class.get

    def checked_get(conf, key, *arguments, **options):
        # PySpark and the tests themselves read other settings.
        caller = sys._getframe(1).f_globals["__name__"]
        if caller.startswith("spark_clustereval") and key not in known:
            raise AnalysisException(
                f"[CONFIG_NOT_AVAILABLE] Configuration {key} is not available. SQLSTATE: 42K0I"
            )
        return get(conf, key, *arguments, **options)

    patch.setattr(conf_class, "get", checked_get)


def refuse_as_serverless_does(patch):
    """Beyond what Spark Connect lacks, refuse what Databricks lists as serverless limitations."""
    from pyspark.sql.connect.catalog import Catalog
    from pyspark.sql.connect.conf import RuntimeConf
    from pyspark.sql.connect.dataframe import DataFrame
    from pyspark.sql.connect.session import SparkSession

    def refuse(*_, **__):
        raise AssertionError("Databricks serverless refuses this")

    refused = {
        DataFrame: "cache persist unpersist checkpoint localCheckpoint createGlobalTempView "
        "createOrReplaceGlobalTempView",
        Catalog: "cacheTable uncacheTable clearCache refreshTable refreshByPath",
        RuntimeConf: "set",
    }
    for kind, names in refused.items():
        for name in names.split():
            patch.setattr(kind, name, refuse)
    hide_settings_as_serverless_does(patch, RuntimeConf)
    sql = SparkSession.sql

    def checked_sql(session, query, *arguments, **options):
        words = query.upper().split()
        # The tests themselves change settings with SET.
        ours = sys._getframe(1).f_globals["__name__"].startswith("spark_clustereval")
        caches = words[0] in ("CACHE", "UNCACHE", "REFRESH", "CLEAR")
        if caches or "GLOBAL" in words[:4] or (ours and words[0] in ("SET", "RESET", "ADD")):
            refuse()
        return sql(session, query, *arguments, **options)

    patch.setattr(SparkSession, "sql", checked_sql)
