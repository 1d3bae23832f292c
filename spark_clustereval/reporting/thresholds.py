"""The section of a report on a threshold curve."""

from __future__ import annotations

import math
from typing import Any

from spark_clustereval.pairs.link_errors import LinkErrors
from spark_clustereval.reporting.link_errors import CAUSES_TITLE, first_to_fix, table_of_causes
from spark_clustereval.reporting.page import (
    Card,
    Copyable,
    Finding,
    Section,
    Table,
    headline_cards,
    table_of_scores,
)
from spark_clustereval.reporting.suspects import add_suspects
from spark_clustereval.reporting.threshold_advice import (
    BY_THRESHOLD,
    no_threshold,
    plain_threshold,
    threshold_to_take,
)
from spark_clustereval.reporting.wording import plain_numbers
from spark_clustereval.results.curve_notes import distinct_thresholds, precision_floors
from spark_clustereval.results.scores import with_half_width
from spark_clustereval.results.threshold_curve import ThresholdCurve, curve_cells


def of_curve(
    curve: ThresholdCurve, clusters: Any = None, errors: LinkErrors | None = None
) -> Section:
    """Return the section on which threshold to take, with the clusters to check first.

    `clusters` is a result of `curve.clusters_at`. By default the clusters are computed here, at the
    curve's `threshold_in_use`. `errors` is the result of their `link_errors`, if the caller has it.
    """
    from spark_clustereval.reporting.charts.threshold_charts import draw_curve

    cards = []
    chosen = curve.threshold_in_use
    if chosen is not None:
        if curve.choice:
            title = "Chosen threshold"
        elif len(curve.scores) > 1:
            title = "Best threshold"
        else:
            title = "Threshold"
        cards = [
            Card(title, Copyable(plain_threshold(curve, chosen))),
            *headline_cards(curve.scores[chosen]),
        ]
    notes = [plain_numbers(note) for note in curve.notes]
    if curve.main_metric is None or chosen is None:
        answer = no_threshold(curve)
    else:
        answer = threshold_to_take(curve, curve.main_metric, chosen)
        # The first note is the choice, which the answer has already.
        notes = notes[1:]
    section = Section("Choosing a threshold", cards, notes, [draw_curve(curve)], answer=answer)
    if precision_floors(curve):
        section.tables.append(_table_of_floors(curve))
    if clusters is not None:
        _look_into(section, curve, clusters, errors)
    elif chosen is not None and curve.clusters_at is not None:
        with curve.clusters_at(chosen) as clusters_there:
            _look_into(section, curve, clusters_there, errors)
    elif chosen is None:
        section.findings.append("To see the clusters to check first, give a single threshold.")
    section.leading_tables = len(section.tables)
    section.tables.append(_table_of_thresholds(curve))
    return section


def _table_of_thresholds(curve: ThresholdCurve) -> Table:
    """Return the scores at each threshold, with the best and the chosen one marked."""
    _, *all_rows = cells = curve_cells(curve, distinct_thresholds(curve, curve.scores))
    remark = ""
    if any(short != threshold for threshold, short in curve.rounded.items()):
        remark = "A pair's score is shown with the fewest digits that link exactly the same pairs."
    for row in all_rows:
        row[0] = plain_numbers(row[0])
    places = {row[0]: place for place, row in enumerate(all_rows)}
    marks = {}
    if curve.main_metric and len(all_rows) > 1 and (best := curve.best()) is not None:
        marks[places[plain_threshold(curve, best)]] = "best"
    if curve.choice and curve.choice.threshold is not None:
        place = places[plain_threshold(curve, curve.choice.threshold)]
        marks[place] = "best and chosen" if place in marks else "chosen"
    return table_of_scores(BY_THRESHOLD, remark, cells, curve.main_metric)._replace(marks=marks)


def _table_of_floors(curve: ThresholdCurve) -> Table:
    """Return the threshold with the best recall at each of a few high precisions."""
    family = str(curve.main_metric).removesuffix("_f1")
    cells = [["precision at least", "threshold", "precision", "recall", "F1"]]
    for floor, threshold in precision_floors(curve).items():
        scores = curve.scores[threshold]
        values = [
            plain_numbers(with_half_width(scores, f"{family}_{name}"))
            for name in ("precision", "recall", "f1")
        ]
        cells.append([str(floor), plain_threshold(curve, threshold), *values])
    remark = (
        "Take one of these if a wrong merge costs more than a missed one. Each has the best recall "
        "at its precision. It was chosen on these records, and may miss that precision on new ones."
    )
    return Table("Thresholds for a high precision", remark, cells)


def _look_into(
    section: Section, curve: ThresholdCurve, clusters: Any, errors: LinkErrors | None
) -> None:
    add_suspects(section, clusters, plain_threshold(curve, clusters.threshold))
    _add_causes(section, curve, clusters, errors)


def _add_causes(
    section: Section, curve: ThresholdCurve, clusters: Any, errors: LinkErrors | None
) -> None:
    """Add to a section a table of the causes of wrong pairs, and advice on what to fix first.

    If `errors` is None, they are counted from `clusters`. That needs labels that are not a sample,
    and without those nothing is added.
    """
    if errors is None:
        pairwise = (scores.get("pairwise_f1", math.nan) for scores in curve.scores.values())
        if curve.options.design or all(map(math.isnan, pairwise)):
            return
        errors = clusters.link_errors()
    advice = first_to_fix(curve, clusters.threshold, errors.by_cause)
    # An answer has at most three paragraphs, and the second is the one on the errors that are left.
    section.answer[1] = Finding(f"{section.answer[1]} {advice}", CAUSES_TITLE)
    examples = clusters.example_errors(list(errors.by)) if any(errors.by_cause.values()) else []
    section.tables.append(table_of_causes(errors, examples, list(clusters.shown_columns)))
