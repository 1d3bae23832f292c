"""The options in the form in which a stored run and a report record them."""

from collections.abc import Mapping
from typing import Any

from spark_clustereval.declaring import Arguments

_DATAFRAMES = ("truth", "baseline", "assignments", "population", "judged", "decisions", "registry")


def recordable(options: Arguments | Mapping[str, Any]) -> dict[str, Any]:
    """Return the options that a run or a report records, as values that JSON can hold.

    DataFrames are left out. So is `staging`, which changes no result and may hold a password, and
    so are the clusters' `names`, which are data even as a dict.
    """
    left_out = (*_DATAFRAMES, "staging", "names")
    return {name: _plain(value) for name, value in options.items() if name not in left_out}


def _plain(value: Any) -> Any:
    """Return a collection as a list, and a NumPy value as Python's."""
    if isinstance(value, list | tuple | set | range):
        return [_plain(item) for item in value]
    if hasattr(value, "tolist"):
        return value.tolist()
    return value
