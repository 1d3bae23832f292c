"""A dataset's registry of entity ids, which is that of its latest good run of `assign_ids`.

Each run stores its own. So one that dies or fails its gates changes nothing for the next.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from pyspark.sql import DataFrame

from spark_clustereval.errors import InputError
from spark_clustereval.runs.history.records import Record
from spark_clustereval.runs.store.destinations import Destination
from spark_clustereval.runs.store.tables import columns_of

JOB = "assign_ids"


def latest_registry(destination: Destination, runs: Iterable[Record]) -> DataFrame | None:
    """`runs` are the dataset's runs of this job, the latest first."""
    if (run := next((each for each in runs if each.is_good), None)) is None:
        return None
    rows = destination.rows_of("id_registry", [run.key])
    if rows.isEmpty():
        raise InputError(
            f"Run {run.id!r} is the latest good one of dataset {run.dataset!r}, but the table "
            "id_registry no longer has its rows. Restore them, or start again under another "
            "dataset."
        )
    return rows.select(*columns_of("id_registry"))


def require_continuation(
    stored: DataFrame | None, continued: int, options: Mapping[str, Any]
) -> None:
    """Refuse ids that were made from another registry than the dataset's, which would fork it."""
    if stored is None or (latest := stored.select("run").head(1)[0][0]) == continued:
        return
    raise InputError(
        f"The registry of dataset {options['dataset']!r} has seen {latest:,} runs, but these ids "
        f"continue one of {continued:,}. Another run may have been stored meanwhile. Assign them "
        "again, from the registry that read_registry gives."
    )
