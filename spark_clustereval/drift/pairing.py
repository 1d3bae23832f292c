"""Which cluster of the baseline each cluster of the new rows stands for."""

from __future__ import annotations

import re

import numpy as np

from spark_clustereval.drift.first_scan import Census
from spark_clustereval.errors import InputError, option_text
from spark_clustereval.worker.arrays import Array
from spark_clustereval.worker.geometry.distances import squared_tiles
from spark_clustereval.worker.geometry.moments import Moments
from spark_clustereval.worker.rows.blocks import positions

MAX_PAIRED_CLUSTERS = 5000


def paired_clusters(now: Census, before: Census, match: str) -> tuple[Array, Array]:
    """Return the two tables' positions of every cluster of either, with -1 where one lacks it."""
    partners = _by_id(now, before) if match == "id" else _by_centroid(now, before)
    left_over = np.setdiff1d(np.arange(len(before.keys)), partners)
    own = np.append(np.arange(len(now.keys)), np.full(len(left_over), -1))
    return own, np.append(partners, left_over)


def _by_id(now: Census, before: Census) -> Array:
    keys = [now.keys, before.keys]
    # pandas saves whole numbers as 1.0 once their column has a gap.
    plain = [[re.sub(r"^(=-?\d+)\.0+$", r"\1", key) for key in each] for each in keys]
    is_safe = all(len(set(each)) == len(each) for each in plain)
    partners = positions(*(plain if is_safe else keys))
    if now.keys and (partners < 0).all():
        shown = [", ".join(repr(key[1:]) for key in each[:3]) for each in keys]
        raise InputError(
            f"No cluster id is in both tables: the input has {shown[0]}, and the baseline "
            f"{shown[1]}. If the model was fitted again, give {option_text('features_col')} and "
            f"{option_text('match', 'centroid')}."
        )
    return partners


def _by_centroid(now: Census, before: Census) -> Array:
    from scipy.optimize import linear_sum_assignment

    partners = np.full(len(now.keys), -1)
    if now.moments is None or before.moments is None:
        return partners
    if max(len(now.keys), len(before.keys)) > MAX_PAIRED_CLUSTERS:
        raise InputError(
            f"{option_text('match', 'centroid')} pairs up to {MAX_PAIRED_CLUSTERS:,} clusters."
        )
    # Under squares, one cluster that moved far would push a chain of others off their partners.
    gaps = squared_centroid_distances(now.moments, before.moments)
    gaps **= 0.25
    own, theirs = linear_sum_assignment(gaps)
    partners[own] = theirs
    return partners


def squared_centroid_distances(now: Moments, before: Moments) -> Array:
    distances = np.empty((len(now.keys), len(before.keys)))
    for part, tile in squared_tiles(now.centroids, before.centroids):
        distances[:, part] = np.maximum(tile, 0)
    return distances
