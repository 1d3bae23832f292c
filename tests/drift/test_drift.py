"""Drift between two tables of different rows."""

import numpy as np
import pytest
from pyspark.ml.linalg import Vectors
from pyspark.sql import functions as F

import spark_clustereval as ce
from benchmarks.scorecard.drift import drift_of as drift_in_memory
from benchmarks.scorecard.shapes import Table
from spark_clustereval.drift.statistics import stability_terms
from tests.support.oracles import assert_scores, labelled, points_table

CENTRES = 5 * np.random.default_rng(0).standard_normal((30, 6))


def draw(seed, rows=3000):
    rng = np.random.default_rng(seed)
    clusters = rng.integers(0, 30, rows)
    return CENTRES[clusters] + rng.standard_normal((rows, 6)), clusters


@pytest.fixture(scope="module")
def baseline(spark):
    return points_table(spark, *draw(1))


def drift_of(spark, baseline, points, clusters, **options):
    df = points_table(spark, points, clusters)
    return ce.drift(df, baseline=baseline, features_col="features", **options)


@pytest.mark.runtime
@pytest.mark.slow
def test_the_scores_against_brute_force(spark, baseline):
    (old, before), (new, now) = draw(1), draw(2, 2000)
    new, now = new + 0.3, np.where(now == 4, 77, now)
    shares = [np.bincount(each, minlength=78)[[*range(30), 77]] + 0.5 for each in (now, before)]
    p, q = shares[0] / 2000, shares[1] / 3000
    outliers, shifts = [], []
    for cluster in set(now) - {77}:
        x, y = old[before == cluster], new[now == cluster]
        held_out = sorted(np.linalg.norm(x[i] - np.delete(x, i, 0).mean(0)) for i in range(len(x)))
        limit = held_out[int(np.ceil(round(0.95 * (len(x) + 1), 9))) - 1]
        outliers += list(np.linalg.norm(y - x.mean(0), axis=1) > limit)
        spreads = [each.var(0, ddof=1).sum() for each in (x, y)]
        excess = ((x.mean(0) - y.mean(0)) ** 2).sum() - spreads[0] / len(x) - spreads[1] / len(y)
        shifts += [np.sqrt(max(0, excess) / spreads[0])] * len(y)
    expected = {
        "new_cluster_share": np.mean(now == 77),
        "outlier_share": np.mean(outliers),
        "centroid_shift": np.mean(shifts),
    }
    result = drift_of(spark, baseline, new, now)
    assert_scores(result.scores, expected | {"n_rows": 2000, "n_baseline_rows": 3000})
    index = (p - q) @ np.log(p / q) - 30 * (1 / 2000 + 1 / 3000)
    assert result.scores["population_stability"] == pytest.approx(index, abs=1e-3)
    changes = {row.cluster: row.change for row in result.clusters.collect()}
    assert (changes[77], changes[4]) == ("new", "emptied")


@pytest.mark.slow
def test_two_samples_of_small_wide_clusters_show_no_drift(spark, compiled):
    rng, clusters = np.random.default_rng(0), np.arange(20_000) % 1000
    centres = rng.standard_normal((1000, 384))
    before, now = (
        points_table(spark, centres[clusters] + rng.standard_normal((20_000, 384)), clusters)
        for _ in "ab"
    )
    scores = ce.drift(now, baseline=before, features_col="features").scores
    assert scores["population_stability"] < 0.02
    assert 0.04 <= scores["outlier_share"] <= 0.06
    assert scores["centroid_shift"] < 0.05
    assert scores["n_drifted_clusters"] == 0


@pytest.mark.parametrize("change", ["moved", "grew", "emptied", "spread", "tightened"])
@pytest.mark.slow
def test_a_planted_change_is_ranked_first(spark, baseline, change):
    points, clusters = draw(3)
    own = clusters == 11
    if change == "moved":
        points[own] += 0.5
    elif change == "spread":
        points[own] = CENTRES[11] + 2 * (points[own] - CENTRES[11])
    elif change == "tightened":
        points[own] = CENTRES[11] + 0.5 * (points[own] - CENTRES[11])
    elif change == "grew":
        more, theirs = draw(4)
        points, clusters = (
            np.vstack([points, more[theirs == 11]]),
            np.append(clusters, theirs[theirs == 11]),
        )
    else:
        points, clusters = points[~own], clusters[~own]
    result = drift_of(spark, baseline, points, clusters)
    first = result.clusters.first()
    assert (first.cluster, first.change, first.rank, result.scores["n_drifted_clusters"]) == (
        11,
        change,
        1,
        1,
    )
    assert "Cluster &#8220;11&#8221;" in ce.report(result)


def test_a_model_that_was_fitted_again_is_paired_by_centroid(spark, baseline):
    points, clusters = draw(5)
    kept = clusters != 3
    result = drift_of(
        spark, baseline, points[kept], [f"c{29 - n}" for n in clusters[kept]], match="centroid"
    )
    first, *others = result.clusters.collect()
    assert (first.cluster, first.baseline_cluster, first.change) == (None, 3, "emptied")
    assert all(row.cluster == f"c{29 - row.baseline_cluster}" and not row.change for row in others)


def test_a_model_that_was_fitted_again_is_refused_under_its_ids(spark, baseline):
    points, clusters = draw(5)
    with pytest.raises(ce.InputError, match=r"'\d+' lies where '\d+' was.*match='centroid'"):
        drift_of(spark, baseline, points, (clusters + 1) % 30)


def test_the_limit_of_the_outliers_is_exact_among_equal_and_nearly_equal_distances(spark):
    rng = np.random.default_rng(0)
    # The limit of the second cluster lies among 2,000 distances that differ in the sixth digit.
    near_one = 1 + 1e-5 * rng.random(1000)
    old = np.concatenate([rng.integers(0, 40, 2000), near_one, -near_one, np.zeros(100)])
    before = np.repeat([0, 1], [2000, 2100])
    new = np.concatenate([np.linspace(0, 40, 900), 2100 / 2099 * np.linspace(1, 1.00001, 900)])
    now = np.repeat([0, 1], 900)
    result = drift_of(spark, points_table(spark, old, before).repartition(3), new, now)
    shares = {row.cluster: row.outlier_share for row in result.clusters.collect()}
    for cluster in (0, 1):
        x = old[before == cluster]
        held_out = np.sort(abs(x - (x.sum() - x) / (len(x) - 1)))
        limit = held_out[int(np.ceil(0.95 * (len(x) + 1))) - 1]
        assert shares[cluster] == np.mean(abs(new[now == cluster] - x.mean()) > limit)


def test_a_table_has_not_drifted_from_itself(spark):
    values = [-10] * 40 + [10] * 40 + [0] * 919 + [1]
    df = points_table(spark, values, [0] * 1000)
    row = ce.drift(df, baseline=df.repartition(3), features_col="features").clusters.first()
    assert (row.change, row.evidence) == (None, pytest.approx(0, abs=1e-6))


def test_spark_gathers_the_evidence_that_the_scorecard_measures(spark):
    rng = np.random.default_rng(0)
    now, before = (
        Table(rng.lognormal(level, 1, (rows, 3)), np.arange(rows) % 6)
        for level, rows in ((0.6, 120), (0, 1200))
    )
    result = drift_of(spark, points_table(spark, *before).repartition(3), *now)
    evidence = [row.evidence for row in result.clusters.orderBy("cluster").collect()]
    assert evidence == pytest.approx(drift_in_memory(now, before).strongest()[0])
    assert min(evidence) > 1


def test_the_report_claims_no_change_of_shares_that_chance_explains(spark):
    def report(times):
        now = labelled(spark, ([0] * 14 + [1] * 6) * times, [0] * 20 * times)
        before = labelled(spark, ([0] * 8 + [1] * 12) * times, [0] * 20 * times)
        return ce.report(ce.drift(now, baseline=before))

    assert "with so few rows chance may explain" in report(1)
    assert "the shares changed much" in report(20)


def test_noise_is_a_share_and_ids_match_across_types(spark):
    before = labelled(spark, [0, 1, 2, -1] * 200, [0] * 800)
    now = labelled(spark, [0.0, 1.0, 2.0, -1.0, -1.0, -1.0] * 200, [0] * 1200)
    result = ce.drift(now, baseline=before)
    first = result.clusters.first()
    assert (first.cluster, first.change, first.share, first.baseline_share) == (
        None,
        "grew",
        0.5,
        0.25,
    )
    assert_scores(result.scores, {"new_cluster_share": 0, "noise_share": 0.5})
    assert "outlier_share" not in result.scores
    assert ce.drift(now, baseline=before, unclustered="drop").scores["population_stability"] == 0


def test_sparse_vectors_under_cosine_ignore_length(spark):
    def rows(scale):
        points, clusters = draw(6, 900)
        vectors = (Vectors.sparse(2**18, range(0, 6000, 1000), scale * x) for x in points)
        return spark.createDataFrame(
            zip(clusters.tolist(), vectors, strict=True), ["prediction", "features"]
        )

    scores = ce.drift(rows(10), baseline=rows(1), features_col="features", distance="cosine").scores
    assert scores["centroid_shift"] == 0
    assert scores["outlier_share"] < 0.05


@pytest.mark.runtime
@pytest.mark.slow
def test_each_table_is_read_at_most_twice(baseline, scans):
    ce.drift(scans.watch(baseline), baseline=baseline, features_col="features").clusters.collect()
    assert scans.taken() == 2
    ce.drift(baseline, baseline=scans.watch(baseline), features_col="features").clusters.collect()
    assert scans.taken() == 2


def test_bad_input_says_which_table_it_is_in(baseline):
    def refused(cause, df=baseline, earlier=baseline, **options):
        with pytest.raises(ce.InputError, match=cause):
            ce.drift(df, baseline=earlier, **options)

    refused("In the baseline: The table is empty", earlier=baseline.limit(0))
    refused("In the baseline: Column 'prediction'", earlier=baseline.drop("prediction"))
    refused("match='centroid'", df=baseline.withColumn("prediction", F.col("prediction") + 100))
    refused("needs features_col", match="centroid")
    shorter = baseline.withColumn("features", F.slice("features", 1, 2))
    refused("2 dimensions in the input and 6", df=shorter, features_col="features")
    refused("distance", features_col="features", distance="gower")


@pytest.mark.parametrize("rows", [200, 1000, 100_000])
def test_a_long_tail_of_tiny_clusters_neither_hides_a_change_nor_makes_one(rows):
    rng, shares = np.random.default_rng(0), np.array([20_000, 20_000, *[2] * 300]) / 40_600
    moved = np.append([0.3, 0.7] * np.array(shares[:2].sum()), shares[2:])

    def index(now):
        counts = rng.multinomial(rows, now), rng.multinomial(40_600, shares)
        kept = sum(counts) > 0
        return stability_terms(*(each[kept] * 1.0 for each in counts)).sum()

    assert np.mean([index(shares) for _ in range(50)]) == pytest.approx(0, abs=0.01)
    true = (moved - shares) @ np.log(moved / shares)
    assert np.mean([index(moved) for _ in range(50)]) == pytest.approx(true, abs=0.03)


@pytest.mark.slow
def test_one_far_row_in_the_baseline_is_named(spark):
    points, clusters = draw(1, 6000)
    points[0] = 1e5
    result = drift_of(spark, points_table(spark, points, clusters), *draw(2))
    assert "one far row" in result.scores.note("centroid_shift")
    for gate in ("centroid_shift <= 1", "outlier_share <= 1"):
        with pytest.raises(ce.GatesFailed, match="one far row"):
            result.scores.check(gate)
    equal = points_table(spark, [0] * 199 + [1], [0] * 200)
    assert ce.drift(equal, baseline=equal, features_col="features").scores["centroid_shift"] == 0
