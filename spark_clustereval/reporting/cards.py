"""A card for each cluster: its name, its scores, what describes it, and rows to read."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_clustereval.descriptions.term_coverage import term_coverage
from spark_clustereval.errors import percent
from spark_clustereval.inputs.keys import with_text_ids
from spark_clustereval.inputs.sharing import driver_table
from spark_clustereval.labels.highlights import LOSING_CLUSTERS, cluster_rows, largest_clusters
from spark_clustereval.labels.state import LabelState
from spark_clustereval.reporting.naming import MOST, name_by_words, says_something, word_shares
from spark_clustereval.reporting.page import CLUSTERS, ClusterCard, Table
from spark_clustereval.reporting.wording import clipped, fixed, plain_id, shown
from spark_clustereval.results.stability import Stability

MAX_LISTED = 2000
_LARGEST = 200
# A number is worth naming if its mean is this many standard deviations from the overall one.
NOTABLE = 0.2


class Cards:
    """The cards of all clusters or, if they are many, of the worst. The worst comes first.

    Args:
        profiles: The rows of `cluster_profiles`, the worst first.
        losing: The clusters that the labels find fault with.
        scored: Whether every item's label is known, so that a cluster has BCubed scores.
    """

    def __init__(
        self, labels: LabelState, profiles: Sequence[Any], losing: Sequence[str], scored: bool
    ) -> None:
        self._labels = labels
        totals = labels.contingency.totals
        chosen = None
        self._total = round(totals.real_clusters)
        self._whole = totals.clustered
        self._kept = "among the worst"
        if self._total > MAX_LISTED:
            chosen = {*losing, *(row.cluster for row in profiles[:LOSING_CLUSTERS])}
            if not losing:
                self._kept = "the worst and the largest" if chosen else "the largest"
                chosen.update(largest_clusters(labels, _LARGEST))
        rows = sorted(cluster_rows(labels, chosen), key=lambda row: (-row.size, row.cluster))
        self._order = "the largest"
        labelled = labels.options.label_col is not None
        if losing and scored:
            self._order = "the one that loses most"
            rows.sort(key=lambda row: -round(row.size * (2 - row.precision - row.recall), 9))
        elif losing or profiles:
            self._order = "the worst"
            ranked = losing or [row.cluster for row in profiles]
            places = {name: place for place, name in enumerate(dict.fromkeys(ranked))}
            rows.sort(key=lambda row: places.get(row.cluster, len(places)))
        self.by_id = {row.cluster: ClusterCard(row.cluster, row.size) for row in rows}
        self.main_classes = {row.cluster: row.main_class for row in rows}
        for row, card in self._of(rows):
            card.facts["size"] = f"{shown(row.size)} ({percent(row.size / self._whole)})"
            if labelled and row.classes:
                _add_classes(card, row.classes)
                if scored:
                    card.facts |= {name: shown(row[name]) for name in ("precision", "recall")}
        for row, card in self._of(profiles):
            half_width = "" if row.ci_low is None else f" ± {shown((row.ci_high - row.ci_low) / 2)}"
            card.facts["silhouette"] = fixed(row.silhouette, 3) + half_width
            card.nearest = row.nearest_cluster
            card.facts["rows closer to another"] = percent(row.negative_share)

    def name(self, cluster: str) -> str:
        return (self.by_id.get(cluster) or ClusterCard(cluster, 0)).name

    def _of(self, rows: Iterable[Any]) -> list[tuple[Any, ClusterCard]]:
        return [(row, self.by_id[row.cluster]) for row in rows if row.cluster in self.by_id]

    def _collected(self, table: DataFrame) -> list[tuple[Any, ClusterCard]]:
        listed = driver_table(table.sparkSession, [[id_] for id_ in self.by_id], "cluster string")
        texts = with_text_ids(table, "cluster")
        return self._of(texts.join(F.broadcast(listed), "cluster", "left_semi").collect())

    def describe(self, descriptions: DataFrame, text_col: str | None) -> None:
        found: dict[tuple[str, str], list[Any]] = defaultdict(list)
        for row, card in sorted(self._collected(descriptions), key=lambda each: each[0].rank):
            found[row.kind, card.id].append(row)
        for id_ in self.by_id:
            categories = [_category_trait(row) for row in found["category", id_][:5]]
            self.add_traits(id_, "categories", categories)
            numbers = (row for row in found["number", id_][:5] if abs(row.score) >= NOTABLE)
            self.add_traits(
                id_, "numbers", [number_trait(r.column, r.in_cluster, r.overall) for r in numbers]
            )
        if text_col is not None:
            self._add_words(text_col, {id_: found["term", id_] for id_ in self.by_id})

    def _add_words(self, text_col: str, rows: dict[str, list[Any]]) -> None:
        sizes = {id_: card.size for id_, card in self.by_id.items()}
        terms = {
            id_: [row.value for row in each if says_something(row, sizes[id_] / self._whole)]
            for id_, each in rows.items()
        }
        coverage = term_coverage(
            self._labels, text_col, {k: v for k, v in terms.items() if v}, sizes
        )
        for id_, card in self.by_id.items():
            shares = word_shares(terms[id_], coverage[id_])
            if words := ", ".join(f"{clipped(t, 40)} ({percent(s)})" for t, s in shares.items()):
                card.traits = {"words, with the share of rows that hold each": words} | card.traits
            naming = name_by_words(terms[id_], coverage[id_])
            # A few rows have no words that set them apart, and are not mixed for that.
            if not naming.is_mixed or not (card.label or card.size < 5):
                card.label = naming.label
                card.summary = naming.summary

    def add_traits(self, cluster: str, title: str, traits: Sequence[tuple[str, str]]) -> None:
        """Take each trait in short and in full. Only one with a short form may name the cluster."""
        card = self.by_id[cluster]
        if traits:
            card.traits[title] = "; ".join(full for _, full in traits)
        if not card.label:
            naming = [trait for trait in traits if trait[0]][:2]
            card.label = ", ".join(short for short, _ in naming)
            card.summary = "; ".join(full for _, full in naming)

    def add_stability(self, stability: Stability) -> None:
        for row, card in self._collected(stability.clusters):
            card.facts["stability"] = shown(row.jaccard)

    @property
    def remark(self) -> str:
        if (rest := self._total - len(self.by_id)) <= 0:
            return f"Every cluster, {self._order} first."
        return (
            f"Of {self._total:,} clusters, these {len(self.by_id):,} are {self._kept}, with "
            f"{self._order} first. The other {rest:,} are left out, since a page lists all only up "
            f"to {MAX_LISTED:,}."
        )

    def overview(self) -> Table:
        cards = self.by_id.values()
        table = {"cluster": [card.id for card in cards]}
        for name in ("precision", "recall", "silhouette", "stability"):
            table[name] = [card.facts.get(name, "").partition(" ±")[0] for card in cards]
        table["size"] = [shown(card.size) for card in cards]
        table["what is in it"] = [card.summary for card in cards]
        table["nearest"] = [card.nearest or "" for card in cards]
        table = {name: cells for name, cells in table.items() if any(cells) or name == "cluster"}
        linked = [place for place, name in enumerate(table) if name in ("cluster", "nearest")]
        return Table(
            CLUSTERS, self.remark, [list(table), *zip(*table.values(), strict=True)], linked
        )


def _add_classes(card: ClusterCard, classes: Sequence[Any]) -> None:
    names = [clipped(plain_id(each.label), 40) for each in classes]
    shares = [each.mass / card.size for each in classes]
    parts = [f"“{name}” {percent(share)}" for name, share in zip(names, shares, strict=True)]
    if (rest := 1 - sum(shares)) > 1e-9:
        parts.append(f"others {percent(rest)}")
    card.summary = card.traits["classes"] = ", ".join(parts)
    # A second class of this share makes the first one's name misleading.
    is_mixed = bool(shares[1:]) and (shares[0] <= MOST or shares[1] >= 0.25)
    card.label = f"mixed: {names[0]}, {names[1]}" if is_mixed else f"class {names[0]}"


def number_trait(name: str, mean: float, overall: float) -> tuple[str, str]:
    short = f"{'high' if mean > overall else 'low'} {clipped(name, 40)}"
    return short, f"{short} ({shown(float(mean))} against {shown(float(overall))})"


def _category_trait(row: Any) -> tuple[str, str]:
    short = f"{clipped(row.column, 40)} = {clipped(shown(row.value), 40)}"
    full = f"{short} ({percent(row.in_cluster)} against {percent(row.overall)})"
    return short if row.in_cluster >= MOST else "", full
