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
from spark_clustereval.results.scores import NO_CREDIT, Score, cautioned
from spark_clustereval.spark.executors import map_batches
from spark_clustereval.worker.graphs import kruskal
from spark_clustereval.worker.labels.bcubed import adjusted, bcubed_f1_trivial, f_score

# With a design, each sampled class has a few sums on the driver for each threshold.
MAX_CLASS_SUMS = 2_000_000


class NoTruth:
    """Only the number and the sizes of the clusters. The other kinds add their scores to those."""

    def __init__(self, links: Links, rows: int) -> None:
        self.links = links
        self.rows = rows
        # SQL over the fields of `Totals` for the scores of which the curve keeps the best.
        self.rankings: dict[str, str] = {}

    def formulas(self) -> dict[str, str]:
        return {
            "n_rows": f"{self.rows}",
            "n_clusters": f"({self.rows} - merges)",
            "largest_cluster_size": "largest",
            "largest_cluster_share": f"(largest / {self.rows})",
            "singleton_share": f"(1 - singletons / {self.rows})",
            **self.rankings,
        }

    def items(self) -> DataFrame:
        return self.links.items()

    def changes(self, rows: DataFrame) -> DataFrame:
        """Return what each merge changes. `rows` has the items and the links, ready for a task."""
        return map_batches(rows, partial(kruskal.merges, cutoff=self.links.cutoff), kruskal.MERGES)

    def scores(self, totals: dict[float, Totals], rows: DataFrame) -> list[dict[str, Score]]:
        return [
            {
                "n_rows": Score(self.rows),
                "n_clusters": Score(self.rows - each.merges),
                "largest_cluster_size": Score(each.largest),
                "largest_cluster_share": Score(each.largest / self.rows),
                "singleton_share": Score(1 - each.singletons / self.rows),
            }
            | more
            for each, more in zip(totals.values(), self._own_scores(totals, rows), strict=True)
        ]

    def _own_scores(
        self, totals: dict[float, Totals], rows: DataFrame
    ) -> Iterator[dict[str, Score]]:
        return ({} for _ in totals)


class JudgedTruth(NoTruth):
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

    def _own_scores(
        self, totals: dict[float, Totals], rows: DataFrame
    ) -> Iterator[dict[str, Score]]:
        return (self._judged.counts.scores(t.joined, t.joined_matches) for t in totals.values())


class LabelledTruth(NoTruth):
    """In `singletons`, every row is a cluster of its own, which is where the curve starts from."""

    def __init__(self, links: Links, rows: int, singletons: Labels) -> None:
        self._labels = singletons
        self._in_input = F.col(singletons.options.cluster_col).isNotNull()
        if singletons.options.unclustered != "drop":
            rows += int(singletons.matched.counts.get("n_only_in_truth", Score(0)).value)
        super().__init__(links, rows)
        self._prepare()
        links.require_similarity(singletons.matched.df, singletons.options)

    def _prepare(self) -> None:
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
        known = class_columns(df, options, key, in_class)
        # The ids that only the truth has count in their classes, but no pair may refer to them.
        found = df.select(
            key.alias("key"), *known, (self._in_input | key.isNull()).alias("is_item")
        )
        return found.where("is_item").drop("is_item")

    def _own_scores(
        self, totals: dict[float, Totals], rows: DataFrame
    ) -> Iterator[dict[str, Score]]:
        options, counts, start, _ = self._labels.contingency
        true = round(start.missed_pairs)
        for each in totals.values():
            precision = (start.precision + each.precision) / start.clustered
            recall = (start.recall + each.recall) / start.labelled
            # Whole counts say when a score is 1, which a long sum of fractions might miss.
            is_pure = each.shared == each.predicted and not start.uncredited
            sides = {
                "bcubed": (1.0 if is_pure else precision, 1.0 if each.shared == true else recall),
                "pairwise": tuple(each.shared / n if n else 1.0 for n in (each.predicted, true)),
            }
            scores = {
                f"{kind}_{name}": NO_CREDIT
                if start.uncredited and kind == "pairwise"
                else Score(value)
                for kind, (p, r) in sides.items()
                for name, value in {"precision": p, "recall": r, "f1": f_score(p, r)}.items()
            }
            f1 = scores["bcubed_f1"].value
            scores["bcubed_f1_adjusted"] = adjusted_score(float(adjusted(f1, self._trivial)))
            scores["bcubed_f1_trivial"] = Score(self._trivial)
            scores = cautioned(scores, row_cautions(counts, options)) | count_scores(
                counts, options
            )
            yield scores | {"n_classes": Score(start.classes)} | self._labels.matched.counts


class SampledTruth(LabelledTruth):
    """The cutoffs are found by sums over all classes. The intervals need each class's own there."""

    _labels: SampledLabels

    def _prepare(self) -> None:
        self._sample = sample = self._labels.sample
        self._names, self._start = sample.classes_of(sample.options.cluster_col)
        w = sample.weights(self._start)
        b = self._start.sizes
        self.rankings = _rankings(
            _mean_sql("precision", w @ self._start.precision, w @ b),
            _mean_sql("recall", w @ (self._start.squares / b), w @ b),
            w @ (b * (b - 1)),
        )
        for name in ("precision", "recall"):
            alone = self._start.precision / b if name == "precision" else self._start.squares / b**2
            self.rankings[f"bcubed_{name}_macro"] = _mean_sql(f"{name}_macro", w @ alone, w.sum())
        self._trivial = sample.doing_nothing(self._start)["bcubed_f1_trivial"].value
        self._weights = dict(zip(self._names, w.tolist(), strict=True))

    def items(self) -> DataFrame:
        df = self._labels.matched.df
        options = self._labels.options
        key = self.links.key
        size = class_columns(
            df, options, key, self._in_input | F.lit(options.unclustered != "drop")
        )[1]
        label = compact_key(label_field(df, options)).alias("label")
        known = df.select(key.alias("key"), label, size)
        # Records that came after the population link others, but count in no cluster's size.
        return self.links.items().join(known, "key", "left").fillna({"size": -1})

    def changes(self, rows: DataFrame) -> DataFrame:
        task = partial(kruskal.sample_merges, cutoff=self.links.cutoff, weights=self._weights)
        return map_batches(rows, task, kruskal.SAMPLE_MERGES)

    def _own_scores(
        self, totals: dict[float, Totals], rows: DataFrame
    ) -> Iterator[dict[str, Score]]:
        for classes in self._classes_at(list(totals), rows):
            yield self._sample.scores(classes) | self._labels.matched.counts

    def _classes_at(self, cutoffs: list[float], rows: DataFrame) -> Iterator[Classes]:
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


def _rankings(precision: str, recall: str, true_pairs: SupportsFloat) -> dict[str, str]:
    true = f"{float(true_pairs)}D"
    ratios = {
        "precision": ("shared", "predicted"),
        "recall": ("shared", true),
        "f1": ("2 * shared", f"(predicted + {true})"),
    }
    found = {
        "bcubed_precision": precision,
        "bcubed_recall": recall,
        "bcubed_f1": f1_sql(precision, recall),
    }
    return found | {f"pairwise_{n}": f"IF({b} = 0, 1D, {a} / {b})" for n, (a, b) in ratios.items()}


def _mean_sql(name: str, at_start: SupportsFloat, count: SupportsFloat) -> str:
    return f"(({float(at_start)}D + {name}) / {float(count)}D)"
