"""Numbers and ids as a page spells them."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from spark_clustereval.errors import percent
from spark_clustereval.results.scores import format_number


def shown(value: Any) -> str:
    """Spell any value for a page: a number rounded by its size, an id clipped, None as "(none)"."""
    if isinstance(value, float) and math.isfinite(value) and value % 1:
        if abs(value) < 0.001:
            # What is below the ninth decimal is rounding.
            return plain_numbers(f"{value:.1e}") if abs(value) >= 1e-9 else "0"
        if abs(value) < 10:
            return fixed(value, 3)
        return fixed(value, 1 if abs(value) < 1000 else 0)
    if isinstance(value, int | float):
        # Adding 0 turns -0.0 into 0.0, and a boolean into a number.
        return format_number(value + 0)
    return "(none)" if value is None else clipped(plain_id(str(value)), 200)


def fixed(value: float, decimals: int, sign: str = "") -> str:
    """Round to so many decimals, without the minus sign of a value that becomes 0."""
    return f"{round(value, decimals) + 0.0:{sign},.{decimals}f}"


def plain_numbers(text: str) -> str:
    """Spell out the numbers that a text has with an exponent."""
    return re.sub(
        r"\d(\.\d+)?e[+-]?\d\d?\b",
        lambda match: np.format_float_positional(float(match[0]), trim="-"),
        text,
    )


def plain_id(text: str) -> str:
    """Return an id for display. One of several parts, held as JSON, becomes "a / b"."""

    def parts(value: Any) -> list[str]:
        if isinstance(value, dict):
            return parts(list(value.values()))
        if isinstance(value, list):
            return [part for element in value for part in parts(element)]
        return [value if isinstance(value, str) else json.dumps(value)]

    if text.startswith('{"id":'):
        with suppress(ValueError, RecursionError):
            return " / ".join(parts(json.loads(text, parse_float=str)))
    return text


def clipped(text: str, most: int) -> str:
    """Return the first `most` characters of a text, with an ellipsis if it was longer."""
    return text if len(text) <= most else text[:most] + "…"


def counted(count: float, noun: str) -> str:
    """Return a count with its noun, as in "1 class" or "1,200 classes"."""
    if count != 1:
        noun += "es" if noun.endswith("s") else "s"
    return f"{count:,.0f} {noun}"


def joined(parts: Sequence[str]) -> str:
    """Return one or more parts as a list in a sentence, as in "a, b and c"."""
    *first, last = parts
    return f"{', '.join(first)} and {last}" if first else last


def share_text(share: float) -> str:
    """Return a share in percent, with two digits even if it is small."""
    if not share >= 1e-12:
        return "none"
    return percent(share) if share >= 0.1 else plain_numbers(f"{100 * share:.2g}") + "%"
