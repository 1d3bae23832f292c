"""Turning sections into one page, which is whole without its script and needs no network."""

from __future__ import annotations

import base64
import hashlib
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from importlib import resources
from typing import Any, NamedTuple

import numpy as np

from spark_clustereval.reporting import columns, coverage
from spark_clustereval.reporting.gates import Verdicts
from spark_clustereval.reporting.page import CLUSTERS, GENERATOR, Report, Section, Table
from spark_clustereval.reporting.wording import clipped, plain_id, shown
from spark_clustereval.version import __version__

MAX_PAGE_BYTES = 3_000_000
# A page of more nodes is slow to open, so all but its first `_FULL_CARDS` cards become plain text.
_MAX_NODES = 45_000
_FULL_CARDS = 20
_CARDS_WITH_ROWS = 100
_SCRIPTS = ("page.js", "search.js", "figures.js")
# What a page that is too large does without, one step after the other.
_OMISSIONS = (
    "the dots of its figures name only their cluster",
    f"only its first {_CARDS_WITH_ROWS} cards have example rows",
    "its clusters have only their row in the table, and no card",
    "its clusters have only a short row in the table, no card, and no dots that lead there",
)
# The width of a figure, in the units of the shapes that lie over it.
_WIDTH = 1000


class Shape(NamedTuple):
    """An invisible SVG path over a figure, with a tooltip and perhaps a link to a cluster."""

    path: str
    is_box: bool
    text: str
    cluster: str | None


class Picture(NamedTuple):
    """A figure as the page holds it: an image in a data URI, and the shapes that lie over it."""

    title: str
    caption: str
    uri: str
    height: int
    shapes: list[Shape]


class Anchors:
    """Holds the HTML ids of one section's figures, tables and cluster panels.

    The ids are made of numbers, so that no text of the user's is in a link.
    """

    def __init__(self, number: int, section: Section, pictures: Sequence[Picture]) -> None:
        self.section = f"s{number}"
        first = section.tables[: section.leading_tables]
        rest = section.tables[section.leading_tables :]
        # The pictures and the tables, as the page orders them.
        parts: list[Picture | Table] = [*pictures[:1], *first, *pictures[1:], *rest]
        self.shown = [part for part in parts if isinstance(part, Picture) or part.has_rows]
        titles = dict.fromkeys(part.title for part in self.shown)
        self.parts = {title: f"s{number}-{index}" for index, title in enumerate(titles)}
        self.cards = {card.id: f"s{number}-c{index}" for index, card in enumerate(section.clusters)}
        self._names = {card.id: card.name for card in section.clusters}
        self.panels = [card for card in section.clusters if card.has_panel]
        self._with_panel = {card.id for card in self.panels}
        # The places from which a reader comes to a card.
        maps = [
            picture.title for picture in pictures if any(shape.cluster for shape in picture.shapes)
        ]
        maps = [title for title in maps if title.startswith("Rows by")] or maps[:1]
        self.ways_back = [title for title in (CLUSTERS, *maps) if title in self.parts]

    def omit(self, step: int) -> None:
        """Make the section do without what this step of `_OMISSIONS` names, counted from 1."""
        if step == 1:
            self.shown = [
                part._replace(shapes=_one_a_cluster(part.shapes))
                if isinstance(part, Picture)
                else part
                for part in self.shown
            ]
        elif step == 2:
            later = self.panels[_CARDS_WITH_ROWS:]
            self.panels[_CARDS_WITH_ROWS:] = [replace(card, rows=[]) for card in later]
        elif step == 3:
            self.panels = []
            self._with_panel = set()
        elif step == 4:
            self._shorten()

    def _shorten(self) -> None:
        """Make the section as small as it can be while it lists every cluster.

        This clips the clusters' names, removes the figures' tooltips and links, and drops the
        summary and the nearest cluster from the table of clusters.
        """
        self._names = {id_: clipped(name, 40) for id_, name in self._names.items()}
        for place, part in enumerate(self.shown):
            if isinstance(part, Picture):
                self.shown[place] = part._replace(shapes=[])
            elif part.title == CLUSTERS:
                kept = [
                    i
                    for i, name in enumerate(part.cells[0])
                    if name not in ("what is in it", "nearest")
                ]
                self.shown[place] = part._replace(
                    cells=[[row[i] for i in kept] for row in part.cells], linked=[0]
                )

    def name(self, cluster: str) -> str:
        return self._names.get(cluster) or shown(cluster)

    def id_of_row(self, table: Table, row: Sequence[str]) -> str | None:
        """Return the HTML id of a table's row, if it stands for a cluster without a panel."""
        if table.title != CLUSTERS or row[0] in self._with_panel:
            return None
        return self.cards.get(row[0])

    def evidence(self, finding: str) -> tuple[str, str] | None:
        """Return the HTML id and the link's text for a finding's evidence, or None without any.

        The evidence is the panel of the finding's cluster, or else the table or figure it names.
        """
        cluster = getattr(finding, "cluster", None)
        if cluster in self.cards:
            return self.cards[cluster], "its card" if cluster in self._with_panel else "its row"
        title = getattr(finding, "evidence", None)
        return (self.parts[title], title) if title in self.parts else None


def render(
    title: str,
    sections: Sequence[Section],
    options: Mapping[str, Any],
    verdicts: Verdicts | None = None,
) -> Report:
    """Return the page of these sections, which ends with a table of the options that are set.

    A page above `MAX_PAGE_BYTES` is rendered again with one more of `_OMISSIONS`, until it fits or
    nothing more can be left out.
    """
    import jinja2

    files = resources.files("spark_clustereval.reporting")
    style = files.joinpath("page.css").read_text("utf-8")
    script = "\n".join(files.joinpath(name).read_text("utf-8") for name in _SCRIPTS)
    loader = jinja2.FunctionLoader(lambda name: files.joinpath(name).read_text("utf-8"))
    templates = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    templates.globals.update(
        as_lines=columns.as_lines,
        least_letters=columns.least_letters,
        search_modes=columns.search_modes,
        remark_of=coverage.remark_of,
        summary_of=coverage.summary_of,
        searched_in_table=coverage.searched_in_table,
        searched_in_cards=coverage.searched_in_cards,
        plain_id=plain_id,
        printed=coverage.printed_of(sections),
    )
    template = templates.get_template("page.html")
    used = [[key, _shown(value)] for key, value in options.items() if value is not None]
    pictures = [[_picture(figure) for figure in section.figures] for section in sections]
    anchored = [
        (section, Anchors(number, section, pictures[number - 1]))
        for number, section in enumerate(sections, 1)
    ]

    def page_with(full_cards: int | None, omitted: int) -> str:
        page = template.render(
            title=title,
            verdicts=verdicts,
            sections=anchored,
            ordered=sorted(anchored, key=lambda pair: not pair[0].stands_first),
            options=Table("Options used", "", [["option", "value"], *used]),
            full_cards=full_cards,
            omissions=_omissions_to_tell(omitted),
            style=style,
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
            generator=GENERATOR,
            version=__version__,
        )
        return page.encode("ascii", "xmlcharrefreplace").decode()

    page = page_with(None, 0)
    if _nodes_in(page) <= _MAX_NODES and len(page) <= MAX_PAGE_BYTES:
        return Report(page)
    for omitted in range(len(_OMISSIONS) + 1):
        for _, anchors in anchored:
            anchors.omit(omitted)
        page = page_with(_FULL_CARDS, omitted)
        if len(page) <= MAX_PAGE_BYTES:
            break
    return Report(page)


def _nodes_in(page: str) -> int:
    """Count a page's elements and the texts between them."""
    return len(re.findall(r"<\w|>(?!<)", page))


def _omissions_to_tell(count: int) -> Sequence[str]:
    """Return the first `count` of `_OMISSIONS`, without those that a later one includes."""
    dots, _, cards, everything = _OMISSIONS
    if count == 4:
        return [everything]
    if count == 3:
        return [dots, cards]
    return _OMISSIONS[:count]


def _one_a_cluster(shapes: Sequence[Shape]) -> list[Shape]:
    """Merge the shapes over each cluster's dots into one, to make the page smaller.

    The merged shape's tooltip keeps only the first line, which names the cluster.
    """
    joined: dict[object, Shape] = {}
    for place, shape in enumerate(shapes):
        name, is_row, _ = shape.text.partition("\n")
        key = (shape.cluster, name) if is_row else place
        path = joined[key].path if key in joined else ""
        joined[key] = shape._replace(path=path + shape.path, text=name)
    return list(joined.values())


def _shown(value: Any) -> str:
    if not isinstance(value, list | tuple):
        return str(value)
    return ", ".join(map(str, value)) if value else "none"


def _picture(figure: Any) -> Picture:
    from spark_clustereval.reporting.charts.style import data_uri

    # Drawing fixes the layout, and so the places of the hotspots.
    uri = data_uri(figure)
    height = round(_WIDTH * figure.get_figheight() / figure.get_figwidth())
    title, caption = (text.get_text().replace(r"\$", "$") for text in figure.texts[:2])
    return Picture(title, caption, uri, height, list(_shapes(figure, height)))


def _shapes(figure: Any, height: int) -> Iterator[Shape]:
    """Yield an SVG shape for each area of a figure that has a tooltip, the lowest layer first.

    The coordinates are those of a picture that is `_WIDTH` wide and `height` high.
    """
    to_figure = figure.transFigure.inverted()
    spots = [*sorted(figure.hotspots, key=lambda spot: spot.layer), *figure.name_spots]
    for axes, points, text, cluster, is_box, _ in spots:
        shares = to_figure.transform(axes.transData.transform(np.asarray(points, float)))
        shares = shares[np.isfinite(shares).all(axis=1)]
        places = np.rint(shares * [_WIDTH, -height] + [0, height]).astype(int).tolist()
        path = "".join(f"M{x} {y}h0" for x, y in places)
        if is_box:
            (left, top), (right, bottom) = places
            path = f"M{left} {top}H{right}V{bottom}H{left}z"
        yield Shape(path, is_box, text, cluster)
