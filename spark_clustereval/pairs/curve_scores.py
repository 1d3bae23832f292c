"""A threshold's scores from the totals of its merges, for each kind of truth.

Each kind has its formulas twice: in SQL, to rank every score on the executors, and in Python, for
the few thresholds that the curve keeps.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import SupportsFloat

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_clustereval.errors import InputError
from spark_clustereval.inputs.keys import compact_key
from spark_clustereval.inputs.missing_ids import label_field
from spark_clustereval.inputs.policies import count_scores, row_cautions
from spark_clustereval.labels.bcubed import f1_sql
from spark_clustereval.labels.kinds import Labels, SampledLabels
from spark_clustereval.labels.ratio_estimates import Classes
from spark_clustereval.labels.scores import adjusted_score
from spark_clustereval.pairs.judged import JudgedPairs
from spark_clustereval.pairs.links import Links, class_columns
from spark_clustereval.pairs.running_totals import Totals
from spark_clustereval.results.curve_notes import PRECISION_FLOORS
from spark_clustereval.results.gates import ROUNDING
from spark_clustereval.results.scores import NO_CREDIT, Score, cautioned
from spark_clustereval.spark.executors import map_batches
from spark_clustereval.worker.graphs import kruskal
from spark_clustereval.worker.labels.bcubed import adjusted, bcubed_f1_trivial, f_score

# With a design, each sampled class has a few sums on the driver for each threshold.
MAX_CLASS_SUMS = 2_000_000


class NoTruth:
    """Computes the number and the sizes of the clusters at each threshold, which needs no truth.

    Each subclass adds the scores against one kind of truth. `rows` is the number of items.
    """

    # How the names of the main precision, recall and F1 begin.
    family = "bcubed"

    def __init__(self, links: Links, rows: int) -> None:
        self.links = links
        self.rows = rows
        # SQL over the fields of `Totals` for the scores of which the curve keeps the best.
        self.rankings: dict[str, str] = {}

    @property
    def f1(self) -> str | None:
        """SQL for the F1 that the curve goes by, or None without a truth."""
        return self.rankings.get(f"{self.family}_f1")

    def floor_rankings(self) -> list[str]:
        """Return SQL that is highest where recall is best, for each of `PRECISION_FLOORS`."""
        if self.f1 is None:
            return []
        precision = self.rankings[f"{self.family}_precision"]
        recall = self.rankings[f"{self.family}_recall"]
        return [
            f"IF({precision} >= {floor - ROUNDING}D, {recall}, NULL)" for floor in PRECISION_FLOORS
        ]

    def formulas(self) -> dict[str, str]:
        """Return SQL over the fields of `Totals` for each score that a search can use."""
        return {
            "n_rows": f"{self.rows}",
            "n_clusters": f"({self.rows} - merges)",
            "largest_cluster_size": "largest",
            "largest_cluster_share": f"(largest / {self.rows})",
            "singleton_share": f"(1 - singletons / {self.rows})",
            **self.rankings,
        }

    def items(self) -> DataFrame:
        """Return each item's `key`, and whatever a task needs to know of its class."""
        return self.links.items()

    def changes(self, rows: DataFrame) -> DataFrame:
        """Return what each merge changes. `rows` has the items and links, ready for the tasks."""
        return map_batches(rows, partial(kruskal.merges, cutoff=self.links.cutoff), kruskal.MERGES)

    def scores(self, totals: dict[float, Totals], rows: DataFrame) -> list[dict[str, Score]]:
        """Return all the scores at each cutoff of `totals`. `rows` is as in `changes`."""
        all_scores = []
        against_truth = self._scores_against_truth(totals, rows)
        for total, truth_scores in zip(totals.values(), against_truth, strict=True):
            sizes = {
                "n_rows": Score(self.rows),
                "n_clusters": Score(self.rows - total.merges),
                "largest_cluster_size": Score(total.largest),
                "largest_cluster_share": Score(total.largest / self.rows),
                "singleton_share": Score(1 - total.singletons / self.rows),
            }
            all_scores.append(sizes | truth_scores)
        return all_scores

    def _scores_against_truth(
        self, totals: dict[float, Totals], rows: DataFrame
    ) -> Iterator[dict[str, Score]]:
        """Yield, for each cutoff of `totals`, the scores that need this kind of truth."""
        return ({} for _ in totals)


class JudgedTruth(NoTruth):
    """Scores a curve against pairs that people judged to be a match or not."""

    family = "judged"

    def __init__(self, links: Links, rows: int, judged: JudgedPairs) -> None:
        super().__init__(links, rows)
        self._judged = judged
        matches = judged.counts.matches
        self.rankings = {
            "judged_precision": "try_divide(joined_matches, joined)",
            "judged_recall": f"try_divide(joined_matches, {matches})",
            "judged_f1": f"try_divide(2 * joined_matches, joined + {matches})",
        }

    def changes(self, rows: DataFrame) -> DataFrame:
        judged = self._judged.for_tasks(self.links.key)
        task = partial(kruskal.merges, cutoff=self.links.cutoff, judged=judged)
        return map_batches(rows, task, kruskal.JUDGED_MERGES)

    def _scores_against_truth(
        self, totals: dict[float, Totals], rows: DataFrame
    ) -> Iterator[dict[str, Score]]:
        for total in totals.values():
            yield self._judged.counts.scores(total.joined, total.joined_matches)


class LabelledTruth(NoTruth):
    """Scores a curve against the items' labels, with BCubed and the pairwise scores.

    `singletons` holds the labels with every item as a cluster by itself, where the curve starts.
    """

    def __init__(self, links: Links, rows: int, singletons: Labels) -> None:
        self._labels = singletons
        self._in_input = F.col(singletons.options.cluster_col).isNotNull()
        if singletons.options.unclustered != "drop":
            rows += int(singletons.matched.counts.get("n_only_in_truth", Score(0)).value)
        super().__init__(links, rows)
        self._prepare()
        links.require_similarity(singletons.matched.df, singletons.options)

    def _prepare(self) -> None:
        """Set the rankings, and the F1 of doing nothing, from the totals of the singletons."""
        start = self._labels.contingency.totals
        self.rankings = _rankings(
            _mean_sql("precision", start.precision, start.clustered),
            _mean_sql("recall", start.recall, start.labelled),
            start.missed_pairs,
        )
        self._trivial = float(bcubed_f1_trivial(start))

    def formulas(self) -> dict[str, str]:
        # The adjusted score rises with F1, so it needs no ranking of its own.
        f1 = self.rankings["bcubed_f1"]
        trivial = f"{self._trivial}D"
        return super().formulas() | {
            "bcubed_f1_trivial": trivial,
            "bcubed_f1_adjusted": f"try_divide({f1} - {trivial}, 1 - {trivial})",
        }

    def items(self) -> DataFrame:
        df = self._labels.matched.df
        options = self._labels.options
        key = self.links.key
        in_class = self._in_input | F.lit(options.unclustered != "drop")
        label, size = class_columns(df, options, key, in_class)
        # The ids that only the truth has count in their classes, but no pair may refer to them.
        is_item = self._in_input | key.isNull()
        items = df.select(key.alias("key"), label, size, is_item.alias("is_item"))
        return items.where("is_item").drop("is_item")

    def _scores_against_truth(
        self, totals: dict[float, Totals], rows: DataFrame
    ) -> Iterator[dict[str, Score]]:
        options, counts, start, _ = self._labels.contingency
        true_pairs = round(start.missed_pairs)
        for total in totals.values():
            precision = (start.precision + total.precision) / start.clustered
            recall = (start.recall + total.recall) / start.labelled
            # Whole counts say when a score is 1, which a long sum of fractions might miss.
            if total.shared == total.predicted and not start.uncredited:
                precision = 1.0
            if total.shared == true_pairs:
                recall = 1.0
            bcubed = _precision_recall_f1("bcubed", precision, recall)
            pairwise = _precision_recall_f1(
                "pairwise",
                total.shared / total.predicted if total.predicted else 1.0,
                total.shared / true_pairs if true_pairs else 1.0,
            )
            if start.uncredited:
                pairwise = dict.fromkeys(pairwise, NO_CREDIT)
            scores = bcubed | pairwise
            f1 = scores["bcubed_f1"].value
            scores["bcubed_f1_adjusted"] = adjusted_score(float(adjusted(f1, self._trivial)))
            scores["bcubed_f1_trivial"] = Score(self._trivial)
            scores = cautioned(scores, row_cautions(counts, options))
            scores |= count_scores(counts, options)
            yield scores | {"n_classes": Score(start.classes)} | self._labels.matched.counts


class SampledTruth(LabelledTruth):
    """Estimates a curve's scores from a random sample of labelled classes.

    Weighted sums over all sampled classes find the best cutoffs. The intervals need each class's
    separate sums, which a second pass computes at only the cutoffs that are kept.
    """

    _labels: SampledLabels

    def _prepare(self) -> None:
        self._sample = self._labels.sample
        self._names, self._start = self._sample.classes_of(self._sample.options.cluster_col)
        start = self._start
        weights = self._sample.weights(start)
        sizes = start.sizes
        self.rankings = _rankings(
            _mean_sql("precision", weights @ start.precision, weights @ sizes),
            _mean_sql("recall", weights @ (start.squares / sizes), weights @ sizes),
            weights @ (sizes * (sizes - 1)),
        )
        by_class = {"precision": start.precision / sizes, "recall": start.squares / sizes**2}
        for name, values in by_class.items():
            mean = _mean_sql(f"{name}_macro", weights @ values, weights.sum())
            self.rankings[f"bcubed_{name}_macro"] = mean
        self._trivial = self._sample.doing_nothing(start)["bcubed_f1_trivial"].value
        self._weights = dict(zip(self._names, weights.tolist(), strict=True))

    def items(self) -> DataFrame:
        df = self._labels.matched.df
        options = self._labels.options
        key = self.links.key
        in_class = self._in_input | F.lit(options.unclustered != "drop")
        _, size = class_columns(df, options, key, in_class)
        label = compact_key(label_field(df, options)).alias("label")
        labelled = df.select(key.alias("key"), label, size)
        # Records that came after the population link others, but count in no cluster's size.
        return self.links.items().join(labelled, "key", "left").fillna({"size": -1})

    def changes(self, rows: DataFrame) -> DataFrame:
        task = partial(kruskal.sample_merges, cutoff=self.links.cutoff, weights=self._weights)
        return map_batches(rows, task, kruskal.SAMPLE_MERGES)

    def _scores_against_truth(
        self, totals: dict[float, Totals], rows: DataFrame
    ) -> Iterator[dict[str, Score]]:
        for classes in self._classes_at(list(totals), rows):
            yield self._sample.scores(classes) | self._labels.matched.counts

    def _classes_at(self, cutoffs: list[float], rows: DataFrame) -> Iterator[Classes]:
        """Yield the sums of every sampled class, at one cutoff after another."""
        labels = self._names
        start = self._start
        if len(labels) * len(cutoffs) > MAX_CLASS_SUMS:
            raise InputError(
                f"{len(labels):,} sampled classes at {len(cutoffs):,} thresholds are more than the "
                f"{MAX_CLASS_SUMS:,} sums that the driver takes. Give fewer thresholds."
            )
        changes = map_batches(
            rows, partial(kruskal.class_sums, thresholds=cutoffs), kruskal.CLASS_SUMS
        )
        totals = changes.groupBy("step", "label").sum("precision", "squares", "predicted")
        added = np.zeros((len(cutoffs), 3, len(labels)))
        position = {label: index for index, label in enumerate(labels)}
        for step, label, *sums in totals.collect():
            added[step, :, position[label]] = sums
        for precision, squares, predicted in added:
            yield start._replace(
                precision=start.precision + precision,
                squares=start.squares + squares,
                predicted_pairs=start.predicted_pairs + predicted,
            )


def _precision_recall_f1(family: str, precision: float, recall: float) -> dict[str, Score]:
    return {
        f"{family}_precision": Score(precision),
        f"{family}_recall": Score(recall),
        f"{family}_f1": Score(f_score(precision, recall)),
    }


def _rankings(precision: str, recall: str, true_pairs: SupportsFloat) -> dict[str, str]:
    """Return SQL for the BCubed and pairwise scores, given SQL for BCubed precision and recall."""
    true = f"{float(true_pairs)}D"
    rankings = {
        "bcubed_precision": precision,
        "bcubed_recall": recall,
        "bcubed_f1": f1_sql(precision, recall),
    }
    ratios = {
        "pairwise_precision": ("shared", "predicted"),
        "pairwise_recall": ("shared", true),
        "pairwise_f1": ("2 * shared", f"(predicted + {true})"),
    }
    for name, (numerator, denominator) in ratios.items():
        rankings[name] = f"IF({denominator} = 0, 1D, {numerator} / {denominator})"
    return rankings


def _mean_sql(name: str, at_start: SupportsFloat, count: SupportsFloat) -> str:
    """Return SQL for a mean whose sum is `at_start` plus the running total called `name`."""
    return f"(({float(at_start)}D + {name}) / {float(count)}D)"
