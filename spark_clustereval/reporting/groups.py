"""What a report says of the groups of `group_col`: how their scores spread, and the costliest."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from pyspark.sql import DataFrame, Row
from pyspark.sql import functions as F

from spark_clustereval.definitions import GROUP_MEAN, METRICS, SILHOUETTES
from spark_clustereval.errors import percent
from spark_clustereval.options import LabelOptions
from spark_clustereval.reporting.findings import of_noise
from spark_clustereval.reporting.group_records import GroupRecords
from spark_clustereval.reporting.group_spread import (
    Spread,
    first_groups,
    group_cells,
    group_phrase,
    score_text,
)
from spark_clustereval.reporting.page import (
    Finding,
    Section,
    Table,
    all_scores,
    heading_of,
    headline_cards,
)
from spark_clustereval.reporting.wording import counted, share_text, shown
from spark_clustereval.results.comparison import ROUNDING
from spark_clustereval.results.scores import Scores, cautions_of

_COSTLIEST = 20
_LOWEST = 10
# The metrics that lead, each with the columns that are shown beside it.
_LEADING = {
    "bcubed_f1": ("bcubed_precision", "bcubed_recall", "n_rows", "n_clusters", "n_classes"),
    "silhouette": ("silhouette_ci_low", "silhouette_ci_high", "n_rows", "n_clusters"),
}
_NAMES = {
    "bcubed_f1": "BCubed F1",
    "bcubed_precision": "precision",
    "bcubed_recall": "recall",
    "silhouette_ci_low": "95% from",
    "silhouette_ci_high": "95% to",
}
_LOSSES = {
    "bcubed_f1": "lost precision and recall",
    "silhouette": "shortfall from a silhouette of 1",
}
# The opening counts the groups below these scores.
_BOUNDS = {"bcubed_f1": (0.9, 0.5), "silhouette": (0.25, 0.0)}


def of_groups(
    scores: Scores, table: DataFrame, options: LabelOptions, records: GroupRecords
) -> Section:
    """Return the section on a clustering with groups. `table` is `Groups.with_costs`."""
    section = Section(f"Clusters in “{options.cluster_col}”, by group", headline_cards(scores))
    section.findings += cautions_of(scores)
    if options.unclustered is None and scores["n_unclustered"]:
        section.findings.append(of_noise(scores))
    known = [name for name in METRICS if math.isfinite(scores.get(name + GROUP_MEAN, math.nan))]
    for metric in [name for name in _LEADING if name in known] or known[:1]:
        _add_metric(section, metric, scores, table, options, records)
    if not section.answer:
        section.answer.append("No score is defined for any group. The notes below say why.")
    elif not records.names_the_rows and any(table.has_rows for table in section.tables):
        section.findings.append(records.how_to_name_the_rows)
    section.tables.append(all_scores(scores))
    return section


def _add_metric(
    section: Section,
    metric: str,
    scores: Scores,
    table: DataFrame,
    options: LabelOptions,
    records: GroupRecords,
) -> None:
    """Add a metric's histogram, its costliest and its lowest groups, and sentences on them."""
    name = _name(metric)
    value = F.col(metric)
    has_costs = metric in _LOSSES
    loss = F.col(f"{metric}_loss") if has_costs else F.lit(0)
    spread = Spread(table, metric, scores[metric + GROUP_MEAN], 1 if has_costs else None, loss)
    # A metric without a direction, such as the largest cluster's size, is listed from the top.
    end = "lowest" if METRICS[metric].larger_is_better else "highest"
    imperfect = value < 1 - ROUNDING if has_costs else value.isNotNull()
    lists = {end: (table.where(imperfect), -value if end == "lowest" else value, _LOWEST)}
    if has_costs:
        is_costly = F.coalesce(imperfect, F.lit(True)) & (loss > 0)
        lists["costliest"] = (table.where(is_costly), loss, _COSTLIEST)
    listed = first_groups(lists)
    opened = records.of(metric, [row.key for rows in listed.values() for row in rows])

    def table_of(title: str, remark: str, rows: Sequence[Row], total: int | None) -> Table:
        columns: dict[str, list[Any]] = {}
        if has_costs:
            shares = [share_text(row[f"{metric}_loss"] / spread.cost) for row in rows]
            columns["share of the loss"] = shares
        for column in (metric, *_LEADING.get(metric, ["n_rows"])):
            if column in table.columns:
                columns[_name(column)] = [row[column] for row in rows]
        cells = group_cells(rows, columns, options)
        return Table(title, remark, cells, records=[opened[row.key] for row in rows], total=total)

    figures = spread.figures(f"{name[0].upper()}{name[1:]} by group", name, "perfect")
    evidence = figures[0].texts[0].get_text() if figures else None
    sentences = [Finding(opening(metric, scores, spread), evidence)]
    n_imperfect = spread.count - spread.n_usual
    if costliest := listed.get("costliest"):
        title = f"Costliest groups by {name}"
        remark = (
            f"The loss is the {_LOSSES[metric]}, added up over all items. So a large group with a "
            "fair score can cost more than a small one with a poor score. per_group has all groups."
        )
        # A group without a silhouette has a loss too, so `n_imperfect` may be too few.
        total = n_imperfect if spread.count == scores["n_groups"] else None
        section.tables.append(table_of(title, remark, costliest, total))
        sentences.append(Finding(_costs(metric, costliest, spread.cost, options), title))
    if listed[end]:
        title = f"Groups with the {end} {name}"
        section.tables.append(table_of(title, "", listed[end], n_imperfect))
        first = listed[end][0]
        is_tied = len(listed[end]) > 1 and listed[end][1].rank_by == first.rank_by
        sentence = (
            f"The {end} {name}, {score_text(first[metric])}, is in {group_phrase(first, options)} "
            f"({counted(first.n_rows, 'row')}){', among others' if is_tied else ''}."
        )
        sentences.append(Finding(sentence, title))
    section.figures += figures
    # Only the first metric is on the first screen.
    if section.answer:
        section.findings += sentences
    else:
        section.answer += sentences
        section.leading_tables = len(section.tables)
    if lacking := scores["n_groups"] - spread.count:
        why = ", which takes at least two clusters" if metric == "silhouette" else ""
        share = percent(lacking / scores["n_groups"])
        section.findings.append(
            f"There is no {name} for {counted(lacking, 'group')} ({share}){why}."
        )


def opening(metric: str, scores: Scores, spread: Spread) -> str:
    """Return the sentences on how a metric is spread. They hold counts, which ties cannot spoil."""
    name = _name(metric)
    mean = score_text(scores[metric + GROUP_MEAN])
    is_lacking = spread.count < scores["n_groups"]
    groups = counted(spread.count, "group") + (" with a value" if is_lacking else "")
    if metric == "bcubed_f1":
        verb = "is" if spread.n_usual < 2 else "are"
        perfect = f"{spread.n_usual:,}" if spread.n_usual else "none"
        first = f"Of {groups}, {perfect} {verb} perfect."
    elif score_text(spread.low) == score_text(spread.high):
        first = f"In {groups}, the {name} is {score_text(spread.low)}."
    else:
        first = (
            f"Over {groups}, the {name} runs from {score_text(spread.low)} to "
            f"{score_text(spread.high)}."
        )
    second = f"The mean {name} of a group is {mean}"
    if is_lacking and metric in SILHOUETTES:
        second += ", where a group of one cluster or of only singletons counts as 0"
    sentences = [first, f"{second}."]
    below = [(spread.below(bound), f"{bound:g}") for bound in _BOUNDS.get(metric, ())]
    parts = [f"below {bound} in {counted(count, 'group')}" for count, bound in below if count]
    if parts:
        sentences.append(f"The score is {', and '.join(parts)}.")
    return " ".join(sentences)


def _costs(metric: str, rows: Sequence[Row], total: float, options: LabelOptions) -> str:
    """Return the sentences on the costliest group, and on the share of the first few."""
    shares = [row[f"{metric}_loss"] / total for row in rows]
    first = rows[0]
    score = "no value" if first[metric] is None else f"{_name(metric)} {shown(first[metric])}"
    is_tied = len(rows) > 1 and rows[1].rank_by == first.rank_by
    subject = "Among the costliest" if is_tied else "The costliest"
    sentence = (
        f"{subject} is {group_phrase(first, options)} "
        f"({counted(first.n_rows, 'row')}, {score}), with {share_text(shares[0])} of the "
        f"{_LOSSES[metric]}."
    )
    if len(rows) > 5:
        sentence += f" The five costliest hold {share_text(sum(shares[:5]))}."
    return sentence


def _name(column: str) -> str:
    return _NAMES.get(column) or heading_of(column)
