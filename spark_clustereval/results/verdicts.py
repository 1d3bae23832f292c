"""The outcomes of gates, and of the run that they belong to, as values and in words."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from spark_clustereval.errors import threshold_text

DISCOUNTED = (
    "noise can raise this metric, so it is judged at its value times the share of clustered rows"
)
# It begins the `kind` of a gate whose `bound` and `judged` are in percent of `previous_value`.
IN_PERCENT = "percent_"
_SHOWN = 5
_OUTCOMES = {False: "fails", None: "is not judged", True: "passes"}


class Verdict(NamedTuple):
    """The outcome of one gate for one value. It is a row of the table `gates`.

    `passed` is None for a value that was not judged, which fails nothing. `judged` is the number
    that was compared with `bound`. `kind` is "floor", "ceiling", "drop" or "rise", or else
    "percent_drop" or "percent_rise", for which both numbers are in percent of `previous_value`.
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
        return all(verdict.passed is not False for verdict in self.verdicts)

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
    """Return lines that tell each gate's outcomes, each paired with its `Verdict.passed`.

    Up to five verdicts of each gate and outcome get a line, and one more line counts them if there
    are more. `parameter` is what to call a verdict's parameter, such as "k" or "threshold".
    """
    lines = []
    for gate in dict.fromkeys(verdict.gate for verdict in verdicts):
        of_gate = [verdict for verdict in verdicts if verdict.gate == gate]
        for passed, outcome in _OUTCOMES.items():
            with_outcome = sorted(
                (verdict for verdict in of_gate if verdict.passed is passed), key=worst_first
            )
            lines += [(passed, _sentence(verdict, parameter)) for verdict in with_outcome[:_SHOWN]]
            if len(with_outcome) > _SHOWN:
                total = f"{gate} {outcome} for {len(with_outcome):,} of {len(of_gate):,} values"
                lines.append((passed, f"{total}; the table `gates` has all."))
    return lines


def failures(verdicts: Sequence[Verdict], parameter: str = "k") -> list[str]:
    """Return the lines of `sentences` that tell of failed gates."""
    return [text for passed, text in sentences(verdicts, parameter) if passed is False]


def worst_first(verdict: Verdict) -> tuple[object, ...]:
    """Return a sort key: the whole table before its slices, and then the worst value first."""
    merit = (verdict.judged or 0) * (1 if verdict.kind == "floor" else -1)
    names = verdict.clustering or "", verdict.parameter or 0, verdict.slice or ""
    return verdict.slice_col is not None, verdict.judged is not None, merit, *names


def _sentence(verdict: Verdict, parameter: str) -> str:
    scope = []
    if verdict.clustering:
        scope.append(verdict.clustering)
    if verdict.parameter is not None:
        scope.append(f"{parameter} = {threshold_text(verdict.parameter)}")
    if verdict.slice_col:
        scope.append(f"{verdict.slice_col} = {verdict.slice}")
    where = ", ".join(scope) or "the run"
    detail = "; ".join(filter(None, [_measure(verdict), verdict.note]))
    return f"{verdict.gate} {_OUTCOMES[verdict.passed]} for {where}: {detail}"


def _measure(verdict: Verdict) -> str | None:
    """Spell the number that was judged, and how it came from the value if the two differ."""
    if verdict.judged is None:
        return None
    if verdict.kind not in ("floor", "ceiling"):
        unit = "%" if verdict.kind.startswith(IN_PERCENT) else ""
        before = f"{verdict.previous_value:.6g} in run {verdict.previous_run_id!r}"
        if unit and verdict.previous_value == 0 and verdict.judged:
            return f"from {before} to {verdict.value:.6g}, which is more than any percent of 0"
        return f"{verdict.judged:.6g}{unit} (from {before} to {verdict.value:.6g})"
    if DISCOUNTED in (verdict.note or ""):
        return f"{verdict.judged:.6g} (for a value of {verdict.value:.6g})"
    if verdict.judged != verdict.value:
        return f"{verdict.judged:.6g} (an end of the interval around {verdict.value:.6g})"
    return f"{verdict.judged:.6g}"
