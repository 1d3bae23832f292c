"""Standardising the features, so that none dominates the distances by its unit alone."""

from __future__ import annotations

import numpy as np
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from spark_clustereval.errors import InputError, option_text
from spark_clustereval.inputs.vectors import Features

MAX_SCALED_WIDTH = 65_536


def standardised(df: DataFrame, features: Features, weight: Column, cosine: bool) -> Features:
    """Return the features less their mean and divided by their standard deviation, after one scan.

    Both are weighted, and are taken over all valid rows, with or without a cluster. Sparse vectors
    are divided but not centred. An invalid row stays invalid, so that the later check of the
    features still finds it.
    """
    rows = df.where((weight > 0) & ~features.invalid(cosine=False))
    is_sparse = F.lit(False) if features.indices is None else features.indices.isNotNull()
    # Each row also counts once at position -1, with whether it is sparse as its value.
    values = F.concat(F.array(is_sparse.cast("double")), features.values.cast("array<double>"))
    indices = F.lit(None).cast("array<int>") if features.indices is None else features.indices
    entries = rows.select(
        weight.cast("double").alias("weight"), indices.alias("indices"), F.posexplode(values)
    )
    position = F.expr("IF(pos = 0, -1, coalesce(get(indices, pos - 1), pos - 1)) AS position")
    parts = entries.groupBy(position, "weight").agg(
        F.expr("sum(weight) AS mass"),
        F.expr("avg(col) AS mean"),
        F.expr("var_pop(col) AS variance"),
    )
    by_position = Window.partitionBy("position")
    centre = F.sum(F.expr("mass * mean")).over(by_position) / F.sum("mass").over(by_position)
    totals = ("sum(mass)", "max(centre)", "sum(mass * (variance + pow(mean - centre, 2)))")
    by_dimension = parts.withColumn("centre", centre).groupBy("position").agg(*map(F.expr, totals))
    # Any so many positions include one that is too high, so Spark need not find the first.
    collected = sorted(by_dimension.take(MAX_SCALED_WIDTH + 2))
    if not collected:
        return features
    all_rows, *listed = collected
    _, total_weight, sparse_share, _ = all_rows
    sparse = sparse_share > 0
    if listed and listed[-1].position >= MAX_SCALED_WIDTH:
        raise InputError(
            f"{option_text('scale', 'standard')} takes up to {MAX_SCALED_WIDTH:,} dimensions, and "
            f"column {features.name!r} has more. Scale it yourself, or leave "
            f"{option_text('scale')} out."
        )
    if sparse and cosine:
        raise InputError(
            f"Column {features.name!r} holds sparse vectors, which centring would fill in, and "
            "cosine distance depends on the centre. Use dense vectors, or leave "
            f"{option_text('scale')} out."
        )
    positions, masses, means, squares = np.array(listed, float).reshape(-1, 4).T
    # The zeros that sparse vectors leave out.
    stored = masses / total_weight
    deviations = np.sqrt(squares / total_weight + stored * (1 - stored).clip(0) * means**2)
    # A constant's deviation is only the rounding of its mean.
    constant = deviations <= 1e-14 * abs(means)
    width = int(positions.max(initial=0)) + 1
    shifts = np.zeros(width)
    scales = np.ones(width)
    # A shift changes no distance but the cosine, so sparse vectors can do without.
    shifts[positions.astype(int)] = 0 if sparse else means
    scales[positions.astype(int)] = np.where(constant, 1, deviations)
    return features._replace(values=_scaled(features, shifts.tolist(), scales.tolist()))


def _scaled(features: Features, shifts: list[float], scales: list[float]) -> Column:
    """Return each row's values as (value - shift) / scale, with a shift and scale by position."""
    if features.parts:
        # Spark compiles these, where it would interpret a function over the array.
        pairs = enumerate(zip(shifts, scales, strict=True))
        return F.array(*((features.values[i] - shift) / scale for i, (shift, scale) in pairs))
    tables = [
        F.expr(f"array({', '.join(f'{number!r}D' for number in numbers)})")
        for numbers in (shifts, scales)
    ]

    def scaled(value: Column, position: Column) -> Column:
        if features.indices is not None:
            position = F.coalesce(F.get(features.indices, position), position)
        shift, scale = (F.get(table, position) for table in tables)
        return (value - F.coalesce(shift, F.lit(0.0))) / F.coalesce(scale, F.lit(1.0))

    return F.transform(features.values, scaled)
