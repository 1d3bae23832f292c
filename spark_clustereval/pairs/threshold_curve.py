"""Every threshold's scores, from the changes that the merges make.

The curve starts from singletons. Sums of the changes, from the highest threshold down, give the
rest. Until the result is put together, a threshold is a cutoff: the least closeness that links.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import SupportsFloat

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_clustereval.errors import InputError, require_count
from spark_clustereval.inputs.item_ids import count_unique_ids
from spark_clustereval.inputs.policies import count_scores, row_cautions
from spark_clustereval.labels.bcubed import f1_sql
from spark_clustereval.labels.contingency import Contingency
from spark_clustereval.labels.kinds import Labels, SampledLabels
from spark_clustereval.labels.ratio_estimates import Classes
from spark_clustereval.labels.sampled_truth import ClassSample
from spark_clustereval.options import PairOptions
from spark_clustereval.pairs.links import Crossing, Links, class_columns
from spark_clustereval.pairs.pair_scores import require_threshold
from spark_clustereval.pairs.running_totals import Totals, totals_at, totals_on_grid
from spark_clustereval.results.scores import NO_CREDIT, Score, Scores, cautioned
from spark_clustereval.results.threshold_curve import ThresholdCurve
from spark_clustereval.spark.executors import map_batches
from spark_clustereval.worker.graphs.kruskal import (
    CLASS_SUMS,
    MERGES,
    SAMPLE_MERGES,
    class_sums,
    merges,
    sample_merges,
)
from spark_clustereval.worker.labels.bcubed import f_score

MAX_THRESHOLDS = 1000
# With a design, each sampled class has a few sums on the driver for each threshold.
MAX_CLASS_SUMS = 2_000_000


def checked_thresholds(thresholds: Iterable[float] | None) -> list[float] | None:
    if thresholds is None:
        return None
    if not isinstance(thresholds, Iterable) or isinstance(thresholds, str):
        raise InputError(f"thresholds must be a list of numbers; got {thresholds!r}.")
    given = [require_threshold("Each threshold", t) for t in islice(thresholds, MAX_THRESHOLDS + 1)]
    require_count("The number of thresholds", len(given), 1, MAX_THRESHOLDS)
    return sorted(set(given))


def curve_of(
    df: DataFrame,
    pairs: DataFrame,
    singletons: Labels,
    columns: PairOptions,
    thresholds: Iterable[float] | None,
) -> ThresholdCurve:
    """Score the pairs. In `singletons`, every row of `df` is a cluster of its own.

    Scored so, the rows give the classes' sizes, and meet the usual checks.
    """
    given, id_col = checked_thresholds(thresholds), singletons.given.id_col
    loosest = (
        max(given or [math.inf]) if columns.higher_is_closer is False else min(given or [-math.inf])
    )
    links = Links(df, pairs, id_col, columns, loosest)
    rows = count_unique_ids(df, links.ids)
    if singletons.given.label_col is None:
        search = _Search(links, links.check(), given)
        totals = search.totals(map_batches(links.by_group(), merges, MERGES), [])
        return search.curve({cutoff: _sizes(each, rows) for cutoff, each in totals.items()})

    matched, options = singletons.matched, singletons.options
    start = singletons.sample if isinstance(singletons, SampledLabels) else singletons.contingency
    in_input, drops = F.col(options.cluster_col).isNotNull(), options.unclustered == "drop"
    if not drops:
        rows += int(matched.counts.get("n_only_in_truth", Score(0)).value)
    # No pair may refer to an id that only the truth has.
    own = Links(matched.df.where(in_input), pairs, id_col, columns, loosest)
    search = _Search(own, own.check(options), given)
    labelled = Links(matched.df, pairs, id_col, columns, loosest)
    by_group = labelled.by_group(class_columns(matched.df, options, in_input | F.lit(not drops)))
    if isinstance(start, ClassSample):
        totals, scores = _from_sample(by_group, start, search)
    else:
        totals = search.totals(map_batches(by_group, merges, MERGES), _exact_rankings(start))
        scores = [_exact(each, start) for each in totals.values()]
    found = zip(totals.items(), scores, strict=True)
    return search.curve({c: _sizes(each, rows) | at | matched.counts for (c, each), at in found})


class _Search:
    """The thresholds to score: those that were given, or else all that keep to the groups."""

    def __init__(self, links: Links, crossing: Crossing, given: Sequence[float] | None) -> None:
        if crossing.links and given:
            raise links.refuse(crossing)
        self._score, self._floor = links.score, crossing.closest
        self._given = {threshold: links.score.cutoff(threshold) for threshold in given or ()}
        self._limit = ""
        if self._floor is not None:
            self._limit = (
                f" {self._score.stricter_than(self._floor)}, the score of a pair that leaves its "
                "group of component_col"
            )

    def totals(self, changes: DataFrame, rankings: Sequence[str]) -> dict[float, Totals]:
        if self._given:
            return totals_at(changes, list(self._given.values()))
        if self._floor is not None:
            changes = changes.where(F.col("score") > self._floor)
        if not (totals := totals_on_grid(changes, rankings)):
            raise InputError(
                f"No pair links two different items{self._limit}, so there is no threshold to try."
            )
        return totals

    def curve(self, scores: dict[float, dict[str, Score]]) -> ThresholdCurve:
        cutoffs = self._given or {self._score.threshold(cutoff): cutoff for cutoff in scores}
        return ThresholdCurve(
            {threshold: Scores(scores[cutoff]) for threshold, cutoff in cutoffs.items()},
            higher_is_closer=self._score.higher_is_closer,
            searched_all=not self._given,
            limit=self._limit,
        )


def _rankings(precision: str, recall: str, true_pairs: SupportsFloat) -> list[str]:
    """Return SQL over `Totals` for BCubed's and the pairwise scores."""
    true = f"{float(true_pairs)}D"
    ratios = [("shared", "predicted"), ("shared", true), ("2 * shared", f"(predicted + {true})")]
    pairwise = (f"IF({whole} = 0, 1D, {part} / {whole})" for part, whole in ratios)
    return [precision, recall, f1_sql(precision, recall), *pairwise]


def _mean_sql(name: str, at_start: SupportsFloat, count: SupportsFloat) -> str:
    return f"(({float(at_start)}D + {name}) / {float(count)}D)"


def _true_pairs(start: Contingency) -> int:
    return round(start.totals.right_pairs + start.totals.missed_pairs)


def _exact_rankings(start: Contingency) -> list[str]:
    return _rankings(
        _mean_sql("precision", start.totals.precision, start.totals.clustered),
        _mean_sql("recall", start.totals.recall, start.totals.labelled),
        _true_pairs(start),
    )


def _sizes(totals: Totals, rows: int) -> dict[str, Score]:
    return {
        "n_rows": Score(rows),
        "n_clusters": Score(rows - totals.merges),
        "largest_cluster_size": Score(totals.largest),
        "largest_cluster_share": Score(totals.largest / rows),
        "singleton_share": Score(1 - totals.singletons / rows),
    }


def _exact(totals: Totals, start: Contingency) -> dict[str, Score]:
    true = _true_pairs(start)
    precision = (start.totals.precision + totals.precision) / start.totals.clustered
    recall = (start.totals.recall + totals.recall) / start.totals.labelled
    # Whole counts say when a score is 1, which a long sum of fractions might miss.
    precision = (
        1.0 if totals.shared == totals.predicted and not start.totals.uncredited else precision
    )
    sides = {
        "bcubed": (precision, 1.0 if totals.shared == true else recall),
        "pairwise": tuple(totals.shared / n if n else 1.0 for n in (totals.predicted, true)),
    }
    scores = {
        f"{kind}_{name}": NO_CREDIT
        if start.totals.uncredited and kind == "pairwise"
        else Score(value)
        for kind, (p, r) in sides.items()
        for name, value in {"precision": p, "recall": r, "f1": f_score(p, r)}.items()
    }
    scores = cautioned(scores, row_cautions(start.counts, start.options))
    counts = count_scores(start.counts, start.options)
    return scores | counts | {"n_classes": Score(start.totals.classes)}


def _from_sample(
    links: DataFrame, sample: ClassSample, search: _Search
) -> tuple[dict[float, Totals], list[dict[str, Score]]]:
    """Find the cutoffs by sums over all classes, then sum each class there for the intervals."""
    labels, start = sample.classes_of(sample.options.cluster_col)
    w, b = sample.weights(start), start.sizes
    rankings = _rankings(
        _mean_sql("precision", w @ start.precision, w @ b),
        _mean_sql("recall", w @ (start.squares / b), w @ b),
        w @ (b * (b - 1)),
    )
    rankings += [_mean_sql(name, 0, w.sum()) for name in ("precision_macro", "recall_macro")]
    weights = dict(zip(labels, w.tolist(), strict=True))
    changes = map_batches(links, lambda batches: sample_merges(batches, weights), SAMPLE_MERGES)
    totals = search.totals(changes, rankings)
    return totals, [sample.scores(each) for each in _classes_at(list(totals), links, labels, start)]


def _classes_at(
    thresholds: list[float], links: DataFrame, labels: list[str], start: Classes
) -> Iterator[Classes]:
    if len(labels) * len(thresholds) > MAX_CLASS_SUMS:
        raise InputError(
            f"{len(labels):,} sampled classes at {len(thresholds):,} thresholds are more than the "
            f"{MAX_CLASS_SUMS:,} sums that the driver takes. Give fewer thresholds."
        )
    changes = map_batches(links, lambda batches: class_sums(batches, thresholds), CLASS_SUMS)
    totals = changes.groupBy("step", "label").sum("precision", "squares", "predicted")
    added = np.zeros((len(thresholds), 3, len(labels)))
    position = {label: index for index, label in enumerate(labels)}
    for step, label, *sums in totals.collect():
        added[step, :, position[label]] = sums
    for precision, squares, predicted in added:
        yield start._replace(
            precision=start.precision + precision,
            squares=start.squares + squares,
            predicted_pairs=start.predicted_pairs + predicted,
        )
