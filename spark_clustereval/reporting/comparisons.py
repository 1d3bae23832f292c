"""The section of a report on a comparison: what changed, and whether for the better."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from spark_clustereval.definitions import F1_MARGIN
from spark_clustereval.errors import percent
from spark_clustereval.options import LabelOptions
from spark_clustereval.reporting.changed_clusters import changed_clusters
from spark_clustereval.reporting.groups import add_group_changes
from spark_clustereval.reporting.page import Card, Finding, Section, all_scores, headline_cards
from spark_clustereval.reporting.wording import clipped, counted, fixed, shown
from spark_clustereval.results.comparison import (
    LEAD_BY_NOISE,
    Comparison,
    has_too_few_groups,
    is_tied_by_noise,
    table_sizes,
)
from spark_clustereval.results.scores import Scores, cautions_of

_VERBS = {"better": "is better than", "worse": "is worse than", "tied": "is tied with"}


def of_comparison(comparison: Comparison, show_cols: Sequence[str] | None = None) -> Section:
    scores = comparison.scores
    given = comparison.options
    new, old = (
        f"“{clipped(name or given['cluster_col'], 60)}”"
        for name in (given["cluster_col"], given["baseline_col"])
    )
    if given["has_baseline_table"]:
        old += " of the baseline table"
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
    section.answer += [_verdict(comparison, new, old), Finding(_extent(scores), first)]
    if (share := scores["n_compared"] / scores["n_rows"]) < 1:
        section.answer[-1] = Finding(
            f"{_extent(scores)} That is among the {percent(share)} of the rows that could be "
            "compared.",
            first,
        )
    if (options := LabelOptions(group_col=given["group_col"])).is_grouped:
        add_group_changes(section, scores, comparison._tables.stored("per_group"), options)
        if comparison.verdict is not None:
            section.answer.insert(0, _verdict_by_group(comparison, new, old))
    return section


def _verdict(comparison: Comparison, new: str, old: str) -> str:
    scores = comparison.scores
    if not scores["jaccard_distance"]:
        return (
            f"The new clustering, {new}, groups the compared rows just as {old} does, so it is no "
            "better and no worse."
        )
    if comparison.verdict is None:
        why = (
            "there are no scores with labels. Give label_col, or review a sample of the changed "
            "pairs"
        )
        if "bcubed_f1_change" in scores:
            why = f"BCubed F1 is {scores.note('bcubed_f1_change')}"
        elif "n_classes" in scores:
            why = "metrics leaves out bcubed_f1"
        return f"Whether the new clustering, {new}, is better than {old} is undecided: {why}."
    change = f"BCubed F1 changed by {_signed(scores['bcubed_f1_change'])}"
    if interval := scores.interval("bcubed_f1_change"):
        change += f" (an estimate, from {_signed(interval[0])} to {_signed(interval[1])})"
    if "unlabelled='drop'" in (scores.note("bcubed_f1_change") or ""):
        change += " among the labelled rows alone"
    sides = [side for side in ("precision", "recall") if f"bcubed_{side}_change" in scores]
    details = " and ".join(
        f"{side} by {_signed(scores[f'bcubed_{side}_change'])}" for side in sides
    )
    if details:
        change += f", {details}"
    doubt = f"A change in F1 of up to {shown(scores[F1_MARGIN])} could be chance."
    if is_tied_by_noise(scores):
        doubt = LEAD_BY_NOISE
    return f"The new clustering, {new}, {_VERBS[comparison.verdict]} {old}: {change}. {doubt}"


def _verdict_by_group(comparison: Comparison, new: str, old: str) -> str:
    verb = _VERBS[str(comparison.verdict)]
    if is_tied_by_noise(comparison.scores):
        return f"The new clustering, {new}, {verb} {old}, though F1 differs. {LEAD_BY_NOISE}"
    if has_too_few_groups(comparison):
        return f"The new clustering, {new}, {verb} {old}: they differ in too few groups to tell."
    return f"The new clustering, {new}, {verb} {old}, by the mean BCubed F1 of a group."


def _signed(change: float) -> str:
    if abs(change) >= 0.001:
        return fixed(change, 3, "+")
    return f"+{shown(change)}" if change >= 1e-9 else shown(change)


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
