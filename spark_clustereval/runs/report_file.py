"""The HTML page as a file on the driver."""

from __future__ import annotations

import os
from pathlib import Path

from spark_clustereval.errors import InputError, option_text
from spark_clustereval.reporting.page import GENERATOR


def check_report_path(name: str) -> None:
    path = Path(name)
    try:
        if "://" in name or name.startswith("dbfs:"):
            raise OSError(
                f"it must be a path on the driver; or use {option_text('store_report', True)}"
            )
        path.parent.mkdir(parents=True, exist_ok=True)
        if not os.access(path.parent, os.W_OK):
            raise OSError("its folder is read-only")
        if path.exists():
            with path.open("rb") as file:
                start = file.read(300)
            if start and f'name="generator" content="{GENERATOR}"'.encode() not in start:
                raise OSError("that file is not a report, and would be lost")
    except OSError as error:
        raise InputError(f"Cannot write {option_text('report', name)}: {error}.") from None
