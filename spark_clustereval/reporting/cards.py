"""The clusters' cards: a report's panels with each cluster's name, scores and example rows."""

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
    """Holds the cards of a report, each of which is a panel that describes one cluster.

    Up to `MAX_LISTED` clusters, each has a card. Above that, only the worst or the largest do. The
    worst comes first, or the largest if nothing ranks them.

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
        self._add_sizes_and_classes(rows, scored)
        self._add_profiles(profiles)

    def _add_sizes_and_classes(self, rows: Sequence[Any], scored: bool) -> None:
        labelled = self._labels.options.label_col is not None
        for row, card in self._with_cards(rows):
            share = row.size / self._clustered_weight
            card.facts["size"] = f"{shown(row.size)} ({percent(share)})"
            if labelled and row.classes:
                _add_classes(card, row.classes)
                if scored:
                    card.facts["precision"] = shown(row.precision)
                    card.facts["recall"] = shown(row.recall)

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

    def describe(self, descriptions: DataFrame, text_col: str | None) -> None:
        """Add the categories, numbers and words of `describe_clusters` to the cards."""
        rows = [row for row, _ in self._collected(descriptions)]
        by_kind_and_id: dict[tuple[str, str], list[Any]] = defaultdict(list)
        for row in sorted(rows, key=lambda row: row.rank):
            by_kind_and_id[row.kind, row.cluster].append(row)
        for id_ in self.by_id:
            categories = [_category_trait(row) for row in by_kind_and_id["category", id_][:5]]
            self.add_traits(id_, "categories", categories)
            numbers = [
                number_trait(row.column, row.in_cluster, row.overall)
                for row in by_kind_and_id["number", id_][:5]
                if abs(row.score) >= NOTABLE
            ]
            self.add_traits(id_, "numbers", numbers)
        if text_col is not None:
            self._add_words(text_col, {id_: by_kind_and_id["term", id_] for id_ in self.by_id})

    def _add_words(self, text_col: str, rows: dict[str, list[Any]]) -> None:
        """List each cluster's distinctive words on its card, and name the cluster by them.

        `rows` holds the terms of `describe_clusters` by cluster. If the words cover under half of a
        cluster's rows, it keeps the name it has, or with 5 rows or more is called mixed.
        """
        sizes = {id_: card.size for id_, card in self.by_id.items()}
        terms = {}
        for id_, term_rows in rows.items():
            cluster_share = sizes[id_] / self._clustered_weight
            terms[id_] = [row.value for row in term_rows if says_something(row, cluster_share)]
        with_terms = {id_: terms[id_] for id_ in terms if terms[id_]}
        coverage = term_coverage(self._labels, text_col, with_terms, sizes)
        for id_, card in self.by_id.items():
            shares = word_shares(terms[id_], coverage[id_])
            words = ", ".join(f"{clipped(term, 40)} ({percent(shares[term])})" for term in shares)
            if words:
                card.traits = {"words, with the share of rows that hold each": words} | card.traits
            naming = name_by_words(terms[id_], coverage[id_])
            # A few rows have no words that set them apart, and are not mixed for that.
            may_be_called_mixed = not card.label and card.size >= 5
            if not naming.is_mixed or may_be_called_mixed:
                card.label = naming.label
                card.summary = naming.summary

    def add_traits(self, cluster: str, title: str, traits: Sequence[tuple[str, str]]) -> None:
        """Add a line of traits to a cluster's card, and name the cluster by them if it has no name.

        A trait is something that sets the cluster apart, as a short form such as "high price" and a
        full form with the numbers. A trait whose short form is empty is never part of the name.
        """
        card = self.by_id[cluster]
        if traits:
            card.traits[title] = "; ".join(full for _, full in traits)
        if not card.label:
            naming = [(short, full) for short, full in traits if short][:2]
            card.label = ", ".join(short for short, _ in naming)
            card.summary = "; ".join(full for _, full in naming)

    def add_stability(self, stability: Stability) -> None:
        for row, card in self._collected(stability.clusters):
            card.facts["stability"] = shown(row.jaccard)

    @property
    def remark(self) -> str:
        """The sentence that says which clusters have a card, and in which order."""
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
        return Table(
            CLUSTERS, self.remark, [list(table), *zip(*table.values(), strict=True)], linked
        )


def _add_classes(card: ClusterCard, classes: Sequence[Any]) -> None:
    """List a cluster's largest classes on its card, and name it by the first one or two."""
    names = [clipped(plain_id(cell.label), 40) for cell in classes]
    shares = [cell.mass / card.size for cell in classes]
    parts = [f"“{name}” {percent(share)}" for name, share in zip(names, shares, strict=True)]
    rest = 1 - sum(shares)
    if rest > 1e-9:
        parts.append(f"others {percent(rest)}")
    card.summary = ", ".join(parts)
    card.traits["classes"] = card.summary
    # A second class of this share makes the first one's name misleading.
    is_mixed = len(shares) > 1 and (shares[0] <= MOST or shares[1] >= 0.25)
    card.label = f"mixed: {names[0]}, {names[1]}" if is_mixed else f"class {names[0]}"


def number_trait(name: str, mean: float, overall: float) -> tuple[str, str]:
    """Return a short form such as "high price", and a full form that adds both means."""
    short = f"{'high' if mean > overall else 'low'} {clipped(name, 40)}"
    return short, f"{short} ({shown(float(mean))} against {shown(float(overall))})"


def _category_trait(row: Any) -> tuple[str, str]:
    """Return a short form such as "colour = red", and a full form that adds the shares.

    `row` is a category from `describe_clusters`. The short form, which may name the cluster, is
    empty if under half of the cluster's rows have that value.
    """
    short = f"{clipped(row.column, 40)} = {clipped(shown(row.value), 40)}"
    full = f"{short} ({percent(row.in_cluster)} against {percent(row.overall)})"
    if row.in_cluster >= MOST:
        return short, full
    return "", full
