"""The scores of a matcher's pairs at each threshold."""

from __future__ import annotations

import html
import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple

from spark_clustereval.definitions import METRICS
from spark_clustereval.errors import InputError, percent, threshold_text
from spark_clustereval.results.gates import Baselines, Gate, Measurement, judge, parse_gates
from spark_clustereval.results.scores import (
    ROW_SCHEMA,
    Scores,
    cautions_of,
    html_table,
    metric_rows,
    text_table,
    with_half_width,
)

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

_COLUMNS = ("n_clusters", "largest_cluster_size", "bcubed_precision", "bcubed_recall", "bcubed_f1")
_JUDGED = ("judged_precision", "judged_recall", "judged_f1")
_PRINTED_ROWS = 20
# Scores that differ by less than this are equal: the rest is the rounding of long sums.
TIE = 1e-12


class Choice(NamedTuple):
    """What `best` was last asked for under a condition, and what it found."""

    threshold: float | None
    text: str


class _ByThreshold(dict[float, Scores]):
    def __missing__(self, threshold: float) -> Scores:
        raise KeyError(f"{threshold!r} is not on this curve. Ask for it with thresholds=[...].")


class ThresholdCurve:
    """Holds the scores of the connected components at each threshold. `threshold_curve` returns it.

    Attributes:
        scores: The `Scores` of each threshold, from the lowest to the highest.
        higher_is_closer: False if the score is a distance, which links at or below a threshold.
        notes: What the curve shows, in sentences.

    Example:
        >>> ce.threshold_curve(df, pairs=pairs, id_col="id", label_col="person").best("bcubed_f1")
    """

    def __init__(
        self,
        scores: Mapping[float, Scores],
        *,
        higher_is_closer: bool = True,
        searched_all: bool = False,
        limit: str = "",
    ) -> None:
        """Hold the scores.

        Args:
            scores: The `Scores` of each threshold.
            higher_is_closer: Whether a higher threshold is a stricter one.
            searched_all: Whether `scores` has the best of all thresholds, and not only given ones.
            limit: The words that follow "thresholds" to say where the whole scores had to stop.
        """
        self._scores = _ByThreshold(sorted(scores.items()))
        self.higher_is_closer = higher_is_closer
        self._searched_all = searched_all
        self._limit = limit
        # What it was made with, and its clusters at a threshold, for a report and a stored run.
        self.options: Mapping[str, Any] = {}
        self.clusters_at: Callable[..., Any] | None = None
        # Finds further thresholds, among which is the best that meets some gates.
        self.search: Callable[[str, Sequence[Gate]], Mapping[float, Scores]] | None = None
        self._searched: set[tuple[str, tuple[Gate, ...]]] = set()
        self.choice: Choice | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"clusters_at": None, "search": None}

    @property
    def notes(self) -> tuple[str, ...]:
        chosen = [] if self.choice is None else [self.choice.text]
        remarks = [
            f"The curve is whole only at thresholds{self._limit}. From there on it has only the "
            "number of clusters."
        ] * bool(self._limit)
        cautions = cautions_of(*self._scores.values())
        return (*chosen, *self._best_f1(), *self._giant_cluster(), *remarks, *cautions)

    @property
    def main_metric(self) -> str | None:
        """The F1 that the curve has, which `best` takes by default, or None without a truth."""
        first = next(iter(self._scores.values()))
        return next((name for name in ("bcubed_f1", "judged_f1") if name in first), None)

    @property
    def threshold_in_use(self) -> float | None:
        """The one that a report looks into: the last choice, the only one, or else the best."""
        if self.choice is not None:
            return self.choice.threshold
        if len(self._scores) == 1:
            return next(iter(self._scores))
        return self.best() if self.main_metric else None

    @property
    def _strictest_first(self) -> list[float]:
        return sorted(self._scores, reverse=self.higher_is_closer)

    @property
    def scores(self) -> Mapping[float, Scores]:
        return MappingProxyType(self._scores)

    def best(
        self, metric: str | None = None, where: str | Sequence[str] | None = None
    ) -> float | None:
        """Return the threshold at which a metric is best, or the strictest such if several tie.

        It is the best of all the pairs' scores, or of `thresholds` if those were given, and
        `scores` holds it. The result is None if the metric is undefined, or no threshold meets
        `where`. A report and a stored run show the last choice that was made with `where`.

        Args:
            metric: The name of a score of this curve, such as "bcubed_recall". By default it is
                "bcubed_f1", or with judged pairs "judged_f1".
            where: Floors and ceilings that the threshold must meet, written like gates. An estimate
                must meet them with the end of its interval. To search all thresholds under a new
                condition, the links are solved once more.

        Example:
            >>> curve.best("bcubed_recall", where="bcubed_precision >= 0.99")
        """
        metric = metric or self.main_metric or "bcubed_f1"
        first = next(iter(self._scores.values()))
        known = [name for name in first if METRICS[name].larger_is_better]
        if metric not in known:
            choices = (
                f"Try: {', '.join(known)}."
                if known
                else "A best threshold needs label_col or judged."
            )
            raise InputError(
                f"{metric!r} is not a score of this curve with a best value. {choices}"
            )
        if metric == "bcubed_f1_macro" and self._searched_all:
            raise InputError(
                "bcubed_f1_macro is no sum over the merges, so its best of all thresholds is not "
                "known. Give threshold_curve the thresholds to choose among."
            )
        try:
            gates = parse_gates(where)
        except InputError:
            raise self._bad_condition(where) from None
        self._search(metric, gates)
        values = {
            t: self._scores[t][metric] for t in self._strictest_first if self._meets(t, gates)
        }
        top = max((value for value in values.values() if not math.isnan(value)), default=math.nan)
        found = next((t for t, value in values.items() if value >= top - TIE), None)
        if gates:
            self.choice = Choice(found, self._choice_text(found, metric, gates))
        return found

    def _search(self, metric: str, gates: Sequence[Gate]) -> None:
        for gate in gates:
            if (
                gate.needs_baseline
                or gate.each
                or gate.metric not in next(iter(self._scores.values()))
            ):
                raise self._bad_condition(gate.text)
        if not gates or not self._searched_all or (metric, tuple(gates)) in self._searched:
            return
        if self.search is None:
            raise InputError("A curve that was pickled no longer has its pairs to search.")
        self._scores = _ByThreshold(sorted({**self.search(metric, gates), **self._scores}.items()))
        self._searched.add((metric, tuple(gates)))

    def _bad_condition(self, where: object) -> InputError:
        names = ", ".join(next(iter(self._scores.values())))
        return InputError(
            "where takes floors and ceilings such as 'bcubed_precision >= 0.99'; got "
            f"{where!r}. This curve has: {names}."
        )

    def _meets(self, threshold: float, gates: Sequence[Gate]) -> bool:
        values = (
            [Measurement(*row[:4]) for row in metric_rows(self._scores[threshold])] if gates else []
        )
        return all(verdict.passed for verdict in judge(gates, values, Baselines()))

    def _choice_text(self, threshold: float | None, metric: str, gates: Sequence[Gate]) -> str:
        condition = " and ".join(gate.text for gate in gates)
        first = next(iter(self._scores.values()))
        # The search ranks by the estimates, so an interval is known only where the curve has one.
        is_whole = self._searched_all and not any(first.interval(gate.metric) for gate in gates)
        among = self._searched_range if is_whole else f"the {len(self._scores):,} thresholds scored"
        if threshold is None:
            return f"Of {among}, none has {condition}."
        names = dict.fromkeys([metric, *(gate.metric for gate in gates)])
        values = ", ".join(f"{n} is {with_half_width(self._scores[threshold], n)}" for n in names)
        at = threshold_text(threshold)
        return f"Of {among}, {at} has the best {metric} with {condition}: {values}."

    @property
    def _tried(self) -> str:
        """The thresholds among which `best` chooses, in words."""
        return self._searched_range if self._searched_all else f"the {len(self._scores):,} tried"

    @property
    def _searched_range(self) -> str:
        return f"the thresholds{self._limit.partition(',')[0]}" if self._limit else "all thresholds"

    def to_df(self, spark: SparkSession) -> DataFrame:
        """Return the rows of every threshold's `Scores.to_df`, with the column `threshold`.

        Args:
            spark: The session in which to create the DataFrame.

        Example:
            >>> curve.to_df(spark).where("metric = 'n_clusters'").show()
        """
        rows = [(t, *row) for t, each in self._scores.items() for row in metric_rows(each)]
        return spark.createDataFrame(rows, f"threshold double, {ROW_SCHEMA}")

    def __repr__(self) -> str:
        cells, remarks = self._printed()
        return "\n".join([text_table(cells), "", *remarks])

    def _repr_html_(self) -> str:
        cells, remarks = self._printed()
        return (
            f"{html_table(cells)}<ul>{''.join(f'<li>{html.escape(r)}</li>' for r in remarks)}</ul>"
        )

    def _printed(self) -> tuple[list[list[str]], list[str]]:
        every = list(self._scores)
        shown = {*every[:: math.ceil(len(every) / _PRINTED_ROWS)], every[-1]}
        if self.main_metric:
            shown.add(self.best() or every[0])
        if self.choice and self.choice.threshold is not None:
            shown.add(self.choice.threshold)
        remarks = list(self.notes)
        if len(shown) < len(every):
            remarks.append(
                f"These are {len(shown)} of {len(every):,} thresholds; `scores` has them all."
            )
        return curve_cells(self, sorted(shown)), remarks

    def _best_f1(self) -> Iterator[str]:
        if (metric := self.main_metric) is None or (best := self.best()) is None:
            return
        scores = self._scores[best]
        kind = metric.removesuffix("_f1")
        at = f"at the threshold {threshold_text(best)}"
        name = "BCubed F1" if kind == "bcubed" else "F1 on the judged pairs"
        if self._searched_all:
            opening = f"Of {self._searched_range}, {name} is best {at}:"
        elif len(self._scores) > 1:
            opening = f"Of the {len(self._scores):,} tried, {name} is best {at}:"
        else:
            opening = f"{name} {at} is"
        yield (
            f"{opening} {scores[metric]:.4f}, with a precision of "
            f"{scores[f'{kind}_precision']:.4f} and a recall of {scores[f'{kind}_recall']:.4f}."
        )
        if (interval := scores.interval(metric)) is not None:
            near = [t for t, each in self._scores.items() if each["bcubed_f1"] >= interval[0]]
            yield (
                f"The scores are estimates. From {threshold_text(near[0])} to "
                f"{threshold_text(near[-1])} there are thresholds whose F1 lies within the best "
                "one's 95% interval."
            )
        if len(self._scores) > 1 and best == self._strictest_first[-1]:
            end, beyond = ("lowest", "lower") if self.higher_is_closer else ("highest", "higher")
            if self._searched_all and not self._limit:
                yield (
                    "No pair is left that would merge two clusters, so if the matcher kept pairs "
                    f"with {beyond} scores too, F1 might be better."
                )
            else:
                yield (
                    f"The best threshold is the {end} that was tried, so a {beyond} one may do "
                    "better."
                )

    def _giant_cluster(self) -> Iterator[str]:
        steps = itertools.pairwise(
            (t, self._scores[t]["largest_cluster_size"]) for t in self._strictest_first
        )
        jumps = [(strict, loose) for strict, loose in steps if loose[1] >= max(3 * strict[1], 50)]
        if jumps:
            (strict, before), (loose, after) = jumps[0]
            share = percent(self._scores[loose]["largest_cluster_share"])
            side = "below" if self.higher_is_closer else "above"
            yield (
                f"A giant cluster forms {side} {threshold_text(strict)}: at "
                f"{threshold_text(loose)} the largest has grown from {before:,.0f} items to "
                f"{after:,.0f}, which is {share} of all. Smaller wrong merges begin at stricter "
                "thresholds."
            )


def curve_cells(curve: ThresholdCurve, thresholds: Sequence[float]) -> list[list[str]]:
    names = [name for name in (*_COLUMNS, *_JUDGED) if name in curve.scores[thresholds[0]]]
    rows = (
        [threshold_text(t), *(with_half_width(curve.scores[t], n) for n in names)]
        for t in thresholds
    )
    return [["threshold", *names], *rows]
