"""A dataset's registry of entity ids, which is that of its latest good run of `assign_ids`.

Each run stores a registry of its own. So a run that dies or fails its gates changes nothing for the
next one.
"""

from __future__ import annotations

from collections.abc import Iterable

from pyspark.sql import DataFrame

from spark_clustereval.errors import InputError, option_text
from spark_clustereval.results.verdicts import GatesFailed, Run, failures
from spark_clustereval.runs.history.dataset_history import DatasetHistory
from spark_clustereval.runs.history.summaries import RunSummary
from spark_clustereval.runs.store.destinations import Destination
from spark_clustereval.runs.store.tables import columns_of


def latest_registry(destination: Destination, runs: Iterable[RunSummary]) -> DataFrame | None:
    """Return the registry of the first good one among runs of `assign_ids`, if one is good."""
    run = next((run for run in runs if run.is_good), None)
    if run is None:
        return None
    rows = destination.rows_of("id_registry", [run.key])
    if rows.isEmpty():
        raise InputError(
            f"Run {run.id!r} is the latest good one of dataset {run.dataset!r}, but the table "
            f"id_registry no longer has its rows, which {option_text('keep_runs')} may have "
            "pruned. Restore them, or start again under another dataset."
        )
    return rows.select(*columns_of("id_registry"))


def require_registry_kept(
    destination: Destination, history: DatasetHistory, continued_runs: int, run: Run
) -> None:
    """Refuse to store a run of lasting ids that would fork the dataset's registry, or remove it.

    `continued_runs` is how many runs the registry had seen from which the ids were made.
    """
    stored = latest_registry(destination, history.runs_before())
    if stored is not None:
        stored_runs = stored.select("run").head(1)[0].run
        if stored_runs != continued_runs:
            raise InputError(
                f"The registry of dataset {history.new_run.dataset!r} has seen {stored_runs:,} "
                f"runs, but these ids continue one of {continued_runs:,}. Another run may have "
                "been stored meanwhile. Assign them again, from the registry that read_registry "
                "gives."
            )
    replaced = history.replaced()
    will_be_good = run.passed and history.new_run.is_good
    if will_be_good or replaced is None or not replaced.is_good:
        return
    kept = f"It is not stored, so the good run {run.run_id!r} and its registry stay as they are."
    if run.passed:
        raise InputError(f"A trial cannot replace a run that holds a registry. {kept}")
    raise GatesFailed("\n".join([*failures(run.verdicts), kept]), run.verdicts)
