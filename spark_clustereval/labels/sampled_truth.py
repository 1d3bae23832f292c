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
    """A table in which only sampled classes are labelled. Making one checks the rows."""

    def __init__(self, df: DataFrame, options: LabelOptions, kind: KindOptions) -> None:
        self.options = options
        self._df, self._kind, self._counts = df, kind, count_rows(df, self.options)
        check_rows(self._counts, self.options)
        self._items = self._counts.rows
        if options.unclustered == "drop":
            self._items -= self._counts.unclustered
        self._method = f"estimated, {kind.design}"
        # Known once the classes are, if the draws are not given and a repeat is likely.
        self._likely_draws: Array | None = None

    def classes_of(self, cluster_col: str) -> tuple[list[str], Classes]:
        """Return the sampled classes' keys in order, and their sums under these clusters."""
        options = self.options.replace(cluster_col=cluster_col)
        draws_col = self._kind.draws_col
        cells = self._cells(options, {})
        sums = (
            "sum(mass)",
            f"sum(mass * {item_score('precision', True)})",
            f"sum({matches(True)})",
        )
        found = (
            cells.groupBy("label")
            .agg(*map(F.expr, (*sums, "sum(double(mass) * (a - 1))", "min(draws)", "max(draws)")))
            .transform(_with_text_keys)
            .limit(MAX_SAMPLED_CLASSES + 1)
            .collect()
        )
        if not 2 <= len(found) <= MAX_SAMPLED_CLASSES:
            raise InputError(
                f"An estimate needs 2 to {MAX_SAMPLED_CLASSES:,} labelled classes; column "
                f"{options.label_col!r} has {'more' if found[2:] else len(found)}."
            )
        found.sort()
        *columns, fewest, most = np.array([row[1:] for row in found], dtype=float).T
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
        return [row.label for row in found], classes

    def _require_harmless_repeats(self, classes: Classes) -> None:
        if self._likely_draws is None:
            return
        if bias := bias_of_repeats(classes, self._likely_draws):
            raise InputError(
                f"With {option_text('design', 'by_size')}, some of the {len(classes.sizes):,} "
                "labelled classes were likely drawn more than once: the largest has "
                f"{classes.sizes.max():,.0f} of the {self._items:,} rows. Counting each once would "
                f"bias {bias[0]} by about {bias[1]:.2g}. Give {option_text('draws_col')}, a column "
                "that says how often each class was drawn."
            )

    def weights(self, classes: Classes) -> Array:
        return class_weights(classes, self._kind.design == "by_size")

    def scores(self, classes: Classes) -> dict[str, Score]:
        self._require_harmless_repeats(classes)
        estimates = estimate(classes, *self._design(classes.sizes))
        return self._scored(estimates | self.doing_nothing(classes), classes)

    def doing_nothing(self, classes: Classes) -> dict[str, RatioEstimate]:
        return estimate_doing_nothing(classes, *self._design(classes.sizes), self._items)

    def changes(self, baseline_col: str) -> dict[str, Score]:
        """Estimate each score's change, from the same classes under both clusterings."""
        before, after = (
            self.classes_of(name)[1] for name in (baseline_col, self.options.cluster_col)
        )
        for classes in (before, after):
            self._require_harmless_repeats(classes)
        found = estimate_change(before, after, *self._design(after.sizes))
        return self._scored({f"{name}_change": each for name, each in found.items()}, after)

    def slices(self, slice_col: str) -> dict[str | None, dict[str, Score]]:
        """Estimate BCubed for each slice that holds a labelled row, by the slice's text."""
        extra = {"slice": find(self._df, slice_col, "slice_col").column.cast("string")}
        cells = self._cells(self.options, extra).selectExpr(
            "slice",
            "label",
            "mass",
            "draws",
            "a",
            "sum(mass) OVER (PARTITION BY label) AS b",
            f"{'coalesce(piece, ' if self.options.has_singletons else '('}"
            "sum(mass) OVER (PARTITION BY label, cluster)) AS n",
        )
        sums = ("max(b)", "max(draws)", "sum(mass)", "sum(mass * n / a)", "sum(mass * n / b)")
        parts = cells.groupBy("slice", "label").agg(*map(F.expr, sums)).drop("label")
        rows = parts.limit(MAX_SAMPLED_CLASSES + 1).collect()
        if len(rows) > MAX_SAMPLED_CLASSES:
            raise InputError(
                f"Column {slice_col!r} cuts the sampled classes into more than "
                f"{MAX_SAMPLED_CLASSES:,} parts. Choose a column with fewer values."
            )
        design = self._design(np.array([row[3] for row in rows]))
        by_slice = defaultdict(list)
        for value, *numbers in rows:
            by_slice[value].append(numbers)
        found = {
            v: estimate_slice(SliceSums(*np.array(each, float).T), *design)
            for v, each in by_slice.items()
        }
        return {v: {n: self._score(e) for n, e in each.items()} for v, each in found.items()}

    def _cells(self, options: LabelOptions, extra: dict[str, Column]) -> DataFrame:
        df = self._df
        draws_col = self._kind.draws_col
        draws = F.lit(1.0) if draws_col is None else number_column(df, draws_col, "draws_col")
        # A class whose rows disagree on its draws falls into more cells, and is refused.
        label = label_field(df, options).column
        extra = extra | {"draws": F.when(label.isNotNull(), F.coalesce(draws, F.lit(0.0)))}
        cells = apply_policies(count_cells(df, options, extra), options)
        return with_sizes(cells, options, "a").where("in_class")

    def _design(self, sizes: Array) -> tuple[bool, float]:
        """Tell whether classes were drawn by size, and what share was drawn without replacement."""
        by_size = self._kind.design == "by_size"
        return by_size, 0 if by_size else sizes.sum() / self._items

    def _score(self, found: RatioEstimate) -> Score:
        if math.isnan(found.value):
            return undefined("every sampled class is a single row, so doing nothing is perfect")
        return Score(found.value, found.interval, self._method, _note(found))

    def _scored(self, found: dict[str, RatioEstimate], classes: Classes) -> dict[str, Score]:
        scores = {name: self._score(each) for name, each in found.items()}
        scores = cautioned(scores, row_cautions(self._counts, self.options))
        counts = count_scores(self._counts, self.options)
        return scores | counts | {"n_classes": Score(len(classes.sizes))}


def _with_text_keys(classes: DataFrame) -> DataFrame:
    return classes.withColumn("label", compact_key(find(classes, "label", "label")).cast("string"))


def _note(found: RatioEstimate) -> str:
    note = f"standard error {found.standard_error:.5f}"
    if found.freedom < _FEW_CLASSES:
        note += "; a few classes decide it, so the interval is widened and may still be too narrow"
    return note
