"""Passing one set of options on to functions that each take some of them."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

Result = TypeVar("Result")


def parameters(function: Callable[..., Any]) -> set[str]:
    return set(inspect.signature(function).parameters)


def call(
    function: Callable[..., Result], df: Any, options: Mapping[str, Any], **fixed: Any
) -> Result:
    given = {**options, **fixed}
    return function(df, **{name: given[name] for name in parameters(function) & given.keys()})
