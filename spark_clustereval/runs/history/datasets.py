"""Which runs are of one dataset: those of its name, or else those that read the same input."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable
from functools import cache

from pyspark.sql import Column
from pyspark.sql import functions as F

from spark_clustereval.runs.history.summaries import RunSummary
from spark_clustereval.runs.store.input_paths import ResolvedPath


def absolute(path: str, working_folder: str | None) -> str:
    """Resolve a relative path, so that equal names in two folders stay apart."""
    if working_folder is None or re.match(r"/|[\w+.-]+:[/\\]", path):
        return path
    folder = re.sub("^file:/+", "/", working_folder)
    if folder.startswith("/"):
        return posixpath.normpath(f"{folder}/{path}")
    return f"{folder}/{path}"


def short_name(run: RunSummary) -> str:
    """Return the name of the table that the run read, or the last part of the path that it read."""
    if run.settings.get("input_table"):
        return run.input
    return re.split(r"[/\\]", run.input.rstrip("/\\"))[-1]


class Datasets:
    """Tells whether two runs are of one dataset, however the paths of their inputs are spelt."""

    def __init__(self, working_folder: str | None) -> None:
        """`working_folder` is the URI at which relative paths start, if that is known."""
        self._resolved = cache(lambda path: ResolvedPath.of(path, working_folder))

    def same_input(self, one: RunSummary, other: RunSummary) -> bool:
        if not (one.input and other.input):
            return False
        tables = [run.settings.get("input_table", "") for run in (one, other)]
        if any(tables):
            return len({table.replace("`", "").lower() for table in tables}) == 1
        return self._resolved(one.input) == self._resolved(other.input)

    def continues(self, run: RunSummary, earlier: RunSummary) -> bool:
        """Tell whether the earlier run is of the first run's dataset."""
        if _is_named(run):
            return earlier.dataset == run.dataset
        if _is_named(earlier) and earlier.dataset not in (run.dataset, short_name(run)):
            # A run that was given another name may cover another part of the same input.
            return False
        return self.same_input(run, earlier)

    def default_name(self, run: RunSummary, stored_runs: Iterable[RunSummary]) -> str:
        """Return the input's short name, or its whole path if another input has that name."""
        name = short_name(run)
        holders = [other for other in stored_runs if other.dataset == name]
        if all(self.same_input(run, holder) for holder in holders):
            return name
        return run.input


def _is_named(run: RunSummary) -> bool:
    # A review's answers take the name of the run that drew their pairs.
    return bool(run.settings.get("dataset") or run.settings.get("answers"))


def may_be_related(run: RunSummary) -> Column:
    """Select the rows of `runs` that have the run's dataset, or its input's short name."""
    is_related = F.col("dataset") == run.dataset
    if name := short_name(run).replace("`", "").lower():
        has_the_name = F.lower(F.translate("input", "`", "")).contains(name)
        is_related |= has_the_name | (F.col("dataset") == run.input)
    return is_related
