"""The sentences that say what a threshold curve shows."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from spark_clustereval.errors import percent, threshold_text
from spark_clustereval.results.gates import Baselines, Gate, Measurement, judge, parse_gates
from spark_clustereval.results.scores import Scores, cautions_of, metric_rows, with_half_width

if TYPE_CHECKING:
    from spark_clustereval.results.threshold_curve import Question, ThresholdCurve

F1_NAMES = {"bcubed_f1": "BCubed F1", "judged_f1": "F1 on the judged pairs"}
# A cluster is giant once it has this many items, and this many times as many as one step before.
_GIANT_ITEMS = 50
_GIANT_GROWTH = 3
# A curve offers the threshold with the best recall at each of these precisions.
PRECISION_FLOORS = (0.99, 0.999)
# Scores that differ by less than this are equal: the rest is the rounding of long sums.
TIE = 1e-12


def shown_threshold(curve: ThresholdCurve, threshold: float) -> str:
    """Return a threshold with the fewest digits that are known to link the same pairs."""
    return threshold_text(curve.rounded.get(threshold, threshold))


def distinct_thresholds(curve: ThresholdCurve, thresholds: Iterable[float]) -> list[float]:
    """Return the thresholds in the order of their shown values, with one for each such value."""
    by_shown = {curve.rounded.get(threshold, threshold): threshold for threshold in thresholds}
    return [threshold for _, threshold in sorted(by_shown.items())]


def score_text(score: float, digits: int = 4) -> str:
    """Return a pair's score with a few digits, and with more near 1, where scores crowd."""
    if 0.9 < score < 1:
        digits = max(digits, min(2 - math.floor(math.log10(1 - score)), 16))
    return f"{score:.{digits}g}"


def meets(scores: Scores, gates: Sequence[Gate]) -> bool:
    """Tell whether the scores pass all gates. An estimate must pass with its whole interval."""
    if not gates:
        return True
    measurements = [Measurement(*row[:4]) for row in metric_rows(scores)]
    return all(verdict.passed for verdict in judge(gates, measurements, Baselines()))


def precision_floors(curve: ThresholdCurve) -> dict[float, float]:
    """Return the curve's threshold with the best recall at each floor that some threshold meets.

    Of equals it is the strictest, as in `best`. A curve of one threshold has no choice to offer.
    """
    if curve.main_metric is None or len(curve.scores) == 1:
        return {}
    family = curve.main_metric.removesuffix("_f1")
    thresholds = {}
    for floor in PRECISION_FLOORS:
        gates = parse_gates(f"{family}_precision >= {floor}")
        recalls = {}
        for threshold in _strictest_first(curve):
            scores = curve.scores[threshold]
            if scores[f"{family}_recall"] > 0 and meets(scores, gates):
                recalls[threshold] = scores[f"{family}_recall"]
        if recalls:
            top = max(recalls.values())
            thresholds[floor] = next(at for at, recall in recalls.items() if recall >= top - TIE)
    return thresholds


def notes_of(curve: ThresholdCurve) -> tuple[str, ...]:
    """Return the sentences that say what a curve shows.

    The first is on the threshold that the user asked to choose, or else on the best F1, if any.
    """
    notes = []
    if curve.choice is not None:
        notes.append(curve.choice.text)
    notes += _best_f1(curve)
    notes += _giant_cluster(curve)
    notes += _high_precisions(curve)
    if curve.limit is not None and curve.limit.max_items is not None:
        notes.append(
            f"The curve is whole only at thresholds {curve.limit.thresholds}. At looser ones, a "
            f"cluster has more than the {curve.limit.max_items:,} items that a task takes, and the "
            "curve has only the number of clusters."
        )
    if curve.limit is not None and curve.limit.ending is not None:
        notes.append(curve.limit.ending)
    notes += cautions_of(*curve.scores.values())
    return tuple(notes)


def thresholds_tried(curve: ThresholdCurve) -> str:
    """Return words for the thresholds among which `best` chooses, such as "all thresholds"."""
    if not curve.searched_all:
        return f"the {len(curve.scores):,} tried"
    if curve.limit is not None:
        return f"the thresholds {curve.limit.thresholds}"
    return "all thresholds"


def choice_text(
    curve: ThresholdCurve,
    question: Question,
    candidates: Mapping[float, Scores],
    chosen: tuple[float, str] | None,
) -> str:
    """Return a sentence that names the chosen threshold, with its scores, or says there is none.

    `question` holds the metric to maximise and the gates to meet. `chosen` is the one of
    `candidates` that does so and its text, or None.
    """
    metric, gates = question
    condition = " and ".join(gate.text for gate in gates)
    any_scores = next(iter(curve.scores.values()))
    # The search ranks by the estimates, so an interval is known only where the curve has one.
    judges_intervals = any(any_scores.interval(gate.metric) for gate in gates)
    if curve.searched_all and not judges_intervals:
        among = thresholds_tried(curve)
    else:
        among = f"the {len(candidates):,} thresholds scored"
    if chosen is None:
        lacking = condition or f"a value of {metric}"
        return f"Of {among}, none has {lacking}."
    threshold, text = chosen
    aim = f"{metric} with {condition}" if gates else metric
    scores = candidates[threshold]
    names = dict.fromkeys([metric, *(gate.metric for gate in gates)])
    values = ", ".join(f"{name} is {with_half_width(scores, name)}" for name in names)
    return f"Of {among}, {text} has the best {aim}: {values}."


def _strictest_first(curve: ThresholdCurve) -> list[float]:
    return sorted(curve.scores, reverse=curve.higher_is_closer)


def _best_f1(curve: ThresholdCurve) -> Iterator[str]:
    """Say where F1 is best, how sure that is, and whether a looser threshold may do better."""
    metric = curve.main_metric
    if metric is None:
        return
    best = curve.best()
    if best is None:
        return
    scores = curve.scores[best]
    family = metric.removesuffix("_f1")
    at = f"at the threshold {shown_threshold(curve, best)}"
    has_several = len(curve.scores) > 1
    if curve.searched_all or has_several:
        opening = f"Of {thresholds_tried(curve)}, {F1_NAMES[metric]} is best {at}:"
    else:
        opening = f"{F1_NAMES[metric]} {at} is"
    yield (
        f"{opening} {scores[metric]:.4f}, with a precision of "
        f"{scores[f'{family}_precision']:.4f} and a recall of {scores[f'{family}_recall']:.4f}."
    )
    interval = scores.interval(metric)
    if interval is not None:
        low, _ = interval
        near = [threshold for threshold in curve.scores if curve.scores[threshold][metric] >= low]
        ends = sorted((shown_threshold(curve, threshold) for threshold in near), key=float)
        yield (
            f"The scores are estimates. From {ends[0]} to "
            f"{ends[-1]} there are thresholds whose F1 lies within the best "
            "one's 95% interval."
        )
    loosest = _strictest_first(curve)[-1]
    # A round threshold may be looser than the last merge, and then has the same clusters.
    fewest_clusters = curve.scores[loosest]["n_clusters"]
    is_last_merge = curve.searched_all and scores["n_clusters"] == fewest_clusters
    if has_several and (best == loosest or is_last_merge):
        yield _looser_may_be_better(curve)


def _high_precisions(curve: ThresholdCurve) -> Iterator[str]:
    """Say which threshold has the best recall at each floor of precision that the curve meets."""
    family = str(curve.main_metric).removesuffix("_f1")
    precision = "a BCubed precision" if family == "bcubed" else "a precision on the judged pairs"
    for floor, threshold in precision_floors(curve).items():
        scores = curve.scores[threshold]
        condition = f"{precision} of at least {floor}"
        among = thresholds_tried(curve)
        if scores.interval(f"{family}_precision"):
            # Only the thresholds that the curve keeps have an interval.
            condition += " over its whole 95% interval"
            among = f"the {len(curve.scores):,} thresholds scored"
        yield (
            f"For {condition}, take {shown_threshold(curve, threshold)}: recall is "
            f"{scores[f'{family}_recall']:.4f} there, the best of {among} with that precision."
        )


def _looser_may_be_better(curve: ThresholdCurve) -> str:
    """Return the remark for a curve whose best threshold is its loosest."""
    looser = "lower" if curve.higher_is_closer else "higher"
    if curve.searched_all and curve.limit is None:
        return (
            "No pair is left that would merge two clusters, so if the matcher kept pairs "
            f"with {looser} scores too, F1 might be better."
        )
    loosest = "lowest" if curve.higher_is_closer else "highest"
    return f"The best threshold is the {loosest} that was tried, so a {looser} one may do better."


def _giant_cluster(curve: ThresholdCurve) -> Iterator[str]:
    """Say between which two thresholds a giant cluster first forms, if one does.

    That is the first step to a looser threshold at which the largest cluster at least triples, and
    has at least 50 items.
    """
    for strict, loose in itertools.pairwise(_strictest_first(curve)):
        before = curve.scores[strict]["largest_cluster_size"]
        after = curve.scores[loose]["largest_cluster_size"]
        if after >= max(_GIANT_GROWTH * before, _GIANT_ITEMS):
            share = percent(curve.scores[loose]["largest_cluster_share"])
            side = "below" if curve.higher_is_closer else "above"
            items = "1 item" if before == 1 else f"{before:,.0f} items"
            yield (
                f"A giant cluster forms {side} {shown_threshold(curve, strict)}: at "
                f"{shown_threshold(curve, loose)} the largest has grown from {items} to "
                f"{after:,.0f}, which is {share} of all. Smaller wrong merges begin at stricter "
                "thresholds."
            )
            return
