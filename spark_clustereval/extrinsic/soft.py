"""BCubed where an item belongs to each cluster by degrees."""

from __future__ import annotations

import math
from dataclasses import replace
from numbers import Real

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.catalog import BCUBED
from spark_clustereval.errors import InputError, rows_phrase
from spark_clustereval.extrinsic.metrics import label_scores
from spark_clustereval.extrinsic.overlapping import as_set, score_sets
from spark_clustereval.frames.columns import Field, NoiseLabel, count_if, find, with_nones
from spark_clustereval.frames.features import as_vector
from spark_clustereval.frames.keys import text_of
from spark_clustereval.frames.policies import Rows, Unclustered, Unlabelled
from spark_clustereval.kernels.blocks import ALONE, NAMED
from spark_clustereval.scores import Scores


def soft_bcubed(
    df: DataFrame,
    *,
    membership_col: str = "probability",
    label_col: str = "label",
    threshold: float | None = None,
    weight_col: str | None = None,
    beta: float = 1.0,
    noise_label: NoiseLabel = None,
    unclustered: Unclustered = "error",
    unlabelled: Unlabelled = "error",
) -> Scores:
    """BCubed for memberships: an ML vector, an array, or a map from cluster to membership.

    Without `threshold`, an item's memberships are scaled to sum to 1 and it counts in each cluster
    by that much. With it, the memberships at or above it are a set, for `overlapping_bcubed`.
    An item left with no membership is unclustered. One-hot memberships give plain BCubed.
    Memberships of a cluster in `noise_label`, a map's key or an array's position, are ignored.
    """
    rows = Rows.of({**locals(), "cluster_col": membership_col})
    if threshold is not None and not (isinstance(threshold, Real) and threshold > 0):
        raise InputError(f"threshold must be above 0; got {threshold!r}.")
    entries, key_type, value_type = _entries(df, membership_col)
    bad = F.exists(
        entries, lambda e: ~F.coalesce((e.value >= 0) & (e.value < math.inf), F.lit(False))
    )
    faulty = df.agg(count_if(bad)).collect()[0][0]
    if faulty:
        raise InputError(
            f"Column {membership_col!r} (membership_col) has a negative, missing or infinite "
            f"membership in {rows_phrase(faulty)}. Correct or filter them."
        )
    if noise_label is not None:
        entries = F.filter(
            entries,
            lambda e: with_nones(Field(membership_col, e.key, key_type), noise_label)[
                1
            ].isNotNull(),
        )
    if threshold is None:
        return _weighted(df, rows, F.filter(entries, lambda e: e.value > 0), beta)
    # A float 0.7 is below the double 0.7.
    floor = F.lit(float(threshold)).cast(
        "float" if isinstance(value_type, T.FloatType) else "double"
    )
    chosen = F.transform(entries, lambda e: F.when(e.value >= floor, text_of(e.key, key_type)))
    return score_sets(df, rows, as_set(chosen), beta)


def _entries(df: DataFrame, name: str) -> tuple[Column, T.DataType, T.DataType]:
    """An array of (key, value), and the types of both."""
    field = find(df, name, "membership_col")
    kind = field.type
    if isinstance(kind, T.MapType) and isinstance(kind.valueType, T.NumericType):
        return F.map_entries(field.column), kind.keyType, kind.valueType
    vector = as_vector(field)
    if vector is None:
        raise InputError(
            f"Column {name!r} (membership_col) must hold ML vectors, arrays of numbers or maps to "
            f"numbers, not {kind.simpleString()}."
        )

    def entry(value: Column, position: Column) -> Column:
        key = (
            position
            if vector.indices is None
            else F.coalesce(F.get(vector.indices, position), position)
        )
        return F.struct(key.alias("key"), value.alias("value"))

    values = kind.elementType if isinstance(kind, T.ArrayType) else T.DoubleType()
    return F.transform(vector.values, entry), T.IntegerType(), values


def _weighted(df: DataFrame, rows: Rows, entries: Column, beta: float) -> Scores:
    items = df.select(
        entries.alias("entries"), rows.label(df).alias("label"), rows.weight(df).alias("weight")
    )
    names = {"cluster_col": "cluster", "label_col": "label", "weight_col": "weight"}
    internal = replace(rows, noise_label=None, **names)  # type: ignore[arg-type]
    counts = internal.count(items.withColumn("cluster", F.when(F.size("entries") > 0, 0)))
    rows.check(counts)
    if rows.unlabelled == "singletons" and counts.unlabelled:
        if rows.weight_col is not None:
            raise InputError(
                "soft_bcubed takes unlabelled='singletons' with weight_col only under a threshold."
            )
        # The parts of an item must stay one class, so each such item gets a label of its own.
        named = F.concat(F.lit(NAMED), text_of(F.col("label"), items.schema["label"].dataType))
        own = F.concat(F.lit(ALONE), F.monotonically_increasing_id().cast("string"))
        items = items.withColumn("label", F.coalesce(named, own))
    total = F.aggregate("entries", F.lit(0.0), lambda sum_, e: sum_ + e.value.cast("double"))
    share = F.coalesce(F.col("entry.value").cast("double") / F.col("total"), F.lit(1.0))
    parts = (
        items.withColumn("total", total)
        .withColumn("entry", F.explode_outer("entries"))
        .select(
            F.col("entry.key").alias("cluster"), "label", (F.col("weight") * share).alias("weight")
        )
    )
    found = label_scores(parts, internal, BCUBED, beta, include_self=True)
    scores = {
        name: found[name]._replace(method="exact, soft", cautions=tuple(rows.cautions(counts)))
        for name in BCUBED
        if name in found
    }
    groups = {name: found[name] for name in ("n_clusters", "n_classes")}
    return Scores(scores | groups | rows.count_scores(counts))
