"""A curve of Splink's output, and the round thresholds on its default grid."""

import pandas as pd
import pytest

import spark_clustereval as ce
from tests.support.jobs import run


@pytest.fixture(scope="module")
def given(spark):
    rows = "(0, 1, 0.994D, double('inf')), (2, 3, 0.29D, 12.5D), (1, 0, 0.07D, -7.1D)"
    pairs = spark.sql(f"VALUES {rows} AS t(uid_l, uid_r, match_probability, match_weight)")
    return {"pairs": pairs, "id_col": "uid"}


@pytest.fixture(scope="module")
def df(spark):
    return spark.range(0, 4, 1, 1).toDF("uid")


@pytest.mark.slow
@pytest.mark.runtime
def test_round_probabilities_with_a_review_sheet_as_the_truth(spark, df, given):
    judged = spark.sql("VALUES (0, 1, 'y'), (2, 3, 'y'), (3, 9, 'n') AS t(id_l, id_r, match)")
    curve = ce.threshold_curve(df, judged=judged, missing_records="drop", **given)
    expected = {n / 20: 1 if n <= 5 else 0.5 for n in range(2, 20)}
    expected |= {0.29: 1, 0.99: 0.5, 0.994: 0.5}
    assert {t: at["judged_recall"] for t, at in curve.scores.items()} == expected
    assert curve.scores[0.9]["n_pairs_without_record"] == 1
    assert (curve.best(), curve.best("judged_precision")) == (0.29, 0.994)
    assert "No pair is left that would merge" in curve.notes[1]


def test_round_match_weights_beside_an_infinite_one(df, given):
    curve = ce.threshold_curve(df, score_col="match_weight", **given)
    expected = dict.fromkeys([*range(-7, 13), 12.5], 2) | {float("inf"): 3}
    assert {t: at["n_clusters"] for t, at in curve.scores.items()} == expected


def test_each_given_threshold_must_be_on_the_scale(df, given):
    with pytest.raises(ce.InputError, match="90 is off the scale"):
        ce.threshold_curve(df, thresholds=[0.5, 90], **given)


@pytest.mark.slow
def test_the_job_reads_splink_s_columns(tmp_path):
    files = {
        "input": "source_dataset,uid\na,1\nb,1\nb,2\n",
        "pairs": "source_dataset_l,source_dataset_r,uid_l,uid_r,match_probability\na,b,1,1,0.9\n",
        "truth": "s,i,t,j,said\na,1,b,1,yes\na,1,b,7,yes\n",
    }
    for role, text in files.items():
        (tmp_path / f"{role}.csv").write_text(text)
    options = {role: tmp_path / f"{role}.csv" for role in files}
    options |= {"truth_pairs": "s,i,t,j", "truth_match_col": "said", "missing_records": "drop"}
    run("thresholds", id_col="source_dataset,uid", thresholds=0.5, output=tmp_path / "o", **options)
    stored = pd.read_parquet(tmp_path / "o" / "metrics").set_index("metric")
    assert set(stored.clustering) == {"match_probability"}
    assert list(stored.value[["judged_recall", "n_pairs_without_record"]]) == [1, 1]
