"""The outcomes of gates, and of the run that they belong to, as values and in words."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from spark_clustereval.errors import threshold_text

DISCOUNTED = (
    "noise can raise this metric, so it is judged at its value times the share of clustered rows"
)
_SHOWN = 5
_OUTCOMES = {False: "fails", None: "is not judged", True: "passes"}


class Verdict(NamedTuple):
    """The outcome of one gate for one value. It is a row of the table `gates`.

    `passed` is None for a value that was not judged, which fails nothing. `judged` is the number
    that was compared with `bound`.
    """

    gate: str
    passed: bool | None
    clustering: str | None
    baseline: str | None
    parameter: float | None
    slice_col: str | None
    slice: str | None
    metric: str
    kind: str
    bound: float
    value: float | None
    judged: float | None
    previous_value: float | None
    previous_run_id: str | None
    note: str | None

    def __str__(self) -> str:
        return _sentence(self, "parameter")


@dataclass(frozen=True, repr=False)
class Run:
    """A run that has been stored. `write_run` returns it.

    Attributes:
        run_id: The id under which the tables hold it.
        verdicts: A `Verdict` for each gate and each value that the gate covers.
        report: The HTML page, if one was asked for.

    Example:
        >>> ce.write_run(spark, ev, output="results", dataset="products").run_id
    """

    run_id: str
    verdicts: Sequence[Verdict]
    report: str | None

    @property
    def passed(self) -> bool:
        """Whether no gate failed."""
        return all(each.passed is not False for each in self.verdicts)

    def __repr__(self) -> str:
        status = "is stored" if self.passed else "is stored, but failed its gates"
        lines = (text for _, text in sentences(self.verdicts))
        return "\n".join([f"Run {self.run_id!r} {status}.", *lines])


class GatesFailed(Exception):
    """The input was sound, but its scores fail a gate. The message says which, and why.

    Attributes:
        verdicts: Every `Verdict`, also of the gates that passed.
        run: The `Run`, which has been stored. It is None after `Scores.check`, and if storing it
            would have taken a registry of ids away.

    Example:
        >>> scores.check("bcubed_f1 >= 0.8")
    """

    def __init__(
        self, message: str, verdicts: Sequence[Verdict] = (), run: Run | None = None
    ) -> None:
        super().__init__(message)
        self.verdicts = verdicts
        self.run = run


def sentences(verdicts: Sequence[Verdict], parameter: str = "k") -> list[tuple[bool | None, str]]:
    """Return a few lines for each gate, however many slices it covers, each with its `passed`."""
    lines = []
    for gate in dict.fromkeys(each.gate for each in verdicts):
        own = [each for each in verdicts if each.gate == gate]
        for passed, outcome in _OUTCOMES.items():
            found = sorted((each for each in own if each.passed is passed), key=_worst_first)
            lines += [(passed, _sentence(each, parameter)) for each in found[:_SHOWN]]
            if len(found) > _SHOWN:
                total = f"{gate} {outcome} for {len(found):,} of {len(own):,} values"
                lines.append((passed, f"{total}; the table `gates` has all."))
    return lines


def failures(verdicts: Sequence[Verdict], parameter: str = "k") -> list[str]:
    return [text for passed, text in sentences(verdicts, parameter) if passed is False]


def _worst_first(each: Verdict) -> tuple[object, ...]:
    merit = (each.judged or 0) * (1 if each.kind == "floor" else -1)
    names = each.clustering or "", each.parameter or 0, each.slice or ""
    return each.slice_col is not None, each.judged is not None, merit, *names


def _sentence(each: Verdict, parameter: str) -> str:
    scope = [
        each.clustering,
        None if each.parameter is None else f"{parameter} = {threshold_text(each.parameter)}",
        each.slice_col and f"{each.slice_col} = {each.slice}",
    ]
    where = ", ".join(filter(None, scope)) or "the run"
    detail = "; ".join(filter(None, [_measure(each), each.note]))
    return f"{each.gate} {_OUTCOMES[each.passed]} for {where}: {detail}"


def _measure(each: Verdict) -> str | None:
    if each.judged is None:
        return None
    if each.kind in ("drop", "rise"):
        before = f"{each.previous_value:.6g} in run {each.previous_run_id!r}"
        return f"{each.judged:.6g} (from {before} to {each.value:.6g})"
    if DISCOUNTED in (each.note or ""):
        return f"{each.judged:.6g} (for a value of {each.value:.6g})"
    if each.judged != each.value:
        return f"{each.judged:.6g} (an end of the interval around {each.value:.6g})"
    return f"{each.judged:.6g}"
