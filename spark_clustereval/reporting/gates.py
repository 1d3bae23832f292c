"""What the box at the top of a stored run's page says of its gates."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spark_clustereval.reporting.metric_names import number, place_name, quoted, subject_name
from spark_clustereval.reporting.wording import counted, joined
from spark_clustereval.results.trend import Subject, failing_direction
from spark_clustereval.results.verdicts import DISCOUNTED, IN_PERCENT, Verdict, worst_first

_OUTCOMES = {False: "failed", None: "was not judged", True: "passed"}
_NAMED_GATES = 2


class Verdicts(NamedTuple):
    """The outcomes of a job's gates, with a short paragraph on each gate."""

    failed: Sequence[str] = ()
    not_judged: Sequence[str] = ()
    passed: Sequence[str] = ()
    # The box shows the first paragraph. This line sums up the others, and unfolds them.
    others: str = ""
    # Whether any value was not judged, even if its gate passed for the other values.
    has_gaps: bool = False


def deciding_verdicts(verdicts: Sequence[Verdict]) -> list[Verdict]:
    """Return each gate's worst verdict: of the failed gates, the unjudged, and then the passed.

    Within an outcome, a gate that has a number to show comes first.
    """
    deciding = []
    for gate in dict.fromkeys(verdict.gate for verdict in verdicts):
        of_gate = [verdict for verdict in verdicts if verdict.gate == gate]
        failed = [verdict for verdict in of_gate if verdict.passed is False]
        passed = [verdict for verdict in of_gate if verdict.passed]
        deciding.append(min(failed or passed or of_gate, key=worst_first))
    order = list(_OUTCOMES)
    return sorted(deciding, key=lambda worst: (order.index(worst.passed), worst.judged is None))


def box_of(verdicts: Sequence[Verdict], parameter_name: str) -> Verdicts | None:
    """Return what the box says, or None for a run without gates."""
    deciding = deciding_verdicts(verdicts)
    if not deciding:
        return None
    paragraphs: dict[bool | None, list[str]] = {outcome: [] for outcome in _OUTCOMES}
    for worst in deciding:
        of_gate = [verdict for verdict in verdicts if verdict.gate == worst.gate]
        paragraphs[worst.passed].append(_paragraph(worst, of_gate, parameter_name))
    has_gaps = any(verdict.passed is None for verdict in verdicts)
    return Verdicts(
        paragraphs[False], paragraphs[None], paragraphs[True], _others(deciding), has_gaps
    )


def _others(deciding: Sequence[Verdict]) -> str:
    """Say how many of the gates after the first had each outcome, and name a few that failed."""
    first, *rest = deciding
    parts = []
    for outcome, verb in _OUTCOMES.items():
        gates = [quoted(verdict.gate) for verdict in rest if verdict.passed is outcome]
        if not gates:
            continue
        if outcome is None and len(gates) > 1:
            verb = "were not judged"
        part = f"{counted(len(gates), 'more gate' if outcome is first.passed else 'gate')} {verb}"
        if outcome is False:
            unnamed = ", …" if len(gates) > _NAMED_GATES else ""
            part += f" ({', '.join(gates[:_NAMED_GATES])}{unnamed})"
        parts.append(part)
    return joined(parts) if parts else ""


def _paragraph(worst: Verdict, of_gate: Sequence[Verdict], parameter_name: str) -> str:
    """Say how a gate ended, by how much, and for how many of its values."""
    subject = Subject.of(worst)
    name = subject_name(subject, parameter_name)
    opening = f"The gate “{worst.gate}” {_OUTCOMES[worst.passed]}"
    # A gate on each group has verdicts only for the worst groups, and its note counts them all.
    if len(of_gate) > 1 and not subject.is_group:
        alike = sum(verdict.passed is worst.passed for verdict in of_gate)
        opening += f" for {alike:,} of {len(of_gate):,} values"
        unjudged = sum(verdict.passed is None for verdict in of_gate)
        if unjudged and worst.passed is not None:
            opening += f", with {unjudged:,} not judged"
    if worst.value is None:
        measure = f"{name} has no value"
    elif worst.judged is None:
        measure = f"{name} is {number(worst.value)}, but could not be judged"
        if worst.passed is None:
            measure = f"{name} is {number(worst.value)}"
    elif worst.kind in ("floor", "ceiling"):
        measure = f"{name} {_against_bound(worst, worst.value, worst.judged)}"
    else:
        measure = f"{name} {_against_baseline(worst, worst.value, worst.judged)}"
    text = f"{opening}: {measure}.{_note(worst)}"
    slices = [verdict for verdict in of_gate if verdict.slice_col and verdict.passed is False]
    if slices and worst.slice_col is None:
        place = place_name(Subject.of(min(slices, key=worst_first)), parameter_name)
        text += f" The worst slice is {place}."
    return text


def _against_bound(verdict: Verdict, value: float, judged: float) -> str:
    text = f"is {number(value, verdict.bound, judged, 1)}"
    as_judged = number(judged, verdict.bound, value)
    if is_discounted(verdict):
        text += f", or {as_judged} after a deduction for noise"
    elif judged != value:
        text += f", but its interval reaches {as_judged}"
    gap = judged - verdict.bound
    bound = f"the {verdict.kind} of {_in_full(verdict.bound)}"
    if not math.isfinite(gap):
        return text
    if number(gap) == "0":
        return f"{text}, right at {bound}"
    return f"{text}, which is {number(abs(gap))} {'above' if gap > 0 else 'below'} {bound}"


def _against_baseline(verdict: Verdict, value: float, judged: float) -> str:
    before = verdict.previous_value
    assert before is not None
    run = f"run {quoted(verdict.previous_run_id)}"
    if value == before:
        text = f"is {number(value, 1)}, as in {run}"
    else:
        verb = "fell" if value < before else "rose"
        text = f"{verb} from {number(before, value, 1)} in {run} to {number(value, before, 1)}"
    unit = "%" if verdict.kind.startswith(IN_PERCENT) else ""
    kind = "drop" if failing_direction(verdict) < 0 else "rise"
    allowed = f"{_in_full(verdict.bound)}{unit}"
    if judged <= 0 or not math.isfinite(judged):
        return f"{text}, where the limit is a {kind} of {allowed}"
    noise = " after a deduction for noise" if is_discounted(verdict) else ""
    change = f"{number(judged, verdict.bound)}{unit}"
    return f"{text}, a {kind} of {change}{noise}, where {allowed} is allowed"


def is_discounted(verdict: Verdict) -> bool:
    """Tell whether something was taken off the value because noise had raised it."""
    return DISCOUNTED in (verdict.note or "")


def _in_full(bound: float) -> str:
    return np.format_float_positional(bound, trim="-")


def _note(verdict: Verdict) -> str:
    """Return a verdict's note as sentences, without what the paragraph has said already."""
    note = (verdict.note or "").replace(f"; {DISCOUNTED}", "").replace(f"{DISCOUNTED}. ", "")
    if not note or note == "undefined":
        return ""
    if note.startswith(("the worst of", "the only group", "undefined")):
        note = f"it is {note}"
    return f" {note[0].upper()}{note[1:].removesuffix('.')}."
