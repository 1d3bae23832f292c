"""What scores and comparisons print: their headlines, and whatever must not be missed."""

import html
import pickle
import re

import pytest

import spark_clustereval as ce
from spark_clustereval.definitions import METRICS
from spark_clustereval.results.scores import Score, Scores, undefined

LABELS = {
    name: Score(0.5)
    for name, metric in METRICS.items()
    if metric.needs == "labels" and metric.larger_is_better is not None
    if not metric.on_request and name != "bcubed_fbeta"
}


def printed(result):
    """Return the metrics in the text, after checking that the HTML has the same rows and ending."""
    lines = repr(result).splitlines()
    start = next(place for place, line in enumerate(lines) if line.startswith("metric "))
    names = [line.split()[0] for line in lines[start + 1 :] if not line.startswith("These are")]
    page = html.unescape(result._repr_html_())
    assert re.findall("<tr><td[^>]*>(.*?)<", page) == names
    assert ("These are" in page) == (lines[-1] in page and lines[-1].startswith("These are"))
    return names


@pytest.fixture(scope="module")
def rows(spark):
    return spark.range(0, 60, 1, 1).selectExpr(
        "id % 8 AS prediction", "IF(id > 0, id % 7, NULL) AS old", "id % 4 AS label", "id % 3 AS g"
    )


def test_an_evaluation_prints_its_headlines_and_keeps_every_metric(rows):
    scores = ce.evaluate(rows, label_col="label")
    assert printed(scores) == [
        *("bcubed_precision", "bcubed_recall", "bcubed_f1", "bcubed_f1_adjusted", "adjusted_rand"),
        *("n_rows", "n_clusters", "n_classes"),
    ]
    assert f"These are 8 of {len(scores)} metrics. For all, use dict(scores)" in repr(scores)
    assert dict(scores).keys() >= LABELS.keys()
    assert repr(pickle.loads(pickle.dumps(scores))) == repr(scores)


def test_named_metrics_are_printed(rows):
    scores = ce.evaluate(rows, label_col="label", metrics=sorted(LABELS.keys() - {"rand"}))
    assert printed(scores) == list(scores)


@pytest.mark.slow
def test_a_comparison_prints_its_changes_and_the_rows_it_left_out(rows):
    comparison = ce.compare(rows, baseline_col="old", label_col="label", unclustered="drop")
    names = printed(comparison)
    assert len(names) <= 16 < len(comparison.scores)
    assert {"bcubed_f1_change", "bcubed_recall_change", "split_rate", "n_added"} <= set(names)
    assert "n_removed" not in names
    assert repr(comparison).startswith("Verdict: ")
    assert "Note: 2% of the rows (1 of 60)" in repr(comparison)
    assert "dict(comparison.scores)" in repr(comparison)


@pytest.mark.parametrize(
    ("name", "score", "is_printed"),
    [
        ("bcubed_f1", undefined("why"), True),
        ("rand", undefined("why"), False),
        ("rand", Score(0.5, note="approximated"), True),
        ("rand", Score(0.5, (0.4, 0.6), "sampled"), True),
        ("lea_f1", Score(0.5), True),
        ("bcubed_fbeta", Score(0.5), True),
        ("bcubed_f1_group_mean", Score(0.5), True),
        ("purity_group_mean", Score(0.5), False),
        ("stability_adjusted_rand", Score(0.5), True),
        ("n_unlabelled", Score(3), True),
        ("n_unlabelled", Score(0), False),
        ("n_sampled", Score(3), True),
    ],
)
def test_what_a_long_result_prints(name, score, is_printed):
    assert (name in printed(Scores(LABELS | {name: score}))) == is_printed


def test_a_hidden_metric_keeps_its_caution_and_is_counted_if_undefined():
    changed = {"purity": Score(0.5, cautions=("3 rows were left out.",)), "rand": undefined("why")}
    text = repr(Scores(LABELS | changed))
    assert text.startswith("Note: 3 rows were left out.")
    assert "of the others, 1 is undefined" in text


@pytest.mark.parametrize("needs", ["features", "drift", "judged", "review", "ids", "runs"])
def test_a_short_result_is_printed_whole(needs):
    scores = Scores({name: Score(0) for name, metric in METRICS.items() if metric.needs == needs})
    assert printed(scores) == list(scores)
    assert "These are" not in repr(scores)
