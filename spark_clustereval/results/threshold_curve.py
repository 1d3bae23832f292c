"""The scores of a matcher's pairs at each threshold, and the choice of one threshold."""

from __future__ import annotations

import html
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple

from spark_clustereval.definitions import METRICS
from spark_clustereval.errors import InputError, threshold_text
from spark_clustereval.options import CurveRecord
from spark_clustereval.results.curve_notes import (
    TIE,
    choice_text,
    distinct_thresholds,
    meets,
    notes_of,
    precision_floors,
    shown_threshold,
)
from spark_clustereval.results.gates import Gate, parse_gates
from spark_clustereval.results.scores import (
    ROW_SCHEMA,
    Scores,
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


class Question(NamedTuple):
    """Asks for the threshold with the best `metric`, among those that meet all the `gates`."""

    metric: str
    gates: tuple[Gate, ...]


class Choice(NamedTuple):
    """The threshold that a report or a stored run was asked to choose, and a sentence about it."""

    question: Question
    # None if no threshold meets the gates, or if the metric is undefined at all that do.
    threshold: float | None
    text: str


class Limit(NamedTuple):
    """Says which thresholds have all their scores, if looser ones make too large a cluster.

    A cluster is too large if it has more items than one Spark task may work on.
    """

    # Those thresholds in words, such as "above 0.5".
    thresholds: str
    # The most items that a Spark task takes, or None if only the rules for links limit the curve.
    max_items: int | None
    # The sentence that says where the curve ends, if the rules need too large a task.
    ending: str | None = None


class _ByThreshold(dict[float, Scores]):
    """The scores of a curve's thresholds, and a memo of the searches that `best` has made.

    A threshold that a search found can be looked up, so that `curve.scores[curve.best(...)]` works.
    It is not among the keys, so a search changes nothing that is printed, drawn or stored. A
    threshold can also be looked up by the shorter number that is printed for it.
    """

    def __init__(self, scores: Mapping[float, Scores], rounded: Mapping[float, float]) -> None:
        super().__init__(sorted(scores.items()))
        self._as_printed = {short: scores[threshold] for threshold, short in rounded.items()}
        self.searches: dict[Question, Mapping[float, Scores]] = {}

    def __missing__(self, threshold: float) -> Scores:
        for searched in (self._as_printed, *self.searches.values()):
            if threshold in searched:
                return searched[threshold]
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

    _remarks: tuple[str, ...] = ()

    def __init__(
        self,
        scores: Mapping[float, Scores],
        *,
        higher_is_closer: bool,
        searched_all: bool,
        limit: Limit | None,
        options: CurveRecord,
        clusters_at: Callable[..., Any] | None,
        search: Callable[[Question], Mapping[float, Scores]] | None,
        choice: Choice | None = None,
        remarks: tuple[str, ...] = (),
        rounded: Mapping[float, float] = {},
        shorten: Callable[[Iterable[float]], Mapping[float, float]] | None = None,
        troughs: Mapping[float, float] = {},
    ) -> None:
        """Hold the scores.

        Args:
            scores: The `Scores` of each threshold.
            higher_is_closer: Whether a higher threshold is a stricter one.
            searched_all: Whether `scores` has the best of all thresholds, and not only given ones.
            limit: Which thresholds have all their scores, or None if all of them do.
            options: What the curve was made with, for a stored run to record.
            clusters_at: Opens the clusters at a threshold, for a report and a stored run.
            search: Scores further thresholds, among which is the answer to a question.
            choice: The threshold that a report or a stored run was asked to choose.
            remarks: Sentences on the input, which are added to the notes.
            rounded: For thresholds with many digits, a shorter number that links the same pairs.
            shorten: Returns such numbers for further thresholds.
            troughs: For each threshold, a value that F1 stays at or above up to the next stricter
                threshold of the curve. It is empty unless all thresholds were searched.
        """
        self._scores = _ByThreshold(scores, rounded)
        self.rounded = rounded
        self._shorten = shorten
        self.troughs = troughs
        self.higher_is_closer = higher_is_closer
        self.searched_all = searched_all
        self.limit = limit
        self.options = options
        self.clusters_at = clusters_at
        self._search = search
        self.choice = choice
        self._remarks = remarks

    def __getstate__(self) -> dict[str, Any]:
        # These hold DataFrames, which cannot be pickled.
        return vars(self) | {"clusters_at": None, "_search": None, "_shorten": None}

    @property
    def scores(self) -> Mapping[float, Scores]:
        return MappingProxyType(self._scores)

    @property
    def notes(self) -> tuple[str, ...]:
        return notes_of(self) + self._remarks

    @property
    def main_metric(self) -> str | None:
        """The F1 that the curve has, which `best` takes by default, or None without a truth."""
        for name in ("bcubed_f1", "judged_f1"):
            if name in self._metrics:
                return name
        return None

    @property
    def threshold_in_use(self) -> float | None:
        """The threshold that a report looks into: the chosen one, the only one, or the best."""
        if self.choice is not None:
            return self.choice.threshold
        if len(self._scores) == 1:
            return next(iter(self._scores))
        return self.best() if self.main_metric else None

    @property
    def _metrics(self) -> list[str]:
        """The names of the scores, which are the same at every threshold."""
        return list(next(iter(self._scores.values())))

    def best(
        self, metric: str | None = None, where: str | Sequence[str] | None = None
    ) -> float | None:
        """Return the threshold at which a metric is best, or the strictest such if several tie.

        It is the best of all the pairs' scores, or of `thresholds` if those were given, and
        `scores[threshold]` gives its scores. The result is None if the metric is undefined, or no
        threshold meets `where`. The curve stays as it is. To show or store such a choice, give
        `best` and `best_where` to `report` or `write_run`. The result has all the digits of a
        pair's score. A printed curve and a report show a shorter number that links the same pairs.

        Args:
            metric: The name of a score of this curve, such as "bcubed_recall". By default it is
                "bcubed_f1", or with judged pairs "judged_f1".
            where: Floors and ceilings that the threshold must meet, written like gates. An estimate
                must meet them with the end of its interval. To search all thresholds under a new
                condition, the links are solved once more.

        Example:
            >>> curve.best("bcubed_recall", where="bcubed_precision >= 0.99")
        """
        return self._answer(self._question(metric, where))

    def _question(self, metric: str | None, where: str | Sequence[str] | None) -> Question:
        """Check and parse the arguments of `best`, and raise if this curve cannot serve them."""
        metric = metric or self.main_metric or "bcubed_f1"
        known = [name for name in self._metrics if METRICS[name].larger_is_better]
        if metric not in known:
            remedy = "A best threshold needs label_col or judged."
            if known:
                remedy = f"Try: {', '.join(known)}."
            raise InputError(f"{metric!r} is not a score of this curve with a best value. {remedy}")
        if metric == "bcubed_f1_macro" and self.searched_all:
            raise InputError(
                "bcubed_f1_macro is no sum over the merges, so its best of all thresholds is not "
                "known. Give threshold_curve the thresholds to choose among."
            )
        try:
            gates = parse_gates(where)
        except InputError:
            raise self._bad_condition(where) from None
        for gate in gates:
            if gate.needs_baseline or gate.each or gate.metric not in self._metrics:
                raise self._bad_condition(gate.text)
        return Question(metric, tuple(gates))

    def _bad_condition(self, where: object) -> InputError:
        return InputError(
            "where takes floors and ceilings such as 'bcubed_precision >= 0.99'; got "
            f"{where!r}. This curve has: {', '.join(self._metrics)}."
        )

    def _candidates(self, question: Question) -> Mapping[float, Scores]:
        """Return the scores of the thresholds among which to choose for a metric and its gates.

        They are the curve's own. If there are gates and the curve covers all thresholds, a search
        in Spark adds more, and its result is kept for the next call.
        """
        if not question.gates or not self.searched_all:
            return self._scores
        searches = self._scores.searches
        if question not in searches:
            if self._search is None:
                raise InputError("A curve that was pickled no longer has its pairs to search.")
            searches[question] = self._search(question)
        return {**searches[question], **self._scores}

    def _answer(self, question: Question) -> float | None:
        candidates = self._candidates(question)
        values = {}
        for threshold in sorted(candidates, reverse=self.higher_is_closer):
            scores = candidates[threshold]
            if meets(scores, question.gates) and not math.isnan(scores[question.metric]):
                values[threshold] = scores[question.metric]
        if not values:
            return None
        top = max(values.values())
        return next(threshold for threshold, value in values.items() if value >= top - TIE)

    def to_df(self, spark: SparkSession) -> DataFrame:
        """Return the rows of every threshold's `Scores.to_df`, with the column `threshold`.

        Args:
            spark: The session in which to create the DataFrame.

        Example:
            >>> curve.to_df(spark).where("metric = 'n_clusters'").show()
        """
        rows = []
        for threshold, scores in self._scores.items():
            rows += [(threshold, *row) for row in metric_rows(scores)]
        return spark.createDataFrame(rows, f"threshold double, {ROW_SCHEMA}")

    def __repr__(self) -> str:
        cells, remarks = self._printed()
        return "\n".join([text_table(cells), "", *remarks])

    def _repr_html_(self) -> str:
        cells, remarks = self._printed()
        items = "".join(f"<li>{html.escape(remark)}</li>" for remark in remarks)
        return f"{html_table(cells)}<ul>{items}</ul>"

    def _printed(self) -> tuple[list[list[str]], list[str]]:
        """Return the cells of about 20 evenly spread thresholds and the best, and the remarks."""
        thresholds = list(self._scores)
        stride = math.ceil(len(thresholds) / _PRINTED_ROWS)
        shown = {*thresholds[::stride], thresholds[-1]}
        if self.main_metric and (best := self.best()) is not None:
            shown.add(best)
        shown.update(precision_floors(self).values())
        if self.choice and self.choice.threshold is not None:
            shown.add(self.choice.threshold)
        rows = distinct_thresholds(self, shown)
        remarks = list(self.notes)
        if len(shown) < len(thresholds):
            remarks.append(
                f"These are {len(rows)} of {len(thresholds):,} thresholds; `scores` has them all."
            )
        return curve_cells(self, rows), remarks


def with_choice(
    curve: ThresholdCurve, metric: str | None, where: str | Sequence[str] | None
) -> ThresholdCurve:
    """Return a new curve whose `choice` is the threshold that `curve.best(metric, where)` gives.

    The new curve also has that threshold's scores, but no other threshold that the search found.
    With neither a metric nor a condition there is nothing to choose, and `curve` is returned.
    """
    if not metric and not where:
        return curve
    question = curve._question(metric, where)
    threshold = curve._answer(question)
    candidates = curve._candidates(question)
    scores = dict(curve.scores)
    rounded = dict(curve.rounded)
    chosen = None
    if threshold is not None:
        if threshold not in scores and curve._shorten is not None:
            rounded.update(curve._shorten([threshold]))
        scores[threshold] = candidates[threshold]
        chosen = threshold, threshold_text(rounded.get(threshold, threshold))
    return ThresholdCurve(
        scores,
        higher_is_closer=curve.higher_is_closer,
        searched_all=curve.searched_all,
        limit=curve.limit,
        options=curve.options,
        clusters_at=curve.clusters_at,
        search=curve._search,
        remarks=curve._remarks,
        rounded=rounded,
        shorten=curve._shorten,
        troughs=curve.troughs,
        choice=Choice(question, threshold, choice_text(curve, question, candidates, chosen)),
    )


def curve_cells(curve: ThresholdCurve, thresholds: Sequence[float]) -> list[list[str]]:
    """Return a table of texts: a header, and a row with the main scores of each threshold."""
    names = [name for name in (*_COLUMNS, *_JUDGED) if name in curve.scores[thresholds[0]]]
    rows = [["threshold", *names]]
    for threshold in thresholds:
        values = [with_half_width(curve.scores[threshold], name) for name in names]
        rows.append([shown_threshold(curve, threshold), *values])
    return rows
