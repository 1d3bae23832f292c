"""Bringing together what the input, the registry and the list to forget say of each record."""

from __future__ import annotations

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.errors import InputError, option_text
from spark_clustereval.inputs.columns import free_name, has_column, id_field, names_in, quoted
from spark_clustereval.inputs.item_ids import item_id, record_text
from spark_clustereval.inputs.keys import key_of
from spark_clustereval.inputs.missing_ids import cluster_field, row_signs, without_missing
from spark_clustereval.options import IdCol, LabelOptions
from spark_clustereval.worker.rows.blocks import ALONE

MEMBER = ("record", "cluster", "existing_id")
CHANGING_INPUT = (
    "The input gives other ids or clusters each time it is read, as it does if it comes from a "
    "sample, a limit, random numbers or a table that is being written. Write it to a table, and "
    "assign ids to that table."
)


def members_of(df: DataFrame, options: LabelOptions, existing_id_col: str | None) -> DataFrame:
    """Return each row's `record`, `cluster`, `existing_id`, `is_unclustered` and `signs`."""
    return df.select(
        _record(df, options.id_col).alias("record"),
        _cluster(df, options).alias("cluster"),
        _existing_id(df, existing_id_col).alias("existing_id"),
        cluster_field(df, options).column.isNull().alias("is_unclustered"),
        row_signs(df, options).alias("signs"),
    )


def records_to_forget(forget: DataFrame, id_col: IdCol | None) -> DataFrame:
    """Return the column `record` of a table whose ids are named as `id_col`, or are all it has."""
    names = names_in(id_col)
    if len(names) == len(forget.columns) == 1:
        forget = forget.toDF(*names)
    for name in names:
        if not has_column(forget, name):
            raise InputError(
                f"{option_text('forget')} lacks the column {name!r}, which "
                f"{option_text('id_col')} names. Its columns are: {', '.join(forget.columns)}."
            )
    return forget.select(_record(forget, id_col).alias("record"))


def side_by_side(members: DataFrame, earlier: DataFrame, forgotten: DataFrame | None) -> DataFrame:
    """Return the rows of all three tables, each with its `source` and with facts of its record.

    The facts are the record's `cluster` in this run, its number of `input_rows`, whether it
    `is_forgotten`, the bits of the runs in which it was `present`, and whether the registry
    `repeats` one of those runs.
    """
    rows = members.withColumn("source", F.lit("input"))
    remembered = earlier.withColumn("source", F.lit("registry")).drop("parent")
    rows = rows.unionByName(remembered, allowMissingColumns=True)
    if forgotten is not None:
        listed = forgotten.withColumn("source", F.lit("forget"))
        rows = rows.unionByName(listed, allowMissingColumns=True)
    of_record = "OVER (PARTITION BY record)"
    facts = {
        "cluster": f"min(cluster) {of_record}",
        "input_rows": f"count(IF(source = 'input', 1, NULL)) {of_record}",
        "is_forgotten": f"max(source = 'forget') {of_record}",
        "present": f"bit_or(runs) {of_record}",
        # A record is in one entity a run, so no bit is set twice.
        "repeats": f"sum(runs) {of_record} != bit_or(runs) {of_record}",
    }
    return rows.withColumns({name: F.expr(fact) for name, fact in facts.items()})


def with_entity_ids(
    df: DataFrame, options: LabelOptions, after: DataFrame, output_col: str
) -> DataFrame:
    """Return `df` with each record's entity id. `after` is the result of `registry.advanced`.

    This reads `df` again, so a row whose cluster is no longer the one that got the id raises.
    """
    record, cluster, entity = (free_name(name, df) for name in ("_record", "_cluster", "_entity"))
    latest = after.where("runs & 1 = 1").select("record", "cluster", "entity_id")
    is_its_row = record_text(df, options.id_col) == F.col(record)
    rows = df.join(latest.toDF(record, cluster, entity), is_its_row, "left")
    is_unchanged = _cluster(df, options).eqNullSafe(F.col(cluster))
    entity_id = F.when(is_unchanged, F.col(entity)).otherwise(F.raise_error(CHANGING_INPUT))
    return rows.select(*map(quoted, df.columns), entity_id.alias(output_col))


def _record(df: DataFrame, id_col: IdCol | None) -> Column:
    return F.when(item_id(df, id_col).column.isNotNull(), record_text(df, id_col))


def _cluster(df: DataFrame, options: LabelOptions) -> Column:
    """Return each row's cluster as a key, which is null for a row that is to get no id."""
    cluster = key_of(cluster_field(df, options))
    if options.unclustered == "drop":
        return cluster
    return F.coalesce(cluster, F.concat(F.lit(ALONE), record_text(df, options.id_col)))


def _existing_id(df: DataFrame, name: str | None) -> Column:
    """Return the ids that the rows have already, as text. A null, NaN or blank is no id."""
    if name is None:
        return F.lit(None).cast("string")
    field = id_field(df, name, "existing_id_col")
    if not isinstance(field.type, T.StringType | T.NumericType):
        raise InputError(
            f"Column {name!r} ({option_text('existing_id_col')}) must hold text or numbers, not "
            f"{field.type.simpleString()}. An entity id is text, so spell these ids as text first."
        )
    return F.when(without_missing(field).column.isNotNull(), record_text(df, name))
