"""The choice of example rows, of links to cut and of digits, and the counts in sentences."""

import itertools
import math

import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components

from spark_clustereval.inputs.examples import rounded_row
from spark_clustereval.pairs.pair_scores import PairScore
from spark_clustereval.pairs.short_thresholds import Gap, shortest_in
from spark_clustereval.pairs.suspects import ClusterLinks
from spark_clustereval.reporting.charts.cuts import weakest_side
from spark_clustereval.reporting.charts.graph_charts import RED, draw_cluster_graph
from spark_clustereval.reporting.judgements import of_review, of_wrong_pairs
from spark_clustereval.reporting.lasting_ids import of_changed_ids
from spark_clustereval.reporting.spread_rows import Group, Spread
from spark_clustereval.reporting.suspects import of_bridges, of_suspects
from spark_clustereval.results.curve_notes import score_text
from spark_clustereval.results.scores import Score, Scores


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("kind", [np.float64, np.float32])
def test_no_shorter_number_links_the_same_pairs(sign, kind):
    closeness = np.sort(sign * np.random.default_rng(0).random(60).astype(kind).astype(float))
    score = PairScore(None, sign > 0, kind is np.float32)
    for place in range(1, 60):
        gap = Gap(closeness[place - 1], closeness[place])
        short = shortest_in(gap, score.threshold(float(closeness[place])), score)
        assert (closeness >= score.cutoff(short)).sum() == 60 - place
        decimals = len(repr(short).partition(".")[2])
        shorter = np.arange(10 ** (decimals - 1) + 1) / 10 ** (decimals - 1)
        assert not ((gap[0] < sign * shorter) & (sign * shorter <= gap[1])).any()


@pytest.mark.parametrize(
    ("threshold", "sign", "short"), [(0.9734567, 1, 0.9), (0.0012123, 1, 0.001), (0.3123, -1, 0.4)]
)
def test_the_loosest_score_is_rounded_to_one_digit(threshold, sign, short):
    assert shortest_in(Gap(None, sign * threshold), threshold, PairScore(None, sign > 0)) == short


def parts(count, links):
    matrix = np.zeros((count, count))
    for one, other, _ in links:
        matrix[one, other] = 1
    return connected_components(matrix, directed=False)


@pytest.mark.parametrize("levels", [1, 2, 50])
def test_the_cut_is_the_smallest_of_the_weakest(levels):
    rng = np.random.default_rng(levels)
    for _ in range(25):
        pairs = itertools.combinations(range(7), 2)
        links = [(*pair, rng.integers(levels)) for pair in pairs if rng.random() < 0.45]
        side = weakest_side(7, links)
        if parts(7, links)[0] > 1:
            assert side is None
            continue

        def cost(side, links=links):
            crossing = [score for one, other, score in links if side[one] != side[other]]
            return max(crossing), len(crossing)

        sides = list(itertools.product([False, True], repeat=7))[1:-1]
        assert cost(side) == min(map(cost, sides))


def drawn(scores, size=3, cutoff=-math.inf):
    pairs = [(*pair, s, s) for pair, s in zip([(0, 1), (0, 2), (1, 2)], scores, strict=True)]
    figure = draw_cluster_graph(ClusterLinks("c", size, [["a"], ["b"], ["c"]], pairs, cutoff))
    red = sum(line.get_color() == RED for line in figure.axes[0].lines)
    return red, figure.texts[1].get_text().splitlines()[-1]


@pytest.mark.parametrize(
    ("scores", "options", "red", "ending"),
    [
        ([0.9, 0.9, 0.9], {}, 2, "cut all 2 red links."),
        ([0.9, 0.8, 0.7], {"cutoff": 0.5}, 2, "cut all 2 red links."),
        ([0.9, 0.8, 0.2], {"cutoff": 0.5}, 1, "cut the red link."),
        ([0.9, 0.2, 0.2], {"cutoff": 0.5}, 0, "do not hold these records together."),
        ([0.9, 0.8, 0.7], {"size": 50}, 0, "first 3 of its 50 records."),
    ],
)
def test_a_graph_says_what_to_cut(scores, options, red, ending):
    count, caption = drawn(scores, **options)
    assert count == red
    assert caption.endswith(ending)


@pytest.mark.parametrize(
    ("room", "pieces", "remark"),
    [
        (3, "mab", "These 3 of its 8 rows leave out 5. They cover 3 of its 4 classes."),
        (5, "mmabc", "These 5 of its 8 rows leave out 3. They cover all its 4 classes."),
        (8, "mmmmaabc", ""),
    ],
)
def test_no_class_repeats_before_all_are_shown(room, pieces, remark):
    spread = Spread(None, None, "class", ("typical", "odd one", "no label"), 0, False)
    rows, said = spread.chosen(Group("0", "m", room, 8, 4), [["m"]] * 4, [[p] for p in "abca"])
    assert "".join(piece for _, (piece,) in rows) == pieces
    assert all((kind == "typical") == (row == ["m"]) for kind, row in rows)
    assert said == remark


def test_computed_numbers_are_rounded_and_typed_ones_are_not():
    expected = {
        "0.30000000000000004": "0.3",
        "1234567.8901234567": "1234568",
        "1.2345678912345678E10": "12345678912",
        "1.2345678912345E-20": "1.2346e-20",
        "4.155551234E9": "4155551234.0",
        "52.520008": "52.520008",
        "NaN": "NaN",
    }
    assert rounded_row(list(expected), [True] * 7) == list(expected.values())
    assert rounded_row(list(expected), [False] * 7) == list(expected)
    assert [score_text(s) for s in (0.123456, 0.999999912345)] == ["0.1235", "0.9999999123"]


def test_one_is_singular():
    assert of_suspects(1, 0) == "1 cluster has several records"
    assert of_suspects(1, 1).endswith("and it holds conflicting values")
    assert of_suspects(2, 1).endswith(
        "have several records, and 1 of them holds conflicting values"
    )
    assert of_bridges(1, 0) == [
        "1 link is all that holds two parts of a cluster together.",
        "Cutting it would not raise BCubed F1.",
    ]
    assert of_bridges(3, 1)[1] == "Cutting one of them would raise BCubed F1."
    assert of_bridges(0, 0) == ["No single link is all that holds two parts of a cluster together."]
    counts = dict.fromkeys(["n_false_negatives", "n_true_positives", "n_true_negatives"], 0)
    assert of_wrong_pairs(counts | {"n_false_positives": 1}) == (
        "Of 1 judged pair, 1 is wrongly merged and 0 wrongly split."
    )


@pytest.mark.parametrize(
    ("share", "words"),
    [(0, "none has"), (0.0003, "0.03% have"), (1, "100% have"), (math.nan, "has no record that")],
)
def test_the_share_of_changed_ids(share, words):
    assert words in of_changed_ids(share)


@pytest.mark.parametrize("answers", [[True], [False] * 3, [True, False, True, True]])
def test_a_review_counts_the_pairs_that_it_lists(answers):
    pairs = [{"is_match": a, "sign": 1, "code": "x", "id_l": 1, "id_r": 2} for a in answers]
    values = {"n_reviewed": len(answers), "review_match_share": np.mean(answers)}
    section = of_review(Scores({name: Score(value) for name, value in values.items()}), pairs, 2)
    wrong = answers.count(False)
    assert section.answer[0].endswith(f"clustering on {wrong}.")
    assert (section.tables[0].total or len(section.tables[0].cells) - 1) == wrong
