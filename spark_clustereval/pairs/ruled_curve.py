"""The links of a curve under rules, and the threshold at which the rules outgrow a task.

Whether a link is skipped depends only on the closer links. So the links that are taken at the
loosest threshold are also those of every stricter one, and the curve is that of these links.
"""

from __future__ import annotations

from collections.abc import Sequence

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_clustereval.features.progress import announce
from spark_clustereval.pairs.broken_components import TooLargeForRules, with_matches
from spark_clustereval.pairs.components import broken_components
from spark_clustereval.pairs.links import Links
from spark_clustereval.pairs.partitioning import RuledLinks, quantiles_of
from spark_clustereval.pairs.rules import Rules
from spark_clustereval.spark.lineage import Lineage


def ruled_links(
    links: Links, rules: Rules, cutoffs: Sequence[float], lineage: Lineage
) -> RuledLinks:
    """Check the links, and return those that the rules leave, with a link for each yes.

    `cutoffs` are the caller's thresholds as closeness, and are empty if every score is to be tried.
    """
    items = links.check()
    decided = rules.decided(links, lineage)
    # A yes links at every cutoff, and must add none of its own to the curve.
    if cutoffs:
        closest = max(cutoffs)
    else:
        (closest,) = links.linking().agg(F.max("score")).collect()[0]

    def taken_from(cutoff: float) -> DataFrame:
        linking = links.linking().where(F.col("score") >= cutoff)
        roots, broken = broken_components(links, linking, items, rules, decided, lineage)
        lineage.release(roots)
        linking = with_matches(linking, decided, closest)
        if not broken.items:
            return linking
        return broken.outside(linking).union(lineage.cut(broken.taken_links(closest)))

    try:
        return RuledLinks(taken_from(links.cutoff), None)
    except TooLargeForRules as error:
        refusal = error
    rising = sorted(set(cutoffs)) or quantiles_of(links.linking())
    # Components only grow as the cutoff falls, so bisection finds the lowest cutoff that fits.
    low = 0
    high = len(rising)
    fitting = None
    while high - low > 1:
        middle = (low + high) // 2
        announce(
            "A component that breaks a rule outgrows a task. Trying the threshold "
            f"{links.score.threshold(rising[middle])!r}"
        )
        try:
            fitting = RuledLinks(taken_from(rising[middle]), rising[middle])
            high = middle
        except TooLargeForRules as error:
            refusal = error
            low = middle
    if fitting is None:
        raise refusal
    return fitting
