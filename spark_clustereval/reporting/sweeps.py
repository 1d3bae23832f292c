"""The section of a report on a sweep: which clustering to take, and how sure that is."""

from __future__ import annotations

from collections.abc import Iterator

from spark_clustereval.definitions import METRICS
from spark_clustereval.reporting.page import (
    Card,
    Finding,
    Section,
    Table,
    heading_of,
    table_of_scores,
)
from spark_clustereval.reporting.wording import plain_numbers, shown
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

    deciding = notes_of(sweep).metric or "silhouette"
    parameter = parameter_of(sweep)
    table = table_of_scores(f"Scores by {parameter}", "", sweep_cells(sweep), deciding)
    title = "Choosing a clustering" if is_named(sweep) else f"Choosing {parameter}"
    # A clustering's name may look like a number with an exponent, and must stay as it is.
    sentences = sweep.notes if is_named(sweep) else map(plain_numbers, sweep.notes)
    recommendation, *notes = sentences
    answer = [
        recommendation,
        *(Finding(sentence, table.title) for sentence in _cost(sweep, deciding)),
        *_sureness(sweep, deciding),
    ]
    if any(notes_of(sweep).of_the_labels()):
        # That note follows the recommendation, and belongs on the first screen with it.
        answer.append(Finding(notes.pop(0), table.title))
    tables = [table, _meanings(sweep)]
    return Section(title, _cards(sweep), notes, [curves(sweep)], tables, answer=answer)


def _cards(sweep: Sweep) -> list[Card]:
    notes = notes_of(sweep)
    choices = {f"Recommended {parameter_of(sweep)}": sweep.recommended}
    if notes.line:
        choices["Elbow"] = sweep.elbow
    if notes.ranking.has("silhouette"):
        choices["Best silhouette"] = sweep.best("silhouette")
        if notes.has_centroids:
            choices["Best Calinski-Harabasz"] = sweep.best("calinski_harabasz")
        if notes.ranking.has("bcubed_f1"):
            choices["Best BCubed F1"] = sweep.best("bcubed_f1")
    return [Card(name, "none" if k is None else key_text(k)) for name, k in choices.items()]


def _cost(sweep: Sweep, metric: str) -> Iterator[str]:
    """Yield a sentence that sets the recommended clustering's score against the best other one."""
    notes = notes_of(sweep)
    order = notes.ranking.in_order(metric)
    merits = notes.ranking.merits(metric)
    rivals = [k for k in order if k != sweep.recommended]
    if not rivals:
        return
    name = metric.replace("_", " ")
    rival = notes.called(rivals[0])
    if sweep.recommended is None:
        yield (
            f"Among them the {name} is best for {rival}, at {shown(merits[rivals[0]])}, and the "
            f"worst is {shown(merits[rivals[-1]])}."
        )
    elif sweep.recommended in order:
        place = "the next best" if order[0] == sweep.recommended else "the best"
        yield (
            f"Its {name} is {shown(merits[sweep.recommended])}, and {place} is "
            f"{shown(merits[rivals[0]])}, for {rival}."
        )


def _sureness(sweep: Sweep, metric: str) -> Iterator[str]:
    """Yield a sentence on how sure the recommendation is, if there is a recommendation."""
    k = sweep.recommended
    if k is None:
        return
    notes = notes_of(sweep)
    if beats_chance(sweep.scores[k]) is False:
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

    The indices are the silhouette, Calinski-Harabasz and Davies-Bouldin.
    """
    k = sweep.recommended
    votes = sum(sweep.best(name) == k for name in INDICES)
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
