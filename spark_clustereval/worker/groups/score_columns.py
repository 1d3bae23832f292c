"""The scores of many groups at once, by the formulas that also score a whole table."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from spark_clustereval.definitions import SILHOUETTES, Metric
from spark_clustereval.results.cluster_sizes import ClusterSizes, clustered_share, obstacles
from spark_clustereval.worker.arrays import Array
from spark_clustereval.worker.groups.geometry import GroupCounts, GroupGeometry

# For each silhouette, the fields of `GroupGeometry` with its half width and what it is a mean over.
SILHOUETTE_FIELDS = {
    "silhouette": ("half_width", "weight"),
    "silhouette_macro": ("macro_half_width", "clusters"),
}


class Groups(NamedTuple):
    """What a metric's formula reads, either for each group or for all groups added up."""

    counts: GroupCounts
    totals: GroupGeometry
    # Under the default policy, noise is in no cluster, but among the items.
    noise_among_items: bool

    @property
    def sizes(self) -> ClusterSizes:
        totals: Any = self.totals
        noise: Any = self.counts.unclustered_weight if self.noise_among_items else 0.0
        return ClusterSizes(
            totals.clusters, totals.singletons, totals.largest, totals.weight, noise
        )


class GroupScorer(NamedTuple):
    """Turns the row counts and the measurements of many groups into columns of scores."""

    metrics: list[Metric]
    # Of the metrics that the pass does not measure itself, as fields of `GroupGeometry`.
    formulas: Mapping[str, Callable[[Groups], Any]]
    # The metrics that need coordinates, if the distance has none.
    ruled_out: list[str]
    noise_among_items: bool
    # Whether noise has a silhouette of 0, and is not left out.
    scores_noise: bool

    @property
    def score_names(self) -> list[str]:
        names = []
        for metric in self.metrics:
            names.append(metric.name)
            if metric.name in SILHOUETTES:
                names += [f"{metric.name}_ci_low", f"{metric.name}_ci_high"]
        return names

    @property
    def names(self) -> list[str]:
        """The names of the arrays that `columns` returns."""
        measured = (f"own_{name}" for name in (*GroupCounts._fields, *GroupGeometry._fields))
        return [*measured, "clustered_share", "counts_in_means", *self.score_names]

    def columns(self, counts: GroupCounts, geometry: GroupGeometry) -> list[Array]:
        """Return an array by group for each of `names`. A score is NaN where it is undefined."""
        groups = Groups(counts, geometry, self.noise_among_items)
        noise = counts.unclustered_weight if self.scores_noise else 0.0
        # A group of only noise has silhouettes of 0. So has one without a value, in their means.
        counts_in_means = (counts.fractional == 0) & (geometry.weight + noise > 0)
        only_noise = counts_in_means & (geometry.weight == 0)
        scores = []
        with np.errstate(divide="ignore", invalid="ignore"):
            share = clustered_share(geometry.weight, noise)
            for metric in self.metrics:
                values = self._values(metric, groups)
                if metric.name in SILHOUETTES:
                    scores.append(np.where(only_noise, 0.0, share * values))
                    scores += [share * end for end in _interval(metric.name, values, geometry)]
                else:
                    scores.append(values)
        return [*counts, *geometry, share, counts_in_means.astype(float), *scores]

    def _values(self, metric: Metric, groups: Groups) -> Array:
        """Return one metric for each group, with NaN where it is undefined."""
        name = metric.name
        if name in self.ruled_out:
            return np.full(len(groups.counts.rows), np.nan)
        is_measured = name in GroupGeometry._fields
        values = getattr(groups.totals, name) if is_measured else self.formulas[name](groups)
        if name == "noise_share":
            return values
        causes = obstacles(metric, groups.sizes, groups.counts.fractional > 0)
        is_undefined = np.any([groups.totals.weight == 0, *causes.values()], axis=0)
        return np.where(is_undefined, np.nan, values)


def _interval(name: str, values: Array, geometry: GroupGeometry) -> list[Array]:
    """Return the ends of a silhouette's interval, which are NaN for a group that is exact."""
    half_width_field, _ = SILHOUETTE_FIELDS[name]
    half_widths = getattr(geometry, half_width_field)
    half_widths = np.where(geometry.sampled_rows > 0, half_widths, np.nan)
    return [np.clip(end, -1, 1) for end in (values - half_widths, values + half_widths)]
