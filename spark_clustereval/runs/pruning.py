"""Removing the large tables of a dataset's old runs, as `keep_runs` asks."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from pyspark.sql import functions as F

from spark_clustereval.runs.history.summaries import RunSummary
from spark_clustereval.runs.store.destinations import Destination
from spark_clustereval.runs.store.stored_attempts import remove_rows

# Gates, trends and `history` read the first four. A sheet of labelled entities serves as a truth
# for ever, and cannot be read without the last two.
_ALWAYS_KEPT = ("runs", "metrics", "gates", "per_group", "labelling_draws", "labelling_population")


def prune(
    destination: Destination, runs: Sequence[RunSummary], keep_runs: int, new_key: str
) -> None:
    """Prune the runs that are older than the `keep_runs` latest good ones.

    `runs` are those of one job and dataset, the latest first. The run of `new_key` has just been
    written, and is spared even if it is a backfill. Pruning may be cut short and begun again.
    """
    good_positions = [position for position, run in enumerate(runs) if run.is_good]
    if len(good_positions) < keep_runs:
        return
    old_runs = runs[good_positions[keep_runs - 1] + 1 :]
    old_keys = {run.key for run in old_runs} - {new_key}
    if not old_keys:
        return
    for table in destination.result_tables():
        if table not in _ALWAYS_KEPT:
            remove_rows(destination, table, old_keys - _needed(destination, table, runs, old_runs))


def _needed(
    destination: Destination, table: str, runs: Sequence[RunSummary], old_runs: Sequence[RunSummary]
) -> set[str]:
    """Return the keys of runs whose rows in this table are still needed, however old they are."""
    if table == "id_registry":
        # A rerun of the oldest run that is kept continues the registry from before that run.
        return set([run.key for run in old_runs if run.is_good][:1])
    if table == "review_pairs":
        return _open_reviews(destination, [run.key for run in runs])
    return set()


def _open_reviews(destination: Destination, keys: Collection[str]) -> set[str]:
    """Return the keys of the runs that hold a sample which none of them has all the answers to."""
    sample = F.substring_index("pair", "-", 1).alias("sample")
    is_answered = F.bool_and(F.isnotnull("is_match")).alias("is_answered")
    pairs = destination.rows_of("review_pairs", keys)
    samples = pairs.groupBy("run_key", sample).agg(is_answered).collect()
    answered = {row.sample for row in samples if row.is_answered}
    return {row.run_key for row in samples if row.sample not in answered}
