"""What is particular to Delta, to Iceberg, to S3, and to HDFS and YARN."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

import spark_clustereval as ce
from spark_clustereval.runs.store.in_schema import location_of
from spark_clustereval.sources import snapshots
from spark_clustereval.sources.reading import Reader
from spark_clustereval.sources.source import Source
from tests.support.jobs import fails, metric_values, run
from tests.support.oracles import partitions
from tests.support.places import Place
from tests.support.servers import JARS, USER
from tests.support.sessions import hide_settings_as_serverless_does
from tests.system.processes import PROJECT, finished, submit

pytestmark = pytest.mark.runtime


def on(name):
    return pytest.mark.skipif(f"config.getoption('--runtime') != {name!r}", reason=f"needs {name}")


@on("iceberg")
@pytest.mark.smoke
def test_a_rest_catalog_that_neither_purges_nor_stages(spark, folder, capsys):
    place = Place(spark, "iceberg")
    options = place.output | place.source("rows", partitions(spark, "ab cd", "abc d"))
    options |= {"label_col": "label", "tables": "per_class", "run_id": "a"}
    assert "format iceberg" in fails(capsys, "evaluate", output_format="parquet", **options)
    run("evaluate", **options)
    run("evaluate", **options)
    assert place.finished("per_class", "a").count() == 2
    assert place.destination().staging_names() == set()
    with pytest.raises(Exception, match="Stage-create is not supported"):
        spark.range(1).write.saveAsTable(f"{place.name}.from_a_query")
    with pytest.raises(Exception, match="GC is disabled"):
        spark.sql(f"DROP TABLE {options['input_table']} PURGE")
    rows = location_of(spark, options["input_table"])
    assert "Give its name there as --input-table" in fails(
        capsys, "evaluate", input=rows, output=folder
    )
    assert "need a catalog" in fails(
        capsys,
        "evaluate",
        input_table=options["input_table"],
        output=folder,
        output_format="iceberg",
    )


def in_a_hadoop_catalog(spark):
    place = Place(spark, "iceberg")
    place.name = place.output["output_schema"] = place.name.replace("lake", "default_iceberg")
    spark.sql(f"CREATE SCHEMA {place.name}")
    return place


@on("iceberg")
@pytest.mark.smoke
def test_a_branch_is_read_at_its_own_snapshot(spark, folder):
    place = in_a_hadoop_catalog(spark)
    table = place.source("rows", partitions(spark, "ab cd", "abc d"))["input_table"]
    java = spark._jvm.org.apache.iceberg.spark.Spark3Util.loadIcebergTable(
        spark._jsparkSession, table
    )
    java.manageSnapshots().createBranch("audit").commit()
    spark.sql(f"INSERT INTO {table}.branch_audit SELECT * FROM {table}")

    def seen(path=None, name=table):
        """How many rows the source has, once its branch has grown again."""
        reader = Reader(spark)
        df = reader.read(Source(path, None if path else name))
        spark.sql(f"INSERT INTO {table}.branch_audit SELECT * FROM {table} LIMIT 1")
        assert reader.versions
        return df.count()

    assert seen(name=f"{table}.branch_audit") == 8
    assert seen(f"{location_of(spark, table)}#branch_audit") == 9
    spark.sql(f"ALTER TABLE {table} SET TBLPROPERTIES ('write.wap.enabled' = 'true')")
    spark.conf.set("spark.wap.branch", "audit")
    try:
        reader = Reader(spark)
        df = reader.read(Source(None, table))
        spark.sql(f"INSERT INTO {table} SELECT * FROM {table} LIMIT 1")
        assert (df.count(), list(reader.versions)) == (10, ["input"])
    finally:
        spark.conf.unset("spark.wap.branch")
    assert seen() == 4


@on("iceberg")
@pytest.mark.smoke
def test_commits_that_icebergs_cache_has_missed_are_read(spark, folder, monkeypatch):
    # Two catalogs over one folder stand for two drivers. Both keep Iceberg's default cache.
    for catalog in ("reading", "writing"):
        key = f"spark.sql.catalog.{catalog}"
        spark.conf.set(key, "org.apache.iceberg.spark.SparkCatalog")
        spark.conf.set(f"{key}.type", "hadoop")
        spark.conf.set(f"{key}.warehouse", folder)
    spark.sql("CREATE TABLE writing.s.t USING iceberg AS SELECT 1 AS id")
    spark.sql("CREATE TEMPORARY VIEW of_iceberg AS SELECT * FROM reading.s.t")
    written = spark._jvm.org.apache.iceberg.spark.Spark3Util.loadIcebergTable(
        spark._jsparkSession, "writing.s.t"
    )

    def commit_unseen():
        cached_rows = spark.table("reading.s.t").count()
        spark.sql("INSERT INTO writing.s.t VALUES (1)")
        assert spark.table("reading.s.t").count() == cached_rows

    def rows_of(table, version=None):
        return Reader(spark).read(Source(None, table, version=version)).count()

    commit_unseen()
    assert rows_of("reading.s.t") == 2
    commit_unseen()
    assert rows_of("reading.s.t", version="2999-01-01") == 3
    commit_unseen()
    written.manageSnapshots().createBranch("audit").commit()
    assert rows_of("reading.s.t.branch_audit") == 4
    commit_unseen()
    assert rows_of("of_iceberg") == 5
    commit_unseen()
    monkeypatch.setattr("spark_clustereval.sources.fresh_tables.is_connect", lambda _: True)
    assert rows_of("reading.s.t") == 6


@on("iceberg")
def test_a_catalog_that_purges_keeps_no_staged_file(spark, folder):
    place = in_a_hadoop_catalog(spark)
    source = place.source("rows", partitions(spark, "ab", "ab"))
    staging = place.destination().staging("a")
    staging.put(spark.range(3))
    schema = Path(location_of(spark, source["input_table"])).parent
    assert list(schema.glob("clustereval*/**/*.parquet"))
    staging.clean_up()
    assert list(schema.glob("clustereval*/**/*.parquet")) == []


@on("delta")
@pytest.mark.smoke
def test_a_delta_table_that_is_older_than_its_retention_or_has_a_relative_path(
    spark, folder, monkeypatch
):
    partitions(spark, "ab cd", "abc d").write.save(f"{folder}/rows", "delta")
    reader = Reader(spark)
    assert reader.read(Source(os.path.relpath(f"{folder}/rows"))).count() == 4
    assert reader.versions == {"input": "0"}
    for _ in range(2):
        partitions(spark, "ab cd", "abc d").write.save(f"{folder}/old", "delta", "overwrite")
    for file in Path(folder, "old", "_delta_log").iterdir():
        os.utime(file, (time.time() - 30 * 86400,) * 2)
    shutil.copytree(f"{folder}/old", f"{folder}/unseen")
    assert reader.read(Source(f"{folder}/unseen")).count() == 4
    # Some releases of Delta refuse even the current version, as this one does the one before.
    as_of = snapshots._as_of
    monkeypatch.setattr(snapshots, "_as_of", lambda *given: as_of(*given[:3], "0"))
    assert snapshots.read_snapshot(spark, Source(f"{folder}/unseen"), "delta").version is None
    run("evaluate", input=f"{folder}/unseen", label_col="label", output=f"{folder}/out")
    assert metric_values(spark, f"{folder}/out")["purity"] == 0.75


@on("iceberg")
def test_an_iceberg_table_by_its_path_and_with_a_renamed_column(spark, folder):
    source = in_a_hadoop_catalog(spark).source("rows", partitions(spark, "ab cd", "abc d"))
    path = location_of(spark, source["input_table"])
    run("evaluate", input=path, label_col="label", output=f"{folder}/a")
    assert '"input_version": "' in spark.read.parquet(f"{folder}/a/runs").first().options
    spark.sql(f"ALTER TABLE {source['input_table']} RENAME COLUMN label TO category")
    run("evaluate", label_col="category", output=f"{folder}/b", **source)
    assert [metric_values(spark, f"{folder}/{name}")["purity"] for name in "ab"] == [0.75, 0.75]


@pytest.mark.smoke
def test_versions_are_read_where_settings_are_hidden(spark, runtime, folder, monkeypatch):
    if runtime not in ("delta", "iceberg"):
        pytest.skip("needs a table format")
    place = Place(spark, runtime)
    source = place.source("rows", partitions(spark, "ab cd", "abc d"))
    hide_settings_as_serverless_does(monkeypatch, type(spark.conf))
    reader = Reader(spark)
    pinned = reader.read(Source(None, source["input_table"]))
    version = reader.versions["input"]
    place.source("rows", partitions(spark, "ab cd", "abc d"), "append")
    assert pinned.count() == 4
    output = {"output": f"{folder}/out", "output_format": "parquet"}
    run("evaluate", input_version=version, label_col="label", **source, **output)
    assert metric_values(spark, f"{folder}/out")["n_rows"] == 4


@on("s3")
@pytest.mark.smoke
def test_csv_on_s3_and_the_refusal_of_delta(spark, folder, capsys):
    partitions(spark, "ab cd", "abc d").write.csv(f"{folder}/rows", header=True)
    run("evaluate", input=f"{folder}/rows", label_col="label", output=f"{folder}/out")
    assert metric_values(spark, f"{folder}/out")["purity"] == 0.75
    delta = {"input": f"{folder}/rows", "output": f"{folder}/delta", "output_format": "delta"}
    assert "--single-writer" in fails(capsys, "evaluate", **delta)


@on("hdfs")
@pytest.mark.smoke
def test_a_single_file_and_relative_paths_on_hdfs(spark, folder, capsys):
    partitions(spark, "ab cd", "abc d").coalesce(1).write.parquet(f"{folder}/rows")
    (file,) = spark.read.parquet(f"{folder}/rows").inputFiles()
    relative = folder.removeprefix(f"/user/{USER}/")
    run("evaluate", input=file, label_col="label", output=f"{relative}/out")
    assert metric_values(spark, f"{folder}/out")["purity"] == 0.75
    inside = {"input": f"hdfs://{folder}/rows", "output": f"{relative}/rows/out"}
    assert "would write into" in fails(capsys, "evaluate", **inside)
    assert "Permission denied" in fails(capsys, "evaluate", input=file, output="/not-ours")


@on("hdfs")
def test_the_command_of_the_docs_on_yarn(spark, folder, tmp_path):
    rows = partitions(spark, "ab cd", "abc d").selectExpr("*", "ascii(id) AS x")
    rows.write.parquet(f"{folder}/rows")
    (tmp_path / "nightly.yaml").write_text(
        f"input: {folder}/rows\noutput: {folder}/out\nlabel_col: label\nfeatures_col: x\n"
        "gates: purity >= 0.9\n"
    )
    subprocess.run([sys.executable, "scripts/package.py", tmp_path / "dist"], check=True)
    (tmp_path / "jobs").symlink_to(PROJECT / "jobs")
    docs = Path("docs/reference/deploying.md").read_text()
    command = re.search(r"## YARN.*?```sh\nspark-submit (.*?)```", docs, re.DOTALL)[1]
    # What a site's own defaults would say.
    site = {"spark.yarn.jars": f"local:{JARS}/*", "spark.executor.instances": "1"}
    site["spark.pyspark.python"] = sys.executable
    for role in ("yarn.appMasterEnv", "executorEnv"):
        site[f"spark.{role}.SPARK_LOCAL_IP"] = "127.0.0.1"
    job = submit(*shlex.split(command.replace("\\\n", " ")), platform=site, cwd=tmp_path)
    # spark-submit exits with 1, and only prints the job's own code.
    assert "User application exited with status 3" in finished(job, code=1)
    stored = ce.read_runs(spark, output=f"{folder}/out").where("metric = 'silhouette'").collect()
    assert [(row.run_id, row.status) for row in stored] == [("2026-05-01", "failed_gates")]
    assert spark.read.parquet(f"{folder}/out/report").count() == 1
