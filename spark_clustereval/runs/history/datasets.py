"""Which runs are of one dataset: those of its name, or else those that read the same input."""

from __future__ import annotations

import posixpath
import re
from functools import lru_cache

from pyspark.sql import Column
from pyspark.sql import functions as F

from spark_clustereval.runs.history.records import Record
from spark_clustereval.runs.history.run_index import RunIndex
from spark_clustereval.runs.store.input_paths import Place


def absolute(path: str, working: str | None) -> str:
    """Resolve a relative path, so that equal names in two folders stay apart."""
    if working is None or re.match(r"/|[\w+.-]+:[/\\]", path):
        return path
    folder = re.sub("^file:/+", "/", working)
    return posixpath.normpath(f"{folder}/{path}") if folder[0] == "/" else f"{folder}/{path}"


def short_name(run: Record) -> str:
    """Return the name of the run's table, or the last part of its path."""
    if run.settings.get("input_table"):
        return run.input
    return re.split(r"[/\\]", run.input.rstrip("/\\"))[-1]


class Datasets:
    def __init__(self, working: str | None) -> None:
        """`working` is the URI at which relative paths start, if that is known."""
        self._place = lru_cache(maxsize=None)(lambda path: Place.of(path, working))

    def same_input(self, one: Record, other: Record) -> bool:
        tables = [run.settings.get("input_table", "") for run in (one, other)]
        if not (one.input and other.input):
            return False
        if any(tables):
            return len({table.replace("`", "").lower() for table in tables}) == 1
        return self._place(one.input) == self._place(other.input)

    def continues(self, run: Record, earlier: Record) -> bool:
        """Tell whether the earlier run is of this run's dataset."""
        if _is_named(run):
            return earlier.dataset == run.dataset
        # Runs that were given another name may cover another part of the same input.
        usual = not _is_named(earlier) or earlier.dataset in (run.dataset, short_name(run))
        return usual and self.same_input(run, earlier)

    def default_name(self, run: Record, runs: RunIndex) -> str:
        """Return the input's short name, or its whole path if another input has that name."""
        holders = runs.find(F.col("dataset") == short_name(run))
        shared = any(not self.same_input(run, other) for other in holders)
        return run.input if shared else short_name(run)


def _is_named(run: Record) -> bool:
    # A review's answers take the name of the run that drew their pairs.
    return bool(run.settings.get("dataset") or run.settings.get("answers"))


def may_be_related(run: Record) -> Column:
    """Select the rows of `runs` that are of this dataset, or read an input of its short name."""
    name = short_name(run).replace("`", "").lower()
    alike = F.lower(F.translate("input", "`", "")).contains(name) & F.lit(bool(name))
    return (F.col("job") == run.job) & ((F.col("dataset") == run.dataset) | alike)
