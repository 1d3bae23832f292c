"""BCubed precision, or its change, from a person's answers about sampled pairs."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_clustereval.errors import InputError
from spark_clustereval.inputs.columns import find, has_column
from spark_clustereval.pairs.review_sample import MAX_DRAWS
from spark_clustereval.scores import Score, Scores

_ANSWERS = {
    **dict.fromkeys(("yes", "y", "true", "1", "1.0"), True),
    **dict.fromkeys(("no", "n", "false", "0", "0.0"), False),
    # An empty answer becomes NaN on its way through pandas.
    **dict.fromkeys(("", "nan"), None),
}
_OF_THE_SAMPLE = ("metric", "base", "gain", "loss", "n_pairs")


class Answers(NamedTuple):
    """Counts the answered draws of one sign, and those of them that are a match."""

    draws: int
    matches: int

    def interval(self) -> tuple[float, float]:
        """Return Clopper and Pearson's 95% interval, which is sound even with no mismatch."""
        from scipy.special import betaincinv

        misses = self.draws - self.matches
        low = betaincinv(self.matches, misses + 1, 0.025) if self.matches else 0
        return float(low), float(betaincinv(self.matches + 1, misses, 0.975) if misses else 1)


def parse_answer(value: object, row: str) -> bool | None:
    """Return whether an answer says "match", or None if it is empty."""
    text = "" if value is None else str(value).strip().lower()
    if text not in _ANSWERS:
        raise InputError(
            f"{row} has the answer {str(value)[:60]!r}. Write yes or no, y or n, TRUE or FALSE, or "
            "1 or 0, or leave it empty."
        )
    return _ANSWERS[text]


def estimate_with_interval(
    base: float, gain: float, loss: float, gained: Answers, lost: Answers
) -> tuple[float, float, float]:
    """Return base + gain × one rate of matches - loss × the other, with its 95% interval.

    The two rates' intervals add up in squares, on each side (Newcombe, 1998).
    """
    pooled = (gained.matches + lost.matches) / (gained.draws + lost.draws)
    up, down = (each.matches / each.draws if each.draws else pooled for each in (gained, lost))
    (up_low, up_high), (down_low, down_high) = gained.interval(), lost.interval()
    value = base + gain * up - loss * down
    below = math.hypot(gain * (up - up_low), loss * (down_high - down))
    above = math.hypot(gain * (up_high - up), loss * (down - down_low))
    return min(1.0, value), value - below, min(1.0, value + above)


def scores_of_answers(pairs: Sequence[Any], answers: Sequence[bool | None]) -> Scores:
    """Estimate from the rows of one sample, and the answer to each."""
    answered = [(p, match) for p, match in zip(pairs, answers, strict=True) if match is not None]
    if not answered:
        raise InputError(f"None of the {len(pairs):,} pairs has an answer yet.")
    gained, lost = (
        Answers(
            sum(int(pair.draws) for pair, _ in answered if pair.sign == sign),
            sum(int(pair.draws) for pair, match in answered if pair.sign == sign and match),
        )
        for sign in (1, -1)
    )
    first = pairs[0]
    value, low, high = estimate_with_interval(first.base, first.gain, first.loss, gained, lost)
    unanswered = int(first.n_pairs) - len(answered)
    cautions = [first.note] if first.note else []
    if unanswered:
        cautions.append(
            f"{unanswered:,} of the {int(first.n_pairs):,} pairs have no answer, and were left "
            "out. If they were skipped for being hard, the estimate is biased."
        )
    note = f"from {len(answered):,} reviewed pairs; pairs inside clusters say nothing about recall"
    return Scores(
        {
            first.metric: Score(value, (low, high), "estimated, review", note, tuple(cautions)),
            "n_reviewed": Score(len(answered)),
            "n_unanswered": Score(unanswered),
        }
    )


def scores_of_review(reviewed: DataFrame, match_col: str) -> Scores:
    match = find(reviewed, match_col, "match_col").column.cast("string").alias("answer")
    option = "of sample_for_review, which the estimate needs"
    kinds = dict.fromkeys(("sign", "draws", *_OF_THE_SAMPLE), "double")
    kinds |= dict.fromkeys(("id_l", "id_r", "metric"), "string")
    columns = [find(reviewed, n, option).column.cast(kind).alias(n) for n, kind in kinds.items()]
    note = find(reviewed, "note", option).column if has_column(reviewed, "note") else F.lit(None)
    rows = reviewed.select(*columns, note.cast("string").alias("note"), match).take(MAX_DRAWS + 1)
    if any(row[name] is None for row in rows for name in kinds):
        raise InputError("Some rows are not from sample_for_review: they lack its values.")
    if len({tuple(row[name] for name in _OF_THE_SAMPLE) for row in rows}) > 1:
        raise InputError("The rows come from several samples. Estimate from one at a time.")
    names = [f"The pair ({row.id_l}, {row.id_r})" for row in rows]
    for name, count in Counter(names).most_common(1):
        if count > 1:
            raise InputError(f"{name} is there {count:,} times. Keep one row for each pair.")
    return scores_of_answers(
        rows, [parse_answer(r.answer, n) for r, n in zip(rows, names, strict=True)]
    )
