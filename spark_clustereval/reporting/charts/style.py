"""What all plots share: colours, titles, and users' text kept as text."""

from __future__ import annotations

import base64
import functools
import io
import re
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, ParamSpec

import matplotlib
from matplotlib import font_manager
from matplotlib.figure import Figure

from spark_clustereval.reporting.wording import plain_id

Arguments = ParamSpec("Arguments")

# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
COLORS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000")
BLUE = COLORS[0]
RED = COLORS[5]
GREY = "#B0B0B0"
MARKERS = "o^s"
_FONTS = ("DejaVu Sans", "Noto Sans CJK SC", "Noto Sans CJK JP", "PingFang SC", "Microsoft YaHei")


class Hotspot(NamedTuple):
    """An area of a plot that has a tooltip in a report: some dots, or one box.

    Its points are in the coordinates of the plot's data.
    """

    axes: Any
    # The dots, or the box's two corners.
    points: Any
    text: str
    # The cluster whose card a click leads to.
    cluster: str | None = None
    is_box: bool = False
    # A dot of a higher layer is drawn on top.
    layer: float = 0


class NotebookFigure(Figure):
    """Shows a figure in a notebook without pyplot, whose global state is the user's."""

    # What a report says where the pointer rests on the figure.
    hotspots: Sequence[Hotspot] = ()
    # The boxes of the names that are written on a map. They lie over every other hotspot.
    name_spots: Sequence[Hotspot] = ()

    def _repr_png_(self) -> bytes:
        stream = io.BytesIO()
        self.savefig(stream, format="png", dpi=110)
        return stream.getvalue()


def styled(draw: Callable[Arguments, Figure]) -> Callable[Arguments, Figure]:
    """Make a drawing function use the library's style, without changing the user's settings."""

    @functools.wraps(draw)
    def in_style(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Figure:
        installed = {font.name for font in font_manager.fontManager.ttflist}
        settings: Any = {
            "font.family": [*(name for name in _FONTS if name in installed), "sans-serif"],
            "font.size": 9,
            "text.usetex": False,
            "text.parse_math": True,
            "axes.spines.top": False,
            "axes.spines.right": False,
            "legend.frameon": False,
        }
        with matplotlib.rc_context(settings):
            return draw(*args, **kwargs)

    return in_style


def new_figure(title: str, remark: str, height: float = 5) -> NotebookFigure:
    """Return an empty figure with a title above, and with `remark` as its caption below."""
    figure = NotebookFigure(figsize=(8, height), layout="constrained")
    figure.suptitle(literal(title, 80), x=0.01, ha="left", fontsize=12, fontweight="bold")
    figure.supxlabel(remark, x=0.01, ha="left", fontsize=8, color="#555555")
    return figure


def literal(text: str | None, most: int = 24) -> str:
    """Return the text shortened and escaped, so that Matplotlib shows it as it is.

    Matplotlib would otherwise typeset what stands between two dollar signs.
    """
    if text is None:
        text = "(none)"
    text = re.sub(r"[\x00-\x1f\ufffe\uffff]", " ", plain_id(text))
    if len(text) > most:
        text = text[: most - 1] + "…"
    return text.replace("$", r"\$")


def natural(text: str) -> list[tuple[int, str]]:
    """Return a sort key that compares digits as numbers, so that 2 comes before 10."""
    parts = re.split(r"(\d+)", text)
    return [(len(part) if part.isdigit() else 0, part) for part in parts]


def data_uri(figure: Figure) -> str:
    """Return the figure as a data URI of SVG.

    The browser sets its text, so every script shows whatever fonts the driver has.
    """
    stream = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        layout = figure.get_layout_engine()
        if layout is not None:
            # Left to `savefig`, the layout would cost a second drawing of everything.
            layout.execute(figure)
            figure.set_layout_engine(None)
        figure.savefig(stream, format="svg", dpi=150, metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(stream.getvalue()).decode()
