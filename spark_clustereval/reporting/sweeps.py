"""The section of a report on a sweep: which clustering to take, and how sure that is."""

from __future__ import annotations

import re
from collections.abc import Iterator

from spark_clustereval.definitions import METRICS
from spark_clustereval.reporting.metric_names import metric_name
from spark_clustereval.reporting.page import (
    Card,
    Finding,
    Section,
    Table,
    heading_of,
    table_of_scores,
)
from spark_clustereval.reporting.wording import counted, joined, plain_numbers, shown
from spark_clustereval.results.chance import beats_chance
from spark_clustereval.results.sweep import (
    Sweep,
    is_named,
    notes_of,
    parameter_of,
    shown_metrics,
    sweep_cells,
)
from spark_clustereval.results.sweep_notes import WITH_A_MARGIN
from spark_clustereval.results.sweep_ranking import INDICES, key_text

_NAMED = 3
_MEANINGS = {
    "sse": (
        "The rows' summed squared distance to their centroids. It falls with every further "
        "cluster, so look for the elbow, where it stops falling fast."
    ),
    "silhouette": "How much closer a row is to its own cluster than to the next, from -1 to 1.",
    "calinski_harabasz": "The variance between the clusters over that inside them, allowing for "
    "their number.",
    "davies_bouldin": "How wide each cluster and its most alike neighbour are, beside the gap "
    "between them.",
    "silhouette_chance": "The silhouette that clustering reaches on rows with the same columns "
    "and no groups.",
}


def of_sweep(sweep: Sweep) -> Section:
    from spark_clustereval.reporting.charts.sweep_charts import curves

    table = _scores(sweep)
    title = "Choosing a clustering" if is_named(sweep) else f"Choosing {parameter_of(sweep)}"
    recommendation, *notes = (_for_a_page(note, sweep) for note in sweep.notes)
    answer = [recommendation]
    deciding = _deciding(sweep)
    if evidence := " ".join([*_cost(sweep, deciding), *_sureness(sweep, deciding)]):
        answer.append(Finding(evidence, table.title))
    if any(notes_of(sweep).of_the_labels()):
        # That note follows the recommendation, and belongs on the first screen with it.
        answer.append(Finding(notes.pop(0), table.title))
    tables = [table, _meanings(sweep)]
    return Section(title, _cards(sweep), notes, [curves(sweep)], tables, answer=answer)


def _deciding(sweep: Sweep) -> str:
    return notes_of(sweep).metric or "silhouette"


def _scores(sweep: Sweep) -> Table:
    """Return the table of each clustering's scores, with the recommended row marked."""
    title = f"Scores by {parameter_of(sweep)}"
    table = table_of_scores(title, "", sweep_cells(sweep), _deciding(sweep))
    if sweep.recommended is None:
        return table
    return table._replace(marks={list(sweep.scores).index(sweep.recommended): "recommended"})


def _for_a_page(note: str, sweep: Sweep) -> str:
    """Return a note with its metrics' names in words, and its numbers without exponents.

    A name in quotes is code to type, and stays. So does a clustering's name, whatever it resembles.
    """

    def spoken(match: re.Match[str]) -> str:
        word = match[0]
        is_metric = word in METRICS and word not in sweep.scores
        return metric_name(word) if is_metric else word

    note = re.sub(r"(?<![\w'-])\w+(?![\w'-])", spoken, note)
    return note if is_named(sweep) else plain_numbers(note)


def _cards(sweep: Sweep) -> list[Card]:
    notes = notes_of(sweep)
    choices = {f"Recommended {parameter_of(sweep)}": sweep.recommended}
    if notes.line:
        choices["Elbow"] = sweep.elbow
    cards = [Card(name, "none" if k is None else key_text(k)) for name, k in choices.items()]
    if notes.ranking.has("silhouette"):
        cards.append(_best(sweep, "silhouette"))
        if notes.has_centroids:
            cards.append(_best(sweep, "calinski_harabasz"))
        if notes.ranking.has("bcubed_f1"):
            cards.append(_best(sweep, "bcubed_f1"))
    return cards


def _best(sweep: Sweep, metric: str) -> Card:
    leaders = notes_of(sweep).ranking.leaders(metric)
    remark = f"equal to {counted(len(leaders) - 1, 'other')}" if len(leaders) > 1 else ""
    return Card(f"Best {metric_name(metric)}", key_text(leaders[0]) if leaders else "none", remark)


def _cost(sweep: Sweep, metric: str) -> Iterator[str]:
    """Yield a sentence that sets the recommended clustering's score against the best other one."""
    notes = notes_of(sweep)
    order = notes.ranking.in_order(metric)
    merits = notes.ranking.merits(metric)
    rivals = [k for k in order if k != sweep.recommended]
    if not rivals:
        return
    name = metric_name(metric)
    if any(merits[k] != sweep.scores[k][metric] for k in order):
        name += ", with no credit for noise,"
    rival = notes.called(rivals[0])
    best = merits[rivals[0]]
    if sweep.recommended is None:
        worst = merits[rivals[-1]]
        equals = [notes.called(k) for k in rivals if merits[k] == best]
        if best != worst:
            place = joined(equals) if len(equals) <= _NAMED else f"{len(equals)} of them"
            yield (
                f"Among them the {name} is best for {place}, at {shown(best)}, and the worst is "
                f"{shown(worst)}."
            )
        else:
            place = rival if len(equals) == 1 else f"{len(equals)} of them alike"
            yield f"The {name} is {shown(best)} for {place}."
    elif sweep.recommended in order:
        value = merits[sweep.recommended]
        if value == best:
            yield f"Its {name} is {shown(value)}, and so is that of {rival}."
        else:
            place = "the next best" if order[0] == sweep.recommended else "the best"
            yield f"Its {name} is {shown(value)}, and {place} is {shown(best)}, for {rival}."


def _sureness(sweep: Sweep, metric: str) -> Iterator[str]:
    """Yield a sentence on how sure the recommendation is, if there is a recommendation."""
    k = sweep.recommended
    if k is None:
        return
    notes = notes_of(sweep)
    # Labels and DBCV can vouch for clusters of a shape that the silhouette does not reward.
    wants_round_clusters = METRICS[metric].needs == "features" and metric != "dbcv"
    if wants_round_clusters and beats_chance(sweep.scores[k]) is False:
        yield "The choice means little, since those clusters are no better than chance."
    elif notes.metric is None and notes.line:
        yield _by_votes(sweep)
    elif len(sweep.tied) > 1:
        yield "The choice is unsure: its lead is within the margin, so other rows may undo it."
    elif len(notes.ranking.in_order(metric)) > 1:
        if metric in WITH_A_MARGIN:
            yield "On rows like these its lead is clear. Another seed may still fit otherwise."
        else:
            yield "Other rows or another seed may change the order, as its lead is not tested."


def _by_votes(sweep: Sweep) -> str:
    """Return a sentence on how sure the recommendation is, by how many indices prefer it.

    The indices are the silhouette, Calinski-Harabasz and Davies-Bouldin. One that gives another
    clustering the same value prefers neither.
    """
    k = sweep.recommended
    votes = sum(notes_of(sweep).ranking.leaders(name) == [k] for name in INDICES)
    verb = "prefer" if votes > 1 else "prefers"
    grounds = f"{votes or 'none'} of the {len(INDICES)} indices {verb} it"
    if k == max(sweep.scores):
        return f"The choice is unsure: {grounds}, and it is the last that was tried."
    is_tied = k in sweep.tied and len(sweep.tied) > 1
    if is_tied:
        grounds += ", though its silhouette ties with another"
    return f"The choice is {'fairly sure' if votes > 1 else 'unsure'}: {grounds}."


def _meanings(sweep: Sweep) -> Table:
    cells = [["score", "better", "meaning"]]
    for name in shown_metrics(sweep):
        metric = METRICS[name]
        better = ""
        if metric.larger_is_better is not None:
            better = "higher" if metric.larger_is_better else "lower"
        cells.append([heading_of(name), better, _MEANINGS.get(name, metric.description)])
    return Table("What the scores mean", "", cells)
