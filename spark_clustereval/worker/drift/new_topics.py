"""Find the kinds of row that a table has and its baseline lacks, from a sample of each.

The samples are pooled and cut into nested regions, without regard to which row is from which. A
region is new if it passes two binomial tests. The first rules out chance. The second rules out that
it holds a kind of row which the baseline has too, and whose share merely grew. The cells of the
new regions are then joined with their neighbours into topics.
"""

from __future__ import annotations

import math

import numpy as np

from spark_clustereval.worker.arrays import Array, Points
from spark_clustereval.worker.drift.new_topics_cells import Cells, cell_count, cut_into_cells

# The most rows that are wanted of each table.
SAMPLED_ROWS = 6000
# The most often that two samples of one population show any region as more than chance.
_CHANCE_LEVEL = 0.01
# A share that rose by up to this factor has merely grown. The test of that has this level.
_GROWTH = 3.0
_GROWTH_LEVEL = 0.02
# A topic's share of the new rows is at least this many times its share of the baseline.
_LACKING = 5.0
# Samples are too small if a topic would need more than this share of the new rows to be found.
_LARGEST_NEEDED_SHARE = 0.5


def smallest_topic(new_rows: int, baseline_rows: int) -> int | None:
    """Return the fewest new rows that a topic needs to be found in samples of these sizes.

    That is the best case, of a topic far from every row of the baseline. The result is None if the
    samples are so small that finding no topic in them would say nothing.
    """
    if not new_rows or not baseline_rows:
        return None
    odds = new_rows / baseline_rows
    beyond_chance = math.log(_chance_level(new_rows + baseline_rows)) / -math.log1p(1 / odds)
    beyond_growth = math.log(_GROWTH_LEVEL) / -math.log1p(1 / (_GROWTH * odds))
    rows = math.ceil(max(beyond_chance, beyond_growth))
    return rows if rows <= _LARGEST_NEEDED_SHARE * new_rows else None


def find_new_topics(new: Points, baseline: Points, seed: int) -> list[Array]:
    """Return the positions in `new` of each new topic's rows, with the clearest topic first.

    Both arguments are uniform random samples of their tables. No row is in two topics. The list is
    empty if the samples are too small, which `smallest_topic` tells.
    """
    if smallest_topic(new.shape[0], baseline.shape[0]) is None:
        return []
    cells = cut_into_cells([new, baseline], np.random.default_rng(seed % 2**64))
    return _topics_among(cells, new.shape[0])


def _topics_among(cells: Cells, new_rows: int) -> list[Array]:
    """Return the topics, given the cells of the new rows followed by those of the baseline."""
    of_new_rows, of_baseline_rows = np.split(cells.of_rows, [new_rows])
    new = np.bincount(of_new_rows, minlength=len(cells.neighbours))
    old = np.bincount(of_baseline_rows, minlength=len(cells.neighbours))
    odds = new_rows / len(of_baseline_rows)
    are_new = _are_new(cells.regions @ new, cells.regions @ old, odds, len(cells.of_rows))
    # A new region may hold a few ordinary cells, and may have missed a cell at the topic's edge.
    topics = _joined(cells.regions[are_new], cells.neighbours, new > _GROWTH * odds * old)
    topics.sort(key=lambda topic: -_evidence(new[topic].sum(), old[topic].sum(), odds))
    return [np.flatnonzero(topic[of_new_rows]) for topic in topics]


def _joined(regions: Array, neighbours: Array, is_crowded: Array) -> list[Array]:
    """Grow topics from the new regions, through neighbouring cells that are crowded with new rows.

    Only the innermost regions start a topic, because an outer one may span two topics. The result
    tells for each topic whether it holds each cell.
    """
    from scipy.sparse.csgraph import connected_components

    links = neighbours & is_crowded & is_crowded[:, None]
    is_start = np.zeros(len(links), bool)
    for region in regions & is_crowded:
        if not is_start[region].any():
            is_start |= region
            links[region.argmax(), region] = True
    _, components = connected_components(links, directed=False)
    return [components == component for component in np.unique(components[is_start])]


def _are_new(new: Array, old: Array, odds: float, rows: int) -> Array:
    """Tell which regions are new, from their counts of new rows and of the baseline's rows."""
    beyond_chance = _tail(new, old, odds) <= _chance_level(rows)
    # Only the regions that take the second test share its level. A large region that is beyond
    # chance for a small topic inside it would use up the level for nothing.
    tested = beyond_chance & (new >= 2 * odds * old)
    beyond_growth = _tail(new, old, _GROWTH * odds) <= _GROWTH_LEVEL / max(1, tested.sum())
    return tested & beyond_growth & (new >= _LACKING * odds * old)


def _chance_level(rows: int) -> float:
    """Return the level of one region's test. There are fewer than two regions for each cell."""
    return _CHANCE_LEVEL / (2 * cell_count(rows))


def _tail(new: Array, old: Array, odds: float) -> Array:
    """Return the chance of at least `new` new rows among `new + old`, if each is new at `odds`."""
    from scipy.special import bdtrc

    return bdtrc(new - 1, new + old, odds / (1 + odds))


def _evidence(new: int, old: int, odds: float) -> float:
    """Return the log-likelihood ratio against chance, which unlike a tail never rounds to 0."""
    from scipy.special import rel_entr

    expected = (new + old) * np.array([odds, 1]) / (1 + odds)
    return float(rel_entr([new, old], expected).sum())
