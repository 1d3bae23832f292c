"""The scores of a matcher's pairs at each threshold."""

from __future__ import annotations

import html
import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from spark_clustereval.errors import InputError, percent, threshold_text
from spark_clustereval.registry import METRICS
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
_PRINTED_ROWS = 20
# Scores that differ by less than this are equal: the rest is the rounding of long sums.
TIE = 1e-12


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
        """Write the notes.

        Args:
            scores: The `Scores` of each threshold.
            higher_is_closer: Whether a higher threshold is a stricter one.
            searched_all: Whether `scores` has the best of all thresholds, and not only given ones.
            limit: The words that follow "thresholds" to say where they had to stop.
        """
        self._scores = _ByThreshold(sorted(scores.items()))
        self.higher_is_closer, self._searched_all = higher_is_closer, searched_all
        self._strictest_first = sorted(scores, reverse=higher_is_closer)
        self._limit = limit
        # What it was made with, and how to get the weak links at a threshold, for a stored run.
        self.options: Mapping[str, Any] = {}
        self.weak_links_at: Callable[..., DataFrame] | None = None
        remarks = [f"The curve has only thresholds{limit}."] if limit else []
        cautions = cautions_of(*scores.values())
        self.notes = (*self._best_f1(), *self._giant_cluster(), *remarks, *cautions)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"weak_links_at": None}

    @property
    def scores(self) -> Mapping[float, Scores]:
        return MappingProxyType(self._scores)

    def best(self, metric: str = "bcubed_f1") -> float | None:
        """Return the threshold at which a metric is best, or the strictest such if several tie.

        It is the best of all the pairs' scores, or of `thresholds` if those were given, and
        `scores` holds it. The result is None if the metric is undefined.

        Args:
            metric: The name of a score of this curve, such as "bcubed_f1" or "pairwise_f1".

        Example:
            >>> curve.scores[curve.best("bcubed_f1")]
        """
        first = next(iter(self._scores.values()))
        known = [name for name in first if METRICS[name].larger_is_better]
        if metric not in known:
            choices = f"Try: {', '.join(known)}." if known else "A best threshold needs label_col."
            raise InputError(
                f"{metric!r} is not a score of this curve with a best value. {choices}"
            )
        if metric == "bcubed_f1_macro" and self._searched_all:
            raise InputError(
                "bcubed_f1_macro is no sum over the merges, so its best of all thresholds is not "
                "known. Give threshold_curve the thresholds to choose among."
            )
        values = {t: self._scores[t][metric] for t in self._strictest_first}
        top = max((value for value in values.values() if not math.isnan(value)), default=math.nan)
        return next((t for t, value in values.items() if value >= top - TIE), None)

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
        if "bcubed_f1" in self._scores[every[0]]:
            shown.add(self.best() or every[0])
        remarks = list(self.notes)
        if len(shown) < len(every):
            remarks.append(
                f"These are {len(shown)} of {len(every):,} thresholds; `scores` has them all."
            )
        return curve_cells(self, sorted(shown)), remarks

    def _best_f1(self) -> Iterator[str]:
        if "bcubed_f1" not in next(iter(self._scores.values())) or (best := self.best()) is None:
            return
        scores = self._scores[best]
        at = f"at the threshold {threshold_text(best)}"
        if self._searched_all:
            among = "the thresholds that keep to the groups" if self._limit else "all thresholds"
            opening = f"Of {among}, BCubed F1 is best {at}:"
        elif len(self._scores) > 1:
            opening = f"Of the {len(self._scores):,} tried, BCubed F1 is best {at}:"
        else:
            opening = f"BCubed F1 {at} is"
        yield (
            f"{opening} {scores['bcubed_f1']:.4f}, with a precision of "
            f"{scores['bcubed_precision']:.4f} and a recall of {scores['bcubed_recall']:.4f}."
        )
        if (interval := scores.interval("bcubed_f1")) is not None:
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
    names = [name for name in _COLUMNS if name in curve.scores[thresholds[0]]]
    rows = (
        [threshold_text(t), *(with_half_width(curve.scores[t], n) for n in names)]
        for t in thresholds
    )
    return [["threshold", *names], *rows]
