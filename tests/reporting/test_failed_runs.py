"""The sentences on gates, on when a score fell, and on where the loss lies."""

import math
import re
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest

from benchmarks.scorecard.trends import rates
from spark_clustereval.definitions import CURVE_RESULTS, METRICS, SWEEP_RESULTS
from spark_clustereval.options import LabelOptions
from spark_clustereval.reporting import answers
from spark_clustereval.reporting.charts.trend_charts import draw_trends
from spark_clustereval.reporting.failures import Evidence, explaining_failure
from spark_clustereval.reporting.gates import box_of
from spark_clustereval.reporting.losses import Loss
from spark_clustereval.reporting.metric_names import metric_name, number
from spark_clustereval.reporting.page import Section
from spark_clustereval.reporting.trends import of_failure, of_trends
from spark_clustereval.results.gates import Baselines, Measurement, judge, parse_gates
from spark_clustereval.results.scores import Score, Scores
from spark_clustereval.results.trend import Point, Subject, Trend

CALM = [0.99, 0.991, 0.989, 0.99, 0.99]


def verdicts_of(gates, value, **fields):
    parsed = parse_gates(gates)
    if "previous_value" in fields:
        fields["previous_run_id"] = "n1"
    metrics = dict.fromkeys(gate.metric for gate in parsed)
    values = [Measurement(metric, value, clustering="c", **fields) for metric in metrics]
    return judge(parsed, values, Baselines(lack="no run has it", remedy="Start one"))


def points_of(values):
    return [Point(f"n{night}", True, value) for night, value in enumerate(values)]


@pytest.mark.parametrize(
    ("gate", "value", "fields", "words", "bound"),
    [
        ("purity >= 0.9", 0.75, {}, "is 0.75, which is 0.15 below the floor of 0.9.", 0.9),
        ("purity >= 1", 0.99996, {}, "is 0.99996, which is 0.00004 below the floor of 1.", 1),
        ("purity >= 0.3", 0.1 + 0.2, {}, "is 0.3, right at the floor of 0.3.", 0.3),
        ("sse <= 50", 12345.6, {}, "is 12,346, which is 12,296 above the ceiling of 50.", 50),
        ("sse <= 50", math.inf, {}, "failed: the SSE of “c” is infinite.", 50),
        ("purity >= 0.9", 0.92, {"ci_low": 0.88}, "reaches 0.88, which is 0.02 below", 0.9),
        ("purity >= 0.9", 1.0, {"discount": 0.4}, "is 1, or 0.6 after a deduction", 0.9),
        ("purity drop <= 0.01", 0.7, {"previous_value": 0.9}, "to 0.7, a drop of 0.2, where", 0.89),
        ("sse rise <= 5", 30.0, {"previous_value": 20.0}, "rose from 20 in run “n1” to 30", 25),
        ("n_rows drop <= 10%", 150.0, {"previous_value": 200.0}, "25%, where 10% is allowed", 180),
        ("silhouette drop <= 10%", -0.6, {"previous_value": -0.5}, "a drop of 20%", -0.55),
        ("sse rise <= 5%", 3.0, {"previous_value": 0.0}, "where the limit is a rise of 5%", 0),
        ("purity drop <= 0.01", 0.7, {}, "could not be judged. No run has it. Start one.", None),
    ],
)
def test_a_gate_is_told_in_words_and_its_bound_is_drawn(gate, value, fields, words, bound):
    (verdict,) = verdicts_of(gate, value, **fields)
    box = box_of([verdict], "k")
    (paragraph,) = [*box.failed, *box.passed]
    assert words in paragraph
    trend = Trend(points_of([0.5, 0.5, value]), [verdict])
    (axes,) = draw_trends({Subject.of(verdict): trend}, "k").axes
    drawn = [line.get_ydata()[0] for line in axes.lines if line.get_linestyle() == "--"]
    assert drawn == ([] if bound is None else [pytest.approx(bound)])


def test_the_fold_says_how_the_other_gates_ended():
    two = verdicts_of("rand >= 0.1, purity >= 0.9", 0.5)
    assert box_of(two, "k").others == "1 gate passed"
    many = verdicts_of("rand >= 0.6, rand >= 0.7, rand >= 0.8, rand >= 0.9, rand >= 0", 0.5)
    assert box_of(many, "k").others == (
        "3 more gates failed (“rand >= 0.7”, “rand >= 0.8”, …) and 1 gate passed"
    )


def test_a_gate_that_fails_for_the_whole_table_also_names_its_worst_slice():
    values = [Measurement("purity", 0.8, clustering="c")]
    for country, value in {"DE": 0.85, "FR": 0.5, "IT": 1}.items():
        values.append(values[0]._replace(value=value, slice_col="country", slice=country))
    (text,) = box_of(judge(parse_gates("purity >= 0.9"), values, Baselines()), "k").failed
    assert "failed for 3 of 4 values: the purity of “c” is 0.8," in text
    assert text.endswith("The worst slice is country “FR”.")


def test_no_metric_keeps_its_raw_name():
    for metric in [*METRICS, *SWEEP_RESULTS, *CURVE_RESULTS, "bcubed_f1_group_mean_change"]:
        assert metric not in metric_name(metric) or "_" not in metric
    assert metric_name("n_clusters") == "number of clusters"
    assert number(0.90004, 0.9) == "0.90004"


@pytest.mark.parametrize(
    ("values", "since", "pace"),
    [
        ([*CALM, 0.8], "began with this run", "sudden: from 0.99 in run “n4” to 0.8, after 5"),
        ([*CALM, 0.8, 0.801, 0.8], "for 3 runs, since run “n5”", "to 0.8 in run “n5”"),
        ([1, 1, 1, 1, 0.8], "began with this run", "after 4 runs without a change"),
        (np.linspace(0.99, 0.85, 8), "for 3 runs, since run “n5”", "gradual: from 0.99"),
        ([0.99, 0.99, 0.8], "run “n1” still had 0.99", "runs are too few"),
        ([0.95, 0.91, 0.97, 0.92, 0.96, 0.89], "began with this run", "neither"),
        ([0.99, 0.9, 0.8], "run “n1” still had 0.9.", "too few"),
        ([0.8] * 6, "already beyond this bound in run “n0”", "has not changed"),
    ],
)
def test_a_failure_says_since_when_and_how_fast(values, since, pace):
    (failure,) = verdicts_of("purity >= 0.9", values[-1])
    text = of_failure(failure, Trend(points_of(values)))
    assert since in text
    assert pace in text


def test_a_mended_failure_does_not_hide_the_next_cliff():
    points = points_of([0.99, 0.5, *CALM, 0.8])
    points[1] = points[1]._replace(passed=False)
    assert "sudden" in of_failure(*verdicts_of("purity >= 0.9", 0.8), Trend(points))


def test_an_ungated_cliff_is_not_worded_as_a_slow_decline():
    trends = {Subject("purity", "c"): Trend(points_of([*CALM, 0.8, 0.8]))}
    assert "sudden: from 0.99 in run “n4”" in of_trends(trends, "k").tables[0].cells[1][0]


def test_sudden_and_gradual_are_seldom_wrong():
    measured = list(rates([], trials=300, lengths=(8,)))
    assert max(rate.share for rate in measured if rate.kind == "false") < 0.1
    assert min(rate.share for rate in measured if rate.kind == "found") > 0.6


def lost_by(own, other):
    """Return what the rows of each id of `own` lose of their BCubed score, the worst first."""
    sizes = Counter(own)
    cells = Counter(zip(own, other, strict=True))
    lost = Counter()
    for pair in zip(own, other, strict=True):
        lost[pair[0]] += (1 - cells[pair] / sizes[pair[0]]) / len(own)
    return [(str(id_), loss) for id_, loss in lost.most_common() if loss > 0]


def scored(clusters, labels):
    """Return the scores, and the worst classes and clusters, as a report collects them."""
    values = {"n_rows": len(labels), "n_clusters": len({*clusters}), "n_classes": len({*labels})}
    worst = []
    for score, own, other in (("recall", labels, clusters), ("precision", clusters, labels)):
        lost = lost_by(own, other)
        whole = sum(loss for _, loss in lost)
        values[f"bcubed_{score}"] = 1 - whole
        share = f"lost_{score}_share"
        worst.append(
            [
                SimpleNamespace(label=id_, cluster=id_, n_clusters=2, **{share: loss / whole})
                for id_, loss in lost[:100]
            ]
        )
    values["bcubed_f1"] = 2 / (1 / values["bcubed_recall"] + 1 / values["bcubed_precision"])
    return Scores({name: Score(value) for name, value in values.items()}), *worst


def merged(classes, pairs):
    """Return clusters and labels, with three rows a class, in which so many pairs are merged."""
    labels = [row // 3 for row in range(3 * classes)]
    return [label - label % 2 if label < 2 * pairs else label for label in labels], labels


def advice(clusters, labels):
    scores, classes, worst = scored(clusters, labels)
    cards = SimpleNamespace(name=str)
    options = LabelOptions(label_col="label")
    return " ".join(answers.of_worst_place(scores, options, classes, worst, cards))


@pytest.mark.parametrize("noun", ["clusters", "classes"])
@pytest.mark.parametrize(
    ("classes", "pairs", "words", "is_thin"),
    [
        (1810, 36, "Just 33 of the 1,774 {} hold 92%", False),
        (120, 60, "It takes 31 of the 60 {} to hold most", True),
        (2000, 1000, "It takes at least 501 of the 1,000 {} to hold most", True),
        (9000, 300, "It takes at least 151 of the 8,700 {} to hold most", False),
        (4, 2, "It takes 2 of the 2 {} to hold most", False),
        (2, 1, "causes 100% of the lost", False),
    ],
)
def test_concentration_goes_by_how_few_places_hold_most(noun, classes, pairs, words, is_thin):
    """Each merged pair loses as much as any other, so the counts follow from `pairs`."""
    sides = merged(classes, pairs)
    text = advice(*(sides if noun == "clusters" else sides[::-1]))
    assert words.format(noun) in text
    assert ("change the model" in text) == is_thin


def test_a_perfect_table_has_no_place_to_start():
    assert not advice(*merged(5, 0))


@pytest.mark.parametrize("seed", range(5))
def test_the_claims_on_a_random_table_hold_for_its_rows(seed):
    random = np.random.default_rng(seed)
    labels = random.zipf(1.3, 900) % 300
    clusters = np.where(random.random(900) < 0.2, random.integers(0, 10 + 80 * seed, 900), labels)
    scores, _, worst = scored(clusters, labels)
    losses = np.array([loss for _, loss in lost_by(clusters, labels)])
    text = Loss.of_precision(scores, worst).concentration("it")
    count = int(re.search(r"\d+", text)[0])
    share = losses[:count].sum() / losses.sum()
    assert share > 0.5
    assert f"{share:.0%}" in text or losses[: count - 1].sum() <= losses.sum() / 2
    _, costs = answers.of_scores(scores, LabelOptions(label_col="label"), None)
    same_cluster = clusters[:, None] == clusters
    same_class = labels[:, None] == labels
    for same, words in ((same_cluster, "cluster belongs"), (same_class, "class lies")):
        lost = 1 - ((same_cluster & same_class).sum(1) / same.sum(1)).mean()
        said = float(re.search(rf"([\d.]+)% of a row's {words}", costs)[1])
        assert said == pytest.approx(100 * lost, abs=0.5)


def test_a_grade_is_no_surer_than_its_interval_and_only_perfect_reads_as_1():
    def grade(f1, interval=None):
        entries = dict.fromkeys(["bcubed_f1", "bcubed_precision", "bcubed_recall"], Score(f1))
        entries |= {"bcubed_f1_trivial": Score(0), "bcubed_f1_adjusted": Score(f1, interval)}
        scores = Scores(entries | {"n_rows": Score(10)})
        return next(answers.of_scores(scores, LabelOptions(label_col="label"), None))

    assert "match the labels almost perfectly: BCubed F1 is 0.9999," in grade(0.9999)
    assert "clusters match the labels perfectly: BCubed F1 is 1," in grade(1)
    assert "clusters match the labels very well" in grade(0.93, (0.91, 0.95))
    assert "seem to match the labels very well" in grade(0.93, (0.7, 0.99))


def test_a_failed_f1_is_traced_to_the_loss_that_grew_and_not_to_the_larger():
    (failure,) = verdicts_of("bcubed_f1 >= 0.9", 0.8)
    histories = {"f1": [0.91, 0.8], "precision": [1, 0.9], "recall": [0.75, 0.75]}
    trends = {
        Subject(f"bcubed_{name}", "c"): Trend(points_of(values))
        for name, values in histories.items()
    }
    losses = [
        Loss("precision", "cluster", 0.1, 50, ["7"], [1], False, False),
        Loss("recall", "class", 0.25, 50, ["x"], [1], False, False),
    ]
    section = Section("", [], answer=["Very well.", answers.Remedy("Change the model.")])
    evidence = Evidence("evaluate", False, "k", [failure], trends, {"c": 0}, {"c": losses})
    (changed,) = explaining_failure([section], evidence)
    assert changed.answer[1] == (
        "Just 1 of the 50 clusters holds 100% of the lost precision. It is greatest in “7”. "
        "This run's whole loss is 0.1; run “n0” lost none."
    )
    assert changed.findings == ["Very well."]
    assert len(section.answer) == 2
