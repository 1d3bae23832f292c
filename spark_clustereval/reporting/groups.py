"""What a report says of the groups of `group_col`: how their scores spread, and the worst."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_clustereval.definitions import GROUP_MEAN, METRICS, SILHOUETTES
from spark_clustereval.errors import percent
from spark_clustereval.inputs.columns import names_in
from spark_clustereval.options import LabelOptions
from spark_clustereval.reporting.findings import of_noise
from spark_clustereval.reporting.page import Finding, Section, Table, all_scores, headline_cards
from spark_clustereval.reporting.wording import clipped, fixed, shown
from spark_clustereval.results.scores import Scores, cautions_of

LISTED_GROUPS = 25
_BARS = 20
# The metrics that lead, each with the columns that are shown beside it.
_LEADING = {
    "bcubed_f1": ("bcubed_precision", "bcubed_recall", "n_rows", "n_clusters", "n_classes"),
    "silhouette": ("silhouette_ci_low", "silhouette_ci_high", "n_rows", "n_clusters"),
}
_NAMES = {"bcubed_f1": "BCubed F1", "silhouette": "silhouette"}


def of_groups(scores: Scores, table: DataFrame, options: LabelOptions) -> Section:
    """Return the section on a clustering with groups. `table` is `per_group` with `group_id`."""
    section = Section(f"Clusters in “{options.cluster_col}”, by group", headline_cards(scores))
    section.findings += cautions_of(scores)
    if options.unclustered is None and scores["n_unclustered"]:
        section.findings.append(of_noise(scores))
    known = [
        metric_name
        for metric_name in METRICS
        if math.isfinite(scores.get(metric_name + GROUP_MEAN, math.nan))
    ]
    for metric in [name for name in _LEADING if name in known] or known[:1]:
        name = _NAMES.get(metric, metric)
        mean = scores[metric + GROUP_MEAN]
        # A metric without a direction, such as the largest cluster's size, is listed from the top.
        worst_first = F.asc(metric) if METRICS[metric].larger_is_better else F.desc(metric)
        columns = [metric, *_LEADING.get(metric, ["n_rows"])]
        worst = _listed(f"Worst groups by {name}", table, worst_first, columns, options)
        figure, (low, middle, high), count = _spread(f"{name} by group", table, metric, mean)
        lacking = scores["n_groups"] - count
        opening = f"Over {count:,} groups, the mean {name} is {shown(mean)}. Half of them"
        if lacking and metric in SILHOUETTES:
            opening = (
                f"The mean {name} of a group is {shown(mean)}, where a group of one cluster or of "
                f"only singletons counts as 0. Of the {count:,} groups that have a value, half"
            )
        sentences = [
            Finding(
                f"{opening} are below {shown(middle)}, and eight in ten are between "
                f"{shown(low)} and {shown(high)}.",
                _title_of(figure),
            ),
            Finding(_naming(f"The worst {name}", worst, options), worst.title),
        ]
        # Only the first metric is on the first screen.
        if section.answer:
            section.findings += sentences
        else:
            section.answer += sentences
        if lacking:
            share = percent(lacking / scores["n_groups"])
            why = ", which takes at least two clusters" if metric == "silhouette" else ""
            section.findings.append(f"Of the groups, {lacking:,.0f} ({share}) have no {name}{why}.")
        section.figures.append(figure)
        section.tables.append(worst)
        section.leading_tables = 1
    if not section.answer:
        section.answer.append("No score is defined for any group. The notes below say why.")
    section.tables.append(all_scores(scores))
    return section


def add_group_changes(
    section: Section, scores: Scores, table: DataFrame, options: LabelOptions
) -> None:
    """Add to a comparison's section the groups that changed, and whether for the better.

    `table` is the comparison's `per_group`. If the groups' mean change in F1 has an interval, the
    sentences on it replace the section's opening ones. Otherwise only the groups that changed most
    are added.
    """
    name = "bcubed_f1_group_mean_change"
    column = "bcubed_f1_change"
    interval = scores.interval(name) if name in scores else None
    if interval is None:
        _add_most_changed(section, table, options)
        return
    columns = [column, "bcubed_f1", "bcubed_precision_change", "bcubed_recall_change", "n_rows"]
    dropped = table.where(f"{column} < 0")
    worse = _listed("Groups that got worse", dropped, F.asc(column), columns, options)
    risen = table.where(f"{column} > 0")
    better = _listed("Groups that got better", risen, F.desc(column), columns, options)
    figure, _, _ = _spread("Change in BCubed F1 by group", table, column, scores[name])
    answer: list[str] = [Finding(_mean_change(scores, scores[name], interval), _title_of(figure))]
    if worse.has_rows:
        answer.append(Finding(_naming("The largest drop", worse, options), worse.title))
    # The count of split and merged clusters gives up its place on the first screen.
    section.findings.insert(0, section.answer[-1])
    section.answer = answer
    section.tables = [worse, better, *section.tables]
    section.figures.insert(0, figure)


def _add_most_changed(section: Section, table: DataFrame, options: LabelOptions) -> None:
    """Add the groups that changed most, for a comparison that cannot tell better from worse."""
    columns = ["jaccard_distance", "split_rate", "merge_rate", "n_rows"]
    moved = table.where("jaccard_distance > 0")
    most = _listed("Groups that changed most", moved, F.desc("jaccard_distance"), columns, options)
    section.tables.insert(0, most)
    if most.has_rows:
        section.answer.append(Finding(_naming("The largest change", most, options), most.title))


def _mean_change(scores: Scores, change: float, interval: tuple[float, float]) -> str:
    """Return the sentences on how many groups got better or worse, and on their mean change."""
    low, high = interval
    gained = scores["n_groups_better"]
    lost = scores["n_groups_worse"]
    all_went_one_way = bool(gained) != bool(lost)
    if low <= 0 <= high and all_went_one_way:
        return (
            f"The new clustering is {'better' if gained else 'worse'} in {gained + lost:,.0f} of "
            f"{scores['n_groups']:,.0f} groups and {'worse' if gained else 'better'} in none, and "
            f"a group's BCubed F1 changed by {fixed(change, 4, '+')} on average. That is too "
            "few to tell how it would do on other groups."
        )
    if low > 0:
        verdict = "better"
    elif high < 0:
        verdict = "worse"
    else:
        verdict = "not clearly better or worse"
    return (
        f"Of {scores['n_groups']:,.0f} groups, {gained:,.0f} got better and "
        f"{lost:,.0f} worse. A group's BCubed F1 changed by "
        f"{fixed(change, 4, '+')} on average (95%: {fixed(low, 4, '+')} to "
        f"{fixed(high, 4, '+')}), so on groups like these the new clustering is "
        f"{verdict}."
    )


def _title_of(figure: Any) -> str:
    return figure.texts[0].get_text()


def _spread(title: str, table: DataFrame, column: str, mean: float) -> tuple[Any, list[float], int]:
    """Return a histogram of a column of `per_group`, three quantiles, and its count of values.

    The quantiles are at 10%, 50% and 90%. The histogram marks `mean`.
    """
    from spark_clustereval.reporting.charts.group_charts import draw_spread

    values = table.select(F.col(column).alias("value")).dropna()
    # Rounded, the values of any number of groups are few enough to collect.
    digits = 3 - math.ceil(math.log10(max(1, abs(mean))))
    by_value = values.groupBy(F.round("value", digits + 1).alias("value")).count().orderBy("value")
    points, counts = np.array(by_value.collect(), float).T
    shares = counts.cumsum() / counts.sum()
    deciles = points[shares.searchsorted([0.1, 0.5, 0.9])].tolist()
    heights, edges = np.histogram(points, _BARS, weights=counts)
    figure = draw_spread(title[0].upper() + title[1:], column, edges, heights, mean)
    return figure, deciles, round(counts.sum())


def _listed(
    title: str, table: DataFrame, first: Column, columns: Sequence[str], options: LabelOptions
) -> Table:
    """Return a table of the first groups in the order `first`, without its empty columns."""
    names = list(dict.fromkeys(names_in(options.group_col)))
    group_id = F.col("group_id")
    ids = [group_id.getField(name) for name in names] if len(names) > 1 else [group_id]
    columns = [name for name in columns if name in table.columns]
    ranked = table.dropna(subset=columns[0]).orderBy(first, F.desc("n_rows"), "group_id")
    id_texts = [id_.cast("string") for id_ in ids]
    rows = ranked.limit(LISTED_GROUPS + 1).select(*id_texts, *columns).collect()
    header = [*names, *(name.removeprefix("n_").replace("_", " ") for name in columns)]
    filled = [i for i in range(len(header)) if not rows or any(row[i] is not None for row in rows)]
    cells = [[shown(row[i]) for i in filled] for row in rows[:LISTED_GROUPS]]
    remark = ""
    if len(rows) > LISTED_GROUPS:
        remark = f"These are the first {LISTED_GROUPS}; per_group has all."
    return Table(title, remark, [[header[i] for i in filled], *cells])


def _naming(what: str, listed: Table, options: LabelOptions) -> str:
    """Return a sentence that names the first group of the table `listed`, with its value.

    `what` is the subject of the sentence, such as "The largest drop".
    """
    width = len(set(names_in(options.group_col)))
    header, first, *_ = listed.cells
    group = " and ".join(
        f"{name} “{clipped(value, 60)}”" for name, value in zip(header[:width], first, strict=False)
    )
    return f"{what}, at {first[width]}, is in the group with {group}."
