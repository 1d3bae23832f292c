"""What a curve says of its thresholds, against the scores at every threshold."""

import itertools
import re

import numpy as np
import pandas as pd
import pytest

import spark_clustereval as ce
from spark_clustereval.options import CurveRecord
from spark_clustereval.reporting.threshold_advice import no_threshold, threshold_to_take
from spark_clustereval.results.curve_notes import precision_floors, shown_threshold
from spark_clustereval.results.scores import Score, Scores
from tests.support.graphs import clusters_at

ITEMS = 3000
RNG = np.random.default_rng(0)
LABELS = np.arange(ITEMS) // 3
LEFT = RNG.integers(0, ITEMS - 2, 400)
PAIRS = pd.DataFrame({"id_l": LEFT, "id_r": LEFT + RNG.integers(1, 3, 400)})
PAIRS["score"] = RNG.beta(np.where(LABELS[PAIRS.id_l] == LABELS[PAIRS.id_r], 4, 3), 3)


def bcubed(threshold):
    clusters = clusters_at(ITEMS, PAIRS, threshold)
    _, cell, sizes = np.unique(clusters * ITEMS + LABELS, return_inverse=True, return_counts=True)
    precision = np.mean(sizes[cell] / np.bincount(clusters)[clusters])
    recall = np.mean(sizes[cell] / 3)
    return precision, recall, 2 * precision * recall / (precision + recall)


@pytest.mark.slow
@pytest.mark.parametrize("sign", [1, -1], ids=["similarity", "distance"])
def test_the_advice_holds_at_every_score(spark, monkeypatch, sign):
    monkeypatch.setattr("spark_clustereval.pairs.running_totals.GRID_SIZE", 8)
    every = pd.DataFrame({at: bcubed(at) for at in sorted(PAIRS.score)}, ["p", "r", "f1"]).T
    curve = ce.threshold_curve(
        spark.range(ITEMS).selectExpr("id", "id div 3 AS label"),
        pairs=spark.createDataFrame(
            PAIRS.assign(raw_score=sign * PAIRS.score).drop(columns="score")
        ),
        id_col="id",
        label_col="label",
        score_col="raw_score",
        higher_is_closer=sign > 0,
    )
    for threshold, scores in curve.scores.items():
        short = float(shown_threshold(curve, threshold))
        assert (PAIRS.score >= sign * short).equals(PAIRS.score >= sign * threshold)
        assert dict(curve.scores[short]) == pytest.approx(dict(scores))
    rising = sorted(sign * threshold for threshold in curve.scores)
    for looser, stricter in itertools.pairwise(rising):
        between = every.f1[(every.index >= looser) & (every.index < stricter)]
        assert (between >= curve.troughs[sign * looser] - 1e-12).all()
    answer = threshold_to_take(curve, "bcubed_f1", curve.best())
    assert not re.search(r"\d{7}", f"{curve} {answer}")
    ends = re.search(r"every threshold from (\S+) to (\S+),", answer[2]).groups()
    low, high = sorted(sign * float(end) for end in ends)
    tried = [low, *every.index[(low <= every.index) & (every.index <= high)], high]
    assert min(bcubed(at)[2] for at in tried) >= every.f1.max() - 0.002
    floors = precision_floors(curve)
    assert list(floors) == [0.99, 0.999]
    for floor, threshold in floors.items():
        assert sign * threshold == every.r[every.p >= floor].round(11)[::-1].idxmax()


def curve_of(f1, troughs=None, precision=1.0):
    def scores(value):
        values = {"bcubed_f1": value, "bcubed_recall": value, "bcubed_f1_trivial": 0.1}
        values |= {"n_clusters": 1, "largest_cluster_size": 3}
        entries = {name: Score(value) for name, value in values.items()}
        is_score = isinstance(precision, Score)
        return Scores(entries | {"bcubed_precision": precision if is_score else Score(precision)})

    return ce.ThresholdCurve(
        {threshold: scores(value) for threshold, value in f1.items()},
        higher_is_closer=True,
        searched_all=troughs is not None,
        limit=None,
        options=CurveRecord(),
        clusters_at=None,
        search=None,
        troughs=troughs or {},
    )


@pytest.mark.parametrize(
    ("troughs", "words"),
    [
        ({0.1: 0.899, 0.5: 0.9, 0.9: 0.9}, "at every threshold from 0.1 to 0.9,"),
        ({0.1: 0.8, 0.5: 0.9, 0.9: 0.9}, "at every threshold from 0.5 to 0.9,"),
        ({0.1: 0.899, 0.5: 0.8, 0.9: 0.9}, "The choice is sharp"),
        (None, "at the 3 thresholds tried from 0.1 to 0.9,"),
    ],
)
def test_a_dip_between_two_thresholds_ends_the_room(troughs, words):
    curve = curve_of({0.1: 0.899, 0.5: 0.9, 0.9: 0.9}, troughs)
    assert words in threshold_to_take(curve, "bcubed_f1", curve.best())[2]


@pytest.mark.parametrize(
    ("precision", "floors"),
    [
        (1.0, [0.99, 0.999]),
        (0.995, [0.99]),
        (0.5, []),
        (Score(0.9995, interval=(0.992, 1.0)), [0.99]),
    ],
)
def test_only_a_floor_that_is_surely_met_is_offered(precision, floors):
    curve = curve_of({0.1: 0.9, 0.5: 0.9, 0.9: 0.5}, precision=precision)
    assert precision_floors(curve) == dict.fromkeys(floors, 0.5)


def test_a_single_threshold_gives_a_single_count():
    assert no_threshold(curve_of({0.5: np.nan}))[1] == "The threshold gives 1 cluster."
