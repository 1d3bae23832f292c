"""Scores of a whole table whose truth is known for a sample of its classes."""

from __future__ import annotations

import math
from collections import defaultdict

import numpy as np
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_clustereval.errors import InputError, option_text
from spark_clustereval.inputs.columns import find, number_column
from spark_clustereval.inputs.keys import compact_key
from spark_clustereval.inputs.missing_ids import label_field
from spark_clustereval.inputs.policies import check_rows, count_rows, count_scores, row_cautions
from spark_clustereval.labels.bcubed import item_score, matches
from spark_clustereval.labels.cells import apply_policies, count_cells, with_sizes
from spark_clustereval.labels.ratio_estimates import (
    Classes,
    RatioEstimate,
    SliceSums,
    bias_of_repeats,
    class_weights,
    estimate,
    estimate_change,
    estimate_doing_nothing,
    estimate_slice,
    likely_draws,
)
from spark_clustereval.options import KindOptions, LabelOptions
from spark_clustereval.results.scores import Score, cautioned, undefined
from spark_clustereval.worker.arrays import Array

MAX_SAMPLED_CLASSES = 1_000_000
_FEW_CLASSES = 10


class ClassSample:
    """Estimates scores of a table in which only a sample of the classes is labelled.

    Making one takes a scan, which checks the rows.
    """

    def __init__(self, df: DataFrame, options: LabelOptions, kind: KindOptions) -> None:
        self.options = options
        self._df = df
        self._kind = kind
        self._counts = count_rows(df, options)
        check_rows(self._counts, self.options)
        self._items = self._counts.rows
        if options.unclustered == "drop":
            self._items -= self._counts.unclustered
        self._method = f"estimated, {kind.design}"
        # Known once the classes are, if the draws are not given and a repeat is likely.
        self._likely_draws: Array | None = None
        # The classes under each clustering that `changes` has compared, by its column.
        self._compared: dict[str, Classes] = {}

    def classes_of(self, cluster_col: str) -> tuple[list[str], Classes]:
        """Return the sampled classes' ids as sorted texts, and their sums under `cluster_col`.

        It takes a scan. Raise if the classes are too few or too many, or their draws are unusable.
        """
        options = self.options.replace(cluster_col=cluster_col)
        draws_col = self._kind.draws_col
        cells = self._cells(options, {})
        sums = (
            "sum(mass)",
            f"sum(mass * {item_score('precision', True)})",
            f"sum({matches(True)})",
        )
        class_rows = (
            cells.groupBy("label")
            .agg(*map(F.expr, (*sums, "sum(double(mass) * (a - 1))", "min(draws)", "max(draws)")))
            .transform(_with_text_keys)
            .limit(MAX_SAMPLED_CLASSES + 1)
            .collect()
        )
        if not 2 <= len(class_rows) <= MAX_SAMPLED_CLASSES:
            raise InputError(
                f"An estimate needs 2 to {MAX_SAMPLED_CLASSES:,} labelled classes; column "
                f"{options.label_col!r} has {'more' if len(class_rows) > 2 else len(class_rows)}."
            )
        class_rows.sort()
        *columns, fewest, most = np.array([row[1:] for row in class_rows], dtype=float).T
        bad = np.count_nonzero((fewest != most) | ~(fewest >= 1) | (fewest % 1 != 0))
        if bad:
            raise InputError(
                f"Column {draws_col!r} ({option_text('draws_col')}) must hold one whole number of "
                f"at least 1 for each class. Classes for which it does not: {bad:,}."
            )
        classes = Classes._make([*columns, fewest])
        if self._kind.design == "by_size" and draws_col is None:
            draws = likely_draws(classes.sizes, self._items)
            self._likely_draws = draws if (draws - 1).sum() >= 1 else None
        return [row.label for row in class_rows], classes

    def _require_harmless_repeats(self, classes: Classes) -> None:
        """Raise if classes were likely drawn repeatedly, and ignoring that biases a score."""
        if self._likely_draws is None:
            return
        bias = bias_of_repeats(classes, self._likely_draws)
        if bias is not None:
            metric, shift = bias
            raise InputError(
                f"With {option_text('design', 'by_size')}, some of the {len(classes.sizes):,} "
                "labelled classes were likely drawn more than once: the largest has "
                f"{classes.sizes.max():,.0f} of the {self._items:,} rows. Counting each once would "
                f"bias {metric} by about {shift:.2g}. Give {option_text('draws_col')}, a column "
                "that says how often each class was drawn."
            )

    def weights(self, classes: Classes) -> Array:
        """Return how much each sampled class counts in the estimates."""
        return class_weights(classes, self._kind.design == "by_size")

    def scores(self, classes: Classes) -> dict[str, Score]:
        """Return the estimated scores with their intervals, and the counts of rows."""
        self._require_harmless_repeats(classes)
        estimates = estimate(classes, *self._design(classes.sizes))
        return self._scored(estimates | self.doing_nothing(classes), classes)

    def doing_nothing(self, classes: Classes) -> dict[str, RatioEstimate]:
        """Estimate the best F1 that a trivial clustering gets, and the F1 adjusted for it."""
        return estimate_doing_nothing(classes, *self._design(classes.sizes), self._items)

    def changes(self, baseline_col: str) -> dict[str, Score]:
        """Estimate each score's change, from the same classes under both clusterings."""
        _, before = self.classes_of(baseline_col)
        _, after = self.classes_of(self.options.cluster_col)
        for classes in (before, after):
            self._require_harmless_repeats(classes)
        self._compared = {baseline_col: before, self.options.cluster_col: after}
        changes = estimate_change(before, after, *self._design(after.sizes))
        return self._scored({f"{name}_change": change for name, change in changes.items()}, after)

    def compared_scores(self, cluster_col: str) -> dict[str, Score]:
        """Return the scores of one of the two clusterings that `changes` compared, with no scan."""
        return self.scores(self._compared[cluster_col])

    def slices(self, slice_col: str | None) -> dict[str | None, dict[str, Score]]:
        """Estimate BCubed for each slice that holds a labelled row, by the slice's text."""
        extra = {"slice": find(self._df, slice_col, "slice_col").column.cast("string")}
        n = "sum(mass) OVER (PARTITION BY label, cluster)"
        if self.options.has_singletons:
            n = f"coalesce(piece, {n})"
        cells = self._cells(self.options, extra).selectExpr(
            "slice",
            "label",
            "mass",
            "draws",
            "a",
            "sum(mass) OVER (PARTITION BY label) AS b",
            f"{n} AS n",
        )
        sums = ("max(b)", "max(draws)", "sum(mass)", "sum(mass * n / a)", "sum(mass * n / b)")
        parts = cells.groupBy("slice", "label").agg(*map(F.expr, sums)).drop("label")
        rows = parts.limit(MAX_SAMPLED_CLASSES + 1).collect()
        if len(rows) > MAX_SAMPLED_CLASSES:
            raise InputError(
                f"Column {slice_col!r} cuts the sampled classes into more than "
                f"{MAX_SAMPLED_CLASSES:,} parts. Choose a column with fewer values."
            )
        design = self._design(np.array([items for _, _, _, items, _, _ in rows]))
        by_slice = defaultdict(list)
        for value, *numbers in rows:
            by_slice[value].append(numbers)
        scores = {}
        for value, class_sums in by_slice.items():
            estimates = estimate_slice(SliceSums(*np.array(class_sums, float).T), *design)
            scores[value] = {name: self._score(ratio) for name, ratio in estimates.items()}
        return scores

    def _cells(self, options: LabelOptions, extra: dict[str, Column]) -> DataFrame:
        """Return a row for each cluster, label and value of the `extra` columns, for labelled rows.

        `draws` is how often the class was drawn, and `a` is the size of the whole cluster.
        """
        df = self._df
        draws_col = self._kind.draws_col
        draws = F.lit(1.0) if draws_col is None else number_column(df, draws_col, "draws_col")
        # A class whose rows disagree on its draws falls into more cells, and is refused.
        label = label_field(df, options).column
        extra = extra | {"draws": F.when(label.isNotNull(), F.coalesce(draws, F.lit(0.0)))}
        cells = apply_policies(count_cells(df, options, extra), options)
        return with_sizes(cells, options, "a").where("in_class")

    def _design(self, sizes: Array) -> tuple[bool, float]:
        """Return whether classes were drawn by size, and the share drawn without replacement."""
        by_size = self._kind.design == "by_size"
        return by_size, 0 if by_size else sizes.sum() / self._items

    def _score(self, ratio: RatioEstimate) -> Score:
        if math.isnan(ratio.value):
            return undefined("every sampled class is a single row, so doing nothing is perfect")
        return Score(ratio.value, ratio.interval, self._method, _note(ratio))

    def _scored(self, estimates: dict[str, RatioEstimate], classes: Classes) -> dict[str, Score]:
        """Return the estimates as scores, with the cautions and the counts of rows."""
        scores = {name: self._score(ratio) for name, ratio in estimates.items()}
        scores = cautioned(scores, row_cautions(self._counts, self.options))
        counts = count_scores(self._counts, self.options)
        return scores | counts | {"n_classes": Score(len(classes.sizes))}


def _with_text_keys(classes: DataFrame) -> DataFrame:
    return classes.withColumn("label", compact_key(find(classes, "label", "label")).cast("string"))


def _note(ratio: RatioEstimate) -> str:
    note = f"standard error {ratio.standard_error:.5f}"
    if ratio.freedom < _FEW_CLASSES:
        note += "; a few classes decide it, so the interval is widened and may still be too narrow"
    return note
