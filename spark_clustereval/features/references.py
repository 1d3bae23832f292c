"""Rows of every cluster, from the first pass's sample if it has enough, or else from one scan."""

from __future__ import annotations

from functools import partial

import numpy as np
from pyspark.sql import functions as F

from spark_clustereval.errors import InputError
from spark_clustereval.features.centroid_passes import float32_suffices
from spark_clustereval.features.silhouette.strategy import MAX_COMPARED_CLUSTERS
from spark_clustereval.features.state import FeatureState
from spark_clustereval.inputs.sharing import computed_once, driver_table
from spark_clustereval.worker.advice.neighbours import in_space
from spark_clustereval.worker.advice.references import References, first_of_each, references_of
from spark_clustereval.worker.advice.splitting import MIN_ROWS
from spark_clustereval.worker.arrays import Array
from spark_clustereval.worker.rows.blocks import NAMED, Block, positions

# A cluster gives the first number of rows, and a sample that holds the second needs no scan.
ROWS_A_CLUSTER, _ENOUGH = 200, 100
# Many clusters give fewer rows each, to keep within the first number of values. At the fewest rows
# that still tell anything, they may take the second.
USUAL_VALUES, MAX_VALUES = 2**23, 2**26
# Below so many rows a cluster, the advice gets weak enough to be worth twice the usual values.
_FEW = 50


class TooManyClusters(InputError):
    """Rows of every cluster would not fit on the driver."""


def rows_a_cluster(rows: Array, width: float, values: int, most: int) -> int:
    """Return how many rows each cluster may give within so many values, but at least a few."""
    fitting = (n for n in range(most, MIN_ROWS, -1) if np.minimum(rows, n).sum() * width <= values)
    return next(fitting, MIN_ROWS)


@computed_once
def references(state: FeatureState) -> References | None:
    """Return None if no row has a cluster."""
    summary = state.summary
    held, rates, most = summary.priority_sample.block, {}, summary.rows
    block = first_of_each([held], most) if held.rows else None
    if not summary.priority_sample.complete:
        keys, rows, weights = _sizes(state)
        if not keys:
            return None
        width = summary.values / summary.rows
        if (
            len(keys) > MAX_COMPARED_CLUSTERS
            or np.minimum(rows, MIN_ROWS).sum() * width > MAX_VALUES
        ):
            raise TooManyClusters(
                f"Advice takes {MIN_ROWS} rows of every cluster, for up to "
                f"{MAX_COMPARED_CLUSTERS:,} clusters and {MAX_VALUES:,} feature values, and column "
                f"{state.table.clustering.cluster_col!r} has more. Evaluate one block or slice of "
                "the table at a time."
            )
        budgets = (USUAL_VALUES, ROWS_A_CLUSTER), (2 * USUAL_VALUES, _FEW)
        most = max(rows_a_cluster(rows, width, *each) for each in budgets)
        spare = _fewest_held(block, keys, rows) - 1
        if spare >= min(most, _ENOUGH):
            most = int(min(most, spare))
        else:
            # So many more are drawn that hardly a cluster falls short.
            wanted = most + 1 + 3 * most**0.5
            rates = dict(
                zip(keys, np.where(rows > wanted, wanted / weights, np.inf).tolist(), strict=True)
            )
            block = _drawn(state, rates, most + 1)
    if block is None or not block.rows:
        return None
    kind = (
        np.float32
        if float32_suffices(summary, state.options.tolerance) and summary.moments
        else np.float64
    )
    known = summary.moments[0] if summary.moments else None
    return references_of(in_space(block, state.options.cosine, kind), most, known, rates)


def _fewest_held(block: Block | None, keys: list[str], rows: Array) -> float:
    """Return how many rows the block has of the cluster that it has least of, short of all."""
    held = np.zeros(len(keys))
    if block is not None:
        held += np.bincount(positions(block.keys[0], keys)[block.codes[0]], minlength=len(keys))
    return float(held[held < rows].min(initial=np.inf))


@computed_once
def cluster_sizes(state: FeatureState) -> dict[str, float]:
    if state.summary.priority_sample.complete:
        block = state.summary.priority_sample.block
        return dict(
            zip(block.keys[0], np.bincount(block.codes[0], block.weights).tolist(), strict=False)
        )
    keys, _, weights = _sizes(state)
    return dict(zip(keys, weights.tolist(), strict=True))


@computed_once
def _sizes(state: FeatureState) -> tuple[list[str], Array, Array]:
    """Return the keys of the clusters, and their rows and weights."""
    if state.summary.moments is not None:
        found = list(zip(*state.summary.moments[0][:3], strict=True))
    else:
        table = state.table
        rows = table.df.select(table.key(table.ids[0]).alias("key"), table.weight.alias("weight"))
        named = rows.where((F.col("weight") > 0) & F.col("key").startswith(NAMED))
        sums = named.groupBy("key").agg(F.count("*"), F.sum("weight"))
        found = [(key, n, weight) for key, n, weight in sums.take(MAX_COMPARED_CLUSTERS + 1)]
    found = [each for each in found if each[0][0] == NAMED]
    counts, weights = np.array([each[1:] for each in found], float).reshape(-1, 2).T
    return [key for key, *_ in found], counts, weights


def _drawn(state: FeatureState, rates: dict[str, float], most: int) -> Block | None:
    """Draw each cluster's rows at its rate. The others are left out before they reach Python."""
    table = state.table
    listed = [(key, min(rate, 1e300)) for key, rate in rates.items()]
    limits = driver_table(table.df.sparkSession, listed, "own string, rate double")
    rows = table.rows(True, table.key(table.ids[0]).alias("own"))
    weight = F.col("weight") if "weight" in rows.columns else F.lit(1)
    rows = rows.join(F.broadcast(limits), "own").where(F.col("priority") <= weight * F.col("rate"))
    keep = partial(first_of_each, most=most)
    with table.working("Drawing rows of each cluster"):
        return table.fold(rows.drop("own", "rate"), keep, lambda a, b: keep(filter(None, [a, b])))
