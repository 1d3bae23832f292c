"""One SparkSession for all tests. `--runtime` chooses its kind."""

import gc
import os
import sys
from pathlib import Path

import pytest
from pyspark.sql import SparkSession

import spark_clustereval as ce
from tests.support.cases import CRITERIA
from tests.support.oracles import partitions
from tests.support.overheads import FOR_A_LONG_SUITE, JAVA_OPTIONS, remember_java_names
from tests.support.places import Place
from tests.support.scans import Scans
from tests.support.servers import BUCKET, USER, hadoop_cluster, iceberg_catalog, s3_server
from tests.support.sessions import (
    INTERPRETED,
    QUICK_WORKERS,
    SETTINGS,
    cluster_settings,
    delta_settings,
    iceberg_settings,
    refuse_as_serverless_does,
)

os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
os.environ["PYSPARK_PYTHON"] = sys.executable
os.environ["JAVA_TOOL_OPTIONS"] = " ".join(JAVA_OPTIONS)
SUITES = ["quick", "thorough", "storage"]
RUNTIMES = ["local", "connect", "cluster", "delta", "iceberg", "s3", "hdfs"]


def pytest_addoption(parser):
    parser.addoption("--runtime", choices=RUNTIMES, default="local")
    parser.addoption("--suite", choices=SUITES, action="append", help="by default, all")
    parser.addoption("--codegen", action="store_true", help="compile queries, as users' Spark does")
    parser.addoption("--ansi", choices=["true", "false"], help="by default, Spark's own setting")


@pytest.fixture(scope="session")
def runtime(request):
    return request.config.getoption("--runtime")


@pytest.fixture(scope="session")
def platform(runtime, tmp_path_factory):
    """The settings with which any driver reaches the runtime's storage, whose servers it starts."""
    folder = tmp_path_factory.mktemp("platform")
    if runtime in ("s3", "hdfs"):
        with (s3_server if runtime == "s3" else hadoop_cluster)(folder) as settings:
            yield settings
    elif runtime == "iceberg":
        with iceberg_catalog(folder) as address:
            yield iceberg_settings(folder, address)
    else:
        yield delta_settings() if runtime == "delta" else {}


@pytest.fixture
def folder(runtime, tmp_path):
    """A new folder on the runtime's file system."""
    roots = {"s3": f"s3a://{BUCKET}", "hdfs": f"/user/{USER}"}
    return f"{roots[runtime]}/{tmp_path.name}" if runtime in roots else str(tmp_path)


@pytest.fixture
def place(request, spark, runtime, folder):
    return Place(spark, runtime, folder if request.param == "folder" else None)


def pytest_generate_tests(metafunc):
    chosen = [mark.args[0] for mark in metafunc.definition.iter_markers("parametrize")]
    if "place" in metafunc.fixturenames and "place" not in chosen:
        only = {"iceberg": ["catalog"], "s3": ["folder"], "hdfs": ["folder"]}
        kinds = only.get(metafunc.config.getoption("--runtime"), ["folder", "catalog"])
        metafunc.parametrize("place", kinds, indirect=True)


@pytest.fixture(scope="session")
def spark(request, runtime, platform, tmp_path_factory):
    # Spark would otherwise compose every line of its INFO log, and only then drop it.
    settings = SETTINGS | platform | {"spark.log.level": "WARN"}
    settings["spark.sql.warehouse.dir"] = str(tmp_path_factory.mktemp("warehouse"))
    if {"thorough", "storage"}.intersection(request.config.getoption("--suite") or []):
        settings["spark.driver.extraJavaOptions"] += " " + " ".join(FOR_A_LONG_SUITE)
    if request.config.getoption("--ansi"):
        settings["spark.sql.ansi.enabled"] = request.config.getoption("--ansi")
    if runtime == "connect":
        builder = SparkSession.builder.remote("local[2]")
        # Its workers start in a folder of the session's own, and must find their daemon's module.
        os.environ["PYTHONPATH"] = str(request.config.rootpath)
        settings |= INTERPRETED | {"spark.connect.grpc.binding.address": "127.0.0.1"}
    elif runtime == "cluster":
        builder = SparkSession.builder.master("local-cluster[2,1,1024]")
        settings |= cluster_settings(tmp_path_factory.mktemp("executors"))
    else:
        builder = SparkSession.builder.master("local[2]")
        compiled = runtime == "delta" or request.config.getoption("--codegen")
        settings |= {} if compiled else INTERPRETED
    if runtime != "cluster" and Path.cwd() == request.config.rootpath:
        settings |= QUICK_WORKERS
    session = builder.config(map=settings).getOrCreate()
    with pytest.MonkeyPatch.context() as patch:
        remember_java_names(patch)
        if runtime == "connect":
            refuse_as_serverless_does(patch)
        yield session
    session.stop()
    if runtime == "connect":
        # A client that is still open at exit would retry the stopped server for ten minutes.
        for client in (each for each in gc.get_objects() if type(each) is type(session.client)):
            client.close()


@pytest.fixture
def large_table_paths(monkeypatch):
    """Treat tables of over 100 rows as too large for the driver."""
    monkeypatch.setattr("spark_clustereval.features.table.sample_capacity", lambda *_: 100)


@pytest.fixture
def scans(tmp_path):
    return Scans(tmp_path / "scans")


@pytest.fixture(scope="session")
def criteria_scores(spark):
    return {
        name: [ce.evaluate(partitions(spark, classes, c), label_col="label") for c in clusterings]
        for name, (classes, *clusterings) in CRITERIA.items()
    }


@pytest.fixture
def compiled(spark):
    """Compile this test's queries, which pays off on hundreds of thousands of rows."""
    before = {key: spark.conf.get(key) for key in INTERPRETED}
    for key in INTERPRETED:
        spark.sql(f"RESET {key}")
    yield
    for key, value in before.items():
        spark.sql(f"SET {key}={value}")


def suite_of(item):
    folder = item.path.parent.name
    if folder in ("cli", "runs", "sources"):
        return "storage"
    return "thorough" if folder == "inputs" or item.get_closest_marker("slow") else "quick"


def pytest_collection_modifyitems(config, items):
    if suites := config.getoption("--suite"):
        items[:] = [item for item in items if suite_of(item) in suites]
    runtime = config.getoption("--runtime")
    # The tests without a `folder` write to the local disk, whatever the runtime.
    if runtime in ("iceberg", "s3", "hdfs"):
        items[:] = [item for item in items if "folder" in item.fixturenames]


def pytest_collection_finish():
    # All that was imported stays until the end, so the garbage collector need not walk it again.
    gc.freeze()
