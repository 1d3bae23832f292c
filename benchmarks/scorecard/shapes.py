"""The shapes of data on which every verdict is measured.

A generated shape is a kind of noise. Alone it has no groups, and around several centres it has
them. A real shape is a table with known groups, from which rows are drawn without replacement.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
from sklearn.datasets import load_digits

WIDTH = 8
GROUPS = 5


class Table(NamedTuple):
    points: np.ndarray
    clusters: np.ndarray


@dataclass(frozen=True)
class Shape:
    """A kind of table.

    Attributes:
        name: Its row in the scorecard.
        with_groups: Draws `(rows, random)` independent rows in their true groups. The groups are
            the same in every draw, so two draws are two samples of one population.
        without_groups: Draws `(rows, random)` rows that have no groups. Real tables have none.
        tuning: Whether the verdicts' constants may be chosen on it. The others only measure.
        distance: The distance that a user would choose for it.
        real: Whether it is a table of real rows, which limits the rows of a draw.
    """

    name: str
    with_groups: Callable[[int, np.random.Generator], Table]
    without_groups: Callable[[int, np.random.Generator], np.ndarray] | None
    tuning: bool
    distance: str = "euclidean"
    real: bool = False


# Each kind of column takes a level from 0 to 1 for every cell, and rises with it.
def gaussian(levels, random):
    return 4 * levels + random.standard_normal(levels.shape)


def skewed(levels, random):
    return random.lognormal(2.5 * levels, 0.75 * np.ones_like(levels))


def heavy_tailed(levels, random):
    return 6 * levels + random.standard_t(3, levels.shape)


def flags(levels, random):
    return (random.random(levels.shape) < 0.05 + 0.9 * levels).astype(float)


def ratings(levels, random):
    return 5.0 - random.binomial(4, 0.08 + 0.75 * levels)


def counts(levels, random):
    return random.poisson(0.3 * 30**levels).astype(float)


def mostly_zeros(levels, random):
    is_paid = random.random(levels.shape) < 0.05 + 0.75 * levels
    return is_paid * random.lognormal(3 + levels, 0.5)


def _levels_of_groups(width):
    """Return a level of 0 or 1 for each group and column. Any two groups differ in half."""
    bits = np.arange(1, GROUPS + 1)[:, None] & np.arange(width) % WIDTH
    return np.vectorize(lambda number: bin(number).count("1") % 2)(bits).astype(float)


def _in_groups(columns, rows, random, shares=None, width=WIDTH):
    clusters = random.choice(GROUPS, rows, p=shares)
    return Table(columns(_levels_of_groups(width)[clusters], random), clusters)


def _at_one_level(columns, level, rows, random):
    """The width is 2, 4 or 8, because false groups are most convincing in few dimensions."""
    return columns(np.full((rows, random.choice([2, 4, WIDTH])), level), random)


def _correlated(columns, rows, random):
    """All columns follow one continuous factor, as the answers to a survey do."""
    factor = random.beta(4, 4, (rows, 1))
    return columns(np.tile(factor, (1, WIDTH)), random)


def _two_lumps(rows, random, width=64):
    """Every cluster is two lumps, six deviations apart along an axis of its own."""
    points, clusters = _in_groups(gaussian, rows, random, width=width)
    points[np.arange(rows), clusters] += random.choice([-3.0, 3.0], rows)
    return Table(points, clusters)


def _unequal_sizes(rows, random):
    shares = np.geomspace(1, 1000, GROUPS)
    return _in_groups(gaussian, rows, random, shares=shares / shares.sum())


def _blobs_along_one_axis(rows, random):
    clusters = random.integers(0, 2, rows)
    points = random.standard_normal((rows, 2))
    points[:, 0] += 6 * clusters
    return Table(points, clusters)


def _drawn_from(load, rows, random):
    points, clusters = load()
    chosen = random.permutation(len(points))[:rows]
    return Table(points[chosen], clusters[chosen])


@cache
def digits():
    return Table(*load_digits(return_X_y=True))


@cache
def descriptions():
    """Return the embeddings of Debian's package descriptions, in 50 clusters of k-means."""
    from benchmarks.workloads import path_of

    table = pq.read_table(path_of("descriptions-50"))
    points = table["features"].combine_chunks().flatten().to_numpy().reshape(len(table), -1)
    return Table(points, table["prediction"].to_numpy())


@cache
def public(name):
    frame = pd.read_csv(Path(os.environ["PUBLIC_DATA"]) / name / "points.csv")
    return Table(frame[["x0", "x1"]].to_numpy(float), frame["labels0"].to_numpy())


def _generated(name, columns, level, tuning):
    return Shape(name, partial(_in_groups, columns), partial(_at_one_level, columns, level), tuning)


def _real(name, load, tuning, distance="euclidean"):
    return Shape(name, partial(_drawn_from, load), None, tuning, distance, real=True)


GENERATED = [
    _generated("Gaussian", gaussian, 0.0, tuning=True),
    _generated("skewed", skewed, 0.0, tuning=True),
    _generated("heavy-tailed", heavy_tailed, 0.0, tuning=False),
    _generated("flags", flags, 0.28, tuning=True),
    _generated("ratings", ratings, 0.2, tuning=False),
    _generated("counts", counts, 0.0, tuning=True),
    _generated("mostly zeros", mostly_zeros, 0.15, tuning=False),
    Shape("clusters of two lumps", _two_lumps, None, tuning=True),
    Shape("sizes of 1 to 1,000", _unequal_sizes, None, tuning=False),
    Shape("two blobs along one axis", _blobs_along_one_axis, None, tuning=True),
]
DIGITS = _real("the digits", digits, tuning=True)
DESCRIPTIONS = _real("the descriptions", descriptions, tuning=False, distance="cosine")
PUBLIC = [_real(f"`{name}`", partial(public, name), tuning=False) for name in ("s1", "unbalance")]
# These have no groups, but their columns are not independent. Each draws `(rows, random)`.
CORRELATED = {
    f"correlated {columns.__name__}": partial(_correlated, columns)
    for columns in (flags, ratings, counts)
}
# These need no download, so the tests can use them.
OFFLINE = [*GENERATED, DIGITS]


def all_shapes():
    return [*OFFLINE, DESCRIPTIONS, *(PUBLIC if "PUBLIC_DATA" in os.environ else [])]
