"""Checking, before any work is done, that the HTML report can be written to the driver's disk."""

from __future__ import annotations

import os
from pathlib import Path

from spark_clustereval.errors import InputError, option_text
from spark_clustereval.reporting.page import GENERATOR

# A report names its generator within this many bytes of its start.
_HEAD_BYTES = 300


def check_report_path(name: str) -> None:
    """Make the report's folder, and raise an InputError if the report cannot be written there.

    An earlier report or an empty file may be overwritten, but no other file.
    """
    path = Path(name)
    try:
        if "://" in name or name.startswith("dbfs:"):
            raise OSError(
                f"it must be a path on the driver; or use {option_text('store_report', True)}"
            )
        path.parent.mkdir(parents=True, exist_ok=True)
        if not os.access(path.parent, os.W_OK):
            raise OSError("its folder is read-only")
        if path.exists() and not _is_empty_or_a_report(path):
            raise OSError("that file is not a report, and would be lost")
    except OSError as error:
        raise InputError(f"Cannot write {option_text('report', name)}: {error}.") from None


def _is_empty_or_a_report(path: Path) -> bool:
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    generator_tag = f'name="generator" content="{GENERATOR}"'.encode()
    return not head or generator_tag in head
