"""The one-call functions for entity resolution: from a matcher's pairs to ids that last."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from pyspark.sql import DataFrame

from spark_clustereval.api.curve_clusters import clusters_of_curve
from spark_clustereval.api.evaluations import evaluation_of
from spark_clustereval.entity_ids.assignment import Assignment
from spark_clustereval.entity_ids.lasting_ids import lasting_ids
from spark_clustereval.errors import InputError, require_choice
from spark_clustereval.inputs.columns import find, free_name, names_in
from spark_clustereval.inputs.item_ids import item_id
from spark_clustereval.inputs.keys import compact_key
from spark_clustereval.options import (
    ClusterArguments,
    ConflictArguments,
    CurveArguments,
    EndArguments,
    IdCol,
    LabelOptions,
    MatchArguments,
    PairArguments,
    PairOptions,
    StagingArguments,
    TruthArguments,
    recordable,
)
from spark_clustereval.pairs.components import with_components
from spark_clustereval.pairs.judged import JudgedPairs, JudgedScores, judge_clusters
from spark_clustereval.pairs.links import Links
from spark_clustereval.pairs.suspects import ranked_suspects
from spark_clustereval.pairs.threshold_curve import curve_of
from spark_clustereval.pairs.weak_links import bridges_in_clusters
from spark_clustereval.results.scores import Scores
from spark_clustereval.results.threshold_curve import ThresholdCurve
from spark_clustereval.signatures import REQUIRED, public_with
from spark_clustereval.spark.lineage import Lineage

if TYPE_CHECKING:
    from typing_extensions import Unpack


class _Links(ClusterArguments, TruthArguments, PairArguments): ...


class _Clustered(PairArguments, StagingArguments): ...


class _Suspects(ClusterArguments, PairArguments, ConflictArguments): ...


class _Judged(ClusterArguments, EndArguments, MatchArguments): ...


class _Assigned(ClusterArguments, StagingArguments): ...


_ID = "The column of unique ids, or several columns that are an id together."
_THRESHOLD = (
    "A pair links if its score is at least this, or at most this for a distance. Without it every "
    "pair links, so pairs that have a score or a verdict are refused unless score_col is None."
)


@public_with(
    id_col=_ID,
    threshold=_THRESHOLD,
    output_col="The name for the new column.",
    unpaired=(
        "What a row in no link gets: a cluster of its own (singletons), or null. Give null to make "
        "labels from true pairs, which say nothing about the rows that they leave out."
    ),
)
def clusters_from_pairs(
    df: DataFrame,
    *,
    pairs: DataFrame,
    id_col: IdCol,
    threshold: float | None = None,
    output_col: str = "prediction",
    unpaired: Literal["singletons", "null"] = "singletons",
    **options: Unpack[_Clustered],
) -> DataFrame:
    """Return `df` with each row's connected component, named by the smallest id in it.

    Given the pairs that truly match and `unpaired="null"`, this makes labels.
    An id that is blank, -1, -2 or -3 names a component only if it has no other.
    The result is lazy, so write it to a table if you will use it more than once.

    There may be any number of pairs. Past what one task takes, Spark works in rounds. With
    `staging`, those leave one table there, which the result reads.

    >>> ce.clusters_from_pairs(df, pairs=pairs, id_col="id", threshold=0.9)
    """
    links = Links(df, pairs, id_col, PairOptions.of(options), threshold)
    return with_components(
        links, output_col, Lineage(df.sparkSession, options["staging"]), unpaired
    )


@public_with(
    {"id_col": REQUIRED},
    id_col=_ID,
    thresholds=(
        "The thresholds to score. By default, every score of a pair is tried, and the curve keeps "
        "each metric's best and about 100 others."
    ),
    unclustered=(
        "What to do with ids that only the truth has: refuse them (error, as by default), make "
        "each a cluster of its own (singletons), or leave them out (drop)."
    ),
)
def threshold_curve(
    df: DataFrame,
    *,
    pairs: DataFrame,
    thresholds: Iterable[float] | None = None,
    **options: Unpack[CurveArguments],
) -> ThresholdCurve:
    """Score the connected components of the pairs at every threshold, all at once.

    With labels, each threshold has its exact BCubed and pairwise scores. With `design`, they are
    estimates with intervals. With `judged`, it has the scores of `score_pairs`. Without any of
    these, it has the number and the sizes of the clusters, which show where a giant one forms.
    `conflict_cols` and `show_cols` are for the suspect clusters in its report.

    >>> curve = ce.threshold_curve(df, pairs=pairs, id_col="id", label_col="person")
    >>> curve.scores[curve.best("bcubed_f1")]
    """
    require_choice(
        "unclustered", options["unclustered"] or "error", ("error", "singletons", "drop")
    )
    truth = options["truth"]
    alone = free_name("_alone", df, *([] if truth is None else [truth]))
    rows = df.withColumn(alone, compact_key(item_id(df, options["id_col"])))
    # Whatever an item's id is, it marks no noise.
    singletons = evaluation_of(
        rows, options, cluster_col=alone, noise_label=[], metrics=[], staging=None
    )
    for option, names in {
        "conflict_cols": options["conflict_cols"],
        "show_cols": options["show_cols"],
    }.items():
        for name in names_in(names):
            find(df, name, option)
    columns = PairOptions.of(options)
    judged = None
    if options["judged"] is not None:
        if options["label_col"] is not None:
            raise InputError("Give either label_col or judged.")
        judged = JudgedPairs(
            df, options["judged"], options["id_col"], columns, options["match_col"]
        )
    return curve_of(
        df,
        pairs,
        singletons.label_state,
        columns,
        thresholds,
        judged,
        options["staging"],
        recorded_options=recordable(options),
        clusters_at=partial(clusters_of_curve, df, pairs, options),
    )


@public_with({"id_col": REQUIRED}, without=["component_col"], id_col=_ID, threshold=_THRESHOLD)
def weak_links(
    df: DataFrame, *, pairs: DataFrame, threshold: float | None = None, **options: Unpack[_Links]
) -> DataFrame:
    """Return each link whose removal would split its cluster in two.

    The columns are `id_l`, `id_r`, `cluster`, `score`, and `size_l` and `size_r`, the items on the
    two sides. The links that hold the most together come first. With labels, there are also the
    exact `precision_change`, `recall_change` and `f1_change` of that one cut, and the best cuts
    come first. Give the threshold that made the clusters. Pairs between clusters play no part.

    >>> ce.weak_links(df, pairs=pairs, id_col="id", threshold=0.9).show(5)
    """
    labels = evaluation_of(df, options, metrics=[]).label_state
    return bridges_in_clusters(labels, pairs, PairOptions.of(options), threshold)


@public_with({"id_col": REQUIRED}, without=["component_col"], id_col=_ID)
def suspect_clusters(df: DataFrame, *, pairs: DataFrame, **options: Unpack[_Suspects]) -> DataFrame:
    """Return each cluster of two or more, those that a person should look at first.

    It needs no labels. The columns are `cluster`, `size`, `mean_score` over all its pairs,
    `weakest_link`, `n_conflicts` and `rank`. A pair that has no score counts as the table's lowest.
    The weakest link is the threshold past which the cluster would fall apart. The conflicts are its
    further values of `conflict_cols`. Clusters with a conflict come first, and then those whose
    mean and weakest link add up to least. Give all the scored pairs, also those below your
    threshold.

    >>> ce.suspect_clusters(df, pairs=pairs, id_col="id").show(5)
    """
    links = Links.of_all_scores(df, pairs, options["id_col"], PairOptions.of(options))
    return ranked_suspects(links, LabelOptions.of(options), names_in(options["conflict_cols"]))


_of_judged_pairs = public_with(
    {"id_col": REQUIRED},
    id_col=_ID,
    pairs="The pairs that people judged. Their order, self-pairs and repeats do not matter.",
    unclustered=(
        "What to do with rows that have no cluster. By default, a noise row is alone, and a null, "
        "NaN or blank cluster is refused. To treat both kinds alike: refuse them (error), make "
        "each a cluster of its own (singletons), or pool them (one_cluster)."
    ),
)


@_of_judged_pairs
def score_pairs(df: DataFrame, *, pairs: DataFrame, **options: Unpack[_Judged]) -> Scores:
    """Score a clustering against pairs that people judged to be a match or not.

    The result has `judged_precision`, `judged_recall`, `judged_f1` and the four counts behind them.
    These describe the judged pairs, not the table, since they depend on how the pairs were chosen.

    >>> ce.score_pairs(df, pairs=reviewed, id_col="id", match_col="match")["judged_precision"]
    """
    return _judged(df, pairs, options)


@_of_judged_pairs
def wrong_pairs(df: DataFrame, *, pairs: DataFrame, **options: Unpack[_Judged]) -> DataFrame:
    """Return the judged pairs that the clustering has wrong.

    They describe those pairs, not the table. The columns are `id_l`, `id_r`, `cluster_l`,
    `cluster_r`, `is_match`, and `fault`, which is "wrongly merged" or "wrongly split".

    >>> ce.wrong_pairs(df, pairs=reviewed, id_col="id", match_col="match").show(5)
    """
    return _judged(df, pairs, options).wrong


def _judged(df: DataFrame, pairs: DataFrame, options: Mapping[str, Any]) -> JudgedScores:
    require_choice(
        "unclustered", options["unclustered"] or "error", ("error", "singletons", "one_cluster")
    )
    rows = LabelOptions.of(options)
    judged = JudgedPairs(df, pairs, rows.id_col, PairOptions.of(options), options["match_col"])
    return judge_clusters(judged, rows, recordable(options))


@public_with(
    {"id_col": REQUIRED},
    id_col=_ID,
    registry="The `registry` of the last result, as you stored it. Leave it out the first time.",
    output_col="The name for the new column of entity ids.",
    unclustered=(
        "What to do with rows that have no cluster. By default, a noise row is an entity of its "
        "own, and a null, NaN or blank cluster is refused. To treat both kinds alike: refuse them "
        "(error), make each an entity (singletons), or give them no id (drop)."
    ),
    staging=(
        "A folder, or a schema that exists, in which the steps are written once. The result then "
        "reads two tables there. Without it, the steps are kept on the executors, where the "
        "platform allows that."
    ),
)
def assign_ids(
    df: DataFrame,
    *,
    registry: DataFrame | None = None,
    output_col: str = "entity_id",
    **options: Unpack[_Assigned],
) -> Assignment:
    """Give each cluster an id that lasts from run to run, whatever the clusters are called.

    A cluster that has exactly the members of one in the last 30 runs gets that id back, so one bad
    run leaves no trace. Otherwise an id follows its largest overlap, and the older id wins a tie.
    Store the result's `registry` in a new place, and give it to the next call.

    >>> first = ce.assign_ids(df, id_col="id")
    >>> ce.assign_ids(df, id_col="id", registry=first.registry).rows.show(5)
    """
    require_choice(
        "unclustered", options["unclustered"] or "error", ("error", "singletons", "drop")
    )
    rows = LabelOptions.of(options)
    given = recordable(options) | {"output_col": output_col}
    item_id(df, rows.id_col)
    lineage = Lineage(df.sparkSession, options["staging"])
    return lineage.surviving_executors(lambda: lasting_ids(df, registry, rows, given, lineage))
