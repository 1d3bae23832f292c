import numpy as np
import pytest

import spark_clustereval as ce
from tests.support.oracles import assert_scores, label_metrics, labelled, noisy_labels, partitions


def test_known_jaccard_distance(spark):
    result = ce.compare(partitions(spark, "123 45 67 8", "12 35 4 678"), baseline_col="label")
    expected = {"jaccard_distance": 47 / 96, "split_rate": 7 / 24, "merge_rate": 7 / 24}
    assert_scores(result.scores, expected)


def test_kinds_of_change(spark):
    df = partitions(spark, "abx cde f gh ijk l y", "ab cd e fgh ij kl z")
    result = ce.compare(df, baseline_col="label")
    expected = {"n_unchanged": 1, "n_split_only": 1, "n_merged_only": 3, "n_split_and_merged": 1}
    expected |= {"n_added": 1, "n_removed": 2, "n_baseline_clusters": 6, "n_clusters": 6}
    assert_scores(result.scores, expected)
    assert result.splits.collect() == [(1, 3, 2, 1, 1), (4, 3, 2, 4, 1)]
    assert result.merges.collect() == [(3, 3, 2, 3, 1), (5, 2, 2, 4, 1)]


def test_weights_and_labels(spark):
    (new, labels), (old, _) = noisy_labels(0), noisy_labels(1)
    weights = np.arange(60) % 3
    df = labelled(spark, new, labels, old=old, w=weights)
    scores = ce.compare(df, baseline_col="old", label_col="label", weight_col="w").scores
    new, old, labels = (np.repeat(each, weights) for each in (new, old, labels))
    between, after, before = (label_metrics(*p) for p in ((new, old), (new, labels), (old, labels)))
    expected = {f"{name}_change": after[name] - before[name] for name in after if name[:2] != "n_"}
    assert_scores(scores, expected | {"split_rate": 1 - between["bcubed_recall"]})


def test_nothing_in_common(spark):
    with pytest.raises(ce.InputError, match="None of the 4 rows"):
        ce.compare(partitions(spark, "ab", "cd"), baseline_col="label")
