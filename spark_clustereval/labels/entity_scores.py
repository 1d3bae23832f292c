"""The scores of the coreference literature that weigh whole entities: LEA, CEAF and accuracy.

Each reads the cells themselves, so it is computed only on request.
"""

from __future__ import annotations

from pyspark.sql import functions as F

from spark_clustereval.inputs.columns import find
from spark_clustereval.inputs.keys import compact_key, key_of
from spark_clustereval.inputs.sharing import computed_once
from spark_clustereval.labels.bcubed import f_score
from spark_clustereval.labels.cells import CREDITED
from spark_clustereval.labels.contingency import group_count, total_mass
from spark_clustereval.labels.state import LabelState
from spark_clustereval.registry import computes
from spark_clustereval.results.scores import Score, undefined
from spark_clustereval.spark.executors import fold
from spark_clustereval.worker.graphs.matching import Matching, match_cells
from spark_clustereval.worker.rows.blocks import POOLED

MAX_MATCHED_CELLS = 20_000_000
MAX_MATCHED_GROUP = 100_000
_DICE = "2D * n / (a + b)"


@computed_once
def _resolved_links(state: LabelState) -> tuple[float, float]:
    """Return LEA's precision and recall (Moosavi and Strube, 2016).

    Each group counts by its size, with the share of its links that the other side has too. A
    singleton has one link, to itself.
    """
    sums = (
        f"sum(IF({own} > 1, mass * (n - 1D) / ({own} - 1), IF({other} = 1, mass, 0)))"
        for own, other in ("ab", "ba")
    )
    precision, recall = state.cells.frame.where(CREDITED).selectExpr(*sums).collect()[0]
    known = state.contingency
    return (precision or 0) / total_mass(known.clusters), (recall or 0) / total_mass(known.classes)


@computes
def lea_precision(state: LabelState) -> float:
    return _resolved_links(state)[0]


@computes
def lea_recall(state: LabelState) -> float:
    return _resolved_links(state)[1]


@computes
def lea_f1(state: LabelState) -> float:
    return f_score(*_resolved_links(state))


@computed_once
def _matching(state: LabelState, weight: str) -> Matching:
    """Return the best matching, in which a cell has the weight of this SQL expression."""
    cells = state.cells.frame.where(CREDITED)
    # A cell that is its whole cluster and its whole class needs no solver, so those travel as one.
    alone = F.expr("n = a AND n = b")
    keys = {name: compact_key(find(cells, name, name)) for name in ("cluster", "label")}
    if state.options.unclustered == "one_cluster":
        keys["cluster"] = F.coalesce(key_of(find(cells, "cluster", "cluster")), F.lit(POOLED))
    ids = (F.when(~alone, key).alias(name) for name, key in keys.items())
    weighed = F.when(alone, F.expr(f"mass / n * ({weight})")).otherwise(F.expr(weight))
    keyed = cells.select(*ids, weighed.cast("double").alias("weight"))
    sent = keyed.groupBy("cluster", "label").agg(
        # Of the singletons that share a class, or a cluster, only one can be matched.
        F.expr("IF(cluster IS NULL AND label IS NULL, sum(weight), max(weight)) AS weight")
    )
    limits = MAX_MATCHED_CELLS, MAX_MATCHED_GROUP
    # One partition gives one state.
    found = fold(sent.repartition(1), lambda batches: match_cells(batches, *limits), next)
    return found or Matching(0.0)


def _matched_share(state: LabelState, weight: str, whole: float) -> Score:
    found = _matching(state, weight)
    if found.too_large == "cells":
        return undefined(f"more than {MAX_MATCHED_CELLS:,} cells would have to be matched")
    if found.too_large:
        return undefined(
            f"more than {MAX_MATCHED_GROUP:,} clusters and classes are tangled in one group"
        )
    return Score(min(1.0, found.weight / whole))


@computes
def matched_accuracy(state: LabelState) -> Score:
    return _matched_share(state, "n", total_mass(state.contingency.classes))


@computes
def ceaf_e_precision(state: LabelState) -> Score:
    """Return CEAF with Luo's (2005) similarity of entities, which is the Dice coefficient."""
    return _matched_share(state, _DICE, group_count(state.contingency.clusters))


@computes
def ceaf_e_recall(state: LabelState) -> Score:
    return _matched_share(state, _DICE, group_count(state.contingency.classes))


@computes
def ceaf_e_f1(state: LabelState) -> Score:
    groups = group_count(state.contingency.clusters) + group_count(state.contingency.classes)
    return _matched_share(state, _DICE, groups / 2)
