"""Quality gates: demands on a run's metrics, and whether the run meets each."""

from __future__ import annotations

import difflib
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from spark_clustereval.definitions import (
    CURVE_RESULTS,
    GROUP_MEAN,
    METRICS,
    ONLY_POOLED,
    SWEEP_RESULTS,
    base_metric,
)
from spark_clustereval.errors import InputError, option_text
from spark_clustereval.results.verdicts import (
    DISCOUNTED,
    IN_PERCENT,
    GatesFailed,
    Verdict,
    failures,
)

_SYNTAX = re.compile(
    r"((?P<scope>overall|each)\s+)?(?P<metric>\w+)(\s+(?P<change>drop|rise))?\s*"
    r"(?P<sign>[<>]=)\s*(?P<limit>[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?)\s*(?P<percent>%)?"
)
ROUNDING = 1e-12
_FLATTERED = "the run has noise, and this metric can improve as a clustering gives up on more rows"


class Gate(NamedTuple):
    """One parsed demand on a metric, such as "purity >= 0.8".

    With `overall`, it applies only to the whole table, and not also to each slice of `slice_col`.
    """

    text: str
    metric: str
    # floor, ceiling, drop or rise.
    kind: str
    limit: float
    overall: bool
    # Whether it holds for every group, in place of the whole table and its slices.
    each: bool = False
    # Whether `limit` is in percent of the baseline's value.
    relative: bool = False

    @property
    def needs_baseline(self) -> bool:
        return self.kind in ("drop", "rise")


class Measurement(NamedTuple):
    """One value of a metric for a gate to judge, with where it is from and its earlier value."""

    metric: str
    value: float | None
    ci_low: float | None = None
    ci_high: float | None = None
    note: str | None = None
    clustering: str | None = None
    baseline: str | None = None
    parameter: float | None = None
    slice_col: str | None = None
    slice: str | None = None
    previous_value: float | None = None
    previous_run_id: str | None = None
    # How the baseline's options differ, or why the latest run is no baseline.
    remark: str | None = None
    # Whether noise improved the value by an unknown amount, or else what to take off it for noise.
    flattered: bool = False
    discount: float | None = None
    previous_discount: float = 0.0
    # For a group, how many others fare as it does.
    standing: str | None = None


class Baselines(NamedTuple):
    """What a drop or rise gate must know of the earlier runs, besides their values."""

    # This run starts a history, so it is measured from none.
    is_new: bool = False
    # What to say of a value that no earlier run has, and what to do about that.
    lack: str = ""
    remedy: str = ""
    # A sweep has a clustering for each k, so its clusterings come and go.
    clusterings_vary: bool = False


# Returns the groups that decide a gate on each group, given the run's value of their mean.
OfGroups = Callable[[Gate, Measurement], list[Measurement]]


def group_mean_of(metric: str) -> str:
    """Return the name of the run's mean of a column of `per_group`, or `n_groups` for a count."""
    if metric.startswith("n_"):
        return "n_groups"
    mean = base_metric(metric) + GROUP_MEAN
    return f"{mean}_change" if metric.endswith("_change") else mean


def parse_gates(texts: str | Iterable[str | Iterable[str]] | None) -> list[Gate]:
    """Read gates from texts, each of which may hold several with commas between them."""
    if isinstance(texts, str):
        return [_parse(text.strip()) for text in texts.split(",") if text.strip()]
    gates = []
    for text in texts or ():
        gates += parse_gates(text)
    return list(dict.fromkeys(gates))


def _parse(text: str) -> Gate:
    match = _SYNTAX.fullmatch(text)
    if match is None or (match["change"] and match["sign"] == ">="):
        raise InputError(
            f"gates: cannot read {text!r}. Write 'purity >= 0.8', 'sse <= 50', "
            "'purity drop <= 0.01', 'sse rise <= 5' or 'n_rows drop <= 10%'; put 'overall' first "
            "to spare slices, or 'each' to judge every group."
        )
    metric = match["metric"]
    known = [*METRICS, *SWEEP_RESULTS, *CURVE_RESULTS]
    if base_metric(metric) not in known:
        suggestions = difflib.get_close_matches(metric, known) or known
        raise InputError(f"gates: unknown metric {metric!r}. Try: {', '.join(suggestions)}.")
    bound_kind = "floor" if match["sign"] == ">=" else "ceiling"
    kind = match["change"] or bound_kind
    scope = match["scope"]
    if scope == "each" and GROUP_MEAN in metric:
        raise InputError(f"gates: in {text!r}, leave out either 'each' or {GROUP_MEAN!r}.")
    if base_metric(metric) in ONLY_POOLED and (scope == "each" or GROUP_MEAN in metric):
        raise InputError(
            f"gates: in {text!r}, {base_metric(metric)} is a score of all groups together, and no "
            "group has one of its own. Gate on it without 'each' and without a group mean, or "
            "judge the groups by bcubed_f1."
        )
    limit = float(match["limit"])
    relative = match["percent"] is not None
    gate = Gate(text, metric, kind, limit, scope == "overall", scope == "each", relative)
    if relative:
        _require_sound_percent(gate)
    return gate


def _require_sound_percent(gate: Gate) -> None:
    if not gate.needs_baseline:
        raise InputError(
            f"gates: in {gate.text!r}, a {gate.kind} cannot be a percent. Write the value itself, "
            f"such as {gate.limit / 100:g} for a share of {gate.limit:g}%. Only a drop or a rise "
            "may be a percent of the earlier run's value, as in 'n_rows drop <= 10%'."
        )
    if gate.metric.endswith("_change"):
        raise InputError(
            f"gates: in {gate.text!r}, {gate.metric} is itself a difference, often near 0, so a "
            f"percent of it says nothing. Give it a floor, such as '{gate.metric} >= -0.01'."
        )


def in_percent(change: float, baseline: float) -> float:
    """Return a change in percent of the baseline's magnitude, so that the change keeps its sign.

    Any change from 0 is infinite, and any change from infinity is all of it.
    """
    if abs(change) <= ROUNDING:
        return 0.0
    if baseline == 0:
        return math.copysign(math.inf, change)
    if math.isinf(baseline):
        return math.copysign(100.0, change)
    return 100 * change / abs(baseline)


def check_bounds(
    texts: Sequence[str | Sequence[str]], values: Sequence[Measurement], groups: OfGroups | None
) -> list[Verdict]:
    """Judge `values` by the gates in `texts`, and return the verdicts or raise `GatesFailed`.

    Only gates with a fixed bound are allowed, since a drop or a rise needs an earlier run. `groups`
    finds the groups that decide a gate with "each", and is None without `group_col`.
    """
    gates = parse_gates(texts)
    if not gates:
        raise InputError("Give at least one gate, such as 'bcubed_f1 >= 0.8'.")
    for gate in gates:
        if gate.needs_baseline:
            raise InputError(f"The gate {gate.text!r} needs an earlier run. Give it to write_run.")
    verdicts = judge(gates, values, Baselines(), groups)
    failed = failures(verdicts)
    if failed:
        raise GatesFailed("\n".join(failed), verdicts)
    return verdicts


def judge(
    gates: Sequence[Gate],
    values: Sequence[Measurement],
    baselines: Baselines,
    groups: OfGroups | None = None,
) -> list[Verdict]:
    """Return a verdict for each gate and each value of its metric that it applies to.

    A gate that applies to no value gets one verdict, and fails. If any gate limits `noise_share`
    from above, the values are judged as they are, with nothing taken off for noise.
    """
    limits_noise = any(
        base_metric(gate.metric) == "noise_share" and gate.kind in ("ceiling", "rise")
        for gate in gates
    )
    by_metric = defaultdict(list)
    for measurement in values:
        settled = (
            measurement._replace(flattered=False, discount=None) if limits_noise else measurement
        )
        by_metric[measurement.metric].append(settled)
    verdicts: list[Verdict] = []
    for gate in gates:
        covered = [
            measurement
            for measurement in by_metric[gate.metric]
            if not (gate.overall and measurement.slice_col)
        ]
        why_absent = "this run has no such metric"
        means = by_metric[group_mean_of(gate.metric)]
        if gate.each and groups is None:
            covered = []
            why_absent = (
                f"'each' judges every group, and this run has no {option_text('group_col')}"
            )
        elif gate.each and groups is not None:
            covered = [measurement for mean in means for measurement in groups(gate, mean)]
        elif means and not gate.metric.startswith("n_"):
            why_absent = f"over several groups it has only a mean. Gate on {means[0].metric}"
        absent = Measurement(gate.metric, None, note=why_absent)
        verdicts += _verdicts(gate, covered or [absent], baselines)
    return verdicts


def _verdicts(gate: Gate, values: Sequence[Measurement], baselines: Baselines) -> Iterator[Verdict]:
    """Yield the verdict of one gate for each measurement, with a note that explains it."""
    skipped = gate.needs_baseline and baselines.is_new
    numbers = [None if skipped else _judged(gate, measurement) for measurement in values]
    compared_clusterings = {
        measurement.clustering
        for measurement, number in zip(values, numbers, strict=True)
        if number is not None
    }
    for measurement, judged in zip(values, numbers, strict=True):
        passed: bool | None = False
        # New slices, ks and thresholds turn up, and are spared if the gate compared something else.
        may_be_new = measurement.slice_col is not None or measurement.parameter is not None
        if baselines.clusterings_vary:
            spared = bool(compared_clusterings)
        else:
            spared = may_be_new and measurement.clustering in compared_clusterings
        if skipped:
            passed = None
            note = "this run is a new baseline"
        elif measurement.value is None:
            note = measurement.note or "undefined"
        elif measurement.flattered:
            note = _with_remedy(_FLATTERED)
        elif judged is not None:
            excess = gate.limit - judged if gate.kind == "floor" else judged - gate.limit
            passed = excess <= ROUNDING
            note = (measurement.remark or "") if gate.needs_baseline else ""
            if _withheld(gate, measurement) > ROUNDING:
                note = "; ".join(filter(None, [note, _with_remedy(DISCOUNTED)]))
        elif spared:
            passed = None
            note = measurement.remark or baselines.lack
        else:
            note = f"{measurement.remark or baselines.lack}. {baselines.remedy}."
        of_the_value = {
            name: getattr(measurement, name)
            for name in Verdict._fields
            if name in measurement._fields
        }
        of_the_gate: dict[str, Any] = {
            "kind": f"{IN_PERCENT}{gate.kind}" if gate.relative else gate.kind,
            "bound": gate.limit,
            "judged": judged,
            "note": "; ".join(filter(None, [measurement.standing, note])) or None,
        }
        yield Verdict(gate.text, passed, **of_the_value | of_the_gate)


def _with_remedy(effect_of_noise: str) -> str:
    return (
        f"{effect_of_noise}. To judge the value alone, add a gate such as 'noise_share <= 0.1', or "
        f"give the option {option_text('unclustered')}."
    )


def _judged(gate: Gate, measurement: Measurement) -> float | None:
    """Return the number that the gate compares with its limit, or None if there is none.

    For a floor or a ceiling, that is the value or the less favourable end of its interval. For a
    drop or a rise, it is the change since the earlier run. For a floor or a drop, it is made worse
    by the part of the score that noise earned.
    """
    if measurement.value is None:
        return None
    if gate.kind == "floor":
        low_end = measurement.value if measurement.ci_low is None else measurement.ci_low
        return low_end - _withheld(gate, measurement)
    if gate.kind == "ceiling":
        return measurement.value if measurement.ci_high is None else measurement.ci_high
    if measurement.previous_value is None:
        return None
    rise = _rise(gate, measurement.previous_value, measurement.value)
    return rise if gate.kind == "rise" else _withheld(gate, measurement) - rise


def _rise(gate: Gate, before: float, after: float) -> float:
    """Return how much a value rose, in the unit of the gate's limit."""
    # Infinity less infinity would be NaN.
    rise = 0.0 if after == before else after - before
    return in_percent(rise, before) if gate.relative else rise


def _withheld(gate: Gate, measurement: Measurement) -> float:
    """Return how much worse a floor or a drop gate takes a value to be, because of noise.

    For a floor, that is the value's discount: the part of it that rows without a cluster earned.
    For a drop, it is what the two runs' discounts add to the drop. It is never negative.
    """
    if measurement.discount is None or gate.kind not in ("floor", "drop"):
        return 0.0
    if gate.kind == "floor":
        return measurement.discount
    if not gate.relative:
        return max(0.0, measurement.discount - measurement.previous_discount)
    before = measurement.previous_value
    after = measurement.value
    # A discounted score is never negative, so it cannot drop from 0.
    if not before or after is None:
        return 0.0
    discounted = _rise(gate, before - measurement.previous_discount, after - measurement.discount)
    return max(0.0, _rise(gate, before, after) - discounted)
