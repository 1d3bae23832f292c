"""The error that bad input raises, and checks of option values."""

from __future__ import annotations

from collections.abc import Collection


class InputError(ValueError):
    """The data or an option cannot be scored. The message names the cause and the remedy."""


def require_choice(option: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{option} must be one of {', '.join(map(repr, choices))}; got {value!r}.")


def rows_phrase(count: float) -> str:
    return "1 row" if count == 1 else f"{count:,.0f} rows"
