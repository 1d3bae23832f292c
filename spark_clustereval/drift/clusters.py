"""The clusters of both tables side by side: the scores of drift, and its table."""

from __future__ import annotations

from typing import Any

import numpy as np
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import types as T

from spark_clustereval.drift import evidence, statistics
from spark_clustereval.drift.first_scan import Census
from spark_clustereval.drift.second_scan import Shapes
from spark_clustereval.inputs.sharing import local_table
from spark_clustereval.results.drift import LISTED_CLUSTERS, NOISE, listed_id
from spark_clustereval.results.scores import Score, undefined
from spark_clustereval.worker.arrays import Array
from spark_clustereval.worker.rows.blocks import POOLED


class PairedClusters:
    """Holds every cluster of the input or of the baseline, with its change between the two.

    `in_input` is each cluster's position in `now.keys`, and `in_baseline` in `before.keys`. A
    position is -1 where a table lacks the cluster. With `keeps_noise`, any rows without a cluster
    form a last entry, whose positions are both -1.
    """

    def __init__(
        self, now: Census, before: Census, in_input: Array, in_baseline: Array, keeps_noise: bool
    ) -> None:
        self._now = now
        self._before = before
        sizes = np.append(now.sizes, 0)[in_input]
        baseline_sizes = np.append(before.sizes, 0)[in_baseline]
        if keeps_noise and (now.counts.unclustered or before.counts.unclustered):
            in_input = np.append(in_input, -1)
            in_baseline = np.append(in_baseline, -1)
            sizes = np.append(sizes, now.counts.unclustered)
            baseline_sizes = np.append(baseline_sizes, before.counts.unclustered)
        self.in_input = in_input
        self.in_baseline = in_baseline
        self._sizes = sizes
        self._earlier = baseline_sizes
        terms = statistics.stability_terms(sizes, baseline_sizes)
        unknown = np.full(len(in_input), np.nan)
        self._columns = {
            "share": sizes / sizes.sum(),
            "baseline_share": baseline_sizes / baseline_sizes.sum(),
            "population_stability": np.maximum(0, terms),
            "centroid_shift": unknown,
            "outlier_share": unknown,
        }
        self._evidence = {
            "grew": evidence.of_growth(sizes, baseline_sizes),
            "shrank": evidence.of_growth(baseline_sizes, sizes),
        }
        self._bar = evidence.convincing(len(in_input), with_features=False)
        self.scores = {
            "population_stability": Score(max(0.0, terms.sum())),
            "new_cluster_share": Score(
                sizes[(in_input >= 0) & (in_baseline < 0)].sum() / sizes.sum()
            ),
        }

    def add_shapes(self, shapes: Shapes | None) -> None:
        """Add each cluster's centroid shift, its outliers, and the evidence from its features.

        `shapes` is None if no cluster is in both tables.
        """
        self._bar = evidence.convincing(len(self.in_input), with_features=True)
        if shapes is not None:
            for change, strengths in shapes.evidence().items():
                self._evidence[change] = self._for_all(strengths, 0)
            shifts = statistics.shifts(shapes.now, shapes.before)
            self._columns["centroid_shift"] = self._for_all(shifts, np.nan)
            outlier_shares = shapes.outliers / shapes.now.weights
            self._columns["outlier_share"] = self._for_all(outlier_shares, np.nan)
        dominated = 0 if shapes is None else shapes.dominated
        self.scores["centroid_shift"] = self._mean_over_rows("centroid_shift", 2, dominated)
        self.scores["outlier_share"] = self._mean_over_rows("outlier_share", 19, dominated)

    def _mean_over_rows(self, column: str, fewest_rows: int, dominated: int) -> Score:
        """Return the mean of a column of `Drift.clusters`, weighted by the clusters' input rows.

        The column has a value only for clusters with at least `fewest_rows` in the baseline.
        `dominated` counts the baseline's clusters in which one far row makes up most of the spread.
        If there is any, the score is undefined.
        """
        if dominated:
            return undefined(
                f"in {dominated:,} of the baseline's clusters, one far row makes up most of the "
                "spread and would hide a change. Leave such rows out of the baseline"
            )
        sizes = self._sizes
        values = self._columns[column]
        known = ~np.isnan(values)
        rows = sizes[known].sum()
        condition = f"cluster has at least {fewest_rows} rows in the baseline"
        if not rows:
            return undefined(f"no row's {condition}")
        note = f"of the {rows:,.0f} rows whose {condition}" if rows < sizes.sum() else None
        return Score(np.average(values[known], weights=sizes[known]), note=note)

    def _for_all(self, of_pairs: Array, otherwise: float) -> Array:
        """Return `of_pairs` for the clusters in both tables, and `otherwise` for the rest."""
        values = np.full(len(self.in_input), otherwise, float)
        values[(self.in_input >= 0) & (self.in_baseline >= 0)] = of_pairs
        return values

    def strongest(self) -> tuple[Array, Array]:
        """Return each cluster's strongest evidence, and the name of the change that it supports."""
        strengths = np.array(list(self._evidence.values()))
        names = np.array(list(self._evidence), object)
        return strengths.max(axis=0), names[strengths.argmax(axis=0)]

    def shows(self, change: str) -> Array:
        """Tell for each cluster whether chance is ruled out for one kind of change, such as "grew".

        The cluster may have stronger evidence for another kind.
        """
        return self._evidence.get(change, np.zeros(len(self.in_input))) >= self._bar

    def changes(self) -> Array:
        """Name each cluster's change, or give None where chance may explain it."""
        strengths, names = self.strongest()
        names[(self._sizes == 0) & (self.in_baseline >= 0)] = "emptied"
        names[(self._earlier == 0) & (self.in_input >= 0)] = "new"
        names[strengths < self._bar] = None
        return names

    def listed_ids(self, by_id: bool) -> tuple[dict[str, str], dict[str, str]]:
        """Return the `listed_id` of each cluster key of the input, and of each of the baseline."""
        of_input = {key: key[1:] for key in self._now.keys}
        of_baseline = {}
        for place, baseline_place in zip(self.in_input, self.in_baseline, strict=True):
            if baseline_place < 0:
                continue
            key = self._before.keys[baseline_place]
            if place >= 0:
                of_baseline[key] = self._now.keys[place][1:]
            else:
                of_baseline[key] = key[1:] if by_id else listed_id(None, key[1:])
        return of_input | {POOLED: NOISE}, of_baseline | {POOLED: NOISE}

    def sizes_to_name(self, by_id: bool) -> dict[str, float]:
        """Return the size of each cluster that a report lists, by its `listed_id`.

        The size is that in the baseline, unless the cluster has no rows there.
        """
        of_input, of_baseline = self.listed_ids(by_id)
        strengths, _ = self.strongest()
        sizes = {}
        for place in np.argsort(-strengths, kind="stable")[:LISTED_CLUSTERS]:
            if self.in_baseline[place] >= 0:
                sizes[of_baseline[self._before.keys[self.in_baseline[place]]]] = self._earlier[
                    place
                ]
            elif self.in_input[place] >= 0:
                sizes[of_input[self._now.keys[self.in_input[place]]]] = self._sizes[place]
        return sizes

    def table(self, spark: SparkSession, by_id: bool) -> DataFrame:
        """Return the table of drift, with a row for each cluster, the strongest evidence first.

        With `by_id`, a cluster that only the baseline has shows its id in `cluster` too.
        """
        now = self._now
        before = self._before
        ids = _ids_at(now, self.in_input)
        baseline_ids = _ids_at(before, self.in_baseline)
        id_type = now.kind
        if by_id:
            ids = np.where(self.in_input < 0, baseline_ids, ids)
        if by_id and id_type != before.kind:
            are_integers = all(
                isinstance(side_type, T.IntegralType) for side_type in (id_type, before.kind)
            )
            id_type = T.LongType() if are_integers else T.StringType()
        strengths, _ = self.strongest()
        order = np.argsort(-strengths, kind="stable")
        columns: dict[str, tuple[Any, T.DataType]] = {
            "cluster": (ids, id_type),
            "baseline_cluster": (baseline_ids, before.kind),
            "size": (self._sizes.astype(np.int64), T.LongType()),
            "baseline_size": (self._earlier.astype(np.int64), T.LongType()),
        }
        for name, values in self._columns.items():
            columns[name] = (np.where(np.isnan(values), None, values), T.DoubleType())
        columns |= {
            "change": (self.changes(), T.StringType()),
            "evidence": (strengths, T.DoubleType()),
            "rank": (np.argsort(order) + 1, T.IntegerType()),
        }
        rows = zip(*(values[order].tolist() for values, _ in columns.values()), strict=True)
        types = {name: data_type for name, (_, data_type) in columns.items()}
        return local_table(spark, rows, types)


def _ids_at(census: Census, positions: Array) -> Array:
    """Return the ids, as text, of the clusters at these positions. Position -1 gives None."""
    ids = [key[1:] for key in census.keys]
    return np.array([*ids, None], object)[positions]
