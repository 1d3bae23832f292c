"""A question changes nothing of a curve, and a choice is a new curve."""

import math
import pickle

import pytest

import spark_clustereval as ce
from spark_clustereval.options import CurveRecord
from spark_clustereval.reporting.thresholds import of_curve
from spark_clustereval.results.scores import Score, Scores
from spark_clustereval.results.threshold_curve import with_choice

PRECISE = "bcubed_precision >= 0.95"
IMPOSSIBLE = "bcubed_precision >= 1, bcubed_recall >= 1"


def scores_of(precision, recall):
    values = {
        "bcubed_precision": precision,
        "bcubed_recall": recall,
        "bcubed_f1": 2 * precision * recall / (precision + recall),
        "bcubed_f1_trivial": 0.1,
        "pairwise_f1": math.nan,
        "n_clusters": 10,
        "largest_cluster_size": 3,
    }
    return Scores({name: Score(value) for name, value in values.items()})


@pytest.fixture
def searches():
    return []


@pytest.fixture
def curve(searches):
    def search(question):
        searches.append(question)
        return {0.6: scores_of(0.92, 0.8), 0.7: scores_of(0.96, 0.7)}

    return ce.ThresholdCurve(
        {0.1: scores_of(0.5, 1), 0.5: scores_of(0.9, 0.9), 0.9: scores_of(1, 0.4)},
        higher_is_closer=True,
        searched_all=True,
        limit=None,
        options=CurveRecord(),
        clusters_at=None,
        search=search,
    )


def all_that_shows(curve):
    section = of_curve(curve)
    report = (section.cards, section.answer, section.findings, section.tables)
    return list(curve.scores), curve.notes, repr(curve), curve.threshold_in_use, repr(report)


@pytest.mark.parametrize(("where", "answer"), [(PRECISE, 0.7), (IMPOSSIBLE, None), (None, 0.1)])
def test_neither_a_question_nor_a_choice_changes_the_curve(curve, where, answer):
    before = all_that_shows(curve)
    assert curve.best("bcubed_recall", where=where) == answer
    assert with_choice(curve, "bcubed_recall", where).threshold_in_use == answer
    assert all_that_shows(curve) == before
    assert curve.choice is None


def test_an_answer_s_scores_can_be_looked_up_and_it_is_searched_for_once(curve, searches):
    threshold = curve.best("bcubed_recall", where=PRECISE)
    assert curve.scores[threshold]["bcubed_recall"] == 0.7
    assert pickle.loads(pickle.dumps(curve)).scores[threshold]["bcubed_recall"] == 0.7
    with_choice(curve, "bcubed_recall", PRECISE)
    assert len(searches) == 1
    with pytest.raises(KeyError, match="not on this curve"):
        curve.scores[0.3]


def test_a_choice_adds_only_its_own_threshold(curve):
    assert curve.best("bcubed_recall", where="bcubed_precision >= 0.91") == 0.6
    chosen = with_choice(curve, "bcubed_recall", PRECISE)
    assert list(chosen.scores) == [0.1, 0.5, 0.7, 0.9]
    assert chosen.notes[0].startswith(
        f"Of all thresholds, 0.7 has the best bcubed_recall with {PRECISE}: bcubed_recall is 0.7"
    )
    assert chosen.options == curve.options


def test_a_choice_needs_no_condition(curve, searches):
    chosen = with_choice(curve, "bcubed_precision", None)
    assert chosen.notes[0].startswith("Of all thresholds, 0.9 has the best bcubed_precision: ")
    assert "goes by bcubed_precision alone" in repr(of_curve(chosen).answer)
    undefined = with_choice(curve, "pairwise_f1", None)
    assert undefined.notes[0] == "Of all thresholds, none has a value of pairwise_f1."
    assert with_choice(curve, None, None).choice is None
    assert not searches
