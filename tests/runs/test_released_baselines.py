"""Which runs of release 7cf22c2 serve as baselines, going by what it really stored."""

import shutil

import pytest
from pyspark.sql import functions as F

from spark_clustereval.runs.history.comparability import conflicts, settings_of
from spark_clustereval.runs.history.run_index import RunIndex
from spark_clustereval.runs.store.opening import destination_of
from tests.runs.test_migrations import RELEASED
from tests.support.jobs import fails, run


@pytest.fixture(scope="module")
def released(spark):
    records = RunIndex(destination_of(spark, str(RELEASED), None), F.lit(True)).runs()
    return {record.id: record.settings for record in records}


def today(then, **changes):
    """The settings of the same command now, in which the changed defaults are not given."""
    options = {key: value for key, value in then.items() if value != []}
    options["unclustered"] = {"singletons": "singletons"}.get(then["unclustered"])
    options["unlabelled"] = "error"
    return settings_of(then["job"], options | changes)


@pytest.mark.parametrize(
    ("run_id", "metric", "changes", "objection"),
    [
        ("plain", "bcubed_f1", {}, None),
        ("plain", "bcubed_f1", {"noise_label": []}, None),
        ("plain", "bcubed_f1", {"missing_label": ["NA"], "label_spelling": "exact"}, None),
        ("plain", "bcubed_f1", {"label_spelling": "merge"}, "labels that look alike"),
        ("plain", "bcubed_f1", {"noise_label": ["0"]}, "noise_label was"),
        ("noise", "bcubed_f1", {}, "it scored '-1' as a real cluster"),
        ("noise", "bcubed_f1", {"noise_label": ["-1"]}, "it scored '-1' as a real cluster"),
        ("noise", "bcubed_f1", {"noise_label": []}, None),
        ("noise", "n_rows", {}, None),
        ("named-noise", "bcubed_f1", {}, None),
        ("named-noise", "bcubed_f1", {"noise_label": None, "unclustered": None}, None),
        ("named-noise", "bcubed_f1", {"noise_label": []}, "noise_label was"),
        ("messy", "purity", {"label_spelling": "exact"}, "it scored 'NA' as a real class"),
        ("messy", "purity", {"missing_label": []}, "two spellings"),
        ("messy", "purity", {"missing_label": [], "label_spelling": "exact"}, None),
        ("messy", "silhouette", {}, None),
        ("messy", "dbcv", {}, "its DBCV was Euclidean"),
        ("pairs", "bcubed_f1", {"unlabelled": "singletons"}, None),
        ("pairs", "bcubed_f1", {"unlabelled": "drop"}, "unlabelled was 'singletons'"),
        ("pairs", "bcubed_f1", {"truth_where": "is_match"}, "every pair of the truth"),
        ("sample", "bcubed_f1", {}, None),
        ("two-tables", "split_rate", {}, None),
        ("two-tables", "split_rate", {"unclustered": "singletons"}, "unclustered was"),
        ("dropped", "split_rate", {}, "unclustered was 'drop'"),
        ("dropped", "split_rate", {"unclustered": "drop"}, None),
    ],
)
def test_a_run_serves_unless_a_changed_default_touched_it(
    spark, released, run_id, metric, changes, objection
):
    found = conflicts(metric, released[run_id], today(released[run_id], **changes))
    assert objection in "".join(found) if objection else found == []


@pytest.mark.parametrize(
    ("run_id", "metric", "found", "is_touched"),
    [
        ("sample", "bcubed_f1", {"cautions": ["likely drawn twice"]}, True),
        ("plain", "dbcv", {"cautions": ["are the only ones of their cluster"]}, True),
        ("plain", "rand", {"cautions": ["holds '-1', scored as a real class"]}, True),
        (
            "plain",
            "rand",
            {"cautions": ["holds '-1', scored as a real class"], "counts": {"n_classes": 2}},
            False,
        ),
        ("two-tables", "merge_rate", {"counts": {"n_compared": 10, "n_added": 11}}, True),
        ("named-noise", "recommended_k", {}, True),
    ],
)
def test_other_signs_in_a_stored_run(spark, released, run_id, metric, found, is_touched):
    then = released[run_id] | found
    assert bool(conflicts(metric, then, today(then))) == is_touched


def test_the_same_nightly_jobs_find_their_baselines(spark, tmp_path, capsys):
    output = shutil.copytree(RELEASED, tmp_path / "old")
    runs = spark.read.parquet(str(RELEASED / "runs"))
    # The release was run in the output's folder, and Spark's working folder cannot be changed.
    moved = runs.where("run_id = 'plain'").replace("rows.csv", str(output / "rows.csv"), "input")
    (folder,) = output.glob(f"runs/run_key={moved.first().run_key}")
    moved.drop("run_key").write.parquet(str(folder), mode="overwrite")
    options = {"input": output / "rows.csv", "output": output}

    run("evaluate", label_col="label", gates="purity drop <= 0", **options)
    assert "in run 'plain'" in capsys.readouterr().err
    two = {"baseline": output / "yesterday.csv", "id_col": "id", "dataset": "two-tables"}
    run("compare", gates="split_rate rise <= 0", tables="id_map", **options | two)
    assert "in run 'two-tables'" in capsys.readouterr().err

    options |= {"dataset": "noise", "label_col": "label", "cluster_col": "hdbscan"}
    options |= {"gates": "bcubed_f1 drop <= 1"}
    message = fails(capsys, "evaluate", 3, noise_label=-1, unclustered="singletons", **options)
    assert (
        "scored '-1' as a real cluster. To start a history with this run, give --new-b" in message
    )
    run("evaluate", noise_label="none", **options)
    assert "in run 'noise'" in capsys.readouterr().err
