"""The kinds of row that the input has and the baseline lacks, and the score that sums them up."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

import numpy as np

from spark_clustereval.drift.first_scan import Census
from spark_clustereval.drift.samples import Sample
from spark_clustereval.results.drift import Texts
from spark_clustereval.results.scores import Score, undefined
from spark_clustereval.worker.arrays import Array, Points
from spark_clustereval.worker.drift.new_topics import find_new_topics, smallest_topic
from spark_clustereval.worker.geometry.distances import squared_tiles
from spark_clustereval.worker.rows.blocks import is_sparse, squared_norms

_EXAMPLES = 5


class FoundTopic(NamedTuple):
    """Holds what the samples show of one new topic."""

    # The positions of its rows in the input's sample, and their share of that sample.
    rows: Array
    share: float
    # The key of the baseline's cluster whose centroid is nearest.
    nearest: str
    # How many of its sampled rows have each cluster key in the input.
    assigned: Counter[str]
    examples: list[Texts]


class Search(NamedTuple):
    """Holds the outcome of the search for new topics. `score` is `new_topic_share`."""

    topics: list[FoundTopic]
    score: Score
    # No topic of a smaller share could have been found. None if the samples were too small.
    least_share: float | None


def search_for_topics(now: Sample, before: Sample, baseline: Census, seed: int) -> Search:
    """Find the new topics in the samples of the input, `now`, and of the baseline, `before`."""
    fewest_rows = smallest_topic(len(now.keys), len(before.keys))
    if fewest_rows is None or now.points is None or before.points is None:
        why = (
            f"{len(now.keys):,} rows with usable features, beside {len(before.keys):,} in the "
            "baseline, are too few to show a new topic"
        )
        return Search([], undefined(why), None)
    topics = []
    for rows in find_new_topics(now.points, before.points, seed):
        points = now.points[rows]
        centroid = _centroid_of(points)
        topic = FoundTopic(
            rows=rows,
            share=len(rows) / now.drawn,
            nearest=_nearest_cluster(centroid, baseline),
            assigned=Counter(now.keys[row] for row in rows),
            examples=_examples(points, centroid, [now.shown[row] for row in rows]),
        )
        topics.append(topic)
    share = sum(len(topic.rows) for topic in topics) / now.drawn
    score = Score(share, method="sampled", note=_note(now, before))
    return Search(topics, score, fewest_rows / now.drawn)


def _centroid_of(points: Points) -> Points:
    """Return the mean of the points as a matrix of one row, which is sparse if they are."""
    if not is_sparse(points):
        return points.mean(axis=0, keepdims=True, dtype=np.float64)
    from scipy import sparse

    count = points.shape[0]
    return (sparse.csr_matrix(np.full((1, count), 1 / count)) @ points).tocsr()


def _nearest_cluster(centroid: Points, baseline: Census) -> str:
    assert baseline.moments is not None
    ((_, distances),) = squared_tiles(baseline.moments.centroids, centroid)
    return baseline.keys[distances.argmin()]


def _examples(points: Points, centroid: Points, shown: list[Texts]) -> list[Texts]:
    """Return a few rows of the half that is nearer to the centroid, the nearest first.

    They are spread over that half, since the very nearest are often near copies of each other.
    """
    if is_sparse(points):
        distances = squared_norms(points) - 2 * (points @ centroid.T).toarray().ravel()
    else:
        distances = squared_norms(points - centroid)
    nearer = np.argsort(distances, kind="stable")[: max(_EXAMPLES, len(shown) // 2)]
    rows = list(dict.fromkeys(tuple(shown[row]) for row in nearer if shown[row]))
    step = max(1, len(rows) // _EXAMPLES)
    return [list(row) for row in rows[::step][:_EXAMPLES]]


def _note(now: Sample, before: Sample) -> str:
    note = (
        "a lower bound, since a topic's edge and very small topics are missed; from "
        f"{_extent(now)} of the input and {_extent(before)} of the baseline"
    )
    unusable = now.drawn - len(now.keys) + before.drawn - len(before.keys)
    if unusable:
        note += f", of which {unusable:,} are noise without usable features and were not searched"
    return note


def _extent(sample: Sample) -> str:
    if sample.drawn == sample.population:
        return f"all {sample.drawn:,} rows"
    return f"{sample.drawn:,} random rows"
