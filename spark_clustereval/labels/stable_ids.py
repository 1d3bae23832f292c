"""Which cluster ids survive from one run to the next, and which rows move."""

from __future__ import annotations

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.inputs.columns import Field, free_name
from spark_clustereval.inputs.groups import group_columns
from spark_clustereval.inputs.keys import text_of
from spark_clustereval.labels.cells import largest
from spark_clustereval.options import LabelOptions


class StableIds:
    """Pairs new clusters with baseline clusters, so that ids can be kept from run to run.

    An id is kept if the two clusters are each other's largest overlap. Of equal overlaps, the one
    with the smallest id counts as the largest.

    Args:
        cells: The cells of both runs, with the baseline as `label`.
        rows: The rows that are compared.
        runs: The columns of the new clusters and of the baseline's.
        marks: Helper columns of `rows` that no result shows.
    """

    def __init__(
        self,
        cells: DataFrame,
        rows: DataFrame,
        runs: tuple[Field, Field],
        marks: Sequence[str],
        options: LabelOptions,
    ) -> None:
        self._cells = cells
        self._rows = rows
        self._new, self._old = runs
        self._marks = marks
        self._options = options
        self._groups = options.group_keys

    def _choices(self) -> DataFrame:
        """Return the `overlap` of each new cluster with each baseline cluster, and three flags.

        `first_of_cluster` is true for a new cluster's largest overlap, `first_of_label` for a
        baseline cluster's, and `kept` where both hold, so that the id is kept.
        """
        ids = self._cells.groupBy(*self._groups, "cluster", "label")
        cells = ids.agg(F.sum("mass").alias("overlap"))
        # A cell without one of its ids comes last, and stands for a cluster that has no other.
        size = "IF(cluster IS NULL OR label IS NULL, -1, overlap)"
        within = "".join(f"{name}, " for name in self._groups)
        firsts = (
            f"{key} IS NOT NULL AND {other} <=> ({largest(size, other)} OVER (PARTITION BY {key}, "
            f"{within}IF({key} IS NULL, {other}, NULL))).id AS first_of_{key}"
            for key, other in (("cluster", "label"), ("label", "cluster"))
        )
        marked = cells.selectExpr("*", *firsts)
        return marked.selectExpr("*", "first_of_cluster AND first_of_label AND overlap > 0 AS kept")

    def id_map(self) -> DataFrame:
        """Return a row for each kept, new or retired cluster, with the `entity_id` that it has."""
        statuses = (
            "IF(kept, array('kept'), array(IF(first_of_cluster, 'new', NULL), IF(first_of_label, "
            "'retired', NULL)))"
        )
        rows = self._choices().selectExpr("*", f"explode({statuses}) AS status")
        rows = rows.where("status IS NOT NULL").crossJoin(F.broadcast(self._fingerprint()))
        return rows.select(
            *self._groups,
            F.expr("IF(status = 'retired', NULL, cluster) AS cluster"),
            F.expr("IF(status = 'new', NULL, label) AS baseline_cluster"),
            "status",
            F.expr("IF(kept, overlap, 0) AS overlap"),
            self._entity_id().alias("entity_id"),
        )

    def _texts(self) -> tuple[Column, Column]:
        """Return a cell's new cluster and its baseline cluster as text."""
        return text_of(F.col("cluster"), self._new.type), text_of(F.col("label"), self._old.type)

    def _fingerprint(self) -> DataFrame:
        """Return a table of one row with a hash of both runs' clusters and their overlaps."""
        hashes = F.xxhash64(*self._texts(), "rows").cast("decimal(20,0)")
        return self._cells.agg(F.sum(hashes).cast("string").alias("fingerprint"))

    def _entity_id(self) -> Column:
        """Return the baseline's id, or for a new cluster an id that no run has used.

        Counting on from the baseline's highest id would bring back one that retired earlier. So a
        new id is a hash of the cluster and of this comparison.
        """
        cluster, baseline = self._texts()
        is_new = F.col("status") == "new"
        groups = (F.to_json(F.struct(name)) for name in self._groups)
        digest = F.sha2(F.concat_ws(" ", "fingerprint", cluster, *groups), 256)
        if isinstance(self._old.type, T.IntegralType):
            hashed = F.xxhash64(digest).bitwiseAND(2**62 - 1) + 2**62
            return F.when(is_new, hashed).otherwise(F.col("label").cast("long"))
        return F.when(is_new, F.concat(F.lit("e"), digest.substr(1, 32))).otherwise(baseline)

    def moved_items(self) -> DataFrame:
        """Return the compared rows that moved, among those that have a cluster in either run.

        A row has not moved if its new cluster keeps the id of its baseline cluster.
        """
        new = self._new.column
        old = self._old.column
        keys = {"cluster": new, "label": old, **group_columns(self._rows, self._options)}
        names = {name: free_name(f"_{name}", self._rows) for name in keys}
        kept = self._choices().where("kept").select(*keys).toDF(*names.values())
        rows = self._rows.where(new.isNotNull() | old.isNotNull())
        moved = rows.join(kept, [keys[name] == F.col(names[name]) for name in keys], "left_anti")
        return moved.drop(*self._marks)
