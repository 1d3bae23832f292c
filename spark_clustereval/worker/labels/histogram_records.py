"""Sums over the records of size histograms, for many clusterings at once.

A *part* is a class, a cluster or a cell. A record is one bin of a histogram: it stands for all the
parts of one `size`, whose total weight is its `mass`.
"""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from spark_clustereval.worker.arrays import Array, quotient, run_starts
from spark_clustereval.worker.labels.expected_mutual_info import Histograms


class Records:
    """Bins of size histograms, held as columns. A column that is absent reads as zeros.

    `owners` gives the number of each record's clustering, in rising order, and `count` is the
    number of clusterings. Every sum has a value for each clustering.
    """

    def __init__(self, columns: Mapping[str, Array], owners: Array, count: int) -> None:
        self._columns = columns
        self.owners = owners
        self.count = count

    def __getitem__(self, name: str) -> Array:
        return self._columns[name] if name in self._columns else np.zeros(len(self.owners))

    def where(self, chosen: Array) -> Records:
        index = np.flatnonzero(chosen)
        columns = {name: values[index] for name, values in self._columns.items()}
        return Records(columns, self.owners[index], self.count)

    def with_parts(self, sizes: Array) -> Records:
        """Return these records with one more cluster of size `sizes[i]` in each clustering i.

        Nothing is added where that size is 0.
        """
        owners = np.flatnonzero(sizes)
        added = {"size": sizes[owners], "mass": sizes[owners]}
        all_owners = np.concatenate([self.owners, owners])
        order = np.argsort(all_owners, kind="stable")
        columns = {
            name: np.concatenate([self[name], added.get(name, np.zeros(len(owners)))])[order]
            for name in ("size", "mass", "groups", "mass_log")
        }
        return Records(columns, all_owners[order], self.count)

    def total(self, values: str | Array) -> Array:
        """Sum a column, given by its name or its values, for each clustering."""
        values = self[values] if isinstance(values, str) else values
        # Of no records, NumPy would give integers.
        return np.bincount(self.owners, values, self.count).astype(float)

    def reduced(self, operation: np.ufunc, values: Array) -> Array:
        """Reduce each clustering's values with `operation`. Without records, the result is 0."""
        results = np.zeros(self.count, values.dtype)
        starts = run_starts(self.owners)
        results[self.owners[starts]] = operation.reduceat(values, starts)
        return results

    @property
    def copies(self) -> Array:
        """How many clusters, classes or cells each record stands for.

        Fractional sizes do not repeat, so they share one record, whose size is given as 0.
        """
        return np.rint(
            np.where(self["size"], quotient(self["mass"], self["size"], 0), self["groups"])
        )

    @property
    def masses(self) -> Array:
        """The total weight of each record, which is exact where its size is whole."""
        return np.where(self["size"], self["size"] * self.copies, self["mass"])

    def pairs(self, whole: type) -> Array:
        """Count for each clustering the pairs of items that share a cluster, class or cell.

        `whole` is the type of the counts: `np.int64`, or `object` for Python's integers.
        """
        sizes = as_integers(self["size"], whole)
        copies = as_integers(self.copies, whole)
        return self.reduced(np.add, sizes * (sizes - 1) // 2 * copies)

    def entropy(self) -> Array:
        """Return for each clustering the entropy, in nats, of a partition with these sizes."""
        total = self.total(self.masses)
        owner_total = total[self.owners]
        size = np.where(self["size"], self["size"], 1)
        of_whole = self.masses * np.log1p(np.maximum(owner_total - size, 0) / size)
        terms = np.where(
            self["size"], of_whole, self["mass"] * np.log(owner_total) - self["mass_log"]
        )
        # Never zero for two groups, however unequal their weights: scores divide by it.
        entropy = np.maximum(quotient(self.total(terms), total, 0), np.finfo(float).tiny)
        return np.where(self.total(self.copies) > 1, entropy, 0)

    def histograms(self) -> Histograms:
        return Histograms(self.owners, self["size"], self.copies)


def as_integers(values: Array, whole: type) -> Array:
    """Convert counts to `whole`, which is `np.int64`, or `object` for Python's integers."""
    return np.minimum(values, 2**62).astype(np.int64).astype(whole)
