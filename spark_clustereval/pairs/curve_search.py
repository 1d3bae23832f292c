"""Computing a threshold curve: every threshold's scores, from the changes that the merges make.

The curve starts with every item alone. A merge is a link that joins two clusters, and running sums
of what the merges change, from the closest link down, give the scores at each threshold. Until the
result is put together, a threshold is a *cutoff*: the least closeness at which a pair links. See
`PairScore` for closeness.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from pyspark.sql import DataFrame

from spark_clustereval.errors import InputError, require_count, threshold_text
from spark_clustereval.inputs.changes import changed
from spark_clustereval.inputs.item_ids import count_unique_ids
from spark_clustereval.labels.kinds import Labels, SampledLabels
from spark_clustereval.options import CurveRecord, PairOptions
from spark_clustereval.pairs import tasks
from spark_clustereval.pairs.contraction import Size
from spark_clustereval.pairs.curve_scores import JudgedTruth, LabelledTruth, NoTruth, SampledTruth
from spark_clustereval.pairs.judged import JudgedPairs
from spark_clustereval.pairs.links import Links
from spark_clustereval.pairs.pair_scores import require_threshold
from spark_clustereval.pairs.partitioning import Partition, RuledLinks, partition_of
from spark_clustereval.pairs.ruled_curve import ruled_links
from spark_clustereval.pairs.rules import Rules
from spark_clustereval.pairs.running_totals import Totals, totals_at, totals_on_grid
from spark_clustereval.pairs.short_thresholds import short_thresholds
from spark_clustereval.results.gates import ROUNDING
from spark_clustereval.results.scores import Score, Scores, undefined
from spark_clustereval.results.threshold_curve import Limit, Question, ThresholdCurve
from spark_clustereval.spark.lineage import Lineage, StagingPlace

MAX_THRESHOLDS = 1000


def checked_thresholds(thresholds: Iterable[float] | None) -> list[float] | None:
    """Return the caller's thresholds in rising order without repeats, or raise if one is bad."""
    if thresholds is None:
        return None
    if not isinstance(thresholds, Iterable) or isinstance(thresholds, str):
        raise InputError(f"thresholds must be a list of numbers; got {thresholds!r}.")
    first = islice(thresholds, MAX_THRESHOLDS + 1)
    numbers = [require_threshold("Each threshold", threshold) for threshold in first]
    require_count("The number of thresholds", len(numbers), 1, MAX_THRESHOLDS)
    return sorted(set(numbers))


def curve_of(
    df: DataFrame,
    pairs: DataFrame,
    singletons: Labels,
    columns: PairOptions,
    thresholds: Iterable[float] | None,
    judged: JudgedPairs | None,
    staging: StagingPlace,
    *,
    rules: Rules | None,
    recorded_options: CurveRecord,
    clusters_at: Callable[..., Any],
) -> ThresholdCurve:
    """Return the scores of the pairs' connected components at each threshold.

    Args:
        df: The items.
        pairs: The scored pairs.
        singletons: The items' labels, with every item as a cluster by itself. That clustering gives
            the classes' sizes, and takes the rows through the usual checks.
        columns: The options that say how to read `pairs`.
        thresholds: The thresholds to score, or None to search all.
        judged: The pairs that people judged, if those are the truth.
        staging: Where to keep the steps of a graph that is too large for one task.
        rules: The rules that the clusters must obey, if there are any.
        recorded_options: The call's options, for a stored run to record.
        clusters_at: Opens the clusters at a threshold, for a report and a stored run.
    """
    requested = checked_thresholds(thresholds)
    id_col = singletons.caller_options.id_col
    if requested is None:
        links = Links.of_all_scores(df, pairs, id_col, columns)
    else:
        loosest = max(requested) if columns.higher_is_closer is False else min(requested)
        links = Links(df, pairs, id_col, columns, loosest)
    rows = df.count()
    if not rows:
        # This raises the usual error for an empty table.
        count_unique_ids(df, links.ids)
    # Counting the pairs checks them, before any more costly work.
    links.require_on_scale(requested or ())
    if rules is not None and judged is not None:
        rules.refuse_as_truth(judged, links)
    truth = _truth_of(links, rows, singletons, judged)
    search = _Search(truth, rows, requested, staging, rules)
    solution = search.solve([*truth.rankings.values(), *truth.floor_rankings()])
    scores = search.by_threshold(solution)
    shorten = partial(short_thresholds, links, are_given=requested is not None)
    troughs = {links.score.threshold(cutoff): f1 for cutoff, f1 in solution.troughs.items()}
    return ThresholdCurve(
        scores,
        rounded=shorten(scores),
        shorten=shorten,
        troughs=troughs,
        higher_is_closer=links.score.higher_is_closer,
        searched_all=requested is None,
        limit=solution.limit,
        remarks=() if rules is None else rules.notes,
        options=recorded_options.replace(
            thresholds=requested,
            left_col=links.options.left_col,
            right_col=links.options.right_col,
            score_col=links.options.score_col,
        ),
        clusters_at=clusters_at,
        search=search.candidates_for,
    )


def _truth_of(links: Links, rows: int, singletons: Labels, judged: JudgedPairs | None) -> NoTruth:
    """Return the formulas for the kind of truth that the caller gave."""
    if singletons.caller_options.label_col is None:
        return NoTruth(links, rows) if judged is None else JudgedTruth(links, rows, judged)
    kind = SampledTruth if isinstance(singletons, SampledLabels) else LabelledTruth
    try:
        return kind(links, rows, singletons)
    except InputError:
        # A null id shows there as a row without a cluster, so name the real cause.
        count_unique_ids(links.df, links.ids)
        raise


class _Solution(NamedTuple):
    """Holds the scores at each cutoff, and the limit if a cluster outgrows a task."""

    scores: dict[float, dict[str, Score]]
    limit: Limit | None
    # As in `ThresholdCurve`, but by cutoff.
    troughs: dict[float, float]


class _Search:
    """Solves the links, to score the caller's thresholds or to search all thresholds."""

    def __init__(
        self,
        truth: NoTruth,
        items: int,
        thresholds: Sequence[float] | None,
        staging: StagingPlace,
        rules: Rules | None,
    ) -> None:
        self._rules = rules
        self._truth = truth
        self._links = truth.links
        self._items = items
        self._staging = staging
        # The cutoff of each threshold that the caller gave. It is empty if all are searched.
        self._cutoffs = {
            threshold: truth.links.score.cutoff(threshold) for threshold in thresholds or ()
        }

    def candidates_for(self, question: Question) -> dict[float, Scores]:
        """Solve the links again, and return thresholds among which is the question's answer."""
        metric, gates = question
        formulas = self._truth.formulas()
        for name in (metric, *(gate.metric for gate in gates)):
            if name not in formulas:
                raise InputError(
                    f"All thresholds cannot be searched by {name}. Use one of "
                    f"{', '.join(formulas)}, or give threshold_curve the thresholds to choose "
                    "among."
                )
        conditions = []
        for gate in gates:
            if gate.kind == "floor":
                conditions.append(f"{formulas[gate.metric]} >= {gate.limit - ROUNDING}D")
            else:
                conditions.append(f"{formulas[gate.metric]} <= {gate.limit + ROUNDING}D")
        ranking = f"IF({' AND '.join(conditions)}, {formulas[metric]}, NULL)"
        return self.by_threshold(self.solve([ranking]))

    def solve(self, rankings: Sequence[str]) -> _Solution:
        """Solve the links, and score the thresholds that were given.

        Without any, the thresholds are a grid, and the threshold at which each ranking is highest.
        A ranking is SQL over the fields of `Totals`.
        """
        with closing(Lineage(self._links.df.sparkSession, self._staging)) as lineage:
            return lineage.surviving_executors(lambda: self._by_cutoff(rankings, lineage))

    def by_threshold(self, solution: _Solution) -> dict[float, Scores]:
        """Return a solution's scores by their thresholds."""
        cutoffs = self._cutoffs or {
            self._links.score.threshold(cutoff): cutoff for cutoff in solution.scores
        }
        return {threshold: Scores(solution.scores[cutoff]) for threshold, cutoff in cutoffs.items()}

    def _text_of(self, cutoff: float) -> str:
        """Return a cutoff's threshold as the curve shows it."""
        threshold = self._links.score.threshold(cutoff)
        short = short_thresholds(self._links, [threshold], are_given=bool(self._cutoffs))
        return threshold_text(short.get(threshold, threshold))

    def _by_cutoff(self, rankings: Sequence[str], lineage: Lineage) -> _Solution:
        """Do the work of `solve`, which may have to begin again."""
        cutoffs = list(self._cutoffs.values())
        if self._rules is None:
            return self._scored(None, cutoffs, rankings, lineage)
        ruled = ruled_links(self._links, self._rules, cutoffs, lineage)
        floor = ruled.floor
        if floor is None:
            return self._scored(ruled, cutoffs, rankings, lineage)
        fitting = [cutoff for cutoff in cutoffs if cutoff >= floor]
        scores, limit, troughs = self._scored(ruled, fitting, rankings, lineage)
        last = scores[min(scores)]
        unknown = dict.fromkeys(last, undefined("a component that breaks a rule outgrows a task"))
        for cutoff in set(cutoffs) - set(fitting):
            scores[cutoff] = unknown | {"n_rows": last["n_rows"]}
        end = self._text_of(floor)
        side = "up" if self._links.score.higher_is_closer else "down"
        ending = (
            f"The curve ends at the threshold {end}. At the next looser one that was tried, a "
            f"component that breaks a rule has more than the {tasks.FOR_RULES.items:,} records or "
            f"the {tasks.FOR_RULES.links:,} links that a task takes."
        )
        limit = limit or Limit(f"from {end} {side}", None)
        return _Solution(scores, limit._replace(ending=ending), troughs)

    def _scored(
        self,
        ruled: RuledLinks | None,
        cutoffs: list[float],
        rankings: Sequence[str],
        lineage: Lineage,
    ) -> _Solution:
        """Return the scores at these cutoffs, or without any on a grid.

        `ruled` has the links that the rules leave, and is None if there are no rules.
        """
        matches = 0 if self._rules is None else self._rules.matches
        size = Size(self._items, self._links.counts.links + matches)
        partition = partition_of(self._links, size, cutoffs, lineage, ruled)
        totals, troughs, rows = self._totals(partition, cutoffs, rankings)
        if any(total.faults for total in totals.values()):
            # The task only counts bad rows. This names them, or mends a clash of two keys.
            self._links.check()
            totals, troughs, rows = self._totals(partition, cutoffs, rankings)
            if any(total.faults for total in totals.values()):
                raise changed(self._links.ids.name, self._links.options.score_col)
        if not totals and partition.floor is None:
            linked = "two different items" if ruled is None else "two items without breaking a rule"
            raise InputError(f"No pair links {linked}, so there is no threshold to try.")
        # With no merge above the floor, the start stands in, to give the scores their names.
        totals = totals or {math.inf: Totals()}
        scores = dict(zip(totals, self._truth.scores(totals, rows), strict=True))
        if partition.floor is None:
            return _Solution(scores, None, troughs)
        side = "above" if self._links.score.higher_is_closer else "below"
        whole = f"{side} {self._text_of(max(partition.merges_below))}"
        limit = Limit(whole, tasks.FOR_MERGES.items)
        return _Solution(self._with_rest(scores, partition), limit, troughs)

    def _totals(
        self, partition: Partition, cutoffs: list[float], rankings: Sequence[str]
    ) -> tuple[dict[float, Totals], dict[float, float], DataFrame]:
        """Return each cutoff's totals and trough, and the items and links as tasks read them."""
        rows = partition.rows(self._truth.items())
        changes = self._truth.changes(rows)
        if not cutoffs:
            return *totals_on_grid(
                changes, rankings, partition.grid_cutoffs(), self._truth.f1
            ), rows
        exact = [cutoff for cutoff in cutoffs if cutoff not in partition.merges_below]
        if not exact:
            return {}, {}, rows
        return totals_at(changes, exact), {}, rows

    def _with_rest(
        self, scores: dict[float, dict[str, Score]], partition: Partition
    ) -> dict[float, dict[str, Score]]:
        """Add the cutoffs at which a cluster outgrows a task, with only `n_clusters` known."""
        most = tasks.FOR_MERGES.items
        last = scores[min(scores)]
        unknown = dict.fromkeys(last, undefined(f"a cluster has more than {most:,} items"))
        rest = {
            cutoff: unknown
            | {"n_rows": last["n_rows"], "n_clusters": Score(last["n_clusters"].value - merges)}
            for cutoff, merges in partition.merges_below.items()
        }
        if partition.floor == math.inf:
            return rest
        return rest | scores
