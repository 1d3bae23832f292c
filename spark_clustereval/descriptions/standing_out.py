"""The traits of a cluster: the numbers, categories and missing values in which it stands out.

Every test compares a share of the cluster's sampled rows with that of the other rows. A number
gives the shares above a few of its quantiles, so that neither skew nor outliers matter. The
evidence is the log-likelihood ratio of two shares to one. Chance exceeds x about e^-x of the time
at most, which allows for the number of tests and, unlike a normal tail, holds for rare values.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import rel_entr

from spark_clustereval.descriptions.samples import ClusterSample, Values
from spark_clustereval.worker.arrays import Array

# The most that chance may give any trait to any cluster of a table.
FALSE_ALARMS = 0.02
# A share matters if it is this far from that of the other rows, and has twice their odds.
_MIN_GAP = 0.1
_MIN_ODDS_RATIO = 2
# A number matters if a row of the cluster beats another row this much more often than it loses.
_MIN_DOMINANCE = 0.2
_CUTS = np.array([0.1, 0.25, 0.5, 0.75, 0.9])


class Trait(NamedTuple):
    """Holds one way in which a cluster differs from the other rows."""

    column: Values
    kind: Literal["high", "low", "value", "missing", "present"]
    # From 0 to 1: the gap between the two shares, or a number's dominance, which generalises it.
    strength: float
    # The shares of the rows that have the category, or that lack a value. For a number, they are
    # the shares of the known values that lie beyond the other rows' median.
    share: float = np.nan
    share_elsewhere: float = np.nan
    category: str | None = None
    median: float = np.nan
    median_elsewhere: float = np.nan
    # For a number, the share of the cluster's rows that lack it.
    missing: float = 0.0

    def fits(self, rows: Array) -> Array:
        """Tell which of the sampled rows at these positions have the trait."""
        values = self.column.values[rows]
        if self.kind == "high":
            return values > self.median_elsewhere
        if self.kind == "low":
            return values < self.median_elsewhere
        if self.kind == "value":
            return values == self.category
        return pd.isna(values) == (self.kind == "missing")


class _Sides:
    """Holds the weight and the effective number of the rows inside and outside each cluster."""

    def __init__(self, sample: ClusterSample, counted: Array | float = 1.0) -> None:
        self.weights = sample.weights * counted
        self.inside = sample.sums(self.weights)
        self.outside = self.inside.sum() - self.inside
        squares = sample.sums(self.weights**2 / sample.repeats)
        self.rows = self.inside**2 / squares
        self.other_rows = self.outside**2 / (squares.sum() - squares)

    def shares(self, codes: Array, counts: Array, totals: Array | float) -> tuple[Array, Array]:
        """Turn the weights of some rows, in these clusters and in all, into their two shares."""
        inside = counts / self.inside[codes]
        outside = (totals - counts) / self.outside[codes]
        # Rounded, so that "all of them" is 1 however the weights were summed.
        return inside.round(12).clip(0, 1), outside.round(12).clip(0, 1)

    def evidence(self, codes: Array, inside: Array, outside: Array) -> Array:
        """Return the log-likelihood ratio of two shares to one, or 0 where a side has no rows."""
        rows = self.rows[codes]
        other_rows = self.other_rows[codes]
        pooled = (rows * inside + other_rows * outside) / (rows + other_rows)
        evidence = rows * _divergence(inside, pooled) + other_rows * _divergence(outside, pooled)
        return np.nan_to_num(evidence, nan=0, posinf=0)


def traits_of(sample: ClusterSample, top: int = 10) -> dict[str, list[Trait]]:
    """Return each cluster's `top` strongest traits that matter and that chance cannot explain."""
    traits: dict[str, list[Trait]] = {id_: [] for id_ in sample.ids}
    # Each column has an equal part of the false alarms, so that one of many values costs the
    # others nothing. It spends half on its missing values.
    needed = np.log(max(1, 2 * len(sample.ids) * len(sample.columns)) / FALSE_ALARMS)
    # An observation gives at most ln 2 of evidence, so the many pieces of entities need no test.
    if sample.repeats.sum() * np.log(2) < needed:
        return traits
    # A side without rows gives NaN, which passes no test.
    with np.errstate(divide="ignore", invalid="ignore"):
        for column in sample.columns:
            of_values = _of_categories if column.kind == "category" else _of_numbers
            for finder in (of_values, _of_missing):
                for code, trait in finder(sample, column, needed):
                    if code < len(sample.ids):
                        traits[sample.ids[code]].append(trait)
    orders: dict[str, Array] = {}
    for id_, listed in traits.items():
        listed.sort(key=lambda trait: -round(trait.strength, 9))
        del listed[top:]
        # Medians are costly, and so are left until the weaker traits are gone.
        for place, trait in enumerate(listed):
            name, _, values = trait.column
            if trait.kind in ("high", "low"):
                if name not in orders:
                    orders[name] = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
                listed[place] = _with_medians(trait, sample, id_, orders[name])
    return traits


def _divergence(share: Array, expected: Array) -> Array:
    return rel_entr(share, expected) + rel_entr(1 - share, 1 - expected)


def _matters(higher: Array, lower: Array) -> Array:
    has_the_odds = higher * (1 - lower) >= _MIN_ODDS_RATIO * lower * (1 - higher)
    return (higher - lower >= _MIN_GAP) & has_the_odds


def _of_missing(
    sample: ClusterSample, column: Values, needed: float
) -> Iterator[tuple[int, Trait]]:
    counts = sample.sums(sample.weights * pd.isna(column.values))
    codes = np.arange(len(counts))
    sides = _Sides(sample)
    inside, outside = sides.shares(codes, counts, counts.sum())
    matters = _matters(np.maximum(inside, outside), np.minimum(inside, outside))
    for code in np.flatnonzero(matters & (sides.evidence(codes, inside, outside) >= needed)):
        gap = inside[code] - outside[code]
        kind: Literal["missing", "present"] = "missing" if gap > 0 else "present"
        yield int(code), Trait(column, kind, abs(gap), inside[code], outside[code])


def _of_categories(
    sample: ClusterSample, column: Values, needed: float
) -> Iterator[tuple[int, Trait]]:
    places, categories = pd.factorize(column.values, sort=True)
    known = places >= 0
    if not known.any():
        return
    weights = sample.weights[known]
    cells = sparse.csr_matrix((weights, (sample.codes[known], places[known]))).tocoo()
    totals = np.bincount(places[known], weights)
    sides = _Sides(sample)
    inside, outside = sides.shares(cells.row, cells.data, totals[cells.col])
    is_clear = sides.evidence(cells.row, inside, outside) >= needed + np.log(len(categories))
    for cell in np.flatnonzero(is_clear & _matters(inside, outside)):
        gap = inside[cell] - outside[cell]
        category = categories[cells.col[cell]]
        yield cells.row[cell], Trait(column, "value", gap, inside[cell], outside[cell], category)


def _of_numbers(
    sample: ClusterSample, column: Values, needed: float
) -> Iterator[tuple[int, Trait]]:
    known = ~np.isnan(column.values)
    if not known.any():
        return
    sides = _Sides(sample, known)
    _, places = np.unique(column.values[known], return_inverse=True)
    codes = sample.codes[known]
    weights = sample.weights[known]
    masses = np.bincount(places, weights)
    up_to = np.cumsum(masses)
    clusters = np.arange(len(sides.inside))

    # A cut lies on either side of a quantile's value, which differ if many rows have that value.
    at = np.searchsorted(up_to, _CUTS * up_to[-1])
    cuts = np.unique([*at, *(at[masses[at] > 0.05 * up_to[-1]] - 1)])
    evidence = np.zeros(len(clusters))
    for cut in cuts:
        counts = np.bincount(codes, weights * (places > cut), len(clusters))
        shares = sides.shares(clusters, counts, counts.sum())
        evidence = np.maximum(evidence, sides.evidence(clusters, *shares))
    ranks = (up_to - masses / 2) / up_to[-1]
    rank_sums = np.bincount(codes, weights * ranks[places], len(clusters))
    dominance = 2 * np.subtract(*sides.shares(clusters, rank_sums, rank_sums.sum()))
    is_trait = (evidence >= needed + np.log(len(cuts))) & (abs(dominance) >= _MIN_DOMINANCE)

    for code in np.flatnonzero(is_trait):
        yield (
            int(code),
            Trait(column, "high" if dominance[code] > 0 else "low", abs(dominance[code])),
        )


def _with_medians(trait: Trait, sample: ClusterSample, id_: str, order: Array) -> Trait:
    """Add the figures to a number's trait. `order` sorts the rows that have the number."""
    is_member = sample.codes[order] == sample.ids.index(id_)
    values = trait.column.values[order]
    inside = sample.weights[order] * is_member
    outside = sample.weights[order] * ~is_member
    trait = trait._replace(
        median=_median(values, inside), median_elsewhere=_median(values, outside)
    )
    beyond = trait.fits(order)
    return trait._replace(
        share=np.average(beyond, weights=inside),
        share_elsewhere=np.average(beyond, weights=outside),
        missing=1 - inside.sum() / sample.weights[sample.members[id_]].sum(),
    )


def _median(values: Array, masses: Array) -> float:
    """Return the weighted median of sorted values, or the mean of two that share the middle."""
    shares = np.cumsum(masses) / masses.sum()
    lower, upper = np.searchsorted(shares, [0.5 - 1e-9, 0.5 + 1e-9])
    return float(values[lower] / 2 + values[upper] / 2)
