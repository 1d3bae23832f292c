"""The one-call functions that make clusters of a matcher's scored pairs, and look into them."""

from __future__ import annotations

from typing import Literal

from pyspark.sql import DataFrame

from spark_clustereval.api.helps import ID_HELP
from spark_clustereval.evaluation import EvaluationStates
from spark_clustereval.inputs.columns import names_in
from spark_clustereval.options import (
    ClusterArguments,
    ConflictArguments,
    IdCol,
    LabelOptions,
    MatchArguments,
    OnePerArguments,
    PairArguments,
    PairOptions,
    RuleArguments,
    StagingArguments,
    TruthArguments,
)
from spark_clustereval.pairs.components import with_components
from spark_clustereval.pairs.links import Links
from spark_clustereval.pairs.rules import rules_of
from spark_clustereval.pairs.suspects import ranked_suspects
from spark_clustereval.pairs.weak_links import bridges_in_clusters
from spark_clustereval.signatures import REQUIRED, public_with
from spark_clustereval.spark.lineage import Lineage

_THRESHOLD_HELP = (
    "A pair links if its score is at least this, or at most this for a distance. Without it every "
    "pair links, so pairs that have a score or a verdict are refused unless score_col is None."
)


class _ClustersFromPairs(PairArguments, RuleArguments, MatchArguments, StagingArguments):
    pairs: DataFrame
    id_col: IdCol
    threshold: float | None = None
    output_col: str = "prediction"
    unpaired: Literal["singletons", "null"] = "singletons"


@public_with(
    _ClustersFromPairs,
    id_col=ID_HELP,
    threshold=_THRESHOLD_HELP,
    output_col="The name for the new column.",
    unpaired=(
        "What a row in no link gets: a cluster of its own (singletons), or null. Give null to make "
        "labels from true pairs, which say nothing about the rows that they leave out."
    ),
)
def clusters_from_pairs(df: DataFrame, options: _ClustersFromPairs) -> DataFrame:
    """Return `df` with each row's connected component, named by the smallest id in it.

    Given the pairs that truly match and `unpaired="null"`, this makes labels.
    An id that is blank, -1, -2 or -3 names a component only if it has no other.
    The result is lazy, so write it to a table if you will use it more than once.

    There may be any number of pairs. Past what one task takes, Spark works in rounds. With
    `staging`, those leave one table there, which the result reads.

    With `decisions`, a yes always links. Then the links are taken from the closest down, and one is
    skipped if it would join two records that were judged no, or that have the same value of
    `one_per`. Among equal scores, the link with the smallest id comes first, and then the one whose
    other id is smallest. A component in which a link must be skipped may have up to 1,000,000
    records and 5,000,000 links.

    >>> ce.clusters_from_pairs(df, pairs=pairs, id_col="id", threshold=0.9)
    """
    links = Links(df, options.pairs, options.id_col, PairOptions.of(options), options.threshold)
    rules = rules_of(df, options)
    lineage = Lineage(df.sparkSession, options.staging)
    return with_components(links, options.output_col, lineage, options.unpaired, rules)


class _WeakLinks(ClusterArguments, TruthArguments, PairArguments):
    pairs: DataFrame
    threshold: float | None = None

    not_taken = ("component_col",)


@public_with(_WeakLinks, {"id_col": REQUIRED}, id_col=ID_HELP, threshold=_THRESHOLD_HELP)
def weak_links(df: DataFrame, options: _WeakLinks) -> DataFrame:
    """Return each link whose removal would split its cluster in two.

    The columns are `id_l`, `id_r`, `cluster`, `score`, and `size_l` and `size_r`, the items on the
    two sides. The links that hold the most together come first. With labels, there are also the
    exact `precision_change`, `recall_change` and `f1_change` of that one cut, and the best cuts
    come first. Give the threshold that made the clusters. Pairs between clusters play no part.

    >>> ce.weak_links(df, pairs=pairs, id_col="id", threshold=0.9).show(5)
    """
    labels = EvaluationStates.without_scores(df, options).labels
    return bridges_in_clusters(labels, options.pairs, PairOptions.of(options), options.threshold)


class _SuspectClusters(ClusterArguments, PairArguments, ConflictArguments, OnePerArguments):
    pairs: DataFrame

    not_taken = ("component_col",)


@public_with(_SuspectClusters, {"id_col": REQUIRED}, id_col=ID_HELP)
def suspect_clusters(df: DataFrame, options: _SuspectClusters) -> DataFrame:
    """Return each cluster of two or more, those that a person should look at first.

    It needs no labels. The columns are `cluster`, `size`, `mean_score` over all its pairs,
    `weakest_link`, `n_conflicts` and `rank`. A pair that has no score counts as the table's lowest.
    The weakest link is the threshold past which the cluster would fall apart. The conflicts are its
    further values of `conflict_cols`, and its repeats of a value of `one_per`. Without either
    option, `n_conflicts` is null. Clusters with a conflict come first, and then those whose mean
    and weakest link add up to least. Give all the scored pairs, also those below your threshold.

    >>> ce.suspect_clusters(df, pairs=pairs, id_col="id").show(5)
    """
    links = Links.of_all_scores(df, options.pairs, options.id_col, PairOptions.of(options))
    conflict_cols = names_in(options.conflict_cols)
    return ranked_suspects(links, LabelOptions.of(options), conflict_cols, options.one_per)
