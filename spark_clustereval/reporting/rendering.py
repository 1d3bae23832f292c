"""Turning sections into one page, which is whole without its script and needs no network."""

from __future__ import annotations

import base64
import hashlib
from collections.abc import Iterator, Mapping, Sequence
from importlib import resources
from typing import Any, NamedTuple

import numpy as np

from spark_clustereval.reporting.page import GENERATOR, Report, Section, Table, clipped
from spark_clustereval.version import __version__

MAX_PAGE_BYTES = 3_000_000
# The width of a figure, in the units of the shapes that lie over it.
_WIDTH = 1000


class Shape(NamedTuple):
    """An invisible SVG path over a figure, which has a text and may link to a card."""

    path: str
    is_box: bool
    text: str
    cluster: str | None


class Picture(NamedTuple):
    title: str
    caption: str
    uri: str
    height: int
    shapes: list[Shape]


class Verdicts(NamedTuple):
    """The outcomes of a job's gates, in sentences."""

    failed: Sequence[str] = ()
    not_judged: Sequence[str] = ()
    passed: Sequence[str] = ()


class Anchors:
    """Names the places in one section by number, so that no text of the user's is in a link."""

    def __init__(self, number: int, section: Section, pictures: Sequence[Picture]) -> None:
        self.section = f"s{number}"
        tables = [table.title for table in section.tables if table.cells[1:]]
        titles = dict.fromkeys([*(picture.title for picture in pictures), *tables])
        self.parts = {title: f"s{number}-{index}" for index, title in enumerate(titles)}
        self.cards = {card.id: f"s{number}-c{index}" for index, card in enumerate(section.clusters)}

    def evidence(self, finding: str) -> tuple[str, str] | None:
        """Return the anchor and the name of what a finding rests on."""
        if (cluster := getattr(finding, "cluster", None)) in self.cards:
            return self.cards[cluster], "its card"
        titles = (getattr(finding, "evidence", None), "All scores", *self.parts)
        return next(((self.parts[title], title) for title in titles if title in self.parts), None)


def render(
    title: str,
    sections: Sequence[Section],
    options: Mapping[str, Any],
    verdicts: Verdicts | None = None,
) -> Report:
    import jinja2

    files = resources.files("spark_clustereval.reporting")
    source, style, script = (
        files.joinpath(f"page.{end}").read_text("utf-8") for end in ("html", "css", "js")
    )
    template = jinja2.Template(source, autoescape=True, undefined=jinja2.StrictUndefined)
    used = [[key, _shown(value)] for key, value in options.items() if value is not None]
    pictures = [[_picture(figure) for figure in section.figures] for section in sections]
    anchors = [Anchors(n, *each) for n, each in enumerate(zip(sections, pictures, strict=True), 1)]
    # A page that is too large does without the texts of the dots, and then without the cards' rows.
    for omitted in range(3):
        page = template.render(
            title=title,
            verdicts=verdicts,
            sections=list(zip(sections, pictures, anchors, strict=True)),
            options=Table("Options used", "", [["option", "value"], *used]),
            omitted=omitted,
            style=style,
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
            clipped=clipped,
            generator=GENERATOR,
            version=__version__,
        ).encode("ascii", "xmlcharrefreplace")
        if len(page) <= MAX_PAGE_BYTES:
            break
    return Report(page.decode())


def _shown(value: Any) -> str:
    if not isinstance(value, list | tuple):
        return str(value)
    return ", ".join(map(str, value)) if value else "none"


def _picture(figure: Any) -> Picture:
    from spark_clustereval.reporting.charts.style import data_uri

    # Drawing fixes the layout, and so the places of the hotspots.
    uri, height = data_uri(figure), round(_WIDTH * figure.get_figheight() / figure.get_figwidth())
    title, caption = (text.get_text().replace(r"\$", "$") for text in figure.texts[:2])
    return Picture(title, caption, uri, height, list(_shapes(figure, height)))


def _shapes(figure: Any, height: int) -> Iterator[Shape]:
    to_figure = figure.transFigure.inverted()
    for axes, points, text, cluster, is_box in figure.hotspots:
        shares = to_figure.transform(axes.transData.transform(np.asarray(points, float)))
        shares = shares[np.isfinite(shares).all(axis=1)]
        places = np.rint(shares * [_WIDTH, -height] + [0, height]).astype(int).tolist()
        path = "".join(f"M{x} {y}h0" for x, y in places)
        if is_box:
            (left, top), (right, bottom) = places
            path = f"M{left} {top}H{right}V{bottom}H{left}z"
        yield Shape(path, is_box, text, cluster)
