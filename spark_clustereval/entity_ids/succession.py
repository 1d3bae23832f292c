"""Deciding which of this run's clusters gets each earlier entity id.

Every remembered id has at most one *heir*: the cluster with its longest-standing record. Each
cluster then takes the best of the ids whose heir it is. An id that its heir passes over goes to
nobody, because the next in line may be a stranger. So no rounds are needed, and three shuffles do.

A record *holds* an id in the runs in which it had the id, back to when it last left it. It left the
id if it had another one while this one lived on. A record that was split off thus has no claim,
while one whose id ended in a merge, or which missed some runs, keeps its claim.

The work is done on a *cell* for each cluster and earlier entity that share a record. A cluster's
new records are a cell without `entity_id`, and an entity's absent records one without `cluster`.

    runs, held   a bit for each run in which a record of the cell had the id, and held it
    overlap      the number of records that had the id in the latest run
    n_holders    the number of records that hold the id
    n_records    the number of records that are new, or whose last id this is
    born         the number of the run that made the entity
    first        the smallest record, which settles ties whatever the clusters are called
    alive        a bit for each run in which any record had the id
    is_touched   whether a record that is now forgotten ever had the id
"""

from __future__ import annotations

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

# These keys are never null, which would send all new or all absent records to one task.
_ENTITY_KEY = "coalesce(concat('e', entity_id), concat('c', cluster)) AS entity_key"
_CLUSTER_KEY = "coalesce(concat('c', cluster), concat('e', entity_id)) AS cluster_key"
_OF_ENTITY = "PARTITION BY entity_key"
_OF_CLUSTER = "PARTITION BY cluster_key"
_EARLIER_ROWS = "ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING"
# The runs in which a record had another id.
_ELSEWHERE = "coalesce(present & ~runs, 0) AS elsewhere"
# The bits of `runs` below the lowest one in which the record was elsewhere and the id alive.
_HELD = "runs & ((elsewhere & alive & -(elsewhere & alive)) - 1)"


def cells_of(records: DataFrame) -> DataFrame:
    """Return the cells, from the result of `records.side_by_side`."""
    is_new = "source = 'input' AND present IS NULL AND cluster IS NOT NULL"
    keys = "cluster", "entity_id", "is_forgotten"
    rows = records.where(f"source = 'registry' OR ({is_new})")
    rows = rows.selectExpr(*keys, "coalesce(runs, 0) AS runs", _ELSEWHERE, "born", "record")
    # Records with the same past are counted first, so that a giant entity is few rows in a window.
    alike = rows.groupBy(*keys, "runs", "elsewhere").agg(
        F.count("*").alias("n"), F.min("born").alias("born"), F.min("record").alias("first")
    )
    alike = alike.selectExpr("*", _ENTITY_KEY).selectExpr(
        "*",
        f"bit_or(runs) OVER ({_OF_ENTITY}) AS alive",
        f"max(is_forgotten) OVER ({_OF_ENTITY}) AS is_touched",
    )
    alike = alike.selectExpr("*", f"IF(is_forgotten, 0, {_HELD}) AS held")
    # These are the rows that `without_forgotten` removes.
    alike = alike.withColumn("runs", F.expr("IF(is_touched AND held = 0, 0, runs)"))
    is_last = "runs != 0 AND (elsewhere = 0 OR (runs & -runs) < (elsewhere & -elsewhere))"
    totals = (
        "bit_or(runs) AS runs",
        "bit_or(held) AS held",
        "sum(n * (runs & 1)) AS overlap",
        "sum(IF(held != 0, n, 0)) AS n_holders",
        f"sum(IF(entity_id IS NULL OR ({is_last}), n, 0)) AS n_records",
        "min(born) AS born",
        "min(first) AS first",
        "min(IF(held != 0, first, NULL)) AS first_holder",
        "max(alive) AS alive",
        "max(is_touched) AS is_touched",
    )
    cells = alike.groupBy("entity_key", "entity_id", "cluster").agg(*map(F.expr, totals))
    return cells.selectExpr("*", _CLUSTER_KEY)


def with_heirs(cells: DataFrame, is_adoption: bool) -> DataFrame:
    """Add `is_heir` and `was_live`, and `leads_entity`, which marks one cell of each entity."""
    standing = "length(bin(held))"
    if is_adoption:
        # Existing ids are all of one age. A cluster stands first for the commonest of its ids.
        standing = f"overlap = max(overlap) OVER ({_OF_CLUSTER})"
    cells = cells.selectExpr(
        "*", f"{standing} AS standing", "cluster IS NOT NULL AND held != 0 AS has_claim"
    )
    order = "has_claim DESC, standing DESC, overlap DESC, n_holders DESC, first_holder"
    cells = _with_divided_runs(cells, "entity_divided", _OF_ENTITY, order)
    cells = cells.selectExpr(
        "*",
        f"row_number() OVER ({_OF_ENTITY} ORDER BY {order}) = 1 AS leads_entity",
        f"max(overlap) OVER ({_OF_ENTITY}) > 0 AS was_live",
    )
    return cells.selectExpr("*", "leads_entity AND has_claim AS is_heir")


def with_given_ids(cells: DataFrame, run: int, salt: str) -> DataFrame:
    """Add what the cell's cluster gets: its `given_id`, and that id's `given_born`.

    Also add the cluster's `size`, the `source` that most of its records were under, and
    `leads_cluster`, which marks the cell of an inherited id, or else any one cell. `run` is this
    run's number, and `salt` enters every new id.
    """
    cells = _with_divided_runs(cells, "cluster_divided", _OF_CLUSTER, "entity_id")
    # The runs in which the two had exactly the same members, among the records of both runs.
    cells = cells.selectExpr("*", "runs & ~cluster_divided & ~entity_divided AS exact")
    best_first = f"""{_OF_CLUSTER} ORDER BY is_heir DESC, nullif(exact & -exact, 0) NULLS LAST,
        overlap DESC, held & -held, n_holders DESC, born, entity_id"""
    largest = "min_by(IF(overlap > 0, entity_id, NULL), struct(-overlap, born, entity_id))"
    cells = cells.selectExpr(
        "*",
        f"cluster IS NOT NULL AND row_number() OVER ({best_first}) = 1 AS leads_cluster",
        f"first_value(IF(is_heir, entity_id, NULL)) OVER ({best_first}) AS inherited_id",
        f"first_value(IF(is_heir, born, NULL)) OVER ({best_first}) AS inherited_born",
        f"min(first) OVER ({_OF_CLUSTER}) AS first_of_cluster",
        f"sum(n_records) OVER ({_OF_CLUSTER}) AS size",
        f"{largest} OVER ({_OF_CLUSTER}) AS source",
    )
    # No other cluster of this run has the same first record, and no other run the same number.
    digest = F.sha2(F.concat(F.lit(f"{salt}{run} "), F.col("first_of_cluster")), 256)
    new_id = F.concat(F.lit("e"), F.substring(digest, 1, 24))
    given_id = F.when(F.col("cluster").isNotNull(), F.coalesce("inherited_id", new_id))
    given_born = F.coalesce("inherited_born", F.lit(run).cast("long"))
    return cells.withColumns({"given_id": given_id, "given_born": given_born})


def without_forgotten(records: DataFrame, cells: DataFrame) -> DataFrame:
    """Return the registry's rows among `records`, without those of the forgotten records.

    A forgotten record may be all that shows that another record left an id. The rows of records
    that left such an id go too, or they could claim the id of the person who was erased.
    """
    rows = records.where("source = 'registry' AND NOT is_forgotten").selectExpr("*", _ELSEWHERE)
    touched = cells.where("is_touched AND cluster IS NULL")
    touched = touched.selectExpr("entity_id AS touched_id", "alive")
    return rows.join(touched, F.expr(f"entity_id = touched_id AND ({_HELD}) = 0"), "left_anti")


def _with_divided_runs(cells: DataFrame, name: str, window: str, order: str) -> DataFrame:
    """Add the runs in which the window's records of this run were in more than one cell."""
    shared = "IF(cluster IS NULL, 0, runs)"
    before = f"bit_or({shared}) OVER ({window} ORDER BY {order} {_EARLIER_ROWS})"
    cells = cells.selectExpr("*", f"{shared} & coalesce({before}, 0) AS repeated")
    return cells.selectExpr("*", f"bit_or(repeated) OVER ({window}) AS {name}").drop("repeated")
