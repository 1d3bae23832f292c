"""What a merge of two clusters changes, where only a weighted sample of the classes is labelled.

Below, n is the size of a cell, a that of its cluster, b that of its class, and w the weight of
that class.
"""

from __future__ import annotations

from array import array
from collections.abc import Mapping

import numpy as np

from spark_clustereval.worker.graphs.graph import ClassCounts, Graph, label_texts, sizes_of_classes


class _UnionFind:
    """Clusters that are joined one pair at a time, the smaller under the larger."""

    def __init__(self, items: int) -> None:
        self._parents = array("i", range(items))
        self._sizes = array("i", [1]) * items

    def _root(self, item: int) -> int:
        parents = self._parents
        while parents[item] != item:
            parents[item] = parents[parents[item]]
            item = parents[item]
        return item

    def join(self, left: int, right: int) -> tuple[int, int, int, int]:
        """Join the clusters of two items.

        Return the root that stays, the absorbed root, the new size, and how many of the two
        clusters were singletons.
        """
        sizes = self._sizes
        one = self._root(left)
        other = self._root(right)
        if sizes[one] < sizes[other]:
            one, other = other, one
        singletons = (sizes[one] == 1) + (sizes[other] == 1)
        self._parents[other] = one
        sizes[one] += sizes[other]
        return one, other, sizes[one], singletons


class SampledClusters:
    """Clusters that merge one pair at a time, where only a sample of the classes is labelled.

    In the module's notation, each keeps its size a, and its Σ wn, Σ wn² and Σ wn²/b if it has a
    labelled item. `weights` gives w for each sampled class, by its label.
    """

    def __init__(self, graph: Graph, weights: Mapping[str, float]) -> None:
        names = label_texts(graph).to_pylist()
        w = np.array([weights[name] for name in names])
        b = sizes_of_classes(graph)
        self._classes = ClassCounts(graph, list(np.column_stack([w, w / b, w / b**2])))
        self._forest = _UnionFind(len(graph.keys))
        self._counted = array("i", (graph.class_sizes >= 0).astype("i").tobytes())
        alone = np.column_stack([w, w, w / b])
        labelled = np.flatnonzero(graph.classes >= 0)
        self._sums = dict(zip(labelled.tolist(), alone[graph.classes[labelled]], strict=True))

    def merge(self, left: int, right: int) -> tuple[float, ...]:
        """Merge the clusters of two items, and return what that changes.

        The values are those of the columns of `kruskal.SAMPLE_MERGES`, from `largest` on.
        """
        one, other, size, singletons = self._forest.join(left, right)
        a = self._counted[one]
        other_a = self._counted[other]
        self._counted[one] += other_a
        if one not in self._sums and other not in self._sums:
            return size, singletons, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0
        sums = self._sums.pop(one, np.zeros(3))
        other_sums = self._sums.pop(other, np.zeros(3))
        _, pair_weights = self._classes.merge(one, other)
        # Without a joined pair the weights are a plain 0, which the zeros widen to three.
        shared, recall, recall_macro = np.zeros(3) + 2 * pair_weights
        merged = sums + other_sums + np.array([0, shared, recall])
        self._sums[one] = merged
        changes = merged / (a + other_a) - sums / max(a, 1) - other_sums / max(other_a, 1)
        _, precision, precision_macro = changes
        predicted = sums[0] * other_a + other_sums[0] * a
        return size, singletons, precision, recall, predicted, shared, precision_macro, recall_macro
