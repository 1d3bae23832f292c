"""The best threshold is that of all the pairs' scores, by brute force."""

import numpy as np
import pandas as pd
import pytest

import spark_clustereval as ce
from benchmarks.sampled_truth import class_sums
from spark_clustereval.labels.ratio_estimates import estimate
from spark_clustereval.pairs.score_scales import Scale
from tests.support.graphs import clusters_at

ITEMS = 600
RNG = np.random.default_rng(1)
LABELS = np.sort(RNG.integers(0, 150, ITEMS))
LEFT = RNG.integers(0, ITEMS - 3, 900)
PAIRS = pd.DataFrame({"id_l": LEFT, "id_r": LEFT + RNG.integers(1, 4, 900)})
PAIRS["score"] = RNG.normal(1.5 * (LABELS[PAIRS.id_l] == LABELS[PAIRS.id_r]))


def every_threshold(classes, draws, by_size):
    """The scores at each score of a pair. With every class once, the estimates are exact."""
    rows = {}
    for threshold in sorted(set(PAIRS.score), reverse=True):
        sums = class_sums(clusters_at(ITEMS, PAIRS, threshold), LABELS)
        sample = sums._make(each[classes] for each in sums)._replace(draws=draws)
        rows[threshold] = {name: e.value for name, e in estimate(sample, by_size).items()}
    return pd.DataFrame(rows).T


@pytest.mark.parametrize("design", [None, "by_size"])
@pytest.mark.slow
def test_each_metric_s_best_is_that_of_all_thresholds(spark, monkeypatch, design):
    # On so coarse a grid, hardly a best is a point of it.
    monkeypatch.setattr("spark_clustereval.pairs.running_totals.GRID_SIZE", 5)
    names = np.unique(LABELS)
    classes = np.arange(0, len(names), 3 if design else 1)
    draws = 1.0 + names[classes] % 4 if design else np.ones(len(classes))
    label = pd.Series(LABELS).where(np.isin(LABELS, names[classes]))
    rows = pd.DataFrame({"id": range(ITEMS), "label": label, "hits": 1 + LABELS % 4})
    curve = ce.threshold_curve(
        spark.createDataFrame(rows),
        pairs=spark.createDataFrame(PAIRS),
        id_col="id",
        label_col="label",
        **({"design": design, "draws_col": "hits"} if design else {}),
    )
    expected = every_threshold(classes, draws, design is not None)
    round_values = Scale("score", float(PAIRS.score.min()), float(PAIRS.score.max())).round_values()
    assert len(curve.scores.keys() - round_values) <= 13
    metrics = [name for name in expected if name in curve.scores[curve.best()]]
    for metric in set(metrics) - {"bcubed_f1_macro"}:
        assert curve.best(metric) == expected[metric].round(11).idxmax(), metric
    for threshold, scores in curve.scores.items():
        at = expected.loc[expected.index[expected.index >= threshold].min(), metrics]
        assert [scores[m] for m in metrics] == pytest.approx(list(at))
        sizes = np.bincount(clusters_at(ITEMS, PAIRS, threshold))
        assert (scores["n_clusters"], scores["largest_cluster_size"]) == (len(sizes), sizes.max())
    if design:
        with pytest.raises(ce.InputError, match="Give threshold_curve the thresholds"):
            curve.best("bcubed_f1_macro")


def test_a_much_repeated_score_does_not_crowd_out_the_others(spark):
    pairs = spark.range(2000).selectExpr(
        "2 * id AS id_l", "2 * id + 1 AS id_r", "least(id, 20) / 20 AS score"
    )
    curve = ce.threshold_curve(spark.range(4000), pairs=pairs, id_col="id")
    assert list(curve.scores) == sorted([0.001, 0.01, 0.99, 0.999, *np.arange(21) / 20])
