"""The first screen of a run that failed its gates: since when, how fast, and where."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from spark_clustereval.definitions import METRICS, base_metric
from spark_clustereval.reporting.answers import LOST_PRECISION, LOST_RECALL, Remedy
from spark_clustereval.reporting.distinctness import LOWEST
from spark_clustereval.reporting.gates import deciding_verdicts
from spark_clustereval.reporting.losses import Loss
from spark_clustereval.reporting.metric_names import number, place_name, quoted
from spark_clustereval.reporting.page import Finding, Section
from spark_clustereval.reporting.trends import of_failure
from spark_clustereval.reporting.wording import clipped, joined
from spark_clustereval.results.gates import ROUNDING
from spark_clustereval.results.trend import Point, Subject, Trend, first_beyond
from spark_clustereval.results.verdicts import Verdict, worst_first

_NAMED = 3
# The answer of these jobs describes a change, and so helps to explain a failure.
_JOBS_ON_A_CHANGE = ("compare", "drift", "assign_ids")
# The parts of metrics' names that show which of the two BCubed scores suffers with them.
_SIDES = {
    "recall": ("recall", "inverse_purity", "completeness"),
    "precision": ("precision", "purity", "homogeneity", "largest_cluster"),
}


class Evidence(NamedTuple):
    """What a run knows that may explain its failure."""

    job: str
    is_grouped: bool
    parameter_name: str
    verdicts: Sequence[Verdict]
    trends: Mapping[Subject, Trend]
    # By the name of a clustering: the position of its section, and what it loses against labels.
    positions: Mapping[str | None, int]
    losses: Mapping[str | None, Sequence[Loss]]


def explaining_failure(sections: Sequence[Section], evidence: Evidence) -> list[Section]:
    """Return the sections with an answer that explains the first failed gate, in place of theirs.

    Their grades move down to their findings. Advice on tuning the model is left out, because it
    knows nothing of the earlier runs, in which the same model may have been fine.
    """
    failure = deciding_verdicts(evidence.verdicts)[0]
    position = evidence.positions.get(failure.clustering, 0)
    answer = [of_failure(failure, evidence.trends.get(Subject.of(failure)))]
    answer.append(_where(failure, sections[position], evidence))
    changed = []
    for place, section in enumerate(sections):
        moved = [text for text in section.answer if not isinstance(text, Remedy)]
        findings = [text for text in [*moved, *section.findings] if text not in answer]
        kept = answer if place == position else []
        changed.append(replace(section, answer=kept, findings=findings))
    return changed


def _where(failure: Verdict, section: Section, evidence: Evidence) -> str:
    """Return a paragraph on where to look: the failing slices, or the clusters that lose most."""
    if failure.slice_col is not None or failure.parameter is not None:
        return _failing_places(failure, evidence)
    if failure.judged is not None:
        loss = _loss_behind(failure, evidence)
        if loss is not None:
            return _worst_places(loss, section, _last_good(failure, loss, evidence))
        lowest = [table for table in section.tables if table.title == LOWEST and table.has_rows]
        if lowest and failure.metric.startswith("silhouette"):
            names = _cluster_names([row[0] for row in lowest[0].cells[1:]], section)
            return Finding(f"Of this run's clusters, the silhouette is lowest in {names}.", LOWEST)
    # Past its first paragraph, which grades the result, an answer says where to look.
    details = section.answer[1:]
    if details and evidence.is_grouped:
        return details[-1]
    if details and evidence.job in _JOBS_ON_A_CHANGE:
        return details[0]
    return "This page cannot trace that gate to single clusters. The run's scores are below."


def _failing_places(failure: Verdict, evidence: Evidence) -> str:
    failed = [
        verdict
        for verdict in sorted(evidence.verdicts, key=worst_first)
        if (verdict.gate, verdict.clustering) == (failure.gate, failure.clustering)
        and verdict.passed is False
    ]
    places = [place_name(Subject.of(verdict), evidence.parameter_name) for verdict in failed]
    if len(places) == 1:
        return f"It fails only for {places[0]}."
    if len(places) <= _NAMED:
        return f"It fails for {joined(places)}."
    return f"It fails worst for {joined(places[:_NAMED])}. The stored table “gates” lists more."


def _loss_behind(failure: Verdict, evidence: Evidence) -> Loss | None:
    """Return the loss that bears on a gate's metric. For F1 and the like, it is the one that grew.

    If the earlier losses are not known, it is the larger one.
    """
    losses = [loss for loss in evidence.losses.get(failure.clustering, ()) if loss.ids]
    for score, parts in _SIDES.items():
        if any(part in failure.metric for part in parts):
            return next((loss for loss in losses if loss.score == score), None)
    metric = METRICS.get(base_metric(failure.metric))
    is_of_labels = metric and metric.needs == "labels" and metric.larger_is_better is not None
    if not losses or not (is_of_labels or failure.metric == "n_clusters"):
        return None
    before = [_last_good(failure, loss, evidence) for loss in losses]
    if not all(before):
        return max(losses, key=lambda loss: loss.whole)
    growth = [
        loss.whole - (1 - good.value) for loss, good in zip(losses, before, strict=True) if good
    ]
    return losses[growth.index(max(growth))]


def _last_good(failure: Verdict, loss: Loss, evidence: Evidence) -> Point | None:
    """Return the loss's score in the gate's baseline, or else in the last run within its bound."""
    gated = evidence.trends.get(Subject.of(failure))
    scored = evidence.trends.get(Subject(f"bcubed_{loss.score}", failure.clustering))
    if gated is None or scored is None:
        return None
    run_id = gated.points[max(0, first_beyond(gated.points, failure) - 1)].run_id
    if failure.kind not in ("floor", "ceiling") and failure.previous_run_id is not None:
        run_id = failure.previous_run_id
    return next((point for point in scored.points if point.run_id == run_id), None)


def _worst_places(loss: Loss, section: Section, good: Point | None) -> str:
    """Say which places hold this run's whole loss, and how large that loss was in a good run."""
    if loss.noun == "cluster":
        table = LOST_PRECISION
        names = _cluster_names(loss.ids, section)
    else:
        table = LOST_RECALL
        names = joined([quoted(label) for label in loss.ids[:_NAMED]])
    if loss.is_estimate:
        text = f"Among this run's labelled rows, the lost {loss.score} is greatest in {names}."
        return Finding(text, table)
    text = loss.concentration(f"the lost {loss.score}")
    text += f". It is greatest in {names}."
    if good is None:
        return Finding(f"{text} The share is of this run's whole loss, not of its change.", table)
    before = max(0, 1 - good.value)
    earlier = number(before, loss.whole) if before > ROUNDING else "none"
    whole = number(loss.whole, before)
    text += f" This run's whole loss is {whole}; run {quoted(good.run_id)} lost {earlier}."
    return Finding(text, table)


def _cluster_names(ids: Sequence[str], section: Section) -> str:
    """Name the first clusters. Only the very first has its words, so that a phone holds them."""
    first, *rest = ids[:_NAMED]
    card = next((card for card in section.clusters if card.id == first), None)
    name = quoted(first) if card is None else f"“{clipped(card.name, 60)}”"
    return joined([name, *map(quoted, rest)])
