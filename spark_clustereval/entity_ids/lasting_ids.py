"""Giving a run's clusters ids that last from run to run."""

from __future__ import annotations

from typing import NamedTuple

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from spark_clustereval.entity_ids import registry as registries
from spark_clustereval.entity_ids.assignment import EVENTS, Assignment
from spark_clustereval.entity_ids.succession import inherited_ids, ranked_cells
from spark_clustereval.errors import InputError, option_text
from spark_clustereval.inputs.columns import free_name, has_column, quoted
from spark_clustereval.inputs.item_ids import count_unique_ids, item_id, record_text
from spark_clustereval.inputs.keys import key_of
from spark_clustereval.inputs.missing_ids import cluster_field
from spark_clustereval.inputs.policies import check_rows, count_rows, row_cautions
from spark_clustereval.inputs.sharing import driver_table
from spark_clustereval.options import AssignmentRecord, LabelOptions
from spark_clustereval.results.scores import Score, Scores, cautioned
from spark_clustereval.spark.lineage import Lineage
from spark_clustereval.worker.rows.blocks import ALONE


class _Changes(NamedTuple):
    """Counts how this run's records differ from the registry's."""

    # The records of this run that the registry knows.
    known: int
    # The known records whose entity id has changed.
    moved: int
    # The records that are in only one of this run and the run before.
    came_or_went: int


def lasting_ids(
    df: DataFrame,
    registry: DataFrame | None,
    options: LabelOptions,
    recorded: AssignmentRecord,
    lineage: Lineage,
) -> Assignment:
    """Give each cluster an entity id, and return the ids with the new registry and the events.

    `registry` is the result of the run before, or None the first time. `recorded` has the call's
    options, for a stored run to record.
    """
    output_col = recorded.output_col
    record = record_text(df, options.id_col)
    if not isinstance(output_col, str) or not output_col or has_column(df, output_col):
        raise InputError(
            f"output_col must be a name that df does not have yet; got {output_col!r}."
        )
    count_unique_ids(df, item_id(df, options.id_col))
    counts = count_rows(df, options)
    check_rows(counts, options)
    earlier = driver_table(df.sparkSession, [], registries.SCHEMA)
    run = 0
    if registry is not None:
        earlier, run = registries.opened(registry)
    cluster = key_of(cluster_field(df, options))
    if options.unclustered != "drop":
        cluster = F.coalesce(cluster, F.concat(F.lit(ALONE), record))
    # Computed once, so that every step below sees the same clusters.
    members = lineage.cut(df.select(record.alias("record"), cluster.alias("cluster")).dropna())
    cells = lineage.cut(_cells(members, earlier))
    ranked = lineage.cut(ranked_cells(cells.dropna(subset="entity_id")))
    entities = lineage.cut(_entities(cells, inherited_ids(ranked, lineage), run + 1))
    assigned = members.join(entities, "cluster")
    live = earlier.where("runs & 1 = 1")
    changes = _changes(assigned, earlier)
    if run and not changes.known:
        raise _unknown_records(members, earlier, options)
    # A run that repeats the latest one takes no place among those that are remembered.
    is_rerun = bool(run) and not (changes.moved or changes.came_or_went)
    after = lineage.cut(earlier if is_rerun else registries.advanced(earlier, assigned, run + 1))
    events = lineage.cut(_events(entities, ranked, live, run + 1))
    lineage.keep_only(after, events)
    event_counts = {row.event: row["count"] for row in events.groupBy("event").count().collect()}
    values = {
        "changed_id_share": changes.moved / max(changes.known, 1),
        "n_rows": counts.rows,
        "n_unclustered": counts.unclustered,
        "n_entities": sum(
            event_counts.get(name, 0) for name in ("kept", "new", "split_from", "revived")
        ),
        "n_registry_runs": run if is_rerun else run + 1,
        **{metric: event_counts.get(name, 0) for name, metric in EVENTS.items()},
    }
    scores = {name: Score(value) for name, value in values.items()}
    scores = cautioned(scores, row_cautions(counts, options))
    rows = _with_entity_ids(df, record, after, output_col)
    parent = None if registry is None else registries.fingerprint(registry)
    recorded = recorded.replace(earlier_runs=run, parent=parent)
    return Assignment(rows, after, events, Scores(scores), recorded)


def _with_entity_ids(
    df: DataFrame, record: Column, registry: DataFrame, output_col: str
) -> DataFrame:
    """Return `df` with the entity id that each record has in the registry's latest run."""
    record_col = free_name("_record", df)
    entity_col = free_name("_entity", df)
    latest = registry.where("runs & 1 = 1").select("record", "entity_id")
    rows = df.join(latest.toDF(record_col, entity_col), record == F.col(record_col), "left")
    return rows.select(*map(quoted, df.columns), F.col(entity_col).alias(output_col))


def _cells(members: DataFrame, earlier: DataFrame) -> DataFrame:
    """Return a row for each cluster and each earlier entity that have a record in common.

    `succession.py` explains the columns. A cluster's new records are a row with a null `entity_id`.
    """
    totals = (
        "bit_or(runs) AS runs",
        "sum(runs & 1) AS overlap",
        "min(born) AS born",
        "min(record) AS first",
    )
    joined = members.join(earlier, "record", "left")
    cells = joined.groupBy("cluster", "entity_id").agg(*map(F.expr, totals))
    return cells.withColumn("first", F.min("first").over(Window.partitionBy("cluster")))


def _entities(cells: DataFrame, inherited: DataFrame, run: int) -> DataFrame:
    """Return every cluster's `entity_id` and `born`: inherited, or else new in this run."""
    # No other cluster of this run has the same first record, and no other run the same number.
    new = f"concat('e', substring(sha2(concat('{run} ', first), 256), 1, 24))"
    # Both tables come from the registry. A join would square Spark's estimate of its size, which
    # a checkpoint keeps, in every run that continues the registry of the run before.
    both = cells.select("cluster", "first").unionByName(inherited, allowMissingColumns=True)
    clusters = both.groupBy("cluster").agg(
        *(F.min(name).alias(name) for name in ("first", "entity_id", "born"))
    )
    return clusters.selectExpr(
        "cluster", f"coalesce(entity_id, {new}) AS entity_id", f"coalesce(born, {run}L) AS born"
    )


def _changes(assigned: DataFrame, earlier: DataFrame) -> _Changes:
    """Compare this run's entity ids with the registry's.

    A record that missed some runs is compared with the last id that it had.
    """
    latest = "min_by(entity_id, runs & -runs) AS last_id", "bit_or(runs) & 1 = 1 AS is_live"
    known = earlier.groupBy("record").agg(*map(F.expr, latest))
    totals = assigned.join(known, "record", "full").selectExpr(
        "count(entity_id = last_id)",
        "count_if(entity_id != last_id)",
        "count_if(isnotnull(entity_id) != coalesce(is_live, false))",
    )
    return _Changes(*totals.collect()[0])


def _unknown_records(members: DataFrame, earlier: DataFrame, options: LabelOptions) -> InputError:
    in_input = ", ".join(repr(row.record) for row in members.take(3))
    in_registry = ", ".join(repr(row.record) for row in earlier.take(3))
    return InputError(
        f"No id of column {options.id_col!r} ({option_text('id_col')}) is in the registry, so "
        f"every entity would lose its id. The input has {in_input}, and the registry "
        f"{in_registry}. Check how they are spelt."
    )


def _events(entities: DataFrame, ranked: DataFrame, live: DataFrame, run: int) -> DataFrame:
    """Return what happened to each entity of this run or the last: `event` and `other_id`.

    `entities` has the ids of this run's clusters, `ranked` is the result of `ranked_cells`, and
    `live` has the registry's rows of the last run.
    """
    shared = ranked.where("overlap > 0")
    largest = "min_by(entity_id, struct(-overlap, born, entity_id)) AS source"
    now = entities.join(shared.groupBy("cluster").agg(F.expr(largest)), "cluster", "left")
    heirs = shared.where("is_heir").select("cluster", "entity_id")
    heir_ids = entities.selectExpr("cluster", "entity_id AS heir")
    heirs = heirs.join(heir_ids, "cluster").drop("cluster")
    live_ids = live.selectExpr("entity_id", "true AS was_live").distinct()
    before = live_ids.join(heirs, "entity_id", "left")
    event = f"""CASE
        WHEN cluster IS NULL THEN IF(heir IS NULL, 'retired', 'merged_into')
        WHEN was_live THEN 'kept'
        WHEN born < {run} THEN 'revived'
        ELSE IF(source IS NULL, 'new', 'split_from') END AS event"""
    other = "CASE event WHEN 'merged_into' THEN heir WHEN 'split_from' THEN source END AS other_id"
    events = now.join(before, "entity_id", "full").selectExpr("*", event)
    return events.selectExpr("entity_id", "event", other)
