"""Quality gates: demands on a run's metrics, and whether the run meets each."""

from __future__ import annotations

import difflib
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
from spark_clustereval.results.verdicts import DISCOUNTED, GatesFailed, Verdict, failures

_SYNTAX = re.compile(
    r"((?P<scope>overall|each)\s+)?(?P<metric>\w+)(\s+(?P<change>drop|rise))?\s*"
    r"(?P<sign>[<>]=)\s*(?P<limit>[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?)"
)
ROUNDING = 1e-12
_FLATTERED = "the run has noise, and this metric can improve as a clustering gives up on more rows"


class Gate(NamedTuple):
    text: str
    metric: str
    # floor, ceiling, drop or rise.
    kind: str
    limit: float
    overall: bool
    # Whether it holds for every group, in place of the whole table and its slices.
    each: bool = False

    @property
    def needs_baseline(self) -> bool:
        return self.kind in ("drop", "rise")


class Measurement(NamedTuple):
    """One value that a gate may cover."""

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
    # The next two are as in `Score`.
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
    """Return the run's value that goes with a column of `per_group`. A count has no mean."""
    if metric.startswith("n_"):
        return "n_groups"
    return base_metric(metric) + GROUP_MEAN + "_change" * metric.endswith("_change")


def parse_gates(texts: str | Iterable[str | Iterable[str]] | None) -> list[Gate]:
    """Read gates from texts, each of which may hold several with commas between them."""
    if isinstance(texts, str):
        return [_parse(text.strip()) for text in texts.split(",") if text.strip()]
    return list(dict.fromkeys(gate for each in texts or () for gate in parse_gates(each)))


def _parse(text: str) -> Gate:
    found = _SYNTAX.fullmatch(text)
    if found is None or (found["change"] and found["sign"] == ">="):
        raise InputError(
            f"gates: cannot read {text!r}. Write 'purity >= 0.8', 'sse <= 50', "
            "'purity drop <= 0.01' or 'sse rise <= 5'; put 'overall' first to spare slices, or "
            "'each' to judge every group."
        )
    metric = found["metric"]
    known = [*METRICS, *SWEEP_RESULTS, *CURVE_RESULTS]
    if base_metric(metric) not in known:
        close = difflib.get_close_matches(metric, known) or known
        raise InputError(f"gates: unknown metric {metric!r}. Try: {', '.join(close)}.")
    kind = found["change"] or ("floor" if found["sign"] == ">=" else "ceiling")
    scope = found["scope"]
    if scope == "each" and GROUP_MEAN in metric:
        raise InputError(f"gates: in {text!r}, leave out either 'each' or {GROUP_MEAN!r}.")
    if base_metric(metric) in ONLY_POOLED and (scope == "each" or GROUP_MEAN in metric):
        raise InputError(
            f"gates: in {text!r}, {base_metric(metric)} is a score of all groups together, and no "
            "group has one of its own. Gate on it without 'each' and without a group mean, or "
            "judge the groups by bcubed_f1."
        )
    return Gate(text, metric, kind, float(found["limit"]), scope == "overall", scope == "each")


def check_bounds(
    texts: Sequence[str | Sequence[str]], values: Sequence[Measurement], groups: OfGroups | None
) -> list[Verdict]:
    """Judge floors and ceilings, and raise if any fails."""
    if not (gates := parse_gates(texts)):
        raise InputError("Give at least one gate, such as 'bcubed_f1 >= 0.8'.")
    for gate in gates:
        if gate.needs_baseline:
            raise InputError(f"The gate {gate.text!r} needs an earlier run. Give it to write_run.")
    verdicts = judge(gates, values, Baselines(), groups)
    if failed := failures(verdicts):
        raise GatesFailed("\n".join(failed), verdicts)
    return verdicts


def judge(
    gates: Sequence[Gate],
    values: Sequence[Measurement],
    baselines: Baselines,
    groups: OfGroups | None = None,
) -> list[Verdict]:
    """Return a verdict for each gate and each value that it covers.

    A gate that covers no value gets one verdict, and fails.
    """
    limits_noise = any(
        base_metric(g.metric) == "noise_share" and g.kind in ("ceiling", "rise") for g in gates
    )
    by_metric = defaultdict(list)
    for each in values:
        settled = each._replace(flattered=False, discount=None) if limits_noise else each
        by_metric[each.metric].append(settled)
    verdicts: list[Verdict] = []
    for gate in gates:
        covered = [each for each in by_metric[gate.metric] if not (gate.overall and each.slice_col)]
        lack = "this run has no such metric"
        means = by_metric[group_mean_of(gate.metric)]
        if gate.each and groups is None:
            covered = []
            lack = f"'each' judges every group, and this run has no {option_text('group_col')}"
        elif gate.each and groups is not None:
            covered = [each for mean in means for each in groups(gate, mean)]
        elif means and not gate.metric.startswith("n_"):
            lack = f"over several groups it has only a mean. Gate on {means[0].metric}"
        absent = Measurement(gate.metric, None, note=lack)
        verdicts += _verdicts(gate, covered or [absent], baselines)
    return verdicts


def _verdicts(gate: Gate, values: Sequence[Measurement], baselines: Baselines) -> Iterator[Verdict]:
    skipped = gate.needs_baseline and baselines.is_new
    numbers = [None if skipped else _judged(gate, each) for each in values]
    compared = {v.clustering for v, n in zip(values, numbers, strict=True) if n is not None}
    for each, judged in zip(values, numbers, strict=True):
        passed: bool | None = False
        # New slices, ks and thresholds turn up, and are spared if the gate compared something else.
        may_be_new = each.slice_col is not None or each.parameter is not None
        spared = (
            compared if baselines.clusterings_vary else may_be_new and each.clustering in compared
        )
        if skipped:
            passed = None
            note = "this run is a new baseline"
        elif each.value is None:
            note = each.note or "undefined"
        elif each.flattered:
            note = _with_remedy(_FLATTERED)
        elif judged is not None:
            excess = gate.limit - judged if gate.kind == "floor" else judged - gate.limit
            passed = excess <= ROUNDING
            note = (each.remark or "") if gate.needs_baseline else ""
            if _withheld(gate, each) > ROUNDING:
                note = "; ".join(filter(None, [note, _with_remedy(DISCOUNTED)]))
        elif spared:
            passed = None
            note = each.remark or baselines.lack
        else:
            note = f"{each.remark or baselines.lack}. {baselines.remedy}."
        shared = {name: getattr(each, name) for name in Verdict._fields if name in each._fields}
        own: dict[str, Any] = {
            "kind": gate.kind,
            "bound": gate.limit,
            "judged": judged,
            "note": "; ".join(filter(None, [each.standing, note])) or None,
        }
        yield Verdict(gate.text, passed, **shared | own)


def _with_remedy(effect_of_noise: str) -> str:
    return (
        f"{effect_of_noise}. To judge the value alone, add a gate such as 'noise_share <= 0.1', or "
        f"give the option {option_text('unclustered')}."
    )


def _judged(gate: Gate, each: Measurement) -> float | None:
    """Return the number that the gate holds against its limit."""
    if each.value is None:
        return None
    if gate.kind == "floor":
        return (each.value if each.ci_low is None else each.ci_low) - _withheld(gate, each)
    if gate.kind == "ceiling":
        return each.value if each.ci_high is None else each.ci_high
    if each.previous_value is None:
        return None
    # Infinity less infinity would be NaN.
    rise = 0.0 if each.value == each.previous_value else each.value - each.previous_value
    return rise if gate.kind == "rise" else _withheld(gate, each) - rise


def _withheld(gate: Gate, each: Measurement) -> float:
    """Return what the run's noise costs the value. It never makes a gate easier to pass."""
    if each.discount is None or gate.kind not in ("floor", "drop"):
        return 0.0
    if gate.kind == "floor":
        return each.discount
    return max(0.0, each.discount - each.previous_discount)
