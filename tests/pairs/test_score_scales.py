"""Which thresholds are off the scores' scale, which are round, and which names are verdicts."""

import math

import numpy as np
import pytest

import spark_clustereval as ce
from spark_clustereval.pairs.match_columns import names_a_verdict
from spark_clustereval.pairs.pair_scores import PairScore
from spark_clustereval.pairs.score_scales import Scale


@pytest.mark.parametrize(
    ("scale", "sound", "off"),
    [
        (Scale("score", 0.2, 0.97), [0.99, 1, 1 + 1e-15, 0, -0.5, -math.inf], [5, 90, 1.1, -5]),
        (Scale("cosine", -0.3, 1.0000001), [1, -1], [90, math.inf]),
        (Scale("match_probability", 0.01, 1.0), [0, 1, -math.inf], [5, -0.5]),
        (Scale("match_probability", 0.0, 97.0), [90], []),
        (Scale("match_weight", 0.1, 0.9), [5, -20], []),
        (Scale("match_weight", 12.0, 60.0), [0.9, 200], []),
        (Scale("score", -12.0, 30.0), [0.9, 45, -40], []),
        (Scale("raw_score", 0.1, 0.9), [5], []),
        (Scale("shared_words", 0.0, 1.0, is_integer=True), [3, 0.5], []),
        (Scale("ratio", 40.0, 97.0), [0, 99, 100], [0.9]),
        (Scale("distance", 0.0, 0.8, False), [0, 5, 90, math.inf], [-0.2]),
        (Scale("distance", -3.0, 0.8, False), [-5], []),
    ],
)
def test_only_a_threshold_of_another_scale_is_refused(scale, sound, off):
    for threshold in sound:
        scale.require(threshold)
    for threshold in off:
        with pytest.raises(ce.InputError, match=f"off the scale of column '{scale.name}'"):
            scale.require(threshold)


def test_round_values():
    twentieths = [step / 20 for step in range(1, 20)]
    assert Scale("p", 0.01, 0.9999).round_values() == [0.01, *twentieths, 0.99, 0.999]
    assert Scale("p", 0.9, 0.93).round_values() == [0.9, 0.905, 0.91, 0.915, 0.92, 0.925, 0.93]
    assert Scale("weight", -31.7, 42.1).round_values() == list(range(-30, 41, 5))
    assert Scale("edits", 0.0, 3.0, False, True).round_values() == [0, 1, 2, 3]
    assert Scale("p", 0.7, 0.7).round_values() == []


def test_any_range_has_a_few_round_values_and_any_range_of_probabilities_its_twentieths():
    rng = np.random.default_rng(0)
    for lowest, highest in np.sort(rng.random((300, 2))).tolist():
        inside = {step / 20 for step in range(21) if lowest <= step / 20 <= highest}
        assert inside <= set(Scale("p", lowest, highest).round_values())
        size = 10.0 ** int(rng.integers(-300, 300))
        values = Scale("x", -lowest * size, highest * size).round_values()
        assert 5 <= len(values) <= 30
        assert -lowest * size <= values[0] <= values[-1] <= highest * size


@pytest.mark.parametrize("higher", [True, False])
def test_round_values_of_32_bit_scores_are_found_again_by_their_cutoffs(higher):
    score = PairScore(None, higher, is_float32=True)
    ends = sorted(float(np.float32(end if higher else -end)) for end in (0.1, 0.9))
    values = score.scale("score", *ends).round_values()
    assert values == [step / 20 for step in range(2, 19)]
    assert [score.threshold(score.cutoff(value)) for value in values] == values


def test_names_of_verdicts():
    verdicts = ["match", "isMatch", "is_duplicate", "steward_decision", "clerical_match_score"]
    of_splink = ["match_key", "match_weight", "gamma_decision", "bf_name", "label_l", "decision_r"]
    features = ["name_match", "same_city", "match_dob", "exact_match", "is_active"]
    assert list(filter(names_a_verdict, verdicts + of_splink + features)) == verdicts
