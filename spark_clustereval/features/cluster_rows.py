"""Sampled rows of every cluster for the advice, from the first pass or else from one scan.

The *references* show each cluster's shape. The *voters* are the rows among which the nearest
neighbours of a row are looked for. A cluster's *quota* is the number of rows that it gives.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
from pyspark.sql import functions as F

from spark_clustereval.errors import InputError
from spark_clustereval.features.draws import priority_limits, sizes_of
from spark_clustereval.features.limits import MAX_COMPARED_CLUSTERS
from spark_clustereval.features.precision import float32_suffices
from spark_clustereval.features.state import FeatureState
from spark_clustereval.inputs.sharing import computed_once
from spark_clustereval.worker.advice.cluster_rows import (
    References,
    Sizes,
    first_of_each,
    references_of,
)
from spark_clustereval.worker.advice.neighbours import in_space
from spark_clustereval.worker.advice.quotas import MIN_ROWS, reference_quota, voter_quotas
from spark_clustereval.worker.arrays import Array
from spark_clustereval.worker.rows.blocks import NAMED, Block

# A sample that holds so many rows of each cluster is enough to judge their shapes.
_ENOUGH = 100
# At the fewest rows that still tell anything, the clusters may take so many feature values.
MAX_VALUES = 2**26


class TooManyClusters(InputError):
    """Rows of every cluster would not fit on the driver."""


@computed_once
def references(state: FeatureState) -> References | None:
    """Return a random sample of each cluster's rows, or None if no row has a cluster.

    The advice on splits and merges is judged from these rows. A small table gives all its rows.
    """
    sizes = cluster_sizes(state)
    if not sizes.keys:
        return None
    if state.is_small:
        return _from_first_pass(state, sizes.rows)
    most = reference_quota(sizes.rows, _width(state))
    spare = _spare_rows(state).min()
    if spare >= min(most, _ENOUGH):
        return _from_first_pass(state, np.full(len(sizes.keys), min(most, spare)))
    return _from_scan(state, np.full(len(sizes.keys), most))


@computed_once
def voters(state: FeatureState) -> References | None:
    """Return the rows among which neighbours are looked for, or None if no row has a cluster.

    They are a random sample of each cluster, or all clustered rows of a small table.
    """
    sizes = cluster_sizes(state)
    if not sizes.keys or state.is_small:
        return references(state)
    quotas = voter_quotas(sizes.rows, _width(state))
    if (_spare_rows(state) >= quotas).all():
        return _from_first_pass(state, quotas)
    return _from_scan(state, quotas)


@computed_once
def cluster_sizes(state: FeatureState) -> Sizes:
    """Return the sizes of the clusters, without noise. It raises if the clusters are too many."""
    sample = state.summary.priority_sample
    if sample.complete:
        codes = sample.block.codes[0]
        weights = np.bincount(codes, sample.block.weights)
        return _named(zip(sample.block.keys[0], np.bincount(codes), weights, strict=False))
    if state.summary.moments is not None:
        sizes = _named(zip(*sizes_of(state.summary.moments[0]), strict=True))
    else:
        named = state.table.sizes_by_key().where(F.col("key").startswith(NAMED))
        sizes = _named(named.take(MAX_COMPARED_CLUSTERS + 1))
    values = np.minimum(sizes.rows, MIN_ROWS).sum() * _width(state)
    if len(sizes.keys) > MAX_COMPARED_CLUSTERS or values > MAX_VALUES:
        raise TooManyClusters(
            f"Advice takes {MIN_ROWS} rows of every cluster, for up to "
            f"{MAX_COMPARED_CLUSTERS:,} clusters and {MAX_VALUES:,} feature values, and column "
            f"{state.table.clustering.cluster_col!r} has more. Evaluate one block or slice of "
            "the table at a time."
        )
    return sizes


def _named(clusters: Iterable[Sequence[Any]]) -> Sizes:
    """Return the sizes of the clusters that are not noise, from (key, rows, weight) triples."""
    keys = []
    rows = []
    weights = []
    for key, row_count, weight in clusters:
        if key.startswith(NAMED):
            keys.append(key)
            rows.append(row_count)
            weights.append(weight)
    return Sizes(keys, np.array(rows, float), np.array(weights, float))


def _width(state: FeatureState) -> float:
    """Return the mean number of values that a row stores, and at least 1."""
    # Sparse rows may all be empty.
    return max(1, state.summary.values / state.summary.rows)


def _spare_rows(state: FeatureState) -> Array:
    """Return how many rows of each cluster can be drawn from the first pass's sample.

    That is one fewer than the sample holds, or infinity if it holds the whole cluster.
    """
    sizes = cluster_sizes(state)
    clusters = state.summary.priority_sample.block.recoded([sizes.keys])[0]
    held = np.bincount(clusters[clusters >= 0], minlength=len(sizes.keys))
    # One more row is needed to set the chances of the others.
    return np.where(held < sizes.rows, held - 1, np.inf)


def _from_first_pass(state: FeatureState, quotas: Array) -> References | None:
    block = first_of_each([state.summary.priority_sample.block], _with_one_more(state, quotas))
    return _taken(state, block, quotas, {})


def _from_scan(state: FeatureState, quotas: Array) -> References | None:
    block, rates = _drawn(state)
    return _taken(state, block, quotas, rates)


def _with_one_more(state: FeatureState, quotas: Array) -> dict[str, int]:
    """Return, by cluster key, the number of rows to draw plus one.

    The extra row is not used. Its priority gives the other rows' chances of having been drawn.
    """
    return dict(zip(cluster_sizes(state).keys, (quotas + 1).astype(int).tolist(), strict=True))


def _taken(
    state: FeatureState, block: Block | None, quotas: Array, rates: dict[str, float]
) -> References | None:
    """Return up to `quotas[c]` rows of each cluster c in `block`, or None if there are no rows.

    If a scan drew the block, `rates` holds each cluster's priority below which it kept a row.
    """
    if block is None or not block.rows:
        return None
    summary = state.summary
    moments = summary.moments[0] if summary.moments else None
    may_round = moments is not None and float32_suffices(summary, state.options.tolerance)
    block = in_space(block, state.options.cosine, np.float32 if may_round else np.float64)
    return references_of(block, cluster_sizes(state), quotas, moments, rates)


@computed_once
def _drawn(state: FeatureState) -> tuple[Block | None, dict[str, float]]:
    """Sample each cluster's rows in one scan, enough for both `references` and `voters`.

    Return the rows, and by cluster key the sampling priority below which a row was kept.
    """
    table = state.table
    sizes = cluster_sizes(state)
    width = _width(state)
    quotas = np.maximum(reference_quota(sizes.rows, width), voter_quotas(sizes.rows, width))
    # So many more are drawn that hardly a cluster falls short.
    cutoffs = priority_limits(sizes, quotas + 1 + 3 * np.sqrt(quotas))
    rates = dict(zip(sizes.keys, cutoffs.tolist(), strict=True))
    keep = partial(first_of_each, quotas=_with_one_more(state, quotas))
    with table.working("Drawing rows of each cluster"):
        block = table.fold(
            table.rows_of_clusters(rates),
            keep,
            lambda first, second: keep(filter(None, [first, second])),
        )
    return block, rates
