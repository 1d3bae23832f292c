"""What a curve's report says of the causes of its errors, and so of what to fix first."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from spark_clustereval.pairs.example_errors import ExampleError
from spark_clustereval.pairs.link_errors import CAUSES_OF_MISSED, LinkErrors
from spark_clustereval.reporting.example_tables import cells_of_row
from spark_clustereval.reporting.page import Table
from spark_clustereval.reporting.threshold_advice import plain_threshold
from spark_clustereval.reporting.wording import counted, plain_numbers, share_text, shown
from spark_clustereval.results.curve_notes import score_text
from spark_clustereval.results.threshold_curve import ThresholdCurve

CAUSES_TITLE = "Errors by cause"
# Fewer errors than these are only counted, because one entity could account for them all.
_FEWEST_ERRORS = 20
_LISTED = 30
_MEANINGS = {
    "never_scored": "Missed: never scored",
    "scored_too_low": "Missed: scored too low",
    "kept_apart": "Missed: kept apart by a rule",
    "wrong_link": "Wrongly merged: linked directly",
    "joined_through_others": "Wrongly merged: joined through others",
}


def first_to_fix(curve: ThresholdCurve, threshold: float, counts: Mapping[str, int]) -> str:
    """Say whether the threshold, the blocking, the rules or the model is the first thing to fix.

    `counts` has the number of missed or wrongly merged pairs of each cause at the threshold. The
    threshold is blamed first, if the best one halves 1 - BCubed F1. Otherwise the blocking, the
    rules or the model is blamed if it causes over half of the errors.
    """
    total = sum(counts.values())
    missed = sum(counts[cause] for cause in CAUSES_OF_MISSED)
    at = f"At the threshold {plain_threshold(curve, threshold)}"
    if not total:
        return f"{at}, no pair is missed or wrongly merged."
    wrong = total - missed
    facts = f"{at}, the clusters miss {counted(missed, 'pair')} and wrongly merge {wrong:,}"
    if total < _FEWEST_ERRORS:
        return f"{facts}, which is too few to say what to fix first."
    best = curve.best()
    if best is not None and _lacking(curve, best) <= _lacking(curve, threshold) / 2:
        # This comes first, since a looser threshold also joins pairs that were never scored.
        return (
            f"{facts}. BCubed F1 is {curve.scores[threshold]['bcubed_f1']:.4f} there and "
            f"{curve.scores[best]['bcubed_f1']:.4f} at {plain_threshold(curve, best)}, so look "
            "at the threshold first."
        )
    never_scored = counts["never_scored"]
    of_scores = total - never_scored - counts["kept_apart"]
    if 2 * never_scored > total:
        return (
            f"{facts}. Of the missed pairs, {share_text(never_scored / missed)} were never scored, "
            "so look at the blocking first, and at any cut-off below which the matcher keeps no "
            "pair."
        )
    if 2 * counts["kept_apart"] > total:
        return (
            f"{facts}. Of the missed pairs, {share_text(counts['kept_apart'] / missed)} reach the "
            "threshold, so look first at the decisions or the rule that keep them apart."
        )
    if 2 * of_scores <= total:
        return f"{facts}. Neither the blocking nor the scores account for most of these errors."
    cause = (
        f"{facts}. Of these errors, {share_text(of_scores / total)} are matches that scored too "
        "low or wrong merges"
    )
    if not curve.searched_all:
        remedy = "A curve of all thresholds tells which."
        return f"{cause}, so look at the model or the threshold first. {remedy}"
    if curve.limit is not None or threshold not in curve.scores:
        return f"{cause}, so look at the model or the threshold first."
    return f"{cause}, and no other threshold halves the loss in F1, so look at the model first."


def table_of_causes(
    errors: LinkErrors, examples: Sequence[ExampleError] = (), names: Sequence[str] = ()
) -> Table:
    """Return a table of the wrong pairs' counts by cause, with only the 30 largest counts.

    Each row opens its pairs among `examples`, whose records have the columns `names`.
    """
    largest = set(sorted(errors.counts, key=lambda count: -count.n_pairs)[:_LISTED])
    cells = [["Cause", *errors.by, "Pairs"]]
    records = []
    for count in errors.counts:
        if count in largest:
            cause, values, n_pairs = count
            cells.append([_MEANINGS[cause], *map(shown, values), shown(n_pairs)])
            pairs = [pair for pair in examples if (pair.cause, pair.values) == (cause, values)]
            records.append([_table_of_pairs(pairs, n_pairs, names)] if pairs else [])
    remark = "They count pairs, so one large entity or cluster weighs much."
    total = None
    if len(largest) < len(errors.counts):
        remark += f" These are the {_LISTED} largest; the table link_errors has all."
        total = len(errors.counts)
    return Table(CAUSES_TITLE, remark, cells, records=records, total=total)


def _table_of_pairs(pairs: Sequence[ExampleError], total: int, names: Sequence[str]) -> Table:
    """Return a table with two rows for each example of a cause that has `total` pairs."""
    cells = [["pair", "score", *names]]
    for number, pair in enumerate(pairs, 1):
        score = "(none)" if pair.score is None else plain_numbers(score_text(pair.score))
        cells += [[str(number), score, *cells_of_row(record)] for record in pair.records]
    remark = f"{len(pairs)} of the {total:,} pairs." if total > len(pairs) else ""
    return Table("Records of example pairs", remark, cells)


def _lacking(curve: ThresholdCurve, threshold: float) -> float:
    """Return 1 - BCubed F1 at a threshold, or NaN if the curve has not scored that threshold."""
    if threshold not in curve.scores:
        return math.nan
    return 1 - curve.scores[threshold]["bcubed_f1"]
