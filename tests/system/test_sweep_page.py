"""The page of a sweep in Chromium."""

import re

import pytest

import spark_clustereval as ce
from spark_clustereval.results.scores import Score

CURVES = {
    "sse": [900, 500, 100, 95, 90],
    "silhouette": [0.4, 0.5, 0.8, 0.6, 0.5],
    "calinski_harabasz": [500, 700, 4000, 3000, 2500],
    "davies_bouldin": [1, 0.8, 0.3, 0.6, 0.7],
    "bcubed_f1": [0.5, 0.6, 0.9, 0.9, 0.7],
    "n_clusters": [2, 3, 4, 5, 6],
    "n_rows": [1000] * 5,
    "n_unclustered": [0] * 5,
}


@pytest.mark.slow
def test_a_sweep_marks_its_choice_and_names_its_metrics_in_words(opened):
    scores = {
        k: ce.Scores({name: Score(curve[k - 2]) for name, curve in CURVES.items()})
        for k in range(2, 7)
    }
    page = opened(ce.report(ce.Sweep(scores)), viewport={"width": 360, "height": 740})
    (marked,) = page.locator("tr.marked td:first-child").all_text_contents()
    assert re.fullmatch(r"4\s*recommended", marked)
    assert page.locator(".answer p").count() == 3
    text = page.inner_text("body")
    assert "Calinski-Harabasz prefers 4" in text
    assert not re.search(r"calinski_|davies_|n_clusters", text)
