"""What the first screen of a report on drift says, given the scores and the clusters."""

import math
from types import SimpleNamespace

import pytest

from spark_clustereval.reporting.drift_sentences import change_of, shares_text
from spark_clustereval.reporting.drift_verdict import answer_of
from spark_clustereval.results.drift import DriftDetails

DETAILS = DriftDetails([], 0.004, [], {}, {})


def cluster(change, size=3000, baseline_size=3000, shift=0.0, outliers=0.05, id_="7"):
    return SimpleNamespace(
        cluster=id_,
        baseline_cluster=id_,
        change=change,
        size=size,
        baseline_size=baseline_size,
        share=size / 10_000,
        baseline_share=baseline_size / 10_000,
        centroid_shift=shift,
        outlier_share=outliers,
    )


def verdict(row, details=DETAILS, is_refitted=False, **changed):
    scores = dict.fromkeys(["population_stability", "new_topic_share", "centroid_shift"], 0.0)
    scores |= dict.fromkeys(["n_rows", "n_baseline_rows"], 10_000)
    scores |= dict.fromkeys(["n_clusters", "n_baseline_clusters"], 5)
    scores |= {"outlier_share": 0.05, "n_drifted_clusters": int(row.change is not None)}
    return answer_of(scores | changed, [row], details, is_refitted)[0]


@pytest.mark.parametrize(
    ("row", "start"),
    [
        (cluster("moved", shift=0.6), "The model no longer fits"),
        (cluster("spread", outliers=0.3), "The model no longer fits"),
        (cluster("grew", 3000, 1000, None, None, id_=None), "The model no longer fits"),
        (cluster("new", 500, 0, None, None), "The model no longer fits"),
        (cluster("moved", 50, 50, shift=0.6), "Only a small part"),
        # Certain but slight, and large but within chance.
        (cluster("moved", shift=0.01), "Nothing shows"),
        (cluster(None, shift=0.6, outliers=0.3), "Nothing shows"),
        (cluster("grew", 6000), "Nothing shows"),
        (cluster("grew", 6000, shift=0.6), "No new topic was found, but"),
    ],
)
def test_a_verdict_needs_a_change_that_is_both_certain_and_large(row, start):
    assert verdict(row).startswith(start)


def test_what_could_not_be_measured_is_not_called_fitting():
    assert "too few rows" in verdict(cluster(None), DETAILS._replace(least_topic_share=None))
    assert "is open" in verdict(cluster(None), centroid_shift=math.nan)


def test_a_change_after_a_new_fit_is_not_blamed_on_the_rows():
    assert "or the new fit" in verdict(cluster("moved", shift=0.6), is_refitted=True)


def test_small_shares_have_their_counts_and_enough_digits():
    sentence = change_of(cluster("shrank", 30, 103), DETAILS)
    assert sentence == "Cluster “7” shrank from 1.03% of the rows (103) to 0.30% (30)."
    assert shares_text(0.5001, 0.5004) == ["50.01%", "50.04%"]
    assert shares_text(0.9999, 0) == ["99.99%", "0%"]
