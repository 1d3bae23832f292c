"""The attempts that an output holds: finding them, telling which are outdated, and removing them.

An attempt is one job's try at storing a run. It writes `metrics` first and `runs` last, and both
have its `created_at`. So an attempt that is only in `metrics` is unfinished, and one in `runs` is
committed.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from datetime import datetime
from typing import NamedTuple

from spark_clustereval.runs.store.destinations import Destination
from spark_clustereval.runs.store.keys import FIRST_KEY, PREFIX_LENGTH
from spark_clustereval.runs.store.times import from_micros
from spark_clustereval.spark.staging import Staging, tidying

# In formats 1 and 2, a staged table whose name ends so says that the others are whole.
MARK_SUFFIX = "_complete"


class StoredAttempt(NamedTuple):
    """The order of the fields is that in which attempts of one run id sort: the last one counts."""

    created_at: datetime
    key: str
    is_committed: bool
    # False if `repair` took the attempt for a dead one just before it committed.
    has_metrics: bool


def stored_attempts(
    destination: Destination,
    prefix: str,
    known_commits: Mapping[str, datetime],
    ignored_key: str | None = None,
) -> list[StoredAttempt]:
    """Return the attempts whose keys begin with the prefix, in their order.

    `known_commits` has the times of keys that were seen committed before, which are not read again.
    """
    # `runs` is read first, so that the metrics of every commit that is seen were written by then.
    keys_in_runs = destination.keys_in("runs", prefix) - {ignored_key}
    commits = {key: known_commits[key] for key in keys_in_runs if key in known_commits}
    commits |= _times(destination, "runs", keys_in_runs - commits.keys())
    keys_in_metrics = destination.keys_in("metrics", prefix) - {ignored_key}
    unfinished = _times(destination, "metrics", keys_in_metrics - commits.keys())
    return sorted(
        StoredAttempt(created_at, key, key in commits, key in keys_in_metrics)
        for key, created_at in (commits | unfinished).items()
    )


def _times(destination: Destination, table: str, keys: Collection[str]) -> dict[str, datetime]:
    if not keys:
        return {}
    rows = destination.rows_of(table, keys).selectExpr("run_key", "unix_micros(created_at)")
    # In one partition, `distinct` needs no shuffle.
    return {key: from_micros(micros) for key, micros in rows.coalesce(1).distinct().collect()}


def owners_of(destination: Destination, keys: Collection[str]) -> set[tuple[str, str]]:
    """Return the different pairs of job and dataset that these committed attempts belong to."""
    rows = destination.rows_of("runs", keys).select("job", "dataset").collect()
    return {(row.job, row.dataset) for row in rows}


def counting_attempt(attempts: Iterable[StoredAttempt]) -> StoredAttempt | None:
    """Return the attempt that is the run, out of those of one run id."""
    whole = [attempt for attempt in attempts if attempt.is_committed and attempt.has_metrics]
    return max(whole, default=None)


def outdated_keys(attempts: Collection[StoredAttempt]) -> set[str]:
    """Return the keys of those attempts of one run id that can never count any more."""
    counting = counting_attempt(attempts)
    if counting is None:
        return set()
    return {attempt.key for attempt in attempts if attempt < counting or not attempt.has_metrics}


def remove_attempts(destination: Destination, keys: Collection[str]) -> None:
    """Remove all that these attempts wrote.

    Their rows in `runs` go first, so that no reader takes a part of an attempt for a run. Their
    metrics go last, so that whoever comes after a job that dies here finds what is left.
    """
    if not keys:
        return
    remove_rows(destination, "runs", keys)
    for table in destination.result_tables():
        if table not in ("runs", "metrics"):
            remove_rows(destination, table, keys)
    for name in destination.staging_names():
        if name[: len(FIRST_KEY)] in keys:
            remove_staging(destination.staging(name))
    remove_rows(destination, "metrics", keys)


def remove_staging(staging: Staging) -> None:
    """Remove a job's temporary tables, so that a part of them never passes for a staged run."""
    with tidying():
        for table in staging.tables():
            if table.endswith(MARK_SUFFIX):
                staging.remove(table)
        staging.clean_up()


def remove_rows(destination: Destination, table: str, keys: Collection[str]) -> None:
    """Remove the rows of these keys from a table, and leave a table that has none untouched."""
    prefixes = {key[:PREFIX_LENGTH] for key in keys}
    # The keys of one run id are found without listing those of all the others.
    prefix = prefixes.pop() if len(prefixes) == 1 else "r"
    present = destination.keys_in(table, prefix)
    destination.remove(table, present.intersection(keys))
