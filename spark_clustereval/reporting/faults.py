"""Where a clustering loses most against its labels, as tables with example rows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from pyspark.sql import Column
from pyspark.sql import functions as F

from spark_clustereval.inputs.columns import Field
from spark_clustereval.inputs.keys import from_text
from spark_clustereval.labels.highlights import (
    MERGES,
    WORST,
    best_merges,
    class_highlights,
    heat_cells,
    worst_clusters,
)
from spark_clustereval.labels.state import LabelState
from spark_clustereval.reporting.answers import LOST_PRECISION, LOST_RECALL, splits_cost_more
from spark_clustereval.reporting.example_tables import WithRecords
from spark_clustereval.reporting.page import Table, table_of
from spark_clustereval.results.scores import Scores


class Faults(NamedTuple):
    """Holds the classes and clusters that lose most against the labels, and the best merges."""

    # The worst rows of `per_class` and `per_cluster`, and the first of `merge_candidates`.
    classes: list[Any]
    clusters: list[Any]
    merges: list[Any]
    # Every cluster that the page will speak of.
    mentioned: list[str]

    @classmethod
    def of(cls, scores: Scores, labels: LabelState, seed: int) -> Faults:
        estimated = scores.interval("bcubed_f1") is not None
        classes = class_highlights(labels, seed).worst
        clusters = worst_clusters(labels, estimated)
        merges = best_merges(labels) if not estimated and labels.options.include_self else []
        mentioned = [*(row.cluster for row in clusters), *(row.main_cluster for row in classes)]
        for row in merges:
            mentioned += [row.cluster_a, row.cluster_b]
        if mentioned:
            mentioned += heat_cells(labels, seed).clusters
        return cls(classes, clusters, merges, [id_ for id_ in mentioned if id_ is not None])

    def tables(self, scores: Scores, labels: LabelState) -> list[WithRecords]:
        """Return the tables on split classes and on clusters that mix classes.

        Those on split classes come first if BCubed recall is lower than precision.
        """
        splits = self._of_splits(scores, labels)
        merges = self._of_merges(scores, labels)
        return [*splits, *merges] if splits_cost_more(scores) else [*merges, *splits]

    def _of_splits(self, scores: Scores, labels: LabelState) -> list[WithRecords]:
        remark = "Each is spread over several clusters."
        if scores.get("n_unclustered", 0) and labels.options.unclustered != "drop":
            remark = "Each is spread over several clusters, or has rows without one."
        columns = "label lost_recall_share size precision recall n_clusters main_cluster"
        changes = "cluster_a cluster_b f1_change label precision_change recall_change"
        classes = first_rows(
            LOST_RECALL, remark, self.classes, columns, "per_class", total=scores.get("n_classes")
        )
        merges = first_rows(
            "Merges that would help",
            "The exact effect of each merge on its own.",
            self.merges,
            changes,
            "merge_candidates",
            MERGES - 1,
        )
        return [WithRecords(classes, classes=self.classes), WithRecords(merges, merges=self.merges)]

    def _of_merges(self, scores: Scores, labels: LabelState) -> list[WithRecords]:
        remark = "Each mixes several classes."
        if scores.get("n_unlabelled", 0) and labels.options.unlabelled != "drop":
            remark = "Each mixes a labelled class with other rows."
        columns = (
            "cluster lost_precision_share size precision n_classes main_class main_class_share"
        )
        if scores.interval("bcubed_f1") is not None:
            columns = "cluster main_class_share size main_class"
        total = scores.get("n_clusters")
        table = first_rows(
            LOST_PRECISION, remark, self.clusters, columns, "per_cluster", total=total
        )
        return [WithRecords(table, clusters=self.clusters)]


def first_rows(
    title: str,
    remark: str,
    rows: Sequence[Any],
    columns: str,
    source: str,
    most: int = WORST - 1,
    total: float | None = None,
) -> Table:
    """Return a table of the first `most` rows, which points to `source` if there are more.

    `columns` holds the names of the columns, separated by spaces. `source` is the name of the
    function that returns all rows, and `total` is their number if that is known.
    """
    if len(rows) <= most:
        return table_of(title, remark, rows, columns.split())
    remark += f" Only the first {most} are shown: {source} lists more."
    table = table_of(title, remark, rows[:most], columns.split())
    return table._replace(total=None if total is None else round(total))


def has_id(ids: Field, text: str | None) -> Column:
    """Return the condition that a column holds the id spelt `text`, or a null for None."""
    return ids.column.eqNullSafe(from_text(F.lit(text).cast("string"), ids.type))
