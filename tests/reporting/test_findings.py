"""Each sentence of a report or a sweep, where it must appear and where it must not."""

import copy
import math
import pickle

import pytest
from pyspark.sql import Row

import spark_clustereval as ce
from spark_clustereval.options import LabelOptions
from spark_clustereval.reporting import findings
from spark_clustereval.reporting.page import CLUSTERS, ClusterCard, Section, Table, headline_cards
from spark_clustereval.reporting.rendering import render
from spark_clustereval.results.scores import Score


def scores_of(**values):
    values = {"n_rows": 1000, "n_clusters": 5, "n_unclustered": 0} | values
    return ce.Scores(
        {
            name: v if isinstance(v, Score) else Score(v, method="exact, euclidean")
            for name, v in values.items()
        }
    )


def policies(values):
    names = [name for name in ("unclustered", "unlabelled") if name in values]
    return LabelOptions(cluster_col="c", **{name: values.pop(name) for name in names})


def said(**values):
    rows = policies(values)
    return " ".join(findings.of_scores(scores_of(**values), rows))


SPLIT = {"bcubed_precision": 0.9, "bcubed_recall": 0.6}
MIXED = {"bcubed_precision": 0.6, "bcubed_recall": 0.9}
NOISY = {"silhouette": 0.6, "n_unclustered": 600, "unclustered": "drop"}
JUDGED = {"silhouette_chance": Score(0.01, (0.005, 0.015))}
ESTIMATED = {"bcubed_f1": Score(0.8, (0.7, 0.9)), "n_classes": 40, "n_unlabelled": 900}
# The words; scores that must give them; and a change to those scores that must not.
SENTENCES = [
    ("estimates for the whole table, from 40", ESTIMATED, {"bcubed_f1": 0.8}),
    ("Classes are split:", SPLIT, {"bcubed_recall": 0.88}),
    ("Classes are mixed together:", MIXED, SPLIT),
    (
        "or their rows have no cluster",
        SPLIT | {"unclustered": "no_credit", "n_unclustered": 300},
        {"unclustered": "drop"},
    ),
    (
        "pooled as rows without a cluster",
        MIXED | {"unclustered": "one_cluster", "n_unclustered": 300},
        {"n_unclustered": 0},
    ),
    (
        "share clusters with unlabelled rows",
        MIXED | {"unlabelled": "no_credit", "n_unlabelled": 300},
        {"unlabelled": "drop"},
    ),
    ("small classes fare", SPLIT | {"bcubed_recall_macro": 0.4}, {"bcubed_recall_macro": 0.58}),
    ("large classes fare", MIXED | {"bcubed_precision_macro": 0.9}, SPLIT),
    ("are better than chance:", JUDGED | {"silhouette": 0.06}, {"silhouette": 0.02}),
    ("are no better than chance", JUDGED | {"silhouette": 0.02}, {"silhouette": 0.06}),
    (
        "not clearly better than chance: their silhouette is 0.340, where similar rows without "
        "groups score 0.270, or up to 0.350 by luck",
        {"silhouette": 0.34, "silhouette_chance": Score(0.27, (0.19, 0.35))},
        {"silhouette": 0.37},
    ),
    (
        "are no better than chance",
        JUDGED | {"silhouette": Score(0.03, (0.02, 0.04))},
        {"silhouette": 0.03},
    ),
    (
        "chance, but only 40% of the rows were scored",
        JUDGED | NOISY,
        {"unclustered": "one_cluster"},
    ),
    ("stand well apart", JUDGED | {"silhouette": 0.711}, {"silhouette": 0.45}),
    ("stand well apart", JUDGED | {"silhouette": 0.711}, {"silhouette_chance": 0.71}),
    ("stand well apart", JUDGED | {"silhouette": 0.711}, {"silhouette_chance": math.nan}),
    ("well apart", JUDGED | {"silhouette": 0.2, "singleton_share": 0.75}, {"singleton_share": 0}),
    ("stand somewhat apart", JUDGED | {"silhouette": 0.3}, {"silhouette": 0.2}),
    ("lie close together", JUDGED | {"silhouette": 0.059}, {"silhouette": 0.711}),
    (
        "lie close together",
        JUDGED | {"silhouette": Score(0.3, method="exact, cosine")},
        {"silhouette": 0.3},
    ),
    ("only over 99% of the rows", NOISY | {"n_unclustered": 1}, {"n_only_in_truth": 1}),
    ("only 90% of the", {"silhouette": 0.6, "n_invalid_features": 100}, {"n_invalid_features": 0}),
    ("would score is not known", {"silhouette": 0.3}, JUDGED),
    ("no closer to its own", {"silhouette": -0.1}, {"silhouette": math.nan}),
    ("others average 0.80", {"silhouette": 0.2, "singleton_share": 0.75}, {"silhouette": 0.01}),
    (
        "too wide to judge",
        {"silhouette": Score(0.52, (0.3, 0.74), "sampled, euclidean")},
        {"silhouette": Score(0.5, (0.498, 0.502), "sampled, euclidean")},
    ),
    ("One cluster holds 60% of the items.", {"largest_cluster_share": 0.6}, {"n_clusters": 2}),
    ("60% of the clustered items", NOISY | {"largest_cluster_share": 0.6}, {"n_unclustered": 0}),
    (
        "without a cluster count as one",
        NOISY | {"largest_cluster_share": 0.6, "unclustered": "one_cluster"},
        {"unclustered": "drop"},
    ),
    ("30% are alone", {"singleton_share": 0.3}, {"singleton_share": 0.1}),
    (
        "or have none",
        NOISY | {"singleton_share": 0.6, "unclustered": "singletons"},
        {"n_unclustered": 0},
    ),
    ("600 rows without a cluster", NOISY, {"n_unclustered": 0}),
    ("900 rows without a label", {"n_unlabelled": 900}, ESTIMATED),
    ("2 rows in classes under", {"n_small_class_rows": 2}, {"n_small_class_rows": 0}),
    ("9 rows with invalid features", {"n_invalid_features": 9}, {"n_invalid_features": 0}),
    ("1 row of weight 0", {"n_zero_weight": 1}, {"n_zero_weight": 0}),
]


@pytest.mark.parametrize(("words", "case", "change"), SENTENCES, ids=[s[0] for s in SENTENCES])
def test_a_finding_appears_only_where_the_scores_support_it(words, case, change):
    assert words in said(**case)
    assert words not in said(**case | change)


def test_the_headline_counts_the_rows_that_were_scored():
    def cards(**values):
        rows = policies(values)
        return [tuple(c) for c in headline_cards(scores_of(**values), rows) if "Rows" in c.name]

    assert cards(**NOISY) == cards(**NOISY, n_classes=3) == [("Rows scored", "400", "of 1,000")]
    assert cards(**NOISY | {"unclustered": "singletons"}) == [("Rows", "1,000", "")]
    assert cards(**ESTIMATED, unlabelled="drop") == [("Rows", "1,000", "")]
    assert cards(**NOISY, n_classes=3, n_unlabelled=100, unlabelled="drop") == [
        ("Rows scored by labels", "300 to 400", "of 1,000"),
        ("Rows scored by features", "400", "of 1,000"),
    ]


def test_classes_are_named_only_where_they_hold_much_of_the_loss():
    def named(share):
        rows = [Row(label=name * 50, lost_recall_share=share) for name in "abcdefgh"]
        return " ".join(findings.of_classes(rows, 5000))

    assert f"5 classes cause 50% of the lost recall: “{'a' * 40}…”" in named(0.1)
    assert named(0.0002) == ""
    assert list(findings.of_classes([], 5)) == []


def test_a_merge_is_advised_only_where_one_helps():
    row = Row(cluster_a="1", cluster_b="2", label="x", f1_change=0.25)
    assert "would raise F1 by 0.250" in next(findings.of_merges([row]))
    assert list(findings.of_merges([])) == []


def profile(cluster, silhouette, nearest="b", **more):
    fields = {"negative_share": max(0, 0.5 - silhouette), "ci_high": None}
    fields |= {"silhouette": silhouette, "nearest_cluster": nearest}
    return Row(cluster=cluster, **fields | more)


def advice(*worst):
    return " ".join(findings.of_profiles([*worst, *(profile(name, 0.7) for name in "bcd")]))


@pytest.mark.parametrize(
    "worst",
    [profile("a", -0.1), profile("a", -0.1, nearest=None), profile("a", 0.3)],
    ids=["negative", "nearest to noise", "low but positive"],
)
def test_a_low_silhouette_alone_names_a_cluster_but_makes_no_catch_all(worst):
    assert "Cluster “a”" in advice(worst)
    assert "catch-all" not in advice(worst)
    assert "(none)" not in advice(worst)


def test_negative_silhouettes_are_certain_and_all_counted():
    assert advice() == ""
    assert "the lowest silhouette" in advice(profile("a", -0.01, ci_high=0.05))
    assert "a negative silhouette" in advice(profile("a", -0.1, ci_high=-0.05))
    assert "In all, 4 clusters" in advice(*(profile(name, -0.1) for name in "wxyz"))
    assert "In all" not in advice(*(profile(name, -0.1) for name in "xyz"))


# For k from 2 to 6, with an elbow at 4 that every index prefers.
CURVES = {
    "sse": [900, 500, 100, 95, 90],
    "silhouette": [0.4, 0.5, 0.8, 0.6, 0.5],
    "calinski_harabasz": [500, 700, 4000, 3000, 2500],
    "davies_bouldin": [1, 0.8, 0.3, 0.6, 0.7],
    "n_clusters": [2, 3, 4, 5, 6],
}


def sweep_of(ks=range(2, 7), **changes):
    options = {n: changes.pop(n) for n in ("unclustered", "minimised_sse") if n in changes}
    curves = CURVES | changes
    scores = {k: scores_of(**{n: curve[k - 2] for n, curve in curves.items()}) for k in ks}
    return ce.Sweep(scores, **options)


SMOOTH = {"sse": [600, 400, 300, 240, 200]}
RISING = {"sse": [900, 500, 100, 150, 90]}
INFINITE = {"davies_bouldin": [math.inf] * 5}
DROPPING = {"n_unclustered": [0, 0, 600, 600, 600]}
FALLING = [0.9, 0.5, 0.4, 0.3, 0.2]
NOTES = [
    ("Recommended: k = 4, the elbow", {}, SMOOTH),
    ("Recommended: k = 4, though SSE has no elbow", SMOOTH, {"silhouette": [0.3] * 5}),
    ("no clear structure", SMOOTH | {"silhouette": [0.3] * 5}, {"ks": [3, 4]}),
    ("needs at least three", {"ks": [3, 4]}, {"ks": [3, 4, 5]}),
    ("No k can be recommended: SSE is", {"sse": [math.nan] * 5, "silhouette": [0] * 5}, SMOOTH),
    ("The indices agree", {}, {"ks": [4]}),
    ("disagree", {"davies_bouldin": FALLING}, INFINITE),
    ("davies_bouldin prefers", {}, INFINITE),
    ("davies_bouldin prefers", {}, {"davies_bouldin": [0.5] * 5}),
    ("davies_bouldin has no preference", INFINITE, {"davies_bouldin": [math.inf, 1, 1, 2, 2]}),
    ("Only one index", INFINITE | {"silhouette": [math.nan] * 5}, {"silhouette": FALLING}),
    ("k = 2 gives only one", {"n_clusters": [1, 3, 4, 5, 6]}, {"n_clusters": [2, 3, 4, 5, 6]}),
    ("Try another seed", RISING | {"minimised_sse": True}, {"minimised_sse": False}),
    ("SSE rises from k = 4 to k = 5", RISING, {"n_clusters": [2, 3, 4, 4, 6]}),
    ("SSE rises", RISING, {"n_unclustered": [0, 0, 600, 0, 0]}),
    ("look beyond it", {"davies_bouldin": FALLING}, {"davies_bouldin": [1, 1, 0.2, 0.2, 0.2]}),
    ("edge of the range", {"ks": [3, 4]}, {"ks": [4]}),
    (
        "not clustering may do as well",
        SMOOTH | {"silhouette": FALLING},
        {"sse": [100, 90, 82, 76, 71], "calinski_harabasz": [9e4, 4, 3, 2, 1]},
    ),
    ("in which noise counts as 0", DROPPING, {"n_unclustered": [0] * 5}),
    ("across different noise", DROPPING, {"n_unclustered": [600] * 5}),
]


@pytest.mark.parametrize(("words", "case", "change"), NOTES, ids=[note[0] for note in NOTES])
def test_a_note_of_a_sweep_appears_only_where_the_scores_support_it(words, case, change):
    assert words in " ".join(sweep_of(**case).notes)
    assert words not in " ".join(sweep_of(**case | change).notes)


def test_an_index_that_is_infinite_throughout_has_no_best_k():
    assert sweep_of(**INFINITE).best("davies_bouldin") is None
    assert sweep_of(calinski_harabasz=[1, 2, math.inf, math.inf, 3]).best("calinski_harabasz") == 4


def test_clusterings_that_we_did_not_fit_get_no_advice_on_seeds():
    assert "seed" not in repr(sweep_of(**RISING))


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_results_can_be_pickled_and_copied(clone):
    sweep = sweep_of()
    assert repr(clone(sweep)) == repr(sweep)
    assert clone(sweep).best("silhouette") == clone(sweep).recommended == 4
    with pytest.raises(TypeError):
        clone(sweep).scores[2] = None
    assert clone(sweep.scores[2]) == sweep.scores[2]
    assert type(clone(ce.Report("page"))) is ce.Report
    assert clone(ce.ml.BCubedEvaluator(beta=2)).setLabelCol("y").getBeta() == 2


def test_no_question_printing_or_report_changes_a_sweep():
    sweep = sweep_of(**DROPPING)
    before = pickle.dumps(copy.deepcopy(sweep))
    sweep.best("silhouette")
    sweep.scores[4].check("silhouette >= 0")
    repr(sweep)
    sweep._repr_html_()
    ce.report(sweep)
    assert pickle.dumps(copy.deepcopy(sweep)) == before


def test_a_page_that_is_cut_to_size_leaves_its_section_whole(monkeypatch):
    monkeypatch.setattr("spark_clustereval.reporting.rendering.MAX_PAGE_BYTES", 0)
    cells = [["cluster", "what is in it"], ["a", "long words"]]
    section = Section("Title", [], tables=[Table(CLUSTERS, "", cells, [0])])
    section.clusters.append(ClusterCard("a", 1, label="x" * 100))
    before = copy.deepcopy(section)
    assert "long words" not in render("Page", [section], {})
    assert section == before
