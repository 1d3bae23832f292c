"""The margin of a change in BCubed F1 between two runs: the half-width of its 95% interval.

The margin is *paired*: both runs are scored on the same rows, so that most of their error cancels.
A cell here is the rows that share a new cluster, a baseline cluster and a label.

A row's *influence* is how far it moves a score. On BCubed precision P it is 2p - P(its cluster) -
P, where p is its own precision, and recall mirrors that. The variance of the change is the sum of
the squares of independent influences.

Where the classes are topics, each row goes right or wrong by itself. Where they are entities, such
as the duplicates of one record, one wrong merge or split is one event for all its rows. So the
influences are also summed over each class, and then over the classes whose worst merge is the same
small cluster. `InfluenceSums` chooses between the two.

A topic may have a cell for every cluster, so no window covers a class. A cell's influence is
instead `direct + scale * peers - shift`, where `scale` and `shift` follow from sums over its class,
and the square of that is multiplied out.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_clustereval.inputs.policies import ItemColumns
from spark_clustereval.inputs.sharing import shuffled_once
from spark_clustereval.labels.bcubed import item_score
from spark_clustereval.labels.cells import CREDITED, piece_of
from spark_clustereval.labels.kinds import Labels
from spark_clustereval.options import LabelOptions
from spark_clustereval.results.scores import Score
from spark_clustereval.worker.labels.bcubed import f_score
from spark_clustereval.worker.labels.totals import LabelTotals
from spark_clustereval.worker.sampling.paired import InfluenceSums, margin_bound

# A cluster of more classes than this is no single mistake, but many.
MAX_MERGED_CLASSES = 20


class Slopes(NamedTuple):
    """A run's BCubed precision and recall, and how far one item's value of each moves its F1."""

    precision: float
    recall: float
    by_precision: float
    by_recall: float

    @classmethod
    def of(cls, precision: float, recall: float, clustered: float, labelled: float) -> Slopes:
        """Return the slopes of a run that has `clustered` items in clusters and `labelled` in
        classes.
        """
        scale = 2 / (precision + recall) ** 2 if precision + recall else 0.0
        by_precision = scale * recall**2 / clustered
        by_recall = scale * precision**2 / labelled
        return cls(precision, recall, by_precision, by_recall)

    @classmethod
    def of_totals(cls, totals: LabelTotals) -> Slopes:
        precision = totals.precision / totals.clustered
        recall = totals.recall / totals.labelled
        return cls.of(precision, recall, totals.clustered, totals.labelled)

    def largest_deviation(self, clustered: float, labelled: float) -> float:
        """Return an upper bound on the standard error of this run's F1, if rows are independent.

        A row's precision p lies from 0 to 1, so 2p - P(its cluster) varies by at most 4P(1 - P).
        """
        of_precision = math.sqrt(clustered * abs(self.precision * (1 - self.precision)))
        of_recall = math.sqrt(labelled * abs(self.recall * (1 - self.recall)))
        return 2 * (self.by_precision * of_precision + self.by_recall * of_recall)

    @property
    def f1(self) -> float:
        return f_score(self.precision, self.recall)


class MarginQuery:
    """Computes the margin of the change in BCubed F1 between two runs on the same rows.

    Making one takes a scan for each run whose totals are not known yet.

    The margin is the half-width of the 95% interval of that change.
    """

    def __init__(self, new: Labels, old: Labels) -> None:
        self._options = new.options
        self._totals = {"new": new.contingency.totals, "old": old.contingency.totals}
        self._slopes = {run: Slopes.of_totals(totals) for run, totals in self._totals.items()}
        self._new = ItemColumns.of(new.matched.df, new.options)
        self._old = ItemColumns.of(old.matched.df, old.options)
        self._rows = new.matched.df

    def label_keys(self) -> dict[str, Column]:
        """Return the columns by which rows must be grouped for `sums`, besides their two clusters.

        `truth` is the label. `unit` is the `piece_of` a row that lacks a cluster or a label, or
        else 0.
        """
        cluster, label, weight = self._new
        assert label is not None
        is_alone = (
            cluster.column.isNull() | self._old.cluster.column.isNull() | label.column.isNull()
        )
        # A null would slow the grouping down.
        unit = F.when(is_alone, piece_of(weight)).otherwise(0.0)
        return {"truth": label.column, "unit": unit}

    def bound(self) -> float:
        """Return a number that the margin cannot exceed. It takes no scan."""
        totals = self._totals["new"]
        if totals.fractional:
            return math.inf
        deviation = sum(
            self._slopes[run].largest_deviation(run_totals.clustered, run_totals.labelled)
            for run, run_totals in self._totals.items()
        )
        largest_entity = MAX_MERGED_CLASSES * totals.largest_class
        return margin_bound(deviation**2, totals.classes, largest_entity, totals.labelled)

    def in_a_scan(self) -> float:
        """Return the margin, from a scan that computes nothing else."""
        keys = {"new": self._new.cluster.column, "old": self._old.cluster.column}
        named = (column.alias(name) for name, column in (keys | self.label_keys()).items())
        weight = self._new.weight
        totals = [F.sum(weight).alias("mass"), squares_of(weight).alias("squares")]
        cells = self.shuffled(self._rows.groupBy(*named).agg(*totals))
        sums = InfluenceSums(*self.sums(cells).collect()[0])
        return self.score(sums).value

    def shuffled(self, cells: DataFrame) -> DataFrame:
        """Return the cells repartitioned by their new cluster, as `sums` needs them.

        Other uses of the result in the same query share that shuffle.
        """
        return shuffled_once(_with_spread(cells, "new", self._options), "new", "new_spread")

    def sums(self, cells: DataFrame) -> DataFrame:
        """Reduce the `shuffled` cells of both runs and the labels to one row of `InfluenceSums`."""
        cells = _with_spread(_scored(cells, self._options), "old", self._options)
        for run, slopes in self._slopes.items():
            cells = _with_influences(cells, run, slopes, self._options)
        return _over_entities(_by_class(cells, self._options))

    def score(self, sums: InfluenceSums) -> Score:
        """Return the margin that these sums give, as a score.

        Its `method` says whether rows or whole entities were taken to be independent.
        """
        margin = sums.margin(max(slopes.f1 for slopes in self._slopes.values()))
        return Score(margin, method=f"paired by {'entity' if sums.of_entities else 'row'}")


def squares_of(weight: Column) -> Column:
    """Return an aggregate that sums the rows' squared weights.

    A whole weight w stands for w rows of weight 1, and so adds w and not w².
    """
    return F.sum(weight.cast("double") * piece_of(weight))


def _number(value: float) -> str:
    """Return a number as an SQL literal of type double."""
    return f"{float(value)!r}D"


def _is_alone(run: str, options: LabelOptions) -> str:
    """Return an SQL test for cells whose rows are singletons in the run "new" or "old"."""
    return "false" if options.unclustered == "one_cluster" else f"{run} IS NULL"


def _with_spread(cells: DataFrame, run: str, options: LabelOptions) -> DataFrame:
    """Add the column `<run>_spread`, which spreads the cells without a cluster over many tasks."""
    spread = f"IF({_is_alone(run, options)}, hash(new, old, truth), 0)"
    return cells.withColumn(f"{run}_spread", F.expr(spread))


def _scored(cells: DataFrame, options: LabelOptions) -> DataFrame:
    """Drop the cells that no score counts, and add `in_class`: whether a cell's rows have a recall.

    Dropped are cells without weight, classes under `min_class_size`, and cells without a label
    unless `unlabelled` is "singletons" or "no_credit".
    """
    in_class = "true" if options.unlabelled == "singletons" else "truth IS NOT NULL"
    columns = "new", "old", "truth", "unit", "new_spread", "double(mass) AS mass", "squares"
    cells = cells.selectExpr(*columns, f"{in_class} AS in_class").where("mass > 0")
    if options.min_class_size > 1:
        window = "OVER (PARTITION BY truth, IF(truth IS NULL, hash(new, old), 0))"
        cells = cells.selectExpr("*", f"IF(truth IS NULL, unit, sum(mass) {window}) AS size")
        cells = cells.where(f"NOT in_class OR size >= {_number(options.min_class_size)}")
    return cells if options.unlabelled == "no_credit" else cells.where("in_class")


def _with_influences(
    cells: DataFrame, run: str, slopes: Slopes, options: LabelOptions
) -> DataFrame:
    """Add the terms of each cell's influence on the F1 of `run`, which is "new" or "old".

    The columns are named `<run>_direct`, `<run>_peers` and so on. `<run>_merge` measures how much
    the cell's cluster mixes its class with others. It is null if the cluster is pure, or has more
    than `MAX_MERGED_CLASSES` classes.
    """
    policy = options.unclustered_with_labels
    alone = _is_alone(run, options)
    in_cluster = "true" if policy in ("singletons", "one_cluster") else f"{run} IS NOT NULL"
    cluster = f"OVER (PARTITION BY {run}, {run}_spread)"
    cell = f"OVER (PARTITION BY {run}, {run}_spread, truth)"
    sizes = {
        "in_cluster": in_cluster,
        "a": f"IF({alone}, unit, sum(mass) {cluster})",
        "n": f"IF({alone} OR truth IS NULL, unit, sum(mass) {cell})",
    }
    cells = cells.withColumns({name: F.expr(sql) for name, sql in sizes.items()})
    cells = cells.withColumn("p", F.expr(item_score("precision", options.include_self)))
    of_cluster = f"IF({alone}, p, sum(mass * p) {cluster} / a)"
    precision = f"IF(in_cluster, 2 * p - {of_cluster} - {_number(slopes.precision)}, 0)"
    by_recall = f"IF({CREDITED}, {_number(slopes.by_recall)}, 0)"
    is_merge = f"a - n > 1e-9 * a AND sum(mass / n) {cluster} < {MAX_MERGED_CLASSES + 0.5}"
    parts = {
        "direct": f"""{_number(slopes.by_precision)} * {precision}
            - IF(in_class, {_number(slopes.by_recall * slopes.recall)}, 0)""",
        "peers": f"{by_recall} * (n - {int(not options.include_self)})",
        "credit": by_recall,
        "piece": "n",
        # Each class of a merge of two gets the same value, so both name the same cluster.
        "merge": f"IF({is_merge}, n * (a - n) / a, NULL)",
    }
    return cells.withColumns({f"{run}_{name}": F.expr(sql) for name, sql in parts.items()})


def _by_class(cells: DataFrame, options: LabelOptions) -> DataFrame:
    """Return a row for each class, with its rows' influences on the change in F1 added up.

    `influence` is their sum, `by_row` the sum of their squares, and `merge` the cluster, of either
    run, that mixes the class most with others. A row without a label stands for `copies` classes of
    one item each.
    """
    merges = (
        f"""IF({run}_merge IS NULL, NULL, named_struct('wrong', {run}_merge, 'cluster',
            named_struct('is_new', {run == "new"}, 'new', IF({run == "new"}, new, NULL),
                'old', IF({run == "old"}, old, NULL))))"""
        for run in ("new", "old")
    )
    cells = cells.selectExpr(
        "*",
        *(f"new_{name} - old_{name} AS {name}" for name in ("direct", "peers", "credit")),
        *(f"IF(truth IS NULL, {key}, NULL) AS lone_{key}" for key in ("new", "old", "unit")),
    )
    # Without weights, Spark then finds that the two kinds of sum are the same.
    squares = "squares" if options.weight_col else "mass"
    sums = {
        "b": "sum(mass)",
        **{name: f"sum(mass * {name})" for name in ("direct", "peers", "credit")},
        "squares": f"sum({squares})",
        **{f"by_{name}": f"sum({squares} * {name})" for name in ("direct", "peers")},
        "direct_direct": f"sum({squares} * direct * direct)",
        "direct_peers": f"sum({squares} * direct * peers)",
        "peers_peers": f"sum({squares} * peers * peers)",
        "largest": "max(greatest(new_piece, old_piece))",
        "merge": f"max(greatest({', '.join(merges)})).cluster",
    }
    classes = cells.groupBy("truth", "in_class", "lone_new", "lone_old", "lone_unit")
    others = f"(b - {int(not options.include_self)})"
    # An item that is alone in its class has a recall of 1, unless it earns no credit.
    is_lone = f"(truth IS NULL OR {others} = 0)"
    return (
        classes.agg(*(F.expr(sql).alias(name) for name, sql in sums.items()))
        .selectExpr(
            "*",
            f"IF({is_lone}, 0, 2 / {others}) AS scale",
            f"IF({is_lone}, -credit, peers / {others}) / b AS shift",
        )
        .selectExpr(
            "b",
            "squares",
            "merge",
            "direct + scale * peers - shift * b AS influence",
            """greatest(0D, direct_direct + 2 * scale * direct_peers + scale * scale * peers_peers
                - 2 * shift * (by_direct + scale * by_peers) + pow(shift, 2) * squares)
                AS by_row""",
            "IF(truth IS NULL, b / lone_unit, 1) AS copies",
            "in_class",
            "truth IS NOT NULL AND b * b > squares * (1 + 1e-9) AS is_larger",
            "largest > b * (1 - 1e-9) AS is_whole",
        )
    )


def _over_entities(classes: DataFrame) -> DataFrame:
    """Add the rows from `_by_class` up into one row of `InfluenceSums`.

    Classes with the same `merge` went wrong together, so their influences are summed before they
    are squared. The other classes need no further shuffle.
    """
    square = "IF(merge IS NULL, IF(copies > 1, by_row, influence * influence), 0)"
    sums = {
        "row_squares": "by_row",
        "entity_squares": square,
        "entity_fourth_powers": f"pow({square}, 2) / copies",
        "mass": "b",
        "mass_squares": "squares",
        "classes": "IF(in_class, copies, 0)",
        "larger_classes": "int(is_larger)",
        "whole_classes": "int(is_larger AND is_whole)",
    }
    merges = classes.groupBy("merge").agg(
        F.expr("sum(IF(merge IS NULL, 0, influence)) AS merged"),
        *(F.expr(f"sum({sql}) AS {name}") for name, sql in sums.items()),
    )
    totals = {name: name for name in InfluenceSums._fields}
    totals["entity_squares"] += " + pow(merged, 2)"
    totals["entity_fourth_powers"] += " + pow(merged, 4)"
    return merges.selectExpr(*(f"double(sum({sql})) AS {name}" for name, sql in totals.items()))
