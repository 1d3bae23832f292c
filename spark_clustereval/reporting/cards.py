"""A card for each cluster: its size, its scores, what describes it, and rows to read."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_clustereval.errors import percent
from spark_clustereval.inputs.keys import with_text_ids
from spark_clustereval.labels.highlights import largest_clusters
from spark_clustereval.labels.state import LabelState
from spark_clustereval.reporting.page import ClusterCard, Table, clipped, shown
from spark_clustereval.results.stability import Stability

MAX_CARDS = 60
_TRAITS = {"term": "words", "number": "numbers", "category": "categories"}
# A number is worth naming if its mean is this many standard deviations from the overall one.
_NOTABLE = 0.2


class Cards:
    """The cards of all clusters or, if they are many, of the largest and the worst.

    Args:
        profiles: The rows of `cluster_profiles`, the worst first.
        losing: The clusters that lose most precision.
        scored: Whether every item's label is known, so that a cluster has BCubed scores.
    """

    def __init__(
        self, labels: LabelState, profiles: Sequence[Any], losing: Sequence[str], scored: bool
    ) -> None:
        self._total = total = round(labels.contingency.totals.real_clusters)
        worst = [*dict.fromkeys([*losing, *(row.cluster for row in profiles)])][: MAX_CARDS // 2]
        count = MAX_CARDS - len(worst) if total > MAX_CARDS else MAX_CARDS
        rows = sorted(
            largest_clusters(labels, count, worst), key=lambda row: (-row.size, row.cluster)
        )
        self.by_id = {row.cluster: ClusterCard(row.cluster, row.size) for row in rows}
        self.main_classes = {row.cluster: row.main_class for row in rows}
        self._any_worst, whole = bool(worst), labels.contingency.totals.clustered
        for row in rows:
            card = self.by_id[row.cluster]
            card.facts["size"] = f"{shown(row.size)} ({percent(row.size / whole)})"
            if labels.options.label_col is not None and row.main_class is not None:
                name = clipped(row.main_class, 60)
                card.summary = f"{percent(row.main_class_share)} class “{name}”"
                card.facts["main class"] = f"{name} ({percent(row.main_class_share)})"
                if scored:
                    card.facts |= {name: shown(row[name]) for name in ("precision", "recall")}
        for row, card in self._of(profiles):
            half_width = "" if row.ci_low is None else f" ± {(row.ci_high - row.ci_low) / 2:.1g}"
            card.facts["silhouette"] = f"{row.silhouette:.3f}{half_width}"
            card.nearest = row.nearest_cluster
            card.facts["rows closer to another"] = percent(row.negative_share)

    def _of(self, rows: Iterable[Any]) -> list[tuple[Any, ClusterCard]]:
        return [(row, self.by_id[row.cluster]) for row in rows if row.cluster in self.by_id]

    def _collected(self, table: DataFrame) -> list[tuple[Any, ClusterCard]]:
        texts = with_text_ids(table, "cluster")
        return self._of(
            texts.where(
                F.array_contains(F.lit(list(self.by_id) or [""]), F.col("cluster"))
            ).collect()
        )

    def describe(self, descriptions: DataFrame) -> None:
        found = sorted(self._collected(descriptions), key=lambda each: each[0].rank)
        for kind, title in reversed(_TRAITS.items()):
            traits: dict[str, list[tuple[str, str]]] = {}
            for row, card in found:
                if row.kind == kind and (kind != "number" or abs(row.score) >= _NOTABLE):
                    traits.setdefault(card.id, []).append(_trait(row))
            for id_, each in traits.items():
                self.add_traits(id_, title, each if kind == "term" else each[:5])

    def add_traits(self, cluster: str, title: str, traits: Sequence[tuple[str, str]]) -> None:
        """Take each trait in short and in full. The latest ones name the card, and stand first."""
        card = self.by_id[cluster]
        card.traits = {
            title: ("; ", ", ")[title == "words"].join(full for _, full in traits)
        } | card.traits
        card.summary = ", ".join(short for short, _ in traits[: 5 if title == "words" else 2])

    def add_stability(self, stability: Stability) -> None:
        for row, card in self._collected(stability.clusters):
            card.facts["stability"] = shown(row.jaccard)

    @property
    def remark(self) -> str:
        if (rest := self._total - len(self.by_id)) <= 0:
            return "Every cluster, the largest first."
        chosen = "the largest and the worst" if self._any_worst else "the largest"
        return f"These {len(self.by_id)} clusters are {chosen}. The other {rest:,} have no card."

    def overview(self) -> Table:
        cards = self.by_id.values()
        columns = [
            name
            for name in ("precision", "recall", "silhouette", "stability")
            if any(name in card.facts for card in cards)
        ]
        table = {
            "cluster": [clipped(card.id, 200) for card in cards],
            # Early, because a phone shows only the first few columns.
            "what is in it": [card.summary for card in cards],
            "size": [shown(card.size) for card in cards],
        }
        table |= {
            name: [card.facts.get(name, "").partition(" ±")[0] for card in cards]
            for name in columns
        }
        table["nearest"] = [card.nearest or "" for card in cards]
        table = {name: cells for name, cells in table.items() if any(cells) or name == "cluster"}
        linked = [place for place, name in enumerate(table) if name in ("cluster", "nearest")]
        return Table(
            "The clusters", self.remark, [list(table), *zip(*table.values(), strict=True)], linked
        )


def number_trait(name: str, mean: float, overall: float) -> tuple[str, str]:
    short = f"{'high' if mean > overall else 'low'} {clipped(name, 40)}"
    return short, f"{short} ({shown(float(mean))} against {shown(float(overall))})"


def _trait(row: Any) -> tuple[str, str]:
    if row.kind == "number":
        return number_trait(row.column, row.in_cluster, row.overall)
    value = clipped(shown(row.value), 40)
    if row.kind == "term":
        return value, value
    short = f"{clipped(row.column, 40)} = {value}"
    return short, f"{short} ({percent(row.in_cluster)} against {percent(row.overall)})"
