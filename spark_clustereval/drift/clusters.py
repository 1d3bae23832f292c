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
from spark_clustereval.results.scores import Score, undefined
from spark_clustereval.worker.arrays import Array


class PairedClusters:
    """`own` and `theirs` are each cluster's positions in the two tables, or -1. Noise is last."""

    def __init__(
        self, now: Census, before: Census, own: Array, theirs: Array, keeps_noise: bool
    ) -> None:
        self._now = now
        self._before = before
        sizes = np.append(now.sizes, 0)[own]
        earlier = np.append(before.sizes, 0)[theirs]
        noise = now.counts.unclustered, before.counts.unclustered
        if keeps_noise and any(noise):
            own = np.append(own, -1)
            theirs = np.append(theirs, -1)
            sizes = np.append(sizes, noise[0])
            earlier = np.append(earlier, noise[1])
        self.own = own
        self.theirs = theirs
        self._sizes = sizes
        self._earlier = earlier
        terms = statistics.stability_terms(sizes, earlier)
        nothing = np.full(len(own), np.nan)
        self._columns = {
            "share": sizes / sizes.sum(),
            "baseline_share": earlier / earlier.sum(),
            "population_stability": np.maximum(0, terms),
            "centroid_shift": nothing,
            "outlier_share": nothing,
        }
        self._evidence = {
            "grew": evidence.of_growth(sizes, earlier),
            "shrank": evidence.of_growth(earlier, sizes),
        }
        self._bar = evidence.convincing(len(own), with_features=False)
        self.scores = {
            "population_stability": Score(max(0.0, terms.sum())),
            "new_cluster_share": Score(sizes[(own >= 0) & (theirs < 0)].sum() / sizes.sum()),
        }

    def add_shapes(self, shapes: Shapes | None) -> None:
        """Add what the features show. `shapes` is None if no cluster is in both tables."""
        self._bar = evidence.convincing(len(self.own), with_features=True)
        if shapes is not None:
            for change, strengths in shapes.evidence().items():
                self._evidence[change] = self._for_all(strengths, 0)
            shifts = statistics.shifts(shapes.now, shapes.before)
            self._columns["centroid_shift"] = self._for_all(shifts, np.nan)
            outlier_shares = shapes.outliers / shapes.now.weights
            self._columns["outlier_share"] = self._for_all(outlier_shares, np.nan)
        sizes = self._sizes
        for name, least in (("centroid_shift", 2), ("outlier_share", 19)):
            values = self._columns[name]
            known = ~np.isnan(values)
            which = f"cluster has at least {least} rows in the baseline"
            self.scores[name] = undefined(f"no row's {which}")
            if shapes is not None and shapes.dominated:
                self.scores[name] = undefined(
                    f"in {shapes.dominated:,} of the baseline's clusters, one far row makes up "
                    "most of the spread and would hide a change. Leave such rows out of the "
                    "baseline"
                )
            elif rows := sizes[known].sum():
                note = f"of the {rows:,.0f} rows whose {which}" if rows < sizes.sum() else None
                self.scores[name] = Score(
                    np.average(values[known], weights=sizes[known]), note=note
                )

    def _for_all(self, of_pairs: Array, otherwise: float) -> Array:
        values = np.full(len(self.own), otherwise, float)
        values[(self.own >= 0) & (self.theirs >= 0)] = of_pairs
        return values

    def strongest(self) -> tuple[Array, Array]:
        """Return the strongest evidence of each cluster, and the change that it is for."""
        strengths = np.array(list(self._evidence.values()))
        names = np.array(list(self._evidence), object)
        return strengths.max(axis=0), names[strengths.argmax(axis=0)]

    def shows(self, change: str) -> Array:
        """Tell for each cluster whether chance is ruled out for this change, strongest or not."""
        return self._evidence.get(change, np.zeros(len(self.own))) >= self._bar

    def changes(self) -> Array:
        """Name each cluster's change, or give None where chance may explain it."""
        strengths, names = self.strongest()
        names[(self._sizes == 0) & (self.theirs >= 0)] = "emptied"
        names[(self._earlier == 0) & (self.own >= 0)] = "new"
        names[strengths < self._bar] = None
        return names

    def table(self, spark: SparkSession, by_id: bool) -> DataFrame:
        now = self._now
        before = self._before
        ids, earlier = (
            np.array([*(key[1:] for key in census.keys), None], object)[places]
            for census, places in ((now, self.own), (before, self.theirs))
        )
        kind = now.kind
        if by_id:
            ids = np.where(self.own < 0, earlier, ids)
        if by_id and kind != before.kind:
            whole = all(isinstance(each, T.IntegralType) for each in (kind, before.kind))
            kind = T.LongType() if whole else T.StringType()
        strengths = self.strongest()[0]
        order = np.argsort(-strengths, kind="stable")
        columns: dict[str, tuple[Any, T.DataType]] = {
            "cluster": (ids, kind),
            "baseline_cluster": (earlier, before.kind),
            "size": (self._sizes.astype(np.int64), T.LongType()),
            "baseline_size": (self._earlier.astype(np.int64), T.LongType()),
            **{
                name: (np.where(np.isnan(v), None, v), T.DoubleType())
                for name, v in self._columns.items()
            },
            "change": (self.changes(), T.StringType()),
            "evidence": (strengths, T.DoubleType()),
            "rank": (np.argsort(order) + 1, T.IntegerType()),
        }
        rows = zip(*(values[order].tolist() for values, _ in columns.values()), strict=True)
        return local_table(spark, rows, {name: each for name, (_, each) in columns.items()})
