"""Deciding which of this run's clusters gets each earlier entity id.

The input has a *cell* for each cluster and earlier entity that share a record in a remembered run:

    cluster, entity_id
    runs       a bit for each run in which the entity had a record of the cluster
    overlap    the number of records that they share in the latest run
    born       the number of the run that made the entity
    first      the cluster's smallest record, which settles ties whatever the clusters are called
"""

from __future__ import annotations

from pyspark.sql import DataFrame

from spark_clustereval.spark.lineage import Lineage

_OF_CLUSTER = "PARTITION BY cluster"
_OF_ENTITY = "PARTITION BY entity_id"
_EARLIER_ROWS = "ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING"


def ranked_cells(cells: DataFrame) -> DataFrame:
    """Keep the cells that can pass on an id, and add `age`, `is_heir` and `may_claim`.

    `age` says how many runs before the latest the cluster and the entity had exactly the same
    members, among the records of both runs. It is null if they never had. `is_heir` marks the
    cluster with the most records of an entity of the latest run. `may_claim` marks an exact match
    that may take the id back.
    """
    for name, window, order in (
        ("cluster", _OF_CLUSTER, "entity_id"),
        ("entity", _OF_ENTITY, "first"),
    ):
        # The runs in which this cluster, or this entity, was in more than one cell.
        before = f"bit_or(runs) OVER ({window} ORDER BY {order} {_EARLIER_ROWS})"
        cells = cells.selectExpr("*", f"runs & coalesce({before}, 0) AS repeated")
        cells = cells.selectExpr("*", f"bit_or(repeated) OVER ({window}) AS split_{name}")
        cells = cells.drop("repeated")
    cells = cells.selectExpr("*", "runs & ~split_cluster & ~split_entity AS exact")
    cells = cells.selectExpr("*", "IF(exact = 0, NULL, bit_count((exact & -exact) - 1)) AS age")
    cells = cells.where("overlap > 0 OR age IS NOT NULL")
    heirs = f"{_OF_ENTITY} ORDER BY overlap DESC, age NULLS LAST, first"
    cells = cells.selectExpr(
        "*",
        f"overlap > 0 AND row_number() OVER ({heirs}) = 1 AS is_heir",
        f"count(age) OVER ({_OF_CLUSTER}) > 0 AS has_match",
    )
    # An old match never takes a live id from its largest heir, unless that has a match of its own.
    is_held = f"bool_or(is_heir AND NOT has_match) OVER ({_OF_ENTITY})"
    kept = "cluster", "first", "entity_id", "born", "overlap", "age", "is_heir"
    return cells.selectExpr(*kept, f"age IS NOT NULL AND NOT {is_held} AS may_claim")


def inherited_ids(ranked: DataFrame, lineage: Lineage) -> DataFrame:
    """Return `cluster`, `entity_id` and `born` for the clusters that get an earlier id."""
    taken = ranked.limit(0)
    claims = ranked.where("may_claim")
    # The matches of one age are one to one, so each step settles at least the latest age.
    while not claims.isEmpty():
        latest = (f"age = min(age) OVER ({window})" for window in (_OF_CLUSTER, _OF_ENTITY))
        # The next step reads only this table, so that its query is no longer than this one's.
        judged = lineage.cut(claims.selectExpr("*", f"{' AND '.join(latest)} AS wins"))
        granted = judged.where("wins").drop("wins")
        taken = taken.union(granted)
        claims = _still_open(judged.where("NOT wins").drop("wins"), granted)
    # Each id that is left goes to its largest heir, which takes its best offer.
    best = f"row_number() OVER ({_OF_CLUSTER} ORDER BY overlap DESC, born, entity_id) AS place"
    offers = _still_open(ranked.where("is_heir"), taken).selectExpr("*", best)
    accepted = offers.where("place = 1").drop("place")
    return taken.union(accepted).select("cluster", "entity_id", "born")


def _still_open(cells: DataFrame, taken: DataFrame) -> DataFrame:
    """Return the cells in which neither the cluster nor the entity is in `taken` yet."""
    left = cells.join(taken.select("cluster"), "cluster", "left_anti")
    return left.join(taken.select("entity_id"), "entity_id", "left_anti").select(*cells.columns)
