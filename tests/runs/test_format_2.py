"""What release b171072 stored opens whole, and serves the nights that follow."""

import shutil

import openpyxl
import pytest
from pyspark.sql import functions as F

import spark_clustereval as ce
from spark_clustereval.runs.history.changed_meanings import release_of
from spark_clustereval.runs.history.comparability import conflicts
from spark_clustereval.runs.history.run_index import RunIndex
from spark_clustereval.runs.store.opening import destination_of
from spark_clustereval.runs.store.tables import ddl_of
from tests.runs.test_migrations import FIXTURES, copy_into
from tests.support.jobs import fails, metric_values, run

RELEASED = FIXTURES / "format-2-b171072"


@pytest.fixture
def output(tmp_path):
    return shutil.copytree(RELEASED, tmp_path / "old")


def test_its_config_runs_against_its_baseline_and_its_tables_stay_whole(spark, output):
    def stored(table):
        return spark.read.parquet(str(output / table))

    tables = ("runs", "metrics", "per_class", "split_candidates", "similar_clusters")
    before = {table: stored(table).collect() for table in tables}
    assert ce.read_runs(spark, output=output).count() == len(before["metrics"])
    options = {"input": output / "rows.csv", "output": output}
    run("evaluate", config=output / "nightly.yaml", run_id="new", **options)

    for table, rows in before.items():
        assert rows, table
        assert ", ".join(map(" ".join, stored(table).dtypes)) == ddl_of(table)
        kept = stored(table).where("run_id != 'new'").select(*rows[0].asDict())
        assert sorted(map(str, kept.collect())) == sorted(map(str, rows))
    for table in ("split_candidates", "similar_clusters"):
        with_change = stored(table).where("silhouette_change IS NOT NULL")
        assert {row.run_id for row in with_change.collect()} == {"new"}
    drops = stored("gates").where("run_id = 'new' AND kind = 'drop'").collect()
    assert [(row.previous_run_id, row.judged) for row in drops] == [("plain", pytest.approx(0))] * 3


@pytest.fixture(scope="module")
def released(spark):
    records = RunIndex(destination_of(spark, str(RELEASED), None), F.lit(True)).runs()
    return {record.id: record.settings for record in records}


@pytest.mark.parametrize(
    ("run_id", "metric", "changes", "objection"),
    [
        ("plain", "normalized_mutual_info", {}, None),
        ("plain", "silhouette", {}, None),
        ("plain", "silhouette_chance", {}, "Gaussian or uniform rows"),
        ("plain", "purity", {"label_spelling": "merge"}, "labels that look alike"),
        ("plain", "silhouette", {"label_spelling": "merge"}, None),
        ("noise", "bcubed_f1", {}, None),
        ("noise", "purity", {}, None),
        ("noise", "v_measure", {}, "noise as singletons"),
        ("noise", "v_measure", {"unclustered": "one_cluster"}, "noise as singletons"),
        ("noise", "v_measure", {"unclustered": "singletons"}, None),
        ("groups", "silhouette_group_mean", {}, None),
        ("groups", "bcubed_f1_group_mean", {"group_spelling": "exact"}, None),
        ("groups", "bcubed_f1_group_mean", {"group_spelling": "merge"}, "groups that look alike"),
        ("given-up", "silhouette_group_mean", {}, "groups that gave up"),
        ("given-up", "silhouette", {}, "groups that gave up"),
        ("given-up", "bcubed_f1_group_mean", {}, None),
        ("given-up", "homogeneity_group_mean", {}, "noise as singletons"),
        ("compare", "bcubed_f1_change", {}, None),
        ("compare", "v_measure_change", {}, "noise as singletons"),
        ("drift", "population_stability", {}, None),
        ("drift", "n_drifted_clusters", {}, "in another way"),
        ("sweep", "recommended_k", {}, "by another rule"),
        ("sweep", "elbow_k", {}, None),
        ("thresholds", "bcubed_f1", {}, None),
    ],
)
def test_no_drop_is_measured_across_a_change_of_meaning(
    released, run_id, metric, changes, objection
):
    then = released[run_id]
    now = then | {"release": release_of(ce.__version__)} | changes
    for pair in ((then, now), (now, then)):
        found = conflicts(metric, *pair)
        assert objection in "".join(found) if objection else found == []
    assert conflicts(metric, then, then) == conflicts(metric, now, now) == []


@pytest.mark.parametrize(("path", "is_touched"), [("rows.CSV", False), ("rows.parquet", True)])
def test_gower_s_distance_changed_only_where_a_blank_was_a_category(released, path, is_touched):
    then = released["plain"] | {"distance": "gower", "input": path}
    now = then | {"release": release_of(ce.__version__)}
    assert bool(conflicts("silhouette", then, now)) == is_touched


def test_a_slice_with_noise_serves_only_where_gates_discount_nothing(released):
    then = released["noise"]
    now = then | {"release": release_of(ce.__version__)}
    assert "share of noise" in "".join(conflicts("bcubed_precision", then, now, sliced=True))
    assert conflicts("bcubed_precision", then, now | {"unclustered": "singletons"}, True) == []


def test_a_gate_across_a_change_of_meaning_names_the_way_out(spark, output, capsys):
    options = {"input": output / "rows.csv", "output": output, "dataset": "noise"}
    options |= {"label_col": "label", "cluster_col": "hdbscan", "gates": "v_measure drop <= 1"}
    message = fails(capsys, "evaluate", 3, **options)
    assert "it scored noise as singletons" in message
    assert "--new-baseline" in message


def test_its_registry_goes_on(spark, output):
    options = {"input": output / "rows.csv", "output": output, "id_col": "id"}
    run("assign_ids", dataset="ids", run_id="new", **options)
    values = metric_values(spark, output, "run_id = 'new'")
    assert (values["n_kept_ids"], values["n_new_ids"]) == (4, 0)


@pytest.mark.runtime
@pytest.mark.smoke
def test_its_registry_is_read_before_any_migration(spark, place):
    copy_into(place, RELEASED, ["ids"], ["runs", "metrics", "id_registry"])
    registry = ce.read_registry(spark, dataset="ids", **place.keywords)
    released = spark.read.parquet((RELEASED / "id_registry").as_uri())
    ids = [sorted(rows.select("record", "entity_id").collect()) for rows in (registry, released)]
    assert ids[0] == ids[1] != []


@pytest.mark.parametrize("name", ["pairs", "entities"])
def test_its_sheets_can_be_answered(spark, output, name):
    sheet = output / f"{name}.xlsx"
    book = openpyxl.load_workbook(sheet)
    for row in book.active.iter_rows(min_row=2):
        row[1].value = "yes"
    book.save(sheet)
    options = {"input": output / "rows.csv", "output": output, "id_col": "id"}
    run("review", answers=sheet, run_id="new", **options)
    assert metric_values(spark, output, "run_id = 'new'")["bcubed_precision"] == pytest.approx(1)
