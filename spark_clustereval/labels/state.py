"""What is known about one clustering's cells. Each part is computed on first use, and once."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, Literal, NamedTuple

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_clustereval.errors import InputError, option_text
from spark_clustereval.inputs.changes import changed
from spark_clustereval.inputs.columns import is_whole
from spark_clustereval.inputs.keys import with_text_ids
from spark_clustereval.inputs.policies import ItemColumns, RowCounts, check_rows, count_rows
from spark_clustereval.inputs.sharing import local_table, shuffled_once, suits_a_plan
from spark_clustereval.inputs.truth import Matched
from spark_clustereval.labels.cells import DERIVED, apply_policies, count_cells, with_sizes
from spark_clustereval.labels.contingency import Contingency
from spark_clustereval.labels.histograms import summarise_cells
from spark_clustereval.options import LabelOptions
from spark_clustereval.spark.staging import Staging

MAX_DRIVER_CELLS = 200_000
# The cells travel inside every plan.
MAX_DRIVER_CHARACTERS = 16_000_000


class Cells(NamedTuple):
    """The cells with their sizes, and where a query finds them."""

    frame: DataFrame
    kept: Literal["on the driver", "in staging", "nowhere"]

    def shared(self, df: DataFrame, *keys: str) -> DataFrame:
        """Prepare a table made from the cells for several uses in one query."""
        return df if self.kept == "on the driver" else shuffled_once(df, *keys)


class LabelState:
    """The cells of one clustering, and their histograms.

    Once the histograms are known, or with a staging place, the cells are kept, and the tables read
    them. Until then a table costs only a check of the rows, and is counted from them when it is
    used.

    Args:
        join: Returns the rows with their labels. Joining a separate truth costs a scan.
    """

    # The columns of `with_sizes` that the scores read.
    _needed_sizes: tuple[str, ...] = ("a", "a_all", "top")

    def __init__(
        self, join: Callable[[], Matched], options: LabelOptions, staging: Staging | None = None
    ) -> None:
        self.join = join
        self._staging = staging
        # The options with the columns' names as the caller gave them, before any join.
        self.given = options if options.label_col else options.replace(min_class_size=1)
        self._keys = ["cluster", "label", *(["piece"] if options.has_singletons else [])]
        self._keys += options.group_keys
        self._listing: list[str] = []
        self._contingency: Contingency | None = None
        self._cells: Cells | None = None

    @cached_property
    def matched(self) -> Matched:
        return self.join()

    @cached_property
    def options(self) -> LabelOptions:
        return self.matched.renamed(self.given)

    @property
    def contingency(self) -> Contingency:
        """The histograms. Unless the cells are kept already, they take one scan and no write."""
        if self._contingency is not None:
            return self._contingency
        cells = apply_policies(self._unsized, self.options)
        return self._summarised(with_sizes(cells, self.options, *self._needed_sizes))

    @property
    def known_contingency(self) -> Contingency | None:
        """The histograms, if they cost nothing more."""
        return self._contingency

    @property
    def cells(self) -> Cells:
        """The cells, once the rows have been checked."""
        if self._cells is None:
            self.require_one_cluster_an_item()
            if self._contingency is None and self._staging is None:
                self.check()
                return Cells(self._counted(hashed=True), "nowhere")
            self._cells = self._kept_cells()
        return self._cells

    def staging(self) -> Staging | None:
        """Return the place that may hold temporary tables at this moment."""
        return self._staging

    def require_one_cluster_an_item(self) -> None:
        """Raise for a kind of clustering that has no cells."""

    def expect_cells(self) -> None:
        """Let the histograms' scan bring the cells along, if they are very few."""
        self._listing = self._keys

    def summarise(self) -> None:
        """Make the histograms now, unless staging the cells will give them anyway."""
        self.require_one_cluster_an_item()
        self.expect_cells()
        if self._staging is None:
            self.contingency  # noqa: B018

    def keep_cells(self) -> None:
        self.summarise()
        self.cells  # noqa: B018

    @contextmanager
    def staging_in(self, staging: Staging) -> Iterator[None]:
        """Use a place that someone else cleans up, unless this state has its own."""
        own = self._staging
        self._staging = self._staging or staging
        try:
            yield
        finally:
            if own is None:
                self._forget_staging()

    def require_whole_weights(self) -> None:
        """A table has no place for a note, so what makes a score undefined is an error there."""
        df = self.matched.df
        options = self.options
        if options.include_self or options.weight_col is None:
            return
        fractions = df.where(~is_whole(ItemColumns.of(df, options).weight))
        known = self._contingency
        if not fractions.isEmpty() if known is None else known.totals.fractional:
            raise InputError(
                f"{option_text('include_self', False)} counts rows, but column "
                f"{options.weight_col!r} holds fractions."
            )

    def check(self) -> RowCounts:
        """Raise for bad rows. A lazy result could fail only with a task's stack trace."""
        if self._contingency is not None:
            return self.contingency.counts
        return self._checked_counts

    @cached_property
    def _checked_counts(self) -> RowCounts:
        with self.matched.explaining_gaps():
            check_rows(counts := count_rows(self.matched.df, self.options), self.options)
        return counts

    def close(self) -> None:
        """Remove what was staged. Later breakdowns are recomputed from the input."""
        if self._staging is not None and self._staging.used:
            self._staging.clean_up()
        self._forget_staging()

    def _forget_staging(self) -> None:
        if self._cells is not None and self._cells.kept == "in staging":
            self._cells = None
        self._staging = None

    def changed(self) -> InputError:
        return changed(self.given.cluster_col, self.given.label_col)

    @cached_property
    def _unsized(self) -> DataFrame:
        return count_cells(self.matched.df, self.options)

    def _counted(self, hashed: bool) -> DataFrame:
        return self._sized(count_cells(self.matched.df, self.options, hashed=hashed))

    def _sized(self, cells: DataFrame) -> DataFrame:
        return with_sizes(apply_policies(cells, self.options), self.options)

    def _summarised(self, cells: DataFrame) -> Contingency:
        with self.matched.explaining_gaps():
            self._contingency = summarise_cells(cells, self.options, self._listing)
        return self._contingency

    def _kept_cells(self) -> Cells:
        staged = None
        if self._contingency is None and self._staging is not None:
            # Staged first, the cells give the histograms without a second scan.
            staged = self._staged(self._staging)
            self._summarised(staged)
        few = self.contingency.totals.n_cells <= MAX_DRIVER_CELLS
        if few and (local := self._on_the_driver(staged)) is not None:
            return Cells(local, "on the driver")
        if self._staging is None:
            return Cells(self._counted(hashed=True), "nowhere")
        if staged is None:
            staged = self._staged(self._staging)
            self._require_same_rows(*staged.agg(F.count("*"), F.sum("rows")).collect()[0])
        return Cells(staged, "in staging")

    def _staged(self, staging: Staging) -> DataFrame:
        stored = staging.put(self._counted(hashed=False).drop(*DERIVED))
        return apply_policies(stored, self.options)

    def _on_the_driver(self, staged: DataFrame | None) -> DataFrame | None:
        """Return the cells as a table of one partition, or None if their ids are too long."""
        counted = self._unsized if staged is None else staged
        keys = self._keys
        listed = self.contingency.listed
        rows: list[Any]
        if listed is None:
            texts = with_text_ids(counted, *keys).select(*keys, "rows", "mass")
            rows = texts.limit(MAX_DRIVER_CELLS + 1).collect()
            self._require_same_rows(len(rows), sum(row.rows for row in rows))
        else:
            rows = [[cell[name] for name in (*keys, "rows", "mass")] for cell in listed]
        characters = sum(len(text or "") for row in rows for text in row[:-2])
        # A cell's counts and the marks around its texts take about this much.
        spelt_out = characters + 20 * len(rows)
        if characters > MAX_DRIVER_CHARACTERS or not suits_a_plan(counted.sparkSession, spelt_out):
            return None
        kinds = {name: counted.schema[name].dataType for name in (*keys, "rows", "mass")}
        return self._sized(local_table(counted.sparkSession, rows, kinds))

    def _require_same_rows(self, cells: int, rows: int) -> None:
        if (cells, rows) != (self.contingency.totals.n_cells, self.contingency.counts.rows):
            raise self.changed()
