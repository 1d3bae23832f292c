"""The cards of a report on drift: one for each new topic, and one for each cluster."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from spark_clustereval.errors import percent
from spark_clustereval.inputs.examples import rounded_row
from spark_clustereval.reporting.drift_sentences import id_of, share_text, shares_text, subject_of
from spark_clustereval.reporting.example_tables import cells_of_row
from spark_clustereval.reporting.page import ClusterCard, Table
from spark_clustereval.reporting.wording import clipped, plain_id, shown
from spark_clustereval.results.drift import DriftDetails, NewTopic, Texts

_HOSTS = 3


def card_of_topic(topic: NewTopic, details: DriftDetails) -> ClusterCard:
    card = _described_card(topic.id, topic.size, details)
    card.heading = _heading(f"New topic {topic.number}", card)
    card.facts["size, at least about"] = f"{shown(topic.size)} ({share_text(topic.share)})"
    card.facts["rows in the sample"] = shown(topic.sampled_rows)
    card.nearest = topic.nearest
    hosts = list(topic.assigned.items())[:_HOSTS]
    card.traits["where the model put its rows"] = "; ".join(
        f"{percent(share)} in {subject_of(host, details)}" for host, share in hosts
    )
    card.rows = [_table_of_rows("typical", topic.examples, details)]
    return card


def card_of_cluster(row: Any, details: DriftDetails) -> ClusterCard:
    """Return the card for a row of `Drift.clusters`."""
    card = _described_card(id_of(row), row.size, details)
    if row.cluster is None and row.baseline_cluster is None:
        card.heading = _heading("Noise", card)
    elif row.cluster is None:
        former = clipped(plain_id(row.baseline_cluster), 60)
        card.heading = _heading(f"The baseline's cluster {former}", card)
    now, before = shares_text(row.share, row.baseline_share)
    if row.change:
        card.facts["change"] = row.change
    card.facts["size"] = f"{shown(row.size)} ({now})"
    card.facts["in the baseline"] = f"{shown(row.baseline_size)} ({before})"
    if row.centroid_shift is not None:
        card.facts["centroid shift"] = shown(row.centroid_shift)
    if row.outlier_share is not None:
        card.facts["outliers"] = percent(row.outlier_share)
    source = "input" if row.size else "baseline"
    card.rows = [_table_of_rows(source, details.examples.get(card.id, []), details)]
    return card


def _heading(subject: str, card: ClusterCard) -> str:
    return f"{subject} · {card.label}" if card.label else subject


def _described_card(id_: str, size: float, details: DriftDetails) -> ClusterCard:
    description = details.description(id_)
    return ClusterCard(id_, size, description.name or "", traits=dict(description.lines))


def _table_of_rows(kind: str, rows: Sequence[Texts], details: DriftDetails) -> Table:
    """Return a card's example rows, with the word `kind` in the first column."""
    are_rounded = [name in details.rounded_columns for name in details.shown_columns]
    cells = ([kind, *cells_of_row(rounded_row(row, are_rounded))] for row in rows)
    return Table("Example rows", "", [["row", *details.shown_columns], *cells])
