"""What a report without labels says first, and its example rows, recomputed from the rows."""

import html
import re

import numpy as np
import pytest
from sklearn.metrics import silhouette_samples

import spark_clustereval as ce
from spark_clustereval.features.profiles import Overlap, overlap_of
from spark_clustereval.reporting import distinctness, findings
from spark_clustereval.results.scores import Score
from tests.support.oracles import points_table

WORDS = ["apple", "boat", "cello", "dune", "elm"]


def cards_of(page):
    return dict(re.findall(r"<h4>Cluster (\d+)(.*?)</article>", page, re.DOTALL))


def ids_of(card, kind):
    return [int(id_) for id_ in re.findall(rf"<td>{kind}</td><td>(\d+)", card)]


@pytest.fixture(scope="module")
def topics(spark):
    """Five topics by angle. Cluster 3 fuses the last two, and cluster 9 holds rows of all."""
    random = np.random.default_rng(0)
    topic = np.repeat(range(5), [80, 80, 80, 80, 50])
    points = np.eye(40)[topic] + 0.08 * random.standard_normal((len(topic), 40))
    points *= random.lognormal(0, 1, (len(topic), 1))
    clusters = np.where(np.arange(len(topic)) % 6 == 0, 9, np.minimum(topic, 3))
    texts = [f"about the {WORDS[each]}" for each in topic]
    df = points_table(spark, points, clusters, text=np.array(texts))
    page = ce.report(df, features_col="features", distance="cosine", id_col="id", text_col="text")
    values = silhouette_samples(points, clusters, metric="cosine")
    return html.unescape(page), topic, clusters, values


@pytest.mark.slow
def test_the_first_screen_gives_the_share_of_misfits_and_names_the_catch_all(topics):
    page, _, _, values = topics
    verdict, names, _ = re.findall("<p>(.*?)</p>", page.partition("</header>")[0])
    assert "are better than chance" in verdict
    assert f"in part: {(values < 0).mean():.0%} of the rows lie nearer to another" in verdict
    assert re.search(r"\. “9[^”]*” is a catch-all", names)
    assert [id_ for id_, card in cards_of(page).items() if "<dd>a catch-all" in card] == ["9"]


@pytest.mark.slow
def test_typical_rows_are_of_the_better_half_and_a_card_says_if_they_are_negative(topics):
    page, _, clusters, values = topics
    for id_, card in cards_of(page).items():
        typical = values[ids_of(card, "typical")]
        assert typical.min() >= np.median(values[clusters == int(id_)])
        warning = re.search(r"Even of the typical rows, (\d) of 3", card)
        assert (int(warning[1]) if warning else 0) == (typical < 0).sum()
    assert "Even of the typical rows" in cards_of(page)["9"]


@pytest.mark.slow
def test_a_split_shows_the_rows_and_the_words_of_both_halves(topics):
    page, topic, _, _ = topics
    card = cards_of(page)["3"]
    assert topic[ids_of(card, "larger half")].tolist() == [3, 3, 3]
    assert topic[ids_of(card, "smaller half")].tolist() == [4, 4, 4]
    assert re.search(r"words of the larger half</dt><dd>dune \(100%\)</dd>", card)
    assert re.search(r"words of the smaller half</dt><dd>elm \(100%\)</dd>", card)


@pytest.mark.parametrize("has_profiles", [True, False])
def test_the_overlap_counts_weights_and_leaves_out_noise_and_singletons(
    spark, monkeypatch, has_profiles
):
    if not has_profiles:
        monkeypatch.setattr("spark_clustereval.features.profiles.MAX_COMPARED_CLUSTERS", 2)
    random = np.random.default_rng(0)
    clusters = np.r_[np.arange(150) % 3, 10 + np.arange(40), [-1] * 40]
    points = random.standard_normal((230, 2)) + np.c_[2 * clusters, clusters]
    weights = np.where(np.isin(clusters, [0, 1]), random.integers(1, 9, 230), 1)
    df = points_table(spark, points, clusters, weight=weights)
    evaluation = ce.Evaluation(df, features_col="features", weight_col="weight", noise_label=-1)
    repeated = np.repeat(np.arange(190), weights[:190])
    values = silhouette_samples(points[repeated], clusters[repeated])[clusters[repeated] < 3]
    share = pytest.approx((values < 0).mean())
    assert overlap_of(evaluation.states.features) == (share, not has_profiles, True, False, 2)


PLAIN = Overlap(0.3, is_estimate=False, is_weighted=False, covers_all_rows=True, features=2)


@pytest.mark.parametrize(
    ("silhouette", "change", "words"),
    [
        (0.059, {}, "lie close together and overlap a lot: 30% of the rows lie nearer"),
        (0.059, {"share": 0}, "lie close together but hardly overlap: none of the rows"),
        (0.711, {"share": 0.001}, "stand well apart and hardly overlap: under 1% of"),
        (0.711, {"share": 0.1}, "stand well apart but overlap in part"),
        (0.059, {"is_estimate": True}, "an estimated 30% of"),
        (0.711, {"is_estimate": True, "share": 0}, "by an estimate, under 1% of"),
        (0.059, {"is_weighted": True, "covers_all_rows": False}, "share a cluster, by weight,"),
    ],
)
def test_the_grade_follows_the_silhouette_and_the_overlap(silhouette, change, words):
    assert words in distinctness.graded(silhouette, "euclidean", PLAIN._replace(**change))


@pytest.mark.parametrize(
    ("silhouette", "features", "is_excused"),
    [
        (0.018, 384, True),
        (0.059, 384, True),
        (0.059, 2, False),
        (0.7, 384, False),
        (-0.1, 384, False),
    ],
)
def test_only_many_features_excuse_a_low_silhouette(silhouette, features, is_excused):
    values = {"n_rows": 100, "n_clusters": 5, "silhouette": silhouette, "silhouette_chance": 0.012}
    scores = ce.Scores(
        {name: Score(value, method="exact, euclidean") for name, value in values.items()}
    )
    text = findings.of_silhouette(scores, None, PLAIN._replace(features=features))
    assert ("even useful clusters can score this low" in text) == is_excused
    assert ("sure lead of over 0.01" in text) == (silhouette == 0.018)
    assert "overlap a lot: 30%" in text
