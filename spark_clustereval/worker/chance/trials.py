"""Trials of chance: draw random rows without clusters, cluster them, and take the silhouette.

When the random rows copy the table's columns, k-means starts from the table's centroids. On flags
or long tails, the local optima of k-means differ in silhouette by far more than chance, so a fresh
start would only tell whether the table's clustering had been the luckier one.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from spark_clustereval.worker.arrays import Array, Points
from spark_clustereval.worker.chance.box import BoxNull
from spark_clustereval.worker.chance.null_rows import ColumnNull
from spark_clustereval.worker.chance.sparse_rows import SparseNull, most_common_first
from spark_clustereval.worker.chance.trial_silhouette import best_silhouette, mean_silhouette
from spark_clustereval.worker.geometry.k_means import averaging, k_means
from spark_clustereval.worker.geometry.k_medoids import k_medoids
from spark_clustereval.worker.geometry.mismatches import FIRST_CATEGORY, MISSING, prepared
from spark_clustereval.worker.rows.blocks import is_sparse, squared_norms
from spark_clustereval.worker.sampling.priority_sample import ranks_within

Trial = Callable[[np.random.Generator], float]

# Wider rows are placed within the span of this many of them.
SPANNING = 1000
# Wide rows that store no more values than this, on average, are drawn as sparse rows.
_MAX_STORED = 250
# The share of the rows in the largest cluster from which the other rows may be its outliers.
_LOPSIDED = 0.8


class Sample(NamedTuple):
    """Rows of a table in random order, with the weight that each stands for, and its cluster."""

    points: Points
    weights: Array
    clusters: Array


def is_wide(points: Points) -> bool:
    """Tell whether rows are sparse or have too many columns to be modelled as they are."""
    return is_sparse(points) or points.shape[1] > SPANNING


def k_means_trials(sample: Sample, rows: int, count: int, distance: str) -> dict[str, Trial]:
    """Return a trial for each of two models of random rows without clusters, by the model's name.

    A trial is a function that draws `rows` rows, cuts them into `count` clusters by k-means, and
    returns the silhouette. One model copies the columns of `sample`, and the other is a uniform
    box.
    """
    from scipy import sparse

    dense = _within_their_span(sample) if is_wide(sample.points) else sample
    box = BoxNull(dense.points, dense.weights, rows, turned_back=distance == "manhattan")
    null: ColumnNull | SparseNull
    if is_wide(sample.points) and (sample.points != 0).sum() <= _MAX_STORED * len(sample.weights):
        points = most_common_first(sparse.csr_matrix(sample.points))
        null = SparseNull(points, sample.weights, rows)
    else:
        sample = dense
        points = sample.points
        null = ColumnNull(points, sample.weights, rows)
    # Rows that were scaled to one length, as TF-IDF often is, must be so in the draws too.
    norms = squared_norms(points)
    spherical = distance == "cosine" or np.ptp(norms) < 1e-5 * norms.max()
    points = _on_unit_sphere(points) if spherical else points
    centroids = averaging(sample.clusters, sample.weights) @ points
    outliers = _outliers_set_apart(sample, rows, count)

    def of_columns(random: np.random.Generator) -> float:
        drawn = null.draw(random)
        if spherical:
            drawn = _on_unit_sphere(drawn)
        fits = [k_means(drawn, count, random, centroids)]
        if outliers:
            mean = np.asarray(drawn.mean(axis=0)).ravel()
            far = np.argsort(2 * (drawn @ mean) - squared_norms(drawn))[:outliers]
            set_apart = np.zeros(drawn.shape[0], int)
            set_apart[far] = 1 + k_means(drawn[far], count - 1, random)
            fits.append(set_apart)
        return best_silhouette(drawn, fits, distance)

    def of_box(random: np.random.Generator) -> float:
        drawn = box.draw(random)
        if distance == "cosine":
            drawn = _on_unit_sphere(drawn)
        return best_silhouette(drawn, [k_means(drawn, count, random)], distance)

    return {"the table's own columns": of_columns, "a uniform box": of_box}


def k_medoids_trials(sample: Sample, rows: int, count: int) -> dict[str, Trial]:
    """Return one trial, by its name, for Gower's, Hamming's or Jaccard's distance.

    The trial is a function that draws `rows` random rows that copy the columns of `sample`. It cuts
    them into `count` clusters by k-medoids, and in one or two ways that mimic the table's
    clustering, and returns the highest silhouette.
    """
    points = sample.points
    null: ColumnNull | SparseNull
    if is_sparse(points):
        points = most_common_first(points)
        null = SparseNull(points, sample.weights, rows)
    else:
        categorical = points.max(axis=0) >= FIRST_CATEGORY
        with_nulls = np.where(points == MISSING, np.nan, points)
        null = ColumnNull(with_nulls, sample.weights, rows, categorical)
    chosen = np.flatnonzero(ranks_within(sample.clusters) < max(1, rows // count))
    members = prepared(points[chosen])
    by_cluster = averaging(sample.clusters[chosen], sample.weights[chosen])
    outliers = _outliers_set_apart(sample, rows, count)

    def of_columns(random: np.random.Generator) -> float:
        drawn = null.draw(random)
        if not is_sparse(drawn):
            drawn = np.nan_to_num(drawn, nan=MISSING)
        distances = prepared(drawn).distances(drawn)
        # Clusters that copy a category outscore k-medoids. To match them, each row also joins the
        # table's cluster that is nearest on average, and the better clustering counts.
        fits = [
            k_medoids(distances, count, random),
            (by_cluster @ members.distances(drawn)).argmin(axis=0),
        ]
        if outliers:
            far = np.argsort(-distances.sum(axis=1))[:outliers]
            set_apart = np.zeros(rows, int)
            set_apart[far] = 1 + k_medoids(distances[np.ix_(far, far)], count - 1, random)
            fits.append(set_apart)
        return max(mean_silhouette(averaging(fit) @ distances, fit) for fit in fits)

    return {"the table's own columns": of_columns}


def _outliers_set_apart(sample: Sample, rows: int, count: int) -> int:
    """Return how many of `rows` random rows to treat as outliers, to mimic a lopsided clustering.

    It is 0 unless the sample's largest cluster has `_LOPSIDED` of the weight or more. Linkage often
    gives one large cluster and a few outliers. That scores high on any rows, and neither k-means
    nor k-medoids would find it.
    """
    largest = np.bincount(sample.clusters, sample.weights).max() / sample.weights.sum()
    return max(count - 1, round((1 - largest) * rows)) if largest >= _LOPSIDED else 0


def _within_their_span(sample: Sample) -> Sample:
    """Return the first `SPANNING` rows in as many dense dimensions as rows, at the same distances.

    Their lengths and angles are kept too.
    """
    points = sample.points[:SPANNING].astype(np.float64)
    products = points @ points.T
    values, vectors = np.linalg.eigh(products.toarray() if is_sparse(products) else products)
    placed = vectors * np.sqrt(values.clip(0))
    return Sample(placed, sample.weights[:SPANNING], sample.clusters[:SPANNING])


def _on_unit_sphere(points: Points) -> Points:
    """Scale the rows to length 1. A row of zeros has no direction, and is left out."""
    norms = np.sqrt(squared_norms(points))
    if not norms.all():
        points = points[norms > 0]
        norms = norms[norms > 0]
    if is_sparse(points):
        return points.multiply(1 / norms[:, None]).tocsr()
    return points / norms[:, None]
