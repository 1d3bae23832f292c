"""The one-call functions that score a clustering against pairs that people judged."""

from __future__ import annotations

from pyspark.sql import DataFrame

from spark_clustereval.api.helps import ID_HELP
from spark_clustereval.errors import option_text, require_choice
from spark_clustereval.inputs.item_ids import id_parts
from spark_clustereval.options import (
    ClusterArguments,
    EndArguments,
    JudgedRecord,
    LabelOptions,
    MatchArguments,
    PairOptions,
)
from spark_clustereval.pairs.column_names import resolved
from spark_clustereval.pairs.judged import JudgedPairs, JudgedScores, judge_clusters
from spark_clustereval.results.scores import Scores
from spark_clustereval.signatures import REQUIRED, public_with


class _Judged(ClusterArguments, EndArguments, MatchArguments):
    pairs: DataFrame


_with_judged_pairs = public_with(
    _Judged,
    {"id_col": REQUIRED},
    id_col=ID_HELP,
    pairs="The pairs that people judged. Their order, self-pairs and repeats do not matter.",
    unclustered=(
        "What to do with rows that have no cluster. By default, a noise row is alone, and a null, "
        "NaN or blank cluster is refused. To treat both kinds alike: refuse them (error), make "
        "each a cluster of its own (singletons), or pool them (one_cluster)."
    ),
)


@_with_judged_pairs
def score_pairs(df: DataFrame, options: _Judged) -> Scores:
    """Score a clustering against pairs that people judged to be a match or not.

    The result has `judged_precision`, `judged_recall`, `judged_f1` and the four counts behind them.
    These describe the judged pairs, not the table, since they depend on how the pairs were chosen.

    >>> ce.score_pairs(df, pairs=reviewed, id_col="id", match_col="match")["judged_precision"]
    """
    return _judged_scores(df, options)


@_with_judged_pairs
def wrong_pairs(df: DataFrame, options: _Judged) -> DataFrame:
    """Return the judged pairs that the clustering has wrong.

    They describe those pairs, not the table. The columns are `id_l`, `id_r`, `cluster_l`,
    `cluster_r`, `is_match`, and `fault`, which is "wrongly merged" or "wrongly split".

    >>> ce.wrong_pairs(df, pairs=reviewed, id_col="id", match_col="match").show(5)
    """
    return _judged_scores(df, options).wrong


def _judged_scores(df: DataFrame, options: _Judged) -> JudgedScores:
    policies = ("error", "singletons", "one_cluster")
    require_choice("unclustered", options.unclustered or "error", policies)
    rows = LabelOptions.of(options)
    ends = resolved(options.pairs, rows.id_col, PairOptions.of(options))
    # Here the names are of the judged pairs alone, so no other columns may stand in for them.
    id_parts(options.pairs, ends.left_col, f"{option_text('left_col')}, in the pairs")
    judged = JudgedPairs(
        df, options.pairs, rows.id_col, ends, options.match_col, options.missing_records
    )
    return judge_clusters(judged, rows, JudgedRecord.of(options))
