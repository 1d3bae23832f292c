"""BCubed where an item belongs to each cluster by degrees."""

from __future__ import annotations

import math
from typing import NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.definitions import BCUBED
from spark_clustereval.errors import InputError, option_text, rows_phrase
from spark_clustereval.inputs.columns import Field, atomic_or_struct, count_if, find, weight_column
from spark_clustereval.inputs.keys import text_of
from spark_clustereval.inputs.metric_names import default_metrics
from spark_clustereval.inputs.missing_ids import (
    as_clusters,
    as_labels,
    cluster_signs,
    joined_signs,
    label_signs,
    signs_of_set,
)
from spark_clustereval.inputs.policies import check_rows, count_rows, count_scores, row_cautions
from spark_clustereval.inputs.vectors import as_vector
from spark_clustereval.labels.overlapping.set_scores import score_sets
from spark_clustereval.labels.overlapping.sets import Sets, as_set
from spark_clustereval.labels.scores import scores_of_table
from spark_clustereval.options import LabelOptions
from spark_clustereval.results.scores import Scores
from spark_clustereval.worker.rows.blocks import ALONE, NAMED


def soft_scores(df: DataFrame, options: LabelOptions, threshold: float | None) -> Scores:
    """Return BCubed for the degrees of membership in `options.cluster_col`.

    Without a `threshold`, an item is shared among its clusters by degree. With one, it belongs in
    full to each cluster whose degree reaches the threshold.
    """
    membership_col = options.cluster_col
    entries, _, _ = _entries(df, membership_col)
    bad = F.exists(
        entries,
        lambda entry: ~F.coalesce((entry.value >= 0) & (entry.value < math.inf), F.lit(False)),
    )
    faulty = df.agg(count_if(bad).alias("faulty")).collect()[0].faulty
    if faulty:
        raise InputError(
            f"Column {membership_col!r} ({option_text('membership_col')}) has a negative, missing "
            f"or infinite membership in {rows_phrase(faulty)}. Correct or filter them."
        )
    counted = memberships(df, options, threshold)
    if threshold is None:
        return _weighted(df, options, counted)
    keys = F.transform(counted.entries, lambda entry: text_of(entry.key, counted.key_type))
    return score_sets(df, options, Sets(as_set(keys), counted.signs, counted.key_type))


class CountedMemberships(NamedTuple):
    """Each item's clusters with their degrees, as `memberships` selects them.

    `signs` holds the `missing_ids.Sign` bits of the clusters' ids, and `key_type` is their type.
    """

    # The (key, value) entries that count.
    entries: Column
    key_type: T.DataType
    signs: Column


def memberships(
    df: DataFrame, options: LabelOptions, threshold: float | None
) -> CountedMemberships:
    """Return each item's clusters and degrees, without the memberships that do not count.

    One counts if its id does not mean "no cluster", and its degree is at least `threshold`, or
    above 0 if that is None.
    """
    entries, key_type, value_type = _entries(df, options.cluster_col)

    def key(entry: Column) -> Field:
        return Field(options.cluster_col, entry.key, key_type)

    if threshold is None:
        entries = F.filter(entries, lambda member: member.value > 0)
    else:
        # A float 0.7 is below the double 0.7.
        kind = "float" if isinstance(value_type, T.FloatType) else "double"
        entries = F.filter(
            entries, lambda member: member.value >= F.lit(float(threshold)).cast(kind)
        )
    signs = signs_of_set(entries, lambda member: cluster_signs(key(member), options))
    entries = F.filter(entries, lambda member: as_clusters(key(member), options).column.isNotNull())
    return CountedMemberships(entries, key_type, signs)


def _entries(df: DataFrame, name: str) -> tuple[Column, T.DataType, T.DataType]:
    """Return the memberships as an array of (key, value) structs, and the types of both."""
    field = find(df, name, "membership_col")
    kind = field.type
    if isinstance(kind, T.MapType) and isinstance(kind.valueType, T.NumericType):
        return F.map_entries(field.column), kind.keyType, kind.valueType
    vector = as_vector(field)
    if vector is None:
        raise InputError(
            f"Column {name!r} ({option_text('membership_col')}) must hold ML vectors, arrays of "
            f"numbers or maps to numbers, not {kind.simpleString()}."
        )

    def entry(value: Column, position: Column) -> Column:
        key = position
        if vector.indices is not None:
            key = F.coalesce(F.get(vector.indices, position), position)
        return F.struct(key.alias("key"), value.alias("value"))

    values = kind.elementType if isinstance(kind, T.ArrayType) else T.DoubleType()
    return F.transform(vector.values, entry), T.IntegerType(), values


def _weighted(df: DataFrame, options: LabelOptions, counted: CountedMemberships) -> Scores:
    """Return BCubed with each item's weight shared among its clusters by degree of membership."""
    raw_label = atomic_or_struct(df, str(options.label_col), "label_col")
    items = df.select(
        counted.entries.alias("entries"),
        F.when(F.size(counted.entries) > 0, 0).alias("cluster"),
        as_labels(raw_label, options).column.alias("label"),
        weight_column(df, options.weight_col).alias("weight"),
        joined_signs(counted.signs, label_signs(raw_label, options)).alias("signs"),
    )
    # Here every "none" is null already, and every label has the spelling that counts.
    internal = options.replace(
        cluster_col="cluster",
        label_col="label",
        weight_col="weight",
        noise_label=[],
        unclustered=options.unclustered_with_labels,
        missing_label=[],
        label_spelling="error" if options.label_spelling == "error" else "exact",
    )
    counts = count_rows(items, internal, F.col("signs"))
    check_rows(counts, options)
    if options.unlabelled == "singletons" and counts.unlabelled:
        if options.weight_col is not None:
            raise InputError(
                f"soft_bcubed takes {option_text('unlabelled', 'singletons')} with "
                f"{option_text('weight_col')} only under a threshold."
            )
        # The parts of an item must stay one class, so each such item gets a label of its own.
        named = F.concat(F.lit(NAMED), text_of(F.col("label"), items.schema["label"].dataType))
        unique = F.concat(F.lit(ALONE), F.monotonically_increasing_id().cast("string"))
        items = items.withColumn("label", F.coalesce(named, unique))
    total = F.aggregate(
        "entries", F.lit(0.0), lambda so_far, entry: so_far + entry.value.cast("double")
    )
    share = F.coalesce(F.col("entry.value").cast("double") / F.col("total"), F.lit(1.0))
    parts = (
        items.withColumn("total", total)
        .withColumn("entry", F.explode_outer("entries"))
        .select(
            F.col("entry.key").alias("cluster"), "label", (F.col("weight") * share).alias("weight")
        )
    )
    if counts.unclustered and options.unclustered is None:
        # As noise again, such rows are not counted among the clusters.
        key = F.concat(F.lit(NAMED), text_of(F.col("cluster"), counted.key_type))
        parts = parts.withColumn("cluster", F.coalesce(key, F.lit(ALONE)))
        internal = internal.replace(noise_label=ALONE, unclustered=None)
    of_parts = scores_of_table(
        parts, internal, default_metrics(internal, False).intersection(BCUBED)
    )
    cautions = tuple(row_cautions(counts, options))
    scores = {
        name: of_parts[name]._replace(method="exact, soft", cautions=cautions)
        for name in BCUBED
        if name in of_parts
    }
    groups = {name: of_parts[name] for name in ("n_clusters", "n_classes")}
    return Scores(scores | groups | count_scores(counts, options))
