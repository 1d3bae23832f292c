"""The section of a report on soft or overlapping clusters."""

from __future__ import annotations

import numpy as np

from spark_clustereval.errors import percent
from spark_clustereval.labels.kinds import Memberships
from spark_clustereval.labels.overlapping.summary import LISTED_CLUSTERS, summarise_memberships
from spark_clustereval.reporting.page import Finding, Section, table_of
from spark_clustereval.reporting.sections import of_scores
from spark_clustereval.results.scores import Scores
from spark_clustereval.worker.arrays import Array


def of_memberships(scores: Scores, labels: Memberships) -> Section:
    from spark_clustereval.reporting.charts.label_charts import draw_shares

    section = of_scores(labels.given.cluster_col, scores, labels.given)
    by_degree, items, clusters = summarise_memberships(
        labels.matched.df, labels.options, labels.kind
    )
    weights = np.array([row.weight for row in items], float)

    def shares(name: str, length: int) -> Array:
        known = np.array([row[name] is not None for row in items])
        counts = np.bincount(
            [row[name] for row in items if row[name] is not None], weights[known], length
        )
        return counts / counts.sum()

    if by_degree:
        title = "How sure the memberships are"
        top = shares("tenth", 10)
        names = [f"{10 * tenth}–{10 * tenth + 10}%" for tenth in range(10)]
        figure = draw_shares(title, "an item's largest membership", names, {"items": top})
        text = (
            f"Of the items, {percent(top[9])} have at least 90% of their membership in one "
            f"cluster, and {percent(top[:5].sum())} have less than half in any. Spread "
            "memberships lower both "
            "scores."
        )
        remark = (
            "A size is a sum of memberships. Shared is the part of it from items that belong "
            "more to another cluster."
        )
    else:
        title = "Clusters and classes of an item"
        sides = {name: shares(name, 11) for name in ("clusters", "classes")}
        most = max(int(np.flatnonzero(each).max()) for each in sides.values()) + 1
        names = [*map(str, range(10)), "10+"][:most]
        figure = draw_shares(
            title,
            "how many an item has",
            names,
            {name: each[:most] for name, each in sides.items()},
        )
        several = [each[2:].sum() for each in sides.values()]
        text = (
            f"Of the items, {percent(several[0])} are in several clusters, and "
            f"{percent(several[1])} in several classes."
        )
        if abs(several[0] - several[1]) >= 0.1:
            more = several[0] > several[1]
            text += (
                f" The clusters overlap {'more' if more else 'less'} than the classes do, which "
                f"costs {'precision' if more else 'recall'}."
            )
        remark = "Shared is the share of its items that are in another cluster too."
    if len(clusters) == LISTED_CLUSTERS:
        remark += f" Only the {LISTED_CLUSTERS} largest are shown."
    columns = ["cluster", "size", "shared", "main_class", "main_class_share"]
    section.findings.append(Finding(text, title))
    section.figures.append(figure)
    section.tables.insert(0, table_of("The clusters", remark, clusters, columns))
    return section
