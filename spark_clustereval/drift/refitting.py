"""Telling clusters that moved from clusters that only have other ids."""

from __future__ import annotations

import numpy as np

from spark_clustereval.drift.clusters import PairedClusters
from spark_clustereval.drift.first_scan import Census
from spark_clustereval.drift.pairing import squared_centroid_distances
from spark_clustereval.drift.statistics import squared_gaps, variances
from spark_clustereval.errors import InputError, option_text
from spark_clustereval.worker.arrays import Array, quotient
from spark_clustereval.worker.geometry.distances import squared_tiles
from spark_clustereval.worker.geometry.moments import Moments

# So many of the clusters that moved farthest are examined, with the clusters that they approached.
_EXAMINED = 300
# Two centroids are apart, or far apart, if their squared gap is so many times its mean by chance.
_APART = 4
_FAR = 25


def refuse_other_ids(now: Census, before: Census, clusters: PairedClusters) -> None:
    """Raise if the same ids stand for other clusters in the input than in the baseline.

    The sign is that at least two clusters each lie where another cluster was, which has itself
    left. One cluster that moved cannot give that sign, even if it moved onto another.
    """
    if now.moments is None or before.moments is None:
        return
    in_input = clusters.in_input
    in_baseline = clusters.in_baseline
    paired = np.flatnonzero((in_input >= 0) & (in_baseline >= 0))
    new = now.moments.take(in_input[paired])
    old = before.moments.take(in_baseline[paired])
    gaps = np.zeros(len(in_input))
    gaps[paired] = squared_gaps(new, old)
    ratios = np.zeros(len(in_input))
    ratios[paired] = quotient(gaps[paired], _gaps_by_chance(new, old), 0)
    moved = _have_moved(clusters, ratios, len(paired))
    if np.count_nonzero(moved) < 2:
        return

    vanished = (in_input < 0) & (in_baseline >= 0)
    places = np.flatnonzero(moved | vanished)
    examined = places[np.argsort(-gaps[places], kind="stable")[:_EXAMINED]]
    for _ in range(2):
        movers = now.moments.take(in_input[examined[moved[examined]]])
        nearest = _nearest(movers, before.moments.take(in_baseline[places]))
        examined = np.union1d(examined, places[nearest])
    candidates = examined[moved[examined]]
    partners, distances = _paired_again(
        now.moments.take(in_input[candidates]), before.moments.take(in_baseline[examined])
    )
    is_nearer = distances < gaps[candidates] / 2
    has_left = vanished.copy()
    has_left[candidates[is_nearer]] = True
    renamed = np.flatnonzero(is_nearer & has_left[examined[partners]])
    if len(renamed) < 2:
        return
    examples = []
    for mover in renamed[:2]:
        key = now.keys[in_input[candidates[mover]]]
        partner = examined[partners[mover]]
        baseline_key = before.keys[in_baseline[partner]]
        examples.append(f"{key[1:]!r} lies where {baseline_key[1:]!r} was")
    raise InputError(
        "The same ids stand for other clusters in the input than in the baseline: cluster "
        f"{', and '.join(examples)}. That happens when a model is fitted again. Give "
        f"{option_text('match', 'centroid')} to pair the clusters by their centroids."
    )


def _have_moved(clusters: PairedClusters, ratios: Array, pairs: int) -> Array:
    """Tell which clusters moved, also where a table has too few rows for the test of a move.

    `ratios` holds the squared distance between each cluster's two centroids, divided by what
    sampling alone gives on average. `pairs` counts the clusters that are in both tables.
    """
    # A large cluster that took the id of a tiny one shows in the shares.
    resized = clusters.shows("grew") | clusters.shows("shrank")
    moved = clusters.shows("moved") | (resized & (ratios > _APART))
    # Among many tiny clusters a few are far by chance, but a new fit displaces most of them.
    far = ratios > _FAR
    if np.count_nonzero(far) > pairs / 4:
        return moved | far
    return moved


def _gaps_by_chance(now: Moments, before: Moments) -> Array:
    """Return the mean squared distance that sampling alone puts between a cluster's centroids.

    The two centroids are those in the input, `now`, and in the baseline, `before`.
    """
    # A few rows may understate their variance, so it counts as at least that of all clusters.
    freedom = (now.weights + before.weights - 2).sum()
    usual = quotient((now.squares + before.squares).sum(), freedom, 0)
    current, baseline = np.fmax(variances(now, before), usual)
    return current / now.weights + baseline / before.weights


def _nearest(clusters: Moments, among: Moments) -> Array:
    """Return, for each of `clusters`, the position of the nearest centroid of `among`."""
    tiles = squared_tiles(among.centroids, clusters.centroids)
    return np.concatenate([tile.argmin(axis=0) for _, tile in tiles])


def _paired_again(now: Moments, before: Moments) -> tuple[Array, Array]:
    """Pair the clusters of `now` one to one with those of `before`, by their centroids alone.

    Return each partner's position in `before`, and the squared distance to it. The sum of those
    distances is the least possible, so shifting or stretching all features changes no pair.
    `before` has at least as many clusters as `now`.
    """
    from scipy.optimize import linear_sum_assignment

    distances = squared_centroid_distances(now, before)
    clusters, partners = linear_sum_assignment(distances)
    return partners, distances[clusters, partners]
