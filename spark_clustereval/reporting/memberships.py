"""The section of a report on soft or overlapping clusters."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from spark_clustereval.errors import percent
from spark_clustereval.labels.kinds import Memberships
from spark_clustereval.labels.overlapping.summary import LISTED_CLUSTERS, summarise_memberships
from spark_clustereval.reporting.page import Finding, Section, table_of
from spark_clustereval.reporting.sections import of_scores
from spark_clustereval.results.scores import Scores
from spark_clustereval.worker.arrays import Array


class _Overlap(NamedTuple):
    """Holds a figure of how the items spread over clusters, and the sentences that explain it."""

    figure: Any
    finding: Finding


def of_memberships(scores: Scores, labels: Memberships) -> Section:
    section = of_scores(labels.caller_options.cluster_col, scores, labels.caller_options)
    by_degree, items, clusters = summarise_memberships(
        labels.matched.df, labels.options, labels.kind
    )
    if by_degree:
        overlap = _of_soft_clusters(items)
        remark = (
            "A size is a sum of memberships. Shared is the part of it from items that belong "
            "more to another cluster."
        )
    else:
        overlap = _of_overlapping_clusters(items)
        remark = "Shared is the share of its items that are in another cluster too."
    remark += " The largest come first."
    total: int | None = len(clusters)
    if total == LISTED_CLUSTERS:
        # The scores of overlapping clusters do not count the clusters.
        total = int(scores["n_clusters"]) if "n_clusters" in scores else None
    if total is None:
        remark += f" At most {LISTED_CLUSTERS} are shown."
    columns = ["cluster", "size", "shared", "main_class", "main_class_share"]
    section.answer.append(overlap.finding)
    section.figures.append(overlap.figure)
    table = table_of("The clusters", remark, clusters, columns)
    section.tables.insert(0, table._replace(total=total))
    return section


def _shares(items: Sequence[Any], column: str, length: int) -> Array:
    """Return the share of the items' weight that has each value 0, 1, 2, ... in a column.

    Nulls are ignored, and the result has at least `length` entries.
    """
    known = [row for row in items if row[column] is not None]
    weights = np.array([row.weight for row in known], float)
    counts = np.bincount([row[column] for row in known], weights, length)
    return counts / counts.sum()


def _share_with(items: Sequence[Any], holds: Callable[[Any], bool]) -> float:
    """Return the share of the items' weight for which a condition holds."""
    total = sum(row.weight for row in items)
    return float(sum(row.weight for row in items if holds(row)) / total) if total else 0.0


def _of_soft_clusters(items: Sequence[Any]) -> _Overlap:
    """Show how large the items' largest memberships are, in tenths."""
    from spark_clustereval.reporting.charts.label_charts import draw_shares

    title = "How sure the memberships are"
    top = _shares(items, "tenth", 10)
    names = [f"{10 * tenth}–{10 * tenth + 10}%" for tenth in range(10)]
    figure = draw_shares(title, "an item's largest membership", names, {"items": top})
    clustered = [row for row in items if row.tenth is not None]
    sure = _share_with(clustered, lambda row: row.tenth == 9)
    torn = _share_with(clustered, lambda row: row.tenth < 5)
    which = "items" if len(clustered) == len(items) else "items with a cluster"
    text = (
        f"Of the {which}, {percent(sure)} have at least 90% of their membership in one "
        f"cluster, and {percent(torn)} have less than half in any."
    )
    if sure < 0.9:
        text += " Spread memberships lower precision and recall."
    return _Overlap(figure, Finding(text, title))


def _of_overlapping_clusters(items: Sequence[Any]) -> _Overlap:
    """Show in how many clusters, and in how many classes, the items are."""
    from spark_clustereval.reporting.charts.label_charts import draw_shares

    title = "Clusters and classes of an item"
    sides = {side: _shares(items, side, 11) for side in ("clusters", "classes")}
    bar_count = max(int(np.flatnonzero(shares).max()) for shares in sides.values()) + 1
    names = [*map(str, range(10)), "10+"][:bar_count]
    drawn = {side: shares[:bar_count] for side, shares in sides.items()}
    figure = draw_shares(title, "how many an item has", names, drawn)
    # An item without a label is in no class that is known, and must not count as being in one.
    known = [row for row in items if row.clusters and row.classes]
    in_several_clusters = _share_with(known, lambda row: row.clusters > 1)
    in_several_classes = _share_with(known, lambda row: row.classes > 1)
    which = "items" if len(known) == len(items) else "items with both a cluster and a label"
    text = (
        f"Of the {which}, {percent(in_several_clusters)} are in several clusters, and "
        f"{percent(in_several_classes)} in several classes."
    )
    if abs(in_several_clusters - in_several_classes) >= 0.1:
        more = in_several_clusters > in_several_classes
        text += (
            f" The clusters overlap {'more' if more else 'less'} than the classes do, which "
            f"costs {'precision' if more else 'recall'}."
        )
    return _Overlap(figure, Finding(text, title))
