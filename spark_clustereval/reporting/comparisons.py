"""The section of a report on a comparison: what changed, and whether for the better."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator

from spark_clustereval.definitions import F1_MARGIN, GROUP_MEAN
from spark_clustereval.descriptions.given_names import given_names, require_named_cluster
from spark_clustereval.errors import option_text, percent
from spark_clustereval.inputs.groups import refuse_groups
from spark_clustereval.options import LabelOptions, TableOptions
from spark_clustereval.reporting.changed_clusters import (
    ChangedClusters,
    Verdicts,
    change_tables,
    tally_text,
)
from spark_clustereval.reporting.changed_groups import ChangedGroups
from spark_clustereval.reporting.group_spread import score_text, signed
from spark_clustereval.reporting.page import (
    Card,
    Finding,
    Section,
    Table,
    all_scores,
    heading_of,
    headline_cards,
)
from spark_clustereval.reporting.wording import clipped, counted, joined, shown
from spark_clustereval.results.comparison import (
    LEAD_BY_NOISE,
    Comparison,
    has_too_few_groups,
    is_tied_by_noise,
    judged_change,
    slices_of,
    table_sizes,
)
from spark_clustereval.results.scores import Score, Scores, cautions_of
from spark_clustereval.results.slices import Slices

_LISTED_SLICES = 30
_VERBS = {"better": "is better than", "worse": "is worse than", "tied": "is tied with"}
_SIDE_BY_SIDE = "Both clusterings' scores"
_MAIN = {
    "bcubed_f1_group_mean": "Mean F1 of a group",
    "bcubed_f1": "BCubed F1",
    "bcubed_precision": "BCubed precision",
    "bcubed_recall": "BCubed recall",
    "pairwise_precision": "Pairwise precision",
    "pairwise_recall": "Pairwise recall",
    "adjusted_rand": "Adjusted Rand index",
}
# The baseline's and the new run's score, by the metric's name.
Sides = dict[str, tuple[Score, Score]]
Spelling = Callable[[float], str]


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
    sides = _scores_of_runs(comparison)
    groups = None
    if LabelOptions(group_col=options.group_col).is_grouped:
        groups = ChangedGroups(scores, change_tables(comparison))
    changes = ChangedClusters(
        comparison, asked.show_cols, _names(comparison, asked), groups.directions if groups else {}
    )
    section = Section(f"What changed from {old} to {new}", cards, tables=changes.tables)
    first_listed = next((table.title for table in changes.tables if table.has_rows), None)
    section.answer.append(Finding(_verdict(comparison, sides, new, old), _SIDE_BY_SIDE))
    section.answer.append(Finding(_extent(scores, changes.verdicts), first_listed))
    section.findings += [*cautions_of(scores), *changes.remarks, *_details(scores)]
    if groups:
        groups.add_to(section, changes.records_of_groups)
    if slices := slices_of(comparison):
        _add_slices(section, slices)
    if sides:
        section.tables.insert(0, _side_by_side(scores, sides))
    section.tables.append(all_scores(scores))
    return section


def _scores_of_runs(comparison: Comparison) -> Sides:
    """Return the baseline's and the new run's value of each main score that has a change."""
    scores = comparison.scores
    names = [name for name in _MAIN if math.isfinite(scores.get(f"{name}_change", math.nan))]
    if not names:
        return {}
    metrics = {name.removesuffix(GROUP_MEAN) for name in names}
    before, after = change_tables(comparison).scores_of_runs(metrics)
    return {name: (before[name], after[name]) for name in names}


def _side_by_side(scores: Scores, sides: Sides) -> Table:
    def spelt(value: float, interval: tuple[float, float] | None, spell: Spelling) -> str:
        bounds = f" ({' to '.join(map(spell, interval))})" if interval else ""
        return spell(value) + bounds

    cells = [["score", "baseline", "new", "change"]]
    for name, both in sides.items():
        change = f"{name}_change"
        values = [spelt(side.value, side.interval, score_text) for side in both]
        cells.append([_MAIN[name], *values, spelt(scores[change], scores.interval(change), signed)])
    remark = "Both are scored on the compared rows."
    if any(scores.interval(f"{name}_change") for name in sides):
        remark += " A range in brackets is a 95% interval."
    return Table(_SIDE_BY_SIDE, remark, cells)


def _names(comparison: Comparison, asked: TableOptions) -> dict[str, str]:
    """Return the names that the caller gave the new clusters."""
    if asked.names is None:
        return {}
    refuse_groups(LabelOptions(group_col=comparison.options.group_col), option_text("names"))
    tables = change_tables(comparison)
    df = tables.rows
    new, _ = tables.runs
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
    spell: Spelling = shown
    if name == "bcubed_f1_change":
        what = "the change in BCubed F1"
        spell = signed
    low, high = (
        f"{spell(part.scores[name])} for “{part.shown_name}”" for part in (valued[0], valued[-1])
    )
    sentence = f"Over {len(valued):,} slices by {column}, {what} runs from {low} to {high}."
    if len(valued) < len(slices.parts):
        sentence += (
            f" It has no value for {counted(len(slices.parts) - len(valued), 'other slice')}."
        )
    # With groups, the first screen is full.
    place = section.answer if len(section.answer) < 3 else section.findings
    place.append(Finding(sentence, table.title))


def _verdict(comparison: Comparison, sides: Sides, new: str, old: str) -> str:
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
    winners = {"better": f"{new} wins", "worse": f"{old} wins", "tied": "neither wins"}
    if old.startswith(new):
        # Both tables call their column alike, so its name alone would not tell the winner.
        winners |= {"better": "the new one wins", "worse": "the baseline wins"}
    verdict = comparison.verdict
    opening = f"The new clustering, {new}, {_VERBS[verdict]} {old}, so {winners[verdict]}."
    return " ".join(filter(None, [opening, _movement(scores, sides), _doubt(comparison)]))


def _movement(scores: Scores, sides: Sides) -> str:
    """Return the sentence that gives both runs' F1, precision and recall."""

    def went(name: str) -> str:
        before, after = (score_text(side.value) for side in sides[name])
        return f"stayed at {after}" if before == after else f"went from {before} to {after}"

    name = judged_change(scores).removesuffix("_change")
    subject = "BCubed F1" if name == "bcubed_f1" else "A group's mean F1"
    over = "" if name == "bcubed_f1" else "pooled "
    if scores.interval("bcubed_f1_change"):
        subject = "The estimated BCubed F1"
    elif "unlabelled='drop'" in (scores.note("bcubed_f1_change") or ""):
        subject = f"Among the labelled rows alone, {subject.replace('A group', 'a group')}"
    parts = [f"{subject} {went(name)}"]
    for side in ("precision", "recall"):
        if f"bcubed_{side}" in sides:
            parts.append(f"{over}{side} {went(f'bcubed_{side}')}")
    return f"{joined(parts)}."


def _doubt(comparison: Comparison) -> str:
    """Return the sentence that says how much of the change in F1 could be chance."""
    if is_tied_by_noise(comparison.scores):
        return LEAD_BY_NOISE
    if has_too_few_groups(comparison):
        return "F1 cannot decide, as they differ in too few groups to tell."
    return f"A change in F1 of up to {shown(comparison.scores[F1_MARGIN])} could be chance."


def _extent(scores: Scores, verdicts: Verdicts) -> str:
    """Return the sentences that count the splits and merges, and the right and the wrong ones."""
    sizes = table_sizes(scores)
    splits, merges = (tally_text(verdicts.get(kind, {})) for kind in ("splits", "merges"))
    sentence = (
        f"Of {counted(scores['n_baseline_clusters'], 'baseline cluster')}, "
        f"{scores['n_unchanged']:,.0f} stayed the same and {sizes['splits']:,} split{splits}, and "
        f"{counted(sizes['merges'], 'new cluster')} merged rows that were apart{merges}."
    )
    share = scores["n_compared"] / scores["n_rows"]
    if share < 1:
        sentence += f" That is among the {percent(share)} of the rows that could be compared."
    return sentence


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
            f"The new run gives no cluster to {counted(scores['n_unclustered'], 'row')}, which is "
            f"{percent(scores['noise_share'])} of its rows."
        )
    if scores["n_added"]:
        yield (
            f"Of {counted(scores['n_added'], 'added row')}, {counts['added_to_old_clusters']} "
            "joined clusters that hold rows of the baseline, and "
            f"{counts['added_to_new_clusters']} went to wholly new clusters."
        )
