"""Tying each metric and breakdown to the function that computes it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from spark_clustereval.definitions.breakdowns import BREAKDOWNS
from spark_clustereval.definitions.metrics import METRICS

Function = TypeVar("Function", bound=Callable[..., Any])

# Filled by `computes`, as the modules that hold the functions are imported.
FUNCTIONS: dict[str, Callable[..., Any]] = {}


def computes(function: Function) -> Function:
    """Register the function as the one that computes the metric or breakdown of its name."""
    if function.__name__ not in METRICS | BREAKDOWNS:
        raise LookupError(f"Add an entry for {function.__name__} to spark_clustereval.definitions.")
    FUNCTIONS[function.__name__] = function
    return function
