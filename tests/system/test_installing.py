"""The built package, used from outside the checkout."""

import os
import subprocess
import sys
import sysconfig
import venv
import zipfile

import pandas as pd
import pytest

from tests.system.processes import CSV, PROJECT, finished, submit

FLAGS = ["--input=rows.csv", "--label-col=label", "--features-col=x", "--output=out"]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run([sys.executable, "scripts/package.py", folder], check=True)
    return folder


@pytest.fixture
def python(tmp_path):
    """A Python that has our dependencies, but not us."""
    venv.create(tmp_path / "env")
    (packages,) = (tmp_path / "env").glob("lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    (tmp_path / "rows.csv").write_text(CSV)
    path = tmp_path / "env" / "bin" / "python"
    assert subprocess.run([path, "-c", "import spark_clustereval"], cwd=tmp_path).returncode == 1
    return path


def assert_scored(folder):
    values = pd.read_parquet(folder / "out" / "metrics").set_index("metric").value
    assert (values["purity"], values["silhouette"]) == pytest.approx((0.75, 0.899749373))


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_installed_command(built, python, tmp_path, origin):
    package = next(built.glob("*.whl")) if origin == "wheel" else f"git+{PROJECT.as_uri()}"
    install = ["-m", "pip", "install", "-q", "--no-deps", "--ignore-installed", package]
    subprocess.run([python, *install], check=True, cwd=tmp_path)
    command = python.with_name("spark-clustereval")
    assert subprocess.check_output([command, "--version"]).startswith(b"spark-clustereval 0.")
    environment = {key: value for key, value in os.environ.items() if not key.startswith("PYSPARK")}
    subprocess.run([command, "evaluate", *FLAGS], check=True, cwd=tmp_path, env=environment)
    assert_scored(tmp_path)


def test_py_files_on_separate_executors(built, python, tmp_path):
    archive = built / "spark_clustereval.zip"
    assert "spark_clustereval/py.typed" in zipfile.ZipFile(archive).namelist()
    flags = ["--master", "local-cluster[2,1,1024]", "--py-files", archive]
    # The properties for large runs, but for what two small executors cannot give.
    flags += ["--properties-file", PROJECT / "conf" / "large-runs.properties"]
    flags += ["--conf", "spark.executor.cores=1", "--conf", "spark.executor.memory=1g"]
    job = PROJECT / "jobs" / "evaluate.py"
    finished(submit(job, *FLAGS, "--report=r.html", spark_flags=flags, python=python, cwd=tmp_path))
    assert_scored(tmp_path)
    assert "Where each class went" in (tmp_path / "r.html").read_text()


def test_the_extra_spark_takes_the_floors_of_pyspark_itself(built):
    with zipfile.ZipFile(next(built.glob("*.whl"))) as wheel:
        (name,) = (name for name in wheel.namelist() if name.endswith("/METADATA"))
        assert b'pyspark[sql]>=3.5; extra == "spark"' in wheel.read(name)
