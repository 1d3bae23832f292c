"""What changed between two clusterings for each slice: the rows with one value of a column.

A slice's score is the mean of its rows' scores in the whole table, so clusters may cross slices.
The rates come from `change_rates`, and each run's BCubed from the query behind `per_slice`. One
query joins them, and brings a row for each slice to the driver.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.errors import InputError, option_text
from spark_clustereval.inputs.columns import Field, find, with_a_type, without_variants
from spark_clustereval.inputs.keys import storable, text_of
from spark_clustereval.inputs.sharing import computed_once, local_table
from spark_clustereval.labels.breakdowns.bcubed_tables import slices_with_noise
from spark_clustereval.labels.change_rates import rates_by_slice
from spark_clustereval.labels.kinds import Labels
from spark_clustereval.labels.run_cells import cells_of_runs
from spark_clustereval.labels.two_runs import TwoRuns
from spark_clustereval.options import BreakdownOptions, LabelOptions
from spark_clustereval.results.comparison import ROUNDING
from spark_clustereval.results.scores import Score, Scores, metric_rows, undefined
from spark_clustereval.results.slices import SLICE_BCUBED, SLICE_RATES, Slice, Slices

MAX_SLICES = 10_000
_LOST = undefined("the baseline had rows of this slice, and the new run has none of them")
_ONE_SIDED = undefined("in one of the runs, no row of the slice has a cluster, or none a label")


def refuse_a_design(design: str | None) -> None:
    """Refuse to compare by slice if `design` is set, which says that the labels are a sample."""
    if design is not None:
        raise InputError(
            f"A comparison takes no {option_text('slice_col')} with {option_text('design')}, "
            "because a slice's change would be an estimate without an interval. Evaluate each run "
            "by slice, which gives intervals, or compare without labels for the slices' rates."
        )


class SliceChanges:
    """Computes what changed between two runs for the rows with each value of a column.

    Args:
        runs: The rows of both runs.
        options: The comparison's options.
        design: How the labelled classes were sampled, if they were.
        before: The baseline on the compared rows, or None without labels.
        after: The same for the new run.
    """

    def __init__(
        self,
        runs: TwoRuns,
        options: LabelOptions,
        design: str | None,
        before: Labels | None,
        after: Labels | None,
    ) -> None:
        # A row that only a joined table has is never compared, and its slice is not known.
        self._rows = runs.matched.df.where(F.col(runs.marks[0]).isNotNull())
        self._runs = runs._replace(matched=runs.matched._replace(df=self._rows))
        self._options = options
        self._design = design
        self._labelled = {} if before is None or after is None else {"old": before, "new": after}

    @computed_once
    def checked_field(self, slice_col: str) -> Field:
        """Return the column `slice_col`, or raise if it cannot divide a comparison into slices.

        A scan checks that it has at most `MAX_SLICES` values.
        """
        refuse_a_design(self._design)
        field = without_variants(find(self._rows, slice_col, "slice_col"), "slice_col")
        if "map<" in field.type.simpleString():
            raise InputError(
                f"Column {slice_col!r} ({option_text('slice_col')}) holds a map, by which rows "
                "cannot be grouped. Put one of its values into a column."
            )
        if self._rows.select(field.column).distinct().limit(MAX_SLICES + 1).count() > MAX_SLICES:
            raise InputError(
                f"Column {slice_col!r} ({option_text('slice_col')}) has more than {MAX_SLICES:,} "
                "values, which is the most for a comparison. Choose a column with fewer."
            )
        return with_a_type(field)

    def by(self, slice_col: str) -> Slices:
        """Return the scores of the rows with each value of the column."""
        field = self.checked_field(slice_col)
        cells = cells_of_runs(self._runs, self._options, slices=field.column)
        found = rates_by_slice(cells, self._options)
        for run, labels in self._labelled.items():
            bcubed = slices_with_noise(labels, BreakdownOptions(slice_col=slice_col))
            columns = [f"{name.removeprefix('bcubed_')} AS {run}_{name}" for name in SLICE_BCUBED]
            bcubed = bcubed.selectExpr("slice", *columns, f"noise / size AS {run}_noise")
            found = found.unionByName(bcubed, allowMissingColumns=True)
        values = (F.max(name).alias(name) for name in found.columns if name != "slice")
        texts = {
            "name": storable(F.col("slice"), field.type).cast("string"),
            "key": text_of(F.col("slice"), field.type),
        }
        joined = found.groupBy("slice").agg(*values).withColumns(texts).drop("slice")
        rows = joined.limit(MAX_SLICES).collect()
        parts = [Slice(row.name, row.key, self._scores(row.asDict())) for row in rows]
        return Slices(slice_col, parts, has_labels=bool(self._labelled))

    def table(self, slices: Slices) -> DataFrame:
        """Return a row for each slice, in the order in which the slices are printed."""
        names = ["total_weight"] if self._options.weight_col else []
        names += SLICE_RATES
        if slices.has_labels:
            names += [f"{name}{ending}" for name in SLICE_BCUBED for ending in ("", "_change")]
        rows = []
        for part in slices.ranked():
            values = {name: value for name, value, *_ in metric_rows(part.scores)}
            rows.append([part.key, int(part.scores["n_compared"]), *map(values.get, names)])
        columns = {"slice": self.checked_field(slices.column).type, "n_compared": T.LongType()}
        columns |= dict.fromkeys(names, T.DoubleType())
        return local_table(self._rows.sparkSession, rows, columns)

    def _scores(self, row: Mapping[str, Any]) -> Scores:
        """Return one slice's scores, from its row of the query."""
        scores = {"n_compared": Score(row["n_compared"] or 0)}
        if self._options.weight_col:
            scores["total_weight"] = Score(row["total_weight"] or 0)
        # Otherwise a run would pass every gate by dropping a slice. The null slice is spared,
        # since a caller's own join of two runs puts the removed rows there.
        if row["n_removed"] and not row["n_compared"] and row["key"] is not None:
            lost = list(SLICE_RATES)
            if self._labelled:
                lost += [f"{name}{ending}" for name in SLICE_BCUBED for ending in ("", "_change")]
            return Scores(scores | dict.fromkeys(lost, _LOST))
        if row["jaccard_distance"] is not None:
            scores |= {name: _score(row[name]) for name in SLICE_RATES}
        if row.get("new_noise") is None and row.get("old_noise") is None:
            return Scores(scores)
        for name in SLICE_BCUBED:
            scores[name] = _score(row[f"new_{name}"])
            scores[f"{name}_change"] = _change(row[f"old_{name}"], row[f"new_{name}"])
        if self._options.unclustered is None and (row["new_noise"] or row["old_noise"]):
            # Gates discount a slice's precision by its noise.
            scores["scored_noise_share"] = Score(row["new_noise"])
            scores["scored_noise_share_change"] = _change(row["old_noise"], row["new_noise"])
        return Scores(scores)


def _score(value: float | None) -> Score:
    return _ONE_SIDED if value is None else Score(value)


def _change(before: float | None, after: float | None) -> Score:
    if before is None or after is None:
        return _ONE_SIDED
    return Score(0.0 if abs(after - before) < ROUNDING else after - before)
