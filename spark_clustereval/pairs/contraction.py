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
    """Upper bounds on the numbers of items and links of a graph."""

    items: int
    links: int


class _Shrunk(NamedTuple):
    """A graph that now fits one task, and the representatives that each round chose.

    `choices` has a table for each round, the first round first. In it, `chosen` is the
    representative of the item `key`.
    """

    items: DataFrame
    links: DataFrame
    choices: list[DataFrame]


def component_roots_of(
    items: DataFrame, links: DataFrame, size: Size, lineage: Lineage
) -> DataFrame:
    """Return the `key` of each linked item, and as `root` a key that stands for its component."""
    links = links.select("key", "other")
    shrunk = _shrunk(items, links, size, tasks.FOR_COMPONENTS, _lowest_neighbours, lineage)
    roots = map_batches(
        tasks.in_one_task(shrunk.items.select("key"), shrunk.links), component_roots, ROOTS
    )
    if not shrunk.choices:
        return roots
    for chosen in reversed(shrunk.choices):
        roots = chosen.join(roots.toDF("chosen", "root"), "chosen", "left")
        roots = roots.selectExpr("key", "coalesce(root, chosen) AS root")
    roots = lineage.cut_for_result(roots)
    lineage.release(shrunk.items, shrunk.links, *shrunk.choices)
    return roots


def merge_scores(links: DataFrame, size: Size, lineage: Lineage) -> DataFrame:
    """Return the links of the maximum spanning forest, as rows of a `score` and its `merges`."""
    shrunk = _shrunk(_linked_items(links), links, size, tasks.FOR_MERGES, _best_links, lineage)
    task = partial(merges, cutoff=float("-inf"))
    scores = map_batches(
        tasks.in_one_task(shrunk.items.select("key"), shrunk.links), task, MERGES
    ).select("score", "merges")
    for chosen in shrunk.choices:
        scores = scores.union(chosen.where("chosen != key").select("score", F.lit(1)))
    return scores


def renamed(links: DataFrame, names: DataFrame, how: str = "inner") -> DataFrame:
    """Return the links with the keys of their ends replaced, and with each link only once.

    `names` has two columns: an old key and its new key. A link whose ends become equal is dropped,
    and a repeated link keeps its highest score. With `how="left"`, an end that `names` lacks keeps
    its key.
    """
    for end in ("key", "other"):
        links = links.join(names.toDF(end, "name"), end, how)
        links = links.withColumn(end, F.coalesce("name", end)).drop("name")
    ends = F.least("key", "other").alias("key"), F.greatest("key", "other").alias("other")
    apart = links.where("key != other")
    if "score" in links.columns:
        return apart.groupBy(*ends).agg(F.max("score").alias("score"))
    return apart.select(*ends).distinct()


def _linked_items(links: DataFrame) -> DataFrame:
    return links.selectExpr("explode(array(key, other)) AS key").distinct()


def _shrunk(
    items: DataFrame,
    links: DataFrame,
    size: Size,
    capacity: tasks.Capacity,
    choose: Callable[[DataFrame, int], DataFrame],
    lineage: Lineage,
) -> _Shrunk:
    """Run rounds until the graph fits the capacity of one task.

    `choose` takes every link in both directions, and the round's number. It returns each item's
    `key`, and its representative as `chosen`.
    """
    choices: list[DataFrame] = []
    for round_number in count(1):
        if capacity.holds(*size):
            break
        lineage.require(
            f"There are {size.items:,} items and {size.links:,} links, too many for one task."
        )
        both_ways = links.where("key != other").selectExpr(
            "inline(array(struct(key, other), struct(other AS key, key AS other)))",
            *links.columns[2:],
        )
        chosen = lineage.cut(choose(both_ways, round_number))
        size = size._replace(items=chosen.count())
        if capacity.holds(*size):
            # Only the items that have a link matter, and those are few enough.
            return _Shrunk(chosen, links, choices)
        announce(
            f"Linking, round {round_number}: {size.items:,} items and {size.links:,} links are left"
        )
        previous = links
        links = lineage.cut_for_next_round(renamed(links, chosen.select("key", "chosen")))
        if choices:
            lineage.release(previous)
        choices.append(chosen)
        items = _linked_items(links)
        links_left = links.count()
        size = Size(min(size.items, 2 * links_left), links_left)
    return _Shrunk(items, links, choices)


def _lowest_neighbours(both_ways: DataFrame, round_number: int) -> DataFrame:
    """Let each item choose the lowest hash among itself and its neighbours.

    Items that choose alike are connected, and each link still ties the choices of its two ends. So
    the components stay as they are (Bögeholz, Brand and Todor, 2020).
    """
    item_hash = f"xxhash64(key, {round_number})"
    neighbour_hash = f"xxhash64(other, {round_number})"
    best = both_ways.groupBy("key").agg(F.expr(f"min_by(other, {neighbour_hash}) AS other"))
    return best.selectExpr("key", f"IF({neighbour_hash} < {item_hash}, other, key) AS chosen")


def _best_links(both_ways: DataFrame, round_number: int) -> DataFrame:
    """Let a random half of the items take their best link, if it leads into the other half.

    An item's best link is in a maximum spanning forest, as in Borůvka's algorithm. The two halves
    keep the chosen links from forming a cycle among equal scores, or a long chain.
    """
    item_stays = f"xxhash64(key, {round_number}) < 0"
    neighbour_stays = f"xxhash64(other, {round_number}) < 0"
    # Among equal scores, a link that can be taken comes first.
    usable = f"IF({neighbour_stays}, score, NULL)"
    totals = "max(score) AS score", f"max({usable}) AS usable", f"max_by(other, {usable}) AS other"
    best = both_ways.groupBy("key").agg(*map(F.expr, totals))
    moves = f"NOT {item_stays} AND usable = score"
    return best.selectExpr("key", f"IF({moves}, other, key) AS chosen", "score")
