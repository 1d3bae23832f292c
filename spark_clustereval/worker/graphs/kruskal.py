"""What each merge of two clusters changes, as a threshold falls through the links' scores.

Only the links of a maximum spanning forest merge clusters, as in Kruskal's algorithm. Summing the
changes down to any threshold gives the scores there, so one pass serves every threshold.

Below, n is the size of a cell, a that of its cluster and b that of its class.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from spark_clustereval.worker.arrays import Array, run_starts, slices
from spark_clustereval.worker.graphs.exact_changes import LabelledClusters
from spark_clustereval.worker.graphs.forests import spanning_forest
from spark_clustereval.worker.graphs.graph import Graph, components, graph_of, label_texts
from spark_clustereval.worker.graphs.parts import Part, parts_of
from spark_clustereval.worker.graphs.sample_changes import SampledClusters

# A row sums up some merges of one score: their number, the size of the largest merged cluster, the
# singletons that they took in, and the changes in Σ n²/a, in Σ n²/b, in the pairs of one cluster,
# and in those of them that are of one class.
# A row with `faults` has no merge: it says that a task met bad rows, and solved nothing.
MERGES = (
    "score double, faults long, merges long, largest long, singletons long, precision double, "
    "recall double, predicted long, shared long"
)
# The same with judged pairs: how many of them a merge joins, and how many of those are a match.
JUDGED_MERGES = f"{MERGES}, joined long, joined_matches long"
# The same for a truth that is a sample, where each class has a weight w: the changes in Σ wn²/a,
# Σ wn²/b, Σ wn(a - 1) and Σ wn(n - 1), and in the first two with w/b in place of w.
SAMPLE_MERGES = (
    "score double, faults long, merges long, largest long, singletons long, precision double, "
    "recall double, predicted double, shared double, precision_macro double, recall_macro double"
)
# At one threshold, how far a class's Σ n²/a, Σ n² and Σ n(a - 1) are from those of singletons.
CLASS_SUMS = "step long, label string, precision double, squares double, predicted double"
_ROWS_A_BATCH = 100_000


class Judged(NamedTuple):
    """Pairs of items, by their keys, with the verdict on whether each pair is a match."""

    left: Array
    right: Array
    is_match: Array


def merges(
    batches: Iterable[pa.RecordBatch], cutoff: float, judged: Judged | None = None
) -> Iterator[pa.RecordBatch]:
    """Yield rows of `MERGES`, which say what the links of each score change by merging clusters.

    Links below `cutoff` are ignored. With `judged`, the rows are of `JUDGED_MERGES`. The batches
    hold items and links, as the module `parts` describes them.
    """
    schema = MERGES if judged is None else JUDGED_MERGES
    return _changes(batches, cutoff, lambda forest: _exact_changes(forest, judged), schema)


def sample_merges(
    batches: Iterable[pa.RecordBatch], cutoff: float, weights: Mapping[str, float]
) -> Iterator[pa.RecordBatch]:
    """Do as `merges` does for a truth that is a sample of classes, and yield `SAMPLE_MERGES`.

    `weights` gives each sampled class's weight by its label.
    """

    def changes(forest: Graph) -> Iterator[Sequence[Any]]:
        clusters = SampledClusters(forest, weights)
        for part in slices(len(forest.left), _ROWS_A_BATCH):
            rows = map(clusters.merge, forest.left[part].tolist(), forest.right[part].tolist())
            yield list(zip(*rows, strict=True))

    return _changes(batches, cutoff, changes, SAMPLE_MERGES)


def _forests(batches: Iterable[pa.RecordBatch], cutoff: float) -> Iterator[Graph | None]:
    """Yield the maximum spanning forest of the links from `cutoff` up, a few components at a time.

    Yield None in place of the forests of a `Part` that has bad rows, such as a link to no item.
    """

    def split(part: Part) -> list[Graph | None]:
        left, right, scores, roots = spanning_forest(len(part.keys), part.links(cutoff))
        if part.faults:
            return [None]
        return list(graph_of(part, left, right, scores).split(roots))

    # In this way, the whole part is freed before the merges need their memory.
    for forests in map(split, parts_of(batches)):
        while forests:
            yield forests.pop()


def _changes(
    batches: Iterable[pa.RecordBatch],
    cutoff: float,
    changes: Callable[[Graph], Iterable[Sequence[Any]]],
    schema: str,
) -> Iterator[pa.RecordBatch]:
    """Yield rows of `schema` that sum up the merges of each score.

    `changes` takes a forest and yields the columns from `largest` on, with a value for each merge,
    for `_ROWS_A_BATCH` merges at a time.
    """
    kinds = [pa.int64() if "long" in field else pa.float64() for field in schema.split(",")]

    def batch(*columns: Any) -> pa.RecordBatch:
        arrays = []
        for column, kind in zip(columns, kinds, strict=True):
            arrays.append(pa.array(np.asarray(column)).cast(kind))
        return pa.record_batch(arrays, list(map(str, range(len(kinds)))))

    for forest in _forests(batches, cutoff):
        if forest is None:
            # One row with an infinite score, one fault, and 0 in every other column.
            zeros = [[0]] * (len(kinds) - 2)
            yield batch([np.inf], [1], *zeros)
            continue
        parts = slices(len(forest.left), _ROWS_A_BATCH)
        for part, columns in zip(parts, changes(forest), strict=True):
            yield batch(*_by_score(forest.scores[part], *map(np.asarray, columns)))


def _by_score(scores: Array, sizes: Array, *changes: Array) -> list[Array]:
    """Add up the merges that have the same score, and return the columns of `MERGES`.

    This keeps the output small: all rows of one score later meet in one task, and a rule-based
    matcher gives all its links only a few different scores.
    """
    order = np.argsort(scores)
    starts = run_starts(scores[order])
    return [
        scores[order[starts]],
        np.zeros(len(starts), int),
        np.diff(starts, append=len(order)),
        np.maximum.reduceat(sizes[order], starts),
        *(np.add.reduceat(change[order], starts) for change in changes),
    ]


def _exact_changes(forest: Graph, judged: Judged | None) -> Iterator[Sequence[Any]]:
    """Merge along the forest's links, and yield the columns of `MERGES` from `largest` on.

    They have a value for each merge, and come in batches. With `judged`, they are those of
    `JUDGED_MERGES`. This is for a complete truth, and not for a sample.
    """
    clusters = LabelledClusters(forest)
    batches: Iterable[Sequence[Any]] = (
        clusters.merge_all(forest.left[part].tolist(), forest.right[part].tolist())
        for part in slices(len(forest.left), _ROWS_A_BATCH)
    )
    if judged is None:
        yield from batches
        return
    # Which merge joins a pair is known only once all of them are done.
    batches = list(batches)
    counts = clusters.joining(judged.left, judged.right, judged.is_match)
    for part, columns in zip(slices(len(forest.left), _ROWS_A_BATCH), batches, strict=True):
        yield [*columns, *(count[part] for count in counts)]


def class_sums(
    batches: Iterable[pa.RecordBatch], thresholds: Sequence[float]
) -> Iterator[pa.RecordBatch]:
    """Yield the sums from which a sampled truth's scores are estimated, as rows of `CLASS_SUMS`.

    There is a row for each labelled class and threshold. `step` is the position in `thresholds`.
    """
    for graph in filter(None, _forests(batches, min(thresholds))):
        labelled = np.flatnonzero(graph.classes >= 0)
        class_count = len(graph.labels)
        if not len(labelled):
            continue
        # Only the components that hold a labelled item matter.
        loosest = components(len(graph.keys), graph.left, graph.right)
        kept = np.isin(loosest, loosest[labelled])
        links = np.flatnonzero(kept[graph.left])
        position = np.cumsum(kept) - 1
        counted = graph.class_sizes[kept] >= 0
        for step, threshold in enumerate(thresholds):
            active = links[graph.scores[links] >= threshold]
            clusters = components(
                kept.sum(), position[graph.left[active]], position[graph.right[active]]
            )
            keys = (
                clusters[position[labelled]].astype(np.int64) * class_count
                + graph.classes[labelled]
            )
            cells, n = np.unique(keys, return_counts=True)
            a = np.bincount(clusters, counted)[cells // class_count]
            classes = cells % class_count
            terms = n * n / a - n, n * n - n, n * (a - 1)
            present = np.unique(classes)
            sums = (pa.array(np.bincount(classes, term)[present]) for term in terms)
            steps = pa.array(np.full(len(present), step))
            labels = label_texts(graph).take(present)
            yield pa.record_batch([steps, labels, *sums], list("abcde"))
