"""Scores of a whole table whose truth is known for a sample of its classes."""

from __future__ import annotations

from typing import Literal, get_args

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_clustereval.errors import InputError, require_choice
from spark_clustereval.extrinsic.cells import count_cells, has_cluster, over_cluster
from spark_clustereval.frames.columns import NoiseLabel, number_column
from spark_clustereval.frames.policies import Rows
from spark_clustereval.kernels.class_sample import Classes, RatioEstimate, estimate
from spark_clustereval.scores import Score, Scores, cautioned

Design = Literal["uniform", "by_size"]
MAX_SAMPLED_CLASSES = 1_000_000
_FEW_CLASSES = 10


def estimate_from_sample(
    df: DataFrame,
    *,
    design: Design,
    cluster_col: str = "prediction",
    label_col: str = "label",
    draws_col: str | None = None,
    noise_label: NoiseLabel = None,
    unclustered: Literal["error", "singletons", "one_cluster", "drop"] = "error",
) -> Scores:
    """BCubed and pairwise scores of the whole table, with 95% intervals.

    Some classes are labelled completely, and every other row has a null label. Each note gives the
    standard error.

    Args:
        design: How the classes were chosen: "uniform", each as likely as any other; or "by_size",
            as the classes of randomly drawn items.
        draws_col: With "by_size", how often each class was hit. By default, once.
    """
    rows = Rows.of({**locals(), "unlabelled": "drop"})
    require_choice("design", design, get_args(Design))
    require_choice("unclustered", unclustered, ("error", "singletons", "one_cluster", "drop"))
    if draws_col is not None and design != "by_size":
        raise InputError("draws_col needs design='by_size'.")
    rows.label(df)
    counts = rows.count(df)
    rows.check(counts)
    classes = _classes(df, rows, draws_col)
    items = counts.rows - (counts.unclustered if unclustered == "drop" else 0)
    by_size = design == "by_size"
    found = estimate(classes, by_size, 0 if by_size else classes.sizes.sum() / items)
    # The expected number of draws that hit a class again.
    repeats = (classes.sizes * len(classes.sizes) / items).sum() / 2
    warn = by_size and draws_col is None and repeats >= 1
    method = f"estimated, {design}"
    scores = {n: Score(e.value, e.interval, method, _note(e, warn)) for n, e in found.items()}
    # The unlabelled rows are not left out here: they count in the sizes of their clusters.
    scores = cautioned(scores, rows.cautions(counts._replace(unlabelled=0)))
    return Scores(scores | rows.count_scores(counts) | {"n_classes": Score(len(classes.sizes))})


def _classes(df: DataFrame, rows: Rows, draws_col: str | None) -> Classes:
    draws = F.lit(1.0) if draws_col is None else number_column(df, draws_col, "draws_col")
    # A class whose rows disagree on its draws falls into more cells, and is refused below.
    extra = {"draws": F.when(rows.label(df).isNotNull(), F.coalesce(draws, F.lit(0.0)))}
    cells = count_cells(df, rows, extra).where(has_cluster(rows))
    mass, a = F.col("mass").cast("double"), F.col("a")
    n = F.coalesce("piece", mass) if rows.unclustered == "singletons" else mass
    sums = (mass, mass * n / a, mass * n, mass * (a - 1))
    found = (
        cells.withColumn("a", over_cluster(F.sum(mass), rows))
        .where("label IS NOT NULL")
        .groupBy("label")
        .agg(*map(F.sum, sums), F.min("draws"), F.max("draws"))
        .drop("label")
        .limit(MAX_SAMPLED_CLASSES + 1)
        .collect()
    )
    if not 2 <= len(found) <= MAX_SAMPLED_CLASSES:
        raise InputError(
            f"An estimate needs 2 to {MAX_SAMPLED_CLASSES:,} labelled classes; column "
            f"{rows.label_col!r} has {'more' if found[2:] else len(found)}."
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
