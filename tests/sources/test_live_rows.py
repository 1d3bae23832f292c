"""A read gives the rows that a table has now, all of them and no others, or it fails."""

import shutil
import uuid
from contextlib import contextmanager

import pandas as pd
import pytest

import spark_clustereval as ce
from spark_clustereval.sources.reading import Reader
from spark_clustereval.sources.source import Source
from spark_clustereval.spark.staging import staging_at
from tests.support.oracles import partitions


def ids_of(spark, path=None, **settings):
    df = Reader(spark).read(Source(path and str(path), **settings), ids=["id"])
    return sorted(int(row.id) for row in df.collect())


def add_file(folder, ids):
    folder.mkdir(parents=True, exist_ok=True)
    pd.DataFrame({"id": ids}).to_parquet(folder / f"{uuid.uuid4().hex}.parquet")


@contextmanager
def skipping_bad_files(spark):
    keys = [f"spark.sql.files.ignore{kind}Files" for kind in ("Missing", "Corrupt")]
    for key in keys:
        spark.sql(f"SET {key}=true")
    try:
        yield
    finally:
        for key in keys:
            spark.sql(f"RESET {key}")


@pytest.mark.runtime
def test_staged_rows_fail_once_they_are_removed(spark, place):
    with skipping_bad_files(spark):
        staging = staging_at(spark, place.name)
        staged = staging.put(partitions(spark, "ab cd", "abc d"))
        assert len(staged.collect()) == 4
        staging.clean_up()
        with pytest.raises(Exception, match=r"(?i)not.?exist|not.?(be )?found|is missing"):
            staged.where("id IS NOT NULL").collect()


@pytest.mark.runtime
def test_a_damaged_file_is_never_skipped(spark, tmp_path):
    add_file(tmp_path, [1])
    (tmp_path / "z.parquet").write_text("cut short")
    with skipping_bad_files(spark), pytest.raises(Exception, match=r"z\.parquet"):
        ids_of(spark, tmp_path)


@pytest.mark.parametrize(
    ("format", "mark", "parts"),
    [
        ("Delta", "_delta_log/0.json", ["data/day=1", "data/day=1/*.parquet", "../*/data/day=*"]),
        ("Iceberg", "metadata/v1.metadata.json", ["data", "data/day=1"]),
        ("Hudi", ".hoodie/hoodie.properties", ["data/day=1", "*/*"]),
    ],
)
@pytest.mark.runtime
def test_files_inside_a_table_are_refused(spark, tmp_path, format, mark, parts):
    root = tmp_path / "my table"
    add_file(root / "data" / "day=1", [1])
    add_file(tmp_path / "plain" / "data" / "day=1", [2])
    (root / mark).parent.mkdir()
    (root / mark).write_text("{}")
    for part in parts:
        path = f"{root}/{part}".replace("my table/../", "")
        with pytest.raises(ce.InputError, match=f"{format} table at file:.*/my table\\. "):
            ids_of(spark, path)
    assert ids_of(spark, tmp_path / "plain" / "data") == [2]


def test_a_partition_is_read_through_its_table(spark, runtime, folder):
    if runtime not in ("delta", "iceberg"):
        pytest.skip("needs a table format")
    name = f"lake.s.t{uuid.uuid4().hex}" if runtime == "iceberg" else f"t{uuid.uuid4().hex}"
    rows = "SELECT id, id % 2 AS day FROM range"
    spark.sql(f"CREATE TABLE {name} USING {runtime} PARTITIONED BY (day) AS {rows}(4)")
    spark.sql(f"INSERT OVERWRITE {name} {rows}(4, 8)")
    details = spark.sql(f"DESCRIBE EXTENDED {name}").where("col_name = 'Location'")
    root = details.first()[1]
    partition = f"{root}/data/day=1" if runtime == "iceberg" else f"{root}/day=1"
    with pytest.raises(ce.InputError, match=r"Give --input \S+ without") as refusal:
        ids_of(spark, partition)
    named = str(refusal.value).partition("Give --input ")[2].split()[0]
    assert ids_of(spark, named, where="day = 1") == [5, 7]


def remembered_table(spark, location, definition="(id long) USING parquet"):
    name = f"t{uuid.uuid4().hex}"
    spark.sql(f"CREATE TABLE {name} {definition} LOCATION '{location}'")
    if "PARTITIONED" in definition:
        spark.sql(f"MSCK REPAIR TABLE {name}")
    spark.table(name).collect()
    return name


def in_any_session(spark, runtime, table):
    """The ids of a table that Connect cannot read afresh, by the remedy that it names."""
    if runtime != "connect":
        return ids_of(spark, table=table)
    with pytest.raises(ce.InputError, match="new session"):
        ids_of(spark, table=table)
    return ids_of(type(spark)(f"sc://{spark.client._builder.endpoint}"), table=table)


@pytest.mark.runtime
def test_files_that_another_process_added_to_a_table(spark, tmp_path):
    location = tmp_path / "the rows"
    location.mkdir()
    name = remembered_table(spark, location)
    for count in (1, 2):
        add_file(location, [count])
        assert ids_of(spark, table=name) == [1, 2][:count]
    shutil.rmtree(location)
    add_file(location, [3])
    assert ids_of(spark, table=name) == [3]


@pytest.mark.runtime
def test_files_that_another_process_added_to_partitions(spark, tmp_path):
    add_file(tmp_path / "day=007", [1])
    (tmp_path / "day=a%3Ab").mkdir()
    definition = "(id long, day string) USING parquet PARTITIONED BY (day)"
    name = remembered_table(spark, tmp_path, definition)
    for day, id in (("007", 2), ("a%3Ab", 3), ("unregistered", 4)):
        add_file(tmp_path / f"day={day}", [id])
    assert ids_of(spark, table=name) == [1, 2, 3]
    assert ids_of(spark, table=name, where="day = '007'") == [1, 2]


@pytest.mark.runtime
def test_files_that_another_process_added_behind_a_view(spark, runtime, tmp_path):
    add_file(tmp_path, [1])
    name = remembered_table(spark, tmp_path)
    spark.sql(f"CREATE VIEW {name}_inner AS SELECT * FROM {name}")
    spark.sql(f"CREATE VIEW {name}_outer AS SELECT id FROM {name}_inner AS `a.b`")
    assert ids_of(spark, table=f"{name}_outer") == [1]
    add_file(tmp_path, [2])
    assert in_any_session(spark, runtime, f"{name}_outer") == [1, 2]


def test_a_temporary_view_is_read_afresh_and_a_cached_one_stays_cached(spark, runtime, tmp_path):
    add_file(tmp_path, [1])
    spark.read.parquet(str(tmp_path)).createOrReplaceTempView("of_a_path")
    add_file(tmp_path, [2])
    assert ids_of(spark, table="of_a_path") == [1, 2]
    assert ids_of(spark, table=f"parquet.`{tmp_path}`") == [1, 2]
    if runtime != "connect":
        spark.sql("CACHE TABLE frozen AS SELECT * FROM of_a_path")
        add_file(tmp_path, [3])
        assert ids_of(spark, table="frozen") == [1, 2]
        spark.catalog.dropTempView("frozen")


@pytest.mark.runtime
def test_a_text_file_of_a_table_that_has_grown(spark, runtime, tmp_path):
    (tmp_path / "rows.csv").write_text("id\n1\n")
    name = remembered_table(spark, tmp_path, "(id long) USING csv OPTIONS (header true)")
    assert ids_of(spark, table=name) == [1]
    (tmp_path / "rows.csv").write_text("id\n1\n2\n3\n")
    assert in_any_session(spark, runtime, name) == [1, 2, 3]
