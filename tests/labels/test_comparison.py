import numpy as np
import pytest
from pyspark.sql import Row
from sklearn.metrics import adjusted_rand_score

import spark_clustereval as ce
from benchmarks.sampled_truth import class_sums
from tests.support.oracles import assert_scores, label_metrics, labelled, noisy_labels, partitions


def test_known_jaccard_distance(spark):
    result = ce.compare(partitions(spark, "123 45 67 8", "12 35 4 678"), baseline_col="label")
    expected = {"jaccard_distance": 47 / 96, "split_rate": 7 / 24, "merge_rate": 7 / 24}
    assert_scores(result.scores, expected)
    assert result.verdict is None


def test_kinds_of_change(spark):
    df = partitions(spark, "abx cde f gh ijk l y", "ab cd e fgh ij kl z")
    result = ce.compare(df, baseline_col="label")
    expected = {"n_unchanged": 1, "n_split_only": 1, "n_merged_only": 3, "n_split_and_merged": 1}
    expected |= {"n_added": 1, "n_removed": 2, "n_baseline_clusters": 6, "n_clusters": 6}
    assert_scores(result.scores, expected)
    assert result.splits.collect() == [(1, 3, 2, 1, 1), (4, 3, 2, 4, 1)]
    assert result.merges.collect() == [(3, 3, 2, 3, 1), (5, 2, 2, 4, 1)]


@pytest.mark.runtime
@pytest.mark.smoke
def test_weights_and_labels(spark):
    (new, labels), (old, _) = noisy_labels(0), noisy_labels(1)
    weights = np.arange(60) % 3
    df = labelled(spark, new, labels, old=old, w=weights)
    scores = ce.compare(df, baseline_col="old", label_col="label", weight_col="w").scores
    new, old, labels = (np.repeat(each, weights) for each in (new, old, labels))
    between, after, before = (label_metrics(*p) for p in ((new, old), (new, labels), (old, labels)))
    expected = {f"{name}_change": after[name] - before[name] for name in after if name[:2] != "n_"}
    assert expected.pop("bcubed_f1_trivial_change") == 0
    assert_scores(scores, expected | {"split_rate": 1 - between["bcubed_recall"]})


def test_nothing_in_common(spark):
    with pytest.raises(ce.InputError, match="None of the 4 rows"):
        ce.compare(partitions(spark, "ab", "cd"), baseline_col="label")


@pytest.mark.runtime
def test_stable_ids_and_where_added_rows_landed(spark):
    df = partitions(spark, "abc de fg h", "abxy cde f g z")
    change = ce.compare(df, baseline_col="label")
    assert sorted(change.id_map.drop("entity_id").collect(), key=str) == sorted(
        map(
            Row("cluster", "baseline_cluster", "status", "overlap"),
            *zip(
                (0, 0, "kept", 2),
                (1, 1, "kept", 2),
                (2, 2, "kept", 1),
                (3, None, "new", 0),
                (4, None, "new", 0),
                (None, 3, "retired", 0),
                strict=True,
            ),
        ),
        key=str,
    )
    assert sorted(change.moved_items.collect()) == [("c", 1, 0), ("g", 3, 2)]
    agreement = adjusted_rand_score(list("0001122"), list("0011123"))
    expected = {"n_added_to_old_clusters": 2, "n_added_to_new_clusters": 1}
    assert_scores(change.scores, expected | {"baseline_adjusted_rand": agreement})


@pytest.mark.runtime
def test_paired_changes_agree_with_a_paired_bootstrap(spark):
    rng = np.random.default_rng(0)
    labels = np.repeat(np.arange(600), rng.integers(1, 8, 600))
    old = np.where(rng.random(len(labels)) < 0.3, rng.integers(0, 600, len(labels)), labels)
    new = np.where(rng.random(len(labels)) < 0.1, labels, old)
    df = labelled(spark, new, np.where(labels < 150, labels, np.nan), old=old)
    result = ce.compare(df, baseline_col="old", label_col="label", design="uniform")
    scores = result.scores
    before, after = class_sums(old, labels), class_sums(new, labels)
    gains, sizes = (after.precision - before.precision)[:150], after.sizes[:150]
    drawn = rng.integers(0, 150, (4000, 150))
    spread = (gains[drawn].sum(axis=1) / sizes[drawn].sum(axis=1)).std()
    assert scores["bcubed_precision_change"] == pytest.approx(gains.sum() / sizes.sum())
    width = 2 * 1.96 * spread * np.sqrt(1 - sizes.sum() / len(labels))
    assert np.ptp(scores.interval("bcubed_precision_change")) == pytest.approx(width, rel=0.1)
    assert scores.method("bcubed_f1_change") == "estimated, uniform"
    low, high = scores.interval("bcubed_f1_change")
    assert scores["bcubed_f1_change_margin"] == pytest.approx((high - low) / 2)
    assert (result.verdict, low > 0) == ("better", True)
