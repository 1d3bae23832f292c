"""Components and curves of graphs that are too large for a task, here one of a few items."""

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from pyspark.sql import functions as F

import spark_clustereval as ce
from spark_clustereval.pairs import contraction, tasks
from tests.support.graphs import clusters_at, mean_bcubed, random_pairs
from tests.support.oracles import assert_scores
from tests.support.plans import digits_of_estimate

ITEMS = 60


def graph(shape):
    ids, rng = np.arange(ITEMS), np.random.default_rng(0)
    if shape == "random":
        return random_pairs(1, ITEMS, 70)[1]
    left, right = {
        "chain": (ids[:-1], ids[1:]),
        "stars": (ids // 20 * 20, ids),
        "cliques": np.nonzero(np.triu(ids[:, None] // 10 == ids // 10)),
    }[shape.split()[0]]
    scores = {"tied": np.full(len(left), 0.5), "sorted": np.linspace(0.1, 0.9, len(left))}
    usual = rng.integers(1, 10, len(left)) / 10
    return pd.DataFrame(
        {"id_l": left, "id_r": right, "score": scores.get(shape.split()[-1], usual)}
    )


SHAPES = [
    "random",
    *(
        pytest.param(s, marks=pytest.mark.slow)
        for s in ("chain tied", "chain sorted", "stars", "cliques")
    ),
]


@pytest.fixture(scope="module")
def df(spark):
    return spark.range(ITEMS).selectExpr("id", "id div 4 AS label", "id div 10 AS block")


@pytest.fixture
def given(spark, runtime, tmp_path):
    """Serverless has no checkpoints, so there the rounds need a place."""
    staging = {"staging": tmp_path} if runtime == "connect" else {}
    return lambda pairs: {"pairs": spark.createDataFrame(pairs), "id_col": "id", **staging}


def staged_tables(folder):
    """Spark Connect can empty a folder, but not remove it."""
    return {each.parent for each in folder.rglob("*.parquet") if pq.read_metadata(each).num_rows}


def assert_components(found, pairs, threshold):
    rows = found.orderBy("id").toPandas()
    expected = rows.id.groupby(clusters_at(ITEMS, pairs, threshold)).transform("min")
    assert list(rows.prediction) == list(expected)


@pytest.mark.runtime
@pytest.mark.parametrize("shape", SHAPES)
def test_components_in_rounds(df, given, shape, monkeypatch, capsys):
    monkeypatch.setattr(tasks, "FOR_COMPONENTS", tasks.Capacity(8, 8))
    pairs = graph(shape)
    assert_components(ce.clusters_from_pairs(df, threshold=0.2, **given(pairs)), pairs, 0.2)
    assert "Linking, round 1" in capsys.readouterr().err


@pytest.mark.runtime
@pytest.mark.slow
def test_sparks_estimate_of_the_links_does_not_grow_with_the_rounds(df, given, monkeypatch):
    monkeypatch.setattr(tasks, "FOR_COMPONENTS", tasks.Capacity(4, 4))
    renamed = contraction.renamed
    digits = []

    def watched(links, names):
        digits.append(digits_of_estimate(links))
        return renamed(links, names)

    monkeypatch.setattr(contraction, "renamed", watched)
    pairs = graph("chain tied")
    assert_components(ce.clusters_from_pairs(df, threshold=0, **given(pairs)), pairs, 0)
    assert len(digits) >= 4
    # An unknown size is the largest long, which has 19 digits.
    assert max(digits) <= 19


@pytest.mark.slow
def test_more_pairs_than_a_task_takes_are_checked_elsewhere(df, given, monkeypatch):
    monkeypatch.setattr(tasks, "FOR_MERGES", tasks.Capacity(ITEMS, 30))
    in_one_task = tasks.in_one_task
    sent = []

    def watched(items, links):
        sent.append(links.count())
        return in_one_task(items, links)

    monkeypatch.setattr(tasks, "in_one_task", watched)
    pairs = graph("chain sorted")
    options = {"label_col": "label", "thresholds": [0.7]}
    assert_curve(ce.threshold_curve(df, **options, **given(pairs)), pairs, ITEMS)
    assert sent == [(pairs.score >= 0.7).sum()]
    pairs.loc[0, "id_l"] = 777
    with pytest.raises(ce.InputError, match="777"):
        ce.threshold_curve(df, **options, **given(pairs))


@pytest.mark.runtime
@pytest.mark.slow
def test_struct_ids_in_rounds_leave_one_table_in_staging(spark, df, monkeypatch, tmp_path):
    monkeypatch.setattr(tasks, "FOR_COMPONENTS", tasks.Capacity(15, 15))
    pairs = graph("random")

    def parts(name, end=""):
        return f"concat('s', {name} div 10) AS source{end}", f"{name} % 10 AS n{end}"

    found = ce.clusters_from_pairs(
        df.selectExpr("id", *parts("id")),
        pairs=spark.createDataFrame(pairs).selectExpr(
            "score", *parts("id_l", "_l"), *parts("id_r", "_r")
        ),
        id_col=["source", "n"],
        left_col=["source_l", "n_l"],
        right_col=["source_r", "n_r"],
        threshold=0.3,
        staging=tmp_path,
    )
    number = F.expr("10 * int(substring(prediction.source, 2)) + prediction.n")
    assert_components(found.withColumn("prediction", number), pairs, 0.3)
    assert len(staged_tables(tmp_path)) == 1


def assert_curve(curve, pairs, most):
    for threshold, scores in curve.scores.items():
        clusters = clusters_at(ITEMS, pairs, threshold)
        sizes = np.bincount(clusters)
        precision, recall = mean_bcubed(clusters, np.arange(ITEMS) // 4)
        whole = {
            "bcubed_precision": precision,
            "bcubed_recall": recall,
            "largest_cluster_size": sizes.max(),
        }
        expected = whole if sizes.max() <= most else dict.fromkeys(whole, np.nan)
        assert_scores(scores, expected | {"n_clusters": len(sizes)})


@pytest.mark.runtime
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.slow
def test_the_curve_is_whole_down_to_where_a_cluster_outgrows_a_task(
    df, given, shape, monkeypatch, tmp_path
):
    monkeypatch.setattr(tasks, "FOR_COMPONENTS", tasks.Capacity(40, 150))
    monkeypatch.setattr(tasks, "FOR_MERGES", tasks.Capacity(16, 100))
    pairs = graph(shape)
    curve = ce.threshold_curve(df, label_col="label", higher_is_closer=True, **given(pairs))
    assert_curve(curve, pairs, 16)
    is_cut = shape != "cliques"
    assert any("more than the 16 items" in note for note in curve.notes) == is_cut
    assert (curve.best() is None) == (shape == "chain tied")
    assert not staged_tables(tmp_path)


@pytest.mark.slow
def test_given_thresholds_on_both_sides_of_the_giant(df, given, monkeypatch):
    monkeypatch.setattr(tasks, "FOR_MERGES", tasks.Capacity(16, 100))
    pairs = graph("chain sorted")
    curve = ce.threshold_curve(df, label_col="label", thresholds=[0, 0.5, 0.8, 1], **given(pairs))
    assert_curve(curve, pairs, 16)
    assert "Scores by threshold" in ce.report(curve)


@pytest.mark.parametrize("shape", ["cliques", "random"])
@pytest.mark.slow
def test_groups_save_the_rounds_unless_a_link_leaves_them(df, given, shape, monkeypatch, capsys):
    for name in ("FOR_COMPONENTS", "FOR_MERGES"):
        monkeypatch.setattr(tasks, name, tasks.Capacity(40, 50))
    pairs, options = graph(shape), {"component_col": "block"}
    assert_components(ce.clusters_from_pairs(df, threshold=0, **options, **given(pairs)), pairs, 0)
    assert ("Linking, round" in capsys.readouterr().err) == (shape == "random")
    curve = ce.threshold_curve(df, label_col="label", thresholds=[0.5], **options, **given(pairs))
    assert_curve(curve, pairs, 40)


@pytest.mark.runtime
def test_without_checkpoints_the_rounds_ask_for_staging(spark, df, monkeypatch):
    monkeypatch.setattr(tasks, "FOR_COMPONENTS", tasks.Capacity(8, 8))
    monkeypatch.setattr(type(df), "localCheckpoint", None, raising=False)
    with pytest.raises(ce.InputError, match="Give staging"):
        ce.clusters_from_pairs(
            df, pairs=spark.createDataFrame(graph("stars")), id_col="id", threshold=0
        )


@pytest.mark.slow
def test_two_ids_that_share_a_hash_are_told_apart(spark, monkeypatch):
    hashed = F.xxhash64
    # Under the first seed, the ids of one length all clash.
    monkeypatch.setattr(
        F,
        "xxhash64",
        lambda seed, *ids: F.when(seed == 0, F.length(ids[0]).cast("long")).otherwise(
            hashed(seed, *ids)
        ),
    )
    df = spark.createDataFrame([("a",), ("b",), ("c",)], ["id"])
    given = {
        "pairs": spark.createDataFrame([("b", "c", 0.9)], "id_l string, id_r string, score double"),
        "id_col": "id",
    }
    assert [
        r.prediction
        for r in ce.clusters_from_pairs(df, threshold=0, **given).orderBy("id").collect()
    ] == ["a", "b", "b"]
    assert ce.threshold_curve(df, **given).scores[0.9]["n_clusters"] == 2
