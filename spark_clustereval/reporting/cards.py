"""The clusters' cards: a report's panels with each cluster's name, scores and example rows."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_clustereval.errors import percent
from spark_clustereval.inputs.keys import with_text_ids
from spark_clustereval.inputs.sharing import driver_table
from spark_clustereval.labels.highlights import LOSING_CLUSTERS, cluster_rows, largest_clusters
from spark_clustereval.labels.state import LabelState
from spark_clustereval.reporting.describer import Describer
from spark_clustereval.reporting.page import CLUSTERS, ClusterCard, Table
from spark_clustereval.reporting.wording import fixed, shown
from spark_clustereval.results.stability import Stability

MAX_LISTED = 2000
_LARGEST = 200


class Cards:
    """Holds the cards of a report, each of which is a panel that describes one cluster.

    Up to `MAX_LISTED` clusters, each has a card. Above that, only the worst or the largest do. The
    worst comes first, or the largest if nothing ranks them. The card of a cluster that is exactly
    one class is shown only as a row of the table of clusters.

    `labels` is the state of the clustering, with or without a label column. `profiles` are the rows
    of `cluster_profiles`, the worst first. `losing` are the ids of the clusters that the report
    mentions when it compares them with the labels. `scored` says that BCubed is exact and not
    estimated, so that each cluster's precision and recall can be shown.
    """

    def __init__(
        self, labels: LabelState, profiles: Sequence[Any], losing: Sequence[str], scored: bool
    ) -> None:
        self._labels = labels
        totals = labels.contingency.totals
        self._total = round(totals.real_clusters)
        self._clustered_weight = totals.clustered
        # These two phrases tell the reader which clusters have a card, and which comes first.
        self._kept = "among the worst"
        self._order = "the largest"

        chosen = None
        if self._total > MAX_LISTED:
            chosen = {*losing, *(row.cluster for row in profiles[:LOSING_CLUSTERS])}
            if not losing:
                self._kept = "the worst and the largest" if chosen else "the largest"
                chosen.update(largest_clusters(labels, _LARGEST))
        rows = sorted(cluster_rows(labels, chosen), key=lambda row: (-row.size, row.cluster))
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
        self._rows = rows
        self._add_sizes(rows, scored)
        self._add_profiles(profiles)

    def _add_sizes(self, rows: Sequence[Any], scored: bool) -> None:
        labelled = self._labels.options.label_col is not None
        for row, card in self._with_cards(rows):
            share = row.size / self._clustered_weight
            card.facts["size"] = f"{shown(row.size)} ({percent(share)})"
            if labelled and row.classes and scored:
                card.facts["precision"] = shown(row.precision)
                card.facts["recall"] = shown(row.recall)
                card.has_panel = not _is_perfect(row)

    def _add_profiles(self, profiles: Sequence[Any]) -> None:
        for row, card in self._with_cards(profiles):
            half_width = "" if row.ci_low is None else f" ± {shown((row.ci_high - row.ci_low) / 2)}"
            card.facts["silhouette"] = fixed(row.silhouette, 3) + half_width
            card.nearest = row.nearest_cluster
            card.facts["rows closer to another"] = percent(row.negative_share)

    def name(self, cluster: str) -> str:
        """Return what the page calls a cluster: its id, and any words that its card names it by."""
        card = self.by_id.get(cluster) or ClusterCard(cluster, 0)
        return card.name

    def _with_cards(self, rows: Iterable[Any]) -> list[tuple[Any, ClusterCard]]:
        """Pair each row with its cluster's card, and leave out the rows that have no card."""
        return [(row, self.by_id[row.cluster]) for row in rows if row.cluster in self.by_id]

    def _collected(self, table: DataFrame) -> list[tuple[Any, ClusterCard]]:
        """Collect only the rows of a table whose cluster has a card, each with that card."""
        listed = driver_table(table.sparkSession, [[id_] for id_ in self.by_id], "cluster string")
        texts = with_text_ids(table, "cluster")
        return self._with_cards(texts.join(F.broadcast(listed), "cluster", "left_semi").collect())

    def describe(self, describer: Describer, given: Mapping[str, str]) -> None:
        """Add the names, words, traits and classes to the cards. `given` has the caller's names."""
        for id_, description in describer.descriptions(self._rows, given).items():
            card = self.by_id[id_]
            card.label = description.name
            card.summary = description.summary
            card.traits.update(description.lines)

    def add_stability(self, stability: Stability) -> None:
        for row, card in self._collected(stability.clusters):
            card.facts["stability"] = shown(row.jaccard)

    @property
    def remark(self) -> str:
        """The sentence that says which clusters have a panel, and in which order."""
        perfect = sum(not card.has_panel for card in self.by_id.values())
        if not perfect:
            return self._listed
        which = "cluster that is exactly one class has"
        if perfect > 1:
            which = f"{perfect:,} clusters that are each exactly one class have"
        listed = self._listed.replace("Every cluster", "Every cluster with a fault")
        return f"{listed} The {which} only a row in the table of clusters."

    @property
    def _listed(self) -> str:
        """The sentence that says which clusters the table lists, and in which order."""
        rest = self._total - len(self.by_id)
        if rest <= 0:
            return f"Every cluster, {self._order} first."
        return (
            f"Of {self._total:,} clusters, these {len(self.by_id):,} are {self._kept}, with "
            f"{self._order} first. The other {rest:,} are left out, since a page lists all only up "
            f"to {MAX_LISTED:,}."
        )

    def overview(self) -> Table:
        """Return the table with a line for each card. Columns that would be empty are left out."""
        cards = self.by_id.values()
        table = {"cluster": [card.id for card in cards]}
        for name in ("precision", "recall", "silhouette", "stability"):
            table[name] = [card.facts.get(name, "").partition(" ±")[0] for card in cards]
        table["size"] = [shown(card.size) for card in cards]
        table["what is in it"] = [card.summary for card in cards]
        table["nearest"] = [card.nearest or "" for card in cards]
        table = {name: cells for name, cells in table.items() if any(cells) or name == "cluster"}
        linked = [place for place, name in enumerate(table) if name in ("cluster", "nearest")]
        cells = [list(table), *zip(*table.values(), strict=True)]
        return Table(CLUSTERS, self._listed, cells, linked, total=self._total)


def _is_perfect(row: Any) -> bool:
    """Tell whether a cluster is all of one class and nothing else, but for rounding."""
    return len(row.classes) == 1 and min(row.precision, row.recall) >= 1 - 1e-12
