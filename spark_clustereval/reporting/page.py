"""The parts of a report, and the page that holds them."""

from __future__ import annotations

import html
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from spark_clustereval.definitions import HEADLINES, describe
from spark_clustereval.options import LabelOptions
from spark_clustereval.reporting.wording import clipped, fixed, plain_id, plain_numbers, shown
from spark_clustereval.results.coverage import Coverage
from spark_clustereval.results.scores import Scores, score_cells
from spark_clustereval.results.sweep_ranking import INDICES

GENERATOR = "spark_clustereval"
# The title of the table that lists the clusters.
CLUSTERS = "The clusters"
_OF_CLUSTERS = (
    "cluster",
    "nearest_cluster",
    "main_cluster",
    "cluster_a",
    "cluster_b",
    "suggested_cluster",
)
# Returns what a page calls the cluster of this id.
Names = Callable[[str], str]


class Report(str):
    """Holds a self-contained HTML page, as a string of plain ASCII.

    `report` and `Evaluation.report` return it. Write it to a file, or show it in a notebook.

    Example:
        >>> Path("report.html").write_text(ev.report())
    """

    def _repr_html_(self) -> str:
        look = "width:100%;height:800px;border:0"
        # Without the base, a link within the page would lead to the notebook's own address.
        page = html.escape(self.replace("<head>", '<head><base href="about:srcdoc">', 1))
        return f'<iframe sandbox="allow-scripts" style="{look}" srcdoc="{page}"></iframe>'

    def __repr__(self) -> str:
        return f"<HTML report of {len(self):,} characters>"


class Copyable(str):
    """A value that the reader will paste somewhere, so it stays on one line."""

    is_copyable = True


class Card(NamedTuple):
    """A small box at the top of a section that shows one headline number, and a remark on it.

    The panel that describes one cluster is a `ClusterCard`.
    """

    name: str
    value: str
    remark: str = ""


class Table(NamedTuple):
    """A table of text, as the page shows it."""

    title: str
    remark: str
    # The header first.
    cells: Sequence[Sequence[str]]
    # The positions of the columns that hold clusters' ids, which a page names and links.
    linked: Sequence[int] = ()
    # For each row below the header, the tables of records that open beneath it.
    records: Sequence[Sequence[Table]] = ()
    # The positions, below the header, of the rows that stand out, each with a word such as "best".
    marks: Mapping[int, str] = {}
    # How many rows the list has in all, if the table shows only the first of them.
    total: int | None = None

    @property
    def has_rows(self) -> bool:
        """Whether anything stands below the header."""
        return len(self.cells) > 1


class Finding(str):
    """A sentence of a report that links to its evidence on the page.

    `evidence` is the title of a table or a figure. `cluster` is a cluster's id, and if that cluster
    has a panel on the page, the link leads there instead.
    """

    evidence: str | None
    cluster: str | None

    def __new__(cls, text: str, evidence: str | None = None, cluster: str | None = None) -> Finding:
        finding = super().__new__(cls, text)
        finding.evidence = evidence
        finding.cluster = cluster
        return finding


@dataclass
class ClusterCard:
    """The panel of a report that describes one cluster: its name, scores and example rows."""

    id: str
    size: float
    # A few words that name it, and the same with the shares behind them.
    label: str = ""
    summary: str = ""
    # Its scores and what describes it, each by its name.
    facts: dict[str, str] = field(default_factory=dict)
    traits: dict[str, str] = field(default_factory=dict)
    nearest: str | None = None
    # Tables of example rows.
    rows: list[Table] = field(default_factory=list)
    # The panel's heading, if that is not "Cluster" and its name.
    heading: str = ""
    # Without a panel, links to the cluster lead to its row in the table of clusters.
    has_panel: bool = True

    @property
    def name(self) -> str:
        return " · ".join(filter(None, [clipped(plain_id(self.id), 60), self.label]))


@dataclass
class Section:
    """The part of a report's page that shows one result.

    `cards` are the boxes of its headline numbers, and `clusters` are the panels of its clusters.
    `Evaluation` keeps its sections for later reports, so do not change one that it returned.
    """

    title: str
    cards: list[Card]
    findings: list[str] = field(default_factory=list)
    figures: list[Any] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    clusters: list[ClusterCard] = field(default_factory=list)
    # Says which clusters have a panel.
    clusters_remark: str = ""
    # Two or three sentences for the first screen.
    answer: list[str] = field(default_factory=list)
    # So many of the tables stand right below the first figure.
    leading_tables: int = 0
    # Whether it stands right below the first screen, ahead of the page's other sections.
    stands_first: bool = False


def heading_of(column: str) -> str:
    """Return a column's name as a heading, such as "clusters" for `n_clusters`."""
    return " ".join(word for word in column.split("_") if word != "n") or column


def table_of(title: str, remark: str, rows: Iterable[Any], columns: Sequence[str]) -> Table:
    """Return a table of the given columns of some rows.

    In the columns that hold clusters' ids, the page links each id to its cluster's panel.
    """
    header = [heading_of(name) for name in columns]
    linked = [i for i, name in enumerate(columns) if name in _OF_CLUSTERS]

    def cell(row: Any, name: str) -> str:
        is_id = name in _OF_CLUSTERS and isinstance(row[name], str)
        return row[name] if is_id else shown(row[name])

    return Table(
        title, remark, [header, *([cell(row, name) for name in columns] for row in rows)], linked
    )


def table_of_scores(
    title: str, remark: str, cells: Sequence[Sequence[str]], deciding: str | None
) -> Table:
    """Return a table of scores, with the column `deciding` moved next to the first column.

    There a phone shows it without scrolling. `cells` has the header first.
    """
    names, *body = cells
    order = sorted(range(len(names)), key=lambda place: (place > 0, names[place] != deciding))
    header = [heading_of(names[place]) for place in order]
    rows = [[row[0], *(plain_numbers(row[place]) for place in order[1:])] for row in body]
    return Table(title, remark, [header, *rows])


def headline_cards(scores: Scores, options: LabelOptions | None = None) -> list[Card]:
    """Return a small box for each of the main scores, for the top of a section.

    If `options` is given and made the scores leave rows out, the count of scored rows replaces that
    of all rows.
    """
    cards = []
    for name, title in HEADLINES.items():
        if name not in scores or (name == "noise_share" and not scores[name]):
            continue
        if name.startswith("n_"):
            cards.append(Card(title, shown(scores[name])))
            continue
        bounds = " to ".join(map(shown, scores.interval(name) or ()))
        remark = f"95%: {bounds}" if bounds else scores.method(name)
        value = fixed(scores[name], 3) if math.isfinite(scores[name]) else "undefined"
        cards.append(Card(title, value, remark))
    scored = _scored_rows(scores, options) if options else []
    if scored:
        cards = [card for card in cards if card.name != "Rows"]
    return cards + scored


def _scored_rows(scores: Scores, options: LabelOptions) -> list[Card]:
    """Return headline boxes that say how many rows were scored, or none if every row was."""
    # For the labels and the features: the fewest and the most rows that were scored, and all rows.
    counts_by_side = {}
    if "n_classes" in scores and not any(
        scores.interval(name) for name in scores if "bcubed" in name
    ):
        total = scores["n_rows"]
        gaps = [
            scores.get("n_unclustered", 0) if options.unclustered == "drop" else 0,
            scores.get("n_unlabelled", 0) if options.unlabelled == "drop" else 0,
            scores.get("n_small_class_rows", 0),
        ]
        # One row may be left out for several reasons, so the counts give only bounds.
        counts_by_side["labels"] = (max(0, total - sum(gaps)), total - max(gaps), total)
    if any(not math.isnan(scores.get(name, math.nan)) for name in ("sse", *INDICES)):
        coverage = Coverage.of(scores, options.unclustered)
        counts_by_side["features"] = (coverage.scored, coverage.scored, coverage.rows)
    if all(low == total for low, _, total in counts_by_side.values()):
        return []
    if len(set(counts_by_side.values())) == 1:
        _, counts = counts_by_side.popitem()
        counts_by_side = {"": counts}
    return [
        Card(
            f"Rows scored by {side}" if side else "Rows scored",
            " to ".join(map(shown, sorted({low, high}))),
            f"of {shown(total)}",
        )
        for side, (low, high, total) in counts_by_side.items()
    ]


def all_scores(scores: Scores) -> Table:
    """Return the table of every score and its meaning, without the columns that are empty."""
    all_columns = zip(*score_cells(scores, shown), strict=True)
    columns = [column for column in all_columns if any(column[1:])]
    columns.append(("meaning", *map(describe, scores)))
    return Table("All scores", "", list(zip(*columns, strict=True)))
