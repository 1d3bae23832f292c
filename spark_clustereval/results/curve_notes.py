"""The sentences that say what a threshold curve shows."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from spark_clustereval.errors import percent, threshold_text
from spark_clustereval.results.scores import Scores, cautions_of, with_half_width

if TYPE_CHECKING:
    from spark_clustereval.results.threshold_curve import Question, ThresholdCurve

F1_NAMES = {"bcubed_f1": "BCubed F1", "judged_f1": "F1 on the judged pairs"}
# A cluster is giant once it has this many items, and this many times as many as one step before.
_GIANT_ITEMS = 50
_GIANT_GROWTH = 3


def notes_of(curve: ThresholdCurve) -> tuple[str, ...]:
    """Return the sentences that say what a curve shows.

    The first is on the threshold that the user asked to choose, or else on the best F1, if any.
    """
    notes = []
    if curve.choice is not None:
        notes.append(curve.choice.text)
    notes += _best_f1(curve)
    notes += _giant_cluster(curve)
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
    threshold: float | None,
) -> str:
    """Return a sentence that names the chosen threshold, with its scores, or says there is none.

    `question` holds the metric to maximise and the gates to meet. `threshold` is the one of
    `candidates` that does so, or None.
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
    if threshold is None:
        lacking = condition or f"a value of {metric}"
        return f"Of {among}, none has {lacking}."
    aim = f"{metric} with {condition}" if gates else metric
    scores = candidates[threshold]
    names = dict.fromkeys([metric, *(gate.metric for gate in gates)])
    values = ", ".join(f"{name} is {with_half_width(scores, name)}" for name in names)
    return f"Of {among}, {threshold_text(threshold)} has the best {aim}: {values}."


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
    at = f"at the threshold {threshold_text(best)}"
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
        yield (
            f"The scores are estimates. From {threshold_text(near[0])} to "
            f"{threshold_text(near[-1])} there are thresholds whose F1 lies within the best "
            "one's 95% interval."
        )
    loosest = _strictest_first(curve)[-1]
    # A round threshold may be looser than the last merge, and then has the same clusters.
    fewest_clusters = curve.scores[loosest]["n_clusters"]
    is_last_merge = curve.searched_all and scores["n_clusters"] == fewest_clusters
    if has_several and (best == loosest or is_last_merge):
        yield _looser_may_be_better(curve)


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
            yield (
                f"A giant cluster forms {side} {threshold_text(strict)}: at "
                f"{threshold_text(loose)} the largest has grown from {before:,.0f} items to "
                f"{after:,.0f}, which is {share} of all. Smaller wrong merges begin at stricter "
                "thresholds."
            )
            return
