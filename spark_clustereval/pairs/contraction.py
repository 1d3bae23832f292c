"""Shrinking a graph of any size with joins and group-bys, until what is left fits one task.

In a round, every item takes a representative among itself and its neighbours. The links then join
the representatives, and those inside one vanish. The choice goes by a hash that differs from round
to round, so no order of the ids or the scores can make the rounds many.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import count
from typing import NamedTuple

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_clustereval.features.progress import announce
from spark_clustereval.pairs import tasks
from spark_clustereval.spark.executors import map_batches
from spark_clustereval.spark.lineage import Lineage
from spark_clustereval.worker.graphs.forests import ROOTS, component_roots
from spark_clustereval.worker.graphs.kruskal import MERGES, merges


class Size(NamedTuple):
    """At least as many items and links as a graph has."""

    items: int
    links: int


class _Shrunk(NamedTuple):
    # What is left, for `in_one_task`; and what each round chose, the first round first.
    items: DataFrame
    links: DataFrame
    choices: list[DataFrame]


def component_roots_of(
    items: DataFrame, links: DataFrame, size: Size, lineage: Lineage
) -> DataFrame:
    """Return the `key` of each linked item, and as `root` a key that stands for its component."""
    links = links.select("key", "other")
    rest = _shrunk(items, links, size, tasks.FOR_COMPONENTS, _lowest_neighbours, lineage)
    roots = map_batches(
        tasks.in_one_task(rest.items.select("key"), rest.links), component_roots, ROOTS
    )
    if not rest.choices:
        return roots
    for chosen in reversed(rest.choices):
        roots = chosen.join(roots.toDF("chosen", "root"), "chosen", "left")
        roots = roots.selectExpr("key", "coalesce(root, chosen) AS root")
    roots = lineage.cut(roots)
    lineage.release(rest.items, rest.links, *rest.choices)
    return roots


def merge_scores(links: DataFrame, size: Size, lineage: Lineage) -> DataFrame:
    """Return the links of the maximum spanning forest, as rows of a `score` and its `merges`."""
    rest = _shrunk(_ends(links), links, size, tasks.FOR_MERGES, _best_links, lineage)
    task = partial(merges, cutoff=float("-inf"))
    scores = map_batches(
        tasks.in_one_task(rest.items.select("key"), rest.links), task, MERGES
    ).select("score", "merges")
    for chosen in rest.choices:
        scores = scores.union(chosen.where("chosen != key").select("score", F.lit(1)))
    return scores


def renamed(links: DataFrame, names: DataFrame, how: str = "inner") -> DataFrame:
    """Give the ends the names that a table of two keys has for them, and keep each link once."""
    for end in ("key", "other"):
        links = links.join(names.toDF(end, "name"), end, how)
        links = links.withColumn(end, F.coalesce("name", end)).drop("name")
    ends = F.least("key", "other").alias("key"), F.greatest("key", "other").alias("other")
    apart = links.where("key != other")
    if "score" in links.columns:
        return apart.groupBy(*ends).agg(F.max("score").alias("score"))
    return apart.select(*ends).distinct()


def _ends(links: DataFrame) -> DataFrame:
    return links.selectExpr("explode(array(key, other)) AS key").distinct()


def _shrunk(
    items: DataFrame,
    links: DataFrame,
    size: Size,
    capacity: tasks.Capacity,
    choose: Callable[[DataFrame, int], DataFrame],
    lineage: Lineage,
) -> _Shrunk:
    choices: list[DataFrame] = []
    for number in count(1):
        if capacity.holds(*size):
            break
        lineage.require(
            f"There are {size.items:,} items and {size.links:,} links, too many for one task."
        )
        both_ways = links.where("key != other").selectExpr(
            "inline(array(struct(key, other), struct(other AS key, key AS other)))",
            *links.columns[2:],
        )
        chosen = lineage.cut(choose(both_ways, number))
        size = size._replace(items=chosen.count())
        if capacity.holds(*size):
            # Only the items that have a link matter, and those are few enough.
            return _Shrunk(chosen, links, choices)
        announce(f"Linking, round {number}: {size.items:,} items and {size.links:,} links are left")
        previous = links
        links = lineage.cut_for_next_round(renamed(links, chosen.select("key", "chosen")))
        if choices:
            lineage.release(previous)
        choices.append(chosen)
        items = _ends(links)
        left = links.count()
        size = Size(min(size.items, 2 * left), left)
    return _Shrunk(items, links, choices)


def _lowest_neighbours(both_ways: DataFrame, number: int) -> DataFrame:
    """Choose the neighbour of the lowest hash, or else the item itself.

    Items that choose alike are connected, and each link still ties the choices of its two ends. So
    the components stay as they are (Bögeholz, Brand and Todor, 2020).
    """
    own = f"xxhash64(key, {number})"
    theirs = f"xxhash64(other, {number})"
    best = both_ways.groupBy("key").agg(F.expr(f"min_by(other, {theirs}) AS other"))
    return best.selectExpr("key", f"IF({theirs} < {own}, other, key) AS chosen")


def _best_links(both_ways: DataFrame, number: int) -> DataFrame:
    """Let a random half of the items take their best link, if it leads into the other half.

    An item's best link is in a maximum spanning forest, as in Borůvka's algorithm. The two halves
    keep the chosen links from forming a cycle among equal scores, or a long chain.
    """
    stays = f"xxhash64({{}}, {number}) < 0"
    # Among equal scores, a link that can be taken comes first.
    usable = f"IF({stays.format('other')}, score, NULL)"
    totals = "max(score) AS score", f"max({usable}) AS usable", f"max_by(other, {usable}) AS other"
    best = both_ways.groupBy("key").agg(*map(F.expr, totals))
    moves = f"NOT {stays.format('key')} AND usable = score"
    return best.selectExpr("key", f"IF({moves}, other, key) AS chosen", "score")
