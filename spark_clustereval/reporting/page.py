"""The parts of a report, and the page that holds them."""

from __future__ import annotations

import html
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import resources
from typing import Any, NamedTuple

from spark_clustereval.options import LabelOptions
from spark_clustereval.registry import HEADLINES, describe
from spark_clustereval.results.sweep import INDICES, Coverage
from spark_clustereval.scores import Scores, format_number, score_cells
from spark_clustereval.version import __version__

GENERATOR = "spark_clustereval"


class Report(str):
    """Holds a self-contained HTML page, as a string of plain ASCII.

    `report` and `Evaluation.report` return it. Write it to a file, or show it in a notebook.

    Example:
        >>> Path("report.html").write_text(ev.report())
    """

    def _repr_html_(self) -> str:
        look = "width:100%;height:800px;border:0"
        return f'<iframe sandbox style="{look}" srcdoc="{html.escape(self)}"></iframe>'

    def __repr__(self) -> str:
        return f"<HTML report of {len(self):,} characters>"


class Card(NamedTuple):
    name: str
    value: str
    remark: str = ""


class Table(NamedTuple):
    title: str
    remark: str
    # The header first.
    cells: Sequence[Sequence[str]]


@dataclass
class Section:
    title: str
    cards: list[Card]
    findings: list[str] = field(default_factory=list)
    figures: list[Any] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)


def shown(value: Any) -> str:
    if isinstance(value, float) and math.isfinite(value) and value % 1:
        return f"{value:.3f}" if abs(value) >= 0.001 else f"{value:.1e}"
    if isinstance(value, int | float):
        return format_number(value)
    return "(none)" if value is None else clipped(str(value), 200)


def clipped(text: str, most: int) -> str:
    return text if len(text) <= most else text[:most] + "…"


def table_of(title: str, remark: str, rows: Iterable[Any], columns: Sequence[str]) -> Table:
    header = [name.replace("n_", "", name.startswith("n_")).replace("_", " ") for name in columns]
    return Table(title, remark, [header, *([shown(row[name]) for name in columns] for row in rows)])


def headline_cards(scores: Scores, options: LabelOptions | None = None) -> list[Card]:
    """Return a card for each of the main scores, for the top of a section.

    If the policies in `options` left rows out, the count of scored rows replaces that of all rows.
    """
    cards = []
    for name in filter(scores.__contains__, HEADLINES):
        bounds = " to ".join(map(shown, scores.interval(name) or ()))
        remark = f"95%: {bounds}" if bounds else scores.method(name)
        value = f"{scores[name]:.3f}" if math.isfinite(scores[name]) else "undefined"
        count = name.startswith("n_")
        cards.append(Card(HEADLINES[name], *((shown(scores[name]),) if count else (value, remark))))
    scored = _scored_rows(scores, options) if options else []
    return [card for card in cards if not (scored and card.name == "Rows")] + scored


def _scored_rows(scores: Scores, options: LabelOptions) -> list[Card]:
    """Return cards that say how many rows were scored, or none if every row was."""
    found = {}
    if "n_classes" in scores and not any(scores.interval(n) for n in scores if "bcubed" in n):
        total = scores["n_rows"]
        gaps = [
            scores.get("n_unclustered", 0) * (options.unclustered == "drop"),
            scores.get("n_unlabelled", 0) * (options.unlabelled == "drop"),
            scores.get("n_small_class_rows", 0),
        ]
        # One row may be left out for several reasons, so the counts give only bounds.
        found["labels"] = (max(0, total - sum(gaps)), total - max(gaps), total)
    if any(not math.isnan(scores.get(name, math.nan)) for name in ("sse", *INDICES)):
        coverage = Coverage.of(scores, options.unclustered)
        found["features"] = (coverage.scored, coverage.scored, coverage.rows)
    if all(low == total for low, _, total in found.values()):
        return []
    if len(set(found.values())) == 1:
        found = {"": found.popitem()[1]}
    return [
        Card(
            f"Rows scored by {side}" if side else "Rows scored",
            " to ".join(map(shown, sorted({low, high}))),
            f"of {shown(total)}",
        )
        for side, (low, high, total) in found.items()
    ]


def all_scores(scores: Scores) -> Table:
    columns = [column for column in zip(*score_cells(scores), strict=True) if any(column[1:])]
    return Table(
        "All scores", "", list(zip(*columns, ("meaning", *map(describe, scores)), strict=True))
    )


def render(title: str, sections: Sequence[Section], options: Mapping[str, Any]) -> Report:
    import jinja2

    from spark_clustereval.reporting.charts.style import data_uri

    source = resources.files("spark_clustereval.reporting").joinpath("page.html").read_text("utf-8")
    used = [
        [key, ", ".join(map(str, value)) if isinstance(value, list) else str(value)]
        for key, value in options.items()
        if value is not None
    ]
    page = jinja2.Template(source, autoescape=True, undefined=jinja2.StrictUndefined).render(
        title=title,
        sections=sections,
        options=Table("", "", [["option", "value"], *used]),
        data_uri=data_uri,
        generator=GENERATOR,
        version=__version__,
    )
    return Report(page.encode("ascii", "xmlcharrefreplace").decode())
