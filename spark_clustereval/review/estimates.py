"""BCubed precision, or its change, from a person's answers about sampled pairs."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from pyspark.sql import Column, DataFrame, Row
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.errors import InputError
from spark_clustereval.inputs.columns import find, has_column
from spark_clustereval.inputs.keys import storable
from spark_clustereval.options import ReviewRecord
from spark_clustereval.pairs.match_columns import parse_answer
from spark_clustereval.results.scores import Score, Scores, entries_of
from spark_clustereval.review.sampling import MAX_DRAWS

# The columns that describe the whole sample, and so are equal in all its rows.
_OF_THE_SAMPLE = ("metric", "base", "gain", "loss", "n_pairs")


class Answers(NamedTuple):
    """Counts the draws of sampled pairs that a person answered, and the matches among them.

    A pair counts as often as it was drawn. A review has two such counts: for the pairs whose match
    would raise the score, which have the `sign` 1, and for those whose match would lower it.
    """

    draws: int
    matches: int

    def plus(self, draws: int, match: bool) -> Answers:
        """Return the counts with further draws, all of which have the answer `match`."""
        return Answers(self.draws + draws, self.matches + (draws if match else 0))

    def interval(self) -> tuple[float, float]:
        """Return Clopper and Pearson's 95% interval for the share of matches among the draws."""
        from scipy.special import betaincinv

        misses = self.draws - self.matches
        low = betaincinv(self.matches, misses + 1, 0.025) if self.matches else 0
        high = betaincinv(self.matches + 1, misses, 0.975) if misses else 1
        return float(low), float(high)


def estimate_with_interval(
    base: float, gain: float, loss: float, gained: Answers, lost: Answers
) -> tuple[float, float, float]:
    """Return an estimate, and the low and the high end of its 95% interval.

    The estimate is base + gain × up - loss × down, where up and down are the shares of matches in
    `gained` and in `lost`. The two shares' intervals add up in squares, on each side (Newcombe,
    1998).
    """
    pooled = (gained.matches + lost.matches) / (gained.draws + lost.draws)
    up = gained.matches / gained.draws if gained.draws else pooled
    down = lost.matches / lost.draws if lost.draws else pooled
    up_low, up_high = gained.interval()
    down_low, down_high = lost.interval()
    value = base + gain * up - loss * down
    below = math.hypot(gain * (up - up_low), loss * (down_high - down))
    above = math.hypot(gain * (up_high - up), loss * (down - down_low))
    return min(1.0, value), value - below, min(1.0, value + above)


def scores_of_answers(
    pairs: Sequence[Any], answers: Sequence[bool | None], places: Sequence[int] | None = None
) -> Scores:
    """Estimate BCubed precision, or its change, from a sample's rows and the answer to each.

    An answer is None if the pair has none. Such pairs before the last answered one widen the
    interval. `places` has each pair's position in the sample's random order, counted from 1. By
    default the pairs are taken to be in that order.
    """
    answered = [
        (pair, match) for pair, match in zip(pairs, answers, strict=True) if match is not None
    ]
    if not answered:
        raise InputError(f"None of the {len(pairs):,} pairs has an answer yet.")
    gained = _answers_of_sign(answered, 1)
    lost = _answers_of_sign(answered, -1)
    first = pairs[0]
    design = first.base, first.gain, first.loss
    value, low, high = estimate_with_interval(*design, gained, lost)
    unanswered = int(first.n_pairs) - len(answered)
    cautions = [first.note] if first.note else []
    skipped, up, down = _skipped(pairs, answers, places or range(1, len(pairs) + 1))
    if skipped:
        # Pairs are skipped for being hard, so the other answers say nothing about them.
        worst, worst_low, _ = estimate_with_interval(
            *design, gained.plus(up, False), lost.plus(down, True)
        )
        best, _, best_high = estimate_with_interval(
            *design, gained.plus(up, True), lost.plus(down, False)
        )
        distinct = {match for _, match in answered}
        if len(distinct) == 1 and not low <= worst <= best <= high:
            said = "yes" if True in distinct else "no"
            other = "no" if True in distinct else "yes"
            raise InputError(
                f"Every answer is {said}, and {skipped:,} pairs between them have none, so an "
                f"empty answer may mean {other}. Answer those pairs too."
            )
        low = min(low, worst_low)
        high = max(high, best_high)
        cautions.append(
            f"{skipped:,} of the {int(first.n_pairs):,} pairs were skipped, so the interval is "
            "widened to hold whatever their answers are."
        )
    note = f"from {len(answered):,} reviewed pairs; pairs inside clusters say nothing about recall"
    return Scores(
        {
            first.metric: Score(value, (low, high), "estimated, review", note, tuple(cautions)),
            "review_match_share": Score(sum(match for _, match in answered) / len(answered)),
            "n_reviewed": Score(len(answered)),
            "n_unanswered": Score(unanswered),
        }
    )


def _answers_of_sign(answered: Sequence[tuple[Any, bool]], sign: int) -> Answers:
    answers = Answers(0, 0)
    for pair, match in answered:
        if pair.sign == sign:
            answers = answers.plus(int(pair.draws), match)
    return answers


def _skipped(
    pairs: Sequence[Any], answers: Sequence[bool | None], places: Sequence[int]
) -> tuple[int, int, int]:
    """Return the number of pairs that the reviewer skipped, and two counts of their draws.

    The counts are for the pairs whose match would raise the score, and would lower it. A pair is
    skipped if it comes before the last answered pair, and has no answer or its row was deleted. The
    pairs after the last answer are only a random part of the sample that was not reached.
    """
    rows = list(zip(pairs, answers, places, strict=True))
    last = max(place for _, match, place in rows if match is not None)
    reached = [(pair, match) for pair, match, place in rows if place <= last]
    empty = [pair for pair, match in reached if match is None]
    # A row that was removed may have had either sign, and is taken to have the usual draws.
    removed = max(0, last - len(reached))
    unknown = math.ceil(removed * sum(pair.draws for pair in pairs) / len(pairs))
    up = sum(int(pair.draws) for pair in empty if pair.sign == 1)
    down = sum(int(pair.draws) for pair in empty if pair.sign == -1)
    return len(empty) + removed, up + unknown, down + unknown


class ReviewScores(Scores):
    """Scores that also hold the pairs they rest on, so that a run can store both."""

    def __init__(self, scores: Scores, rows: Sequence[Row], answers: Sequence[bool | None]) -> None:
        super().__init__(entries_of(scores))
        whole = ("sign", "draws", "n_pairs")
        self.pairs = [
            row.asDict() | {name: int(row[name]) for name in whole} | {"is_match": answer}
            for row, answer in zip(rows, answers, strict=True)
        ]
        self.options = ReviewRecord(cluster_col=rows[0].clustering, baseline_col=rows[0].baseline)


def scores_of_review(reviewed: DataFrame, match_col: str) -> ReviewScores:
    """Return the estimate from the rows of `sample_for_review`, with answers in `match_col`."""
    rows = _sample_rows(reviewed, find(reviewed, match_col, "match_col").column)
    answers = [parse_answer(row.answer, _named(row)) for row in rows]
    return ReviewScores(scores_of_answers(rows, answers, [row.pair for row in rows]), rows, answers)


def unanswered(sample: DataFrame) -> ReviewScores:
    """Return the counts of a sample that still waits for its review."""
    if has_column(sample, "match"):
        raise InputError("These pairs have answers. Give the result of estimate_from_review.")
    rows = _sample_rows(sample, F.lit(None))
    counts = Scores({"n_reviewed": Score(0), "n_unanswered": Score(len(rows))})
    return ReviewScores(counts, rows, [None] * len(rows))


def _named(pair: Row) -> str:
    return f"The pair ({pair.id_l}, {pair.id_r})"


def _sample_rows(reviewed: DataFrame, match: Column) -> list[Row]:
    """Collect and check the rows of `sample_for_review`, in the sample's order.

    Each row gets the value of the column `match`, as text, in its field `answer`.
    """
    option = "of sample_for_review, which the estimate needs"
    kinds = dict.fromkeys(("sign", "draws", *_OF_THE_SAMPLE), "double")
    kinds |= dict.fromkeys(("id_l", "id_r", "metric"), "string")
    columns = []
    for name, kind in kinds.items():
        field = find(reviewed, name, option)
        columns.append(storable(field.column, field.type).cast(kind).alias(name))
    # Without the order, no pair is known to come after the last answer. A column `pair` of text
    # holds a sheet's codes.
    ordered = has_column(reviewed, "pair") and isinstance(
        find(reviewed, "pair", option).type, T.NumericType
    )
    place = find(reviewed, "pair" if ordered else "n_pairs", option).column
    columns += [
        place.cast("double").cast("long").alias("pair"),
        match.cast("string").alias("answer"),
    ]
    optional = {"note": None, "code": None, "clustering": "prediction", "baseline": None}
    for name, default in optional.items():
        column = F.lit(default)
        if has_column(reviewed, name):
            column = find(reviewed, name, option).column
        columns.append(column.cast("string").alias(name))
    rows = reviewed.select(*columns).take(MAX_DRAWS + 1)
    if not rows:
        raise InputError("The sample has no pairs.")
    if any(row[name] is None for row in rows for name in (*kinds, "pair")):
        raise InputError("Some rows are not from sample_for_review: they lack its values.")
    if len({tuple(row[name] for name in _OF_THE_SAMPLE) for row in rows}) > 1:
        raise InputError("The rows come from several samples. Estimate from one at a time.")
    commonest, count = Counter(map(_named, rows)).most_common(1)[0]
    if count > 1:
        raise InputError(f"{commonest} is there {count:,} times. Keep one row for each pair.")
    return sorted(rows, key=lambda row: row.pair)
