"""The section of a report on a comparison: what changed, and whether for the better."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator

from spark_clustereval.definitions import F1_MARGIN
from spark_clustereval.descriptions.given_names import given_names, require_named_cluster
from spark_clustereval.errors import option_text, percent
from spark_clustereval.inputs.groups import refuse_groups
from spark_clustereval.options import LabelOptions, TableOptions
from spark_clustereval.reporting.changed_clusters import changed_clusters
from spark_clustereval.reporting.groups import add_group_changes
from spark_clustereval.reporting.page import (
    Card,
    Finding,
    Section,
    Table,
    all_scores,
    heading_of,
    headline_cards,
)
from spark_clustereval.reporting.wording import clipped, counted, fixed, shown
from spark_clustereval.results.comparison import (
    LEAD_BY_NOISE,
    Comparison,
    has_too_few_groups,
    is_tied_by_noise,
    slices_of,
    table_sizes,
    tables_of,
)
from spark_clustereval.results.scores import Scores, cautions_of
from spark_clustereval.results.slices import Slices

_LISTED_SLICES = 30
_VERBS = {"better": "is better than", "worse": "is worse than", "tied": "is tied with"}


def of_comparison(comparison: Comparison, asked: TableOptions) -> Section:
    scores = comparison.scores
    options = comparison.options
    new = f"“{clipped(options.cluster_col, 60)}”"
    old = f"“{clipped(options.baseline_col or options.cluster_col, 60)}”"
    if options.has_baseline_table:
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
    tables = changed_clusters(comparison, asked.show_cols, _names(comparison, asked))
    section = Section(
        f"What changed from {old} to {new}", cards, tables=[*tables, all_scores(scores)]
    )
    section.findings += [*cautions_of(scores), *_details(scores)]
    first_listed = next((table.title for table in tables if table.has_rows), None)
    extent = _extent(scores)
    share = scores["n_compared"] / scores["n_rows"]
    if share < 1:
        extent += f" That is among the {percent(share)} of the rows that could be compared."
    section.answer += [_verdict(comparison, new, old), Finding(extent, first_listed)]
    grouping = LabelOptions(group_col=options.group_col)
    if grouping.is_grouped:
        add_group_changes(section, scores, tables_of(comparison).stored("per_group"), grouping)
        if comparison.verdict is not None:
            section.answer.insert(0, _verdict_by_group(comparison, new, old))
    if slices := slices_of(comparison):
        _add_slices(section, slices)
    return section


def _names(comparison: Comparison, asked: TableOptions) -> dict[str, str]:
    """Return the names that the caller gave the new clusters."""
    if asked.names is None:
        return {}
    refuse_groups(LabelOptions(group_col=comparison.options.group_col), option_text("names"))
    df, (new, _), _ = tables_of(comparison).compared_rows()
    given = given_names(df.sparkSession, asked.names, new.type)
    require_named_cluster(df.select(new.column.alias("cluster")), given)
    return given


def _add_slices(section: Section, slices: Slices) -> None:
    """Add to a section a table of the slices, and a sentence on the range of their changes.

    A slice is the rows with one value of `slice_col`. No slice is called better or worse.
    """
    column = f"“{clipped(slices.column, 60)}”"
    header, *rows = slices.cells(_LISTED_SLICES, shown)
    cells = [[heading_of(name) for name in header], *rows]
    table = Table(f"The slices by {column}", slices.remark(_LISTED_SLICES), cells)
    section.tables.insert(0, table)
    name = slices.ranked_by
    valued = [part for part in slices.parts if not math.isnan(part.scores.get(name, math.nan))]
    if len(valued) < 2:
        return
    valued.sort(key=lambda part: part.scores[name])
    what = "the Jaccard distance"
    spell: Callable[[float], str] = shown
    if name == "bcubed_f1_change":
        what = "the change in BCubed F1"
        spell = _signed
    low, high = (
        f"{spell(part.scores[name])} for “{part.shown_name}”" for part in (valued[0], valued[-1])
    )
    sentence = f"Over {len(valued):,} slices by {column}, {what} runs from {low} to {high}."
    if len(valued) < len(slices.parts):
        sentence += (
            f" It has no value for {counted(len(slices.parts) - len(valued), 'other slice')}."
        )
    section.answer.append(Finding(sentence, table.title))


def _verdict(comparison: Comparison, new: str, old: str) -> str:
    """Return the sentences on whether the clustering named `new` is better than `old`."""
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
    interval = scores.interval("bcubed_f1_change")
    if interval:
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
    """Spell a change with its sign, unless it is so small that it is shown as 0."""
    if abs(change) >= 0.001:
        return fixed(change, 3, "+")
    return f"+{shown(change)}" if change >= 1e-9 else shown(change)


def _extent(scores: Scores) -> str:
    """Return the sentence that counts the clusters that stayed, split and merged."""
    sizes = table_sizes(scores)
    return (
        f"Of {counted(scores['n_baseline_clusters'], 'baseline cluster')}, "
        f"{scores['n_unchanged']:,.0f} stayed the same and {sizes['splits']:,} split, and "
        f"{counted(sizes['merges'], 'new cluster')} merged rows that were apart."
    )


def _details(scores: Scores) -> Iterator[str]:
    """Yield sentences on the kinds of change, on the noise, and on the added rows."""
    counts = {
        name.removeprefix("n_"): f"{value:,.0f}"
        for name, value in scores.items()
        if name.startswith("n_")
    }
    yield (
        f"Of the baseline's clusters, {counts['split_only']} only split, {counts['merged_only']} "
        f"only merged, and {counts['split_and_merged']} did both. The average row lost "
        f"{percent(scores['split_rate'])} of its old cluster, and {percent(scores['merge_rate'])} "
        "of its new one is new to it."
    )
    if scores["n_unclustered"]:
        yield (
            f"In the new run, {counts['unclustered']} rows have no cluster, which is "
            f"{percent(scores['noise_share'])} of its rows."
        )
    if scores["n_added"]:
        yield (
            f"Of {counts['added']} added rows, {counts['added_to_old_clusters']} joined clusters "
            f"that hold rows of the baseline, and {counts['added_to_new_clusters']} are in wholly "
            "new clusters."
        )
