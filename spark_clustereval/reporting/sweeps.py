"""The section of a report on a sweep: which clustering to take, and how sure that is."""

from __future__ import annotations

import math
from collections.abc import Iterator

from spark_clustereval.registry import METRICS
from spark_clustereval.reporting.page import Card, Finding, Section, Table, table_of_scores
from spark_clustereval.reporting.wording import plain_numbers, shown
from spark_clustereval.results.chance import beats_chance
from spark_clustereval.results.sweep import (
    INDICES,
    Sweep,
    is_named,
    key_text,
    parameter_of,
    shown_metrics,
    sweep_cells,
)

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
    "silhouette_chance": "The silhouette that k-means reaches on rows without any groups.",
}


def of_sweep(sweep: Sweep) -> Section:
    from spark_clustereval.reporting.charts.sweep_charts import curves

    parameter, first = parameter_of(sweep), next(iter(sweep.scores.values()))
    ks = {f"Recommended {parameter}": sweep.recommended}
    if "sse" in first:
        ks |= {} if is_named(sweep) else {"Elbow": sweep.elbow}
        ks |= {"Best silhouette": sweep.best("silhouette")}
        ks |= {"Best Calinski-Harabasz": sweep.best("calinski_harabasz")}
    cards = [Card(name, "none" if k is None else key_text(k)) for name, k in ks.items()]
    deciding = sweep._metric or "silhouette"
    table = table_of_scores(f"Scores by {parameter}", "", sweep_cells(sweep), deciding)
    title = "Choosing a clustering" if is_named(sweep) else f"Choosing {parameter}"
    recommendation, *notes = map(plain_numbers, sweep.notes) if not is_named(sweep) else sweep.notes
    answer = [
        recommendation,
        *(Finding(each, table.title) for each in _cost(sweep, deciding)),
        *_sureness(sweep, deciding),
    ]
    return Section(title, cards, notes, [curves(sweep)], [table, _meanings(sweep)], answer=answer)


def _rivals(sweep: Sweep, metric: str) -> list[tuple[float, object]]:
    """Return the other clusterings with the value by which they are ranked, the best first."""
    values = sweep._merits(metric).items()
    others = [(value, k) for k, value in values if k != sweep.recommended and math.isfinite(value)]
    return sorted(others, key=lambda each: each[0], reverse=bool(METRICS[metric].larger_is_better))


def _cost(sweep: Sweep, metric: str) -> Iterator[str]:
    own = sweep._merits(metric).get(sweep.recommended, math.nan)
    if sweep.recommended is None and (rivals := _rivals(sweep, metric)):
        (best, k), (worst, _) = rivals[0], rivals[-1]
        yield (
            f"Among them the {metric.replace('_', ' ')} is best for {sweep._called(k)}, at "
            f"{shown(best)}, and the worst is {shown(worst)}."
        )
    if math.isfinite(own) and (rivals := _rivals(sweep, metric)):
        value, rival = rivals[0]
        is_best = sweep.best(metric) == sweep.recommended
        yield (
            f"Its {metric.replace('_', ' ')} is {shown(own)}, and "
            f"{'the next' if is_best else 'the'} best is {shown(value)}, for "
            f"{sweep._called(rival)}."
        )


def _sureness(sweep: Sweep, metric: str) -> Iterator[str]:
    if (k := sweep.recommended) is None:
        return
    if beats_chance(sweep.scores[k]) is False:
        yield "The choice means little, since those clusters are no better than chance."
    elif sweep._metric is None:
        votes = sum(sweep.best(name) == k for name in INDICES)
        word = "sure" if votes == len(INDICES) else "fairly sure" if votes > 1 else "unsure"
        ks = sorted(sweep.scores)
        edge = not is_named(sweep) and k == ks[-1]
        yield (
            f"The choice is {'unsure' if edge else word}: {votes or 'none'} of the {len(INDICES)} "
            f"indices prefer{'s' * (votes < 2)} it{', and it is the last that was tried' * edge}."
        )
    elif rivals := _rivals(sweep, metric):
        (value, rival), own = rivals[0], sweep._merits(metric)[k]
        intervals = (sweep.scores[each].interval(metric) or (0, 0) for each in (k, rival))
        error, lead = sum((high - low) / 2 for low, high in intervals), abs(own - value)
        if lead <= error:
            yield (
                "The choice is unsure: its lead is "
                f"{'within the sampling error' if lead else 'none'}."
            )
        else:
            size = "narrow, under 2% of the score" if lead < 0.02 * abs(own) else "clear"
            yield f"On these rows its lead is {size}. Another seed or other rows may change that."


def _meanings(sweep: Sweep) -> Table:
    cells = [["score", "better", "meaning"]]
    for name in shown_metrics(sweep):
        direction = METRICS[name].larger_is_better
        better = "" if direction is None else "higher" if direction else "lower"
        cells.append(
            [
                name.removeprefix("n_").replace("_", " "),
                better,
                _MEANINGS.get(name, METRICS[name].description),
            ]
        )
    return Table("What the scores mean", "", cells)
