"""Which rows a comparison covers, and the ids that it hands on."""

import re

import numpy as np
import pandas as pd
import pytest

import spark_clustereval as ce
from tests.support.jobs import fails, metric_values, run
from tests.support.oracles import assert_scores, labelled


def run_of(spark, clusters, first_id=0, name="prediction", kind="string"):
    return spark.createDataFrame(list(enumerate(clusters, first_id)), f"id int, {name} {kind}")


@pytest.mark.parametrize("options", [{}, {"noise_label": -1}])
def test_rows_that_became_noise_were_split_off(spark, options):
    old = np.arange(1000) // 10
    df = labelled(spark, np.where(np.arange(1000) < 100, old, -1), old)
    change = ce.compare(df, baseline_col="label", **options)
    expected = {"split_rate": 0.81, "merge_rate": 0, "n_compared": 1000, "n_split_only": 90}
    assert_scores(change.scores, expected | {"n_removed": 0, "noise_share": 0.9})
    back = ce.compare(df, baseline_col="prediction", cluster_col="label", **options).scores
    assert_scores(back, {"split_rate": 0, "merge_rate": 0.81, "n_added": 0})


def test_in_one_table_a_null_is_absent_and_noise_is_not(spark):
    rows = [(0, 0), (0, -1), (None, -1), (1, None), (1, 1), (-1, -1)]
    df = spark.createDataFrame(rows, "old int, prediction int")
    expected = {"n_compared": 4, "n_added": 1, "n_removed": 1, "n_in_neither": 0}
    assert_scores(ce.compare(df, baseline_col="old").scores, expected | {"split_rate": 0.25})


@pytest.mark.parametrize("flipped", [False, True])
def test_runs_that_share_few_rows_are_refused(spark, flipped):
    df = labelled(spark, list("AAUUU"), ["A", "A", None, None, None])
    names = ["prediction", "label"][:: -1 if flipped else 1]
    columns = dict(zip(("cluster_col", "baseline_col"), names, strict=True))
    with pytest.raises(ce.InputError, match="Only 2 of the 5 rows of 'prediction'") as error:
        ce.compare(df, **columns)
    overlap = float(re.search(r"min_overlap=([\d.]+)\.", str(error.value))[1])
    assert ce.compare(df, min_overlap=overlap, **columns).scores["n_compared"] == 2


@pytest.mark.runtime
@pytest.mark.slow
def test_two_tables(spark):
    old, new = run_of(spark, "aaaab"), run_of(spark, ["x", "x", None, "y", "y"], first_id=1)
    given = {"baseline": old, "id_col": "id"}
    with pytest.raises(ce.InputError, match="no cluster to 1 row"):
        ce.compare(new, **given)
    for policy, compared, split in (("singletons", 4, 1 / 3), ("drop", 3, 0)):
        scores = ce.compare(new, unclustered=policy, **given).scores
        assert_scores(scores, {"n_compared": compared, "split_rate": split, "n_added": 1})
    renamed = {"baseline": old.toDF("key", "before"), "baseline_id_col": "key", "id_col": "id"}
    change = ce.compare(new.dropna(), baseline_col="before", **renamed)
    assert_scores(change.scores, {"n_removed": 2, "n_added": 1})
    assert change.moved_items.columns == ["id", "prediction", "before"]
    with pytest.raises(ce.InputError, match="Only 1 of the 5 rows"):
        ce.compare(run_of(spark, "xxxxx", first_id=4), **given)
    with pytest.raises(ce.InputError, match="Give baseline_col"):
        ce.compare(new)


@pytest.mark.slow
def test_the_job_follows_the_same_rules(spark, tmp_path, capsys):
    (tmp_path / "old.csv").write_text("id,prediction\n1,a\n2,a\n3,b\n4,b\n5,b\n")
    (tmp_path / "new.csv").write_text("id,prediction\n1,a\n2,\n")
    given = {"input": tmp_path / "new.csv", "baseline": tmp_path / "old.csv", "id_col": "id"}
    given["output"] = tmp_path / "out"
    assert "no cluster to 1 row" in fails(capsys, "compare", **given)
    given["unclustered"] = "singletons"
    assert "--min-overlap 0.4" in fails(capsys, "compare", **given)
    run("compare", min_overlap=0.4, tables="id_map,moved_items", **given)
    assert_scores(metric_values(spark, tmp_path / "out"), {"split_rate": 0.5, "n_compared": 2})
    assert sorted(pd.read_parquet(tmp_path / "out" / "id_map").entity_id) == ["a", "b"]
    moved = pd.read_parquet(tmp_path / "out" / "moved_items")
    assert (list(moved.id), list(moved.baseline_cluster)) == (["2"], ["a"])


@pytest.mark.parametrize("kind", ["bigint", "string"])
@pytest.mark.slow
def test_entity_ids_never_join_two_clusters_nor_come_back(spark, kind):
    """Each night a new cluster has the very id that a kept one takes over, or one that retired."""
    nights = [[1, 1, 1, 1, 2], [7, 7, 7, 1, 7], [3, 3, 3, 3, 3], [7, 7, 7, 1, 2]]
    convert = int if kind == "bigint" else str
    published = list(map(convert, nights[0]))
    used = set(published)
    for night in nights[1:]:
        old, new = run_of(spark, published, kind=kind), run_of(spark, night, kind="int")
        rows = ce.compare(new, baseline=old, id_col="id").id_map.collect()
        entities = {row.cluster: row.entity_id for row in rows if row.status != "retired"}
        assert len(set(entities.values())) == len(set(night))
        assert all(r.entity_id == r.baseline_cluster for r in rows if r.status != "new")
        assert not used & {row.entity_id for row in rows if row.status == "new"}
        published = [entities[cluster] for cluster in night]
        used |= set(published)
    assert published[0] == convert(1)
