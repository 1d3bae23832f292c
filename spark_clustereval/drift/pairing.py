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
    """Return each cluster's position in the input and in the baseline, or -1 where it is absent."""
    partners = _by_id(now, before) if match == "id" else _by_centroid(now, before)
    left_over = np.setdiff1d(np.arange(len(before.keys)), partners)
    in_input = np.append(np.arange(len(now.keys)), np.full(len(left_over), -1))
    return in_input, np.append(partners, left_over)


def _by_id(now: Census, before: Census) -> Array:
    """Return, for each cluster of the input, the position of its id in the baseline, or -1."""
    # pandas saves whole numbers as 1.0 once their column has a gap.
    input_keys = _without_zero_decimals(now.keys)
    baseline_keys = _without_zero_decimals(before.keys)
    if all(len(set(keys)) == len(keys) for keys in (input_keys, baseline_keys)):
        partners = positions(input_keys, baseline_keys)
    else:
        partners = positions(now.keys, before.keys)
    if now.keys and (partners < 0).all():
        raise InputError(
            f"No cluster id is in both tables: the input has {_first_ids(now)}, and the baseline "
            f"{_first_ids(before)}. If the model was fitted again, give "
            f"{option_text('features_col')} and {option_text('match', 'centroid')}."
        )
    return partners


def _without_zero_decimals(keys: list[str]) -> list[str]:
    return [re.sub(r"^(=-?\d+)\.0+$", r"\1", key) for key in keys]


def _first_ids(census: Census) -> str:
    return ", ".join(repr(key[1:]) for key in census.keys[:3])


def _by_centroid(now: Census, before: Census) -> Array:
    """Return, for each cluster of the input, the position of its partner in the baseline, or -1.

    Clusters are paired one to one, so that the paired centroids lie as near as possible.
    """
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
    in_input, in_baseline = linear_sum_assignment(gaps)
    partners[in_input] = in_baseline
    return partners


def squared_centroid_distances(now: Moments, before: Moments) -> Array:
    """Return a matrix with a row for each cluster of `now` and a column for each of `before`."""
    distances = np.empty((len(now.keys), len(before.keys)))
    for part, tile in squared_tiles(now.centroids, before.centroids):
        distances[:, part] = np.maximum(tile, 0)
    return distances
