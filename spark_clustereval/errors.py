"""The error that bad input raises, checks of values, and how messages spell options and numbers."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Integral

# Takes an option's name, and its value or `...` for none.
OptionSpeller = Callable[[str, object], str]


class InputError(ValueError):
    """The data or an option cannot be scored. The message names the cause and the remedy."""


class Interfered(InputError):
    """Another process changed what a run was using, so a retry of the job may succeed."""


class MissingIdError(InputError):
    """Rows lack a cluster or a label, and the policy for them is "error"."""

    def __init__(self, message: str, policy: str = "") -> None:
        super().__init__(message)
        self.policy = policy


def as_argument(name: str, value: object) -> str:
    """Spell an option as in a Python call. A value of `...` gives the name alone."""
    return name if value is ... else f"{name}={value!r}"


_SPELLER: ContextVar[OptionSpeller] = ContextVar("option_speller", default=as_argument)


def option_text(name: str, value: object = ...) -> str:
    """Return an option, with or without a value, as the reader of an error would write it.

    That is `noise_label=[]` in Python, and `--noise-label none` in a job. Call it when the message
    is made, not on import.
    """
    return _SPELLER.get()(name, value)


@contextmanager
def options_spelt_by(speller: OptionSpeller) -> Iterator[None]:
    """Make `option_text` use this speller inside the block. A job spells options as flags."""
    token = _SPELLER.set(speller)
    try:
        yield
    finally:
        _SPELLER.reset(token)


def percent(share: float) -> str:
    """Return a share in whole percent, without rounding a part to none or to all."""
    if 0 < share < 0.01:
        return "under 1%"
    if 0.99 < share < 1:
        return "over 99%"
    return f"{share:.0%}"


def threshold_text(threshold: float) -> str:
    """Return a threshold with all its digits.

    A threshold that is rounded up would no longer link the pairs whose score equals it.
    """
    return repr(float(threshold)).removesuffix(".0")


def require_choice(option: str, value: object, choices: Collection[str]) -> None:
    """Raise an InputError that lists the choices, unless the value is one of them."""
    if not isinstance(value, str) or value not in choices:
        listed = ", ".join(map(repr, choices))
        raise InputError(f"{option_text(option)} must be one of {listed}; got {value!r}.")


def rows_phrase(count: float) -> str:
    """Return a count with its noun, as "1 row" or "1,200 rows"."""
    return "1 row" if count == 1 else f"{count:,.0f} rows"


def require_count(option: str, value: object, low: int, high: int) -> None:
    """Raise an InputError unless the value is a whole number from `low` to `high`."""
    if not isinstance(value, Integral) or not low <= int(value) <= high:
        raise InputError(
            f"{option_text(option)} must be a whole number from {low} to {high:,}; got {value!r}."
        )
