"""The first screen of a curve's report: which threshold to take, and how far it can move."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable

from spark_clustereval.reporting.page import Finding
from spark_clustereval.reporting.wording import counted, plain_numbers, share_text
from spark_clustereval.results.curve_notes import F1_NAMES, shown_threshold, thresholds_tried
from spark_clustereval.results.threshold_curve import ThresholdCurve

BY_THRESHOLD = "Scores by threshold"
# An F1 this close to the best counts as equally good.
_AS_GOOD = 0.002
_CHECK_AGAIN = "so check it again on new records."


def plain_threshold(curve: ThresholdCurve, threshold: float) -> str:
    """Return a threshold as a page shows it: with few digits, and without an exponent."""
    return plain_numbers(shown_threshold(curve, threshold))


def no_threshold(curve: ThresholdCurve) -> list[str]:
    """Say why no threshold is recommended, and how many clusters the thresholds give."""
    why = "No threshold can be chosen without a truth: give label_col or judged pairs."
    if curve.choice:
        why = curve.choice.text
    elif curve.main_metric:
        why = f"No threshold can be chosen, because {F1_NAMES[curve.main_metric]} is undefined."
    counts = [scores["n_clusters"] for scores in curve.scores.values()]
    counts = [count for count in counts if not math.isnan(count)]
    clusters = counted(max(counts), "cluster")
    if min(counts) < max(counts):
        return [why, f"The thresholds give from {min(counts):,.0f} to {clusters}."]
    subject = "The threshold" if len(counts) == 1 else "Each threshold"
    return [why, f"{subject} gives {clusters}."]


def threshold_to_take(curve: ThresholdCurve, metric: str, chosen: float) -> list[str]:
    """Say which threshold to take, what errors it leaves, and how far it can safely move."""
    scores = curve.scores[chosen]
    at = plain_threshold(curve, chosen)
    name = F1_NAMES[metric]
    if curve.choice:
        advice = plain_numbers(curve.choice.text)
    elif scores.get("bcubed_f1_adjusted", 1) <= 0:
        advice = (
            f"No threshold that was tried beats doing nothing: {name} is at most "
            f"{scores[metric]:.4f}, at the threshold {at}."
        )
    elif len(curve.scores) == 1:
        advice = f"At the threshold {at}, {name} is {scores[metric]:.4f}."
    else:
        advice = (
            f"Take the threshold {at}: {name} is {scores[metric]:.4f} there, the best of "
            f"{thresholds_tried(curve)}."
        )
    family = metric.removesuffix("_f1")
    merged = share_text(1 - scores[f"{family}_precision"])
    split = share_text(1 - scores[f"{family}_recall"])
    if family == "bcubed":
        errors = (
            f"There, on average, {merged} of a record's cluster is wrongly merged in, and {split} "
            f"of its entity is missed; doing nothing scores {scores['bcubed_f1_trivial']:.4f}."
        )
    else:
        errors = (
            f"There, {merged} of the merged pairs are wrong, and {split} of the matches are missed."
        )
    sentences = [advice, errors]
    if len(curve.scores) > 1:
        sentences.append(Finding(_room_around(curve, metric, chosen), BY_THRESHOLD))
    return sentences


def _room_around(curve: ThresholdCurve, metric: str, chosen: float) -> str:
    """Say how far the threshold can move either way before F1 gets clearly worse.

    Clearly worse is below the interval of an estimated F1, or over `_AS_GOOD` below an exact one.
    If the user's own metric or condition chose the threshold, the sentence only says so.
    """
    if curve.choice and curve.choice.question.gates:
        return f"The condition decides the choice, {_CHECK_AGAIN}"
    if curve.choice:
        return f"The choice goes by {curve.choice.question.metric} alone, {_CHECK_AGAIN}"
    scores = curve.scores[chosen]
    interval = scores.interval(metric)
    if interval:
        lowest, _ = interval
        within = f"the best one's 95% interval, which begins at {lowest:.4f}"
    else:
        lowest = scores[metric] - _AS_GOOD
        within = f"{_AS_GOOD} of the best"
    downwards = reversed([threshold for threshold in curve.scores if threshold <= chosen])
    upwards = [threshold for threshold in curve.scores if threshold >= chosen]
    good = {
        chosen,
        *_as_good(curve, metric, downwards, lowest),
        *_as_good(curve, metric, upwards, lowest),
    }
    ends = sorted((plain_threshold(curve, threshold) for threshold in good), key=float)
    span = f"from {ends[0]} to {ends[-1]}"
    if ends[0] == ends[-1]:
        nearby = "thresholds nearby" if curve.troughs else "the next thresholds tried"
        return f"The choice is sharp: at {nearby}, F1 is not within {within}, {_CHECK_AGAIN}"
    if curve.troughs:
        return f"The choice has room: at every threshold {span}, F1 is within {within}."
    return (
        f"The choice may have room: at the {len(good):,} thresholds tried {span}, F1 is within "
        f"{within}. None between them was scored."
    )


def _as_good(
    curve: ThresholdCurve, metric: str, outwards: Iterable[float], lowest: float
) -> list[float]:
    """Return the thresholds after the first that can be reached with F1 never below `lowest`."""
    reached = []
    for inner, outer in itertools.pairwise(outwards):
        looser = min(inner, outer) if curve.higher_is_closer else max(inner, outer)
        # Written so that an undefined score also ends the range.
        if not curve.scores[outer][metric] >= lowest:
            break
        if curve.troughs.get(looser, math.inf) < lowest:
            break
        reached.append(outer)
    return reached
