"""Floors and ceilings on scores, with nothing stored."""

import math
import pickle

import pytest

import spark_clustereval as ce
from spark_clustereval.results.scores import Score, undefined
from tests.support.oracles import points_table

SCORES = ce.Scores(
    {
        "purity": Score(0.8),
        "silhouette": Score(0.5, (0.45, 0.55)),
        "sse": undefined("why"),
        "calinski_harabasz": Score(math.inf),
    }
)


@pytest.mark.parametrize(
    "gate", ["purity >= 0.8", "silhouette >= 0.45, silhouette <= 0.55", "calinski_harabasz >= 9"]
)
def test_gates_that_pass(gate):
    assert {each.passed for each in SCORES.check(gate)} == {True}


@pytest.mark.parametrize(
    ("gate", "words"),
    [
        ("purity <= 0.7", "0.8"),
        ("silhouette >= 0.46", "0.45 (an end of the interval around 0.5)"),
        ("sse <= 1", "undefined: why"),
        ("rand >= 0", "this run has no such metric"),
    ],
)
def test_gates_that_fail(gate, words):
    with pytest.raises(ce.GatesFailed) as failure:
        SCORES.check(["purity >= 0"], gate)
    assert str(failure.value) == f"{gate} fails for the run: {words}"
    copy = pickle.loads(pickle.dumps(failure.value))
    assert ([each.passed for each in copy.verdicts], copy.run) == ([True, False], None)


@pytest.mark.parametrize(
    ("gates", "words"), [([], "at least one"), ("purity drop <= 1", "write_run")]
)
def test_a_check_that_could_not_fail_is_refused(gates, words):
    with pytest.raises(ce.InputError, match=words):
        SCORES.check(gates)


def test_a_metric_that_noise_flatters_needs_the_noise_settled(spark, tmp_path):
    df = points_table(spark, [0, 1, 10, 11, -50, 60], [0, 0, 1, 1, -1, -1])
    ev = ce.Evaluation(df, features_col="features")
    gates = ["sse <= 2", "davies_bouldin <= 2", "calinski_harabasz >= 0", "silhouette >= 0"]
    for judge in (
        lambda: ev.scores().check(gates, "noise_share >= 0"),
        lambda: ce.write_run(spark, ev, output=tmp_path, dataset="d", gates=gates),
    ):
        with pytest.raises(ce.GatesFailed, match="gives up on more rows") as failure:
            judge()
        assert [each.passed for each in failure.value.verdicts][:4] == [False, False, False, True]
    assert ev.scores().check(gates, "noise_share <= 0.5")
    assert ce.evaluate(df, features_col="features", unclustered="drop").check(gates)
