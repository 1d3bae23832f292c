"""The section of a report on a comparison: what changed, and whether for the better."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from spark_clustereval.errors import percent
from spark_clustereval.options import LabelOptions
from spark_clustereval.reporting.changed_clusters import changed_clusters
from spark_clustereval.reporting.groups import add_group_changes
from spark_clustereval.reporting.page import Card, Finding, Section, all_scores, headline_cards
from spark_clustereval.reporting.wording import clipped, counted, fixed, shown
from spark_clustereval.results.comparison import Comparison, table_sizes
from spark_clustereval.results.scores import Scores, cautions_of


def of_comparison(comparison: Comparison, show_cols: Sequence[str] | None = None) -> Section:
    scores, given = comparison.scores, comparison.options
    new, old = (
        f"“{clipped(name or given['cluster_col'], 60)}”"
        for name in (given["cluster_col"], given["baseline_col"])
    )
    old += " of the baseline table" * given["has_baseline_table"]
    cards = [card for card in headline_cards(scores) if card.name not in ("Rows", "Clusters")]
    cards += [
        Card("Rows compared", shown(scores["n_compared"]), f"of {shown(scores['n_rows'])}"),
        Card(
            "Clusters",
            shown(scores["n_clusters"]),
            f"of the rows compared, {shown(scores['n_baseline_clusters'])} before",
        ),
    ]
    tables = changed_clusters(comparison, show_cols)
    section = Section(
        f"What changed from {old} to {new}", cards, tables=[*tables, all_scores(scores)]
    )
    section.findings += [*cautions_of(scores), *_details(scores)]
    first = next((table.title for table in tables if table.cells[1:]), None)
    section.answer += [_verdict(scores, new, old), Finding(_extent(scores), first)]
    if (share := scores["n_compared"] / scores["n_rows"]) < 1:
        section.answer[-1] = Finding(
            f"{_extent(scores)} That is among the {percent(share)} of the rows that could be "
            "compared.",
            first,
        )
    if (options := LabelOptions(group_col=given["group_col"])).is_grouped:
        add_group_changes(section, scores, comparison._tables.stored("per_group"), options)
    return section


def _verdict(scores: Scores, new: str, old: str) -> str:
    change, subject = scores.get("bcubed_f1_change", math.nan), f"The new clustering, {new},"
    if not scores["jaccard_distance"]:
        return (
            f"{subject} groups the compared rows just as {old} does, so it is no better and no "
            "worse."
        )
    if math.isnan(change):
        why = (
            f"BCubed F1 is {scores.note('bcubed_f1_change')}"
            if "bcubed_f1_change" in scores
            else ""
        )
        why = why or (
            "there are no scores with labels. Give label_col, or review a sample of the "
            "changed pairs"
        )
        return f"Whether the new clustering, {new}, is better than {old} is undecided: {why}."
    interval = scores.interval("bcubed_f1_change")
    low, high = interval or (round(change, 12),) * 2
    verdict = "is better than" if low > 0 else "is worse than" if high < 0 else "scores the same as"
    if interval and low <= 0 <= high:
        verdict = "may be better or worse than"
    among = " among the labelled rows alone" * (
        "unlabelled='drop'" in (scores.note("bcubed_f1_change") or "")
    )
    bounds = f" (an estimate, from {_signed(low)} to {_signed(high)})" if interval else ""
    precision, recall = (
        _signed(scores[f"bcubed_{name}_change"]) for name in ("precision", "recall")
    )
    undecided = ", so it is undecided" * verdict.startswith("may")
    return (
        f"{subject} {verdict} {old}{undecided}: BCubed F1 changed by "
        f"{_signed(change)}{bounds}{among}, precision by {precision} and recall by {recall}."
    )


def _signed(change: float) -> str:
    return fixed(change, 3, "+") if abs(change) >= 0.001 else "+" * (change >= 1e-9) + shown(change)


def _extent(scores: Scores) -> str:
    sizes = table_sizes(scores)
    return (
        f"Of {counted(scores['n_baseline_clusters'], 'baseline cluster')}, "
        f"{scores['n_unchanged']:,.0f} stayed the same and {sizes['splits']:,} split, and "
        f"{counted(sizes['merges'], 'new cluster')} merged rows that were apart."
    )


def _details(scores: Scores) -> Iterator[str]:
    n = {name[2:]: f"{value:,.0f}" for name, value in scores.items() if name.startswith("n_")}
    yield (
        f"Of the baseline's clusters, {n['split_only']} only split, {n['merged_only']} only "
        f"merged, and {n['split_and_merged']} did both. The average row lost "
        f"{percent(scores['split_rate'])} of its old cluster, and {percent(scores['merge_rate'])} "
        "of its new one is new to it."
    )
    if scores["n_unclustered"]:
        yield (
            f"In the new run, {n['unclustered']} rows have no cluster, which is "
            f"{percent(scores['noise_share'])} of its rows."
        )
    if scores["n_added"]:
        yield (
            f"Of {n['added']} added rows, {n['added_to_old_clusters']} joined clusters that hold "
            f"rows of the baseline, and {n['added_to_new_clusters']} are in wholly new clusters."
        )
