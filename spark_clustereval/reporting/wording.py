"""Numbers and ids as a page spells them."""

from __future__ import annotations

import json
import math
import re
from contextlib import suppress
from typing import Any

import numpy as np

from spark_clustereval.errors import percent
from spark_clustereval.results.scores import format_number


def shown(value: Any) -> str:
    if isinstance(value, float) and math.isfinite(value) and value % 1:
        if abs(value) < 0.001:
            # What is below the ninth decimal is rounding.
            return plain_numbers(f"{value:.1e}") if abs(value) >= 1e-9 else "0"
        return fixed(value, 3 if abs(value) < 10 else 1 if abs(value) < 1000 else 0)
    if isinstance(value, int | float):
        return format_number(value + 0)
    return "(none)" if value is None else clipped(plain_id(str(value)), 200)


def fixed(value: float, decimals: int, sign: str = "") -> str:
    """Round to so many decimals, without the minus sign of a value that becomes 0."""
    return f"{round(value, decimals) + 0.0:{sign},.{decimals}f}"


def plain_numbers(text: str) -> str:
    """Spell out the numbers that a text has with an exponent."""
    return re.sub(
        r"\d(\.\d+)?e[+-]?\d\d?\b",
        lambda m: np.format_float_positional(float(m[0]), trim="-"),
        text,
    )


def plain_id(text: str) -> str:
    """Return an id of several parts, which travels as JSON, as those parts."""

    def parts(value: Any) -> list[str]:
        if isinstance(value, dict | list):
            return [
                part
                for each in (value.values() if isinstance(value, dict) else value)
                for part in parts(each)
            ]
        return [value if isinstance(value, str) else json.dumps(value)]

    if text.startswith('{"id":'):
        with suppress(ValueError, RecursionError):
            return " / ".join(parts(json.loads(text, parse_float=str)))
    return text


def clipped(text: str, most: int) -> str:
    return text if len(text) <= most else text[:most] + "…"


def counted(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'' if count == 1 else 'es' if noun.endswith('s') else 's'}"


def share_text(share: float) -> str:
    """Return a share in percent, with two digits even if it is small."""
    if not share >= 1e-12:
        return "none"
    return percent(share) if share >= 0.1 else plain_numbers(f"{100 * share:.2g}") + "%"
