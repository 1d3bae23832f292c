"""Runs the steps from labelled rows to totals for one clustering, each on first use and once.

In come the rows with their labels (`inputs.truth.Matched`) and the options. Out go two things.
`LabelState.contingency` holds the totals, from `cells.count_cells` and then
`histograms.summarise_cells`, and `scores.label_scores` reads it next. `LabelState.cells` is the
table with a row for each pair of a cluster and a label, which `breakdowns` reads.
"""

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
from spark_clustereval.labels.histograms import Contingency, summarise_cells
from spark_clustereval.options import LabelOptions
from spark_clustereval.spark.staging import Staging

MAX_DRIVER_CELLS = 200_000
# The cells travel inside every plan.
MAX_DRIVER_CHARACTERS = 16_000_000


class Cells(NamedTuple):
    """The table of cells with their cluster and class sizes, and where that table is kept.

    If it is kept "nowhere", each query on it counts the input's rows again.
    """

    frame: DataFrame
    kept: Literal["on the driver", "in staging", "nowhere"]

    def shared(self, df: DataFrame, *keys: str) -> DataFrame:
        """Return `df`, a table made from the cells, so that one query can use it several times.

        It is shuffled once by `keys`, unless the cells are on the driver and so are cheap to
        reread.
        """
        return df if self.kept == "on the driver" else shuffled_once(df, *keys)


class LabelState:
    """The cells of one clustering, and the totals that its scores are computed from.

    A cell is the set of rows with one cluster and one label. Once the totals are known, or if there
    is a staging place for temporary tables, the cells are kept, and breakdowns read them. Until
    then, asking for a breakdown only checks the rows, and each query on it counts them afresh.

    Args:
        join: Returns the rows with their labels. Joining a separate truth costs a scan.
        options: The columns' names, and the policies for rows without a cluster or a label.
        staging: Where the cells may be written, if anywhere.
    """

    # The columns of `with_sizes` that the scores read.
    _needed_sizes: tuple[str, ...] = ("a", "a_all", "top")

    def __init__(
        self, join: Callable[[], Matched], options: LabelOptions, staging: Staging | None = None
    ) -> None:
        self.join = join
        self._staging = staging
        # The options with the columns' names as the caller gave them, before any join.
        self.caller_options = options if options.label_col else options.replace(min_class_size=1)
        self._keys = ["cluster", "label"]
        if options.has_singletons:
            self._keys.append("piece")
        self._keys += options.group_keys
        # The keys by which the totals' scan also lists the cells, once they are wanted.
        self._listing: list[str] = []
        self._contingency: Contingency | None = None
        self._cells: Cells | None = None

    @cached_property
    def matched(self) -> Matched:
        """The input's rows with their labels."""
        return self.join()

    @cached_property
    def options(self) -> LabelOptions:
        """The options, with the label column under the name that it has in `matched`."""
        return self.matched.renamed(self.caller_options)

    @property
    def contingency(self) -> Contingency:
        """The totals behind every score. Computing them takes one scan and no write."""
        if self._contingency is not None:
            return self._contingency
        cells = apply_policies(self._unsized, self.options)
        return self._summarised(with_sizes(cells, self.options, *self._needed_sizes))

    @property
    def known_contingency(self) -> Contingency | None:
        """The totals if they have been computed already, or else None."""
        return self._contingency

    @property
    def cells(self) -> Cells:
        """The table with a row for each pair of a cluster and a label.

        Asking for it checks the input's rows, and raises for those that the options do not allow.
        """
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
        """Raise if an item may have several clusters, which is never so in this class.

        The subclasses for soft or overlapping clusters override this, as they have no cells.
        """

    def expect_cells(self) -> None:
        """Ask the scan for the totals to collect the cells too, if they are very few."""
        self._listing = self._keys

    def summarise(self) -> None:
        """Compute the totals now, unless there is a place for temporary tables.

        In that case they are computed later, from the cells that are written there, which saves a
        scan.
        """
        self.require_one_cluster_an_item()
        self.expect_cells()
        if self._staging is None:
            self.contingency  # noqa: B018

    def keep_cells(self) -> None:
        """Compute the totals now, and keep the cells on the driver or in staging if possible."""
        self.summarise()
        self.cells  # noqa: B018

    @contextmanager
    def staging_in(self, staging: Staging) -> Iterator[None]:
        """In this block, write temporary tables to `staging`, unless the state has its own place.

        The caller removes those tables afterwards.
        """
        had_staging = self._staging is not None
        self._staging = self._staging or staging
        try:
            yield
        finally:
            if not had_staging:
                self._forget_staging()

    def require_whole_weights(self) -> None:
        """Raise if `include_self=False` meets fractional weights.

        A score would be undefined with a note in this case, but a table has no place for a note.
        """
        df = self.matched.df
        options = self.options
        if options.include_self or options.weight_col is None:
            return
        fractions = df.where(~is_whole(ItemColumns.of(df, options).weight))
        if self._contingency is None:
            has_fractions = not fractions.isEmpty()
        else:
            has_fractions = bool(self._contingency.totals.fractional)
        if has_fractions:
            raise InputError(
                f"{option_text('include_self', False)} counts rows, but column "
                f"{options.weight_col!r} holds fractions."
            )

    def check(self) -> RowCounts:
        """Return the counts of rows, and raise an InputError for rows that no policy allows.

        Lazy tables call this first, because later they could fail only with a task's stack trace.
        """
        if self._contingency is not None:
            return self.contingency.counts
        return self._checked_counts

    @cached_property
    def _checked_counts(self) -> RowCounts:
        with self.matched.explaining_gaps():
            counts = count_rows(self.matched.df, self.options)
            check_rows(counts, self.options)
        return counts

    def close(self) -> None:
        """Delete the temporary tables. A later breakdown that needs them reads the input again."""
        if self._staging is not None and self._staging.used:
            self._staging.clean_up()
        self._forget_staging()

    def _forget_staging(self) -> None:
        if self._cells is not None and self._cells.kept == "in staging":
            self._cells = None
        self._staging = None

    def changed(self) -> InputError:
        """Return the error for an input that gave other rows in a second scan."""
        return changed(self.caller_options.cluster_col, self.caller_options.label_col)

    @cached_property
    def _unsized(self) -> DataFrame:
        """The cells as they are counted, before the policies and the sizes are added."""
        return count_cells(self.matched.df, self.options)

    def _counted(self, hashed: bool) -> DataFrame:
        """Return the cells with their sizes, as a lazy query on the input's rows."""
        return self._sized(count_cells(self.matched.df, self.options, hashed=hashed))

    def _sized(self, cells: DataFrame) -> DataFrame:
        return with_sizes(apply_policies(cells, self.options), self.options)

    def _summarised(self, cells: DataFrame) -> Contingency:
        """Reduce the cells to their totals in one query, and keep the result."""
        with self.matched.explaining_gaps():
            self._contingency = summarise_cells(cells, self.options, self._listing)
        return self._contingency

    def _kept_cells(self) -> Cells:
        """Return the cells, collected on the driver if few, or else written to a temporary table.

        Without a place for temporary tables, many cells stay a lazy query on the input.
        """
        staged = None
        if self._contingency is None and self._staging is not None:
            # Staged first, the cells give the histograms without a second scan.
            staged = self._staged(self._staging)
            self._summarised(staged)
        if self.contingency.totals.n_cells <= MAX_DRIVER_CELLS:
            local = self._on_the_driver(staged)
            if local is not None:
                return Cells(local, "on the driver")
        if self._staging is None:
            return Cells(self._counted(hashed=True), "nowhere")
        if staged is None:
            staged = self._staged(self._staging)
            n_cells, n_rows = staged.agg(F.count("*"), F.sum("rows")).collect()[0]
            self._require_same_rows(n_cells, n_rows)
        return Cells(staged, "in staging")

    def _staged(self, staging: Staging) -> DataFrame:
        stored = staging.put(self._counted(hashed=False).drop(*DERIVED))
        return apply_policies(stored, self.options)

    def _on_the_driver(self, staged: DataFrame | None) -> DataFrame | None:
        """Collect the cells into a local table, or return None if their ids are too long.

        They are read from the temporary table `staged` if there is one.
        """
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
        characters = sum(len(text or "") for row in rows for text in row[: len(keys)])
        # A cell's counts and the marks around its texts take about this much.
        spelt_out = characters + 20 * len(rows)
        if characters > MAX_DRIVER_CHARACTERS or not suits_a_plan(counted.sparkSession, spelt_out):
            return None
        kinds = {name: counted.schema[name].dataType for name in (*keys, "rows", "mass")}
        return self._sized(local_table(counted.sparkSession, rows, kinds))

    def _require_same_rows(self, cells: int, rows: int) -> None:
        """Raise unless a second scan found as many cells and rows as the scan for the totals."""
        if (cells, rows) != (self.contingency.totals.n_cells, self.contingency.counts.rows):
            raise self.changed()
