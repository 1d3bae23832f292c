"""The first screens of sweeps, stability, drift and memberships, recomputed from the rows."""

import itertools
import re

import numpy as np
import pytest
from sklearn import metrics

import spark_clustereval as ce
from spark_clustereval.features.profiles import overlap_of
from spark_clustereval.labels.kinds import Memberships
from spark_clustereval.reporting import findings
from spark_clustereval.reporting.drift import of_drift
from spark_clustereval.reporting.memberships import of_memberships
from spark_clustereval.reporting.sections import of_stability
from spark_clustereval.reporting.sweeps import of_sweep
from spark_clustereval.results.scores import Score
from tests.support.oracles import points_table

GROUP = np.repeat(range(4), 10)
CORNERS = np.array([[0, 0], [30, 0], [0, 40], [30, 40]])
POINTS = CORNERS[GROUP] + np.random.default_rng(0).uniform(-1, 1, (40, 2))
ROW = np.arange(40)
BY_K = {
    2: GROUP // 2,
    3: np.minimum(GROUP, 2),
    4: GROUP,
    5: np.where(ROW < 5, 4, GROUP),
    6: np.where(ROW < 5, 4, np.where(ROW > 34, 5, GROUP)),
}
INDICES = {
    "silhouette": metrics.silhouette_score,
    "calinski_harabasz": metrics.calinski_harabasz_score,
    "davies_bouldin": metrics.davies_bouldin_score,
}


def scores_of(clusters, **more):
    """Return the scores of a clustering of POINTS, without the library's own formulas."""
    together = clusters[:, None] == clusters
    alike = GROUP[:, None] == GROUP
    precision, recall = (((together & alike).sum(1) / s.sum(1)).mean() for s in (together, alike))
    centroids = together @ POINTS / together.sum(1, keepdims=True)
    values = {name: index(POINTS, clusters) for name, index in INDICES.items()}
    values |= {"sse": ((POINTS - centroids) ** 2).sum(), "silhouette_chance": 0.4}
    values |= {"bcubed_f1": 2 * precision * recall / (precision + recall)}
    values |= {"n_rows": 40, "n_clusters": len(set(clusters)), "n_unclustered": 0} | more
    return ce.Scores(
        {name: Score(value, method="exact, euclidean") for name, value in values.items()}
    )


def page_of(clusterings, metric=None, **more):
    scores = {k: scores_of(clusters, **more) for k, clusters in clusterings.items()}
    section = of_sweep(ce.Sweep(scores, metric=metric))
    assert len(section.answer) <= 3
    assert not re.search(r"(?<!')\b[a-z]+_\w+\b(?!')", " ".join(section.answer + section.findings))
    return section, scores


@pytest.fixture(autouse=True)
def without_the_curves(monkeypatch):
    monkeypatch.setattr("spark_clustereval.reporting.charts.sweep_charts.curves", lambda _: None)


def test_a_sweep_with_a_perfect_clustering():
    section, scores = page_of(BY_K)
    second, first = sorted(BY_K, key=lambda k: scores[k]["silhouette"])[-2:]
    recommendation, evidence, labels = section.answer
    assert recommendation.startswith("Recommended: k = 4, the elbow")
    assert evidence.startswith(
        f"Its silhouette is {scores[first]['silhouette']:.3f}, and the next best is "
        f"{scores[second]['silhouette']:.3f}, for k = {second}."
    )
    votes = sum(
        (min if name == "davies_bouldin" else max)(BY_K, key=lambda k: scores[k][name]) == 4
        for name in INDICES
    )
    assert f"{votes} of the 3 indices prefer it" in evidence
    assert labels.startswith("The labels prefer k = 4: its BCubed F1 is 1.000")
    table = section.tables[0]
    assert {table.cells[1 + row][0]: word for row, word in table.marks.items()} == {
        "4": "recommended"
    }


def test_equal_clusterings_have_no_winner():
    section, scores = page_of({"a": GROUP, "b": GROUP, "c": BY_K[2]})
    assert section.answer[0].startswith("Nothing is recommended")
    assert f"best for a and b, at {scores['a']['silhouette']:.3f}" in section.answer[1]
    assert section.answer[2] == "The labels prefer a, b alike: each has a BCubed F1 of 1.000."
    assert {card.remark for card in section.cards[1:]} == {"equal to 1 other"}
    assert not section.tables[0].marks
    section, _ = page_of({"a": GROUP, "b": GROUP}, "bcubed_f1")
    assert "Its BCubed F1 is 1, and so is that of b. The choice is unsure" in section.answer[1]


def test_an_index_that_ties_casts_no_vote():
    section, _ = page_of(BY_K | {5: GROUP})
    assert "unsure: none of the 3 indices prefers it" in section.answer[1]


@pytest.mark.parametrize("ks", [[2], [2, 3]])
def test_a_hopeless_sweep_has_no_best_and_no_worst_among_equals(ks):
    section, scores = page_of(dict.fromkeys(ks, ROW % 2))
    assert not section.answer[0].startswith("Recommended")
    assert section.answer[1].startswith(f"The silhouette is {scores[2]['silhouette']:.3f} for ")


@pytest.mark.parametrize("metric", ["bcubed_f1", "silhouette"])
def test_the_silhouette_of_chance_does_not_discredit_a_choice_by_the_labels(metric):
    section, _ = page_of(BY_K, metric, silhouette_chance=0.99)
    assert ("means little" in section.answer[1]) == (metric == "silhouette")


def test_a_value_that_was_discounted_for_noise_says_so():
    section, _ = page_of(BY_K, "purity", purity=1, n_unclustered=10)
    assert "Its purity, with no credit for noise, is 0.750" in section.answer[1]


def mean_jaccards(first, *others):
    for cluster in set(first):
        rows = first == cluster
        yield np.mean(
            [
                max((rows & (run == id_)).sum() / (rows | (run == id_)).sum() for id_ in set(run))
                for run in others
            ]
        )


@pytest.mark.parametrize(
    ("runs", "ending"),
    [
        ([GROUP, GROUP + 1], "4 clusters, none dissolves."),
        ([GROUP, ROW % 4, ROW % 5], "4 clusters, 4 dissolve."),
        # A Jaccard similarity of exactly a half.
        ([np.array([0, 0]), np.array([0, 1])], "1 cluster, 1 dissolves."),
    ],
    ids=["perfect", "hopeless", "tiny"],
)
def test_stability(spark, runs, ending):
    names = [f"run{place}" for place in range(len(runs))]
    df = spark.createDataFrame(np.transpose(runs).tolist(), names).coalesce(1)
    section = of_stability(ce.stability(df, cluster_cols=names))
    rands = [metrics.adjusted_rand_score(*pair) for pair in itertools.combinations(runs, 2)]
    said = re.search(r"index of (\S+), .* (\S+) dissolves?\.$", section.answer[0])
    dissolved = sum(jaccard <= 0.5 for jaccard in mean_jaccards(*runs))
    assert float(said[1]) == pytest.approx(np.mean(rands), abs=5e-4)
    assert said[2] == str(dissolved or "none")
    assert section.answer[0].endswith(ending)
    assert ("Do not name" in section.answer[1]) == bool(dissolved)
    assert section.tables[0].total == len(set(runs[0]))


@pytest.mark.parametrize(
    ("before", "now", "sentences"),
    [
        ([500, 500], [500, 500], ["shows no large change", "No single cluster changed"]),
        ([9, 3], [3, 9], ["with so few rows chance may explain", "No single cluster changed"]),
        (
            [400, 400, 200],
            [500, 500, 0],
            ["has changed", "Cluster “2” held 200 rows (20%), and is now empty."],
        ),
        ([500, 500], [450, 450, 100], ["10% of the rows are in 1 cluster that the", "100 rows"]),
    ],
    ids=["equal", "tiny", "emptied", "new"],
)
def test_drift_of_the_shares(spark, before, now, sentences):
    def table(sizes):
        rows = [(cluster,) for cluster, size in enumerate(sizes) for _ in range(size)]
        return spark.createDataFrame(rows, "prediction int").coalesce(1)

    section = of_drift(ce.drift(table(now), baseline=table(before)))
    assert sentences[0] in section.answer[0]
    assert sentences[1] in section.answer[1]
    assert section.tables[1].total == max(len(before), len(now))


def memberships_page(df, **options):
    states = ce.Evaluation(df, label_col="label", unlabelled="drop", **options).states
    assert isinstance(states.labels, Memberships)
    section = of_memberships(states.scores(), states.labels)
    assert len(section.answer) <= 3
    return section


@pytest.mark.slow
def test_unlabelled_items_do_not_make_the_classes_seem_to_overlap_less(spark):
    rows = [([1, 2], ["a", "b"]), ([1], ["a"]), *[([2, 3], None)] * 8]
    df = spark.createDataFrame(rows, "prediction array<int>, label array<string>").coalesce(1)
    section = memberships_page(df, overlapping=True)
    assert section.answer[-1] == (
        "Of the items with both a cluster and a label, 50% are in several clusters, and 50% in "
        "several classes."
    )
    assert section.tables[0].total == len(section.tables[0].cells) - 1 == 3


@pytest.mark.slow
def test_soft_memberships_on_the_bounds(spark):
    shares = np.array([[0.9, 0.1, 0], [0.5, 0.5, 0], [0.4, 0.3, 0.3], [0, 0, 1], [0, 0.8, 0.2]])
    rows = [(row, place % 2) for place, row in enumerate(shares.tolist())]
    df = spark.createDataFrame(rows, "p array<double>, label int").coalesce(1)
    top = shares.max(axis=1)
    assert (
        memberships_page(df, membership_col="p")
        .answer[-1]
        .startswith(
            f"Of the items, {(top >= 0.9).mean():.0%} have at least 90% of their membership in one "
            f"cluster, and {(top < 0.5).mean():.0%} have less than half in any."
        )
    )


@pytest.mark.slow
def test_the_silhouette_that_noise_and_singletons_hold_down(spark):
    clusters = np.where(ROW < 8, -1, np.where(ROW < 10, 10 + ROW, GROUP))
    df = points_table(spark, POINTS, clusters)
    states = ce.Evaluation(df, features_col="features", noise_label=-1).states
    text = findings.of_silhouette(states.scores(), states.label_options)
    others = metrics.silhouette_samples(POINTS[8:], clusters[8:])[2:]
    assert f"With a silhouette of {others.sum() / 40:.2f}," in text
    assert "the 25% of the items that are noise or alone, and score 0" in text
    assert f"the others average {others.mean():.2f}." in text


@pytest.mark.slow
@pytest.mark.parametrize(
    ("points", "clusters"),
    [(POINTS, GROUP), (POINTS, ROW % 2), (np.array([[0.0], [2], [2], [2]]), ROW[:4] // 2)],
    ids=["perfect", "hopeless", "tiny with a tie"],
)
def test_the_silhouette_and_the_rows_nearer_to_another_cluster(spark, points, clusters):
    states = ce.Evaluation(points_table(spark, points, clusters), features_col="features").states
    scores = states.scores()
    text = findings.of_silhouette(scores, states.label_options, overlap_of(states.features))
    values = metrics.silhouette_samples(points, clusters)
    side = "closer" if values.mean() > 0 else "no closer"
    assert f"silhouette of {values.mean():.2f}, the average row is {side} to its own" in text
    share = f"{(values < 0).mean():.0%}" if (values < 0).any() else "None"
    assert f"{share} of the rows lie nearer to another cluster" in text
