"""Scores of a whole table whose truth is known for a sample of its classes."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_clustereval.errors import InputError, require_choice
from spark_clustereval.inputs.columns import id_field, number_column
from spark_clustereval.inputs.policies import check_rows, count_rows, count_scores, row_cautions
from spark_clustereval.labels.bcubed import item_score, matches
from spark_clustereval.labels.cells import apply_policies, count_cells, with_sizes
from spark_clustereval.labels.ratio_estimates import Classes, RatioEstimate, estimate
from spark_clustereval.options import LabelOptions, VariantOptions
from spark_clustereval.scores import Score, Scores, cautioned

MAX_SAMPLED_CLASSES = 1_000_000
_FEW_CLASSES = 10


def estimated_scores(df: DataFrame, options: LabelOptions, variant: VariantOptions) -> Scores:
    """Estimate the whole table's scores from the classes that are labelled."""
    design, draws_col, unclustered = variant.design, variant.draws_col, options.unclustered
    require_choice("unclustered", unclustered, ("error", "singletons", "one_cluster", "drop"))
    if draws_col is not None and design != "by_size":
        raise InputError("draws_col needs design='by_size'.")
    # The unlabelled rows are items of other classes, so they count in the sizes of their clusters.
    options = replace(options, unlabelled="no_credit")
    counts = count_rows(df, options)
    check_rows(counts, options)
    classes = _classes(df, options, draws_col)
    items = counts.rows - (counts.unclustered if unclustered == "drop" else 0)
    by_size = design == "by_size"
    found = estimate(classes, by_size, 0 if by_size else classes.sizes.sum() / items)
    # The expected number of draws that hit a class again.
    repeats = (classes.sizes * len(classes.sizes) / items).sum() / 2
    warn = by_size and draws_col is None and repeats >= 1
    method = f"estimated, {design}"
    scores = {n: Score(e.value, e.interval, method, _note(e, warn)) for n, e in found.items()}
    scores = cautioned(scores, row_cautions(counts, options))
    return Scores(scores | count_scores(counts, options) | {"n_classes": Score(len(classes.sizes))})


def _classes(df: DataFrame, options: LabelOptions, draws_col: str | None) -> Classes:
    draws = F.lit(1.0) if draws_col is None else number_column(df, draws_col, "draws_col")
    # A class whose rows disagree on its draws falls into more cells, and is refused below.
    label = id_field(df, str(options.label_col), "label_col").column
    extra = {"draws": F.when(label.isNotNull(), F.coalesce(draws, F.lit(0.0)))}
    cells = with_sizes(apply_policies(count_cells(df, options, extra), options), options, "a")
    sums = ("sum(mass)", f"sum(mass * {item_score('precision', True)})", f"sum({matches(True)})")
    found = (
        cells.where("in_class")
        .groupBy("label")
        .agg(*map(F.expr, (*sums, "sum(double(mass) * (a - 1))", "min(draws)", "max(draws)")))
        .drop("label")
        .limit(MAX_SAMPLED_CLASSES + 1)
        .collect()
    )
    if not 2 <= len(found) <= MAX_SAMPLED_CLASSES:
        raise InputError(
            f"An estimate needs 2 to {MAX_SAMPLED_CLASSES:,} labelled classes; column "
            f"{options.label_col!r} has {'more' if found[2:] else len(found)}."
        )
    *columns, fewest, most = np.array(found, dtype=float).T
    bad = np.count_nonzero((fewest != most) | ~(fewest >= 1) | (fewest % 1 != 0))
    if bad:
        raise InputError(
            f"Column {draws_col!r} (draws_col) must hold one whole number of at least 1 for each "
            f"class. Classes for which it does not: {bad:,}."
        )
    return Classes._make([*columns, fewest])


def _note(found: RatioEstimate, repeats_are_likely: bool) -> str:
    note = f"standard error {found.standard_error:.5f}"
    if found.freedom < _FEW_CLASSES:
        note += "; a few classes decide it, so the interval is widened and may still be too narrow"
    if repeats_are_likely:
        note += "; some large class was likely drawn twice, which biases this: give draws_col"
    return note
