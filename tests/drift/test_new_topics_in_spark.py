"""New topics from end to end: the samples, the table, the stored run, the gates and the page."""

import html
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from pyspark.ml.linalg import Vectors
from pyspark.sql import functions as F

import spark_clustereval as ce
from spark_clustereval.drift import samples
from spark_clustereval.runs.history.comparability import conflicts, settings_of
from tests.support.jobs import fails, metric_values

WORDS = ["apple", "banjo", "cedar", "delta", "ember", "fjord"]
CENTRES = 6 * np.eye(8)
GATES = yaml.safe_load((Path(__file__).parents[2] / "conf/drift.yaml").read_text())["gates"]
OPTIONS = {"features_col": "features", "id_col": "id"}


def night(seed, rows=1000, new=0, kinds=range(6)):
    """Return skewed rows of some kinds. The `new` ones lie amid them, and in every cluster."""
    rng = np.random.default_rng(seed)
    kind = np.append(rng.choice(kinds, rows - new), np.full(new, -1))
    noise = rng.exponential(1, (rows, 8))
    points = np.where(kind[:, None] < 0, CENTRES[:6].mean(0) + 1 + noise / 4, CENTRES[kind] + noise)
    return pd.DataFrame(
        {
            "id": [f"{'new' if k < 0 else 'old'}-{seed}-{row}" for row, k in enumerate(kind)],
            "prediction": np.where(kind < 0, rng.choice(kinds, rows), kind),
            "features": points.tolist(),
            "text": [f"the <b>{'zebra' if k < 0 else WORDS[k]} letter" for k in kind],
            "price": np.where(kind < 0, 900, 10) + rng.random(rows),
            "private": "unnamed value",
        }
    )


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nights")
    tables = {
        "input": night(1, new=90),
        "baseline": night(0),
        "names": pd.DataFrame({"cluster": [1], "name": ["Music"]}),
    }
    for name, table in tables.items():
        table.to_parquet(folder / f"{name}.parquet")
    return {name: folder / f"{name}.parquet" for name in tables}


@pytest.fixture(scope="module")
def baseline(spark, files):
    return spark.read.parquet(str(files["baseline"]))


@pytest.fixture(scope="module")
def tonight(spark, files):
    return spark.read.parquet(str(files["input"]))


@pytest.fixture(scope="module")
def found(tonight, baseline):
    return ce.drift(tonight, baseline=baseline, text_col="text", cols=["price"], **OPTIONS)


def answer(page):
    (section,) = re.findall(r'<section class="answer".*?</section>', page, re.DOTALL)
    return html.unescape(re.sub(r"<.*?>", "", section))


@pytest.mark.runtime
@pytest.mark.slow
def test_a_new_topic_has_its_size_words_and_rows(found):
    (topic,) = found.new_topics.collect()
    assert 75 <= topic.size <= 95
    assert topic.share == found.scores["new_topic_share"] == topic.sampled_rows / 1000
    assert "lower bound" in found.scores.note("new_topic_share")
    assert "zebra" in topic.name
    assert "price" in topic.traits
    assert [row["id"][:3] for row in topic.examples] == ["new"] * 5
    assert set(topic.examples[0]) == {"id", "text", "price"}
    page = ce.report(found, names={2: "<i>Trees"})
    assert re.search(r"no longer fits.*New topic 1, “zebra.*fit the model", answer(page), re.DOTALL)
    assert "0 &#183; apple" in page
    assert "2 &#183; &lt;i&gt;Trees" in page
    assert not re.search("<b>zebra|<i>|unnamed value", page)
    with pytest.raises(ce.InputError, match="fits no cluster"):
        ce.report(found, names={77: "Trees"})


@pytest.mark.slow
def test_only_the_gate_on_new_topics_stops_one_and_a_calm_night_passes(spark, found, baseline):
    with pytest.raises(ce.GatesFailed, match="new_topic_share"):
        found.scores.check(GATES)
    found.scores.check("population_stability <= 0.1")
    calm = ce.drift(spark.createDataFrame(night(2)).coalesce(1), baseline=baseline, **OPTIONS)
    calm.scores.check(GATES)
    assert calm.new_topics.collect() == []
    page = ce.report(calm)
    assert "Nothing shows that the model has stopped fitting" in answer(page)
    assert "give text_col or cols" in page


@pytest.mark.runtime
@pytest.mark.slow
def test_a_sample_is_the_same_on_any_partitioning_and_takes_no_scan(
    tonight, baseline, scans, monkeypatch
):
    monkeypatch.setattr(samples, "SAMPLED_ROWS", 600)
    options = {"show_cols": ["text"], **OPTIONS}
    first = ce.drift(scans.watch(tonight), baseline=scans.watch(baseline), **options)
    ce.report(first)
    assert scans.taken() == 4
    second = ce.drift(tonight.repartition(3), baseline=baseline.orderBy("price"), **options)
    (topic,) = first.new_topics.collect()
    assert second.new_topics.collect() == [topic]
    assert topic.sampled_rows < 70 < topic.size < 115


@pytest.mark.runtime
@pytest.mark.slow
@pytest.mark.parametrize("only_noise", [False, True])
def test_a_topic_is_found_in_the_noise(tonight, baseline, only_noise):
    is_new = F.col("id").startswith("new")
    rows = tonight.where(is_new) if only_noise else tonight
    rows = rows.withColumn("prediction", F.when(is_new, -1).otherwise(F.col("prediction")))
    # A density model may give up on a row because it has no features.
    rows = rows.withColumn("features", F.when(F.col("id") != "new-1-999", F.col("features")))
    result = ce.drift(rows, baseline=baseline, **OPTIONS)
    (topic,) = result.new_topics.collect()
    assert topic.noise_share > 0.9
    assert 75 <= topic.size <= 95
    assert "of which 1 are noise without usable" in result.scores.note("new_topic_share")


@pytest.mark.slow
def test_a_topic_is_found_in_sparse_vectors(spark):
    def vectors(frame):
        rows = [
            (row.id, int(row.prediction), Vectors.sparse(2**18, range(0, 800, 100), row.features))
            for row in frame.itertuples()
        ]
        return spark.createDataFrame(rows, ["id", "prediction", "features"]).coalesce(1)

    now = vectors(night(1, 600, new=90))
    result = ce.drift(now, baseline=vectors(night(0, 600)), distance="cosine", **OPTIONS)
    (topic,) = result.new_topics.collect()
    assert {row["id"][:3] for row in topic.examples} == {"new"}


@pytest.mark.runtime
def test_without_features_one_scan_gives_the_rows_even_of_an_emptied_cluster(
    tonight, baseline, scans
):
    rows = scans.watch(tonight.where("prediction != 3"))
    result = ce.drift(rows, baseline=scans.watch(baseline), id_col="id")
    page = ce.report(result)
    assert scans.taken() == 2
    cards = dict(re.findall(r'<article [^>]*data-id="(\d)"(.*?)</article>', page, re.DOTALL))
    nights = {id_: set(re.findall(r"(?:old|new)-(\d)-", card)) for id_, card in cards.items()}
    assert nights == {id_: {"1"} for id_ in "01245"} | {"3": {"0"}}
    with pytest.raises(ce.InputError, match="new_topics needs features_col"):
        _ = result.new_topics


def test_a_column_that_a_table_lacks_or_has_in_another_type_is_refused(tonight, baseline):
    with pytest.raises(ce.InputError, match="In the baseline: Column 'text'"):
        ce.drift(tonight, baseline=baseline.drop("text"), text_col="text")
    with pytest.raises(ce.InputError, match="double in the input and string in the baseline"):
        ce.drift(tonight, baseline=baseline.withColumn("price", F.lit("a")), cols=["price"])
    with pytest.raises(ce.InputError, match="must hold text"):
        ce.drift(tonight, baseline=baseline, text_col="price")


@pytest.mark.parametrize("metric", ["population_stability", "outlier_share", "new_topic_share"])
def test_the_columns_that_name_and_show_rows_leave_a_baseline_comparable(metric):
    earlier = {"cluster_col": "prediction", "features_col": "features"}
    later = earlier | {"id_col": ["id"], "text_col": "text", "cols": ["a"], "show_cols": ["b"]}
    assert conflicts(metric, settings_of("drift", earlier), settings_of("drift", later)) == []


@pytest.mark.slow
def test_a_stored_topic_shows_only_ids_and_the_columns_to_show(spark, found, tmp_path):
    with pytest.raises(ce.InputError, match="Give show_cols to drift"):
        ce.write_run(spark, found, output=tmp_path, dataset="d", show_cols=["private"])
    ce.write_run(spark, found, output=tmp_path, dataset="d")
    (topic,) = spark.read.parquet(str(tmp_path / "new_topics")).collect()
    assert [list(row) for row in json.loads(topic.examples)] == [["id"]] * 5
    assert "zebra" in topic.words
    (run,) = spark.read.parquet(str(tmp_path / "runs")).collect()
    assert json.loads(run.options)["text_col"] == "text"


@pytest.mark.slow
def test_the_job_stops_a_new_topic(spark, files, tmp_path, capsys):
    output = tmp_path / "out"
    options = {"text_col": "text", "report": tmp_path / "page.html", "gates": ",".join(GATES)}
    message = fails(capsys, "drift", 3, output=output, features_col="features", **files, **options)
    assert "new_topic_share <= 0.02 fails" in message
    (topic,) = spark.read.parquet(str(output / "new_topics")).collect()
    assert (topic.share, topic.examples) == (metric_values(spark, output)["new_topic_share"], None)
    assert "1 &#183; Music" in options["report"].read_text()
