"""Outputs of earlier releases open whole, and take new runs."""

import shutil
import zlib
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import spark_clustereval as ce
from spark_clustereval.runs.store import tables
from spark_clustereval.runs.store.keys import prefix_of
from spark_clustereval.runs.store.tables import ddl_of, known_ddls
from tests.support.jobs import run
from tests.support.oracles import partitions

FIXTURES = Path(__file__).parents[1] / "fixtures"
RELEASED = FIXTURES / "format-1-7cf22c2"
MID_SWAP = FIXTURES / "format-2-b171072-mid-swap"


def test_tables_of_format_version_1_open_whole_and_take_new_runs(spark, tmp_path):
    shutil.copytree(FIXTURES / "format-1", tmp_path / "old")
    options = {"config": tmp_path / "old" / "config.yaml", "input": tmp_path / "old" / "rows.csv"}

    def stored(table):
        return spark.read.parquet(str(tmp_path / "old" / table))

    tables = [path.name for path in (tmp_path / "old").iterdir() if path.is_dir()]
    assert len(tables) == 15
    before = {table: stored(table).collect() for table in tables}
    for table, rows in before.items():
        assert rows, table
        assert ", ".join(map(" ".join, stored(table).dtypes)) == known_ddls(table)[0]
    run("evaluate", output=tmp_path / "old", run_id="new", tables="per_class", **options)
    for table, rows in before.items():
        kept = stored(table).where("run_id != 'new'")
        assert ", ".join(map(" ".join, kept.dtypes)) == ddl_of(table)
        assert sorted(map(str, kept.drop("group_id").collect())) == sorted(map(str, rows))
    (drop,) = stored("gates").where("run_id = 'new'").collect()
    assert (drop.previous_run_id, drop.judged) == ("evaluate", pytest.approx(0))
    run("evaluate", output=tmp_path / "old", run_id="evaluate", reference_run="new", **options)
    assert stored("runs").count() == len(before["runs"]) + 1
    assert stored("gates").where("run_id = 'evaluate'").first().previous_run_id == "new"
    assert stored("splits").count() == len(before["splits"])


def copy_into(place, released=RELEASED, run_ids=("two-tables", "staged"), only_tables=None):
    """Lay some released runs, and the swap that was left staged, out as that release would."""
    spark = place.spark
    prefixes = [prefix_of(run_id) for run_id in run_ids]
    for folder in {path.parent for path in released.glob("*/run_key=*")}:
        if only_tables and folder.name not in only_tables:
            continue
        rows = spark.read.parquet(folder.as_uri())
        rows = rows.where(rows.run_key.substr(1, 17).isin(prefixes))
        if place.in_catalog:
            place.save(folder.name, rows, partitions=["run_key"])
        else:
            writer = rows.write.format(place.format).partitionBy("run_key")
            writer.save(f"{place.name}/{folder.name}")
    for folder in released.glob("_clustereval_run_*/*"):
        staging = place.destination().staging(folder.parent.name.rpartition("_")[2])
        staging.put_named(spark.read.parquet(folder.as_uri()), folder.name)


@pytest.mark.runtime
def test_a_run_that_format_2_left_in_its_swap_is_the_next_baseline(spark, place):
    copy_into(place, MID_SWAP, ("monday", "tuesday"))
    assert place.finished("metrics", "tuesday").isEmpty()
    rows = spark.read.csv((MID_SWAP / "rows.csv").as_uri(), header=True)
    ev = ce.Evaluation(rows, label_col="label")
    written = ce.write_run(spark, ev, dataset="d", gates="n_rows rise <= 100", **place.keywords)
    (verdict,) = written.verdicts
    assert (verdict.previous_run_id, verdict.previous_value) == ("tuesday", 24)
    for run_id, size in (("monday", 96), ("tuesday", 24)):
        assert place.finished("per_class", run_id).selectExpr("sum(size)").first()[0] == size
        (row,) = place.finished("runs", run_id).collect()
        assert row.format_version == 2
    assert place.leftovers() == set()


@pytest.mark.runtime
@pytest.mark.slow
def test_a_migration_that_is_cut_short_loses_no_run(spark, place, monkeypatch, capsys):
    copy_into(place)
    before = sorted(map(tuple, place.finished("id_map", "two-tables").collect()), key=str)
    assert ce.read_runs(spark, **place.keywords).select("run_id").distinct().collect() == [
        ("two-tables",)
    ]
    run("history", **place.output)
    assert "two-tables" in capsys.readouterr().out
    assert "entity_id" not in place.read("id_map").columns

    options = place.options | place.source("rows", partitions(spark, "ab cd", "abc d"))
    options |= {"baseline_col": "label", "tables": "id_map", "run_id": "new"}
    kind = type(place.destination())
    add_column = kind.add_column

    def die(*_):
        raise KeyboardInterrupt

    for step in (die, lambda *arguments: die(add_column(*arguments))):
        monkeypatch.setattr(kind, "add_column", step)
        with pytest.raises(KeyboardInterrupt):
            run("compare", **options)
    monkeypatch.undo()
    run("compare", **options)
    assert "Run 'staged', which an earlier release left half stored" in capsys.readouterr().err

    assert ", ".join(map(" ".join, place.read("id_map").dtypes)) == ddl_of("id_map")
    kept = place.finished("id_map", "two-tables")
    assert kept.where("entity_id IS NOT NULL").isEmpty()
    assert sorted(map(tuple, kept.drop("entity_id", "group_id").collect()), key=str) == before
    assert all(place.finished("id_map", each).count() > 1 for each in ("new", "staged"))
    sizes = (
        ce.read_runs(spark, **place.keywords).where("metric = 'n_rows'").select("run_id", "value")
    )
    assert sorted(sizes.collect()) == [("new", 4), ("staged", 10), ("two-tables", 14)]
    assert place.leftovers() == set()


def test_reading_a_released_output_writes_nothing(spark, tmp_path):
    output = shutil.copytree(RELEASED, tmp_path / "old")
    files = sorted(output.rglob("*"))
    found = ce.read_runs(spark, output=output)
    assert found.select("run_id").distinct().count() == 8
    assert found.where("as_of != created_at").isEmpty()
    run("history", output=output, dataset="noise")
    assert sorted(output.rglob("*")) == files


@pytest.mark.parametrize(
    ("version", "table"),
    sorted(
        {(int(p.parts[-3].split("-")[1]), p.parent.name) for p in FIXTURES.glob("*/*/run_key=*")}
    ),
)
def test_a_table_differs_from_the_released_one_only_by_its_migrations(version, table):
    """A changed schema without a new format, or a new format without its step, fails here."""
    file = next(FIXTURES.glob(f"format-{version}*/{table}/*/*.parquet"))
    kinds = {"int32": "int", "int64": "bigint", "bool": "boolean", "timestamp[ns]": "timestamp"}
    released = [
        f"{f.name} {kinds.get(str(f.type), f.type)}" for f in pq.read_schema(file).remove(0)
    ]
    later = [each for each in tables.ADDED_COLUMNS if each.format_version > version]
    added = [each.name for each in later if each.table == table]
    now = [f"{n} {kind}" for n, kind in tables.columns_of(table).items() if n not in added]
    assert now == released
    formats = {each.format_version for each in tables.ADDED_COLUMNS}
    assert formats == set(range(2, tables.FORMAT_VERSION + 1))


def test_a_new_metric_does_not_change_the_table_per_group_unnoticed():
    """Its columns follow from the registry. One more needs a new format and a migration."""
    assert zlib.crc32(tables.ddl_of("per_group").encode()) == 1805006217
